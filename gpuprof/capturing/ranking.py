"""Dispatches, gathered into kernels and ranked by their GPU time."""

from __future__ import annotations

import statistics
from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace

from gpuprof.capturing.folders.obstacles import CannotSave
from gpuprof.capturing.folders.shaders import Readings
from gpuprof.capturing.journal import Launch, Run
from gpuprof.report.captures import CapturedKernel
from gpuprof.report.text import format_time

MOST_SCOPES = 20
# Between the tenth and the ninetieth percentile of at least so many dispatches, of which the slow ones last so long.
WIDE_RATIO = 4
WIDE_DISPATCHES = 10
WIDE_US = 100


@dataclass
class Group:
    entry: str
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
            scopes=tuple(dict.fromkeys(names))[:MOST_SCOPES],
            warnings=_spread(plain),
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
            essence = _essence(launch, readings)
            group = found[id(launch), label] = groups.setdefault((essence, label), Group(essence.entry))
        group.runs.append(run)
    return sorted(groups.values(), key=lambda group: (-sum(group.times_us), -len(group.runs)))


def _essence(launch: Launch, readings: Readings) -> Launch:
    """Without the bindings that its entry point does not use."""
    try:
        entry = readings.of(launch).entry
    except CannotSave:
        return launch
    used = {(variable.group, variable.binding) for variable in entry.variables}
    return replace(launch, entry=entry.name, sizes=tuple(size for size in launch.sizes if size[:2] in used))


def _spread(times_us: list[float]) -> tuple[str, ...]:
    if len(times_us) < WIDE_DISPATCHES:
        return ()
    low, *_, high = statistics.quantiles(times_us, n=10, method="inclusive")
    if high < max(WIDE_US, WIDE_RATIO * low):
        return ()
    return (f"its dispatches took from {format_time(low)} to {format_time(high)}, and its folder holds one of them",)
