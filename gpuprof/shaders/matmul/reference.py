def matmul(a, b):
    return a @ b


def graph(M, N, K):
    from onnx import parser

    return parser.parse_model(f"""
        <ir_version: 10, opset_import: ["" : 21]>
        matmul (float[{M}, {K}] a, float[{K}, {N}] b) => (float[{M}, {N}] c) {{ c = MatMul (a, b) }}
    """)
