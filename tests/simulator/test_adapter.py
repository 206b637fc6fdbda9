"""Whole kernels on `--adapter simulator`, and WGSL that it must refuse."""

import pytest

from benchmarks.plain import open_bench
from gpuprof.api import authoring
from gpuprof.api.options import Request
from gpuprof.kernel.catalog import builtin_names
from tests.helpers import KERNELS, Y_U32


@pytest.fixture(scope="module")
def check():
    bench = open_bench("simulator")

    def results(kernel, **options):
        request = Request.of("check", kernel, {"sanitize": False, **options})
        return [bench.prepare(None, case, request.settings, None, False).result for case in request.cases()]

    return results


def assert_all_pass(results):
    assert results
    assert [(result.title, result.message) for result in results if not result.check.passed] == []


@pytest.mark.parametrize("name", builtin_names())
def test_a_builtin_passes(check, name):
    assert_all_pass(check(name, variants="all"))


@pytest.mark.parametrize("name", authoring.template_names())
def test_a_template_passes(check, name):
    assert_all_pass(check(authoring.TEMPLATES / name / "kernel.toml"))


def test_every_strategy_passes(check):
    strategies = ["all", "persistent:workgroups=3,chunk=2", "megakernel:chunk=2"]
    assert_all_pass(check(KERNELS / "ring_shift.toml", strategies=strategies, params={"nsteps": 5}))


@pytest.mark.parametrize("name", ["every_command", "step_args"])
def test_every_kind_of_stage_passes_with_every_way_to_pass_args(check, name):
    strategies = ["single-pass:args=ring/dynamic/immediate", "multi-dispatch:chunk=2"]
    assert_all_pass(check(KERNELS / f"{name}.toml", strategies=strategies))


def test_coresident_workgroups_meet_at_a_spin_barrier(check, project):
    wgsl = f"""{Y_U32}
        @group(0) @binding(1) var<storage, read_write> arrived: atomic<u32>;
        @compute @workgroup_size(1) fn main(@builtin(workgroup_id) id: vec3u) {{
            atomicAdd(&arrived, 1u);
            while atomicLoad(&arrived) < 3 {{ }}
            y[id.x] = atomicLoad(&arrived);
        }}"""
    manifest = """
        source = "k.wgsl"
        stages = [{ entry = "main", workgroups = [3], coresident = true }]
        buffers.arrived = { init = "zeros" }
        buffers.y = { shape = [3], output = true, expected = [3, 3, 3] }"""
    assert_all_pass(check(project.kernel(wgsl, manifest)))


# What stands outside `main`, what stands in it, and some of the message.
INVALID = [
    ("", "y[0] = 1.5;", "must be u32"),
    ("", "y[0] = nothing;", "`nothing` is not declared"),
    ("", "y[0] = 1 y[0] = 2;", "expected"),
    ("", "y[0] = 1u / 0u;", "divides by zero"),
    ("", "y[0] = -1;", "does not fit"),
    ("", "break;", "`break` must be"),
    ("", "switch i { default: { continue; } }", "`continue` must be"),
    ("", "loop { break if i > 0; }", "`break if` must"),
    ("", "loop { break; continuing { return; } }", "`return` cannot"),
    ("", "loop { if i == 0 { continue; } let n = i; continuing { break if n > 0; } }", "skips the declaration"),
    ("", "switch i { case 1: { } }", "one `default`"),
    ("", "switch f32(i) { default: { } }", "needs an integer"),
    ("", "switch i { case i: { } default: { } }", "must be a constant"),
    ("", "switch i { case 1, 1: { } default: { } }", "a case for 1 already"),
    ("", "var x = 1.0; x++;", "needs an integer"),
    ("", "y[0] += vec2(i);", "cannot be assigned to u32"),
    ("", "y[0] = &y[0];", "must be u32"),
    ("", "let all = y;", "cannot be copied"),
    ("", "var a: array<u32>;", "only a storage buffer"),
    ("", "var p = &y;", "use `let`"),
    ("", "var<workgroup> w: u32;", "outside any function"),
    ("", "const n = i;", "must be a constant"),
    ("", "var a = array(1, 2); y[0] = arrayLength(&a);", "no fixed length"),
    ("", "const_assert 1 > 2;", "assertion is false"),
    ("", "let x = workgroupBarrier();", "returns nothing"),
    ("", "if &y[0] { }", "must be bool"),
    ("", "y[0] = u32;", "is not a value"),
    ("", "_ = array(&y[0], &y[1])[i];", "nothing can be made from"),
    ("", "var a: atomic<u32>; atomicAdd(&a, 1);", "can hold an atomic"),
    ("fn f(n: u32) -> u32 { if n > 0 { return 1; } }", "y[0] = f(i);", "without returning"),
    ("fn f() -> u32 { return; }", "y[0] = f();", "must return a value"),
    ("fn f() { g(); } fn g() { f(); }", "f();", "no recursion"),
    ("fn f(p: ptr<function, u32>) { }", "var x = vec2u(); f(&x);", "must be ptr<function"),
    ("@compute @workgroup_size(1) fn other(n: u32) { }", "", "needs a @builtin"),
    ("@compute @workgroup_size(1) fn other(@builtin(workgroup_id) n: u32) { }", "", "must be vec3<u32>"),
]


@pytest.mark.parametrize(("outside", "inside", "words"), INVALID)
def test_invalid_wgsl_is_an_error_at_its_line(check, project, outside, inside, words):
    main = "@compute @workgroup_size(1) fn main(@builtin(local_invocation_index) i: u32)"
    (result,) = check(project.expecting(f"{Y_U32}{outside}\n{main} {{ y[0] = 0;\n{inside}\n}}", [0]))
    assert result.check.status == "error"
    assert words in result.diagnostics[0].message
    assert result.diagnostics[0].location.line == (2 if outside and "&x" not in inside else 4)
