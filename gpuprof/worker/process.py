"""The worker process: it holds the device, and answers calls that arrive on its standard input."""

from __future__ import annotations

import codecs
import contextlib
import gc
import io
import os
import pickle
import queue
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from typing import IO, Any, NoReturn, TextIO

from gpuprof.devices.interface import Device
from gpuprof.errors import DeviceError, Error
from gpuprof.worker.service import Service

# wgpu's compiler recurses, and overflows a default thread's stack on modest input.
STACK_BYTES = 128 * 2**20
# Enough for the deepest nesting and the longest chain of calls that are accepted, together.
RECURSION_LIMIT = 20_000
# An unchanged activity is sent again only this often, to renew its deadline.
RENEW_S = 0.05


class _Channel:
    """Messages to the engine."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self._lock = stream, threading.Lock()
        self._activity, self._sent = "", 0.0

    def send(self, *message: Any) -> None:
        data = pickle.dumps(message, protocol=5)
        with self._lock:
            self._stream.write(data)
            self._stream.flush()

    def activity(self, text: str, timed: bool) -> None:
        if text != self._activity or time.monotonic() - self._sent > RENEW_S:
            self._activity, self._sent = text, time.monotonic()
            self.send("activity", text, timed)

    def reply(self, *message: Any) -> None:
        self._activity = ""
        self.send(*message)


class _Printer(io.RawIOBase):
    """Lies under stdout or stderr, so that what a reference writes there reaches the user at once."""

    def __init__(self, channel: _Channel, descriptor: int) -> None:
        self._channel, self._descriptor, self._process = channel, descriptor, os.getpid()
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._descriptor

    def write(self, data: Any) -> int:
        if os.getpid() != self._process:  # A forked child's messages could land inside the worker's own.
            return os.write(self._descriptor, data)
        if text := self._decoder.decode(bytes(data)):
            self._channel.send("print", text, self._descriptor == 2)
        return memoryview(data).nbytes

    def as_text(self) -> TextIO:
        return io.TextIOWrapper(self, "utf-8", "backslashreplace", newline="\n", write_through=True)  # type: ignore[type-var]


def _answer(bench: Service, channel: _Channel, calls: queue.SimpleQueue[tuple[str, tuple[Any, ...]]]) -> None:
    while True:
        method, arguments = calls.get()
        # A collection in mid-sample would be counted as the kernel's time.
        if method in ("sample", "pace"):
            gc.disable()
        try:
            channel.reply("value", getattr(bench, method)(*arguments))
        except Error as error:
            channel.reply("error", error)
        except MemoryError:
            channel.reply("error", DeviceError("the worker ran out of memory; try a smaller size"))
        except BaseException as error:  # Whatever it is, the engine must hear of it.
            last = traceback.extract_tb(error.__traceback__)[-1]
            about = " ".join(str(error).split())
            channel.reply("error", DeviceError(f"{type(error).__name__} in the worker's {last.name}: {about}"))
        finally:
            gc.enable()
        del arguments


def _leave(bench: Service) -> NoReturn:
    """A normal exit hangs while the GPU has work, and even destroying the device may."""
    closing = threading.Thread(target=bench.close, daemon=True)
    closing.start()
    closing.join(0.5)
    if sys.platform != "win32" and os.getpgrp() == os.getpid():
        os.killpg(0, signal.SIGKILL)  # With whatever it started: a browser, or a reference's children.
    os._exit(0)


def serve(open_device: Callable[[str], Device], bench_type: type[Service] = Service) -> NoReturn:
    # Drivers print to stdout and users' code may read stdin, so the pipes move out of their way.
    incoming, channel = os.fdopen(os.dup(0), "rb"), _Channel(os.fdopen(os.dup(1), "wb"))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout, sys.stderr = _Printer(channel, 1).as_text(), _Printer(channel, 2).as_text()
    bench = bench_type(open_device, channel.activity, lambda share: channel.send("progress", share))
    calls: queue.SimpleQueue[tuple[str, tuple[Any, ...]]] = queue.SimpleQueue()
    sys.setrecursionlimit(RECURSION_LIMIT)
    threading.stack_size(STACK_BYTES)
    threading.Thread(target=_answer, args=(bench, channel, calls), daemon=True).start()
    threading.stack_size(0)
    with contextlib.suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            calls.put(pickle.load(incoming))
    _leave(bench)


def main() -> NoReturn:
    def open_device(choice: str) -> Device:
        from gpuprof.devices.native.device import NativeDevice

        return NativeDevice(choice)

    serve(open_device)
