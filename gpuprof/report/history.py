"""Past runs, a file each. Files appear atomically under unique names, so instances need no lock."""

from __future__ import annotations

import contextlib
import time
import uuid
from dataclasses import dataclass
from pathlib import Path

import msgspec

from gpuprof.files import data_folder
from gpuprof.report.records import Check, Estimate
from gpuprof.report.report import Report

MAX_RUNS = 200
MAX_BYTES = 256 * 2**20
# A partial file older than this was left by a process that was killed.
ABANDONED_S = 3600


@dataclass(frozen=True)
class _Row:
    kernel: str
    check: Check
    wall_us: Estimate | None = None
    gpu_us: Estimate | None = None
    variant: str = ""


@dataclass(frozen=True)
class Entry:
    """Enough of a report to list it, read without building its samples."""

    command: str
    created: str
    results: tuple[_Row, ...]


def folder() -> Path:
    return data_folder() / "history"


def paths() -> list[Path]:
    """Newest first."""
    return sorted(folder().glob("*.json"), reverse=True)


def entry(path: Path) -> Entry | None:
    """None if another instance has just removed it, or it is damaged."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=Entry)
    except (OSError, msgspec.DecodeError):
        return None


def add(report: Report) -> Path:
    path = folder() / f"{time.time_ns():020}-{uuid.uuid4().hex[:8]}.json"
    report.to_json(path)
    total = 0
    for position, old in enumerate(paths()):
        with contextlib.suppress(OSError):  # Another instance may prune at the same time.
            total += old.stat().st_size
            if position and (position >= MAX_RUNS or total > MAX_BYTES):
                old.unlink()
    for partial in folder().glob(".*.partial"):
        with contextlib.suppress(OSError):
            if partial.stat().st_mtime < time.time() - ABANDONED_S:
                partial.unlink()
    return path
