import shutil
from dataclasses import replace

import pyqtgraph as pg
import pytest
from PySide6.QtCore import QEvent, QPoint, QPointF, Qt
from PySide6.QtGui import QGuiApplication, QHelpEvent, QTextDocument
from PySide6.QtTest import QAbstractItemModelTester
from PySide6.QtWidgets import QApplication, QToolTip

from gpuprof.errors import Location
from gpuprof.report.counts import AccessCounts, AccessKind, ExperimentKind, Hardware, Tally
from gpuprof.report.records import Clock, Experiment, Finding, Speedup, Verdict
from gpuprof.ui.counts.request import by_bank, by_sector, describe_request
from tests.counted import counted, write
from tests.helpers import read_csv

# Line 8 has a bank conflict of 32 ways, and line 11 a store of stride 8.
SLOW = """\
#include "twice.wgsl"
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
var<workgroup> tile: array<f32, 2112>;
@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) t: u32) {
    let slot = t * 32u;
    tile[slot] = x[id.x];
    workgroupBarrier();
    let v = twice(tile[slot]);
    y[id.x % 32u * 8u + id.x / 32u] = v;
}
"""
TWICE = "fn twice(v: f32) -> f32 {\n    return 2.0 * v;\n}\n"
MANIFEST = """\
source = "k.wgsl"
reference = "ref.py:double"
stages = [{ entry = "main", invocations = [256] }]
buffers.x = { shape = [256], init = "normal" }
buffers.y = { shape = [256], output = true }
"""
LEFT = Qt.MouseButton.LeftButton


@pytest.fixture
def slow(project):
    project.write("twice.wgsl", TWICE)
    return project.kernel(SLOW, MANIFEST, "def double(x):\n    return 2 * x.reshape(8, 32).T.ravel()\n")


def heat(user):
    return {line: bar.text for line, bar in user.editor.heat.bars.items() if bar.text}


def cursor(user):
    return user.editor.accessibleName(), user.editor.textCursor().blockNumber() + 1


def column(table, title):
    model = table.model()
    index = [heading.title for heading in model.sheet.headings].index(title)
    return [model.index(row, index).data() for row in range(model.rowCount())]


def hover(widget, point):
    QApplication.sendEvent(widget, QHelpEvent(QEvent.Type.ToolTip, point, widget.mapToGlobal(point)))
    document = QTextDocument()
    document.setHtml(QToolTip.text())
    QToolTip.hideText()
    return document.toPlainText()


def hover_over_heat(user, line):
    y = user.editor.cursorRect(user.editor.cursor_at(line, 1)).center().y()
    return hover(user.editor.childAt(5, y), QPoint(5, y))


def click_heading(user, table, title):
    header = table.horizontalHeader()
    index = [heading.title for heading in table.model().sheet.headings].index(title)
    table.scrollTo(table.model().index(0, index))
    middle = header.sectionViewportPosition(index) + header.sectionSize(index) // 2
    user.qtbot.mouseClick(header.viewport(), LEFT, pos=QPoint(middle, 5))


def click_row(user, table, name):
    index = table.model().index(column(table, "line").index(name), 0)
    table.scrollTo(index)
    user.qtbot.mouseClick(table.viewport(), LEFT, pos=table.visualRect(index).center())


def test_explain_paints_each_line_and_ties_the_table_to_the_editor(user, slow, project, qtbot):
    window = user.start(slow)
    assert "Press F4" in user.view("Lines").message.text()
    assert "Press F4" in user.view("Experiments").message.text()
    user.do("Lines as CSV", project.folder / "none.csv")
    assert "press F4" in user.notices()
    user.view("Compare")
    # Explain has a strategy of its own.
    user.click(window.setup.strategies["single-pass"])
    user.click(window.setup.strategies["sync-each"])
    user.fill(window.setup.options.fields["experiments"], "2")
    user.run("Explain")
    assert window.views.current.title == "Summary"
    assert [row.result.strategy_name for row in user.state.rows] == ["single-pass"]

    strip = window.editor.heat_strip
    user.choose(strip.chooser, "wavefronts/ideal")
    assert heat(user) == {8: "32×", 10: "32×"}
    assert strip.about.text() == "exact; wavefronts/ideal of default"
    assert "wavefronts for each: 32, ideally 1" in hover_over_heat(user, 8)
    user.choose(strip.chooser, "sectors/ideal")
    assert {line: bar.heat for line, bar in user.editor.heat.bars.items() if bar.text} == {8: 0, 11: 1}

    view = user.view("Lines")
    QAbstractItemModelTester(view.lines.model(), QAbstractItemModelTester.FailureReportingMode.Fatal, view)
    click_heading(user, view.lines, "sectors")
    assert column(view.lines, "line")[:2] == ["11", "8"]
    assert column(view.lines, "sectors")[:3] == ["256", "32", ""]
    user.choose(strip.chooser, "flops")
    view.redraw()
    assert column(view.lines, "line")[:2] == ["11", "8"]
    click_row(user, view.lines, "twice.wgsl:2")
    assert (cursor(user), heat(user)) == (("twice.wgsl", 2), {2: "256"})
    click_row(user, view.lines, "11")
    assert window.focusWidget() is view.lines
    qtbot.keyClick(view.lines, Qt.Key.Key_Down)
    assert cursor(user) == ("k.wgsl", 8)
    user.editor.go_to(9)
    user.wait(lambda: view.lines.place.line == 9)

    assert dict(zip(column(view.functions, "function"), column(view.functions, "flops"), strict=True))["twice"] == "256"
    assert column(view.stages, "barriers") == ["256"]
    assert column(view.buffers, "distinct read") == ["1 KiB", ""]
    assert not view.tabs.isTabVisible(view.tabs.indexOf(view.cases))

    page = view.accesses
    view.tabs.setCurrentWidget(page)
    user.editor.go_to(8)
    view.redraw()
    assert "32 lanes meet in 1 of 32 banks, and need 32 wavefronts; the fewest is 1" in page.summary.text()
    last = next(box for box in page.picture.boxes if "pass 32" in box.about)
    assert hover(page.picture, last.area.center().toPoint()).startswith("lane 31: ")
    user.choose(page.chooser, next(filter(lambda text: "store y[" in text, map(page.chooser.itemText, range(9)))))
    assert "32 lanes touch 32 sectors, and use 128 of 1,024 bytes" in page.summary.text()
    assert cursor(user) == ("k.wgsl", 11)

    experiments = user.view("Experiments")
    assert 1 <= len(experiments.measured) <= 2
    assert "with that cost removed" in experiments.caption.text()
    assert "default (counted)" in [label.text for _, label in user.view("Roofline").canvas.legend.items]
    assert "256" in [row["sectors"] for row in read_csv(user.export("Lines as CSV", project.folder / "l.csv"))]
    assert read_csv(user.export("Experiments as CSV", project.folder / "e.csv"))[0]["speedup"]


def test_heat_follows_its_lines_and_live_mode_counts_each_edit(user, slow, qtbot):
    window = user.start(slow)
    user.run()
    strip = window.editor.heat_strip
    user.choose(strip.chooser, "wavefronts/ideal")
    user.editor.go_to(2)
    qtbot.keyClick(user.editor, Qt.Key.Key_Return)
    assert heat(user) == {9: "32×", 11: "32×"}
    assert user.editor.heat.is_stale
    assert strip.about.text().startswith("stale")
    view = user.view("Lines")
    click_row(user, view.lines, "10")
    assert cursor(user) == ("k.wgsl", 11)
    user.retype("let v =", "let v  =")
    assert heat(user) == {9: "32×"}

    user.do("Live")
    user.wait(lambda: user.state.verdict)
    assert heat(user) == {9: "32×", 11: "32×"}
    margins = set()
    user.state.results_changed.connect(lambda: margins.add(user.editor.viewportMargins().left()))
    user.retype("t * 32u", "t * 33u")
    user.wait(lambda: heat(user) == {9: "1×", 11: "1×"} and not user.state.running)
    assert not user.editor.heat.is_stale
    assert len(margins) == 1
    assert "Counts against the pin: wavefronts ×0.031" in window.editor.verdict.text()
    view.redraw()
    wavefronts = column(view.cases, "count").index("wavefronts")
    assert column(view.cases, "default (pinned)")[wavefronts] == "512"
    assert column(view.cases, "default")[wavefronts].startswith("16 (×0.031")
    # The pin's lines are not the editor's.
    window.results.selectRow(0)
    assert heat(user) == {9: "1×", 11: "1×"}


def test_a_report_opens_with_its_lines_and_settings_though_its_kernel_is_gone(user, slow, project, tmp_path_factory):
    window = user.start(slow)
    for name, text in {"subgroup_size": "16", "banks": "16", "experiments": "1"}.items():
        user.fill(window.setup.options.fields[name], text)
    user.click(window.setup.switches["exact_counts"])
    user.run("Explain")
    assert user.state.report.settings.counts == "all"
    user.choose(window.editor.heat_strip.chooser, "wavefronts/ideal")
    saved = shutil.copy(user.export("Report as JSON", project.folder / "r.json"), tmp_path_factory.mktemp("saved"))
    user.fill(window.setup.options.fields["banks"], "64")
    assert user.editor.heat.is_stale
    assert not user.state.is_stale(user.state.rows[0])
    assert "stale" in user.view("Summary").lead.text()
    user.do("Copy as a command line")
    assert QGuiApplication.clipboard().text().startswith("gpuprof explain ")
    assert "--banks 64 --counts all --budget 1" in QGuiApplication.clipboard().text()

    window.records.setCurrentWidget(window.history)
    user.wait(lambda: window.history.table.item(0, 1))
    window.history.table.selectRow(0)
    user.click(window.history.open_button)
    user.wait(lambda: not user.editor.heat.is_stale)
    assert window.setup.options.fields["banks"].text() == "16"

    user.close()
    for name in ("k.wgsl", "twice.wgsl", "k.toml"):
        (project.folder / name).unlink()
    window = user.start(saved)
    user.wait(lambda: user.state.rows)
    assert (cursor(user)[0], heat(user)) == ("k.wgsl (report)", {8: "16×", 10: "16×"})
    assert user.editor.isReadOnly()
    assert window.setup.switches["exact_counts"].isChecked()
    assert window.setup.options.fields["experiments"].text() == "1"
    view = user.view("Lines")
    assert "subgroups of 16 and 16 banks" in view.caption.text()
    click_row(user, view.lines, "twice.wgsl:2")
    assert cursor(user) == ("twice.wgsl (report)", 2)
    assert user.view("Experiments").measured
    window.workspace.open("softmax")
    assert not window.editor.recorded


def test_findings_and_experiments_lead_to_their_lines_and_estimates_are_marked(user, slow, project, qtbot):
    window = user.start(slow)
    user.run()
    (row,) = user.state.rows
    at = {line: Location(str(project.folder / "k.wgsl"), line, 5) for line in (8, 9, 10)}
    findings = tuple(Finding("bank-conflict", f"<i>Line {line}</i> waits.", "Pad it.", at[line]) for line in (8, 10))
    experiments = (
        Experiment(ExperimentKind.NO_BANK_CONFLICT, (at[10],), Speedup(2, 1.9, 2.2, Verdict.FASTER, Clock.GPU, "")),
        Experiment(ExperimentKind.NO_CHECKS, (), Speedup(1, None, None, Verdict.INCONCLUSIVE, Clock.GPU, "")),
        Experiment(ExperimentKind.NO_BARRIER, (at[9],), dropped="<b>other</b> work went too"),
    )
    counts = replace(row.result.counts, share=0.25)
    row.result = replace(row.result, findings=findings, experiments=experiments, counts=counts)
    user.state.results_changed.emit()
    # The count that is painted is the first finding's.
    assert heat(user) == {8: "≈32×", 10: "≈32×"}
    assert window.editor.heat_strip.about.text().startswith("estimated from 25%")
    assert "<i>Line 10</i> waits. Pad it.\nline 10, with its bank conflicts removed: 2.00× faster" in hover_over_heat(
        user, 10
    )
    assert column(user.view("Lines").stages, "barriers") == ["≈256"]

    user.editor.go_to(2)
    qtbot.keyClick(user.editor, Qt.Key.Key_Return)
    for line in (8, 10):
        user.click(user.advice(f"<i>Line {line}</i>").buttons[f"Go to line {line + 1}"])
        assert cursor(user) == ("k.wgsl", line + 1)

    view = user.view("Experiments")
    plot = view.canvas.plot
    (whiskers,) = (item.opts for item in plot.items if isinstance(item, pg.ErrorBarItem))
    assert (whiskers["x"] + whiskers["right"]).tolist() == [2.2, 1]
    assert "dropped, as &lt;b&gt;other&lt;/b&gt; work went too" in view.dropped.text()
    view.dropped.linkActivated.emit("0")
    assert cursor(user) == ("k.wgsl", 10)
    QApplication.processEvents()
    qtbot.mouseClick(view.canvas.viewport(), LEFT, pos=view.canvas.mapFromScene(plot.vb.mapViewToScene(QPointF(1, 0))))
    assert cursor(user) == ("k.wgsl", 11)
    assert user.export("Plot as PNG or SVG", project.folder / "p.png").stat().st_size

    user.retype("= v;", "= -v;")
    user.run("Explain")
    assert heat(user)
    assert "was not timed (fail)" in user.view("Experiments").message.text()
    user.choose(window.editor.heat_strip.chooser, "none")
    assert user.editor.heat is None


def test_each_variants_file_shows_its_own_counts_with_no_device(user):
    window = user.start("transpose", rows="64", cols="64")
    user.state.adapter_choices = ["simulator"]
    user.run("Explain")
    user.choose(window.editor.heat_strip.chooser, "sectors/ideal")
    for variant, worst in (("plain", "8×"), ("padded", "1×")):
        source = user.state.kernel.variants[variant].stages[0].source
        window.editor.tabs.setCurrentWidget(window.editor.editors[source])
        assert max(heat(user).values()) == worst
        assert user.view("Summary").cases.currentText() == variant
    assert len(user.view("Lines").cases.model().sheet.headings) == 1 + len(user.state.rows)
    assert "The simulator has no times" in user.view("Experiments").message.text()
    for field, text, told in (("banks", "33", "banks must be a power of two"), ("experiments", "-1", "under Counts")):
        user.fill(window.setup.options.fields[field], text)
        user.do("Explain")
        assert told in user.notices()


@pytest.mark.parametrize(
    ("size", "index", "sectors", "wavefronts"),
    [
        (4, lambda t: t + 1, 5, 1),
        (4, lambda t: 33 * t, 32, 1),
        (4, lambda t: t // 2, 2, 1),
        (4, lambda t: t % 4 * 32 + t // 4, 4, 4),
        (8, lambda t: 2 * t, 16, 4),
        (16, lambda t: 2 * t, 32, 8),
        (12, lambda t: t, 12, 3),
    ],
)
def test_the_picture_has_the_sectors_and_wavefronts_of_a_gpu(size, index, sectors, wavefronts):
    offsets = tuple(size * index(lane) for lane in range(32))
    access = AccessCounts(Location("k"), "", "", "", AccessKind.LOAD, size, size, 1, Tally(), offsets=offsets)
    assert len(by_sector(access)) == sectors
    assert max(map(len, by_bank(access, Hardware()).values())) == wavefronts


def test_the_picture_of_vectors_has_the_wavefronts_that_were_counted(project):
    head = "var<workgroup> tile: array<vec4f, 256>;"
    counts = counted(write(project, "y[i] = x[i] + length(tile[t % 16u * 16u + t / 16u]);", head, size=32))
    (access,) = [each for each in counts.accesses if each.size_bytes == 16]
    assert access.tally.wavefronts == 32
    assert "need 32 wavefronts, as vectors go 8 lanes at a time; the fewest is 4" in describe_request(
        access, Hardware()
    )
