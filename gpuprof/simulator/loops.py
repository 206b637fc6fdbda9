"""Tells a long loop from one that will never end, and from one that waits for other invocations."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpuprof.simulator.lanes import Lanes
from gpuprof.simulator.run import Run
from gpuprof.simulator.stops import Endless, NotSimulated, Waiting
from gpuprof.simulator.values import leaves
from gpuprof.wgsl.semantics.layout import Data
from gpuprof.wgsl.semantics.typer import Typer
from gpuprof.wgsl.semantics.types import Pointer, Texture
from gpuprof.wgsl.syntax import tree

# A loop's state is compared across one turn: this one, and then each that is twice the last.
FIRST_LOOK = 64
# A spin may count its tries, so its state does change. After this many turns at one address, it is taken for one.
SPIN_TURNS = 256
# How the names start of the builtin functions that may write through their first argument.
_WRITERS = ("atomic", "textureStore", "textureAtomic", "subgroupMatrixStore")


class State(NamedTuple):
    lanes: int
    variables: list[Data]
    changes: int
    polled: Data | None

    def polls_as(self, before: State) -> bool:
        """Whether an atomic has been read again since then, at the same addresses."""
        if self.polled is None or before.polled is None or self.polled is before.polled:
            return False
        return np.array_equal(self.polled, before.polled)


class LoopWatch:
    def __init__(self, loop: tree.Item, typer: Typer, slots: Mapping[tree.Declaration, int]) -> None:
        self.loop = loop
        self.names = typer.names
        self.declared = typer.facts.declared
        self.slots = slots

    def state(self, run: Run, lanes: Lanes) -> State:
        deciders = self._deciders
        indices = self.slots.values() if deciders is None else [self.slots[d] for d in deciders if d in self.slots]
        held = [run.slots[index] for index in sorted(set(indices))]
        variables = [array.copy() for slot in held if slot for array in leaves(slot.value)]
        return State(lanes.count, variables, run.changes, run.polled)

    def judge(self, run: Run, lanes: Lanes, before: State, turns: int) -> None:
        now = self.state(run, lanes)
        if now.lanes != before.lanes or (now.changes != before.changes and self._reads_memory):
            return
        is_stuck = [array.tobytes() for array in now.variables] == [array.tobytes() for array in before.variables]
        at = run.launch.locate(self.loop)
        if not (now.polls_as(before) and self._reads_memory):
            if is_stuck:
                who = ",".join(map(str, lanes.invocation(0).id)).removesuffix(",0").removesuffix(",0")
                raise Endless(f"this loop never ends for invocation {who}, as nothing that could end it changes", at)
        elif not run.patient and (is_stuck or turns >= SPIN_TURNS):
            raise Waiting("a loop waits for another workgroup", at)
        elif is_stuck:
            why = "a loop never ends, or waits for an invocation that WGSL does not promise to run meanwhile"
            raise NotSimulated(why, at)

    @cached_property
    def _reads_memory(self) -> bool:
        deciders = self._deciders
        return deciders is None or any(
            isinstance(each, tree.Variable) and each.kind is tree.Kind.VAR and each not in self.slots
            for each in deciders
        )

    @cached_property
    def _deciders(self) -> set[tree.Declaration] | None:
        """What its conditions depend on. None stands for everything, where a call or a pointer hides that."""
        found: set[tree.Declaration] = set()
        sources: dict[tree.Declaration, set[tree.Declaration]] = {}
        for node in tree.walk(self.loop):
            if self._hides_its_effects(node):
                return None
            if test := getattr(node, "condition", None) or getattr(node, "subject", None):
                found |= self._named([test])
            if isinstance(node, tree.Variable | tree.Assignment | tree.Increment | tree.CallStatement):
                for changed in self._changed_by(node):
                    sources.setdefault(changed, set()).update(self._named([node]))
        while more := {source for each in found for source in sources.get(each, ())} - found:
            found |= more
        return found

    def _changed_by(self, statement: tree.Item) -> set[tree.Declaration]:
        calls = (node for node in tree.walk(statement) if isinstance(node, tree.Call) and node.arguments)
        targets = [call.arguments[0] for call in calls if call.callee.text.startswith(_WRITERS)]
        if isinstance(statement, tree.Assignment | tree.Increment) and statement.target:
            targets.append(statement.target)
        changed = self._named(tree.reference_chain(target)[-1] for target in targets)
        return changed | {statement} if isinstance(statement, tree.Variable) else changed

    def _hides_its_effects(self, node: tree.Node) -> bool:
        if not isinstance(node, tree.Name):
            return False
        target = self.names.target(node)
        if target and target in self.slots:
            return isinstance(self.declared[target].type, Pointer | Texture)
        return isinstance(target, tree.Function)

    def _named(self, roots: Iterable[tree.Node]) -> set[tree.Declaration]:
        names = (node for root in roots for node in tree.walk(root) if isinstance(node, tree.Name))
        return {target for name in names if (target := self.names.target(name))}
