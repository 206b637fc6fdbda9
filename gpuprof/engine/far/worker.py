"""A station's worker, for single calls. What is timed goes to the station as a whole job: see `run`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from gpuprof.engine.far.connection import LinkLost
from gpuprof.engine.far.link import Link
from gpuprof.engine.far.messages import Relay
from gpuprof.engine.supervisor import Caller, Worker
from gpuprof.plan.places import Place
from gpuprof.report.adapter import Adapter
from gpuprof.worker import messages
from gpuprof.worker.compiling import Compiled

R = TypeVar("R")


def ordered(link: Link, order: Callable[[], R]) -> R:
    """A link may have died unnoticed while it was idle, as when a laptop slept, so an old one gets a second try."""
    was_open = link.is_open
    try:
        return order()
    except LinkLost:
        if not was_open:
            raise
    return order()


class FarWorker(Worker):
    def __init__(self, choice: str, link: Link) -> None:
        super().__init__(choice)
        self._place = Place.of(choice)
        self._link = link
        self._is_in_this_job = False

    @property
    def is_running(self) -> bool:
        """A job that has not used this machine must not wait for it."""
        return self._is_in_this_job and self._link.is_open

    def refresh(self) -> None:
        self._is_in_this_job = False
        if not self._link.is_open:
            self.close()
            self.unavailable = None

    def call(self, caller: Caller, timeout_s: float, call: messages.Call[R]) -> R:
        self._is_in_this_job = True
        asked: Any = call
        if hasattr(asked, "case"):
            asked = msgspec.structs.replace(asked, case=self._link.sent([asked.case.read(whole=True)])[0])
        relay = Relay(self._place.adapter, timeout_s, asked)
        answer: Any = ordered(self._link, lambda: self._link.order(caller, relay, call.answer_type()))
        if isinstance(answer, Adapter):
            answer = replace(answer, machine=self._place.host)
        elif isinstance(answer, Compiled):
            answer = self._confined(answer)
        elif isinstance(call, messages.ListAdapters):
            answer = [replace(adapter, machine=self._place.host) for adapter in answer]
        found: R = answer
        return found

    def _confined(self, compiled: Compiled) -> Compiled:
        """The window opens the files that it names."""
        permits = self._link.lender.permits
        return replace(compiled, texts={path: text for path, text in compiled.texts.items() if permits(Path(path))})
