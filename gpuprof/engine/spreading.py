"""Runs a job's lanes at the same time, and makes one stream of events and one report of them."""

from __future__ import annotations

import contextlib
import itertools
import queue
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from gpuprof.engine import jobs
from gpuprof.engine.events import Advanced, Errand, Event, Finished, Sampled, Searched, Settled, Updated
from gpuprof.engine.far.run import FarRun, unreached_adapter
from gpuprof.engine.lanes import Part, part_by_gpu
from gpuprof.engine.performing import perform_here
from gpuprof.engine.supervisor import POLL_S, Stopped
from gpuprof.engine.thread import Engine, Job
from gpuprof.engine.tuning import compromise
from gpuprof.engine.work import Work
from gpuprof.errors import DeviceError
from gpuprof.plan.case import Case, named_files
from gpuprof.report.records import Check, Command, Result, Status
from gpuprof.report.report import Report
from gpuprof.worker.saving import Saving, plan_saving


def perform(job: Job[Any], work: Work, cases: Sequence[Case]) -> Report:
    lanes = part_by_gpu(job, cases)
    parts = [part for lane in lanes for part in lane]
    if len(parts) == 1 and not parts[0].link:
        return perform_here(job, work, cases)
    # Only this machine writes here, and so chooses the paths.
    savings = plan_saving(work.save_outputs, cases) if work.save_outputs else None
    asked = replace(work, save_outputs=None, keeps_outputs=work.keeps_outputs or bool(savings))
    reports = _Spread(job, asked, cases, streams=True).run(lanes)
    report = _merged(work, cases, reports, savings)
    if work.command is Command.TUNE and len(reports) > 1 and not (report.interrupted or report.halted):
        report = compromise.find(job, report, cases, partial(_run_again, job, work))
    return report


def _run_again(job: Job[Any], work: Work, cases: Sequence[Case]) -> Report:
    run = Work(Command.RUN, work.settings)
    return _merged(run, cases, _Spread(job, run, cases, streams=False).run(part_by_gpu(job, cases)), None)


class _Spread:
    def __init__(self, job: Job[Any], work: Work, cases: Sequence[Case], streams: bool) -> None:
        self.job = job
        self.work = work
        self.cases = cases
        self._streams = streams
        self._events: queue.SimpleQueue[tuple[Part, Event]] = queue.SimpleQueue()
        # The listener's number for each row of each part.
        self._rows: dict[tuple[Part, int], int] = {}
        self._phases: dict[Part, Advanced] = {}
        self._searches: dict[Part, Searched] = {}

    def run(self, lanes: list[list[Part]]) -> dict[Part, Report]:
        parts = [part for lane in lanes for part in lane]
        engines = [Engine() for _ in lanes]
        try:
            running = [
                engine.submit(partial(self._perform, part), partial(self._hear, part), refreshes=False)
                for engine, lane in zip(engines, lanes, strict=True)
                for part in lane
            ]
            return self._reports(self._attend(running, len(parts)), parts)
        finally:
            for engine in engines:
                engine.close()

    def _perform(self, part: Part, job: Job[Any]) -> Report:
        cases = [self.cases[position] for position in part.positions]
        if part.failure:
            raise part.failure
        if part.link:
            job.advance("Connecting", 0, 1)
            return FarRun(job, part.link, self.work, cases).perform()
        # The job's own workers stay open for the next job, so the lane only borrows them.
        borrowed = {case.adapter: self.job.engine.worker(case.adapter) for case in cases}
        job.engine.workers |= borrowed
        try:
            return perform_here(job, self.work, cases)
        finally:
            for choice in borrowed:
                del job.engine.workers[choice]

    def _hear(self, part: Part, _: int, event: Event) -> None:
        self._events.put((part, event))

    def _attend(self, running: list[Job[Report]], count: int) -> dict[Part, Finished]:
        ends: dict[Part, Finished] = {}
        while len(ends) < count:
            # Bad input is as bad on the other machines.
            is_refused = any(end.error and not isinstance(end.error, DeviceError | Stopped) for end in ends.values())
            for job in running if self.job.stopped or is_refused else ():
                job.stop()
            with contextlib.suppress(queue.Empty):
                part, event = self._events.get(timeout=POLL_S)
                if isinstance(event, Finished):
                    ends[part] = event
                    self._phases.pop(part, None)
                else:
                    self._pass_on(part, event)
        return ends

    def _pass_on(self, part: Part, event: Event) -> None:
        if isinstance(event, Advanced):
            self._phases[part] = event
            text = "; ".join(f"{each.name}: {phase.text}" for each, phase in self._phases.items())
            self.job.emit(Advanced(text, min(phase.share for phase in self._phases.values())))
        elif isinstance(event, Searched):
            self._searches[part] = event
            searches = self._searches.values()
            self.job.emit(Searched(sum(each.tried for each in searches), sum(each.total for each in searches)))
        elif isinstance(event, Errand):
            with contextlib.suppress(Stopped):
                self.job.on_errand(event.run)
        elif not isinstance(event, Updated | Sampled | Settled):
            self.job.emit(event)
        elif self._streams:
            self.job.emit(replace(event, index=self._rows.setdefault((part, event.index), len(self._rows))))

    def _reports(self, ends: dict[Part, Finished], parts: list[Part]) -> dict[Part, Report]:
        """One machine's failure costs the others nothing."""
        errors = [error for part in parts if (error := ends[part].error) and not isinstance(error, Stopped)]
        has_results = any(end.value and end.value.results for end in ends.values())
        if errors and not (has_results and all(isinstance(error, DeviceError) for error in errors)):
            raise next((error for error in errors if not isinstance(error, DeviceError)), errors[0])
        reports = {}
        for part in parts:
            empty = jobs.report_of(self.work.command, self.work.settings, self.cases, ())
            if isinstance(error := ends[part].error, DeviceError):
                halted = f"{part.name} has no results: {error}"
                self.job.warn(halted)
                reports[part] = replace(empty, halted=halted, results=self._unreached(part, error))
            else:
                reports[part] = ends[part].value or replace(empty, interrupted=True)
        return reports

    def _unreached(self, part: Part, error: DeviceError) -> tuple[Result, ...]:
        """Without these rows, a CSV would look like a clean pass."""
        failed = Check(Status.ERROR, str(error), device_failed=True)
        cases = (self.cases[position] for position in part.positions)
        results = tuple(case.result(unreached_adapter(case.adapter), failed) for case in cases)
        for result in results:
            result.keep({})
        return results


def _merged(work: Work, cases: Sequence[Case], reports: dict[Part, Report], savings: list[Saving] | None) -> Report:
    """In the order of the cases; or of a search, machine by machine."""
    groups = itertools.count()
    rows: list[tuple[int, Result, Result]] = []
    winners: list[int] = []
    for part, own in reports.items():
        # Two parts share no rounds.
        renumbered = {group: next(groups) for group in dict.fromkeys(result.group for result in own.results)}
        winners += [len(rows) + index for index in own.winners]
        for index, result in enumerate(own.results):
            position = len(rows) if work.command is Command.TUNE else part.positions[index]
            rows.append((position, replace(result, group=renumbered[result.group]), result))
    rows.sort(key=lambda row: row[0])
    results = [
        _saved(result, first, cases[position], savings[position]) if savings else result
        for position, result, first in rows
    ]
    every = reports.values()
    report = replace(
        jobs.report_of(work.command, work.settings, cases, results),
        created=min(own.created for own in every),
        versions={name: text for own in every for name, text in own.versions.items()},
        sources={key: text for own in every for key, text in own.sources.items()},
        interrupted=any(own.interrupted for own in every),
        halted="; ".join(own.halted for own in every if own.halted),
        winners=tuple(winners),
    ).analysed()
    if work.keeps_outputs:
        for result, (_, _, first) in zip(report.results, rows, strict=True):
            result.keep(first.outputs)
    return report


def _saved(result: Result, holder: Result, case: Case, saving: Saving) -> Result:
    """Only what the manifest calls an output."""
    buffers = case.configuration.variant.buffers
    outputs = {name: array for name, array in holder.outputs.items() if name in buffers}
    inputs = {*named_files([case]), *map(Path, result.other_files)}
    return replace(result, diagnostics=(*result.diagnostics, *saving.write(outputs, inputs)))
