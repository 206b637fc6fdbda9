"""Which of a case's inputs each pattern changes, and why it leaves the others as they are."""

from __future__ import annotations

import math
from collections.abc import Container, Mapping
from dataclasses import dataclass

from gpuprof.kernel.binding import BoundBuffer
from gpuprof.kernel.generated import BITS, MASKED, PATTERNS, has_small_integers, scalar_types
from gpuprof.kernel.model import RANDOM_INITS, DataFile, Fill, Function


@dataclass(frozen=True)
class Reach:
    inputs: tuple[str, ...]
    # If there are none.
    why_not: str = ""


def _holds(buffer: BoundBuffer, kinds: str) -> bool:
    return any(scalar.kind in kinds for scalar in scalar_types(buffer.layout.dtype))


def _random(buffers: Mapping[str, BoundBuffer], given: Container[str]) -> dict[str, BoundBuffer]:
    return {name: b for name, b in buffers.items() if name not in given and b.spec.init in RANDOM_INITS}


def stated_inputs(buffers: Mapping[str, BoundBuffer], given: Container[str]) -> list[str]:
    """Those that no pattern changes, as their values may have a structure that the kernel needs."""
    found = []
    for name, buffer in buffers.items():
        if name in given or (isinstance(buffer.spec.init, DataFile) and buffer.spec.init.is_in_memory):
            found.append(f"{name} is given")
        elif isinstance(buffer.spec.init, Function):
            found.append(f"{name} is made by a function")
        elif isinstance(buffer.spec.init, DataFile):
            found.append(f"{name} comes from a file")
    return found


def small_integer_inputs(buffers: Mapping[str, BoundBuffer], given: Container[str]) -> tuple[str, ...]:
    random = _random(buffers, given)
    return tuple(name for name, b in random.items() if has_small_integers(b.spec.init, b.layout.dtype, b.spec.range))


def reach(pattern: str, buffers: Mapping[str, BoundBuffer], given: Container[str], asked_for: bool) -> Reach:
    """A pattern that is `asked_for` by name goes further than one that `--hard` merely tries."""
    kinds = PATTERNS[pattern].kinds
    random = {name: buffer for name, buffer in _random(buffers, given).items() if _holds(buffer, kinds)}
    if kinds == "f":
        random = {name: buffer for name, buffer in random.items() if buffer.spec.init != Fill.BITS}
    if not random:
        return Reach((), f"no input is of {'normal or uniform floats' if kinds == 'f' else 'random integers'}")
    if pattern == BITS:
        names = small_integer_inputs(buffers, given)
        return Reach(names, "" if names else "the integers span their range already")
    if pattern == MASKED:
        names = tuple(name for name, b in random.items() if b.spec.range and b.spec.range[0] == -math.inf)
        if asked_for and not names:
            names = tuple(name for name, buffer in random.items() if not buffer.spec.range)
        return Reach(names, "" if names else "no input's `range` reaches -inf")
    return Reach(tuple(random))
