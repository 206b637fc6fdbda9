"""Answers the editors' questions about the code, on a thread of its own, so that typing never waits."""

from __future__ import annotations

import html
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

from PySide6.QtCore import QObject, QPoint
from PySide6.QtWidgets import QToolTip
from shiboken6 import isValid

from gpuprof.api.adapters import choice_of
from gpuprof.api.language import Completion, Description, Project
from gpuprof.api.manifest_keys import keys_after
from gpuprof.api.options import Request
from gpuprof.errors import Error, Location
from gpuprof.ui.editor.code_editor import CodeEditor
from gpuprof.ui.editor.highlighter import Language
from gpuprof.ui.mailbox import Mailbox, describe_error
from gpuprof.ui.state import State

T = TypeVar("T")

MOST_STEPS_BACK = 100


class Assistant(QObject):
    def __init__(self, state: State, parent: QObject) -> None:
        super().__init__(parent)
        self.state = state
        self._mailbox = Mailbox(state.tell)
        self._mailbox.setParent(self)
        # For each kind of question, the latest. Older ones are skipped, and their answers are dropped.
        self._latest: dict[str, object] = {}
        # Where each jump to a definition was made from.
        self._origins: list[Location] = []
        state.documents.rewritten.connect(self._on_edit)

    def _on_edit(self) -> None:
        """Their places have moved."""
        self._latest.pop("hover", None)
        self._latest.pop("definition", None)

    def attend(self, path: Path, editor: CodeEditor) -> None:
        if editor.language == Language.WGSL:
            editor.members_wanted.connect(partial(self._find_members, path, editor))
            editor.definition_wanted.connect(partial(self.go_to_definition, path, editor))
        if editor.language != Language.PYTHON:
            editor.hovered.connect(partial(self._hover, path, editor))
            editor.left.connect(partial(self._latest.pop, "hover", None))

    def project(self) -> Project:
        state = self.state
        try:
            request = state.request("compile", [])
        except Error:  # A field is half typed.
            request = Request("compile", [str(state.target)], files=state.documents.files())
        ticked = (each for number, each in enumerate(state.adapters) if choice_of(number) == state.adapter_choices[0])
        return Project(request, state.kernel, state.focused_variant, next(ticked, None))

    def ask(
        self, kind: str, question: Callable[[], T], then: Callable[[T], object], refused: Callable[[str], object] | None
    ) -> None:
        """With nothing to hear of a refusal, it passes in silence, as someone may be typing."""
        ticket = self._latest[kind] = object()

        def work() -> Callable[[], object] | None:
            if self._latest.get(kind) is not ticket:
                return None
            try:
                return partial(then, question())
            except Error as error:
                return partial(refused, describe_error(error)) if refused else None

        def deliver(outcome: Callable[[], object] | None) -> None:
            if outcome and self._latest.get(kind) is ticket:
                outcome()

        self._mailbox.in_background(work, deliver)

    def _is_open(self, editor: CodeEditor) -> bool:
        return isValid(editor) and editor.isVisible()

    def _find_members(self, path: Path, editor: CodeEditor, dot: int) -> None:
        def show(found: list[Completion]) -> None:
            if self._is_open(editor):
                editor.take_members(dot, {each.word: each.detail for each in found})

        self.ask("members", partial(self.project().members_after, editor.location_of(str(path), dot)), show, None)

    def _hover(self, path: Path, editor: CodeEditor, position: int, pointer: QPoint, remarks: list[str]) -> None:
        def show(found: Description | None) -> None:
            if found and self._is_open(editor):
                QToolTip.showText(pointer, _as_html(found, remarks, editor.font().family()), editor)

        if editor.language == Language.TOML:
            before, word = editor.word_at(position)
            meaning = keys_after(before).get(word)
            show(Description(word, (f"{meaning}.",)) if meaning else None)
        else:
            self.ask("hover", partial(self.project().describe, editor.location_of(str(path), position)), show, None)

    def go_to_definition(self, path: Path, editor: CodeEditor) -> None:
        origin = editor.location_of(str(path), editor.textCursor().selectionStart())

        def go(found: Location | None) -> None:
            if found is None:
                self.state.tell("Nothing at the cursor is declared in this kernel's WGSL.")
            elif self.open(Path(found.path)):
                self._origins = [*self._origins[-MOST_STEPS_BACK:], origin]
                self.state.jump_requested.emit(found)

        self.ask("definition", partial(self.project().definition, origin), go, self.state.tell)

    def go_back(self) -> None:
        while self._origins:
            if Path((origin := self._origins.pop()).path) in self.state.open_paths:
                self.state.jump_requested.emit(origin)
                return

    def open(self, path: Path) -> bool:
        """An import has no tab until it has compiled."""
        state = self.state
        if path not in state.open_paths and state.documents.open(path):
            state.open_paths = [*state.open_paths, path]
            state.files_changed.emit()
        return path in state.open_paths


def _as_html(found: Description, remarks: list[str], family: str) -> str:
    def code(text: str, wrap: str) -> str:
        return f"<div style=\"font-family: '{family}'; white-space: {wrap}\">{html.escape(text)}</div>"

    # A tooltip that may wrap does so early, so a heading that fits is kept whole.
    parts = [f"<b>{code(found.heading, 'pre' if len(found.heading) < 90 else 'pre-wrap')}</b>"]
    parts += (f"<div>{html.escape(note)}</div>" for note in found.notes)
    if found.table:
        parts.append(code("\n".join(found.table), "pre"))
    if remarks:
        parts += ("<hr>", *(f"<div>{html.escape(remark)}</div>" for remark in remarks))
    return f"<qt>{''.join(parts)}</qt>"
