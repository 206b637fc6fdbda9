def matmul(a, b):
    return a @ b


def graph(M, N, K):
    """An f16 MatMul would round its result to f16, which is another problem."""
    from onnx import parser

    return parser.parse_model(f"""
        <ir_version: 10, opset_import: ["" : 21]>
        matmul (float16[{M}, {K}] a, float16[{K}, {N}] b) => (float[{M}, {N}] c) {{
            wide_a = Cast <to = 1> (a)
            wide_b = Cast <to = 1> (b)
            c = MatMul (wide_a, wide_b)
        }}
    """)
