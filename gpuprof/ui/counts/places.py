"""From the lines of a result, which are those of the text that ran, to the lines in the editor now."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from gpuprof.errors import Location
from gpuprof.ui.counts.surviving import surviving_lines
from gpuprof.ui.host_line import followed
from gpuprof.ui.rows import Row
from gpuprof.ui.state import State


def _text_shown(state: State, path: str) -> str | None:
    if Path(path) in state.open_paths:
        return state.documents.items[Path(path)].text
    return state.recorded_texts.get(path)


def lines_now(state: State, row: Row, path: str) -> Mapping[int, int]:
    """By its number in the result, where each line stands that has not been edited since."""
    then = row.texts.get(path)
    now = _text_shown(state, path)
    return {} if then is None or now is None else surviving_lines(then, now)


def line_at_cursor(state: State, row: Row) -> Location | None:
    """As the result numbers it."""
    cursor = state.cursor
    lines = lines_now(state, row, cursor.path)
    return next((Location(cursor.path, then) for then, now in lines.items() if now == cursor.line), None)


def place_now(state: State, row: Row, at: Location) -> Location | None:
    """An edited line gives way to what took its place. None if the editor does not have its file."""
    then = row.texts.get(at.path)
    now = _text_shown(state, at.path)
    if then is None or now is None:
        return None
    return replace(at, line=surviving_lines(then, now).get(at.line) or followed(at.line, then, now))


def go_to(state: State, row: Row, at: Location) -> None:
    """Takes the keyboard to the editor."""
    if place := place_now(state, row, at):
        state.jump_requested.emit(place)
    else:
        state.tell(f"{Path(at.path).name} is not open. Open the kernel of {row.label} to see its lines.")


def reveal(state: State, row: Row, at: Location) -> None:
    """Leaves the keyboard where it is, so that the arrow keys can go on through a table."""
    if place := place_now(state, row, at):
        state.reveal_requested.emit(place)
