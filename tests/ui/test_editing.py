"""The editor and the results table, within a whole window."""

from PySide6.QtCore import QEvent, QPoint, Qt
from PySide6.QtGui import QHelpEvent
from PySide6.QtWidgets import QApplication, QFileDialog, QToolTip

from gpuprof.api.reports import history
from gpuprof.ui.results_columns import COLUMNS
from tests.helpers import STEADY, made_up, report_of

LIBRARY = "// Twice <b>as</b> much.\nfn twice(v: f32) -> f32 { return 2 * v; }\n"
SOURCE = """#import lib::twice
struct Sizes { n: u32, pad: vec3u }
@group(0) @binding(0) var<storage, read_write> y: array<f32>;
var<private> p: Sizes;
@compute @workgroup_size(1)
fn main() { /* 😀 */ y[0] = twice(1); }
"""
MANIFEST = """source = "k.wgsl"
reference = "reference.py:f"
stages = [{ entry = "main", workgroups = [1] }]
buffers.y = { shape = [1], output = true }
"""


def put_cursor(editor, text):
    cursor = editor.document().find(text)
    cursor.setPosition(cursor.selectionStart())
    editor.setTextCursor(cursor)


def test_a_kernel_is_read_renamed_compared_and_saved_in_the_editor(user, qtbot, tmp_path, monkeypatch):
    texts = {"k.wgsl": SOURCE, "lib.wgsl": LIBRARY, "kernel.toml": MANIFEST, "reference.py": "def f():\n    return [2]"}
    for name, text in texts.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    panel = user.start(tmp_path).editor
    source = user.editor
    library = panel.editors[tmp_path / "lib.wgsl"]
    user.do("Pin baseline")

    put_cursor(source, "wice(1)")
    point = source.cursorRect().center()
    QApplication.sendEvent(source.viewport(), QHelpEvent(QEvent.Type.ToolTip, point, source.mapToGlobal(point)))
    user.wait(lambda: "fn twice(v: f32) -&gt; f32" in QToolTip.text())
    assert "Twice &lt;b&gt;as" in QToolTip.text()
    user.do("Go to the definition")
    user.wait(lambda: user.editor is library)
    assert library.textCursor().positionInBlock() == 3
    user.do("Go back")
    assert user.editor is source

    user.do("Rename")
    user.fill(panel.rename_bar.name, "main")
    qtbot.keyClick(panel.rename_bar.name, Qt.Key.Key_Return)
    user.wait(lambda: "clash" in panel.rename_bar.refusal.text())
    user.fill(panel.rename_bar.name, "doubled")
    qtbot.keyClick(panel.rename_bar.name, Qt.Key.Key_Return)
    user.wait(panel.rename_bar.isHidden)
    assert (source.text(), library.text()) == tuple(text.replace("twice", "doubled") for text in (SOURCE, LIBRARY))
    assert (tmp_path / "k.wgsl").read_text(encoding="utf-8") == SOURCE

    user.do("Generated beside the source")
    user.wait(lambda: "doubled" in panel.generated.text())
    assert panel.generated.isVisible()
    user.do("Changes since the pin")
    user.wait(lambda: "+fn doubled(" in panel.changes.text() and "-#import lib::twice" in panel.changes.text())
    assert source.isVisible()
    user.answer("Undo in all")
    assert (source.text(), library.text()) == (SOURCE, LIBRARY)
    source.undo()
    assert source.text() == SOURCE.replace("twice", "doubled")
    source.undo()

    put_cursor(source, "y[0]")
    qtbot.keyClicks(source, "_ = p.")
    user.wait(source.completer.list.isVisible)
    assert source.completer.details == {"n": "u32", "pad": "vec3<u32>"}
    qtbot.keyClicks(source, "p")
    qtbot.keyClick(source.completer.list, Qt.Key.Key_Tab)
    qtbot.keyClicks(source, "; ")
    assert "_ = p.pad; y[0]" in source.text()

    panel.files.strip.buttons[panel.tabs.indexOf(panel.editors[tmp_path / "reference.py"])].click()
    user.retype("f():", "f()")
    user.wait(lambda: "reference.py:1:8: error: expected ':'" in user.problems())
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "other"), ""))
    user.window.menus.dialogs.save_as()
    assert (tmp_path / "other.py").read_text() == user.editor.text() != (tmp_path / "reference.py").read_text()

    strip = panel.files.strip
    strip.resize(150, strip.height())
    shown = [button for button in (*strip.buttons, strip.more) if button.isVisible()]
    assert strip.more in shown
    assert any(button.isChecked() for button in shown)
    assert all(strip.rect().contains(button.geometry()) for button in shown)


def test_a_bare_file_saved_under_another_name_takes_its_edits_there(user, tmp_path, monkeypatch):
    (tmp_path / "lib.wgsl").write_text(LIBRARY)
    (first := tmp_path / "k.wgsl").write_text(SOURCE, encoding="utf-8", newline="\r\n")
    before = first.read_bytes()
    user.start(first)
    user.retype("twice(1)", "3")
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "new.wgsl"), ""))
    user.window.menus.dialogs.save_as()
    assert (user.state.target.read_bytes(), first.read_bytes()) == (before.replace(b"twice(1)", b"3"), before)
    assert not any(document.modified for document in user.state.documents.items.values())


def test_the_results_fit_wrap_and_take_another_baseline_and_history_leaves_out_the_pin(user, tmp_path):
    cases = [made_up("tree (pinned)", STEADY), made_up("tree", STEADY * 2, notes=("a long note " * 30,))]
    report = report_of(*cases, made_up("tuned", STEADY * 4))
    window = user.start("softmax")
    window.resize(1280, 720)
    window.workspace.open(history.add(report))
    table = window.results
    user.wait(lambda: len(table.results.rows) == 3)
    assert table.horizontalHeader().length() <= table.viewport().width()
    assert table.rowHeight(1) > table.rowHeight(0)

    def choose(text):
        next(action for action in table.menu.actions() if action.text() == text).trigger()
        table.menu.hide()

    table.customContextMenuRequested.emit(QPoint(5, table.rowViewportPosition(2) + 2))
    choose("Set as baseline")
    user.wait(lambda: user.column("speedup")[2] == "baseline")
    assert user.column("speedup")[1].startswith("2.00× faster")
    assert user.state.setup.options["baseline"] == "tuned"

    p95 = [column.title for column in COLUMNS].index("p95")
    assert table.isColumnHidden(p95)
    table.horizontalHeader().customContextMenuRequested.emit(QPoint(5, 5))
    choose("p95")
    assert not table.isColumnHidden(p95)

    window.records.setCurrentWidget(window.history)
    user.wait(lambda: window.history.table.item(0, 4))
    assert window.history.table.item(0, 4).text() == user.column("GPU")[1].partition(" ±")[0]
