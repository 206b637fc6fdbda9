import xml.etree.ElementTree as ET
from dataclasses import replace

import numpy as np
import pyqtgraph as pg
import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QImage

from gpuprof.report.records import Roofline, Span, StageShape, Timeline, Work
from gpuprof.ui.marks import marks_of
from gpuprof.ui.views.axis import time_tick
from tests.helpers import DOUBLE, DOUBLE_MANIFEST, STEADY, made_up, report_of

COUNTING = """
@group(0) @binding(0) var<storage, read_write> y: array<u32>;
@compute @workgroup_size(12) fn main(@builtin(local_invocation_index) i: u32) {
    y[i] += 1u + u32(i == 7u && y[i] == 3u);
}
"""
COUNTING_MANIFEST = """
source = "k.wgsl"
reference = "ref.py:count"
steps = "turns"
params = { turns = 6 }
stages = [{ entry = "main", workgroups = [1] }]
buffers.y = { shape = [3, 4], init = "zeros", output = true }
"""
TUNED_MANIFEST = "# Keep me\ntune = { TURNS = [400, 1] }  # and me\n" + DOUBLE_MANIFEST.replace("100", "4096")
# It reaches the same answer by way of a sum that no compiler can drop.
SLOW_DOUBLE = "const TURNS = 400;\n" + DOUBLE.replace(
    "y[id.x] = 2.0 * x[id.x];",
    "var s = x[id.x]; for (var i = 0; i < TURNS; i++) { s = sin(s); } y[id.x] = 2.0 * x[id.x] + floor(s * s / 2);",
)


def pixel(canvas, x, y):
    canvas.grab()  # A plot takes its range as it is painted.
    return canvas.mapFromScene(canvas.plot.vb.mapViewToScene(QPointF(x, y)))


def hover(user, canvas, x, y):
    def is_read_out():
        # pyqtgraph drops moves that come too soon after one another.
        for offset in (QPoint(1, 0), QPoint()):
            user.qtbot.wait(15)
            user.qtbot.mouseMove(canvas.viewport(), pixel(canvas, x, y) + offset)
        return canvas.readout.isVisible()

    canvas.hide_readout()
    user.wait(is_read_out)
    return canvas.readout.text()


def click(user, canvas, x, y):
    user.qtbot.mouseClick(canvas.viewport(), Qt.MouseButton.LeftButton, pos=pixel(canvas, x, y))


def shown(user, title):
    user.view(title)
    user.qtbot.wait(10)
    return user.view(title)


def legend(canvas):
    return [label.text for _, label in canvas.legend.items]


def lanes(canvas, side="left"):
    return [text for _, text in canvas.plot.getAxis(side)._tickLevels[0]]


def two_hundred_cases():
    stages = (StageShape("blur", 1, 1),) * 2
    spans = (Span("blur", 0, 10), Span("blur", 10, 30), Span("blur", 40, 10), Span("blur", 50, 30))
    common = {"roofline": Roofline(100, 1000, 2), "timeline": Timeline(spans, (Span("record", -5, 5),))}
    return report_of(
        *(
            made_up(name, STEADY * n * factor, params={"n": n}, work=Work(2, 4, 1e4 * n * n, stages=stages), **common)
            for n in range(1, 101)
            for name, factor in (("<b>a", 20), ("b", 10))
        )
    )


def test_two_hundred_cases_can_be_told_apart_read_and_selected_in_every_view(user, project):
    two_hundred_cases().to_json(project.folder / "report.json")
    user.open(project.folder / "report.json")
    user.wait(lambda: len(user.state.rows) == 200)
    state = user.state
    rows = state.rows
    for cases, hues in ((rows, 2), ([replace(row, result=rows[0].result) for row in rows], 1)):
        marks = marks_of(state, cases).values()
        assert len({mark.hue for mark in marks}) == hues
        assert len({(mark.colour.name(), mark.shape, mark.fill) for mark in marks}) == 200

    view = shown(user, "Iterations")
    assert len(view.curves) == 200
    assert legend(view.canvas) == ["&lt;b&gt;a (100 cases)", "b (100 cases)"]
    assert hover(user, view.canvas, 0, 3) == "b n=1\nSample 0: 1.00 ms"
    click(user, view.canvas, 0, 3)
    assert state.selected == [rows[1]]

    state.select([rows[-1]])
    for title in ("Distribution", "Compare"):
        canvas = shown(user, title).canvas
        assert lanes(canvas)[-1] == "b n=100"
    assert lanes(canvas, "right")[-2:] == ["baseline", "2.00× faster"]
    assert hover(user, canvas, 0.1, 2 - len(canvas.in_view)) == "<b>a n=100\nbaseline"
    click(user, canvas, 0.1, 2 - len(canvas.in_view))
    assert state.selected == [rows[-2]]

    canvas = shown(user, "Sweep").lines
    whiskers = next(item for item in canvas.plot.items if isinstance(item, pg.ErrorBarItem)).opts
    assert 10 ** (whiskers["y"][0] + whiskers["top"][0]) == pytest.approx(rows[0].result.gpu_us.high)
    assert hover(user, canvas, 0, 3).startswith("b n=1\n1.00 ms (")

    canvas = shown(user, "Roofline").canvas
    canvas.grab()
    names = {text: place for text, _, place in canvas.names.placed}
    assert {"<b>a n=100", "b n=100"} <= names.keys()
    assert not any(names[one].intersects(names[other]) for one in names for other in names if one != other)

    click(user, canvas, np.log10(1e4 / 4e6), np.log10(rows[1].result.gb_per_s))
    assert state.selected == [rows[1]]
    assert "<image" not in user.export("Plot as PNG or SVG", project.folder / "dots.svg").read_text(encoding="utf-8")

    canvas = shown(user, "Timeline").canvas
    assert lanes(canvas) == ["host recording", "blur (stage 1)", "blur (stage 2)", "GPU gaps"]
    assert lanes(canvas, "right") == ["5.00 µs", "20.0 µs, 25%", "60.0 µs, 75%", "none"]
    assert "Number 2: 30.0 µs" in hover(user, canvas, 60, -2)

    adapter = rows[0].result.adapter.description
    picture = ET.parse(user.export("Plot as PNG or SVG", project.folder / "p.svg"))
    written = [text.text for text in picture.iter("{http://www.w3.org/2000/svg}text")]
    assert written[:2] == ["Timeline: k, n=1", adapter]
    assert QImage(str(user.export("Plot as PNG or SVG", project.folder / "p.png"))).text("Description") == adapter


def test_a_time_axis_has_the_units_of_the_table():
    assert list(map(time_tick, (0, 0.05, 500, 150_000, 150_020, 2e6))) == [
        "0", "50 ns", "500 µs", "150 ms", "150.02 ms", "2 s",
    ]  # fmt: skip


def test_from_tune_to_apply_and_back_by_undo(user, project):
    path = project.kernel(SLOW_DOUBLE, TUNED_MANIFEST)
    user.start(path)
    view = shown(user, "Tune")
    assert "Press F7" in view.message.text()
    seen = set()

    def look():
        view.redraw()
        seen.add((view.count.text(), view.best.text().partition(":")[0], view.apply.isEnabled()))

    user.state.results_changed.connect(look)
    user.run("Tune")
    view = shown(user, "Tune")
    assert any(" of 2" in count and best == "Best so far" and not can_apply for count, best, can_apply in seen)
    assert view.best.text().startswith("Best: default TURNS=1, ")
    assert "× faster" in view.gain.text()
    assert view.canvas.axis_names == ["TURNS", "GPU time"]
    assert "number 1 of 2" in hover(user, view.canvas, 0.9, 0.9)

    user.click(view.apply)
    edited = TUNED_MANIFEST.replace("{ n = 4096 }", "{ n = 4096, TURNS = 1 }")
    assert (user.editor.text(), path.read_text()) == (edited, TUNED_MANIFEST)
    user.wait(lambda: not view.apply.isEnabled())
    assert "× faster" in view.gain.text()
    user.qtbot.keyClick(user.editor, Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier)
    assert user.editor.text() == TUNED_MANIFEST
    user.wait(view.apply.isEnabled)


def test_the_check_view_finds_the_step_at_which_an_element_goes_wrong(user, project):
    user.start(project.kernel(COUNTING, COUNTING_MANIFEST, "def count(y, turns):\n    return y + turns\n"))
    user.run("Check")
    view = shown(user, "Check")

    def go_to(steps):
        view.steps.slider.setValue(steps)
        user.wait(lambda: user.state.rows[0].stepped and user.state.rows[0].stepped.steps == steps)
        view.redraw()

    def maps():
        return [plot.items[0].image for plot in view.plot_shown().plots]

    assert [image[1].tolist() for image in maps()] == [[6, 6, 6, 7], [6, 6, 6, 6]]
    assert hover(user, view.map_pair, 3, 1) == "y[1, 3]: wrong\nactual 7\nexpected 6\nerror 1"
    user.choose(view.mode, "Error map")
    go_to(3)
    assert view.message.text().startswith("Every error is 0")
    go_to(4)
    assert np.argwhere(maps()[0]).tolist() == [[1, 3]]
    user.click(view.only_wrong)
    user.choose(view.mode, "Table")
    view.redraw()
    assert view.elements.rowCount() == 1
    assert [view.elements.index(0, column).data() for column in range(3)] == ["[1, 3]", "5", "4"]
    view.table.clicked.emit(view.elements.index(0, 0))
    user.wait(lambda: user.state.walk)
    debug = user.view("Debug")
    assert ("with turns=4" in debug.caption.text(), "y[1, 3] is 5 in" in debug.remark.text()) == (True, True)
    user.do("End debugging")
    user.view("Check")

    # With no param for the steps, the reference cannot stop early.
    user.state.documents.set_text(user.state.target_file, COUNTING_MANIFEST.replace('"turns"', "6"))
    assert not view.steps.slider.isEnabled()
    user.run("Check")
    user.choose(view.mode, "Map")
    view.redraw()
    go_to(2)
    assert [image.tolist() for image in maps()] == [[[2] * 4] * 3]
    assert "expected values only for the last step" in view.caption.text()
