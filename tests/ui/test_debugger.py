from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import QPointF, QRect, Qt

from gpuprof.api.debugging import spell_id
from gpuprof.api.wording import clue_diagnostics
from gpuprof.ui.debugger.asks import parse_invocation
from tests.helpers import made_up_race

HELPER = """\
fn twice(v: u32) -> u32 {
    let doubled = 2u * v;
    return doubled;
}
"""
# Invocation 5 leaves y[5] wrong, and invocation 7 writes past the end.
MAIN = """\
#include "helper.wgsl"
@group(0) @binding(0) var<storage, read_write> y: array<u32>;
var<workgroup> seen: array<u32, 4000>;

@compute @workgroup_size(8)
fn main(@builtin(local_invocation_index) t: u32) {
    var sum = 0u;
    for (var i = 0u; i < 3u; i++) {
        sum += twice(t);
    }
    seen[t] = sum;
    y[t] = sum + u32(t == 5u);
}
"""
# Its first stage is right only while x is small, and skips one element.
STEPPED = """\
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@group(0) @binding(2) var<uniform> step: u32;
@compute @workgroup_size(8) fn first(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&y) && id.x != {{SKIP}} {
        let e = exp(x[id.x]);
        y[id.x] = e / (1.0 + e);
    }
}
@compute @workgroup_size(8) fn second(@builtin(global_invocation_id) id: vec3u) {
    let m = mat2x2f(1, 2, 3, f32(step));
}
"""
STEPPED_MANIFEST = """\
source = "k.wgsl"
reference = "ref.py:logistic"
steps = 3
params = { n = 12, SKIP = 99 }
stages = [{ entry = "first", invocations = ["n"] }, { entry = "second", invocations = [8] }]
args.step = "step"
buffers.x = { shape = ["n"], init = "normal" }
buffers.y = { shape = ["n"], output = true }
"""
LOGISTIC = "import numpy as np\ndef logistic(x):\n    return 1 / (1 + np.exp(-x))\n"


def settle(user):
    user.wait(lambda: not user.state.debug.busy)
    return user.view("Debug")


def place(user):
    """The file in front, its marked line, and the values beside that."""
    values = user.editor.values
    return user.editor.accessibleName(), values.current, values.texts.get(values.current)


def is_all_code_seen(editor, line):
    """Whether a line that is wider than the editor looks as it does with no values."""
    values = editor.values
    end = editor.cursorRect(editor.cursor_at(line, 1000))
    assert line in values.texts
    assert end.right() > editor.viewport().width()
    code = QRect(0, end.top(), end.right(), end.height())
    editor.set_values(replace(values, texts={}))
    plain = editor.viewport().grab(code).toImage()
    editor.set_values(values)
    return editor.viewport().grab(code).toImage() == plain


def rows_below(item):
    return {item.child(row).text(0): item.child(row) for row in range(item.childCount())}


def click_plot(user, canvas, x, y):
    user.qtbot.wait(50)  # For the plot to take its range.
    point = canvas.mapFromScene(canvas.plot.vb.mapViewToScene(QPointF(x, y)))
    user.qtbot.mouseClick(canvas.viewport(), Qt.MouseButton.LeftButton, pos=point)


def click_row(user, table, row):
    point = table.visualRect(table.model().index(row, 0)).center()
    user.qtbot.mouseClick(table.viewport(), Qt.MouseButton.LeftButton, pos=point)


def test_a_kernel_is_debugged_by_invocation_line_element_and_fault(user, project):
    """In one window, as each takes seconds to start."""
    project.write("helper.wgsl", HELPER)
    user.start(project.expecting(MAIN, [6 * t for t in range(7)]))
    assert "press F9" in user.view("Debug").message.text()
    step_through_an_invocation(user)
    read_the_memory(user)
    see_a_line_across_invocations(user)
    follow_wrong_elements_and_a_fault(user)
    edit_and_debug_again(user)


def step_through_an_invocation(user):
    view = user.view("Debug")
    user.fill(view.fields.invocation, "3")
    user.do("Debug the invocation")
    settle(user)
    assert user.editor.values.texts[12] == "y[3] = 18"
    assert 12 in user.editor.values.faint
    user.editor.go_to(9)
    user.do("Step to this line")
    assert place(user) == ("k.wgsl", 9, "sum = 6")
    assert is_all_code_seen(user.editor, 6)
    user.do("Step a turn of this loop")
    assert place(user) == ("k.wgsl", 9, "sum = 12")
    user.do("Step back into calls")
    assert place(user)[:2] == ("helper.wgsl", 3)
    assert user.editor.values.texts[2] == "doubled = 6"
    user.do("Step out of this call")
    assert place(user) == ("k.wgsl", 9, "sum = 12")
    user.do("Step back over calls")
    assert place(user)[:2] == ("k.wgsl", 8)


def read_the_memory(user):
    view = user.view("Debug")
    view.stepper.slider.setValue(view.stepper.slider.maximum() - 1)
    view.redraw()
    variables, memory = (rows_below(view.variables.topLevelItem(row)) for row in range(2))
    assert (variables["sum"].text(1), variables["sum"].text(2)) == ("18", "")
    assert memory["seen"].text(2) == "7 changed"
    memory["seen"].setExpanded(True)
    first = rows_below(memory["seen"])["[0…63]"]
    first.setExpanded(True)
    assert [rows_below(first)["[7]"].text(column) for column in (1, 2)] == ["42", "was 0"]


def see_a_line_across_invocations(user):
    user.editor.go_to(9)
    user.do("Values of this line")
    across = settle(user).across
    assert across.model.rowCount() == 8 * 3
    across.turn.setValue(1)
    assert [across.model.index(2, column).data() for column in range(3)] == ["2", "1", "8"]
    click_row(user, across.table, 2)
    settle(user)
    assert place(user) == ("k.wgsl", 9, "sum = 8")
    click_plot(user, across.canvas, 6, 24)
    assert settle(user).fields.invocation.text() == "6"
    assert place(user) == ("k.wgsl", 9, "sum = 24")


def follow_wrong_elements_and_a_fault(user):
    user.run("Check")
    click_plot(user, user.view("Check").curves, 5, 30)
    told = "Invocation 5 wrote it last, at line 12. The device gave 31. The expected value is 30."
    assert settle(user).remark.text().endswith(told)
    assert place(user) == ("k.wgsl", 12, "y[5] = 31")
    check = user.view("Check")
    user.choose(check.mode, "Table")
    check.redraw()
    click_row(user, check.table, 1)
    settle(user)
    assert place(user) == ("k.wgsl", 12, "y[1] = 6")
    user.click(user.window.editor.debug_button)
    assert settle(user).fields.invocation.text() == "7"
    assert place(user)[1] == 12
    assert "⚠" in place(user)[2]


def edit_and_debug_again(user):
    user.editor.go_to(9)
    user.do("Step to this line")
    user.do("Step a turn of this loop")
    user.retype("3u", "4")
    user.retype("sum += ", " sum += 2u * ")
    user.editor.go_to(4)
    user.qtbot.keyClick(user.editor, Qt.Key.Key_Return)
    assert not user.editor.values.texts
    assert "have changed" in user.view("Debug").message.text()
    assert not user.window.menus.actions["Step over calls"].isEnabled()
    view = user.view("Debug")
    user.fill(view.fields.invocation, "1")
    user.do("Debug the invocation")
    settle(user)
    assert place(user) == ("k.wgsl", 10, "sum = 8")
    assert view.across.about.text() == "k.wgsl:10, from 8 of 8 invocations"
    assert view.across.model.index(1, 2).data() == "8"
    for text, reason in (("<b>", 'not "<b>"'), ("99", "99")):
        user.fill(view.fields.invocation, text)
        user.click(view.fields.button)
        assert reason in settle(user).remark.text()
    assert not user.notices()
    user.do("End debugging")
    assert not user.editor.values.texts


def test_the_debugger_keeps_to_the_step_and_the_data_that_were_chosen(user, project):
    user.start(project.kernel(STEPPED, STEPPED_MANIFEST, LOGISTIC))
    debug_what_a_hard_check_found(user)
    watch_lines_through_stages_and_steps(user)
    click_elements_of_stale_and_pinned_results(user)


def watch(user, line):
    user.editor.go_to(line)
    user.do("Values of this line")
    return settle(user)


def click_element(user, index):
    check = user.view("Check")
    user.choose(check.mode, "Table")
    check.redraw()
    click_row(user, check.table, index)
    return settle(user)


def debug_what_a_hard_check_found(user):
    user.click(user.window.setup.switches["hard"])
    user.run("Check")
    check = user.view("Check")
    assert "under the hard check shifted-up" in check.caption.text()
    assert check.curves.legend.items[-1][1].text.startswith("NaN")
    assert "gpuprof debug" not in " ".join([*user.problems(), check.sanitizer.text()])
    (clue, *_) = clue_diagnostics([("", user.state.rows[0].result)])
    assert clue.message.endswith("`gpuprof debug` with --pattern shifted-up --element 'y[0]' shows how")
    for command in ("Debug the fault", "Debug the invocation"):
        user.do(command)
        assert "under the hard check shifted-up" in settle(user).caption.text()
        assert place(user)[2].startswith("e = inf")
    user.click(user.window.setup.switches["hard"])
    user.do("End debugging")


def watch_lines_through_stages_and_steps(user):
    view = watch(user, 6)
    assert view.across.about.text() == "k.wgsl:6 in first at step 0, from 12 of 16 invocations"
    view.fields.step.setValue(2)
    assert "in first at step 2" in settle(user).across.about.text()
    assert "in second at step 2" in watch(user, 11).across.about.text()
    assert (view.fields.stage.currentText(), user.state.walk) == ("second", None)
    assert [text.text for _, text in view.across.canvas.legend.items] == ["[0][0]", "[0][1]", "[1][0]", "[1][1]"]
    view.fields.step.setValue(1)
    assert settle(user).across.model.index(0, 1).data() == "((1.0, 2.0), (3.0, 1.0))"
    user.fill(user.window.setup.params.fields["SKIP"], "5")
    user.do("Debug the invocation")
    user.do("Stop")
    assert settle(user).remark.text() == "Stopped."
    assert (view.fields.stage.currentText(), view.fields.step.value()) == ("second", 1)
    assert view.fields.step.isVisible()


def click_elements_of_stale_and_pinned_results(user):
    user.do("Pin baseline")
    user.run()
    pinned, row = user.state.rows
    user.state.selected = [row]
    user.fill(user.window.setup.params.fields["n"], "4")
    row.views = (replace(row.views[0], values=np.full(12, 7, np.float32)),)  # As a race might leave it.
    view = click_element(user, 11)
    assert "The device gave 7.0." in view.remark.text()
    assert "may explain it" in view.remark.text()
    assert "stale result (n=12, SKIP=5)" in view.caption.text()
    assert click_element(user, 5).remark.text().startswith("No invocation wrote y[5].")
    assert not view.fields.invocation.text()
    user.state.selected = [pinned]
    pinned.result = replace(pinned.result, faults=(made_up_race(user.state.current_path),))
    assert "error: race" in user.view("Check").sanitizer.text()
    click_element(user, 1)
    assert "pinned baseline cannot be debugged" in user.notices()


def test_a_folder_is_asked_about_before_it_is_debugged(user, project):
    user.open(project.kernel(reference="raise SystemExit\n"))
    user.wait(lambda: user.state.kernel)
    user.do("Debug the invocation")
    assert "Allow its folder" in settle(user).remark.text()
    user.answer("Allow")
    user.do("Stop")
    assert settle(user).remark.text() == "Stopped."


@pytest.mark.parametrize(("text", "spelled"), [("", "0"), ("10", "10"), ("(1, 20, 0)", "1,20"), ("0 0 3", "0,0,3")])
def test_an_invocation_is_read_and_written(text, spelled):
    assert spell_id(parse_invocation(text)) == spelled
