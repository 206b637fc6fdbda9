"""What a job is to do with its cases."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from gpuprof.report.records import Command, Settings


@dataclass(frozen=True)
class Work:
    command: Command
    settings: Settings
    with_views: bool = False
    # It times an edit against a pin, while the user waits.
    is_live: bool = False
    keeps_outputs: bool = False
    save_outputs: Path | None = None
    # Of a search: the params that the user has set, and the most configurations to try.
    fixed: tuple[str, ...] = ()
    budget: int = 0
    # Where a shared search is kept. It may hold a password.
    study: str = field(default="", repr=False)
