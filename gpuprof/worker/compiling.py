"""From a case to compiled pipelines, with each mistake reported in the user's own file."""

from __future__ import annotations

import time
from dataclasses import dataclass, field, replace

from gpuprof.devices.choice import dialect_of
from gpuprof.devices.interface import Checks, Device, Rejected, Remark
from gpuprof.errors import Cause, DeviceError, Diagnostic, Error, Location, Unsupported, Untrusted
from gpuprof.kernel.configuration import ARGS_PREFIX
from gpuprof.plan import describe, limits
from gpuprof.plan.builder import Learned, Planned
from gpuprof.plan.case import Case
from gpuprof.plan.model import Plan, Schedule
from gpuprof.plan.program import Program
from gpuprof.plan.strategies import STRATEGIES, Strategy
from gpuprof.report.records import Check, Settings, Status
from gpuprof.wgsl.mistakes import Mistakes
from gpuprof.wgsl.source import GENERATED, Source
from gpuprof.worker.activities import Activity, Announce


@dataclass(frozen=True)
class Compiled:
    """What `compile` and `inspect` show of a case. Its check is `unchecked` if the case can run."""

    check: Check
    diagnostics: tuple[Diagnostic, ...] = ()
    generated: str = ""
    description: str = ""
    # The WGSL files that were read, by path.
    texts: dict[str, str] = field(default_factory=dict)
    # Why each strategy that cannot run this configuration cannot.
    refusals: dict[str, str] = field(default_factory=dict)
    # The expression of each uniform value that is not simply the param of its name.
    uniforms: dict[str, str] = field(default_factory=dict)


def failure(error: Error) -> tuple[Check, tuple[Diagnostic, ...]]:
    if isinstance(error, Untrusted):
        return Check(Status.FAIL, error.diagnostic.message), ()
    if isinstance(error, Unsupported):
        return Check(Status.UNSUPPORTED, error.diagnostic.message, cause=error.cause), ()
    if isinstance(error, DeviceError):
        return Check(Status.ERROR, str(error), device_failed=True, cause=error.cause), ()
    return Check(Status.ERROR, str(error), cause=error.cause), error.diagnostics


class Compiler:
    def __init__(self, device: Device, case: Case, settings: Settings, announce: Announce) -> None:
        self.device = device
        self.case = case
        self.settings = settings
        self.announce = announce
        self.dialect = dialect_of(device.adapter)
        self.checks = Checks.ALL if settings.runtime_checks else Checks.NONE
        self.program = Program(case.configuration, device.adapter, self.dialect.target(settings.rewrites))
        # The compiler's own, on the latest plan.
        self._warnings: list[Diagnostic] = []
        # The longest that it has taken over one.
        self.compile_s = 0.0

    def start(self) -> Planned:
        self.announce(Activity.READING_WGSL)
        self.program.read()
        try:
            planned = self.plan(Learned())
        except Unsupported:
            raise
        except Error:
            # A slip of syntax can look like a missing entry point or buffer. The compiler has the first word.
            for shader in self.program.shaders.values():
                limits.require_features(shader, self.device.adapter)
            sources = tuple(changes.source() for changes in self.program.changes.values())
            self._compile(Plan(tuple(source.text for source in sources), (), (), (), (), 1, Schedule()), sources, ())
            raise
        return self.compile(planned)

    def plan(self, learned: Learned) -> Planned:
        return self.case.strategy.plan(self.program, learned)

    def compile(self, planned: Planned) -> Planned:
        self._compile(planned.plan, planned.sources, tuple(entry.location for entry in planned.entries))
        return planned

    def _compile(self, plan: Plan, sources: tuple[Source, ...], entries: tuple[Location, ...]) -> None:
        self.announce(Activity.COMPILING)
        paths = list(self.program.shaders)

        def read(remark: Remark) -> Diagnostic:
            fallback = Location(str(paths[remark.module])) if remark.pipeline is None else entries[remark.pipeline]
            return self.dialect.read(remark, sources[remark.module], fallback)

        started = time.monotonic()
        try:
            remarks = self.device.compile(plan, self.checks)
        except Rejected as rejected:
            mistakes = Mistakes(self.program.shaders[paths[rejected.remark.module]].reflection, self.program.context)
            raise Error.of(mistakes.with_compilers(read(rejected.remark)), Cause.COMPILER_REFUSED) from None
        self.compile_s = max(self.compile_s, time.monotonic() - started)
        self._warnings = [replace(read(remark), severity="warning") for remark in remarks]

    def warnings(self, planned: Planned) -> tuple[Diagnostic, ...]:
        """Just after `start`. An unrolled loop repeats its warnings, and generated code is not the user's."""
        own = [warning for warning in self._warnings if not warning.location or warning.location.path != GENERATED]
        return tuple(
            dict.fromkeys(
                [*own, *self.program.context.warnings, *self.dialect.warnings(self.program, planned), *planned.warnings]
            )
        )

    def inspect(self) -> Compiled:
        try:
            planned = self.start()
        except Error as error:
            generated = "\n".join(changes.source().text for changes in self.program.changes.values())
            refusals = self._refusals() if isinstance(error, Unsupported) and self.program.shaders else {}
            return Compiled(*failure(error), generated, "", self.program.context.texts, refusals)
        lines = [*describe.describe_program(self.program), *describe.describe_plan(planned)]
        uniforms = {
            ARGS_PREFIX + part.name: str(part.expression.text)
            for argument in self.program.bindings.arguments.values()
            for part in argument.fields
            if part.expression.text != part.name.rpartition(".")[2]
        }
        return Compiled(
            Check(Status.UNCHECKED),
            diagnostics=self.warnings(planned),
            generated="\n".join(planned.plan.modules),
            description="\n".join(lines),
            texts=self.program.context.texts,
            refusals=self._refusals(),
            uniforms=uniforms,
        )

    def _refusals(self) -> dict[str, str]:
        refusals = {}
        for name in STRATEGIES:
            try:
                Strategy(name).plan(self.program, Learned(steps=1))
            except Error as error:
                refusals[name] = error.diagnostic.message
        return refusals
