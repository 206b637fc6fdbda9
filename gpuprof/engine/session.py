"""One job's cases: checking each, and keeping those that passed loaded until they have been timed."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from gpuprof.engine.events import Updated
from gpuprof.engine.supervisor import Stopped, Worker
from gpuprof.engine.thread import Job
from gpuprof.errors import Error
from gpuprof.plan.case import Case
from gpuprof.report.records import Check, Result, Sample, Settings, Status
from gpuprof.worker.compiling import failure
from gpuprof.worker.saving import Saving
from gpuprof.worker.service import Pace, Prepared

# 0 is never a key.
_keys = itertools.count(1)


@dataclass(eq=False)
class Contender:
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
        self.contenders: list[Contender] = []
        self.texts: dict[str, str] = {}
        self.held_bytes = 0
        self.groups = itertools.count()

    def new_contender(self, case: Case, index: int = -1, settings: Settings | None = None) -> Contender:
        """Failing to open the adapter ends the job, as no case could run."""
        worker = self.job.engine.worker(case.adapter)
        result = case.result(worker.open(self.job), Check(Status.UNCHECKED))
        return Contender(index, case, worker, settings or self.settings, result)

    def check(self, case: Case, *, keep: bool, save: Saving | None = None) -> tuple[Contender, Prepared]:
        contender = self.new_contender(case, len(self.contenders), replace(self.settings, hard=False))
        prepared = self.prepare(contender, keep=keep, save=save, with_views=self.with_views)
        warnings = case.configuration.kernel.warnings
        contender.result = replace(prepared.result, diagnostics=(*warnings, *prepared.result.diagnostics))
        self.contenders.append(contender)
        self.texts |= prepared.texts
        self.held_bytes = prepared.held_bytes
        self.job.emit(Updated(contender.index, contender.result, prepared.views))
        return contender, prepared

    def prepare(
        self, contender: Contender, *, keep: bool, save: Saving | None = None, with_views: bool = False
    ) -> Prepared:
        """A crash or a timeout becomes the case's result."""
        contender.worker.open(self.job)
        try:
            prepared: Prepared = self._call(
                contender,
                "prepare",
                contender.key if keep else None,
                contender.case.alone(),
                contender.settings,
                save,
                with_views,
            )
        except Error as error:
            check, diagnostics = failure(error)
            return Prepared(replace(contender.result, check=check, diagnostics=diagnostics))
        if keep and prepared.result.check.runnable:
            contender.generation = contender.worker.generation
        return prepared

    def _call(self, contender: Contender, method: str, *arguments: Any) -> Any:
        return contender.worker.call(self.job, contender.settings.timeout_s, method, *arguments)

    def call(self, contender: Contender, method: str, *arguments: Any) -> Any:
        """Call about a loaded case. If the case fails instead, that becomes its result, and this returns None."""
        if not self.ensure_loaded(contender):
            return None
        try:
            answer = self._call(contender, method, contender.key, *arguments)
        except Error as error:
            answer = failure(error)[0]
        if isinstance(answer, Check):
            self.update(contender, check=answer)
            return None
        return answer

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
        pace: Pace | None = self.call(contender, "pace", batch, evictor, time_s)
        return pace

    def update(self, contender: Contender, **changes: Any) -> None:
        contender.result = replace(contender.result, **changes)
        if contender.index >= 0:
            self.job.emit(Updated(contender.index, contender.result))

    def release(self, contenders: Sequence[Contender], forget_data: bool = False) -> None:
        for worker in self.job.engine.workers.values():
            keys = [contender.key for contender in contenders if contender.worker is worker and contender.loaded]
            if worker.process and (keys or forget_data):
                with contextlib.suppress(Error, Stopped):  # A worker that has died holds nothing.
                    worker.call(_Unstoppable(), self.settings.timeout_s, "release", keys, forget_data)
        for contender in contenders:
            contender.generation = -1
        self.held_bytes = 0
