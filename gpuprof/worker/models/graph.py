"""The graph that ONNX Runtime really runs: after its fusions, with its copies, and with each tensor's real shape."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
from onnx import helper

from gpuprof.devices.onnx.sessions import Ran, Sessions
from gpuprof.errors import Error
from gpuprof.report.models import Node, Provider, Tensor
from gpuprof.wgsl.semantics.layout import Data
from gpuprof.worker.activities import Activity, Announce
from gpuprof.worker.models import protos
from gpuprof.worker.models.inputs import make_feeds
from gpuprof.worker.models.requests import ModelSetting

COPIES = ("MemcpyFromHost", "MemcpyToHost")
# A tensor of so few integers is a shape, an axis or the like, whose values are part of what a node does.
MOST_SETTINGS = 16
# What the profiler calls the types that numpy names otherwise.
_TYPES = {"float": "float32", "double": "float64", "MLFloat16": "float16", "BFloat16": "bfloat16"}


def smallest_model() -> onnx.ModelProto:
    word = np.zeros(4, np.float32)
    return protos.assembled([helper.make_node("Neg", ["x"], ["y"], "nothing")], {"x": word}, {"y": word})


class RunningGraph:
    def __init__(self, setting: ModelSetting, folder: Path, announce: Announce) -> None:
        """`folder` is empty, for the optimised graph and its weights."""
        self.folder = folder
        self.setting = setting
        self.announce = announce
        announce(Activity.STARTING_ONNX)
        original = protos.read_model(setting.path)
        self.feeds = make_feeds(original.graph, setting)
        inputs = (file.path for file in setting.input_files.values())
        self.files = [setting.path, *(setting.path.parent / name for name in protos.weight_files(original)), *inputs]
        protos.name_nodes(original.graph)
        self.original_names = [node.name for node in original.graph.node]
        self.original = original.SerializeToString()
        self.sessions = Sessions(smallest_model().SerializeToString())
        self.model = self._optimized()
        self.protos = {node.name: node for node in self.model.graph.node}
        self.constants = {tensor.name: tensor for tensor in self.model.graph.initializer}
        session = self.sessions.open(self.model.SerializeToString(), self.folder, profile_in=self.folder)
        announce(Activity.RUNNING_MODEL)
        self.outputs = self._run(session)
        self.tensors = {name: Tensor(name, array.dtype.name, array.shape) for name, array in self.feeds.arrays.items()}
        for name, tensor in self.constants.items():
            self.tensors[name] = Tensor(name, protos.numpy_type(tensor.data_type).name, tuple(tensor.dims), True)
        self.nodes = list(self._described(self.sessions.nodes_that_ran(session)))

    def _optimized(self) -> onnx.ModelProto:
        path = self.folder / "optimized.onnx"
        self.sessions.open(self.original, self.setting.path.parent, save_to=path)
        model = onnx.load(path, load_external_data=False)
        protos.name_nodes(model.graph)
        protos.sort_nodes(model.graph, self.original_names)
        # An old model lists its weights among its inputs.
        inputs = [value for value in model.graph.input if value.name in self.feeds.arrays]
        del model.graph.input[:]
        model.graph.input.extend(inputs)
        model.ir_version = max(model.ir_version, protos.IR_VERSION)
        return model

    def _run(self, session: object) -> dict[str, Data]:
        try:
            return self.sessions.run(session, self.feeds.arrays)
        except Error as error:
            inputs = ", ".join(f"{name} ({origin})" for name, origin in self.feeds.origins.items())
            raise Error(
                f"{error}; its inputs were {inputs}, so try other sizes, or give real data with --input"
            ) from None

    def _described(self, ran: dict[str, Ran]) -> Iterator[Node]:
        kinds: dict[Hashable, int] = {}
        for proto in self.model.graph.node:
            seen = ran.get(proto.name, Ran(False, [], []))
            for name, (type_, shape) in zip(filter(None, proto.output), seen.outputs, strict=False):
                self.tensors[name] = Tensor(name, _TYPES.get(type_, type_.removesuffix("_t")), tuple(shape))
            inputs, outputs = (
                tuple(self.tensors.get(name, Tensor(name, "unknown", ())) for name in names)
                for names in (protos.inputs_of(proto), filter(None, proto.output))
            )
            provider = Provider.COPY if proto.op_type in COPIES else Provider.CPU if seen.on_cpu else Provider.WEBGPU
            work = (
                proto.domain,
                proto.op_type,
                provider,
                tuple((replace(tensor, name=""), self._settings(tensor)) for tensor in (*inputs, *outputs)),
                tuple(map(bool, (*proto.input, *proto.output))),
                tuple(sorted(attribute.SerializeToString() for attribute in proto.attribute)),
            )
            yield Node(proto.name, proto.op_type, provider, inputs, outputs, kinds.setdefault(work, len(kinds)))

    def _settings(self, tensor: Tensor) -> bytes:
        return self.constant(tensor.name).tobytes() if tensor.is_constant and is_setting(tensor) else b""

    def constant(self, name: str) -> Data:
        return protos.weights_of(self.constants[name], self.folder)

    def values(self, names: Collection[str]) -> dict[str, Data]:
        """As one run of the model makes them."""
        found = {name: self.feeds.arrays[name] for name in names if name in self.feeds.arrays}
        found |= {name: self.constant(name) for name in names if name in self.constants}
        if wanted := [name for name in dict.fromkeys(names) if name not in found]:
            model = onnx.ModelProto()
            model.CopyFrom(self.model)
            del model.graph.output[:]
            model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in wanted)
            self.announce(Activity.STARTING_ONNX)
            session = self.sessions.open(model.SerializeToString(), self.folder)
            self.announce(Activity.RUNNING_MODEL)
            found |= self._run(session)
        return found


def is_setting(tensor: Tensor) -> bool:
    return tensor.dtype == "int64" and len(tensor.shape) <= 1 and sum(tensor.shape) <= MOST_SETTINGS
