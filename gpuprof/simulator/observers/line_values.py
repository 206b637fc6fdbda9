"""Keeps the values that one line makes, for many invocations."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from gpuprof.errors import Location
from gpuprof.report.traces import Series, StepKind
from gpuprof.simulator.code import Code
from gpuprof.simulator.lanes import Lanes, Launch, unravel
from gpuprof.simulator.observer import Access, Observer
from gpuprof.simulator.observers.trace_values import dense, is_generated, last_line, shared_path, type_made, written
from gpuprof.simulator.references import Local, Shared
from gpuprof.simulator.values import Handle, Value, spread
from gpuprof.wgsl.semantics.layout import Data
from gpuprof.wgsl.semantics.types import AnyType
from gpuprof.wgsl.syntax import tree

# Past this, half of the invocations are dropped, so that the rest keep all their turns.
MOST_BYTES = 2**25
# The times that the line may run, however many lanes run it together.
MOST_TIMES = 2**16


@dataclass(frozen=True)
class Site:
    """Something that makes a value, and the lines that it takes up."""

    node: tree.Node
    location: Location
    last_line: int


def sites_of(code: Code) -> list[Site]:
    sites = []
    for function in code.reflection.reached_by(code.entry.name):
        if not isinstance(function, tree.Function) or is_generated(code.module, function):
            continue
        for node in _makers(function):
            if not is_generated(code.module, node):
                sites.append(Site(node, code.locate(node), last_line(code.module, node)))
    return sites


def _makers(function: tree.Function) -> list[tree.Node]:
    nodes: list[tree.Node] = list(function.parameters)
    for node in tree.walk(function.body):
        match node:
            case tree.Variable(kind=tree.Kind.CONST) | tree.Assertion():
                pass
            case tree.Variable() | tree.Increment() | tree.Return(value=tree.Expression()):
                nodes.append(node)
            case tree.Assignment(target=tree.Expression()):
                nodes.append(node)
            case tree.Call() if node.callee.text.startswith(("atomic", "textureStore")):
                nodes.append(node)
            case _:
                if test := getattr(node, "condition", None) or getattr(node, "subject", None):
                    nodes.append(test)
    return nodes


@dataclass(frozen=True)
class _Rows:
    # Each invocation's place in the whole dispatch.
    places: Data
    values: Data
    indices: Data

    @property
    def size_bytes(self) -> int:
        return self.places.nbytes + self.values.nbytes + self.indices.nbytes

    def below(self, end: int) -> _Rows:
        count = int(self.places.searchsorted(end))
        return _Rows(self.places[:count].copy(), self.values[:count].copy(), self.indices[:count].copy())


@dataclass(frozen=True)
class _Key:
    """The copies of a site in an unrolled loop have the same."""

    location: Location
    name: str
    kind: StepKind
    dtype: np.dtype[np.generic]
    shape: tuple[int, ...]
    axes: int


class LineWatcher(Observer):
    """Of the invocations whose places in the dispatch are `wanted`. It keeps those of `watched`."""

    def __init__(self, code: Code, nodes: Collection[tree.Node], wanted: range) -> None:
        self.code = code
        self.nodes = set(nodes)
        self.wanted = wanted

    def launch(self, launch: Launch) -> None:
        self._launch = launch
        self.watched = self.wanted
        # Later turns were left out.
        self.is_cut = False
        self._rows: dict[_Key, list[_Rows]] = {}
        self._size_bytes = 0
        self._times = 0

    def made(self, node: tree.Node, lanes: Lanes, value: Value, target: Value) -> None:
        if node not in self.nodes or isinstance(value, Handle):
            return
        type_ = type_made(self.code.reflection, node)
        module = self.code.module
        values = dense(value, type_)
        if isinstance(node, tree.Declaration):
            self._add(node, node.name, StepKind.DECLARATION, lanes, values, [])
        elif isinstance(node, tree.Assignment | tree.Increment) and node.target:
            name = written(module, node.target)
            self._add(node, name, StepKind.ASSIGNMENT, lanes, values, _indices(target, type_))
        elif isinstance(node, tree.Return):
            self._add(node, "return", StepKind.RETURN, lanes, values, [])
        else:
            self._add(node, written(module, node), StepKind.CONDITION, lanes, values, [])

    def store(self, access: Access, value: Value) -> None:
        self._stored(access, value)

    def atomic(self, access: Access, function: str, is_used: bool) -> None:
        if access.node in self.nodes:
            self._stored(access, access.region.load(access.offsets, access.shape))

    def _stored(self, access: Access, value: Value) -> None:
        """By a builtin function."""
        if access.node in self.nodes and isinstance(access.node, tree.Call):
            name = written(self.code.module, access.node.arguments[0]).removeprefix("&")
            indices = shared_path(access.region, access.offsets, access.shape.type)[1]
            self._add(access.node, name, StepKind.ASSIGNMENT, access.lanes, dense(value, access.shape.type), indices)

    def _add(self, node: tree.Node, name: str, kind: StepKind, lanes: Lanes, values: Data, indices: list[Data]) -> None:
        places = lanes.batch.groups[lanes.groups].astype(np.int64) * self._launch.size + lanes.local_indices
        chosen = slice(*places.searchsorted([self.watched.start, self.watched.stop]))
        if chosen.start == chosen.stop:
            return
        self._times += 1
        self.is_cut |= self._times > MOST_TIMES
        if self.is_cut:
            return
        columns = np.array([spread(index, lanes.count)[chosen] for index in indices], np.int64)
        rows = _Rows(
            places[chosen].copy(),
            spread(values, lanes.count)[chosen].copy(),
            columns.reshape(len(indices), chosen.stop - chosen.start).T,
        )
        key = _Key(self.code.locate(node), name, kind, values.dtype, values.shape[1:], len(indices))
        self._rows.setdefault(key, []).append(rows)
        self._size_bytes += rows.size_bytes
        while self._size_bytes > MOST_BYTES and not self.is_cut:
            self._shrink()

    def _shrink(self) -> None:
        if len(self.watched) == 1:
            self.is_cut = True
            return
        self.watched = self.watched[: len(self.watched) // 2]
        for parts in self._rows.values():
            parts[:] = [part.below(self.watched.stop) for part in parts]
        self._size_bytes = sum(part.size_bytes for parts in self._rows.values() for part in parts)

    def finish(self) -> tuple[Series, ...]:
        """In the order in which they were first made."""
        series = (self._series(key, parts) for key, parts in self._rows.items())
        return tuple(each for each in series if each.turns.size)

    def _series(self, key: _Key, parts: list[_Rows]) -> Series:
        ids = self._ids(np.concatenate([part.places for part in parts]))
        order = np.lexsort(ids.T)
        ids = ids[order]
        rows = np.arange(len(ids))
        is_first = (ids != np.roll(ids, 1, axis=0)).any(axis=1)
        turns = rows - np.maximum.accumulate(np.where(is_first, rows, 0))
        values = np.concatenate([part.values for part in parts])[order]
        indices = np.concatenate([part.indices for part in parts])[order]
        return Series(key.name, key.kind, key.location, ids, turns.astype(np.int32), values, indices)

    def _ids(self, places: Data) -> Data:
        launch = self._launch
        if launch.each:
            return (places[:, None] * [1, 0, 0]).astype(np.uint32)
        groups, local_indices = np.divmod(places, launch.size)
        corners = unravel(groups, launch.counts) * np.array(launch.workgroup_size, np.uint32)
        return np.asarray(corners + unravel(local_indices, launch.workgroup_size))


def _indices(target: Value, type_: AnyType) -> list[Data]:
    """Of an assignment. A stray index is given as it was, and not as the simulator replaced it."""
    if isinstance(target, Shared):
        indices = shared_path(target.region, target.offsets, type_)[1]
    elif isinstance(target, Local):
        indices = [np.atleast_1d(index) for index in target.indices]
    else:
        return []
    for stray in target.strays:
        chain = tree.reference_chain(stray.base) if isinstance(stray.base, tree.Expression) else []
        axis = sum(isinstance(each, tree.Index) for each in chain)
        if axis < len(indices):
            indices[axis] = np.where(stray.mask, stray.indices, indices[axis])
    return indices
