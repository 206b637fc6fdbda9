"""What runs here and may not on a user's page is a warning, at the user's own place."""

import json
from pathlib import Path

import pytest

import gpuprof
from gpuprof.devices import portability
from gpuprof.devices.browser import chrome
from gpuprof.devices.portability import WEBGPU_DEFAULTS
from tests.devices.chromium import Tab
from tests.helpers import DOUBLE, KERNELS, Y_U32, assert_passes, checked, wait_until

MAIN = "@compute @workgroup_size(1) fn main() { y[0] = 7u; }"


def warnings(result):
    return [(d.location.line, d.location.column, d.message) for d in result.diagnostics]


@pytest.mark.parametrize(
    ("wgsl", "place", "words"),
    [
        (f"enable chromium_disable_uniformity_analysis;\n{Y_U32}{MAIN}", "chromium_disable", "only behind a flag"),
        (f"requires subgroup_id, texture_formats_tier1;\n{Y_U32}{MAIN}", "texture_formats", "only behind a flag"),
        (f"requires immediate_address_space;\n{Y_U32}{MAIN}", "immediate_", "Chrome before 149"),
        (
            Y_U32 + MAIN.replace("()", "(@builtin(workgroup_index) i: u32)"),
            "workgroup_index",
            "linear_indexing, a recent",
        ),
        (Y_U32 + MAIN.replace("{", "{ var v = vec3u(); v.zx = vec2u();"), "zx", "swizzle_assignment, a recent"),
    ],
)
def test_what_a_stock_browser_may_lack_is_one_warning(project, wgsl, place, words):
    (result,) = assert_passes(project.expecting(wgsl, [7]), browser=True)
    ((line, column, message),) = warnings(result)
    assert wgsl.splitlines()[line - 1][column - 1 :].startswith(place)
    assert words in message


def test_names_that_only_look_like_new_features_are_quiet(project):
    body = "{ var s = S(); s.xy = 1u; let bufferLength = 2u; let workgroup_index = bufferLength < 3u;"
    wgsl = f"requires pointer_composite_access;\nstruct S {{ xy: u32 }}\n{Y_U32}{MAIN.replace('{', body)}"
    assert warnings(*assert_passes(project.expecting(wgsl, [7]), browser=True)) == []


def test_each_limit_that_an_entry_point_passes_is_named_once(project):
    wgsl = (
        f"{Y_U32}var<workgroup> w: array<u32, 5000>;\n@compute @workgroup_size(512) fn main() {{ y[0] = 7u + w[0]; }}"
    )
    size, memory = warnings(*assert_passes(project.expecting(wgsl, [7])))
    assert size[:2] == memory[:2] == (3, 34)
    assert size[2].endswith("maxComputeInvocationsPerWorkgroup and maxComputeWorkgroupSizeX")
    assert "20,000 bytes of workgroup memory, over WebGPU's default limit of 16,384" in memory[2]


def test_a_browser_warns_of_limits_that_gpuprof_asked_for(project):
    wgsl = f"{Y_U32}var<workgroup> w: array<u32, 5000>;\n{MAIN.replace('7u', '7u + w[0]')}"
    ((line, _, message),) = warnings(*assert_passes(project.expecting(wgsl, [7]), browser=True))
    assert (line, message.rpartition(" ")[2]) == (3, "maxComputeWorkgroupStorageSize")


def test_args_for_very_many_steps_pass_the_default_buffer_size(project):
    done = project.cli("compile", KERNELS / "ring_shift.toml", "--set", "nsteps=1100000")
    assert "the args of 1,100,000 steps take 281,600,000 bytes, over WebGPU's default" in done.stdout + done.stderr


def test_a_storage_format_outside_core_webgpu_is_a_warning(project):
    wgsl = """@group(0) @binding(0) var t: texture_storage_2d<r8uint, write>;
        @compute @workgroup_size(1) fn main() { textureStore(t, vec2u(), vec4u(7)); }"""
    manifest = """
        source = "k.wgsl"
        stages = [{ entry = "main", workgroups = [1] }]
        buffers.t = { shape = [1, 1, 1], output = true }"""
    ((line, _, message),) = warnings(checked(project.kernel(wgsl, manifest)))
    assert (line, "texture-formats-tier1" in message) == (1, True)


@pytest.mark.parametrize("browser", [False, True])
def test_a_strategy_option_that_brings_a_feature_is_a_warning(browser):
    strategies = ["single-pass", "single-pass:args=immediate"]
    plain, immediate = assert_passes(KERNELS / "step_args.toml", strategies=strategies, browser=browser)
    (warning,) = immediate.diagnostics
    assert plain.diagnostics == ()
    assert warning.message.startswith("args=immediate needs immediates")
    assert (Path(warning.location.path).name, "fn " in warning.location.text) == ("step_args.wgsl", True)


def test_subgroup_matrices_are_unsupported_in_a_browser_that_lacks_them(project):
    result = checked(project.kernel("enable chromium_experimental_subgroup_matrix;\n" + DOUBLE), browser=True)
    assert result.check.status == ("pass" if result.adapter.matrix else "unsupported")
    assert result.adapter.matrix or f"subgroup-matrix, which {result.adapter.title} lacks" in result.message


@pytest.mark.new_driver
def test_subgroup_matrices_on_dawn_need_a_flag_in_chrome_and_nothing_else(project):
    wgsl = f"enable chromium_experimental_subgroup_matrix;\n{Y_U32}{MAIN.replace('7u', 'subgroupMax(7u)')}"
    (result,) = assert_passes(project.expecting(wgsl, [7]), adapter="dawn", rewrites=False)
    assert ["only behind a flag" in warning.message for warning in result.diagnostics] == [True]


def test_the_tables_agree_with_chromium(project, monkeypatch):
    page = project.write("page.html", "<title>empty</title>")
    ask = """(async () => {
        const device = await (await navigator.gpu.requestAdapter())?.requestDevice();
        const limits = {};
        for (const name in device?.limits) limits[name.toLowerCase()] = device.limits[name];
        window.found = JSON.stringify({ limits, language: [...navigator.gpu.wgslLanguageFeatures] });
    })()"""

    def found(folder):
        with Tab(page, project.folder / folder, ask) as tab:
            return json.loads(wait_until(lambda: tab.evaluate("window.found")))

    flagged = found("flagged")
    flags = [flag for flag in chrome._flags() if flag != "--enable-unsafe-webgpu"]
    monkeypatch.setattr(chrome, "_flags", lambda: flags)
    assert {key: flagged["limits"][key.replace("-", "")] for key in WEBGPU_DEFAULTS} == WEBGPU_DEFAULTS
    assert not (set(flagged["language"]) - set(found("stock")["language"])) & portability._ESTABLISHED


def included(project, library, body):
    project.write("lib/é.wgsl", library)
    head = '// ∑ 😀\n#include "lib/é.wgsl"\n' + Y_U32
    return project.expecting(
        f"{head}@compute @workgroup_size(2) fn main(@builtin(local_invocation_index) i: u32) {{\n{body}\n}}", [7]
    )


def test_tints_errors_land_in_an_included_file(project):
    line = "fn f() -> u32 { /* 😀😀 é */ return 1.5; }"
    with pytest.raises(gpuprof.Error, match="cannot convert") as caught:
        gpuprof.check(included(project, f"// 😀\n{line}\n", "y[0] = f();"), browser=True)
    at = caught.value.diagnostic.location
    assert (Path(at.path).name, at.line, at.column) == ("é.wgsl", 2, line.index("1.5") + 1)


def test_tints_notes_name_the_users_lines(project):
    line = "fn wait() { /* 😀 */ workgroupBarrier(); }"
    with pytest.raises(gpuprof.Error, match=r"uniform control flow.*k\.wgsl:5, .*non-uniform") as caught:
        gpuprof.check(included(project, line, "/* 😀 */ if i == 0u { wait(); } y[0] = 7u;"), browser=True)
    at = caught.value.diagnostic.location
    assert (Path(at.path).name, at.line, at.column) == ("é.wgsl", 1, line.index("workgroupBarrier") + 1)


def test_tints_warnings_land_on_both_sides_of_an_include(project):
    line = "fn f() { /* 😀 */ return; let a = 1; }"
    body = "f(); y[0] = 7u; /* é😀 */ return; y[0] = 8u;"
    (result,) = assert_passes(included(project, line, body), browser=True)
    assert {
        (Path(d.location.path).name, d.location.line, d.location.column, d.message) for d in result.diagnostics
    } == {
        ("é.wgsl", 1, line.index("let") + 1, "code is unreachable"),
        ("k.wgsl", 5, body.rindex("=") + 1, "code is unreachable"),
    }
