"""What the worker process does. The engine thread calls these methods through a pipe."""

from __future__ import annotations

import hashlib
import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from gpuprof.devices.interface import Device, Progress, Timing
from gpuprof.errors import Diagnostic, Error
from gpuprof.kernel.catalog import is_calibration
from gpuprof.kernel.data import Cache, Problem, digest
from gpuprof.kernel.generated import PATTERNS
from gpuprof.kernel.reach import Reach, reach, small_integer_inputs, stated_inputs
from gpuprof.plan import influence
from gpuprof.plan.case import Case
from gpuprof.plan.program import Program
from gpuprof.report.records import Adapter, Check, Result, Settings, Status, Timeline
from gpuprof.wgsl.layout import Data
from gpuprof.worker import batching, graphs
from gpuprof.worker.checking import verdicts
from gpuprof.worker.checking.cautions import cautions, changed_inputs, pattern_remark
from gpuprof.worker.checking.fingerprints import fingerprints
from gpuprof.worker.compiling import Activity, Compiled, Compiler, failure
from gpuprof.worker.interrupts import InterruptDodger
from gpuprof.worker.reference import Reference, user_python
from gpuprof.worker.runners import Failed, GraphRunner, PlanRunner, Runner
from gpuprof.worker.saving import Saving
from gpuprof.worker.views import View, views

MIN_SAMPLE_TICKS = 100
LONG_SAMPLE_US = 50_000
MAX_BATCH = 2**20

FRESH = "the manifest says fresh"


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
    held_bytes: int = 0


@dataclass(frozen=True)
class Pace:
    batch: int
    # All that a sample costs, with its reset and read-back.
    sample_s: float
    notes: tuple[str, ...]
    # Why the batch must be 1.
    unbatched: str = ""


@dataclass(frozen=True)
class Reading:
    """A timing without its spans, per iteration."""

    wall_us: float
    gpu_us: float | None
    encode_us: float | None
    tick_us: float


def text_key(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


class Service:
    def __init__(self, open_device: Callable[[str], Device], activity: Activity, progress: Progress) -> None:
        self._open_device, self.activity, self.progress = open_device, activity, progress
        self._device: Device | None = None
        self._runners: dict[int, Runner] = {}
        self._cache = Cache()
        self._dodger = InterruptDodger()

    @property
    def device(self) -> Device:
        assert self._device
        return self._device

    def adapters(self) -> list[Adapter]:
        from gpuprof.devices.native.device import NativeDevice

        return NativeDevice.list_adapters()

    def open(self, choice: str) -> Adapter:
        self._device = self._open_device(choice)
        return self._device.adapter

    def close(self) -> None:
        if self._device:
            self._device.close()

    def compile(self, case: Case, settings: Settings) -> Compiled:
        return Compiler(self.device, case, settings, self.activity).inspect()

    def prepare(
        self, key: int | None, case: Case, settings: Settings, save: Saving | None, with_views: bool
    ) -> Prepared:
        """Compile, load and check a case. With a `key`, one that can be timed stays loaded."""
        result = case.result(self.device.adapter, Check(Status.UNCHECKED))
        compiler, runner = Compiler(self.device, case, settings, self.activity), None
        try:
            result, runner = (
                self._graph(result, case, settings) if case.configuration.is_onnx else self._plan(result, compiler)
            )
            check, outputs = verdicts.judge(runner, settings, self.device.adapter, self.activity)
            changed = tuple(changed_inputs(runner))
            diagnostics = [*result.diagnostics, *cautions(runner, check, settings.pattern), *changed]
            if settings.pattern and (remark := pattern_remark(runner, settings.pattern)) and not settings.hard:
                check = replace(check, message="; ".join(filter(None, (check.message, remark))))
            if save:
                diagnostics += save.write(outputs, runner.problem.opened_files())
            result = replace(result, check=check, notes=runner.notes, diagnostics=tuple(diagnostics))
            if key is not None and check.runnable and not is_calibration(case.configuration.kernel):
                result = replace(result, fingerprints=fingerprints(outputs or runner.state(), runner.expected))
            prepared = replace(_describe(result, runner, outputs if with_views else None), changed_inputs=changed)
        except Error as error:
            check, errors = failure(error)
            prepared = Prepared(replace(result, check=check, diagnostics=(*result.diagnostics, *errors)))
        if runner and key is not None and prepared.result.check.runnable:
            self._runners[key] = runner
        elif runner:
            runner.release()
        return replace(
            with_sources(prepared, case, compiler.program.context.texts), held_bytes=self.device.held_bytes()
        )

    def _reference(self, program: Program, settings: Settings) -> Reference:
        problem = Problem(
            program.configuration, program.scope, program.bindings.buffers, settings.seed, settings.pattern, self._cache
        )
        return Reference(problem, settings.timeout_s, self.activity)

    def _plan(self, result: Result, compiler: Compiler) -> tuple[Result, Runner]:
        planned, program = compiler.start(), compiler.program
        warnings = compiler.warnings(planned)
        runner = PlanRunner(compiler, planned, self._reference(program, compiler.settings), self.progress)
        return replace(result, diagnostics=warnings, rewrites=tuple(program.rewrites), work=runner.planned.work), runner

    def _graph(self, result: Result, case: Case, settings: Settings) -> tuple[Result, Runner]:
        scope = case.configuration.scope(self.device.adapter)
        with user_python(settings.timeout_s, self.activity):
            rival = graphs.Rival(case.configuration, scope)
        problem = Problem(case.configuration, scope, rival.buffers, settings.seed, settings.pattern, self._cache)
        reference = Reference(problem, settings.timeout_s, self.activity)
        self.activity("starting ONNX Runtime", False)
        graph = rival.load(self.device, problem, reference.expected, settings)
        return replace(result, adapter=graph.adapter, work=rival.work), GraphRunner(graph, reference, self.activity)

    def data_key(self, case: Case, settings: Settings) -> str:
        """Changes when a case's inputs or expected outputs do, whatever file or function they come from."""
        reference = self._reference(
            Program(case.configuration, self.device.adapter, settings.rewrites).read(), settings
        )
        origins = [reference.problem.origin(name) for name in reference.problem.inputs]
        digests = [digest(array) for array in reference.expected.values()]
        return text_key(repr([origins, digests]))

    def reaches(self, case: Case, name: str) -> bool:
        self.activity("reading the WGSL", False)
        return influence.reaches(case, self.device.adapter, name)

    def pace(self, key: int, fixed: int | None, evictor: int | None, time_s: float) -> Pace | Check:
        """Find a batch that is long enough to time, and safe."""
        self._dodger.dodge()
        runner = self._runners[key]
        if runner.problem.configuration.variant.fresh and isinstance(runner, PlanRunner):
            runner.unbatched = FRESH
        trusted = is_calibration(runner.problem.configuration.kernel)
        try:
            batch, cost_s = self._grow(runner, 1 if runner.unbatched else fixed, evictor, time_s)
            if isinstance(runner, PlanRunner) and not trusted and not runner.unbatched and batch > runner.safe_batch:
                runner.unbatched, runner.safe_batch = batching.why_unbatched(runner, batch), batch
                if runner.unbatched:
                    batch, cost_s = self._grow(runner, 1, evictor, time_s)
        except Failed as failed:
            return Check(Status.FAIL, str(failed))
        return Pace(batch, cost_s, runner.notes, runner.unbatched)

    def _grow(self, runner: Runner, fixed: int | None, evictor: int | None, time_s: float) -> tuple[int, float]:
        """The batch and a sample's cost. It doubles, so that cases of about the same speed get the same one."""
        batch = fixed or 1
        # A batch grows past this for neither a coarse timer nor a strategy's overlap.
        longest_us = max(LONG_SAMPLE_US, min(time_s, 0.5) * 1e6)
        while True:
            timing, cost_s = self._settle(runner, batch, evictor)
            growth = self.device.shortest_sample_us / timing.wall_us
            # A timer that has not been seen to tick is coarser than the batch.
            ticks = timing.gpu_us / timing.tick_us if timing.gpu_us and timing.tick_us else 1
            wanted = max(MIN_SAMPLE_TICKS / ticks if timing.gpu else 0, runner.natural_batch / batch)
            growth = max(growth, min(wanted, longest_us / 2 / timing.wall_us))
            if fixed or growth <= 1 or batch >= MAX_BATCH:
                return batch, cost_s
            batch <<= max(1, min(3, int(math.log2(growth))))

    def _settle(self, runner: Runner, batch: int, evictor: int | None) -> tuple[Timing, float]:
        """The faster of two tries, as one may have been interrupted."""
        tries: list[tuple[Timing, float]] = []
        while len(tries) < (1 if tries and tries[0][0].wall_us > LONG_SAMPLE_US else 2):
            started = time.perf_counter()
            timing = runner.time(batch, evictor=self._runners.get(evictor or 0), settling=True)
            tries.append((timing, time.perf_counter() - started))
        return min(tries, key=lambda pair: pair[0].wall_us)

    def sample(self, key: int, batch: int, count: int, evictor: int | None) -> Sequence[Reading] | Check:
        readings = []
        for _ in range(count):
            try:
                t = self._runners[key].time(batch, evictor=self._runners.get(evictor or 0))
            except Failed as failed:
                return Check(Status.FAIL, str(failed))
            gpu_us = t.gpu_us
            readings.append(
                Reading(t.wall_us / batch, gpu_us and gpu_us / batch, t.encode_us and t.encode_us / batch, t.tick_us)
            )
        return readings

    def conclude(self, key: int, batch: int, settings: Settings) -> tuple[Check, Timeline | None]:
        """Take the timeline, and check again: a fault may show only after many runs."""
        runner = self._runners[key]
        try:
            timeline = runner.timeline(batch)
        except Failed as failed:
            return Check(Status.FAIL, str(failed)), None
        if not runner.expected:
            return Check(Status.UNCHECKED), timeline
        return verdicts.judge(runner, replace(settings, repeat=1), self.device.adapter, self.activity)[0], timeline

    def release(self, keys: Sequence[int], forget_data: bool) -> None:
        for key in keys:
            if runner := self._runners.pop(key, None):
                runner.release()
        if forget_data:
            self._cache = Cache()


def with_sources(prepared: Prepared, case: Case, wgsl: Mapping[str, str]) -> Prepared:
    kernel = case.configuration.kernel
    texts = dict(wgsl) if kernel.guessed else {**wgsl, str(kernel.path): kernel.manifest}
    if kernel.guessed:
        texts[f"<guesses for {kernel.path.name}>"] = kernel.manifest
    for path in kernel.python_files:
        try:
            texts[str(path)] = kernel.files.read(path)
        except Error:
            continue  # The check has reported it, if it mattered.
    keys = {path: text_key(text) for path, text in texts.items()}
    result = replace(prepared.result, sources=keys, source_hash=text_key("\0".join(wgsl.values())) if wgsl else "")
    return replace(prepared, result=result, texts={keys[path]: text for path, text in texts.items()})


def _describe(result: Result, runner: Runner, outputs: Mapping[str, Data] | None) -> Prepared:
    problem = runner.problem
    buffers, given = problem.buffers, problem.configuration.inputs
    origins = {name: problem.origin(name) for name in problem.inputs}
    return Prepared(
        replace(result, input_origins=origins, other_files=tuple(sorted(map(str, problem.opened_files())))),
        views=views(runner, outputs, result.check) if outputs is not None else (),
        patterns={name: reach(name, buffers, given, asked_for=False) for name in PATTERNS},
        stated_inputs=tuple(stated_inputs(buffers, given)),
        small_integer_inputs=small_integer_inputs(buffers, given),
    )
