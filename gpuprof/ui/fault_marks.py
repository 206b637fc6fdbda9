"""Faults of a run whose text has since been edited. They stay in view, so that several can be mended in turn."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from gpuprof.api.reports import Fault
from gpuprof.errors import Location
from gpuprof.ui.documents import Document


def still_standing(faults: Iterable[Fault], documents: Mapping[Path, Document]) -> list[Fault]:
    """At the lines where they now are. A fault or a note whose own line has been changed is left out."""
    standing = []
    for fault in faults:
        if not (location := _moved(fault.location, documents)):
            continue
        notes = []
        for note in fault.notes:
            if not note.location:
                notes.append(note)
            elif moved := _moved(note.location, documents):
                notes.append(replace(note, location=moved))
        standing.append(replace(fault, location=location, notes=tuple(notes)))
    return standing


def _moved(at: Location, documents: Mapping[Path, Document]) -> Location | None:
    """The nearest line that reads as this one did."""
    document = documents.get(Path(at.path))
    if not document or not at.line:
        return at
    wanted = at.text.rstrip()
    numbers = [number for number, line in enumerate(document.text.split("\n"), 1) if line.rstrip() == wanted]
    if not wanted or not numbers:
        return None
    return replace(at, line=min(numbers, key=lambda number: abs(number - at.line)))
