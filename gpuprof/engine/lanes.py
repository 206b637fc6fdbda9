"""Parts a job's cases by GPU. A *lane* is work that must take turns, and lanes work at the same time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from gpuprof.devices.choice import BROWSER, PAIR, SIMULATOR
from gpuprof.engine.far.greeting import machine_identity
from gpuprof.engine.far.link import Link
from gpuprof.engine.thread import Job
from gpuprof.errors import DeviceError
from gpuprof.plan.case import Case
from gpuprof.plan.places import Place
from gpuprof.report.adapter import Adapter


@dataclass(frozen=True)
class Part:
    """The cases that one session checks, and times in shared rounds."""

    # Their places among the job's cases.
    positions: tuple[int, ...]
    # None on this machine.
    link: Link | None
    # For progress and messages.
    name: str
    # Why its machine could not be reached, if so.
    failure: DeviceError | None = None


def part_by_gpu(job: Job[Any], cases: Sequence[Case]) -> list[list[Part]]:
    by_machine: dict[Place, list[str]] = {}
    for choice in dict.fromkeys(case.adapter for case in cases):
        by_machine.setdefault(replace(Place.of(choice), adapter=""), []).append(choice)
    links = {place: job.engine.link(str(place)) for place in by_machine if place.host}
    identities = dict.fromkeys(by_machine, machine_identity())
    unreached: dict[Place, DeviceError] = {}
    if len(by_machine) > 1:
        # All the logins go on at once.
        for link in links.values():
            link.dial()
        for place, link in links.items():
            job.advance(f"Connecting to {place.host}", 0, 1)
            try:
                identities[place] = link.connect(job).identity
            except DeviceError as error:
                unreached[place] = error
                identities[place] = str(place)
    lanes: dict[tuple[str, int], list[Part]] = {}
    for place, choices in by_machine.items():
        # Under two names, nothing says which of a machine's GPUs are the same.
        has_one_name = list(identities.values()).count(identities[place]) == 1
        gpus = _gpus(job, choices) if has_one_name and place not in unreached else [choices]
        for number, own in enumerate(gpus):
            positions = tuple(position for position, case in enumerate(cases) if case.adapter in own)
            name = f"{place.host or 'local'}{f' GPU {number + 1}' if len(gpus) > 1 else ''}"
            link_ = job.engine.link(str(place), number) if place.host else None
            lanes.setdefault((identities[place], number), []).append(Part(positions, link_, name, unreached.get(place)))
    return list(lanes.values())


def _gpus(job: Job[Any], choices: list[str]) -> list[list[str]]:
    if len(choices) == 1 or any(Place.of(choice).adapter in (BROWSER, PAIR, SIMULATOR) for choice in choices):
        return [choices]
    return by_card({choice: job.engine.worker(choice).open(job) for choice in choices})


def by_card(adapters: dict[str, Adapter]) -> list[list[str]]:
    """One card has several names, so two are surely distinct only where one library and back end list both."""
    ways = {(adapter.implementation, adapter.backend) for adapter in adapters.values()}
    if len(ways) > 1 or any(adapter.software for adapter in adapters.values()):
        return [list(adapters)]
    cards: dict[tuple[str, int], list[str]] = {}
    for choice, adapter in adapters.items():
        cards.setdefault((adapter.name, adapter.card), []).append(choice)
    return list(cards.values())
