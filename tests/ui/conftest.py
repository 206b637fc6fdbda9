from pathlib import Path

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QAbstractItemModelTester
from PySide6.QtWidgets import QFileDialog, QPushButton

from gpuprof.ui.application import create_window
from gpuprof.ui.results_table import COLUMNS

PATIENCE_MS = 60_000


class User:
    """Drives the real widgets. Only the system's file dialog is replaced."""

    def __init__(self, qtbot, monkeypatch):
        self.qtbot, self.monkeypatch, self.window = qtbot, monkeypatch, None

    def start(self, target=None, **params):
        self.open(target, **params)
        self.wait(lambda: self.state.adapters and (self.state.load_problems or self.compiled()))
        return self.window

    def open(self, target=None, **params):
        self.close()
        self.window = window = create_window(target and str(target), params=params)
        self.state = window.state
        self.tester = QAbstractItemModelTester(
            window.results.model(), QAbstractItemModelTester.FailureReportingMode.Fatal
        )
        self.state.setup.options["time"] = "0.03"

    def close(self):
        if self.window:
            self.window.close()
            self.window.deleteLater()
            self.window = None

    def compiled(self):
        return self.state.kernel and len(self.state.compiled) == len(self.state.kernel.variants)

    def wait(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=PATIENCE_MS)

    def do(self, name, file=None):
        for dialog in ("getSaveFileName", "getOpenFileName"):
            self.monkeypatch.setattr(QFileDialog, dialog, lambda *_: (str(file), ""))
        assert self.window.menus.actions[name].isEnabled()
        self.window.menus.actions[name].trigger()

    def run(self, name="Run"):
        self.do(name)
        self.finish()
        if "Allow that folder?" in self.notices():
            self.answer("Allow")
            self.finish()
        self.wait(lambda: self.window.results.model().rows == self.state.rows)

    def finish(self):
        self.wait(lambda: not self.state.running)

    def export(self, name, path):
        self.do(name, path)
        self.wait(Path(path).exists)
        return path

    def notices(self):
        return " ".join(notice.text for notice in self.state.notices)

    def click(self, widget):
        widget.click()

    def answer(self, choice):
        self.click(next(b for b in self.window.notices.findChildren(QPushButton) if b.text() == choice))

    @property
    def editor(self):
        return self.window.editor.current_view()

    def retype(self, old, new):
        cursor = self.editor.document().find(old)
        assert not cursor.isNull()
        self.editor.setTextCursor(cursor)
        self.qtbot.keyClicks(self.editor, new)
        self.editor.completer.popup().hide()

    def fill(self, field, text):
        field.selectAll()
        self.qtbot.keyClicks(field, text)

    def choose(self, box, text):
        box.setCurrentIndex(box.findText(text))
        assert box.currentText() == text
        box.activated.emit(box.currentIndex())
        box.textActivated.emit(text)

    def problems(self):
        listed = self.window.editor.problems
        return [listed.item(row).text() for row in range(listed.count())]

    def column(self, title):
        model, column = self.window.results.model(), [c.title for c in COLUMNS].index(title)
        return [model.index(row, column).data(Qt.ItemDataRole.DisplayRole) for row in range(model.rowCount())]

    def view(self, title):
        view = self.window.views.views[title]
        self.do("Summary" if title == "Summary" else f"{title} view")
        view.redraw()
        return view

    def advice(self, words):
        """The Summary's first card whose title or evidence has them."""
        cards = self.view("Summary").advice
        return next(card for card in cards if words in card.advice.title + card.advice.evidence)


@pytest.fixture
def user(qtbot, monkeypatch, tmp_path):
    """With settings, history and recovery files of their own."""
    monkeypatch.setenv("GPUPROF_HOME", str(tmp_path / "home"))
    driver = User(qtbot, monkeypatch)
    yield driver
    driver.close()
