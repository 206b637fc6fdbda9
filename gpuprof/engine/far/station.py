"""An engine that takes its orders through ssh. It keeps the deadlines and takes the samples, so the link's speed
changes no figure."""

from __future__ import annotations

import contextlib
import io
import os
import signal
import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

import msgspec
import numpy as np

from gpuprof import disk
from gpuprof.engine import doctor, jobs, models
from gpuprof.engine.events import Event, Finished
from gpuprof.engine.far import messages
from gpuprof.engine.far.desk import FarDesk, NamedArrays
from gpuprof.engine.far.heard import Heard
from gpuprof.engine.performing import perform_here
from gpuprof.engine.supervisor import Stopped
from gpuprof.engine.thread import Engine, Job
from gpuprof.errors import DeviceError, Error
from gpuprof.plan.places import Place
from gpuprof.worker import messages as calls
from gpuprof.worker.borrowing import BorrowedDisk
from gpuprof.worker.models.requests import Extraction
from gpuprof.worker.wire import Frame, Receiver, Sender

# A live edit's inputs and expected outputs are those of the last, and the desk keeps so much of them.
KEPT_BYTES = 2**28
KEPT_ARRAYS = 64
_NEED_NO_DEVICE = calls.ListAdapters, calls.FindGrowths
_ORDERS = ("Relay", "Perform", "Examine", "Profile")


class Station:
    def __init__(self, incoming: int, outgoing: int) -> None:
        self._heard = Heard(incoming)
        self._lock = threading.Lock()
        self._desk = FarDesk(self._send, lambda: bool(self._job and self._job.stopped))
        self._sender = Sender(os.fdopen(outgoing, "wb"), remember=True, hidden=str(self._desk.mirror))
        self._engine = Engine(self._desk)
        self._job: Job[Any] | None = None
        self._ended = threading.Event()
        disk.current = self._disk = BorrowedDisk(self._desk.mirror, self._desk.bring)

    def serve(self) -> NoReturn:
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: self._ended.set())
        for work in (self._read, self._pulse):
            threading.Thread(target=work, daemon=True).start()
        # A link that is cut without a word leaves its pipes open.
        while not self._ended.wait(messages.PULSE_S) and self._heard.silent_s < messages.SILENCE_S:
            self._desk.cache.touch()
        self._engine.close()
        self._desk.cache.close()
        os._exit(0)  # Each worker's undertaker sees to whatever is left.

    def _send(self, message: msgspec.Struct) -> None:
        with self._lock, contextlib.suppress(OSError):  # The reader notices that the desk has gone.
            self._sender.send(message)
            self._sender.trim(KEPT_BYTES, KEPT_ARRAYS)

    def _pulse(self) -> None:
        while True:
            self._send(messages.Pulse())
            time.sleep(messages.PULSE_S)

    def _read(self) -> None:
        receiver = Receiver(io.BufferedReader(self._heard))
        try:
            with contextlib.suppress(EOFError, OSError):
                while True:
                    self._take(receiver.receive())
        finally:
            self._ended.set()

    def _take(self, frame: Frame) -> None:
        # Reading an order may need the desk's answers, which this thread must stay free to hear.
        if frame.body["type"] in _ORDERS:
            self._job = self._engine.submit(partial(self._obey, frame.body), self._tell, refreshes=False)
            return
        match message := frame.decode(messages.FromDesk):
            case messages.Begin():
                self._engine.submit(lambda _: self._begin(message.cache_bytes))
            case messages.Foretold():
                self._engine.submit(lambda _: self._desk.learn(message.facts), refreshes=False)
            case messages.KeepWarm():
                jobs.stay_warm(self._engine, message.choice, message.seconds)
            case messages.Stop() if self._job:
                self._job.stop()
            case messages.Given():
                self._desk.hear(message)

    def _begin(self, cache_bytes: int) -> None:
        self._desk.begin(cache_bytes)
        self._disk.forget()

    def _tell(self, _: int, event: Event) -> None:
        if isinstance(event, Finished):
            self._send(_outcome(event))
        else:
            told: dict[str, Any] = {type(event).__name__.lower(): event}
            self._send(messages.Told(**told))

    def _obey(self, body: Any, job: Job[Any]) -> object:
        self._job = job
        order = Frame(self._desk.lengthened(body, {}), NamedArrays(self._desk)).decode(messages.Order)
        obey: Callable[[Job[Any], Any], object] = _OBEYED[type(order)]
        return obey(job, order)


def _outcome(event: Finished) -> msgspec.Struct:
    if event.error is None:
        return calls.Answer(event.value)
    if isinstance(event.error, Stopped):
        return messages.WasStopped()
    if isinstance(event.error, Error):
        return calls.Failure.of(event.error)
    return calls.Failure.of(DeviceError(f"{type(event.error).__name__} on the host: {event.error}"))


def _relay(job: Job[Any], order: messages.Relay) -> object:
    worker = job.engine.worker(order.choice)
    if isinstance(order.call, calls.Open):
        return worker.open(job)
    if isinstance(order.call, calls.Release):
        return worker.call(job, order.timeout_s, order.call) if worker.is_running else None
    if not isinstance(order.call, _NEED_NO_DEVICE):
        worker.open(job)
    call: calls.Call[Any] = order.call
    return worker.call(job, order.timeout_s, call)


def _perform(job: Job[Any], order: messages.Perform) -> messages.Performed:
    cases = [
        replace(case.read(whole=True), adapter=Place.of(choice).adapter, chosen_as=choice)
        for choice, case in order.cases
    ]
    report = perform_here(job, order.work, cases)
    outputs = [result.outputs for result in report.results] if order.work.keeps_outputs else []
    return messages.Performed(replace(report, sources={}), outputs)


def _profile(job: Job[Any], order: messages.Profile) -> messages.Profiled:
    with tempfile.TemporaryDirectory(prefix="gpuprof-") as folder:
        extraction = Extraction(order.nodes, Path(folder)) if order.nodes else None
        profile = models.profile_model(job, order.setting, order.time_s, extraction, order.known)
        return messages.Profiled(profile, {path.name: np.fromfile(path, np.uint8) for path in Path(folder).iterdir()})


_OBEYED: dict[type, Callable[[Job[Any], Any], object]] = {
    messages.Relay: _relay,
    messages.Perform: _perform,
    messages.Examine: lambda job, order: doctor.examine(job, order.choice, order.asked_for),
    messages.Profile: _profile,
}
