"""The engine thread's handle on a worker process: calls with deadlines, and a new worker after a failure."""

from __future__ import annotations

import contextlib
import os
import pickle
import queue
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import IO, Any, Protocol

from gpuprof.errors import DeviceError, Error, Location
from gpuprof.report.records import Adapter

BROWSER = "browser"
# For gpuprof's own work on the host, such as filling and comparing large arrays.
HOST_DEADLINE_S = 900.0
START_DEADLINE_S = 120.0
# After Stop, how long a call may take to finish before its worker is killed.
STOP_GRACE_S = 0.25
POLL_S = 0.05


class Stopped(Exception):
    """The user stopped the job."""


class Caller(Protocol):
    """The job on whose behalf a call is made."""

    @property
    def stopped(self) -> bool: ...

    def on_print(self, text: str, to_stderr: bool) -> None: ...

    def on_progress(self, share: float) -> None: ...


class Worker:
    def __init__(self, choice: str) -> None:
        self.choice = choice
        self.process: subprocess.Popen[bytes] | None = None
        # Counts processes, so that callers can tell when what they loaded has gone.
        self.generation = 0
        # How long the adapter has been under load without a long pause, and when it last was (`time.monotonic()`).
        self.loaded_s = self.loaded_at = 0.0
        # The canary's time when the clocks were last known to be up.
        self.canary_us: float | None = None
        # The calibration cases that this process has loaded, by name.
        self.fixtures: dict[str, Any] = {}
        self._adapter: Adapter | None = None
        self._log: IO[bytes] | None = None
        self._scratch: tempfile.TemporaryDirectory[str] | None = None
        self._messages: queue.SimpleQueue[tuple[Any, ...]] = queue.SimpleQueue()
        self._environment: dict[str, str] = {}
        self._folder: tuple[int, int] | None = None
        self._undertaker: subprocess.Popen[bytes] | None = None

    def refresh(self) -> None:
        """Between jobs: replace a worker that has died, or whose environment or folder is no longer the caller's."""
        moved = self._environment != _environment() or self._folder != _working_folder()
        if self.process and (moved or self.process.poll() is not None):
            self.close()

    def open(self, caller: Caller) -> Adapter:
        if self._adapter is None:
            self._adapter = self.call(caller, START_DEADLINE_S, "open", self.choice)
        assert self._adapter
        return self._adapter

    def call(self, caller: Caller, timeout_s: float, method: str, *arguments: Any) -> Any:
        if caller.stopped:
            raise Stopped
        process = self.process or self._start()
        assert process.stdin
        with contextlib.suppress(OSError):  # If it has died, the reader is about to say so.
            pickle.dump((method, arguments), process.stdin, protocol=5)
            process.stdin.flush()
        activity = "starting" if method in ("open", "adapters") else "working"
        allowed = START_DEADLINE_S if activity == "starting" else HOST_DEADLINE_S
        heard, stopped_at = time.monotonic(), None
        while True:
            try:
                kind, *content = self._messages.get(timeout=POLL_S)
            except queue.Empty:
                kind, content = "", []
            now = time.monotonic()
            if kind == "value":
                return content[0]
            if kind == "error":
                if isinstance(content[0], DeviceError):
                    self.close()
                raise content[0]
            if kind == "end":
                raise self._failure(activity, None)
            if kind == "activity":
                activity, allowed, heard = content[0], timeout_s if content[1] else HOST_DEADLINE_S, now
            elif kind == "progress":
                heard = now
                caller.on_progress(content[0])
            elif kind == "print":
                caller.on_print(*content)
            if now - heard > allowed:
                raise self._failure(activity, allowed)
            if caller.stopped and now - (stopped_at := stopped_at or now) > STOP_GRACE_S:
                self.close(gently=False)
                raise Stopped

    def _start(self) -> subprocess.Popen[bytes]:
        module = "page.worker" if self.choice == BROWSER else "worker.process"
        # -P keeps the user's folder, and any numpy.py in it, off the path.
        code = f"import sys; sys.path.append(sys.argv[1]); from gpuprof.{module} import main; main()"
        self._environment, self._folder = _environment(), _working_folder()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115  (it lives as long as the process)
        self._scratch = (
            tempfile.TemporaryDirectory(prefix="gpuprof-", ignore_cleanup_errors=True)
            if self.choice == BROWSER
            else None
        )
        self.process = subprocess.Popen(
            [
                sys.executable,
                "-P",
                "-c",
                code,
                str(Path(__file__).parents[2]),
                self._scratch.name if self._scratch else "",
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=self._environment,
            cwd=None if self._folder else tempfile.gettempdir(),
            # In a group of its own, it does not hear the terminal's Ctrl+C, and can be killed with its children.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)
            | getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        self._undertaker = _start_undertaker(self.process)
        self._messages = queue.SimpleQueue()
        threading.Thread(target=_read, args=(self.process.stdout, self._messages), daemon=True).start()
        return self.process

    def _failure(self, activity: str, deadline_s: float | None) -> Error:
        assert self.process
        assert self._log
        code = None
        with contextlib.suppress(subprocess.TimeoutExpired):
            code = self.process.wait(2) if deadline_s is None else None
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - 20_000))
        log = self._log.read().decode(errors="replace")
        self.close(gently=False)
        return _explain(activity, deadline_s, code, log)

    def close(self, gently: bool = True) -> None:
        process, self.process = self.process, None
        self._adapter, self.loaded_s, self.fixtures = None, 0.0, {}
        if process is None:
            return
        self.generation += 1
        if not gently:
            _kill(process)
        with contextlib.suppress(OSError):
            assert process.stdin
            process.stdin.close()
        # A driver can take seconds to let a process go, and neither Stop nor the user's shell should wait for that.
        try:
            process.wait(1.0 if gently and self._scratch else 0.1)
        except subprocess.TimeoutExpired:
            _kill(process)
            threading.Thread(target=process.wait, daemon=True).start()
        if self._undertaker:
            self._undertaker.communicate(b"\n")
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


def _start_undertaker(worker: subprocess.Popen[bytes]) -> subprocess.Popen[bytes] | None:
    """It kills the worker and all that it started, when told to or when this process dies, however it does.

    The worker cannot be left to do it, as a user's code may hold its interpreter's lock.
    """
    if sys.platform == "win32":
        return None
    command = ["/bin/sh", "-c", 'read -r _; kill -s KILL -- "-$1"', "sh", str(worker.pid)]
    hidden = subprocess.DEVNULL
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=hidden, stderr=hidden, start_new_session=True)


def _read(stream: IO[bytes], messages: queue.SimpleQueue[tuple[Any, ...]]) -> None:
    with stream, contextlib.suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            messages.put(pickle.load(stream))
    messages.put(("end",))


def _kill(process: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(OSError):
        if sys.platform == "win32":
            subprocess.run(["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True, check=False)
        else:
            os.killpg(process.pid, signal.SIGKILL)


def _explain(activity: str, deadline_s: float | None, code: int | None, log: str) -> Error:
    in_python = activity.endswith("Python")
    if deadline_s is not None:
        message = f"timed out after {deadline_s:g} s while {activity}"
        if in_python:
            return Error(f"{message}; mend it, or raise --timeout", _hung_at(log))
        hint = "look for a loop that never ends, or raise" if activity != "compiling" else "raise"
        return DeviceError(f"{message}; {hint} --timeout")
    try:
        how = signal.Signals(-(code or 0)).name
    except ValueError:
        how = f"exit code {code}"
    panic = re.search(r"panicked at [^\n]*\n([^\n]*)", log)
    last = [line for line in log.splitlines() if re.match(r"\w*(Error|Exception)\b", line)][-1:]
    detail = f": {panic[1].strip()[:300]}" if panic else f": {last[0][:300]}" if last else ""
    if how == "SIGKILL":
        return DeviceError(
            f"the worker process was killed (SIGKILL) while {activity}, by a person or for lack of memory"
        )
    if activity == "compiling":
        return DeviceError(
            f"the shader compiler crashed ({how}{detail}). That is a fault in the compiler, and the WGSL may be valid; "
            "one known trigger is passing a pointer to part of a local variable, as in f(&a[1])"
        )
    return (Error if in_python else DeviceError)(f"the worker process crashed ({how}{detail}) while {activity}")


def _hung_at(log: str) -> Location | None:
    """The innermost frame of the user's own code: it lies just inside gpuprof's call of it."""
    frames = re.findall(r'File "(.*)", line (\d+) in', log.rpartition("Timeout (")[2])
    call = next((i for i, (path, _) in enumerate(frames) if path.endswith("user_python.py")), 0)
    if not call:
        return None
    path = frames[call - 1][0]
    line = next(int(number) for other, number in frames[:call] if other == path)
    return Location(
        re.sub(r"\\(x..|u....|U........)", lambda m: chr(int(m[1][1:], 16)), path) if os.sep == "/" else path, line
    )
