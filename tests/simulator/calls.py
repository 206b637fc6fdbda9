"""Every operator, conversion and function of numbers, with values to try and the accuracy that WGSL promises.

In an expression, `A` to `D` are of the type under test, `T`, and `U` and `W` are of u32. One with any of those is tried
with scalars and with vec4s, and `like<i32>` has the same shape. `a` to `d`, `u` and `w` are always vec4s.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

DTYPES = {"f32": "f4", "f16": "f2", "f64": "f8", "i32": "i4", "u32": "u4", "i64": "i8", "u64": "u8"}
WORDS = [0, 1, 2, 127, 128, 255, 0x8000, 0x7FFF8001, 0x80808080, 0x12345678, 2**24 + 1, 2**31 - 1, 2**31, 2**32 - 1]
# Sums and products of a few of these need no rounding, even in f16.
SMALL = [0, 0.5, -0.5, 1, -1, 2, -2, 1.5]


class Call(NamedTuple):
    text: str
    # By letter, the values of those arguments that do not take the usual ones. Any may meet any other.
    pools: dict
    # From the arguments and the result, how far a device's result may be from the true one.
    error: Callable | None
    # It gives bools or 32-bit integers, and not `T`.
    gives_words: bool

    def forms(self, scalar):
        """Each spelling, with its width."""
        for width in (1, 4) if re.search(r"\b[A-DUW]\b", self.text) else (4,):
            text = re.sub(r"\b[A-DUW]\b", lambda m, width=width: m[0].lower() + (".x" if width == 1 else ""), self.text)
            text = re.sub(r"like<(\w+)>", r"\1" if width == 1 else r"vec4<\1>", text)
            yield text, width


def each(texts, error=None, gives_words=False, **pools):
    return [Call(text.strip(), pools, error, gives_words) for text in texts.split(";")]


def named(names, arguments="A"):
    return ";".join(f"{name}({arguments})" for name in names.split())


def edges(scalar):
    if scalar[0] == "f":
        info = np.finfo(DTYPES[scalar])
        whole = 1 / float(info.eps)
        return [
            0,
            -0.0,
            0.5,
            -0.5,
            1,
            1.5,
            2.5,
            -2.5,
            -0.75,
            0.1,
            whole - 0.5,
            whole + 1,
            info.tiny,
            info.max,
            info.min,
        ]
    info = np.iinfo(DTYPES[scalar])
    negatives = [-1, -7, info.min + 1] if info.min else [info.max // 2, info.max // 2 + 1]
    return [0, 1, 2, 7, 31, 32, 0xFF00, 0x12345678, info.max - 1, info.max, info.min, *negatives]


def of_every_type():
    return [
        *each("A < B; A > B; A <= B; A >= B; A == B; A != B", gives_words=True),
        *each("like<bool>(A); !(A < B); (A < B) & (C < D); (A < B) | (C < D); (A < B) == (C < D)", gives_words=True),
        *each("all(A <= B); any(A < B); a.x < b.x && c.x < d.x; a.x < b.x || c.x < d.x", gives_words=True),
        *each("select(A < B, C < D, A < D)", gives_words=True),
        *each("abs(A); min(A, B); max(A, B); select(A, B, C < D); select(a, b, c.x < d.x); like<T>(A < B)"),
        *each("vec4(a.x, b.y, c.z, d.w); vec4(a.zy, b.ww); vec4(a.x, b.zyx); vec4(vec3(a.xy, b.x), c.x); vec4<T>()"),
        *each("a[u.x % 4u]; array(a, b, c)[w.x % 3u]; a.wzyx.rrgb"),
    ]


def of_integers(scalar):
    bits = 8 * np.dtype(DTYPES[scalar]).itemsize
    naturals = [value for value in edges(scalar) if value >= 0]
    calls = [
        *each("A + B; A - B; A * B; A / B; A & B; A | B; A ^ B; ~A; dot(a, b); dot(a.xyz, b.xyz); clamp(A, B, C)"),
        *each("a + b.x; a.x - b; a * b.x; a.x / b; a / b.x"),
        # wgpu widens by the sign of the new type, and not of the old.
        *each("like<T>(U)", u=WORDS if scalar != "i64" else WORDS[:8]),
        *each("like<T>(bitcast<like<i32>>(U))", u=WORDS if scalar != "u64" else WORDS[:8]),
        # wgpu leaves negative remainders and overlong shifts to the driver. test_numbers.py has WGSL's values of those.
        *each("A % B; a % b.x; a.x % b", a=naturals, b=naturals),
        *each("A << U; A >> U", u=[0, 1, 7, 16, 31, bits - 1]),
        *each("like<u32>(A); like<i32>(A)", gives_words=True),
    ]
    if scalar[0] == "i":
        calls += each("-A; sign(A)")
    if bits == 64:
        return calls
    spans = [0, 1, 5, 16, 31, 32, 33, 2**32 - 1]
    calls += each(
        named("countLeadingZeros countOneBits countTrailingZeros firstLeadingBit firstTrailingBit reverseBits")
    )
    calls += each("extractBits(A, u.x, w.x); insertBits(A, B, u.x, w.x)", u=spans, w=spans)
    if scalar == "i32":
        bytes_ = [0, 1, -1, 127, 128, -128, -129, 300, 2**31 - 1, -(2**31)]
        return calls + each(
            "pack4xI8(a); pack4xI8Clamp(a); unpack4xI8(u.x); dot4I8Packed(u.x, w.x)", None, True, a=bytes_
        )
    return calls + each("pack4xU8(a); pack4xU8Clamp(a); unpack4xU8(u.x); dot4U8Packed(u.x, w.x)", a=WORDS)


def of_floats(scalar):
    """Where WGSL says that an accuracy is inherited from a formula, the bound here follows that formula."""
    eps = float(np.finfo(DTYPES[scalar]).eps)

    def ulps(count):
        return lambda v: count * eps * abs(v.result)

    plain = [0.1, -0.3, 1, -1, 3, 7.7, -100.1, 1 / 3]
    small = dict.fromkeys("abcd", SMALL)
    inside = [0, 0.99, 1.5, 100.7, 60000]
    if scalar != "f16":
        inside += [2**31 - 128]
    calls = [
        # Lavapipe gets these wrong for an f64 that ends in a half.
        *each("round(A); trunc(A)", a=[0, 0.25, -1.75, 1e300] if scalar == "f64" else edges(scalar)),
        *each(named("ceil floor sign saturate") + "; -A; step(A, B); modf(A).whole; modf(A).fract"),
        *each("clamp(A, B, C)", b=[-2, 0, 0.5], c=[0.5, 1, 100]),
        *each("fract(A)", a=[0, 0.25, -0.25, 3, -3, 100.5]),
        *each("A + B; A - B; A * B; a + b.x; a.x - b; a.x * b", ulps(1), a=plain, b=plain),
        *each("A / B; a / b.x; a.x / b", ulps(2.5), a=[0, *plain], b=plain),
        *each("A % B; a % b.x; a.x % b", a=[0, 0.25, 7.25, -7.25, 100.75], b=[2, -2, 1.5, 3]),
        *each(
            "fma(A, B, C); mix(A, B, C); mix(a, b, c.x); dot(a, b); dot(a.xy, b.xy); cross(a.xyz, b.xyz).xyzz", **small
        ),
        *each("reflect(a, b); faceForward(a, b, c)", **small),
        *each("mat4x4(a, b, c, d) * a; b * mat4x4(a, b, c, d); (mat2x3(a.xyz, b.xyz) * c.xy).xyzz", **small),
        *each("(c.xyz * mat2x3(a.xyz, b.xyz)).xyxy; (mat2x4(a, b) * mat3x2(c.xy, d.xy, c.zw))[u.x % 3u]", **small),
        *each("(mat2x4(a, b) + mat2x4(c, d))[1]; (mat2x4(a, b) - mat2x4(c, d))[0]; (mat2x4(a, b) * c.x)[1]", **small),
        *each("(c.x * mat2x4(a, b))[0]; transpose(mat4x2(a.xy, b.xy, c.xy, d.xy))[u.x % 2u]", **small),
        *each("mat2x2(a.x, b.x, c.x, d.x)[u.x % 2u][w.x % 2u]", **small),
        *each(
            "like<T>(U); like<T>(bitcast<like<i32>>(U))", ulps(1), u=[0, 1, 2049, 60001] if scalar == "f16" else WORDS
        ),
        *each("like<u32>(A); like<i32>(A); like<i32>(-A)", gives_words=True, a=inside),
        *each("like<T>(like<f32>(A))", a=SMALL),
    ]
    # WGSL has no f64, so it promises nothing of the rest.
    return calls if scalar == "f64" else calls + _approximations(scalar, eps, ulps) + _of_one_width(scalar, ulps)


def _approximations(scalar, eps, ulps):
    is_half = scalar == "f16"
    of_sine = 2**-7 if is_half else 2**-11
    of_atan = 5 if is_half else 4096
    of_root = 4.5
    positive = [0.01, 0.5, 0.999, 1, 2, 3, 100, 60000]
    angles = [0, 0.001, 0.5, -1, 1.25, 2, -3, 3.14]
    units = [0, 0.25, -0.5, 0.75, -0.875]
    powers = [0, 0.01, 1, -1, 2.5, -6, 9]
    apart = {"a": [0.5, -1, 2, 3], "b": [0, -4, 1.5]}
    whole = dict.fromkeys("abcd", (0, 1, -1, 2))

    def of_log(result):
        return np.maximum(2**-7 if is_half else 2**-21, 3 * eps * abs(result))

    def of_exp(x):
        return ((1 if is_half else 3) + 2 * abs(x)) * eps

    def of_pow(v):
        exponent = v.b * np.log2(v.a)
        return v.result * (abs(v.b) * of_log(np.log2(v.a)) + eps * abs(exponent) + of_exp(exponent))

    return [
        *each("sin(A); cos(A)", lambda v: of_sine, a=angles),
        *each("tan(A)", lambda v: of_sine * (1 + abs(v.result)) / abs(np.cos(v.a)) + ulps(2.5)(v), a=angles),
        *each("asin(A); acos(A)", lambda v: np.maximum(3.91e-3 if is_half else 6.81e-5, ulps(of_atan + of_root + 2)(v)), a=units),
        *each("atan(A)", ulps(of_atan), a=[*powers, 1000]),
        *each("atan2(A, B)", ulps(of_atan), a=[1, -1, 0.3, -20], b=[1, -1, 0.3, -20]),
        *each("exp(A); exp2(A)", lambda v: of_exp(v.a) * v.result, a=powers),
        *each("sinh(A); cosh(A)", lambda v: (of_exp(v.a) + eps) * np.cosh(v.a), a=powers),
        *each("tanh(A)", lambda v: np.maximum(1e-5, 2 * of_exp(v.a) + 4.5 * eps), a=[0, 0.01, 1, -1, 2.5, -4]),
        *each("log(A); log2(A)", lambda v: of_log(v.result), a=positive),
        *each("asinh(A)", lambda v: of_log(v.result) + (of_root + 2) * eps, a=[0, 0.5, 1, 30]),
        *each("acosh(A)", lambda v: of_log(v.result) + (of_root + 3) * eps, a=[1.5, 2, 30]),
        *each("atanh(A)", lambda v: of_log(v.result) + 2.5 * eps, a=units),
        *each("pow(A, B)", of_pow, a=[0.25, 1, 2, 3, 10], b=[0, 1, -1, 0.5, 3]),
        *each("inverseSqrt(A)", ulps(2), a=positive),
        *each("sqrt(A)", ulps(of_root), a=positive),
        *each("degrees(A); radians(A)", ulps(2), a=[0, 1, -3.14, 180]),
        *each("length(A); length(a.xyz); distance(A, B)", ulps(of_root), **apart),
        *each("normalize(a); normalize(a.xy).xyxy", ulps(of_root + 2.5), **apart),
        *each("smoothstep(A, B, C)", lambda v: 12 * eps, a=[-1, 0, 0.5], b=[1, 2.5], c=[-3, 0, 0.75, 1, 2, 9]),
        # Its root is of at most 64, and is multiplied by at most 1.
        *each("refract(a, b, c.x)", lambda v: 8 * (of_root + 2) * eps, a=[0, 0.5, -1], b=[0, 1, -1], c=[0.5, 2]),
        *each("determinant(mat2x2(a.xy, b.xy)); determinant(mat3x3(a.xyz, b.xyz, c.xyz)); determinant(mat4x4(a, b, c, d))", **whole),
        *each("ldexp(A, bitcast<like<i32>>(U))", a=SMALL, u=[0, 1, 10, 2**32 - 1, 2**32 - 10]),
    ]  # fmt: skip


def _of_one_width(scalar, ulps):
    if scalar == "f16":
        floats = np.array([0, 0.1, -1 / 3, 2049, 65504], "f4").view("u4")
        return each("like<T>(bitcast<like<f32>>(U))", ulps(1), u=floats)
    # None is near half way between two steps.
    shares = [0, 1, -1, 2, -2, 0.25, -0.25, 0.75]
    halves = [0, 1, -2.5, 65504, 2**-14]
    normal = np.array([0x3C00, 0xC100_7BFF, 0x0400_0000, 0x3555_B555], "u4")
    return [
        *each("frexp(A).fract"),
        *each("frexp(A).exp", gives_words=True),
        *each("pack4x8snorm(a); pack4x8unorm(a); pack2x16snorm(a.xy); pack2x16unorm(a.xy)", gives_words=True, a=shares),
        *each("pack2x16float(a.xy); bitcast<like<u32>>(A); bitcast<like<i32>>(A)", gives_words=True, a=halves),
        *each(
            "unpack4x8snorm(u.x); unpack4x8unorm(u.x); unpack2x16snorm(u.x).xyxy; unpack2x16unorm(u.x).xyxy", ulps(3)
        ),
        *each("unpack2x16float(u.x).xyxy", u=normal),
        *each("bitcast<like<T>>(U)", u=normal[1:]),
        *each("quantizeToF16(A)", lambda v: 2**-10 * abs(v.result), a=[*halves, 0.1, -1000.3]),
        *each("like<u32>(A); like<i32>(A)", gives_words=True, a=[-1, -0.5, 2**31, 2**32, -(2**31), 1e30, -1e30]),
    ]


def calls_of(scalar):
    return of_every_type() + (of_floats(scalar) if scalar[0] == "f" else of_integers(scalar))
