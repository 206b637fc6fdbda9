"""The state of one capture of a Python program: its devices, its numbering, and the events that it has yet to write."""

from __future__ import annotations

import itertools
import threading
import time
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from gpuprof.capturing.program.notes import Pipeline, can_time
from gpuprof.capturing.program.patching import unseen
from gpuprof.capturing.program.snapshots import Snapshots
from gpuprof.capturing.program.timer import Timer
from gpuprof.capturing.spool import Spool

REALM = 1


def now_us() -> float:
    return round(time.perf_counter() * 1e6, 1)


@dataclass(frozen=True)
class Watched:
    id: int
    device: Any
    timer: Timer | None


class Log:
    def __init__(self, spool: Spool, config: Mapping[str, Any]) -> None:
        self.spool = spool
        self.snapshots = Snapshots(config, self.refuse)
        self.next_dispatch = itertools.count(1).__next__
        # Spent in the hooks since the last submit.
        self.hooks_s = 0.0
        # By the identity of the library's object.
        self.devices: dict[int, Watched] = {}
        self._label_characters = config["labelCharacters"]
        self._numbers: dict[Hashable, int] = {}
        self._next_id = itertools.count(1).__next__
        self._events: list[dict[str, Any]] = []
        self._lock = threading.RLock()

    @contextmanager
    def working(self) -> Iterator[None]:
        with self._lock, unseen():
            yield

    def text(self, value: object) -> str:
        return str(value or "")[: self._label_characters].encode(errors="replace").decode()

    def record(self, type_: str, **facts: Any) -> None:
        with self._lock:
            self._events.append({"type": type_, **facts})

    def refuse(self, number: int, obstacle: str) -> None:
        self.record("unsaved", number=number, obstacle=obstacle)

    def write(self) -> None:
        with self._lock:
            if self._events:
                self.spool.add(REALM, self._events)
            self._events = []

    def watched(self, api: ModuleType, device: Any) -> Watched:
        with self._lock:
            if id(device) not in self.devices:
                timer = Timer(api, device) if can_time(device) else None
                self.devices[id(device)] = Watched(self._next_id(), device, timer)
                library = "Dawn" if "dawn" in api.__name__ else "wgpu"
                adapter = self.text(f"{device.adapter.info['device']} ({library})")
                self.record("device", id=self.devices[id(device)].id, adapter=adapter)
            return self.devices[id(device)]

    def _intern(self, key: Hashable) -> tuple[int, bool]:
        """Equal things get one number. Also whether it is new."""
        with self._lock:
            is_new = key not in self._numbers
            if is_new:
                self._numbers[key] = self._next_id()
            return self._numbers[key], is_new

    def pipeline(self, owner: Watched, facts: Pipeline, made_at_us: float | None = None) -> int:
        """One that was made before the capture is recorded at its first use."""
        number, is_new = self._intern((owner.id, facts.code, facts.entry, facts.constants))
        if is_new or made_at_us:
            self.record(
                "pipeline",
                id=number,
                at_us=made_at_us or 0,
                until_us=now_us() if made_at_us else 0,
                label=self.text(facts.label),
                module=0 if facts.code is None else self._module(facts.code),
                entry=facts.entry,
                constants=dict(facts.constants),
            )
        return number

    def _module(self, code: str) -> int:
        number, is_new = self._intern(code)
        if is_new:
            self.record("module", id=number, code=code)
        return number

    def shape(self, owner: Watched, facts: Pipeline | None, workgroups: tuple[int, ...], sizes: Hashable) -> int:
        pipeline = self.pipeline(owner, facts) if facts else 0
        number, is_new = self._intern(("shape", owner.id, pipeline, workgroups, sizes))
        if is_new:
            self.record("shape", id=number, device=owner.id, pipeline=pipeline, workgroups=workgroups, sizes=sizes)
        return number
