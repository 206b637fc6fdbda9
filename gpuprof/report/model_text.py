"""A model's profile in words, alike in the terminal, the window and a notebook."""

from __future__ import annotations

from collections.abc import Sequence

from gpuprof.report.models import ModelProfile, Node, Provider, total_us
from gpuprof.report.notebook import html_table
from gpuprof.report.text import format_amount, format_time

_SHARE = "Its part of the sum of all the nodes' times."
_PROVIDER = "Where it runs. A copy lies between the CPU and the GPU."
# Each heading, and what it means.
OPERATOR_COLUMNS = {
    "share": _SHARE,
    "time": "The wall time of all its nodes.",
    "nodes": "How many there are.",
    "op": "The operator, after ONNX Runtime's own fusions.",
    "provider": _PROVIDER,
}
NODE_TABLE_COLUMNS = {
    "share": _SHARE,
    "time": "Its wall time, timed apart from the rest.",
    "node": "Its name in the graph that runs.",
    "op": "Its operator.",
    "provider": _PROVIDER,
    "shapes": "Of its inputs and its outputs.",
}
KIND_COLUMNS = ("share", "time", "nodes", "each", "op", "provider", "shapes", "first")
TEXT_COLUMNS = ("node", "op", "provider", "shapes", "first")
# Beyond this factor, the parts do not account for the whole.
FAR_APART = 1.5


def model_heading(profile: ModelProfile) -> list[str]:
    dims = "".join(f" {name}={value}" for name, value in profile.dims.items())
    what = f"{profile.model}{dims}: {format_amount(len(profile.nodes), 'node')} on {profile.runtime}"
    lines = [f"{what}'s WebGPU provider" + (f", on a machine with {profile.adapter}" if profile.adapter else "")]
    if profile.no_webgpu:
        lines = [
            f"{what}'s CPU provider",
            f"These are CPU times, as the WebGPU provider cannot start: {profile.no_webgpu}",
        ]
    alike: dict[str, list[str]] = {}
    for tensor, origin in profile.inputs:
        alike.setdefault(f"{tensor} ({origin})", []).append(tensor.name)
    inputs = ", ".join(f"{_first_of(names)} {form}" for form, names in alike.items())
    whole, parts = format_time(profile.wall_us), format_time(profile.parts_us)
    return [*lines, f"Inputs: {inputs or 'none'}", f"The whole model takes {whole}, and its parts add up to {parts}."]


def _first_of(names: Sequence[str]) -> str:
    return " and ".join(names) if len(names) < 3 else f"{names[0]} and {len(names) - 1:,} more of"


def describe_method(profile: ModelProfile) -> str:
    mode = "replayed as a captured graph" if profile.is_captured else "with no graph capture"
    where = "" if profile.no_webgpu else f", {mode}, as the whole model is"
    text = (
        f"Each distinct node was cut out and run many times in a row, on its real inputs{where}. These are wall "
        f"times with warm caches, and a node that does next to nothing takes {format_time(profile.launch_us)}."
    )
    if profile.parts_us > FAR_APART * profile.wall_us:
        text += " The parts exceed the whole, as there the host's work overlaps the GPU's; trust their order more."
    elif profile.wall_us > FAR_APART * profile.parts_us:
        text += " The rest of the whole is in no part: a run's own cost, colder caches, and waits for copies."
    return text


def _share(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}"


def operator_rows(profile: ModelProfile) -> list[list[str]]:
    return [
        [_share(each.share), format_time(each.wall_us), f"{len(each.nodes):,}", each.op, each.provider]
        for each in profile.operators
    ]


def node_rows(nodes: Sequence[Node]) -> list[list[str]]:
    return [[_share(n.share), format_time(n.wall_us), n.node, n.op, n.provider, n.shapes] for n in nodes]


def kind_rows(profile: ModelProfile) -> list[list[str]]:
    """Nodes that do the same work share a row."""
    kinds: dict[int, list[Node]] = {}
    for node in profile.nodes:
        kinds.setdefault(node.kind, []).append(node)
    return [
        [
            _share(None if first.share is None else first.share * len(nodes)),
            "" if first.wall_us is None else format_time(total_us(nodes)),
            f"{len(nodes):,}",
            format_time(first.wall_us),
            first.op,
            first.provider,
            first.shapes,
            first.node,
        ]
        for nodes in sorted(kinds.values(), key=lambda nodes: -total_us(nodes))
        for first in nodes[:1]
    ]


def off_the_gpu(profile: ModelProfile) -> list[Node]:
    return [] if profile.no_webgpu else [node for node in profile.costliest if node.provider is not Provider.WEBGPU]


def model_html(profile: ModelProfile) -> str:
    notes = [*(advice.text for advice in profile.findings), *profile.warnings, describe_method(profile)]
    return html_table(" · ".join(model_heading(profile)), list(KIND_COLUMNS), kind_rows(profile), TEXT_COLUMNS, notes)
