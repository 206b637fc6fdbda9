import pytest

from tests.helpers import checked
from tests.simulator.sanitized import found, pointed_at, simulated, write

TILE = "var<workgroup> a: array<f32, 16>;\nvar<workgroup> b: array<f32, 16>;"
COUNTER = "var<workgroup> c: atomic<u32>;"
REVERSED = "x.reshape(2, 16)[:, ::-1].ravel()"
ATOMICS = {"kind": "u32", "s": "atomic<u32>"}


def test_a_race_names_both_accesses_and_counts_them(project):
    result = simulated(project, "a[t] = x[i];\ny[i] = a[15u - t];", REVERSED, head=TILE)
    (fault,) = result.faults
    (note,) = fault.notes
    assert found(result) == [("error", "race", "a[t]")]
    assert (fault.variable, fault.index, fault.count) == ("a", (15,), 32)
    assert (fault.invocation.id, fault.invocation.workgroup) == ((15, 0, 0), (0, 0, 0))
    assert (pointed_at(note.location), note.invocation.id) == ("a[15u - t]", (0, 0, 0))
    assert fault.remedy == "put a workgroupBarrier() between them"
    assert (result.check.status, result.check.outputs_right) == ("fail", True)


RACES = {
    "one barrier for two tiles": ("a[t] = x[i];\nb[t] = x[i];\ny[i] = a[15u - t] + b[15u - t];", "a[t]", "workgroupB"),
    "the barrier that ends a turn": (
        "for (var k = 0; k < 3; k++) {\na[t] = f32(k) + x[i];\nworkgroupBarrier();\ny[i] = a[15u - t];\n}",
        "a[t]",
        "workgroupBarrier",
    ),
    "a shift in place": ("a[t] = x[i]; workgroupBarrier();\na[t] = a[(t + 1u) % 16u];", "a[t]", "`let`"),
    "a sum of floats": ("s[0] += x[i];", "s[0]", "in a tree"),
    "a sum that is spelled out": ("a[0] = a[0] + x[i];", "a[0]", "in a tree"),
    "an equal increment": ("n += 1u;", "n", "make it atomic"),
    "a tree with no barrier": (
        "for (var h = 8u; h > 0u; h /= 2u) {\nif t < h { a[t] += a[t + h] + x[i]; }\n}",
        "a[t]",
        "at the end of each turn of the loop at line 10,",
    ),
    "a barrier that `continue` skips": (
        "for (var k = 0; k < 3; k++) {\na[t] = f32(k); workgroupBarrier();\ny[i] = a[15u - t];\n"
        "if k == 1 { continue; }\nworkgroupBarrier();\n}",
        "a[t]",
        "at the start of each turn",
    ),
    "within one `if`": ("if t < 9u {\na[t] = x[i];\ny[i] = a[8u - t];\n}", "a[t]", "split the `if` at line 10"),
    "after a return": ("if t > 8u { return; }\na[t] = x[i];\ny[i] = a[8u - t];", "a[t]", "drop the return at line 10"),
    "two kinds of memory": (
        "a[t] = x[i]; s[i] = x[i];\ny[i] = a[t ^ 1u] + s[i ^ 1u];",
        "a[t]",
        "a workgroupBarrier() and a storageBarrier()",
    ),
    "storage, behind the wrong barrier": ("s[i] = x[i]; workgroupBarrier();\ny[i] = s[i ^ 1u];", "s[i]", "storageB"),
    "workgroup memory, behind the wrong barrier": (
        "a[t] = x[i]; storageBarrier();\ny[i] = a[t ^ 1u];",
        "a[t]",
        "workg",
    ),
    "between workgroups": ("s[i] = x[i]; storageBarrier();\ny[i] = s[i ^ 16u];", "s[i]", "no barrier orders"),
    "a read that every invocation makes": ("y[i] = a[3];\nif t == 3u { a[3] = 1.0; }", "a[3]", "workgroupB"),
    "the first of all readers": ("y[i] = a[3];\nif t == 0u { a[3] = 1.0; }", "a[3]", "workgroupB"),
    "the last of all readers": ("y[i] = a[3];\nif t == 15u { a[3] = 1.0; }", "a[3]", "workgroupB"),
    "a reader that did not write": ("if t < 4u { a[0] = 2.0; }\ny[i] = a[0];", "a[0]", "workgroupB"),
    "components of one vector": ("if t < 4u { v[t] = x[i]; }", "v[t]", "whole vector"),
    "through a pointer": ("let p = &a[t / 2u];\n*p = x[i];", "*p", "own element"),
}


@pytest.mark.parametrize(("body", "place", "remedy"), RACES.values(), ids=RACES)
def test_one_cause_of_races_makes_one_error(project, body, place, remedy):
    result = simulated(project, body, head=TILE + "\nvar<workgroup> v: vec4f; var<workgroup> n: u32;")
    assert found(result) == [("error", "race", place)]
    assert remedy in result.faults[0].remedy


def test_workgroups_race_across_batches(project):
    body = "if i == 0u { s[0] = 1.0; }\nif i == 99999u { y[0] = s[0]; }"
    (fault,) = simulated(project, body, size=250, groups=400).faults
    assert (fault.invocation.id[0], fault.notes[0].invocation.id[0], fault.count) == (0, 99_999, 1)


def test_a_flag_does_not_publish_plain_memory_unless_the_stage_is_coresident(project):
    head = "@group(0) @binding(3) var<storage, read_write> arrived: atomic<u32>;"
    body = """s[i] = x[i]; storageBarrier();
        if t == 0u { atomicAdd(&arrived, 1u); while atomicLoad(&arrived) < 2u { } }
        storageBarrier(); y[i] = s[i ^ 16u];"""
    manifest = write(project, body, "np.roll(x, 16)", head=head, more='buffers.arrived = { init = "zeros" }')
    assert found(checked(manifest, adapter="simulator")) == [("error", "race", "s[i]")]
    manifest.write_text(manifest.read_text().replace("workgroups = [2]", "workgroups = [2], coresident = true"))
    result = checked(manifest, adapter="simulator")
    assert (result.check.status, result.faults) == ("pass", ())
    source = manifest.with_suffix(".wgsl")
    source.write_text(source.read_text().replace("storageBarrier(); y[i]", "y[i]"))
    assert found(checked(manifest, adapter="simulator")) == [("error", "race", "s[i]")]


def test_writes_of_one_value_are_a_warning(project):
    result = simulated(project, "a[0] = 2.0;\ny[i] = a[0] * x[i];", "2 * x", head=TILE)
    assert (found(result), result.check.status) == ([("warning", "race", "a[0]")], "pass")


STRAYS = {
    "a write": ("y[i + 1u] = 1.0;", "error", "y[i + 1u]", (32,), 1),
    "a negative index": ("y[i] = x[i32(i) - 2];", "error", "x[i32(i) - 2]", (-2,), 2),
    "an index that wraps": ("y[i] = x[i - 1u];", "error", "x[i - 1u]", (2**32 - 1,), 1),
    "a read that only a max sees": ("y[i] = max(x[i + 1u], 50.0);", "error", "x[i + 1u]", (32,), 1),
    "a read that only a condition sees": ("y[i] = f32(x[i + 1u] < -50.0);", "error", "x[i + 1u]", (32,), 1),
    "a read that decides whether to store": ("if x[i + 1u] < 50.0 { y[i] = 1.0; }", "error", "x[i + 1u]", (32,), 1),
    "a read that is compared with its neighbour": ("y[i] = f32(x[i + 1u] == x[i]);", "error", "x[i + 1u]", (32,), 1),
    "a read that is compared with a key": ("y[i] = f32(x[i + 1u] == 42.0);", "error", "x[i + 1u]", (32,), 1),
    "a read that must fall in a band": ("let v = x[i + 1u];\ny[i] = f32(v > 7.3 && v < 7.4);", "error", "x[i + 1u]", (32,), 1),
    "an array too short for two lines": ("a[2u * t] = x[i]; workgroupBarrier();\ny[i] = a[30u - 2u * t];", "error", "a[2u * t]", (16,), 16),
    "a local array": ("var r: array<f32, 4>;\nr[t] = 1.0;", "error", "r[t]", (4,), 24),
    "a row, within the whole": ("var r: array<array<f32, 2>, 9>;\nr[0][t % 3u] = 1.0;", "error", "r[0][t % 3u]", (2,), 10),
    "a vector": ("let v = vec2(x[i], 1.0);\ny[i] = v[t % 3u];", "error", "v[t % 3u]", (2,), 10),
    "one guard for a read and a write": ("let v = x[i + 3u];\ny[i + 3u] = v;", "error", "y[i + 3u]", (32,), 3),
    "a read that select drops": ("y[i] = select(0.0, x[i + 1u], i < 31u);", "warning", "x[i + 1u]", (32,), 1),
    "a read that is masked": ("y[i] = x[i + 1u] * f32(i < 31u);", "warning", "x[i + 1u]", (32,), 1),
    "a masked read that a large value would overflow": ("y[i] = exp(x[i + 1u]) * f32(i < 31u);", "warning", "x[i + 1u]", (32,), 1),
    "a read that makes a NaN of real elements": ("y[i] = sqrt(-x[i + 1u] * x[i + 1u] * f32(i == 31u));", "error", "x[i + 1u]", (32,), 1),
    "a part of a tile that nothing uses": (
        "a[t] = x[i + 1u];\nworkgroupBarrier();\ny[i] = a[t / 2u];", "warning", "x[i + 1u]", (32,), 1,
    ),
}  # fmt: skip


@pytest.mark.parametrize(("body", "severity", "place", "index", "count"), STRAYS.values(), ids=STRAYS)
def test_a_stray_index_is_an_error_if_it_can_change_what_is_stored(project, body, severity, place, index, count):
    result = simulated(project, body, head=TILE)
    assert found(result) == [(severity, "out-of-bounds", place)]
    assert (result.faults[0].index, result.faults[0].count) == (index, count)


def test_a_store_among_atomics_depends_on_the_order(project):
    body = "if i == 0u { atomicStore(&y[0], 0u); }\natomicAdd(&y[0], x[i]);"
    result = simulated(project, body, "[x.sum()]", kind="u32", y="atomic<u32>", out=[1])
    assert found(result) == [("error", "order-dependent", "atomicStore(&y[0], 0u)")]
    assert pointed_at(result.faults[0].notes[0].location) == "atomicAdd(&y[0], x[i])"


def test_so_does_a_load_with_no_barrier_before_it(project):
    body = "atomicAdd(&c, x[i]);\nif t == 0u { y[g] = atomicLoad(&c); }"
    result = simulated(project, body, "x.reshape(2, 16).sum(1)", head=COUNTER, kind="u32", out=[2])
    assert found(result) == [("error", "order-dependent", "atomicAdd(&c, x[i])")]
    assert result.faults[0].remedy == "put a workgroupBarrier() between them"


def test_neighbours_in_the_middle_of_a_workgroup_are_parted_too(project):
    body = "if t / 2u == 1u { atomicAdd(&c, 1u); }\ny[i] = select(0u, atomicLoad(&c), t / 2u == 1u);"
    result = simulated(project, body, "2 * (np.arange(32) % 16 // 2 == 1)", head=COUNTER, kind="u32")
    assert found(result) == [("error", "order-dependent", "atomicAdd(&c, 1u)")]
    assert "(2 of 32 elements of y wrong)" in result.faults[0].message


def test_a_load_and_then_a_store_is_named_though_every_order_is_wrong(project):
    body = "atomicStore(&y[0], atomicLoad(&y[0]) + x[i]);"
    result = simulated(project, body, "[x.sum()]", kind="u32", y="atomic<u32>", out=[1], y_keys=', init = "zeros"')
    assert found(result) == [("error", "order-dependent", "atomicLoad(&y[0])")]
    assert "atomicAdd" in result.faults[0].remedy


def test_a_write_that_strays_only_in_another_order_is_found(project):
    result = simulated(
        project,
        "y[i] = x[i];\nlet turn = atomicAdd(&s[0], 1u);\nif turn > i + 20u { y[turn + 32u] = 0u; }",
        "x",
        **ATOMICS,
    )
    assert found(result) == [("error", "out-of-bounds", "y[turn + 32u]")]
    assert result.faults[0].message.startswith("when the last invocations run ahead, ")


def test_a_compaction_is_an_error_only_if_its_order_is_checked(project):
    body = "y[atomicAdd(&s[0], 1u)] = x[i];"
    assert found(simulated(project, body, "x", **ATOMICS)) == [("error", "order-dependent", "atomicAdd(&s[0], 1u)")]
    assert found(simulated(project, body, **ATOMICS)) == []
    last = simulated(project, "atomicExchange(&y[0], i);", kind="u32", y="atomic<u32>", out=[1])
    assert found(last) == [("warning", "order-dependent", "atomicExchange(&y[0], i)")]


UNDEFINED = {
    "a negative base": ("y[i] = pow(x[i], 2.0);", "x**2", "error", "pow(x[i], 2.0)"),
    "an overflow": ("let e = exp(x[i] + 100.0);\ny[i] = e / (e + 1.0);", "x * 0 + 1", "error", "exp(x[i] + 100.0)"),
    "a NaN that max hides": ("y[i] = max(pow(x[i], 2.0), 0.0);", "x**2", "error", "pow(x[i], 2.0)"),
    "edges that meet": ("y[i] = smoothstep(x[i], x[i], 9.0);", "x * 0 + 1", "error", "smoothstep(x[i], x[i], 9.0)"),
    "the angle of the origin": ("y[i] = atan2(s[i], s[i]);", "x * 0", "error", "atan2(s[i], s[i])"),
    "too large an exponent": ("y[i] = ldexp(s[i], i32(i) + 98);", "x * 0", "error", "ldexp(s[i], i32(i) + 98)"),
    "bounds that cross": ("y[i] = clamp(2.0, s[i] + 3.0, 1.0);", "x * 0 + 1", "error", "clamp(2.0, s[i] + 3.0, 1.0)"),
    "crossed bounds that are masked": ("y[i] = clamp(2.0, s[i] + 3.0, 1.0) * s[i];", "x * 0", "warning", "clamp(2.0, s[i] + 3.0, 1.0)"),
    "a result that is dropped": ("y[i] = select(0.0, sqrt(x[i]), x[i] > 0.0);", "np.sqrt(x.clip(0))", "warning", "sqrt(x[i])"),
    "an overflow that does no harm": ("y[i] = 1.0 / exp(x[i] + 200.0);", "x * 0", "warning", "exp(x[i] + 200.0)"),
    "a reference with no value either": ("y[i] = log(x[i]);", "np.log(x)", "warning", "log(x[i])"),
    "an integer divided by zero": ("y[i] = f32(i / t);", None, "warning", "i / t"),
}  # fmt: skip


@pytest.mark.parametrize(("body", "want", "severity", "place"), UNDEFINED.values(), ids=UNDEFINED)
def test_an_undefined_result_is_an_error_if_it_spoils_an_output(project, body, want, severity, place):
    assert found(simulated(project, body, want)) == [(severity, "undefined-result", place)]


def test_only_the_undefined_result_that_reaches_an_output_is_an_error(project):
    result = simulated(project, "s[i] = sqrt(x[i]);\ny[i] = pow(x[i], 2.0);", "x**2")
    assert found(result) == [
        ("error", "undefined-result", "pow(x[i], 2.0)"),
        ("warning", "undefined-result", "sqrt(x[i])"),
    ]


def test_a_fixed_subgroup_size_is_an_error_under_hard(project):
    body = "let sum = subgroupAdd(x[i]);\nif t % 32u == 0u { y[i / 32u] = sum; }"
    manifest = write(project, body, "x.reshape(4, 32).sum(1)", size=64, out=[4])
    plain = checked(manifest, adapter="simulator")
    assert (found(plain), plain.check.status) == ([("warning", "subgroup-size", "subgroupAdd(x[i])")], "pass")
    assert "passes with subgroups of 32 invocations, and fails with 8, 16 or 64" in plain.faults[0].message
    assert checked(manifest, adapter="simulator", hard=True).outcome == "fail (subgroup-size)"


@pytest.mark.parametrize(("index", "place"), [("t / 8u", None), ("t / size", "m[t / size]"), ("0u", "m[0u]")])
def test_a_stray_or_a_race_at_another_subgroup_size_needs_no_wrong_output(project, index, place):
    length = 2 if "size" in index else 4
    body = f"let size = subgroupAdd(1u);\nif t % size == 0u {{ m[{index}] = x[i]; }}"
    result = simulated(project, body, head=f"var<workgroup> m: array<f32, {length}>;", size=32)
    assert found(result) == ([("warning", "subgroup-size", place)] if place else [])
    assert all(fault.message.startswith("with subgroups of 8 invocations, ") for fault in result.faults)


def test_a_read_of_storage_that_nothing_wrote_is_a_warning(project):
    body = "if t < 12u { s[i] = x[i]; }\nstorageBarrier();\ny[i] = s[i ^ 1u];"
    result = simulated(project, body, s_keys="")
    assert found(result) == [("warning", "uninitialised", "s[i ^ 1u]")]
    assert (result.faults[0].index, result.faults[0].count) == ((13,), 8)
    manifest = write(project, body, s_keys="")
    manifest.write_text(manifest.read_text().replace("stages = [", 'stages = [{ clear = "s" }, '))
    assert checked(manifest, adapter="simulator").faults == ()


def test_a_load_of_a_partly_written_struct_names_the_member_that_is_not(project):
    body = "s[i].a = x[i];\nlet pair = s[i];\ny[i] = pair.b;"
    (fault,) = simulated(project, body, head="struct Pair { a: f32, b: f32 }", s="Pair", s_keys="").faults
    assert "reads s[0].b, in a load of a value that is only partly written" in fault.message


def test_the_first_of_many_is_not_said_to_be_the_one_that_matters(project):
    (stray,) = simulated(project, "y[i] = select(0.0, x[i + 2u], i == 31u);").faults
    assert stray.index == (32,)
    assert "at least one such value" in stray.message
    (odd,) = simulated(project, "y[i] = select(0.0, sqrt(s[i] - 1.0), i == 31u);", "x * 0").faults
    assert "at least one such result reaches y[31]" in odd.message


def test_a_barrier_after_an_early_return_is_divergent(project):
    body = "if i >= 27u { return; }\na[t] = x[i];\nworkgroupBarrier();\ny[i] = a[0];"
    result = simulated(project, body, head=TILE)
    assert found(result) == [("error", "divergent-barrier", "workgroupBarrier()")]
    assert (result.faults[0].invocation.id, result.faults[0].count) == ((27, 0, 0), 1)


def test_allow_and_a_bare_file_make_warnings(project):
    allowed = simulated(project, "s[0] += x[i];\ny[i + 1u] = 1.0;", more='allow = ["race"]')
    assert [fault[:2] for fault in found(allowed)] == [("error", "out-of-bounds"), ("warning", "race")]
    bare = checked(project.folder / "k.wgsl")
    assert bare.faults
    assert (bare.error_faults, bare.check.status) == ((), "unchecked")


@pytest.mark.parametrize(
    ("body", "want", "code"),
    [
        ("y[i] = pow(x[i], 2.0);", "x**2", "undefined-result"),
        ("y[i] = f32(atomicAdd(&c, 1u));", "np.arange(32) % 16", "order-dependent"),
        ("y[i] = f32(subgroupAdd(1u));", "x * 0 + 16", "subgroup-size"),
    ],
)
def test_an_allowed_fault_hides_no_other(project, body, want, code):
    result = simulated(project, f"s[0] = x[i];\n{body}", want, head=COUNTER, more='allow = ["race"]')
    assert {fault.code for fault in result.faults} == {"race", code}


def test_a_fault_in_an_included_file_is_named_with_that_file(project):
    project.write("lib.wgsl", "fn put(i: u32) { y[i] = x[i + 1u]; }")
    assert simulated(project, "put(i);", head='#include "lib.wgsl"').message == "out-of-bounds at lib.wgsl:1"
    assert simulated(project, "y[i] = x[i + 1u];").message == "out-of-bounds at line 8"
