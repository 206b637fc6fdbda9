"""A check, a run or a search that a station performs. What it reports is checked, and kept if the link drops."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from gpuprof.engine import jobs
from gpuprof.engine.events import Advanced, Updated
from gpuprof.engine.far.connection import LinkLost, malformed
from gpuprof.engine.far.link import Link
from gpuprof.engine.far.messages import Perform, Performed, Told
from gpuprof.engine.supervisor import Stopped
from gpuprof.engine.thread import Job
from gpuprof.engine.work import Work
from gpuprof.errors import DeviceError, Error, printable
from gpuprof.files import text_key
from gpuprof.kernel.catalog import guesses_label
from gpuprof.plan.case import Case
from gpuprof.plan.places import Place
from gpuprof.report.adapter import Adapter
from gpuprof.report.records import Check, Command, Result, Sample, Status
from gpuprof.report.report import Report
from gpuprof.wgsl.semantics.layout import Data

# Of a search, for each configuration of its budget.
_SPARE_ROWS = 2


class FarRun:
    def __init__(self, job: Job[Any], link: Link, work: Work, cases: Sequence[Case]) -> None:
        self.job = job
        self.link = link
        self.work = work
        self.cases = cases
        self.is_search = work.command is Command.TUNE
        # By row. Outside a search, a case's row is its place among the cases.
        self.results: dict[int, Result] = {}
        self.outputs: dict[int, dict[str, Data]] = {}
        self.finished: set[int] = set()
        self.texts: dict[str, str] = {}
        self._verified: set[tuple[str, str]] = set()
        # The rows that the station's numbers stand for, and how many of them it has told of.
        self._rows: Sequence[int] = ()
        self._told = 0

    def perform(self) -> Report:
        """As after a crash, the work that was not finished is tried once more."""
        lost = None
        while True:
            try:
                return self._attempt()
            except Stopped:
                return replace(self._report(), interrupted=True)
            except DeviceError as error:
                if isinstance(error, LinkLost) and not lost:
                    lost = error
                    if self.results:
                        self.job.warn(f"{error}; connecting again, for the cases that were not finished")
                    continue
                # The advice for a first login would mislead, as this one has worked.
                failure = DeviceError(f"{lost}, and could not be restored; see that `ssh {self.link.place.host}` works")
                if not self.results:
                    raise failure if lost else error from None
                return self._abandoned(failure if lost else error)

    def _attempt(self) -> Report:
        left = [row for row in range(len(self.cases)) if row not in self.finished]
        cases = list(self.cases) if self.is_search else [self.cases[row] for row in left]
        if not cases:
            return self._report()
        self._rows = range(_SPARE_ROWS * self.work.budget * len(cases)) if self.is_search else left
        self._told = 0
        choices = [case.adapter for case in cases]
        order = Perform(self.work, list(zip(choices, self.link.sent(cases), strict=True)))
        performed: Performed = self.link.order(self.job, order, Performed, self._hear)
        try:
            return self._conclude(performed)
        except (ValueError, LookupError, TypeError, ArithmeticError) as error:
            self.link.close()
            raise malformed(self.link.place, error) from None

    def _conclude(self, performed: Performed) -> Report:
        theirs = performed.report
        count = len(theirs.results)
        is_whole = self.is_search or theirs.interrupted or theirs.halted or count == len(self._rows)
        if not is_whole or count > len(self._rows) or not all(0 <= index < count for index in theirs.winners):
            raise ValueError("a report of other cases than were asked for")
        results = {row: self._adopted(row, result) for row, result in zip(self._rows, theirs.results, strict=False)}
        self.results = results if self.is_search else {row: self.results[row] for row in self.finished} | results
        self.outputs |= dict(zip(self._rows, performed.outputs, strict=False))
        host = self.link.place.host
        return replace(
            self._report(),
            interrupted=theirs.interrupted,
            halted=theirs.halted and f"on {host}, {theirs.halted}",
            winners=theirs.winners if self.is_search else (),
            versions=jobs.versions() | {f"{name} on {host}": text for name, text in theirs.versions.items()},
        )

    def _abandoned(self, error: DeviceError) -> Report:
        """A case that was only half checked must not stay a pass."""
        lost = Check(Status.ERROR, str(error), device_failed=True)
        for row in list(self.results) if self.is_search else range(len(self.cases)):
            if row not in self.finished:
                known = self.results.get(row) or self.cases[row].result(self._adapter_of(row), lost)
                self.results[row] = replace(known, check=lost)
                self.job.emit(Updated(row, self.results[row]))
        halted = str(error)
        self.job.warn(halted)
        return replace(self._report(), halted=halted)

    def _adapter_of(self, row: int) -> Adapter:
        choice = self.cases[row].adapter
        alike = (result.adapter for at, result in self.results.items() if self.cases[at].adapter == choice)
        return next(alike, unreached_adapter(choice))

    def _report(self) -> Report:
        rows = sorted(self.results)
        report = jobs.report_of(self.work.command, self.work.settings, self.cases, [self.results[row] for row in rows])
        report = replace(report, sources=self.texts).analysed()
        if self.work.keeps_outputs:
            for row, result in zip(rows, report.results, strict=True):
                result.keep({name: array.copy() for name, array in self.outputs.get(row, {}).items()})
        return report

    def _hear(self, told: Told) -> None:
        if (advanced := told.advanced) and 0 <= advanced.share <= 1:
            self.job.emit(Advanced(printable(advanced.text[:200], one_line=True), advanced.share))
        if told.searched:
            self.job.emit(told.searched)
        if sampled := told.sampled:
            if not 0 <= sampled.index < self._told or not sampled.samples:
                raise ValueError("samples of no case")
            _check_samples(sampled.samples)
            self.job.emit(replace(sampled, index=self._rows[sampled.index]))
        # Outputs come only at the end.
        if told.settled and 0 <= told.settled.index < self._told and not self.work.keeps_outputs:
            self.finished.add(self._rows[told.settled.index])
        if updated := told.updated:
            self._update(updated)

    def _update(self, updated: Updated) -> None:
        if not 0 <= updated.index <= self._told or updated.index >= len(self._rows):
            raise ValueError("a result of no case")
        if self.is_search and not self._told:
            self.finished = set()  # A search that resumes tells of its earlier rows again.
        self._told = max(self._told, updated.index + 1)
        row = self._rows[updated.index]
        self.results[row] = self._adopted(row, updated.result)
        self.job.emit(replace(updated, index=row, result=self.results[row]))

    def _adopted(self, row: int, result: Result) -> Result:
        """The window opens and restores the files that a result names, so their texts are read here, and not taken."""
        _check_samples((*result.samples, *result.lone_samples))
        if any(not result.samples for estimate in (result.wall_us, result.gpu_us) if estimate):
            raise ValueError("a time with no samples")
        case = self.cases[0 if self.is_search else row]
        if result.kernel != case.configuration.kernel.name:
            raise ValueError("a result of another kernel")
        sources = {path: key for path, key in result.sources.items() if self._is_own(case, path, key)}
        others = tuple(sorted(path for path in result.other_files if self.link.lender.permits(Path(path))))
        adapter = replace(result.adapter, machine=self.link.place.host)
        return replace(result, adapter=adapter, sources=sources, other_files=others)

    def _is_own(self, case: Case, path: str, key: str) -> bool:
        if (path, key) in self._verified:
            return True
        kernel = case.configuration.kernel
        is_manifest = path == (guesses_label(kernel.path) if kernel.guessed else str(kernel.path))
        if not is_manifest and path not in kernel.files.unsaved and not self.link.lender.permits(Path(path)):
            return False
        # It may have been edited since it was sent. The result then has its hash, and no text.
        with contextlib.suppress(Error):
            text = kernel.manifest if is_manifest else kernel.files.read(Path(path))
            if text_key(text) == key:
                self.texts[key] = text
                self._verified.add((path, key))
        return (path, key) in self._verified or key not in self.texts


def unreached_adapter(choice: str) -> Adapter:
    place = Place.of(choice)
    return Adapter(place.adapter or "the best adapter", "not reached", machine=place.host)


def _check_samples(samples: Sequence[Sample]) -> None:
    for sample in samples:
        times = (sample.wall_us, sample.gpu_us or 1.0, sample.encode_us or 1.0)
        if sample.batch < 1 or not all(0 < time_us < math.inf for time_us in times):
            raise ValueError("a sample that is no time")
