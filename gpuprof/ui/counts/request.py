"""One request of neighbouring invocations, sorted into the sectors or the banks that it touches."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from gpuprof.api.reports import SECTOR_BYTES, AccessCounts, Hardware


@dataclass(frozen=True)
class Piece:
    """Bytes that lie within one sector, or in one word of a bank, and the lanes that ask for them."""

    offset: int
    size_bytes: int
    lanes: tuple[int, ...]

    @property
    def description(self) -> str:
        who = "lane" if len(self.lanes) == 1 else "lanes"
        return (
            f"{who} {', '.join(map(str, self.lanes))}: bytes {self.offset:,} to {self.offset + self.size_bytes - 1:,}"
        )


def _lanes_by_unit(access: AccessCounts, unit_bytes: int) -> dict[int, dict[int, list[int]]]:
    """For each unit that is touched, by its number: the lanes that start at each offset, and reach into it."""
    units: dict[int, dict[int, list[int]]] = {}
    for lane, offset in enumerate(access.offsets):
        if offset is not None:
            for unit in range(offset // unit_bytes, (offset + access.size_bytes - 1) // unit_bytes + 1):
                units.setdefault(unit, {}).setdefault(offset, []).append(lane)
    return dict(sorted(units.items()))


def by_sector(access: AccessCounts) -> dict[int, list[Piece]]:
    """By each sector's number, in order."""
    sectors: dict[int, list[Piece]] = {}
    for sector, starts in _lanes_by_unit(access, SECTOR_BYTES).items():
        for offset, lanes in sorted(starts.items()):
            start = max(offset, sector * SECTOR_BYTES)
            end = min(offset + access.size_bytes, (sector + 1) * SECTOR_BYTES)
            sectors.setdefault(sector, []).append(Piece(start, end - start, tuple(lanes)))
    return sectors


def by_bank(access: AccessCounts, hardware: Hardware) -> dict[int, list[Piece]]:
    """The different words that each bank is asked for. It serves one in each wavefront."""
    banks: dict[int, list[Piece]] = {}
    for word, starts in _lanes_by_unit(access, hardware.bank_bytes).items():
        lanes = tuple(sorted(lane for sharing in starts.values() for lane in sharing))
        banks.setdefault(word % hardware.banks, []).append(
            Piece(word * hardware.bank_bytes, hardware.bank_bytes, lanes)
        )
    return banks


def by_part(access: AccessCounts, hardware: Hardware) -> list[dict[int, list[Piece]]]:
    """As `by_bank`, for each set of lanes that passes through the banks together."""
    width = len(access.offsets)
    together = access.together or width or 1
    parts = (
        tuple(offset if lane // together == part else None for lane, offset in enumerate(access.offsets))
        for part in range(math.ceil(width / together))
    )
    return [banks for offsets in parts if (banks := by_bank(replace(access, offsets=offsets), hardware))]


def wavefronts(banks: dict[int, list[Piece]]) -> int:
    return max(map(len, banks.values()))


def fewest_wavefronts(banks: dict[int, list[Piece]], hardware: Hardware) -> int:
    return math.ceil(sum(map(len, banks.values())) / hardware.banks)


def describe_request(access: AccessCounts, hardware: Hardware) -> str:
    """What the picture shows, for those who cannot see it too."""
    active = sum(offset is not None for offset in access.offsets)
    who = f"{active} of {len(access.offsets)}" if active < len(access.offsets) else str(active)
    start = f"In one of its costliest requests, {who} lanes"
    if access.space == "workgroup":
        banks = by_bank(access, hardware)
        passes = _counted(sum(map(wavefronts, by_part(access, hardware))), "wavefront")
        if 0 < access.together < len(access.offsets):
            passes += f", as vectors go {access.together} lanes at a time"
        ideal = fewest_wavefronts(banks, hardware)
        return f"{start} meet in {len(banks)} of {hardware.banks} banks, and need {passes}; the fewest is {ideal}."
    sectors = by_sector(access)
    used = sum(piece.size_bytes for pieces in sectors.values() for piece in pieces)
    return (
        f"{start} touch {_counted(len(sectors), 'sector')}, and use {used:,} of {len(sectors) * SECTOR_BYTES:,} bytes."
    )


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count:,} {noun}s"
