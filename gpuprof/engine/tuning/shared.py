"""One process's part in a shared search of one variant."""

from __future__ import annotations

import hashlib
import math
import random
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import optuna

from gpuprof.engine.events import Searched
from gpuprof.engine.jobs import check_case
from gpuprof.engine.measure import Measurement
from gpuprof.engine.session import Session
from gpuprof.engine.supervisor import Stopped
from gpuprof.engine.tuning.grid import SCREENING_SHARE, TRIES_FOR_EACH, Grid, Point
from gpuprof.engine.tuning.study import FORMAT, Claim, Study, shown
from gpuprof.errors import Error
from gpuprof.files import reason, text_key
from gpuprof.kernel.data import digest
from gpuprof.report.records import params_text
from gpuprof.worker.messages import Compile
from gpuprof.worker.sent_case import SentCase
from gpuprof.worker.sources import with_sources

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
        start = grid.start
        compiled = session.send(session.new_contender(start), Compile(SentCase.of(start), session.settings))
        self._wgsl = compiled.texts
        name = self._name()
        self.study = Study(url, name, {axis: len(values) for axis, values in grid.space.items()})
        session.job.on_print(f"Sharing the study {name} in {shown(url)}\n", True)

    def _name(self) -> str:
        """Equal for processes whose times can be compared, wherever each keeps its files."""
        c = self.grid.start.configuration
        adapter = self.grid.adapter
        settings = self.session.settings
        given = c.kernel.given
        if given and given.functions:
            raise Error("a study cannot tell whether two scripts' functions are the same; give the kernel a manifest")
        data = [*c.kernel.data_files, *(s.path for s in c.inputs.values() if not isinstance(s, np.ndarray))]
        arrays = {**(given.arrays if given else {}), **c.inputs}
        about = (
            (adapter.name, adapter.backend, adapter.driver, adapter.host, adapter.features),
            (c.variant.name, str(self.grid.start.strategy), params_text(dict(c.params)), self.grid.space),
            (c.kernel.manifest, sorted(self._wgsl.values()), sorted(map(c.kernel.files.read, c.kernel.python_files))),
            sorted(_file_key(path) for path in data if str(path) not in arrays),
            sorted((name, getattr(s, "key", "")) for name, s in c.inputs.items()),
            sorted(digest(array) for array in arrays.values() if isinstance(array, np.ndarray)),
            (settings.seed, settings.batch, settings.cold, settings.hard, settings.pattern, settings.repeat),
            (settings.runtime_checks, settings.rewrites, settings.bounds),
        )
        return f"gpuprof-{FORMAT}/{c.variant.name}/{adapter.name[:100]}/{text_key(repr(about))}"

    def run(self) -> None:
        job = self.session.job
        while not job.stopped:
            claims = self.study.claims()
            done = [claim for claim in claims if claim.result]
            for claim in done:
                self._recall(claim)
            job.emit(Searched(min(len(done), self.budget), self.budget))
            point = self._proposal(claims) if self._has_room(claims) else None
            if point is None and len(done) == len(claims):
                if not done:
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
        return self.listed is not None or len(claims) < self.budget

    def _proposal(self, claims: list[Claim]) -> Point | None:
        claimed = {claim.point for claim in claims}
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
            self.study.finish(trial, contender.result, contender.result.time_us or math.inf)

    def _recall(self, claim: Claim) -> None:
        if claim.point in self._taken or not claim.result:
            return
        self._taken.add(claim.point)
        session = self.session
        case = self.grid.case_at(claim.point)
        contender = session.new_contender(case, len(session.contenders), replace(session.settings, hard=False))
        # The files are this process's own, as the other's paths may mean nothing here.
        result, texts = with_sources(claim.result, case, self._wgsl)
        own = contender.result
        contender.result = replace(result, kernel=own.kernel, params=own.params, adapter=own.adapter, other_files=())
        session.contenders.append(contender)
        session.texts |= texts
        session.update(contender, group=next(session.groups), notes=(*result.notes, BY_ANOTHER))


def _file_key(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise Error(f"cannot read {path}: {reason(error)}") from None
