"""Subgroup matrices as values. Row after row, a matrix is dealt out in equal runs to the lanes of its subgroup."""

from __future__ import annotations

import numpy as np

from gpuprof.simulator.lanes import Lanes
from gpuprof.simulator.run import Run
from gpuprof.simulator.stops import NotSimulated
from gpuprof.simulator.values import spread
from gpuprof.wgsl.semantics.layout import Data
from gpuprof.wgsl.semantics.types import SubgroupMatrix
from gpuprof.wgsl.syntax import tree


def leaders(run: Run, lanes: Lanes, node: tree.Node) -> Lanes:
    """The first lane of each subgroup. They must all be whole."""
    launch = run.launch
    size = launch.subgroup_size
    if launch.size % size:
        text = f"it has subgroup matrices, and a workgroup of {launch.size} is not whole subgroups of {size}"
        raise NotSimulated(text, launch.locate(node))
    firsts = lanes.ids[::size]
    if lanes.count % size or (firsts % size).any() or (lanes.ids[size - 1 :: size] - firsts >= size).any():
        raise NotSimulated("only part of a subgroup reaches a function of subgroup matrices", launch.locate(node))
    return Lanes(lanes.batch, firsts)


def assembled(value: Data, type_: SubgroupMatrix, lanes: Lanes) -> Data:
    """With the axes subgroup, row and column."""
    subgroups = lanes.count // lanes.batch.launch.subgroup_size
    flat = spread(value, lanes.count).reshape(subgroups, -1)
    return flat[:, : type_.rows * type_.columns].reshape(subgroups, type_.rows, type_.columns)


def dealt(matrices: Data, lanes: Lanes) -> Data:
    flat = matrices.reshape(len(matrices), -1)
    if spare := -flat.shape[1] % lanes.batch.launch.subgroup_size:
        flat = np.pad(flat, ((0, 0), (0, spare)), mode="edge")
    return flat.reshape(lanes.count, -1)
