import numpy as np


def sink_dot(queries, sinks):
    return np.einsum("lhd,lhd->lh", queries, sinks)


def graph(layers, heads, dim):
    """An Einsum for each layer. A tensor called `queries[3]` is that slice of the buffer, so nothing is split."""
    from onnx import TensorProto, helper

    def tensors(name, *shape):
        return [helper.make_tensor_value_info(f"{name}[{i}]", TensorProto.FLOAT, shape) for i in range(layers)]

    nodes = [
        helper.make_node("Einsum", [f"queries[{i}]", f"sinks[{i}]"], [f"dots[{i}]"], equation="hd,hd->h")
        for i in range(layers)
    ]
    inputs = tensors("queries", heads, dim) + tensors("sinks", heads, dim)
    body = helper.make_graph(nodes, "sink_dot", inputs, tensors("dots", heads))
    return helper.make_model(body, ir_version=10, opset_imports=[helper.make_opsetid("", 21)])
