"""Where an ONNX model's time goes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from gpuprof.files import Target, write_to
from gpuprof.report.exports import csv_bytes

NODE_COLUMNS = ("node", "op", "shapes", "provider", "wall_us", "share", "untimed")


class Provider(StrEnum):
    WEBGPU = "WebGPU"
    CPU = "CPU"
    # Between the two.
    COPY = "copy"


@dataclass(frozen=True)
class Tensor:
    name: str
    # As numpy names it.
    dtype: str
    shape: tuple[int, ...]
    is_constant: bool = False

    def __str__(self) -> str:
        short = self.dtype.replace("bfloat", "bf").replace("float", "f").replace("uint", "u").replace("int", "i")
        return f"{short}[{','.join(map(str, self.shape))}]"


@dataclass(frozen=True)
class Node:
    node: str
    op: str
    provider: Provider
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    # Equal for nodes that do the same work: one operator, on the same shapes, with the same attributes.
    kind: int
    wall_us: float | None = None
    # Of the sum of all the nodes' times.
    share: float | None = None
    # Why it has no time, if so.
    untimed: str = ""

    @property
    def shapes(self) -> str:
        return f"{' '.join(map(str, self.inputs))} -> {' '.join(map(str, self.outputs))}".strip()


@dataclass(frozen=True)
class Operator:
    """All the nodes of one operator on one provider."""

    op: str
    provider: Provider
    nodes: tuple[Node, ...]

    @property
    def wall_us(self) -> float:
        return total_us(self.nodes)

    @property
    def share(self) -> float:
        return sum(node.share or 0 for node in self.nodes)


class AdviceCode(StrEnum):
    FUSE_REPEATS = "fuse-repeats"
    FUSE_CHAIN = "fuse-chain"
    CPU_FALLBACK = "cpu-fallback"
    FIX_DIMENSIONS = "fix-dimensions"


@dataclass(frozen=True)
class Advice:
    code: AdviceCode
    text: str
    # The nodes of one instance, to extract.
    nodes: tuple[str, ...] = ()
    # The most that following it could save, as a share of the whole.
    saving: float | None = None


@dataclass(frozen=True)
class ModelProfile:
    model: str
    # The best GPU that wgpu finds. ONNX Runtime chooses its own, and does not say which.
    adapter: str
    runtime: str
    dims: dict[str, int]
    # Each input, and where its data came from.
    inputs: tuple[tuple[Tensor, str], ...]
    # Each comes after those that it needs.
    nodes: tuple[Node, ...]
    # One run of the whole model.
    wall_us: float
    # Whether it and its parts were replayed as captured graphs.
    is_captured: bool
    # The time of a node that does next to nothing.
    launch_us: float
    # Why the WebGPU provider cannot start, if so. All the times are then the CPU's.
    no_webgpu: str = ""
    findings: tuple[Advice, ...] = ()
    warnings: tuple[str, ...] = ()
    # The kernel folder that was extracted, if one was.
    folder: str = ""
    # Those that it read or extracted, which no output may replace.
    files: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"<ModelProfile of {self.model}: {len(self.nodes)} nodes, {self.wall_us:.4g} us>"

    def _repr_html_(self) -> str:
        from gpuprof.report.model_text import model_html

        return model_html(self)

    @property
    def parts_us(self) -> float:
        return total_us(self.nodes)

    @property
    def costliest(self) -> list[Node]:
        return sorted(self.nodes, key=lambda node: -(node.wall_us or 0))

    @property
    def operators(self) -> list[Operator]:
        """The costliest first."""
        groups: dict[tuple[str, Provider], list[Node]] = {}
        for node in self.costliest:
            groups.setdefault((node.op, node.provider), []).append(node)
        return sorted((Operator(*key, tuple(nodes)) for key, nodes in groups.items()), key=lambda each: -each.wall_us)

    def to_rows(self) -> list[dict[str, str | float | None]]:
        """A dict for each node, with the CSV's columns."""
        rows = [{column: getattr(node, column) for column in NODE_COLUMNS} for node in self.nodes]
        return [row | {"provider": str(row["provider"])} for row in rows]

    def to_csv(self, path: Target) -> None:
        """Write a row for each node."""
        write_to(path, csv_bytes(NODE_COLUMNS, (list(row.values()) for row in self.to_rows())), self.files)


def total_us(nodes: Sequence[Node]) -> float:
    return sum(node.wall_us or 0 for node in nodes)
