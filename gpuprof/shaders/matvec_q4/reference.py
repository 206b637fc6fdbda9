import numpy as np

from gpuprof import quantized

# All the weights of the large preset, as floats, would take 4 GB.
ROWS_AT_A_TIME = 256


def matvec(weights, scales, x):
    pieces = (slice(start, start + ROWS_AT_A_TIME) for start in range(0, len(weights), ROWS_AT_A_TIME))
    return np.concatenate([quantized.unpack(weights[rows], scales[rows]) @ x for rows in pieces])


def graph(N, K):
    """MatMulNBits has its scales in the type of x, so with f32 sums it reads 20 bytes for a block, and not 18."""
    from onnx import parser

    if K % 32:
        raise ValueError(f"the weights come in blocks of 32, but K = {K}")
    return parser.parse_model(f"""
        <ir_version: 10, opset_import: ["" : 21, "com.microsoft" : 1]>
        matvec (float[1, {K}] x, uint8[{N}, {K // 32}, 16] weights, float[{N}, {K // 32}] scales)
        => (float[1, {N}] y) {{
            y = com.microsoft.MatMulNBits <K = {K}, N = {N}, bits = 4, block_size = 32> (x, weights, scales)
        }}
    """)
