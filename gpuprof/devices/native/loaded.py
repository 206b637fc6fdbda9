"""A plan on the wgpu device."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np
import wgpu

from gpuprof.devices.interface import Content, Progress, Timing
from gpuprof.devices.native import recording
from gpuprof.devices.native.resources import Resources, Ring
from gpuprof.devices.native.timestamps import Timer
from gpuprof.errors import Unsupported
from gpuprof.plan.model import Args, Binding, Plan, Resource, Schedule
from gpuprof.wgsl.types import round_up

# With one slot there would be nothing to rotate.
FEWEST_RING_SLOTS = 2


class LoadedPlan:
    def __init__(
        self,
        gpu: Any,
        resources: Resources,
        timer: Timer,
        plan: Plan,
        pipelines: Sequence[tuple[Any, Sequence[Any]]],
        contents: Mapping[str, Content],
    ) -> None:
        self.gpu, self.resources, self.timer, self.plan, self.pipelines = gpu, resources, timer, plan, pipelines
        self.args = {args.name: args for args in plan.args}
        self.items: dict[str, Any] = {}
        # What each resource that a run changes is restored from; None for a buffer of zeros.
        self.originals: dict[str, Any] = {}
        self.rings = {args.name: Ring(resources, args.size_bytes) for args in plan.args if args.mode == "ring"}
        self.strides: dict[str, int] = {}
        for resource in plan.resources:
            self._add(resource, contents.get(resource.name))
        for args in plan.args:
            if args.mode in ("constant", "dynamic"):
                self._add_table(args)
        counts = np.array([dispatch.workgroups for dispatch in plan.dispatches], "<u4")
        self.indirect = (
            resources.buffer(counts.nbytes, counts, "INDIRECT | COPY_DST") if plan.schedule.indirect else None
        )
        self.slots = 0
        self._recorder: recording.Recorder | None = None

    def _add(self, resource: Resource, content: Content | None) -> None:
        name = resource.name
        if resource.kind == "sampler":
            filters = dict.fromkeys(("mag_filter", "min_filter"), resource.filter)
            self.items[name] = self.gpu.create_sampler(
                address_mode_u=resource.address, address_mode_v=resource.address, **filters
            )
            return
        uses = [
            binding for pipeline in self.plan.pipelines for binding in pipeline.bindings if binding.resource == name
        ]
        storage = any(binding.kind == "storage-texture" for binding in uses)
        written = any(binding.type in ("storage", "write-only", "read-write") for binding in uses)
        # A resource that nothing writes must never share with one that something does.
        self.items[name] = self.resources.shared(
            resource, None if resource.reset == "data" else content, written, storage
        )
        if resource.reset != "none":
            is_buffer_of_zeros = resource.reset == "zero" and resource.kind == "buffer"
            self.originals[name] = None if is_buffer_of_zeros else self.resources.shared(resource, content, "original")

    def _add_table(self, args: Args) -> None:
        align = max(self.gpu.limits[f"min-{space}-buffer-offset-alignment"] for space in ("uniform", "storage"))
        stride = round_up(args.size_bytes, max(align, 16))
        if stride * args.count > self.gpu.limits["max-buffer-size"]:
            raise Unsupported(
                f'a value of "{args.name}" for each step is over the size limit of a buffer; try args=ring'
            )
        table = np.zeros((args.count, stride), np.uint8)
        table[:, : args.size_bytes] = np.frombuffer(args.rows, np.uint8).reshape(args.count, -1)
        self.items[args.name] = self.resources.buffer(table.nbytes, table)
        self.strides[args.name] = stride if args.count > 1 else 0

    def _entry(self, binding: Binding, slot: int) -> dict[str, Any]:
        name = binding.resource
        item = self.rings[name].buffers[slot] if name in self.rings else self.items[name]
        if name in self.args:
            item = {"buffer": item, "offset": 0, "size": round_up(self.args[name].size_bytes, 16)}
        elif binding.kind != "sampler":
            item = {"buffer": item} if binding.kind == "buffer" else item.create_view()
        return {"binding": binding.binding, "resource": item}

    def _group(self, index: int, layout: Any, bindings: Sequence[Binding]) -> recording.Group:
        slots = self.slots if any(binding.resource in self.rings for binding in bindings) else 1
        choices = [
            self.gpu.create_bind_group(layout=layout, entries=[self._entry(binding, slot) for binding in bindings])
            for slot in range(slots)
        ]
        strides = [
            self.strides[b.resource]
            for b in bindings
            if b.resource in self.args and self.args[b.resource].mode == "dynamic"
        ]
        offsets = np.outer(np.arange(self.plan.repeats), strides).astype(np.uint32) if strides else None
        return recording.Group(index, choices, offsets)

    def _record_with(self, slots: int) -> recording.Recorder:
        """Bind groups are made here, outside any timed region, and again only if a ring must grow."""
        if self._recorder and (slots <= self.slots or not self.rings):
            return self._recorder
        self.slots = 1 << (max(slots, FEWEST_RING_SLOTS) - 1).bit_length()
        for ring in self.rings.values():
            ring.grow(self.slots)
        self._recorder = recording.Recorder(self.gpu, self.commands(), self.plan.repeats, self.indirect)
        self.resources.flush()
        return self._recorder

    def commands(self) -> list[recording.Command]:
        groups: dict[tuple[int, tuple[Binding, ...]], recording.Group] = {}
        commands = []
        for dispatch in self.plan.dispatches:
            pipeline, (compiled, layouts) = self.plan.pipelines[dispatch.pipeline], self.pipelines[dispatch.pipeline]
            keys = [(index, tuple(b for b in pipeline.bindings if b.group == index)) for index in range(len(layouts))]
            groups |= {key: self._group(key[0], layouts[key[0]], key[1]) for key in keys if key not in groups}
            rings = [self._table(b.resource) for b in pipeline.bindings if b.resource in self.rings]
            immediates = self._table(pipeline.immediate) if pipeline.immediate else None
            commands.append(
                recording.Command(compiled, [groups[key] for key in keys], dispatch.workgroups, immediates, rings)
            )
        return commands

    def _table(self, name: str) -> recording.Table:
        args = self.args[name]
        return recording.Table(args.rows, args.size_bytes, self.rings[name].buffers if name in self.rings else ())

    def reset(self) -> None:
        if not self.originals:
            return
        encoder = self.gpu.create_command_encoder()
        for name, original in self.originals.items():
            item = self.items[name]
            if original is None:
                encoder.clear_buffer(item)
            elif isinstance(item, wgpu.GPUTexture):
                encoder.copy_texture_to_texture({"texture": original}, {"texture": item}, item.size)
            else:
                encoder.copy_buffer_to_buffer(original, 0, item, 0, item.size)
        self.resources.flush(encoder)

    def write(self, name: str, data: Any) -> None:
        self.resources.write(self.items[name], data)
        self.resources.flush()

    def read(self, name: str) -> Any:
        return self.resources.read(self.items[name])

    def run(self, count: int, schedule: Schedule, stamps: str, progress: Progress) -> Timing:
        per_submit = min(schedule.per_submit or count, count)
        recorder, trace = self._record_with(per_submit), stamps == "dispatches"
        pairs = count if trace else -(-count // per_submit)
        query_sets = self.timer.query_sets(pairs) if stamps else ()
        many_passes = per_submit > 1 and (trace or schedule.pass_each)
        with self.resources.parking.lent() if many_passes else nullcontext():
            wall_s, encode_s, spans = recorder.run(count, schedule, query_sets, trace, progress)
        host = tuple((start * 1e6, end * 1e6) for start, end in spans)
        return Timing(
            wall_s * 1e6, encode_s * 1e6, self.timer.read(pairs) if query_sets else (), host, self.timer.tick_us
        )

    def release(self) -> None:
        for ring in self.rings.values():
            ring.release()
        self._recorder, self.items, self.originals = None, {}, {}
        recording.wait(self.gpu)
