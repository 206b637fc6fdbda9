import pytest
from PySide6.QtCore import QPointF, Qt

from gpuprof.ui.debugger.asks import parse_invocation, spell_id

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


def settle(user):
    user.wait(lambda: not user.state.debug.busy)
    return user.view("Debug")


def place(user):
    """The file in front, its marked line, and the values beside that."""
    values = user.editor.values
    return user.editor.accessibleName(), values.current, values.texts.get(values.current)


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
    assert "Invocation 5 wrote it last" in settle(user).remark.text()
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
    user.retype("3u", "4")
    assert not user.editor.values.texts
    assert "have changed" in user.view("Debug").message.text()
    assert not user.window.menus.actions["Step over calls"].isEnabled()
    view = user.view("Debug")
    user.fill(view.fields.invocation, "1")
    user.do("Debug the invocation")
    settle(user)
    assert user.editor.values.texts[12] == "y[1] = 8"
    for text, reason in (("<b>", 'not "<b>"'), ("99", "99")):
        user.fill(view.fields.invocation, text)
        user.click(view.fields.button)
        assert reason in settle(user).remark.text()
    assert not user.notices()
    user.do("End debugging")
    assert not user.editor.values.texts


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
