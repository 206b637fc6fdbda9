"""Counts and experiments in words, alike in the terminal and the window."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from gpuprof.errors import Location
from gpuprof.report.counts import AccessCounts, AccessKind, Counts, ExperimentKind, LineCounts, Tally
from gpuprof.report.records import Experiment
from gpuprof.report.text import format_bytes, format_number, format_speedup

EXPERIMENT_CAVEAT = (
    "Each is measured with that cost removed, and gives wrong outputs by design. "
    "A real fix may gain less or more, and gains do not add up."
)
# Each follows "With".
REMOVALS = {
    ExperimentKind.CACHED: "its loads always in cache",
    ExperimentKind.COALESCED: "its accesses coalesced",
    ExperimentKind.NO_BANK_CONFLICT: "its bank conflicts removed",
    ExperimentKind.SPREAD_ATOMICS: "its atomics spread out",
    ExperimentKind.NO_BARRIER: "the barrier dropped",
    ExperimentKind.NO_LOOP: "the loop skipped",
    ExperimentKind.NO_FUNCTION: "the function skipped",
    ExperimentKind.NO_SPECIAL_OPS: "its divisions and costly builtins skipped",
    ExperimentKind.NO_STORE: "the store skipped",
    ExperimentKind.NO_LOOP_BOUNDING: "loop bounding off",
    ExperimentKind.NO_CHECKS: "all run-time checks off",
}


def format_count(count: float) -> str:
    """In full up to 99,999, and then to three figures."""
    for scale, suffix in ((1e12, "T"), (1e9, "G"), (1e6, "M")):
        if count >= 0.9995 * scale:
            return f"{format_number(float(f'{count / scale:.3g}'))}{suffix}"
    return f"{count / 1e3:.0f}k" if count >= 1e5 else f"{count:,.0f}"


def format_times(ratio: float) -> str:
    return f"{ratio:.1f}".removesuffix(".0") if ratio < 100 else format_count(ratio)


def format_share(share: float) -> str:
    """Only the whole reads as 100%, and only nothing as 0%."""
    if 0 < share < 0.01:
        return f"{format_number(max(100 * share, 1e-6))}".rstrip("0") + "%"
    return f"{min(share, 0.99) if share < 1 else share:.0%}"


@dataclass(frozen=True)
class CountColumn:
    title: str
    about: str
    # None where there is nothing to count.
    value: Callable[[Tally], float | None]
    spell: Callable[[float], str] = format_count

    def text(self, tally: Tally) -> str:
        value = self.value(tally)
        return self.spell(value) if value else ""


def _times(ratio: float) -> str:
    return f"{format_times(ratio)}×"


COUNT_COLUMNS = (
    CountColumn("executions", "How many times an invocation ran the line", lambda t: t.executions),
    CountColumn("active", "The share of their subgroups' lanes that ran it", lambda t: t.active_share, format_share),
    CountColumn("flops", "Floating-point operations, as they are written", lambda t: t.flops),
    CountColumn("integer ops", "Integer operations, as they are written", lambda t: t.integer_ops),
    CountColumn("read", "Bytes asked of storage buffers", lambda t: t.bytes_read, format_bytes),
    CountColumn("written", "Bytes stored to storage buffers", lambda t: t.bytes_written, format_bytes),
    CountColumn("texels", "Bytes of textures, read and written", lambda t: t.texture_bytes, format_bytes),
    CountColumn("sectors", "The 32-byte pieces of storage that each request touches", lambda t: t.sectors),
    CountColumn(
        "sectors/ideal", "Sectors, over the fewest that would hold the same bytes", lambda t: t.sector_ratio, _times
    ),
    CountColumn("wavefronts", "The passes over workgroup memory's banks that requests need", lambda t: t.wavefronts),
    CountColumn(
        "wavefronts/ideal", "Wavefronts, over the fewest for the same bytes", lambda t: t.wavefront_ratio, _times
    ),
    CountColumn("atomics", "Atomic operations", lambda t: t.atomics),
    CountColumn("per address", "Atomics for each address that they reach", lambda t: t.contention, format_times),
    CountColumn("barriers", "How many times an invocation reached a barrier", lambda t: t.barriers),
)


def describe_counting(counts: Counts) -> str:
    hardware = counts.hardware
    model = f"subgroups of {hardware.subgroup_size} and {hardware.banks} banks of {hardware.bank_bytes} bytes"
    how = f"estimates, scaled up from {format_share(counts.share)} of it" if counts.is_estimate else "exact"
    return f"Simulated counts for one iteration, with {model}: {how}. {counts.caveat}".rstrip()


def describe_access(access: AccessCounts) -> str:
    tally = access.tally
    unit, cost, ideal = ("sectors", tally.sectors, tally.ideal_sectors)
    if access.space == "workgroup":
        unit, cost, ideal = ("wavefronts", tally.wavefronts, tally.ideal_wavefronts)
    each = f"{unit} for each: {format_times(cost / access.requests)}, ideally {format_times(ideal / access.requests)}"
    name = access.text if access.kind is AccessKind.ATOMIC else f"{access.kind} {access.text}"
    text = f"{name}; requests: {format_count(access.requests)}; {each}"
    if access.kind is AccessKind.ATOMIC and tally.contention:
        text += f"; atomics for each address: {format_times(tally.contention)}"
    return text


def describe_line(counts: Counts, line: LineCounts) -> Iterator[str]:
    """A sentence for each of its counts and accesses."""
    for column in COUNT_COLUMNS:
        if text := column.text(line.tally):
            yield f"{column.title}: {text}"
    for access in counts.accesses:
        if (access.location.path, access.location.line) == (line.path, line.line):
            yield describe_access(access)
    yield describe_counting(counts)


def name_lines(places: list[Location], main_path: str) -> str:
    """As in "line 9", "lines 9 and 11", or "reduce.wgsl:40"."""
    names = [str(at.line) if at.path == main_path else f"{Path(at.path).name}:{at.line}" for at in places]
    *first, last = dict.fromkeys(names)
    if not first:
        return f"line {last}" if places[0].path == main_path else last
    return f"lines {', '.join(first)} and {last}"


def experiment_label(experiment: Experiment, main_path: str) -> str:
    removal = REMOVALS[experiment.kind]
    if not experiment.places:
        return f"with {removal}"
    at = experiment.places[0]
    if (
        experiment.kind is ExperimentKind.NO_LOOP
        and len(re.findall(r"\b(?:for|while|loop)\b", at.text.split("//")[0])) > 1
    ):
        removal = f"the loop at column {at.column} skipped"
    removal = removal.replace("its ", "their ").replace("barrier", "barriers") if experiment.is_joint else removal
    return f"{name_lines(list(experiment.places), main_path)}, with {removal}"


def experiment_outcome(experiment: Experiment) -> str:
    if not experiment.speedup:
        return f"dropped, as {experiment.dropped}"
    return format_speedup(experiment.speedup)
