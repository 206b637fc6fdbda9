"""The engine thread: it takes numbered jobs from a queue, one at a time, and owns the workers that they use."""

from __future__ import annotations

import contextlib
import itertools
import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from typing import Any, Generic, TypeVar

from gpuprof.devices.choice import PAIR
from gpuprof.engine.events import Advanced, Errand, Event, Finished, Printed
from gpuprof.engine.far.link import Link
from gpuprof.engine.far.worker import FarWorker
from gpuprof.engine.paired import PairedWorker
from gpuprof.engine.supervisor import POLL_S, Desk, Stopped, Worker
from gpuprof.errors import Diagnostic, Error
from gpuprof.plan.places import Place

T = TypeVar("T")
R = TypeVar("R")
Listener = Callable[[int, Event], None]

_numbers = itertools.count(1)


class Job(Generic[T]):
    def __init__(self, engine: Engine, work: Callable[[Job[T]], T], listener: Listener | None) -> None:
        self.number = next(_numbers)
        self.engine = engine
        self.refreshes = True
        self._work = work
        self._listener = listener
        self._stop = threading.Event()
        self._done = threading.Event()
        self._outcome = Finished()
        self._phase = Advanced("", 0.0)
        self._phase_step = 0.0

    @property
    def stopped(self) -> bool:
        return self._stop.is_set()

    def stop(self) -> None:
        self._stop.set()

    def wait(self) -> T:
        # In short waits, as Windows delivers Ctrl+C only between them.
        while not self._done.wait(0.1):
            pass
        if self._outcome.error:
            raise self._outcome.error
        value: T = self._outcome.value
        return value

    def emit(self, event: Event) -> None:
        if self._listener:
            self._listener(self.number, event)

    def advance(self, text: str, done: float, total: float) -> None:
        self._phase = Advanced(text, min(1.0, done / total))
        self._phase_step = 1 / total
        self.emit(self._phase)

    def on_progress(self, share: float) -> None:
        self.emit(Advanced(self._phase.text, min(1.0, self._phase.share + share * self._phase_step)))

    def on_print(self, text: str, to_stderr: bool) -> None:
        self.emit(Printed(text, to_stderr))

    def on_errand(self, work: Callable[[], R]) -> R:
        """The listener does it, on the thread that asked for this job."""
        if not self._listener:
            return work()
        outcome: Future[R] = Future()
        self.emit(Errand(lambda: outcome.set_result(work())))
        while not self.stopped:
            with contextlib.suppress(TimeoutError):
                return outcome.result(POLL_S)
        raise Stopped

    def warn(self, text: str) -> None:
        self.on_print(f"{Diagnostic(text, None, 'warning')}\n", True)

    def run(self) -> None:
        try:
            if self.stopped:
                raise Stopped
            self._outcome = Finished(self._work(self))
        except BaseException as error:  # It is raised again in whoever waits, and the thread lives on.
            self._outcome = Finished(error=error)
        try:
            self.emit(self._outcome)
        finally:
            self._done.set()


class Engine:
    def __init__(self, desk: Desk | None = None) -> None:
        self._desk = desk
        self.workers: dict[str, Worker] = {}
        self.links: dict[tuple[Place, int], Link] = {}
        self._jobs: queue.SimpleQueue[Job[Any] | None] = queue.SimpleQueue()
        self._unfinished: set[Job[Any]] = set()
        self._idle: tuple[Callable[[Job[None]], None], float] | None = None
        self._thread = threading.Thread(target=self._serve, name="gpuprof-engine", daemon=True)
        self._thread.start()

    def submit(self, work: Callable[[Job[T]], T], listener: Listener | None = None, refreshes: bool = True) -> Job[T]:
        """A job that does not refresh the workers is a further part of the one before it."""
        job = Job(self, work, listener)
        job.refreshes = refreshes
        self._unfinished.add(job)
        self._jobs.put(job)
        return job

    def while_idle(self, work: Callable[[Job[None]], None], seconds: float) -> None:
        """For so long, repeat some short work whenever no job is waiting."""
        self._idle = work, time.monotonic() + seconds
        self.submit(lambda _: None)

    def worker(self, choice: str) -> Worker:
        if choice not in self.workers:
            if Place.of(choice).host:
                self.workers[choice] = FarWorker(choice, self.link(choice))
            else:
                self.workers[choice] = PairedWorker(choice) if choice == PAIR else Worker(choice, self._desk)
        return self.workers[choice]

    def link(self, choice: str, gpu: int = 0) -> Link:
        """A machine has one for each GPU that works at the same time."""
        place = replace(Place.of(choice), adapter="")
        return self.links.setdefault((place, gpu), Link(place))

    def close(self) -> None:
        for job in list(self._unfinished):
            job.stop()
        self._jobs.put(None)
        self._thread.join(5)

    def _serve(self) -> None:
        while True:
            if (idle := self._idle) and time.monotonic() < idle[1] and self._jobs.empty():
                try:
                    idle[0](Job(self, idle[0], None))
                except Error:
                    self._idle = None  # The next real job will meet the fault, and report it.
                continue
            if (job := self._jobs.get()) is None:
                break
            for part in self._parts() if job.refreshes else ():
                part.refresh()
            with contextlib.suppress(RuntimeError):  # A listener whose window has been destroyed.
                job.run()
            self._unfinished.discard(job)
            del job
        for part in self._parts():
            part.close()

    def _parts(self) -> list[Worker | Link]:
        return [*self.workers.values(), *self.links.values()]
