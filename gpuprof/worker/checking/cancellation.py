"""A second look at elements that fail only because they are small beside the terms that make them."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpuprof.kernel.generated import scalar_types
from gpuprof.wgsl.semantics.layout import Data, field, field_paths
from gpuprof.worker.checking.elements import Compared
from gpuprof.worker.checking.tolerance import DEFAULT_FACTORS, pieces, plain_size, typical_size
from gpuprof.worker.reference import Reference

# One random change of the inputs may happen to move an element little, so there are several.
DRAWS = 6
# Small enough that the reference responds in proportion, and large enough for an ONNX reference in f32.
SMALL_STEP = 2.0**-14
# An element counts as cancelled only if its terms are this much larger than it is.
CANCELLED = 4
# Errors this far beyond what one draw allows will not be allowed by the next.
HOPELESS = 100
# Under a pattern, an element may earn this share of its output's size, beyond the rounding of its terms.
PATTERN_CEILING = 2e-3
# Errors that follow the expected values this closely, over so many elements, are those of a wrong factor.
SYSTEMATIC = 0.9
MANY = 8
# A sum over the inputs can be this many times their size, and the noise beside it this share of them.
PLAUSIBLE_PEAK = 2**12
PLAUSIBLE_NOISE = 1e-4
# The noise beside a peak, in roundings of that peak.
NOISE_ROUNDINGS = 32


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
        problem = reference.problem
        want = field(reference.expected[elements.name], elements.path)
        layouts = [problem.buffers[name].layout for name in problem.inputs]
        floats = [dtype for layout in layouts for dtype in scalar_types(layout.dtype) if dtype.kind == "f"]
        # An f16 output of f32 inputs is taken to be worked out in f32.
        working = max([elements.dtype, *floats], key=lambda dtype: dtype.itemsize)
        terms_each = max(1.0, sum(layout.size_bytes for layout in layouts) / working.itemsize / want.size)
        self.factor = DEFAULT_FACTORS[working.itemsize][1]
        # The errors of a sum add up as a random walk.
        self.rounding = min(self.factor, float(np.finfo(working).eps) * math.sqrt(terms_each))
        self.ceiling = (PATTERN_CEILING if problem.pattern else self.factor) * plain_size(want, elements.dtype)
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


def noise_floor(
    reference: Reference, name: str, path: tuple[str, ...], dtype: np.dtype[Any], got: Data | None = None
) -> float:
    """The atol beside an output's peaks, such as a spectrum's, if they come from the same sums as its other values.

    They do not if they were there before, are too large for the inputs, or are a mask. An exported page has no `got` to
    tell that by.
    """
    want = field(reference.expected[name], path)
    if name in reference.problem.inputs:
        want = np.where(want == field(reference.problem.input(name), path), 0.0, want)
    working = np.finfo(np.float32 if dtype.itemsize == 2 else dtype)
    input_size = max([1.0, *_input_sizes(reference)])
    peak = max(float(np.abs(piece[np.isfinite(piece)]).max(initial=0)) for _, piece in pieces(want))
    if peak > PLAUSIBLE_PEAK * input_size:
        return 0.0
    if _peaks_are_a_mask(want, got, dtype, peak):
        return 0.0
    by_size = DEFAULT_FACTORS[working.dtype.itemsize][1] * plain_size(want, dtype)
    return min(by_size, NOISE_ROUNDINGS * float(working.eps) * peak, PLAUSIBLE_NOISE * input_size)


def _peaks_are_a_mask(want: Data, got: Data | None, dtype: np.dtype[Any], peak: float) -> bool:
    """Many, exactly right, and either one value or all negative."""
    count = 0
    exact = got is not None or peak > 2
    negative = True
    constant = True
    for _, wanted, found in pieces(want, want if got is None else got):
        high = np.isfinite(wanted) & (np.abs(wanted) > peak / 2)
        count += int(np.count_nonzero(high))
        exact &= bool((wanted[high].astype(dtype) == found[high].astype(dtype)).all())
        negative &= bool((wanted[high] < 0).all())
        constant &= bool((np.abs(wanted[high]) == peak).all())
    return count >= MANY and exact and (negative or constant)


def _input_sizes(reference: Reference) -> Iterator[float]:
    for name in reference.problem.inputs:
        array = reference.problem.input(name)
        for part in (field(array, path) for path in field_paths(array.dtype)):
            # Wider integers may be indices or packed bits, whose size means nothing.
            size = typical_size(part, np.dtype(np.float64))
            if part.dtype.kind == "f" or size < PLAUSIBLE_PEAK:
                yield size


def _is_systematic(got: Data, want: Data) -> bool:
    errors, want = (values / (np.abs(values).max() or 1.0) for values in (got - want, want))
    return got.size >= MANY and bool(abs(errors @ want) > SYSTEMATIC * np.linalg.norm(errors) * np.linalg.norm(want))


def excuse_cancellation(reference: Reference, failed: Sequence[Compared]) -> list[Compared] | None:
    """The same comparisons as passes, if every wrong element is one whose terms cancel, and is as right as can be."""
    floors: list[float] = []
    # Those that are wrong by more than the floor: where they are, and by how much.
    doubts: list[tuple[int, Elements, Data]] = []
    for index, item in enumerate(failed):
        spec = item.buffer.spec
        places = item.wrong_places
        if item.got.dtype.kind != "f" or spec.atol is not None or spec.has_norm_bound or places is None:
            return None
        got, want = item.got.flat[places], item.want.flat[places]
        if not (np.isfinite(got).all() and np.isfinite(want).all()):
            return None
        floors.append(noise_floor(reference, spec.name, item.path, item.got.dtype, item.got))
        excess = np.abs(got - want) - item.check.rtol * np.abs(want)
        if (left := excess > floors[-1]).any():
            if spec.expected or _is_systematic(got[left], want[left]):
                return None
            doubts.append((index, Elements(spec.name, item.path, item.got.dtype, places[left]), excess[left]))
    earned = (
        _earn(reference, [elements for _, elements, _ in doubts], [excess for _, _, excess in doubts]) if doubts else []
    )
    if earned is None:
        return None
    for (index, _, _), atol in zip(doubts, earned, strict=True):
        floors[index] = max(floors[index], atol)
    return [_excused(item, atol) for item, atol in zip(failed, floors, strict=True)]


def _earn(reference: Reference, chosen: Sequence[Elements], excesses: Sequence[Data]) -> list[float] | None:
    """The largest atol that each output needed, if all of them earn enough."""
    for earned in cancellation_allowances(reference, chosen):
        pairs = list(zip(excesses, earned, strict=True))
        if all((excess <= allowed).all() for excess, allowed in pairs):
            return [float(allowed.max()) for allowed in earned]
        if any(excess.sum() > HOPELESS * allowed.sum() for excess, allowed in pairs):
            break
    return None


def _excused(item: Compared, atol: float) -> Compared:
    count = item.check.wrong
    name = item.check.name
    subject = f"1 element of {name} is" if count == 1 else f"{count:,} elements of {name} are"
    message = f"{subject} small only because larger terms cancel, so atol follows those terms, up to {atol:.2g}"
    return replace(item, check=replace(item.check, wrong=0, first_index=None, atol=atol), message=message, unlike=0)
