"""The GPU's clock, read through timestamp queries."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpuprof.devices.native import recording

# Metal runs out of query sets at 32. A batch with more submits than these can stamp gets no GPU time.
MAX_QUERY_SETS = 24

_SET_BYTES = 8 * recording.QUERIES_IN_A_SET


class Timer:
    def __init__(self, gpu: Any, period_ns: float, available: bool) -> None:
        self.gpu, self.period_ns, self.available = gpu, period_ns, available
        self._sets: list[Any] = []
        self._buffers: tuple[Any, Any] | None = None
        self._latest = 0
        # The greatest common divisor of every interval seen: a timer may count nanoseconds, yet tick every 32.
        self._step = 0

    @property
    def tick_us(self) -> float:
        return self._step * self.period_ns / 1e3

    def query_sets(self, pairs: int) -> Sequence[Any]:
        needed = -(-2 * pairs // recording.QUERIES_IN_A_SET)
        if not self.available or needed > MAX_QUERY_SETS:
            return ()
        while len(self._sets) < needed:
            self._sets.append(self.gpu.create_query_set(type="timestamp", count=recording.QUERIES_IN_A_SET))
        return self._sets[:needed]

    def read(self, pairs: int) -> tuple[tuple[float, float], ...]:
        """Resolved only now that the work has finished, or Metal may give zeros."""
        if self._buffers is None:
            usages = ("QUERY_RESOLVE | COPY_SRC", "COPY_DST | MAP_READ")
            resolved, staging = (
                self.gpu.create_buffer(size=MAX_QUERY_SETS * _SET_BYTES, usage=usage) for usage in usages
            )
            self._buffers = resolved, staging
        resolved, staging = self._buffers
        encoder = self.gpu.create_command_encoder()
        for number, query_set in enumerate(self.query_sets(pairs)):
            count = min(2 * pairs - number * recording.QUERIES_IN_A_SET, recording.QUERIES_IN_A_SET)
            encoder.resolve_query_set(query_set, 0, count, resolved, number * _SET_BYTES)
        encoder.copy_buffer_to_buffer(resolved, 0, staging, 0, 16 * pairs)
        self.gpu.queue.submit([encoder.finish()])
        return self.spans(recording.read_mapped(self.gpu, staging, 16 * pairs).view("<u8").tolist())

    def spans(self, ticks: Sequence[int]) -> tuple[tuple[float, float], ...]:
        """Nothing, if a stamp is missing, runs backwards or is left over from an earlier batch."""
        starts, ends = ticks[::2], ticks[1::2]
        stale, self._latest = min(ticks) < self._latest, max(ticks)
        if stale or 0 in ticks or any(end < start for start, end in zip(starts, ends, strict=True)):
            return ()
        self._step = math.gcd(self._step, *(tick - ticks[0] for tick in ticks))
        times = (np.array([tick - ticks[0] for tick in ticks]) * self.period_ns / 1e3).tolist()
        return tuple(zip(times[::2], times[1::2], strict=True))
