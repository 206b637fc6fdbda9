"""One job's cases: checking each, and keeping those that passed loaded until they have been timed."""

from __future__ import annotations

import contextlib
import itertools
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from gpuprof.engine.events import Sampled, Settled, Updated
from gpuprof.engine.fitting import Fitter
from gpuprof.engine.post_mortem import blame_the_guess
from gpuprof.engine.sanitizing import SWEEP_BUDGET_S, budget_s, with_the_loop
from gpuprof.engine.second_opinion import with_second_opinion
from gpuprof.engine.supervisor import Halted, Stopped, Worker
from gpuprof.engine.thread import Job
from gpuprof.errors import Cause, Error, KernelTimedOut
from gpuprof.plan.case import Case
from gpuprof.report.records import Check, Result, Sample, Settings, Status
from gpuprof.wgsl.semantics.layout import Data
from gpuprof.worker.compiling import failure
from gpuprof.worker.explaining.counting import Counting
from gpuprof.worker.messages import Call, FindPace, Prepare, Release
from gpuprof.worker.pacing import Pace
from gpuprof.worker.saving import Saving
from gpuprof.worker.sent_case import SentCase
from gpuprof.worker.service import Prepared
from gpuprof.worker.simulating.sanitizer import Sanitizing

# Windows halts after six GPU resets in a minute.
MAX_LOSSES = 3
LOSSES_WITHIN_S = 120.0

R = TypeVar("R")

# Names a case to the worker that holds it.
new_key = itertools.count(1).__next__


@dataclass(eq=False)
class Contender:
    """A case on its way through a job."""

    index: int
    case: Case
    worker: Worker
    settings: Settings
    result: Result
    key: int = field(default_factory=new_key)
    # The generation of the worker that has it loaded.
    generation: int = -1
    pace: Pace | None = None
    samples: list[Sample] = field(default_factory=list)
    lone_samples: list[Sample] = field(default_factory=list)
    # The notes on its checks, which timing it does not replace.
    check_notes: tuple[str, ...] = ()
    has_bounded_loops: bool = False
    compile_s: float = 0.0
    outputs: dict[str, Data] = field(default_factory=dict)

    def forget_samples(self) -> None:
        self.samples = []
        self.lone_samples = []

    @property
    def loaded(self) -> bool:
        return self.generation == self.worker.generation


class _Unstoppable:
    """Cleaning up goes on after Stop."""

    stopped = False

    def on_print(self, text: str, to_stderr: bool) -> None:
        """Nothing prints."""

    def on_progress(self, share: float) -> None:
        """Nothing is slow."""

    def on_errand(self, work: Callable[[], R]) -> R:
        return work()


class Session:
    def __init__(self, job: Job[Any], settings: Settings, with_views: bool = False, streams: bool = True) -> None:
        self.job = job
        self._streams = streams
        self.settings = settings
        self.with_views = with_views
        self._losses: list[float] = []
        # For each adapter, how often its clocks have fallen a little.
        self.small_falls = Counter[str]()
        self.contenders: list[Contender] = []
        self.texts: dict[str, str] = {}
        self.held_bytes = 0
        self.groups = itertools.count()
        # How many cases share the sanitizer's time; 0 while it is not used.
        self.sanitized_cases = 0
        self.sanitizer_s = SWEEP_BUDGET_S
        self.counting: Counting | None = None
        # It times an edit against a pin, while the user waits.
        self.is_live = False
        self.keeps_outputs = False
        self.fitter = Fitter(job)

    def emit(self, event: Updated | Sampled | Settled) -> None:
        """A session of gpuprof's own cases keeps them from the listener, who would take them for the user's."""
        if self._streams:
            self.job.emit(event)

    def new_contender(self, case: Case, index: int = -1, settings: Settings | None = None) -> Contender:
        """Failing to open the adapter ends the job, as no case could run."""
        self._halt_after_losses()
        worker = self.job.engine.worker(case.adapter)
        result = case.result(worker.open(self.job), Check(Status.UNCHECKED))
        return Contender(index, case, worker, settings or self.settings, result)

    def check(self, case: Case, *, keep: bool, save: Saving | None = None) -> tuple[Contender, Prepared]:
        case = self.fitter.fitted(case)
        contender = self.new_contender(case, len(self.contenders), replace(self.settings, hard=False))
        prepared = self.prepare(
            contender,
            keep=keep,
            save=save,
            with_views=self.with_views,
            sanitizing=self.sanitizing(case),
            counting=self.counting,
            keep_outputs=self.keeps_outputs,
        )
        contender.outputs = prepared.outputs
        result = prepared.result
        check, diagnostics = with_second_opinion(
            self.job, case, self.settings, result.adapter, result.check, result.diagnostics
        )
        contender.result = replace(result, check=check, diagnostics=(*case.configuration.kernel.warnings, *diagnostics))
        self.contenders.append(contender)
        self.texts |= prepared.texts
        self.held_bytes = prepared.held_bytes
        self.emit(Updated(contender.index, contender.result, prepared.views))
        return contender, prepared

    def sanitizing(self, case: Case, share: float = 1.0) -> Sanitizing | None:
        seconds = budget_s(self.settings, case, self.sanitized_cases, self.sanitizer_s) if self.sanitized_cases else 0
        return Sanitizing(share * seconds, self.settings.hard, self.is_live) if seconds else None

    def prepare(
        self,
        contender: Contender,
        *,
        keep: bool,
        save: Saving | None = None,
        with_views: bool = False,
        sanitizing: Sanitizing | None = None,
        counting: Counting | None = None,
        keep_outputs: bool = False,
    ) -> Prepared:
        """A crash or a timeout becomes the case's result."""
        self._halt_after_losses()
        contender.worker.open(self.job)
        call = Prepare(
            contender.key if keep else None,
            SentCase.of(contender.case),
            contender.settings,
            save,
            with_views,
            sanitizing,
            counting,
            keep_outputs,
        )
        try:
            prepared = self.send(contender, call)
        except Error as error:
            check, diagnostics = failure(error)
            result = replace(contender.result, check=check, diagnostics=diagnostics)
            if sanitizing and isinstance(error, KernelTimedOut) and not contender.case.configuration.is_onnx:
                result = with_the_loop(self.job, contender.case, contender.settings, result)
            return Prepared(result)
        if keep and prepared.result.check.runnable:
            contender.generation = contender.worker.generation
            contender.has_bounded_loops = prepared.has_bounded_loops
            contender.compile_s = prepared.compile_s
        return prepared

    def send(self, contender: Contender, call: Call[R]) -> R:
        try:
            return contender.worker.call(self.job, contender.settings.timeout_s, call)
        except Error as error:
            if error.cause is Cause.DEVICE_LOST:
                self._losses.append(time.monotonic())
            configuration = contender.case.configuration
            if isinstance(error, KernelTimedOut) and configuration.kernel.guessed:
                raise blame_the_guess(error, configuration.params) from None
            raise

    def _halt_after_losses(self) -> None:
        recent = self._losses[-MAX_LOSSES:]
        if len(recent) == MAX_LOSSES and recent[-1] - recent[0] < LOSSES_WITHIN_S:
            raise Halted(
                f"the run was ended, as the device was lost {MAX_LOSSES} times, and more GPU resets could halt the "
                "machine; mend or leave out the cases that failed, and run the rest again"
            )

    def call(self, contender: Contender, call: Call[R]) -> R | None:
        """Call about a loaded case. If the case fails instead, that becomes its result, and this returns None."""
        if not self.ensure_loaded(contender):
            return None
        try:
            return self.send(contender, call)
        except Error as error:
            self.update(contender, check=failure(error)[0])
            return None

    def ensure_loaded(self, contender: Contender) -> bool:
        """Another case may have brought the worker down."""
        if contender.result.check.runnable and not contender.loaded:
            again = self.prepare(contender, keep=True).result
            if not again.check.runnable:
                self.update(contender, check=again.check)
                return False
            contender.result = replace(contender.result, fingerprints=again.fingerprints)
            if earlier := contender.pace:
                pace = self.pace(contender, earlier.batch)
                contender.pace = pace and replace(pace, unbatched=pace.unbatched or earlier.unbatched)
        return contender.result.check.runnable

    def pace(
        self, contender: Contender, batch: int | None, evictor: int | None = None, time_s: float = 0.0
    ) -> Pace | None:
        return self.call(contender, FindPace(contender.key, batch, evictor, time_s))

    def update(self, contender: Contender, **changes: Any) -> None:
        contender.result = replace(contender.result, **changes)
        if contender.index >= 0:
            self.emit(Updated(contender.index, contender.result))

    def release(self, contenders: Sequence[Contender], forget_data: bool = False) -> None:
        for worker in self.job.engine.workers.values():
            keys = [contender.key for contender in contenders if contender.worker is worker and contender.loaded]
            if forget_data:
                worker.forget_arrays()
            self.unload(worker, keys, forget_data)
        for contender in contenders:
            contender.generation = -1
        self.held_bytes = 0

    def unload(self, worker: Worker, keys: list[int], forget_data: bool = False) -> None:
        if worker.is_running and (keys or forget_data):
            with contextlib.suppress(Error, Stopped):  # A worker that has died holds nothing.
                worker.call(_Unstoppable(), self.settings.timeout_s, Release(keys, forget_data))
