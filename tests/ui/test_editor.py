import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor

from gpuprof.ui.editor.code_editor import CodeEditor
from gpuprof.ui.editor.find_bar import FindBar
from gpuprof.ui.editor.highlighter import Language
from gpuprof.ui.theme import LIGHT
from gpuprof.ui.views.iterations import MAX_POINTS, envelope


@pytest.fixture
def editor(qtbot):
    made = CodeEditor("k", Language.WGSL, LIGHT)
    qtbot.addWidget(made)
    made.show()
    return made


def test_lines_are_indented_as_they_are_typed(editor, qtbot):
    for line in ("fn f() {", "if a {", "b;", "}"):
        qtbot.keyClicks(editor, line)
        qtbot.keyClick(editor, Qt.Key.Key_Return)
    qtbot.keyClicks(editor, "}")
    assert editor.text() == "fn f() {\n    if a {\n        b;\n    }\n}"
    assert editor.matching_brackets() == (len(editor.text()) - 1, 7)


def test_a_selection_is_commented_and_indented_as_whole_lines(editor, qtbot):
    editor.setPlainText("  a\n\n    b")
    editor.selectAll()
    editor.toggle_comment()
    assert editor.text() == "  // a\n\n  //   b"
    editor.toggle_comment()
    qtbot.keyClick(editor, Qt.Key.Key_Tab)
    assert editor.text() == "      a\n\n        b"
    qtbot.keyClick(editor, Qt.Key.Key_Backtab)
    assert editor.text() == "  a\n\n    b"


def test_builtins_and_the_files_own_names_are_completed(editor, qtbot):
    editor.setPlainText("\nconst workgroupBase = 1;")
    qtbot.keyClicks(editor, "workgroupBa")
    assert editor.completer.model().stringList() == ["workgroupBarrier", "workgroupBase"]
    qtbot.keyClick(editor.completer.popup(), Qt.Key.Key_Tab)
    assert editor.text().startswith("workgroupBarrier\n")


def test_enter_is_a_new_line_even_while_completions_show(editor, qtbot):
    qtbot.keyClicks(editor, "exp")
    assert editor.completer.popup().isVisible()
    qtbot.keyClick(editor.completer.popup(), Qt.Key.Key_Return)
    assert editor.text() == "exp\n"


def test_find_replace_and_go_to_line(editor, qtbot):
    editor.setPlainText("a b\na c\na d")
    qtbot.addWidget(bar := FindBar(lambda: editor))
    bar.wanted.setText("a")
    bar.replacement.setText("aa")
    bar.find_previous()
    bar.replace_one()
    assert editor.text() == "a b\na c\naa d"
    bar.replace_all()
    assert (editor.text(), bar.outcome.text()) == ("aa b\naa c\naaaa d", "4 replaced")
    editor.undo()
    qtbot.keyClicks(bar.line, "2")
    qtbot.keyClick(bar.line, Qt.Key.Key_Return)
    assert (editor.text(), editor.textCursor().blockNumber()) == ("a b\na c\naa d", 1)


def test_find_has_modes_a_count_and_highlights_and_escape_closes_it(editor, qtbot):
    editor.setPlainText("😀 sum Sum summed f(12)\n" + "a" * 40)
    qtbot.addWidget(bar := FindBar(lambda: editor))
    bar.open(bar.wanted)
    qtbot.keyClicks(bar.wanted, "sum")
    place = bar.regex.geometry()
    assert (bar.outcome.text(), editor.textCursor().selectedText()) == ("1 of 2", "sum")
    bar.case.click()
    assert [each.cursor.selectedText() for each in editor.extraSelections()[1:]] == ["sum", "Sum", "sum"]
    bar.words.click()
    qtbot.keyClick(bar.wanted, Qt.Key.Key_Return)
    assert (bar.outcome.text(), editor.textCursor().selectedText()) == ("2 of 2", "Sum")
    bar.words.click()
    bar.regex.click()
    for pattern in ("f(", r"(a+)+\d"):
        bar.wanted.setText(pattern)
        bar.find_next()
        assert bar.outcome.text() == "Bad pattern"
    bar.wanted.setText(r"f\((\d+)\)")
    bar.replacement.setText(r"g[\1]")
    bar.replace_all()
    assert editor.text().startswith("😀 sum Sum summed g[12]\n")
    qtbot.wait(1)
    assert bar.regex.geometry() == place
    qtbot.keyClick(editor, Qt.Key.Key_Escape)
    assert bar.isHidden()


def test_a_manifests_keys_are_completed(qtbot):
    qtbot.addWidget(editor := CodeEditor("k", Language.TOML, LIGHT))
    editor.show()
    editor.insertPlainText("[buffers.x]\n")
    qtbot.keyClicks(editor, "max")
    qtbot.keyClick(editor.completer.list, Qt.Key.Key_Tab)
    assert editor.text() == "[buffers.x]\nmax_nmse"


def test_nested_comments_are_coloured_across_lines(editor, qtbot):
    editor.setPlainText("/* a /* b */\nfn */ fn")
    qtbot.wait(1)
    formats = editor.document().lastBlock().layout().formats()
    found = [(f.start, f.length, f.format.foreground().color()) for f in formats]
    assert found == [(0, 5, QColor(LIGHT.quiet)), (6, 2, QColor(LIGHT.keyword))]


def test_a_thinned_series_keeps_its_spikes():
    values = np.ones(1_000_003)
    values[[5, 777_777, -1]] = 9, 0.1, 7
    _, drawn = envelope(values)
    assert drawn.size <= MAX_POINTS + 2
    assert set(drawn) == {1, 9, 0.1, 7}
