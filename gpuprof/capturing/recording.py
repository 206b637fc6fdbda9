"""A whole capture: of a page or a program that gpuprof starts, or of a block of this one."""

from __future__ import annotations

import contextlib
import sys
from pathlib import Path
from types import TracebackType
from typing import Any

from gpuprof.capturing.assembly import assemble
from gpuprof.capturing.destination import Destination
from gpuprof.capturing.options import Options, Page, Program
from gpuprof.capturing.page.visit import Visit
from gpuprof.capturing.program.process import run_program
from gpuprof.capturing.program.recorder import Recorder
from gpuprof.capturing.spool import Spool
from gpuprof.engine.supervisor import Stopped
from gpuprof.engine.thread import Job
from gpuprof.errors import Diagnostic, Error
from gpuprof.files import reason
from gpuprof.report.captures import Capture, Ending


def record(job: Job[Any], target: Page | Program, destination: Destination, options: Options, relay: bool) -> Capture:
    """With `relay`, what a program prints goes to the job's listener."""
    destination.prepare()
    try:
        job.advance(f"Running {target.name}", 0, 1)
        ending, warnings = _run(job, target, destination, options, relay)
        capture = assemble(destination, target.name, ending, options, warnings, job.advance)
    except OSError as error:
        raise Error(f"cannot capture to {destination.folder}: {reason(error)}") from None
    finally:
        destination.tidy()
    if capture.kernels:
        return capture
    if ending is Ending.INTERRUPTED:
        raise Stopped
    raise Error(_nothing(capture, target, options))


def _run(
    job: Job[Any], target: Page | Program, destination: Destination, options: Options, relay: bool
) -> tuple[Ending, list[str]]:
    if isinstance(target, Program):
        ending, code = run_program(target, options, destination.spool, job, relay)
        how = f"exited with {code}" if code > 0 else f"was ended by signal {-code}"
        return ending, [f"the program {how}"] if ending is Ending.FAILED else []
    with contextlib.closing(Spool(destination.spool, options.spool_bytes)) as spool:
        visit = Visit(target, options, spool, job)
        return visit.run(), visit.warnings


def _nothing(capture: Capture, target: Page | Program, options: Options) -> str:
    if capture.warnings:
        why = "; ".join(capture.warnings)
    elif capture.ending is Ending.CRASHED:
        why = "it crashed first"
    elif capture.ending is Ending.TIME:
        why = "its time was up first, so give it more, with --seconds"
    elif isinstance(target, Program):
        why = "only wgpu-py and wgpudawn are hooked, and only in the program's own process"
    elif options.clicks:
        why = "if it is slow to start, give it time with --seconds"
    else:
        why = "if it waits for a button, name that with --click, or drive it yourself with --show"
    return f"{target.name} submitted no compute dispatch: {why}"


class Block:
    """What `with gpuprof.capture(DIR)` gives. Once the block has ended, `result` is the capture."""

    def __init__(self, destination: Destination, options: Options) -> None:
        self._destination = destination
        self._options = options
        self._result: Capture | None = None

    @property
    def result(self) -> Capture:
        if self._result is None:
            raise Error("a capture has no result until its `with` block has ended")
        return self._result

    def __enter__(self) -> Block:
        if Recorder.running:
            raise Error(
                "a capture is already running in this program; use either `gpuprof capture` or one `with` block"
            )
        # It may have been filled since.
        self._destination = Destination(self._destination.folder)
        self._destination.prepare()
        spool = Spool(self._destination.spool, self._options.spool_bytes)
        self._recorder = Recorder(spool, self._options.for_hooks())
        self._recorder.start()
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        is_full = self._recorder.log.spool.is_full
        ending = Ending.FULL if is_full else Ending.FINISHED
        if kind:
            ending = Ending.INTERRUPTED if issubclass(kind, KeyboardInterrupt) else Ending.FAILED
        try:
            self._recorder.stop()
        finally:
            name = Path(sys.argv[0]).name if sys.argv and sys.argv[0].endswith(".py") else "a Python program"
            self._result = assemble(self._destination, name, ending, self._options, (), lambda *_: None)
        if not (self._result.kernels or kind):
            print(
                Diagnostic("the block submitted no compute dispatch, so nothing was written", None, "warning"),
                file=sys.stderr,
            )
