"""Compares an output with what was expected, element by element."""

from __future__ import annotations

import math
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from gpuprof.kernel.binding import BoundBuffer
from gpuprof.report.records import Element, OutputCheck
from gpuprof.wgsl.semantics.layout import Data, field, field_paths
from gpuprof.worker.checking.norms import Breach, Sums, breach, is_only_by_norm
from gpuprof.worker.checking.poison import FLOAT_POISON, bits, is_poison
from gpuprof.worker.checking.tolerance import PIECE, Tolerance, pieces, tolerance

WORST_ELEMENTS = 5
# More would only wait for the interpreter's lock.
THREADS = 4
# In place of an element's value.
NEVER_WRITTEN = "never written"
# The places of more wrong elements than this are not kept.
MAX_WRONG_PLACES = 64 * PIECE

FieldPath = tuple[str, ...]

# It fails only what is NaN, infinite or never written.
_ANY_NUMBER = Tolerance(0.0, sys.float_info.max)


@dataclass(frozen=True)
class Compared:
    """An output, or one field of it."""

    buffer: BoundBuffer
    path: FieldPath
    got: Data
    want: Data
    check: OutputCheck
    # What was wrong, if anything.
    message: str
    # Flat indices; None if there are too many.
    wrong_places: Data | None
    # Of the expected values: how many the output's type can hold, how many are NaN, and the largest that it can hold.
    finite: int
    nans: int
    largest: float
    # How many elements are off by over half of an expected value that is more than noise beside atol.
    unlike: int
    largest_wrong_error: float
    sums: Sums


def compare(
    buffer: BoundBuffer,
    got: Data,
    want: Data,
    poisoned: bool,
    hard: bool,
    atol_scales: Mapping[FieldPath, float] | None = None,
) -> list[Compared]:
    """One for each field of a struct, or else just one. With `hard`, only values that the type can hold count."""
    found = []
    spec = buffer.spec
    for path in field_paths(got.dtype):
        part, wanted = field(got, path), field(want, path)
        within = partial(_compare_field, buffer, path, part, wanted, poisoned, hard)
        if is_only_by_norm(spec, part.dtype):
            item = within(_ANY_NUMBER)
            item = replace(item, check=replace(item.check, atol=item.check.max_abs_error or 0.0))
        else:
            item = within(tolerance(buffer, part.dtype, wanted, hard, (atol_scales or {}).get(path, 1.0)))
        if spec.has_norm_bound and part.dtype.kind == "f":
            if not item.check.wrong and (broken := breach(spec, item.sums)):
                # A pattern can make outputs so small that the type holds them only as zeros.
                flushed = float(np.finfo(part.dtype).tiny) if hard else 0.0
                item = _blamed(within(Tolerance(0.0, max(broken.atol, flushed))), broken)
            item = replace(item, check=replace(item.check, max_nmse=spec.max_nmse, min_cosine=spec.min_cosine))
        found.append(item)
    return found


def _compare_field(
    buffer: BoundBuffer, path: FieldPath, got: Data, want: Data, poisoned: bool, hard: bool, limits: Tolerance
) -> Compared:
    tally = _Tally(".".join((buffer.spec.name, *path)), got, limits, poisoned, hard)
    for piece in _in_threads(partial(_piece, limits, poisoned, hard), pieces(got, want)):
        with np.errstate(all="ignore"):
            tally.add(piece)
    check = tally.finish()
    return Compared(
        buffer,
        path,
        got,
        want,
        check,
        message=tally.describe(check, buffer.partner) if check.wrong else "",
        wrong_places=np.concatenate(tally.wrong_places) if 0 < check.wrong <= MAX_WRONG_PLACES else None,
        finite=tally.finite,
        nans=tally.nans,
        largest=tally.largest,
        unlike=tally.unlike,
        largest_wrong_error=tally.largest_wrong_error,
        sums=tally.sums,
    )


def _blamed(item: Compared, broken: Breach) -> Compared:
    """The wrong elements are those that are off by more than the bound allows on average."""
    check = item.check
    if not check.wrong:
        return item  # It missed by a rounding of the sums, or by subnormal numbers alone.
    message = (
        f"{check.name}: {broken.text}; {check.wrong:,} of {check.compared:,} elements are off by over the "
        f"{check.atol:.2g} that this allows on average, largest error {item.largest_wrong_error:.3g}"
    )
    return replace(item, message=message)


def _in_threads(work: Callable[..., _Piece | Data], items: Iterator[tuple[Any, ...]]) -> Iterator[_Piece | Data]:
    """In order, and a few at a time, so that memory stays small. numpy lets other threads run while it works."""
    with ThreadPoolExecutor(min(THREADS, os.cpu_count() or 1)) as pool:
        while some := list(islice(items, 4 * THREADS)):
            yield from pool.map(work, *zip(*some, strict=True))


def _piece(limits: Tolerance, poisoned: bool, hard: bool, start: int, got: Data, want: Data) -> _Piece | Data:
    """Of one that is finite and has no error at all, just its values, as it needs none of the arithmetic."""
    with np.errstate(all="ignore"):
        if np.array_equal(got, want) and np.isfinite(got).all():
            return want
        return _Piece(start, got, want, limits, poisoned, hard)


class _Piece:
    """A stretch of an output, from the flat index `start`."""

    def __init__(self, start: int, got: Data, want: Data, limits: Tolerance, poisoned: bool, hard: bool) -> None:
        self.start = start
        self.got = got
        self.want = want
        wanted = want.astype(np.float64, copy=False)
        self.size = np.abs(wanted)
        difference = got - wanted
        self.error = np.abs(difference)
        if got.dtype.kind != "f" and want.dtype.kind != "f":  # float64 cannot tell large 64-bit integers apart.
            self.error = np.maximum(self.error, got != want)
        self.allowed = limits.atol + limits.rtol * self.size
        # Where the output's type can hold the expected value.
        if got.dtype.kind == "f":
            self.held = np.isfinite(wanted.astype(got.dtype))
        else:
            info = np.iinfo(got.dtype)
            self.held = (wanted >= info.min) & (wanted <= info.max)
        self.wrong_places = np.flatnonzero(self._wrong(hard))
        if poisoned:
            # As a float's poison does, an integer's has an error of no size.
            self.error[self.wrong_places[is_poison(got[self.wrong_places])]] = np.nan
        self._measure(limits.atol, hard)
        self.sums = Sums()
        if got.dtype.kind == "f":
            sized = np.isfinite(difference) & self.held
            self.sums = Sums.of(wanted, difference) if sized.all() else Sums.of(wanted[sized], difference[sized])

    def _measure(self, atol: float, hard: bool) -> None:
        """Its largest errors, of those that have a size."""
        is_float = self.got.dtype.kind == "f"
        sized = np.isfinite(self.error)
        if hard or is_float:
            sized &= self.held
        error = self.sized_error = self.error if sized.all() else np.where(sized, self.error, 0.0)
        self.absolute = self.relative = self.ulps = None
        self.unlike = 0
        if not sized.any():
            return
        shares = error / np.where(self.size > 0, self.size, np.inf)
        self.absolute = error.max()
        relative = self.relative = np.fmax.reduce(shares)
        if relative > 0.5:
            self.unlike = int(np.count_nonzero((shares > 0.5) & (self.size > atol / 20)))
        if is_float:
            self.ulps = np.fmax.reduce(error / _ulp(self.size.astype(self.got.dtype)))

    def _wrong(self, hard: bool) -> Data:
        wrong = ~(np.isfinite(self.error) & (self.error <= self.allowed))
        if hard:
            return np.asarray(wrong & self.held)
        if self.got.dtype.kind == "f" and not self.held.all():
            both_nan = np.isnan(self.got) & np.isnan(self.want) & ~is_poison(self.got)
            wrong &= self.held | ~(both_nan | (self.got == self.want.astype(self.got.dtype)))
        return np.asarray(wrong)


class _Tally:
    def __init__(self, name: str, got: Data, limits: Tolerance, poisoned: bool, hard: bool) -> None:
        self.check = OutputCheck(name, 0, rtol=limits.rtol, atol=limits.atol)
        self.shape = got.shape
        self.dtype = got.dtype
        self.poisoned = poisoned
        self.hard = hard
        self.finite = self.nans = self.unlike = 0
        self.largest = self.largest_wrong_error = 0.0
        self.sums = Sums()
        self.first: Element | None = None
        # With their scores: 0 or more if wrong, and else less.
        self.worst: list[tuple[float, Element]] = []
        self.wrong_places: list[Data] = []
        self.unwritten_span: list[int] = []
        # Some element is poison that has been computed with.
        self.accumulated = False

    def add(self, piece: _Piece | Data) -> None:
        if not isinstance(piece, _Piece):
            self._add_equal(piece)
            return
        self._count(piece)
        self.unlike += piece.unlike
        self.sums += piece.sums
        self._note_errors(piece.absolute, piece.relative, piece.ulps)
        places = piece.wrong_places
        sized_error = piece.sized_error
        if places.size:
            self._add_wrong(piece, places)
            self.largest_wrong_error = float(sized_error[places].max(initial=self.largest_wrong_error))
            found = self._worst_wrong(piece, places)
        else:
            place = int(sized_error.argmax())
            error = float(sized_error[place])
            found = [(-1 / (1 + error), self._element(piece, place))] if error else []
        self.worst = sorted([*self.worst, *found], key=lambda item: -item[0])[:WORST_ELEMENTS]

    def _add_equal(self, want: Data) -> None:
        self.finite += want.size
        if self.dtype.kind == "f":
            self.sums += Sums.of(want.astype(np.float64, copy=False))
        self.largest = max(self.largest, abs(float(want.max())), abs(float(want.min())))
        self.check = replace(self.check, compared=self.check.compared + want.size)
        self._note_errors(0.0, 0.0, 0.0 if self.dtype.kind == "f" else None)

    def _count(self, piece: _Piece) -> None:
        held = int(np.count_nonzero(piece.held))
        self.finite += held
        if held == piece.got.size:
            self.largest = max(self.largest, float(piece.size.max()))
        else:
            self.largest = float(piece.size[piece.held].max(initial=self.largest))
            self.nans += int(np.count_nonzero(np.isnan(piece.size)))
        self.check = replace(self.check, compared=self.check.compared + (held if self.hard else piece.got.size))

    def _note_errors(self, absolute: Any, relative: Any, ulps: Any) -> None:
        self.check = replace(
            self.check,
            max_abs_error=_larger(self.check.max_abs_error, absolute),
            max_rel_error=_larger(self.check.max_rel_error, relative),
            max_ulp_error=_larger(self.check.max_ulp_error, ulps),
        )

    def _add_wrong(self, piece: _Piece, places: Data) -> None:
        values = piece.got[places]
        unwritten = places[is_poison(values)] if self.poisoned else places[:0]
        nans = int(np.count_nonzero(np.isnan(values))) - unwritten.size if self.dtype.kind == "f" else 0
        if nans and self.poisoned:
            quiet_bit = 1 << (np.finfo(self.dtype).nmant - 1)
            self.accumulated |= bool((bits(values) == FLOAT_POISON[self.dtype.itemsize] | quiet_bit).any())
        if unwritten.size:
            first = self.unwritten_span[0] if self.unwritten_span else piece.start + int(unwritten[0])
            self.unwritten_span = [first, piece.start + int(unwritten[-1])]
        self.first = self.first or self._element(piece, places[0])
        c = self.check
        self.check = replace(c, wrong=c.wrong + places.size, nan=c.nan + nans, unwritten=c.unwritten + unwritten.size)
        if self.check.wrong <= MAX_WRONG_PLACES:
            self.wrong_places.append(piece.start + places)

    def _worst_wrong(self, piece: _Piece, places: Data) -> list[tuple[float, Element]]:
        excess = piece.error[places] / np.maximum(piece.allowed[places], 1e-300)
        scores = np.nan_to_num(excess, nan=np.inf, posinf=np.inf)
        worst = np.argsort(-scores, kind="stable")[:WORST_ELEMENTS]
        return [(float(scores[i]), self._element(piece, places[i])) for i in worst]

    def _index(self, flat: int) -> tuple[int, ...]:
        return tuple(int(axis) for axis in np.unravel_index(flat, self.shape))

    def _element(self, piece: _Piece, place: int) -> Element:
        got, want = piece.got[place], piece.want[place]
        shown = f"{float(got):.9g}" if self.dtype.kind == "f" else str(got)
        if self.poisoned and is_poison(piece.got[place : place + 1])[0] and got != want:
            shown = NEVER_WRITTEN
        wanted = f"{want:.9g}" if want.dtype.kind == "f" and self.dtype.kind == "f" else str(want)
        return Element(self._index(piece.start + place), shown, wanted, _larger(None, piece.error[place]))

    def finish(self) -> OutputCheck:
        worst = [element for score, element in self.worst if score >= 0 or not self.first]
        check = replace(self.check, first_index=self.first.index if self.first else None, worst=tuple(worst))
        return replace(check, nmse=self.sums.nmse, cosine=self.sums.cosine)

    def describe(self, check: OutputCheck, partner: str) -> str:
        assert self.first
        parts = []
        if check.unwritten:
            parts.append(f"{check.unwritten:,} never written ({self._where_unwritten(check.unwritten)})")
        if check.nan:
            remedy = f'init = {{ copy = "{partner}" }}' if partner else "an `init`"
            # One of a pair is always read, and a GPU's arithmetic may lose the poison's own bits.
            is_read = self.accumulated or (self.poisoned and bool(partner))
            hint = f" (it reads this output, so give it {remedy})" if is_read else ""
            parts.append(f"{check.nan:,} NaN{hint}")
        if check.wrong > check.unwritten:
            first = self.first
            parts.append(f"first at index {format_index(first.index)}: got {first.got}, expected {first.want}")
        if self.largest_wrong_error:
            parts.append(f"largest error {self.largest_wrong_error:.3g}")
        return f"{check.name}: {check.wrong:,} of {check.compared:,} elements wrong: {', '.join(parts)}"

    def _where_unwritten(self, count: int) -> str:
        first, last = self.unwritten_span
        low, high = format_index(self._index(first)), format_index(self._index(last))
        if count == 1:
            return f"at {low}"
        return f"elements {low} to {high}" if last - first + 1 == count else f"between {low} and {high}"


def _ulp(sizes: Data) -> Data:
    """As `np.spacing`, which takes ten times as long on f32."""
    return np.asarray((bits(sizes) + 1).view(sizes.dtype) - sizes)


def _larger(current: float | None, value: Any) -> float | None:
    return max(current or 0.0, float(value)) if value is not None and math.isfinite(value) else current


def format_index(index: Sequence[int]) -> str:
    return str(index[0]) if len(index) == 1 else str(list(index))


def wrong_places(got: Data, want: Data, check: OutputCheck, hard: bool) -> Data:
    """The flat indices that fail by a check's tolerance."""
    with np.errstate(all="ignore"):
        return _Piece(0, got, want, Tolerance(check.rtol, check.atol), False, hard).wrong_places
