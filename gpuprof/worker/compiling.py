"""From a case to compiled pipelines, with each mistake reported in the user's own file."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from gpuprof.devices.interface import Device, Rejected
from gpuprof.devices.wgpu.messages import compiler_error, undeclared
from gpuprof.errors import DeviceError, Diagnostic, Error, Location, Unsupported
from gpuprof.kernel.configuration import ARGS_PREFIX
from gpuprof.plan import describe, limits
from gpuprof.plan.builder import Learned, Planned
from gpuprof.plan.case import Case
from gpuprof.plan.model import Plan, Schedule
from gpuprof.plan.program import Program
from gpuprof.plan.strategies import STRATEGIES, Strategy
from gpuprof.report.records import Check, Settings, Status
from gpuprof.wgsl.source import Source
from gpuprof.wgsl.uniformity import divergent_barriers

COMPILING = "compiling"

# Says what the worker is doing, and whether the user's timeout applies to it.
Activity = Callable[[str, bool], None]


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
    if isinstance(error, Unsupported):
        return Check(Status.UNSUPPORTED, error.diagnostic.message), ()
    if isinstance(error, DeviceError):
        return Check(Status.ERROR, str(error), device_failed=True), ()
    return Check(Status.ERROR, str(error)), (error.diagnostic,)


class Compiler:
    def __init__(self, device: Device, case: Case, settings: Settings, activity: Activity) -> None:
        self.device, self.case, self.settings, self.activity = device, case, settings, activity
        self.program = Program(case.configuration, device.adapter, settings.rewrites)

    def start(self) -> Planned:
        self.activity("reading the WGSL", False)
        self.program.read()
        try:
            planned = self.plan(Learned())
        except Unsupported:
            raise
        except Error:
            # A slip of syntax can look like a missing entry point or buffer. The compiler has the first word.
            shaders = self.program.shaders.values()
            for shader in self.program.originals.values():
                limits.require_features(shader.module, self.device.adapter)
            sources = tuple(shader.module.source for shader in shaders)
            self._compile(Plan(tuple(source.text for source in sources), (), (), (), (), 1, Schedule()), sources, ())
            raise
        return self.compile(planned)

    def plan(self, learned: Learned) -> Planned:
        return self.case.strategy.plan(self.program, learned)

    def compile(self, planned: Planned) -> Planned:
        self._compile(planned.plan, planned.sources, tuple(entry.location for entry in planned.entries))
        return planned

    def _compile(self, plan: Plan, sources: tuple[Source, ...], entries: tuple[Location, ...]) -> None:
        self.activity(COMPILING, True)
        try:
            self.device.compile(plan, self.settings.runtime_checks)
        except Rejected as rejected:
            source, path = sources[rejected.module], list(self.program.shaders)[rejected.module]
            fallback = Location(str(path)) if rejected.pipeline is None else entries[rejected.pipeline]
            if rejected.at is None:
                raise compiler_error(rejected.message, source, fallback) from None
            at = source.locate_line(*rejected.at)
            if rejected.message.startswith("unresolved value '"):
                raise undeclared(rejected.message.split("'")[1], at) from None
            raise Error(rejected.message, at) from None

    def warnings(self, planned: Planned) -> tuple[Diagnostic, ...]:
        if self.device.adapter.browser:
            return ()  # Its own compiler has spoken.
        found: list[Diagnostic] = []
        for path, shader in self.program.originals.items():
            stages = [stage.stage for stage in self.program.stages if stage.stage.source == path]
            found += divergent_barriers(shader.module, [stage.function for stage in stages if not stage.each])
        modules = [shader.module for shader in self.program.originals.values()]
        return (*found, *limits.browser_warnings(planned.plan, planned.entries, modules))

    def inspect(self) -> Compiled:
        try:
            planned = self.start()
        except Error as error:
            generated = "\n".join(shader.module.source.text for shader in self.program.shaders.values())
            refusals = self._refusals() if isinstance(error, Unsupported) and self.program.shaders else {}
            return Compiled(*failure(error), generated, "", self.program.context.texts, refusals)
        lines = [*describe.describe_program(self.program), *describe.describe_plan(planned)]
        generated, texts = "\n".join(planned.plan.modules), self.program.context.texts
        uniforms = {
            ARGS_PREFIX + part.name: str(part.expression.text)
            for argument in self.program.bindings.arguments.values()
            for part in argument.fields
            if part.expression.text != part.name.rpartition(".")[2]
        }
        warnings, description = self.warnings(planned), "\n".join(lines)
        return Compiled(Check(Status.UNCHECKED), warnings, generated, description, texts, self._refusals(), uniforms)

    def _refusals(self) -> dict[str, str]:
        refusals = {}
        for name in STRATEGIES:
            try:
                Strategy(name).plan(self.program, Learned(steps=1))
            except Error as error:
                refusals[name] = error.diagnostic.message
        return refusals
