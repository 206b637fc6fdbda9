"""Params that are swept together, as in `m,k=(64,128),(256,512)`: one case for each pair, and not for each crossing."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence

from gpuprof.errors import Error
from gpuprof.kernel.sweeps import parse_values, split_items, write_values
from gpuprof.wgsl.values import Value

# Two names, or more, and the values that they take in one case.
Names = tuple[str, ...]
Pair = tuple[Value, ...]


def parse_pairs(text: str) -> list[Pair]:
    """`(64,128),(256,512)`. A lone pair needs no brackets."""
    items = [item.strip() for item in split_items(text)]
    if not any(item.startswith("(") for item in items):
        items = [f"({text})"]
    return [_parse_pair(item) for item in items]


def _parse_pair(item: str) -> Pair:
    if not (item.startswith("(") and item.endswith(")")):
        raise Error(f'cannot read the pair "{item}"; write each in brackets, as in (64,128),(256,512)')
    values = parse_values(item[1:-1])
    if len(values) != len(split_items(item[1:-1])):
        raise Error(f"the pair {item} holds a range; write out each pair")
    return tuple(values)


def write_pairs(pairs: Iterable[Sequence[Value]]) -> str:
    return ",".join(f"({write_values(pair)})" for pair in pairs)


def find_paired(cases: Sequence[Mapping[str, Value]]) -> list[Names]:
    """The groups of params whose values do not meet in every crossing. A report holds only its cases."""
    names = dict.fromkeys(name for case in cases for name in case)
    groups: list[Names] = [(name,) for name in names if _count(cases, [name]) > 1]
    while linked := next((two for two in itertools.combinations(groups, 2) if not _crossed(cases, two)), None):
        merged = tuple(name for name in names if name in linked[0] or name in linked[1])
        groups = [merged, *(group for group in groups if group not in linked)]
    if not _crossed(cases, groups):
        # Any two of them are crossed, and yet not all.
        groups = [tuple(name for group in groups for name in group)]
    return [group for group in groups if len(group) > 1]


def _count(cases: Sequence[Mapping[str, Value]], names: Sequence[str]) -> int:
    return len({tuple(case[name] for name in names) for case in cases if all(name in case for name in names)})


def _crossed(cases: Sequence[Mapping[str, Value]], groups: Sequence[Names]) -> bool:
    """Judged by the cases that have all of these params, as a variant may have its own."""
    names = [name for group in groups for name in group]
    having = [case for case in cases if all(name in case for name in names)]
    return not having or _count(having, names) == math.prod(_count(having, group) for group in groups)
