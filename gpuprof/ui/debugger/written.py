"""What is said of a clicked element: who wrote it, and whether the simulator agrees with the device."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuprof.api.adapters import Implementation
from gpuprof.api.debugging import Writer, spell, spell_id
from gpuprof.api.jobs import View as Buffer
from gpuprof.api.reports import Result

# For floats that have no tolerance of their own. A GPU rounds otherwise than numpy does.
ROUNDING = 1e-3


@dataclass(frozen=True, eq=False)
class Checked:
    """One element as a check left it. Its values are numpy scalars."""

    actual: Any
    expected: Any
    rtol: float
    atol: float
    on_a_device: bool

    @staticmethod
    def of(result: Result, buffer: Buffer, place: int) -> Checked:
        """`place` counts from the start of the buffer's stretch."""
        output = next((output for output in result.check.outputs if output.name == buffer.name), None)
        rtol, atol = (output.rtol, output.atol) if output else (ROUNDING, 0.0)
        actual = buffer.values[place]
        expected = None if buffer.expected is None else buffer.expected[place]
        return Checked(actual, expected, rtol, atol, result.adapter.implementation is not Implementation.SIMULATOR)

    def agrees_with(self, simulated: str) -> bool:
        if self.actual.dtype.kind != "f":
            return simulated == spell(self.actual)
        try:
            with np.errstate(over="ignore"):
                value = self.actual.dtype.type(simulated)
        except ValueError:  # It is a whole texel or record, which cannot be compared.
            return True
        return bool(np.isclose(float(value), float(self.actual), self.rtol, self.atol, equal_nan=True))


def describe_writer(writer: Writer, checked: Checked | None, is_stale: bool) -> str:
    if writer.invocation and writer.location:
        sentences = [
            f"{writer.element} is {writer.value} in the simulator.",
            f"Invocation {spell_id(writer.invocation.id)} wrote it last, at line {writer.location.line}.",
        ]
    else:
        sentences = [f"No invocation wrote {writer.element}."]
    sentences += writer.story
    if checked:
        sentences += _compare(writer.value, checked, is_stale)
    return " ".join(sentences)


def _compare(simulated: str, checked: Checked, is_stale: bool) -> list[str]:
    """An element with no simulated value holds only the filling by which a check finds such elements."""
    sentences = []
    giver = "device" if checked.on_a_device else "check"
    if simulated:
        sentences.append(f"The {giver} gave {spell(checked.actual)}.")
    if checked.expected is not None:
        sentences.append(f"The expected value is {spell(checked.expected)}.")
    if simulated and not checked.agrees_with(simulated):
        cause = "your changes since the check" if is_stale else "a fault, such as a race,"
        sentences.append(f"⚠ The simulator and the {giver} disagree; {cause} may explain it.")
    return sentences


def sentence(text: str) -> str:
    """Its first word is left alone if it may be a name from the user's code."""
    is_word = text.split(" ", 1)[0] in ("line", "the", "a", "an", "no", "it", "its", "only", "this", "that", "nothing")
    return (text[:1].upper() + text[1:] if is_word else text).rstrip(".") + "."
