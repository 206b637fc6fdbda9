"""A dataflow as the files of a kernel folder."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from gpuprof.capturing import events
from gpuprof.capturing.folders.buffers import buffer_table, checked_table
from gpuprof.capturing.folders.dataflow import Dataflow, Dispatch, Store, Transfer, Use
from gpuprof.capturing.folders.layouts import is_monotonous, named_values
from gpuprof.capturing.folders.names import Names, slug
from gpuprof.capturing.folders.obstacles import CannotSave
from gpuprof.capturing.folders.sources import arrange_sources
from gpuprof.errors import printable
from gpuprof.kernel.catalog import MANIFEST_NAME
from gpuprof.kernel.manifest import FORMAT
from gpuprof.kernel.toml_text import toml_key, toml_pair
from gpuprof.wgsl.passes.widths import WIDTH_PARAM
from gpuprof.wgsl.semantics.reflection import Variable
from gpuprof.wgsl.semantics.types import Texture

UNCHANGED = "its outputs equal what was there before, so a kernel that does nothing would pass too"
MONOTONOUS = "it wrote one value everywhere, as on a warm-up's zeros, so a pass says little; --range saves another"
NO_OUTPUT = "it writes no buffer and no texture, so nothing can be checked"
# WebGPU's default limit.
MOST_INVOCATIONS = 256
_HEADER = "# Captured from a running program. A pass means agreement with the original, on these inputs."


@dataclass(frozen=True)
class Draft:
    """By their names within the folder."""

    texts: dict[str, str]
    data: dict[str, bytes]
    warnings: tuple[str, ...]


def draft_folder(flow: Dataflow, description: str, origin: str) -> Draft:
    return _Writer(flow).draft(description, origin)


def _section(*keys: str, of: Mapping[str, Any]) -> Iterator[str]:
    if of:
        yield ""
        yield f"[{'.'.join(map(toml_key, keys))}]"
        yield from (toml_pair(name, value) for name, value in of.items())


class _Writer:
    def __init__(self, flow: Dataflow) -> None:
        self.flow = flow
        self.dispatches = [stage for stage in flow.stages if isinstance(stage, Dispatch)]
        self.sources = arrange_sources(self.dispatches)
        self.warnings = [*flow.warnings, *self.sources.warnings]
        self.declared = {name for stage in self.dispatches for name in stage.reading.shader.reflection.resources}
        self.names = Names()
        self.file_names = Names()
        self.files: dict[bytes, str] = {}
        self.args: dict[str, Any] = {}
        self.samplers: dict[str, dict[str, str]] = {}
        self.buffers: dict[Store, str] = {}
        # The uses that became args, and their names there.
        self.arguments: dict[Use, str] = {}

    def draft(self, description: str, origin: str) -> Draft:
        for store in self.flow.stores:
            self._name(store)
        stages = [self._stage(s) if isinstance(s, Dispatch) else self._transfer(s) for s in self.flow.stages]
        top = {"format": FORMAT, "description": description, "captured": origin}
        if len(self.sources.texts) == 1:
            top["source"] = next(iter(self.sources.texts))
        lines = [_HEADER]
        lines += (toml_pair(k, printable(v, one_line=True) if isinstance(v, str) else v) for k, v in top.items())
        lines += _section("params", of=self.sources.params)
        lines += self._tuning()
        for stage in stages:
            lines += ("", "[[stages]]", *(toml_pair(key, value) for key, value in stage.items()))
        lines += _section("args", of={name: v for name, v in self.args.items() if not isinstance(v, dict)})
        for name, value in self.args.items():
            lines += _section("args", name, of=value if isinstance(value, dict) else {})
        for name, settings in self.samplers.items():
            lines += _section("samplers", name, of=settings)
        for store, name in self.buffers.items():
            lines += self._buffer(store, name)
        lines += self._original()
        self._warn_of_outputs()
        texts = {MANIFEST_NAME: "\n".join(lines) + "\n", **self.sources.texts}
        return Draft(texts, {name: data for data, name in self.files.items()}, tuple(dict.fromkeys(self.warnings)))

    def _name(self, store: Store) -> None:
        if not store.is_written and all(use.variable for use in store.uses):
            values = {use: named_values(use.variable, store.initial) for use in store.uses if use.variable}
            if None not in values.values():
                for use, value in values.items():
                    assert use.variable
                    self.arguments[use] = self._argument(use.variable, value)
                return
        ranked = sorted(store.uses, key=lambda use: not use.access.writes)
        wanted = next((use.variable.name for use in ranked if use.variable), "")
        if not wanted:
            wanted = "copied" if store.is_written else "counts"
            wanted += "_buffer" if wanted in self.declared else ""
        self.buffers[store] = self.names.take(wanted, self.declared)

    def _argument(self, variable: Variable, value: Any) -> str:
        name = self.names.take(variable.name, self.declared)
        self.args[name] = value
        return name

    def _is_output(self, store: Store) -> bool:
        return store.is_written and not store.is_intermediate

    def _buffer(self, store: Store, name: str) -> Iterator[str]:
        file = partial(self._file, name)
        yield ""
        yield f"[buffers.{toml_key(name)}]"
        table = buffer_table(store, file) | (checked_table(store, file) if self._is_output(store) else {})
        yield from (toml_pair(key, value) for key, value in table.items())

    def _original(self) -> Iterator[str]:
        if len(self.flow.stages) > 1:
            yield from ("", "[variants.original]")
        if intermediates := {name: store for store, name in self.buffers.items() if store.is_intermediate}:
            yield "# These pass between its stages, so a fused variant need not write them."
        for name, store in intermediates.items():
            yield f"buffers.{toml_pair(name, checked_table(store, partial(self._file, name)))}"

    def _file(self, buffer: str, role: str, data: bytes) -> str:
        if data not in self.files:
            self.files[data] = f"{self.file_names.take(f'{role}-{slug(buffer)}')}.bin"
        return self.files[data]

    def _warn_of_outputs(self) -> None:
        outputs = [store for store in self.buffers if self._is_output(store)]
        unchanged = [f'"{self.buffers[s]}"' for s in outputs if s.current == s.initial and not s.is_replaced]
        has_inputs = any(use.access.reads for store in self.buffers for use in store.uses)
        if not outputs:
            self.warnings.append(NO_OUTPUT)
        elif len(unchanged) == len(outputs):
            self.warnings.append(UNCHANGED)
        elif has_inputs and all(is_monotonous(store.initial, store.current) for store in outputs):
            self.warnings.append(MONOTONOUS)
        elif unchanged:
            self.warnings.append(f"it left {', '.join(unchanged)} as it was, so the check says little about that")

    def _part(self, use: Use, *, has_size: bool = True) -> Any:
        name = self.buffers[use.store]
        if use.is_whole:
            return name
        range_ = {"buffer": name, "offset": use.offset - use.store.offset}
        return range_ | {"size": use.size} if has_size else range_

    def _transfer(self, transfer: Transfer) -> dict[str, Any]:
        target = self._part(transfer.target)
        return {"copy": self._part(transfer.source), "to": target} if transfer.source else {"clear": target}

    def _stage(self, stage: Dispatch) -> dict[str, Any]:
        table: dict[str, Any] = {"entry": stage.reading.entry.name}
        if len(self.sources.texts) > 1:
            table["source"] = self.sources.files[stage.reading]
        table |= self._counts(stage)
        bound = {use.variable.name: self.arguments.get(use) or self._part(use) for use in stage.bound if use.variable}
        bound |= {v.name: self._argument(v, named_values(v, data)) for v, data in stage.immediates}
        bound |= {variable.name: self._sampler(stage, variable, sampler) for variable, sampler in stage.samplers}
        if bind := {variable: name for variable, name in bound.items() if variable != name}:
            table["bind"] = bind
        return table

    def _counts(self, stage: Dispatch) -> dict[str, Any]:
        if stage.counts:
            return {"indirect": self._part(stage.counts, has_size=False)}
        if len(stage.workgroups) != 3 or 0 in stage.workgroups:
            raise CannotSave("it has no workgroups")
        if not _is_free_of_workgroups(stage):
            return {"workgroups": list(stage.workgroups)}
        sizes = stage.reading.entry.workgroup_size
        return {"invocations": [count * size for count, size in zip(stage.workgroups, sizes, strict=True)]}

    def _tuning(self) -> Iterator[str]:
        """Only a lone dispatch, as one value would resize every stage."""
        if len(self.flow.stages) > 1 or self.dispatches[0].counts:
            return
        width, *rest = self.dispatches[0].reading.entry.workgroup_size
        widths = (2**power for power in range(9))
        others = [each for each in widths if each != width and 32 <= each * math.prod(rest) <= MOST_INVOCATIONS]
        yield from ("", "[tune]", "# The first size of @workgroup_size, where 0 is as the WGSL has it.")
        yield toml_pair(WIDTH_PARAM, [0, *others])

    def _sampler(self, stage: Dispatch, variable: Variable, sampler: events.Sampler) -> str:
        textures = stage.reading.shader.reflection.sampled_with(stage.reading.entry.name, variable.name)
        dimensions = {texture.type.dimension for texture in textures if isinstance(texture.type, Texture)}
        if len(set(sampler.addresses[: 3 if "3d" in dimensions else 2])) > 1:
            raise CannotSave(f'its sampler "{variable.name}" wraps each axis differently, which a manifest cannot say')
        if sampler.min_filter != sampler.mag_filter:
            self.warnings.append(f'the sampler "{variable.name}" had two filters, and here has that for magnifying')
        name = self.names.take(variable.name, self.declared)
        self.samplers[name] = {"filter": sampler.mag_filter, "address": sampler.addresses[0]}
        if sampler.compare:
            self.samplers[name]["compare"] = sampler.compare
        return name


def _is_free_of_workgroups(stage: Dispatch) -> bool:
    """Whether another workgroup size would need as many invocations, and not as many workgroups."""
    entry = stage.reading.entry
    reflection = stage.reading.shader.reflection
    builtins = {member.builtin for _, member in reflection.inputs(reflection.module.entry_points[entry.name])}
    return not entry.workgroup_bytes and "global_invocation_id" in builtins
