"""An output's error as a whole: normalised mean squared error, and cosine similarity."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuprof.kernel.model import Buffer
from gpuprof.report.text import format_cosine, format_error
from gpuprof.wgsl.semantics.layout import Data
from gpuprof.worker.checking.tolerance import typical_size

# A pass is remarked on if another fair measure would miss its bound by this factor.
FAR_MISS = 100
LEAST_SCALING = 0.01


def _dot(first: Data, second: Data) -> float:
    """Without BLAS, whose threads would compete with those that compare."""
    return float(np.einsum("i,i", first, second))


@dataclass(frozen=True)
class Sums:
    """Over the elements whose error has a size."""

    count: int = 0
    # Of the squares of the expected values and of the errors, and of the products of the two.
    wanted: float = 0.0
    error: float = 0.0
    product: float = 0.0

    @staticmethod
    def of(wanted: Data, errors: Data | None = None) -> Sums:
        if errors is None:
            return Sums(wanted.size, _dot(wanted, wanted))
        return Sums(wanted.size, _dot(wanted, wanted), _dot(errors, errors), _dot(wanted, errors))

    def __add__(self, other: Sums) -> Sums:
        return Sums(*(mine + theirs for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True)))

    @property
    def nmse(self) -> float | None:
        if self.count and not self.error:
            return 0.0
        return _finite(self.error / self.wanted) if self.wanted else None

    @property
    def cosine(self) -> float | None:
        if self.count and not self.error:
            return 1.0
        if not self.wanted:
            return None
        got = self.wanted + 2 * self.product + self.error
        cosine = _finite((self.wanted + self.product) / math.sqrt(got) / math.sqrt(self.wanted)) if got > 0 else 0.0
        return None if cosine is None else max(-1.0, min(1.0, cosine))


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None


def is_only_by_norm(spec: Buffer, dtype: np.dtype[Any]) -> bool:
    """Whether no element has a tolerance of its own."""
    return dtype.kind == "f" and spec.has_norm_bound and spec.rtol is None and spec.atol is None


@dataclass(frozen=True)
class Breach:
    text: str
    # The root mean square error that the bound allows. Some element is off by more.
    atol: float


def breach(spec: Buffer, sums: Sums) -> Breach | None:
    if not sums.count:
        return None
    nmse, cosine = sums.nmse, sums.cosine
    broken: dict[str, float] = {}
    if (most := spec.max_nmse) is not None and (nmse is None or nmse > most):
        broken[f"its NMSE of {'infinity' if nmse is None else f'{nmse:.3g}'} is over {most:g}"] = most
    if (least := spec.min_cosine) is not None and (cosine is None or cosine < least):
        broken[f"its cosine of {format_cosine(cosine or 0)} is under {least:.12g}"] = 1 - least**2
    if not broken:
        return None
    return Breach(" and ".join(broken), _finite(math.sqrt(min(broken.values()) * sums.wanted / sums.count)) or 0.0)


def norm_weaknesses(name: str, spec: Buffer, sums: Sums, want: Data, dtype: np.dtype[Any]) -> Iterator[str]:
    """What such a pass does not see."""
    if not sums.nmse:
        return
    allowed = min(bound for bound in (spec.max_nmse, 1 - (spec.min_cosine or 0) ** 2) if bound is not None)
    size = math.sqrt(max(0.0, 1 + (2 * sums.product + sums.error) / sums.wanted)) if sums.wanted else 1.0
    if spec.max_nmse is None and (size - 1) ** 2 > min(0.1, max(LEAST_SCALING**2, FAR_MISS * allowed)):
        yield f"{name} is {size:.3g} times as large as expected, which a cosine does not see; give it max_nmse too"
    elif (typical := typical_size(want, dtype)) and (rest := sums.error / sums.count / typical**2) > FAR_MISS * allowed:
        yield (
            f"a few huge values, such as a mask, make up the norm of {name}; beside its typical values the NMSE is "
            f"{format_error(rest)}, so give it an rtol too"
        )
