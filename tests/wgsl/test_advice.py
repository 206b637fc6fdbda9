import pytest

from gpuprof.errors import Error
from gpuprof.wgsl.preprocess.advice import Role, how_to_declare
from gpuprof.wgsl.preprocess.context import Context
from gpuprof.wgsl.preprocess.imports import link


def advice(project, text, role=Role.TYPE, name="k.wgsl", **params):
    context = Context(params)
    link(project.write(name, text), context)
    return how_to_declare("X", role, context)


@pytest.mark.parametrize(
    ("text", "params", "options"),
    [
        ("#ifdef F32\n#define X f32\n#endif\n#ifdef F16\nalias X = f16;\n#endif", {}, "--set F32=true (or F16)"),
        ("#ifdef A\n#if defined(B) && !defined(C)\nfn X() { }\n#endif\n#endif", {}, "--set A=true --set B=true"),
        ("#ifdef A\n#else\nstruct X { a: u32 }\n#endif", {"A": 1}, "--set A=false"),
        ("#if DIM == 2\nalias X = f32;\n#endif", {"DIM": 3}, "--set DIM=2"),
        ("#ifndef GUARD\n#define GUARD\n#ifdef A\nconst X = 1;\n#endif\n#endif", {}, "--set A=true"),
        ("#ifdef Q4\n#define TABLES\n#endif\n#ifdef TABLES\nconst X = 1;\n#endif", {}, "--set Q4=true"),
        ("#ifdef A\n#import m::X\n#endif", {}, "--set A=true"),
        ("fn f() {\n#ifdef A\nlet X = 1;\n#endif\ng(X); }", {}, "--set A=true"),
        ("@if(A) { @if(B || C) const X = 1; }", {"A": True}, "--set B=true (or C)"),
        ("@if(A) const Y = 1; @elif(B) import m::X;", {"A": True}, "--set A=false --set B=true"),
    ],
)
def test_the_flag_is_named(project, text, params, options):
    assert advice(project, text, **params) == f"it is declared if you give {options}"


@pytest.mark.parametrize(
    "text",
    [
        "#if 0\nconst X = 1;\n#endif",
        "#ifdef A\n#ifndef A\nconst X = 1;\n#endif\n#endif",
        "#ifdef A\n// const X = 1;\n#endif",
        "fn f() {\n#ifdef A\nlet X = 1;\n#endif\n}\nfn g() { h(X); }",
        "fn f() { @if(A) { let X = 1; } g(X); }",
    ],
)
def test_a_flag_that_would_not_help_is_not_named(project, text):
    assert advice(project, text) is None


def test_an_item_that_its_module_dropped_gets_the_flag(project):
    project.write("m.wesl", "@if(A) const X = 1;")
    with pytest.raises(Error, match=r'no "X" in m\.wesl; it is declared if you give --set A=true'):
        advice(project, "const c = super::m::X;")


@pytest.mark.parametrize(
    ("neighbour", "role", "expected"),
    [
        ("fn X() { }", Role.CALLED, "my lib.wgsl declares it; join that file with --prelude 'my lib.wgsl'"),
        ("#define_import_path a::b\nfn X() { }", Role.CALLED, "my lib.wgsl declares it; add `#import a::b::X`"),
        ("fn X() { } fn main() { }", Role.CALLED, None),
        ("fn f() { const X = 1; }", Role.VALUE, None),
        ("const X = 1; @compute fn other() { }", Role.VALUE, None),
    ],
)
def test_a_neighbour_is_named_if_it_can_be_joined(project, monkeypatch, neighbour, role, expected):
    monkeypatch.chdir(project.folder)
    project.write("my lib.wgsl", neighbour)
    assert advice(project, "fn main() { X(); }", role) == expected


def test_another_string_of_the_host_is_named(project):
    host = "const a = `fn X() { }`;\nconst b = `@compute fn main() { X(); }`;"
    assert advice(project, host, name="a.js").endswith("a.js:1")


def test_an_import_that_was_not_found_is_named(project):
    assert "a::b cannot be found; add its folder with -I" in advice(project, "#import a::b\nvar<private> v: X;")
