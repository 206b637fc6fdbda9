"""A case that is ready to run: WGSL under a strategy, or an ONNX graph."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from gpuprof.devices.interface import Content, Graph, Loaded, Progress, Timing
from gpuprof.errors import Unsupported
from gpuprof.kernel.data import Problem
from gpuprof.kernel.generated import scalar_types
from gpuprof.plan import guards
from gpuprof.plan.builder import Learned, Planned
from gpuprof.plan.model import SUBMIT_BUDGET_US, Plan
from gpuprof.report.records import Span, Timeline
from gpuprof.wgsl.layout import Data
from gpuprof.worker.checking.poison import poison
from gpuprof.worker.compiling import Activity, Compiler
from gpuprof.worker.reference import Reference

# A pilot this long gives the cost of a step well enough.
PILOT_US = 20_000
# Stamping a submit costs the host several microseconds. Where submits are shorter than this, wall time comes
# from a second run without stamps.
SHORT_SUBMIT_US = 200
TIMELINE_DISPATCHES = 256
TIMELINE_ITERATIONS = 8
# Overlap shows only in a batch of several submits.
OVERLAPPED_SUBMITS = 16

FIRST_DISPATCH = "running the first dispatch"
WAITING = "waiting for the GPU"


class Failed(Exception):
    """Generated code reported that the run cannot be trusted."""


class Runner(ABC):
    notes: tuple[str, ...] = ()
    # The batch that the strategy needs to show itself.
    natural_batch = 1
    uses_f16 = False
    # Why it can be timed only in batches of one, each from the state that the check began with.
    unbatched = ""
    # The largest batch that has been found safe.
    safe_batch = 0

    def __init__(self, reference: Reference) -> None:
        self.reference = reference
        self.problem, self.expected = reference.problem, reference.expected
        self.poisoned = [name for name in self.problem.outputs if name not in self.problem.inputs]

    @abstractmethod
    def run_once(self) -> dict[str, Data]:
        """From a fresh start, with outputs poisoned."""

    @abstractmethod
    def time(self, batch: int, *, evictor: Runner | None = None, settling: bool = False) -> Timing:
        """While `settling`, what is seen may change how later batches are run."""

    @abstractmethod
    def release(self) -> None: ...

    def timeline(self, batch: int) -> Timeline | None:
        return None

    def read(self, name: str) -> Data | None:
        """A buffer, as the last run left it."""
        return None

    def state(self) -> dict[str, Data]:
        """Every buffer that it can write, as the last run left it."""
        writable = (name for name, buffer in self.problem.buffers.items() if buffer.writable)
        return {name: array for name in writable if (array := self.read(name)) is not None}

    def loops_were_cut(self) -> bool:
        return False


class PlanRunner(Runner):
    def __init__(self, compiler: Compiler, planned: Planned, reference: Reference, progress: Progress) -> None:
        super().__init__(reference)
        self.uses_f16 = planned.work.uses_f16
        self._loops_were_cut: bool | None = None
        self.compiler, self.progress = compiler, progress
        self.activity: Activity = compiler.activity
        self.planned, self.learned = planned, Learned()
        self.dispatch_us = 0.0
        self.stamps_apart = False
        # Held from the start, so that probes and pilots share its resources.
        self.loaded = self._load(planned.plan)
        for name in planned.unprobed:
            count = guards.probed_count(self._trial(replace(self.learned, probe=name))[1])
            self.learned = replace(self.learned, resident={**self.learned.resident, name: count})
        self._pilot()
        if self.learned != Learned():
            self.planned = compiler.compile(compiler.plan(self.learned))
            self.loaded, first = self._load(self.plan), self.loaded
            first.release()
        self.dispatch_us = self.learned.step_us * planned.work.steps / self.plan.dispatch_count
        self.notes = self.planned.notes
        if self.plan.schedule.inflight > 1 and len(self.plan.dispatches) == len(compiler.program.stages):
            self.natural_batch = -(-OVERLAPPED_SUBMITS * self.plan.schedule.per_submit // self.plan.dispatch_count)

    @property
    def plan(self) -> Plan:
        return self.planned.plan

    def _load(self, plan: Plan) -> Loaded:
        self.activity("uploading buffers", False)
        return self.compiler.device.load(plan, contents(self.problem, plan), self.compiler.settings.runtime_checks)

    def _trial(self, learned: Learned, runs: int = 1) -> tuple[Timing, bytes]:
        """Run a plan that only finds something out. Returns its last timing, and its status buffer."""
        plan = self.compiler.compile(self.compiler.plan(learned)).plan
        loaded = self._load(plan)
        try:
            for _ in range(runs):
                self.activity(FIRST_DISPATCH, True)
                loaded.reset()
                timing = loaded.run(
                    plan.dispatch_count, plan.schedule_for(plan.dispatch_count, self.dispatch_us), "", self.progress
                )
            return timing, bytes(loaded.read(plan.status)) if plan.status else b""
        finally:
            loaded.release()

    def _pilot(self) -> None:
        """Time a few steps, so that even the first whole iteration is cut into submits that are short enough."""
        total, steps = self.planned.work.steps, 1
        while steps < total:
            # The first dispatch may include the driver's compile.
            wall_us = self._trial(replace(self.learned, steps=steps), runs=2 if steps == 1 else 1)[0].wall_us
            if wall_us / steps * total < SUBMIT_BUDGET_US:
                return
            if wall_us > PILOT_US or 8 * steps >= total:
                self.learned = replace(self.learned, step_us=wall_us / steps)
                return
            steps *= 8

    @cached_property
    def restored(self) -> list[str]:
        """The buffers that a reset puts back, and that one iteration of a batch hands to the next."""
        return [r.name for r in self.plan.resources if r.reset != "none" and r.name in self.problem.buffers]

    @cached_property
    def read_outputs(self) -> list[str]:
        """The poisoned outputs that the kernel also reads. No reset touches them."""
        return [name for name in self.poisoned if self.compiler.program.reads(name)]

    def starting_data(self, name: str) -> Data:
        buffer = self.problem.buffers[name]
        if name in self.problem.inputs:
            return self.problem.input(name)
        if name in self.poisoned:
            return poison(buffer, self.expected.get(name))
        return np.zeros(buffer.layout.shape, buffer.layout.dtype)

    def _poison(self, names: Sequence[str]) -> None:
        for name in names:
            self.loaded.write(name, self.problem.buffers[name].layout.pack(self.starting_data(name)))

    def restart(self, iterations: int) -> None:
        """Go back to the state that the check began with, and run so many iterations from it."""
        self.activity(WAITING, True)
        self._poison(self.read_outputs)
        self.loaded.reset()
        self.advance(iterations)

    def advance(self, iterations: int, stamped: bool = False) -> Timing:
        """From the state that the last run left."""
        self.activity(WAITING, True)
        count = iterations * self.plan.dispatch_count
        return self._dispatch(count, "submits" if stamped else "") if count else Timing(0.0)

    def _run(self, count: int, stamps: str, evictor: Runner | None = None) -> Timing:
        if self.unbatched:
            self._poison(self.read_outputs)
        self.loaded.reset()
        if evictor:
            evictor.time(1)
        return self._dispatch(count, stamps)

    def _dispatch(self, count: int, stamps: str) -> Timing:
        plan = self.plan
        timing = self.loaded.run(count, plan.schedule_for(count, self.dispatch_us), stamps, self.progress)
        if plan.status and (code := int.from_bytes(bytes(self.loaded.read(plan.status))[:4], "little")):
            raise Failed(plan.failures[code])
        return timing

    def run_once(self) -> dict[str, Data]:
        self.activity("poisoning the outputs", False)
        self._poison(self.poisoned)
        self.activity(FIRST_DISPATCH, True)
        count = self.plan.dispatch_count
        wall_us = self._run(count, "").wall_us
        self.dispatch_us = self.dispatch_us or wall_us / count
        self.activity("reading the outputs", False)
        return {name: self.unpacked(name) for name in self.problem.outputs}

    def unpacked(self, name: str) -> Data:
        return self.problem.buffers[name].layout.unpack(self.loaded.read(name))

    def read(self, name: str) -> Data | None:
        return self.unpacked(name) if self.problem.buffers[name].on_device else None

    def time(self, batch: int, *, evictor: Runner | None = None, settling: bool = False) -> Timing:
        count = batch * self.plan.dispatch_count
        self.activity(WAITING, True)
        timing = self._run(count, "submits", evictor)
        if self.stamps_apart:
            plain = self._run(count, "", evictor)
            timing = replace(timing, wall_us=plain.wall_us, encode_us=plain.encode_us)
        if settling:
            self.dispatch_us = timing.wall_us / count
            self.stamps_apart = len(timing.gpu) > 1 and (timing.gpu_us or 0) / len(timing.gpu) < SHORT_SUBMIT_US
            self.notes = self.planned.notes + self._schedule_notes(count)
        return timing

    def _schedule_notes(self, count: int) -> tuple[str, ...]:
        asked, used = self.plan.schedule, self.plan.schedule_for(count, self.dispatch_us)
        if used.per_submit != asked.per_submit:
            return (f"cut into submits of {used.per_submit:,} dispatches, to keep each short",)
        return (f"at most {used.inflight:,} submits are queued, to keep each wait short",) * (used != asked)

    def timeline(self, batch: int) -> Timeline | None:
        dispatches = self.plan.dispatches
        count = min(min(batch, TIMELINE_ITERATIONS) * self.plan.dispatch_count, TIMELINE_DISPATCHES)
        self.activity(WAITING, True)
        timing = self._run(count, "dispatches")
        if not timing.gpu_us or not timing.host:
            return None
        # The two clocks share no origin. The GPU is shown as starting when the first submit is made.
        origin = timing.host[0][1] - timing.gpu[0][0]
        gpu = (Span(dispatches[i % len(dispatches)].name, origin + a, b - a) for i, (a, b) in enumerate(timing.gpu))
        return Timeline(tuple(gpu), tuple(Span("record", start, end - start) for start, end in timing.host))

    def loops_were_cut(self) -> bool:
        loops = any(
            {"for", "while", "loop"} & set(s.module.tokens.texts) for s in self.compiler.program.shaders.values()
        )
        if not self.compiler.device.adapter.loop_cap or not loops or self.plan.status:
            return False
        if self._loops_were_cut is None:
            self._loops_were_cut = self._watch_loops()
        return self._loops_were_cut

    def _watch_loops(self) -> bool:
        self._poison(self.read_outputs)
        try:
            return self._trial(replace(self.learned, watch_loops=True))[1][0] == guards.LOOP_CUT
        except Unsupported:
            return False  # The kernel leaves no binding free for the watch.

    def release(self) -> None:
        self.loaded.release()


def contents(problem: Problem, plan: Plan) -> dict[str, Content]:
    def pack(name: str) -> Data:
        return problem.buffers[name].layout.pack(problem.input(name))

    found = {}
    for resource in plan.resources:
        if (name := resource.name) in problem.inputs:
            found[name] = Content((problem.key(name), problem.buffers[name].layout), partial(pack, name))
        elif resource.kind == "texture" and resource.reset == "zero":
            found[name] = Content("zeros", partial(np.zeros, resource.size_bytes, np.uint8))
    return found


class GraphRunner(Runner):
    def __init__(self, graph: Graph, reference: Reference, activity: Activity) -> None:
        super().__init__(reference)
        self.uses_f16 = any(np.dtype("<f2") in scalar_types(b.layout.dtype) for b in self.problem.buffers.values())
        self.graph, self.activity, self.notes = graph, activity, graph.notes

    def run_once(self) -> dict[str, Data]:
        self.activity("running the ONNX graph", True)
        # The first run captures the graph. What is timed is the replay, so that is what is checked.
        self.graph.run(1)
        return self.graph.outputs()

    def time(self, batch: int, *, evictor: Runner | None = None, settling: bool = False) -> Timing:
        if evictor:
            evictor.time(1)
        self.activity("running the ONNX graph", True)
        return self.graph.run(batch)

    def release(self) -> None:
        self.graph.release()
