"""Which bytes each dispatch takes from which other, and so what buffers a manifest needs.

Programs pool their buffers, so one of theirs may be many things in turn. Each of those things becomes a `Store`.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass, field

from gpuprof.capturing import events
from gpuprof.capturing.folders.layouts import bound_layout, texel_rows, unchanged_count
from gpuprof.capturing.folders.obstacles import CannotSave
from gpuprof.capturing.folders.shaders import Reading
from gpuprof.wgsl.semantics.accesses import Access
from gpuprof.wgsl.semantics.reflection import Variable
from gpuprof.wgsl.semantics.types import Sampler, Texture

COUNTS_GROUP = -1
_READS = Access(reads=True, writes=False)
_WRITES = Access(reads=False, writes=True)


@dataclass(eq=False)
class Use:
    """A binding, a side of a copy, a clear, or the counts of an indirect dispatch."""

    # A buffer's number; or a texture's, with the part of it that is seen.
    resource: Hashable
    offset: int
    size: int
    access: Access
    variable: Variable | None = None
    texels: events.Texels | None = None
    # It reads nothing, and changed every element.
    replaces: bool = False
    store: Store = field(init=False)

    @property
    def end(self) -> int:
        return self.offset + self.size

    @property
    def is_whole(self) -> bool:
        return self.size == len(self.store.initial)


@dataclass(eq=False)
class Store:
    resource: Hashable
    offset: int
    initial: bytes
    current: bytes
    uses: list[Use] = field(default_factory=list)
    # The host reads it, so it is no mere intermediate.
    is_read_back: bool = False

    @property
    def end(self) -> int:
        return self.offset + len(self.initial)

    @property
    def is_written(self) -> bool:
        return any(use.access.writes for use in self.uses)

    @property
    def is_replaced(self) -> bool:
        """Whether what it starts with cannot matter."""
        return self.uses[0].replaces and self.uses[0].is_whole

    @property
    def is_intermediate(self) -> bool:
        """One stage makes it, and a later one takes all of it."""
        last = self.uses[-1]
        is_consumed = last.access == _READS and last.is_whole
        return self.uses[0].access == _WRITES and is_consumed and not self.is_read_back

    def overlaps(self, use: Use) -> bool:
        return self.resource == use.resource and self.offset < use.end and use.offset < self.end

    def holds(self, use: Use) -> bool:
        return self.resource == use.resource and self.offset <= use.offset and use.end <= self.end

    def read(self, start: int, end: int) -> bytes:
        return self.current[start - self.offset : end - self.offset]

    def agrees(self, use: Use, seen: bytes) -> bool:
        start, end = max(self.offset, use.offset), min(self.end, use.end)
        return self.read(start, end) == seen[start - use.offset : end - use.offset]


@dataclass
class Dispatch:
    reading: Reading
    label: str
    workgroups: tuple[int, ...]
    bound: list[Use] = field(default_factory=list)
    counts: Use | None = None
    samplers: list[tuple[Variable, events.Sampler]] = field(default_factory=list)
    immediates: list[tuple[Variable, bytes]] = field(default_factory=list)


@dataclass(frozen=True)
class Transfer:
    # None for a clear.
    source: Use | None
    target: Use


def _laid_over(data: bytes, start: int, part: bytes) -> bytes:
    return data[:start] + part + data[start + len(part) :]


def _overlap(first: Use, second: Use) -> bool:
    return first.resource == second.resource and first.offset < second.end and second.offset < first.end


class Dataflow:
    """Give it commands in the order in which they ran."""

    def __init__(self, piece: Callable[[str], bytes]) -> None:
        self._piece = piece
        self.stages: list[Dispatch | Transfer] = []
        self.stores: list[Store] = []
        self.warnings: list[str] = []
        # Those whose bytes are still in the program's buffers.
        self._live: list[Store] = []
        self._number = 0

    def dispatch(
        self, reading: Reading, number: int, label: str, workgroups: tuple[int, ...], snapshot: events.Snapshot
    ) -> None:
        self._number = number
        stage = Dispatch(reading, label, workgroups)
        parts = {(part.group, part.binding): part for part in snapshot.parts}
        seen: dict[Use, tuple[bytes, bytes]] = {}
        for variable in reading.entry.variables:
            if variable.space == "immediate":
                stage.immediates.append((variable, snapshot.immediates))
                continue
            part = parts.get((variable.group, variable.binding))
            if not part or part.obstacle:
                raise CannotSave.of(part.obstacle if part else events.Obstacle.NOT_RUN)
            if isinstance(variable.type, Sampler) and part.sampler:
                stage.samplers.append((variable, part.sampler))
            else:
                use, before, after = self._binding(reading, variable, part, snapshot)
                stage.bound.append(use)
                seen[use] = before, after
        if part := parts.get((COUNTS_GROUP, 0)):
            if part.obstacle:
                raise CannotSave.of(part.obstacle)
            counts = self._piece(snapshot.pieces[part.before])
            stage.counts = Use(part.resource, part.offset, len(counts), _READS)
            seen[stage.counts] = counts, counts
        self._place_all(seen)
        self.stages.append(stage)

    def _binding(
        self, reading: Reading, variable: Variable, part: events.Part, snapshot: events.Snapshot
    ) -> tuple[Use, bytes, bytes]:
        type_ = variable.type
        if isinstance(type_, Sampler) or part.sampler or isinstance(type_, Texture) != bool(part.texels):
            raise CannotSave.of(events.Obstacle.NOT_RUN)
        access = reading.shader.access(reading.entry.name, variable.name)
        access = Access(access.reads or not access.writes, access.writes and variable.writable)
        before = self._piece(snapshot.pieces[part.before])
        after = self._piece(snapshot.pieces[part.after]) if access.writes and part.after != part.before else before
        layout = bound_layout(variable, len(before), part.texels)
        if part.texels:
            before, after = (texel_rows(data, part.texels) for data in (before, after))
            use = Use((part.resource, part.offset, part.texels), 0, len(before), access, variable, part.texels)
        else:
            before, after = (data[: layout.size_bytes].ljust(layout.size_bytes, b"\0") for data in (before, after))
            use = Use(part.resource, part.offset, len(before), access, variable)
        use.replaces = access == _WRITES and not unchanged_count(layout, before, after)
        return use, before, after

    def _place_all(self, seen: dict[Use, tuple[bytes, bytes]]) -> None:
        """All of a dispatch's uses see the stores as they were before it."""
        placed: list[Use] = []
        for use in sorted(seen, key=lambda use: not use.access.writes):
            twin = next((other for other in placed if _overlap(use, other) and _is_writable(other, use)), None)
            if twin:
                self._set_apart(use, twin, seen[use][0])
            else:
                self._place(use, seen[use][0])
                placed.append(use)
        for use in placed:
            if use.access.writes:
                self._write(use, seen[use][1])

    def _set_apart(self, use: Use, twin: Use, before: bytes) -> None:
        """wgpu lets two writable bindings overlap. WebGPU does not, and so nor does a manifest."""
        names = " and ".join(f'"{each.variable.name}"' for each in (twin, use) if each.variable)
        if use.access.writes:
            raise CannotSave(f"it writes the same bytes through both {names}, which WebGPU does not allow")
        if twin.access.writes:
            self.warnings.append(f"{names} were the same bytes, which WebGPU does not allow; here each has its own")
        use.store = Store(use.resource, use.offset, before, before, [use])
        self.stores.append(use.store)

    def _place(self, use: Use, before: bytes | None) -> None:
        """`before` is None for a use that replaces bytes of which nothing is known."""
        near = [store for store in self._live if store.overlaps(use)]
        stale = [store for store in near if before is not None and not store.agrees(use, before)]
        if use.access.reads and (any(store.is_written for store in stale) or self._has_other_view(use)):
            self._note_break(use)
        self._live = [store for store in self._live if store not in stale]
        joined = [store for store in near if store not in stale and _joins(store, use)]
        self._merge(use, bytes(use.size) if before is None else before, joined)

    def _has_other_view(self, use: Use) -> bool:
        """Whether a stage wrote this texture through another view."""
        if not isinstance(key := use.resource, tuple):
            return False
        written = (store.resource for store in self._live if store.is_written)
        return any(isinstance(other, tuple) and other[0] == key[0] and other != key for other in written)

    def _note_break(self, use: Use) -> None:
        name = f'"{use.variable.name}" of' if use.variable else "what is copied or counted near"
        self.warnings.append(
            f"{name} dispatch {self._number} is an input, and not what an earlier stage wrote, as something else "
            "came between them"
        )

    def _merge(self, use: Use, before: bytes, joined: list[Store]) -> None:
        start = min([use.offset, *(store.offset for store in joined)])
        end = max([use.end, *(store.end for store in joined)])
        initial = current = bytes(use.offset - start) + before + bytes(end - use.end)
        for store in joined:
            initial = _laid_over(initial, store.offset - start, store.initial)
            current = _laid_over(current, store.offset - start, store.current)
        uses = [*(each for store in joined for each in store.uses), use]
        merged = Store(use.resource, start, initial, current, uses, any(store.is_read_back for store in joined))
        for each in uses:
            each.store = merged
        position = min((self.stores.index(store) for store in joined), default=len(self.stores))
        self.stores = [store for store in self.stores if store not in joined]
        self.stores.insert(position, merged)
        self._live = [*(store for store in self._live if store not in joined), merged]

    def _write(self, use: Use, after: bytes) -> None:
        store = use.store
        store.current = _laid_over(store.current, use.offset - store.offset, after)
        self._live = [other for other in self._live if other is store or not other.overlaps(use)]

    def note_reads(self, resources: Collection[int]) -> None:
        """Of the program's buffers that are read once the last command has run."""
        for store in self._live:
            store.is_read_back |= store.resource in resources

    def copy(self, command: events.Copy, is_needed: bool) -> None:
        """A copy of what no stage wrote is left out, as whatever takes it has it among its inputs."""
        target = Use(command.target, command.target_offset, command.size, _WRITES, replaces=True)
        source = Use(command.source, command.source_offset, command.size, _READS) if command.source else None
        written = [store for store in self._live if source and store.is_written and store.overlaps(source)]
        if command.to_host or not is_needed:
            for store in written:
                store.is_read_back = True
            return
        data = bytes(command.size) if not source else None
        if source and written and written[0].holds(source):
            data = written[0].read(source.offset, source.end)
            self._place(source, data)
        elif source and written:
            self._note_break(source)
            for store in written:
                store.is_read_back = True
        if data:
            self._place(target, None)
            self._write(target, data)
            self.stages.append(Transfer(source, target))


def _is_writable(*uses: Use) -> bool:
    return any(use.variable and use.variable.writable for use in uses)


def _joins(store: Store, use: Use) -> bool:
    """Whether the use needs what the store holds, or can take the place of what is spent, as the program's did."""
    if use.replaces and use.offset <= store.offset and store.end <= use.end:
        first = store.uses[0].variable
        is_alike = first and use.variable and first.type == use.variable.type and use.size == len(store.initial)
        return bool(is_alike) and store.is_intermediate
    if store.is_written:
        return True
    return use.access.reads and (store.offset, store.end) == (use.offset, use.end)
