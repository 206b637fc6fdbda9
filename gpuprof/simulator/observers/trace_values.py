"""The simulator's values and references, as a person would name them."""

from __future__ import annotations

import numpy as np

from gpuprof.simulator.memory import Region
from gpuprof.simulator.player import GENERATED_PREFIX
from gpuprof.simulator.references import Local
from gpuprof.simulator.textures import TextureRegion
from gpuprof.simulator.values import Value, mapped
from gpuprof.wgsl.semantics.conversions import loaded
from gpuprof.wgsl.semantics.layout import Data
from gpuprof.wgsl.semantics.reflection import Reflection
from gpuprof.wgsl.semantics.types import BOOL, AnyType, Array, Collection, Record, Struct, Type, Vector
from gpuprof.wgsl.source import GENERATED
from gpuprof.wgsl.syntax import tree

MOST_CHARACTERS = 60


def written(module: tree.Module, node: tree.Node) -> str:
    """Its text, on one short line."""
    text = " ".join(module.text(node).split()).removesuffix(";")
    return text if len(text) <= MOST_CHARACTERS else text[: MOST_CHARACTERS - 3] + "..."


def last_line(module: tree.Module, node: tree.Node) -> int:
    start = module.locate(node)
    end = module.source.locate(node.end - 1)
    return max(start.line, end.line) if end.path == start.path else start.line


def is_generated(module: tree.Module, node: tree.Node) -> bool:
    text = node.name if isinstance(node, tree.Declaration) else module.text(node)
    return GENERATED_PREFIX in text or module.locate(node).path == GENERATED


def type_made(reflection: Reflection, node: tree.Node) -> AnyType:
    """Of the value that the `made` hook has for this node."""
    facts = reflection.typer.facts
    if isinstance(node, tree.Declaration):
        return facts.declared[node].type
    if isinstance(node, tree.Assignment | tree.Increment) and node.target:
        return loaded(facts.values[node.target].type)
    expression = node.value if isinstance(node, tree.Return) else node
    return facts.used_as(expression) if isinstance(expression, tree.Expression) else BOOL


def _members(type_: AnyType) -> list[tuple[str, AnyType]]:
    if isinstance(type_, Record):
        return list(type_.members.items())
    assert isinstance(type_, Struct)
    return [(member.name, member.type) for member in type_.members]


def dense(value: Value, type_: AnyType, rank: int = 1) -> Data:
    """As one array, in which a struct is a record. `rank` counts the axes that lie outside the type."""
    if type(value) is not tuple:
        return np.asarray(value)
    while isinstance(type_, Array | Collection):
        type_ = type_.element
        rank += 1
    parts = {name: dense(part, inner, rank) for (name, inner), part in zip(_members(type_), value, strict=True)}
    shape = np.broadcast_shapes(*(part.shape[:rank] for part in parts.values()))
    whole = np.empty(shape, [(name, part.dtype, part.shape[rank:]) for name, part in parts.items()])
    for name, part in parts.items():
        whole[name] = part
    return whole


def at_row(array: Data, row: int) -> Data:
    """With its first axis kept. An array may have one row that all the lanes share."""
    return array if len(array) == 1 else array[row : row + 1]


def dense_row(value: Value, type_: AnyType, row: int) -> Data:
    return dense(mapped(lambda array: at_row(array, row), value), type_)[0, ...]


def shared_path(region: Region, offsets: Data, wanted: AnyType) -> tuple[str, list[Data]]:
    """The way to the part of that type at each offset: text with a `{}` for each index, and those indices."""
    if isinstance(region, TextureRegion):
        place = [offsets // step % length for length, step in zip(region.lengths, region.steps, strict=True)]
        return f"{region.name} at ({', '.join(['{}'] * len(place))})", place
    text = region.name
    indices = []
    type_: Type = region.type
    offsets = offsets % region.stride if region.stride else offsets
    while type_ != wanted and isinstance(type_, Struct | Array | Vector):
        if isinstance(type_, Struct):
            # An expression names one member for all its lanes.
            member = type_.member_at(offsets[0])
            text += f".{member.name}"
            offsets = offsets - member.offset
            type_ = member.type
        else:
            index, offsets = np.divmod(offsets, type_.stride)
            text += "[{}]"
            indices.append(index)
            type_ = type_.element
    return text, indices


def shared_name(region: Region, offsets: Data, wanted: AnyType, row: int) -> str:
    text, indices = shared_path(region, at_row(offsets, row), wanted)
    return text.format(*(int(index[0]) for index in indices))


def local_name(name: str, type_: AnyType, reference: Local, row: int) -> str:
    """`name` and `type_` are those of the whole variable."""
    members = list(reference.members)
    indices = list(reference.indices)
    while members or indices:
        if isinstance(type_, Array | Collection | Vector):
            index = indices.pop(0)
            name += f"[{index if isinstance(index, int) else index[row]}]"
            type_ = type_.element
        else:
            member, type_ = _members(type_)[members.pop(0)]
            name += f".{member}"
    return name
