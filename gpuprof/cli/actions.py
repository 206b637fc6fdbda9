"""What the commands do."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from enum import Enum, auto
from pathlib import Path
from typing import Any

from gpuprof import api
from gpuprof.api import authoring, service
from gpuprof.api.capturing import is_capture
from gpuprof.api.choices import meant_as_one, names_in, parse_params, parse_sanitize, shell_words, write_value
from gpuprof.api.files import check_outputs
from gpuprof.api.jobs import Compiled
from gpuprof.api.kernels import builtin_names, file_of, locate
from gpuprof.api.models import is_model
from gpuprof.api.options import Request
from gpuprof.api.reports import Command, Report, Result, Status, is_report
from gpuprof.api.wording import case_labels, format_bytes, shorten_paths
from gpuprof.cli import explaining, machines, signals, tables
from gpuprof.cli.progress import progress_bar
from gpuprof.cli.terminal import print_diagnostics, print_faults, say, wait_for
from gpuprof.errors import Diagnostic, Error, did_you_mean

_WRITERS = {
    "csv": Report.to_csv,
    "samples": Report.to_samples_csv,
    "json": Report.to_json,
    "trace": Report.to_trace,
    "lines": Report.to_lines_csv,
    "experiments": Report.to_experiments_csv,
}
_COUNTS = {None: None, "sample": True, "all": "all", "off": False}


class Show(Enum):
    """What is printed of each case that is compiled."""

    OUTCOME = auto()
    DESCRIPTION = auto()
    GENERATED = auto()


def assignments(texts: Iterable[str] | None, flag: str, form: str, may_be_empty: bool = False) -> dict[str, str]:
    """Of two for one name, the later holds."""
    assigned = {}
    for text in texts or ():
        name, equals, value = text.partition("=")
        if not name.strip() or not equals or not (value.strip() or may_be_empty):
            raise Error(f'{flag} takes {form}, not "{text}"')
        assigned[name.strip()] = value
    return assigned


def _param_texts(options: Mapping[str, Any]) -> dict[str, str]:
    texts = options.get("params") or []
    keys = [text.partition("=")[0].strip() for text in texts]
    if twice := next((key for key in keys if len(names_in(key)) > 1 and keys.count(key) > 1), None):
        raise Error(f'"{twice}" is given twice; put all its pairs in one --set')
    return assignments(texts, "--set", "NAME=VALUE", may_be_empty=True)


def _warn_of_repeats(texts: Mapping[str, str]) -> None:
    for name, quoted in meant_as_one(texts).items():
        advice = f"for one value with commas, write {shell_words(['--set', f'{name}={quoted}'])}"
        print_diagnostics([Diagnostic(f'the sweep of "{name}" repeats a value; {advice}', None, "warning")])


def _request(command: str, kernels: Sequence[str], options: Mapping[str, Any]) -> Request:
    given = {name: value for name, value in options.items() if name not in (*_WRITERS, "details")}
    texts = _param_texts(options)
    given["params"] = parse_params(texts)
    _warn_of_repeats(texts)
    given["inputs"] = assignments(given.get("inputs"), "--input", "BUFFER=FILE")
    given["runtime_checks"] = not given.pop("no_runtime_checks", 0)
    given["rewrites"] = not given.pop("no_rewrites", 0)
    given["sanitize"] = _sanitize(given.get("sanitize"), given.pop("no_sanitize", False))
    if given.get("counts") not in _COUNTS:
        raise Error(f'--counts takes sample, all or off, not "{given["counts"]}"')
    given["counts"] = _COUNTS[given.get("counts")]
    if options.get("lines"):
        if given["counts"] is False:
            raise Error("--lines and --counts off cannot go together")
        given["counts"] = given["counts"] or True
    return Request.of(command, kernels, given)


def _sanitize(text: str | None, off: bool) -> float | str | None:
    if text is None:
        return 0 if off else None
    if off:
        raise Error("--sanitize and --no-sanitize cannot go together")
    return parse_sanitize(text)


def _loaded(request: Request) -> Request:
    kernels = request.load()
    for kernel in kernels:
        if kernel.guessed:
            say(f"{kernel.path.name} has no manifest, so gpuprof guessed; `gpuprof new` saves this to edit:\n")
            say(*(f"    {line}" for line in kernel.manifest.splitlines()[3:] if line), "")
    return request.with_kernels(kernels)


def loaded_request(command: str, kernels: Sequence[str], options: Mapping[str, Any]) -> Request:
    return _loaded(_request(command, kernels, options))


def _print_troubles(results: Sequence[Result]) -> None:
    """What has no place in a user's file still goes to stderr, where a script looks for the cause of an exit code."""
    print_diagnostics(diagnostic for result in results for diagnostic in result.diagnostics)
    nothing_ran = all(result.check.status is Status.UNSUPPORTED for result in results)
    troubles = [
        (label, r)
        for label, r in zip(case_labels(results), results, strict=True)
        if r.check.device_failed or nothing_ran
    ]
    outcome = " cannot run" if nothing_ran else ""
    print_diagnostics(Diagnostic(f"{label}{outcome}: {r.check.message}") for label, r in troubles[:20])


def _write_files(report: Report, files: Mapping[str, Path]) -> list[Diagnostic]:
    """Returns an error for each that could not be written."""
    errors = []
    for name, path in files.items():
        try:
            _WRITERS[name](report, path)
        except Error as error:
            errors.append(error.diagnostic)
    return errors


def _spared(report: Report, files: Mapping[str, Path]) -> list[str]:
    """A run that was stopped before it had anything to show must not replace the files of one that had."""
    if not report.interrupted or any(result.wall_us for result in report.results):
        return []
    if not report.results:
        return list(files)
    return [name for name, path in files.items() if report.command != Command.CHECK and path.is_file()]


def perform(command: Command, kernels: Sequence[str], options: Mapping[str, Any]) -> int:
    if empty := next((name for name in (*_WRITERS, "save_outputs") if options.get(name) == ""), None):
        raise Error(f"--{empty.replace('_', '-')} needs a name, and was given an empty one")
    files = {name: Path(options[name]) for name in _WRITERS if options.get(name)}
    request = loaded_request(command, kernels, options)
    if files:
        check_outputs(list(files.values()), request)
    with progress_bar() as listener:
        report = wait_for(service.start(service.shared_engine(), request, listener))
    spared = _spared(report, files)
    errors = _write_files(report, {name: path for name, path in files.items() if name not in spared})
    _print_troubles(report.results)
    print_faults(report.results)
    if command == Command.EXPLAIN:
        explaining.print_explanation(report, options["details"])
    else:
        tables.print_report(report, options["details"])
    machines.print_machines(report)
    if spared:
        what = "timed" if report.results else "checked"
        names = ", ".join(str(files[name]) for name in spared)
        print_diagnostics(
            [Diagnostic(f"interrupted before any case was {what}, so {names} was not written", None, "warning")]
        )
    print_diagnostics(errors)
    if report.interrupted or signals.heard():
        return signals.INTERRUPTED
    return max(report.exit_code, Error.exit_code if errors else 0)


def compile_kernels(kernels: Sequence[str], options: Mapping[str, Any], show: Show) -> int:
    request = _request("compile", kernels, options)
    request = _loaded(request) if show is Show.DESCRIPTION else request
    with progress_bar() as listener:
        found = wait_for(service.start_compile(service.shared_engine(), request, listener))
    if not found:
        raise Error("there is no WGSL to compile")
    results = [replace(result, diagnostics=compiled.diagnostics) for result, compiled in found]
    _print_troubles(results)
    for label, (result, compiled) in zip(case_labels(results), found, strict=True):
        _print_compiled(f"{label}: {_outcome(result)}", compiled, show)
    return Report(0, "compile", "", tuple(results)).exit_code


def _outcome(result: Result) -> str:
    check = result.check
    if check.runnable:
        return "ok"
    return f"{check.status}: {check.message}" if check.status is Status.UNSUPPORTED else check.status


def _print_compiled(heading: str, compiled: Compiled, show: Show) -> None:
    if show is Show.GENERATED:
        say(f"// {heading}\n{compiled.generated}")
    elif show is Show.DESCRIPTION and compiled.description:
        say(heading, "", compiled.description)
    else:
        say(heading)


def write_manifest(file: str, options: Mapping[str, Any]) -> None:
    request = _request("new", [file], options)
    made = wait_for(authoring.start_writing_guesses(service.shared_engine(), file, request))
    say(shorten_paths(f"Wrote {' and '.join(map(str, made))}."))
    say(shorten_paths(f"Check the guesses, fill in the reference, then: gpuprof run {made[0]}"))


def compare(old: str, new: str, threshold: float, markdown: bool, strict: bool, counts: bool) -> int:
    comparison = api.compare(old, new, threshold=threshold, strict=strict, counts=counts)
    print_diagnostics(Diagnostic(warning, None, "warning") for warning in comparison.warnings)
    if markdown:
        print(comparison.to_markdown())
    else:
        tables.print_comparison(comparison)
    print_diagnostics(map(Diagnostic, comparison.failures))
    return 0 if comparison.passed else 1


def export(kernel: str, html: str, options: Mapping[str, Any]) -> None:
    request = loaded_request("export", [kernel], options)
    check_outputs([Path(html)], request)
    with progress_bar() as listener:
        size_bytes = wait_for(service.start_export(service.shared_engine(), request, Path(html), listener))
    say(f"Wrote {html} ({format_bytes(size_bytes)}). Open it in a browser that has WebGPU, and press Run.")


def open_window(target: str | None, options: Mapping[str, Any], commands: Sequence[str]) -> int:
    if target and target.isidentifier() and target not in builtin_names() and not Path(target).is_dir():
        raise Error(f'no command or kernel "{target}"{did_you_mean(target, [*commands, *builtin_names()])}')
    is_record = target and (is_report(target) or is_model(target) or is_capture(Path(target)))
    if target and not (path := Path(target) if is_record else file_of(locate(target))).exists():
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
    # An empty field would mean the default.
    params = {name: text.strip() or write_value("") for name, text in _param_texts(options).items()}
    return run_application(target, options["include"] or [], params, options["prelude"] or [], signals.stop_with)
