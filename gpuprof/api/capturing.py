"""Capturing a page or a program, and the records and words for what that found."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypedDict

from gpuprof.capturing.destination import Destination
from gpuprof.capturing.options import (
    DEFAULT_IDLE_S,
    DEFAULT_MAX_MIB,
    Options,
    Page,
    Program,
    amount,
    looks_like_target,
    read_range,
    read_target,
)
from gpuprof.capturing.recording import Block, record
from gpuprof.engine.thread import Engine, Job, Listener
from gpuprof.errors import Error
from gpuprof.report.capture_text import (
    CAPTURE_COLUMNS,
    TEXT_COLUMNS,
    capture_heading,
    capture_rows,
    capture_warnings,
    describe_hooks,
    range_row,
)
from gpuprof.report.captures import (
    OWN_NAMES,
    TIMELINE_NAME,
    TRACE_NAME,
    Capture,
    CapturedKernel,
    CapturedRange,
    Ending,
    Moment,
    MomentKind,
    is_capture,
    moment_label,
    read_capture,
)
from gpuprof.report.report import StrPath

__all__ = [
    "CAPTURE_COLUMNS",
    "DEFAULT_MAX_MIB",
    "OWN_NAMES",
    "TEXT_COLUMNS",
    "TIMELINE_NAME",
    "TRACE_NAME",
    "Block",
    "Capture",
    "CaptureOptions",
    "CaptureRequest",
    "CapturedKernel",
    "CapturedRange",
    "Ending",
    "Moment",
    "MomentKind",
    "block",
    "capture_heading",
    "capture_rows",
    "capture_warnings",
    "describe_hooks",
    "is_capture",
    "moment_label",
    "range_row",
    "read_capture",
    "start",
]

_FOR_PAGES = ("click", "show", "offline", "idle")
_FOR_BLOCKS = ("ranges", "max_size")


class CaptureOptions(TypedDict, total=False):
    """Keyword Args:
    args: A program's own arguments.
    python: The Python that runs a program.
    click: CSS selectors of what starts a page's work.
    show: Open a visible browser.
    offline: Let the page reach only this machine.
    seconds: The longest that it runs.
    idle: A page is done once it has been quiet for so many seconds; 0 for never.
    ranges: Dispatches to save as one kernel too, as "5..8" or (5, 8).
    max_size: The most data to save, in MiB.
    """

    args: Sequence[str]
    python: str | None
    click: str | Sequence[str]
    show: bool
    offline: bool
    seconds: float | None
    idle: float | None
    ranges: str | Sequence[str | tuple[int, int]]
    max_size: float | None


@dataclass(frozen=True)
class CaptureRequest:
    target: Page | Program
    destination: Destination
    options: Options

    @staticmethod
    def of(target: StrPath, out: StrPath, given: CaptureOptions) -> CaptureRequest:
        options = _options(given)
        python = given.get("python")
        found = read_target(_text(target), _texts(given.get("args")), None if python is None else _text(python))
        if isinstance(found, Program) and (name := next((n for n in _FOR_PAGES if _is_given(given, n)), None)):
            raise Error(f"--{name} is for a page, and {found.name} is a Python program")
        return CaptureRequest(found, Destination(out), options)


def start(engine: Engine, request: CaptureRequest, listener: Listener, *, relay: bool) -> Job[Capture]:
    """With `relay`, what a program prints reaches the listener. Otherwise it has this process's own streams."""
    return engine.submit(lambda job: record(job, request.target, request.destination, request.options, relay), listener)


def block(out: StrPath, given: CaptureOptions) -> Block:
    if looks_like_target(_text(out)):
        raise Error(f'to capture {out}, say where to: gpuprof.capture("{out}", out="DIR")')
    options = _options(given)
    if name := next((name for name in given if name not in _FOR_BLOCKS), None):
        raise Error(f'a `with` block has no option "{name}"; it takes {" and ".join(_FOR_BLOCKS)}')
    return Block(Destination(out), options)


def _is_given(given: Any, name: str) -> bool:
    value = given.get(name)
    return value is not None and value is not False and value != [] and value != ()


def _text(value: object) -> str:
    if not isinstance(value, str | os.PathLike):
        raise Error(f"a page, a program or a folder is named by text or a path, not by {type(value).__name__}")
    return str(os.fspath(value))


def _listed(value: object) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]


def _texts(value: object) -> tuple[str, ...]:
    return tuple(map(str, _listed(value)))


def _options(given: CaptureOptions) -> Options:
    seconds, idle, max_size = given.get("seconds"), given.get("idle"), given.get("max_size")
    show = bool(given.get("show"))
    ranges = _listed(given.get("ranges"))
    if len(ranges) == 2 and all(isinstance(end, int) for end in ranges):
        ranges = [ranges]
    # Someone who drives the page would not expect it to end at a pause.
    usual_idle = 0 if show else DEFAULT_IDLE_S
    return Options(
        max_bytes=int(
            2**20 * (DEFAULT_MAX_MIB if max_size is None else amount("--max-size", max_size, may_be_zero=True))
        ),
        ranges=tuple(dict.fromkeys(map(read_range, ranges))),
        seconds=None if seconds is None else amount("--seconds", seconds),
        clicks=_texts(given.get("click")),
        show=show,
        offline=bool(given.get("offline")),
        idle_s=usual_idle if idle is None else amount("--idle", idle, may_be_zero=True),
    )
