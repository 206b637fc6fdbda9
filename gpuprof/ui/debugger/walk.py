"""Finding places in a trace, and the values that stand beside the lines at each."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from gpuprof.api.debugging import Step, StepKind, Trace
from gpuprof.errors import Location
from gpuprof.ui.editor.inline_values import InlineValues


@dataclass(frozen=True)
class Move:
    name: str
    about: str
    # From a trace, a step and a direction.
    find: Callable[[Trace, int, int], int]
    forward_keys: str
    back_keys: str
    applies: Callable[[Step], bool] = lambda _: True


def _adjacent(trace: Trace, step: int, direction: int) -> int:
    return max(0, min(len(trace.steps) - 1, step + direction))


MOVES = (
    Move("Into", "into calls", _adjacent, "F11", "Ctrl+F11"),
    Move("Over", "over calls", Trace.over, "F10", "Ctrl+F10"),
    Move("Out", "out of this call", Trace.out, "Shift+F11", "Ctrl+Shift+F11", lambda step: step.depth > 0),
    Move("Turn", "a turn of this loop", Trace.next_turn, "F12", "Ctrl+F12", lambda step: bool(step.loops)),
)


@dataclass(frozen=True)
class Landing:
    """Where a new trace opens."""

    location: Location
    # For one of the things that a line makes: which, and how often it had been made before.
    kind: StepKind | None = None
    turn: int = 0
    # For a fault: the spellings of the element that it names.
    elements: tuple[str, ...] = ()


class Walk:
    """A trace with an index, so that a move costs little however long the trace is."""

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        # By path and line, and then by column and kind: the numbers of the steps there.
        self._lines: dict[tuple[str, int], dict[tuple[int, StepKind], list[int]]] = {}
        for number, step in enumerate(trace.steps):
            if step.kind is not StepKind.GAP:
                sites = self._lines.setdefault((step.location.path, step.location.line), defaultdict(list))
                sites[step.location.column, step.kind].append(number)

    def steps_on(self, path: str, line: int) -> list[int]:
        return sorted(number for numbers in self._lines.get((path, line), {}).values() for number in numbers)

    def _times(self, at: Location, kind: StepKind) -> list[int]:
        """Of the nearest thing of that kind on the line, as an edit may have shifted it."""
        sites = self._lines.get((at.path, at.line), {})
        columns = [column for column, own in sites if own is kind]
        return sites[min(columns, key=lambda column: abs(column - at.column)), kind] if columns else []

    def landing_at(self, position: int) -> Landing:
        """For finding the same place in another invocation's trace."""
        step = self.trace.steps[position]
        turn = bisect_right(self._times(step.location, step.kind), position) - 1
        return Landing(step.location, step.kind, max(turn, 0))

    def land(self, landing: Landing) -> int | None:
        """None if the trace never comes to its line."""
        at = landing.location
        if landing.kind and (times := self._times(at, landing.kind)):
            return times[min(landing.turn, len(times) - 1)]

        def likeness(number: int) -> tuple[bool, ...]:
            step = self.trace.steps[number]
            touched = (step.name, *step.loads)
            is_named = any(text.startswith(landing.elements) for text in touched)
            return is_named, bool(step.marks), step.location.column <= at.column, step.kind is not StepKind.CONDITION

        return max(self.steps_on(at.path, at.line), key=likeness, default=None)

    def values_in(self, path: str, position: int) -> InlineValues:
        """Each line's latest values; or its first, if it has not run yet."""
        steps = self.trace.steps
        here = steps[position]
        texts = {}
        faint = set()
        for (own_path, line), sites in self._lines.items():
            if own_path != path:
                continue
            past = [times[count - 1] for times in sites.values() if (count := bisect_right(times, position))]
            shown = [steps[number] for number in sorted(past or (times[0] for times in sites.values()))]
            if text := _describe(shown if past else shown[::-1]):
                texts[line] = text
            if not past or all(_is_of_another_turn(step, here) for step in shown):
                faint.add(line)
        return InlineValues(texts, frozenset(faint), here.location.line if here.location.path == path else 0)


def _is_of_another_turn(step: Step, here: Step) -> bool:
    levels = zip(step.loops, step.turns, here.loops, here.turns, strict=False)
    return any(loop == our_loop and turn != our_turn for loop, turn, our_loop, our_turn in levels)


def _describe(steps: list[Step]) -> str:
    """Of two that set one name, as a `for` has, the later in the list is shown."""
    latest = {step.name: step for step in steps}
    names = dict.fromkeys(step.name for step in sorted(steps, key=lambda step: step.location.column))
    ordered = [latest[name] for name in names]
    # A condition's own text is already on the line.
    values = [step.value if step.kind is StepKind.CONDITION else step.text for step in ordered if step.value]
    marks = [f"⚠ {mark}" for step in ordered for mark in step.marks]
    return ", ".join([*values, *marks])
