def matmul(a, b):
    return a @ b


def graph(M, N, K):
    from onnx import parser

    return parser.parse_model(f"""
        <ir_version: 10, opset_import: ["" : 21]>
        matmul (float16[{M}, {K}] a, float16[{K}, {N}] b) => (float[{M}, {N}] c) {{
            product = MatMul (a, b)
            c = Cast <to = 1> (product)
        }}
    """)
