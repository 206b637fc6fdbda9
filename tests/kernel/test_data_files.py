import io
import json
import tracemalloc
import zlib

import ml_dtypes
import numpy as np
import png
import pytest
from safetensors.numpy import save_file

import gpuprof
from gpuprof.kernel.arrays import conform
from gpuprof.kernel.datafiles import data_file, read_data
from gpuprof.wgsl.semantics.layout import Layout
from tests.helpers import DOUBLE, DOUBLE_MANIFEST, assert_passes

NUMBERS = np.array([[1.5, -2, 0.25], [4, 0, 96]])


def read(project, text, shape, dtype="<f4", texture_format=""):
    layout = Layout.plain(shape, np.dtype(dtype))
    return conform(read_data(data_file(project.folder, text), "x", layout, texture_format), shape, layout.dtype)


@pytest.mark.parametrize(
    "dtype", ["f2", "f4", "f8", ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2]
)
def test_a_tensor_of_any_float_gives_its_values(project, dtype):
    save_file({"a": np.ones(5, dtype), "dense/kernel:0": NUMBERS.astype(dtype)}, project.folder / "m.safetensors")
    assert read(project, "m.safetensors:dense/kernel:0", (2, 3)).tolist() == NUMBERS.tolist()


def test_bf16_gives_its_bits_to_a_buffer_of_u16_and_integers_keep_their_values(project):
    tensors = {"x": np.array([1, -2], ml_dtypes.bfloat16), "ids": np.array([7, 2**32 - 1])}
    save_file(tensors, project.folder / "m.safetensors")
    assert read(project, "m.safetensors", (2,), "<u2").tolist() == [0x3F80, 0xC000]
    assert read(project, "m.safetensors:ids", (2,), "<u4").tolist() == [7, 2**32 - 1]


def test_only_the_tensor_that_is_asked_for_is_read(project):
    size = 8 * 2**30
    header = {
        "vast": {"dtype": "U8", "shape": [size], "data_offsets": [0, size]},
        "x": {"dtype": "F32", "shape": [1], "data_offsets": [size, size + 4]},
    }
    text = json.dumps(header).encode()
    with (project.folder / "m.safetensors").open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        file.seek(size, io.SEEK_CUR)  # A hole, which takes no disk.
        file.write(np.float32(3).tobytes())
    tracemalloc.start()
    try:
        assert read(project, "m.safetensors", (1,)).tolist() == [3]
        with pytest.raises(gpuprof.Error, match=f"has shape .{size}., and .1. is needed"):
            read(project, "m.safetensors:vast", (1,))
        assert tracemalloc.get_traced_memory()[1] < 2**24
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("key", "shape", "message"),
    [
        (
            "layer.weight",
            (3, 2),
            r'BF16 tensor "layer.weight" .* shape \[2, 3\], and \[3, 2\] is needed, which is its transpose',
        ),
        ("layer.weight", (3,), 'give the buffer dtype = "u16"'),
        ("layer.wieght", (2, 3), 'no tensor "layer.wieght"; did you mean "layer.weight"'),
        ("waves", (2, 3), "holds C64"),
    ],
)
def test_a_tensor_that_does_not_suit_says_why(project, key, shape, message):
    tensors = {"layer.weight": NUMBERS.astype(ml_dtypes.bfloat16), "waves": NUMBERS.astype("c8")}
    save_file(tensors, project.folder / "m.safetensors")
    with pytest.raises(gpuprof.Error, match=message):
        read(project, f"m.safetensors:{key}", shape, "<u4")


def picture(project, rows, width=2, name="p.png", **kind):
    stream = io.BytesIO()
    png.Writer(width, len(rows), **{"greyscale": "palette" not in kind, **kind}).write(stream, rows)
    return project.write(name, stream.getvalue())


COLOUR = {"greyscale": False}


@pytest.mark.parametrize(
    ("row", "kind", "white", "rgba"),
    [
        ([0, 51], {}, 255, [[0, 0, 0, 255], [51, 51, 51, 255]]),
        ([0, 1], {"bitdepth": 1}, 1, [[0, 0, 0, 1], [1, 1, 1, 1]]),
        ([1, 2], {"bitdepth": 2, "transparent": 2}, 3, [[1, 1, 1, 3], [2, 2, 2, 0]]),
        ([9, 8, 7, 6], {"alpha": True}, 255, [[9, 9, 9, 8], [7, 7, 7, 6]]),
        ([1, 0], {"palette": [(1, 2, 3, 4), (5, 6, 7)], "bitdepth": 4}, 255, [[5, 6, 7, 255], [1, 2, 3, 4]]),
        ([1, 2, 3, 4, 5, 6], {**COLOUR, "interlace": True, "gamma": 0.5}, 255, [[1, 2, 3, 255], [4, 5, 6, 255]]),
        ([1, 2, 3, 0, 5, 6, 7, 8], {**COLOUR, "alpha": True}, 255, [[1, 2, 3, 0], [5, 6, 7, 8]]),
        ([1, 258], {"bitdepth": 16}, 65535, [[1, 1, 1, 65535], [258, 258, 258, 65535]]),
        ([1, 2, 3, 1, 2, 60001], {**COLOUR, "bitdepth": 16, "transparent": (1, 2, 3)}, 65535, [[1, 2, 3, 0], [1, 2, 60001, 65535]]),
    ],
)  # fmt: skip
def test_every_kind_of_png_gives_floats_from_0_to_1(project, row, kind, white, rgba):
    picture(project, [row], **kind)
    assert read(project, "p.png", (1, 2, 4)).tolist() == np.float32(np.array([rgba]) / white).tolist()


@pytest.mark.parametrize(
    ("bits", "dtype", "texture_format", "texels"),
    [
        (8, "u1", "r8unorm", [200, 255]),
        (8, "i1", "r8snorm", [100, 127]),
        (8, "<u2", "r16unorm", [200 * 257, 65535]),
        (8, "<u2", "r16uint", [200, 255]),
        (16, "u1", "r8unorm", [1, 255]),
        (16, "<i4", "", [200, 65535]),
    ],
)
def test_a_png_is_scaled_for_a_normalised_format_and_kept_for_integers(project, bits, dtype, texture_format, texels):
    picture(project, [[200, 2**bits - 1]], bitdepth=bits)
    assert read(project, "p.png", (1, 2), dtype, texture_format).tolist() == [texels]


def test_a_png_fills_flat_buffers_layers_and_bgra(project):
    picture(project, [[1, 2, 3, 4, 5, 6], [7, 8, 9, 10, 11, 12]], **COLOUR)
    assert read(project, "p.png", (12,), "u1").tolist() == list(range(1, 13))
    assert read(project, "p.png", (4, 4), "u1")[1].tolist() == [4, 5, 6, 255]
    assert read(project, "p.png", (2, 1, 2, 4), "u1", "bgra8unorm")[1, 0, 0].tolist() == [9, 8, 7, 255]


@pytest.mark.parametrize(
    ("shape", "message"),
    [((3, 2, 4), "3 wide and 2 high"), ((2, 6), "3 wide and 2 high"), ((2, 3), "its green would be lost")],
)
def test_a_png_is_never_reordered_or_stripped_of_colour(project, shape, message):
    picture(project, [range(9), range(9)], width=3, **COLOUR)
    with pytest.raises(gpuprof.Error, match=message):
        read(project, "p.png", shape)


@pytest.mark.parametrize("bits", [8, 16])
def test_every_cut_and_every_flipped_byte_of_a_png_is_an_error(project, bits):
    data = picture(project, [[1, 2], [3, 4]], bitdepth=bits).read_bytes()
    damaged = [data[:i] for i in range(len(data))]
    damaged += [data[:i] + bytes([data[i] ^ 1]) + data[i + 1 :] for i in range(len(data))]
    chunks = dict(png.Reader(bytes=data).chunks())
    for pixels in (b"not deflated", zlib.compress(bytes(1 + bits // 4))):  # The second has one row of the two.
        stream = io.BytesIO()
        png.write_chunks(stream, (chunks | {b"IDAT": pixels}).items())
        damaged.append(stream.getvalue())
    indexed = picture(project, [[0, 1], [1, 0]], palette=[(1, 1, 1), (2, 2, 2)]).read_bytes()
    stream = io.BytesIO()
    png.write_chunks(stream, [chunk for chunk in png.Reader(bytes=indexed).chunks() if chunk[0] != b"PLTE"])
    damaged.append(stream.getvalue())
    for content in damaged:
        project.write("p.png", content)
        with pytest.raises(gpuprof.Error, match=r"truncated or damaged|not a PNG"):
            read(project, "p.png", (2, 2))


def test_a_damaged_or_unfetched_safetensors_file_says_so(project):
    path = project.folder / "m.safetensors"
    save_file({"x": NUMBERS}, path)
    data = path.read_bytes()
    for length in range(len(data)):
        path.write_bytes(data[:length])
        with pytest.raises(gpuprof.Error, match="truncated, damaged"):
            read(project, path.name, (2, 3))
    path.write_text("version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(gpuprof.Error, match="git lfs pull"):
        read(project, path.name, (2, 3))


def test_tensors_serve_as_init_as_expected_and_as_an_input(project):
    x = np.arange(100).astype(ml_dtypes.bfloat16)
    save_file({"in": x, "out": 2 * x.astype("f4"), "other": -x}, project.folder / "m.safetensors")
    manifest = DOUBLE_MANIFEST.replace('"normal"', '"m.safetensors:in"')
    kernel = project.kernel(DOUBLE, manifest.replace("output = true", 'output = true, expected = "m.safetensors:out"'))
    assert_passes(kernel)
    assert gpuprof.check(kernel, inputs={"x": f"{project.folder}/m.safetensors:other"}).exit_code == 1


INVERT = """
@group(0) @binding(0) var x: texture_2d<f32>;
@group(0) @binding(1) var y: texture_storage_2d<rgba8unorm, write>;
@compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3u) {
    textureStore(y, id.xy, vec4(1.0 - textureLoad(x, id.xy, 0).rgb, 1.0));
}"""


@pytest.mark.parametrize("texture_format", ["rgba8unorm", "bgra8unorm", "rgba8snorm", "rgba16float"])
def test_a_shader_sees_the_same_picture_in_each_format(project, texture_format):
    pixels = np.arange(18).reshape(3, 6) * 15
    picture(project, pixels.tolist(), name="in.png", **COLOUR)
    picture(project, (255 - pixels).tolist(), name="out.png", **COLOUR)
    manifest = f"""
        source = "k.wgsl"
        stages = [{{ entry = "main", workgroups = [2, 3] }}]
        buffers.x = {{ shape = [3, 2, 4], format = "{texture_format}", init = "in.png" }}
        buffers.y = {{ shape = [3, 2, 4], output = true, expected = "out.png", atol = 1 }}"""
    assert_passes(project.kernel(INVERT, manifest))
