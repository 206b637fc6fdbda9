"""Reading and building ONNX's messages."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Iterator, Mapping, Sequence
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import external_data_helper, helper, numpy_helper

from gpuprof import disk
from gpuprof.errors import Error
from gpuprof.files import reason
from gpuprof.wgsl.semantics.layout import Data

IR_VERSION = 10
_OPSET = 21


def read_model(path: Path) -> onnx.ModelProto:
    """Without the weights that lie in other files."""
    try:
        if not path.is_file():
            raise Error(f"cannot read {path}: {'it is not a file' if path.exists() else 'no such file'}")
        data = path.read_bytes()
        if data.startswith(b"version https://git-lfs"):
            raise Error(f"cannot read {path}: it is a Git LFS pointer, and not the model; run `git lfs pull`")
        model = onnx.load_model_from_string(data)
    except OSError as error:
        raise Error(f"cannot read {path}: {reason(error)}") from None
    except Error:
        raise
    except Exception:  # protobuf's errors share no base class with onnx's.
        raise Error(f"{path} is not an ONNX model, or is truncated") from None
    if not model.graph.node:
        raise Error(f"{path} is not an ONNX model, or has no nodes")
    for location in weight_files(model):
        if not disk.here(path.parent / location).is_file():
            raise Error(f'{path} keeps its weights in "{location}", which is not beside it')
    return model


def weight_files(model: onnx.ModelProto) -> list[str]:
    return list(dict.fromkeys(filter(None, map(_location, model.graph.initializer))))


def _location(tensor: onnx.TensorProto) -> str:
    return (
        external_data_helper.ExternalDataInfo(tensor).location
        if external_data_helper.uses_external_data(tensor)
        else ""
    )


def name_nodes(graph: onnx.GraphProto) -> None:
    """Each gets a name of its own. One that has none is named after its operator and its place."""
    taken: set[str] = set()
    for place, node in enumerate(graph.node):
        name = node.name or f"{node.op_type}_{place}"
        while name in taken:
            name += "_"
        taken.add(name)
        node.name = name


def sort_nodes(graph: onnx.GraphProto, order: Iterable[str]) -> None:
    """As near to this order of names as lets each come after what it needs. ONNX Runtime's own often runs backwards."""
    nodes = list(graph.node)
    places = {name: place for place, name in enumerate(order)}
    makers = {name: index for index, node in enumerate(nodes) for name in node.output}
    sorter = TopologicalSorter({i: [makers[n] for n in inputs_of(node) if n in makers] for i, node in enumerate(nodes)})
    sorter.prepare()
    ready: list[tuple[int, int]] = []
    found = []
    while sorter.is_active():
        for index in sorter.get_ready():
            heapq.heappush(ready, (places.get(nodes[index].name, -1), index))
        _, index = heapq.heappop(ready)
        found.append(renamed(nodes[index], {}))
        sorter.done(index)
    del graph.node[:]
    graph.node.extend(found)


def inputs_of(node: onnx.NodeProto) -> list[str]:
    """With those that the graphs within it take from outside."""
    inner = (name for attribute in node.attribute for graph in _graphs(attribute) for name in _free_names(graph))
    return [*filter(None, node.input), *(name for name in dict.fromkeys(inner) if name not in node.input)]


def is_nhwc(node: onnx.NodeProto) -> bool:
    return "nhwc" in node.domain


def opset_of(model: onnx.ModelProto) -> int:
    return next((opset.version for opset in model.opset_import if opset.domain in ("", "ai.onnx")), _OPSET)


def has_graphs(node: onnx.NodeProto) -> bool:
    return any(any(_graphs(attribute)) for attribute in node.attribute)


def _graphs(attribute: onnx.AttributeProto) -> Iterator[onnx.GraphProto]:
    if attribute.HasField("g"):
        yield attribute.g
    yield from attribute.graphs


def _free_names(graph: onnx.GraphProto) -> Iterator[str]:
    own = {value.name for value in (*graph.input, *graph.initializer)}
    own.update(name for node in graph.node for name in node.output)
    return (name for node in graph.node for name in inputs_of(node) if name not in own)


def numpy_type(element_type: int) -> np.dtype[Any]:
    return np.dtype(helper.tensor_dtype_to_np_dtype(element_type))


def weights_of(tensor: onnx.TensorProto, folder: Path) -> Data:
    copy = onnx.TensorProto()
    copy.CopyFrom(tensor)  # Or the data would stay in the graph.
    return numpy_helper.to_array(copy, str(folder))


def described(name: str, array: Data) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)


def renamed(node: onnx.NodeProto, names: Mapping[str, str], suffix: str = "") -> onnx.NodeProto:
    copy = onnx.NodeProto()
    copy.CopyFrom(node)
    copy.name += suffix
    for side in (copy.input, copy.output):
        side[:] = [names.get(name, name) for name in side]
    return copy


def assembled(
    nodes: Iterable[onnx.NodeProto],
    inputs: Mapping[str, Data],
    outputs: Mapping[str, Data],
    constants: Iterable[onnx.TensorProto] = (),
    like: onnx.ModelProto | None = None,
) -> onnx.ModelProto:
    """With the opsets of the model that its nodes come from."""
    taken, made = ([described(name, array) for name, array in side.items()] for side in (inputs, outputs))
    graph = helper.make_graph(list(nodes), "part", taken, made, list(constants))
    domains = {"", *(node.domain for node in graph.node)}
    is_nested = any(map(has_graphs, graph.node))
    opsets: Sequence[onnx.OperatorSetIdProto] = [helper.make_opsetid("", _OPSET)]
    if like:
        opsets = [opset for opset in like.opset_import if opset.domain in (*domains, "ai.onnx") or is_nested]
    return helper.make_model(graph, opset_imports=opsets, ir_version=max(IR_VERSION, like.ir_version if like else 0))
