import numpy as np
import pytest

import gpuprof
from tests.helpers import assert_passes, checked

# Each is read at one texel, off every axis's start, so that a wrong order of rows or layers shows.
SAMPLED = [
    # The type, the buffer's keys, the WGSL's value and the reference's.
    ("texture_1d<f32>", "shape = [5, 2]", "textureLoad(T, 3, 0).y", "T[3, 1]"),
    ("texture_2d_array<u32>", "shape = [3, 2, 5]", "f32(textureLoad(T, vec2(4, 1), 2, 0).x)", "T[2, 1, 4]"),
    ("texture_3d<f32>", "shape = [3, 2, 5], format = 'r8unorm'", "textureLoad(T, vec3(4, 1, 2), 0).x", "T[2, 1, 4] / 255"),
    ("texture_cube<f32>", "shape = [6, 1, 1], format = 'r16float'", "textureSampleLevel(T, blend, vec3f(0, -1, 0), 0).x", "T[3, 0, 0]"),
    ("texture_cube_array<f32>", "shape = [12, 1, 1], format = 'r16float'", "textureSampleLevel(T, blend, vec3f(0, 0, 1), 1, 0).x", "T[10, 0, 0]"),
    ("texture_2d<i32>", "shape = [1, 1, 2]", "f32(textureGather(1, T, pick, vec2f(0.5)).x)", "T[0, 0, 1]"),
    ("texture_depth_2d", "shape = [2, 5], format = 'depth16unorm'", "textureSampleLevel(T, pick, vec2f(0.85, 0.9), 0)", "T[1, 4] / 65535"),
    ("texture_depth_2d_array", "shape = [3, 2, 5]", "textureLoad(T, vec2(4, 1), 2, 0)", "T[2, 1, 4]"),
    ("texture_depth_cube", "shape = [6, 1, 1]", "textureSampleCompareLevel(T, shade, vec3f(-1, 0, 0), 1.0)", "1"),
    ("texture_multisampled_2d<f32>", "shape = [2, 5, 4, 4]", "textureLoad(T, vec2(4, 1), 2).z", "T[1, 4, 2, 2]"),
    ("texture_depth_multisampled_2d", "shape = [2, 5, 4]", "textureLoad(T, vec2(4, 1), 3)", "T[1, 4, 3]"),
    ("texture_2d<f32>", "shape = [2, 5], format = 'rgb10a2unorm'", "textureLoad(T, vec2(4, 1), 0).y", "(T[1, 4] >> 10 & 1023) / 1023"),
    ("texture_2d<f32>", "shape = [2, 5], format = 'bgra8unorm'", "textureLoad(T, vec2(4, 1), 0).x", "T[1, 4, 2] / 255"),
]  # fmt: skip
HEAD = """
@group(1) @binding(0) var blend: sampler;
@group(1) @binding(1) var pick: sampler;
@group(1) @binding(2) var shade: sampler_comparison;
@group(1) @binding(3) var<storage, read_write> y: array<f32>;
@group(2) @binding(0) var line: texture_storage_1d<r32uint, write>;
@group(2) @binding(1) var sheets: texture_storage_2d_array<rgba8uint, write>;
@group(2) @binding(2) var volume: texture_storage_3d<r32uint, read_write>;
@compute @workgroup_size(5, 2, 3) fn store(@builtin(global_invocation_id) id: vec3u) {
    if id.y + id.z == 0 { textureStore(line, id.x, vec4(id.x)); }
    textureStore(sheets, id.xy, id.z, vec4(id, 7));
    textureStore(volume, id, textureLoad(volume, id) + id.z);
}
"""
MANIFEST = """
source = "k.wgsl"
reference = "ref.py:reference"
samplers.shade = { compare = "greater" }
buffers.line = { shape = [5], output = true }
buffers.sheets = { shape = [3, 2, 5], output = true }
buffers.volume = { shape = [3, 2, 5], init = "uniform", output = true }
"""
REFERENCE = """
import numpy as np
def reference(volume, {names}):
    z, y, x = np.indices(volume.shape)
    sheets = np.stack([x, y, z, np.full_like(x, 7)], -1)
    return dict(line=np.arange(5), sheets=sheets, volume=volume + z, y=[{values}])
"""
DEVICES = [{}, {"browser": True}, pytest.param({"adapter": "dawn"}, marks=pytest.mark.new_driver)]


def every_kind(project):
    wgsl = HEAD
    manifest = MANIFEST + f"buffers.y = {{ shape = [{len(SAMPLED)}], output = true }}\n"
    for i, (type_, keys, value, _) in enumerate(SAMPLED):
        wgsl += f"@group(0) @binding({i}) var t{i}: {type_};\n"
        wgsl += f"@compute @workgroup_size(1) fn load{i}() {{ y[{i}] = {value.replace('T', f't{i}')}; }}\n"
        manifest += f"buffers.t{i} = {{ {keys}, init = 'uniform' }}\n"
    entries = ["store", *(f"load{i}" for i in range(len(SAMPLED)))]
    manifest += f"stages = [{', '.join(f'{{ entry = {name!r}, workgroups = 1 }}' for name in entries)}]"
    names = ", ".join(f"t{i}" for i in range(len(SAMPLED)))
    values = ", ".join(row[3].replace("T", f"t{i}") for i, row in enumerate(SAMPLED))
    return project.kernel(wgsl, manifest, REFERENCE.format(names=names, values=values))


@pytest.mark.parametrize("device", DEVICES, ids=["wgpu", "browser", "dawn"])
def test_every_kind_of_texture_holds_its_data_in_order(project, device):
    (result,) = assert_passes(every_kind(project), **device)
    assert "the sampler pick takes the nearest texel" in result.message
    assert "blend" not in result.message


def test_a_sampler_that_must_not_filter_cannot_be_told_to(project):
    kernel = every_kind(project)
    project.write("k.toml", 'samplers.pick.filter = "linear"' + kernel.read_text())
    with pytest.raises(gpuprof.Error, match=r'k\.toml:1:\d+: "pick" is linear, but "t5" is rg32sint'):
        gpuprof.check(kernel)


@pytest.mark.parametrize(
    ("kind", "place"), [("1d", "id.x"), ("2d_array", "id.xy, id.z"), ("3d", "id")], ids=["1d", "2d_array", "3d"]
)
def test_a_guessed_texture_is_written_whole(project, kind, place):
    wgsl = f"""@group(0) @binding(0) var t: texture_storage_{kind}<r32float, write>;
        @group(0) @binding(1) var depths: texture_depth_2d;
        @compute @workgroup_size(4, 4) fn main(@builtin(global_invocation_id) id: vec3u) {{
            textureStore(t, {place}, vec4f(1 + floor(0.5 * textureLoad(depths, vec2u(), 0))));
        }}"""
    checked(project.write("k.wgsl", wgsl), save_outputs=project.folder)
    assert (np.load(project.folder / "t.npy") == 1).all()


@pytest.mark.parametrize(
    ("format_", "texel"),
    [("r16unorm", [13120]), ("bgra8unorm", [255, 0, 51, 255]), ("rgb10a2unorm", [205 | 1023 << 20 | 3 << 30])],
)
def test_further_storage_formats(project, format_, texel):
    wgsl = f"""@group(0) @binding(0) var y: texture_storage_1d<{format_}, write>;
        @compute @workgroup_size(1) fn main() {{ textureStore(y, 0, vec4f(0.2002, 0, 1, 1)); }}"""
    assert_passes(project.expecting(wgsl, [texel]))


@pytest.mark.parametrize(
    ("type_", "keys", "message"),
    [
        ("texture_3d<f32>", "shape = [4, 4]", r"needs shape = \[depth, height, width\]"),
        ("texture_cube<f32>", "shape = [5, 4, 4]", "has 5 layers, and a cube has 6"),
        ("texture_cube_array<f32>", "shape = [6, 4, 2]", "a cube's are square"),
        ("texture_2d<u32>", "shape = [4, 4], format = 'r8unorm'", "r8unorm, which a `texture_2d<u32>` cannot have"),
        ("texture_depth_2d", "shape = [4, 4], init = 2.0", "0 to 1, but its data spans 2 to 2"),
        ("texture_depth_2d", "shape = [4, 4]", "can only be an input"),
        ("texture_multisampled_2d<f32>", "shape = [4, 4, 2]", "has 2 samples"),
        ("texture_storage_2d<r64uint, write>", "shape = [4, 4]", "r64uint, which WebGPU's C interface lacks"),
    ],
)
def test_a_texture_that_cannot_be_is_refused_at_its_line(project, type_, keys, message):
    wgsl = f"""@group(0) @binding(0) var<storage, read_write> y: array<u32>;
        @group(0) @binding(1) var t: {type_};
        @compute @workgroup_size(1) fn main() {{ y[0] = textureDimensions(t).x; }}"""
    with pytest.raises(gpuprof.Error, match=rf'k\.toml:4:\d+: texture "t" .*{message}'):
        gpuprof.check(project.expecting(wgsl, [4], f"buffers.t = {{ {keys} }}"))
