"""An entry point, compiled, and what it takes to run a batch of it."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from gpuprof.simulator.builtins.atomics import COMPARE_EXCHANGE
from gpuprof.simulator.lanes import Lanes, unravel
from gpuprof.simulator.run import Run
from gpuprof.simulator.statements import Compiler
from gpuprof.simulator.stops import NotSimulated
from gpuprof.wgsl.semantics.layout import Data
from gpuprof.wgsl.semantics.overloads import SUBGROUP_FUNCTIONS
from gpuprof.wgsl.semantics.reflection import Reflection
from gpuprof.wgsl.syntax import tree
from gpuprof.wgsl.syntax.words import SUBGROUP_VALUES

# With more, numpy's overhead is already gone, and values no longer fit in the processor's cache.
BATCH_LANES = 32_768
# One lane succeeds at each turn of a compare-and-swap loop, so its cost is the square of the batch.
CONTENDED_LANES = 1024
# For the variables and the workgroup memory of a batch.
BATCH_BYTES = 2**27
MAX_BATCH_BYTES = 2**30

_INPUTS: dict[str, Callable[[Lanes], Data]] = {
    "local_invocation_index": lambda lanes: lanes.local_indices,
    "local_invocation_id": lambda lanes: unravel(lanes.local_indices, lanes.batch.launch.workgroup_size),
    "workgroup_index": lambda lanes: lanes.batch.groups[lanes.groups],
    "workgroup_id": lambda lanes: _workgroup_ids(lanes),
    "global_invocation_id": lambda lanes: _global_ids(lanes),
    "global_invocation_index": lambda lanes: _global_indices(lanes),
    "num_workgroups": lambda lanes: np.array([lanes.batch.launch.counts]),
    "subgroup_size": lambda lanes: np.array([lanes.batch.launch.subgroup_size]),
    "num_subgroups": lambda lanes: np.array([lanes.batch.launch.subgroups_each]),
    "subgroup_id": lambda lanes: lanes.local_indices // lanes.batch.launch.subgroup_size,
    "subgroup_invocation_id": lambda lanes: lanes.local_indices % lanes.batch.launch.subgroup_size,
}


def _workgroup_ids(lanes: Lanes) -> Data:
    ids = unravel(lanes.batch.groups, lanes.batch.launch.counts)
    return ids if len(ids) == 1 else ids.T.take(lanes.groups, -1).T


def _global_ids(lanes: Lanes) -> Data:
    size = lanes.batch.launch.workgroup_size
    within = unravel(np.arange(math.prod(size)), size).T.take(lanes.local_indices, -1).T
    return np.asarray(_workgroup_ids(lanes) * np.array(size, np.uint32) + within)


def _global_indices(lanes: Lanes) -> Data:
    x, y, z = _global_ids(lanes).astype(np.int64).T
    width, height, _ = np.multiply(lanes.batch.launch.counts, lanes.batch.launch.workgroup_size)
    return np.asarray(x + width * (y + height * z))


class Code:
    def __init__(self, reflection: Reflection, name: str, subgroup_size: int) -> None:
        self.reflection = reflection
        self.module = reflection.module
        self.locate = cache(self.module.locate)
        self.binding_slot = cache(reflection.slot)
        self.entry = self.module.entry_points[name]
        self.workgroup_size = reflection.workgroup_size(self.entry)
        reached = reflection.reached_by(name)
        self.functions = functions = [each for each in reached if isinstance(each, tree.Function)]
        variables = [each for each in reached if isinstance(each, tree.Variable) and each.kind is tree.Kind.VAR]
        # The variables of workgroup memory, and those that the host binds.
        self.shared = [variable for variable in variables if variable.space != "private"]
        self.called = {name.text for function in functions for name in reflection.names.free[function]}
        self.called -= self.module.named.keys()
        self.inputs = {member.builtin: member for _, member in reflection.inputs(self.entry)}
        self.has_matrices = any(name.startswith(("subgroupMatrix", "coop")) for name in self.called)
        self.has_atomics = any(name.startswith("atomic") for name in self.called)
        stated_size = reflection.number_in(self.entry, "subgroup_size")
        self.subgroup_size = stated_size or subgroup_size
        self.uses_subgroups = bool(self.called & SUBGROUP_FUNCTIONS or self.inputs.keys() & SUBGROUP_VALUES)
        # Its subgroups may have another size on another GPU.
        self.has_open_size = self.uses_subgroups and not stated_size and not self.has_matrices
        if unknown := next((member for name, member in self.inputs.items() if name not in _INPUTS), None):
            raise NotSimulated(f"it takes the builtin {unknown.builtin}", self.locate(unknown))
        compiler = Compiler(reflection, self.subgroup_size)
        try:
            self._privates = [compiler.private(variable) for variable in variables if variable.space == "private"]
            self._invoke = [compiler.function(function) for function in functions][-1]
        except RecursionError:
            raise NotSimulated("its expressions are nested too deeply", self.locate(self.entry)) from None
        self.slots = len(compiler.slot_bytes)
        size = math.prod(self.workgroup_size)
        memory = sum(reflection.layout_of(variable).size for variable in self.shared if variable.space == "workgroup")
        # The watch for races keeps several words for each word of workgroup memory.
        self.workgroup_bytes = size * sum(compiler.slot_bytes) + 8 * memory + 1
        lanes = CONTENDED_LANES if COMPARE_EXCHANGE in self.called else BATCH_LANES
        # The workgroups of a full batch.
        self.batch_groups = max(1, min(lanes // size, BATCH_BYTES // self.workgroup_bytes))

    def writes(self, variable: tree.Variable) -> bool:
        return variable.space == "workgroup" or self.reflection.accesses.access(self.entry, variable).writes

    def start(self, run: Run, lanes: Lanes) -> None:
        """Runs the lanes to their end."""
        if lanes.batch.groups.size * self.workgroup_bytes > MAX_BATCH_BYTES:
            raise NotSimulated(f"its variables need over {MAX_BATCH_BYTES // 2**30} GiB", self.locate(self.entry))
        with np.errstate(all="call", under="ignore", call=run.flag):
            for declare in self._privates:
                declare(run, lanes)
            self._invoke(run, lanes, [self._input(parameter, lanes) for parameter in self.entry.parameters])

    def _input(self, parameter: tree.Member, lanes: Lanes) -> object:
        if parameter.builtin:
            return _INPUTS[parameter.builtin](lanes).astype(np.uint32, copy=False)
        struct = self.module.named[str(self.reflection.type_of(parameter))]
        assert isinstance(struct, tree.Struct)
        return tuple(self._input(member, lanes) for member in struct.members)
