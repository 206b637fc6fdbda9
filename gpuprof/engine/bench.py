"""What the worker process does. The engine thread calls these methods through a pipe."""

from __future__ import annotations

import faulthandler
import hashlib
import io
import math
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from gpuprof.engine import graphs, verdicts
from gpuprof.engine.compiling import Activity, Compiled, Compiler, failure
from gpuprof.engine.interrupts import InterruptDodger
from gpuprof.engine.protocol import Device, Progress, Timing
from gpuprof.engine.runners import Failed, GraphRunner, PlanRunner, Runner
from gpuprof.engine.verdicts import View
from gpuprof.errors import Diagnostic, Error, Location
from gpuprof.files import write_atomically
from gpuprof.kernel.data import Cache, Problem, digest
from gpuprof.kernel.model import RANDOM_INITS
from gpuprof.plan.case import Case
from gpuprof.report.records import Adapter, Check, Result, Settings, Status, Timeline
from gpuprof.wgsl.layout import Data, field_paths
from gpuprof.wgsl.layout import field as field_of

MIN_SAMPLE_TICKS = 100
LONG_SAMPLE_US = 50_000
MAX_BATCH = 2**20

RUNNING_PYTHON = "running the kernel's Python"


@dataclass(frozen=True)
class Prepared:
    result: Result
    # By hash.
    texts: dict[str, str] = field(default_factory=dict)
    views: tuple[View, ...] = ()
    input_hashes: dict[str, str] = field(default_factory=dict)
    # It has random float inputs, which `--hard` can replace.
    takes_patterns: bool = False
    held_bytes: int = 0


@dataclass(frozen=True)
class Pace:
    batch: int
    # All that a sample costs, with its reset and read-back.
    sample_s: float
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Reading:
    """A timing without its spans, per iteration."""

    wall_us: float
    gpu_us: float | None
    encode_us: float | None
    tick_us: float


def text_key(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


class Bench:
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
        from gpuprof.engine.device import NativeDevice

        return NativeDevice.list_adapters()

    def open(self, choice: str) -> Adapter:
        self._device = self._open_device(choice)
        return self._device.adapter

    def close(self) -> None:
        if self._device:
            self._device.close()

    def compile(self, case: Case, settings: Settings) -> Compiled:
        return Compiler(self.device, case, settings, self.activity).inspect()

    def prepare(self, key: int | None, case: Case, settings: Settings, save: Path | None, with_views: bool) -> Prepared:
        """Compile, load and check a case. With a `key`, one that can be timed stays loaded."""
        result = case.result(self.device.adapter, Check(Status.UNCHECKED))
        compiler, runner = Compiler(self.device, case, settings, self.activity), None
        try:
            result, runner = (
                self._graph(result, case, settings) if case.configuration.is_onnx else self._plan(result, compiler)
            )
            check, outputs = verdicts.judge(runner, settings, self.device.adapter, self.activity)
            result = replace(result, check=check, notes=runner.notes)
            if check.message == verdicts.WROTE_NOTHING:
                text = f"{check.message}, so its times mean little; check its uniforms and sizes"
                warning = Diagnostic(text, Location(str(case.configuration.kernel.path)), "warning")
                result = replace(result, diagnostics=(*result.diagnostics, warning))
            if save:
                _save_outputs(save, outputs)
            prepared = self._describe(result, runner, outputs if with_views else None)
        except Error as error:
            check, diagnostics = failure(error)
            prepared = Prepared(replace(result, check=check, diagnostics=(*result.diagnostics, *diagnostics)))
        if runner and key is not None and prepared.result.check.runnable:
            self._runners[key] = runner
        elif runner:
            runner.release()
        return replace(
            with_sources(prepared, case, compiler.program.context.texts), held_bytes=self.device.held_bytes()
        )

    def _plan(self, result: Result, compiler: Compiler) -> tuple[Result, Runner]:
        planned, program, settings = compiler.start(), compiler.program, compiler.settings
        warnings = compiler.warnings(planned)
        problem = Problem(
            program.configuration, program.scope, program.bindings.buffers, settings.seed, settings.pattern, self._cache
        )
        runner = PlanRunner(compiler, planned, problem, self.expected(problem, settings), self.progress)
        return replace(result, diagnostics=warnings, rewrites=tuple(program.rewrites), work=runner.planned.work), runner

    def _graph(self, result: Result, case: Case, settings: Settings) -> tuple[Result, Runner]:
        scope = case.configuration.scope(self.device.adapter)
        with self._user_python(settings):
            rival = graphs.Rival(case.configuration, scope)
        problem = Problem(case.configuration, scope, rival.buffers, settings.seed, settings.pattern, self._cache)
        expected = self.expected(problem, settings)
        self.activity("starting ONNX Runtime", False)
        graph = rival.load(self.device, problem, expected, settings)
        return replace(result, adapter=graph.adapter, work=rival.work), GraphRunner(
            graph, problem, expected, self.activity
        )

    def expected(self, problem: Problem, settings: Settings) -> dict[str, Data]:
        for name in problem.inputs:
            if isinstance(problem.buffers[name].spec.init, str):
                self.activity("making the inputs", False)
                problem.input(name)
        with self._user_python(settings):
            for name in problem.inputs:
                problem.input(name)
            return problem.expected(graphs.run_reference)

    @contextmanager
    def _user_python(self, settings: Settings) -> Iterator[None]:
        """Just before the deadline the stack is logged, so that the engine can say where the user's code hung."""
        self.activity(RUNNING_PYTHON, True)
        faulthandler.dump_traceback_later(
            min(max(settings.timeout_s - 0.3, settings.timeout_s / 2), 1e6), file=sys.__stderr__ or 2
        )
        try:
            yield
        finally:
            faulthandler.cancel_dump_traceback_later()

    def _describe(self, result: Result, runner: Runner, outputs: Mapping[str, Data] | None) -> Prepared:
        problem = runner.problem
        given = problem.configuration.inputs
        random = [
            problem.buffers[n].layout.dtype
            for n in problem.inputs
            if n not in given and problem.buffers[n].spec.init in RANDOM_INITS
        ]
        return Prepared(
            result,
            views=verdicts.views(runner, outputs, result.check) if outputs is not None else (),
            input_hashes={name: digest(problem.input(name)) for name in given if name in problem.inputs},
            takes_patterns=any(
                field_of(np.empty(0, d), path).dtype.kind == "f" for d in random for path in field_paths(d)
            ),
        )

    def pace(self, key: int, fixed: int | None, evictor: int | None, time_s: float) -> Pace | Check:
        """Find the batch, by doubling: cases of about the same speed then get the same one."""
        self._dodger.dodge()
        runner, batch = self._runners[key], fixed or 1
        # A batch grows past this for neither a coarse timer nor a strategy's overlap.
        longest_us = max(LONG_SAMPLE_US, min(time_s, 0.5) * 1e6)
        try:
            while True:
                timing, cost_s = self._settle(runner, batch, evictor)
                growth = self.device.shortest_sample_us / timing.wall_us
                # A timer that has not been seen to tick is coarser than the batch.
                ticks = timing.gpu_us / timing.tick_us if timing.gpu_us and timing.tick_us else 1
                wanted = max(MIN_SAMPLE_TICKS / ticks if timing.gpu else 0, runner.natural_batch / batch)
                growth = max(growth, min(wanted, longest_us / 2 / timing.wall_us))
                if fixed or growth <= 1 or batch >= MAX_BATCH:
                    return Pace(batch, cost_s, runner.notes)
                batch <<= max(1, min(3, int(math.log2(growth))))
        except Failed as failed:
            return Check(Status.FAIL, str(failed))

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


def _save_outputs(folder: Path, outputs: Mapping[str, Data]) -> None:
    for name, array in outputs.items():
        data = io.BytesIO()
        np.save(data, array, allow_pickle=False)
        write_atomically(folder / f"{safe_name(name)}.npy", data.getvalue())


def safe_name(text: str) -> str:
    return "".join(c if c.isalnum() or c in "-_=+" else "_" for c in text)[:150]
