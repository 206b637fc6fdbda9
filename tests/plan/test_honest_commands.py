"""Ways in which swaps, ranges, indirect stages and textures could make a check say what is not so."""

import numpy as np
import png
import pytest

import gpuprof
from gpuprof.worker.views import View
from tests.helpers import Y_U32, assert_passes, checked

MAIN = "@compute @workgroup_size(4) fn main(@builtin(local_invocation_index) i: u32)"
PAIR = """@group(0) @binding(0) var<storage, read_write> a: array<f32>;
    @group(0) @binding(1) var<storage, read_write> b: array<{}>;"""
RANGES = """{ entry = "main", workgroups = [1], bind = { a = { buffer = "arena", size = 16 }, b = { buffer = "arena", offset = 256, size = 16 } } }"""


def test_integers_in_a_float_arena_are_refused_and_the_advice_works(project):
    wgsl = f"{PAIR.format('u32')} {MAIN} {{ b[i] = i + u32(a[i]); }}"
    with pytest.raises(gpuprof.Error, match="hold f32 and u32"):
        checked(
            project.kernel(
                wgsl, f'source = "k.wgsl"\nstages = [{RANGES}]\nbuffers.arena = {{ shape = [99], output = true }}'
            )
        )
    manifest = f"""source = "k.wgsl"
        stages = [{RANGES}, {{ copy = {{ buffer = "arena", offset = 256, size = 16 }}, to = "result" }}]
        buffers.arena = {{ shape = [99], init = 1 }}
        buffers.result = {{ shape = [4], dtype = "u32", output = true, expected = [1, 2, 3, 4] }}"""
    assert_passes(project.kernel(wgsl, manifest))
    assert checked(project.kernel(wgsl.replace("i + ", ""), manifest)).check.status == "fail"


@pytest.mark.parametrize(
    ("type_", "stored", "expected"),
    [
        ("u32", "i + 7u", [8, 9]),
        ("i32", "-i32(i)", [-1, -2]),
        ("u32", "bitcast<u32>(f32(i) / 2.0)", [0.5, 1.0]),
    ],
)
def test_a_copy_of_a_range_has_its_sources_type_unless_floats_are_expected(project, type_, stored, expected):
    manifest = f"""source = "k.wgsl"
        stages = [
            {{ entry = "main", workgroups = [1], bind.y = {{ buffer = "arena", offset = 256, size = 16 }} }},
            {{ copy = {{ buffer = "arena", offset = 260, size = 8 }}, to = "between" }},
            {{ copy = "between", to = "result" }},
        ]
        buffers.result = {{ shape = [2], output = true, expected = {expected} }}
        buffers.between = {{ shape = [2] }}
        buffers.arena = {{ shape = [99] }}"""
    assert_passes(project.kernel(f"{Y_U32.replace('<u32>', f'<{type_}>')} {MAIN} {{ y[i] = {stored}; }}", manifest))


def test_filling_a_small_range_is_not_called_a_sliver(project):
    manifest = f'source = "k.wgsl"\nstages = [{RANGES}]\nbuffers.arena = {{ shape = [9999], init = 1, output = true }}'
    assert checked(project.kernel(f"{PAIR.format('f32')} {MAIN} {{ b[i] = a[i] + 1; }}", manifest)).diagnostics == ()


@pytest.mark.parametrize(
    ("body", "init", "status", "message"),
    [
        ("if i > 9 { b[i] = a[i]; }", "", "fail", "never written"),
        ("b[i] = a[3 - i];", "", "pass", "does nothing would pass too"),
        ("if i > 9 { b[i] = a[i]; }", ", init = 0", "pass", "does nothing would pass too"),
        ("if i > 0 { b[i] = a[i] + a[0]; }", "", "fail", 'give it init = { copy = "a" }'),
    ],
)
def test_an_even_number_of_swaps_hides_nothing(project, body, init, status, message):
    manifest = f"""source = "k.wgsl"
        steps = 2
        swap = [["a", "b"]]
        stages = [{{ entry = "main", workgroups = [1] }}]
        buffers.a = {{ shape = [4], init = "arange" }}
        buffers.b = {{ shape = [4], output = true, expected = [0, 1, 2, 3]{init} }}"""
    check = checked(project.kernel(f"{PAIR.format('f32')} {MAIN} {{ {body} }}", manifest)).check
    assert (check.status, message in check.message) == (status, True)


def test_an_indirect_stage_that_webgpu_skips_is_not_timed(project):
    manifest = """source = "k.wgsl"
        stages = [{ clear = "y" }, { entry = "main", indirect = "counts" }]
        buffers.counts = { shape = [3], init = [1, 4000000000, 1] }
        buffers.y = { shape = [4], output = true }"""
    (result,) = gpuprof.run(project.kernel(f"{Y_U32}{MAIN} {{ y[i] = 1; }}", manifest)).results
    assert (result.samples, "main did not run" in result.check.message) == ((), True)


def test_an_unwritten_integer_has_no_error_of_any_size(project):
    (output,) = checked(project.expecting(f"{Y_U32}{MAIN} {{ y[i] = 1; }}", [1] * 6)).check.outputs
    assert (output.unwritten, output.max_abs_error) == (2, 0)


def test_a_reference_of_0_to_1_for_bytes_is_refused(project):
    wgsl = (
        f"@group(0) @binding(0) var y: texture_storage_1d<rgba8unorm, write>; {MAIN} {{ textureStore(y, i, vec4f()); }}"
    )
    manifest = 'source = "k.wgsl"\nstages = [{ entry = "main", workgroups = [1] }]\nreference = "ref.py:grey"\nbuffers.y = { shape = [4, 4], output = true }'
    with pytest.raises(gpuprof.Error, match="multiply them by 255"):
        checked(project.kernel(wgsl, manifest, "def grey():\n    return [[0.5] * 4] * 4"))


def test_a_misspelt_sampler_is_a_warning(project):
    wgsl = f"""{Y_U32}@group(0) @binding(1) var t: texture_2d<f32>; @group(0) @binding(2) var s: sampler;
        {MAIN} {{ y[i] = u32(textureSampleLevel(t, s, vec2f(), 0).x); }}"""
    more = 'buffers.t = { shape = [2, 2], init = 1 }\nsamplers.ss = { filter = "nearest" }'
    (warning,) = checked(project.expecting(wgsl, [1] * 4, more)).diagnostics
    assert 'no sampler "ss"' in warning.message


def test_a_grey_of_four_bits_keeps_its_numbers(project):
    png.from_array([[0, 1, 2, 15]], "L;4").save(project.folder / "x.png")
    wgsl = f"{Y_U32}@group(0) @binding(1) var<storage> x: array<u32>; {MAIN} {{ y[i] = x[i]; }}"
    assert_passes(project.expecting(wgsl, [0, 1, 2, 15], 'buffers.x = { shape = [1, 4], init = "x.png" }'))


def test_a_page_knows_its_inputs_and_its_weak_passes(project):
    np.save(project.folder / "x.npy", np.ones(100, np.float32))
    kernel = project.kernel()
    project.write("k.toml", kernel.read_text().replace("output = true", "output = true, atol = 9"))
    assert project.cli("export", "k.toml", "--input", "x=x.npy", "--html", "p.html").returncode == 0
    page = (project.folder / "p.html").read_text(encoding="utf-8")
    (native,) = gpuprof.check(kernel, inputs={"x": project.folder / "x.npy"}).inputs.values()
    assert f'"x": "x.npy{native.partition("x.npy")[2]}"' in page
    assert "zeros would pass too" in page


def test_a_pictures_map_has_a_row_for_each_of_its_rows():
    widths = [
        View("y", "output", shape, 0, np.zeros(np.prod(shape))).width for shape in [(3, 5, 4), (3, 5, 8), (5, 4), (5,)]
    ]
    assert widths == [20, 8, 4, 0]
