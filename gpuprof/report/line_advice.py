"""The words of the findings that name a line."""

from __future__ import annotations

from typing import NamedTuple

from gpuprof.errors import Location
from gpuprof.report import suspects
from gpuprof.report.count_text import format_count, format_share, format_times, name_lines
from gpuprof.report.counts import (
    SECTOR_BYTES,
    AccessCounts,
    AccessKind,
    Counts,
    ExperimentKind,
    LineCounts,
    ScopeCounts,
    ScopeKind,
    Tally,
)
from gpuprof.report.text import format_bytes, format_ratio

LOOP_BOUNDING_REMEDY = (
    "If it ships on Dawn (Chrome, ONNX Runtime, llama.cpp), time it there with --adapter dawn. Under wgpu, "
    "put `#pragma unroll` before loops of a constant length, or make the module with "
    "create_shader_module_trusted and force_loop_bounding off."
)
_REUSE = (
    "Load each value once: keep it in a register while it serves several results, or share it through a tile. Where "
    "only different workgroups want it, order the items so that those run together."
)
# For each wavefront, in a loop that multiplies values from a tile.
PRODUCT_FLOPS = 24
_VERBS = {AccessKind.LOAD: "read", AccessKind.STORE: "write", AccessKind.ATOMIC: "update"}
_DIVERGENT = {
    ScopeKind.BRANCH: "Let neighbouring invocations take the same way: order the items by it, or share out the work "
    "that only a few of them do.",
    ScopeKind.LOOP: "Give neighbouring invocations about as many turns each: order the items by their length, or let "
    "several invocations share a long one.",
}
_PACK = "Pack the items that have work together, so that neighbouring invocations all have some."


class Advice(NamedTuple):
    evidence: str
    remedy: str


def leave_it(advice: Advice) -> Advice:
    return Advice(advice.evidence, "Leave it, unless the kernel ships at another size or on another GPU.")


def repeats(access: AccessCounts) -> float:
    """How many requests move each distinct byte. Lanes of one request that want the same bytes share them."""
    tally = access.tally
    return min(tally.ideal_sectors * SECTOR_BYTES, tally.bytes_read + tally.bytes_written) / max(
        access.distinct_bytes, SECTOR_BYTES
    )


def is_mostly_storage(tally: Tally) -> bool:
    return tally.sectors > max(tally.wavefronts, suspects.arithmetic_weight(tally))


class Words:
    def __init__(self, counts: Counts) -> None:
        self.counts = counts
        self.about = "about " if counts.is_estimate else ""

    def _line(self, at: Location | LineCounts) -> str:
        return name_lines([Location(at.path, at.line)], self.counts.main_path)

    def _access(self, access: AccessCounts) -> str:
        what = {AccessKind.LOAD: "load from", AccessKind.STORE: "store to", AccessKind.ATOMIC: "atomics on"}
        return f"At {self._line(access.location)}, the {what[access.kind]} {access.variable}"

    def _count(self, count: float) -> str:
        return self.about + format_count(count)

    def waste(self, kind: ExperimentKind, access: AccessCounts) -> Advice:
        if kind is ExperimentKind.SPREAD_ATOMICS:
            return self._contended(access)
        times = f"{self.about}{format_times(access.ratio)} times"
        if kind is ExperimentKind.COALESCED:
            touches, needs = ("touch", "they need") if access.kind is AccessKind.ATOMIC else ("touches", "it needs")
            evidence = f"{self._access(access)} {touches} {times} the sectors that {needs}{self._why(access)}."
            return Advice(evidence, _coalescing(access, self.counts))
        evidence = f"{self._access(access)} needs {times} the ideal wavefronts{self._why(access)}."
        return Advice(evidence, _unbanking(access, self.counts))

    def _why(self, access: AccessCounts) -> str:
        stride = suspects.lane_stride(access)
        return f"; in its worst request, neighbouring invocations are {stride:,} bytes apart" if stride else ""

    def _contended(self, access: AccessCounts) -> Advice:
        if access.space == "storage":
            each = f"{self.about}{format_times(access.tally.contention or 0)}"
            evidence = f"{self._access(access)} number {self._count(access.tally.atomics)}, or {each} for each address."
            if self.counts.total.barriers and access.turns == access.requests:
                return Advice(evidence, "Give each workgroup more items, so that fewer of them have results to add.")
            return Advice(
                evidence,
                "Combine values first, in a register, a subgroup or workgroup memory, so that each workgroup makes one "
                "atomic for each address; and give each workgroup more items.",
            )
        met = f"{self.about}{format_times(access.turns / access.requests)}"
        return Advice(
            f"{self._access(access)} take turns: on average, {met} neighbouring invocations meet at one address.",
            "Combine values first, in a register or a subgroup, or keep several copies and choose one by the lane.",
        )

    def repeated(self, access: AccessCounts) -> Advice:
        asked = format_bytes(access.tally.bytes_read + access.tally.bytes_written)
        distinct = format_bytes(access.distinct_bytes)
        evidence = f"{self._access(access)} comes to {self.about}{asked}, of which {self.about}{distinct} are distinct."
        if access.kind is AccessKind.LOAD:
            return Advice(evidence, _REUSE)
        return Advice(evidence, "Keep the value in a local variable, and store it once at the end.")

    def waiting(self, access: AccessCounts) -> Advice:
        evidence = f"{self._access(access)} reads {self.about}{format_bytes(access.tally.bytes_read)}."
        wider = "load vec4s, " if access.size_bytes < 16 else ""
        return Advice(
            evidence,
            f"Keep more loads in flight: {wider}issue several before using the first, or run more invocations.",
        )

    def barrier(self, line: LineCounts) -> Advice:
        return Advice(
            f"At {self._line(line)}, invocations reach the barrier {self._count(line.tally.barriers)} times.",
            "Do more between barriers: take several items in each turn, use subgroup operations, or use smaller "
            "workgroups. Drop one only if the sanitizer then finds no race.",
        )

    def special(self, line: LineCounts) -> Advice:
        return Advice(
            f"At {self._line(line)}, in {line.function}, are {self._count(line.tally.special_ops)} divisions, roots, "
            "exponentials or the like, which a GPU does in a slower unit.",
            "Work out once what does not change, multiply by a reciprocal, or use a cheaper form.",
        )

    def loop_bounding(self, loop: ScopeCounts) -> Advice:
        evidence = f"The one at {self._line(loop.location)} turns most, {self._count(loop.turns)} times."
        return Advice(f"wgpu adds a counter to every loop. {evidence}", LOOP_BOUNDING_REMEDY)

    def checked(self, access: AccessCounts, gain_of_loops: float | None) -> Advice:
        loops = (
            f" Of the gain that follows, {format_ratio(gain_of_loops)}× is loop bounding's." if gain_of_loops else ""
        )
        return Advice(
            f"The compiler checks the bounds of every index. {self._access(access)} runs most.{loops}",
            "Make fewer and wider accesses, and give arrays a fixed size, or constant indices. A native host can turn "
            "the checks off: time that with --no-runtime-checks.",
        )

    def divergent(self, scope: ScopeCounts, line: LineCounts | None) -> Advice:
        """`line` is its heaviest, where lanes part at a `return` or a `continue` and not at the scope itself."""
        if line:
            share = self.about + format_share(line.tally.active_share or 0)
            return Advice(f"At {self._line(line)}, {share} of the lanes are active, and the rest wait.", _PACK)
        share = self.about + format_share(scope.tally.busy_share or scope.tally.active_share or 0)
        where = f"the {scope.kind} at {self._line(scope.location)}"
        return Advice(f"In the arithmetic of {where}, {share} of the lanes are active.", _DIVERGENT[scope.kind])

    def work(self, scope: ScopeCounts) -> Advice:
        tally = scope.tally
        head = (
            f"The function {scope.name}, at {self._line(scope.location)}, is called {self._count(scope.entries)} times"
        )
        if scope.kind is ScopeKind.LOOP:
            head = f"The loop at {self._line(scope.location)} turns {self._count(scope.turns)} times"
        if is_mostly_storage(tally):
            return Advice(
                f"{head}, and touches {self._count(tally.sectors)} sectors.",
                "Move more in each request, with vec4s, and keep what is used again in registers or a tile.",
            )
        if tally.wavefronts > suspects.arithmetic_weight(tally) / 2:
            evidence = f"{head}, with {self._count(tally.wavefronts)} wavefronts of workgroup memory."
            return Advice(evidence, _fewer_wavefronts(tally))
        amount, what = max((tally.flops, "flops"), (tally.integer_ops, "integer operations"))
        return Advice(
            f"{head}, and does {self._count(amount)} {what}.",
            "Do less there: work out once what does not change, stop early, or use a cheaper method.",
        )


def _fewer_wavefronts(tally: Tally) -> str:
    if tally.flops >= PRODUCT_FLOPS * tally.wavefronts:
        return "Use each read of workgroup memory for more results: keep several in registers, and read vec4s."
    if tally.barriers:
        return "Give each invocation more items, in registers, and do the steps between neighbours with subgroups."
    return "Move vec4s, or keep in registers what only one invocation uses."


def _coalescing(access: AccessCounts, counts: Counts) -> str:
    verb = _VERBS[access.kind]
    if access.element_bytes >= 2 * access.size_bytes:
        fellows = [each for each in counts.accesses if (each.variable, each.kind) == (access.variable, access.kind)]
        uses_most = 2 * sum(each.size_bytes for each in fellows) > access.element_bytes
        other_way = f", or {verb} whole elements at once" if uses_most else ""
        share = f"{access.size_bytes} bytes of each element's {access.element_bytes}"
        return f"It takes {share}. Keep that part in an array of its own{other_way}."
    if not (stride := suspects.lane_stride(access)):
        return f"Sort the items, so that neighbouring invocations {verb} nearby elements, or {verb} more at each place."
    if stride <= 16:
        return f"Let neighbouring invocations {verb} neighbouring elements, or {verb} each one's as a single vector."
    return f"Let neighbouring invocations {verb} neighbouring elements, or go through a tile in workgroup memory."


def _unbanking(access: AccessCounts, counts: Counts) -> str:
    if access.element_bytes >= 2 * access.size_bytes:
        return "Keep each member in an array of its own, or move whole elements."
    stride = suspects.lane_stride(access)
    if stride and stride >= counts.hardware.row_bytes // 2:
        elements = stride // access.element_bytes
        padding = max(1, counts.hardware.bank_bytes // access.element_bytes)
        padded = elements + padding if elements % (2 * padding) == 0 else elements - elements % (2 * padding) + padding
        if padded > elements:
            return f"Let neighbouring invocations use neighbouring elements, or pad rows of {elements:,} to {padded:,}."
    return "Let neighbouring invocations use neighbouring elements, or elements an odd number apart."
