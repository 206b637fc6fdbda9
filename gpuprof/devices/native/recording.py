"""Records and submits commands through WebGPU's C interface.

wgpu-py spends several microseconds of Python on each call, which would be most of a small dispatch's wall time.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache
from itertools import repeat, starmap
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from gpuprof.devices.interface import Progress
from gpuprof.devices.native.library import Connection
from gpuprof.devices.native.transfers import Transfer
from gpuprof.plan.model import Schedule

QUERIES_IN_A_SET = 4096
PROGRESS_INTERVAL_S = 0.2
# A shorter chunk is finished sooner than it can be handed to another thread.
PARALLEL_DISPATCHES = 256


@dataclass(frozen=True)
class Group:
    index: int
    # One bind group, or one for each slot of a ring.
    choices: Sequence[Any]
    # For each repeat, the dynamic offsets.
    offsets: np.ndarray[Any, Any] | None = None


@dataclass(frozen=True)
class Table:
    """Rows of bytes: one, or one for each repeat."""

    rows: bytes
    size_bytes: int
    # Of a ring: the buffer of each slot.
    buffers: Sequence[Any] = ()

    @property
    def stride(self) -> int:
        return self.size_bytes if len(self.rows) > self.size_bytes else 0


@dataclass(frozen=True)
class Command:
    """One dispatch, with all the state that it needs."""

    pipeline: Any
    groups: Sequence[Group]
    workgroups: tuple[int, int, int]
    immediates: Table | None = None
    rings: Sequence[Table] = ()
    # A buffer and an offset to read the workgroup counts from.
    counts: tuple[Any, int] | None = None


class Recorded(NamedTuple):
    wall_s: float
    encode_s: float
    # When tracing: the start and the end of each submit's recording.
    spans: list[tuple[float, float]]


@dataclass
class _Stamps:
    """Descriptors of the passes that take timestamps, by the number of a command."""

    # Of the pass that starts with this dispatch, or of an empty one just before this copy or clear.
    opening: dict[int, Any] = field(default_factory=dict)
    # Of an empty pass just after this copy or clear.
    following: dict[int, Any] = field(default_factory=dict)
    # What the descriptors point to.
    alive: list[Any] = field(default_factory=list)


# Adds the commands from one number up to another to an encoder.
_Record = Callable[[Any, int, int], None]
# Of the pass, the row of the args, and the dispatch's number.
_Setter = Callable[[Any, int, int], None]
# A plain tuple unpacks fastest: the pipeline if it changes, the fixed groups, the setters, the dispatch, its arguments.
_Step = tuple[Any, list[tuple[int, Any]], list[_Setter], Any, tuple[Any, ...]]


class Recorder:
    """It sets only the state that differs from the dispatch before."""

    def __init__(self, connection: Connection, cycle: Sequence[Command | Transfer], width: int, repeats: int) -> None:
        """The commands of `cycle` come round and round, and a step is `width` of them."""
        self._connection = connection
        self._ffi, self._lib = connection.ffi, connection.lib
        self._width = width
        self._repeats = repeats
        self._cycle = cycle  # Steps hold only their handles.
        self._transfers = [command if isinstance(command, Transfer) else None for command in cycle]
        self._has_transfers = any(self._transfers)
        self._opening = [self._step(command, position % width, None) for position, command in enumerate(cycle)]
        self._following = [self._step(c, position % width, cycle[position - 1]) for position, c in enumerate(cycle)]

    def _step(self, command: Command | Transfer, position: int, before: Command | Transfer | None) -> _Step:
        if isinstance(command, Transfer):
            return None, [], [], command.function, command.arguments
        previous = before if isinstance(before, Command) else None
        bound = {group.index: group.choices for group in previous.groups} if previous else {}
        fixed = []
        setters = [self._ring_writer(table) for table in command.rings]
        for group in command.groups:
            same = group.index in bound and bound[group.index][0] is group.choices[0]
            if len(group.choices) > 1 or (group.offsets is not None and not (same and position)):
                setters.append(self._group_setter(group))
            elif not same:
                fixed.append((group.index, group.choices[0]._internal))
        if command.immediates:
            setters.append(self._immediates_setter(command.immediates))
        pipeline = None if previous and previous.pipeline is command.pipeline else command.pipeline._internal
        if command.counts is None:
            return pipeline, fixed, setters, self._lib.wgpuComputePassEncoderDispatchWorkgroups, command.workgroups
        buffer, offset = command.counts
        arguments = buffer._internal, offset
        return pipeline, fixed, setters, self._lib.wgpuComputePassEncoderDispatchWorkgroupsIndirect, arguments

    def _ring_writer(self, table: Table) -> _Setter:
        write = self._lib.wgpuQueueWriteBuffer
        queue = self._connection.device.queue._internal
        buffers = [buffer._internal for buffer in table.buffers]
        data = self._ffi.from_buffer(table.rows)
        slots, size, stride = len(buffers), table.size_bytes, table.stride
        return lambda _, row, number: write(queue, buffers[number % slots], 0, data + row * stride, size)

    def _group_setter(self, group: Group) -> _Setter:
        set_group = self._lib.wgpuComputePassEncoderSetBindGroup
        choices = [choice._internal for choice in group.choices]
        index, slots = group.index, len(choices)
        if group.offsets is None:
            null = self._ffi.NULL
            return lambda compute_pass, _, number: set_group(compute_pass, index, choices[number % slots], 0, null)
        width = group.offsets.shape[1]
        offsets = self._ffi.from_buffer("uint32_t[]", group.offsets)
        return lambda compute_pass, row, number: set_group(
            compute_pass, index, choices[number % slots], width, offsets + row * width
        )

    def _immediates_setter(self, table: Table) -> _Setter:
        set_immediates = self._lib.wgpuComputePassEncoderSetImmediates
        data = self._ffi.from_buffer(table.rows)
        size, stride = table.size_bytes, table.stride
        return lambda compute_pass, row, _: set_immediates(compute_pass, 0, data + row * stride, size)

    def run(
        self,
        count: int,
        schedule: Schedule,
        query_sets: Sequence[Any],
        trace: bool,
        progress: Progress,
        closing: Callable[[Any], None] | None = None,
    ) -> Recorded:
        """`closing` is given each pass just before it ends."""
        connection = self._connection
        per_submit = schedule.per_submit or count
        per_pass = 1 if schedule.pass_each or trace else per_submit
        stamps = self._stamps(query_sets, count, 1 if trace else per_submit, per_pass)
        record = self._pass_recorder(per_pass, stamps.opening, closing)
        if self._has_transfers:
            record = self._mixed_recorder(record, stamps)
        create, device, null = self._lib.wgpuDeviceCreateCommandEncoder, connection.device._internal, self._ffi.NULL
        sender = _Sender(connection, schedule, count, progress)
        send = sender.send
        cuts = [(first, min(first + per_submit, count)) for first in range(0, count, per_submit)]
        spans: list[tuple[float, float]] = []
        # A first, empty task starts the helper's thread outside the timed region.
        sent = _helper().submit(lambda: None) if len(cuts) > 1 and not trace and self._is_parallel(schedule) else None
        with connection.errors() as failed:
            started = perf_counter()
            for first, last in cuts:
                recording = perf_counter() - started if trace else 0.0
                encoder = create(device, null)
                record(encoder, first, last)
                if sent:
                    sent.result()
                    sent = _helper().submit(sender.send_guarded, encoder, last)
                elif not send(encoder, last, failed):
                    break
                if trace:
                    spans.append((recording, sender.submitted_at - started))
            if sent:
                sent.result()
            recorded = perf_counter()
            connection.wait()
            done = perf_counter()
        return Recorded(done - started, recorded - started - sender.waited_s, spans)

    def _is_parallel(self, schedule: Schedule) -> bool:
        # A ring's writes must not overtake the submit before them.
        has_rings = any(isinstance(command, Command) and command.rings for command in self._cycle)
        if has_rings or not self._connection.submits_in_parallel:
            return False
        return schedule.inflight > 1 and schedule.per_submit >= PARALLEL_DISPATCHES

    def _pass_recorder(
        self, per_pass: int, descriptors: dict[int, Any], closing: Callable[[Any], None] | None
    ) -> _Record:
        """For dispatches alone. Every name in the loop is looked up here, once."""
        lib, null, begin = self._lib, self._ffi.NULL, self._lib.wgpuCommandEncoderBeginComputePass
        opening, following, period = self._opening, self._following, len(self._cycle)
        width, repeats = self._width, self._repeats
        set_pipeline, set_group = lib.wgpuComputePassEncoderSetPipeline, lib.wgpuComputePassEncoderSetBindGroup
        end_pass, release_pass = lib.wgpuComputePassEncoderEnd, lib.wgpuComputePassEncoderRelease
        # One dispatch that needs no state after the first is the commonest batch of all.
        bare = period == 1 and not any(following[0][:3])

        def record(encoder: Any, first: int, last: int) -> None:
            for start in (first,) if last - first <= per_pass else range(first, last, per_pass):
                compute_pass = begin(encoder, descriptors.get(start, null))
                stop = start + per_pass if start + per_pass < last else last
                steps = opening
                for number in (start,) if bare or per_pass == 1 else range(start, stop):
                    pipeline, fixed, setters, dispatch, arguments = steps[number % period]
                    steps = following
                    if pipeline:
                        set_pipeline(compute_pass, pipeline)
                    for index, group in fixed:
                        set_group(compute_pass, index, group, 0, null)
                    for setter in setters:
                        setter(compute_pass, number // width % repeats, number)
                    dispatch(compute_pass, *arguments)
                if bare and stop - start > 1:
                    deque(starmap(dispatch, repeat((compute_pass, *arguments), stop - start - 1)), maxlen=0)
                if closing:
                    closing(compute_pass)
                end_pass(compute_pass)
                release_pass(compute_pass)

        return record

    def _mixed_recorder(self, record_passes: _Record, stamps: _Stamps) -> _Record:
        """Only a pass can take a timestamp, so an empty one stands beside a copy or a clear that needs one."""
        transfers, period = self._transfers, len(self._cycle)
        # From each position, the dispatches before the next copy or clear.
        ahead = [next(n for n in range(period) if transfers[(start + n) % period]) for start in range(period)]

        def record(encoder: Any, number: int, last: int) -> None:
            while number < last:
                if transfer := transfers[number % period]:
                    if number in stamps.opening:
                        self._empty_pass(encoder, stamps.opening[number])
                    transfer.function(encoder, *transfer.arguments)
                    if number in stamps.following:
                        self._empty_pass(encoder, stamps.following[number])
                    number += 1
                else:
                    stop = min(last, number + ahead[number % period])
                    record_passes(encoder, number, stop)
                    number = stop

        return record

    def _empty_pass(self, encoder: Any, descriptor: Any) -> None:
        compute_pass = self._lib.wgpuCommandEncoderBeginComputePass(encoder, descriptor)
        self._lib.wgpuComputePassEncoderEnd(compute_pass)
        self._lib.wgpuComputePassEncoderRelease(compute_pass)

    def _is_transfer(self, number: int) -> bool:
        return self._transfers[number % len(self._cycle)] is not None

    def _stamps(self, query_sets: Sequence[Any], count: int, span: int, per_pass: int) -> _Stamps:
        """For the start and the end of each `span` commands."""
        new, unused = self._ffi.new, self._lib.WGPU_QUERY_SET_INDEX_UNDEFINED
        stamps = _Stamps()

        def descriptor(query_set: Any, start: int, end: int) -> Any:
            fields = {"querySet": query_set._internal, "beginningOfPassWriteIndex": start, "endOfPassWriteIndex": end}
            stamps.alive.append(new("WGPUPassTimestampWrites *", fields))
            return new("WGPUComputePassDescriptor *", {"timestampWrites": stamps.alive[-1]})

        for pair, first in enumerate(range(0, count, span) if query_sets else ()):
            number, index = divmod(2 * pair, QUERIES_IN_A_SET)
            last = self._last_start(first, min(first + span, count) - 1, per_pass)
            if last == first and not self._is_transfer(first):
                stamps.opening[first] = descriptor(query_sets[number], index, index + 1)
            else:
                stamps.opening[first] = descriptor(query_sets[number], index, unused)
                ends = stamps.following if self._is_transfer(last) else stamps.opening
                ends[last] = descriptor(query_sets[number], unused, index + 1)
        return stamps

    def _last_start(self, first: int, last: int, per_pass: int) -> int:
        """Of these commands, the last if it is a copy or a clear, and else the one that starts the last pass."""
        if per_pass == 1 or self._is_transfer(last):
            return last
        if not self._has_transfers:
            return first
        return next((number for number in range(last, first, -1) if self._is_transfer(number - 1)), first)


@cache
def _helper() -> ThreadPoolExecutor:
    """wgpu does most of its work in `finish`, without the interpreter's lock, so Python can record the next chunk."""
    return ThreadPoolExecutor(1)


class _Sender:
    """Finishes and submits encoders, and waits where the schedule says."""

    def __init__(self, connection: Connection, schedule: Schedule, count: int, progress: Progress) -> None:
        self.connection = connection
        self.inflight = schedule.inflight
        self.count = count
        self.progress = progress
        self.queue = connection.device.queue._internal
        self.null = connection.ffi.NULL
        self.finish = connection.lib.wgpuCommandEncoderFinish
        self.release_encoder = connection.lib.wgpuCommandEncoderRelease
        self.release_commands = connection.lib.wgpuCommandBufferRelease
        self.submit = connection.submit
        self.commands = connection.ffi.new("WGPUCommandBuffer[1]")
        # Each submit's mark, and the commands that are done once it is reached.
        self.unfinished: deque[tuple[Any, int]] = deque()
        self.waited_s = 0.0
        self.submitted_at = 0.0
        self.reported_at = perf_counter()

    def send_guarded(self, encoder: Any, last: int) -> None:
        with self.connection.errors() as failed:
            self.send(encoder, last, failed)

    def send(self, encoder: Any, last: int, failed: Callable[[], object]) -> bool:
        self.commands[0] = commands = self.finish(encoder, self.null)
        self.release_encoder(encoder)
        if failed():
            self.release_commands(commands)
            return False
        submitted = self.submit(self.queue, 1, self.commands)
        self.release_commands(commands)
        self.submitted_at = perf_counter()
        if self.inflight and last < self.count:
            self._throttle(submitted, last)
        return True

    def _throttle(self, submitted: Any, last: int) -> None:
        self.unfinished.append((self.connection.mark(submitted), last))
        if len(self.unfinished) < self.inflight:
            return
        mark, done = self.unfinished.popleft()
        self.connection.wait(mark)
        if self.submitted_at - self.reported_at > PROGRESS_INTERVAL_S:
            self.progress(done / self.count)
            self.reported_at = self.submitted_at
        self.waited_s += perf_counter() - self.submitted_at
