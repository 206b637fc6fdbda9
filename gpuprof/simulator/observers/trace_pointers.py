"""A pointer, as the text of its target and of what that holds now."""

from __future__ import annotations

import numpy as np

from gpuprof.report.value_text import spell
from gpuprof.simulator.lanes import Lanes
from gpuprof.simulator.memory import shape_of
from gpuprof.simulator.observers.trace_values import dense_row
from gpuprof.simulator.references import Local, Reference, Shared
from gpuprof.wgsl.semantics.layout import Data
from gpuprof.wgsl.semantics.types import AnyType, Type, runtime_array

# The text is kept as an array, which needs a fixed size.
MOST_CHARACTERS = 200
# A target is read again at each step, so a larger one is only named.
MOST_TARGET_BYTES = 1024


def as_held(text: str) -> Data:
    text = text if len(text) <= MOST_CHARACTERS else text[: MOST_CHARACTERS - 3] + "..."
    return np.array(text, f"U{MOST_CHARACTERS}")


class Pointee:
    """What the pointer in one row points to."""

    def __init__(self, name: str, reference: Reference, type_: AnyType, lanes: Lanes, row: int) -> None:
        self.name = name
        self.reference = reference.narrowed(np.array([row]))
        self.type = type_
        self.lane = Lanes(lanes.batch, lanes.ids[row : row + 1])

    def read(self) -> Data:
        reference = self.reference
        type_ = self.type
        if reference.strays or not isinstance(type_, Type) or runtime_array(type_) or type_.size > MOST_TARGET_BYTES:
            return as_held(f"&{self.name}")
        if isinstance(reference, Local):
            value = reference.slot.load(self.lane, reference.members, reference.indices)
        else:
            assert isinstance(reference, Shared)
            value = reference.region.load(reference.offsets, shape_of(type_))
        return as_held(f"&{self.name} -> {spell(dense_row(value, type_, 0))}")
