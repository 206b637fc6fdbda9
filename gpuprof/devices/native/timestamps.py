"""The GPU's clock, read through timestamp queries."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpuprof.devices.native.library import Connection
from gpuprof.devices.native.recording import QUERIES_IN_A_SET

# Metal runs out of query sets at 32. A batch with more submits than these can stamp gets no GPU time.
MAX_QUERY_SETS = 24

# What Metal writes for a stamp that it could not take.
FAILED_STAMP = 2**64 - 1
# The GPU cannot have worked for longer than the host waited. This allows for two clocks, and for coarse ticks.
WALL_FACTOR = 1.05
WALL_SLACK_US = 200.0

_SET_BYTES = 8 * QUERIES_IN_A_SET


class Timer:
    def __init__(self, connection: Connection, available: bool) -> None:
        self.connection = connection
        self.device = connection.device
        self.period_ns = connection.timestamp_period_ns
        self.available = available
        self._sets: list[Any] = []
        self._buffers: tuple[Any, Any] | None = None
        self._latest = 0
        # The greatest common divisor of every interval seen: a timer may count nanoseconds, yet tick every 32.
        self._step = 0

    @property
    def tick_us(self) -> float:
        return self._step * self.period_ns / 1e3

    def query_sets(self, pairs: int) -> Sequence[Any]:
        needed = -(-2 * pairs // QUERIES_IN_A_SET)
        if not self.available or needed > MAX_QUERY_SETS:
            return ()
        while len(self._sets) < needed:
            self._sets.append(self.device.create_query_set(type="timestamp", count=QUERIES_IN_A_SET))
        return self._sets[:needed]

    def read(self, pairs: int, wall_us: float) -> tuple[tuple[float, float], ...]:
        """Resolved only now that the work has finished, or Metal may give zeros."""
        if self._buffers is None:
            usages = ("QUERY_RESOLVE | COPY_SRC", "COPY_DST | MAP_READ")
            resolved, staging = (
                self.device.create_buffer(size=MAX_QUERY_SETS * _SET_BYTES, usage=usage) for usage in usages
            )
            self._buffers = resolved, staging
        resolved, staging = self._buffers
        encoder = self.device.create_command_encoder()
        for number, query_set in enumerate(self.query_sets(pairs)):
            count = min(2 * pairs - number * QUERIES_IN_A_SET, QUERIES_IN_A_SET)
            encoder.resolve_query_set(query_set, 0, count, resolved, number * _SET_BYTES)
        encoder.copy_buffer_to_buffer(resolved, 0, staging, 0, 16 * pairs)
        self.device.queue.submit([encoder.finish()])
        return self.spans(self.connection.read_mapped(staging, 16 * pairs).view("<u8").tolist(), wall_us)

    def spans(self, ticks: Sequence[int], wall_us: float) -> tuple[tuple[float, float], ...]:
        """Nothing, if a stamp is missing, runs backwards, is left over from an earlier batch, or cannot be true."""
        if 0 in ticks or FAILED_STAMP in ticks:
            return ()
        stale = min(ticks) < self._latest
        self._latest = max(ticks)
        backwards = any(end < start for start, end in zip(ticks[::2], ticks[1::2], strict=True))
        too_long = (max(ticks) - min(ticks)) * self.period_ns / 1e3 > WALL_FACTOR * wall_us + WALL_SLACK_US
        if stale or backwards or too_long:
            return ()
        self._step = math.gcd(self._step, *(tick - ticks[0] for tick in ticks))
        times = (np.array([tick - ticks[0] for tick in ticks]) * self.period_ns / 1e3).tolist()
        return tuple(zip(times[::2], times[1::2], strict=True))
