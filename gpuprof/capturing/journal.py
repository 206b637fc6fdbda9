"""The spool's journal, read back. An event that names something unknown is dropped, as a page may send anything."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from gpuprof.capturing import events
from gpuprof.capturing.events import Obstacle
from gpuprof.capturing.spool import JOURNAL

_LINE = msgspec.json.Decoder(tuple[int, list[msgspec.Raw]])
_EVENT = msgspec.json.Decoder(events.Event)


@dataclass(frozen=True)
class Launch:
    """What a dispatch runs, at what size, and where."""

    # None if the hooks did not see its WGSL.
    code: str | None
    entry: str
    constants: tuple[tuple[str, float], ...]
    workgroups: tuple[int, ...]
    sizes: tuple[tuple[int, int, str], ...]
    adapter: str


@dataclass(eq=False, slots=True)
class Run:
    """One dispatch that was submitted."""

    number: int
    launch: Launch
    label: str
    scope: str
    # Its start and end on its device's clock.
    span: tuple[float, float] | None = None
    snapshot: events.Snapshot | None = None
    obstacle: Obstacle | None = None

    @property
    def gpu_us(self) -> float | None:
        return self.span[1] - self.span[0] if self.span else None


Step = Run | events.Copy | events.TextureCopy | events.Render


@dataclass(frozen=True)
class Batch:
    """One submit."""

    submit: events.Submit
    steps: tuple[Step, ...]

    @property
    def runs(self) -> list[Run]:
        return [step for step in self.steps if isinstance(step, Run)]


@dataclass
class Realm:
    """A page, a frame, a worker or a program."""

    batches: list[Batch] = field(default_factory=list)
    # By number, in the order of their submits.
    runs: dict[int, Run] = field(default_factory=dict)
    pipelines: list[events.Pipeline] = field(default_factory=list)
    buffers: list[events.Buffer] = field(default_factory=list)
    writes: list[events.Write] = field(default_factory=list)
    waits: list[events.Wait] = field(default_factory=list)
    troubles: list[str] = field(default_factory=list)
    # Spent in the hooks since the last submit.
    later_hooks_us: float = 0.0


def read_journal(folder: Path) -> list[Realm]:
    sent: dict[int, list[events.Event]] = {}
    with contextlib.suppress(FileNotFoundError), (folder / JOURNAL).open("rb") as lines:
        for line in lines:
            # A crash may have cut the last line short.
            with contextlib.suppress(msgspec.DecodeError, UnicodeError, RecursionError):
                realm, raws = _LINE.decode(line)
                for raw in raws:
                    with contextlib.suppress(msgspec.DecodeError, UnicodeError):
                        sent.setdefault(realm, []).append(_EVENT.decode(raw))
    return [_Reader().read(each) for each in sent.values()]


class _Reader:
    def __init__(self) -> None:
        self.realm = Realm()
        self.adapters: dict[int, str] = {}
        self.modules: dict[int, str] = {}
        self.pipelines: dict[int, events.Pipeline] = {}
        self.launches: dict[int, Launch] = {}

    def read(self, sent: list[events.Event]) -> Realm:
        for event in sent:
            self._define(event)
        # A snapshot may be refused before its dispatch is submitted.
        for event in sent:
            self._attach(event)
        return self.realm

    def _define(self, event: events.Event) -> None:
        realm = self.realm
        match event:
            case events.Device():
                self.adapters[event.id] = event.adapter
            case events.Module():
                self.modules[event.id] = event.code
            case events.Pipeline():
                self.pipelines[event.id] = event
                if event.at_us:
                    realm.pipelines.append(event)
            case events.Shape():
                self.launches[event.id] = self._launch(event)
            case events.Submit():
                realm.batches.append(Batch(event, tuple(filter(None, map(self._step, event.commands)))))
                realm.later_hooks_us = 0.0
            case events.Spent():
                realm.later_hooks_us = event.hooks_us
            case events.Buffer():
                realm.buffers.append(event)
            case events.Write():
                realm.writes.append(event)
            case events.Wait():
                realm.waits.append(event)
            case events.Trouble():
                realm.troubles.append(event.text)

    def _launch(self, shape: events.Shape) -> Launch:
        adapter = self.adapters.get(shape.device, "").strip() or "an unknown adapter"
        if not (pipeline := self.pipelines.get(shape.pipeline)):
            return Launch(None, "", (), shape.workgroups, shape.sizes, adapter)
        constants = tuple(sorted(pipeline.constants.items()))
        code = self.modules.get(pipeline.module)
        return Launch(code, pipeline.entry, constants, shape.workgroups, shape.sizes, adapter)

    def _step(self, command: events.Command) -> Step | None:
        if not isinstance(command, events.Dispatch):
            return command
        if command.shape not in self.launches or command.number in self.realm.runs:
            return None
        run = Run(command.number, self.launches[command.shape], command.label, command.scope)
        self.realm.runs[run.number] = run
        return run

    def _attach(self, event: events.Event) -> None:
        runs = self.realm.runs
        match event:
            case events.Times():
                for number, start, end in event.spans:
                    if number in runs and start <= end:
                        runs[number].span = start, end
            case events.Snapshot() if event.number in runs:
                if all(max(part.before, part.after) < max(1, len(event.pieces)) for part in event.parts):
                    runs[event.number].snapshot = event
            case events.Unsaved() if event.number in runs:
                runs[event.number].obstacle = event.obstacle
