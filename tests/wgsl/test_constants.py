import os
import random
import re

import numpy as np
import pytest

import gpuprof
from gpuprof.wgsl.semantics import arithmetic
from gpuprof.wgsl.semantics.constants import NotConstant
from gpuprof.wgsl.semantics.overloads import CONSTANT_FUNCTIONS
from tests.helpers import reflect
from tests.wgsl.programs import Expressions

ROUNDS = range(40 if os.environ.get("HYPOTHESIS_PROFILE") == "fuzz" else 1)


def evaluate(expression, head=""):
    reflection = reflect(f"{head}\nconst it = {expression};")
    it = reflection.module.named["it"]
    return reflection.typer.constants.value(it.value), str(reflection.type_of(it))


@pytest.mark.parametrize(
    ("expression", "value", "type_"),
    [
        ("vec3u(vec2u(1, 16), 64).y", 16, "u32"),
        ("u32(ceil(0.07f * 100f))", 7, "u32"),
        ("u32(ceil(0.07 * 100))", 8, "u32"),
        ("2049h + 0", 2048, "f16"),
        ("16777216f + 1 - 16777216", 0, "f32"),
        ("1 << 40", 2**40, "abstract-int"),
        ("7 / -2", -3, "abstract-int"),
        ("-7 % 2", -1, "abstract-int"),
        ("7 / 2.0", 3.5, "abstract-float"),
        ("0u - 1u", 2**32 - 1, "u32"),
        ("0x1f", 31, "abstract-int"),
        ("0x1.8p1f", 3, "f32"),
        ("5lu << 40", 5 * 2**40, "u64"),
        ("i32(3e9f)", 2147483520, "i32"),
        ("u32(-1.5)", 0, "u32"),
        ("S(2, array(1, 2.5)).b[1]", 2.5, "f32"),
        ("S().a", 0, "u32"),
        ("(mat2x3(1, 2, 3, 4, 5, 6) * vec2(1, 10)).z", 63, "abstract-float"),
        ("frexp(12.0).exp", 4, "abstract-int"),
        ("bitcast<vec2h>(0x3c004000u).y", 1, "f16"),
        ("false && 1 / (1 - 1) == 0", False, "bool"),
        ("select(1, 2u, later < 3)", 2, "u32"),
    ],
)
def test_a_constant_has_the_precision_of_its_type(expression, value, type_):
    assert evaluate(expression, "struct S { a: u32, b: array<f32, 2> } const later = 2;") == (value, type_)


@pytest.mark.parametrize(
    ("expression", "reason"),
    [
        ("1 / 0", "divides by zero"),
        ("1u + -1", "does not fit in u32"),
        ("1e38f * 10", "not a finite f32"),
        ("1u << 32", "shifts"),
        ("array(1, 2)[2]", "no element 2"),
        ("array<u32, 1000000000>()[0]", "over 1 MiB"),
        ("it", "circular"),
    ],
)
def test_one_that_has_no_value_says_why(expression, reason):
    with pytest.raises(NotConstant) as raised:
        evaluate(expression)
    assert reason in raised.value.problem.message


def test_long_chains_need_no_recursion():
    chain = "const c0 = 1;" + "".join(f"const c{n + 1} = c{n} + 1;" for n in range(3000))
    assert evaluate(" + ".join(["c3000"] * 3000), chain)[0] == 3001 * 3000


def on_device(project, expressions, words):
    """Each expression's bits. They read the words from `x`, so that no compiler can fold them."""
    lines = "\n".join(f"y[{n}] = bitcast<u32>({expression});" for n, expression in enumerate(expressions))
    wgsl = f"""@group(0) @binding(0) var<storage, read_write> y: array<u32>;
        @group(0) @binding(1) var<storage> x: array<u32>;
        @compute @workgroup_size(1) fn main() {{ {lines} }}"""
    manifest = f"""source = "k.wgsl"
        stages = [{{ entry = "main", workgroups = [1] }}]
        buffers.x = {{ shape = [{len(words)}], init = {words} }}
        buffers.y = {{ shape = [{len(expressions)}], output = true }}"""
    (result,) = gpuprof.check(project.kernel(wgsl, manifest), save_outputs=project.folder / "out").results
    assert result.check.status == "unchecked", result.message
    return np.load(next((project.folder / "out").rglob("y.npy")))


def loader(words):
    def load(word, scalar):
        words.append(word)
        return f"bitcast<{scalar}>(x[{len(words) - 1}])"

    return load


def constant(word, scalar):
    return f"bitcast<{scalar}>({word}u)"


@pytest.mark.parametrize("round_", ROUNDS)
def test_integer_expressions_agree_with_the_device(project, round_):
    words = []
    seeds = range(150 * round_, 150 * (round_ + 1))
    made = [
        [Expressions(seed, leaf).make(["u32", "i32"][seed % 2], 1, 3) for seed in seeds]
        for leaf in (constant, loader(words))
    ]
    got = on_device(project, made[1], words)
    ours = [int(evaluate(expression)[0]) % 2**32 for expression in made[0]]
    assert len(set(ours)) > 20
    assert [text for text, a, b in zip(made[0], ours, got, strict=True) if a != b] == []


# F is a float between 0.1 and 0.9, V a vector of three, M a matrix of them, and U any word.
FLOAT_FORMS = [
    *(f"{name}(F)" for name in "acos asin atan atanh inverseSqrt log log2 sqrt".split()),  # noqa: SIM905
    *(f"{name}(F * 4 - 2)" for name in "abs asinh ceil cos cosh degrees exp exp2 floor fract radians round saturate sign sin sinh tanh trunc".split()),  # noqa: SIM905
    *(f"{name}(F, F)" for name in ("atan2", "max", "min", "pow", "step", "distance")),
    *(f"{name}(F, F, F + 1)" for name in ("clamp", "fma", "mix")),
    *(f"{name}(V, V - 0.6).y" for name in ("cross", "reflect")),
    "tan(F)", "acosh(F + 1)", "smoothstep(F - 1, F + 1, F)", "ldexp(F, 3)", "frexp(F * 9).fract", "f32(frexp(F * 9).exp)",
    "modf(F * -9).whole", "modf(F * -9).fract", "length(V)", "distance(V, V)", "dot(V, V)", "normalize(V).z", "F / F",
    "(F * 9) % (F + 1)", "refract(normalize(V), normalize(V), F).x", "faceForward(V, V - 0.5, V).x", "mix(V, V, F).y",
    "determinant(M)", "transpose(M)[0].y", "(M * V).x", "(V * M).x", "(M * M)[1].z", "(M * F - M)[2].x",
    "(mat2x3(V, V) * transpose(mat2x3(V, V)))[2].y", "f32(U)", "f32(i32(U))", "f32(i32(F * -99))",
    *(f"unpack{form}(U).y" for form in ("2x16snorm", "2x16unorm", "4x8snorm", "4x8unorm")),
    "unpack2x16float(U & 0x3fff3fff).y", "quantizeToF16(floor(F * 99))",
]  # fmt: skip
EXACT_FORMS = [
    *(f"pack{form}((floor(V.xy * 21) - 10) / 7)" for form in ("2x16snorm", "2x16unorm")),
    *(f"pack{form}((floor(V.xyzx * 21) - 10) / 7)" for form in ("4x8snorm", "4x8unorm")),
    *(f"pack4xU8{form}(vec4(U, U >> 24, U >> 23, 1))" for form in ("", "Clamp")),
    *(f"pack4xI8{form}(vec4(i32(U), i32(U) >> 24, i32(U) >> 23, -1))" for form in ("", "Clamp")),
    "pack2x16float(floor(V.xy * 99))", "unpack4xI8(U).z", "unpack4xU8(U).z", "dot4U8Packed(U, U)", "dot4I8Packed(U, U)",
    "U % ((U >> 8) | 1)", "F * F", "F + F", "u32(F * 1e6)",
]  # fmt: skip


def filled(form, seed, leaf):
    numbers = random.Random(seed)
    text = form.replace("M", "mat3x3(V, V, V)").replace("V", "vec3(F, F, F)")

    def number(match):
        if match[0] == "U":
            return leaf(numbers.getrandbits(32), "u32")
        return leaf(int(np.float32(numbers.uniform(0.1, 0.9)).view(np.uint32)), "f32")

    return re.sub(r"\b[FU]\b", number, text)


@pytest.mark.parametrize("round_", ROUNDS)
def test_every_builtin_function_agrees_with_the_device(project, round_):
    words = []
    forms = [*EXACT_FORMS, *FLOAT_FORMS] * 2
    seeds = range(len(forms) * round_, len(forms) * (round_ + 1))
    made = [
        [filled(form, seed, leaf) for form, seed in zip(forms, seeds, strict=True)]
        for leaf in (constant, loader(words))
    ]
    wrong = []
    for form, text, bits in zip(forms, made[0], on_device(project, made[1], words), strict=True):
        ours = evaluate(text)[0]
        # The specification allows sin and cos an error of 2^-11, and other functions less.
        agrees = (
            ours.view(np.uint32) == bits
            if form in EXACT_FORMS
            else np.isclose(ours, bits.view(np.float32), 2**-11, 2**-11)
        )
        if not agrees:
            wrong.append((form, ours, bits, bits.view(np.float32)))
    assert wrong == []


def test_every_constant_function_has_its_arithmetic():
    assert set(arithmetic.FUNCTIONS) == CONSTANT_FUNCTIONS
