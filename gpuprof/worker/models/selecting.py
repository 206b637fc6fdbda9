"""The nodes that a user has chosen, and the tensors that pass into and out of them."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from gpuprof.errors import Error, did_you_mean
from gpuprof.report.models import Node, Provider, Tensor
from gpuprof.wgsl.semantics.expressions import is_predeclared
from gpuprof.wgsl.syntax.words import KEYWORDS, RESERVED
from gpuprof.worker.models import protos
from gpuprof.worker.models.graph import RunningGraph, is_setting

LONGEST_NAME = 32
# The starting kernel's own.
_TAKEN = ("main", "id", "i", "step", "shape", "rng")


@dataclass(frozen=True)
class Port:
    """A buffer: one tensor, or a stack of like ones."""

    name: str
    tensors: tuple[Tensor, ...]
    is_output: bool

    @property
    def shape(self) -> tuple[int, ...]:
        shape = self.tensors[0].shape
        return (len(self.tensors), *shape) if len(self.tensors) > 1 else shape or (1,)

    @property
    def names(self) -> dict[str, str]:
        """What each tensor is called in the kernel's graphs."""
        if len(self.tensors) == 1:
            return {self.tensors[0].name: self.name}
        return {tensor.name: f"{self.name}[{index}]" for index, tensor in enumerate(self.tensors)}


def choose(graph: RunningGraph, wanted: Sequence[str]) -> list[Node]:
    """In the order in which they run, with the copies that lie between them."""
    names = {name for text in wanted for name in _matching(graph, text)}
    chosen = [node for node in graph.nodes if node.node in names and node.provider is not Provider.COPY]
    if not chosen:
        raise Error("name a node that computes something; a copy is none")
    if nested := next((node for node in chosen if protos.has_graphs(graph.protos[node.node])), None):
        raise Error(f"{nested.node} holds graphs of its own, and cannot become a kernel")
    made = {tensor.name for node in chosen for tensor in node.outputs}
    taken = {tensor.name for node in chosen for tensor in node.inputs}
    copies = (
        n
        for n in graph.nodes
        if n.provider is Provider.COPY and n.inputs[0].name in made and n.outputs[0].name in taken
    )
    names = {node.node for node in (*chosen, *copies)}
    nodes = [node for node in graph.nodes if node.node in names]
    _refuse_gaps(graph, nodes)
    return nodes


def _matching(graph: RunningGraph, text: str) -> list[str]:
    """A name may itself hold commas, or what a pattern would take for its own."""
    names = list(graph.protos)
    if text in names:
        return [text]
    if "," in text:
        return [name for part in filter(None, map(str.strip, text.split(","))) for name in _matching(graph, part)]
    if found := [name for name in names if fnmatch.fnmatchcase(name, text)]:
        return found
    if text in graph.original_names:
        hint = did_you_mean(text, [name for name in names if name.startswith(text)] or names)
        raise Error(f'ONNX Runtime has fused, folded or renamed "{text}"; name a node of the table{hint}')
    if like := [node.node for node in graph.nodes if node.op == text]:
        raise Error(f'"{text}" is an operator; name its nodes, such as {", ".join(like[:3])}')
    raise Error(f'no node "{text}"{did_you_mean(text, names)}')


def _refuse_gaps(graph: RunningGraph, nodes: Sequence[Node]) -> None:
    """One kernel could not stand in for them if another node had to run between."""
    names = {node.node for node in nodes}
    made: set[str] = set()
    # For each tensor that needs a chosen node's output, the first other node on the way.
    beyond: dict[str, str] = {}
    for node in graph.nodes:
        way = next((beyond[t.name] for t in node.inputs if t.name in beyond), "")
        if node.node in names and way:
            raise Error(f"{way} must run between the chosen nodes, before {node.node}; choose it too")
        if node.node in names:
            made.update(tensor.name for tensor in node.outputs)
        elif way or any(tensor.name in made for tensor in node.inputs):
            named = way or ("" if node.provider is Provider.COPY else node.node)
            if named:
                beyond |= dict.fromkeys((tensor.name for tensor in node.outputs), named)
            else:
                made.update(tensor.name for tensor in node.outputs)


def places(chosen: Sequence[Node], nodes: Sequence[Node]) -> int:
    """How many times the model has like nodes, joined in the same way."""
    users: dict[str, list[Node]] = {}
    for node in nodes:
        for tensor in node.inputs:
            users.setdefault(tensor.name, []).append(node)
    taken: set[str] = set()
    for anchor in (node for node in nodes if node.kind == chosen[0].kind):
        taken |= _twins(chosen, anchor, users, taken)
    return max(1, len(taken) // len(chosen))


def _twins(chosen: Sequence[Node], anchor: Node, users: Mapping[str, Sequence[Node]], taken: set[str]) -> set[str]:
    """The nodes that stand to the anchor as the chosen ones do to their first; or none."""
    found: set[str] = set()
    tensors: dict[str, str] = {}
    for node in chosen:
        joints = {n: tensors[t.name] for n, t in enumerate(node.inputs) if t.name in tensors and not t.is_constant}
        near = users.get(next(iter(joints.values()), ""), ()) if found else [anchor]
        free = (each for each in near if each.kind == node.kind and each.node not in taken and each.node not in found)
        twin = next((each for each in free if all(each.inputs[n].name == name for n, name in joints.items())), None)
        if twin is None:
            return set()
        found.add(twin.node)
        pairs = zip((*node.inputs, *node.outputs), (*twin.inputs, *twin.outputs), strict=True)
        tensors |= {mine.name: theirs.name for mine, theirs in pairs}
    return found


def is_fixed(tensor: Tensor, user: Node) -> bool:
    """Shapes, axes and lone numbers stay in the graph, and are no buffer."""
    is_index = user.op.startswith(("Gather", "Scatter")) and not tensor.is_constant
    is_number = tensor.is_constant and all(axis == 1 for axis in tensor.shape)
    return 0 in tensor.shape or is_number or (is_setting(tensor) and not is_index and tensor != user.inputs[0])


def ports(graph: RunningGraph, nodes: Sequence[Node]) -> list[Port]:
    names = {node.node for node in nodes}
    made = {tensor.name for node in nodes for tensor in node.outputs}
    taken = {tensor.name for node in nodes for tensor in node.inputs}
    needed = {t.name for node in graph.nodes if node.node not in names for t in node.inputs} | set(graph.outputs)
    ends = [node for node in nodes if not taken.intersection(tensor.name for tensor in node.outputs)]
    needed |= {node.outputs[0].name for node in ends if not needed.intersection(t.name for t in node.outputs)}
    fixed = {t.name for node in nodes for t in node.inputs if is_fixed(t, node)}
    inputs = [[t for t in node.inputs if t.name not in made and t.name not in fixed] for node in nodes]
    outputs = [[tensor for tensor in node.outputs if tensor.name in needed] for node in nodes]
    can_stack = len({node.kind for node in nodes}) == 1 and not made & taken
    found: list[Port] = []
    for is_output, tensors in ((False, inputs), (True, outputs)):
        for stack in _stacks(tensors, can_stack):
            found.append(Port(_wgsl_name(stack, is_output, [port.name for port in found]), stack, is_output))
    return found


def _stacks(tensors: Sequence[Sequence[Tensor]], can_stack: bool) -> Iterator[tuple[Tensor, ...]]:
    """Like nodes' tensors are stacked place by place, as one kernel cannot bind dozens of buffers."""
    distinct = dict.fromkeys(tensor for each in tensors for tensor in each)
    if can_stack and len({len(each) for each in tensors}) == 1:
        columns = [tuple(dict.fromkeys(place)) for place in zip(*tensors, strict=True)]
        if sum(map(len, columns)) == len(distinct) and all(len(column) in (1, len(tensors)) for column in columns):
            return iter(columns)
    return ((tensor,) for tensor in distinct)


def _wgsl_name(stack: Sequence[Tensor], is_output: bool, taken: Sequence[str]) -> str:
    """The last words of the tensor's name that say anything: "/layer.0/query/MatMul_output_0" gives "query_matmul"."""
    text = re.sub(r"_output_\d+|_WebGpuExecutionProvider|^onnx::", "", stack[0].name)
    words = [word.lower() for word in re.findall(r"[A-Za-z][A-Za-z0-9]*", text)]
    if len(stack) > 1:
        words = [
            word for word in (each.rstrip("0123456789") for each in words) if all(word in t.name.lower() for t in stack)
        ]
    stem = "_".join(words[-2:])[:LONGEST_NAME].rstrip("_")
    if stack[0].name.startswith("onnx::") and stack[0].is_constant:
        stem = "weights"
    elif stem in ("", "token"):
        stem = "y" if is_output else "x"
    if stem in (*KEYWORDS, *RESERVED, *_TAKEN) or is_predeclared(stem):
        stem += "_out" if is_output else "_in"
    return next(name for name in (stem, *(f"{stem}_{n}" for n in range(2, len(taken) + 3))) if name not in taken)
