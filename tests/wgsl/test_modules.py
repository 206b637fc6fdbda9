import pytest

from gpuprof.errors import Error
from gpuprof.wgsl.preprocess.context import Context
from gpuprof.wgsl.preprocess.imports import link
from tests.helpers import Y_U32, assert_passes

MAIN = Y_U32 + "@compute @workgroup_size(1) fn main() {{ y[0] = {}; }}"
CRATE = '[package]\nname = "{}"\n'


def linked(project, files, include=(), **params):
    """The first file is the root."""
    paths = [project.write(name, text) for name, text in files.items()]
    source, _ = link(paths[0], Context(params, [project.folder / folder for folder in include]))
    return " ".join(source.text.split())


@pytest.mark.parametrize(
    ("root", "include", "more"),
    [
        ("pkgs/my_tools", ["pkgs"], {}),
        ("pkgs/my_tools/src", ["pkgs"], {}),
        ("pkgs/my_tools/src", ["pkgs/my_tools"], {}),
        ("pkgs/my_tools/src", ["pkgs/my_tools/src"], {}),
        ("pkgs/crates/my-tools/src", ["pkgs"], {}),
        ("pkgs/other/src", ["pkgs/other"], {"pkgs/other/Cargo.toml": CRATE.format("my-tools")}),
        ("my_tools/src", [], {"app/Cargo.toml": CRATE.format("app")}),
        ("far/src", [], {"app/Cargo.toml": 'dependencies.my-tools.path = "../far"'}),
        ("far/gpu", [], {"app/wesl.toml": 'dependencies.my_tools.path = "../far"', "far/wesl.toml": 'package.root = "gpu"'}),
    ],
)  # fmt: skip
def test_package_means_the_package_of_the_file_that_says_it(project, root, include, more):
    files = {
        "app/main.wesl": "import my_tools::deep::scale::f; const a = f();",
        "app/numbers.wesl": "const N = 100;",
        f"{root}/deep/scale.wesl": "import package::numbers::N; fn f() { N(); super::super::numbers::M(); }",
        f"{root}/numbers.wesl": "const N = 3; const M = 4;",
    }
    assert linked(project, files | more, include).endswith("const N = 3; const M = 4;")


def test_a_package_does_not_borrow_its_importers_modules(project):
    files = {
        "app/main.wesl": "const a = tools::scale::F;",
        "app/numbers.wesl": "const N = 100;",
        "pkgs/tools/scale.wesl": "const F = package::numbers::N;",
    }
    with pytest.raises(Error, match=r"scale\.wesl:1:11: cannot find package::numbers::N"):
        linked(project, files, ["pkgs"])


@pytest.mark.parametrize("manifest", [{"wesl.toml": 'root = "src"'}, {"wesl.toml": '[package]\nroot = "./src"'}])
def test_a_manifest_says_where_the_kernels_own_package_starts(project, manifest):
    files = {"src/a/k.wesl": "const a = package::n::N;", "src/a/n.wesl": "const N = 1;", "src/n.wesl": "const N = 2;"}
    assert linked(project, files | manifest) == "const a = N; const N = 2;"


def test_a_broken_wesl_toml_is_named(project):
    with pytest.raises(Error, match=r"wesl\.toml: cannot read this file"):
        linked(project, {"k.wesl": "const a = package::n::N;", "wesl.toml": "root ="})


def test_only_what_the_root_reaches_is_kept(project):
    files = {
        "k.wesl": "import package::{parts::{KEPT, GONE, unused}, broken, nowhere::x};\n@compute fn main() { f(KEPT); }",
        "parts.wesl": "import lost::g; const_assert KEPT > 0; const KEPT = M; const M = 7; fn unused() { g(#{UNSET}); }",
        "broken.wesl": "#if UNSET > 1\n{\n#endif\n}",
    }
    assert (
        linked(project, files) == "@compute fn main() { f(KEPT); } const_assert KEPT > 0; const KEPT = M; const M = 7;"
    )


@pytest.mark.parametrize(
    ("root", "params"),
    [
        ("#import lib", {}),
        ("#import lib::{f, second}", {}),
        ("#import lib\n@compute fn main() { OP(); }", {"OP": "f"}),
        ("#import lib as L\n@compute fn main() { OP(); }", {"OP": "L::f"}),
    ],
)
def test_what_a_manifest_or_a_param_may_name_is_kept(project, root, params):
    text = linked(project, {"k.wgsl": root, "lib.wgsl": "fn f() { } @compute fn second() { }"}, **params)
    assert text.endswith("fn f() { } @compute fn second() { }")


def test_conditions_choose_imports(project):
    files = {"k.wesl": "@if(A) import a::N; @else import b::N; const c = N;", "b.wesl": "const N = 2;"}
    assert linked(project, files) == "const c = N; const N = 2;"


def test_modules_may_import_one_another(project):
    files = {"k.wesl": "const a = super::b::B; const c = 1;", "b.wesl": "import super::k; const B = k::c;"}
    assert linked(project, files) == "const a = B; const c = 1; const B = c;"


def test_constants_come_from_the_host(project):
    files = {"k.wesl": "import constants::A; var<private> constants: S; const c = 1 -A * constants::B;"}
    assert linked(project, files, A=-2, B="4u").endswith("const c = 1 -(-2) * 4u;")


def test_a_file_called_constants_is_still_a_module(project):
    files = {"k.wesl": "const c = constants::A;", "constants.wesl": "const A = 1;"}
    assert linked(project, files) == "const c = A; const A = 1;"


def test_a_value_that_a_used_module_lacks_is_asked_for(project):
    files = {"k.wgsl": "#import m\nconst c = m::A;", "m.wgsl": "#if DIM == 2\nconst A = 1;\n#endif"}
    with pytest.raises(Error, match=r'm\.wgsl:1:1: "DIM" has no value'):
        linked(project, files)


def test_an_override_replaces_every_call_but_its_own(project):
    project.write("m.wgsl", "virtual fn base() -> u32 { return 2u; }\nfn twice() -> u32 { return 2u * base(); }")
    overrides = """#import m as M
        override fn M::base() -> u32 { return M::base() + 1u; }
        override fn M::base() -> u32 { return M::base() * 7u; }
    """
    assert_passes(project.expecting(overrides + MAIN.format("M::twice()"), [42]))


def test_a_long_chain_of_modules_links(project):
    files = {f"m{i}.wesl": f"const c{i} = super::m{i + 1}::c{i + 1};" for i in range(100)}
    assert linked(project, files | {"m100.wesl": "const c100 = 1;"}).endswith("const c99 = c100; const c100 = 1;")


def test_a_function_that_is_wanted_by_name_is_kept(project):
    project.write("lib.wgsl", "fn f() { } fn g() { }")
    source, _ = link(project.write("k.wgsl", "#import lib\n@compute fn main() { }"), Context({}, wanted=["g"]))
    assert source.text.split() == ["@compute", "fn", "main()", "{", "}", "fn", "g()", "{", "}"]
