"""A whole ONNX model: the time of each node of the graph that really runs, and kernel folders cut from that."""
