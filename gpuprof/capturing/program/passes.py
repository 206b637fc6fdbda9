"""Gives each dispatch a pass of its own, as only a pass can be timed, and only between passes can buffers be copied."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from gpuprof.capturing.program.log import Log, Watched
from gpuprof.capturing.program.notes import UNSEEN, BindGroup, Bound, describe_buffer, noted
from gpuprof.capturing.program.snapshots import Snapshot
from gpuprof.capturing.program.timer import Stamp

BEGINNING = "beginning_of_pass_write_index"
END = "end_of_pass_write_index"
# The methods of a compute pass that `SplitPass` stands in for.
PASS_METHODS = (
    "set_pipeline", "set_bind_group", "set_immediates", "dispatch_workgroups", "dispatch_workgroups_indirect", "end",
    "push_debug_group", "pop_debug_group", "insert_debug_marker", "_write_timestamp",
    "_begin_pipeline_statistics_query", "_end_pipeline_statistics_query",
)  # fmt: skip


@dataclass
class Encoded:
    """What one command encoder holds."""

    log: Log
    owner: Watched
    commands: list[dict[str, Any]] = field(default_factory=list)
    stamps: list[Stamp] = field(default_factory=list)
    snapshots: list[Snapshot] = field(default_factory=list)
    scopes: list[str] = field(default_factory=list)
    passes: int = 0


def _only(writes: Mapping[str, Any] | None, key: str) -> dict[str, Any] | None:
    return {"query_set": writes["query_set"], key: writes[key]} if writes and writes.get(key) is not None else None


def begin_split(encoder: Any, encoded: Encoded, label: str = "", timestamp_writes: Any = None) -> Any:
    """The program's pass is ended at once, and stands for a `SplitPass`. Its own timestamps still go round it all."""
    shell = encoder.begin_compute_pass(label=label, timestamp_writes=_only(timestamp_writes, BEGINNING))
    shell.end()
    encoded.passes += 1
    split = SplitPass(encoder, encoded, label, _only(timestamp_writes, END))
    # On the object, so that a pass which is open when the capture ends still works.
    for name in PASS_METHODS:
        setattr(shell, name, getattr(split, name))
    return shell


class SplitPass:
    """Its methods have the library's names and arguments."""

    def __init__(self, encoder: Any, encoded: Encoded, label: str, ending: Mapping[str, Any] | None) -> None:
        self._encoder = encoder
        self._encoded = encoded
        self._label = label
        self._ending = ending
        self._scopes = [label]
        self._pipeline: Any = None
        self._groups: dict[int, tuple[Any, list[int]]] = {}
        self._immediates = bytearray()
        # Statistics cannot span passes, so while they are gathered this one stays open.
        self._counted: Any = None

    def set_pipeline(self, pipeline: Any) -> None:
        self._pipeline = pipeline

    def set_bind_group(
        self,
        index: int,
        bind_group: Any,
        dynamic_offsets_data: Sequence[int] = (),
        dynamic_offsets_data_start: int | None = None,
        dynamic_offsets_data_length: int | None = None,
    ) -> None:
        offsets = list(dynamic_offsets_data)[dynamic_offsets_data_start:][:dynamic_offsets_data_length]
        self._groups[int(index)] = bind_group, [int(offset) for offset in offsets]

    def set_immediates(self, range_offset: int, data: Any, data_offset: int = 0, data_size: int | None = None) -> None:
        given = memoryview(data).tobytes()[data_offset:][:data_size]
        self._immediates = self._immediates.ljust(range_offset + len(given), b"\0")
        self._immediates[range_offset : range_offset + len(given)] = given

    def push_debug_group(self, group_label: str) -> None:
        self._scopes.append(group_label)

    def pop_debug_group(self) -> None:
        del self._scopes[-1:]

    def insert_debug_marker(self, marker_label: str) -> None:
        """It changes no result."""

    def dispatch_workgroups(
        self, workgroup_count_x: int, workgroup_count_y: int = 1, workgroup_count_z: int = 1
    ) -> None:
        counts = workgroup_count_x, workgroup_count_y, workgroup_count_z
        self._dispatch(tuple(map(int, counts)), [], lambda real: real.dispatch_workgroups(*counts))

    def dispatch_workgroups_indirect(self, indirect_buffer: Any, indirect_offset: int) -> None:
        counts = replace(describe_buffer(indirect_buffer, indirect_offset, 12), group=-1, writable=False)
        self._dispatch((), [counts], lambda real: real.dispatch_workgroups_indirect(indirect_buffer, indirect_offset))

    def end(self) -> None:
        if self._ending:
            with self._own_pass(self._ending):
                pass

    def _write_timestamp(self, query_set: Any, query_index: int) -> None:
        with self._own_pass() as real:
            real._write_timestamp(query_set, query_index)

    def _begin_pipeline_statistics_query(self, query_set: Any, query_index: int) -> None:
        self._counted = self._begin(None)
        self._counted._begin_pipeline_statistics_query(query_set, query_index)

    def _end_pipeline_statistics_query(self) -> None:
        self._counted._end_pipeline_statistics_query()
        self._counted.end()
        self._counted = None

    def _begin(self, writes: Mapping[str, Any] | None) -> Any:
        with self._encoded.log.working():
            return self._encoder.begin_compute_pass(label=self._label, timestamp_writes=writes)

    @contextmanager
    def _own_pass(self, writes: Mapping[str, Any] | None = None) -> Iterator[Any]:
        if self._counted:
            yield self._counted
            return
        real = self._begin(writes)
        try:
            yield real
        finally:
            real.end()

    def _used_immediates(self) -> bytes:
        """An earlier pipeline may have had more than this one's layout allows."""
        facts = noted(self._pipeline)
        return bytes(self._immediates[: facts.layout.immediate_bytes if facts and facts.layout else None])

    def _run(self, call: Callable[[Any], None], writes: Mapping[str, Any] | None = None) -> None:
        with self._own_pass(writes) as real:
            if self._pipeline:
                real.set_pipeline(self._pipeline)
            for index, (group, offsets) in self._groups.items():
                real.set_bind_group(index, group, offsets)
            if immediates := self._used_immediates():
                real.set_immediates(0, immediates, 0, len(immediates))
            call(real)

    def _described_groups(self) -> Iterator[tuple[int, BindGroup, list[int]]]:
        for index, (group, offsets) in sorted(self._groups.items()):
            facts = noted(group)
            # Without its offsets, what a trial run wrote could not be put back.
            is_known = facts and len(facts.dynamic) == len(offsets)
            yield index, facts if is_known else BindGroup((UNSEEN,)), offsets

    def _bound(self, counts: Sequence[Bound]) -> list[Bound]:
        parts = []
        for index, group, offsets in self._described_groups():
            more = dict(zip(group.dynamic, offsets, strict=False))
            parts += [replace(p, group=index, offset=p.offset + more.get(p.binding, 0)) for p in group.bound]
        return [*parts, *counts]

    def _dispatch(self, workgroups: tuple[int, ...], counts: Sequence[Bound], call: Callable[[Any], None]) -> None:
        encoded = self._encoded
        log = encoded.log
        owner = encoded.owner
        started = time.perf_counter()
        with log.working():
            sizes = tuple(
                (index, part.binding, "{} {}x{}x{}".format(*part.texels) if part.texels else str(part.size or ""))
                for index, group, _ in self._described_groups()
                for part in group.bound
            )
            pipeline = noted(self._pipeline)
            shape = log.shape(owner, pipeline, workgroups, sizes)
            number = log.next_dispatch()
            stamp = None
            if self._counted:
                log.refuse(number, "statistics")
            else:
                if snapshot := log.snapshots.claim(owner.device, number, shape, partial(self._bound, counts)):
                    snapshot.take(self._encoder, partial(self._run, call), self._used_immediates())
                    encoded.snapshots.append(snapshot)
                stamp = owner.timer.take(number) if owner.timer else None
            self._run(call, stamp.writes if stamp else None)
            if stamp:
                encoded.stamps.append(stamp)
            label = log.text(pipeline.label if pipeline else getattr(self._pipeline, "label", ""))
            scope = log.text(" / ".join(str(name) for name in (*encoded.scopes, *self._scopes) if name))
            command = {"type": "dispatch", "number": number, "shape": shape, "label": label, "scope": scope}
            encoded.commands.append(command)
            log.hooks_s += time.perf_counter() - started
