"""Operators, constructors, and the functions of numbers. They notice the results that WGSL leaves undefined."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from gpuprof.simulator.builtins.site import Builder, Site
from gpuprof.simulator.lanes import Lanes
from gpuprof.simulator.observer import Oddity, Undefined
from gpuprof.simulator.run import Evaluate, Run
from gpuprof.simulator.values import Value, in_any_part, leaves, stacked, widened, zero
from gpuprof.wgsl.semantics import arithmetic
from gpuprof.wgsl.semantics.arithmetic import dtype_of
from gpuprof.wgsl.semantics.conversions import scalar_of
from gpuprof.wgsl.semantics.layout import Data
from gpuprof.wgsl.semantics.types import AnyType, Matrix, Scalar, Struct, Vector

_Function = Callable[..., Any]

_MATRIX_PRODUCTS: dict[tuple[type, ...], _Function] = {
    (Matrix, Matrix): arithmetic.matrix_times_matrix,
    (Matrix, Vector): arithmetic.matrix_times_vector,
    (Vector, Matrix): arithmetic.vector_times_matrix,
}
# As on GPUs, these pass over a NaN.
_OF_FLOATS: dict[str, _Function] = {
    "max": np.fmax,
    "min": np.fmin,
    "clamp": lambda x, low, high: np.fmin(np.fmax(x, low), high),
    "saturate": lambda x: np.fmin(np.fmax(x, 0), 1),
}
# Where numpy has a value, and WGSL promises none.
_OUTSIDE: dict[str, _Function] = {
    # GPUs take exp2(exponent * log2(base)).
    "pow": lambda base, exponent: (base < 0) | ((base == 0) & (exponent == 0)),
    "smoothstep": lambda low, high, x: low == high,
    "atan2": lambda y, x: (y == 0) & (x == 0),
    "ldexp": lambda x, exponent: exponent > np.finfo(x.dtype).maxexp,
}
# An infinity from these is a pole, and from the rest an overflow.
_HAVE_POLES = frozenset(("log", "log2", "inverseSqrt", "atanh"))


def _dtype(type_: AnyType) -> np.dtype[Any]:
    scalar = scalar_of(type_)
    assert scalar
    return dtype_of(scalar)


def _rank(type_: AnyType) -> int:
    return 1 + isinstance(type_, Vector) + 2 * isinstance(type_, Matrix)


def _broadcasting(function: _Function, types: Sequence[AnyType]) -> _Function:
    """For a scalar beside vectors or matrices."""
    ranks = set(map(_rank, types))
    if max(ranks) > 1 and isinstance(function, np.ufunc):
        function = partial(function, order="F")
    if len(ranks) == 1:
        return function
    return lambda *values: function(*(widened(value, max(ranks)) for value in values))


def _watched(site: Site, function: _Function) -> Evaluate:
    """The processor's own flags say when a result needs a closer look, so the rest cost nothing."""
    if len(site.arguments) == 2:
        first, second = site.arguments

        def evaluate_pair(run: Run, lanes: Lanes) -> Value:
            a = first(run, lanes)
            b = second(run, lanes)
            result = function(a, b)
            return _inspected(site, run, lanes, (a, b), result) if run.flagged else result

        return evaluate_pair

    def evaluate(run: Run, lanes: Lanes) -> Value:
        values = site.values(run, lanes)
        result = function(*values)
        return _inspected(site, run, lanes, values, result) if run.flagged else result

    return evaluate


def _inspected(site: Site, run: Run, lanes: Lanes, values: Sequence[Value], result: Value) -> Value:
    if isinstance(result, np.ndarray):
        for oddity, mask in _oddities(site.name, values, result):
            if mask.any():
                result = run.undefined(Undefined(site.node, oddity, site.name, lanes, mask, values), result)
    run.flagged = False
    return result


def _oddities(name: str, values: Sequence[Data], result: Data) -> list[tuple[Oddity, Data]]:
    floats = [array for value in values for array in leaves(value) if array.dtype.kind == "f"]
    if name == "pack2x16float":
        return [(Oddity.OVERFLOW, in_any_part(np.isfinite(floats[0]) & np.isinf(floats[0].astype(np.float16))))]
    if result.dtype.kind != "f":
        return []

    def in_arguments(test: _Function) -> Data:
        masks = (test(a) if a.shape[1:] == result.shape[1:] else in_any_part(test(a)) for a in floats)
        return np.asarray(reduce(np.logical_or, (widened(mask, result.ndim) for mask in masks), np.zeros(1, bool)))

    had_nan = in_arguments(np.isnan)
    had_infinity = in_arguments(np.isinf)
    is_nan = np.isnan(result) & ~had_nan
    is_infinite = np.isinf(result) & ~had_nan & ~had_infinity
    at_pole = np.array(name in _HAVE_POLES)
    if name in ("/", "pow"):
        at_pole = widened(values[name == "/"] == 0, result.ndim)
    return [
        (Oddity.DOMAIN, (is_nan & ~had_infinity) | (is_infinite & at_pole)),
        (Oddity.OVERFLOW, is_infinite & ~at_pole),
        (Oddity.NAN, is_nan & had_infinity),
    ]


def prefix(site: Site) -> Evaluate:
    return _watched(site, arithmetic.PREFIXES[site.name])


def binary(site: Site) -> Evaluate:
    """Of all but `&&` and `||`."""
    name = site.name
    if name == "*" and (product := _MATRIX_PRODUCTS.get(tuple(map(type, site.types)))):
        return _watched(site, product)
    dtype = _dtype(site.types[0])
    if name in ("/", "%") and dtype.kind != "f":
        return _integer_division(site)
    function = np.divide if name == "/" else arithmetic.OPERATORS[name]
    if name in ("<<", ">>"):
        return _watched(site, lambda a, b: function(a, b & (8 * dtype.itemsize - 1)))
    return _watched(site, _broadcasting(function, site.types))


def _integer_division(site: Site) -> Evaluate:
    """By zero, WGSL gives what a division by one would."""
    is_signed = _dtype(site.types[0]).kind == "i"
    unsigned: _Function = np.floor_divide if site.name == "/" else lambda a, b: a - a // b * b
    function = _broadcasting(arithmetic.OPERATORS[site.name] if is_signed else unsigned, site.types)

    def evaluate(run: Run, lanes: Lanes) -> Value:
        a, b = site.values(run, lanes)
        if np.count_nonzero(b) < b.size:
            for hook in run.hooks.undefined:
                hook(Undefined(site.node, Oddity.INTEGER_DIVISION, site.name, lanes, b == 0, (a, b)))
            b = np.where(b == 0, 1, b)
        return function(a, b)

    return evaluate


def _within_domain(site: Site, function: _Function, is_outside: _Function) -> Evaluate:
    def evaluate(run: Run, lanes: Lanes) -> Value:
        values = site.values(run, lanes)
        result = function(*values)
        if (outside := is_outside(*values)).any():
            run.flag()
            result = np.where(outside, np.nan, result)
        return _inspected(site, run, lanes, values, result) if run.flagged else result

    return evaluate


def _clamp(site: Site, function: _Function) -> Evaluate:
    """With bounds that cross, a GPU may give the high one, or the median of the three."""

    def evaluate(run: Run, lanes: Lanes) -> Value:
        x, low, high = values = site.values(run, lanes)
        result = function(*values)
        if (crossed := low > high).any() and (unsure := crossed & (x > high)).any():
            median = np.where(unsure, np.fmin(x, low), result)
            return run.undefined(Undefined(site.node, Oddity.DOMAIN, site.name, lanes, unsure, values), median)
        return result

    return evaluate


def _function(site: Site) -> Evaluate:
    name = site.name
    is_float = _dtype(site.types[0]).kind == "f"
    plain = _broadcasting((_OF_FLOATS.get(name) if is_float else None) or arithmetic.FUNCTIONS[name], site.types)
    if isinstance(site.result, Struct):
        dtypes = [_dtype(member.type) for member in site.result.members]
        return _watched(site, lambda x: tuple(part.astype(dtype) for part, dtype in zip(plain(x), dtypes, strict=True)))
    dtype = _dtype(site.result)
    if name in arithmetic.REDUCTIONS:
        return _watched(site, lambda *values: plain(*(widened(value, 2) for value in values)))

    def typed(*values: Data) -> Any:
        return plain(*values).astype(dtype, copy=False)

    if is_float and name == "clamp":
        return _clamp(site, typed)
    return _within_domain(site, typed, _OUTSIDE[name]) if is_float and name in _OUTSIDE else _watched(site, typed)


def _bitcast(site: Site) -> Evaluate:
    dtype = _dtype(site.result)
    shape = zero(site.result, 1).shape[1:]
    (argument,) = site.arguments
    # It is not watched, as a NaN that it makes is meant.
    if dtype.itemsize == _dtype(site.types[0]).itemsize:
        return lambda run, lanes: argument(run, lanes).view(dtype)
    return lambda run, lanes: np.ascontiguousarray(widened(argument(run, lanes), 2)).view(dtype).reshape(-1, *shape)


def _converted(value: Data, dtype: np.dtype[Any]) -> Data:
    if value.dtype.kind == "f" and dtype.kind in "iu":
        value = np.where(np.isnan(value), 0, value)
    return value if value.dtype == dtype else arithmetic.cast(value, dtype)


def constructor(site: Site) -> Evaluate:
    type_ = site.result
    if not site.arguments:
        value = zero(type_, site.subgroup_size)
        return lambda run, lanes: value
    if not isinstance(type_, Scalar | Vector | Matrix):
        build: _Function = stacked if hasattr(type_, "element") else tuple
        return lambda run, lanes: build(site.values(run, lanes))
    dtype = _dtype(type_)
    shape = zero(type_, 1).shape[1:]
    if len(site.arguments) == 1 and _rank(site.types[0]) == _rank(type_):
        return _watched(site, lambda x: _converted(x, dtype))
    if len(site.arguments) == 1:
        return _watched(site, lambda x: stacked([x] * shape[0]))

    def joined(*parts: Data) -> Data:
        scalars = [column for part in parts for column in (part.T if part.ndim > 1 else [part])]
        if isinstance(type_, Matrix):
            scalars = [stacked(scalars[start : start + shape[1]]) for start in range(0, len(scalars), shape[1])]
        whole: Data = stacked(scalars)
        return whole

    return _watched(site, joined)


BUILDERS: dict[str, Builder] = {**dict.fromkeys(arithmetic.FUNCTIONS, _function), "bitcast": _bitcast}
