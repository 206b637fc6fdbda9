"""Sums up outputs in a few numbers, so that cases with no reference can be told to agree or to differ."""

from __future__ import annotations

import math
import zlib
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from gpuprof.report.records import Fingerprint
from gpuprof.wgsl.semantics.layout import Data, field, field_paths, field_type
from gpuprof.worker.checking.poison import count_poison
from gpuprof.worker.checking.tolerance import typical_size

SAMPLED_FLOATS = 2**16
# With fewer values than this that are not zero, a sample may miss them.
SPARSE_SHARE = 0.01
SUMS = 8
# By the size of a float: well above what another order of summing changes, as a share of the typical value.
TOLERANCES = {2: 2e-2, 4: 3e-4, 8: 1e-8}


def fingerprints(outputs: Mapping[str, Data], expected: Mapping[str, Data]) -> tuple[Fingerprint, ...]:
    """Where an output has been found right, what was expected stands for it, as that has no rounding of its own."""
    found = []
    for name, array in outputs.items():
        for path in field_paths(array.dtype):
            with np.errstate(all="ignore"):
                values = field(expected.get(name, array), path).astype(field_type(array.dtype, path), copy=False)
                if np.isfinite(values).any():  # Any two kernels can agree on NaN.
                    fingerprint = _fingerprint(".".join((name, *path)), values.reshape(-1))
                    found.append(replace(fingerprint, unwritten=0 if name in expected else count_poison(values)[0]))
    return tuple(found)


def _hash(values: Data) -> str:
    return f"{values.size}:{zlib.crc32(np.ascontiguousarray(values).data):08x}"


def _fingerprint(name: str, values: Data) -> Fingerprint:
    if values.dtype.kind != "f":
        return Fingerprint(name, _hash(values))
    finite = np.isfinite(values)
    rng = np.random.default_rng(0)
    places = rng.integers(0, values.size, SAMPLED_FLOATS) if values.size > SAMPLED_FLOATS else np.arange(values.size)
    sample = np.where(finite[places], values[places], 0).astype(np.float64)
    is_sparse = np.count_nonzero(sample) < SPARSE_SHARE * sample.size
    size = typical_size(values if is_sparse else sample, values.dtype) or 1.0
    # Large values count by their logarithm, or masks would hide the rest. Random signs keep changes from cancelling.
    terms = np.arcsinh(np.clip(sample, -1e100 * size, 1e100 * size) / size) * rng.choice([-1.0, 1.0], sample.size)
    sums = [float(terms[first::SUMS].sum()) / math.sqrt(math.ceil(terms.size / SUMS)) for first in range(SUMS)]
    rounded = tuple(float(f"{value:.10g}") for value in (math.log(size), *sums))
    return Fingerprint(name, _hash(finite), rounded, TOLERANCES[values.dtype.itemsize])
