"""A graph of what values depend on, and the value that each of a function's variables holds along its paths."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from gpuprof.wgsl.syntax import tree


@dataclass(eq=False, slots=True)
class Dependence:
    on: list[Dependence] = field(default_factory=list)
    # A bit for each input that it is. After `spread`, also for those that it depends on at any remove.
    inputs: int = 0


def spread(roots: Iterable[Dependence]) -> None:
    users: dict[Dependence, list[Dependence]] = {root: [] for root in roots}
    stack = list(users)
    while stack:
        node = stack.pop()
        for needed in node.on:
            if needed not in users:
                users[needed] = []
                stack.append(needed)
            users[needed].append(node)
    stack = [node for node in users if node.inputs]
    while stack:
        node = stack.pop()
        for user in users[node]:
            if node.inputs & ~user.inputs:
                user.inputs |= node.inputs
                stack.append(user)


Changes = dict[tree.Declaration, Dependence]


class _Kind(Enum):
    BRANCH = auto()
    SWITCH = auto()
    LOOP = auto()


@dataclass
class _Frame:
    """Only what changed within it, so that a branch costs no more for the variables that it leaves alone."""

    kind: _Kind
    changes: Changes = field(default_factory=dict)
    # Of a loop: each variable at the start of a turn, once something has asked for it.
    starts: Changes = field(default_factory=dict)
    breaks: list[Changes] = field(default_factory=list)
    continues: list[Changes] = field(default_factory=list)


class Variables:
    def __init__(self) -> None:
        self._frames = [_Frame(_Kind.BRANCH)]

    def set(self, variable: tree.Declaration, value: Dependence) -> None:
        self._frames[-1].changes[variable] = value

    def get(self, variable: tree.Declaration) -> Dependence:
        crossed: list[_Frame] = []
        for frame in reversed(self._frames):
            if value := frame.changes.get(variable) or frame.starts.get(variable):
                break
            if frame.kind is _Kind.LOOP:
                crossed.append(frame)
        value = value or Dependence()
        for loop in reversed(crossed):
            value = loop.starts[variable] = Dependence([value])
        return value

    def open_branch(self) -> None:
        self._frames.append(_Frame(_Kind.BRANCH))

    def close_branch(self) -> Changes:
        return self._frames.pop().changes

    def join(self, paths: Sequence[Changes]) -> None:
        """Paths that began here meet again."""
        values: dict[tree.Declaration, list[Dependence]] = {}
        for path in paths:
            for variable, value in path.items():
                values.setdefault(variable, []).append(value)
        for variable, found in values.items():
            self.set(variable, Dependence(found if len(found) == len(paths) else [*found, self.get(variable)]))

    def open_switch(self) -> None:
        self._frames.append(_Frame(_Kind.SWITCH))

    def close_switch(self) -> None:
        self.join(self._frames.pop().breaks)

    def open_loop(self) -> None:
        self._frames += (_Frame(_Kind.LOOP), _Frame(_Kind.BRANCH))

    def break_out(self) -> None:
        frame, changes = self._since(_Kind.LOOP, _Kind.SWITCH)
        frame.breaks.append(changes)

    def go_round(self) -> None:
        frame, changes = self._since(_Kind.LOOP)
        frame.continues.append(changes)

    def end_turn(self, falls_through: bool) -> None:
        """The paths through a loop's body meet, before its continuing part."""
        if falls_through:
            self.go_round()
        self._frames[-1] = _Frame(_Kind.BRANCH)
        self.join(self._frames[-2].continues)

    def close_loop(self, goes_round: bool) -> None:
        turn = self.close_branch()
        if goes_round:
            for variable, value in turn.items():
                self.get(variable).on.append(value)
        # A variable that a turn changes may have changed before any break, even one that comes first in the text.
        loop = self._frames[-1]
        self.open_branch()
        for variable in turn if goes_round else ():
            self.set(variable, self.get(variable))
        self.join(loop.breaks)
        changes = self.close_branch()
        self._frames.pop()
        self._frames[-1].changes.update(changes)

    def _since(self, *kinds: _Kind) -> tuple[_Frame, Changes]:
        """The innermost such frame, and all that has changed within it."""
        frames = self._frames
        index = next((i for i in reversed(range(len(frames))) if frames[i].kind in kinds), 0)
        changes: Changes = {}
        for frame in frames[index:]:
            changes |= frame.changes
        return frames[index], changes
