import json
import re
import shlex
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent, QGuiApplication, QImage, QTextCharFormat
from PySide6.QtSvg import QSvgRenderer
from PySide6.QtWidgets import QAbstractButton, QAbstractItemView, QComboBox, QInputDialog, QLineEdit, QPlainTextEdit

from gpuprof.api.live import LIVE_SANITIZE_S, users_settings
from gpuprof.kernel.catalog import BUILTIN_FOLDER
from gpuprof.ui.doctor_dialog import DoctorDialog
from gpuprof.ui.history_panel import ComparisonDialog
from tests.helpers import DOUBLE, DOUBLE_MANIFEST, KERNELS, read_csv, wait_until


def test_a_first_start_is_one_key_from_results(user, qtbot):
    window = user.start()
    assert window.windowTitle() == "softmax - gpuprof"
    window.activateWindow()
    user.wait(window.isActiveWindow)
    qtbot.keyClick(user.editor, Qt.Key.Key_F5)
    user.wait(lambda: user.state.report and user.column("speedup")[:1] == ["baseline"])
    assert user.column("check") == ["pass", "pass"]
    assert not window.setup.strategies["megakernel"].isEnabled()
    assert "needs `each` stages" in window.setup.refusals.text()


def test_a_mistake_is_shown_mended_run_and_exported(user, project, qtbot):
    window = user.start(project.kernel(DOUBLE.replace("2.0 *", "/* 😀 */ 2.0 *")))
    user.retype("x[id.x];", "oops;")
    user.wait(lambda: user.editor.problems)
    assert user.problems()[0].startswith("k.wgsl:6:57: error: `oops` is not declared")
    (mark,) = (
        s
        for s in user.editor.extraSelections()
        if s.format.underlineStyle() == QTextCharFormat.UnderlineStyle.WaveUnderline
    )
    assert mark.cursor.selectedText() == "oops"
    window.editor.tabs.setCurrentIndex(1)
    listed = window.editor.problems
    qtbot.mouseClick(listed.viewport(), Qt.MouseButton.LeftButton, pos=listed.visualItemRect(listed.item(0)).center())
    assert (user.editor.accessibleName(), user.editor.textCursor().position()) == (
        "k.wgsl",
        mark.cursor.selectionStart(),
    )
    user.retype("oops", "x[id.x] * 1.0")
    user.wait(lambda: user.problems() == ["No problems"])
    user.run()
    (row,) = read_csv(user.export("Results as CSV", project.folder / "r.csv"))
    assert (row["check"], float(row["gpu_us"]) > 0) == ("pass", True)
    assert "* 1.0" in user.state.report.texts(user.state.rows[0].result)[str(project.folder / "k.wgsl")]
    assert "* 1.0" not in (project.folder / "k.wgsl").read_text(encoding="utf-8")


def test_python_runs_only_once_its_folder_is_allowed(user, project):
    marker = project.folder / "ran"
    kernel = project.kernel(reference=f"open({str(marker)!r}, 'w')\ndef double(x):\n    return 2 * x")
    user.start(kernel)
    user.do("Check")
    user.finish()
    user.answer("Not now")
    assert (marker.exists(), user.state.rows) == (False, [])
    user.run("Check")
    user.start(kernel)
    user.do("Check")
    user.finish()
    assert (user.notices(), user.state.rows[0].result.check.passed) == ("", True)


def test_from_a_dropped_bare_file_to_a_checked_result(user, project):
    window, data = user.start(), QMimeData()
    data.setUrls([QUrl.fromLocalFile(str(project.write("k.wgsl", DOUBLE)))])
    window.dropEvent(
        QDropEvent(QPointF(), Qt.DropAction.CopyAction, data, Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier)
    )
    user.wait(user.compiled)
    assert "[buffers.x]" in window.editor.guesses.text()
    user.run()
    assert user.column("check") == ["unchecked"]
    user.do("Make a manifest for this file")
    user.wait(lambda: project.folder / "k.toml" in window.editor.editors)
    user.wait(user.compiled)
    assert user.editor.accessibleName() == "k_reference.py"
    window.editor.tabs.setCurrentIndex(1)
    user.editor.setTextCursor(user.editor.document().find("# reference ="))
    user.do("Toggle comment")
    user.wait(lambda: project.folder / "k_reference.py" in window.editor.editors)
    window.editor.tabs.setCurrentWidget(window.editor.editors[project.folder / "k_reference.py"])
    user.retype('raise NotImplementedError("write the reference")', "return 2 * x")
    user.run("Check")
    assert user.column("check") == ["pass"]
    user.do("Save")
    assert project.cli("check", "k.toml").stdout.count("pass") == 1


def test_from_explain_to_an_edit_to_a_faster_verdict(user, project):
    # A scattered load of a large table is found from the counts, so a busy machine's noise cannot hide it.
    load = "x[(id.x * 32u + k) % 16384u]"
    slow = f"var v = x[id.x]; for (var k = 0u; k < 400u; k++) {{ v = max(v, min(v, {load})); }} y[id.x] = 2.0 * v;"
    window = user.start(project.kernel(DOUBLE.replace("y[id.x] = 2.0 * x[id.x];", slow)), n="16384")
    user.fill(window.setup.options.fields["time"], "0.2")
    user.fill(window.setup.options.fields["experiments"], "2")
    user.run("Explain")
    first = user.view("Summary").advice[0]
    assert (first.advice.severity.name, first.advice.location.line) == ("SPEED", 6)
    user.click(first.buttons["See the counts"])
    assert window.views.current.title == "Lines"
    user.click(user.advice(first.advice.title).buttons["Go to line 6"])
    assert "400u" in user.editor.textCursor().block().text()
    user.do("Live")
    user.wait(lambda: "check passed" in user.state.verdict)
    user.retype("400u", "1u")
    assert window.editor.verdict.text().startswith("Stale")
    user.wait(lambda: not window.editor.verdict.text().startswith("Stale") and not user.state.running)
    assert "× faster (" in window.editor.verdict.text()
    assert re.search(r"Against default \(pinned\): [\d.,]+× faster", user.view("Summary").fast.detail.text())
    assert (user.state.report.settings.sanitize, users_settings(user.state.report).sanitize) == (LIVE_SANITIZE_S, None)
    user.retype("2.0", "3.0")
    user.wait(lambda: "Check failed: y: 16,384 of 16,384" in window.editor.verdict.text())
    user.wait(lambda: user.column("case") == ["default (pinned)", "default"])
    user.do("Live")
    user.retype("3.0", "4.0")
    user.wait(lambda: user.column("case")[1] == "default (stale)")


def test_from_a_sweep_to_every_view_and_export(user, project):
    window = user.start("softmax")
    user.fill(window.setup.params.fields["rows"], "2,4")
    user.fill(window.setup.params.fields["cols"], "8..32")
    user.click(window.setup.variants["tree"])
    user.run()
    assert user.column("case") == [f"rows={rows} cols={cols}" for rows in (2, 4) for cols in (8, 16, 32)]
    user.do("Debug the invocation")
    user.wait(lambda: user.state.walk)
    for title in window.views.views:
        view = user.view(title)
        # Other commands fill these two.
        assert (view.pages.currentWidget() is view.message) == (title in ("Experiments", "Tune")), title
    sweep = user.view("Sweep")
    times = [row.result.gpu_us.median for row in user.state.rows]
    assert [line.yData.tolist() for line in sweep.lines.plot.listDataItems()] == [times[start::3] for start in range(3)]
    user.choose(sweep.second, "and cols")
    assert user.view("Sweep").map.plot.items[0].image.T.ravel() == pytest.approx(times)
    assert not QImage(str(user.export("Plot as PNG or SVG", project.folder / "p.png"))).isNull()
    assert QSvgRenderer(str(user.export("Plot as PNG or SVG", project.folder / "p.svg"))).isValid()
    assert json.loads(user.export("Trace for Perfetto", project.folder / "t.json").read_text())["traceEvents"]
    samples = read_csv(user.export("Samples as CSV", project.folder / "s.csv"))
    assert len(samples) == sum(row.samples.count for row in user.state.rows)
    assert "<canvas" in user.export("Web page", project.folder / "p.html").read_text(encoding="utf-8")
    user.do("Copy as a command line")
    assert shlex.split(QGuiApplication.clipboard().text())[:9] == [
        "gpuprof",
        "run",
        "softmax",
        "--variant",
        "tuned",
        "--set",
        "rows=2,4",
        "--set",
        "cols=8,16,32",
    ]
    window.results.selectRow(4)
    ((row, (curve, _, _)),) = user.view("Iterations").curves.items()
    assert curve.yData.tolist() == [sample.gpu_us for sample in row.result.samples]
    assert "rows=4 cols=16" in user.view("Summary").cases.currentText()
    shown, report = user.column("GPU"), user.export("Report as JSON", project.folder / "r.json")
    user.start(report)
    user.wait(lambda: user.column("GPU") == shown)


def test_the_plot_fills_in_while_a_run_goes_on_and_compiling_does_not_wait(user, project):
    user.start(project.kernel())
    user.run("Check")
    user.state.setup.options["time"] = "600"
    user.do("Run")
    # Whatever view is in front.
    user.view("Roofline")
    view = user.window.views.running_plot
    user.wait(lambda: view.isVisible() and view.plot_shown())
    user.wait(lambda: any(curve.yData is not None and len(curve.yData) > 3 for curve, _, _ in view.curves.values()))
    user.retype("2.0", "oops")
    user.wait(lambda: user.editor.problems)
    assert user.state.running
    user.do("Stop")
    user.finish()
    assert "stopped early" in user.state.rows[0].result.message


def test_the_check_view_jumps_to_the_worst_element(user, project):
    user.start(project.kernel(DOUBLE.replace("2.0 *", "f32(2u + u32(id.x == 71u)) *")))
    user.run("Check")
    view = user.view("Check")
    assert [view.buffers.itemText(i) for i in range(2)] == ["y (output)", "x (input)"]
    user.click(view.worst)
    assert sum(view.curves.plot.viewRange()[0]) / 2 == pytest.approx(71)
    user.choose(view.mode, "Table")
    user.click(view.worst)
    (index,) = view.table.selectionModel().selectedRows()
    actual, expected = (float(index.siblingAtColumn(column).data()) for column in (1, 2))
    assert (index.data(), actual / expected) == ("[71]", pytest.approx(1.5))


def test_small_values_keep_their_size_on_an_axis(user):
    user.start("softmax", rows="2", cols="8")
    user.run("Check")
    axis = user.view("Check").curves.plots[1].getAxis("left")
    axis.setRange(0, 4e-6)
    assert axis.tickStrings([2e-6], axis.autoSIPrefixScale, 1e-6) == ["2e-06"]


def test_a_plot_fits_again_after_the_window_shrinks(user, qtbot):
    window = user.start("sink_dot", heads="1,2", dim="64,128")
    user.run()
    for size in ((1920, 1080), (1280, 720)):
        window.resize(*size)
        qtbot.wait(50)
        canvas = user.view("Sweep").lines
        user.wait(lambda canvas=canvas: canvas.plot.geometry().right() <= canvas.width())


def test_tune_shows_its_rows_and_its_winner(user):
    user.start(KERNELS / "tree_sum.toml")
    user.run("Tune")
    assert user.column("check") == ["pass", "pass", "pass", "fail", "unsupported"]
    assert user.window.views.current.title == "Tune"
    assert f"WG={user.state.rows[0].result.params['WG']}" in user.view("Tune").best.text()


def test_strategy_options_and_uniform_values_are_forms(user):
    window = user.start("softmax", rows="2", cols="8")
    user.click(window.setup.strategies["multi-dispatch"])
    user.fill(window.setup.strategy_options["multi-dispatch"].fields["chunk"], "4,8")
    user.fill(window.setup.uniforms.fields["args.shape.col_stride"], "0")
    user.run("Check")
    assert [(row.result.strategy, row.result.check.status) for row in user.state.rows[:3]] == [
        (strategy, "fail") for strategy in ("single-pass", "multi-dispatch:chunk=4", "multi-dispatch:chunk=8")
    ]


def test_unsaved_text_survives_a_kill(user, project):
    script = """
        import sys
        from PySide6.QtTest import QTest
        from PySide6.QtWidgets import QApplication
        from gpuprof.ui.application import create_window
        application = QApplication([])
        window = create_window(sys.argv[1])
        while not window.state.kernel:
            QTest.qWait(20)
        QTest.keyClicks(window.editor.current_view(), "/* precious */")
        application.exec()
    """
    process = subprocess.Popen([sys.executable, "-c", textwrap.dedent(script), project.kernel()])
    try:
        wait_until(
            lambda: any(b"precious */" in path.read_bytes() for path in project.folder.glob("home/recovery/*.json"))
        )
    finally:
        process.kill()
        process.wait()
    user.start()
    assert user.editor.text() == "/* precious */" + DOUBLE
    assert "recovered" in user.notices()
    user.answer("Discard")
    assert user.editor.text() == DOUBLE


def test_another_editors_change_reloads_or_asks_and_saving_keeps_the_encoding(user, project):
    def saved(text):
        return text.replace("\n", "\r\n").encode("utf-16")

    user.start(project.kernel(saved(DOUBLE)))
    project.write("k.wgsl", saved("// theirs\u00a0\n" + DOUBLE))
    user.wait(lambda: user.editor.text().startswith("// theirs"))
    assert (user.notices(), user.window.workspace.unsaved) == ("", [])
    user.retype("theirs", "mine")
    project.write("k.wgsl", saved("// theirs again\n" + DOUBLE))
    user.wait(lambda: "changed on disk" in user.notices())
    user.answer("Keep mine")
    user.do("Save")
    assert (project.folder / "k.wgsl").read_bytes() == saved("// mine\u00a0\n" + DOUBLE)


def test_an_edited_builtin_is_saved_as_a_copy_and_can_grow_a_variant(user, project, monkeypatch):
    original = (BUILTIN_FOLDER / "softmax" / "tree.wgsl").read_text()
    user.start("softmax", rows="2", cols="8")
    user.retype("128u", "64u")
    user.do("Save", project.folder / "mine")
    user.wait(user.compiled)
    assert user.window.windowTitle() == "mine - gpuprof"
    assert "SIZE = 64u" in (project.folder / "mine" / "tree.wgsl").read_text()
    assert (BUILTIN_FOLDER / "softmax" / "tree.wgsl").read_text() == original
    monkeypatch.setattr(QInputDialog, "getText", lambda *_: ("second", True))
    user.do("Duplicate as a new variant")
    assert user.editor.accessibleName() == "second.wgsl"
    user.wait(lambda: "second" in user.state.compiled)
    user.do("Save")
    assert project.cli("check", "./mine", "--variant", "second").stdout.count("pass") == 1


def test_a_template_runs_and_its_lone_variant_can_be_duplicated(user, project, monkeypatch):
    user.start()
    user.do("Elementwise", project.folder / "new")
    user.wait(user.compiled)
    monkeypatch.setattr(QInputDialog, "getText", lambda *_: ("b", True))
    user.do("Duplicate as a new variant")
    user.wait(lambda: "b" in user.state.compiled)
    user.run("Check")
    assert (user.column("case"), user.column("check")) == (["default", "b"], ["pass", "pass"])


def test_history_compares_two_runs_and_restores_one(user, project):
    window = user.start(project.kernel(), n="50")
    user.run()
    user.retype("2.0", "(1.0 + 1.0)")
    user.run()
    window.records.setCurrentWidget(panel := window.history)
    user.wait(lambda: panel.table.rowCount() == 2)
    panel.table.selectAll()
    user.click(panel.compare_button)
    user.wait(lambda: window.findChild(ComparisonDialog))
    dialog = window.findChild(ComparisonDialog)
    assert "+    if id.x < arrayLength(&y) { y[id.x] = (1.0 + 1.0)" in dialog.diff.text()
    assert dialog.table.rowCount() == 1
    user.fill(window.setup.params.fields["n"], "7")
    panel.table.selectRow(1)
    user.click(panel.restore_button)
    user.wait(lambda: user.editor.text() == DOUBLE)
    assert window.setup.params.fields["n"].text() == "50"


def test_a_manifest_that_does_not_load_can_be_mended(user, project):
    user.start(project.kernel(manifest=DOUBLE_MANIFEST.replace("output", "ouput")))
    assert user.problems()[0].startswith('k.toml:6:30: error: unknown key "ouput"')
    user.retype("ouput", "output")
    user.wait(user.compiled)
    assert user.editor.accessibleName() == "k.toml"


def test_settings_are_remembered_and_controls_are_named(user):
    user.start("wave")
    user.do("Dark")
    user.do("Zoom in")
    window = user.start()
    assert (window.windowTitle(), window.editor.zoom, user.state.theme.base) == ("wave - gpuprof", 1, "#1a1c21")
    for title in window.views.views:
        user.view(title)
    controls = [
        w
        for kind in (QComboBox, QLineEdit, QPlainTextEdit, QAbstractItemView, QAbstractButton)
        for w in window.findChildren(kind)
        if w.isVisible()
    ]
    named = [
        w.accessibleName() or getattr(w, "text", str)() or w.parent().accessibleName()
        for w in controls
        if not w.objectName().startswith("Scroll")
    ]
    assert len(named) > 30
    assert all(named)
    assert window.minimumSizeHint().width() <= 1280
    assert window.minimumSizeHint().height() <= 720
    assert Path(user.state.settings.fileName()).exists()


def test_the_doctor_shows_what_holds_and_saves_it(user, tmp_path):
    window = user.start()
    user.run("Check")
    cases = user.column("case")
    user.do("Doctor", tmp_path / "doctor.json")
    user.qtbot.waitUntil(lambda: not user.state.running, timeout=150_000)
    assert [row.label for row in user.state.rows] == cases
    dialog = window.findChild(DoctorDialog)
    (table,) = dialog.tables
    assert [table.item(0, column).text().strip() for column in (0, 1)] == ["poison survives", "holds"]
    user.click(dialog.save)
    user.wait((tmp_path / "doctor.json").exists)
    assert "poison survives" in (tmp_path / "doctor.json").read_text(encoding="utf-8")
