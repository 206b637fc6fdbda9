from dataclasses import replace

from PySide6.QtCore import Qt
from PySide6.QtGui import QTextCharFormat

from gpuprof.report.faults import Note, Simulation
from gpuprof.ui.setup import Setup
from tests.helpers import STEADY, faulty, made_up, made_up_race, report_of

Line = QTextCharFormat.UnderlineStyle


def underlines(user):
    marks = [(mark, mark.format.underlineStyle()) for mark in user.editor.extraSelections()]
    return {mark.cursor.blockNumber() + 1: style for mark, style in marks if style != Line.NoUnderline}


def test_a_race_is_listed_underlined_and_followed_through_edits(user, project, qtbot):
    window = user.start(project.kernel())
    user.run("Check")
    (row,) = user.state.rows
    row.result = replace(row.result, **faulty(made_up_race(project.folder / "k.wgsl")))
    row.result = replace(row.result, simulation=Simulation(0.25, "no time", (Note("suspect the driver"),)))
    user.state.results_changed.emit()
    race = "error: race: invocation 1 writes <b>y</b>[1]; add a barrier"
    assert user.problems() == [f"k.wgsl:6:5: {race}", "k.wgsl:5:5: note: it is read here", "note: suspect the driver"]
    assert underlines(user) == {6: Line.WaveUnderline, 5: Line.DashUnderline}
    listed = window.editor.problems
    for position, line in enumerate((6, 5)):
        listed.itemClicked.emit(listed.item(position))
        assert user.editor.textCursor().blockNumber() + 1 == line
    told = user.view("Check").sanitizer.text()
    assert "25% of the workgroups (no time)" in told
    assert "suspect the driver" in told

    user.editor.go_to(3)
    qtbot.keyClick(user.editor, Qt.Key.Key_Return)
    user.wait(lambda: user.problems()[0] == f"(stale) k.wgsl:7:5: {race}")
    assert underlines(user) == {7: Line.WaveUnderline, 6: Line.DashUnderline}
    user.retype("2.0", "3.0")
    user.wait(lambda: user.problems() == ["No problems"])
    assert underlines(user) == {}

    user.fill(window.setup.options.fields["sanitize"], "all")
    assert user.state.request("check").settings.sanitize == "all"
    user.click(window.setup.switches["no_sanitize"])
    assert user.state.request("check").settings.sanitize == 0


def test_restoring_a_run_brings_back_its_budget():
    report = report_of(made_up("a", STEADY))
    for budget, fields in ((None, ("", "")), (0.0, ("", "True")), (2.5, ("2.5", "")), ("all", ("all", ""))):
        options = Setup().restored(replace(report, settings=replace(report.settings, sanitize=budget)), ["a"]).options
        assert (options["sanitize"], options["no_sanitize"]) == fields
