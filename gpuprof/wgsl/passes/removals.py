"""Edits that take one cost out of a kernel, and so make its outputs wrong.

A compiler drops work whose result is not used. So what fed the cost is mixed with a uniform that is always zero, which
the compiler cannot know.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gpuprof.wgsl.semantics.conversions import loaded
from gpuprof.wgsl.semantics.reflection import Reflection
from gpuprof.wgsl.semantics.types import AnyType, Array, Pointer, Scalar, Struct, Type, Vector
from gpuprof.wgsl.syntax import tree
from gpuprof.wgsl.syntax.rewriting import Part, Rewrite

ZERO = "gpuprof_zero"
SCRATCH = "gpuprof_scratch"
# Enough that atomics seldom meet, and few enough to stay in a GPU's cache.
SPREAD_WORDS = 2**20
SPREAD_SHARED_WORDS = 64
# A larger value is not kept alive, as that would be work of its own.
MOST_KEPT_BYTES = 256

_IDS = """var<private> gpuprof_lane: u32;
var<private> gpuprof_place: u32;
var<private> gpuprof_invocations: u32;
fn gpuprof_begin(lane: u32, invocation: u32, invocations: u32) {
    gpuprof_lane = lane;
    gpuprof_place = invocation;
    gpuprof_invocations = invocations;
}
// Neighbouring invocations get neighbouring places, and each call gets new ones.
fn gpuprof_next_place() -> u32 {
    gpuprof_place += gpuprof_invocations;
    return gpuprof_place - gpuprof_invocations;
}"""
_KEEP = f"fn gpuprof_keep(bits: u32) {{ if (bits & {ZERO}) != 0u {{ atomicStore(&{SCRATCH}[0], ATOM(bits)); }} }}"


class Unfit(Exception):
    """Why the edit cannot be made. It follows "dropped, as"."""


@dataclass(frozen=True)
class Subscripts:
    """Indices that follow one another, as in `tile[y][x]`, taken as one index into a flat array."""

    nodes: tuple[tree.Index, ...]
    # The length of each array; None for a runtime-sized one.
    counts: tuple[int | None, ...]
    element_bytes: int
    base_is_pointer: bool


def subscripts(reflection: Reflection, reference: tree.Expression) -> list[Subscripts]:
    """Each run of them in a reference, innermost first."""
    facts = reflection.typer.facts
    runs: list[list[tuple[tree.Index, Array]]] = [[]]
    chain = tree.reference_chain(reference)
    while isinstance(root := chain[-1], tree.Name) and (pointee := _pointee(reflection, root)):
        chain += tree.reference_chain(pointee)
    for node in chain:
        outer = facts.used_as(node.base) if isinstance(node, tree.Index) else None
        outer = outer.store if isinstance(outer, Pointer) else outer
        if isinstance(node, tree.Index) and isinstance(outer, Array):
            runs[-1].insert(0, (node, outer))
        else:
            runs.append([])
    return [
        Subscripts(
            nodes=tuple(node for node, _ in run),
            counts=tuple(array.count for _, array in run),
            element_bytes=run[-1][1].stride,
            base_is_pointer=isinstance(facts.used_as(run[0][0].base), Pointer),
        )
        for run in runs
        if run
    ]


def _pointee(reflection: Reflection, name: tree.Name) -> tree.Expression | None:
    """Of a `let` that holds a pointer."""
    target = reflection.names.locals.get(name)
    is_pointer = isinstance(reflection.typer.facts.used_as(name), Pointer)
    return target.value if isinstance(target, tree.Variable) and is_pointer else None


class Removal:
    """Edits to one module, and what they need of the host."""

    def __init__(self, reflection: Reflection) -> None:
        self.reflection = reflection
        self.facts = reflection.typer.facts
        self.rewrite = Rewrite(reflection.module)
        self.needs_ids = False
        self.scratch_words = 0
        self.atom = "u32"
        self._helpers: dict[str, str] = {}
        self._keeps = False
        self._on_entering: dict[str, None] = {}

    def hit_cache(self, indices: Subscripts, cached_bytes: int) -> None:
        mask = max(1, _power_of_two(cached_bytes // indices.element_bytes)) - 1
        self._reindex(indices, f"return i & ({mask}u | {ZERO});")

    def transpose(self, indices: Subscripts, stride: int, lanes: int) -> None:
        """Elements that were a stride apart become neighbours. Each element is still reached as often as it was."""
        block = stride * lanes
        moved = f"i / {block}u * {block}u + i % {stride}u * {lanes}u + i / {stride}u % {lanes}u"
        self._reindex(indices, f"let moved = {moved}; return select(i, moved, moved < count);")

    def stream(self, indices: Subscripts) -> None:
        self.needs_ids = True
        self._reindex(indices, f"return (gpuprof_next_place() + (i & {ZERO})) & ((1u << firstLeadingBit(count)) - 1u);")

    def give_own_bank(self, indices: Subscripts, row_bytes: int) -> None:
        """`row_bytes` is the width of all the banks."""
        self.needs_ids = True
        row = max(1, _power_of_two(row_bytes // indices.element_bytes))
        start = f"min(i & (~{row - 1}u | {ZERO}), max(count, {row}u) - {row}u)"
        self._reindex(indices, f"return min({start} + gpuprof_lane % {row}u, count - 1u);")

    def _reindex(self, indices: Subscripts, body: str) -> None:
        name = self._helpers.setdefault(body, f"gpuprof_index_{len(self._helpers)}")
        self.rewrite.append(f"fn {name}(i: u32, count: u32) -> u32 {{ {body} }}")
        base = indices.nodes[0].base
        flat: list[Part] = []
        steps: list[int] = []
        step = 1
        for node, count in reversed(list(zip(indices.nodes, indices.counts, strict=True))):
            flat = ["u32(", node.index, f") * {step}u", *([" + ", *flat] if flat else [])]
            steps.insert(0, step)
            step *= count or 1
        length: list[Part] = [f"{step}u"]
        if not indices.counts[0]:
            length += [" * arrayLength(" if indices.base_is_pointer else " * arrayLength(&", base, ")"]
        parts: list[Part] = [base]
        for position, (step, count) in enumerate(zip(steps, indices.counts, strict=True)):
            parts += [f"[{name}(", *flat, ", ", *length, f") / {step}u", f" % {count}u]" if position else "]"]
        self.rewrite.replace(indices.nodes[-1], *parts)

    def spread(self, call: tree.Call) -> None:
        """To memory of gpuprof's own, in the same address space."""
        pointer = self.facts.used_as(call.arguments[0])
        assert isinstance(pointer, Pointer)
        self.needs_ids = True
        atom = str(loaded(pointer.store))
        kept: list[Part] = []
        for index in _indices(call.arguments[0]):
            kept += [" + (u32(", index, f") & {ZERO})"]
        if pointer.space == "storage":
            if self.scratch_words and atom != self.atom:
                raise Unfit("its atomics are of several types")
            self.atom = atom
            self.scratch_words = SPREAD_WORDS
            self.rewrite.replace(call.arguments[0], f"&{SCRATCH}[(gpuprof_next_place()", *kept, f") % {SPREAD_WORDS}u]")
            return
        name = f"gpuprof_spread_{atom}"
        self.rewrite.append(f"var<workgroup> {name}: array<{pointer.store}, {SPREAD_SHARED_WORDS}>;")
        self.rewrite.replace(call.arguments[0], f"&{name}[(gpuprof_lane", *kept, f") % {SPREAD_SHARED_WORDS}u]")
        self._keeps = True
        # Workgroup memory that nothing reads would be dropped.
        self._on_entering[f"gpuprof_keep(u32(atomicLoad(&{name}[{ZERO}])));"] = None

    def drop(self, statement: tree.CallStatement) -> None:
        self.rewrite.replace(statement, "")

    def skip_store(self, store: tree.Assignment) -> None:
        assert store.target
        type_ = self.facts.values[store.target].type
        if not (bits := _bits("gpuprof_value", type_)):
            raise Unfit(f"a `{type_}` is too large to keep alive")
        parts: list[Part] = ["{ "]
        target: list[Part] = []
        done = store.target.start
        for number, index in enumerate(_indices(store.target)):
            parts += [f"let gpuprof_{number} = u32(", index, "); "]
            target += [tree.Node(done, index.start), f"gpuprof_{number}"]
            bits.append(f"gpuprof_{number}")
            done = index.end
        target.append(tree.Node(done, store.target.end))
        old = [*target, f" {store.operator[:-1]} "] if store.operator != "=" else []
        parts += [f"let gpuprof_value: {type_} = ", *old, "(", store.value, "); "]
        parts += [f"if (({' ^ '.join(bits)}) & {ZERO}) != 0u {{ ", *target, " = gpuprof_value; } }"]
        self.rewrite.replace(store, *parts)

    def skip_loop(self, loop: tree.Item) -> None:
        locals_ = self.reflection.names.locals
        used = (locals_[node] for node in tree.walk(loop) if isinstance(node, tree.Name) and node in locals_)
        inputs = dict.fromkeys(each for each in used if each.start < loop.start and not _is_const(each))
        self.rewrite.replace(loop, f"{{ {self._keep(list(inputs))} if {ZERO} != 0u {{ ", loop, " } }")

    def skip_function(self, function: tree.Function) -> None:
        result = self.facts.declared[function].type
        value = f"{result}()" if function.result else ""
        if isinstance(result, Scalar | Vector):
            value = f"{result}({result.element if isinstance(result, Vector) else result}({ZERO} + 1u))"
        early = f"if {ZERO} == 0u {{ {self._keep(function.parameters)} return {value}; }}"
        self.rewrite.insert_first(function.body, early)

    def cheapen(self, node: tree.Call | tree.Binary | tree.Assignment) -> None:
        """A product of its operands takes its place."""
        if isinstance(node, tree.Assignment):
            assert node.target
            self.rewrite.replace(tree.Node(node.target.end, node.value.start), " *= ")
            return
        first, *others = tree.operands(node)
        factors = [part for other in others for part in (") * (", other)]
        self.rewrite.replace(node, "((", first, *factors, "))")

    def _keep(self, declarations: Sequence[tree.Declaration]) -> str:
        bits = [part for each in declarations for part in _bits(each.name, self.facts.declared[each].type)]
        self._keeps |= bool(bits)
        return f"gpuprof_keep({' ^ '.join(bits)});" if bits else ""

    def finish(self, entries: Sequence[str]) -> None:
        """`entries` are those of the module's own entry points that run."""
        if self._keeps:
            self.scratch_words = max(self.scratch_words, 4)
            self.rewrite.append(_KEEP.replace("ATOM", self.atom))
        if self.needs_ids:
            self.rewrite.append(_IDS)
            for name in entries:
                self._find_ids(self.reflection.module.entry_points[name])

    def _find_ids(self, entry: tree.Function) -> None:
        spellings = {member.builtin: spelling for spelling, member in self.reflection.inputs(entry)}
        for builtin in ("local_invocation_id", "workgroup_id", "num_workgroups"):
            if builtin not in spellings:
                spellings[builtin] = f"gpuprof_{builtin}"
                self.rewrite.add_parameter(entry, f"@builtin({builtin}) gpuprof_{builtin}: vec3u")
        x, y, z = self.reflection.workgroup_size(entry)
        counts = spellings["num_workgroups"]
        lane = f"dot({spellings['local_invocation_id']}, vec3u(1u, {x}u, {x * y}u))"
        group = f"dot({spellings['workgroup_id']}, vec3u(1u, {counts}.x, {counts}.x * {counts}.y))"
        size = x * y * z
        begin = f"gpuprof_begin({lane}, {group} * {size}u + {lane}, {counts}.x * {counts}.y * {counts}.z * {size}u);"
        self.rewrite.insert_first(entry.body, " ".join([begin, *self._on_entering]))


def _power_of_two(number: int) -> int:
    """The largest that is no more than it, or 0."""
    return 1 << number.bit_length() >> 1


def _is_const(declaration: tree.Declaration) -> bool:
    return isinstance(declaration, tree.Variable) and declaration.kind is tree.Kind.CONST


def _indices(reference: tree.Expression) -> Iterator[tree.Expression]:
    """In the order of the text."""
    return (node.index for node in reversed(tree.reference_chain(reference)) if isinstance(node, tree.Index))


def _bits(text: str, type_: AnyType) -> list[str]:
    """A u32 for each scalar of a value."""
    if not isinstance(type_, Type) or type_.size > MOST_KEPT_BYTES:
        return []
    if isinstance(type_, Struct):
        return [part for member in type_.members for part in _bits(f"{text}.{member.name}", member.type)]
    if not isinstance(type_, Scalar):
        return [part for index in range(type_.count or 0) for part in _bits(f"{text}[{index}]", type_.element)]
    return [f"bitcast<u32>(f32({text}))" if type_.name.startswith("f") else f"u32({text})"]
