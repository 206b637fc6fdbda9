"""A capture in words, alike in the terminal and the window."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from gpuprof.report.captures import Capture, CapturedKernel, CapturedRange, Ending
from gpuprof.report.text import format_amount, format_bytes, format_time

# Each heading, and what it means.
CAPTURE_COLUMNS = {
    "share": "Its part of the GPU time of all the dispatches.",
    "GPU time": "The sum of its dispatches' times.",
    "dispatches": "How often it ran.",
    "each": "The median time of one dispatch.",
    "label": "The program's own label for it, or else its entry point.",
    "folder": "Its kernel folder, within the capture's.",
    "workgroups": "As they were dispatched.",
    "first": "The number of its first dispatch. A range is named by these numbers.",
    "buffers": "What it reads, and what it writes.",
    "in": "The debug groups and the pass that it ran in.",
    "adapter": "Where it ran.",
}
TEXT_COLUMNS = ("label", "folder", "buffers", "in", "adapter")
NOT_SAVED = "not saved"
# More are counted, and not named.
MOST_NAMED = 4

_ENDINGS = {
    Ending.FINISHED: "",
    Ending.FAILED: "the program failed",
    Ending.CRASHED: "the page crashed",
    Ending.CLOSED: "the page was closed",
    Ending.INTERRUPTED: "it was stopped",
    Ending.TIME: "its time was up",
    Ending.QUIET: "the GPU went quiet",
    Ending.FULL: "its record was full",
}


def capture_heading(capture: Capture) -> str:
    dispatches = format_amount(sum(kernel.dispatches for kernel in capture.kernels), "dispatch")
    work = (
        f"{dispatches} of {format_amount(len(capture.kernels), 'kernel')} in {format_amount(capture.submits, 'submit')}"
    )
    time = "" if capture.gpu_us is None else f", with {format_time(capture.gpu_us)} of GPU time"
    adapters = " and ".join(dict.fromkeys(kernel.adapter for kernel in capture.kernels))
    ending = f" It ended when {why}." if (why := _ENDINGS[capture.ending]) else ""
    return f"{capture.target}: {work}{time}, on {adapters}.{ending}"


def capture_rows(capture: Capture) -> list[list[str]]:
    """The cells of `CAPTURE_COLUMNS`, for each kernel."""
    has_several = len({kernel.adapter for kernel in capture.kernels}) > 1
    return [
        [
            "" if kernel.share is None else f"{kernel.share:.1%}",
            format_time(kernel.gpu_us),
            f"{kernel.dispatches:,}",
            format_time(kernel.each_us),
            kernel.label,
            NOT_SAVED if kernel.obstacle else kernel.folder,
            " × ".join(map(str, _without_ones(kernel.workgroups))) or "indirect",
            str(kernel.first),
            kernel.bindings,
            _some(scope for scope in kernel.scopes if scope != kernel.label),
            kernel.adapter if has_several else "",
        ]
        for kernel in capture.kernels
    ]


def range_row(range_: CapturedRange) -> list[str]:
    """It has no time, as its dispatches are in the kernels' rows too."""
    cells = {"label": f"dispatches {range_.first} to {range_.last}", "folder": range_.folder or NOT_SAVED}
    return [cells.get(column, "") for column in CAPTURE_COLUMNS]


def _without_ones(workgroups: tuple[int, ...]) -> tuple[int, ...]:
    while len(workgroups) > 1 and workgroups[-1] == 1:
        workgroups = workgroups[:-1]
    return workgroups


def _some(names: Iterable[str]) -> str:
    listed = list(names)
    rest = len(listed) - MOST_NAMED
    return ", ".join(listed[:MOST_NAMED]) + (f" and {rest:,} more" if rest > 0 else "")


def _name(kernel: CapturedKernel) -> str:
    return kernel.folder or f"{kernel.label} (dispatch {kernel.first})"


def capture_warnings(capture: Capture) -> Iterator[str]:
    """Each once, with all that it is about."""
    yield from capture.warnings
    about: dict[str, list[str]] = {}
    for kernel in capture.kernels:
        for text in [f"{NOT_SAVED}, as {kernel.obstacle}"] if kernel.obstacle else kernel.warnings:
            about.setdefault(text, []).append(_name(kernel))
    for range_ in capture.ranges:
        for text in [f"{NOT_SAVED}, as {range_.obstacle}"] if range_.obstacle else range_.warnings:
            about.setdefault(text, []).append(range_.folder or f"the range {range_.first}..{range_.last}")
    for text, names in about.items():
        yield f"{_some(names)}: {text}"


def describe_hooks(capture: Capture) -> str:
    hooks = capture.hooks
    dispatches = sum(kernel.dispatches for kernel in capture.kernels)
    added = [f"{format_time(hooks.host_us)} on the host"]
    if hooks.snapshots:
        trials = format_amount(hooks.snapshots, "trial run")
        added.append(f"{trials} with {format_bytes(hooks.copied_bytes)} of copies, which are in no kernel's time")
    if dispatches > hooks.passes:
        added.append(f"a pass for each dispatch, where the program had {format_amount(hooks.passes, 'pass')}")
    return f"The hooks added {'; '.join(added)}. So the timeline's gaps are longer than they would be without them."
