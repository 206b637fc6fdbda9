import tomllib

import numpy as np
import pytest

import gpuprof
from gpuprof.errors import Cause
from tests.helpers import checked

X = "@group(0) @binding(0) var<storage> x: array<f32>;"
Y = "@group(0) @binding(1) var<storage, read_write> y: array<f32>;"
IDS = """@builtin(global_invocation_id) id: vec3u, @builtin(workgroup_id) group: vec3u,
    @builtin(local_invocation_index) lane: u32, @builtin(num_workgroups) groups: vec3u"""


def bare(project, fields, body, size="64", more=""):
    job = f"struct Job {{ {', '.join(f'{name}: u32' for name in fields.split())} }}"
    main = f"@compute @workgroup_size({size}) fn main({IDS}) {{ {body} }}"
    return project.write("k.wgsl", f"{X}{Y}{job} @group(0) @binding(2) var<uniform> job: Job; {more}\n{main}")


@pytest.mark.parametrize(
    ("fields", "body", "size", "stage", "lengths", "args"),
    [
        ("a stride", "if id.x >= job.a { return; } y[id.x] = x[id.x / job.stride];", "64",
         {"invocations": ["n"]}, ["n", "n"], ["n", "side"]),
        ("a", "if id.x < job.a { y[id.y * job.a + id.x] = x[0]; }", "64",
         {"invocations": ["side", "side"]}, [1, "side * side"], ["side"]),
        ("a", "let i = id.x + id.y * groups.x * 64; if i < job.a { y[i] = x[2 * i + 1]; }", "64",
         {"invocations": ["n"]}, ["2 * n", "n"], ["n"]),
        ("a b", "if id.x >= job.a { return; } var s = 0f; for (var k = 0u; k < job.b; k++) { s += x[id.x * job.b + k]; }"
         "y[id.x] = s;", "64", {"invocations": ["n"]}, ["n * side", "n"], ["n", "side"]),
        ("a", "for (var k = lane; k < job.a; k += 64) { y[group.x * job.a + k] = x[k]; }", "64",
         {"workgroups": ["n"]}, ["side", "n * side"], ["side"]),
        ("a", "for (var k = id.x; k < job.a; k += groups.x * 64) { y[k] = x[k]; }", "64",
         {"invocations": ["n"]}, ["n", "n"], ["n"]),
        ("a", "if id.x < job.a { y[id.x] = select(x[id.x], 1, id.x < 100); }", "64",
         {"invocations": ["n"]}, ["n", "n"], ["n"]),
        ("a b c num", "if id.x < job.a * job.b * job.c * job.num { y[id.x] = x[id.x]; }", "64",
         {"invocations": ["n"]}, ["n", "n"], ["side", "side", 1, 1]),
        ("a", "if lane == 0 && job.a > 0 { y[id.x >> 6] = x[id.x % 64]; }", "64",
         {"invocations": ["n"]}, ["side", "ceil_div(n, 64)"], [1]),
        ("a", "for (var k = 0u; k < 4; k++) { let i = 4 * id.x + k; if i < job.a { y[i] = x[i]; } }", "64",
         {"invocations": ["n"]}, ["4 * n", "4 * n"], ["4 * n"]),
        ("width stride", "let at = id.x * job.stride; if at < job.width { y[id.y * job.width + at] = x[0]; }", "8, 8",
         {"invocations": ["side", "side"]}, [1, "side * side"], ["side", 1]),
        ("a", "if lane == 0 && job.a > 0 { y[group.x] = x[id.x]; }", "64",
         {"invocations": ["n"]}, ["n", "ceil_div(n, 64)"], [1]),
    ],
)  # fmt: skip
def test_guesses_follow_the_code_and_fill_the_output(project, fields, body, size, stage, lengths, args):
    path = bare(project, fields, body, size)
    guessed = tomllib.loads(gpuprof.load(path).manifest)
    assert guessed["stages"] == [{"entry": "main", **stage}]
    assert [buffer["shape"][0] for buffer in guessed["buffers"].values()] == lengths
    assert list(guessed["args"]["job"].values()) == args
    result = checked(path)
    assert (result.check.status, result.check.message) == ("unchecked", "")


def test_a_bound_is_followed_through_a_call_and_a_struct(project):
    more = "struct Box { top: u32 } fn inside(i: u32, box: Box) -> bool { return i < box.top; }"
    path = bare(project, "a b", "if inside(id.x, Box(job.b)) { y[id.x] = x[id.x + job.a - 1]; }", more=more)
    assert tomllib.loads(gpuprof.load(path).manifest)["args"]["job"] == {"a": 1, "b": "n"}


def test_nested_loops_get_sizes_that_finish(project):
    loops = "".join(f"for (var {k} = 0u; {k} < arrayLength(&x); {k}++) {{" for k in "abc")
    params = gpuprof.load(bare(project, "unused", f"{loops} y[id.x] += x[a] * x[b] * x[c]; }}}}}}")).params
    assert 16 <= params["n"] <= 64


@pytest.mark.parametrize(
    ("operator", "remark"),
    [("*=", "only 1 of 65,536 elements of y changed"), ("=", "65,535 of 65,536 elements of y were never written")],
)
def test_a_run_that_changes_a_sliver_says_that_its_time_means_little(project, operator, remark):
    result = checked(
        bare(project, "wanted", f"if id.x < job.wanted {{ y[id.x] {operator} 2.0; }}"), params={"wanted": 1}
    )
    assert (result.check.cause, result.check.message) == (Cause.WROTE_LITTLE, remark)
    assert [d.message for d in result.diagnostics] == [
        f"{remark}, so its times mean little; check its uniforms and sizes"
    ]


def test_a_timeout_on_a_guess_says_that_it_was_one(project):
    body = "var s = x[id.x]; for (var k = 0u; k < job.turns; k++) { s = sin(s) + cos(s); } y[id.x] = s;"
    path = bare(project, "turns", body)
    result = checked(path, params={"turns": 2**22, "n": 2**22 - 64}, timeout=2)
    assert "guessed uniforms and sizes (n = 4194240); try --set n=2047" in result.check.message


@pytest.mark.parametrize("declaration", ["const n = 1000u;", "\n#define n 1000u\n"])
def test_a_guess_follows_the_files_own_constant_and_never_replaces_it(project, declaration):
    path = bare(project, "unused", "if id.x < n { y[id.x] = f32(n); }", more=declaration)
    assert gpuprof.load(path).params == {"guessed_n": 1000}
    assert gpuprof.load(path, params={"n": 128}).params == {"n": 128}


ROWS = "if id.x >= job.a { return; } var s = 0f; for (var k = 0u; k < job.b; k++) { s += x[id.x * job.b + k]; } y[id.x] = s;"


def test_sizes_follow_the_uniforms_and_the_data_that_are_given(project):
    path = bare(project, "a b", ROWS)
    assert checked(path, params={"a": 1000, "b": 300}).work.working_set_bytes == 4 * (1000 * 300 + 1000)
    np.save(project.folder / "x.npy", np.ones(1000, np.float32))
    given = checked(path, params={"a": 100, "b": 10}, inputs={"x": project.folder / "x.npy"})
    assert given.work.working_set_bytes == 4 * (1000 + 256)


def test_a_comparison_says_when_the_guesses_differ(project):
    old, new = (gpuprof.check(bare(project, "a b", body)) for body in (ROWS, ROWS.replace("id.x * job.b + ", "")))
    assert any("other guesses" in warning for warning in gpuprof.compare(old, new).warnings)
    assert not any("other guesses" in warning for warning in gpuprof.compare(old, old).warnings)
