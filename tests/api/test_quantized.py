import struct

import numpy as np
import pytest

import gpuprof
from gpuprof import quantized
from tests.helpers import assert_passes

WEIGHTS = np.random.default_rng(0).normal(size=(6, 128))


@pytest.mark.parametrize(("bits", "block"), [(4, 32), (8, 32), (4, 64), (8, 16)])
def test_packing_loses_under_a_step_and_is_what_onnx_runtime_reads(bits, block):
    import onnxruntime
    from onnx import parser

    values, scales = quantized.pack(WEIGHTS, bits, block)
    assert (values.shape, scales.dtype) == ((6, 128 // block, block * bits // 8), np.float16)
    weights = quantized.unpack(values.view("u4").ravel(), scales, bits, block)
    assert (np.abs(weights - WEIGHTS) <= 1.1 * np.repeat(np.abs(scales), block, -1)).all()
    model = parser.parse_model(f"""<ir_version: 10, opset_import: ["" : 21, "com.microsoft" : 1]>
        g (float[128, 128] x, uint8{list(values.shape)} w, float{list(scales.shape)} s) => (float[128, 6] y) {{
            y = com.microsoft.MatMulNBits <K = 128, N = 6, bits = {bits}, block_size = {block}> (x, w, s) }}""")
    feeds = {"x": np.eye(128, dtype="f4"), "w": values, "s": scales.astype("f4")}
    (theirs,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)
    np.testing.assert_allclose(theirs.T, weights, atol=1e-6)


def test_ggml_blocks():
    q4 = np.frombuffer(struct.pack("<e16B", 0.5, *(0xF0 | low for low in range(16))), "u1")
    assert quantized.unpack(*quantized.from_ggml(q4)).tolist() == [(v - 8) / 2 for v in range(16)] + [3.5] * 16
    q8 = np.frombuffer(struct.pack("<e32b", 2, *range(-16, 16)), "u1")
    assert quantized.unpack(*quantized.from_ggml(q8, 8), 8).tolist() == list(range(-32, 32, 2))
    for bits in (4, 8):
        packed = quantized.pack(WEIGHTS, bits)
        for blocks in (stored := quantized.to_ggml(*packed, bits), stored.reshape(6, -1)):
            np.testing.assert_equal(quantized.from_ggml(blocks, bits), packed)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: quantized.pack(np.ones(33)), "must be a multiple of the block"),
        (lambda: quantized.pack(np.full(32, np.nan)), "must be finite"),
        (lambda: quantized.unpack(np.zeros((8, 2, 16), "u1"), np.ones((2, 8))), "does not suit scales"),
        (lambda: quantized.pack(WEIGHTS, bits=5), "bits must be 4 or 8"),
        (lambda: quantized.pack(WEIGHTS, blocks=16), 'did you mean "block"'),
        (lambda: quantized.unpack(*quantized.pack(WEIGHTS), bits=8), "24 scales need 768 bytes"),
    ],
)
def test_bad_input(call, words):
    with pytest.raises(gpuprof.Error, match=words):
        call()


def test_the_builtin_takes_packed_weights_and_awkward_sizes():
    values, scales = quantized.pack(np.r_[WEIGHTS[:4], np.zeros((1, 128))])
    assert_passes("matvec_q4", params={"N": 5, "K": 128}, inputs={"weights": values, "scales": scales}, onnx=True)
    forms = {("WG", "ROWS", "SUBNORMALS"): [(32, 16, True), (128, 2, False)]}
    assert_passes("matvec_q4", variant="tuned", params={"N": 9, "K": 32 * 67, **forms})
