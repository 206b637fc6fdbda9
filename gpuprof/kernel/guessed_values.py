"""A value for each uniform, from what the code does with it, or else from its name."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping, Sequence

from gpuprof.kernel.guessed_sizes import ONE, ROW, Size, Sizes
from gpuprof.wgsl.semantics.origins import Id, Level, Loop, Uniform
from gpuprof.wgsl.semantics.types import Matrix, Scalar, Struct, Type, Vector
from gpuprof.wgsl.semantics.usage import among

PADDING = re.compile(r"_*(pad|padding|unused|reserved)_?\d*|_+\d*|_pad\w*", re.IGNORECASE)
_ZERO = re.compile(r"offset|start|begin|base|first|flag|mode|index|(^|_)(off|min|id)($|_|\d)", re.IGNORECASE)
_LENGTH = re.compile(r"^(n|ne|num|total)$|len|count|size|num|elem|total|particles|^n_", re.IGNORECASE)
_SIDE = re.compile(r"^[mnkwh]$|width|height|row|col|dim|stride|^ld|^n[xy]$|res|bins|^ne0?[01]$|shape", re.IGNORECASE)
_SIZES = re.compile(r"size|dim|res|shape|grid", re.IGNORECASE)
_FLOATS = {"eps": 1e-5, "^dt$|delta|time_?step": 0.01, "(^|_)(min|lo|low|lower)($|_|val)": 0.0}
# One of a tensor's axes, as `ne1` and `stride_src_2` are.
_NUMBERED = re.compile(r"(.*?)([0-3])")
# The turns of a loop that has others like it round it or within it, as over a filter's taps.
_FEW = ONE * 3

_Path = tuple[str | int, ...]


class Values:
    def __init__(self, sizes: Sizes, variables: Mapping[str, Type]) -> None:
        self.sizes = sizes
        self.usage = sizes.usage
        self._bounding = self._ids_bounded()
        self._compared = {limit for bound in self.usage.bounds for limit in among(bound.limit, Uniform)}
        self._turns = {limit for loop in self.usage.loops for limit in among(loop.bounds, Uniform)}
        self._nested = {limit for loop in self._nested_loops() for limit in among(loop.bounds, Uniform)}
        self.chosen: dict[Uniform, Size | float] = {}
        for name, type_ in variables.items():
            for path, scalar, siblings in _leaves((name,), type_, ()):
                self.chosen[Uniform(path)] = self._choose(Uniform(path), scalar, siblings)
        self._limit_products()

    def written(self, path: _Path, type_: Type, given: Mapping[str, object]) -> object:
        """As a manifest has it. A param that was given goes to each field of its name."""
        if isinstance(type_, Struct):
            members = [m for m in type_.members if not PADDING.fullmatch(m.name)]
            return {m.name: self.written((*path, m.name), m.type, given) for m in members}
        if isinstance(type_, Matrix):
            rows = range(type_.element.count)
            return [[float(row == column) for row in rows] for column in range(type_.count or 1)]
        if isinstance(type_, Vector):
            return [self.written((*path, position), type_.element, given) for position in range(type_.count)]
        if not isinstance(type_, Scalar):
            return [self.written(path, type_.element, given)] * (type_.count or 1)
        if (name := _name(path)) in given and name != "n":
            return name
        value = self.chosen[Uniform(path)]
        return value.written if isinstance(value, Size) else value

    def standing_for(self, size: str) -> list[str]:
        """The names of the fields whose guess is just this param."""
        return list(
            dict.fromkeys(_name(uniform.path) for uniform, value in self.chosen.items() if value == Size((size,)))
        )

    def most_turns(self, params: Mapping[str, int]) -> int:
        """Of one invocation, in its longest nest of loops."""
        turns: dict[Loop | None, int] = {None: 1}
        for loop in self.usage.loops:
            limits = [
                self.chosen.get(b) if isinstance(b, Uniform) else self.sizes.length(b.variable) for b in loop.bounds
            ]
            longest = max([loop.limit, *(limit.value(params) for limit in limits if isinstance(limit, Size))])
            turns[loop] = turns[loop.outer] * (1 if loop.is_shared else math.ceil(longest / loop.step))
        return max(turns.values())

    def _ids_bounded(self) -> dict[Uniform, Size]:
        found: dict[Uniform, Size] = {}
        for varying, limit in self.usage.bounds:
            uniforms = among(limit, Uniform)
            # `x * stride + i < width` says nothing of how many invocations there are.
            is_filtered = any("stride" in _name(u.path).lower() for u in among(varying, Uniform)) and any(
                _SIDE.search(_name(u.path)) for u in uniforms
            )
            reach = None if is_filtered else self.sizes.reach(varying)
            if reach is None:
                continue
            is_shared = any(loop.is_shared for loop in among(varying, Loop))
            # Of `start + count`, it is the count.
            factors = [uniform for uniform in uniforms if not _ZERO.search(_name(uniform.path))] or list(uniforms)
            if len(factors) == 1 and (is_shared or not among(varying, Loop).intersection(self.sizes.long_loops)):
                old = found.get(factors[0], reach)
                found[factors[0]] = min(old, reach, key=lambda size: size.value(self.sizes.defaults))
        return found

    def _nested_loops(self) -> Iterator[Loop]:
        long = set(self.sizes.long_loops)
        for loop in long:
            outer = loop.outer
            while outer and outer not in long:
                outer = outer.outer
            if outer:
                yield from (outer, loop)

    def _choose(self, uniform: Uniform, scalar: Scalar, siblings: Sequence[str]) -> Size | float:
        name = _name(uniform.path)
        is_float = scalar.name[0] == "f"
        bounds = self._bounding.get(uniform)
        if is_float:
            # A distance or a threshold may be compared with something made from an id, too.
            if bounds and len(self.sizes.extents) > 1 and not _ZERO.search(name):
                return bounds
            return next((value for pattern, value in _FLOATS.items() if re.search(pattern, name.lower())), 1.0)
        is_used_as_size = uniform in self.usage.divisors or uniform in self._turns
        if _ZERO.search(name) and not is_used_as_size and not (bounds and "max" in name.lower()):
            return 0
        if (axis := _axis(name, siblings)) is not None:
            is_stride = "stride" in name.lower() or not (is_used_as_size or uniform in self._compared or "ne" in name)
            return [ONE, ROW, ROW * ROW, ROW * ROW][axis] if is_stride else ROW if axis < 2 else ONE
        if bounds and (
            uniform not in self.usage.factors or bounds.value(self.sizes.defaults) <= ROW.value(self.sizes.defaults)
        ):
            return bounds
        # What scales a coordinate that is then tested is a filter's stride, and no row's.
        if "stride" in name.lower() and uniform in self.usage.factors and self._is_tested(uniform):
            return ONE
        if uniform in self._nested and not _SIDE.search(name):
            return _FEW
        if uniform in self._turns:
            return ROW
        return self._by_name(uniform, siblings)

    def _by_name(self, uniform: Uniform, siblings: Sequence[str]) -> Size:
        name = _name(uniform.path)
        if isinstance(position := uniform.path[-1], int):
            return ROW if position < 2 and _SIZES.search(name) else ONE
        # Beside other extents, `n` or `size` is one of several, and no longer the whole length.
        is_alone = not any(_SIDE.search(other) for other in siblings if other.lower() != "n")
        is_one_axis = any(uniform in group for group in (self.usage.factors, self.usage.divisors, *self.usage.products))
        if _LENGTH.search(name) and is_alone and not is_one_axis:
            return self.sizes.total if name.lower() != "n" or len(self.sizes.extents) == 1 else ROW
        is_extent = _SIDE.search(name) or name.lower() in ("n", "size") or self._bounds_a_coordinate(uniform)
        return ROW if is_extent else ONE

    def _is_tested(self, uniform: Uniform) -> bool:
        limits = [
            limit for bound in self.usage.bounds if uniform in bound.varying for limit in among(bound.limit, Uniform)
        ]
        return any(_SIDE.search(_name(limit.path)) for limit in limits)

    def _bounds_a_coordinate(self, uniform: Uniform) -> bool:
        bounds = [bound for bound in self.usage.bounds if uniform in bound.limit]
        return any(id_.level is not Level.LOCAL for bound in bounds for id_ in among(bound.varying, Id))

    def _limit_products(self) -> None:
        """Extents that are multiplied together are a tensor's, which is guessed to have two axes."""
        order = {uniform: position for position, uniform in enumerate(self.chosen)}
        for product in sorted(sorted(order[u] for u in product if u in order) for product in self.usage.products):
            uniforms = list(self.chosen)
            long = [uniforms[position] for position in product if self.chosen[uniforms[position]] == ROW]
            self.chosen.update(dict.fromkeys(long[2:], ONE))


def _name(path: _Path) -> str:
    return next(part for part in reversed(path) if isinstance(part, str))


def _axis(name: str, siblings: Sequence[str]) -> int | None:
    """Only where its fellows go up to a third axis, as `s0` and `s1` may be anything."""
    numbered = _NUMBERED.fullmatch(name)
    return int(numbered[2]) if numbered and {numbered[1] + "2", numbered[1] + "3"}.intersection(siblings) else None


def _leaves(path: _Path, type_: Type, siblings: Sequence[str]) -> Iterator[tuple[_Path, Scalar, Sequence[str]]]:
    if isinstance(type_, Scalar):
        yield path, type_, siblings
    elif isinstance(type_, Struct):
        names = list(type_.positions)
        for member in type_.members:
            yield from _leaves((*path, member.name), member.type, names)
    elif isinstance(type_, Vector):
        yield from (((*path, position), type_.element, siblings) for position in range(type_.count))
    elif not isinstance(type_, Matrix):
        yield from _leaves(path, type_.element, siblings)
