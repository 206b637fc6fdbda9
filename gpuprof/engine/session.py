"""One job's cases: checking each, and keeping those that passed loaded until they have been timed."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from gpuprof.engine.bench import Pace, Prepared
from gpuprof.engine.compiling import failure
from gpuprof.engine.events import Updated
from gpuprof.engine.saving import Saving
from gpuprof.engine.supervisor import Stopped, Worker
from gpuprof.engine.thread import Job
from gpuprof.errors import Error
from gpuprof.plan.case import Case
from gpuprof.report.records import Check, Result, Sample, Settings, Status

# 0 is never a key.
_keys = itertools.count(1)


@dataclass(eq=False)
class Slot:
    """A case on its way through a job."""

    index: int
    case: Case
    worker: Worker
    settings: Settings
    result: Result
    key: int = field(default_factory=lambda: next(_keys))
    # The generation of the worker that has it loaded.
    generation: int = -1
    pace: Pace | None = None
    samples: list[Sample] = field(default_factory=list)
    lone_samples: list[Sample] = field(default_factory=list)
    # The notes on its check, which timing it does not replace.
    check_notes: tuple[str, ...] = ()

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


class Session:
    def __init__(self, job: Job[Any], settings: Settings, with_views: bool = False) -> None:
        self.job, self.settings, self.with_views = job, settings, with_views
        self.slots: list[Slot] = []
        self.texts: dict[str, str] = {}
        self.held_bytes = 0
        self.groups = itertools.count()

    def new_slot(self, case: Case, index: int = -1, settings: Settings | None = None) -> Slot:
        """Failing to open the adapter ends the job, as no case could run."""
        worker = self.job.engine.worker(case.adapter)
        result = case.result(worker.open(self.job), Check(Status.UNCHECKED))
        return Slot(index, case, worker, settings or self.settings, result)

    def check(self, case: Case, *, keep: bool, save: Saving | None = None) -> tuple[Slot, Prepared]:
        slot = self.new_slot(case, len(self.slots), replace(self.settings, hard=False))
        prepared = self.prepare(slot, keep=keep, save=save, with_views=self.with_views)
        warnings = case.configuration.kernel.warnings
        slot.result = replace(prepared.result, diagnostics=(*warnings, *prepared.result.diagnostics))
        self.slots.append(slot)
        self.texts |= prepared.texts
        self.held_bytes = prepared.held_bytes
        self.job.emit(Updated(slot.index, slot.result, prepared.views))
        return slot, prepared

    def prepare(self, slot: Slot, *, keep: bool, save: Saving | None = None, with_views: bool = False) -> Prepared:
        """A crash or a timeout becomes the case's result."""
        slot.worker.open(self.job)
        try:
            prepared: Prepared = self._call(
                slot, "prepare", slot.key if keep else None, slot.case.alone(), slot.settings, save, with_views
            )
        except Error as error:
            check, diagnostics = failure(error)
            return Prepared(replace(slot.result, check=check, diagnostics=diagnostics))
        if keep and prepared.result.check.runnable:
            slot.generation = slot.worker.generation
        return prepared

    def _call(self, slot: Slot, method: str, *arguments: Any) -> Any:
        return slot.worker.call(self.job, slot.settings.timeout_s, method, *arguments)

    def call(self, slot: Slot, method: str, *arguments: Any) -> Any:
        """Call about a loaded case. If the case fails instead, that becomes its result, and this returns None."""
        if not self.ensure_loaded(slot):
            return None
        try:
            answer = self._call(slot, method, slot.key, *arguments)
        except Error as error:
            answer = failure(error)[0]
        if isinstance(answer, Check):
            self.update(slot, check=answer)
            return None
        return answer

    def ensure_loaded(self, slot: Slot) -> bool:
        """Another case may have brought the worker down."""
        if slot.result.check.runnable and not slot.loaded:
            again = self.prepare(slot, keep=True).result
            if not again.check.runnable:
                self.update(slot, check=again.check)
                return False
            slot.result = replace(slot.result, fingerprints=again.fingerprints)
            if earlier := slot.pace:
                pace = self.pace(slot, earlier.batch)
                slot.pace = pace and replace(pace, unbatched=pace.unbatched or earlier.unbatched)
        return slot.result.check.runnable

    def pace(self, slot: Slot, batch: int | None, evictor: int | None = None, time_s: float = 0.0) -> Pace | None:
        pace: Pace | None = self.call(slot, "pace", batch, evictor, time_s)
        return pace

    def update(self, slot: Slot, **changes: Any) -> None:
        slot.result = replace(slot.result, **changes)
        if slot.index >= 0:
            self.job.emit(Updated(slot.index, slot.result))

    def release(self, slots: Sequence[Slot], forget_data: bool = False) -> None:
        for worker in self.job.engine.workers.values():
            keys = [slot.key for slot in slots if slot.worker is worker and slot.loaded]
            if worker.process and (keys or forget_data):
                with contextlib.suppress(Error, Stopped):  # A worker that has died holds nothing.
                    worker.call(_Unstoppable(), self.settings.timeout_s, "release", keys, forget_data)
        for slot in slots:
            slot.generation = -1
        self.held_bytes = 0
