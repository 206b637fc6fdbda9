"""What one WGSL compiler needs: its rewrites, and the reader of its messages. Importing a dialect loads no library."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence

from gpuprof.devices.interface import Remark
from gpuprof.errors import Diagnostic, Location
from gpuprof.plan.builder import Planned
from gpuprof.plan.program import Program, Target
from gpuprof.wgsl.source import Source


class Dialect(ABC):
    # Valid WGSL that is known to crash the compiler, as the end of a sentence.
    known_crash = ""
    # It puts a counter in every loop, and can be told not to.
    bounds_every_loop = False

    @abstractmethod
    def target(self, rewriting: bool) -> Target:
        """Without `rewriting`, it has only the rewrites that cannot be turned off."""

    @abstractmethod
    def read(self, remark: Remark, source: Source, fallback: Location) -> Diagnostic:
        """In WGSL's terms, and at the user's own line. `fallback` is for a remark that has no position."""

    @abstractmethod
    def warnings(self, program: Program, planned: Planned) -> Sequence[Diagnostic]:
        """Of what this compiler accepts, and a user's page may not."""
