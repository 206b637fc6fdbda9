"""Plays a plan's commands on a `Memory`."""

from __future__ import annotations

import copy
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from gpuprof.errors import Error
from gpuprof.kernel.model import MAX_WORKGROUPS
from gpuprof.plan.model import Binding, Clear, Copy, Dispatch, Pipeline, Plan, Range
from gpuprof.simulator.code import Code
from gpuprof.simulator.lanes import Batch, Lanes, Launch
from gpuprof.simulator.memory import Memory, Region, span
from gpuprof.simulator.observer import Hooks, Observer
from gpuprof.simulator.run import Conditions, Run
from gpuprof.simulator.stops import NotSimulated
from gpuprof.simulator.strands import take_turns
from gpuprof.simulator.textures import SamplerState, TextureRegion
from gpuprof.wgsl.semantics.layout import Data
from gpuprof.wgsl.semantics.reflection import Reflection
from gpuprof.wgsl.semantics.types import Texture, round_up
from gpuprof.wgsl.syntax import tree

GENERATED_PREFIX = "gpuprof_"


@dataclass
class Script:
    """A plan, with its modules read."""

    plan: Plan
    modules: Sequence[Reflection]
    # The stages whose workgroups wait for one another.
    coresident: Collection[str]
    _codes: dict[tuple[int, int], Code] = field(default_factory=dict)

    def code(self, dispatch: Dispatch, subgroup_size: int) -> Code:
        key = dispatch.pipeline, subgroup_size
        if key not in self._codes:
            self._codes[key] = self._compiled(self.plan.pipelines[dispatch.pipeline], dispatch.pipeline, subgroup_size)
        return self._codes[key]

    def _compiled(self, pipeline: Pipeline, number: int, subgroup_size: int) -> Code:
        other = next((code for (each, _), code in self._codes.items() if each == number), None)
        if other:
            # Only the layout of subgroup matrices depends on the size, and they fix it.
            twin = copy.copy(other)
            twin.subgroup_size = subgroup_size if other.has_open_size else other.subgroup_size
            return twin
        try:
            return Code(self.modules[pipeline.module], pipeline.entry, subgroup_size)
        except Error as error:
            raise NotSimulated(error.diagnostic.message, error.diagnostic.location) from None


class Player:
    """A command's `index` counts from the first of the iteration."""

    def __init__(
        self, script: Script, memory: Memory, conditions: Conditions, observers: Sequence[Observer] = ()
    ) -> None:
        self.script = script
        self.plan = script.plan
        self.memory = memory
        self.conditions = conditions
        self.observers = observers
        self.hooks = Hooks(observers)

    def command(self, index: int) -> Dispatch | Copy | Clear:
        return self.plan.commands[index % len(self.plan.commands)]

    def transfer(self, command: Copy | Clear) -> None:
        self.memory.transfer(command)
        for observer in self.observers:
            observer.transfer(command)

    def finish(self, index: int) -> None:
        """After each command."""
        if (index + 1) % len(self.plan.commands) == 0:
            for pair in self.plan.swaps:
                self.memory.swap(*pair)
                for observer in self.observers:
                    observer.swap(*pair)

    def start(self, index: int) -> Dispatching:
        dispatch = self.command(index)
        assert isinstance(dispatch, Dispatch)
        code = self.script.code(dispatch, self.conditions.subgroup_size)
        step, position = divmod(index, len(self.plan.commands))
        counts = dispatch.workgroups
        if dispatch.counts:
            x, y, z = self.memory.read(dispatch.counts.resource)[span(dispatch.counts)].view("<u4").tolist()
            counts = (x, y, z) if max(x, y, z) <= MAX_WORKGROUPS else (0, 0, 0)
        launch = Launch(
            stage=dispatch.name,
            position=position,
            step=step,
            counts=counts,
            workgroup_size=code.workgroup_size,
            subgroup_size=code.subgroup_size,
            module=code.module,
            locate=code.locate,
            each=code.entry.name.startswith(GENERATED_PREFIX),
            coresident=dispatch.name in self.script.coresident,
            uses_subgroups=code.uses_subgroups,
        )
        pipeline = self.plan.pipelines[dispatch.pipeline]
        # Those that are written come first, so that a buffer is copied before any of it is bound.
        variables = sorted((v for v in code.shared if v.space != "workgroup"), key=lambda v: not code.writes(v))
        bound = {variable: self._bound(code, pipeline, variable, step) for variable in variables}
        for observer in self.observers:
            observer.launch(launch)
        return Dispatching(self, code, launch, bound)

    def _bound(self, code: Code, pipeline: Pipeline, variable: tree.Variable, step: int) -> Any:
        slot = code.binding_slot(variable)
        binding = next((b for b in pipeline.bindings if (b.group, b.binding) == slot), None)
        name = binding.resource if binding and variable.space != "immediate" else pipeline.immediate
        if args := next((args for args in self.plan.args if args.name == name), None):
            row = np.frombuffer(args.rows, np.uint8, args.size_bytes, step % args.count * args.size_bytes)
            return Region(variable, code.reflection.layout_of(variable), row, None, writable=False)
        assert binding
        if not variable.space:
            return self._handle(code, variable, binding)
        return self._buffer(code, variable, binding)

    def _handle(self, code: Code, variable: tree.Variable, binding: Binding) -> TextureRegion | SamplerState:
        resource = next(each for each in self.plan.resources if each.name == binding.resource)
        type_ = code.reflection.type_of(variable)
        if not isinstance(type_, Texture):
            return SamplerState(resource.filter, resource.address, resource.compare)
        writes = code.writes(variable)
        data = self.memory.writable(resource.name) if writes else self.memory.read(resource.name)
        return TextureRegion(variable, type_, resource, data, writes)

    def _buffer(self, code: Code, variable: tree.Variable, binding: Binding) -> Region:
        writes = code.writes(variable)
        whole = self.memory.writable(binding.resource) if writes else self.memory.read(binding.resource)
        range_ = Range(binding.resource, binding.offset_bytes, binding.size_bytes or whole.size)
        return Region(variable, code.reflection.layout_of(variable), whole[span(range_)], range_, writes)


@dataclass
class Dispatching:
    """A dispatch that has started. Its workgroups may run in any order, and need not all run."""

    player: Player
    code: Code
    launch: Launch
    bound: dict[tree.Variable, Any]

    def run(self, groups: Data, deadline: float, *, patient: bool = False, apart: bool = False) -> None:
        """In lockstep, or `apart`: the invocations of each workgroup take turns, in a few sets."""
        player = self.player
        batch = Batch(self.launch, groups)
        bound = dict(self.bound)
        for variable in self.code.shared:
            if variable.space == "workgroup":
                type_ = self.code.reflection.layout_of(variable)
                data = np.zeros(groups.size * round_up(type_.size, 16), np.uint8)
                bound[variable] = Region(variable, type_, data, None, writable=True)
        for observer in player.observers:
            observer.batch(batch, [each for each in bound.values() if isinstance(each, Region)])

        def play(lanes: Lanes, meet: Callable[[], None]) -> None:
            run = Run(self.launch, self.code.slots, bound, player.hooks, player.conditions)
            run.deadline = deadline
            run.patient = patient or self.launch.coresident
            if apart:
                run.meet = partial(_let_others_run, run, meet)
            self.code.start(run, lanes)

        lanes = Lanes(batch, np.arange(batch.count))
        try:
            if apart:
                take_turns([partial(play, part) for part in self._parts(lanes)])
            else:
                play(lanes, lambda: None)
        except RecursionError:
            raise NotSimulated("its expressions or calls are nested too deeply") from None

    def _parts(self, lanes: Lanes) -> Iterator[Lanes]:
        """Subgroups stay whole, if the code can tell."""
        grain = self.launch.subgroup_size if self.code.uses_subgroups or self.code.has_matrices else 1
        turns = turns_of(-(-self.launch.size // grain))[lanes.local_indices // grain]
        for turn in np.unique(turns)[:: -1 if self.player.conditions.backwards else 1]:
            yield Lanes(lanes.batch, lanes.ids[turns == turn])


def _let_others_run(run: Run, meet: Callable[[], None]) -> None:
    meet()
    # They may have written what a loop here is waiting for.
    run.changes += 1


def turns_of(count: int) -> Data:
    """When each of so many runs. The first and the last go alone, and two that differ in one bit never go together."""
    turns = 1 + np.unpackbits(np.arange(count, dtype=np.uint32).view(np.uint8).reshape(-1, 4), axis=1).sum(axis=1) % 3
    turns[-1:] = 4
    turns[:1] = 0
    return np.asarray(turns)
