"""What the commands do."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from gpuprof import api
from gpuprof.api import authoring, service
from gpuprof.api.options import Request
from gpuprof.cli import INTERRUPTED, tables
from gpuprof.cli.progress import progress_bar
from gpuprof.errors import Diagnostic, Error, did_you_mean
from gpuprof.files import check_writable, write_atomically
from gpuprof.kernel.catalog import builtin_names, locate
from gpuprof.kernel.sweeps import parse_values
from gpuprof.report.records import Result, Status
from gpuprof.report.report import Report
from gpuprof.report.text import case_labels, format_bytes, shorten_paths

_WRITERS = {"csv": Report.to_csv, "samples": Report.to_samples_csv, "json": Report.to_json, "trace": Report.to_trace}


def _pairs(texts: Iterable[str] | None, flag: str, form: str) -> dict[str, str]:
    pairs = {}
    for text in texts or ():
        name, _, value = text.partition("=")
        if not name.strip() or not value.strip():
            raise Error(f'{flag} takes {form}, not "{text}"')
        pairs[name.strip()] = value
    return pairs


def _request(command: str, kernels: Sequence[str], options: Mapping[str, Any]) -> Request:
    given = {name: value for name, value in options.items() if name not in (*_WRITERS, "details")}
    given["params"] = {
        name: parse_values(text) for name, text in _pairs(given.get("params"), "--set", "NAME=VALUE").items()
    }
    given["inputs"] = _pairs(given.get("inputs"), "--input", "BUFFER=FILE")
    given["runtime_checks"], given["rewrites"] = not given.pop("no_runtime_checks", 0), not given.pop("no_rewrites", 0)
    return Request.of(command, kernels, given)


def _loaded(request: Request) -> Request:
    kernels = request.load()
    for kernel in kernels:
        if kernel.guessed:
            print(f"{kernel.path.name} has no manifest, so gpuprof guessed; `gpuprof new` saves this to edit:\n")
            print(*(f"    {line}" for line in kernel.manifest.splitlines()[3:] if line), "", sep="\n")
    return replace(request, kernels=kernels, include=())


def print_diagnostics(diagnostics: Iterable[Diagnostic]) -> None:
    for diagnostic in dict.fromkeys(diagnostics):
        print(shorten_paths(str(diagnostic)), file=sys.stderr)


def _print_troubles(results: Sequence[Result]) -> None:
    """What has no place in a user's file still goes to stderr, where a script looks for the cause of an exit code."""
    print_diagnostics(diagnostic for result in results for diagnostic in result.diagnostics)
    nothing_ran = all(result.check.status is Status.UNSUPPORTED for result in results)
    troubles = [
        (label, r)
        for label, r in zip(case_labels(results), results, strict=True)
        if r.check.device_failed or nothing_ran
    ]
    print_diagnostics(
        Diagnostic(f"{label}{' cannot run' * nothing_ran}: {r.check.message}") for label, r in troubles[:20]
    )


def perform(command: str, kernels: Sequence[str], options: Mapping[str, Any]) -> int:
    files = {name: Path(options[name]) for name in _WRITERS if options.get(name)}
    for path in files.values():
        check_writable(path)  # Now, and not after a long run.
    request = _loaded(_request(command, kernels, options))
    with progress_bar() as listener:
        report = service.complete(service.start(service.shared_engine(), request, listener))
    try:
        for name, path in files.items():
            _WRITERS[name](report, path)
    finally:
        _print_troubles(report.results)
        tables.print_report(report, options["details"])
    return INTERRUPTED if report.interrupted else report.exit_code


def compile_kernels(kernels: Sequence[str], options: Mapping[str, Any], show: str) -> int:
    request = _request("compile", kernels, options)
    found = service.start_compile(
        service.shared_engine(), _loaded(request) if show == "description" else request
    ).wait()
    if not found:
        raise Error("there is no WGSL to compile")
    results = [replace(result, diagnostics=compiled.diagnostics) for result, compiled in found]
    _print_troubles(results)
    for label, (result, compiled) in zip(case_labels(results), found, strict=True):
        status = result.check.status
        outcome = (
            "ok"
            if result.check.runnable
            else f"{status}: {result.check.message}"
            if status is Status.UNSUPPORTED
            else status
        )
        if show == "generated":
            print(f"// {label}: {outcome}\n{compiled.generated}")
        else:
            print(f"{label}: {outcome}", *[f"\n{compiled.description}"] * bool(show and compiled.description), sep="\n")
    return Report(0, "compile", "", tuple(results)).exit_code


def write_manifest(file: str, options: Mapping[str, Any]) -> None:
    request = _request("new", [file], options)
    made = authoring.write_guesses(file, request.include, request.selection.first_params)
    print(shorten_paths(f"Wrote {' and '.join(map(str, made))}."))
    print(shorten_paths(f"Check the guesses, fill in the reference, then: gpuprof run {made[0]}"))


def compare(old: str, new: str, threshold: float, markdown: bool) -> int:
    comparison = api.compare(old, new, threshold=threshold)
    print_diagnostics(Diagnostic(warning, None, "warning") for warning in comparison.warnings)
    if markdown:
        print(comparison.to_markdown())
    else:
        tables.print_comparison(comparison)
    return 0 if comparison.passed else 1


def export(kernel: str, html: str, options: Mapping[str, Any]) -> None:
    check_writable(Path(html))
    page = service.start_export(service.shared_engine(), _loaded(_request("export", [kernel], options))).wait()
    write_atomically(Path(html), page)
    print(f"Wrote {html} ({format_bytes(len(page))}). Open it in a browser that has WebGPU, and press Run.")


def open_window(target: str | None, options: Mapping[str, Any], commands: Sequence[str]) -> int:
    if target and target.isidentifier() and target not in builtin_names() and not Path(target).is_dir():
        raise Error(f'no command or kernel "{target}"{did_you_mean(target, [*commands, *builtin_names()])}')
    if target and not (path := Path(target) if target.lower().endswith(".json") else locate(target)).exists():
        raise Error(f"cannot read {path}: no such file")
    displays = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    if sys.platform == "linux" and not any(os.environ.get(name) for name in displays):
        raise Error("there is no display for the window; `gpuprof run KERNEL` needs none")
    try:
        from gpuprof.ui.application import run_application
    except ImportError as error:
        raise Error(
            f"the window cannot start: {error}; it needs PySide6, pyqtgraph and Qt's system libraries (see the README)"
        ) from None
    return run_application(target, options["include"] or [], _pairs(options["params"], "--set", "NAME=VALUE"))
