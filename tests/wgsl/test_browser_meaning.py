import pytest

import gpuprof
from gpuprof.api.options import Request
from gpuprof.report.records import Settings
from gpuprof.wgsl.passes import rewrites
from gpuprof.wgsl.semantics.uniformity import uniformity_warnings
from tests.helpers import KERNELS, Y_U32, assert_passes, checked

HEAD = f"""{Y_U32}
@group(0) @binding(1) var<uniform> u: u32;
var<workgroup> w: u32;
fn sync() {{ workgroupBarrier(); }}
fn sync_if(c: bool) {{ if c {{ workgroupBarrier(); }} }}
fn same(a: u32) -> u32 {{ return a; }}
fn store(p: ptr<function, u32>, a: u32) {{ *p = a; }}
@compute @workgroup_size(64)
fn main(@builtin(local_invocation_index) i: u32, @builtin(workgroup_id) g: vec3u)"""


@pytest.mark.parametrize(
    ("body", "diverges"),
    [
        ("if i == 0u { workgroupBarrier(); }", True),
        ("if i == 0u { } else { storageBarrier(); }", True),
        ("if i > 3u { return; } workgroupBarrier();", True),
        ("if i == 0u { sync(); }", True),
        ("sync_if(i == 0u);", True),
        ("if same(i) == 0u { sync(); }", True),
        ("for (var k = i; k < 9u; k++) { sync(); }", True),
        ("loop { sync(); if i == 0u { break; } }", True),
        ("var a = 0u; loop { if a > 3u { break; } sync(); a += i; }", True),
        ("var a = 0u; if i == 0u { a = 1u; } if a == 1u { sync(); }", True),
        ("var a = 0u; store(&a, i); if a == 1u { sync(); }", True),
        ("switch i { case 0u: { sync(); } default: { } }", True),
        ("if w == 0u { sync(); }", True),
        ("if y[0] == 0u { sync(); }", True),
        ("if i == 0u { y[0] = 1u; } sync();", False),
        ("if g.x > u { return; } sync();", False),
        ("sync_if(same(u) == 0u);", False),
        ("for (var k = 0u; k < arrayLength(&y); k++) { if i == k { y[k] = i; } sync(); }", False),
        ("for (var k = i; k < 9u; k++) { if k == 3u { break; } } for (var k = 0u; k < 9u; k++) { sync(); }", False),
        ("if workgroupUniformLoad(&w) == 0u { sync(); }", False),
        ("switch i { case 0u: { break; } default: { } } sync();", False),
    ],
)
def test_barriers_in_non_uniform_control_flow_are_found(project, body, diverges):
    assert bool(uniformity_warnings(project.shader(f"{HEAD} {{ {body} }}").reflection)) == diverges


def test_the_warning_is_on_the_barriers_line():
    (warning,) = checked(KERNELS / "divergent_barrier.toml").diagnostics
    assert (warning.severity, warning.location.line, warning.location.column) == ("warning", 8, 9)


@pytest.mark.parametrize(
    ("name", "rewrite"), [("workgroup_zero", "zero-workgroup-memory"), ("loop_var_zero", "zero-loop-variables")]
)
def test_memory_starts_at_zero_as_in_a_browser(name, rewrite, adapter):
    (result,) = assert_passes(KERNELS / f"{name}.toml")
    assert result.rewrites == (rewrite,)
    without = checked(KERNELS / f"{name}.toml", rewrites=False)
    assert without.rewrites == ()
    # A GPU's driver may zero workgroup memory itself.
    if adapter.software or rewrite != "zero-workgroup-memory":
        assert without.check.status == "fail"


def test_workgroup_memory_of_every_kind_is_zeroed(project, adapter):
    wgsl = f"""{Y_U32}
        override N = 3u;
        struct S {{ a: array<atomic<u32>, 2>, b: vec2u }}
        struct Ids {{ @builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) index: u32 }}
        var<workgroup> s: array<S, 2>;
        var<workgroup> grid: array<array<u32, 7>, 9>;
        var<workgroup> sized: array<u32, N>;
        @compute @workgroup_size(2) fn main(ids: Ids) {{
            if ids.index == 0u {{
                y[ids.group.x] = atomicAdd(&s[1].a[1], 1u) + s[1].b.y + grid[8][6] + grid[3][0] + sized[2];
                s[1].b.y = 1u; grid[8][6] = 1u; grid[3][0] = 1u; sized[2] = 1u;
            }}
        }}"""
    kernel = project.expecting(wgsl, [0] * 64)
    project.write("k.toml", kernel.read_text().replace("workgroups = [1]", "workgroups = [64]"))
    assert_passes(kernel)
    if adapter.software:
        assert checked(kernel, rewrites=False).check.status == "fail"


def test_memory_that_is_plainly_written_first_is_left_alone(project):
    racing = (KERNELS / "missing_barrier.wgsl").read_text()
    mended = racing.replace("    y[i] =", "    workgroupBarrier();\n    y[i] =")
    notes = [
        tuple(each.name for each in project.shader(text).changes_by(rewrites.FOR_WGPU)[1]) for text in (mended, racing)
    ]
    assert notes == [(), ("zero-workgroup-memory",)]


def test_subgroups_are_written_as_for_a_browser(project):
    main = "@compute @workgroup_size(4) fn main() { let n = subgroupAdd(u32(subgroupElect())); y[0] = n; }"
    (result,) = assert_passes(project.expecting(f"enable subgroups;\n{Y_U32}{main}", [1]))
    assert result.diagnostics == ()


@pytest.mark.parametrize(
    ("head", "value", "refused"), [("enable subgroups;", "true", "subgroups"), ("", "subgroupElect()", "subgroupElect")]
)
def test_wgpu_refuses_them_without_their_rewrites(project, head, value, refused):
    main = f"@compute @workgroup_size(4) fn main() {{ y[0] = subgroupMax(u32({value})); }}"
    kernel = project.expecting(f"{head}\n{Y_U32}{main}", [1])
    assert_passes(kernel)
    with pytest.raises(gpuprof.Error, match=refused):
        gpuprof.check(kernel, rewrites=False)


def test_a_nested_struct_is_misplaced_without_its_rewrite(project, bench, monkeypatch):
    wgsl = """
        struct Inner { @align(16) a: u32 }
        struct Outer { first: u32, inner: Inner }
        @group(0) @binding(0) var<storage, read_write> y: Outer;
        @compute @workgroup_size(1) fn main() { y.first = 1u; y.inner.a = 2u; }"""
    manifest = """
        source = "k.wgsl"
        stages = [{ entry = "main", workgroups = [1] }]
        buffers.y = { output = true, expected = { first = 1, inner = { a = 2 } } }"""
    (case,) = Request.of("check", project.kernel(wgsl, manifest), {}).cases()
    assert bench.prepare(None, case, Settings(), None, False).result.check.status == "pass"
    monkeypatch.setattr(rewrites, "FOR_WGPU", rewrites.FOR_WGPU[1:])
    assert bench.prepare(None, case, Settings(), None, False).result.check.status == "fail"


def test_what_a_browser_may_refuse_is_a_warning(project):
    wgsl = f"{Y_U32}var<push_constant> k: u32;\n@compute @workgroup_size(512) fn main() {{ y[0] = k; }}"
    (result,) = assert_passes(project.expecting(wgsl, [7], "args.k = 7"))
    found = {d.location.line: d.message for d in result.diagnostics}
    assert "immediates" in found[2]
    assert "default limit of 256" in found[3]


@pytest.mark.parametrize(
    ("line", "column", "message"),
    [
        (
            "let é = 1u; y[0] = nothing;",
            24,
            "`nothing` is not declared; if the host supplies it, give it with --set nothing=",
        ),
        ("let b = 1.0f; y[0] = y[1] + b;", 26, "`+` cannot take u32 and f32"),
        ("let a = {{N}}; y[0] = 1.0f;", 20, "cannot convert"),
        ("y[0] = 1u", 13, "expected `;`"),
    ],
)
def test_compiler_errors_are_plain_and_in_the_users_own_file(project, line, column, message):
    project.write("lib.wgsl", f"#define UNUSED 1\n{Y_U32}fn f() {{\n    {line}\n}}")
    kernel = project.expecting(
        '// first\n#include "lib.wgsl"\n@compute @workgroup_size(1) fn main() { f(); }', [1], "params.N = 123456789"
    )
    with pytest.raises(gpuprof.Error) as raised:
        gpuprof.check(kernel)
    diagnostic = raised.value.diagnostic
    assert message in diagnostic.message
    assert not any(jargon in diagnostic.message for jargon in ("Expression [", "Scalar", "naga"))
    assert (diagnostic.location.path, diagnostic.location.line, diagnostic.location.column) == (
        str(project.folder / "lib.wgsl"),
        4,
        column,
    )


def test_a_slip_of_syntax_is_not_reported_as_a_missing_entry_point(project):
    with pytest.raises(gpuprof.Error, match=r"k\.wgsl:2:.*expected"):
        gpuprof.check(project.expecting(Y_U32 + "@compute @workgroup_size(1) fun main() { }", [1]))
