"""Whole ONNX models. Each test holds on the CPU provider, as on Mesa 22, and on the WebGPU provider."""

import runpy
import tomllib
from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx import numpy_helper, parser

import gpuprof
from gpuprof import quantized
from gpuprof.kernel.catalog import BUILTIN_FOLDER
from gpuprof.report.adapter import Adapter
from gpuprof.report.records import ONNX_CPU, Estimate, ModelPart
from gpuprof.report.whole_model import whole_model
from tests.cli.in_process import command_line
from tests.helpers import QUICK, assert_passes, checked, read_csv

HEAD = '<ir_version: 10, opset_import: ["" : 21, "com.microsoft" : 1]>'
DICE = np.random.default_rng(0)
DIMS = {"batch": 1, "tokens": 6}
MATMUL = """let row = i / 32u; var sum = 0.0;
    for (var k = 0u; k < 16u; k++) { sum += embeddings_gather[row * 16u + k] * weights[k * 32u + i % 32u]; }
    dense_matmul[i] = sum;"""
DOTS = "var sum = 0.0; for (var k = 0u; k < 128u; k++) { sum += queries[i * 128u + k] * sinks[i * 128u + k]; } dots[i] = sum;"


@pytest.fixture(params=["any", pytest.param("webgpu", marks=pytest.mark.new_driver)])
def on_webgpu(request):
    return request.param == "webgpu"


def save(folder, text, names=None, external=False, **weights):
    """`names` gives nodes and tensors the awkward names that exporters do."""
    model = parser.parse_model(HEAD + text)
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in weights.items())
    names = names or {}
    for node in model.graph.node:
        node.name = names.get(node.output[0], "").removesuffix("_output_0")
        for side in (node.input, node.output):
            side[:] = [names.get(name, name) for name in side]
    for tensor in model.graph.initializer:
        tensor.name = names.get(tensor.name, tensor.name)
    onnx.save(model, folder / "model.onnx", save_as_external_data=external, location="weights.data", size_threshold=256)
    return folder / "model.onnx"


def encoder(folder):
    text = """g (int64[batch, tokens] input_ids, float[batch, tokens, 1] attention_mask) => (float[batch, tokens, 32] y) {
        e = Gather(table, input_ids)
        h = MatMul(e, w)
        t = Tanh(h)
        m = Mul(t, attention_mask)
        y = Hardmax(m)
    }"""
    names = {"e": "/embeddings/Gather_output_0", "h": "/layer.0/dense/MatMul_output_0", "w": "onnx::MatMul_12"}
    return save(
        folder,
        text,
        names,
        True,
        table=DICE.normal(size=(50, 16)).astype("f4"),
        w=DICE.normal(size=(16, 32)).astype("f4"),
    )


def fill_in(folder, body):
    source = folder / "kernel.wgsl"
    lines = source.read_text().splitlines()
    source.write_text("\n".join(body if "// Write" in line else line for line in lines))


def test_from_a_model_to_its_table_and_from_a_node_to_a_race(project, on_webgpu):
    path = encoder(project.folder)
    flags = "--dim", "batch=1", "--dim", "tokens=6", "--time", 0.02
    done = command_line("model", path, *flags, "--csv", project.folder / "nodes.csv")
    rows = {row["op"]: row for row in read_csv(project.folder / "nodes.csv")}
    assert (rows["MatMul"]["node"], rows["MatMul"]["shapes"]) == (
        "/layer.0/dense/MatMul",
        "f32[1,6,16] f32[16,32] -> f32[1,6,32]",
    )
    assert sum(float(row["share"]) for row in read_csv(project.folder / "nodes.csv")) == pytest.approx(1, abs=1e-5)
    for words in ("input_ids i64[1,6] (random, under 50)", "(ones)", "its parts add up to", "was cut out"):
        assert words in done.stdout
    if on_webgpu:
        assert [rows[op]["provider"] for op in ("MatMul", "Hardmax", "MemcpyToHost")] == ["WebGPU", "CPU", "copy"]
        assert "The CPU runs 1 node (1 Hardmax)" in done.stdout
    assert ("These are CPU times" in done.stdout) == (rows["MatMul"]["provider"] == "CPU")

    folder = project.folder / "kernel"
    command_line("model", path, *flags, "--extract", "/layer.0/dense/MatMul", "--out", folder)
    path.unlink()
    assert "192 never written" in checked(folder).message
    fill_in(folder, MATMUL)
    rival, ours = gpuprof.run(folder, **QUICK).results
    assert (rival.variant, rival.check.status, ours.check.status, ours.speedup.baseline) == (
        "onnx",
        "pass",
        "pass",
        "onnx",
    )
    assert (
        ours.findings[0].code == "whole-model"
        and "of model.onnx. In their place, the whole would go" in ours.findings[0].evidence
    )


def test_24_einsums_are_told_to_fuse_and_become_one_kernel(project, on_webgpu):
    path = project.folder / "sinks.onnx"
    onnx.save(runpy.run_path(BUILTIN_FOLDER / "sink_dot" / "reference.py")["graph"](24, 8, 128), path)
    profile = gpuprof.model(path, extract="Einsum*", out=project.folder / "fused", **QUICK)
    (advice,) = profile.findings
    assert (advice.code, advice.nodes) == ("fuse-repeats", tuple(f"Einsum_{n}" for n in range(24)))
    assert 0.5 < advice.saving < 1
    assert profile.is_captured or not on_webgpu
    assert "<table>" in profile._repr_html_() and len(profile.to_rows()) == 24
    fill_in(project.folder / "fused", DOTS)
    assert_passes(profile.folder, onnx=True)


def test_a_chain_is_named_and_a_gap_in_it_is_refused(project, on_webgpu):
    path = save(project.folder, "g (float[64] x) => (float[64] y) { a = Sin(x) b = Exp(a) c = Mul(b, a) y = Abs(c) }")
    (advice,) = gpuprof.model(path, **QUICK).findings
    assert advice.text.startswith("Sin → Exp → Mul → Abs, in a chain")
    with pytest.raises(gpuprof.Error, match="Exp_1 must run between the chosen nodes"):
        gpuprof.model(path, extract="Sin_0,Mul_2", out=project.folder / "k")
    folder = gpuprof.model(path, extract=["Exp_1", "Sin_0"], out=project.folder / "k", **QUICK).folder
    buffers = tomllib.loads((project.folder / "k" / "kernel.toml").read_text())["buffers"]
    assert [name for name, buffer in buffers.items() if buffer.get("output")] == ["a", "b"]
    fill_in(project.folder / "k", "a[i] = sin(x[i]); b[i] = exp(a[i]);")
    assert_passes(folder, onnx=True, rtol=1e-3, atol=1e-3)


def test_quantized_f16_and_convolution_nodes_are_timed_and_their_rivals_pass(project, on_webgpu):
    values, scales = quantized.pack(DICE.normal(size=(8, 64)))
    text = """g (float[1, 64] x, float16[4, 8] half, float[1, 3, 8, 8] picture) => (float[1, 8] q, float16[8, 4] s, float[1, 4, 6, 6] c, bool[1, 8] b) {
        q = com.microsoft.MatMulNBits <K = 64, N = 8, bits = 4, block_size = 32> (x, packed, scales)
        s = Transpose(half)
        convolved = Conv(picture, filter)
        c = Relu(convolved)
        b = Greater(q, zero)
    }"""
    weights = {
        "packed": values,
        "scales": scales.astype("f4"),
        "filter": DICE.normal(size=(4, 3, 3, 3)).astype("f4"),
        "zero": np.float32(0),
    }
    path = save(project.folder, text, **weights)
    profile = gpuprof.model(path, **QUICK)
    assert all(node.wall_us for node in profile.nodes) and not profile.warnings
    for op in ("MatMulNBits", "Transpose", "Conv", "Greater"):
        name = next(node.node for node in profile.nodes if node.op.endswith(op))
        folder = gpuprof.model(path, extract=name, out=project.folder / op, **QUICK).folder
        assert (project.folder / op / "reference.onnx").exists()
        assert_passes(folder, variant="onnx")
        assert "never written" in checked(folder, adapter="simulator", variant="default").message


def test_given_inputs_settle_the_dimensions(project):
    np.save(project.folder / "ids.npy", np.array([[1, 2, 3]], "i4"))
    profile = gpuprof.model(encoder(project.folder), inputs={"input_ids": project.folder / "ids.npy"}, **QUICK)
    assert (profile.dims, profile.inputs[0][1]) == ({"batch": 1, "tokens": 3}, "ids.npy")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "give each a size, with --dim batch=N --dim tokens=N"),
        ({"dims": {"token": 1}}, 'did you mean "tokens"'),
        ({"dims": {"batch": 1.5}}, "batch must be a whole number"),
        ({"dims": {"batch": 2**30, "tokens": 2**30}}, "over gpuprof's limit"),
        ({"dims": DIMS, "inputs": {"ids": [1]}}, 'no input "ids"'),
        ({"dims": DIMS, "inputs": {"input_ids": [[1, 2]]}}, "has 2 for tokens, which is 6 already"),
        ({"inputs": {"input_ids": [[0.5]]}}, "does not fit in int64"),
        ({"dims": DIMS, "extract": "Tanh_2"}, "each needs the other"),
        ({"dims": DIMS, "extract": "Tanh", "out": "k"}, "is an operator; name its nodes, such as Tanh_2"),
        ({"dims": DIMS, "extract": "Tanh_3", "out": "k"}, 'did you mean "Tanh_2"'),
        ({"dims": DIMS, "extract": "Tanh_2", "out": "."}, "it is not empty"),
    ],
)
def test_bad_options(project, monkeypatch, options, words):
    monkeypatch.chdir(project.folder)
    with pytest.raises(gpuprof.Error, match=words):
        gpuprof.model(encoder(project.folder), **options)
    assert not (project.folder / "k").exists()


def test_bad_files(project):
    path = encoder(project.folder)
    with pytest.raises(gpuprof.Error, match="is a whole model; `gpuprof model`"):
        gpuprof.run(path)
    (project.folder / "weights.data").unlink()
    whole = path.read_bytes()
    troubles = {
        whole: "which is not beside it",
        whole[:99]: "is truncated",
        b"": "has no nodes",
        b"version https://git-lfs": "git lfs pull",
    }
    for data, words in troubles.items():
        path.write_bytes(data)
        with pytest.raises(gpuprof.Error, match=words):
            gpuprof.model(path, dims=DIMS)


def test_what_a_speedup_means_for_the_whole():
    base = checked("copy", sanitize=False)
    part = ModelPart("m.onnx", base.adapter.name, wall_us=1000, part_us=100, share=0.1, places=6)

    def timed(variant, us):
        return replace(base, variant=variant, part_of=part, wall_us=Estimate(us, None, None, us, us, 0))

    ((_, finding),) = whole_model([timed("onnx", 130), timed("mine", 50)])
    assert "from 1.00 ms to 950 µs (1.05× faster). In all 6 places" in finding.evidence
    assert finding.evidence.endswith("to 700 µs (1.43× faster).")
    elsewhere = replace(timed("mine", 50), adapter=Adapter("another GPU"))
    assert list(whole_model([replace(timed("onnx", 5), adapter=Adapter(ONNX_CPU)), elsewhere])) == []


def test_a_repeated_chain_knows_its_places_and_a_flat_input_is_doubted(project):
    text = """g (float[64] x, float[64] mask) => (float[64] y) {
        a = Sin(x) b = Mul(a, mask) c = Sin(b) d = Mul(c, mask) e = Sin(d) f = Abs(e) y = Mul(f, mask) }"""
    folder = project.folder / "k"
    gpuprof.model(save(project.folder, text), extract="Sin_0,Mul_1", out=folder, **QUICK)
    assert gpuprof.load(folder).part_of.places == 2
    fill_in(folder, "b[i] = sin(x[i]);")
    assert "mask is 1 everywhere" in checked(folder, atol=1e-3).check.doubts[0]
    assert not checked(folder, atol=1e-3, inputs={"mask": np.arange(64) % 2}).check.passed


@pytest.mark.new_driver
def test_a_rival_that_sums_in_f16_is_raced_and_the_kernel_is_held_to_the_usual_tolerance(project):
    text = "g (float16[1, 2048] x) => (float16[1, 256] y) { y = MatMul(x, w) }"
    path = save(project.folder, text, w=DICE.normal(size=(2048, 256)).astype("f2"))
    folder = project.folder / "k"
    gpuprof.model(path, extract="*", out=folder, **QUICK)
    body = "var s = 0.0; for (var k = 0u; k < 2048u; k++) { s += f32(x[k]) * f32(w[k * 256u + i]); } y[i] = f16(s);"
    fill_in(folder, body)
    rival, ours = gpuprof.run(folder, **QUICK).results
    assert rival.check.passed and "held only to rival_nmse" in rival.message
    assert ours.check.passed and ours.speedup and ours.check.outputs[0].max_nmse is None


def test_nodes_that_cannot_be_checked_say_so(project):
    text = "g (float[64] x, int64[4] n) => (float[64] l, int64[4] m) { l = Log(x) m = Mul(n, big) }"
    path = save(project.folder, text, big=np.int64(2**40))
    profile = gpuprof.model(path, extract="Log_0", out=project.folder / "log", **QUICK)
    assert "l holds NaN" in profile.warnings[-1]
    with pytest.raises(gpuprof.Error, match="m has values that do not fit"):
        gpuprof.model(path, extract="Mul_1", out=project.folder / "mul", **QUICK)


def test_a_csv_replaces_neither_the_model_nor_its_weights_nor_the_kernel(project):
    profile = gpuprof.model(encoder(project.folder), dims=DIMS, extract="Tanh_2", out=project.folder / "k", **QUICK)
    for name in ("model.onnx", "weights.data", "k/kernel.toml"):
        with pytest.raises(gpuprof.Error, match="was left as it is"):
            profile.to_csv(project.folder / name)
