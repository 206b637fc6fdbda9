"""Atomics, barriers, and the other functions of pointers. Lanes that meet at one atomic take their turns."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from gpuprof.simulator.builtins.site import Builder, Site
from gpuprof.simulator.lanes import Lanes
from gpuprof.simulator.references import Shared
from gpuprof.simulator.run import Evaluate, Run
from gpuprof.simulator.stops import NotSimulated
from gpuprof.simulator.values import Value, merged, narrowed, spread
from gpuprof.wgsl.semantics.arithmetic import dtype_of
from gpuprof.wgsl.semantics.conversions import loaded
from gpuprof.wgsl.semantics.layout import Data
from gpuprof.wgsl.semantics.overloads import BARRIERS
from gpuprof.wgsl.semantics.types import AnyType, Array, Pointer, Scalar
from gpuprof.wgsl.syntax import tree

LOAD = "atomicLoad"
STORE = "atomicStore"
EXCHANGE = "atomicExchange"
COMPARE_EXCHANGE = "atomicCompareExchangeWeak"
COMBINING: dict[str, np.ufunc] = {
    "atomicAdd": np.add, "atomicSub": np.add, "atomicMax": np.maximum, "atomicMin": np.minimum,
    "atomicAnd": np.bitwise_and, "atomicOr": np.bitwise_or, "atomicXor": np.bitwise_xor,
    "atomicStoreMax": np.maximum, "atomicStoreMin": np.minimum,
}  # fmt: skip


def is_atomic(type_: AnyType) -> bool:
    return loaded(type_) is not type_


def perform(
    run: Run,
    lanes: Lanes,
    node: tree.Node,
    function: str,
    target: Shared,
    type_: AnyType,
    operands: Sequence[Data] = (),
    is_used: bool = True,
) -> Data:
    """Returns the value that each lane found."""
    if not isinstance(scalar := loaded(type_), Scalar):
        raise NotSimulated("it has atomic vectors", run.launch.locate(node))
    kept = target.dropping_strays(run, lanes, writes=function != LOAD)
    found = np.zeros(1, dtype_of(scalar))
    if kept:
        rows = kept.positions_in(lanes)
        part, values = narrowed((target, tuple(operands)), rows) if kept is not lanes else (target, operands)
        access = part.access(kept, node, scalar)
        memory = part.region.view(scalar)
        places = access.offsets // scalar.size
        if run.hooks.update and function != LOAD:
            writing = _writing_rows(run, function, memory, places, values)
            for hook in run.hooks.update:
                hook(access, writing)
        found = _in_turn(run, function, memory, places, values, is_used)
        for hook in run.hooks.atomic:
            hook(access, function, is_used)
        found = merged(lanes, [(kept, found)])
    for stray in target.strays:
        found = run.substituted(stray.node, stray.mask, found, usual=0)
    return found


def _in_turn(run: Run, function: str, memory: Data, places: Data, operands: Sequence[Data], is_used: bool) -> Data:
    before = memory[places]
    if is_used:
        run.polled = places
    if function == LOAD:
        return before
    way, values = _turns(run, function, operands, places.size)
    found = before
    if function == COMPARE_EXCHANGE:
        found = _compare_exchange(memory, places[way], *values)[way]
    elif is_used:
        found = _scan(COMBINING.get(function), memory, places[way], values[0])[way]
    elif function in COMBINING:
        COMBINING[function].at(memory, places[way], values[0])
    else:
        memory[places[way]] = values[0]
    run.changes += not np.array_equal(before, memory[places])
    return found


def _turns(run: Run, function: str, operands: Sequence[Data], count: int) -> tuple[slice, list[Data]]:
    """The order of the rows, and the operands in that order."""
    way = slice(None, None, -1 if run.conditions.backwards else 1)
    return way, [spread(-operand if function == "atomicSub" else operand, count)[way] for operand in operands]


def _writing_rows(run: Run, function: str, memory: Data, places: Data, operands: Sequence[Data]) -> Data:
    """In turn, those that will store or change a value. It is tried on a copy, so the run is the same unwatched."""
    way, values = _turns(run, function, operands, places.size)
    rows = np.arange(places.size)[way]
    if function == STORE:
        return rows
    used, places = np.unique(places[way], return_inverse=True)
    if function == COMPARE_EXCHANGE:
        found = _compare_exchange(memory[used], places, *values)
        left = np.where(found == values[0], values[1], found)
    else:
        combine = COMBINING.get(function)
        found = _scan(combine, memory[used], places, values[0])
        left = combine(found, values[0]) if combine else values[0]
    # As bits, so that a NaN equals itself.
    bits = f"u{found.itemsize}"
    return np.asarray(rows[left.view(bits) != found.view(bits)])


def _scan(combine: np.ufunc | None, memory: Data, places: Data, values: Data) -> Data:
    """With no `combine`, each value replaces the last."""
    order = np.argsort(places, kind="stable")
    places = places[order]
    after = values[order]
    is_first = np.r_[True, places[1:] != places[:-1]]
    if combine and after.dtype.kind == "f":
        after[is_first] = combine(memory[places[is_first]], after[is_first])
        _accumulate(combine, after, np.flatnonzero(is_first))
    elif combine:
        reach = 1
        while (joins := places[reach:] == places[:-reach]).any():
            after[reach:] = np.where(joins, combine(after[:-reach], after[reach:]), after[reach:])
            reach *= 2
        after = combine(memory[places], after)
    found = np.empty_like(after)
    found[order] = np.where(is_first, memory[places], np.roll(after, 1))
    memory[places] = after
    return found


def _accumulate(combine: np.ufunc, values: Data, starts: Data) -> None:
    """In place, from each start to the next. Floats must be combined one at a time, as each step rounds."""
    lengths = np.diff(starts, append=values.size)
    if starts.size < lengths.max():
        for part in np.split(values, starts[1:]):
            combine.accumulate(part, out=part)
        return
    for step in range(1, lengths.max()):
        rows = starts[lengths > step] + step
        values[rows] = combine(values[rows - 1], values[rows])


def _compare_exchange(memory: Data, places: Data, wanted: Data, values: Data) -> Data:
    """Those that would change nothing go first. Of the rest at each place, only the first succeeds."""
    found = memory[places]
    changing = np.flatnonzero((found == wanted) & (values != wanted))
    winners = changing[np.unique(places[changing], return_index=True)[1]]
    memory[places[winners]] = values[winners]
    found[changing] = memory[places[changing]]
    found[winners] = wanted[winners]
    return found


def _store_type(site: Site) -> AnyType:
    assert isinstance(site.types[0], Pointer)
    return site.types[0].store


def _atomic(site: Site) -> Evaluate:
    type_ = _store_type(site)
    is_used = site.is_used and not site.name.startswith(STORE)

    def evaluate(run: Run, lanes: Lanes) -> Value:
        target, *operands = site.values(run, lanes)
        found = perform(run, lanes, site.node, site.name, target, type_, operands, is_used)
        return (found, found == operands[0]) if site.name == COMPARE_EXCHANGE else found

    return evaluate


def _barrier(site: Site) -> Evaluate:
    return lambda run, lanes: run.barrier(site.node, site.name, lanes)


def _uniform_load(site: Site) -> Evaluate:
    type_ = _store_type(site)

    def evaluate(run: Run, lanes: Lanes) -> Value:
        (target,) = site.values(run, lanes)
        run.barrier(site.node, "workgroupBarrier", lanes)
        if is_atomic(type_):
            value = perform(run, lanes, site.node, LOAD, target, type_)
        else:
            value = target.load(run, lanes, site.node, type_)
        run.barrier(site.node, "workgroupBarrier", lanes)
        return value

    return evaluate


def _array_length(site: Site) -> Evaluate:
    type_ = _store_type(site)
    assert isinstance(type_, Array)
    (pointer,) = site.arguments

    def evaluate(run: Run, lanes: Lanes) -> Value:
        array = pointer(run, lanes)
        for hook in run.hooks.measure:
            hook(array.region)
        return np.array([array.length(type_)], np.uint32)

    return evaluate


BUILDERS: dict[str, Builder] = {
    **dict.fromkeys((LOAD, STORE, EXCHANGE, COMPARE_EXCHANGE, *COMBINING), _atomic),
    **dict.fromkeys((*BARRIERS, "subgroupBarrier"), _barrier),
    "workgroupUniformLoad": _uniform_load,
    "arrayLength": _array_length,
}
