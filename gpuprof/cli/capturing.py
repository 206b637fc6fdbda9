"""`gpuprof capture`."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Any

from gpuprof.api import capturing, service
from gpuprof.api.capturing import CAPTURE_COLUMNS, TEXT_COLUMNS, Capture, CaptureRequest, Ending
from gpuprof.api.choices import shell_words
from gpuprof.api.files import absolute, check_writable
from gpuprof.api.jobs import Event, Printed
from gpuprof.cli import signals
from gpuprof.cli.tables import print_table
from gpuprof.cli.terminal import print_diagnostics, say, wait_for
from gpuprof.errors import Diagnostic, Error, printable

MOST_ROWS = 30
# In the order in which they give way to a narrow terminal.
_OPTIONAL_COLUMNS = ("in", "workgroups", "buffers", "first", "label")


def capture(target: str, out: str, csv: str | None, options: Any) -> int:
    request = CaptureRequest.of(target, out, options)
    if csv is not None:
        _check_csv(csv, request.destination.folder)
    # No progress bar, as the program has the terminal.
    found = wait_for(capturing.start(service.shared_engine(), request, _show_console, relay=False))
    _print(found, out)
    if csv:
        _check_csv(csv, request.destination.folder)  # The program may have made it since.
        found.to_csv(csv)
    if csv and (unsaved := [kernel for kernel in found.kernels if not kernel.folder]):
        share = sum(kernel.share or 0 for kernel in unsaved)
        say(f"{csv} leaves out the kernels that were not saved, which have {share:.1%} of the GPU time.")
    return signals.INTERRUPTED if found.ending is Ending.INTERRUPTED else found.exit_code


def _check_csv(name: str, folder: Path) -> None:
    if not name:
        raise Error("--csv needs a name, and was given an empty one")
    path = absolute(name)
    if os.path.isfile(path):  # noqa: PTH113  (never raises)
        raise Error(f"cannot write {name}: it exists, and a capture overwrites nothing")
    if folder.is_relative_to(path) or (path.parent == folder and path.name in capturing.OWN_NAMES):
        raise Error(f"cannot write {name}: the capture itself needs that name")
    check_writable(path)


def _show_console(_: int, event: Event) -> None:
    if isinstance(event, Printed):
        sys.stderr.write(event.text)


def _print(found: Capture, out: str) -> None:
    say(_one_line(capturing.capture_heading(found)), "")
    numeric = [name for name in CAPTURE_COLUMNS if name not in TEXT_COLUMNS]
    print_table(list(CAPTURE_COLUMNS), capturing.capture_rows(found)[:MOST_ROWS], numeric, _OPTIONAL_COLUMNS)
    if rest := found.kernels[MOST_ROWS:]:
        say(f"and {len(rest):,} more, with {sum(kernel.share or 0 for kernel in rest):.1%} of the GPU time")
    say("")
    for habit in found.findings:
        say(f"{habit.code}: {_one_line(habit.text)}")
    sys.stdout.flush()
    print_diagnostics(Diagnostic(_one_line(text), None, "warning") for text in capturing.capture_warnings(found))
    say(capturing.describe_hooks(found))
    for range_ in found.ranges:
        if range_.folder:
            say(f"Dispatches {range_.first} to {range_.last} are one kernel, in {Path(out, range_.folder)}.")
    timeline, trace = (Path(out, name) for name in (capturing.TIMELINE_NAME, capturing.TRACE_NAME))
    window = shell_words(["gpuprof", "open", out])
    say(f"The timeline is in {timeline}, in {trace} for Perfetto, and in the window: {window}")
    if costliest := next((kernel.folder for kernel in found.kernels if kernel.folder), None):
        say(f"Next: {shell_words(['gpuprof', 'explain', str(Path(out, costliest))])}")


def _one_line(text: str) -> str:
    return printable(text, one_line=True)
