"""Poisoning outputs, and comparing them with what was expected. Work is done in pieces, to bound memory."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpuprof.kernel.binding import BoundBuffer
from gpuprof.report.records import Element, OutputCheck
from gpuprof.wgsl.layout import Data, field, field_paths

PIECE = 2**16
WORST_ELEMENTS = 5
# By the size of a float: the default rtol, and the default atol as a share of the reference's root mean square.
DEFAULT_FACTORS = {2: (1e-2, 1e-2), 4: (1e-4, 1e-5), 8: (1e-10, 1e-11)}
# Signalling NaNs. Arithmetic quiets one, so a NaN that was computed never looks like one that was left alone.
FLOAT_POISON = {2: 0x7D5A, 4: 0x7FA5A5A5, 8: 0x7FF5A5A5A5A5A5A5}
INTEGER_POISON, OTHER_INTEGER_POISON = 0xA5, 0x3C


@dataclass(frozen=True)
class Tolerance:
    rtol: float
    atol: float


def tolerance(buffer: BoundBuffer, dtype: np.dtype[Any], want: Data, hard: bool = False) -> Tolerance:
    spec = buffer.spec
    if dtype.kind != "f":
        # A normalised texel may round either way. A struct's tolerances are for its floats.
        if buffer.layout.dtype.names:
            return Tolerance(0.0, 0.0)
        return Tolerance(
            spec.rtol or 0.0, float(buffer.texture_format.endswith("norm")) if spec.atol is None else spec.atol
        )
    rtol, factor = DEFAULT_FACTORS[dtype.itemsize]
    atol = factor * _root_mean_square(want, dtype) if spec.atol is None else spec.atol
    # WGSL lets a GPU flush subnormal numbers to zero, and hard inputs provoke them.
    return Tolerance(rtol if spec.rtol is None else spec.rtol, max(atol, float(np.finfo(dtype).tiny)) if hard else atol)


def _pieces(*arrays: Data) -> Iterator[tuple[Any, ...]]:
    flat = [array.reshape(-1) for array in arrays]
    for start in range(0, flat[0].size, PIECE):
        yield start, *(array[start : start + PIECE] for array in flat)


def _root_mean_square(want: Data, dtype: np.dtype[Any]) -> float:
    """Over the values that the output's type can hold."""
    total, count, largest = 0.0, 0, min(float(np.finfo(dtype).max), 1e150)
    for _, piece in _pieces(want):
        held = piece if max(piece.max(), -piece.min()) <= largest else piece[np.abs(piece) <= largest]
        total, count = total + float(np.square(held).sum()), count + held.size
    return math.sqrt(total / count) if count else 0.0


def bits(array: Data) -> Data:
    return array.view(f"<u{array.dtype.itemsize}")


def _repeated(byte: int, dtype: np.dtype[Any]) -> Any:
    return np.frombuffer(bytes([byte]) * dtype.itemsize, dtype)[0]


def poison(buffer: BoundBuffer, want: Data | None) -> Data:
    """Values that cannot pass the check."""
    dense = np.empty(buffer.layout.shape, buffer.layout.dtype)
    for path in field_paths(dense.dtype):
        part = field(dense, path)
        if part.dtype.kind == "f":
            bits(part)[...] = FLOAT_POISON[part.dtype.itemsize]
            continue
        part[...] = first = _repeated(INTEGER_POISON, part.dtype)
        if want is not None:
            limits = tolerance(buffer, part.dtype, want)
            reach = limits.atol + 2 * limits.rtol * abs(float(first)) + 1
            near = (field(want, path) >= float(first) - reach) & (field(want, path) <= float(first) + reach)
            np.copyto(part, _repeated(OTHER_INTEGER_POISON, part.dtype), where=near)
    return dense


def _is_poison(got: Data) -> Data:
    if got.dtype.kind == "f":
        return np.asarray(bits(got) == FLOAT_POISON[got.dtype.itemsize])
    return np.asarray(
        (got == _repeated(INTEGER_POISON, got.dtype)) | (got == _repeated(OTHER_INTEGER_POISON, got.dtype))
    )


def count_poison(got: Data) -> tuple[int, int]:
    """How many elements still hold poison, and how many there are."""
    parts = [field(got, path) for path in field_paths(got.dtype)]
    first = [_is_poison(p) if p.dtype.kind == "f" else p == _repeated(INTEGER_POISON, p.dtype) for p in parts]
    return sum(int(np.count_nonzero(mask)) for mask in first), sum(part.size for part in parts)


def differences(first: Data, second: Data) -> int:
    """How many elements differ in any bit."""
    paths = field_paths(first.dtype)
    return sum(int(np.count_nonzero(bits(field(first, path)) != bits(field(second, path)))) for path in paths)


@dataclass(frozen=True)
class Compared:
    check: OutputCheck
    # What was wrong, if anything.
    message: str


def compare(buffer: BoundBuffer, got: Data, want: Data, poisoned: bool, hard: bool) -> list[Compared]:
    """One for each field of a struct, or else just one. With `hard`, only finite references count."""
    found = []
    for path in field_paths(got.dtype):
        part, wanted = field(got, path), field(want, path)
        tally = _Tally(
            ".".join((buffer.spec.name, *path)), part, tolerance(buffer, part.dtype, wanted, hard), poisoned, hard
        )
        with np.errstate(all="ignore"):
            for start, got_piece, want_piece in _pieces(part, wanted):
                tally.add(start, got_piece, want_piece)
        found.append(tally.finish())
    return found


class _Tally:
    def __init__(self, name: str, got: Data, limits: Tolerance, poisoned: bool, hard: bool) -> None:
        self.check = OutputCheck(name, 0, rtol=limits.rtol, atol=limits.atol)
        self.shape, self.dtype, self.limits, self.poisoned, self.hard = got.shape, got.dtype, limits, poisoned, hard
        self.first: Element | None = None
        self.worst: list[tuple[float, Element]] = []
        self.unwritten_span: list[int] = []
        self.accumulated = False

    def index(self, flat: int) -> tuple[int, ...]:
        return tuple(int(axis) for axis in np.unravel_index(flat, self.shape))

    def add(self, start: int, got: Data, want: Data) -> None:
        is_float, check = self.dtype.kind == "f", self.check
        wanted = want.astype(np.float64, copy=False)
        error, size = np.abs(got - wanted), np.abs(wanted)
        if not is_float and want.dtype.kind != "f":  # float64 cannot tell large 64-bit integers apart.
            error = np.maximum(error, got != want)
        allowed = self.limits.atol + self.limits.rtol * size
        finite = np.isfinite(error)
        wrong = ~(finite & (error <= allowed))
        compared = got.size
        if is_float and (self.hard or wrong.any()):
            beyond = ~np.isfinite(wanted.astype(self.dtype))
            alike = (got == wanted.astype(self.dtype)) | (np.isnan(got) & np.isnan(wanted) & ~_is_poison(got))
            wrong &= ~beyond if self.hard else ~(beyond & alike)
            finite &= ~beyond
            compared -= int(np.count_nonzero(beyond)) * self.hard
        elif self.hard:
            wrong &= np.isfinite(wanted)
        measured = error if finite.all() else np.where(finite, error, 0.0)
        if finite.any():
            relative = np.fmax.reduce(measured / np.where(size > 0, size, np.inf))
            ulps = np.fmax.reduce(measured / np.spacing(size.astype(self.dtype))) if is_float else None
            check = replace(
                check,
                max_abs_error=_larger(check.max_abs_error, measured.max()),
                max_rel_error=_larger(check.max_rel_error, relative),
                max_ulp_error=_larger(check.max_ulp_error, ulps),
            )
        self.check = replace(check, compared=check.compared + compared)
        if wrong.any():
            places = np.flatnonzero(wrong)
            self._add_wrong(start, places, got, want, error)
            scores = np.nan_to_num(error[places] / np.maximum(allowed[places], 1e-300), nan=np.inf, posinf=np.inf)
            best = np.argsort(-scores, kind="stable")[:WORST_ELEMENTS]
            found = [(float(scores[i]), self._element(start, places[i], got, want, error)) for i in best]
        else:
            place = int(measured.argmax())
            found = [(-1 / (1 + float(measured[place])), self._element(start, place, got, want, error))] * bool(
                measured[place]
            )
        self.worst = sorted([*self.worst, *found], key=lambda item: -item[0])[:WORST_ELEMENTS]

    def _add_wrong(self, start: int, places: Data, got: Data, want: Data, error: Data) -> None:
        values = got[places]
        unwritten = places[_is_poison(values)] if self.poisoned else places[:0]
        nans = int(np.count_nonzero(np.isnan(values))) - unwritten.size if self.dtype.kind == "f" else 0
        if nans and self.poisoned:
            quiet_bit = 1 << (np.finfo(self.dtype).nmant - 1)
            self.accumulated |= bool((bits(values) == FLOAT_POISON[self.dtype.itemsize] | quiet_bit).any())
        if unwritten.size:
            self.unwritten_span = [
                *(self.unwritten_span[:1] or [start + int(unwritten[0])]),
                start + int(unwritten[-1]),
            ]
        self.first = self.first or self._element(start, places[0], got, want, error)
        c = self.check
        self.check = replace(c, wrong=c.wrong + places.size, nan=c.nan + nans, unwritten=c.unwritten + unwritten.size)

    def _element(self, start: int, place: int, got: Data, want: Data, error: Data) -> Element:
        shown = f"{float(got[place]):.9g}" if self.dtype.kind == "f" else str(got[place])
        if self.poisoned and _is_poison(got[place : place + 1])[0] and got[place] != want[place]:
            shown = "never written"
        wanted = f"{want[place]:.9g}" if want.dtype.kind == "f" and self.dtype.kind == "f" else str(want[place])
        return Element(self.index(start + place), shown, wanted, _larger(None, error[place]))

    def finish(self) -> Compared:
        worst = [element for score, element in self.worst if score >= 0 or not self.first]
        check = replace(self.check, first_index=self.first.index if self.first else None, worst=tuple(worst))
        if not self.first:
            return Compared(check, "")
        parts = []
        if check.unwritten:
            low, high = (format_index(self.index(flat)) for flat in self.unwritten_span)
            solid = self.unwritten_span[1] - self.unwritten_span[0] + 1 == check.unwritten
            where = (
                f"at {low}"
                if check.unwritten == 1
                else f"elements {low} to {high}"
                if solid
                else f"between {low} and {high}"
            )
            parts.append(f"{check.unwritten:,} never written ({where})")
        if check.nan:
            hint = " (it reads this output, so give it an `init`)" if self.accumulated else ""
            parts.append(f"{check.nan:,} NaN{hint}")
        if check.wrong > check.unwritten:
            parts.append(
                f"first at index {format_index(self.first.index)}: got {self.first.got}, expected {self.first.want}"
            )
        if check.wrong > check.unwritten + check.nan and check.max_abs_error:
            parts.append(f"largest error {check.max_abs_error:.3g}")
        return Compared(
            check, f"{check.name}: {check.wrong:,} of {check.compared:,} elements wrong: {', '.join(parts)}"
        )


def _larger(current: float | None, value: Any) -> float | None:
    return max(current or 0.0, float(value)) if value is not None and math.isfinite(value) else current


def format_index(index: Sequence[int]) -> str:
    return str(index[0]) if len(index) == 1 else str(list(index))
