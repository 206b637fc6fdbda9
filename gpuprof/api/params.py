"""A user's params, from Python or from text, checked and put in the engine's terms."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from gpuprof.errors import Error
from gpuprof.kernel.pairs import Names, Pair, parse_pairs
from gpuprof.kernel.sweeps import check_size, parse_values, split_items, write_value
from gpuprof.wgsl.values import Value


def several(value: Any) -> list[Any]:
    if isinstance(value, np.ndarray):
        value = np.atleast_1d(value)
    return list(value) if _is_list(value) else [value]


def _is_list(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def names_in(key: str) -> Names:
    """Those before the `=` of `--set`."""
    return tuple(name.strip() for name in key.split(","))


def parse_params(texts: Mapping[str, str]) -> dict[str | Names, Any]:
    """From what stands on each side of the `=` of `--set`, to what a script would give."""
    params: dict[str | Names, Any] = {}
    for key, text in texts.items():
        names = names_in(key)
        if len(names) == 1:
            params[key] = parse_values(text) if text.strip() else [""]
        elif names in params:
            raise Error(f'param "{names[0]}" is given twice')
        else:
            params[names] = parse_pairs(text)
    return params


def meant_as_one(texts: Mapping[str, str]) -> dict[str, str]:
    """By name, the quoted form of each sweep that repeats a value, and so is likely to be one value with commas."""
    quoted = {}
    for key, text in texts.items():
        items = [item.strip() for item in split_items(text)]
        if len(names_in(key)) == 1 and len(set(items)) < len(items):
            quoted[key] = write_value(text.strip())
    return quoted


def sweep_of(params: Mapping[Any, Any]) -> tuple[dict[str, list[Value]], list[Names]]:
    """Each name's values, and the groups of names whose values go together, place by place."""
    paired = [key for key in params if isinstance(key, tuple)]
    for names in paired:
        if not names or not all(isinstance(name, str) and name for name in names):
            raise Error(f'cannot read the paired params "{",".join(map(str, names))}": each needs a name')
    counts = Counter(name for key in params for name in (key if key in paired else [str(key)]))
    if twice := next((name for name, count in counts.items() if count > 1), None):
        raise Error(f'param "{twice}" is given twice; give it either alone, or once in one list of pairs')
    sweep: dict[str, list[Value]] = {}
    for key, given in params.items():
        if key in paired:
            pairs = _pairs(key, given)
            sweep |= {name: [pair[place] for pair in pairs] for place, name in enumerate(key)}
        else:
            sweep[str(key)] = _values(key, given)
    return sweep, paired


def _values(name: str, given: Any) -> list[Value]:
    if isinstance(given, range):
        check_size(len(given))
    values = [_value(name, value) for value in several(given)]
    if not values:
        raise Error(f'param "{name}" has no values')
    return list(dict.fromkeys(values))


def _pairs(names: Names, given: Any) -> list[Pair]:
    items = several(given)
    if not items:
        raise Error(f'the params "{",".join(names)}" have no values')
    if not any(map(_is_list, items)):
        items = [items]
    pairs = []
    for item in items:
        if isinstance(item, Mapping | set | frozenset):
            raise Error(f'a pair for "{",".join(names)}" must be a tuple or a list, in that order, not {item!r}')
        values = several(item)
        if len(values) != len(names):
            shown = ",".join(map(str, values))
            raise Error(f'"{",".join(names)}" takes {len(names)} values at a time, and ({shown}) has {len(values)}')
        pairs.append(tuple(map(_value, names, values)))
    return list(dict.fromkeys(pairs))


def _value(name: str, given: Any) -> Value:
    value = given.item() if isinstance(given, np.generic) else given
    if not isinstance(value, bool | int | float | str) or (isinstance(value, float) and not math.isfinite(value)):
        raise Error(f'param "{name}" must be a finite number, text, or true or false, not {value!r}')
    return value
