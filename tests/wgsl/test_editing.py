"""A `|` in a source marks the cursor."""

import re
from pathlib import Path

import pytest

import gpuprof
from gpuprof.api import manifest_keys
from gpuprof.api.files import Files
from gpuprof.api.kernels import load_kernel
from gpuprof.api.language import Project, python_mistakes
from gpuprof.api.options import Request
from gpuprof.errors import Error, Location
from gpuprof.kernel import manifest, stages

LIBRARY = """// How far apart rows are.
fn stride(n: u32) -> u32 { return n + 1; }
struct Body { at: vec3f, mass: f32, spin: vec2f }
fn unused(b: Body) -> f32 { return b.mass; }
"""
HEAD = """#import lib::{stride, Body}
struct Params { rows: u32, body: Body }
const N = 4u;
@group(0) @binding(0) var<uniform> p: Params;
@group(0) @binding(1) var<storage, read_write> bodies: array<Body>;
var<workgroup> tile: array<f32, N * 2>;
"""
MANIFEST = """source = "k.wgsl"  # The total, by stride.
params = { N = 8, WIDE = false }
stages = [{ entry = "main", workgroups = [1] }]
buffers.bodies = { shape = [1], output = true }
"""


def main(body):
    return f"{HEAD}@compute @workgroup_size(1)\nfn main() {{\n{body}\n}}\nfn later() -> vec2f {{ return vec2f(); }}\n"


@pytest.fixture
def at(tmp_path):
    """The project of these texts, which are unsaved, and the cursor's place."""

    def make(source, library=LIBRARY, name="k.wgsl"):
        texts = {name: source, "lib.wgsl": library, "kernel.toml": MANIFEST.replace("k.wgsl", name)}
        for file, text in texts.items():
            (tmp_path / file).write_text(text.replace("|", ""), encoding="utf-8")
            if "|" in text:
                lines = text.partition("|")[0].split("\n")
                place = Location(str(tmp_path / file), len(lines), len(lines[-1]) + 1)
        request = Request("compile", [str(tmp_path / "kernel.toml")], files=Files())
        return Project(request, load_kernel(tmp_path), "default"), place

    return make


BODY = ["at", "mass", "spin"]
VEC2 = ["x", "y", "xy", "r", "g", "rg"]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("p|.", ["rows", "body"]),
        ("let a = max(1.0, p.body|.ma", BODY),
        ("if bodies[stride(1)]|.", BODY),
        ("if true { /* 😀 */ let q = &bodies[0]; (*q).spin|.", VEC2),
        ("let q = &bodies[0]\nq|.", BODY),
        ("for (var v = vec2u(); v|.", VEC2),
        ("for (var v = vec2u(); v.x < 1; v|.) { }", VEC2),
        ("let p = later();\nlet a = min(\n  p|.,\n  2);", VEC2),
        ("let a = 1 > (vec2<f32>(1, 2))|.", VEC2),
        ("let b = (1 + ;\n{ let p = 1; }\np|.", ["rows", "body"]),
        ("#if WIDE\nlet v = vec2f();\nv|.\n#endif", VEC2),
        ("let a = p.rows|.", []),
        ("let a = 1|.", []),
        ("// p|.", []),
    ],
)
def test_members_follow_a_dot_in_half_typed_code(at, body, words):
    project, dot = at(main(body))
    assert [each.word for each in project.members_after(dot)] == words


@pytest.mark.parametrize(
    ("body", "parts"),
    [
        ("_ = |tile[0];", ["var<workgroup> tile: array<f32, 16>", "64 bytes, aligned to 4."]),
        ("_ = |N;", ["const N: u32 = 8"]),
        ("_ = str|ide(1);", ["fn stride(n: u32) -> u32", "How far apart rows are."]),
        ("_ = p.body.|spin;", ["spin: vec2<f32>", "At offset 16 of Body."]),
        ("var b: |Body;", ["struct Body", "32 bytes, aligned to 16.", "offset 24    size 8     (padding)"]),
        ("let |v = p.body.at.xy * 2;\nfoo(", ["let v: vec2<f32>"]),
        ("_ = |max(p.rows, 1);", ["fn max(u32, u32) -> u32", "max(T, T) -> T"]),
    ],
)
def test_a_name_is_described_with_the_params_as_they_are_set(at, body, parts):
    project, place = at(main(body))
    found = project.describe(place)
    assert set(parts) <= {found.heading, *found.notes, *found.table}


@pytest.mark.parametrize(
    ("source", "library", "place"),
    [
        (main("_ = |stride(1);"), LIBRARY, ("lib.wgsl", 2, 4)),
        (main("_ = lib::|stride(1);\n}\nfn stride() {"), LIBRARY, ("lib.wgsl", 2, 4)),
        (main("_ = stride(1);").replace("{stride", "{|stride"), LIBRARY, ("lib.wgsl", 2, 4)),
        (main("_ = bodies[0].|mass;"), LIBRARY, ("lib.wgsl", 3, 26)),
        (main("let p = 1; { let p = 2; } _ = |p;"), LIBRARY, ("k.wgsl", 9, 5)),
        (main(""), LIBRARY.replace("b.mass", "b.|mass"), ("lib.wgsl", 3, 26)),
    ],
)
def test_a_definition_is_found_across_imports(at, source, library, place):
    project, cursor = at(source, library)
    found = project.definition(cursor)
    assert (Path(found.path).name, found.line, found.column) == place


def renamed(project, place, new="z"):
    return {Path(path).name: text for path, text in project.rename(place, new).texts.items()}


@pytest.mark.parametrize(
    "body",
    [
        "let |$ = 1; { let a = $ + 1; _ = a; } /* 😀 a */ _ = $ + vec4i().a; // a",
        "for (var $ = 0; |$ < 2; $++) { } let a = 1; _ = a;",
        "#if WIDE\nlet $ = 1;\n#else\nlet |$ = 2;\n#endif\n_ = $;",
        "let |$ = 1;\n#if WIDE\n_ = $;\n#endif",
        "let |$ = 1;\n{\n#if WIDE\nlet $ = 2;\n#endif\n_ = $; }",
        "#define TWICE(a) (2 * a)\nlet |$ = 1; _ = TWICE($);",
    ],
)
def test_a_rename_follows_scopes_and_every_branch(at, body):
    project, place = at(main(body.replace("$", "a")))
    assert renamed(project, place) == {"k.wgsl": main(body.replace("$", "z").replace("|", ""))}


@pytest.mark.parametrize("old", ["stride", "Body", "mass"])
def test_a_rename_reaches_imports_and_their_unused_functions(at, old):
    source = main("bodies[stride(0)].mass = 1;\n#if WIDE\n_ = stride(1);\n#endif")
    project, place = at(source, LIBRARY.replace(old, f"|{old}", 1))
    assert renamed(project, place) == {"k.wgsl": source.replace(old, "z"), "lib.wgsl": LIBRARY.replace(old, "z")}


@pytest.mark.parametrize(
    ("body", "new", "reason"),
    [
        ("let |a = 1; let b = 2;", "b", "clash"),
        ("let |a = 1; { let b = 2; _ = a; }", "b", "clash"),
        ("let |a = 1; _ = max(1, 2);", "max", "clash"),
        ("let |a = 1;\n#if WIDE\n_ = stride(1);\n#endif", "stride", "clash"),
        ("_ = |stride(1);", "later", "clash"),
        ("_ = |later();", "stride", "clash"),
        ("_ = p.body.|mass;", "spin", "clash"),
        ("let |a = 1;", "loop", "reserves"),
        ("let |a = 1;", "b c", "letters"),
        ("let |a = 1; a + ;", "z", "cannot tell whether the `a` at k.wgsl:9"),
        ("_ = p.body.|mass + mystery.mass;", "z", "cannot tell"),
        ("#define NEXT (a + 1)\nlet |a = 1; _ = NEXT;", "z", "#define at k.wgsl:9"),
        ("_ = |bodies[0];", "z", "kernel.toml also names"),
        ("_ = |tile[0];", "WIDE", "name of a param"),
        ("_ = |max(1, 2);", "z", "not declared"),
        ("let |a = (1;", "z", "cannot be read"),
    ],
)
def test_a_doubtful_rename_is_refused(at, body, new, reason):
    project, place = at(main(body))
    with pytest.raises(Error, match=reason):
        project.rename(place, new)


def test_a_rename_sees_the_files_of_a_branch_that_is_off(at, tmp_path):
    wide = tmp_path / "wide.wgsl"
    project, place = at(main("_ = |stride(1);") + '#if WIDE\n#include "wide.wgsl"\n#endif')
    wide.write_text("#import lib::stride\nfn wide() { _ = stride(2); }")
    assert renamed(project, place)["wide.wgsl"] == "#import lib::z\nfn wide() { _ = z(2); }"
    for text in ("fn stride() {}", "fn wide() { _ = stride(2); }", "fn z() {}"):
        wide.write_text(text)
        with pytest.raises(Error, match=r"at wide\.wgsl:1"):
            project.rename(place, "z")


def test_a_hosts_string_has_its_locals_renamed_and_nothing_else(at):
    host = 'a = 1\ncode = """\nconst C = 1;\n@compute @workgroup_size(1) fn main() { let a = C; _ = a; }\n"""\n'
    project, place = at(host.replace("let a", "let |a"), name="host.py")
    assert renamed(project, place) == {"host.py": host.replace("let a = C; _ = a", "let z = C; _ = z")}
    project, place = at(host.replace("const C", "const |C"), name="host.py")
    with pytest.raises(Error, match="only its locals"):
        project.rename(place, "z")


def test_a_builtins_file_is_not_renamed():
    kernel = gpuprof.load("softmax")
    with pytest.raises(Error, match="part of gpuprof"):
        Project(Request("compile", ["softmax"]), kernel, "tree").rename(Location(str(kernel.sources[0]), 16, 9), "z")


def test_no_prefix_of_a_source_breaks_a_question(at):
    source = main("let v = vec2<f32>(p.body.at.xy); /* a */\nfor (var i = 0; i < 2; i++) { _ = v.x; }")
    answers = 0
    for cut in re.finditer(r"\.|/\*|<", source):
        project, place = at(f"{source[: cut.start()]}|{cut[0]}")
        project.describe(place)
        answers += bool(project.members_after(place))
    assert answers == source.count(".")


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("format = 1\n", "reference"),
        ("[", "buffers"),
        ("[buffers.x]\nshape = [\n1,\n]\n", "init"),
        ('[variants."a.b"]\n# [params]\n', "tune"),
        ('[variants.a]\nstages = [{ entry = "a,b" }, { entry = "m", ', "workgroups"),
        ("[[variants.a.stages]]\nbind.x = { ", "offset"),
        ("buffers.y.", "output"),
        ("[params]\n", None),
        ("source = ", None),
        ('source = "a', None),
        ("# ", None),
    ],
)
def test_a_manifests_keys_suit_their_table(text, key):
    keys = manifest_keys.keys_after(text)
    assert key in keys if key else not keys


def test_every_key_of_a_manifest_is_offered():
    assert set(manifest_keys.TOP_KEYS) == {*manifest._KERNEL_KEYS, *manifest._SHARED_KEYS}
    assert set(manifest_keys.BUFFER_KEYS) == set(manifest._BUFFER_KEYS)
    assert set(manifest_keys.STAGE_KEYS) == {*stages.DISPATCH_KEYS, *stages.TRANSFER_KEYS}


def test_python_is_parsed_and_never_run(tmp_path):
    assert python_mistakes(Path("r.py"), f"open({str(tmp_path / 'ran')!r}, 'w')") == []
    assert not (tmp_path / "ran").exists()
    (mistake,) = python_mistakes(Path("r.py"), "x = 1\ndef f(x)\n    pass")
    assert (mistake.location.line, mistake.message) == (2, "expected ':'")
    assert python_mistakes(Path("r.py"), "-" * 100_000 + "1")
