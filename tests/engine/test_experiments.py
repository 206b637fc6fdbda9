import pytest

import gpuprof
from gpuprof.report.report import Report
from tests.counted import about_lines, explained, line, write
from tests.helpers import read_csv

LARGE = {"groups": 256, "x": 2**17, "y": 2**17}
TILE = "var<workgroup> tile: array<array<f32, 32>, 64>;"
HEAVY = "fn heavy(v: f32) -> f32 { return ((((v * v + 1.0) * v + 2.0) * v + 3.0) * v + 4.0) * v * v * v * v * v; }"
# The experiment, the text of its line, and the kernel.
KERNELS = {
    "a stride": ("coalesced", "y[", {"body": "y[i % 128u * 128u + i / 128u] = x[i];"}),
    "a gather": ("coalesced", "x[", {"body": "y[i] = x[i32((i * i * 2654435761u) >> 15u)];"}),
    "through a pointer": ("coalesced", "(*p)", {"body": "let p = &x;\ny[i] = (*p)[8u * i];"}),
    "through a macro": (
        "coalesced",
        "AT(i",
        {"body": "y[i] = AT(i, t / 64u);", "head": "#define AT(r, c) x[(r) * 8u + (c)]"},
    ),
    "through a pointer to the element": ("coalesced", "*q", {"body": "let q = &x[8u * i];\ny[i] = *q;"}),
    "a division in place": ("no-special-ops", "/=", {"body": "var v = vec4f(x[i]);\nv /= normalize(v);\ny[i] = v.x;"}),
    "scattered atomics": (
        "coalesced",
        "Add",
        {"body": "atomicAdd(&y[8u * i], u32(abs(x[i])));", "types": ("f32", "atomic<u32>")},
    ),
    "an integer division": ("no-special-ops", "%", {"body": "y[i] = f32(u32(abs(x[i])) % (t + 1u));"}),
    "a column": ("no-bank-conflict", "] = x", {"body": "tile[t][3] = x[i];\ny[i] = tile[t][3];", "head": TILE}),
    "storage atomics": (
        "spread-atomics",
        "Add",
        {"body": "atomicAdd(&y[u32(abs(x[i]))], 1);", "types": ("f32", "atomic<i32>")},
    ),
    "one shared counter": (
        "spread-atomics",
        "Add",
        {
            "body": "atomicAdd(&n, u32(abs(x[i]))); atomicMax(&m, i32(t));\nworkgroupBarrier();\ny[i] = f32(atomicLoad(&n));",
            "head": "var<workgroup> n: atomic<u32>; var<workgroup> m: atomic<i32>;",
        },
    ),
    "a load": ("cached", "x[", {"body": "let v = x[i];\ny[i] = v;"}),
    "a store": ("no-store", "y[", {"body": "let v = x[i];\ny[i] += v * v;"}),
    "a store of vectors": (
        "no-store",
        "y[",
        {"body": "y[i] = vec4(x[i]);", "types": ("f32", "vec4f"), "y": "16384, 4"},
    ),
    "a barrier": ("no-barrier", "Barrier", {"body": "let v = x[i];\nworkgroupBarrier();\ny[i] = v;"}),
    "a loop": (
        "no-loop",
        "while",
        {"body": "var v = x[i];\nvar k = 0;\nwhile k < 40 { v = v * v + 0.1; k++; }\ny[i] = v;"},
    ),
    "a function": ("no-function", "fn heavy", {"body": "y[i] = heavy(heavy(x[i]));", "head": HEAVY}),
    "costly builtins": ("no-special-ops", "sin", {"body": "let v = x[i];\ny[i] = sin(v) / pow(2.0, v);"}),
}


def experiment(result, kind, text):
    (found,) = [e for e in result.experiments if e.kind == kind and not e.is_joint and text in e.places[0].text]
    return found


def assert_measured(project, name, **options):
    kind, text, kernel = KERNELS[name]
    result = explained(write(project, **{**LARGE, **kernel}), **options)
    found = experiment(result, kind, text)
    assert not found.dropped
    assert found.speedup.low <= found.speedup.value <= found.speedup.high
    assert result.check.runnable


@pytest.mark.parametrize("name", KERNELS)
def test_each_cost_can_be_taken_out_and_timed(project, name):
    assert_measured(project, name)


@pytest.mark.new_driver
@pytest.mark.parametrize("name", KERNELS)
def test_and_so_it_can_under_dawn(project, name):
    assert_measured(project, name, adapter="dawn")


def test_an_each_stage_has_experiments_too(project):
    wgsl = """
        @group(0) @binding(0) var<storage, read_write> y: array<atomic<u32>>;
        fn tick(i: u32, step: u32) { atomicAdd(&y[i % 2u], step); }"""
    manifest = """
        source = "k.wgsl"
        steps = 3
        stages = [{ each = "tick", over = 5000 }]
        buffers.y = { shape = [2], output = true, init = "zeros", expected = [7500, 7500] }"""
    result = explained(project.kernel(wgsl, manifest))
    assert experiment(result, "spread-atomics", "atomicAdd").speedup
    assert result.check.passed


@pytest.mark.parametrize(
    ("body", "kind", "text", "reason"),
    [
        (
            "let n = x[8u * i];\nvar k = 0.0;\nwhile k < min(n, 9.0) { k += 1.0; }\ny[i] = k;",
            "coalesced",
            "let n",
            "so it could hang",
        ),
        (
            "var v = x[i];\nfor (var k = 0; k < 60; k++) { v = abs(v) + 1.0; }\nif v > 50.0 { y[i] = v; }",
            "no-loop",
            "for (",
            "the counts show that it changes other work, at line 9",
        ),
        (
            "tile[0][t % 32u] = 1.0;\nworkgroupBarrier();\nif tile[0][0] > 0.0 { y[i] = x[i]; }",
            "no-barrier",
            "Barrier",
            "what it guards decides a branch or an address",
        ),
    ],
)
def test_one_that_could_hang_or_that_changes_other_work_is_dropped(project, body, kind, text, reason):
    found = experiment(explained(write(project, body, TILE, **LARGE)), kind, text)
    assert found.speedup is None
    assert reason in found.dropped


def test_wrong_values_are_followed_into_a_later_stages_loop(project):
    wgsl = """
        @group(0) @binding(0) var<storage, read_write> lengths: array<u32>;
        @group(0) @binding(1) var<storage, read_write> y: array<u32>;
        fn put(p: ptr<function, u32>, i: u32) { *p = lengths[i]; }
        @compute @workgroup_size(64) fn first(@builtin(global_invocation_id) id: vec3u) {
            lengths[id.x % 64u * 64u + id.x / 64u] = 2u;
        }
        @compute @workgroup_size(64) fn second(@builtin(global_invocation_id) id: vec3u) {
            var left = 0u;
            put(&left, id.x);
            loop { y[id.x] = left; left--; if left == 0u { break; } }
        }"""
    manifest = """
        source = "k.wgsl"
        stages = [{ entry = "first", workgroups = [64] }, { entry = "second", workgroups = [64] }]
        buffers.lengths = { shape = [4096] }
        buffers.y = { shape = [4096], output = true }"""
    result = explained(project.kernel(wgsl, manifest))
    assert ["could hang" in experiment(result, kind, "= 2u").dropped for kind in ("coalesced", "no-store")] == [
        True
    ] * 2


def test_a_member_of_a_large_struct_is_told_to_leave_it(project):
    head = "struct Body { mass: f32, rest: array<f32, 7> }"
    result = explained(write(project, "y[i] = x[i].mass;", head, groups=64, types=("Body", "f32")))
    assert "4 bytes of each 32" in experiment(result, "coalesced", "mass").dropped
    assert (result.findings[0].code, "array of its own" in result.findings[0].remedy) == ("uncoalesced", True)


def test_the_lessons_name_their_slow_lines_and_their_mended_twins_are_left_alone(tmp_path):
    report = gpuprof.explain(["transpose", "histogram"], time=0.005, sanitize=False)
    wastes = {"uncoalesced", "bank-conflict", "contended-atomics", "divergent"}
    found = {
        r.variant: [(code, "Slow" in text) for code, text in about_lines(r) if code in wastes] for r in report.results
    }
    if report.results[0].adapter.software:
        assert found == {
            "plain": [("uncoalesced", True)],
            "tiled": [("bank-conflict", True)],
            "padded": [],
            "global": [("contended-atomics", True)],
            "workgroup": [],
        }
    # Experiments share their case's buffers, and must leave it right.
    assert [(r.variant, r.outcome) for r in report.results] == [(variant, "pass") for variant in found]
    report.to_json(tmp_path / "r.json")
    assert Report.from_json(tmp_path / "r.json") == report
    assert gpuprof.compare(report, report, counts=True).passed


def test_a_bank_conflict_is_found_at_both_its_lines_from_the_command_line(project):
    body = """
        for (var k = 0u; k < 32u; k++) { tile[t][k] = x[k * 64u + t]; }
        workgroupBarrier();
        for (var k = 0u; k < 32u; k++) { y[k * 64u + t] = tile[63u - t][31u - k]; }"""
    done = project.cli(
        "explain", write(project, body, TILE), "--time", 0.005, "--lines", "l.csv", "--experiments", "e.csv"
    )
    assert done.returncode == 0
    assert "At line 8, the store to tile needs 32 times the ideal wavefronts" in done.stdout
    assert "measured with that cost removed" in done.stdout
    rows = [row for row in read_csv(project.folder / "l.csv") if int(row["wavefronts"])]
    assert [(r["line"], r["wavefronts"], r["ideal_wavefronts"], r["estimated"]) for r in rows] == [
        ("8", "2048", "64", "0"),
        ("10", "2048", "64", "0"),
    ]
    tried = {(row["line"], row["experiment"]) for row in read_csv(project.folder / "e.csv") if float(row["speedup"])}
    assert tried >= {("8", "no-bank-conflict"), ("10", "no-bank-conflict"), ("8", "no-bank-conflict-together")}


def test_run_names_a_line_from_counts_alone_and_gives_a_bare_file_its_rates(project):
    write(project, "y[i] = 2.0 * x[i * 32u % arrayLength(&x)];")
    (result,) = gpuprof.run(project.folder / "k.wgsl", time=0.005).results
    assert (result.findings[0].code, result.findings[0].speedup, result.experiments) == ("uncoalesced", None, ())
    assert (result.work.counted, result.work.flops) == (("bytes", "flops"), result.counts.total.flops)
    assert result.gb_per_s == pytest.approx(result.counts.distinct_bytes / result.time_us / 1e3)
    (plain,) = gpuprof.run(project.folder / "k.wgsl", time=0.005, sanitize=False).results
    assert (plain.counts, plain.gb_per_s) == (None, None)


@pytest.mark.parametrize(
    ("body", "code", "text"),
    [
        (
            "var v = x[i];\nif t % 4u == 0u {\nfor (var k = 0; k < 50; k++) { v = v * v + 1.0; }\n}\ny[i] = v;",
            "divergent",
            "if t",
        ),
        (
            "var v = x[i];\nfor (var k = 0u; k < t % 32u * 4u; k++) {\nv = v * v + 1.0;\n}\ny[i] = v;",
            "divergent",
            "for (",
        ),
        (
            "var v = 0.0;\nfor (var k = 0u; k < 64u; k++) {\nv += x[t + 64u * k];\n}\ny[i] = v;",
            "repeated-loads",
            "v +=",
        ),
        ("var v = x[i];\nif i < 2048u {\nfor (var k = 0; k < 50; k++) { v = v * v + 1.0; }\n}\ny[i] = v;", None, ""),
        (
            "var v = x[i];\nfor (var k = 0u; k < 40u; k++) {\nif (t + k) % 4u != 0u { continue; }\nv = pow(v, v) * sin(v) + v * v;\n}\ny[i] = v;",
            "divergent",
            "v = pow",
        ),
        ("y[i] = x[t];", None, ""),
        ("y[i] = x[(i + 1u) % 4096u] + x[i];", None, ""),
    ],
)
def test_with_no_device_it_has_counts_and_their_findings(project, body, code, text):
    result = explained(write(project, body, groups=64), adapter="simulator")
    assert [(each, found.startswith(text)) for each, found in about_lines(result)] == ([(code, True)] if code else [])
    assert (result.time_us, result.experiments) == (None, ())


def test_a_narrow_workgroup_is_not_told_that_it_repeats_its_loads(project):
    result = explained(write(project, "y[i] = 2.0 * x[i];", groups=4096, size=1), adapter="simulator")
    assert [finding.code for finding in result.findings] == ["idle-lanes"]


def test_a_stated_amount_that_is_far_from_the_counts_is_pointed_out(project):
    result = explained(write(project, "y[i] = 2.0 * x[i];", more="bytes = 5000\nflops = 60"), adapter="simulator")
    (finding,) = result.findings
    assert (finding.code, result.work.moved_bytes, result.work.counted) == ("stated-bytes", 5000, ())
    assert "512 bytes" in finding.evidence


def test_a_wrong_kernel_is_counted_and_has_no_experiments(project):
    result = explained(project.elementwise("y[i] = 3.0 * x[i];", "2 * x"))
    assert (result.outcome, result.experiments, result.findings) == ("fail", (), ())
    assert line(result.counts, "3.0").tally.flops == 256


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"strategy": "submit-each"}, "compare strategies with run"),
        ({"onnx": True}, "no lines to explain"),
        ({"counts": False}, "explain needs counts"),
        ({"counts": "some"}, 'counts must be True, False or "all"'),
        ({"budget": -1}, "budget must be a whole number from 0"),
    ],
)
def test_options_that_cannot_apply_are_refused(options, message):
    with pytest.raises(gpuprof.Error, match=message):
        gpuprof.explain("log_abs", **options)
