"""The one way in, for scripts, the command line and the window."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Unpack, overload

from gpuprof.api import capturing, debugging, models
from gpuprof.api.capturing import Block, Capture, CaptureOptions, CaptureRequest
from gpuprof.api.defining import Definition, define_kernel
from gpuprof.api.machines import adapter_choices
from gpuprof.api.mistakes import noting_every_mistake
from gpuprof.api.models import ModelOptions, ModelProfile, ModelRequest
from gpuprof.api.options import KernelLike, Options, Request
from gpuprof.api.service import shared_engine, start, start_doctor
from gpuprof.api.waiting import wait_for
from gpuprof.errors import DeviceError, Error
from gpuprof.kernel.catalog import load_kernel
from gpuprof.kernel.configuration import uniform_override
from gpuprof.kernel.model import Kernel
from gpuprof.keywords import keywords
from gpuprof.report.diagnosis import Diagnosis
from gpuprof.report.gate import Comparison, compare_reports
from gpuprof.report.records import Command, Result, Status
from gpuprof.report.report import Report, StrPath
from gpuprof.report.traces import Debugged
from gpuprof.wgsl.values import Value

__all__ = [
    "DeviceError",
    "Error",
    "Kernel",
    "Report",
    "Result",
    "capture",
    "check",
    "compare",
    "debug",
    "define",
    "doctor",
    "explain",
    "load",
    "model",
    "run",
    "tune",
]


@keywords()
def load(
    kernel: StrPath,
    *,
    include: Sequence[StrPath] = (),
    params: Mapping[str, Value] | None = None,
    prelude: StrPath | Sequence[StrPath] = (),
) -> Kernel:
    """Read a built-in, a manifest, a folder that holds `kernel.toml`, or a bare file. None of its Python runs.

    `include` adds folders in which imports are found. `params` fills the placeholders of a bare file. The files of
    `prelude` are joined in front of each source.
    """
    if not isinstance(kernel, str | os.PathLike):
        raise Error(f"a kernel is named by text or a path, not by {type(kernel).__name__}")
    request = Request.of("load", kernel, {"include": include, "prelude": prelude})
    with noting_every_mistake():
        loaded = load_kernel(kernel, None, request.include, params, request.prelude)
    if loaded.guessed and (name := uniform_override(params or {})):
        raise Error(f'"{name}" is not a placeholder; give it in the params of check, run or tune')
    return loaded


@keywords(Definition)
def define(wgsl: StrPath | None = None, **definition: Unpack[Definition]) -> Kernel:
    """Make a kernel from WGSL, arrays and functions, with no files.

    `gpuprof.define(wgsl, stages=[{"entry": "main", "invocations": [n]}], inputs={"x": x}, reference=lambda x: 2 * x)`
    """
    with noting_every_mistake(quoting=True):
        return define_kernel(wgsl, definition)


@keywords(Options)
def check(kernel: KernelLike | Sequence[KernelLike], **options: Unpack[Options]) -> Report:
    """Run each case once, and compare its outputs with the reference."""
    return _perform(Command.CHECK, kernel, options)


@keywords(Options)
def run(kernel: KernelLike | Sequence[KernelLike], **options: Unpack[Options]) -> Report:
    """Check each case, then time those that did not fail."""
    return _perform(Command.RUN, kernel, options)


@keywords(Options)
def explain(kernel: KernelLike | Sequence[KernelLike], **options: Unpack[Options]) -> Report:
    """Run each case, count what its lines do, and time it with their costs removed. See docs/explain.md."""
    return _perform(Command.EXPLAIN, kernel, options)


@keywords(Options)
def tune(kernel: KernelLike, **options: Unpack[Options]) -> Report:
    """Search the kernel's `tune` space. The results come fastest first."""
    return _perform(Command.TUNE, kernel, options)


@keywords(Options, only=debugging.OPTIONS)
@noting_every_mistake()
def debug(
    kernel: KernelLike,
    *,
    invocation: int | Sequence[int] | None = None,
    line: int | str | None = None,
    element: str | None = None,
    stage: str | int | None = None,
    step: int | None = None,
    **options: Unpack[Options],
) -> Debugged:
    """Watch an invocation, a line or an element in the simulator. Print the answer, or see docs/debugging.md."""
    query = debugging.query_of(invocation, line, element, stage, step)
    return wait_for(partial(debugging.start, shared_engine(), Request.of("debug", kernel, options), query))


@overload
def capture(target: StrPath, out: StrPath, **options: Unpack[CaptureOptions]) -> Capture: ...
@overload
def capture(target: StrPath, /, **options: Unpack[CaptureOptions]) -> Block: ...
@overload
def capture(*, out: StrPath, **options: Unpack[CaptureOptions]) -> Block: ...
@keywords(CaptureOptions)
def capture(
    target: StrPath | None = None, out: StrPath | None = None, **options: Unpack[CaptureOptions]
) -> Capture | Block:
    """Run a page or a Python program, and write its kernels as folders in `out`. See docs/capture.md.

    Given only a folder, it captures a part of this program: `with gpuprof.capture(DIR):`.
    """
    if target is None or out is None:
        return capturing.block(out or target or "", options)
    found = wait_for(
        partial(capturing.start, shared_engine(), CaptureRequest.of(target, out, options), relay=True), False
    )
    if found.ending is capturing.Ending.INTERRUPTED:
        raise KeyboardInterrupt
    return found


@keywords(ModelOptions)
def model(path: StrPath, **options: Unpack[ModelOptions]) -> ModelProfile:
    """Time each operator of an ONNX model on ONNX Runtime's WebGPU provider. See docs/models.md."""
    return wait_for(partial(models.start, shared_engine(), ModelRequest.of(path, options)), options.get("progress"))


@keywords()
def compare(
    old: Report | StrPath, new: Report | StrPath, *, threshold: float = 5.0, strict: bool = False, counts: bool = False
) -> Comparison:
    """Compare two runs. `passed` is false after a lost pass, or a slowdown of over `threshold` percent.

    With `strict`, so it is if a case is in only one of them. With `counts`, the simulator's counts are compared in
    place of times. docs/method.md has every rule.
    """
    before, after = (report if isinstance(report, Report) else Report.from_json(report) for report in (old, new))
    return compare_reports(before, after, threshold, strict, counts)


@keywords()
def doctor(
    adapter: str | Sequence[str] | None = None,
    *,
    browser: bool = False,
    pair: bool = False,
    host: str | Sequence[str] | None = None,
    host_python: StrPath | Sequence[StrPath] | None = None,
) -> Diagnosis:
    """Try on this machine what checks and times assume; by default under both wgpu and Dawn. See `passed`."""
    chosen = {"adapter": adapter, "browser": browser, "pair": pair, "host": host, "host_python": host_python}
    return wait_for(partial(start_doctor, shared_engine(), adapter_choices(chosen)))


@noting_every_mistake()
def _perform(command: Command, kernel: KernelLike | Sequence[KernelLike], options: Options) -> Report:
    report = wait_for(partial(start, shared_engine(), Request.of(command, kernel, options)), options.get("progress"))
    if report.interrupted:
        interrupt = KeyboardInterrupt()
        vars(interrupt)["report"] = report
        raise interrupt
    # Bad input raises. In a sweep, one bad case among good ones is a row, so that the rest are not lost.
    if all(result.check.status in (Status.ERROR, Status.UNSUPPORTED) for result in report.results):
        errors = (d for result in report.results for d in result.diagnostics if d.severity == "error")
        if mistakes := list(dict.fromkeys(errors)):
            raise Error.of(mistakes)
    return report
