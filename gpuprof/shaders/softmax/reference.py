import numpy as np


def softmax(x):
    x -= x.max(axis=1, keepdims=True)
    np.exp(x, out=x)
    x /= x.sum(axis=1, keepdims=True)
    return x


def graph(rows, cols):
    from onnx import parser

    return parser.parse_model(f"""
        <ir_version: 10, opset_import: ["" : 21]>
        softmax (float[{rows}, {cols}] x) => (float[{rows}, {cols}] y) {{ y = Softmax <axis = 1> (x) }}
    """)
