"""Dispatches, gathered into kernels and ranked by their GPU time."""

from __future__ import annotations

import statistics
from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace

from gpuprof.capturing.folders.obstacles import CannotSave
from gpuprof.capturing.folders.shaders import Readings
from gpuprof.capturing.journal import Launch, Run
from gpuprof.capturing.options import LABEL_CHARACTERS
from gpuprof.report.captures import CapturedKernel
from gpuprof.report.text import format_time
from gpuprof.wgsl.semantics.types import Texture

MOST_SCOPES = 20
# Between the tenth and the ninetieth percentile of at least so many dispatches, of which the slow ones last so long.
WIDE_RATIO = 4
WIDE_DISPATCHES = 10
WIDE_US = 100
# Of the GPU time. In a lesser kernel it would not matter.
WIDE_SHARE = 0.05


@dataclass
class Group:
    entry: str
    bindings: str
    runs: list[Run] = field(default_factory=list)

    @property
    def times_us(self) -> list[float]:
        return [time for run in self.runs if (time := run.gpu_us) is not None]

    @property
    def label(self) -> str:
        labels = Counter(filter(None, (run.label for run in self.runs)))
        scopes = set(filter(None, (run.scope for run in self.runs)))
        if labels:
            return labels.most_common(1)[0][0]
        return scopes.pop() if len(scopes) == 1 and self.entry in ("", "main") else self.entry or "unknown"

    @property
    def example(self) -> Run:
        """The dispatch to save: one that changed something, if any did."""
        taken = [run for run in self.runs if run.snapshot]
        changing = (run for run in taken if run.snapshot and any(p.before != p.after for p in run.snapshot.parts))
        refused = (run for run in self.runs if run.obstacle)
        return next(changing, None) or next(iter(taken), None) or next(refused, self.runs[0])

    def summary(self, total_us: float) -> CapturedKernel:
        times = self.times_us
        first = self.runs[0]
        # The dispatch that follows a trial run finds its data in the cache.
        plain = [time for run in self.runs if not run.snapshot and (time := run.gpu_us) is not None]
        label = self.label
        names = (name for run in self.runs for name in (run.scope, run.label) if name and name != label)
        return CapturedKernel(
            label=label,
            workgroups=first.launch.workgroups,
            adapter=first.launch.adapter,
            first=first.number,
            dispatches=len(self.runs),
            timed=len(times),
            gpu_us=sum(times) if times else None,
            share=sum(times) / total_us if times and total_us else None,
            each_us=statistics.median(plain or times) if times else None,
            bindings=self.bindings,
            scopes=tuple(dict.fromkeys(names))[:MOST_SCOPES],
            warnings=_spread(plain) if sum(times) >= WIDE_SHARE * total_us else (),
        )


def rank(runs: Iterable[Run], readings: Readings) -> list[Group]:
    groups: dict[Hashable, Group] = {}
    # By identity, as a launch is shared by all its dispatches, and slow to hash.
    found: dict[tuple[int, str], Group] = {}
    for run in runs:
        launch = run.launch
        # Where the code is unknown, only a label tells two kernels apart.
        label = run.label if launch.code is None else ""
        if (group := found.get((id(launch), label))) is None:
            essence, bindings = _essence(launch, readings)
            group = found[id(launch), label] = groups.setdefault((essence, label), Group(essence.entry, bindings))
        group.runs.append(run)
    return sorted(groups.values(), key=lambda group: (-sum(group.times_us), -len(group.runs)))


def _essence(launch: Launch, readings: Readings) -> tuple[Launch, str]:
    """Without the bindings that its entry point does not use. Also the names of the others."""
    try:
        reading = readings.of(launch)
    except CannotSave:
        return launch, ""
    entry = reading.entry
    used = {(variable.group, variable.binding) for variable in entry.variables}
    essence = replace(launch, entry=entry.name, sizes=tuple(size for size in launch.sizes if size[:2] in used))
    names = [v.name for v in entry.variables if v.space == "storage" or isinstance(v.type, Texture)]
    written = [name for name in names if reading.shader.access(entry.name, name).writes]
    read = [name for name in names if name not in written]
    return essence, f"{', '.join(read)} → {', '.join(written)}".strip()[:LABEL_CHARACTERS] if names else ""


def _spread(times_us: list[float]) -> tuple[str, ...]:
    if len(times_us) < WIDE_DISPATCHES:
        return ()
    low, *_, high = statistics.quantiles(times_us, n=10, method="inclusive")
    if high < max(WIDE_US, WIDE_RATIO * low):
        return ()
    return (f"its dispatches took from {format_time(low)} to {format_time(high)}, and its folder holds one of them",)
