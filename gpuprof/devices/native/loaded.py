"""A plan on a native device."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from gpuprof.devices.interface import Content, Progress, Stamps, Timing
from gpuprof.devices.native import recording, textures
from gpuprof.devices.native.pipelines import Built
from gpuprof.devices.native.probes import Witness
from gpuprof.devices.native.resources import Resources, Ring
from gpuprof.devices.native.timestamps import Timer
from gpuprof.devices.native.transfers import Transfer
from gpuprof.errors import Unsupported
from gpuprof.plan.model import (
    COUNTS_BYTES,
    Args,
    ArgsMode,
    Binding,
    BindingKind,
    Dispatch,
    Plan,
    Reset,
    Resource,
    ResourceKind,
    Schedule,
)
from gpuprof.wgsl.semantics.types import round_up

# With one slot there would be nothing to rotate.
FEWEST_RING_SLOTS = 2

# Bind groups, by their index and what they bind.
_Groups = dict[tuple[int, tuple[Binding, ...]], recording.Group]


class LoadedPlan:
    def __init__(
        self,
        resources: Resources,
        timer: Timer,
        witness: Callable[[], Witness],
        plan: Plan,
        pipelines: Sequence[Built],
        contents: Mapping[str, Content],
    ) -> None:
        self.connection = resources.connection
        self.device = resources.device
        self.resources = resources
        self.timer = timer
        self.witness = witness
        self.plan = plan
        self.pipelines = pipelines
        self.args = {args.name: args for args in plan.args}
        self.described = {resource.name: resource for resource in plan.resources}
        self.items: dict[str, Any] = {}
        # What each resource that a run changes is restored from; None for a buffer of zeros.
        self.originals: dict[str, Any] = {}
        self.rings = {args.name: Ring(resources, args.size_bytes) for args in plan.args if args.mode is ArgsMode.RING}
        self.strides: dict[str, int] = {}
        for resource in plan.resources:
            self._add(resource, contents.get(resource.name))
        for args in plan.args:
            if args.mode in (ArgsMode.CONSTANT, ArgsMode.DYNAMIC):
                self._add_table(args)
        counts = np.array([c.workgroups if isinstance(c, Dispatch) else (0, 0, 0) for c in plan.commands], "<u4")
        self.indirect = (
            resources.buffer(counts.nbytes, counts, "INDIRECT | COPY_DST") if plan.schedule.indirect else None
        )
        self.slots = 0
        self.has_transfers = bool(plan.transfers)
        self.partners = plan.partners
        # Whether swapped resources now have each other's names. `items` keeps those that they began with.
        self.swapped = False
        # For a run that starts with the names as they began, and with swaps for one that does not.
        self._recorders: list[recording.Recorder] = []

    def _first_name(self, name: str, swapped: bool) -> str:
        return self.partners.get(name, name) if swapped else name

    def _item(self, name: str) -> Any:
        return self.items[self._first_name(name, self.swapped)]

    def _add(self, resource: Resource, content: Content | None) -> None:
        name = resource.name
        if resource.kind is ResourceKind.SAMPLER:
            self.items[name] = textures.create_sampler(self.device, resource)
            return
        self.items[name] = self.resources.shared(resource, None if resource.reset is Reset.DATA else content)
        if resource.reset is Reset.ZERO and resource.kind is ResourceKind.BUFFER:
            self.originals[name] = None
        elif resource.reset is not Reset.NONE:
            self.originals[name] = self.resources.shared(resource, content, is_original=True)

    def _add_table(self, args: Args) -> None:
        align = max(self.device.limits[f"min-{space}-buffer-offset-alignment"] for space in ("uniform", "storage"))
        stride = round_up(args.size_bytes, max(align, 16))
        if stride * args.count > self.device.limits["max-buffer-size"]:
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
        elif binding.kind is BindingKind.BUFFER:
            item = {"buffer": item, "offset": binding.offset_bytes, "size": binding.size_bytes or item.size}
        elif binding.kind is not BindingKind.SAMPLER:
            item = item.create_view(dimension=binding.view)
        return {"binding": binding.binding, "resource": item}

    def _group(self, index: int, layout: Any, bindings: Sequence[Binding]) -> recording.Group:
        slots = self.slots if any(binding.resource in self.rings for binding in bindings) else 1
        choices = [
            self.device.create_bind_group(layout=layout, entries=[self._entry(binding, slot) for binding in bindings])
            for slot in range(slots)
        ]
        strides = [
            self.strides[b.resource]
            for b in bindings
            if b.resource in self.args and self.args[b.resource].mode is ArgsMode.DYNAMIC
        ]
        offsets = np.outer(np.arange(self.plan.repeats), strides).astype(np.uint32) if strides else None
        return recording.Group(index, choices, offsets)

    def _record_with(self, slots: int) -> recording.Recorder:
        """Bind groups are made here, outside any timed region, and again only if a ring must grow."""
        if not self._recorders or (slots > self.slots and self.rings):
            self.slots = 1 << (max(slots, FEWEST_RING_SLOTS) - 1).bit_length()
            for ring in self.rings.values():
                ring.grow(self.slots)
            cycle = self.commands()
            width = len(self.plan.commands)
            self._recorders = [
                recording.Recorder(self.connection, [*cycle[start:], *cycle[:start]], width, self.plan.repeats)
                for start in range(0, len(cycle), width)
            ]
            self.resources.flush()
        return self._recorders[self.swapped]

    def commands(self) -> list[recording.Command | Transfer]:
        """Of one step, or with swaps of two, after which the names are as they began."""
        groups: _Groups = {}
        commands: list[recording.Command | Transfer] = []
        for swapped in (False, True) if self.partners else (False,):
            items = {name: self.items[self._first_name(name, swapped)] for name in self.items}
            for position, command in enumerate(self.plan.commands):
                if not isinstance(command, Dispatch):
                    commands.append(Transfer.of(self.connection, command, items))
                    continue
                counts = None
                if command.counts:
                    counts = items[command.counts.resource], command.counts.offset_bytes
                elif self.indirect:
                    counts = self.indirect, COUNTS_BYTES * position
                commands.append(replace(self._dispatch(command, swapped, groups), counts=counts))
        return commands

    def _dispatch(self, dispatch: Dispatch, swapped: bool, groups: _Groups) -> recording.Command:
        pipeline = self.plan.pipelines[dispatch.pipeline]
        compiled, layouts = self.pipelines[dispatch.pipeline]
        bindings = [replace(b, resource=self._first_name(b.resource, swapped)) for b in pipeline.bindings]
        keys = [(index, tuple(b for b in bindings if b.group == index)) for index in range(len(layouts))]
        groups |= {key: self._group(key[0], layouts[key[0]], key[1]) for key in keys if key not in groups}
        rings = [self._table(b.resource) for b in bindings if b.resource in self.rings]
        immediates = self._table(pipeline.immediate) if pipeline.immediate else None
        return recording.Command(compiled, [groups[key] for key in keys], dispatch.workgroups, immediates, rings)

    def _table(self, name: str) -> recording.Table:
        args = self.args[name]
        return recording.Table(args.rows, args.size_bytes, self.rings[name].buffers if name in self.rings else ())

    def reset(self) -> None:
        if not self.originals:
            return
        encoder = self.device.create_command_encoder()
        for name, original in self.originals.items():
            item = self._item(name)
            if original is None:
                encoder.clear_buffer(item)
            elif self.described[name].kind is ResourceKind.TEXTURE:
                encoder.copy_texture_to_texture({"texture": original}, {"texture": item}, item.size)
            else:
                encoder.copy_buffer_to_buffer(original, 0, item, 0, item.size)
        self.resources.flush(encoder)

    def write(self, name: str, data: Any) -> None:
        self.resources.fill(self._item(name), self.described[name], data)
        self.resources.flush()

    def read(self, name: str) -> Any:
        if self.described[name].kind is ResourceKind.TEXTURE:
            return textures.read_texture(self.device, self._item(name), self.described[name])
        return self.resources.read(self._item(name))

    def run(self, count: int, schedule: Schedule, stamps: Stamps, progress: Progress) -> Timing:
        per_submit = min(schedule.per_submit or count, count)
        recorder = self._record_with(per_submit)
        trace = stamps is Stamps.DISPATCHES
        pairs = count if trace else -(-count // per_submit)
        query_sets = self.timer.query_sets(pairs) if stamps else ()
        witness = self.witness() if schedule.witnessed and not trace else None
        many_passes = per_submit > 1 and (trace or schedule.pass_each or self.has_transfers)
        with self.connection.many_passes() if many_passes else nullcontext():
            recorded = recorder.run(count, schedule, query_sets, trace, progress, witness.record if witness else None)
        if self.partners and count // len(self.plan.commands) % 2:
            self.swapped = not self.swapped
        if witness:
            witness.confirm()
        wall_us = recorded.wall_s * 1e6
        gpu = self.timer.read(pairs, wall_us) if query_sets else ()
        host = tuple((start * 1e6, end * 1e6) for start, end in recorded.spans)
        return Timing(wall_us, recorded.encode_s * 1e6, gpu, host, self.timer.tick_us)

    def release(self) -> None:
        for ring in self.rings.values():
            ring.release()
        self._recorders = []
        self.items = {}
        self.originals = {}
        self.connection.wait()
