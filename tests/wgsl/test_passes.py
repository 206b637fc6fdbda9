import pytest

from gpuprof.errors import Error
from tests.helpers import Y_U32, assert_passes, reflect

MAIN = "@compute @workgroup_size(1) fn main()"


@pytest.mark.parametrize(
    ("loop", "total"),
    [
        ("for (var i = 0u; i < 4u && ON; i++) { s += 1; }", 4),
        ("for (var i = 0u; i < 4u && !ON; i++) { s += 1; }", 0),
        ("for (var i = 0u; i < 4u; i++) { switch i { case 0u: { s += 10; break; } default: { s += 1; } } }", 13),
        ("for (var i = 0u; i <= 32u; i += 16u) { if i < 32u { s += 1u << i; } }", 65537),
        ("for (var i: u32 = 16; i > 0; i >>= 1) { s += i; }", 31),
        ("for (var i = -2; i <= local; i = i + 2) { s += u32(i + 2); }", 6),
        ("for (var i = 0u; i < 3; i++) {\n#pragma unroll\nfor (var j = i; j < 3; j++) { s += j; } }", 8),
    ],
)
def test_an_unrolled_loop_does_what_the_loop_did(project, loop, total):
    wgsl = f"{Y_U32}const ON = true;\n{MAIN} {{ var s = 0u; let local = 3;\n#pragma unroll\n{loop}\ny[0] = s; }}"
    assert not project.shader(wgsl).has_loops
    assert_passes(project.expecting(wgsl, [total]))


@pytest.mark.parametrize(
    ("body", "message"), [("i++;", "cannot change its counter"), ("switch i { default { continue; } }", "`continue`")]
)
def test_a_body_that_unrolling_would_change_is_refused(project, body, message):
    with pytest.raises(Error, match=message):
        project.shader(f"fn f() {{\n#pragma unroll\nfor (var i = 0; i < 4; i++) {{ {body} }} }}")


@pytest.mark.parametrize(
    ("expression", "params", "value"),
    [
        ("SHAPE(-2)", {"SHAPE": "abs"}, 2),
        ("SHAPE(3)", {"SHAPE": ""}, 3),
        ("SHAPE(3)", {"SHAPE": "twice"}, 6),
        ("2 * SUM", {"SUM": "local + 1"}, 12),
        ("local OP 2", {"OP": "-"}, 3),
        ("vec3(PARTS).y", {"PARTS": "7, 8, 9"}, 8),
        ("i32(step(0.0, 1.0)) + step", {"step": 4}, 5),
    ],
)
def test_a_param_can_be_any_text(project, expression, params, value):
    wgsl = f"{Y_U32}fn twice(a: i32) -> i32 {{ return 2 * a; }}\n{MAIN} {{ let local = 5; y[0] = u32({expression}); }}"
    assert_passes(project.expecting(wgsl, [value]), params={name: [text] for name, text in params.items()})


def test_an_unused_subgroup_value_does_not_stop_wgpu(project):
    inputs = "@builtin(subgroup_invocation_id) lane: u32, @builtin(local_invocation_index) i: u32"
    kernel = project.expecting(f"{Y_U32}@compute @workgroup_size(2, 2) fn main({inputs}) {{ y[i] = i; }}", [0, 1, 2, 3])
    assert assert_passes(kernel)[0].rewrites == ("drop-unused-subgroup-values",)


def test_inputs_behind_an_alias_are_not_declared_twice(project):
    wgsl = f"""{Y_U32}struct In {{ @builtin(local_invocation_index) i: u32 }} alias Args = In;
        var<workgroup> s: array<u32, 2>;
        @compute @workgroup_size(2) fn main(a: Args) {{ y[a.i] = s[a.i] + 1u; }}"""
    assert assert_passes(project.expecting(wgsl, [1, 1]))[0].rewrites == ("zero-workgroup-memory",)


@pytest.mark.parametrize(
    ("body", "reads", "writes"),
    [
        ("b[id.x].v = vec2f(); b[id.x].k = 1;", False, True),
        ("b[0].v.x = 1; b[0].v.y = 1; b[0].k = 1;", False, True),
        ("b[0].k = 1;", True, True),
        ("b[0] = b[1];", True, True),
        ("b[arrayLength(&b) - 1] = S();", False, True),
        ("let p = &b[0]; *p = S();", False, True),
        ("let p = &b[0]; let k = p.k;", True, False),
        ("fill(&b[0]);", False, True),
        ("let k = peek(&b[0]);", True, False),
        ("var b = 1; b++;", False, False),
    ],
)
def test_reads_and_writes_are_followed_through_pointers_and_calls(body, reads, writes):
    reflection = reflect(f"""struct S {{ v: vec2f, k: u32 }}
        @group(0) @binding(0) var<storage, read_write> b: array<S>;
        fn fill(p: ptr<storage, S, read_write>) {{ *p = S(); }}
        fn peek(p: ptr<storage, S, read_write>) -> u32 {{ return (*p).k; }}
        fn main(id: vec3u) {{ {body} }}""")
    named = reflection.module.named
    assert reflection.accesses.access(named["main"], named["b"]) == (reads, writes)


@pytest.mark.parametrize(
    ("macro", "use", "value"),
    [("N -2", "5-N", 7), ("D(a, b) a/b", "D(8,*p)", 4), ("LAST(a, ...) array(__VA_ARGS__)[a]", "LAST(1, 5, 6)", 6)],
)
def test_a_macro_keeps_its_tokens_apart(project, macro, use, value):
    wgsl = f"{Y_U32}#define {macro}\n{MAIN} {{ var two = 2; let p = &two; y[0] = u32({use}); /* */ }}"
    assert_passes(project.expecting(wgsl, [value]))


def test_a_param_or_an_import_that_could_mean_two_things_is_a_warning(project):
    for name, number in (("a", 1), ("b", 2)):
        project.write(
            f"{name}.wgsl", f"#define_import_path lib\nconst N = 0u; fn f() -> u32 {{ return N + {number}; }}"
        )
    wgsl = f"#import lib::f\n{Y_U32}const N = 0u;\n{MAIN} {{ y[0] = f() + N; }}"
    (result,) = assert_passes(project.expecting(wgsl, [7]), params={"N": 3})
    import_, param = (warning.message for warning in result.diagnostics)
    assert "b.wgsl has the same #define_import_path" in import_
    assert 'the param "N" sets this as well' in param


def test_a_manifest_may_describe_an_imported_binding_that_nothing_uses(project):
    project.write("lib.wgsl", "@group(1) @binding(0) var<uniform> u: u32; fn scale() -> u32 { return u; }")
    assert_passes(project.expecting(f"#import lib::scale\n{Y_U32}{MAIN} {{ y[0] = 1; }}", [1], "args.u = 2"))


def test_in_a_crate_the_module_beside_the_kernel_wins_with_a_warning(project):
    project.write("Cargo.toml", "")
    project.write("src/m.wgsl", "const N = 9u;")
    project.write("src/gpu/m.wgsl", "const N = 3u;")
    project.write("src/gpu/k.wgsl", f"import package::m::N;\n{Y_U32}{MAIN} {{ y[0] = N; }}")
    kernel = project.expecting("", [3])
    project.write("k.toml", kernel.read_text().replace("k.wgsl", "src/gpu/k.wgsl"))
    (warning,) = assert_passes(kernel)[0].diagnostics
    assert "and not from" in warning.message
