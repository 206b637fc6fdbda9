import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpuprof.errors import Error
from gpuprof.wgsl.preprocess.context import Context
from gpuprof.wgsl.preprocess.hosts import HOST_SUFFIXES
from gpuprof.wgsl.preprocess.imports import link
from tests.helpers import Y_U32, assert_passes

KERNEL = "@compute fn main() { y = 7; }"


def read(project, name, text, line=None, **params):
    path = project.write(name, text.encode())
    context = Context(params)
    source, _ = link(path.with_name(f"{name}:{line}") if line else path, context)
    assert list(context.texts) == [str(path)]
    return source


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.py", '# it\'s "here"\nS = """\n@compute fn main() {\n\ty = 7;\n}"""\n"""const unrelated = 1;"""'),
        ("a.py", "S = ('@compute\\n'  # one\n     \"fn main()\\t{ \\x79 = 7; }\")"),
        ("a.py", "S = rf'''@compute fn main() {{ y = {n // 2 + 4}; }}'''"),
        ("a.py", 'S = f"@compute fn main() {{ y = {sizes[\'x\']!r}; }}"'),
        ("a.py", 'S = "@compute fn main() {{ y = {}; }}"\nS.format(7)'),
        ("a.py", 'S = "@compute fn main() { y = %(seven)d; }" % values'),
        ("a.py", 'S = "@compute fn main() { y = " + str(seven) + "; }"'),
        ("a.js", "const q = /[`'\"]/; // `\nconst s = /* wgsl */ `@compute fn main() { y = ${ seven }; }`;"),
        ("a.mjs", "f(`${a ? `x` : '}'}`, '@compute ' +\n  \"fn main() { \\u{79} = 7; }\")"),
        ("a.ts", "const s: string = `@compute fn main() { y = ${Math.ceil(this.size / 2)}; }`;"),
        ("a.tsx", "const p = <p>it's</p>;\nconst s = String.raw`@compute fn main() { y = ${(n + 8) / 2}; }`;"),
        ("a.rs", "/* /* \" */ \" */ fn f<'a>(q: &'a str) { let c = '\"'; g(r#\"@compute /* \"x\" */ fn main() { y = 7; }\"#); }"),
        ("a.rs", 'let s = format!("@compute \\\n    fn main() {{\n y = {seven}; }}");'),
        ("a.cpp", '#include "a.h"\nauto s = R"wgsl(@compute /* )" */ fn main() { y = 7; })wgsl";'),
        ("a.h", 'char c = \'"\';\nconst char* s = "@compute\\n"\n  "fn main() { y = 7; }";'),
        ("a.cc", 'out << "@compute fn main() { y = " << seven << "; }";'),
    ],
)  # fmt: skip
def test_a_string_is_read_as_its_language_would(project, name, text):
    source = read(project, name, text, n=6, seven=7, arg0=7, sizes_x=7, this_size=13)
    assert source.text.split() == KERNEL.split()
    at = source.locate(source.text.index("main"))
    before = text[: text.index("main")]
    assert (at.line, at.column) == (before.count("\n") + 1, len(before) - before.rfind("\n"))


def test_a_fields_format_is_kept(project):
    assert "0xff + 0.50" in read(project, "a.py", "f'const a = 0x{m:x} + {r:.2f};'", m=255, r=0.5).text


TWO = 'HELP = "fn help() {}"\nA = """\n@compute fn first() {}\n"""\nB = "@compute fn second() {}"\n\n'


@pytest.mark.parametrize(("line", "word"), [(1, "help"), (2, "first"), (4, "first"), (5, "second")])
def test_a_line_picks_its_string(project, line, word):
    assert word in read(project, "a.py", TWO, line).text


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        (TWO, None, r"2 strings of WGSL; choose one of a.py:2 \(first\), a.py:5 \(second\)"),
        (TWO, 6, "no string of WGSL on line 6; choose one of a.py:1, a.py:2"),
        ('print("Runs a @compute shader")', None, "holds no string of WGSL"),
    ],
)
def test_a_doubtful_choice_is_refused(project, text, line, message):
    with pytest.raises(Error, match=message):
        read(project, "a.py", text, line)


def test_a_header_may_be_wgsl_itself(project):
    assert read(project, "a.h", "#define N 7\nconst a = N;").text.strip() == "const a = 7;"


def test_one_string_is_the_prelude_of_another(project):
    host = (
        f'raise SystemExit\nA = "const N = 7u;"\nB = """{Y_U32}@compute @workgroup_size(1) fn main() {{ y[0] = N; }}"""'
    )
    project.write("host.py", host)
    manifest = project.expecting("", [7], 'prelude = ["host.py:2"]')
    manifest.write_text(manifest.read_text().replace("k.wgsl", "host.py"))
    assert_passes(manifest)


PIECES = [*"\n\"'`\\{}()#/+% fr", '"""', "${", "{{", "}}", "/*", "*/", "//", 'R"(', 'r#"', "\\u{", "\\x", "fn f(", "n", ":"]  # fmt: skip


@given(st.sampled_from(HOST_SUFFIXES), st.lists(st.sampled_from(PIECES), max_size=25))
def test_any_host_is_read_or_refused(project, suffix, pieces):
    try:
        source = read(project, "a" + suffix, "".join(pieces), n=2)
    except Error as error:
        at = error.diagnostic.location
    else:
        at = source.locate(len(source.text))
    assert at.path.endswith("a" + suffix)
