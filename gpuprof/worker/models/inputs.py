"""A model's inputs: their sizes from the user's dimensions, and sensible data for those that are not given."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx

from gpuprof.errors import Error, did_you_mean
from gpuprof.kernel.arrays import conform
from gpuprof.kernel.binding import MAX_BUFFER_BYTES
from gpuprof.kernel.datafiles import read_data
from gpuprof.kernel.expressions import Expression
from gpuprof.kernel.generated import random_generator
from gpuprof.kernel.model import DataFile
from gpuprof.report.text import format_bytes
from gpuprof.wgsl.semantics.layout import Data, Layout
from gpuprof.worker.models.protos import numpy_type
from gpuprof.worker.models.requests import ModelSetting

# Such as "past_sequence_length + 1".
_FORMULA = re.compile(r"[\w ]+(?:[-+*/][\w ]+)+")
# An index passes through these unchanged.
_PASSING = ("Cast", "Reshape", "Squeeze", "Unsqueeze", "Flatten", "Identity", "Expand")
_ONES = re.compile("mask", re.IGNORECASE)
_ZEROS = re.compile("token_type|segment", re.IGNORECASE)
_POSITIONS = re.compile("position", re.IGNORECASE)


@dataclass(frozen=True)
class _Input:
    name: str
    dtype: np.dtype[Any]
    # A name stands for a dynamic dimension.
    axes: tuple[int | str, ...]


@dataclass(frozen=True)
class Feeds:
    arrays: dict[str, Data]
    # For each, in a few words.
    origins: dict[str, str]
    dims: dict[str, int]


def dimensions(graph: onnx.GraphProto) -> list[str]:
    """The names of those that are dynamic."""
    axes = [axis for each in _declared(graph) for axis in each.axes if isinstance(axis, str)]
    return [axis for axis in dict.fromkeys(axes) if not _is_formula(axis, axes)]


def make_feeds(graph: onnx.GraphProto, setting: ModelSetting) -> Feeds:
    declared = {each.name: each for each in _declared(graph)}
    axes = [axis for each in declared.values() for axis in each.axes if isinstance(axis, str)]
    for name in (*setting.input_files, *setting.input_arrays):
        if name not in declared:
            raise Error(f'the model has no input "{name}"{did_you_mean(name, declared)}')
    for name in setting.dims:
        if name not in axes:
            raise Error(f'the model has no dynamic dimension "{name}"{did_you_mean(name, axes)}')
    dims = dict(setting.dims)
    given = {
        **setting.input_arrays,
        **{name: _read(file, declared[name]) for name, file in setting.input_files.items()},
    }
    for name, array in given.items():
        _take_dims(declared[name], array, dims)
    if missing := [name for name in dimensions(graph) if name not in dims]:
        flags = " ".join(f"--dim {_quoted(f'{name}=N')}" for name in missing)
        raise Error(f"the model has dynamic dimensions; give each a size, with {flags}")
    shapes = {name: tuple(_size(axis, dims) for axis in each.axes) for name, each in declared.items()}
    if (total := sum(math.prod(shapes[n]) * each.dtype.itemsize for n, each in declared.items())) > MAX_BUFFER_BYTES:
        raise Error(f"the inputs need {format_bytes(total)}, over gpuprof's limit of {format_bytes(MAX_BUFFER_BYTES)}")
    feeds = Feeds({}, {}, {name: dims[name] for name in dict.fromkeys(axes) if name in dims})
    for name, each in declared.items():
        if name in given:
            feeds.arrays[name] = _conformed(each, shapes[name], given[name], setting.input_files.get(name))
            feeds.origins[name] = setting.input_files[name].path.name if name in setting.input_files else "given"
        else:
            feeds.arrays[name], feeds.origins[name] = _generated(graph, each, shapes[name], setting.seed)
    return feeds


def _declared(graph: onnx.GraphProto) -> list[_Input]:
    weights = {tensor.name for tensor in graph.initializer}
    found = []
    for value in (value for value in graph.input if value.name not in weights):
        type_ = value.type.tensor_type
        if not type_.elem_type or type_.elem_type == onnx.TensorProto.STRING:
            raise Error(f'the input "{value.name}" is not a tensor of numbers, and gpuprof can feed only those')
        axes = (
            axis.dim_value
            if axis.HasField("dim_value") and axis.dim_value >= 0
            else axis.dim_param or f"{value.name}.{n}"
            for n, axis in enumerate(type_.shape.dim)
        )
        found.append(_Input(value.name, numpy_type(type_.elem_type), tuple(axes)))
    return found


def _quoted(text: str) -> str:
    return text if re.fullmatch(r"[\w.=:/-]+", text) else f'"{text}"'


def _is_formula(axis: str, axes: list[str]) -> bool:
    """One that the other dimensions settle."""
    return bool(_FORMULA.fullmatch(axis)) and all(word.isdigit() or word in axes for word in re.findall(r"\w+", axis))


def _size(axis: int | str, dims: Mapping[str, int]) -> int:
    if isinstance(axis, int):
        return axis
    return dims[axis] if axis in dims else int(Expression(axis).amount(dims, f'the dimension "{axis}"'))


def _read(file: DataFile, declared: _Input) -> Data | None:
    """None for a file that cannot be read until its shape is known."""
    if file.path.suffix.lower() not in (".npy", ".npz"):
        return None
    return read_data(file, declared.name, Layout((), declared.dtype, MAX_BUFFER_BYTES), "")


def _take_dims(declared: _Input, array: Data | None, dims: dict[str, int]) -> None:
    if array is None or not declared.axes:
        return
    if array.ndim != len(declared.axes):
        raise Error(
            f'the input "{declared.name}" has the shape {list(array.shape)}, and the model takes {list(declared.axes)}'
        )
    for axis, size in zip(declared.axes, array.shape, strict=True):
        if isinstance(axis, str) and dims.setdefault(axis, size) != size:
            raise Error(f'the input "{declared.name}" has {size:,} for {axis}, which is {dims[axis]:,} already')


def _conformed(declared: _Input, shape: tuple[int, ...], array: Data | None, file: DataFile | None) -> Data:
    if array is None:
        assert file
        array = read_data(file, declared.name, Layout.plain(shape, declared.dtype), "")
    try:
        return conform(array, shape if declared.axes else array.shape, declared.dtype)
    except ValueError as error:
        raise Error(f'the data for "{declared.name}" does not suit it: {error}') from None


def _generated(graph: onnx.GraphProto, declared: _Input, shape: tuple[int, ...], seed: int) -> tuple[Data, str]:
    name, dtype = declared.name, declared.dtype
    rng = random_generator(seed, name)
    if _ONES.search(name):
        return np.ones(shape, dtype), "ones"
    if dtype.kind not in "iub":
        return np.asarray(rng.standard_normal(shape, np.float32), dtype), "normal"
    if dtype.kind == "b" or _ZEROS.search(name):
        return np.zeros(shape, dtype), "zeros"
    if _POSITIONS.search(name) and shape:
        return np.array(np.broadcast_to(np.arange(shape[-1]), shape), dtype), "0, 1, 2 and so on"
    if rows := _table_rows(graph, name):
        rows = min(rows, np.iinfo(dtype).max)
        return np.asarray(rng.integers(rows, size=shape), dtype), f"random, under {rows:,}"
    if dtype.itemsize == 1:
        return np.asarray(rng.integers(256, size=shape)).astype(dtype), "random"
    return np.ones(shape, dtype), "ones"


def _table_rows(graph: onnx.GraphProto, name: str) -> int:
    """Of the smallest table that an input indexes, such as a vocabulary. 0 if it indexes none."""
    shapes = {tensor.name: tuple(tensor.dims) for tensor in graph.initializer}
    indices = {name}
    found = []
    for node in (node for node in graph.node if node.input and node.output):
        if node.op_type in _PASSING and node.input[0] in indices:
            indices.add(node.output[0])
        elif node.op_type in ("Cast", "DequantizeLinear", "Identity") and node.input[0] in shapes:
            shapes[node.output[0]] = shapes[node.input[0]]
        elif node.op_type.startswith("Gather") and node.input[1] in indices and shapes.get(node.input[0]):
            axis = next((each.i for each in node.attribute if each.name in ("axis", "gather_axis")), 0)
            found.append(shapes[node.input[0]][axis])
        elif node.op_type == "EmbedLayerNormalization" and node.input[0] in indices and shapes.get(node.input[2]):
            found.append(shapes[node.input[2]][0])
    return min(found, default=0)
