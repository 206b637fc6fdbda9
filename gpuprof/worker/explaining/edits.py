"""From a suspect to the nodes that it names, and to the edits that take its cost out."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from gpuprof.errors import Location
from gpuprof.report.counts import AccessCounts, AccessKind, ExperimentKind, Hardware
from gpuprof.report.suspects import Suspect, lane_stride
from gpuprof.wgsl.passes.removals import Removal, Subscripts, Unfit, subscripts
from gpuprof.wgsl.semantics.operations import SPECIAL_FUNCTIONS, operations
from gpuprof.wgsl.semantics.overloads import BARRIERS
from gpuprof.wgsl.semantics.reflection import Reflection
from gpuprof.wgsl.syntax import tree

# The smallest first-level caches hold four times this.
CACHED_BYTES = 4096
_LOOPS = (tree.For, tree.While, tree.Loop)
_REFERENCES = (tree.Index, tree.Field, tree.Unary, tree.Name, tree.Call)


class Target(NamedTuple):
    node: tree.Node
    access: AccessCounts | None = None


def targets(reflection: Reflection, functions: Iterable[tree.Function], suspect: Suspect) -> Iterator[Target]:
    """An unrolled loop has several for one place."""
    module = reflection.module
    accesses = {_spot(access.location): access for access in suspect.accesses}
    spots = {_spot(at) for at in suspect.places}

    def is_named(node: tree.Node, whole_line: bool = False) -> bool:
        at = module.locate(node)
        return _spot(Location(at.path, at.line) if whole_line else at) in spots

    for function in functions:
        reflection.typer.type_body(function)
        # A statement in a loop's head cannot become a block.
        heads = {part for n in tree.statements(function) if isinstance(n, tree.For) for part in (n.first, n.update)}
        taken: set[tree.Node] = set()
        for node in tree.walk(function):
            if node in heads or node in taken:
                continue
            if suspect.kind is ExperimentKind.NO_STORE:
                if isinstance(node, tree.Assignment) and node.target and is_named(tree.bare(node.target)):
                    yield Target(node)
            elif accesses:
                # All that a macro makes has one location.
                access = accesses.get(_spot(module.locate(node))) if isinstance(node, _REFERENCES) else None
                if access and isinstance(node, tree.Expression) and _reaches(reflection, node, access):
                    taken.update(tree.reference_chain(node.arguments[0] if isinstance(node, tree.Call) else node))
                    yield Target(node, access)
            elif suspect.kind is ExperimentKind.NO_BARRIER:
                if isinstance(node, tree.CallStatement) and node.call.callee.text in BARRIERS and is_named(node, True):
                    yield Target(node)
            elif suspect.kind is ExperimentKind.NO_SPECIAL_OPS:
                if _is_special(reflection, node) and is_named(getattr(node, "right", node), True):
                    yield Target(node)
            elif isinstance(node, (*_LOOPS, tree.Function)) and is_named(node):
                yield Target(node)


def _spot(at: Location) -> tuple[str, int, int, int]:
    return at.path, at.line, at.column, at.length


def _reaches(reflection: Reflection, node: tree.Expression, access: AccessCounts) -> bool:
    if isinstance(node, tree.Call):
        return access.kind is AccessKind.ATOMIC and node.callee.text.startswith("atomic")
    typed = reflection.typer.facts.values.get(node)
    return bool(typed and typed.memory and typed.memory.space == access.space)


def _is_special(reflection: Reflection, node: tree.Node) -> bool:
    """And has the type of its operands' product."""
    is_plain_call = isinstance(node, tree.Call) and node.callee.text in (*SPECIAL_FUNCTIONS, "normalize")
    is_typed = (is_plain_call or isinstance(node, tree.Binary)) and node in reflection.typer.facts.values
    return (is_typed or isinstance(node, tree.Assignment)) and operations(reflection.typer, node, 1).special > 0


def edit(removal: Removal, kind: ExperimentKind, target: Target, hardware: Hardware) -> None:
    node, access = target
    if access:
        _edit_access(removal, kind, node, access, hardware)
    elif isinstance(node, tree.Assignment) and kind is ExperimentKind.NO_STORE:
        removal.skip_store(node)
    elif isinstance(node, tree.CallStatement):
        removal.drop(node)
    elif isinstance(node, tree.Function):
        removal.skip_function(node)
    elif isinstance(node, tree.Call | tree.Binary | tree.Assignment):
        removal.cheapen(node)
    else:
        assert isinstance(node, _LOOPS)
        removal.skip_loop(node)


def _edit_access(
    removal: Removal, kind: ExperimentKind, node: tree.Node, access: AccessCounts, hardware: Hardware
) -> None:
    assert isinstance(node, tree.Expression)
    row_bytes = hardware.row_bytes
    if access.kind is AccessKind.ATOMIC and isinstance(node, tree.Call):
        runs = subscripts(removal.reflection, node.arguments[0])
        if access.space == "workgroup" and runs and _length(runs[0]) * runs[0].element_bytes >= row_bytes:
            removal.give_own_bank(runs[0], row_bytes)
        else:
            removal.spread(node)
        return
    indices = _varying(subscripts(removal.reflection, node), access)
    if kind is ExperimentKind.CACHED:
        removal.hit_cache(indices, CACHED_BYTES)
    elif indices.element_bytes >= 2 * access.size_bytes:
        raise Unfit(f"it takes {access.size_bytes} bytes of each {indices.element_bytes}, whatever the index")
    elif kind is ExperimentKind.NO_BANK_CONFLICT:
        removal.give_own_bank(indices, row_bytes)
    elif (stride := lane_stride(access)) and stride > indices.element_bytes:
        removal.transpose(indices, stride // indices.element_bytes, hardware.subgroup_size)
    else:
        removal.stream(indices)


def _length(indices: Subscripts) -> int:
    length = 1
    for count in indices.counts:
        length *= count or 2**32
    return length


def _varying(runs: list[Subscripts], access: AccessCounts) -> Subscripts:
    """The innermost whose array is large enough to hold the addresses of a request."""
    if not runs:
        raise Unfit("its index is worked out in another function, or it has none")
    offsets = [offset for offset in access.offsets if offset is not None]
    reach = max(offsets, default=0) - min(offsets, default=0)
    return next((run for run in runs if _length(run) * run.element_bytes > reach), runs[-1])
