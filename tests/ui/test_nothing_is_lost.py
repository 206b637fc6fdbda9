import hashlib
import os

import pytest

from gpuprof.ui.documents import Documents
from tests.helpers import DOUBLE, released_home

THEIRS = "// from git pull\n" + DOUBLE


@pytest.mark.parametrize("restarts", [1, 2])
@pytest.mark.parametrize(("answer", "kept"), [("Reload", "// from git pull"), ("Overwrite", "3.0")])
def test_recovered_text_does_not_replace_a_newer_file_unasked(user, project, restarts, answer, kept):
    kernel, path = project.kernel(), project.folder / "k.wgsl"
    user.start(kernel)
    user.retype("2.0", "3.0")
    user.close()
    project.write("k.wgsl", THEIRS)
    for _ in range(restarts):
        user.start(kernel)
    assert "has changed on disk" in user.notices()
    user.do("Save")
    assert (path.read_text(), "3.0" in user.editor.text(), "was not saved" in user.notices()) == (THEIRS, True, True)
    user.answer(answer)
    assert (kept in path.read_text(), path.read_text(), user.notices()) == (True, user.editor.text(), "")


def test_a_question_about_a_kernels_recovered_text_leaves_with_that_kernel(user, project):
    kernel, path = project.kernel(), project.folder / "k.wgsl"
    user.start(kernel)
    user.retype("2.0", "3.0")
    window = user.start(kernel)
    assert any(notice.about == path for notice in user.state.notices)
    window.workspace.open(project.write("other.wgsl", DOUBLE))
    assert not user.notices()
    window.workspace.open(kernel)
    assert "3.0" in user.state.documents.items[path].text


def test_nor_does_a_save_just_after_the_file_has_changed(user, project):
    user.start(project.kernel())
    user.retype("2.0", "3.0")
    path = project.write("k.wgsl", THEIRS)
    user.do("Save")
    assert (path.read_text(), "was not saved" in user.notices()) == (THEIRS, True)


@pytest.mark.parametrize("changed", [False, True])
def test_release_0_1s_settings_history_and_unsaved_text_come_back(user, project, monkeypatch, changed):
    home, path = released_home(project, monkeypatch), project.folder / "rms_norm.wgsl"
    record = home / "recovery" / f"{hashlib.sha256(str(path).encode()).hexdigest()[:16]}.json"
    (home / "recovery" / "edit.json").rename(record)
    os.utime(path, (0, record.stat().st_mtime + (60 if changed else -60)))
    window = user.start()
    assert (user.state.target, user.state.theme.base) == (project.folder / "kernel.toml", "#1a1c21")
    window.records.setCurrentWidget(window.history)
    user.wait(lambda: window.history.table.rowCount() == 2)
    assert user.editor.text().startswith("/* unsaved */")
    user.do("Save")
    assert path.read_text().startswith("/* unsaved */") != changed


def test_results_show_their_size_and_go_stale_when_a_param_or_an_option_changes(user):
    window = user.start("softmax", rows="2", cols="8")
    user.run("Check")
    assert (user.column("case"), user.column("size")) == (["tree", "tuned"], ["rows=2 cols=8"] * 2)
    for field, text, labels in [
        (window.setup.params.fields["cols"], "16", ["tree (stale)", "tuned (stale)"]),
        (window.setup.params.fields["cols"], "8,16", ["tree", "tuned"]),
        (window.setup.params.fields["SHARE"], "4", ["tree", "tuned (stale)"]),
        (window.setup.options.fields["seed"], "1", ["tree (stale)", "tuned (stale)"]),
    ]:
        user.fill(field, text)
        user.wait(lambda labels=labels: user.column("case") == labels)
    assert user.column("size") == ["rows=2 cols=8"] * 2


@pytest.mark.parametrize("discards", [False, True])
def test_two_windows_on_one_file_lose_none_of_each_others_text(user, project, discards):
    path = project.kernel().with_name("k.wgsl")
    first, second = Documents(), Documents()
    first.set_text(path, "first")
    user.wait(lambda: list(project.folder.glob("home/recovery/*.json")))
    assert second.open(path).text == "first"
    second.set_text(path, DOUBLE if discards else "second")
    second.close()
    first.close()
    recovered = set()
    for _ in range(3):
        later = Documents()
        recovered.add(later.open(path).text)
        later.revert(path)
        later.close()
    assert recovered == ({"first", DOUBLE} if discards else {"first", "second", DOUBLE})


def test_restoring_a_run_asks_before_it_replaces_text_that_is_nowhere_else(user, project):
    window = user.start(project.kernel())
    user.run()
    user.retype("2.0", "3.0")
    window.workspace.restore(user.state.report)
    assert ("3.0" in user.editor.text(), "replaces your unsaved edits to k.wgsl" in user.notices()) == (True, True)
    user.answer("Replace them")
    assert user.editor.text() == DOUBLE


def test_results_go_stale_when_a_helper_or_a_strategys_option_changes(user, project):
    project.write("helper.py", "F = 2")
    window = user.start(project.kernel(reference="import helper\ndef double(x):\n    return helper.F * x"))
    for change in (
        lambda: project.write("helper.py", "F = 2.0"),
        lambda: user.fill(window.setup.strategy_options["single-pass"].fields["args"], "dynamic"),
    ):
        user.run("Check")
        user.wait(lambda: user.column("case") == ["default"])
        change()
        user.wait(lambda: user.column("case") == ["default (stale)"])
