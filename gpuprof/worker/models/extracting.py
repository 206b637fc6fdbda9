"""Some nodes of a model as a kernel folder: their graph as reference and rival, and their real tensors as inputs."""

from __future__ import annotations

import io
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from gpuprof.devices.onnx.runtime import run_on_cpu
from gpuprof.errors import Error, printable
from gpuprof.files import write_atomically
from gpuprof.kernel.catalog import MANIFEST_NAME
from gpuprof.kernel.manifest import DTYPES, FORMAT
from gpuprof.kernel.toml_text import toml_pair
from gpuprof.report.models import ModelProfile, Node, Provider
from gpuprof.wgsl.semantics.layout import Data
from gpuprof.worker.models import protos
from gpuprof.worker.models.graph import RunningGraph
from gpuprof.worker.models.selecting import Port, ports
from gpuprof.worker.models.starter import held_as, starting_wgsl

SOURCE = "kernel.wgsl"
REFERENCE = "reference.onnx"
RIVAL = "rival.onnx"
# Of protobuf.
MAX_GRAPH_BYTES = 2**31 - 2**20
# It lets MatMulNBits round its other operand to 8 bits.
_INEXACT = "accuracy_level"


def folder_files(graph: RunningGraph, chosen: Sequence[Node], profile: ModelProfile) -> dict[str, bytes]:
    """By name, with the manifest last."""
    return _Extractor(graph, chosen, profile).files()


def write_folder(folder: Path, files: Mapping[str, bytes]) -> None:
    for name, data in files.items():
        write_atomically(folder / name, data)


class _Extractor:
    def __init__(self, graph: RunningGraph, chosen: Sequence[Node], profile: ModelProfile) -> None:
        self.graph = graph
        self.chosen = chosen
        self.profile = profile
        self.ports = ports(graph, chosen)
        for port in self.ports:
            if not held_as(port):
                raise Error(f"{port.tensors[0].name} holds {port.tensors[0].dtype}, for which WGSL has no type")
            if 0 in port.shape:
                raise Error(f"{port.tensors[0].name} is empty at these sizes, and a buffer cannot be")
        self.names = {old: new for port in self.ports for old, new in port.names.items()}
        made = {tensor.name for node in chosen for tensor in node.outputs}
        fixed = [t.name for node in chosen for t in node.inputs if t.name not in made and t.name not in self.names]
        values = graph.values([*self.names, *fixed])
        if sum(array.nbytes for array in values.values()) > MAX_GRAPH_BYTES:
            raise Error("these nodes have over 2 GiB of tensors; choose fewer, or smaller sizes")
        inner = [name for node in chosen for t in (*node.inputs, *node.outputs) if (name := t.name) not in self.names]
        self.names |= {name: f"T{number}" for number, name in enumerate(dict.fromkeys(inner), 1)}
        for copy in (node for node in chosen if node.provider is Provider.COPY):
            self.names[copy.outputs[0].name] = self.names[copy.inputs[0].name]
        self.values = {self.names[name]: array for name, array in values.items()}
        self.fixed = {self.names[name]: values[name] for name in fixed}
        self.nodes = [
            protos.renamed(graph.protos[n.node], self.names) for n in chosen if n.provider is not Provider.COPY
        ]

    def files(self) -> dict[str, bytes]:
        files = {RIVAL: self._graph(self.nodes, with_weights=True)}
        reference = self._graph(list(map(_exact, self.nodes)), with_weights=False)
        if has_reference := self._runs_on_cpu(reference):
            files[REFERENCE] = reference
        lines = list(self._head(has_reference))
        for port in self.ports:
            table: dict[str, Any] = {"shape": list(port.shape)}
            dtype = (held_as(port) or ("", "u32"))[1]
            if dtype != "f32":
                table["dtype"] = dtype
            if port.is_output:
                table["output"] = True
            if not (port.is_output and has_reference):
                table["expected" if port.is_output else "init"] = name = (
                    f"{'out' if port.is_output else 'in'}-{port.name}.npy"
                )
                files[name] = self._npy(port, np.dtype(DTYPES[dtype]))
            lines += ("", f"[buffers.{port.name}]", *(toml_pair(key, value) for key, value in table.items()))
        files[SOURCE] = starting_wgsl(self.profile.model, self.nodes, self.ports, self.fixed).encode()
        return files | {MANIFEST_NAME: ("\n".join(lines) + "\n").encode()}

    def _side(self, *, outputs: bool) -> dict[str, Data]:
        return {name: self.values[name] for p in self.ports if p.is_output == outputs for name in p.names.values()}

    def _graph(self, nodes: Sequence[onnx.NodeProto], with_weights: bool) -> bytes:
        """The rival keeps its weights, as ONNX Runtime may prepare constants. The reference takes them as inputs."""
        weights = {self.names[t.name] for port in self.ports for t in port.tensors if t.is_constant}
        # numpy has no form of them that ONNX Runtime takes as an input.
        kept = {name for name in weights if with_weights or self.values[name].dtype.kind == "V"}
        constants = [numpy_helper.from_array(self.values[name], name) for name in (*self.fixed, *sorted(kept))]
        inputs = {name: array for name, array in self._side(outputs=False).items() if name not in kept}
        model = protos.assembled(nodes, inputs, self._side(outputs=True), constants, self.graph.model)
        return bytes(model.SerializeToString())

    def _runs_on_cpu(self, reference: bytes) -> bool:
        """The CPU provider lacks some operators, such as those that ONNX Runtime has turned to NHWC."""
        wanted = {value.name for value in onnx.load_model_from_string(reference).graph.input}
        try:
            run_on_cpu(reference, {name: self.values[name] for name in wanted}, None)
        except Error:
            return False
        return True

    def _npy(self, port: Port, dtype: np.dtype[Any]) -> bytes:
        array = np.stack([self.values[name] for name in port.names.values()]).reshape(port.shape)
        held = array.astype(dtype)
        if dtype.kind != "f" and (held != array.astype(np.float64)).any():
            raise Error(f"{port.tensors[0].name} has values that do not fit in WGSL's 32 bits")
        np.save(data := io.BytesIO(), held, allow_pickle=False)
        return data.getvalue()

    def _head(self, has_reference: bool) -> Iterator[str]:
        profile = self.profile
        names = {node.node for node in self.chosen}
        timed = [node for node in profile.nodes if node.node in names]
        ops = ", ".join(dict.fromkeys(node.op_type for node in self.nodes))
        output = next(port for port in self.ports if port.is_output)
        yield toml_pair("format", FORMAT)
        yield _text("description", f"{ops} of {profile.model}, from {self.chosen[0].node}")
        yield toml_pair("source", SOURCE)
        yield toml_pair("stages", [{"entry": "main", "invocations": [math.prod(output.shape)], "fold": True}])
        if has_reference:
            yield toml_pair("reference", REFERENCE)
        else:
            yield "# ONNX Runtime's CPU provider cannot run these nodes, so `expected` is what the model gave."
            yield _text("captured", profile.model)
        yield toml_pair("onnx", RIVAL)
        yield from (
            "",
            "# What these nodes were of the whole, so that a run can say what a speedup would mean.",
            "[model]",
        )
        yield _text("name", profile.model)
        yield _text("adapter", "" if profile.no_webgpu else profile.adapter)
        yield toml_pair("wall_us", _rounded(profile.wall_us))
        yield toml_pair("part_us", _rounded(sum(node.wall_us or 0 for node in timed)))
        yield toml_pair("share", _rounded(sum(node.share or 0 for node in timed)))
        yield toml_pair("places", _places(timed, profile.nodes))


def _places(chosen: Sequence[Node], nodes: Sequence[Node]) -> int:
    """How many nodes do the work of a lone one. Several are known to belong together only where they were chosen."""
    return sum(node.kind == chosen[0].kind for node in nodes) if len(chosen) == 1 else 1


def _text(key: str, value: str) -> str:
    return toml_pair(key, printable(value, one_line=True))


def _rounded(value: float) -> float:
    return float(f"{value:.4g}")


def _exact(node: onnx.NodeProto) -> onnx.NodeProto:
    copy = protos.renamed(node, {})
    kept = [attribute for attribute in node.attribute if attribute.name != _INEXACT]
    del copy.attribute[:]
    copy.attribute.extend(kept)
    return copy
