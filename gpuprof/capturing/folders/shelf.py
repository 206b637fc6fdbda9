"""Writes kernel folders. Each is whole, and equal data in several is one file on the disk, with a link in each."""

from __future__ import annotations

import contextlib
import stat
from collections.abc import Collection, Sequence
from pathlib import Path

from gpuprof.capturing import events
from gpuprof.capturing.folders.dataflow import Dataflow
from gpuprof.capturing.folders.layouts import is_monotonous
from gpuprof.capturing.folders.manifest import Draft, draft_folder
from gpuprof.capturing.folders.obstacles import OVER_THE_CAP, CannotSave
from gpuprof.capturing.folders.shaders import Readings, as_read
from gpuprof.capturing.journal import Run, Step
from gpuprof.capturing.spool import key_of
from gpuprof.devices.simulator import ADAPTER
from gpuprof.errors import Error, Unsupported
from gpuprof.files import Files, reason
from gpuprof.kernel.catalog import MANIFEST_NAME
from gpuprof.kernel.configuration import sweep_configurations
from gpuprof.kernel.manifest import read_manifest
from gpuprof.plan.program import Program, Target
from gpuprof.plan.strategies import Strategy
from gpuprof.report.text import format_amount


class Shelf:
    def __init__(self, folder: Path, spool: Path, max_bytes: int, readings: Readings, target: str) -> None:
        self._folder = folder
        self._spool = spool
        self._room_bytes = max_bytes
        self._readings = readings
        self._target = target
        # By its hash, the first file that holds a piece of data.
        self._stored: dict[str, Path] = {}

    def save(
        self, name: str, description: str, steps: Sequence[Step], read_later: Collection[int] = ()
    ) -> tuple[str, ...]:
        """Returns its warnings. Raises CannotSave."""
        runs = [step for step in steps if isinstance(step, Run)]
        folder = self._folder / name
        try:
            flow = self._flow(steps)
            flow.note_reads(read_later)
            draft = draft_folder(flow, description, f"{self._target} on {runs[0].launch.adapter}")
            _try_out(folder, draft)
            self._write(folder, draft)
        except Error as error:
            raise CannotSave(f"no manifest can describe it: {error.diagnostic.message}") from None
        except OSError as error:
            raise CannotSave(f"its files could not be written: {reason(error)}") from None
        except (ValueError, IndexError) as error:  # What a page sent need not add up.
            raise CannotSave(f"its data does not suit its WGSL: {error}") from None
        return draft.warnings

    def is_telling(self, snapshot: events.Snapshot) -> bool:
        """Whether it wrote more than one value, as a warm-up on zeros seldom does."""
        for part in (part for part in snapshot.parts if part.before != part.after):
            before, after = (self._piece(snapshot.pieces[number]) for number in (part.before, part.after))
            if len(before) == len(after) and not is_monotonous(before, after):
                return True
        return False

    def _piece(self, key: str) -> bytes:
        return (self._spool / key).read_bytes()

    def seal(self) -> None:
        """Or editing one folder's data would change the others'."""
        for path in self._stored.values():
            with contextlib.suppress(OSError):
                path.chmod(path.stat().st_mode & ~(stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH))

    def _flow(self, steps: Sequence[Step]) -> Dataflow:
        flow = Dataflow(self._piece)
        for position, step in enumerate(steps):
            if isinstance(step, Run):
                reading = self._readings.of(step.launch)
                if not step.snapshot:
                    raise CannotSave.of(step.obstacle)
                flow.dispatch(reading, step.number, step.label or step.scope, step.launch.workgroups, step.snapshot)
            elif isinstance(step, events.Copy):
                flow.copy(step, _is_needed(step, steps[position + 1 :]))
        if others := sum(isinstance(step, events.Render | events.TextureCopy) for step in steps):
            left_out = format_amount(others, "command")
            flow.warnings.append(f"{left_out} that render or copy textures are left out, and what they made is input")
        return flow

    def _write(self, folder: Path, draft: Draft) -> None:
        keys = {name: key_of(data) for name, data in draft.data.items()}
        new_bytes = sum(len(data) for name, data in draft.data.items() if keys[name] not in self._stored)
        if new_bytes > self._room_bytes:
            raise CannotSave(OVER_THE_CAP)
        self._room_bytes -= new_bytes
        folder.mkdir()
        for name, data in draft.data.items():
            path = folder / name
            try:
                path.hardlink_to(self._stored.get(keys[name], self._spool / keys[name]))
                self._stored.setdefault(keys[name], path)
            except OSError:  # It is only part of what was recorded, or this disk has no links.
                path.write_bytes(data)
                self._room_bytes -= len(data) if keys[name] in self._stored else 0
                self._stored[keys[name]] = path
        # The manifest goes last, so that a folder which has one is whole.
        for name, text in reversed(draft.texts.items()):
            (folder / name).write_bytes(text.encode())


def _is_needed(copy: events.Copy, later: Sequence[Step]) -> bool:
    """Whether a later dispatch binds what it writes."""
    parts = (part for step in later if isinstance(step, Run) and step.snapshot for part in step.snapshot.parts)
    end = copy.target_offset + copy.size
    return any(p.resource == copy.target and p.offset < end and copy.target_offset < p.offset + p.size for p in parts)


def _try_out(folder: Path, draft: Draft) -> None:
    """Raises the error that opening the folder would."""
    files = Files({str(folder / name): as_read(text) for name, text in draft.texts.items()})
    kernel = read_manifest(folder.name, folder / MANIFEST_NAME, draft.texts[MANIFEST_NAME], files)
    configuration = next(sweep_configurations(kernel, list(kernel.variants.values()), None, {}))
    with contextlib.suppress(Unsupported):  # Another adapter may run it.
        Strategy().plan(Program(configuration, ADAPTER, Target()).read())
