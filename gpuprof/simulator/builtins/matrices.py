"""The arithmetic of Dawn's subgroup matrices, and of wgpu's cooperative ones."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from gpuprof.simulator.builtins import numeric
from gpuprof.simulator.builtins.site import Builder, Site
from gpuprof.simulator.fragments import assembled, dealt, leaders
from gpuprof.simulator.lanes import Lanes
from gpuprof.simulator.observer import Oddity, Undefined
from gpuprof.simulator.run import Evaluate, Run
from gpuprof.simulator.stops import NotSimulated
from gpuprof.simulator.values import Value, in_any_part, zero
from gpuprof.wgsl.semantics.arithmetic import dtype_of
from gpuprof.wgsl.semantics.layout import Data
from gpuprof.wgsl.semantics.types import AnyType, Scalar, SubgroupMatrix, Vector

_SCALAR_OPERATORS = {
    "subgroupMatrixScalarAdd": "+",
    "subgroupMatrixScalarSubtract": "-",
    "subgroupMatrixScalarMultiply": "*",
}


def matrix_type(type_: AnyType) -> SubgroupMatrix:
    if not isinstance(type_, SubgroupMatrix):
        raise NotSimulated(f"it has a `{type_}` in place of a subgroup matrix")
    return type_


def _as_component(scalar: Evaluate, element: Scalar) -> Evaluate:
    """WGSL has no i8 or u8 of its own, so a wider integer is clamped to one."""
    dtype = dtype_of(element)
    if element.size > 1:
        return lambda run, lanes: scalar(run, lanes).astype(dtype, copy=False)
    limits = np.iinfo(dtype)
    return lambda run, lanes: np.clip(scalar(run, lanes).astype(np.int64), limits.min, limits.max).astype(dtype)


def constructor(site: Site) -> Evaluate:
    type_ = matrix_type(site.result)
    blank = zero(type_, site.subgroup_size)
    if not site.arguments:
        return lambda run, lanes: blank
    filling = _as_component(site.arguments[0], type_.element)
    return lambda run, lanes: np.repeat(filling(run, lanes)[:, None], blank.shape[1], axis=1)


def operator(site: Site) -> Evaluate:
    """It works on each component, so a lane's share of a matrix is treated as a vector."""
    type_ = matrix_type(site.result)
    are_matrices = [isinstance(each, SubgroupMatrix) for each in site.types]
    if site.name not in ("+", "-", "*") or (site.name == "*" and all(are_matrices)):
        raise NotSimulated(f"it applies `{site.name}` to subgroup matrices")
    share = Vector(type_.element, zero(type_, site.subgroup_size).shape[1])
    arguments = tuple(
        argument if is_matrix else _as_component(argument, type_.element)
        for argument, is_matrix in zip(site.arguments, are_matrices, strict=True)
    )
    types = tuple(share if is_matrix else type_.element for is_matrix in are_matrices)
    plain = replace(site, arguments=arguments, types=types, result=share)
    return numeric.prefix(plain) if len(arguments) == 1 else numeric.binary(plain)


def _with_scalar(site: Site) -> Evaluate:
    return operator(replace(site, name=_SCALAR_OPERATORS[site.name]))


def _product(site: Site) -> Evaluate:
    """Of two matrices, plus any third. Sums of f16 are rounded once, at the end."""
    types = [matrix_type(each) for each in site.types]
    if types[0].columns != types[1].rows:
        raise NotSimulated(f"it multiplies a `{types[0]}` by a `{types[1]}`")
    dtype = dtype_of(matrix_type(site.result).element)
    working = np.promote_types(dtype, np.float32) if dtype.kind == "f" else dtype

    def evaluate(run: Run, lanes: Lanes) -> Value:
        values = site.values(run, lanes)
        leaders(run, lanes, site.node)
        matrices = [
            assembled(value.astype(working, copy=False), type_, lanes)
            for value, type_ in zip(values, types, strict=True)
        ]
        sums = matrices[0] @ matrices[1]
        if len(matrices) == 3:
            sums += matrices[2]
        result = dealt(sums.astype(dtype, copy=False), lanes)
        if run.flagged:
            run.flagged = False
            if (mask := _overflows(matrices, result)).any():
                return run.undefined(Undefined(site.node, Oddity.OVERFLOW, site.name, lanes, mask, values), result)
        return result

    return evaluate


def _overflows(matrices: Sequence[Data], result: Data) -> Data:
    """The components that are not finite, in the subgroups whose operands were."""
    was_spoilt = reduce(np.logical_or, (in_any_part(~np.isfinite(matrix)) for matrix in matrices))
    was_sound = np.repeat(~was_spoilt, len(result) // len(was_spoilt))
    return np.asarray(~np.isfinite(result) & was_sound[:, None])


BUILDERS: dict[str, Builder] = {
    **dict.fromkeys(("subgroupMatrixMultiply", "subgroupMatrixMultiplyAccumulate", "coopMultiplyAdd"), _product),
    **dict.fromkeys(_SCALAR_OPERATORS, _with_scalar),
}
