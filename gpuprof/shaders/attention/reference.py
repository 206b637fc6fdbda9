import numpy as np


def attention(query, sink, keys, values, dim):
    scores = np.einsum("hd,hkd->hk", query, keys)
    scores = np.column_stack([scores, np.einsum("hd,hd->h", query, sink)]) / np.sqrt(dim)
    weights = np.exp(scores - scores.max(axis=1, keepdims=True))
    weights /= weights.sum(axis=1, keepdims=True)
    return np.einsum("hk,hkd->hd", weights[:, :-1], values)


def graph(heads, dim, cache):
    """Shaped so that nothing is transposed or copied but the scores."""
    from onnx import parser

    return parser.parse_model(f"""
        <ir_version: 10, opset_import: ["" : 21]>
        attention (
            float[{heads}, {dim}, 1] query, float[{heads}, 1, {dim}] sink,
            float[{heads}, {cache}, {dim}] keys, float[{heads}, {cache}, {dim}] values
        ) => (float[{heads}, 1, {dim}] result)
        <float scale = {{{dim**-0.5:.9f}}}, int64[3] row = {{{heads}, 1, {cache + 1}}},
         int64[1] start = {{0}}, int64[1] stop = {{{cache}}}, int64[1] axis = {{2}}> {{
            scaled = Mul (query, scale)
            scores = MatMul (keys, scaled)
            sink_score = MatMul (sink, scaled)
            column = Concat <axis = 1> (scores, sink_score)
            all_scores = Reshape (column, row)
            all_weights = Softmax <axis = 2> (all_scores)
            weights = Slice (all_weights, start, stop, axis)
            result = MatMul (weights, values)
        }}
    """)
