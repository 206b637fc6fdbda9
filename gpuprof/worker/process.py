"""The worker process: it holds the device, and answers calls that arrive on its standard input."""

from __future__ import annotations

import codecs
import contextlib
import gc
import io
import os
import queue
import signal
import sys
import threading
import time
import traceback
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, NoReturn, TextIO, assert_never

from gpuprof import disk, watching
from gpuprof.devices.choice import list_adapters, open_device
from gpuprof.errors import DeviceError, Error
from gpuprof.worker import messages, portable
from gpuprof.worker.activities import Activity
from gpuprof.worker.borrowing import MIRROR_SETTING, BorrowedDisk, Brought, Want
from gpuprof.worker.callbacks import DistantFunction, Question, Returned
from gpuprof.worker.service import Service
from gpuprof.worker.wire import Frame, Receiver, Sender

# wgpu's compiler recurses, and overflows a default thread's stack on modest input.
STACK_BYTES = 128 * 2**20
# Enough for the deepest nesting and the longest chain of calls that are accepted, together.
RECURSION_LIMIT = 20_000
# An unchanged activity is sent again only this often, to renew its deadline.
RENEW_S = 0.05


class _Channel:
    """Messages to the engine."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._sender = Sender(stream, remember=False)
        self._lock = threading.Lock()
        self._activity: Activity | None = None
        self._announced_at = 0.0

    def send(self, message: messages.Reply) -> None:
        with self._lock:
            self._sender.send(message)

    def announce(self, activity: Activity) -> None:
        if activity is not self._activity or time.monotonic() - self._announced_at > RENEW_S:
            self._activity = activity
            self._announced_at = time.monotonic()
            self.send(messages.Doing(activity))

    def reply(self, message: messages.Answer | messages.Failure) -> None:
        self._activity = None
        self.send(message)


class _Printer(io.RawIOBase):
    """Lies under stdout or stderr, so that what a reference writes there reaches the user at once."""

    def __init__(self, channel: _Channel, descriptor: int) -> None:
        self._channel = channel
        self._descriptor = descriptor
        self._process = os.getpid()
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._descriptor

    def write(self, data: Any) -> int:
        if os.getpid() != self._process:  # A forked child's messages could land inside the worker's own.
            return os.write(self._descriptor, data)
        if text := self._decoder.decode(bytes(data)):
            self._channel.send(messages.Wrote(text, self._descriptor == 2))
        return memoryview(data).nbytes

    def as_text(self) -> TextIO:
        return io.TextIOWrapper(self, "utf-8", "backslashreplace", newline="\n", write_through=True)  # type: ignore[type-var]


def _perform(service: Service, call: messages.AnyCall) -> object:
    match call:
        case messages.ListAdapters():
            return list_adapters(call.implementation)
        case messages.Open():
            return service.open(call.choice)
        case messages.Pair():
            return service.pair(call.wait_s)
        case messages.Compile():
            return service.compile(call.case.read(), call.settings)
        case messages.Prepare():
            prepared = service.prepare(
                call.key, call.case.read(), call.settings, call.save, call.with_views, call.sanitizing, call.counting
            )
            return prepared if call.keep_outputs else replace(prepared, outputs={})
        case messages.FindLoop():
            return service.find_loop(call.case.read(), call.settings)
        case messages.Debug():
            return service.debug(call.case.read(), call.settings, call.query)
        case messages.FindGrowths():
            return service.find_growths(call.case.read())
        case messages.HashData():
            return service.data_key(call.case.read(), call.settings)
        case messages.Reaches():
            return service.reaches(call.case.read(), call.name)
        case messages.FindPace():
            return service.pace(call.key, call.batch, call.evictor, call.time_s)
        case messages.TakeSamples():
            return service.sample(call.key, call.batch, call.count, call.evictor)
        case messages.Conclude():
            return service.conclude(call.key, call.batch, call.settings)
        case messages.CheckUnbounded():
            return service.check_unbounded(call.key)
        case messages.LoadUnbounded():
            service.load_unbounded(call.key, call.twin)
        case messages.LoadExperiment():
            return service.load_experiment(call.key, call.twin, call.suspect)
        case messages.Release():
            service.release(call.keys, call.forget_data)
        case messages.WeighPortable():
            portable.weigh([case.read() for case in call.cases], call.settings)
        case messages.MakePortable():
            return portable.make([case.read() for case in call.cases], call.settings, service.announce)
        case messages.ListDimensions() | messages.ProfileModel():
            return _about_model(service, call)
        case _:
            assert_never(call)
    return None


def _about_model(service: Service, call: messages.ListDimensions | messages.ProfileModel) -> object:
    from gpuprof.worker.models import service as models  # It imports onnx, which is slow.

    if isinstance(call, messages.ListDimensions):
        return models.dimensions(call.model)
    asked = call.setting, call.adapter, call.time_s, call.extraction, call.known, call.scratch
    return models.profile(*asked, service.announce, service.progress)


def _answer(service: Service, channel: _Channel, frame: Frame) -> None:
    try:
        call = frame.decode(messages.AnyCall)
        # A collection in mid-sample would be counted as the kernel's time. While a tree is built, they double the wait.
        if isinstance(call, messages.FindPace | messages.TakeSamples | messages.Compile):
            gc.disable()
        channel.reply(messages.Answer(_perform(service, call)))
    except BaseException as error:  # Whatever it is, the engine must hear of it.
        channel.reply(messages.Failure.of(_as_error(error)))
    finally:
        gc.enable()


def _as_error(error: BaseException) -> Error:
    if isinstance(error, Error):
        return error
    if isinstance(error, MemoryError):
        return DeviceError("the worker ran out of memory; try a smaller size")
    last = traceback.extract_tb(error.__traceback__)[-1]
    return DeviceError(f"{type(error).__name__} in the worker's {last.name}: {' '.join(str(error).split())}")


def _leave(service: Service) -> NoReturn:
    """A normal exit hangs while the GPU has work, and even destroying the device may."""
    closing = threading.Thread(target=service.close, daemon=True)
    closing.start()
    closing.join(0.5)
    if sys.platform != "win32" and os.getpgrp() == os.getpid():
        os.killpg(0, signal.SIGKILL)  # With whatever it started: a browser, or a reference's children.
    os._exit(0)


def main(scratch: str) -> NoReturn:
    """`scratch` is a folder for the device, if it needs one."""
    watching.stand_down()
    # Drivers print to stdout and users' code may read stdin, so the pipes move out of their way.
    incoming = Receiver(os.fdopen(os.dup(0), "rb"))
    channel = _Channel(os.fdopen(os.dup(1), "wb"))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = _Printer(channel, 1).as_text()
    sys.stderr = _Printer(channel, 2).as_text()
    channel.send(messages.HELLO)
    service = Service(
        lambda choice: open_device(choice, Path(scratch)),
        channel.announce,
        lambda share: channel.send(messages.Progressed(share)),
    )
    frames: queue.SimpleQueue[Frame] = queue.SimpleQueue()

    def ask(question: Question) -> Returned:
        channel.send(messages.Asks(question))
        returned: Returned = frames.get().decode(Returned)
        return returned

    def bring(wants: list[Want]) -> Brought:
        channel.send(messages.Needs(wants))
        brought: Brought = frames.get().decode(Brought)
        return brought

    DistantFunction.ask = ask
    mirror = os.environ.pop(MIRROR_SETTING, "")
    if borrowed := BorrowedDisk(Path(mirror), bring) if mirror else None:
        disk.current = borrowed
        borrowed.follow_python()

    def answer_all() -> None:
        while True:
            frame = frames.get()
            if borrowed:
                borrowed.forget()
            _answer(service, channel, frame)

    sys.setrecursionlimit(RECURSION_LIMIT)
    threading.stack_size(STACK_BYTES)
    threading.Thread(target=answer_all, daemon=True).start()
    threading.stack_size(0)
    with contextlib.suppress(EOFError, OSError):
        while True:
            frames.put(incoming.receive())
    _leave(service)
