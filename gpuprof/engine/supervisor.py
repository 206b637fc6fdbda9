"""The engine thread's handle on a worker process: calls with deadlines, and a new worker after a failure."""

from __future__ import annotations

import contextlib
import os
import queue
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import IO, Any, Protocol, TypeVar

from gpuprof.devices.choice import needs_scratch
from gpuprof.engine import post_mortem
from gpuprof.engine.processes import OWN_GROUP, Supervised
from gpuprof.errors import Cause, DeviceError, Error
from gpuprof.report.adapter import Adapter
from gpuprof.worker import callbacks, messages
from gpuprof.worker.activities import Activity
from gpuprof.worker.borrowing import MIRROR_SETTING, Brought, Want
from gpuprof.worker.wire import Frame, Receiver, Sender

WORKER_CODE = "import sys; sys.path.append(sys.argv[1]); from gpuprof.worker.process import main; main(sys.argv[2])"
# For gpuprof's own work on the host, such as filling and comparing large arrays.
HOST_DEADLINE_S = 900.0
START_DEADLINE_S = 120.0
# After Stop, how long a call may take to finish before its worker is killed.
STOP_GRACE_S = 0.25
POLL_S = 0.05
LOG_TAIL_BYTES = 20_000

R = TypeVar("R")


class Stopped(Exception):
    """The user stopped the job."""


class Halted(Stopped):
    """gpuprof stopped the job, for the reason that this holds."""


class Caller(Protocol):
    """The job on whose behalf a call is made."""

    @property
    def stopped(self) -> bool: ...

    def on_print(self, text: str, to_stderr: bool) -> None: ...

    def on_progress(self, share: float) -> None: ...

    def on_errand(self, work: Callable[[], R]) -> R:
        """For the user's own code. Raises Stopped."""


class Desk(Protocol):
    """The user's machine, as an engine on another sees it. Both calls raise Stopped."""

    @property
    def mirror(self) -> Path: ...

    def ask(self, question: callbacks.Question) -> callbacks.Returned: ...

    def bring(self, wants: list[Want]) -> Brought: ...


class Worker:
    def __init__(self, choice: str, desk: Desk | None = None) -> None:
        self.choice = choice
        self._desk = desk
        self.process: subprocess.Popen[bytes] | None = None
        # Counts processes, so that callers can tell when what they loaded has gone.
        self.generation = 0
        # How long the adapter has been under load without a long pause, and when it last was (`time.monotonic()`).
        self.loaded_s = self.loaded_at = 0.0
        # The canary's time when the clocks were last known to be up.
        self.canary_us: float | None = None
        # The calibration cases that this process has loaded, by name.
        self.fixtures: dict[str, Any] = {}
        # The canary's size, which stays the same so that its times can be compared.
        self.canary_groups: int | None = None
        # Why it has no adapter, so that it is not started again for each second opinion.
        self.unavailable: Error | None = None
        self._adapter: Adapter | None = None
        self._log: IO[bytes] | None = None
        self._scratch: tempfile.TemporaryDirectory[str] | None = None
        self._frames: queue.SimpleQueue[Frame | None] = queue.SimpleQueue()
        self._sender: Sender | None = None
        self._environment: dict[str, str] = {}
        self._folder: tuple[int, int] | None = None
        self._supervised: Supervised | None = None

    def refresh(self) -> None:
        """Between jobs: replace a worker that has died, or whose environment or folder is no longer the caller's."""
        moved = self._environment != _environment() or self._folder != _working_folder()
        self.forget_arrays()
        if moved:
            self.unavailable = None
        if self.process and (moved or self.process.poll() is not None):
            self.close()

    def open(self, caller: Caller) -> Adapter:
        if self._adapter is None:
            self._adapter = self.call(caller, START_DEADLINE_S, messages.Open(self.choice))
        return self._adapter

    @property
    def is_running(self) -> bool:
        return self.process is not None

    def forget_arrays(self) -> None:
        """The user may change an array between jobs."""
        if self._sender:
            self._sender.forget()

    def call(self, caller: Caller, timeout_s: float, call: messages.Call[R]) -> R:
        if caller.stopped:
            raise Stopped
        sender = self._sender or self._start()
        with contextlib.suppress(OSError):  # If it has died, the reader is about to say so.
            sender.send(call)
        starting = isinstance(call, messages.Open | messages.ListAdapters)
        activity = Activity.STARTING if starting else Activity.WORKING
        allowed_s = START_DEADLINE_S if starting else HOST_DEADLINE_S
        heard_at = time.monotonic()
        stopped_at = None
        while True:
            frame, reply = self._receive(activity)
            now = time.monotonic()
            match reply:
                case messages.Answer() if frame:
                    answer: R = frame.decode(call.answer_type(), reply.value)
                    return answer
                case messages.Failure():
                    raise self._reported(reply.as_error(), activity)
                case messages.Hello() if reply != messages.HELLO:
                    self.close()
                    raise DeviceError(f"gpuprof was changed to {reply.version} while it ran; start it again")
                case messages.Doing():
                    activity = reply.activity
                    allowed_s = timeout_s if activity.is_timed else HOST_DEADLINE_S
                    heard_at = now
                case messages.Progressed():
                    heard_at = now
                    caller.on_progress(reply.share)
                case messages.Wrote():
                    caller.on_print(reply.text, reply.to_stderr)
                case messages.Asks() | messages.Needs():
                    self._answer(caller, sender, reply)
                    heard_at = now = time.monotonic()
            if now - heard_at > allowed_s:
                raise self._after(post_mortem.explain_timeout(activity, allowed_s, self._log_tail(), self._adapter))
            if caller.stopped and now - (stopped_at := stopped_at or now) > STOP_GRACE_S:
                self.close(gently=False)
                raise Stopped

    def _answer(self, caller: Caller, sender: Sender, asked: messages.Asks | messages.Needs) -> None:
        returned: Brought | callbacks.Returned
        try:
            if isinstance(asked, messages.Needs):
                assert self._desk
                returned = self._desk.bring(asked.wants)
            elif self._desk:
                returned = self._desk.ask(asked.question)
            else:
                returned = caller.on_errand(partial(callbacks.answer, asked.question))
        except BaseException:
            self.close(gently=False)  # It would wait for ever.
            raise
        with contextlib.suppress(OSError):
            sender.send(returned, passing=True)

    def _receive(self, activity: Activity) -> tuple[Frame | None, messages.Reply | None]:
        """Nothing, if the worker stays silent for a moment."""
        try:
            frame = self._frames.get(timeout=POLL_S)
        except queue.Empty:
            return None, None
        if frame:
            return frame, frame.decode(messages.Reply)
        assert self.process
        code = None
        with contextlib.suppress(subprocess.TimeoutExpired):
            code = self.process.wait(2)
        raise self._after(post_mortem.explain_crash(activity, code, self._log_tail(), self._adapter))

    def _reported(self, error: Error, activity: Activity) -> Error:
        if isinstance(error, DeviceError):
            self.close()
            if activity.runs_a_kernel:
                error.cause = Cause.DEVICE_LOST
        return error

    def _after(self, error: Error) -> Error:
        self.close(gently=False)
        return error

    def _log_tail(self) -> str:
        assert self._log
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - LOG_TAIL_BYTES))
        return self._log.read().decode(errors="replace")

    def _settings(self) -> dict[str, str]:
        """For the worker's environment."""
        return {MIRROR_SETTING: str(self._desk.mirror)} if self._desk else {}

    def _start(self) -> Sender:
        self._environment = _environment()
        self._folder = _working_folder()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115  (it lives as long as the process)
        if needs_scratch(self.choice):
            self._scratch = tempfile.TemporaryDirectory(prefix="gpuprof-", ignore_cleanup_errors=True)
        scratch = self._scratch.name if self._scratch else ""
        self._supervised = Supervised(
            # -P keeps the user's folder, and any numpy.py in it, off the path.
            [sys.executable, "-P", "-c", WORKER_CODE, str(Path(__file__).parents[2]), scratch],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=self._environment | self._settings(),
            cwd=None if self._folder else tempfile.gettempdir(),
            creationflags=OWN_GROUP["creationflags"] | getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        self.process = self._supervised.process
        self._frames = queue.SimpleQueue()
        threading.Thread(target=_read, args=(self.process.stdout, self._frames), daemon=True).start()
        assert self.process.stdin
        self._sender = Sender(self.process.stdin, remember=True)
        return self._sender

    def close(self, gently: bool = True) -> None:
        process = self.process
        self.process = None
        self._sender = None
        self._adapter = None
        self.loaded_s = 0.0
        self.fixtures = {}
        if process is None:
            return
        assert self._supervised
        self.generation += 1
        if not gently:
            self._supervised.kill()
        with contextlib.suppress(OSError):
            assert process.stdin
            process.stdin.close()
        # A driver can take seconds to let a process go, and neither Stop nor the user's shell should wait for that.
        try:
            process.wait(1.0 if gently and self._scratch else 0.1)
        except subprocess.TimeoutExpired:
            self._supervised.kill()
            threading.Thread(target=process.wait, daemon=True).start()
        self._supervised.end_rest()
        if self._log:
            self._log.close()
        if self._scratch:
            self._scratch.cleanup()


def _environment() -> dict[str, str]:
    # A spinning BLAS pool, left over from a reference, would compete with the samples that follow.
    defaults = {"OPENBLAS_THREAD_TIMEOUT": "4", "RUST_BACKTRACE": "0"}
    # Or glibc returns memory after each sample and each piece of a check, and the next pays for its page faults.
    defaults |= {"MALLOC_TRIM_THRESHOLD_": str(64 * 2**20), "MALLOC_MMAP_THRESHOLD_": str(16 * 2**20)}
    inherited = {name: value for name, value in os.environ.items() if name != "PYTEST_CURRENT_TEST"}
    return {**defaults, **inherited, "ORT_DISABLE_TELEMETRY": "1"}


def _working_folder() -> tuple[int, int] | None:
    """By its number, as a folder may be removed and made again under one name. None if it cannot be entered."""
    try:
        status = Path.cwd().stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _read(stream: IO[bytes], frames: queue.SimpleQueue[Frame | None]) -> None:
    """None marks the end."""
    receiver = Receiver(stream)
    with stream, contextlib.suppress(EOFError, OSError, ValueError):
        while True:
            frames.put(receiver.receive())
    frames.put(None)
