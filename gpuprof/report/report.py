"""The results of one run, and their JSON form."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

import msgspec

from gpuprof.errors import DeviceError, Error
from gpuprof.files import Target, decode, reason, write_to
from gpuprof.report import exports
from gpuprof.report.analysis import analyse, by_problem
from gpuprof.report.compromise import Compromise
from gpuprof.report.failures import describe_doubts, describe_failures
from gpuprof.report.notebook import report_html
from gpuprof.report.records import Command, Result, Settings, Status

FORMAT = 1
SAMPLES_IN_A_PIECE = 10_000

StrPath = str | os.PathLike[str]
T = TypeVar("T")


@dataclass(frozen=True)
class Report:
    format: int
    # The value of a `Command`.
    command: str
    # UTC, in ISO 8601.
    created: str
    results: tuple[Result, ...]
    settings: Settings = field(default_factory=Settings)
    versions: dict[str, str] = field(default_factory=dict)
    # Each kernel's name, and the manifest or bare file that it came from.
    kernels: dict[str, str] = field(default_factory=dict)
    # Each replaced input's file (or "array"), with a hash of its data.
    inputs: dict[str, str] = field(default_factory=dict)
    # The text of every file that was read, by hash.
    sources: dict[str, str] = field(default_factory=dict)
    interrupted: bool = False
    # Of a search: the indices of the best result, and of any that tie with it.
    winners: tuple[int, ...] = ()
    # Why gpuprof itself ended the run early, if it did.
    halted: str = ""
    # The files that were joined in front of the sources, and that no manifest names.
    prelude: tuple[str, ...] = ()
    # Of a search on several machines or GPUs: one for each problem that some configuration solves on them all.
    compromises: tuple[Compromise, ...] = ()

    def __repr__(self) -> str:
        return "\n".join([f"<Report of {len(self.results)} results>", *(f"  {result!r}" for result in self.results)])

    def _repr_html_(self) -> str:
        return report_html(self.results, self.winners, with_lines=self.command == Command.EXPLAIN)

    @property
    def passed(self) -> bool:
        """Whether every case passed, as `assert_passed` asks."""
        return bool(self.results) and not self.halted and all(result.check.passed for result in self.results)

    def assert_passed(self, *, allow_unsupported: bool = False) -> None:
        """Raise AssertionError unless every case passed. An unchecked one has not.

        With `allow_unsupported`, cases that this adapter cannot run are left out, so long as one remains.
        A pass that proves little, and each of a case's warnings, becomes a Python warning.
        """
        __tracebackhide__ = True
        if message := describe_failures(self.results, allow_unsupported) or self.halted:
            raise AssertionError(message)
        for text in describe_doubts(self.results):
            warnings.warn(text, stacklevel=2)

    def to_rows(self) -> list[dict[str, exports.Cell]]:
        """A dict for each case, with the CSV's columns and one for each param, as `pandas.DataFrame` takes them."""
        return exports.result_rows(self.results, self.settings)

    @property
    def exit_code(self) -> int:
        if self.halted:
            return DeviceError.exit_code
        checks = [result.check for result in self.results]
        # As when an output could not be saved, which leaves the check as it was.
        has_errors = any(d.severity == "error" for result in self.results for d in result.diagnostics)
        if self.command == Command.TUNE and any(check.runnable for check in checks):
            has_sound_winner = any(not checks[index].only_faulty for index in self.winners)
            return 1 if any(check.only_faulty for check in checks) and not has_sound_winner else 0
        if all(check.status is Status.UNSUPPORTED for check in checks):
            return 2
        return max(Error.exit_code if has_errors else 0, *(check.exit_code for check in checks))

    def texts(self, *results: Result) -> dict[str, str]:
        """The files that these results were made from, by path."""
        return {path: self.sources[key] for r in results for path, key in r.sources.items() if key in self.sources}

    def analysed(self) -> Report:
        return replace(self, results=analyse(self.results, self.settings, within_adapters=self.command == Command.TUNE))

    def to_csv(self, path: Target) -> None:
        """Write a row for each case."""
        self._write(path, exports.results_csv(self.results, self.settings))

    def to_samples_csv(self, path: Target) -> None:
        """Write a row for each sample."""
        self._write(path, exports.samples_csv(self.results))

    def to_lines_csv(self, path: Target) -> None:
        """Write a row for each line that was counted."""
        self._write(path, exports.lines_csv(self.results))

    def to_experiments_csv(self, path: Target) -> None:
        """Write a row for each experiment that was measured."""
        self._write(path, exports.experiments_csv(self.results))

    def to_trace(self, path: Target) -> None:
        """Write the timelines as a Chrome trace, which Perfetto opens."""
        self._write(path, exports.chrome_trace(self.results))

    def to_json(self, path: Target) -> None:
        """Write the whole report."""
        self._write(path, b"".join(_encoded(self)))

    def _write(self, path: Target, data: bytes) -> None:
        inputs = {file for result in self.results for file in (*result.sources, *result.other_files)}
        write_to(path, data, inputs)

    @staticmethod
    def from_json(path: Target) -> Report:
        """Open a report that gpuprof, or a page that it exported, wrote."""
        report = read_record(path, Report, FORMAT, "report")
        if any(
            not sample.wall_us > 0 for result in report.results for sample in (*result.samples, *result.lone_samples)
        ):
            raise Error(f"{path} is not a gpuprof report: a sample has no wall time")
        # A page saves samples alone, and leaves the statistics to this code.
        return report.analysed() if any(bool(r.samples) != bool(r.wall_us) for r in report.results) else report


def read_record(path: Target, type_: type[T], newest: int, noun: str) -> T:
    """From a JSON file whose `format` is numbered."""
    try:
        data = Path(path).read_bytes() if isinstance(path, str | os.PathLike) else path.read()
        text = data if isinstance(data, str) else decode(data).text
        if (number := msgspec.json.decode(text, type=_Header).format) > newest:
            raise Error(f"{path} has format {number}, and this gpuprof reads up to {newest}; upgrade gpuprof")
        return msgspec.json.decode(text, type=type_)
    except OSError as error:
        raise Error(f"cannot read {path}: {reason(error)}") from None
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise Error(f"{path} is not a gpuprof {noun}: {error}") from None


def winners_by_contest(report: Report) -> list[list[int]]:
    """For each problem and adapter of a search: the index of its best result, and those of its ties."""
    return by_problem(report.results, report.winners, within_adapters=True)


def _encoded(report: Report) -> Iterator[bytes]:
    """Samples go in pieces, as the encoder holds the interpreter's lock, and a million would stall the window."""
    bare = replace(report, results=tuple(replace(result, samples=()) for result in report.results))
    # Inside a string these quotes would be escaped, so there is one of these for each result.
    head, *tails = msgspec.json.encode(bare).split(b'"samples":[]')
    yield head
    for result, tail in zip(report.results, tails, strict=True):
        yield b'"samples":['
        for start in range(0, len(result.samples), SAMPLES_IN_A_PIECE):
            if start:
                yield b","
            yield msgspec.json.encode(result.samples[start : start + SAMPLES_IN_A_PIECE])[1:-1]
        yield b"]" + tail


@dataclass(frozen=True)
class _Header:
    format: int
