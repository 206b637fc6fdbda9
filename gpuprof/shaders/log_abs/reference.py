import numpy as np


def log_abs(x):
    return np.log(np.abs(x + 1))


def graph(n):
    from onnx import parser

    return parser.parse_model(f"""
        <ir_version: 10, opset_import: ["" : 21]>
        log_abs (float[{n}] x) => (float[{n}] y) <float one = {{1.0}}> {{
            shifted = Add (x, one)
            size = Abs (shifted)
            y = Log (size)
        }}
    """)
