"""The read-only tabs that follow the variant in front: its generated code, its plan, and its changes since the pin."""

from __future__ import annotations

from functools import partial

from gpuprof.api.pin_changes import changes_since
from gpuprof.ui.editor.assistant import Assistant
from gpuprof.ui.editor.code_view import CodeView
from gpuprof.ui.editor.highlighter import Language


class DerivedViews:
    def __init__(self, assistant: Assistant) -> None:
        self._assistant = assistant
        self._state = assistant.state
        self.generated = self._view("Generated", Language.WGSL, "The WGSL that the compiler is given")
        self.plan = self._view("Plan", Language.TEXT, "The buffers and the dispatches of one iteration")
        self.changes = self._view("Changes", Language.DIFF, "How the code differs from the pinned baseline")
        for view in (self.generated, self.plan):
            view.setPlaceholderText("This appears once the kernel compiles.")

    def _view(self, name: str, language: Language, about: str) -> CodeView:
        view = CodeView(name, language, self._state.theme)
        view.setReadOnly(True)
        view.setAccessibleDescription(about)
        return view

    @property
    def offered(self) -> list[CodeView]:
        return [self.generated, self.plan, self.changes] if self._state.pin else [self.generated, self.plan]

    def fill(self, view: object) -> None:
        """Only for a tab in front, as colouring a long generated source takes a while."""
        state = self._state
        variant = state.focused_variant
        compiled = state.compiled.get(variant)
        if view is self.generated:
            _show(self.generated, compiled.generated if compiled else "")
        elif view is self.plan:
            _show(
                self.plan, f"Variant {variant}\n\n{compiled.description}" if compiled and compiled.description else ""
            )
        elif view is self.changes and state.pin and state.kernel and variant:
            question = partial(
                changes_since, state.pin, state.kernel, variant, state.documents.files(), state.open_paths
            )
            self._assistant.ask("changes", question, partial(_show, self.changes), partial(_show, self.changes))


def _show(view: CodeView, text: str) -> None:
    """Without losing the reader's place, as it may be in sight beside the source."""
    if view.text() != text:
        bars = view.verticalScrollBar(), view.horizontalScrollBar()
        places = [bar.value() for bar in bars]
        view.setPlainText(text)
        for bar, place in zip(bars, places, strict=True):
            bar.setValue(place)
