import pytest

from gpuprof.errors import Error
from gpuprof.wgsl.preprocess.context import Context
from gpuprof.wgsl.preprocess.imports import link


def expand(project, text, **params):
    return " ".join(link(project.write("k.wgsl", text), Context(params))[0].text.split())


@pytest.mark.parametrize(
    ("text", "params", "expected"),
    [
        ("#define WG 64\n@workgroup_size(#WG)", {}, "@workgroup_size(64)"),
        ("#define WG 64\nconst WG = #{WG}u; const b = WG;", {}, "const WG = 64u; const b = WG;"),
        ("#define ON\n#if ON == true\nlet a = #ON;\n#endif", {}, "let a = true;"),
        ("f(\n  #n,\n  ##T##)", {"n": 1, "T": "r32uint"}, "f( 1, r32uint)"),
        ("#define JOIN(a, b, c) a##b##c\nJOIN(x, y, z)", {}, "xyz"),
        ("array<u32, ${n + n}> {{ n * 3 }} ${n / 2} ${n // 3}", {"n": 4}, "array<u32, 8> 12 2 1"),
        ("${f(a + 1)} ${f(a - 1)}", {"f_a_1": 1, "f_a_1_2": 2}, "1 2"),
        ("@workgroup_size({n}) vec{n}f return {n}u;", {"n": 4}, "@workgroup_size(4) vec4f return 4u;"),
        ("a${n}b", {"n": ""}, "ab"),
        ("fn f() {n;} fn g() { n } fn h() {{ n = 1; }}", {"n": 4}, "fn f() {n;} fn g() { n } fn h() {{ n = 1; }}"),
        ("#define BODY g();\nfn f() {BODY} if a {slip}", {}, "fn f() {g();} if a {slip}"),
        ("fn f() {{ y = {n}; }}", {"n": 4}, "fn f() { y = 4; }"),
        ("#define UNUSED ${n}\n@if(A) const a = ${n};", {}, ""),
        ("#if N == 32 && T != vec4<f32>\na\n#endif", {"N": "32u", "T": "vec4<f16>"}, "a"),
        ("#if FLAG && N > 2 || defined(M) && M > 2\na\n#endif", {}, ""),
        ("#if -7 / 2 == -3 && -7 % 2 == -1 && max(1, N) << 2 == 8\na\n#endif", {"N": 2}, "a"),
        ("#undef A\n#ifdef A\na\n#endif", {"A": True}, ""),
        ("#define T f16\n#if T == f16\na\n#endif", {}, "a"),
        ("@if(A) { const a = 1; @if(B) { const b = 1; } } @else { const c = 1; }", {"A": 2}, "const a = 1;"),
        ("@if(A) const a = 1; @else const b = 1;", {"A": 0}, "const a = 1;"),
        ("#if OP || MODE == fast\na\n#endif", {"OP": "", "MODE": ""}, ""),
        ("#if N - 5u < 4u\na\n#endif", {"N": 2}, ""),
        ("#define FIELDS a: u32\nstruct S{FIELDS}", {}, "struct S{a: u32}"),
        ("fn f(@if(A) a: u32, b: u32) { @if(!A) { let b = 1; } }", {}, "fn f( b: u32) { { let b = 1; } }"),
        ("fn f() { switch a { @if(A) case 1 { } default { } } }", {}, "fn f() { switch a { default { } } }"),
        ("@if(A) enable f16; @compute @if(N > 2) fn f() { }", {"N": 3}, "@compute fn f() { }"),
    ],
)  # fmt: skip
def test_fills_and_chooses(project, text, params, expected):
    assert expand(project, text, **params) == expected


@pytest.mark.parametrize(
    ("text", "line", "column", "message"),
    [
        ("a[{{ i }}]\n  {% for i in x %}", 2, 3, "Jinja-style template"),
        ("const a = ${1 / (n - 2)};", 1, 11, "cannot evaluate .* by zero"),
        ("const a = ${n << 99};", 1, 11, "too large"),
        ("const a = ${T * 2};", 1, 11, 'T is "f16", which is not a number'),
        ("const a = 1; #ifdef A", 1, 14, "first thing on its line"),
        ("#if 1 / (n - 2)\n#endif", 1, 1, "divides by zero"),
        ("#if n +\n#endif", 1, 1, "cannot evaluate this condition: expected a value"),
        ("#incldue a", 1, 1, "unknown directive"),
        ("const a = 1;\n@else const b = 1;", 2, 1, "follows no @if"),
        ("@if({{M}}) const a = 1;", 1, 5, "--set M=VALUE"),
        ("@if(M > 1) { const a = 1; }", 1, 1, "--set M=VALUE"),
        ("@if(constants::A) const a = 1;", 1, 5, "params alone"),
        ("#IFDEF A", 1, 1, "unknown directive"),
    ],
)
def test_refuses_at_the_place(project, text, line, column, message):
    with pytest.raises(Error, match=message) as raised:
        expand(project, text, n=2, T="f16")
    assert (raised.value.diagnostic.location.line, raised.value.diagnostic.location.column) == (line, column)


def test_all_missing_values_are_asked_for_at_once(project):
    text = """
        const a = {{A}} + ${A * B};
        #if C > D
        const b = {{ONLY_IF}};
        #elif MODE == fast
        #endif
        #if MODE == fast
        #endif
        const c = f(#E, {F}, ${this.size}, constants::G);
    """
    with pytest.raises(Error) as raised:
        expand(project, text)
    asked = [diagnostic.message.split("--set ")[1].split("=")[0] for diagnostic in raised.value.diagnostics]
    assert asked == ["A", "B", "C", "D", "MODE", "E", "F", "this_size", "G"]
