"""One process's part in a shared search of one variant."""

from __future__ import annotations

import itertools
import math
import random
import time
from collections.abc import Iterator
from dataclasses import replace

import optuna

from gpuprof.engine.events import Searched
from gpuprof.engine.jobs import check_case
from gpuprof.engine.measure import Measurement
from gpuprof.engine.session import Session
from gpuprof.engine.supervisor import Stopped
from gpuprof.engine.tuning.grid import SCREENING_SHARE, TRIES_FOR_EACH, Grid, Point
from gpuprof.engine.tuning.study import Claim, Study, shown
from gpuprof.engine.tuning.study_name import study_name
from gpuprof.report.records import Status
from gpuprof.worker.service import Prepared

WAIT_S = 0.5
BY_ANOTHER = "screened by another process"


class SharedSearch:
    def __init__(self, session: Session, url: str, grid: Grid, budget: int) -> None:
        self.session = session
        self.grid = grid
        self.listed = grid.listed(budget)
        self.budget = budget if self.listed is None else len(self.listed)
        self._dice = random.Random()
        self._taken: set[Point] = set()
        # Those that ended in an error here. The cause may be this machine's, or mended since, so none is shared.
        self._failed: set[Point] = set()
        self._first = self._check_first()
        name = study_name(grid, session.settings, self._first.result)
        self.study = Study(url, name, {axis: len(values) for axis, values in grid.space.items()})
        session.job.on_print(f"Sharing the study {name} in {shown(url)}\n", True)

    def _check_first(self) -> Prepared:
        """Only a check shows which files the kernel and its Python read."""
        grid = self.grid
        dice = random.Random(0)
        own = grid.point_of(grid.start.configuration.params)
        points = itertools.chain([own], self.listed or (grid.any_point(dice) for _ in range(TRIES_FOR_EACH)))
        case = next((grid.case_at(point) for point in points if point is not None and grid.allows(point)), grid.start)
        contender = self.session.new_contender(case, settings=replace(self.session.settings, hard=False))
        return self.session.prepare(contender, keep=False)

    def run(self) -> None:
        job = self.session.job
        while not job.stopped:
            claims = self.study.claims()
            done = [claim for claim in claims if claim.result]
            for claim in done:
                self._recall(claim)
            job.emit(Searched(min(len(self._taken), self.budget), self.budget))
            point = self._proposal(claims) if self._has_room(claims) else None
            if point is None and len(done) == len(claims):
                if not done and not self._failed:
                    check_case(self.session, self.grid.start, keep=False)  # Its row says why nothing is allowed.
                return
            phase = "Waiting for other processes" if point is None else f"Searching {self.grid.variant}"
            job.advance(phase, len(done), self.budget)
            if point is None:
                time.sleep(WAIT_S)
            else:
                self._try(point)
        raise Stopped

    def _has_room(self, claims: list[Claim]) -> bool:
        return self.listed is not None or len(self._failed.union(claim.point for claim in claims)) < self.budget

    def _proposal(self, claims: list[Claim]) -> Point | None:
        claimed = self._failed.union(claim.point for claim in claims)
        points = self._suggestions(claims) if self.listed is None else self.listed
        return next((point for point in points if point not in claimed and self.grid.allows(point)), None)

    def _suggestions(self, claims: list[Claim]) -> Iterator[Point]:
        """The manifest's values, the sampler's pick from all that is known, and then any at all."""
        if (own := self.grid.point_of(self.grid.start.configuration.params)) is not None:
            yield own
        axes = self.study.distributions
        teacher = optuna.create_study(sampler=optuna.samplers.TPESampler())
        for claim in claims:
            if claim.result:
                params = dict(zip(axes, claim.point, strict=True))
                value = claim.result.time_us or math.inf
                teacher.add_trial(optuna.trial.create_trial(params=params, distributions=axes, value=value))
        picked = teacher.ask(axes).params
        yield tuple(picked[axis] for axis in axes)
        for _ in range(TRIES_FOR_EACH * self.budget):
            yield self.grid.any_point(self._dice)

    def _try(self, point: Point) -> None:
        session = self.session
        case = self.grid.case_at(point)
        with self.study.claiming(point, dict(case.configuration.params)) as trial:
            # Two may have claimed the same point, or the last of the budget. The older claim stands.
            standing = self.study.claims()[: None if self.listed else self.budget]
            if trial not in (claim.trial for claim in standing):
                return
            contender = check_case(session, case, keep=True)
            self._taken.add(point)
            Measurement(session, [contender], session.settings.time_s * SCREENING_SHARE).run()
            session.release([contender])
            if contender.result.check.status is Status.ERROR:
                self._failed.add(point)
            else:
                self.study.finish(trial, contender.result, contender.result.time_us or math.inf)

    def _recall(self, claim: Claim) -> None:
        if claim.point in self._taken or not claim.result:
            return
        self._taken.add(claim.point)
        session = self.session
        case = self.grid.case_at(claim.point)
        contender = session.new_contender(case, len(session.contenders), replace(session.settings, hard=False))
        # The files are this process's own, as the other's paths may mean nothing here.
        first = self._first.result
        result = replace(claim.result, sources=first.sources, other_files=first.other_files)
        own = contender.result
        contender.result = replace(result, kernel=own.kernel, params=own.params, adapter=own.adapter)
        session.contenders.append(contender)
        session.texts |= self._first.texts
        session.update(contender, group=next(session.groups), notes=(*result.notes, BY_ANOTHER))
