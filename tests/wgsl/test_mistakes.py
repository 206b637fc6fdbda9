import pytest

import gpuprof
from gpuprof.errors import Error
from tests.helpers import Y_U32, assert_passes

MAIN = "@compute @workgroup_size(1) fn main()"


def mistakes(project, wgsl, **options):
    with pytest.raises(Error) as raised:
        gpuprof.check(project.write("k.wgsl", wgsl), **options)
    return [(d.location.line, d.message) for d in raised.value.diagnostics]


def test_every_mistake_is_reported_at_once_and_none_twice(project):
    found = mistakes(
        project,
        f"""{Y_U32}struct Job {{ width: u32 }}
        @group(0) @binding(1) var<uniform> job: Job;
        fn half(a: f32) -> f32 {{ return a / 2; }}
        {MAIN} {{
            let count = job.widht;
            y[0] = cuont + count;
            y[1] = 1.5f;
            let a = 1u
            a = 2u;
            y[2] = u32(half(a, a)) + cuont;
            job.width = 1;
            if a {{ y[3] = TILE; }}
            y[4] = u32(sqrt(a));
            let b = 1 +;
            y[5] = b;
        }}""",
    )
    wanted = {
        6: 'no member `widht`; did you mean "width"?',
        7: "`cuont` is not declared; did you mean `count`?",
        8: "must be u32, and this is f32",
        9: "expected `;`",
        10: "only a `var` can be",
        11: "`half` takes a, and is given 2",
        12: "read-only",
        14: "`sqrt` cannot take u32",
        15: "expected a value",
    }
    assert sorted(line for line, _ in found) == sorted([*wanted, 13, 13])
    assert [(line, text) for line, text in found if wanted.get(line, "") not in text] == []


@pytest.mark.parametrize(
    ("body", "advice"),
    [
        ("y[0] = TILE;", "give it with --set TILE=VALUE"),
        ("y[0] = helper(1u);", "--prelude"),
        ("y[0] = settings.count;", "--prelude"),
        ("workgroupBarier();", "did you mean `workgroupBarrier`?"),
        ("var v: vec3ff;", "did you mean `vec3f`?"),
        ("y[0] = u32(rsqrt(2.0));", "WGSL calls it `inverseSqrt`"),
        ("{ let inner = 1u; } y[0] = inner;", "in another block"),
    ],
)
def test_an_undeclared_name_gets_only_advice_that_can_work(project, body, advice):
    ((_, message),) = mistakes(project, f"{Y_U32}{MAIN} {{ {body} }}")
    assert advice in message
    assert ("--set" in message) == ("--set" in advice)


def test_the_flag_that_declares_a_name_is_given_and_works(project):
    wgsl = f"#ifdef TYPE_U32\nalias Data = u32;\n#endif\n{Y_U32}{MAIN} {{ y[0] = Data(7); }}"
    assert mistakes(project, wgsl) == [(5, "`Data` is not declared; it is declared if you give --set TYPE_U32=true")]
    assert_passes(project.expecting(wgsl, [7]), params={"TYPE_U32": True})


def test_all_overrides_that_lack_a_value_are_asked_for_at_once(project):
    found = mistakes(
        project, f"{Y_U32}override A: u32;\noverride B: u32;\noverride UNUSED: u32;\n{MAIN} {{ y[0] = B + A; }}"
    )
    assert [(line, text[:3]) for line, text in found] == [(2, '"A"'), (3, '"B"')]


def test_a_loop_that_cannot_be_unrolled_yet_asks_for_every_missing_value(project):
    found = mistakes(
        project, f"{Y_U32}{MAIN} {{\n#pragma unroll\nfor (var i = 0u; i < ROWS; i++) {{ y[i] = COLS; }} }}"
    )
    assert [text.partition("--set ")[2][:4] for _, text in found] == ["ROWS", "COLS"]


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("k.cpp", 'out << "{}" << N/2 << "{}";', 6),
        ("k.js", "const s = `{}${{N/2}}{}`;", 7),
        ("k.js", "const s = `{}${{N/2|0}}{}`;", 6),
    ],
)
def test_a_hosts_arithmetic_is_that_of_its_language(project, name, text, value):
    project.write(name, text.format(f"{Y_U32.strip()} {MAIN} {{ y[0] = u32(", " * 2); }"))
    kernel = project.expecting("", [value])
    project.write("k.toml", kernel.read_text().replace("k.wgsl", name))
    assert_passes(kernel, params={"N": 7})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('s = "".join(["{} {{", "}}"])', "read up to here"),
        ('s = "{} {{" + "}}" if fast else "; }}"', "chooses its WGSL here"),
    ],
)
def test_a_string_that_code_builds_says_where_reading_stopped(project, text, message):
    with pytest.raises(Error) as raised:
        gpuprof.check(project.write("k.py", text.format(MAIN)))
    assert message in raised.value.diagnostics[-1].message


def test_placeholders_constants_and_overrides_are_asked_for_together(project):
    found = mistakes(project, f"{Y_U32}override C: u32;\n{MAIN} {{ y[0] = ${{A}}u + B + C; }}")
    assert [text.partition("--set ")[2][0] for _, text in found] == ["A", "B", "C"]
    assert len(mistakes(project, f"{Y_U32}${{helpers}}\n{MAIN} {{ y[0] = helper(); }}")) == 1


@pytest.mark.parametrize(
    ("declarations", "names"),
    [
        ("struct S {{ a: u32, b: u32 }} {0} var<uniform> s: S; {1} var<uniform> c: S;", ["s.a", "s.b", "c.a", "c.b"]),
        ("struct S {{ a: u32 }} {0} var<storage> s: S; {1} var<storage> c: S;", ['"s"', '"c"']),
    ],
)
def test_all_that_a_manifest_lacks_is_asked_for_at_once(project, declarations, names):
    wgsl = (
        Y_U32
        + declarations.format("@group(0) @binding(1)", "@group(0) @binding(2)")
        + f"{MAIN} {{ y[0] = s.a + c.a; }}"
    )
    with pytest.raises(Error) as raised:
        gpuprof.check(project.expecting(wgsl, [1]))
    assert [d.message.split()[0] for d in raised.value.diagnostics] == names
