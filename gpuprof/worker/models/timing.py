"""Times a model, and each distinct node of it. ONNX Runtime's own profiler has only the host's times.

A run has a cost of its own, far above a small node's. So a node is timed in a graph of many copies of itself.
"""

from __future__ import annotations

import math
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from time import perf_counter

import numpy as np
import onnx
from onnx import helper, numpy_helper

from gpuprof.devices.interface import Progress
from gpuprof.devices.onnx.sessions import BoundSession
from gpuprof.errors import Error
from gpuprof.report.model_advice import VIEWS, advise
from gpuprof.report.models import Advice, AdviceCode, ModelProfile, Node, Provider, Tensor, total_us
from gpuprof.report.text import format_amount, format_time
from gpuprof.wgsl.semantics.layout import Data
from gpuprof.worker.activities import Activity
from gpuprof.worker.models import protos
from gpuprof.worker.models.graph import RunningGraph, is_setting, smallest_model

# Copies are added until a run lasts this long. A run's own cost, of tens of microseconds, is then small.
RUN_US = 2_000
MOST_COPIES = 256
SAMPLE_US = 5_000
SAMPLES = 9
# A slow node gets fewer samples.
PART_S = 0.5
_WORD = np.zeros(4, np.float32)


def _median_us(run_us: Callable[[int], float], budget_s: float, fewest: int = SAMPLES, fill: bool = False) -> float:
    """`run_us` takes a batch. With `fill`, the whole budget is used."""
    run_us(1)  # It compiles, and captures.
    batch = max(1, math.ceil(SAMPLE_US / max(run_us(1), 1)))
    deadline = perf_counter() + budget_s
    samples = [run_us(batch)]
    while perf_counter() < deadline and (fill or len(samples) < fewest):
        samples.append(run_us(batch))
    return statistics.median(samples)


class Timing:
    def __init__(self, graph: RunningGraph, time_s: float, progress: Progress) -> None:
        self.graph = graph
        self.sessions = graph.sessions
        self.time_s = time_s
        self.progress = progress
        self.is_captured = not self.sessions.no_webgpu and all(node.provider is Provider.WEBGPU for node in graph.nodes)
        self._makers = {tensor.name: node for node in graph.nodes for tensor in node.outputs}

    def profile(self, adapter: str) -> ModelProfile:
        graph = self.graph
        firsts = list({node.kind: node for node in reversed(graph.nodes)}.values())
        values = graph.values([t.name for node in firsts for t in node.inputs if not t.is_constant])
        # First, as it also brings the GPU's clocks up.
        wall_us = self._whole_us()
        launch_us = self._launch_us()
        timed: dict[int, Node] = {}
        for done, node in enumerate(firsts):
            self.progress(done / len(firsts))
            try:
                timed[node.kind] = replace(node, wall_us=self._node_us(node, values))
            except Error as error:
                timed[node.kind] = replace(node, untimed=str(error))
        nodes = [replace(n, wall_us=timed[n.kind].wall_us, untimed=timed[n.kind].untimed) for n in graph.nodes]
        parts_us = total_us(nodes)
        nodes = [node if node.wall_us is None else replace(node, share=node.wall_us / parts_us) for node in nodes]
        feeds = graph.feeds
        working = (node for node in nodes if node.provider is Provider.WEBGPU and node.op not in VIEWS)
        # Noise only ever adds time, and no node that dispatches can take less than a launch.
        launch_us = min([launch_us, *(n.wall_us for n in working if n.wall_us and n.wall_us > launch_us / 4)])
        return ModelProfile(
            model=graph.setting.path.name,
            adapter=adapter,
            runtime=self.sessions.version,
            dims=feeds.dims,
            inputs=tuple((graph.tensors[name], origin) for name, origin in feeds.origins.items()),
            nodes=tuple(nodes),
            wall_us=wall_us,
            is_captured=self.is_captured,
            launch_us=launch_us,
            no_webgpu=self.sessions.no_webgpu,
            findings=(*self._fixed_dims(wall_us), *advise(nodes, launch_us, has_gpu=not self.sessions.no_webgpu)),
            warnings=tuple(self._warnings(nodes)),
            files=tuple(map(str, graph.files)),
        )

    def _warnings(self, nodes: Sequence[Node]) -> list[str]:
        found = []
        for why in dict.fromkeys(node.untimed for node in nodes if node.untimed):
            names = [node.node for node in nodes if node.untimed == why]
            found.append(f"the shares leave out {format_amount(len(names), 'node')}, such as {names[0]}: {why}")
        if nested := [node.node for node in nodes if protos.has_graphs(self.graph.protos[node.node])]:
            found.append(f"{', '.join(nested[:3])} is timed as one node, with all the nodes within it")
        return found

    def _whole_us(self) -> float:
        graph = self.graph
        model = graph.model.SerializeToString()
        try:
            return self._model_us(model, graph.folder, self._on_gpu(), self.is_captured)
        except Error:
            if not self.is_captured:
                raise
        self.is_captured = False
        return self._model_us(model, graph.folder, self._on_gpu(), False)

    def _on_gpu(self) -> set[str]:
        """The inputs and outputs that lie there with no copy."""
        nodes = [node for node in self.graph.nodes if node.provider is Provider.WEBGPU]
        on_host = {
            t.name
            for n in self.graph.nodes
            if n.provider is not Provider.WEBGPU
            for t in n.inputs
            if n.op != "MemcpyToHost"
        }
        made = {tensor.name for node in nodes for tensor in node.outputs}
        return made | {t.name for node in nodes for t in node.inputs if t.name not in on_host and not is_setting(t)}

    def _model_us(
        self, model: bytes, folder: Path, on_gpu: set[str], capture: bool, dims: Mapping[str, int] | None = None
    ) -> float:
        graph = self.graph
        graph.announce(Activity.STARTING_ONNX)
        session = self.sessions.open(model, folder, capture=capture, dims=dims)
        outputs = {name: array if isinstance(array, np.ndarray) else None for name, array in graph.outputs.items()}
        graph.announce(Activity.RUNNING_MODEL)
        return _median_us(BoundSession(session, graph.feeds.arrays, outputs, on_gpu).run_us, self.time_s, fill=True)

    def _fixed_dims(self, wall_us: float) -> list[Advice]:
        """Nodes that only work out shapes are folded away once the sizes are known."""
        graph = self.graph
        before = sum(node.provider is Provider.CPU for node in graph.nodes)
        if self.sessions.no_webgpu or not before or not (dims := graph.feeds.dims):
            return []
        try:
            graph.announce(Activity.STARTING_ONNX)
            after = self.sessions.cpu_nodes(self.sessions.open(graph.original, graph.setting.path.parent, dims=dims))
            if after >= before:
                return []
            on_gpu = self._on_gpu() if after else {*graph.feeds.arrays, *graph.outputs}
            fixed_us = self._model_us(graph.original, graph.setting.path.parent, on_gpu, not after, dims)
        except Error:
            return []
        left = format_amount(after, "node") if after else "no node"
        replayed = "" if after else ", and replayed as a captured graph"
        text = (
            f"With its dimensions fixed, by ONNX Runtime's free dimension overrides, the CPU is left with {left}. So "
            f"run{replayed}, the whole measures {format_time(fixed_us)} in place of {format_time(wall_us)}."
        )
        return (
            [Advice(AdviceCode.FIX_DIMENSIONS, text, saving=1 - fixed_us / wall_us)]
            if fixed_us < 0.95 * wall_us
            else []
        )

    def _launch_us(self) -> float:
        proto = smallest_model().graph.node[0]
        return self._part_us(proto, {"x": _WORD}, [], on_cpu=bool(self.sessions.no_webgpu))

    def _node_us(self, node: Node, values: Mapping[str, Data]) -> float:
        graph = self.graph
        if odd := next((t for t in node.inputs if not (t.is_constant or isinstance(values[t.name], np.ndarray))), None):
            raise Error(f"its input {odd.name} is not a tensor")
        fixed = {tensor.name for tensor in node.inputs if self._is_fixed(tensor, node)}
        constants = [graph.constants.get(name) or numpy_helper.from_array(values[name], name) for name in fixed]
        feeds = {tensor.name: values[tensor.name] for tensor in node.inputs if tensor.name not in fixed}
        return self._part_us(graph.protos[node.node], feeds, constants, node.provider is Provider.CPU)

    def _is_fixed(self, tensor: Tensor, user: Node) -> bool:
        """A GPU node's shapes and axes come from the host, and would be read back if they were fed on the GPU."""
        maker = self._makers.get(tensor.name)
        is_on_host = maker.provider is Provider.CPU or maker.op == "MemcpyToHost" if maker else is_setting(tensor)
        return tensor.is_constant or (is_on_host and user.provider is Provider.WEBGPU)

    def _part_us(
        self, proto: onnx.NodeProto, feeds: Mapping[str, Data], constants: Sequence[onnx.TensorProto], on_cpu: bool
    ) -> float:
        once = self._copies(proto, feeds, constants, on_cpu, 1)
        once.run_us(1)
        if (once_us := once.run_us(1)) > RUN_US:
            return _median_us(once.run_us, PART_S)
        # What a lone run takes is mostly waiting, so the count comes from a row of them.
        once_us = once.run_us(math.ceil(RUN_US / once_us))
        count = min(MOST_COPIES, math.ceil(RUN_US / once_us) * 8)
        return _median_us(self._copies(proto, feeds, constants, on_cpu, count).run_us, PART_S) / count

    def _copies(
        self,
        proto: onnx.NodeProto,
        feeds: Mapping[str, Data],
        constants: Sequence[onnx.TensorProto],
        on_cpu: bool,
        count: int,
    ) -> BoundSession:
        """Their outputs lead nowhere, so that memory is reused and a Reshape is free, as within the model."""
        nodes = [
            protos.renamed(proto, {name: f"{name} copy {n}" for name in proto.output if name}, f" copy {n}")
            for n in range(count)
        ]
        # A graph must have an output.
        nodes.append(helper.make_node("Neg", ["gpuprof in"], ["gpuprof out"], "gpuprof anchor"))
        inputs, outputs = {**feeds, "gpuprof in": _WORD}, {"gpuprof out": _WORD}
        model = protos.assembled(nodes, inputs, outputs, constants, self.graph.model).SerializeToString()
        self.graph.announce(Activity.STARTING_ONNX)
        session = self.sessions.open(model, self.graph.folder, on_cpu=on_cpu, capture=self.is_captured)
        self.graph.announce(Activity.RUNNING_MODEL)
        on_host = feeds if proto.op_type == "MemcpyFromHost" else ()
        on_gpu = [name for name in (*inputs, *outputs) if not on_cpu and name not in on_host]
        return BoundSession(session, inputs, outputs, on_gpu)
