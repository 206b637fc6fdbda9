"""Gives a bare file's case the sizes that the simulator finds it to need."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from gpuprof.engine.supervisor import HOST_DEADLINE_S
from gpuprof.engine.thread import Job
from gpuprof.errors import Error
from gpuprof.kernel.guessed_growth import Growth, grown
from gpuprof.plan.case import Case
from gpuprof.worker.messages import FindGrowths
from gpuprof.worker.sent_case import SentCase


class Fitter:
    """For one job, whose cases of one kernel all have the same given inputs."""

    def __init__(self, job: Job[Any]) -> None:
        self.job = job
        self._found: dict[object, list[Growth]] = {}

    def fitted(self, case: Case) -> Case:
        growths = self.growths(case)
        return replace(case, configuration=grown(case.configuration, growths)) if growths else case

    def growths(self, case: Case) -> list[Growth]:
        """They do not depend on the strategy or the adapter, so the worker that the case needs anyway is asked."""
        c = case.configuration
        if not c.kernel.guessed or c.is_onnx:
            return []
        key = c.kernel.path, c.kernel.manifest, *c.kernel.files.unsaved.items(), c.variant.name, repr(c.params)
        if key not in self._found:
            worker = self.job.engine.worker(case.adapter)
            try:
                self._found[key] = worker.call(self.job, HOST_DEADLINE_S, FindGrowths(SentCase.of(case)))
            except Error:
                self._found[key] = []  # The check meets the same trouble, and reports it.
        return self._found[key]
