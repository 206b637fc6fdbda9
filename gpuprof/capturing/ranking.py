"""Dispatches, gathered into kernels and ranked by their GPU time."""

from __future__ import annotations

import math
import re
import statistics
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field, replace

from gpuprof.capturing.events import Snapshot
from gpuprof.capturing.folders.obstacles import CannotSave
from gpuprof.capturing.folders.shaders import Readings
from gpuprof.capturing.journal import Launch, Run
from gpuprof.capturing.options import LABEL_CHARACTERS
from gpuprof.report.captures import CapturedKernel
from gpuprof.report.text import format_time
from gpuprof.wgsl.semantics.types import Texture

MOST_SCOPES = 20
# A dispatch is unlike the median one if it takes this many times more or less, and that one lasts so long.
UNLIKE_RATIO = 4
UNLIKE_US = 100
# A software adapter's times of under a millisecond say more of its host than of the work.
SOFTWARE_UNLIKE_US = 1000
_SOFTWARE = re.compile("swiftshader|llvmpipe|basic render", re.IGNORECASE)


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
    def each_us(self) -> float | None:
        """The dispatch that follows a trial run finds its data in the cache, so it counts only among few."""
        plain = [time for run in self.runs if not run.snapshot and (time := run.gpu_us) is not None]
        times = plain if 2 * len(plain) >= len(self.times_us) else self.times_us
        return statistics.median(times) if times else None

    def example(self, is_telling: Callable[[Snapshot], bool]) -> Run:
        """The dispatch to save: the first that wrote something telling, and took about as long as most."""
        each_us = self.each_us

        def merit(run: Run) -> tuple[bool, bool, int]:
            assert run.snapshot
            has_changed = any(part.before != part.after for part in run.snapshot.parts)
            octaves = abs(math.log2(run.gpu_us / each_us)) if run.gpu_us and each_us else 0
            return has_changed, is_telling(run.snapshot), -int(octaves)

        if taken := [run for run in self.runs if run.snapshot]:
            return taken[0] if len(taken) == 1 else max(taken, key=merit)
        return next((run for run in self.runs if run.obstacle), self.runs[0])

    def unlikeness(self, example: Run) -> tuple[str, ...]:
        """Only a quicker one is remarked on, as noise makes a dispatch slower."""
        each_us = self.each_us
        least_us = SOFTWARE_UNLIKE_US if _SOFTWARE.search(example.launch.adapter) else UNLIKE_US
        if not each_us or example.gpu_us is None or each_us < max(least_us, UNLIKE_RATIO * example.gpu_us):
            return ()
        usual = min(self.runs, key=lambda run: abs((run.gpu_us or 0) - each_us)).number
        return (
            f"it holds dispatch {example.number}, which took {format_time(example.gpu_us)}, and the median is "
            f"{format_time(each_us)}; capture again with --range {usual} for a usual one",
        )

    def summary(self, total_us: float) -> CapturedKernel:
        times = self.times_us
        first = self.runs[0]
        label = self.label
        names = (run.scope for run in self.runs if run.scope and run.scope != label)
        return CapturedKernel(
            label=label,
            workgroups=first.launch.workgroups,
            adapter=first.launch.adapter,
            first=first.number,
            dispatches=len(self.runs),
            timed=len(times),
            gpu_us=sum(times) if times else None,
            share=sum(times) / total_us if times and total_us else None,
            each_us=self.each_us,
            bindings=self.bindings,
            scopes=tuple(dict.fromkeys(names))[:MOST_SCOPES],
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
    read = [name for name in names if name not in written or reading.shader.access(entry.name, name).reads]
    return essence, f"{', '.join(read)} → {', '.join(written)}".strip()[:LABEL_CHARACTERS] if names else ""
