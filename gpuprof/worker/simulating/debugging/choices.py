"""The dispatch, the invocation and the line that a query means."""

from __future__ import annotations

import math
from pathlib import Path, PurePath

from gpuprof.errors import Error, Location, did_you_mean
from gpuprof.plan.model import Dispatch
from gpuprof.plan.program import ProgramStage
from gpuprof.report.traces import Dispatched, Query, Triple
from gpuprof.report.value_text import spell_id
from gpuprof.simulator.observers.line_values import Site, sites_of
from gpuprof.worker.simulating.debugging.replayer import Replayer


class Choices:
    def __init__(self, replayer: Replayer, query: Query) -> None:
        self.replayer = replayer
        self.program = replayer.subject.program
        self.query = query
        self.names = tuple(command.name if isinstance(command, Dispatch) else "" for command in replayer.plan.commands)
        self.steps = replayer.plan.repeats

    def indices(self) -> list[int]:
        """Of the dispatches that the query's stage and step allow."""
        first = self._first_of_step(usual_step=0)
        return [first + position for position in self._positions()]

    def moment(self) -> int | None:
        """The index of the command after which an element is wanted, which may be a copy or a clear."""
        stage = self.query.stage
        if stage is None and self.query.step is None:
            return None
        first = self._first_of_step(usual_step=-1)
        count = len(self.names)
        if stage is None:
            return first + count - 1
        if isinstance(stage, str):
            return first + self._positions()[-1]
        if not -count <= stage < count:
            there = f"its stages are 0 to {count - 1}" if count > 1 else "its only stage is 0"
            raise Error(f"the kernel has no stage {stage:,}; {there}")
        return first + stage % count

    def _first_of_step(self, usual_step: int) -> int:
        step = usual_step if self.query.step is None else self.query.step
        if not -self.steps <= step < self.steps:
            there = f"its steps are 0 to {self.steps - 1:,}" if self.steps > 1 else "its only step is 0"
            raise Error(f"the kernel has no step {step:,}; {there}")
        return step % self.steps * len(self.names)

    def _positions(self) -> list[int]:
        stage = self.query.stage
        count = len(self.names)
        if isinstance(stage, int):
            if not -count <= stage < count or not self.names[stage]:
                listed = ", ".join(f"{position} ({name})" for position, name in enumerate(self.names) if name)
                raise Error(f"no stage at position {stage} runs WGSL; choose from {listed}")
            return [stage % count]
        if positions := [position for position, name in enumerate(self.names) if name and stage in (None, name)]:
            return positions
        raise Error(f'no stage "{stage}"{did_you_mean(str(stage), filter(None, self.names))}')

    def _stage(self, index: int) -> ProgramStage:
        stage = self.program.step[index % len(self.names)]
        assert isinstance(stage, ProgramStage)
        return stage

    def dispatched(self, index: int) -> Dispatched:
        launch = self.replayer.launch(index)
        x, y, z = (count * size for count, size in zip(launch.counts, launch.workgroup_size, strict=True))
        grid = (self._stage(index).counts[0], 1, 1) if launch.each else (x, y, z)
        return Dispatched(
            launch.stage, launch.position, launch.step, grid, launch.workgroup_size, launch.each, self.names, self.steps
        )

    def having(self, id_: Triple, indices: list[int]) -> int:
        """The first of these dispatches that has the invocation."""
        ranges = []
        for index in indices:
            dispatched = self.dispatched(index)
            if all(number < length for number, length in zip(id_, dispatched.grid, strict=True)):
                return index
            x, y, z = (length - 1 for length in dispatched.grid)
            what = "items" if dispatched.each else "invocations"
            there = f"{what} 0 to {spell_id((x, y, z))}" if math.prod(dispatched.grid) else f"no {what}"
            ranges.append(f"{dispatched.stage} has {there}")
        raise Error(f"there is no invocation {spell_id(id_)}; {'; '.join(dict.fromkeys(ranges))}")

    def lane(self, id_: Triple, index: int) -> tuple[int, int]:
        """Its workgroup's place in the dispatch, and its local index."""
        launch = self.replayer.launch(index)
        if launch.each:
            return divmod(id_[0], launch.size)
        groups, locals_ = zip(*map(divmod, id_, launch.workgroup_size), strict=True)
        return _flat(groups, launch.counts), _flat(locals_, launch.workgroup_size)

    def line(self, line: int) -> dict[int, list[Site]]:
        """What it makes, in each of the allowed dispatches that can reach it."""
        indices = self.indices()
        paths = self._paths(indices)
        in_file = {
            index: [site for site in sites_of(self.replayer.code(index)) if site.location.path in paths]
            for index in indices
        }
        found = {index: on_line for index, sites in in_file.items() if (on_line := _on_line(sites, line))}
        if found:
            return found
        texts = self.program.context.texts
        lines = texts.get(paths[0], "").splitlines()
        if len(paths) == 1 and lines and line > len(lines):
            raise Error(f"{PurePath(paths[0]).name} has no line {line:,}; it has {len(lines):,} lines")
        others = {site.location.line for sites in in_file.values() for site in sites}
        nearest = sorted(sorted(others, key=lambda other: abs(other - line))[:2])
        stages = " or ".join(dict.fromkeys(self.names[index % len(self.names)] for index in indices))
        hint = f"; try line {' or '.join(map(str, nearest))}" if nearest else "; nor does any of that file"
        location = Location(paths[0], line, 0, lines[line - 1] if line <= len(lines) else "")
        raise Error(f"line {line} makes no value when {stages} runs{hint}", location)

    def _paths(self, indices: list[int]) -> list[str]:
        """Of the query's file, or else of the stages' own."""
        if not self.query.file:
            own = {str(self._stage(index).stage.source) for index in indices}
            entries = [self._stage(index).entry.location.path for index in indices]
            return sorted(own & self.program.context.texts.keys()) or list(dict.fromkeys(entries))
        known = list(self.program.context.texts)
        wanted = PurePath(self.query.file).parts
        found = [path for path in known if Path(path).resolve() == Path(self.query.file).resolve()]
        found = found or [path for path in known if PurePath(path).parts[-len(wanted) :] == wanted]
        if len(found) > 1:
            raise Error(f'"{self.query.file}" could be {" or ".join(found)}; give more of its path')
        if not found:
            hint = did_you_mean(self.query.file, (PurePath(path).name for path in known))
            raise Error(f'the variant {self.program.configuration.variant.name} has no file "{self.query.file}"{hint}')
        return found


def _flat(place: tuple[int, ...], sizes: Triple) -> int:
    return place[0] + sizes[0] * (place[1] + sizes[1] * place[2])


def _on_line(sites: list[Site], line: int) -> list[Site]:
    """Those that start there; or else the statement that runs over it."""
    starting = [site for site in sites if site.location.line == line]
    return starting or [site for site in sites if site.location.line < line <= site.last_line]
