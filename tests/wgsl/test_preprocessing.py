import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpuprof.errors import Error
from gpuprof.wgsl.source import Edit, Source
from tests.helpers import DOUBLE, Y_U32, assert_passes


@pytest.mark.parametrize(
    ("text", "params", "words"),
    [
        ("#define N 4\nconst a = N;", {}, "const a = 4 ;"),
        ("#define N 4\nconst a = N;", {"N": 8}, "const a = 8 ;"),
        ("#define F(x, y) (x * y)\nconst a = F(F(1, 2), 3);", {}, "const a = ( ( 1 * 2 ) * 3 ) ;"),
        ("#define A B\n#define B A\nconst c = A;", {}, "const c = A ;"),
        ("#define N 1 /* one\nmore */\nconst a = N;", {}, "const a = 1 ;"),
        ("#ifdef X\na\n#else\nb\n#endif", {"X": 0}, "a"),
        ("#ifdef X\na\n#else\nb\n#endif", {"X": False}, "b"),
        ("#ifndef X\na\n#endif", {}, "a"),
        ("#if N > 2 && !defined(M)\na\n#elif N == 2\nb\n#else\nc\n#endif", {"N": 2}, "b"),
        ("#ifdef A\na\n#else ifdef B\nb\n#endif", {"B": True}, "b"),
        ("#if 0\n#if {{MISSING}}\na\n#else\nb\n#endif\n#endif\nc", {}, "c"),
        ("#if T == f16\na\n#endif", {"T": "f16"}, "a"),
        ("alias V = vec{{ N }}<${T}>;", {"N": 4, "T": "f32"}, "alias V = vec4 < f32 > ;"),
        ("// {{NOT_ONE}}\n/* a /* nested\n#error no\n*/ comment */ x", {}, "x"),
        ("@if(A) const a = 1; @else const a = 2;", {"A": True}, "const a = 1 ;"),
        ("@if(A) fn f() { } @elif(!B) fn g() { } @else fn h() { }", {}, "fn g ( ) { }"),
        ("struct S { @if(A) a: array<f32, 2>, b: u32 }", {}, "struct S { b : u32 }"),
        ("fn f() { @if(A) if x { } else { } g(); }", {}, "fn f ( ) { g ( ) ; }"),
        ("const N = 64u; const X = 1.5; const B: i32 = 1;", {"N": 8, "X": 2, "B": -3}, "const N = 8u ; const X = 2.0 ; const B : i32 = i32 ( - 3 ) ;"),
        ("const a = n;", {"n": 3, "unused": 1}, "const a = n ; const n = 3 ;"),
        ("fn f(n: u32) { let a = length(n); }", {"n": 3, "length": 1}, "fn f ( n : u32 ) { let a = length ( n ) ; }"),
        ("const a = T(1);", {"T": "f32"}, "const a = T ( 1 ) ; alias T = f32 ;"),
        ("const a = 1;\nenable f16;", {}, "enable f16 ; const a = 1 ;"),
        ("const N = 2;\nfn f() {\n#pragma unroll\nfor (var i = 0u; i < N; i++) { g(i); } }", {}, "const N = 2 ; fn f ( ) { { let i = 0u ; { g ( i ) ; } } { let i = 1u ; { g ( i ) ; } } }"),
    ],
)  # fmt: skip
def test_expands(project, text, params, words):
    assert project.words(text, **params) == words


@pytest.mark.parametrize(
    ("text", "line", "column", "message"),
    [
        ("\nconst a = {{N}};", 2, 11, "--set N=VALUE"),
        ("#if N > 1\n#endif", 1, 1, '"N" has no value'),
        ("a\n  #ifdef A\n", 2, 3, "no #endif"),
        ("#endif", 1, 1, "has no #if"),
        ('#include "gone.wgsl"', 1, 1, 'cannot find "gone.wgsl"'),
        ('#include "k.wgsl"', 1, 1, "k.wgsl -> k.wgsl"),
        ("#import a::b\nconst c = b;", 1, 1, "cannot find a::b"),
        ("const é = 1;\0", 1, 13, "NUL"),
        ("a /* /* */", 1, 3, "never closed"),
        ("fn f() { g(1; }", 1, 11, "never closed"),
        ("const a = " + "(" * 5000 + "1" + ")" * 5000 + ";", 1, 131, "nested over"),
        ("const a = " + "1+" * 50_000 + "1;", 1, 8012, "operators"),
        ("".join(f"#define M{i + 1} M{i} M{i}\n" for i in range(40)) + "M40", 41, 1, "expand to over"),
        ("fn f(n: u32) {\n#pragma unroll\nfor (var i = 0u; i < n; i++) { } }", 3, 22, "over constants"),
        ("fn f() {\n#pragma unroll\nfor (var i = 0u; i < 2u; i++) { break; } }", 3, 33, "cannot hold"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_refuses_at_the_place(project, text, line, column, message):
    with pytest.raises(Error, match=message) as raised:
        project.shader(text)
    assert (raised.value.diagnostic.location.line, raised.value.diagnostic.location.column) == (line, column)


def test_a_source_over_the_size_limit_is_refused(project):
    with pytest.raises(Error, match="over the limit of 2 MiB"):
        project.shader("// " + "x" * 2**21)


def test_a_value_that_wgpu_would_truncate_is_refused(project):
    with pytest.raises(Error, match=r"4\.7 does not fit in u32"):
        project.shader("override N: u32;", N=4.7)


def test_a_header_that_arrives_twice_counts_once(project):
    project.write("a.wgsl", '#include "sub/c.wgsl"\n')
    project.write("sub/c.wgsl", "const c = 1;\n")
    assert project.words('#include "a.wgsl"\n#include "sub\\c.wgsl"\n') == "const c = 1 ;"


MAIN = "@compute @workgroup_size(1) fn main() {{ {} }}"


@pytest.mark.parametrize(
    ("header", "call"),
    [
        ("#import maths::ops as M", "M::twice(helper())"),
        ("#import maths::ops", "maths::ops::twice(helper())"),
        ("#import maths::ops::twice", "twice(helper())"),
        ("#import maths::ops twice", "twice(helper())"),
        ("#import maths::{\n    ops::{twice as both},\n}", "both(helper())"),
        ('#import "lib/odd name.wgsl" as M', "M::twice(helper())"),
        ("import package::lib::wesl::{twice};", "twice(helper())"),
        ("import super::lib::wesl;", "wesl::twice(helper())"),
    ],
)
def test_imported_names_do_not_clash(project, header, call):
    module = "fn helper() -> u32 { return 2u; }\nfn min(a: u32) -> u32 { return a; }\nfn twice(a: u32) -> u32 { return min(a) * helper(); }"
    project.write("lib/odd name.wgsl", "#define_import_path maths::ops\n" + module)
    project.write("lib/wesl.wesl", module)
    body = MAIN.format(f"y[0] = min({call}, 99u);")
    assert_passes(project.expecting(f"{header}\n{Y_U32}fn helper() -> u32 {{ return 21u; }}\n{body}", [42]))


def test_a_local_does_not_capture_an_import(project):
    project.write("inc/m.wgsl", "const size = 5u;")
    body = MAIN.format("let size = 1u; y[0] = size + m::size;")
    assert_passes(project.expecting(f"#import m\n{Y_U32}{body}", [6]), include=[project.folder / "inc"])


def test_overrides_are_set_by_name_and_by_id(project):
    overrides = "override A: u32; @id(7) override B = 1u; @id(9) override C: u32; override D = A + 1u;\n"
    kernel = project.expecting(overrides + Y_U32 + MAIN.format("y[0] = A * 1000u + B * 100u + C * 10u + D;"), [2343])
    assert_passes(kernel, params={"A": 2, "B": 3, "9": 4})


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.encode("utf-16-be"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace(" = ", "\u00a0=\u00a0").encode(),
        lambda text: text.encode("cp1252"),
    ],
)
def test_files_are_read_as_people_save_them(project, save):
    manifest = project.kernel().read_text().replace('"k.wgsl"', '"é dir\\new.wgsl"')
    project.write("é dir/new.wgsl", save("// café\n" + DOUBLE))
    assert_passes(project.write("k.toml", save("# café\n" + manifest)))


@given(
    st.text("ab\n", min_size=1, max_size=30),
    st.lists(st.tuples(st.integers(0, 30), st.integers(0, 3), st.text("XY", max_size=3)), max_size=6),
)
def test_every_kept_character_is_traced_to_its_origin(text, edits):
    source, origins = Source.of("f", text), list(range(len(text)))
    for start, length, new in edits:
        start = min(start, len(source.text))
        end = min(start + length, len(source.text))
        source, origins[start:end] = source.edit([Edit(start, end, new)]), [None] * len(new)
    assert len(source.text) == len(origins)
    for offset, origin in enumerate(origins):
        if origin is not None:
            at = source.locate(offset)
            assert (at.line, at.column) == (text.count("\n", 0, origin) + 1, origin - text.rfind("\n", 0, origin))


BRANCHES = st.recursive(
    st.sampled_from(["a", "b", "c"]),
    lambda inner: st.tuples(st.sampled_from("XYZ"), st.lists(inner, max_size=3), st.lists(inner, max_size=3)),
    max_leaves=12,
)


@given(st.lists(BRANCHES, max_size=4), st.sets(st.sampled_from("XYZ")))
def test_conditions_keep_what_a_model_keeps(project, tree, defined):
    def write(items):
        return "".join(
            f"{i}\n" if isinstance(i, str) else f"#ifdef {i[0]}\n{write(i[1])}#else\n{write(i[2])}#endif\n"
            for i in items
        )

    def keep(items):
        return [
            word for i in items for word in ([i] if isinstance(i, str) else keep(i[1] if i[0] in defined else i[2]))
        ]

    assert project.words(write(tree), **dict.fromkeys(defined, True)).split() == keep(tree)


PIECES = [
    *"\n\n\n(){}[]<>,;:=@.*+-/\"\\&", "#if ", "#ifdef ", "#else", "#endif", "#define ", "#include ", "#import ", "import ",
    "#pragma unroll\n", "for (var i = 0u; i < N; i++) ", "{{N}}", "${N}", "::", " as ", "@if(N)", "@else ", "/*", "*/", "//",
    " N ", " A ", " k ", "1", "2u", "0x", "1e", "F(", "const ", "override ", "alias ", "struct ", "var", "fn ", "fn f() ", "f32",
]  # fmt: skip


@given(st.lists(st.sampled_from(PIECES), max_size=25))
def test_any_text_is_read_or_refused_with_a_place(project, pieces):
    try:
        shader = project.shader("".join(pieces), N=2)
    except Error as error:
        assert error.diagnostic.location.line >= 1
    else:
        assert "gpuprof_missing" not in shader.module.source.text
        for name in shader.reflection.resources:
            with contextlib.suppress(Error):
                assert shader.reflection.variable(name).name == name
