import numpy as np

from gpuprof.kernel.textures import FORMATS
from tests.helpers import assert_passes
from tests.simulator.watching import bench_of, outputs, watched

LANES = 256
# Textures in one entry point, which every adapter allows.
SAMPLED_EACH = 16
STORED_EACH = 4
# A GPU's weights have eight bits, on each of up to three axes, and the texels are of 0 to 1.
BLENDED = 3 / 256
ROUNDED = 1e-6
# A driver's sRGB curve is approximate, so a value need only be nearer to its own step than to the next.
SRGB_STEPS = """
fn steps(v: vec4f) -> vec4f {
    let bright = 1.055 * pow(max(v.rgb, vec3(0.001)), vec3(1 / 2.4)) - 0.055;
    let curved = select(bright, 12.92 * v.rgb, v.rgb < vec3(0.0031308));
    return round(255 * vec4(curved, v.a));
}"""

SAMPLERS = {
    "near": "filter = 'nearest'",
    "near_repeat": "filter = 'nearest', address = 'repeat'",
    "near_mirror": "filter = 'nearest', address = 'mirror-repeat'",
    "blend": "filter = 'linear'",
    "blend_repeat": "filter = 'linear', address = 'repeat'",
    "blend_mirror": "filter = 'linear', address = 'mirror-repeat'",
    "less": "compare = 'less'",
    "at_least": "compare = 'greater-equal', filter = 'nearest'",
}
COLOURS = "format = 'rgba16float', init = 'uniform', range = [0, 1]"
TEXTURES = {
    "line": ("1d<f32>", f"shape = [8], {COLOURS}"),
    "flat": ("2d<f32>", f"shape = [4, 8], {COLOURS}"),
    "words": ("2d<i32>", "shape = [4, 8], format = 'rg16sint', init = 'bits'"),
    "sheets": ("2d_array<f32>", f"shape = [3, 4, 8], {COLOURS}"),
    "volume": ("3d<f32>", f"shape = [2, 4, 8], {COLOURS}"),
    "cube": ("cube<f32>", f"shape = [6, 2, 2], {COLOURS}"),
    "cubes": ("cube_array<f32>", f"shape = [12, 4, 4], {COLOURS}"),
    "many": ("multisampled_2d<f32>", f"shape = [4, 8, 4], {COLOURS}"),
    "depth": ("depth_2d", "shape = [4, 8], init = 'uniform'"),
    "depths": ("depth_2d_array", "shape = [3, 4, 8], format = 'depth16unorm', init = 'uniform'"),
    "depth_cube": ("depth_cube", "shape = [6, 4, 4], init = 'uniform'"),
    "many_depths": ("depth_multisampled_2d", "shape = [4, 8, 4], init = 'uniform'"),
}
# p is a point of about -2 to 2, which is on no texel's edge or centre; `on_face` keeps as clear of them on a cube.
# k is a texel, and layer runs from -1 to 3.
READS = {
    "textureLoad(line, k.x, 0)": 0,
    "textureLoad(sheets, k.xy, k.z, 0)": 0,
    "textureLoad(volume, k, 0)": 0,
    "textureLoad(many, k.xy, i % 4)": 0,
    "textureLoad(depths, k.xy, k.z, 0)": ROUNDED,
    "textureLoad(many_depths, k.xy, i % 4)": 0,
    "vec4(textureDimensions(volume), textureDimensions(line))": 0,
    "vec4(textureDimensions(cubes, 0), textureNumLayers(cubes), textureNumLayers(sheets))": 0,
    "vec4(textureDimensions(many), textureNumSamples(many), textureNumLevels(flat))": 0,
    "textureSampleLevel(flat, near_repeat, p.xy, 2)": 0,
    "textureSampleLevel(flat, near_mirror, p.xy, 0, vec2(3, -2))": 0,
    "textureSampleLevel(flat, blend_mirror, p.xy, 0)": BLENDED,
    "textureSampleGrad(flat, blend, p.xy, vec2(1), vec2(0.5), vec2(-1, 1))": BLENDED,
    "textureSampleBaseClampToEdge(flat, blend_repeat, p.xy)": BLENDED,
    "textureSampleLevel(sheets, blend_repeat, p.xy, layer, 0)": BLENDED,
    "textureSampleLevel(volume, blend_repeat, p, 0, vec3(1, 2, 1))": BLENDED,
    "textureSampleLevel(cube, blend, p, 0)": BLENDED,
    "textureSampleLevel(cubes, near, p, k.z, 0)": 0,
    "textureSampleLevel(depth, near, p.xy, 0)": 0,
    "textureSampleCompareLevel(depth, less, p.xy, 0.5, vec2(1, 0))": BLENDED,
    "textureSampleCompareLevel(depth_cube, at_least, p, fract(p.x))": 0,
    "textureGather(2, flat, blend_repeat, p.xy, vec2(1, -3))": 0,
    "textureGather(1, words, near, p.xy)": 0,
    "textureGather(1, cube, near, on_face)": BLENDED,
    "textureGather(depth, near_mirror, p.xy)": 0,
    "textureGatherCompare(depths, less, p.xy, k.z, fract(p.z))": 0,
}
MAIN = f"@compute @workgroup_size({LANES}) fn"
PLACES = """
    let p = (vec3f((vec3(i) * vec3(37, 101, 73) + i / vec3(3, 5, 7)) % 128) - vec3(63.7, 63.6, 63.45)) / 32;
    let on_face = select(p, 2 * sign(p), abs(p) == vec3(max(abs(p.x), max(abs(p.y), abs(p.z)))));
    let k = vec3(i % 8, i / 8 % 4, i / 32 % 2);
    let layer = i32(i % 5) - 1;
"""
PLAIN_FORMATS = [name for name in FORMATS if not name.startswith("depth")]
STORAGE_FORMATS = [name for name in PLAIN_FORMATS if not name.endswith("srgb") and name != "rgb9e5ufloat"]


class Kernel:
    """Each group of statements is an entry point."""

    def __init__(self):
        self.declarations = []
        self.manifest = ['source = "k.wgsl"']

    def declare(self, name, type_, keys, table="buffers", space=""):
        self.declarations.append(f"@group(0) @binding({len(self.declarations)}) var{space} {name}: {type_};")
        self.manifest.append(f"{table}.{name} = {{ {keys} }}")

    def declare_rows(self, count):
        keys = f"shape = [{count * LANES}, 4], output = true, init = 'zeros'"
        self.declare("y", "array<vec4f>", keys, space="<storage, read_write>")

    def write(self, project, statements, each):
        wgsl = [*self.declarations, SRGB_STEPS]
        stages = []
        for first in range(0, len(statements), each):
            body = "\n".join(statements[first : first + each])
            wgsl.append(f"{MAIN} from{first}(@builtin(local_invocation_index) i: u32) {{ {PLACES} {body} }}")
            stages.append(f"{{ entry = 'from{first}', workgroups = 1 }}")
        return project.kernel("\n".join(wgsl), "\n".join([*self.manifest, f"stages = [{', '.join(stages)}]"]))


def into_rows(reads):
    return [f"y[{row * LANES} + i] = vec4f({read});" for row, read in enumerate(reads)]


def disagreements(bench, kernel, tolerances):
    """The names of the rows of `y` that differ by more than their tolerance, with the largest difference."""
    real, simulated = (outputs(on, kernel)["y"].reshape(len(tolerances), -1) for on in (bench, bench_of("simulator")))
    return {
        name: np.nanmax(np.abs(ours - theirs))
        for (name, tolerance), ours, theirs in zip(tolerances.items(), simulated, real, strict=True)
        if not np.allclose(ours, theirs, rtol=0, atol=tolerance, equal_nan=True)
    }


def test_every_function_and_kind_of_texture_agrees_with_the_device(project, bench):
    kernel = Kernel()
    kernel.declare_rows(len(READS))
    for name, (type_, keys) in TEXTURES.items():
        kernel.declare(name, f"texture_{type_}", keys)
    for name, keys in SAMPLERS.items():
        kernel.declare(name, "sampler_comparison" if "compare" in keys else "sampler", keys, table="samplers")
    assert disagreements(bench, kernel.write(project, into_rows(READS), len(READS)), READS) == {}


def test_every_format_is_read_as_on_the_device(project, bench):
    kernel = Kernel()
    kernel.declare_rows(len(PLAIN_FORMATS))
    reads = []
    for number, name in enumerate(PLAIN_FORMATS):
        keys = f"shape = [{LANES}], format = '{name}', init = 'bits'"
        kernel.declare(f"t{number}", f"texture_1d<{FORMATS[name].scalar}>", keys)
        read = f"textureLoad(t{number}, i, 0)"
        reads.append(f"steps({read})" if name.endswith("srgb") else read)
    tolerances = {name: ROUNDED if "norm" in name else 0 for name in PLAIN_FORMATS}
    assert disagreements(bench, kernel.write(project, into_rows(reads), SAMPLED_EACH), tolerances) == {}


def storable(name):
    """Values whose rounding is not the driver's choice: none is near a tie. Norms go past their range."""
    if "float" in name:
        return "round(p.xyzx * 16) / 8"
    if "norm" in name:
        bits = (16 if "16" in name else 8) - ("snorm" in name)
        top = "vec4(1023.0, 1023, 1023, 3)" if name.startswith("rgb10a2") else f"{2**bits - 1}.0"
        return f"(round(p.xyzx * {top}) + sign(p.yzxy) / 4) / {top}"
    return "k.xyzx * 50" if "uint" in name else "vec4i(p.xyzx * 100)"


def test_every_format_is_written_as_on_the_device(project, bench):
    kernel = Kernel()
    stores = []
    for name in STORAGE_FORMATS:
        kernel.declare(f"t_{name}", f"texture_storage_1d<{name}, write>", f"shape = [{LANES}], output = true")
        stores.append(f"textureStore(t_{name}, i, {storable(name)});")
    path = kernel.write(project, stores, STORED_EACH)
    real = outputs(bench, path)
    simulated = outputs(bench_of("simulator"), path)
    assert [name for name in real if not np.array_equal(real[name], simulated[name])] == []


def test_observers_see_texels_and_those_out_of_bounds(project):
    wgsl = """
        @group(0) @binding(0) var y: texture_storage_2d_array<rg32uint, write>;
        @group(0) @binding(1) var image: texture_2d<u32>;
        fn texel(source: texture_2d<u32>, x: i32) -> vec4u { return textureLoad(source, vec2(x, 1), 0); }
        @compute @workgroup_size(4) fn main(@builtin(local_invocation_index) i: u32) {
            textureStore(y, vec2(i, 0), 1, texel(image, i32(i) - 1));
            textureStore(y, vec2(0, 0), 2, textureLoad(image, vec2(0, 0), 1));
        }"""
    manifest = """
        source = "k.wgsl"
        stages = [{ entry = "main", workgroups = 1 }]
        buffers.image = { shape = [2, 3], format = "r8uint", init = "arange" }
        buffers.y = { shape = [2, 1, 3], output = true, init = "ones" }"""
    recorder, results = watched(project.kernel(wgsl, manifest))
    assert results["y"].tolist() == [[[[1, 1], [1, 1], [1, 1]]], [[[0, 0], [3, 0], [4, 0]]]]
    assert recorder.strays == [
        ("source", [[-1, 1]], (3, 2), False),
        ("y", [[3, 0, 1]], (3, 1, 2), True),
        ("image", [[0, 0, 1]], (3, 2, 1), False),
        ("y", [[0, 0, 2]], (3, 1, 2), True),
    ]
    (load,) = recorder.loads
    assert (load.region.space, load.region.writable, load.lanes.ids.tolist()) == ("texture", False, [1, 2, 3])
    assert load.region.element(load.offsets[2]) == ("image at (2, 1)", (2, 1))
    ((store, _),) = recorder.stores
    assert store.region.element(store.offsets[2]) == ("y at (2, 0, 1)", (2, 0, 1))
    recorder.assert_stores_are_in_memory()


def test_observers_see_the_texels_that_a_sampler_gives_weight(project):
    kernel = Kernel()
    kernel.declare_rows(1)
    kernel.declare("flat", "texture_2d<f32>", f"shape = [4, 8], {COLOURS}")
    kernel.declare("blend", "sampler", SAMPLERS["blend"], table="samplers")
    reads = ["textureSampleLevel(flat, blend, vec2(2.0 / 8, 1.5 / 4), 0)"]
    recorder, _ = watched(kernel.write(project, into_rows(reads), 1))
    assert [load.region.element(load.offsets[0])[1] for load in recorder.loads] == [(1, 1), (2, 1)]


def test_the_built_in_with_textures_passes():
    (result,) = assert_passes("life", variant="texture", adapter="simulator")
    assert not result.faults
