"""Some nodes of a model as a kernel folder: their graph as reference and rival, and their real tensors as inputs."""

from __future__ import annotations

import io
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
from gpuprof.worker.models.references import for_the_cpu, worst_nmse
from gpuprof.worker.models.selecting import Port, places, ports
from gpuprof.worker.models.starter import first_output, held_as, starting_wgsl

SOURCE = "kernel.wgsl"
REFERENCE = "reference.onnx"
RIVAL = "rival.onnx"
# Of protobuf.
MAX_GRAPH_BYTES = 2**31 - 2**20
# Beyond this NMSE, the CPU provider does other work than the model did, as with random numbers.
MOST_NMSE = 1e-2
# Up to this, the default tolerances suit the rival.
SLIGHT_NMSE = 1e-10
# Another GPU may sum in another order.
NMSE_MARGIN = 10


def folder_files(
    graph: RunningGraph, chosen: Sequence[Node], profile: ModelProfile
) -> tuple[dict[str, bytes], list[str]]:
    """By name, with the manifest last; and warnings."""
    extractor = _Extractor(graph, chosen, profile)
    return extractor.files(), extractor.warnings


def write_folder(folder: Path, files: Mapping[str, bytes]) -> None:
    for name, data in files.items():
        write_atomically(folder / name, data)


class _Extractor:
    def __init__(self, graph: RunningGraph, chosen: Sequence[Node], profile: ModelProfile) -> None:
        self.graph = graph
        self.chosen = chosen
        self.profile = profile
        self.ports = ports(graph, chosen)
        self.warnings: list[str] = []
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
        ranks = {
            new: len(self.graph.tensors[old].shape) for old, new in self.names.items() if old in self.graph.tensors
        }
        reference = self._graph([part for node in self.nodes for part in for_the_cpu(node, ranks)], with_weights=False)
        nmse = self._error_against(reference)
        if has_reference := nmse is not None:
            files[REFERENCE] = reference
        self.warnings += self._doubts()
        lines = list(self._head(nmse))
        for port in self.ports:
            table: dict[str, Any] = {"shape": list(port.shape)}
            dtype = (held_as(port) or ("", "u32"))[1]
            if dtype != "f32":
                table["dtype"] = dtype
            if port.is_output:
                table["output"] = True
            held = self._held(port, np.dtype(DTYPES[dtype]))
            if not (port.is_output and has_reference):
                table["expected" if port.is_output else "init"] = name = (
                    f"{'out' if port.is_output else 'in'}-{port.name}.npy"
                )
                files[name] = _npy(held)
            lines += ("", f"[buffers.{port.name}]", *(toml_pair(key, value) for key, value in table.items()))
        origin = f"{self.profile.model}, in opset {protos.opset_of(self.graph.model)}"
        files[SOURCE] = starting_wgsl(origin, self.nodes, self.ports, self.fixed).encode()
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

    def _error_against(self, reference: bytes) -> float | None:
        """The NMSE of what the model gave. None if the reference will not do."""
        wanted = {value.name for value in onnx.load_model_from_string(reference).graph.input}
        try:
            exact = run_on_cpu(reference, {name: self.values[name] for name in wanted}, None)
        except Error as error:
            trouble = f"the CPU provider cannot run these nodes ({error})"
        else:
            if (nmse := worst_nmse(self._side(outputs=True), exact)) <= MOST_NMSE:
                return nmse
            trouble = f"the CPU provider gives other outputs than the model did (an NMSE of {nmse:.2g})"
        self.warnings.append(f"{trouble}, so a check is only against what the model gave, for these inputs")
        return None

    def _doubts(self) -> Iterator[str]:
        if self.profile.no_webgpu:
            yield "these nodes are of the CPU provider's graph, which has other fusions, and computes most f16 in f32"
        for name, array in self._side(outputs=True).items():
            if array.dtype.kind == "f" and np.isnan(array).any():
                yield f"{name} holds NaN, which proves little; give the model real data with --input"
                return

    def _held(self, port: Port, dtype: np.dtype[Any]) -> Data:
        array = np.stack([self.values[name] for name in port.names.values()]).reshape(port.shape)
        held = array.astype(dtype)
        if dtype.kind != "f" and (held != array.astype(np.float64)).any():
            raise Error(f"{port.tensors[0].name} has values that do not fit in WGSL's 32 bits")
        return held

    def _head(self, nmse: float | None) -> Iterator[str]:
        profile = self.profile
        names = {node.node for node in self.chosen}
        timed = [node for node in profile.nodes if node.node in names]
        ops = ", ".join(dict.fromkeys(node.op_type for node in self.nodes))
        yield toml_pair("format", FORMAT)
        yield _text("description", f"{ops} of {profile.model}, from {self.chosen[0].node}")
        yield toml_pair("source", SOURCE)
        yield toml_pair("stages", [{"entry": "main", "invocations": [first_output(self.ports)[1]], "fold": True}])
        if nmse is not None:
            yield toml_pair("reference", REFERENCE)
        else:
            yield "# ONNX Runtime's CPU provider is no reference for these nodes, so `expected` is what the model gave."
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
        yield toml_pair("places", places(timed, profile.nodes))
        if nmse and nmse > SLIGHT_NMSE:
            yield f"# In the model they had an NMSE of {nmse:.2g}. This bounds the rival, and not your kernel."
            yield toml_pair("rival_nmse", float(f"{NMSE_MARGIN * nmse:.2g}"))


def _npy(array: Data) -> bytes:
    np.save(data := io.BytesIO(), array, allow_pickle=False)
    return data.getvalue()


def _text(key: str, value: str) -> str:
    return toml_pair(key, printable(value, one_line=True))


def _rounded(value: float) -> float:
    return float(f"{value:.4g}")
