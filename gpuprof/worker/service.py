"""The worker's device and loaded cases, and what the engine's calls do with them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial

from gpuprof.devices.interface import Checks, Device, Progress
from gpuprof.devices.simulator import SimulatorDevice
from gpuprof.errors import Cause, Diagnostic, Error, Untrusted
from gpuprof.files import text_key
from gpuprof.kernel.bounds import with_bounds
from gpuprof.kernel.catalog import is_calibration
from gpuprof.kernel.data import Cache, Problem, digest
from gpuprof.kernel.generated import PATTERNS
from gpuprof.kernel.guessed_growth import Growth
from gpuprof.kernel.reach import Reach, reach, small_integer_inputs, stated_inputs
from gpuprof.plan import influence
from gpuprof.plan.case import Case
from gpuprof.plan.program import Program
from gpuprof.report.adapter import Adapter
from gpuprof.report.faults import Note
from gpuprof.report.records import Check, Result, Settings, Status, Timeline
from gpuprof.report.suspects import Suspect
from gpuprof.report.traces import Debugged, Query
from gpuprof.wgsl.passes.removals import Unfit
from gpuprof.wgsl.semantics.layout import Data
from gpuprof.worker import graphs
from gpuprof.worker.activities import Activity, Announce
from gpuprof.worker.checking import verdicts
from gpuprof.worker.checking.cautions import cautions, changed_inputs, pattern_remark
from gpuprof.worker.checking.fingerprints import fingerprints
from gpuprof.worker.compiling import Compiled, Compiler, failure
from gpuprof.worker.explaining.counting import Counted, Counting, count
from gpuprof.worker.explaining.laboratory import Laboratory
from gpuprof.worker.interrupts import InterruptDodger
from gpuprof.worker.pacing import Pace, Pacer, Reading
from gpuprof.worker.reference import Reference, user_python
from gpuprof.worker.runners import GraphRunner, PlanRunner, Runner
from gpuprof.worker.saving import Saving
from gpuprof.worker.simulating.debugging.answers import answer
from gpuprof.worker.simulating.device_state import on_demand
from gpuprof.worker.simulating.runner import SimulatedRunner, longest_loop
from gpuprof.worker.simulating.sanitizer import Sanitized, Sanitizing, sanitize
from gpuprof.worker.simulating.sizing import find_growths
from gpuprof.worker.simulating.subject import Subject
from gpuprof.worker.sources import with_sources
from gpuprof.worker.views import View, views

# The faults and the counts, of a pin and of an edit.
LIVE_ANSWERS = 4


@dataclass(frozen=True)
class Prepared:
    result: Result
    # By hash.
    texts: dict[str, str] = field(default_factory=dict)
    views: tuple[View, ...] = ()
    # What each pattern would change under `--hard`.
    patterns: dict[str, Reach] = field(default_factory=dict)
    # Why each input that no pattern changes is left alone.
    stated_inputs: tuple[str, ...] = ()
    small_integer_inputs: tuple[str, ...] = ()
    # The warnings, among the result's, that the kernel wrote to an input.
    changed_inputs: tuple[Diagnostic, ...] = ()
    has_bounded_loops: bool = False
    held_bytes: int = 0
    compile_s: float = 0.0
    outputs: dict[str, Data] = field(default_factory=dict)


@dataclass(frozen=True)
class Concluded:
    check: Check
    timeline: Timeline | None


class Service:
    def __init__(self, open_device: Callable[[str], Device], announce: Announce, progress: Progress) -> None:
        self._open_device = open_device
        self.announce = announce
        self.progress = progress
        self._device: Device | None = None
        self._runners: dict[int, Runner] = {}
        self._cache = Cache()
        # Of the latest live cases, the oldest first.
        self._live: dict[Hashable, Sanitized | Counted] = {}
        # Of the case whose experiments are being made.
        self._laboratory: Laboratory | None = None
        self._dodger = InterruptDodger()

    @property
    def device(self) -> Device:
        assert self._device
        return self._device

    def open(self, choice: str) -> Adapter:
        self._device = self._open_device(choice)
        return self._device.adapter

    def pair(self, wait_s: float) -> Adapter | None:
        from gpuprof.devices.browser.paired import await_browser

        self._device = await_browser(wait_s)
        return self._device.adapter if self._device else None

    def close(self) -> None:
        if self._device:
            self._device.close()

    def compile(self, case: Case, settings: Settings) -> Compiled:
        return Compiler(self.device, case, settings, self.announce).inspect()

    def prepare(
        self,
        key: int | None,
        case: Case,
        settings: Settings,
        save: Saving | None,
        with_views: bool,
        sanitizing: Sanitizing | None = None,
        counting: Counting | None = None,
    ) -> Prepared:
        """Compile, load and check a case. With a `key`, one that can be timed stays loaded."""
        result = case.result(self.device.adapter, Check(Status.UNCHECKED))
        compiler = Compiler(self.device, case, settings, self.announce)
        runner = None
        try:
            if case.configuration.is_onnx:
                result, runner = self._graph(result, case, settings)
            else:
                result, runner = self._plan(result, compiler)
            check, outputs = verdicts.judge(runner, settings, self.announce)
            changed = tuple(changed_inputs(runner))
            result = _judged(result, runner, check, settings)
            unsaved = save.write(outputs, runner.problem.opened_files()) if save else ()
            result = replace(result, diagnostics=(*result.diagnostics, *changed, *unsaved))
            if key is not None and check.runnable and not is_calibration(case.configuration.kernel):
                result = replace(result, fingerprints=fingerprints(outputs or runner.state(), runner.expected))
                runner.passed_outputs = verdicts.hashes(outputs) if check.passed else None
            prepared = _describe(result, runner, outputs if with_views else None)
            prepared = replace(prepared, changed_inputs=changed, outputs=outputs)
            has_run = check.runnable or check.status is Status.FAIL or bool(outputs)
            if has_run and not case.configuration.is_onnx:
                simulated = self._simulated(prepared.result, compiler, runner, outputs, sanitizing, counting)
                prepared = replace(prepared, result=simulated)
        except Error as error:
            if error.cause is Cause.DEVICE_LOST:
                raise  # This worker can do no more.
            check, errors = failure(error)
            prepared = Prepared(replace(result, check=check, diagnostics=(*result.diagnostics, *errors)))
        if runner and key is not None and prepared.result.check.runnable:
            self._runners[key] = runner
        elif runner:
            runner.release()
        result, texts = with_sources(prepared.result, case, compiler.program.context.texts)
        return replace(
            prepared, result=result, texts=texts, held_bytes=self.device.held_bytes(), compile_s=compiler.compile_s
        )

    def _simulated(
        self,
        result: Result,
        compiler: Compiler,
        runner: Runner,
        outputs: Mapping[str, Data],
        sanitizing: Sanitizing | None,
        counting: Counting | None,
    ) -> Result:
        check = result.check
        settings = compiler.settings
        subject_of = cache(partial(Subject.as_written, compiler.program, runner.reference))
        is_live = bool(sanitizing and sanitizing.is_live)
        shared = partial(self._shared, compiler, runner, check, is_live)
        if sanitizing:
            work = partial(sanitize, subject_of, runner, settings, sanitizing, check, outputs, self.progress)
            result = shared(sanitizing, work).applied_to(result)
        if counting:
            work_out = partial(count, subject_of, runner, settings, counting, self.progress)
            result = shared((counting, settings.hardware), work_out).applied_to(result)
        return result

    def _shared(
        self,
        compiler: Compiler,
        runner: Runner,
        check: Check,
        is_live: bool,
        request: Hashable,
        work: Callable[[], Sanitized | Counted],
    ) -> Sanitized | Counted:
        """The simulator sees no strategy, so right cases that differ only in that share its work."""
        if not check.runnable:
            return work()
        program = compiler.program
        c = program.configuration
        texts = c.kernel.manifest, *program.context.texts.items()
        key = c.kernel.path, c.variant.name, repr(program.scope), texts, runner.problem.pattern, request
        if not is_live:
            return self._cache.get(key, work)
        lasting = key, compiler.settings.seed, compiler.settings.bounds, repr(runner.problem.origins()), check.status
        found = self._live.pop(lasting, None) or work()
        self._live = dict([*self._live.items(), (lasting, found)][-LIVE_ANSWERS:])
        return found

    def find_loop(self, case: Case, settings: Settings) -> Note | None:
        self.announce(Activity.READING_WGSL)
        program = Compiler(self.device, case, settings, self.announce).program.read()
        subject = Subject.as_written(program, self._reference(program, settings))
        self.announce(Activity.SIMULATING)
        return longest_loop(subject, self.progress)

    def debug(self, case: Case, settings: Settings, query: Query) -> Debugged:
        compiler = Compiler(self.device, case, settings, self.announce)
        planned = compiler.start()
        reference = self._reference(compiler.program, settings)
        subject = Subject.as_written(compiler.program, reference)
        self.announce(Activity.SIMULATING)
        if isinstance(self.device, SimulatorDevice):
            return answer(subject, query, settings.timeout_s, None, self.progress)
        with on_demand(subject, partial(PlanRunner, compiler, planned, reference, self.progress)) as fetch:
            return answer(subject, query, settings.timeout_s, fetch, self.progress)

    def find_growths(self, case: Case) -> list[Growth]:
        self.announce(Activity.SIMULATING)
        return find_growths(case.configuration, partial(self._reference, settings=Settings()))

    def _reference(self, program: Program, settings: Settings) -> Reference:
        buffers = with_bounds(program.bindings.buffers, settings.bounds)
        problem = Problem(program.configuration, program.scope, buffers, settings.seed, settings.pattern, self._cache)
        return Reference(problem, settings.timeout_s, self.announce)

    def _plan(self, result: Result, compiler: Compiler) -> tuple[Result, Runner]:
        planned = compiler.start()
        program = compiler.program
        warnings = compiler.warnings(planned)
        reference = self._reference(program, compiler.settings)
        runner: PlanRunner | SimulatedRunner
        if isinstance(self.device, SimulatorDevice):
            runner = SimulatedRunner(compiler, planned, reference, self.progress)
        else:
            runner = PlanRunner(compiler, planned, reference, self.progress)
        return replace(result, diagnostics=warnings, rewrites=tuple(program.rewrites), work=runner.planned.work), runner

    def _graph(self, result: Result, case: Case, settings: Settings) -> tuple[Result, Runner]:
        scope = case.configuration.scope(self.device.adapter)
        with user_python(settings.timeout_s, self.announce):
            rival = graphs.Rival(case.configuration, scope)
        buffers = with_bounds(rival.buffers, settings.bounds)
        problem = Problem(case.configuration, scope, buffers, settings.seed, settings.pattern, self._cache)
        reference = Reference(problem, settings.timeout_s, self.announce)
        self.announce(Activity.STARTING_ONNX)
        graph = rival.load(self.device, problem, reference.expected, settings)
        return replace(result, adapter=graph.adapter, work=rival.work), GraphRunner(graph, reference)

    def data_key(self, case: Case, settings: Settings) -> str:
        """Changes when a case's inputs or expected outputs do, whatever file or function they come from."""
        reference = self._reference(Compiler(self.device, case, settings, self.announce).program.read(), settings)
        origins = [reference.problem.origin(name) for name in reference.problem.inputs]
        digests = [digest(array) for array in reference.expected.values()]
        return text_key(repr([origins, digests]))

    def reaches(self, case: Case, name: str) -> bool:
        self.announce(Activity.READING_WGSL)
        return influence.reaches(case, self.device.adapter, name)

    def pace(self, key: int, fixed: int | None, evictor: int | None, time_s: float) -> Pace:
        self._dodger.dodge()
        return Pacer(self._runners[key], self._evictor(evictor), self.device.shortest_sample_us, time_s).find(fixed)

    def _evictor(self, key: int | None) -> Runner | None:
        return None if key is None else self._runners.get(key)

    def sample(self, key: int, batch: int, count: int, evictor: int | None) -> list[Reading]:
        runner = self._runners[key]
        return [Reading.of(runner.time(batch, evictor=self._evictor(evictor)), batch) for _ in range(count)]

    def conclude(self, key: int, batch: int, settings: Settings) -> Concluded:
        """Take the timeline, and check again: a fault may show only after many runs."""
        runner = self._runners[key]
        try:
            timeline = runner.timeline(batch)
        except Untrusted as error:
            return Concluded(failure(error)[0], None)
        if not runner.expected:
            return Concluded(Check(Status.UNCHECKED), timeline)
        return Concluded(verdicts.judge(runner, replace(settings, repeat=1), self.announce)[0], timeline)

    def check_unbounded(self, key: int) -> bool:
        """Whether the case also passes without loop bounding."""
        twin = self._unbounded(key)
        try:
            return verdicts.judge(twin, replace(twin.compiler.settings, repeat=1), self.announce)[0].passed
        finally:
            twin.release()

    def load_unbounded(self, key: int, twin_key: int) -> None:
        self._runners[twin_key] = self._unbounded(key)

    def _unbounded(self, key: int) -> PlanRunner:
        runner = self._runners[key]
        assert isinstance(runner, PlanRunner)
        return runner.twin(Checks.BOUNDS)

    def load_experiment(self, key: int, twin_key: int, suspect: Suspect) -> str:
        """Returns why it is dropped, if it is."""
        runner = self._runners[key]
        assert isinstance(runner, PlanRunner)
        if not self._laboratory or self._laboratory.runner is not runner:
            self._laboratory = Laboratory(runner)
        try:
            self._runners[twin_key] = self._laboratory.load(suspect)
        except Unfit as unfit:
            return str(unfit)
        return ""

    def release(self, keys: Sequence[int], forget_data: bool) -> None:
        self._laboratory = None
        for key in keys:
            if runner := self._runners.pop(key, None):
                runner.release()
        if forget_data:
            self._cache = Cache()


def _judged(result: Result, runner: Runner, check: Check, settings: Settings) -> Result:
    diagnostics = (*result.diagnostics, *cautions(runner, check, settings.pattern))
    if settings.pattern and not settings.hard and (remark := pattern_remark(runner, settings.pattern)):
        check = replace(check, message="; ".join(filter(None, (check.message, remark))))
    return replace(result, check=check, notes=runner.notes, diagnostics=diagnostics)


def _describe(result: Result, runner: Runner, outputs: Mapping[str, Data] | None) -> Prepared:
    problem = runner.problem
    buffers = problem.buffers
    given = problem.configuration.inputs
    origins = problem.origins()
    return Prepared(
        replace(result, input_origins=origins, other_files=tuple(sorted(map(str, problem.opened_files())))),
        views=views(runner, outputs, result.check) if outputs is not None else (),
        patterns={name: reach(name, buffers, given, asked_for=False) for name in PATTERNS},
        stated_inputs=tuple(stated_inputs(buffers, given)),
        has_bounded_loops=isinstance(runner, PlanRunner) and runner.has_bounded_loops,
        small_integer_inputs=small_integer_inputs(buffers, given),
    )
