"""What in a model is worth fusing, and what its nodes on the CPU cost."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence

from gpuprof.report.models import Advice, AdviceCode, Node, Provider, total_us
from gpuprof.report.text import format_amount, format_time

# A node is bound by its launch if it takes no more than this many launches' time.
LAUNCHES = 4
# So is one whose tensors hold so few elements, on any GPU. A CPU's times would not show it.
FEW_ELEMENTS = 2**13
FEWEST_REPEATS = 3
FEWEST_LINKS = 2
MOST_LINKS = 16
LEAST_SAVING = 0.01
MOST_FUSIONS = 5
# They move no data, unless their output is the model's.
VIEWS = ("Reshape", "Squeeze", "Unsqueeze", "Flatten", "Identity")
_NESTED = ("If", "Loop", "Scan", "SequenceMap")
# Each of their outputs needs many inputs, so within one dispatch they can only come first.
_PRODUCTS = ("MatMul", "Gemm", "Conv", "Einsum", "Attention", "Pool", "LSTM", "GRU")


def advise(nodes: Sequence[Node], launch_us: float, has_gpu: bool) -> list[Advice]:
    graph = _Graph(nodes, launch_us, has_gpu)
    fusions = sorted([*graph.repeats(), *graph.chains()], key=lambda advice: -(advice.saving or 0))
    worthwhile = [each for each in fusions[:MOST_FUSIONS] if (each.saving or 0) >= LEAST_SAVING]
    return [*_fallback(nodes), *worthwhile] if has_gpu else worthwhile


def _fallback(nodes: Sequence[Node]) -> Iterator[Advice]:
    on_cpu = [node for node in nodes if node.provider is Provider.CPU]
    copies = [node for node in nodes if node.provider is Provider.COPY]
    if not on_cpu:
        return
    share = total_us([*on_cpu, *copies]) / (total_us(nodes) or 1)
    ops = ", ".join(f"{count} {op}" for op, count in Counter(node.op for node in on_cpu).most_common())
    back = sum(node.op == "MemcpyToHost" for node in copies)
    text = f"The CPU runs {format_amount(len(on_cpu), 'node')} ({ops}), in {format_time(total_us(on_cpu))}."
    if copies:
        text += (
            f" That takes {format_amount(len(copies) - back, 'upload')} and {format_amount(back, 'read-back')}, in "
            f"{format_time(total_us(copies))}."
        )
    text += f" Together they are {share:.1%} of the time, and the model cannot be replayed as a captured graph."
    if any(tensor.dtype.startswith("float") for node in on_cpu for tensor in node.inputs) and back:
        is_quantized = any(word in node.op for node in on_cpu for word in ("Integer", "QLinear", "DynamicQuantize"))
        example = ", such as MatMulNBits for weights" if is_quantized else ""
        text += f" Export it with a recent opset, and with operators and types that the WebGPU provider has{example}."
    yield Advice(AdviceCode.CPU_FALLBACK, text, tuple(node.node for node in on_cpu), share)


class _Graph:
    def __init__(self, nodes: Sequence[Node], launch_us: float, has_gpu: bool) -> None:
        self.nodes = nodes
        self.has_gpu = has_gpu
        self.launch_us = launch_us
        self.total_us = total_us(nodes) or 1.0
        makers = {tensor.name: index for index, node in enumerate(nodes) for tensor in node.outputs}
        self.parents = [{makers[t.name] for t in node.inputs if t.name in makers} for node in nodes]
        self.children: list[list[int]] = [[] for _ in nodes]
        # The longest path to each. Two nodes at one depth cannot depend on each other.
        self.depths: list[int] = []
        for index, parents in enumerate(self.parents):
            self.depths.append(1 + max((self.depths[parent] for parent in parents), default=0))
            for parent in parents:
                self.children[parent].append(index)

    def _is_small(self, index: int) -> bool:
        node = self.nodes[index]
        if node.wall_us is None or node.op in _NESTED or (self.has_gpu and node.provider is not Provider.WEBGPU):
            return False
        has_few = sum(math.prod(tensor.shape) for tensor in (*node.inputs, *node.outputs)) <= FEW_ELEMENTS
        return has_few or (self.has_gpu and node.wall_us <= LAUNCHES * self.launch_us)

    def _advice(self, code: AdviceCode, instances: Sequence[Sequence[int]], what: str, remedy: str) -> Advice:
        """Fused, each instance would still cost a launch."""
        spent_us = sum(total_us([self.nodes[index] for index in instance]) for instance in instances)
        saving = max(0.0, spent_us - len(instances) * self.launch_us) / self.total_us
        times = f", {len(instances):,} times over" if len(instances) > 1 else ""
        bound = "are small enough to be bound by launches" if self.has_gpu else "would be bound by launches on a GPU"
        text = (
            f"{what}{times}, {bound}. They take {format_time(spent_us)} in all{'' if self.has_gpu else ' on the CPU'}. "
            f"{remedy}: that could save at most {saving:.1%} of the whole."
        )
        return Advice(code, text, tuple(self.nodes[index].node for index in instances[0]), saving)

    def repeats(self) -> Iterator[Advice]:
        alike: dict[tuple[int, int], list[int]] = {}
        for index, node in enumerate(self.nodes):
            if self._is_small(index) and node.op not in VIEWS:
                alike.setdefault((node.kind, self.depths[index]), []).append(index)
        patterns: dict[tuple[int, int], list[list[int]]] = {}
        for (kind, _), group in alike.items():
            if len(group) >= FEWEST_REPEATS:
                patterns.setdefault((kind, len(group)), []).append(group)
        for instances in patterns.values():
            what = f"{len(instances[0]):,} like {self.nodes[instances[0][0]].op} nodes, of which none needs another"
            yield self._advice(AdviceCode.FUSE_REPEATS, instances, what, "Fuse them into one dispatch")

    def chains(self) -> Iterator[Advice]:
        patterns: dict[tuple[int, ...], list[list[int]]] = {}
        taken: set[int] = set()
        for start in range(len(self.nodes)):
            if start in taken or not self._is_small(start):
                continue
            chain = [start]
            while len(chain) < MOST_LINKS and (following := self._following(chain, taken)) is not None:
                chain.append(following)
            if sum(self.nodes[index].op not in VIEWS for index in chain) >= FEWEST_LINKS:
                taken.update(chain)
                patterns.setdefault(tuple(self.nodes[index].kind for index in chain), []).append(chain)
        for instances in patterns.values():
            what = f"{' → '.join(self.nodes[index].op for index in instances[0])}, in a chain"
            yield self._advice(AdviceCode.FUSE_CHAIN, instances, what, "Fuse each chain into one dispatch")

    def _following(self, chain: Sequence[int], taken: set[int]) -> int | None:
        """Its other inputs must not come by way of a node outside the chain that itself needs the chain."""
        for child in self.children[chain[-1]]:
            outside = self.parents[child].difference(chain)
            is_closed = all(self.depths[parent] <= self.depths[chain[0]] for parent in outside)
            is_product = any(word in self.nodes[child].op for word in _PRODUCTS)
            if is_closed and not is_product and child not in taken and self._is_small(child):
                return child
        return None
