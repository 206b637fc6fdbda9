"""Why a worker crashed or missed its deadline, from what it was doing and from its log."""

from __future__ import annotations

import math
import os
import re
import signal
from collections.abc import Mapping

from gpuprof.devices.choice import dialect_of
from gpuprof.errors import Cause, DeviceError, Error, KernelTimedOut, Location
from gpuprof.kernel.guessed_sizes import SIZE_PARAMS
from gpuprof.report.adapter import Adapter
from gpuprof.wgsl.values import Value
from gpuprof.worker.activities import Activity

_KILLED = -9


def explain_timeout(activity: Activity, deadline_s: float, log: str, adapter: Adapter | None) -> Error:
    message = f"timed out after {deadline_s:g} s while {activity}"
    if activity is Activity.RUNNING_PYTHON:
        return Error(f"{message}; mend it, or raise --timeout", _hung_at(log))
    if activity is Activity.COMPILING:
        return DeviceError(f"{message}; raise --timeout")
    # Only a reset frees a GPU from a kernel that does not end.
    lost = activity.runs_a_kernel and adapter is not None and not adapter.software
    hint = "look for a loop that never ends, or raise --timeout"
    kind = KernelTimedOut if activity.runs_a_kernel else DeviceError
    return kind(f"{message}; {hint}", cause=Cause.DEVICE_LOST if lost else None)


def blame_the_guess(error: KernelTimedOut, params: Mapping[str, Value]) -> Error:
    """For a kernel that had no manifest."""
    sizes = {name: size for name in SIZE_PARAMS if isinstance(size := params.get(name), int)}
    text = f"{error.diagnostic.message}. It ran on guessed uniforms and sizes"
    if sizes:
        tried = ", ".join(f"{name} = {size}" for name, size in sizes.items())
        smaller = " ".join(f"--set {name}={math.isqrt(size)}" for name, size in sizes.items())
        text += f" ({tried}); try {smaller}"
    return KernelTimedOut(text, cause=error.cause)


def explain_crash(activity: Activity, code: int | None, log: str, adapter: Adapter | None) -> Error:
    if code == _KILLED:
        return DeviceError(
            f"the worker process was killed (SIGKILL) while {activity}, by a person or for lack of memory"
        )
    how = _how(code, log)
    if activity is Activity.COMPILING:
        message = f"the shader compiler crashed ({how}). That is a fault in the compiler, and the WGSL may be valid"
        if adapter and (trigger := dialect_of(adapter).known_crash):
            message += f"; one known trigger is {trigger}"
        return DeviceError(message, cause=Cause.COMPILER_CRASHED)
    message = f"the worker process crashed ({how}) while {activity}"
    if activity is Activity.RUNNING_PYTHON:
        return Error(message)
    return DeviceError(message, cause=Cause.DEVICE_LOST if activity.runs_a_kernel else None)


def _how(code: int | None, log: str) -> str:
    """The signal or the exit code, and the last words of Rust or of Python."""
    try:
        how = signal.Signals(-(code or 0)).name
    except ValueError:
        how = f"exit code {code}"
    panics = re.findall(r"panicked at [^\n]*\n([^\n]*)", log)
    exceptions = [line for line in log.splitlines() if re.match(r"\w*(Error|Exception)\b", line)]
    words = panics[:1] or exceptions[-1:]
    return f"{how}: {words[0].strip()[:300]}" if words else how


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
