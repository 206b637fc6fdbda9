import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QInputDialog
from safetensors.numpy import save_file

from gpuprof.ui.host_line import followed
from gpuprof.ui.setup import Setup
from tests.helpers import DOUBLE, made_up, report_of

MANIFEST = """\
source = "k.wgsl"
stages = [{ entry = "main", invocations = [8] }]
params = { m = 1, k = 1 }
buffers.x = { shape = [8], init = "normal" }
buffers.y = { shape = [8], output = true, expected = 6 }
"""


def pick(user, field, path):
    user.monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(path), ""))
    field.actions()[0].trigger()


def test_a_picked_prelude_and_tensor_run_a_sweep_of_pairs(user, project):
    window = user.start(project.kernel(DOUBLE.replace("2.0 * x[id.x]", "scaled(x[id.x])"), MANIFEST))
    prelude = project.write("lib.wgsl", "fn scaled(v: f32) -> f32 { return 2.0 * v; }")
    pick(user, window.setup.options.fields["prelude"], prelude)
    save_file({"ones": np.ones(8), "threes": np.full(8, 3.0)}, project.folder / "m.safetensors")
    user.monkeypatch.setattr(QInputDialog, "getItem", lambda *given, **_: (given[3][1], True))
    pick(user, window.setup.inputs.fields["x"], project.folder / "m.safetensors")
    user.fill(window.setup.new_param, "m, k = (64,128),(1024,8)")
    user.qtbot.keyClick(window.setup.new_param, Qt.Key.Key_Return)
    user.run("Check")
    assert user.column("check") == ["pass", "pass"]

    user.fill(window.setup.params.fields["m,k"], "(64,128),(64,8),(1024,128)")
    assert [user.state.is_stale(row) for row in user.state.rows] == [False, True]

    user.wait(lambda: prelude in window.editor.editors)
    window.editor.tabs.setCurrentWidget(window.editor.editors[prelude])
    user.retype("2.0", "lost")
    assert user.state.is_stale(user.state.rows[0])
    user.wait(lambda: any(problem.startswith("lib.wgsl:1:") for problem in user.problems()))

    timed = report_of(*(made_up("default", [1, 1, 1], params=row.result.params) for row in user.state.rows))
    timed.to_json(project.folder / "timed.json")
    user.do("Open", project.folder / "timed.json")
    user.wait(lambda: user.state.rows[0].result.wall_us)
    view = user.view("Sweep")
    assert view.across.currentText() == "(m, k)"
    assert view.lines.plot.getAxis("bottom")._tickLevels == [[(0, "(64, 128)"), (1, "(1024, 8)")]]


def test_restoring_a_run_brings_back_its_pairs_and_its_texts():
    cases = [{"m": m, "k": k, "tile": "8, 8, 1", "op": op} for m, k in ((1, 2), (3, 4)) for op in ("", "abs")]
    report = report_of(*(made_up("v", [1, 1, 1], params=params) for params in cases), prelude=("a.wgsl",))
    assert Setup().restored(report, ["v"]).paths("prelude") == ["a.wgsl"]
    assert Setup().restored(report, ["v"]).params == {"m,k": "(1,2),(3,4)", "tile": '"8, 8, 1"', "op": '"",abs'}


def test_a_field_that_repeats_a_value_is_shown_its_quoted_form():
    (warning,) = Setup(params={"tile": "8, 8, 1", "n": "1,2", "m,k": "4,4"}).warnings
    assert warning.message.endswith('write "8, 8, 1"')


@pytest.mark.parametrize(
    ("after", "line"),
    [("new a b S d", 4), ("b S d", 2), ("a b S new d", 3), ("a b edited d", 3), ("new a b edited d", 4)],
)
def test_the_line_of_a_string_moves_with_it(after, line):
    assert followed(3, "a\nb\nS\nd", after.replace(" ", "\n")) == line


def test_a_hosts_string_is_chosen_edited_and_saved_in_its_file(user, project):
    shader = DOUBLE.replace("2.0", "3.0")
    host = project.write("host.js", f"// Two kernels.\nconst a = `\n{DOUBLE}`;\nconst b = `\n{shader}`;\n")
    user.start(host)
    assert "choose one of host.js:2" in user.problems()[0]
    user.editor.go_to(12, 1)
    user.do("Open the WGSL string at the cursor")
    user.wait(user.compiled)
    assert list(user.window.editor.editors) == [host]

    user.editor.go_to(1, 1)
    user.editor.insertPlainText("\n" * 9)
    user.retype("3.0", "lost")
    user.wait(lambda: user.problems()[0].startswith("host.js:26:"))
    assert user.state.target.name == "host.js:21"
    user.retype("lost", "4.0")
    user.do("Save")
    assert (
        host.read_text()
        == "\n" * 9 + f"// Two kernels.\nconst a = `\n{DOUBLE}`;\nconst b = `\n{shader.replace('3.0', '4.0')}`;\n"
    )
