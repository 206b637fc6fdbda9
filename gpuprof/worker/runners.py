"""A case that is ready to run: WGSL under a strategy, or an ONNX graph."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from gpuprof.devices.interface import Checks, Content, Graph, Loaded, Progress, Stamps, Timing
from gpuprof.errors import DeviceError, Unsupported, Untrusted
from gpuprof.kernel.data import Problem
from gpuprof.kernel.generated import scalar_types
from gpuprof.kernel.model import MAX_WORKGROUPS
from gpuprof.plan import guards
from gpuprof.plan.builder import Learned, Planned
from gpuprof.plan.model import Plan, Reset, ResourceKind, Schedule, SubmitLimits
from gpuprof.plan.program import Program
from gpuprof.report.adapter import Adapter, Quirk
from gpuprof.report.records import Span, StageShape, Timeline
from gpuprof.wgsl.semantics.layout import Data
from gpuprof.worker.activities import Activity
from gpuprof.worker.compiling import Compiler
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
# WebGPU's default limit, which Metal has registers for in any kernel.
ALWAYS_RUN_INVOCATIONS = 256


class Runner(ABC):
    notes: tuple[str, ...] = ()
    # The batch that the strategy needs to show itself.
    natural_batch = 1
    uses_f16 = False
    # Why it can be timed only in batches of one, each from the state that the check began with.
    unbatched = ""
    # The largest batch that has been found safe.
    safe_batch = 0
    # The hash of each output, when they last passed.
    passed_outputs: dict[str, str] | None = None

    def __init__(self, reference: Reference, adapter: Adapter) -> None:
        self.reference = reference
        self.adapter = adapter
        self.announce = reference.announce
        self.problem = reference.problem
        self.expected = reference.expected
        self.poisoned = reference.poisoned
        self.starting_data = reference.starting_data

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

    def origin(self, output: str) -> str:
        """The buffer whose starting data an output shows after an iteration that wrote nothing."""
        return output

    def state(self) -> dict[str, Data]:
        """Every buffer that it can write, as the last run left it."""
        writable = (name for name, buffer in self.problem.buffers.items() if buffer.writable)
        return {name: array for name in writable if (array := self.read(name)) is not None}

    def loops_were_cut(self) -> bool:
        return False

    def skipped_stage(self) -> StageShape | None:
        """A stage that the driver does not run at all."""
        return None

    def unrun_stage(self) -> str:
        """Why an `indirect` stage did nothing in the last run, if one did not."""
        return ""


class PlanRunner(Runner):
    def __init__(self, compiler: Compiler, planned: Planned, reference: Reference, progress: Progress) -> None:
        super().__init__(reference, compiler.device.adapter)
        self.limits = SubmitLimits.of(self.adapter)
        self.checks = compiler.checks
        self._skipped: dict[str, bool] = {}
        self.uses_f16 = planned.work.uses_f16
        self._loops_were_cut: bool | None = None
        self.compiler = compiler
        self.progress = progress
        self.planned = planned
        self.learned = Learned()
        self.dispatch_us = 0.0
        self.stamps_apart = False
        # Of a twin: the runner whose pace it keeps.
        self._leader: PlanRunner | None = None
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
        self.dispatch_us = self.learned.step_us * planned.work.steps / self.plan.command_count
        self.notes = self.planned.notes
        if self.plan.schedule.inflight > 1 and len(self.plan.commands) == len(compiler.program.step):
            self.natural_batch = -(-OVERLAPPED_SUBMITS * self.plan.schedule.per_submit // self.plan.command_count)

    @property
    def plan(self) -> Plan:
        return self.planned.plan

    def _load(self, plan: Plan) -> Loaded:
        self.announce(Activity.UPLOADING)
        return self.compiler.device.load(plan, contents(self.problem, plan), self.checks)

    def _schedule(self, plan: Plan, count: int) -> Schedule:
        return plan.schedule_for(count, self.dispatch_us, self.limits)

    @property
    def has_bounded_loops(self) -> bool:
        """Where workgroups wait for one another, other code might not fit as many of them."""
        bounded = self.compiler.dialect.bounds_every_loop and self.checks is Checks.ALL
        return bounded and self.compiler.program.has_loops and not self.plan.status

    def twin(self, checks: Checks) -> PlanRunner:
        """The same plan, run in the same way, but compiled with other checks."""
        twin = copy.copy(self)
        twin._leader = self
        twin.checks = checks
        self.announce(Activity.COMPILING)
        self.compiler.device.compile(self.plan, checks)
        twin.loaded = twin._load(self.plan)
        return twin

    def edited(self, program: Program) -> PlanRunner:
        """Other code for the same stages, run in the same way."""
        twin = copy.copy(self)
        twin._leader = self
        twin.compiler = copy.copy(self.compiler)
        twin.compiler.program = program
        twin.planned = twin.compiler.compile(twin.compiler.plan(self.learned))
        twin.loaded = twin._load(twin.plan)
        return twin

    def _trial(self, learned: Learned, runs: int = 1) -> tuple[Timing, bytes]:
        """Run a plan that only finds something out. Returns its last timing, and its status buffer."""
        plan = self.compiler.compile(self.compiler.plan(learned)).plan
        loaded = self._load(plan)
        try:
            for _ in range(runs):
                self.announce(Activity.FIRST_DISPATCH)
                if learned.watch_loops:
                    self.restore(self.read_outputs, loaded)
                loaded.reset()
                timing = loaded.run(
                    plan.command_count, self._schedule(plan, plan.command_count), Stamps.NONE, self.progress
                )
            return timing, bytes(loaded.read(plan.status)) if plan.status else b""
        finally:
            loaded.release()

    def _pilot(self) -> None:
        """Time a few steps, so that even the first whole iteration is cut into submits that are short enough."""
        total = self.planned.work.steps
        steps = 1
        while steps < total:
            # The first dispatch may include the driver's compile.
            wall_us = self._trial(replace(self.learned, steps=steps), runs=2 if steps == 1 else 1)[0].wall_us
            if wall_us / steps * total < self.limits.longest_us:
                return
            if wall_us > PILOT_US or 8 * steps >= total:
                self.learned = replace(self.learned, step_us=wall_us / steps)
                return
            steps *= 8

    @cached_property
    def restored(self) -> list[str]:
        """The buffers that a reset puts back, and that one iteration of a batch hands to the next."""
        return [r.name for r in self.plan.resources if r.reset is not Reset.NONE and r.name in self.problem.buffers]

    @cached_property
    def read_outputs(self) -> list[str]:
        """The poisoned outputs that the kernel also reads. No reset touches them."""
        return [name for name in self.poisoned if self.compiler.program.reads(name)]

    def origin(self, output: str) -> str:
        return origin_of(output, self.compiler.program, self.plan)

    def restore(self, names: Sequence[str], loaded: Loaded | None = None) -> None:
        """Give these buffers their starting data, which for some is poison."""
        for name in names:
            (loaded or self.loaded).write(name, self.problem.buffers[name].layout.pack(self.starting_data(name)))

    def restart(self, iterations: int) -> None:
        """Go back to the state that the check began with, and run so many iterations from it."""
        self.announce(Activity.WAITING)
        self.restore(self.read_outputs)
        self.loaded.reset()
        self.advance(iterations)

    def run_first(self, commands: int) -> None:
        """From the state that the check began with."""
        self.restart(0)
        self._dispatch(commands, Stamps.NONE)

    def advance(self, iterations: int, stamped: bool = False) -> Timing:
        """From the state that the last run left."""
        self.announce(Activity.WAITING)
        count = iterations * self.plan.command_count
        return self._dispatch(count, Stamps.SUBMITS if stamped else Stamps.NONE) if count else Timing(0.0)

    def _run(self, count: int, stamps: Stamps, evictor: Runner | None = None) -> Timing:
        if self.unbatched:
            self.restore(self.read_outputs)
        self.loaded.reset()
        if evictor:
            evictor.time(1)
        return self._dispatch(count, stamps)

    def _dispatch(self, count: int, stamps: Stamps) -> Timing:
        plan = self.plan
        timing = self.loaded.run(count, self._schedule(plan, count), stamps, self.progress)
        raise_status(plan, self.loaded.read)
        return timing

    def run_once(self) -> dict[str, Data]:
        self.announce(Activity.POISONING)
        self.restore(self.poisoned)
        self.announce(Activity.FIRST_DISPATCH)
        count = self.plan.command_count
        wall_us = self._run(count, Stamps.NONE).wall_us
        self.dispatch_us = self.dispatch_us or wall_us / count
        self.announce(Activity.READING_OUTPUTS)
        return {name: self.output(name) for name in self.problem.outputs}

    def output(self, name: str) -> Data:
        return self.unpacked(self.compiler.program.latest(name))

    def unpacked(self, name: str) -> Data:
        return self.problem.buffers[name].layout.unpack(self.loaded.read(name))

    def read(self, name: str) -> Data | None:
        return self.unpacked(name) if self.problem.buffers[name].on_device else None

    def time(self, batch: int, *, evictor: Runner | None = None, settling: bool = False) -> Timing:
        if leader := self._leader:
            self.dispatch_us = leader.dispatch_us
            self.stamps_apart = leader.stamps_apart
            self.unbatched = leader.unbatched
        count = batch * self.plan.command_count
        self.announce(Activity.WAITING)
        timing = _believed(self._run(count, Stamps.SUBMITS, evictor))
        if self.stamps_apart:
            plain = _believed(self._run(count, Stamps.NONE, evictor))
            timing = replace(timing, wall_us=plain.wall_us, encode_us=plain.encode_us)
        if settling:
            self.dispatch_us = timing.wall_us / count
            self.stamps_apart = len(timing.gpu) > 1 and (timing.gpu_us or 0) / len(timing.gpu) < SHORT_SUBMIT_US
            self.notes = self.planned.notes + self.plan.notes_on(self._schedule(self.plan, count))
        return timing

    def timeline(self, batch: int) -> Timeline | None:
        commands = self.plan.commands
        count = min(min(batch, TIMELINE_ITERATIONS) * self.plan.command_count, TIMELINE_DISPATCHES)
        self.announce(Activity.WAITING)
        timing = self._run(count, Stamps.DISPATCHES)
        if timing.spoiled or not timing.gpu_us or not timing.host:
            return None
        # The two clocks share no origin. The GPU is shown as starting when the first submit is made.
        origin = timing.host[0][1] - timing.gpu[0][0]
        gpu = (Span(commands[i % len(commands)].name, origin + a, b - a) for i, (a, b) in enumerate(timing.gpu))
        return Timeline(tuple(gpu), tuple(Span("record", start, end - start) for start, end in timing.host))

    def loops_were_cut(self) -> bool:
        if not self.adapter.loop_cap or not self.compiler.program.has_loops or self.plan.status:
            return False
        if self._loops_were_cut is None:
            self._loops_were_cut = self._watch_loops()
        return self._loops_were_cut

    def _watch_loops(self) -> bool:
        try:
            return self._trial(replace(self.learned, watch_loops=True))[1][0] == guards.LOOP_CUT
        except Unsupported:
            return False  # The kernel leaves no binding free for the watch.

    def skipped_stage(self) -> StageShape | None:
        if Quirk.SKIPS_LARGE_WORKGROUPS not in self.adapter.quirks:
            return None
        # An indirect stage may rightly run no workgroups.
        direct = [stage for stage in self.planned.work.stages if not stage.indirect]
        large = [stage for stage in direct if stage.workgroup_size > ALWAYS_RUN_INVOCATIONS]
        for name in {stage.name for stage in large} - self._skipped.keys():
            self._skipped[name] = self._is_skipped(name)
        return next((stage for stage in large if self._skipped[stage.name]), None)

    def unrun_stage(self) -> str:
        return overlong_counts(self.plan, self.adapter, self.loaded.read)

    def _is_skipped(self, stage: str) -> bool:
        try:
            return not any(self._trial(replace(self.learned, steps=1, roll_call=stage))[1])
        except Unsupported:
            return False  # The kernel leaves no binding free for the mark.

    def release(self) -> None:
        self.loaded.release()


def origin_of(output: str, program: Program, plan: Plan) -> str:
    holder = program.latest(output)
    return plan.partners.get(holder, holder) if plan.repeats % 2 else holder


def raise_status(plan: Plan, read: Callable[[str], Any]) -> None:
    if plan.status and (code := int.from_bytes(bytes(read(plan.status))[:4], "little")):
        raise Untrusted(plan.failures[code])


def overlong_counts(plan: Plan, adapter: Adapter, read: Callable[[str], Any]) -> str:
    most = adapter.limits.get("max-compute-workgroups-per-dimension", MAX_WORKGROUPS)
    for name, range_ in plan.lasting_counts():
        counts = np.frombuffer(read(range_.resource), "<u4", 3, range_.offset_bytes).tolist()
        if max(counts) > most:
            return f"{name} did not run, as its workgroup counts are {counts}, and none may be over {most:,}"
    return ""


def contents(problem: Problem, plan: Plan) -> dict[str, Content]:
    def pack(name: str) -> Data:
        return problem.buffers[name].layout.pack(problem.input(name))

    found = {}
    for resource in plan.resources:
        if (name := resource.name) in problem.inputs:
            found[name] = Content((problem.key(name), problem.buffers[name].layout), partial(pack, name))
        elif resource.kind is ResourceKind.TEXTURE and resource.reset is Reset.ZERO:
            found[name] = Content("zeros", partial(np.zeros, resource.size_bytes, np.uint8))
    return found


class GraphRunner(Runner):
    def __init__(self, graph: Graph, reference: Reference) -> None:
        super().__init__(reference, graph.adapter)
        self.uses_f16 = any(np.dtype("<f2") in scalar_types(b.layout.dtype) for b in self.problem.buffers.values())
        self.graph = graph
        self.notes = graph.notes

    def run_once(self) -> dict[str, Data]:
        self.announce(Activity.RUNNING_ONNX)
        # The first run captures the graph. What is timed is the replay, so that is what is checked.
        self.graph.run(1)
        return self.graph.outputs()

    def time(self, batch: int, *, evictor: Runner | None = None, settling: bool = False) -> Timing:
        if evictor:
            evictor.time(1)
        self.announce(Activity.RUNNING_ONNX)
        return _believed(self.graph.run(batch))

    def release(self) -> None:
        self.graph.release()


def _believed(timing: Timing) -> Timing:
    if timing.spoiled:
        raise DeviceError(timing.spoiled)
    return timing
