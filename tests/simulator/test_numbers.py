"""The simulator's operators and functions of numbers, against a device's and the specification's."""

import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from gpuprof.simulator.observer import Observer
from gpuprof.wgsl.semantics.expressions import BUILTIN_FUNCTIONS
from gpuprof.wgsl.semantics.overloads import DERIVATIVES
from tests.simulator.calls import DTYPES, WORDS, calls_of, edges
from tests.simulator.playing import on_device, simulated, storage

LANES = 256
# In each round, the lanes share the arguments whose bits are set.
SHARING = (0, 5, 10, 12, 15)
BITS = {"a": 0, "b": 1, "c": 2, "d": 3, "u": 2, "w": 3}
FEATURES = {"f16": "shader-f16", "f64": "shader-f64", "i64": "shader-int64", "u64": "shader-int64"}


def shader(scalar, forms):
    """A switch lets all the calls share their loads and stores, which are what lavapipe is slow to compile."""
    cases = []
    for number, (call, text, _) in enumerate(forms):
        body = f"words = vec4u(vec4({text}));" if call.gives_words else f"let typed = {text}; result = vec4(typed);"
        cases.append(f"case {number}u: {{ {body} }}")
    loads = [f"let {x} = xs[(call * 4u + {n}u) * {LANES}u + row(i, turn, {BITS[x]}u)];" for n, x in enumerate("abcd")]
    loads += [f"let {x} = us[(call * 2u + {n}u) * {LANES}u + row(i, turn, {BITS[x]}u)];" for n, x in enumerate("uw")]
    newline = "\n"
    return f"""{"enable f16;" if scalar == "f16" else ""}
        alias T = {scalar};
        {storage(xs="array<vec4<T>>", us="array<vec4u>", results="array<vec4<T>>", all_words="array<vec4u>")}
        fn row(i: u32, turn: u32, bit: u32) -> u32 {{
            if ((array{SHARING}[turn] >> bit) & 1) == 1 {{ return turn; }}
            return i;
        }}
        @compute @workgroup_size({LANES}) fn main(@builtin(local_invocation_index) i: u32) {{
            for (var count = 0u; count < {len(forms) * len(SHARING)}u; count++) {{
                let call = count / {len(SHARING)}u;
                let turn = count % {len(SHARING)}u;
                {newline.join(loads)}
                var result = vec4<T>();
                var words = vec4u();
                switch call {{ {newline.join(cases)} default: {{}} }}
                results[count * {LANES}u + i] = result;
                all_words[count * {LANES}u + i] = words;
            }}
        }}"""


def arguments(call, letters, usual, dtype, dice):
    """In their first components, each value of one argument meets each of the next."""
    lanes = np.arange(LANES)
    for position, letter in enumerate(letters):
        pool = np.array(call.pools.get(letter, usual), dtype)
        values = dice.choice(pool, (LANES, 4))
        if position < 2:
            values[:, 0] = pool[(lanes + position * (lanes // 16)) % 16 % pool.size]
        yield values


class Dtypes(Observer):
    def __init__(self):
        self.seen = set()

    def made(self, node, lanes, value, target):
        if getattr(node, "name", "") == "typed":
            self.seen.add(value.dtype)


def mismatches(call, width, xs, ours, theirs):
    rows = {x: np.array([[turn] * LANES if bits >> BITS[x] & 1 else range(LANES) for turn, bits in enumerate(SHARING)]) for x in "abcd"}  # fmt: skip
    given = {x: values[rows[x]][..., [0] * 4 if width == 1 else slice(4)] for x, values in zip("abcd", xs, strict=True)}
    wrong = ours != theirs
    if call.error:
        exact = SimpleNamespace(result=ours.astype(float), **{x: values.astype(float) for x, values in given.items()})
        # The simulator's own result is rounded too.
        allowed = call.error(exact) + np.spacing(abs(ours) / 2).astype(float)
        wrong = ~(abs(exact.result - theirs) <= allowed)
    return [(given["a"][at], given["b"][at], ours[at], theirs[at]) for at in map(tuple, np.argwhere(wrong)[:2])]


@pytest.mark.parametrize(
    "scalar", [pytest.param(s, marks=[pytest.mark.new_driver] if s in ("f16", "f64", "u64") else []) for s in DTYPES]
)
def test_every_call_agrees_with_the_device(bench, scalar):
    if scalar in FEATURES and FEATURES[scalar] not in bench.device.adapter.features:
        pytest.skip(f"the adapter has no {scalar}")
    dtype = np.dtype(DTYPES[scalar])
    dice = np.random.default_rng(0)
    forms = [(call, text, width) for call in calls_of(scalar) for text, width in call.forms(scalar)]
    shape = (len(forms), len(SHARING), LANES, 4)
    buffers = {
        "xs": np.array([[*arguments(call, "abcd", edges(scalar), dtype, dice)] for call, _, _ in forms]),
        "us": np.array([[*arguments(call, "uw", WORDS, "u4", dice)] for call, _, _ in forms]),
        "results": np.ones(shape, dtype),
        "all_words": np.ones(shape, "u4"),
    }
    wgsl = shader(scalar, forms)
    dtypes = Dtypes()
    ours = simulated(wgsl, buffers, observers=[dtypes])
    theirs = on_device(bench, wgsl, buffers)
    found = {}
    for number, (call, text, width) in enumerate(forms):
        output = "all_words" if call.gives_words else "results"
        if wrong := mismatches(call, width, buffers["xs"][number], ours[output][number], theirs[output][number]):
            found[text] = wrong
    assert not found, "\n".join(f"{text}: a, b, simulated, device = {wrong}" for text, wrong in found.items())
    assert dtypes.seen == {dtype}


# With `one` and `half`, a value is not a constant.
SPECIFIED = [
    # wgpu leaves these to the driver.
    ("(-7 * one) % 3", -1), ("(7 * one) % -3", 1), ("(-7 * one) % (one - 1)", 0), ("(-2147483647 - one) % -one", 0),
    ("(-2147483647 - one) / -one", -(2**31)), ("one << u32(33 * one)", 2), ("(-8 * one) >> u32(34 * one)", -2),
    ("clamp(5 * one, 9 * one, 2 * one)", 2), ("i32(u32(-half * 8))", 0),
    # wgpu and lavapipe get these wrong.
    ("i64(u32(-one)) >> 31", 1), ("u64(-one) >> 63", 1), ("round(f64(half) * 3)", 2), ("round(f64(half) * 5)", 2),
    # Each step rounds to its own type.
    ("(half * 33554432 + 1) - 16777216", 0), ("(f16(half) * 4096 + 1) - 2048", 0),
    ("dot(vec3(f16(half) * 4096, 1, 1), vec3(1))", 2048), ("(f64(half) * 33554432 + 1) - 16777216", 1),
    ("length(f16(half) * -1000)", 500), ("distance(half * 0x1p100, 0) / 0x1p99", 1),
    ("determinant(mat3x3(1, 2, 3, 4, 5, 6, 7, 8, 9) * (half * 2))", 0),
    # wgpu has no `frexp` of an f16, and no bitcast between widths.
    ("frexp(f16(half) * -12).fract", -0.75), ("frexp(vec2(f16(half) * -12)).exp.y", 3),
    ("bitcast<u32>(vec2(f16(half), 0))", 0x3800), ("bitcast<vec2<f16>>(0x3c00 * one).x", 1),
    ("bitcast<vec4<f16>>(vec2(0, 0x3c00 * one)).z", 1), ("bitcast<vec2u>(vec4(0, 0, f16(half), 0)).y", 0x3800),
    # wgpu lets a constant's bits make an infinity.
    ("max(bitcast<f32>(0xff800000u), half)", 0.5), ("f32(-ENDLESS < half)", 1),
]  # fmt: skip


@pytest.mark.parametrize("one", ["x[0]", "x[i]"])
def test_values_that_a_device_cannot_vouch_for_are_the_specifications(one):
    lines = "\n".join(f"y[{2 * row}u + i] = f32({text});" for row, (text, _) in enumerate(SPECIFIED))
    wgsl = f"""enable f16;
        {storage(x="array<i32>", y="array<f32>")}
        const ENDLESS = bitcast<f32>(0x7f800000u);
        @compute @workgroup_size(2) fn main(@builtin(local_invocation_index) i: u32) {{
            let one = {one};
            let half = f32(one) / 2;
            {lines}
        }}"""
    y = simulated(wgsl, {"x": np.ones(2, "i4"), "y": np.full((len(SPECIFIED), 2), 99, "f4")})["y"]
    assert [(text, value) for (text, _), value in zip(SPECIFIED, y[:, 1].tolist(), strict=True)] == SPECIFIED


NOT_TRIED_HERE = {
    r"texture\w+|subgroupMatrix\w+": "they have tests of their own",
    "|".join(DERIVATIVES): "only a fragment shader may call them",
    r"rayQuery\w+|traceRay|get\w+HitVertexPositions|[a-z]+Resource": "gpuprof cannot bind what they take",
    r"coop\w+|buffer(Length|View|ArrayView)|print": "they are experiments, and are not simulated",
}


def test_every_builtin_function_is_tried_or_has_a_reason():
    texts = [call.text for scalar in DTYPES for call in calls_of(scalar)]
    texts += [
        (Path(__file__).parent / name).read_text() for name in ("test_atomics.py", "test_subgroups.py", "programs.py")
    ]
    tried = set(re.findall(r"\w+", " ".join(texts)))
    excused = {name for name in BUILTIN_FUNCTIONS if re.fullmatch("|".join(NOT_TRIED_HERE), name)}
    assert BUILTIN_FUNCTIONS - tried - excused == set()
