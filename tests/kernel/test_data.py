import os

import numpy as np
import pytest

import gpuprof
from benchmarks.plain import load
from tests.helpers import DOUBLE, DOUBLE_MANIFEST, KERNELS, Y_U32, assert_passes, checked

X = np.arange(100.0)


def output_for(project, source, kernel=None):
    assert_passes(kernel or project.kernel(), inputs={"x": source}, save_outputs=project.folder / "out")
    return np.load(project.folder / "out" / "y.npy")


def test_inputs_come_from_arrays_and_every_kind_of_file(project):
    np.save(project.folder / "big_endian.npy", np.asfortranarray(X.astype(">f8").reshape(4, 25)))
    np.savez(project.folder / "several.npz", x=X, other=X[::-1])
    X.astype("<f4").tofile(project.folder / "raw.bin")
    for source in (X, *(project.folder / name for name in ("big_endian.npy", "several.npz", "raw.bin"))):
        assert output_for(project, source).tolist() == (2 * X).tolist()
    assert output_for(project, f"{project.folder}/several.npz:other")[0] == 198


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("a.npy", lambda path: np.save(path, np.array([{}] * 100), allow_pickle=True), "pickled"),
        ("a.npy", lambda path: np.save(path, X[:99]), r"shape \[99\], and \[100\] is needed"),
        ("a.npy", lambda path: np.save(path, X * 1e300), "does not fit in float32"),
        ("a.npy", lambda path: path.write_text("1,2,3"), "not a .npy file"),
        ("a.npy", lambda path: (np.save(path, X), os.truncate(path, 500)), "truncated: it has 500 of the 928 bytes"),
        ("a.npy", lambda path: (np.save(path, X), os.truncate(path, 20)), "header is truncated"),
        ("a.npz", lambda path: np.savez(path, a=X, b=X), 'no array "x"'),
        ("a.npz", lambda path: path.write_text("PK"), "not a zip file"),
        ("a.bin", lambda path: X.tofile(path), "800 bytes"),
        ("a.bin", lambda path: None, "no such file"),
    ],
)
def test_bad_data_is_refused(project, name, write, message):
    write(project.folder / name)
    with pytest.raises(gpuprof.Error, match=message):
        gpuprof.check(project.kernel(), inputs={"x": project.folder / name})


def test_a_transposed_input_is_refused():
    with pytest.raises(gpuprof.Error, match=r"shape \[3, 2\]"):
        gpuprof.check("softmax", params={"rows": 2, "cols": 3}, inputs={"x": np.zeros((3, 2))})


@pytest.mark.parametrize(
    ("reference", "line", "message"),
    [
        ("def double(x):\n    print(x[0])\n    return 1 / 0", 3, "double raised ZeroDivisionError"),
        ("\ndef double(x):\n    return x[1:]", 2, r"shape \[99\], and \[100\] is needed"),
        ("def double(x):\n    pass", 1, "it is None"),
        ("def double(xs):\n    return xs", 1, 'did you mean "x"'),
        ("def double(x):\n    return (x", 2, "SyntaxError"),
        ("import sys\nsys.exit(1)", 2, "SystemExit"),
        ("def double(x):\n    while True: x = x + 1", 2, "timed out after 1 s"),
    ],
)
def test_a_faulty_reference_is_pointed_at(project, reference, line, message):
    with pytest.raises(gpuprof.Error, match=message) as raised:
        gpuprof.check(project.kernel(reference=reference), timeout=1 if "while" in reference else 30)
    at = raised.value.diagnostic.location
    assert (raised.value.exit_code, at.path, at.line) == (2, str(project.folder / "ref.py"), line)


def test_a_reference_sees_edits_to_its_neighbours_and_may_print(project, capsys):
    kernel = project.kernel(
        reference="import factor\ndef double(x):\n    print('hello', x.dtype)\n    return factor.F * x"
    )
    project.write("factor.py", "F = 2")
    assert checked(kernel).check.passed
    assert capsys.readouterr().out == "hello float64\n"
    project.write("factor.py", "F = 3")
    assert checked(kernel).check.status == "fail"


def test_the_seed_decides_the_inputs(project):
    outputs = []
    for seed in (1, 1, 2):
        assert_passes(project.kernel(), seed=seed, save_outputs=project.folder)
        outputs.append(np.load(project.folder / "y.npy").tolist())
    assert outputs[0] == outputs[1] != outputs[2]


def test_padding_is_hidden():
    assert_passes(KERNELS / "vec3_stride.toml")


def test_records_are_structured_arrays_and_groups_may_be_sparse(project):
    wgsl = """
        struct P { at: vec3f, id: u32, v: vec3f }
        struct Args { scale: mat2x2f, shift: vec2f, _pad0: f32, n: u32 }
        @group(0) @binding(3) var<storage, read_write> ps: array<P>;
        @group(2) @binding(0) var<uniform> args: Args;
        @group(2) @binding(1) var<storage, read> unused: array<f32>;
        @compute @workgroup_size(1) fn go(@builtin(workgroup_id) g: vec3u) {
            ps[g.x].at += vec3f(args.scale * ps[g.x].v.xy + args.shift, f32(args.n));
        }"""
    manifest = """
        source = "k.wgsl"
        reference = "ref.py:move"
        stages = [{ entry = "go", workgroups = ["n"] }]
        params.n = 5
        buffers.ps = { shape = ["n"], init = "normal", output = true }
        args.args = { scale = [[1, 2], [3, 4]], shift = [0.5, "n / 2"] }"""
    reference = """
        def move(ps, n):
            ps["at"][:, :2] += ps["v"][:, :2] @ [[1, 2], [3, 4]] + [0.5, n / 2]
            ps["at"][:, 2] += n
            return ps"""
    (result,) = assert_passes(project.kernel(wgsl, manifest, reference))
    assert [output.name for output in result.check.outputs] == ["ps.at", "ps.id", "ps.v"]


TEXTURES = """
    @group(0) @binding(0) var image: texture_2d<f32>;
    @group(0) @binding(1) var blend: sampler;
    @group(0) @binding(2) var result: texture_storage_2d<rgba32float, write>;
    @compute @workgroup_size(4, 4) fn main(@builtin(global_invocation_id) id: vec3u) {
        let size = textureDimensions(result);
        if any(id.xy >= size) { return; }
        textureStore(result, id.xy, textureSampleLevel(image, blend, (vec2f(id.xy) + vec2f(1.5, 0.5)) / vec2f(size), 0.0));
    }"""
TEXTURES_MANIFEST = """
    source = "k.wgsl"
    reference = "ref.py:shift"
    stages = [{ entry = "main", invocations = [7, 5] }]
    buffers.image = { shape = [5, 7, 4], init = "uniform", format = "rgba8unorm" }
    buffers.result = { shape = [5, 7, 4], output = true }
    samplers.blend = { filter = "nearest", address = "repeat" }"""
TEXTURES_REFERENCE = "import numpy as np\ndef shift(image):\n    return np.roll(image, -1, axis=1) / 255"


def test_textures_and_samplers(project):
    assert_passes(project.kernel(TEXTURES, TEXTURES_MANIFEST, TEXTURES_REFERENCE))


def test_dtype_overrides_the_declared_type(project):
    wgsl = Y_U32 + "@compute @workgroup_size(1) fn main() { y[0] = pack2x16float(vec2f(1.5, -2.0)); }"
    kernel = project.expecting(wgsl, [1.5, -2.0])
    assert_passes(project.write("k.toml", kernel.read_text().replace("output", 'dtype = "f16", output')))


def test_stages_have_their_own_sources_and_names_for_buffers(project):
    project.write("second.wgsl", DOUBLE)
    stages = '[{ entry = "main", invocations = ["n"], bind = { y = "t" } }, { entry = "main", source = "second.wgsl", invocations = ["n"], bind = { x = "t" } }]'
    manifest = (
        DOUBLE_MANIFEST.replace('[{ entry = "main", invocations = ["n"] }]', stages) + 'buffers.t = { shape = ["n"] }'
    )
    assert_passes(project.kernel(manifest=manifest, reference="def double(x):\n    return 4 * x"))


@pytest.mark.parametrize("name", ["saxpy", "vec3_stride", "tree_sum", "missing_barrier"])
def test_a_bare_file_runs_on_guesses(name):
    result = checked(KERNELS / f"{name}.wgsl")
    assert (result.check.status, result.diagnostics) == ("unchecked", ())


def test_a_bare_file_with_textures_runs_on_guesses(project):
    result = checked(project.write("k.wgsl", TEXTURES))
    assert (result.check.status, result.message) == ("unchecked", "")


def test_a_bare_file_that_writes_nothing_is_a_warning(project):
    result = checked(project.write("k.wgsl", DOUBLE.replace("id.x < arrayLength(&y)", "id.x > 1000000u")))
    assert "wrote nothing" in result.diagnostics[0].message


def test_the_entry_points_of_a_bare_file_are_not_compared(project):
    path = project.write("k.wgsl", DOUBLE + "@compute @workgroup_size({{WG}}) fn other() { y[0] = 1.0; }")
    results = gpuprof.run(path, params={"WG": 8, "n": 64}, time=0.01).results
    assert [(r.variant, r.speedup.verdict) for r in results] == [("main", "baseline"), ("other", "baseline")]


def test_a_bare_file_with_no_entry_point_says_so(project):
    with pytest.raises(gpuprof.Error, match=r"k\.wgsl:1: there is no @compute"):
        gpuprof.load(project.write("k.wgsl", ""))


def test_a_later_job_never_gets_an_earlier_jobs_buffer(bench, project):
    """Even while something still holds the old one on the device."""
    first = load(bench, project.kernel(), inputs={"x": X})
    bench.release([], forget_data=True)
    second = load(bench, project.kernel(), inputs={"x": -X})
    assert (first.run_once()["y"][1], second.run_once()["y"][1]) == (2, -2)
