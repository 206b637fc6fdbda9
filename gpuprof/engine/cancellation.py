"""A second look at elements that fail only because they are small beside the terms that make them."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpuprof.engine.check import Compared
from gpuprof.engine.reference import Reference
from gpuprof.engine.tolerance import DEFAULT_FACTORS, plain_size
from gpuprof.kernel.generated import scalar_types
from gpuprof.wgsl.layout import Data, field, field_paths

# One random change of the inputs may happen to move an element little, so there are several.
DRAWS = 6
# Small enough that the reference responds in proportion, and large enough for an ONNX reference in f32.
SMALL_STEP = 2.0**-14
# An element counts as cancelled only if its terms are this much larger than it is.
CANCELLED = 4
# Errors this far beyond what one draw allows will not be allowed by the next.
HOPELESS = 100
# Beyond the rounding of the terms themselves, no element earns more than this share of its output's size.
CEILING = 2e-3


@dataclass(frozen=True)
class Elements:
    """Some elements of one float output."""

    name: str
    path: tuple[str, ...]
    dtype: np.dtype[Any]
    # Flat indices.
    places: Data

    def of(self, outputs: Mapping[str, Data]) -> Data:
        return np.asarray(field(outputs[self.name], self.path).flat[self.places], np.float64)


def _response(reference: Reference, chosen: Sequence[Elements], draw: int, step: float) -> list[Data]:
    """How far the elements move when each float input shrinks by a random share of up to `step`, for a unit change."""
    rng = np.random.default_rng(draw)

    def shrink(array: Data) -> None:
        for path in field_paths(array.dtype):
            if (part := field(array, path)).dtype.kind == "f":
                part *= 1 - step * rng.random(part.shape)

    altered = reference.altered(shrink) or reference.expected
    deviation = step / math.sqrt(12)
    with np.errstate(all="ignore"):
        moves = [np.abs(elements.of(altered) - elements.of(reference.expected)) / deviation for elements in chosen]
    return [np.nan_to_num(move, nan=0.0, posinf=0.0) for move in moves]


class _Rule:
    """The atol that some elements earn, from how they respond to a small and a large change of the inputs."""

    def __init__(self, reference: Reference, elements: Elements) -> None:
        problem, want = reference.problem, field(reference.expected[elements.name], elements.path)
        layouts = [problem.buffers[name].layout for name in problem.inputs]
        floats = [dtype for layout in layouts for dtype in scalar_types(layout.dtype) if dtype.kind == "f"]
        # An f16 output of f32 inputs is taken to be worked out in f32.
        working = max([elements.dtype, *floats], key=lambda dtype: dtype.itemsize)
        terms_each = max(1.0, sum(layout.size_bytes for layout in layouts) / working.itemsize / want.size)
        self.factor = DEFAULT_FACTORS[working.itemsize][1]
        # The errors of a sum add up as a random walk.
        self.rounding = min(self.factor, float(np.finfo(working).eps) * math.sqrt(terms_each))
        self.ceiling = CEILING * plain_size(want, elements.dtype)
        self.sizes = np.abs(elements.of(reference.expected))
        self.patterned = problem.pattern is not None

    def atols(self, small: Data, large: Data) -> Data:
        # A small step alone would be misled by a jump or a steep function, and a large one by a square.
        terms = np.minimum(small, large)
        # But a pattern makes a function steep on purpose, and no kernel can mend that.
        steepness = small if self.patterned else terms
        earned = np.maximum(self.rounding * terms, np.minimum(self.factor * steepness, self.ceiling))
        return np.where(steepness > CANCELLED * self.sizes, earned, 0.0)


def cancellation_allowances(reference: Reference, chosen: Sequence[Elements]) -> Iterator[list[Data]]:
    """After each draw, the atol that each element has earned so far."""
    rules = [_Rule(reference, elements) for elements in chosen]
    earned = [np.zeros(elements.places.size) for elements in chosen]
    for draw in range(DRAWS):
        small, large = (_response(reference, chosen, draw, step) for step in (SMALL_STEP, 1.0))
        earned = [np.maximum(earned[i], rule.atols(small[i], large[i])) for i, rule in enumerate(rules)]
        yield earned


def excuse_cancellation(reference: Reference, failed: Sequence[Compared]) -> list[Compared] | None:
    """The same comparisons as passes, if every wrong element is one whose terms cancel, and is as right as can be."""
    chosen, excesses = [], []
    for item in failed:
        spec, places = item.buffer.spec, item.wrong_places
        if item.got.dtype.kind != "f" or spec.atol is not None or spec.expected or places is None:
            return None
        got, want = item.got.flat[places], item.want.flat[places]
        if not (np.isfinite(got).all() and np.isfinite(want).all()):
            return None
        chosen.append(Elements(spec.name, item.path, item.got.dtype, places))
        excesses.append(np.abs(got - want) - item.check.rtol * np.abs(want))
    for earned in cancellation_allowances(reference, chosen):
        pairs = list(zip(excesses, earned, strict=True))
        if all((excess <= allowed).all() for excess, allowed in pairs):
            return [_excused(item, float(allowed.max())) for item, allowed in zip(failed, earned, strict=True)]
        if any(excess.sum() > HOPELESS * allowed.sum() for excess, allowed in pairs):
            break
    return None


def _excused(item: Compared, atol: float) -> Compared:
    count, name = item.check.wrong, item.check.name
    subject = f"1 element of {name} is" if count == 1 else f"{count:,} elements of {name} are"
    message = f"{subject} small only because larger terms cancel, so atol follows those terms, up to {atol:.2g}"
    return replace(item, check=replace(item.check, wrong=0, first_index=None, atol=atol), message=message)
