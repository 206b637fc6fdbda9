"""A false alarm is as bad as a miss."""

import pytest

from tests.simulator.sanitized import found, simulated

TILE = {"head": "var<workgroup> a: array<f32, 16>;\nvar<workgroup> one: f32;"}
ATOMICS = {"kind": "u32", "s": "atomic<u32>"}
TOTAL = {"kind": "u32", "y": "atomic<u32>", "y_keys": ', init = "zeros"', "out": [1]}
COUNTER = "var<workgroup> c: atomic<u32>;"

LOOK_BACK = """
    let own = x[i];
    atomicStore(&s[i], own | select(0x40000000u, 0x80000000u, i == 0u));
    var before = 0u;
    for (var j = i; j > 0u;) {
        let seen = atomicLoad(&s[j - 1u]);
        if seen == 0u { continue; }
        before += seen & 0x3fffffffu;
        if seen >= 0x80000000u { break; }
        j--;
    }
    atomicStore(&s[i], (before + own) | 0x80000000u);
    y[i] = before + own;"""
CHAINED = """
    var before = 0u;
    if i > 0u { loop { before = atomicLoad(&s[i - 1u]); if before != 0u { break; } } }
    y[i] = (before & 0xffffffu) + x[i];
    atomicStore(&s[i], y[i] | 0x1000000u);"""
FLOAT_SUM = """
    var old = atomicLoad(&y[0]);
    loop {
        let swap = atomicCompareExchangeWeak(&y[0], old, bitcast<u32>(bitcast<f32>(old) + f32(x[i])));
        if swap.exchanged { break; }
        old = swap.old_value;
    }"""
LAST_ONE_OUT = """
    atomicAdd(&s[0], x[i]);
    storageBarrier();
    if t == 0u && atomicAdd(&s[1], 1u) == 1u { y[0] = atomicLoad(&s[0]); }"""
TREE = """
    a[t] = x[i];
    for (var half = 8u; half > 0u; half /= 2u) { workgroupBarrier(); if t < half { a[t] += a[t + half]; } }
    if t == 0u { y[g] = a[0]; }"""
SHUFFLES = """
    var sum = x[i];
    for (var reach = subgroupAdd(1u) / 2u; reach > 0u; reach /= 2u) { sum += subgroupShuffleDown(sum, reach); }
    if subgroupElect() { atomicAdd(&y[0], sum); }"""

IDIOMS = {
    "a counter": ("atomicAdd(&y[0], x[i]);", "[x.sum()]", TOTAL),
    "a counter in each workgroup": (
        "atomicAdd(&c, x[i]); workgroupBarrier(); if t == 0u { atomicAdd(&y[0], atomicLoad(&c)); }",
        "[x.sum()]",
        {**TOTAL, "head": COUNTER},
    ),
    "a queue of work": ("let k = atomicAdd(&s[0], 1u); y[k] = 2u * x[k];", "2 * x", ATOMICS),
    "compare and swap": (FLOAT_SUM, "np.float32([x.sum()]).view(np.uint32)", TOTAL),
    "decoupled look-back": (LOOK_BACK, "x.cumsum()", {**ATOMICS, "size": 1, "groups": 40}),
    "a chained scan": (CHAINED, "x.cumsum()", {**ATOMICS, "size": 1, "groups": 40}),
    "the last workgroup out": (LAST_ONE_OUT, "[x.sum()]", {**ATOMICS, "out": [1]}),
    "a uniform load": (
        "if t == 0u { one = x[g]; } y[i] = workgroupUniformLoad(&one); if t == 1u { one = 0.0; }",
        "x[:2].repeat(16)",
        TILE,
    ),
    "zeroed workgroup memory": ("a[t] += x[i]; y[i] = a[t] + one;", "x", TILE),
    "a tree": (TREE, "x.reshape(2, 16).sum(1)", {**TILE, "out": [2]}),
    "storage, behind its barrier": ("s[i] = x[i]; storageBarrier(); y[i] = s[i ^ 1u];", "x[np.arange(32) ^ 1]", {}),
    "a whole workgroup that returns": (
        "y[i] = x[i]; if g == 0u { return; } a[t] = x[i]; workgroupBarrier(); y[i] = a[0] - a[0] + a[t];", "x", TILE,
    ),
    "in place": ("s[i] = x[i]; for (var k = 0; k < 3; k++) { s[i] += x[i]; } y[i] = s[i];", "4 * x", {}),
    "a clamped load": ("y[i] = x[min(i + 1u, 31u)];", "np.r_[x[1:], x[-1]]", {}),
    "a load behind &&": ("y[i] = f32(i > 0u && x[i - 1u] > 0.0);", "np.r_[0, x[:-1] > 0]", {}),
    "a pointer that is not followed": ("let p = &x[i + 1u]; y[i] = 0.0; if i < 31u { y[i] = *p; }", "np.r_[x[1:], 0]", {}),
    "a domain behind an if": ("y[i] = 0.0; if x[i] > 0.0 { y[i] = sqrt(x[i]); }", "np.sqrt(x.clip(0))", {}),
    "an underflow": ("y[i] = x[i] + exp(x[i] - 200.0);", "x", {}),
    "shuffles past the end": (SHUFFLES, "[x.sum()]", {**TOTAL, "size": 64}),
    "members of one struct": (
        "if t == 0u { p.a = x[0]; } if t == 1u { p.b = x[1]; } workgroupBarrier(); y[i] = p.a + p.b;",
        "x * 0 + x[0] + x[1]",
        {"head": "struct P { a: f32, b: f32 }\nvar<workgroup> p: P;"},
    ),
}  # fmt: skip


@pytest.mark.parametrize(("body", "want", "keys"), IDIOMS.values(), ids=IDIOMS)
def test_a_sound_idiom_has_no_fault(project, body, want, keys):
    result = simulated(project, body, want, **keys)
    assert (found(result), result.check.status) == ([], "pass")
