"""Follows one invocation, and keeps each thing that it does as a step."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial

import numpy as np

from gpuprof.report.traces import Step, StepKind, Trace
from gpuprof.report.value_text import spell
from gpuprof.simulator.builtins.atomics import LOAD
from gpuprof.simulator.code import Code
from gpuprof.simulator.lanes import Batch, Lanes, Launch
from gpuprof.simulator.memory import Region, shape_of
from gpuprof.simulator.observer import Access, Observer, Stray, Undefined
from gpuprof.simulator.observers.trace_history import Histories
from gpuprof.simulator.observers.trace_marks import is_set, stray_mark, stray_name, undefined_text
from gpuprof.simulator.observers.trace_pointers import Pointee, as_held
from gpuprof.simulator.observers.trace_scopes import Scope, scopes_in
from gpuprof.simulator.observers.trace_values import (
    dense_row,
    is_generated,
    last_line,
    local_name,
    shared_name,
    type_made,
    written,
)
from gpuprof.simulator.observers.writers import Spot
from gpuprof.simulator.references import Local, Reference, Shared
from gpuprof.simulator.textures import TextureRegion
from gpuprof.simulator.values import Handle, Value
from gpuprof.simulator.variables import Slot
from gpuprof.wgsl.semantics.layout import Data
from gpuprof.wgsl.semantics.types import AnyType, Pointer, Vector
from gpuprof.wgsl.syntax import tree

# With more, a trace takes over a second to reach the window.
MOST_STEPS = 20_000
# Of variables and workgroup memory. Each takes nine bytes to keep.
MOST_CHANGED_BYTES = 2**22
# Of the loads of one step, and of its marks.
MOST_REMARKS = 8


@dataclass
class _Loop:
    node: tree.Node
    number: int
    turn: int = 0


@dataclass
class _Frame:
    """A function that is running."""

    function: str = ""
    depth: int = -1
    is_hidden: bool = False
    scopes: dict[tree.Node, Scope] = field(default_factory=dict)
    loops: list[_Loop] = field(default_factory=list)
    # For the step that is being worked out.
    loads: list[str] = field(default_factory=list)
    marks: list[str] = field(default_factory=list)
    # The latest statement that makes no value. Its step comes before its loads; None if that step was not kept.
    statement: tree.Node | None = None
    statement_step: int | None = None

    def is_in_statement(self, node: tree.Node) -> bool:
        return self.statement is not None and _holds(self.statement, node)


def _holds(outer: tree.Node, inner: tree.Node) -> bool:
    return outer.start <= inner.start and inner.end <= outer.end


def _makes_a_value(node: tree.Item) -> bool:
    match node:
        case tree.Assignment(target=None) | tree.Return(value=None) | tree.Break(condition=None):
            return False
    return not isinstance(node, tree.CallStatement | tree.Continue)


class Tracer(Observer):
    """It counts every step, and keeps those of `head` and of `tail`. It also finds the last that writes `spot`."""

    def __init__(
        self,
        code: Code,
        group: int,
        local_index: int,
        spot: Spot | None = None,
        head: int = MOST_STEPS,
        tail: range = range(0),
    ) -> None:
        self.reflection = code.reflection
        self.module = code.module
        self.locate = code.locate
        self.group = group
        self.local_index = local_index
        self.spot = spot
        self.head = head
        self.tail = tail
        self._is_generated = cache(partial(is_generated, code.module))
        self._written = cache(partial(written, code.module))
        self._last_line = cache(partial(last_line, code.module))
        self._scopes_in = cache(scopes_in)

    def launch(self, launch: Launch) -> None:
        self.invocation = launch.invocation(self.group, self.local_index)
        self.count = 0
        self.steps: list[Step] = []
        # The write to the spot: its number among all steps, and its place among those that are kept.
        self.write_number: int | None = None
        self.write_step: int | None = None
        self._lane: int | None = None
        self._lanes: Lanes | None = None
        self._found_row: int | None = None
        self._frames = [_Frame()]
        self._loops_started = 0
        self._left_out = 0
        self._privates: Scope = ()
        self._scopes: dict[Scope, int] = {(): 0}
        self._variables = Histories(self.reflection)
        self._memory = Histories(self.reflection)
        self._slots: dict[tree.Declaration, Slot] = {}
        self._pointees: dict[tree.Declaration, Pointee] = {}

    def batch(self, batch: Batch, regions: Sequence[Region]) -> None:
        places = np.flatnonzero(batch.groups == self.group)
        self._lane = int(places[0]) * batch.launch.size + self.local_index if places.size else None
        self._place_in_batch = int(places[0]) if places.size else 0
        for region in regions:
            self._touch(region)

    def finish(self) -> Trace:
        self._close_gap()
        return Trace(
            self.invocation,
            tuple(self.steps),
            self._variables.finish(),
            tuple(self._variables.places(scope) for scope in self._scopes),
            self._memory.finish(),
            sum(step.count for step in self.steps if step.kind is StepKind.GAP),
        )

    def _row(self, lanes: Lanes) -> int | None:
        """The invocation's, if it is one of these."""
        if lanes is not self._lanes:
            row = int(lanes.ids.searchsorted(self._lane or 0))
            self._lanes = lanes
            self._found_row = row if row < lanes.count and lanes.ids[row] == self._lane else None
        return self._found_row

    def _is_shown(self, node: tree.Node) -> bool:
        return not self._frames[-1].is_hidden and not self._is_generated(node)

    @property
    def _is_keeping(self) -> bool:
        """The next step."""
        changed_bytes = self._variables.changed_bytes + self._memory.changed_bytes
        if self.count in self.tail:
            return changed_bytes < 2 * MOST_CHANGED_BYTES
        return self.count < self.head and changed_bytes < MOST_CHANGED_BYTES

    def _skip(self) -> None:
        self.count += 1
        self._left_out += 1
        self._frames[-1].loads.clear()
        self._frames[-1].marks.clear()

    def _keep(self, kind: StepKind, node: tree.Node, name: str, value: str = "") -> None:
        self._close_gap()
        frame = self._frames[-1]
        self._leave_loops(node)
        loops = [loop for each in self._frames for loop in each.loops]
        own = frame.scopes.get(node, ())
        privates = (each for each in self._privates if all(each.name != other.name for other in own))
        if self.write_number == self.count:
            self.write_step = len(self.steps)
        for variable in own:
            if pointee := self._pointees.get(variable):
                self._variables.touch(variable, pointee.read)
        self._variables.catch_up(len(self.steps))
        self._memory.catch_up(len(self.steps))
        location = self.locate(node)
        step = Step(
            kind,
            location,
            name,
            value,
            loads=tuple(frame.loads),
            marks=tuple(frame.marks),
            function=frame.function,
            depth=max(0, frame.depth),
            loops=tuple(loop.number for loop in loops),
            turns=tuple(loop.turn for loop in loops),
            scope=self._scopes.setdefault((*privates, *own), len(self._scopes)),
            is_continued=kind is not StepKind.CALL and self._last_line(node) > location.line,
        )
        self.steps.append(step)
        self.count += 1
        frame.loads.clear()
        frame.marks.clear()

    def _close_gap(self) -> None:
        if self._left_out:
            name = f"{self._left_out:,} steps were not kept"
            gap = replace(self.steps[-1], kind=StepKind.GAP, name=name, value="", loads=(), marks=())
            self.steps.append(replace(gap, count=self._left_out))
            self._left_out = 0

    def _leave_loops(self, node: tree.Node) -> None:
        loops = self._frames[-1].loops
        while loops and not _holds(loops[-1].node, node):
            loops.pop()

    def _remark(self, node: tree.Node, text: str, is_mark: bool = False) -> None:
        """Adds a load or a mark to the step that the node is part of."""
        frame = self._frames[-1]
        if not frame.is_in_statement(node):
            texts = frame.marks if is_mark else frame.loads
            texts[:] = _with(texts, text)
        elif frame.statement_step is not None:
            step = self.steps[frame.statement_step]
            self.steps[frame.statement_step] = (
                replace(step, marks=_with(step.marks, text))
                if is_mark
                else replace(step, loads=_with(step.loads, text))
            )

    def _takes_remarks(self, node: tree.Node) -> bool:
        frame = self._frames[-1]
        is_kept = frame.statement_step is not None if frame.is_in_statement(node) else self._is_keeping
        return is_kept and self._is_shown(node)

    def enter(self, function: tree.Function, lanes: Lanes) -> None:
        if self._row(lanes) is None:
            return
        is_hidden = self._is_generated(function)
        depth = self._frames[-1].depth + (0 if is_hidden else 1)
        self._frames.append(_Frame(function.name, depth, is_hidden, self._scopes_in(function)))
        if is_hidden:
            return
        if self._is_keeping:
            self._keep(StepKind.CALL, function, f"fn {function.name}")
        else:
            self._skip()

    def leave(self, function: tree.Function, lanes: Lanes) -> None:
        if self._row(lanes) is not None:
            self._frames.pop()

    def turn(self, loop: tree.Item, lanes: Lanes, number: int) -> None:
        if self._row(lanes) is None:
            return
        self._leave_loops(loop)
        loops = self._frames[-1].loops
        if number == 0:
            loops.append(_Loop(loop, self._loops_started))
            self._loops_started += 1
        loops[-1].turn = number

    def statement(self, node: tree.Item, lanes: Lanes) -> None:
        if self._row(lanes) is None or not self._is_shown(node):
            return
        self._leave_loops(node)
        if _makes_a_value(node):
            return
        frame = self._frames[-1]
        frame.statement = node
        frame.statement_step = None
        if self._is_keeping:
            self._keep(StepKind.STATEMENT, node, self._written(node))
            frame.statement_step = len(self.steps) - 1
        else:
            self._skip()

    def made(self, node: tree.Node, lanes: Lanes, value: Value, target: Value) -> None:
        if (row := self._row(lanes)) is None or not self._is_shown(node):
            return
        type_ = type_made(self.reflection, node)
        if isinstance(node, tree.Declaration):
            self._declare(node, value, target, lanes, row)
        elif isinstance(target, Local) and (variable := self._variable_of(target, node)):
            self._variables.touch(variable, partial(self._read_slot, variable, target.slot))
        if not self._is_keeping:
            self._skip()
            return
        text = spell(self._dense(node, value, row))
        if isinstance(node, tree.Declaration):
            self._keep(StepKind.DECLARATION, node, node.name, text)
        elif isinstance(node, tree.Assignment | tree.Increment):
            self._keep(StepKind.ASSIGNMENT, node, self._target_name(node, target, type_, row), text)
        elif isinstance(node, tree.Return):
            self._keep(StepKind.RETURN, node, "return", text)
        else:
            self._keep(StepKind.CONDITION, node, self._written(node), text)

    def _declare(self, node: tree.Declaration, value: Value, target: Value, lanes: Lanes, row: int) -> None:
        if len(self._frames) == 1:
            self._privates += (node,)
        if isinstance(target, Local):
            self._slots[node] = target.slot
        type_ = type_made(self.reflection, node)
        if isinstance(type_, Pointer) and (name := self._name(value, type_.store, row)):
            self._pointees[node] = Pointee(name, value, type_.store, lanes, row)
        held = self._dense(node, value, row).copy()
        self._variables.touch(node, lambda: held)

    def _variable_of(self, reference: Local, node: tree.Node | None = None) -> tree.Declaration | None:
        """A loop's counter may move to another slot, so a name is trusted first."""
        if isinstance(node, tree.Assignment | tree.Increment) and node.target:
            root = tree.reference_chain(node.target)[-1]
            named = self.reflection.names.target(root) if isinstance(root, tree.Name) else None
            if isinstance(named, tree.Variable) and named.kind is tree.Kind.VAR:
                self._slots[named] = reference.slot
                return named
        return next((variable for variable, slot in self._slots.items() if slot is reference.slot), None)

    def _read_slot(self, variable: tree.Declaration, slot: Slot) -> Data:
        row = int(slot.lanes.ids.searchsorted(self._lane or 0))
        return dense_row(slot.value, type_made(self.reflection, variable), row)

    def _dense(self, node: tree.Node, value: Value, row: int) -> Data:
        if isinstance(node, tree.Declaration) and node in self._pointees:
            return self._pointees[node].read()
        type_ = type_made(self.reflection, node)
        return as_held(str(type_)) if isinstance(value, Handle) else dense_row(value, type_, row)

    def _name(self, reference: Value, type_: AnyType, row: int) -> str:
        """With its real indices; or empty."""
        strays = reference.strays if isinstance(reference, Reference) else ()
        if stray := next((stray for stray in strays if is_set(stray.mask, row)), None):
            return stray_name(self.module, stray, row)
        if isinstance(reference, Shared):
            return shared_name(reference.region, reference.offsets, type_, row)
        if isinstance(reference, Local) and (variable := self._variable_of(reference)):
            return local_name(variable.name, type_made(self.reflection, variable), reference, row)
        return ""

    def _target_name(self, node: tree.Assignment | tree.Increment, reference: Value, type_: AnyType, row: int) -> str:
        assert node.target
        target = tree.bare(node.target)
        if isinstance(target, tree.Name):
            return target.text
        base = self.reflection.typer.facts.values[target.base].type if isinstance(target, tree.Field) else None
        if isinstance(target, tree.Field) and isinstance(base, Vector) and len(target.name) > 1:
            # The reference is to the whole vector.
            whole = self._name(reference, base, row)
            return f"{whole}.{target.name}" if whole else self._written(target)
        return self._name(reference, type_, row) or self._written(target)

    def _touch(self, region: Region) -> None:
        if region.space == "workgroup" and self._lane is not None and not self._is_generated(region.variable):
            offsets = np.array([self._place_in_batch * region.stride])
            self._memory.touch(
                region.variable, lambda: dense_row(region.load(offsets, shape_of(region.type)), region.type, 0)
            )

    def _held(self, access: Access, row: int) -> tuple[str, str]:
        """The name of what was accessed, and its value now."""
        type_ = access.shape.type
        region = access.region
        offsets = access.offsets[row : row + 1]
        value = region.decoded(offsets) if isinstance(region, TextureRegion) else region.load(offsets, access.shape)
        return shared_name(region, offsets, type_, 0), spell(dense_row(value, type_, 0))

    def load(self, access: Access) -> None:
        if (row := self._row(access.lanes)) is not None and self._takes_remarks(access.node):
            self._remark(access.node, " = ".join(self._held(access, row)))

    def store(self, access: Access, value: Value) -> None:
        self._touch(access.region)
        self._note_write(access)
        row = self._row(access.lanes)
        if row is not None and self._frames[-1].is_in_statement(access.node) and self._takes_remarks(access.node):
            name = shared_name(access.region, access.offsets, access.shape.type, row)
            self._remark(access.node, f"{name} is then {spell(dense_row(value, access.shape.type, row))}")

    def atomic(self, access: Access, function: str, is_used: bool) -> None:
        if function == LOAD:
            self.load(access)
            return
        self._touch(access.region)
        if (row := self._row(access.lanes)) is not None and self._takes_remarks(access.node):
            self._remark(access.node, " is then ".join(self._held(access, row)))
            if self._frames[-1].is_in_statement(access.node):
                self._memory.catch_up(len(self.steps) - 1)

    def update(self, access: Access, rows: Data) -> None:
        if (row := self._row(access.lanes)) is not None and row in rows:
            self._note_write(access)

    def _note_write(self, access: Access) -> None:
        if self.spot and (row := self._row(access.lanes)) is not None and row in self.spot.rows(access):
            frame = self._frames[-1]
            is_past = frame.is_in_statement(access.node)
            self.write_number = self.count - 1 if is_past else self.count
            self.write_step = frame.statement_step if is_past else None

    def stray(self, stray: Stray, lanes: Lanes, writes: bool) -> None:
        row = self._row(lanes)
        if row is not None and is_set(stray.mask, row) and self._takes_remarks(stray.node):
            self._remark(stray.node, stray_mark(self.module, stray, row, writes), is_mark=True)

    def undefined(self, event: Undefined) -> None:
        row = self._row(event.lanes)
        if row is not None and is_set(event.mask, row) and self._takes_remarks(event.node):
            self._remark(event.node, f"undefined-result: {undefined_text(event, row)}", is_mark=True)


def _with(texts: Sequence[str], text: str) -> tuple[str, ...]:
    if text in texts or len(texts) > MOST_REMARKS:
        return tuple(texts)
    return (*texts, text if len(texts) < MOST_REMARKS else "...")
