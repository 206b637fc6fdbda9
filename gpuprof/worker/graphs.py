"""ONNX graphs, matched with a kernel's buffers by name. A tensor called `x[3]` is that slice of the buffer `x`."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpuprof import disk
from gpuprof.devices.interface import Device, Graph, Timing
from gpuprof.errors import Error, Location, Unsupported, did_you_mean
from gpuprof.kernel.binding import BoundBuffer, buffer_shape, check_memory
from gpuprof.kernel.configuration import Configuration, Scope
from gpuprof.kernel.data import Problem
from gpuprof.kernel.model import Buffer, DataFile, Function, Kernel
from gpuprof.kernel.user_python import open_function
from gpuprof.report.records import Settings, Work
from gpuprof.wgsl.semantics.layout import Data, Layout
from gpuprof.worker.checking.poison import differences, poison

_SLICE = re.compile(r"(.+)\[(\d+)\]")


@dataclass(frozen=True)
class _Tensor:
    name: str
    buffer: str
    index: int | None
    dtype: np.dtype[Any]
    # -1 for an axis that the graph leaves open.
    shape: tuple[int, ...]

    def part(self, array: Data, at: Location | None) -> Data:
        """This tensor's share of a buffer, as a view in the graph's shape."""
        if self.index is not None and self.index >= len(array):
            raise Error(f'the graph has "{self.name}", but "{self.buffer}" has {len(array)} slices', at)
        part = array if self.index is None else array[self.index : self.index + 1].reshape(array.shape[1:])
        if not self.shape or (
            len(self.shape) == part.ndim and all(a in (-1, b) for a, b in zip(self.shape, part.shape, strict=True))
        ):
            return part
        try:
            return part.reshape(self.shape)
        except ValueError:
            raise Error(
                f'the graph gives "{self.name}" the shape {list(self.shape)}, and the manifest {list(part.shape)}', at
            ) from None


class _Model:
    def __init__(self, source: Any, at: Location | None) -> None:
        import onnx

        from gpuprof.worker.models.protos import weight_files

        self.at = at
        try:
            if isinstance(source, DataFile):
                # By path, so that weights in files beside it are found.
                self.source: bytes | str = str(disk.here(source.path))
                model = onnx.load(self.source, load_external_data=False)
                for location in weight_files(model):
                    disk.here(source.path.parent / location)
                graph = model.graph
            else:
                self.source = source if isinstance(source, bytes) else source.SerializeToString()
                graph = onnx.load_from_string(self.source).graph
            weights = {tensor.name for tensor in graph.initializer}
            self.inputs = [self._tensor(value) for value in graph.input if value.name not in weights]
            self.outputs = [self._tensor(value) for value in graph.output]
        except Exception as error:  # protobuf and onnx share no base class.
            raise Error(f"cannot read the ONNX model: {error}", at) from None

    @staticmethod
    def _tensor(value: Any) -> _Tensor:
        from onnx.helper import tensor_dtype_to_np_dtype

        match = _SLICE.fullmatch(value.name)
        type_ = value.type.tensor_type
        buffer, index = (match[1], int(match[2])) if match else (value.name, None)
        shape = tuple(axis.dim_value or -1 for axis in type_.shape.dim)
        return _Tensor(value.name, buffer, index, np.dtype(tensor_dtype_to_np_dtype(type_.elem_type)), shape)

    def feeds(self, inputs: Mapping[str, Data]) -> dict[str, Data]:
        for tensor in self.inputs:
            if tensor.buffer not in inputs:
                raise Error(
                    f'the graph needs "{tensor.name}", which is no input{did_you_mean(tensor.buffer, inputs)}', self.at
                )
        return {t.name: np.array(t.part(inputs[t.buffer], self.at), t.dtype, order="C", copy=None) for t in self.inputs}

    def gather(self, results: Mapping[str, Data]) -> dict[str, Data]:
        slices: dict[str, list[Data]] = {}
        for tensor in sorted(self.outputs, key=lambda tensor: tensor.index or 0):
            if tensor.name in results:
                slices.setdefault(tensor.buffer, []).append(results[tensor.name])
        return {name: np.stack(parts) if len(parts) > 1 else parts[0] for name, parts in slices.items()}


def run_reference(file: DataFile, inputs: Mapping[str, Data]) -> dict[str, Data]:
    from gpuprof.devices.onnx.runtime import run_on_cpu

    model = _Model(file, file.at)
    return model.gather(run_on_cpu(model.source, model.feeds(inputs), file.at))


class Rival:
    """The kernel's ONNX graph as a variant. With no WGSL to read, its buffers take their types from the graph."""

    def __init__(self, configuration: Configuration, scope: Scope) -> None:
        kernel, source = configuration.kernel, configuration.kernel.onnx
        if source is None:
            raise Unsupported(f'{kernel.name} has no ONNX graph; name one in its manifest with onnx = "model.onnx"')
        if isinstance(source, Function):
            function = open_function(source, kernel)
            arguments = {name: scope[name] for name in function.signature.wanted(scope)}
            self.model = _Model(function(arguments), function.signature.at)
        else:
            self.model = _Model(source, source.at)
        tensors = {tensor.buffer: tensor for tensor in (*self.model.inputs, *self.model.outputs)}
        produced = [tensor.buffer for tensor in self.model.outputs]
        self.buffers: dict[str, BoundBuffer] = {}
        for name, spec in configuration.variant.buffers.items():
            if spec.output and name not in produced:
                raise Error(f'the graph has no output "{name}"{did_you_mean(name, produced)}', self.model.at)
            if spec.output or spec.init is not None or name in configuration.inputs:
                tensor = tensors.get(name)
                shape = buffer_shape(spec, scope) or tuple(abs(axis) for axis in (tensor.shape if tensor else ()))
                dtype = tensor.dtype if tensor else np.dtype(spec.dtype or "<f4")
                self.buffers[name] = BoundBuffer(_as_in_the_model(spec, dtype, kernel), Layout.plain(shape, dtype))
        check_memory(self.buffers)
        moved, flops = kernel.amounts(scope)
        self.work = Work(1, 0, moved, flops, sum(buffer.layout.size_bytes for buffer in self.buffers.values()))

    def load(self, device: Device, problem: Problem, expected: Mapping[str, Data], settings: Settings) -> Graph:
        feeds = self.model.feeds({name: problem.input(name) for name in problem.inputs})
        poisoned = {name: poison(self.buffers[name], expected.get(name)) for name in problem.outputs}
        outputs = {
            t.name: t.part(poisoned[t.buffer], self.model.at) for t in self.model.outputs if t.buffer in poisoned
        }
        try:
            graph = device.load_graph(self.model.source, feeds, outputs, settings, capture=True)
            if graph.captured and (skipped := _left_unwritten(graph, outputs)):
                graph.release()
                graph = device.load_graph(self.model.source, feeds, outputs, settings, capture=False)
                graph.notes += (f"a captured graph would never write {skipped}, as after a final Reshape",)
            if any(b.spec != problem.configuration.variant.buffers[name] for name, b in self.buffers.items()):
                graph.notes += ("held only to rival_nmse, as it was inexact in the model too",)
            return _Gathered(graph, self)
        except Error as error:
            raise type(error)(error.diagnostic.message, error.diagnostic.location or self.model.at) from None


def _as_in_the_model(spec: Buffer, dtype: np.dtype[Any], kernel: Kernel) -> Buffer:
    """The nodes that a kernel is to replace are held to the error that they had, or they could not be raced."""
    nmse = kernel.part_of and kernel.part_of.rival_nmse
    if nmse and spec.output and dtype.kind == "f" and not spec.has_norm_bound:
        return replace(spec, rtol=None, atol=None, max_nmse=nmse)
    return spec


def _left_unwritten(graph: Graph, poisoned: Mapping[str, Data]) -> str:
    """ONNX Runtime does not capture the copy that gives an output its new shape."""
    graph.run(1)
    return ", ".join(name for name, array in graph.outputs().items() if not differences(array, poisoned[name]))


class _Gathered:
    """A graph whose outputs are put back together as buffers."""

    def __init__(self, graph: Graph, rival: Rival) -> None:
        self.graph = graph
        self.rival = rival
        self.adapter = replace(graph.adapter, limits={})
        self.notes = graph.notes
        self.captured = graph.captured

    def run(self, batch: int) -> Timing:
        return self.graph.run(batch)

    def outputs(self) -> dict[str, Data]:
        found = self.rival.model.gather(self.graph.outputs())
        for name, array in found.items():
            if array.size != np.prod(shape := self.rival.buffers[name].layout.shape):
                raise Error(
                    f'the graph makes {array.size:,} elements of "{name}", whose shape is {list(shape)}',
                    self.rival.model.at,
                )
        return {name: array.reshape(self.rival.buffers[name].layout.shape) for name, array in found.items()}

    def release(self) -> None:
        self.graph.release()
