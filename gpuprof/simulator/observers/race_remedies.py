"""How to mend a race."""

from __future__ import annotations

from gpuprof.simulator.observers.conflicts import Conflict
from gpuprof.wgsl.syntax import tree


def remedy(cause: list[Conflict]) -> str:
    first = cause[0]
    if first.same_value:
        return "let only one of them write it"
    if first.is_component and first.other.writes:
        return "writing one component may write the whole vector, so give each its own vector, or use scalars"
    # No barrier parts two invocations that make the same write. Equal values matter too, in the likes of `n += 1`.
    shared = [each for each in cause if each.is_one_write and each.place(each.later) == first.place(first.writer)]
    if any(not each.same_value or len(first.lines) == 1 for each in shared):
        if first.space == "texture":
            return "give each its own texel"
        if first.is_integer:
            return "give each its own element, or make it atomic"
        return "give each its own element; to sum or combine floats, which have no atomics, reduce those in a tree"
    if first.launch.each:
        return "the items of a stage run in any order, so write to another buffer, or split the stage in two"
    if first.between_workgroups:
        return "no barrier orders workgroups, so write to another buffer, or split the stage in two"
    spaces = dict.fromkeys(each.space for each in cause if not (each.same_value or each.between_workgroups))
    return _with_barrier(first, " and a ".join(f"{space}Barrier()" for space in spaces))


def _with_barrier(conflict: Conflict, barrier: str) -> str:
    if len(conflict.lines) == 1 and conflict.later.writes and not conflict.earlier.writes:
        advice = f"read into a `let`, and put a {barrier} between that and the write{_for_all(conflict)}"
    else:
        advice = f"put a {barrier} {_where_between(conflict)}"
    if "workgroup" not in barrier:
        return f"{advice}; workgroupBarrier() orders only workgroup memory"
    if conflict.launch.uses_subgroups and not conflict.spans_subgroups and not conflict.earlier.writes:
        # Such code is often in a loop over subgroups, where no barrier may stand.
        return (
            f"sharing a subgroup does not order them, so {advice}; "
            "or let only the writer read it, and pass the value on with subgroupBroadcast()"
        )
    return advice


def _where_between(conflict: Conflict) -> str:
    """Where the order in time is not that of the text, the lines between may have a barrier already."""
    first, second = conflict.place(conflict.earlier), conflict.place(conflict.later)
    here = conflict.place(conflict.writer)
    if first.path == second.path and first.line < second.line:
        return f"between them{_for_all(conflict)}"
    if loop := _innermost_round(conflict, (tree.For, tree.While, tree.Loop)):
        end = "start" if any(isinstance(node, tree.Continue) for node in tree.walk(loop)) else "end"
        place = conflict.launch.locate(loop).seen_from(here)
        return f"at the {end} of each turn of the loop at {place}, where every invocation reaches it"
    earlier, later = ("write" if side.writes else "read" for side in (conflict.earlier, conflict.later))
    return f"after the {earlier} at {first.seen_from(here)}, and before the next {later}"


def _for_all(conflict: Conflict) -> str:
    """What stands in the way of a barrier that every invocation reaches."""
    if not conflict.is_divergent:
        return ""
    here = conflict.place(conflict.writer)
    locate = conflict.launch.locate
    if branch := _innermost_round(conflict, (tree.Branch,)):
        return f"; every invocation must reach it, so split the `if` at {locate(branch).seen_from(here)} in two"
    if function := _innermost_round(conflict, (tree.Function,)):
        for node in tree.walk(function):
            if isinstance(node, tree.Return) and node.start < conflict.earlier.node.start:
                place = locate(node).seen_from(here)
                return (
                    f"; every invocation must reach it, so guard each part with an `if`, and drop the return at {place}"
                )
    return ""


def _innermost_round(conflict: Conflict, kinds: tuple[type[tree.Node], ...]) -> tree.Node | None:
    """The node of one of these kinds that holds both accesses."""
    starts = conflict.earlier.node.start, conflict.later.node.start
    functions = (each for each in conflict.launch.module.functions if each.start <= starts[0] < each.end)
    nodes = (node for function in functions for node in tree.walk(function) if isinstance(node, kinds))
    holders = [node for node in nodes if node.start <= min(starts) and max(starts) < node.end]
    return max(holders, key=lambda node: node.start, default=None)
