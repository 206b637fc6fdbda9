"""The adapter that needs no GPU and no driver. gpuprof's own reader stands in for its compiler."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from gpuprof.devices.dialect import Dialect
from gpuprof.devices.interface import Checks, Content, Graph, Loaded, Rejected, Remark
from gpuprof.devices.portability import barrier_warnings
from gpuprof.errors import Diagnostic, Location, Unsupported
from gpuprof.kernel.model import MAX_WORKGROUPS
from gpuprof.plan.builder import Planned
from gpuprof.plan.model import Plan
from gpuprof.plan.program import Program, Target
from gpuprof.plan.textures import BGRA_STORAGE, NORM_16
from gpuprof.report.adapter import Adapter, AdapterKind, Implementation, MatrixShape
from gpuprof.report.records import Settings
from gpuprof.wgsl.semantics.expressions import is_predeclared
from gpuprof.wgsl.semantics.features import COHERENT, SUBGROUP_MATRIX
from gpuprof.wgsl.semantics.layout import Data
from gpuprof.wgsl.semantics.reflection import Reflection
from gpuprof.wgsl.semantics.rules import broken_rules
from gpuprof.wgsl.source import Source
from gpuprof.wgsl.syntax import tree
from gpuprof.wgsl.syntax.parser import parse

ADAPTER = Adapter(
    "simulator",
    backend="CPU",
    kind=AdapterKind.SOFTWARE,
    features=(
        "shader-f16", "shader-f64", "shader-int64", "shader-float32-atomic", "subgroups", "subgroup-barrier",
        "immediates", "float32-filterable", "memory-decoration-volatile", COHERENT, SUBGROUP_MATRIX,
    ),
    format_features=(BGRA_STORAGE, NORM_16, "texture-formats-tier1", "texture-formats-tier2"),
    # Those of a large GPU. Any other is not limited.
    limits={
        "max-compute-invocations-per-workgroup": 1024,
        "max-compute-workgroup-size-x": 1024,
        "max-compute-workgroup-storage-size": 49_152,
        "max-compute-workgroups-per-dimension": MAX_WORKGROUPS,
        "min-storage-buffer-offset-alignment": 16,
        "min-uniform-buffer-offset-alignment": 16,
    },
    implementation=Implementation.SIMULATOR,
    subgroup_size=32,
    matrix=MatrixShape(16, 16, 16),
)  # fmt: skip


class AsWritten(Dialect):
    def target(self, rewriting: bool) -> Target:
        return Target()

    def read(self, remark: Remark, source: Source, fallback: Location) -> Diagnostic:
        return Diagnostic(remark.text, source.locate(remark.span.start, len(remark.span)) if remark.span else fallback)

    def warnings(self, program: Program, planned: Planned) -> Sequence[Diagnostic]:
        return list(barrier_warnings(program))


class SimulatorDevice:
    """It only compiles. The worker plays its plans itself, as they have no times."""

    adapter = ADAPTER
    shortest_sample_us = 0.0

    def compile(self, plan: Plan, checks: Checks) -> Sequence[Remark]:
        for number, text in enumerate(plan.modules):
            if problem := min(_problems(text), key=lambda problem: problem.node.start, default=None):
                node = problem.node.name_span if isinstance(problem.node, tree.Declaration) else problem.node
                raise Rejected(Remark(problem.message, number, span=range(node.start, max(node.end, node.start + 1))))
        return ()

    def load(self, plan: Plan, contents: Mapping[str, Content], checks: Checks) -> Loaded:
        raise Unsupported("the simulator has no times")

    def load_graph(
        self,
        model: bytes | str,
        feeds: Mapping[str, Data],
        outputs: Mapping[str, Data],
        settings: Settings,
        capture: bool,
    ) -> Graph:
        raise Unsupported("the simulator runs WGSL, and not ONNX graphs")

    def held_bytes(self) -> int:
        return 0

    def close(self) -> None:
        """It holds nothing."""


def _problems(text: str) -> list[tree.Problem]:
    reflection = Reflection(parse(Source.generated(text)))
    reflection.typer.type_all()
    names = reflection.names
    undeclared = [name for name in names.undeclared() if not is_predeclared(name.text) and name not in names.unread]
    problems = [
        *reflection.module.problems,
        *names.problems,
        *reflection.typer.facts.problems,
        *(tree.Problem(tree.Node(name.start, name.name_end), f"`{name.text}` is not declared") for name in undeclared),
    ]
    return problems or list(broken_rules(reflection))
