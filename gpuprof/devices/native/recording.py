"""Every use of wgpu-py's private C interface. tests/engine/test_native.py fails loudly when wgpu changes it.

wgpu-py spends several microseconds of Python on each call, which would be most of a small dispatch's wall time.
"""

from __future__ import annotations

import logging
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import repeat, starmap
from time import perf_counter
from typing import Any

import numpy as np
import wgpu
from wgpu.backends.wgpu_native import _api, _helpers, extras
from wgpu.backends.wgpu_native._ffi import ffi, lib

from gpuprof.devices.interface import Progress
from gpuprof.plan.model import Schedule

QUERIES_IN_A_SET = 4096
PROGRESS_INTERVAL_S = 0.2
# A shorter chunk is finished sooner than it can be handed to another thread.
PARALLEL_DISPATCHES = 256

# What wgpu has to say is for the worker's log. Its `sys.stderr` reaches the user.
wgpu.logger.addHandler(logging.StreamHandler(sys.__stderr__))
wgpu.logger.propagate = False

_finish, _release_encoder = lib.wgpuCommandEncoderFinish, lib.wgpuCommandEncoderRelease
_submit, _release_commands = lib.wgpuQueueSubmitForIndex, lib.wgpuCommandBufferRelease


def enumerate_adapters(with_opengl: bool) -> list[Any]:
    """Starting OpenGL takes a large part of a second. Changing back ends means replacing wgpu-py's one instance."""
    _helpers._the_instance = None
    extras.set_instance_extras(backends=["All" if with_opengl else "Primary"])
    return list(wgpu.gpu.enumerate_adapters_sync())


def timestamp_period_ns(device: Any) -> float:
    """Timestamps are raw ticks, and wgpu-py never applies this."""
    return float(lib.wgpuQueueGetTimestampPeriod(device.queue._internal))


def wait(device: Any) -> None:
    lib.wgpuDevicePoll(device._internal, True, ffi.NULL)


_MAP_RESULTS: list[int] = []


@ffi.callback("void(WGPUMapAsyncStatus, WGPUStringView, void *, void *)")  # type: ignore[untyped-decorator]
def _on_mapped(status: int, *_: Any) -> None:
    _MAP_RESULTS.append(status)


def read_mapped(device: Any, buffer: Any, size_bytes: int) -> np.ndarray[Any, Any]:
    """Map, copy and unmap on this thread. wgpu-py's way wakes a polling thread, which would run on into a sample."""
    info = {"mode": lib.WGPUCallbackMode_AllowProcessEvents, "callback": _on_mapped}
    with _errors():
        lib.wgpuBufferMapAsync(
            buffer._internal, wgpu.MapMode.READ, 0, size_bytes, ffi.new("WGPUBufferMapCallbackInfo *", info)[0]
        )
        while not _MAP_RESULTS:
            wait(device)
    if _MAP_RESULTS.pop() != lib.WGPUMapAsyncStatus_Success:
        raise wgpu.GPUInternalError("a buffer could not be read back; the device may have been lost")
    data = ffi.buffer(lib.wgpuBufferGetConstMappedRange(buffer._internal, 0, size_bytes), size_bytes)
    copy = np.frombuffer(data, np.uint8).copy()
    lib.wgpuBufferUnmap(buffer._internal)
    return copy


def create_module(device: Any, code: str, runtime_checks: bool) -> Any:
    if runtime_checks:
        return device.create_shader_module(code=code)
    text = code.encode()
    source = ffi.new("WGPUShaderSourceWGSL *")
    source.chain.sType = lib.WGPUSType_ShaderSourceWGSL
    characters = ffi.from_buffer(text)
    source.code.data, source.code.length = characters, len(text)
    descriptor = ffi.new("WGPUShaderModuleDescriptor *", {"nextInChain": ffi.cast("WGPUChainedStruct *", source)})
    return _api.GPUShaderModule(
        "", _api.libf.wgpuDeviceCreateShaderModuleTrusted(device._internal, descriptor, 0), device
    )


@contextmanager
def _errors() -> Iterator[Any]:
    """Yields the slot into which wgpu puts an error. Submitting what failed to record would abort the process."""
    _api.error_handler.capture("gpuprof")
    try:
        yield _api.error_handler._get_proxy_stack()[-1]
    finally:
        error = _api.error_handler.release("gpuprof")
    if error:
        raise wgpu.GPUValidationError(error[1])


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


@dataclass(frozen=True)
class Command:
    """One dispatch, with all the state that it needs."""

    pipeline: Any
    groups: Sequence[Group]
    workgroups: tuple[int, int, int]
    immediates: Table | None = None
    rings: Sequence[Table] = ()


class Parking:
    """Keeps the encoders that have recorded many passes away from other cases.

    wgpu reuses encoders, and resetting one costs time for each pass that it has ever held. On an H200, a submit of one
    dispatch went from 30 µs to 80 µs once `pass-each` had run. The free encoders are a stack, so taking the top few
    just after such a run sets them aside, and putting them back just before the next returns them to it.
    """

    DEPTH = 4

    def __init__(self, device: Any) -> None:
        self._device = device
        self._held: list[Any] = []

    @contextmanager
    def lent(self) -> Iterator[None]:
        while self._held:
            lib.wgpuCommandEncoderRelease(self._held.pop())
        try:
            yield
        finally:
            self._held = [
                lib.wgpuDeviceCreateCommandEncoder(self._device._internal, ffi.NULL) for _ in range(self.DEPTH)
            ]


_Setter = Callable[[Any, int, int], None]


class Recorder:
    """Records and submits dispatches, setting only the state that differs from the dispatch before."""

    def __init__(self, device: Any, commands: Sequence[Command], repeats: int, indirect: Any) -> None:
        self._device, self._queue, self._repeats = device._internal, device.queue._internal, repeats
        self._alive, self._has_rings = (device, commands, indirect), any(command.rings for command in commands)
        self._opening = [self._compile(command, position, indirect, None) for position, command in enumerate(commands)]
        self._following = [self._compile(c, i, indirect, commands[i - 1]) for i, c in enumerate(commands)]

    def _compile(self, command: Command, position: int, indirect: Any, previous: Command | None) -> tuple[Any, ...]:
        bound = {group.index: group.choices for group in previous.groups} if previous else {}
        fixed, setters = [], [self._ring_writer(table) for table in command.rings]
        for group in command.groups:
            same = group.index in bound and bound[group.index][0] is group.choices[0]
            if len(group.choices) > 1 or (group.offsets is not None and not (same and position)):
                setters.append(_group_setter(group))
            elif not same:
                fixed.append((group.index, group.choices[0]._internal))
        if command.immediates:
            setters.append(_immediates_setter(command.immediates))
        pipeline = None if previous and previous.pipeline is command.pipeline else command.pipeline._internal
        if indirect is None:
            return pipeline, fixed, setters, lib.wgpuComputePassEncoderDispatchWorkgroups, command.workgroups
        return (
            pipeline,
            fixed,
            setters,
            lib.wgpuComputePassEncoderDispatchWorkgroupsIndirect,
            (indirect._internal, 12 * position),
        )

    def _ring_writer(self, table: Table) -> _Setter:
        write, queue, size = lib.wgpuQueueWriteBuffer, self._queue, table.size_bytes
        buffers, data = [buffer._internal for buffer in table.buffers], ffi.from_buffer(table.rows)
        stride, slots = size if len(table.rows) > size else 0, len(buffers)
        return lambda _, row, number: write(queue, buffers[number % slots], 0, data + row * stride, size)

    def run(
        self, count: int, schedule: Schedule, query_sets: Sequence[Any], trace: bool, progress: Progress
    ) -> tuple[float, float, list[tuple[float, float]]]:
        """Returns wall and encode time in seconds, and when each submit was recorded if tracing."""
        per_submit = schedule.per_submit or count
        per_pass = 1 if schedule.pass_each or trace else per_submit
        descriptors, _alive = _stamp_descriptors(query_sets, count, per_submit, per_pass, trace)
        record, sender = (
            self._encoder_maker(per_pass, descriptors),
            _Sender(self._device, self._queue, schedule, count, progress),
        )
        cuts = [(first, min(first + per_submit, count)) for first in range(0, count, per_submit)]
        # A ring's writes must not overtake the submit before them.
        in_parallel = (
            schedule.inflight > 1
            and len(cuts) > 1
            and per_submit >= PARALLEL_DISPATCHES
            and not (trace or self._has_rings)
        )
        spans: list[tuple[float, float]] = []
        # A first, empty task starts the helper's thread outside the timed region.
        send, sent = sender.send, _helper().submit(lambda: None) if in_parallel else None
        with _errors() as slot:
            started = perf_counter()
            for first, last in cuts:
                recording = perf_counter() - started if trace else 0.0
                encoder = record(first, last)
                if sent:
                    sent.result()
                    sent = _helper().submit(sender.send_guarded, encoder, last)
                elif not send(encoder, last, slot):
                    break
                if trace:
                    spans.append((recording, sender.submitted_at - started))
            if sent:
                sent.result()
            recorded = perf_counter()
            lib.wgpuDevicePoll(self._device, True, ffi.NULL)
            done = perf_counter()
        return done - started, recorded - started - sender.waited_s, spans

    def _encoder_maker(self, per_pass: int, descriptors: dict[int, Any]) -> Callable[[int, int], Any]:
        """Every name in the loop is looked up here, once."""
        device, null = self._device, ffi.NULL
        opening, following, width, repeats = self._opening, self._following, len(self._opening), self._repeats
        create, begin = lib.wgpuDeviceCreateCommandEncoder, lib.wgpuCommandEncoderBeginComputePass
        set_pipeline, set_group = lib.wgpuComputePassEncoderSetPipeline, lib.wgpuComputePassEncoderSetBindGroup
        end_pass, release_pass = lib.wgpuComputePassEncoderEnd, lib.wgpuComputePassEncoderRelease
        # One dispatch that needs no state after the first is the commonest batch of all.
        bare = width == 1 and not any(following[0][:3])

        def record(first: int, last: int) -> Any:
            encoder = create(device, null)
            for start in (first,) if last - first <= per_pass else range(first, last, per_pass):
                compute_pass = begin(encoder, descriptors.get(start, null))
                stop, table = start + per_pass if start + per_pass < last else last, opening
                for number in (start,) if bare or per_pass == 1 else range(start, stop):
                    pipeline, fixed, setters, dispatch, arguments = table[number % width]
                    table = following
                    if pipeline:
                        set_pipeline(compute_pass, pipeline)
                    for index, group in fixed:
                        set_group(compute_pass, index, group, 0, null)
                    for setter in setters:
                        setter(compute_pass, number // width % repeats, number)
                    dispatch(compute_pass, *arguments)
                if bare and stop - start > 1:
                    deque(starmap(dispatch, repeat((compute_pass, *arguments), stop - start - 1)), maxlen=0)
                end_pass(compute_pass)
                release_pass(compute_pass)
            return encoder

        return record


@cache
def _helper() -> ThreadPoolExecutor:
    """wgpu does most of its work in `finish`, without the interpreter's lock, so Python can record the next chunk."""
    return ThreadPoolExecutor(1)


class _Sender:
    """Finishes and submits encoders, and waits where the schedule says."""

    def __init__(self, device: Any, queue: Any, schedule: Schedule, count: int, progress: Progress) -> None:
        self.device, self.queue, self.inflight, self.count, self.progress = (
            device,
            queue,
            schedule.inflight,
            count,
            progress,
        )
        self.commands, self.awaited = ffi.new("WGPUCommandBuffer[1]"), ffi.new("WGPUSubmissionIndex *")
        self.unfinished: deque[tuple[int, int]] = deque()
        self.waited_s, self.submitted_at, self.reported_at = 0.0, 0.0, perf_counter()

    def send_guarded(self, encoder: Any, last: int) -> None:
        with _errors() as slot:  # Each thread has its own.
            self.send(encoder, last, slot)

    def send(self, encoder: Any, last: int, slot: Any) -> bool:
        self.commands[0] = commands = _finish(encoder, ffi.NULL)
        _release_encoder(encoder)
        index = None if slot.message else _submit(self.queue, 1, self.commands)
        _release_commands(commands)
        self.submitted_at = paused = perf_counter()
        if self.inflight and index is not None and last < self.count:
            self.unfinished.append((index, last))
            if len(self.unfinished) >= self.inflight:
                self.awaited[0], done = self.unfinished.popleft()
                lib.wgpuDevicePoll(self.device, True, self.awaited)
                if paused - self.reported_at > PROGRESS_INTERVAL_S:
                    self.progress(done / self.count)
                    self.reported_at = paused
                self.waited_s += perf_counter() - paused
        return index is not None


def _group_setter(group: Group) -> _Setter:
    set_group, index = lib.wgpuComputePassEncoderSetBindGroup, group.index
    choices, slots = [choice._internal for choice in group.choices], len(group.choices)
    if group.offsets is None:
        null = ffi.NULL
        return lambda compute_pass, _, number: set_group(compute_pass, index, choices[number % slots], 0, null)
    width, offsets = group.offsets.shape[1], ffi.from_buffer("uint32_t[]", group.offsets)
    return lambda compute_pass, row, number: set_group(
        compute_pass, index, choices[number % slots], width, offsets + row * width
    )


def _immediates_setter(table: Table) -> _Setter:
    set_immediates, size, data = lib.wgpuComputePassEncoderSetImmediates, table.size_bytes, ffi.from_buffer(table.rows)
    stride = size if len(table.rows) > size else 0
    return lambda compute_pass, row, _: set_immediates(compute_pass, 0, data + row * stride, size)


def _stamp_descriptors(
    query_sets: Sequence[Any], count: int, per_submit: int, per_pass: int, trace: bool
) -> tuple[dict[int, Any], list[Any]]:
    """Pass descriptors, by the number of the pass's first dispatch, that stamp each submit's start and end."""
    writes: dict[int, Any] = {}
    span, unused = 1 if trace else per_submit, lib.WGPU_QUERY_SET_INDEX_UNDEFINED
    for pair, first in enumerate(range(0, count, span) if query_sets else ()):
        number, index = divmod(2 * pair, QUERIES_IN_A_SET)
        last = range(first, min(first + span, count), per_pass)[-1]
        for start in {first, last}:
            stamps = writes[start] = ffi.new("WGPUPassTimestampWrites *")
            stamps.querySet = query_sets[number]._internal
            stamps.beginningOfPassWriteIndex = index if start == first else unused
            stamps.endOfPassWriteIndex = index + 1 if start == last else unused
    descriptors = {start: ffi.new("WGPUComputePassDescriptor *", {"timestampWrites": w}) for start, w in writes.items()}
    return descriptors, list(writes.values())
