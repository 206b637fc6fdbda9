"""A pair of timestamps for each dispatch."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from gpuprof.capturing.program.notes import COPY_SRC, QUERY_RESOLVE

QUERIES_IN_A_SET = 4096
# Metal writes the second for a stamp that it could not take.
_UNWRITTEN = (0, 2**64 - 1)


@dataclass(frozen=True)
class Stamp:
    number: int
    query_set: Any
    index: int

    @property
    def writes(self) -> dict[str, Any]:
        return {
            "query_set": self.query_set,
            "beginning_of_pass_write_index": self.index,
            "end_of_pass_write_index": self.index + 1,
        }


class Timer:
    def __init__(self, api: ModuleType, device: Any) -> None:
        self.device = device
        # Submitted, and not yet read.
        self.due: list[Stamp] = []
        self._set: Any = None
        self._used = QUERIES_IN_A_SET
        self._zero = 0
        # wgpu gives raw ticks, and Dawn nanoseconds.
        period = getattr(api.lib, "wgpuQueueGetTimestampPeriod", None)
        self._tick_us = (period(device.queue._internal) if period else 1.0) / 1e3

    def take(self, number: int) -> Stamp:
        if self._used == QUERIES_IN_A_SET:
            self._set = self.device.create_query_set(type="timestamp", count=QUERIES_IN_A_SET)
            self._used = 0
        self._used += 2
        return Stamp(number, self._set, self._used - 2)

    def read(self) -> list[tuple[int, float, float]]:
        """The number, start and end of those that are due. It waits for them."""
        due = sorted(self.due, key=lambda stamp: stamp.number)
        self.due = []
        if not due:
            return []
        # Resolving a query that was never submitted can hang, so each unbroken run is resolved apart.
        places = itertools.groupby(enumerate(due), lambda pair: (id(pair[1].query_set), pair[1].index - 2 * pair[0]))
        runs = [[stamp for _, stamp in run] for _, run in places]
        ticks = self._resolve(runs)
        spans = []
        for stamp, (start, end) in zip(due, zip(ticks[::2], ticks[1::2], strict=True), strict=True):
            if start not in _UNWRITTEN and end not in _UNWRITTEN:
                self._zero = self._zero or start
                spans.append((stamp.number, self._in_us(start), self._in_us(end)))
        return spans

    def _in_us(self, tick: int) -> float:
        return round((tick - self._zero) * self._tick_us, 3)

    def _resolve(self, runs: list[list[Stamp]]) -> list[int]:
        device = self.device
        # Metal may give zeros for work that has not finished.
        device.queue.on_submitted_work_done_sync()
        sizes = [16 * len(run) for run in runs]
        starts = list(itertools.accumulate((-(-size // 256) * 256 for size in sizes), initial=0))
        resolved = device.create_buffer(size=starts[-1], usage=QUERY_RESOLVE | COPY_SRC)
        encoder = device.create_command_encoder()
        for run, start in zip(runs, starts, strict=False):
            encoder.resolve_query_set(run[0].query_set, run[0].index, 2 * len(run), resolved, start)
        device.queue.submit([encoder.finish()])
        data = device.queue.read_buffer(resolved)
        resolved.destroy()
        return [
            tick for start, size in zip(starts, sizes, strict=False) for tick in data[start : start + size].cast("Q")
        ]
