"""The WGSL that an extracted kernel starts from: its bindings, and what it must compute."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import onnx
from onnx import helper

from gpuprof.errors import printable
from gpuprof.wgsl.semantics.layout import Data
from gpuprof.worker.models.protos import is_nhwc
from gpuprof.worker.models.selecting import Port

WORKGROUP_SIZE = 64
MOST_LINES = 16
# By numpy's name for a tensor's type: what WGSL has an array of, and how the manifest reads those bytes.
_HELD = {
    "float32": ("f32", "f32"), "float16": ("f16", "f16"), "int32": ("i32", "i32"), "uint32": ("u32", "u32"),
    "int64": ("i32", "i32"), "uint64": ("u32", "u32"), "bool": ("u32", "u32"), "float64": ("f32", "f32"),
    "uint8": ("u32", "u8"), "int8": ("u32", "i8"), "uint16": ("u32", "u16"), "int16": ("u32", "i16"),
    "uint4": ("u32", "u8"), "int4": ("u32", "i8"), "bfloat16": ("f32", "f32"),
}  # fmt: skip


def held_as(port: Port) -> tuple[str, str] | None:
    return _HELD.get(port.tensors[0].dtype)


def first_output(ports: Sequence[Port]) -> tuple[Port, int]:
    """And its length in WGSL, where small integers share a word."""
    port = next(port for port in ports if port.is_output)
    element, dtype = held_as(port) or ("u32", "u32")
    return port, math.ceil(math.prod(port.shape) * int(dtype[1:]) / int(element[1:]))


def starting_wgsl(
    origin: str, nodes: Sequence[onnx.NodeProto], ports: Sequence[Port], fixed: Mapping[str, Data]
) -> str:
    """`nodes` and `fixed` have the kernel's own names for their tensors."""
    steps = [_formula(node, fixed) for node in nodes]
    if len(steps) > MOST_LINES:
        steps[MOST_LINES:] = [f"and {len(steps) - MOST_LINES:,} more, which rival.onnx has"]
    lines = [*_comment(f"From {origin}. Arrays are in row-major order. It must compute:")]
    lines += (line for step in steps for line in _comment(step, "  "))
    if any(map(is_nhwc, nodes)):
        lines += _comment(
            "In NHWC, only the first input and the output have their channels last. Weights are as in ONNX."
        )
    types = {port: held_as(port) or ("u32", "u32") for port in ports}
    if any(element == "f16" for element, _ in types.values()):
        lines += ("", "enable f16;")
    lines.append("")
    for binding, port in enumerate(ports):
        element, dtype = types[port]
        packing = f", {dtype} packed from the lowest byte of each word" if dtype != element else ""
        others = " and its like" if len(port.tensors) > 1 else ""
        lines += _comment(f"{list(port.shape)}{packing}: {port.tensors[0].name}{others}")
        access = "read_write" if port.is_output else "read"
        lines.append(f"@group(0) @binding({binding}) var<storage, {access}> {port.name}: array<{element}>;")
    output, length = first_output(ports)
    unit = "elements" if length == math.prod(output.shape) else "words"
    body = f"""
        // An invocation for each of the {length:,} {unit} of {output.name}.
        @compute @workgroup_size({WORKGROUP_SIZE})
        fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) workgroups: vec3u) {{
            let i = id.y * workgroups.x * {WORKGROUP_SIZE}u + id.x;
            if i >= arrayLength(&{output.name}) {{ return; }}
            // Write {output.name}[i] here. Until then, the check fails.
        }}
    """
    return "\n".join(lines) + "\n" + textwrap.dedent(body)


def _comment(text: str, indent: str = "") -> Iterator[str]:
    """A name may hold any of the characters that end a line in WGSL."""
    plain = printable(" ".join(text.split()))
    yield from textwrap.wrap(plain, 120, initial_indent=f"// {indent}", subsequent_indent=f"// {indent}    ")


def _formula(node: onnx.NodeProto, fixed: Mapping[str, Data]) -> str:
    inputs = [_spelled(fixed[name]) if name in fixed else name or "none" for name in node.input]
    attributes = [f"{each.name}={_spelled(helper.get_attribute_value(each))}" for each in node.attribute]
    op = f"{node.op_type} in NHWC" if is_nhwc(node) else node.op_type
    return f"{', '.join(filter(None, node.output))} = {op}({', '.join([*inputs, *attributes])})"


def _spelled(value: object) -> str:
    if isinstance(value, bytes):
        return f'"{value.decode(errors="replace")}"'
    if isinstance(value, np.ndarray):
        return str(value.reshape(-1)[0]) if value.size == 1 else str(value.tolist())
    return str(np.float32(value)) if isinstance(value, float) else str(value)[:200]
