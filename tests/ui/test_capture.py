from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog

from tests.capturing.visiting import write_program
from tests.helpers import read_csv

PROGRAM = """
x, y = gpu.ramp(64), gpu.zeros(64)
gpu.run(gpu.pipeline("<b>first</b>", unary("x[i] + 1.0")), [x, y], 1)
gpu.run(gpu.pipeline("second", unary("x[i] * 2.0")), [y, x], 1)
gpu.run(gpu.pipeline("empty", unary("x[i] * 3.0")), [y, x], 0)
print("hello from the program")
"""


def double_click(user, table, label):
    model = table.model()
    index = next(model.index(row, 4) for row in range(model.rowCount()) if model.index(row, 4).data() == label)
    for click in (user.qtbot.mouseClick, user.qtbot.mouseDClick):
        click(table.viewport(), Qt.MouseButton.LeftButton, pos=table.visualRect(index).center())


def test_from_a_capture_to_an_edit_and_its_verdict(user, project, monkeypatch):
    user.start()
    user.do("Capture")
    window = user.window.sides.capture
    user.fill(window.form.target, "nothing.py")
    user.click(window.start_button)
    assert "cannot read nothing.py" in window.status.text()
    user.fill(window.form.target, str(write_program(project, PROGRAM)))
    user.fill(window.form.out, str(project.folder / "out"))
    user.click(window.start_button)
    user.wait(lambda: window.capture)
    assert "3 dispatches of 3 kernels" in window.status.text()
    assert "hello from the program" in window.output.toPlainText()
    assert "not saved, as it has no workgroups" in window.findings.toPlainText()

    first, second = ((m.start_us + m.duration_us / 2) / 1e3 for m in window.timeline.lanes[0][:2])
    window.timeline.canvas.plot.setXRange(first, second)
    window.timeline.click(second, 0)
    assert window.capture.kernels[window.table.chosen_rows[0]].label == "second"
    user.qtbot.keyPress(window.windowHandle(), Qt.Key.Key_Shift, Qt.KeyboardModifier.ShiftModifier)
    window.timeline.click(first, 0)
    user.qtbot.keyRelease(window.windowHandle(), Qt.Key.Key_Shift)
    assert window.form.fields["ranges"].text() == "1..2"

    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(project.folder / "k.csv"), ""))
    user.click(window.export_button)
    assert len(read_csv(project.folder / "k.csv")) == 2
    double_click(user, window.table, "empty")
    assert window.status.text() == "Not saved, as it has no workgroups"
    double_click(user, window.table, "<b>first</b>")
    user.wait(lambda: user.compiled() and user.state.target.is_relative_to(project.folder))
    user.run()
    assert user.column("check") == ["pass"]
    user.state.documents.set_text(
        source := user.state.target.with_name("kernel.wgsl"), source.read_text().replace("1.0", "2.0")
    )
    user.run("Check")
    assert user.state.rows[0].result.message.startswith("differs from the original")

    user.start(project.folder / "out")
    user.wait(lambda: user.window.sides.capture.capture)
    assert user.window.sides.capture.table.model().rowCount() == 3
