import shlex
from dataclasses import replace

import pytest
from PySide6.QtCore import QSettings, Qt
from PySide6.QtGui import QGuiApplication

from gpuprof.api import service
from gpuprof.devices.browser import chrome
from gpuprof.engine.jobs import AdapterList
from gpuprof.errors import DeviceError, Diagnostic
from gpuprof.files import data_folder
from gpuprof.report.adapter import Adapter, Implementation
from gpuprof.ui.remote_machines import AddMachineDialog
from tests.helpers import DOUBLE, DOUBLE_MANIFEST, made_up, report_of


def rows(user):
    return user.window.menus.adapters.rows.actions()


def row_named(user, text):
    return next(row for row in rows(user) if row.text() == text)


def ticked(user):
    return [row.text() for row in rows(user) if row.isChecked()]


def label(user):
    return user.window.menus.adapters.text().strip()


def click(user, row):
    menu = user.window.menus.adapters.rows
    menu.popup(user.window.pos())
    menu.setActiveAction(row)
    user.qtbot.mouseClick(menu, Qt.MouseButton.LeftButton, pos=menu.actionGeometry(row).center())
    assert menu.isVisible()
    menu.close()


def store(**values):
    settings = QSettings(str(data_folder() / "window.ini"), QSettings.Format.IniFormat)
    for key, value in values.items():
        settings.setValue(key, value)
    settings.sync()


@pytest.fixture
def listing(monkeypatch):
    """Replaces the list of adapters, for sets that no machine here has."""

    def use(*adapters, no_dawn=""):
        found = AdapterList(list(adapters), no_dawn)
        monkeypatch.setattr(service, "start_adapters", lambda engine, hear: engine.submit(lambda _: found, hear))

    return use


def test_several_are_ticked_by_mouse_or_keyboard_and_one_always_stays(user, project, qtbot, adapter):
    user.start(project.kernel())
    first, browser = rows(user)[0], row_named(user, "Browser")
    click(user, first)
    assert ticked(user) == [adapter.description] == [label(user)]
    menu = user.window.menus.adapters.rows
    menu.popup(user.window.pos())
    menu.setActiveAction(first)
    for _ in range(4):
        qtbot.keyClick(menu, Qt.Key.Key_Up)
    qtbot.keyClick(menu, Qt.Key.Key_Space)
    assert menu.isVisible()
    qtbot.keyClick(menu, Qt.Key.Key_Escape)
    assert not menu.isVisible()
    assert (label(user), user.state.adapter_choices) == ("2 adapters", ["", "browser"])
    assert all(title in user.window.menus.adapters.toolTip() for title in (adapter.description, "Browser"))
    user.do("Copy as a command line")
    assert shlex.split(QGuiApplication.clipboard().text())[3:7] == ["--adapter", "0", "--adapter", "browser"]
    click(user, browser)
    assert user.state.adapter_choices == [""]


def test_ticks_are_remembered_and_an_adapter_that_is_gone_is_dropped(user, project, adapter, listing):
    listing(adapter, Adapter("External, 8 GB", "Vulkan"))
    user.start(project.kernel())
    click(user, rows(user)[1])
    click(user, rows(user)[2])
    user.start()
    assert user.state.adapter_choices == ["", "1", "browser"]
    listing(adapter, Adapter("Another", "Vulkan"))
    user.start()
    assert ticked(user) == [adapter.description, "Browser"]


@pytest.mark.parametrize(
    ("stored", "choices"),
    [("{}", [""]), ("Browser", ["browser"]), ("The first adapter and the browser", ["", "browser"]), ("Gone", [""])],
)
def test_the_setting_of_release_0_1_opens(user, project, adapter, stored, choices):
    store(adapter=stored.format(adapter.description))
    user.start(project.kernel())
    assert user.state.adapter_choices == choices


def test_a_grey_row_says_why_there_is_no_dawn(user, project, adapter, listing):
    listing(adapter, replace(adapter, card=1), no_dawn="it is not installed")
    user.start(project.kernel())
    assert [(row.text(), row.isEnabled()) for row in rows(user)] == [
        (adapter.description, True),
        (f"{adapter.name} #2 (Vulkan)", True),
        ("Dawn: it is not installed", False),
        ("Browser", True),
        ("A browser that you open", True),
        ("Simulator (checks, no times)", True),
        ("", True),
        ("Add a remote machine…", True),
    ]


def test_with_no_adapter_the_simulator_is_ticked_and_checks(user, project, monkeypatch):
    def find_none(_):
        raise DeviceError("no WebGPU adapter was found.", others=[Diagnostic("use --adapter simulator")])

    monkeypatch.setattr(service, "start_adapters", lambda engine, hear: engine.submit(find_none, hear))
    user.open(project.kernel())
    user.wait(lambda: "No WebGPU adapter was found." in user.notices())
    assert "--adapter" not in user.notices()
    assert user.state.adapter_choices == ["simulator"]
    user.run()
    assert user.column("check") == ["pass"]
    assert "The simulator has no times" in user.view("Iterations").message.text()
    monkeypatch.setenv(chrome.SETTING, str(project.folder / "no browser"))
    click(user, rows(user)[0])
    user.do("Debug the invocation")
    user.wait(lambda: not user.state.debug.busy)
    assert user.state.walk


def test_a_run_and_its_pin_are_on_each_ticked_adapter_and_live_mode_on_the_first(user, project, adapter):
    user.start(project.kernel())
    click(user, row_named(user, "Browser"))
    user.do("Pin baseline")
    user.run()
    browser = user.state.rows[-1].result.adapter.browser
    assert user.column("case") == [
        f"{variant} [{host}]" for variant in ("default (pinned)", "default") for host in ("native", browser)
    ]
    assert user.column("check") == ["pass"] * 4
    assert len({row.result.group for row in user.state.rows}) == 1
    user.do("Live")
    user.wait(lambda: user.state.verdict)
    assert [row.result.adapter.description for row in user.state.rows] == [adapter.description] * 2


def test_long_labels_still_tell_two_adapters_apart_in_the_compare_view(user, project):
    cards = [Adapter(f"{maker} graphics card with a very long name indeed", "Vulkan") for maker in "AB"]
    report_of(*(made_up("a", [100] * 6, adapter=card) for card in cards)).to_json(project.folder / "report.json")
    user.start(project.kernel()).workspace.open(project.folder / "report.json")
    user.wait(lambda: user.state.rows)
    (ticks,) = user.view("Compare").canvas.plot.getAxis("left")._tickLevels
    assert [text[:4] for _, text in ticks] == ["a [A", "a [B"]


@pytest.mark.new_driver
def test_every_view_tells_wgpu_from_dawn(user, project):
    user.start(project.kernel(manifest='bytes = "8 * n"\n' + DOUBLE_MANIFEST), n="100,200")
    hosts = [adapter.implementation for adapter in user.state.adapters]
    click(user, rows(user)[hosts.index(Implementation.DAWN)])
    user.run()
    labels = [f"n={n} [{host}]" for n in (100, 200) for host in ("wgpu", "Dawn")]
    assert user.column("case") == labels
    assert [row.result.adapter.implementation for row in user.state.rows] == ["wgpu", "dawn"] * 2
    assert [text.text for _, text in user.view("Iterations").canvas.legend.items][:4] == labels
    (lanes,) = user.view("Distribution").canvas.plot.getAxis("left")._tickLevels
    assert [text for _, text in lanes] == labels
    assert [text.text for _, text in user.view("Sweep").lines.legend.items] == ["default [wgpu]", "default [Dawn]"]
    for title in ("Timeline", "Check"):
        assert labels[-1] in user.view(title).caption.text()


def test_a_remote_machine_is_added_remembered_and_used_live(user, project, ssh, adapter, qtbot):
    user.start(project.kernel())
    row_named(user, "Add a remote machine…").trigger()
    dialog = user.window.findChild(AddMachineDialog)
    qtbot.keyClicks(dialog.host, "far")
    qtbot.keyClicks(dialog.python, "/no/python")
    dialog.connect_button.click()
    user.wait(lambda: "far cannot run /no/python" in dialog.message.text())
    dialog.python.setText(ssh.python("window", hidden=project.folder))
    dialog.connect_button.click()
    user.wait(lambda: ticked(user) == [f"{adapter.description} on far"])
    user.start()
    assert ticked(user) == [f"{adapter.description} on far"]
    user.run("Explain")
    (row,) = user.state.rows
    assert (row.result.adapter.machine, row.result.simulated, bool(row.result.counts)) == ("far", 1, True)
    user.do("Live")
    user.wait(lambda: "check passed" in user.state.verdict)
    user.state.documents.set_text(project.folder / "k.wgsl", DOUBLE.replace("2.0", "3.0"))
    user.wait(lambda: user.state.verdict.startswith("Check failed"))
    assert {row.result.adapter.machine for row in user.state.rows} == {"far"}
    row_named(user, "Forget far").trigger()
    user.wait(lambda: ticked(user) == [adapter.description])
