"""WGSL's operators and builtin functions on numpy arrays, each in the precision of its type.

A vector is an array's last axis. A matrix is its last two: columns, and then rows.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from gpuprof.wgsl.semantics.layout import Data
from gpuprof.wgsl.semantics.types import SCALAR_DTYPES, Scalar

_Function = Callable[..., Any]


def dtype_of(scalar: Scalar) -> np.dtype[Any]:
    return np.dtype(bool if scalar.name == "bool" else SCALAR_DTYPES[scalar.name])


def cast(value: Data, dtype: np.dtype[Any]) -> Data:
    """A float that is past an integer type's range becomes the nearest integer that both types hold."""
    if value.dtype.kind == "f" and dtype.kind in "iu":
        limits = np.iinfo(dtype)
        top = np.asarray(limits.max, np.float64).astype(value.dtype)
        if not np.isfinite(top) or int(top) > limits.max:
            top = np.nextafter(top, value.dtype.type(0))
        value = np.asarray(np.clip(value.astype(np.float64), limits.min, float(top)))
    return value.astype(dtype)


def _divide(a: Data, b: Data) -> Any:
    return a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b


OPERATORS: dict[str, _Function] = {
    "+": np.add, "-": np.subtract, "*": np.multiply, "/": _divide, "%": np.fmod,
    "<": np.less, ">": np.greater, "<=": np.less_equal, ">=": np.greater_equal, "==": np.equal, "!=": np.not_equal,
    "&": np.bitwise_and, "|": np.bitwise_or, "^": np.bitwise_xor, "&&": np.logical_and, "||": np.logical_or,
    "<<": lambda a, b: np.left_shift(a, b.astype(a.dtype)), ">>": lambda a, b: np.right_shift(a, b.astype(a.dtype)),
}  # fmt: skip
PREFIXES: dict[str, _Function] = {"-": np.negative, "!": np.logical_not, "~": np.invert}


def _total(terms: Data) -> Any:
    """From left to right, rounding each time. numpy's own sum would widen."""
    return reduce(np.add, np.moveaxis(terms, -1, 0))


def dot(a: Data, b: Data) -> Any:
    return _total(a * b)


def matrix_times_vector(matrix: Data, vector: Data) -> Any:
    return dot(np.swapaxes(matrix, -1, -2), vector[..., None, :])


def vector_times_matrix(vector: Data, matrix: Data) -> Any:
    return dot(vector[..., None, :], matrix)


def matrix_times_matrix(left: Data, right: Data) -> Any:
    return matrix_times_vector(left[..., None, :, :], right)


def _rounded_once(function: _Function) -> _Function:
    return lambda *values: np.asarray(function(*(v.astype(np.float64) for v in values))).astype(values[0].dtype)


def _length(vector: Data) -> Any:
    # A scalar's square may overflow, where its length cannot.
    return np.abs(vector[..., 0]) if vector.shape[-1] == 1 else np.sqrt(dot(vector, vector))


def _determinant(matrix: Data) -> Any:
    """By cofactors, as on GPUs. Elimination would divide, and so round even small whole numbers."""
    size = matrix.shape[-1]
    if size == 1:
        return matrix[..., 0, 0]
    terms = [matrix[..., 0, row] * _determinant(np.delete(matrix[..., 1:, :], row, -1)) for row in range(size)]
    return reduce(np.add, (-term if row % 2 else term for row, term in enumerate(terms)))


def _clamp(value: Any, low: Any, high: Any) -> Any:
    return np.minimum(np.maximum(value, low), high)


def _smoothstep(low: Data, high: Data, x: Data) -> Any:
    t = _clamp((x - low) / (high - low), 0, 1)
    return t * t * (3 - 2 * t)


def _refract(incident: Data, normal: Data, ratio: Data) -> Any:
    cosine = dot(normal, incident)[..., None]
    k = 1 - ratio * ratio * (1 - cosine * cosine)
    return np.where(k < 0, 0, ratio * incident - (ratio * cosine + np.sqrt(np.maximum(k, 0))) * normal)


def _unsigned(value: Data) -> Data:
    return value.astype(f"u{value.dtype.itemsize}")


def _width(value: Data) -> int:
    return 8 * value.dtype.itemsize


def _bit_length(value: Data) -> Any:
    bits = _unsigned(value)
    for shift in (1, 2, 4, 8, 16, 32):
        bits = bits | (bits >> shift)
    return np.bitwise_count(bits).astype(np.int64)


def _trailing_zeros(value: Data) -> Any:
    bits = _unsigned(value)
    return np.bitwise_count(~bits & np.subtract(bits, 1)).astype(np.int64)


def _reverse_bits(value: Data) -> Any:
    bits = _unsigned(value)
    return reduce(operator.or_, (((bits >> n) & 1) << (_width(value) - 1 - n) for n in range(_width(value))))


def _bit_field(value: Data, offset: Data, count: Data) -> tuple[Any, Any]:
    """Both cut to the value's width, and in its type."""
    offset = np.minimum(offset, _width(value))
    return offset.astype(value.dtype), np.minimum(count, _width(value) - offset).astype(value.dtype)


def _extract_bits(value: Data, offset: Data, count: Data) -> Any:
    offset, count = _bit_field(value, offset, count)
    return np.where(count == 0, 0, (value << (_width(value) - offset - count)) >> (_width(value) - count))


def _insert_bits(value: Data, new: Data, offset: Data, count: Data) -> Any:
    offset, count = _bit_field(value, offset, count)
    mask = ~(~np.zeros_like(value) << count) << offset
    return (value & ~mask) | ((new << offset) & mask)


def _pack(parts: Any, dtype: str) -> Any:
    return np.ascontiguousarray(np.asarray(parts).astype(dtype)).view("<u4")[..., 0]


def _unpack(word: Data, dtype: str) -> Any:
    return np.ascontiguousarray(word[..., None]).view(dtype)


def _pack_normalized(dtype: str) -> _Function:
    low = -1 if "i" in dtype else 0
    return lambda v: _pack(np.floor(0.5 + np.iinfo(dtype).max * _clamp(v, low, 1)), dtype)


def _unpack_normalized(dtype: str) -> _Function:
    return lambda word: np.maximum(_unpack(word, dtype).astype("<f4") / np.iinfo(dtype).max, -1)


_TRANSCENDENTAL: dict[str, _Function] = {
    "acos": np.arccos, "acosh": np.arccosh, "asin": np.arcsin, "asinh": np.arcsinh, "atan": np.arctan,
    "atan2": np.arctan2, "atanh": np.arctanh, "cos": np.cos, "cosh": np.cosh, "degrees": np.degrees, "exp": np.exp,
    "exp2": np.exp2, "inverseSqrt": lambda x: 1 / np.sqrt(x), "log": np.log, "log2": np.log2, "pow": np.power,
    "radians": np.radians, "sin": np.sin, "sinh": np.sinh, "tan": np.tan, "tanh": np.tanh,
}  # fmt: skip
# These reduce a vector, and take a scalar as a vector of one.
REDUCTIONS: dict[str, _Function] = {
    "all": lambda v: np.all(v, axis=-1),
    "any": lambda v: np.any(v, axis=-1),
    "length": _length,
    "distance": lambda a, b: _length(a - b),
}
# A result may be of a wider type than WGSL's, and is to be cut to that.
FUNCTIONS: dict[str, _Function] = {
    **{name: _rounded_once(function) for name, function in _TRANSCENDENTAL.items()},
    **REDUCTIONS,
    "abs": np.abs,
    "ceil": np.ceil,
    "floor": np.floor,
    "round": np.rint,
    "trunc": np.trunc,
    "sqrt": np.sqrt,
    "sign": np.sign,
    "max": np.maximum,
    "min": np.minimum,
    "clamp": _clamp,
    "saturate": lambda x: _clamp(x, 0, 1),
    "fract": lambda x: x - np.floor(x),
    "fma": lambda a, b, c: a * b + c,
    "mix": lambda a, b, t: a * (1 - t) + b * t,
    "step": lambda edge, x: edge <= x,
    "smoothstep": _smoothstep,
    "select": lambda no, yes, condition: np.where(condition, yes, no),
    "ldexp": np.ldexp,
    "frexp": np.frexp,
    "modf": np.modf,
    "quantizeToF16": lambda x: x.astype(np.float16),
    "dot": dot,
    "cross": np.cross,
    "normalize": lambda v: v / _length(v)[..., None],
    "reflect": lambda incident, normal: incident - 2 * dot(normal, incident)[..., None] * normal,
    "refract": _refract,
    "faceForward": lambda v, a, b: np.where(dot(a, b)[..., None] < 0, v, -v),
    "determinant": _determinant,
    "transpose": lambda m: np.swapaxes(m, -1, -2),
    "countOneBits": lambda x: np.bitwise_count(_unsigned(x)),
    "countLeadingZeros": lambda x: _width(x) - _bit_length(x),
    "countTrailingZeros": _trailing_zeros,
    "firstLeadingBit": lambda x: _bit_length(np.where(x < 0, ~x, x)) - 1,
    "firstTrailingBit": lambda x: np.where(x == 0, -1, _trailing_zeros(x)),
    "reverseBits": _reverse_bits,
    "extractBits": _extract_bits,
    "insertBits": _insert_bits,
    "dot4U8Packed": lambda a, b: dot(_unpack(a, "u1").astype("<u4"), _unpack(b, "u1")),
    "dot4I8Packed": lambda a, b: dot(_unpack(a, "i1").astype("<i4"), _unpack(b, "i1")),
    "pack2x16float": lambda v: _pack(v, "<f2"),
    "pack2x16snorm": _pack_normalized("<i2"),
    "pack2x16unorm": _pack_normalized("<u2"),
    "pack4x8snorm": _pack_normalized("i1"),
    "pack4x8unorm": _pack_normalized("u1"),
    "pack4xI8": lambda v: _pack(v, "i1"),
    "pack4xU8": lambda v: _pack(v, "u1"),
    "pack4xI8Clamp": lambda v: _pack(_clamp(v, -128, 127), "i1"),
    "pack4xU8Clamp": lambda v: _pack(np.minimum(v, 255), "u1"),
    "unpack2x16float": lambda word: _unpack(word, "<f2"),
    "unpack2x16snorm": _unpack_normalized("<i2"),
    "unpack2x16unorm": _unpack_normalized("<u2"),
    "unpack4x8snorm": _unpack_normalized("i1"),
    "unpack4x8unorm": _unpack_normalized("u1"),
    "unpack4xI8": lambda word: _unpack(word, "i1"),
    "unpack4xU8": lambda word: _unpack(word, "u1"),
}
