import pytest

from gpuprof.api.options import Request
from gpuprof.devices.tint import Tint
from gpuprof.errors import Unsupported
from gpuprof.plan.program import Program
from gpuprof.report.adapter import Adapter
from gpuprof.wgsl.semantics.features import language_uses
from tests.helpers import Y_U32, reflect


@pytest.mark.parametrize(
    ("text", "features"),
    [
        ("fn f() -> f32 { let f64 = 2.0; return f64; }", []),
        ("fn f(u64: u32) -> u32 { return u64; }", []),
        ("struct S { i64: f32 } fn f(s: S) -> f32 { return s.i64; }", []),
        ("struct S { a: i64 }", ["shader-int64"]),
        ("fn f(u64: u32) {} fn g() { let a = u64(1); }", ["shader-int64"]),
        ("var<private> a: array<f64, 2>;", ["shader-f64"]),
        ("fn f() { let a = 3lu; let b = 1.5lf; }", ["shader-int64", "shader-f64"]),
    ],
)
def test_a_wide_type_needs_its_feature_and_a_users_own_name_does_not(project, text, features):
    assert list(project.shader(text).features) == features


@pytest.mark.parametrize(("kind", "tier"), [("r8unorm, write", 1), ("rgba8unorm, read_write", 2)])
def test_a_storage_format_outside_the_core_names_its_feature(project, kind, tier):
    wgsl = f"""{Y_U32}@group(0) @binding(1) var picture: texture_storage_2d<{kind}>;
        @compute @workgroup_size(1) fn main() {{ textureStore(picture, vec2u(), vec4f()); y[0] = 1; }}"""
    (case,) = Request.of("check", project.write("k.wgsl", wgsl), {}).cases()

    def plan(*features):
        return case.strategy.plan(
            Program(case.configuration, Adapter("gpu", features=features), Tint().target(True)).read()
        )

    with pytest.raises(Unsupported, match=rf"k\.wgsl:2:\d+: this needs the feature texture-formats-tier{tier}"):
        plan()
    assert plan(f"texture-formats-tier{tier}").plan.dispatches


@pytest.mark.parametrize(
    ("target", "is_swizzle"), [("v.xy", True), ("s.xy", False), ("p.xy", True), ("v.zy.x", True), ("v.x", False)]
)
def test_assigning_to_a_swizzle_is_told_from_a_member_of_that_name(target, is_swizzle):
    text = f"struct S {{ xy: vec2f }} fn f() {{ var s = S(); var v = vec3f(); let p = &v; {target} *= 2; }}"
    assert ("swizzle_assignment" in language_uses(reflect(text))) == is_swizzle
