"""Fetches a case's buffers after some of its steps, for the Check view's slider."""

from __future__ import annotations

from functools import partial
from typing import Any

from gpuprof.api.jobs import Finished, Job, Stopped
from gpuprof.api.options import Request
from gpuprof.api.stepping import Stepped, check_after
from gpuprof.ui.mailbox import describe_error
from gpuprof.ui.rows import Row
from gpuprof.ui.running import Running
from gpuprof.ui.state import State


class Stepping:
    def __init__(self, state: State, running: Running) -> None:
        self.state = state
        self.running = running

    def ask(self, row: Row, steps: int) -> None:
        """A slider moves faster than a case runs, so only the latest wish waits its turn."""
        is_busy = row.awaited_steps is not None
        row.awaited_steps = steps
        if not is_busy:
            self._start(row, steps)

    def _start(self, row: Row, steps: int) -> None:
        state = self.state
        adapters = list(state.adapter_choices)

        def work(request: Request, job: Job[Any]) -> Stepped:
            return check_after(job, request, adapters, row.result, row.failed_probe, steps)

        setup = state.setup.with_data_of(row.setup) if row.setup else state.setup
        self.running.debug(work, partial(self.ask, row, steps), partial(self._take, row, steps), setup)

    def _take(self, row: Row, steps: int, event: Finished) -> None:
        wanted = row.awaited_steps
        row.awaited_steps = None
        # One step's buffers are kept in all, as they may be large.
        for other in self.state.rows:
            other.stepped = None
        if not isinstance(event.error, Stopped):
            row.stepped = Stepped(steps, trouble=describe_error(event.error)) if event.error else event.value
            if wanted is not None and wanted != steps:
                self.ask(row, wanted)
        self.state.activity_changed.emit()
