"""How faults speak of invocations, code and values."""

from __future__ import annotations

from gpuprof.report.faults import Invocation
from gpuprof.simulator.lanes import Launch, Triple
from gpuprof.wgsl.syntax import tree

LONGEST_QUOTE = 60


def _axes(id_: Triple, extents: Triple) -> str:
    """Without the last axes, where the dispatch has none."""
    used = 3 if extents[2] > 1 else 2 if extents[1] > 1 else 1
    return str(id_[0]) if used == 1 else str(id_[:used])


def who(invocation: Invocation, launch: Launch) -> str:
    if launch.each:
        return f"item {invocation.id[0]}"
    x, y, z = (count * size for count, size in zip(launch.counts, launch.workgroup_size, strict=True))
    return f"invocation {_axes(invocation.id, (x, y, z))}"


def workgroup(invocation: Invocation, launch: Launch) -> str:
    return f"workgroup {_axes(invocation.workgroup, launch.counts)}"


def circumstances(invocation: Invocation, launch: Launch, count: int) -> str:
    """For the end of a message."""
    parts = [] if launch.each else [workgroup(invocation, launch)]
    if invocation.position:
        parts.append(f"stage {invocation.stage}")
    if invocation.step:
        parts.append(f"step {invocation.step}")
    place = ", ".join(parts)
    times = "once" if count == 1 else f"{count:,} times in all"
    return f"({place}; {times})" if place else f"({times})"


def quoted(node: tree.Node, launch: Launch) -> str:
    text = " ".join(launch.module.text(node).split())
    return text if len(text) <= LONGEST_QUOTE else text[: LONGEST_QUOTE - 1] + "…"
