"""A case on the adapter that is no device."""

from __future__ import annotations

from gpuprof.devices.interface import Progress, Timing
from gpuprof.errors import Error, Unsupported
from gpuprof.plan.builder import Learned, Planned
from gpuprof.report.faults import Note
from gpuprof.simulator.code import BATCH_LANES
from gpuprof.simulator.stops import Endless, OutOfTime, Stop
from gpuprof.wgsl.semantics.layout import Data
from gpuprof.worker.activities import Activity
from gpuprof.worker.compiling import Compiler
from gpuprof.worker.reference import Reference
from gpuprof.worker.runners import Runner, origin_of, overlong_counts, raise_status
from gpuprof.worker.simulating.subject import Subject

LOOP_SEARCH_S = 2.0
# With fewer, a loop that was running when time ran out is no suspect.
MANY_TURNS = 1000


class SimulatedRunner(Runner):
    def __init__(self, compiler: Compiler, planned: Planned, reference: Reference, progress: Progress) -> None:
        super().__init__(reference, compiler.device.adapter)
        self.compiler = compiler
        self.progress = progress
        # Workgroups that wait for one another must fit in a batch or two.
        resident = dict.fromkeys(planned.unprobed, 2 * BATCH_LANES // max(e.invocations for e in planned.entries))
        self.planned = compiler.plan(Learned(resident=resident)) if resident else planned
        self.notes = self.planned.notes
        self.uses_f16 = planned.work.uses_f16
        self.subject = Subject(compiler.program, self.planned, reference)
        self.subject.script.coresident = {*self.subject.script.coresident, *resident}
        self.memory = self.subject.start

    def run_once(self) -> dict[str, Data]:
        self.announce(Activity.SIMULATING)
        timeout_s = self.compiler.settings.timeout_s
        tour = self.subject.tour(timeout_s)
        tour.go((), self.progress)
        if tour.stop:
            raise as_error(tour.stop, timeout_s, self.compiler.program.configuration.kernel.guessed)
        self.memory = tour.memory
        raise_status(self.planned.plan, self.memory.read)
        return self.subject.outputs(self.memory)

    def time(self, batch: int, *, evictor: Runner | None = None, settling: bool = False) -> Timing:
        raise Unsupported("the simulator has no times")

    def release(self) -> None:
        self.memory = self.subject.start

    def read(self, name: str) -> Data | None:
        return self.subject.buffer(self.memory, name) if self.problem.buffers[name].on_device else None

    def origin(self, output: str) -> str:
        return origin_of(output, self.compiler.program, self.planned.plan)

    def unrun_stage(self) -> str:
        return overlong_counts(self.planned.plan, self.adapter, self.memory.read)


def longest_loop(subject: Subject, progress: Progress) -> Note | None:
    """For a kernel that timed out on a device."""
    tour = subject.tour(LOOP_SEARCH_S)
    tour.go((), progress, LOOP_SEARCH_S)
    return suspect_loop(tour.stop)


def suspect_loop(stop: Stop | None) -> Note | None:
    if isinstance(stop, Endless):
        return Note(stop.message, stop.location)
    if isinstance(stop, OutOfTime) and stop.location and stop.turns >= MANY_TURNS:
        return Note(f"{stop.message} when the simulator gave up, and may never end", stop.location)
    return None


def as_error(stop: Stop, timeout_s: float, is_guessed: bool = False) -> Error:
    doubt = ". It ran on guessed data, which may be the cause" if is_guessed else ""
    if isinstance(stop, Endless):
        return Error(stop.message + doubt, stop.location)
    if isinstance(stop, OutOfTime):
        advice = f"if it is not endless, raise --timeout or use a smaller size{doubt}"
        return Error(f"timed out after {timeout_s:g} s while simulating, when {stop.message}; {advice}", stop.location)
    return Unsupported(not_simulated(stop))


def not_simulated(stop: Stop) -> str:
    return f"not simulated, as {stop.message}" + (f" ({stop.location})" if stop.location else "")
