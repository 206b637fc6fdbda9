import re
from collections import Counter

from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QLabel, QMessageBox

from gpuprof.api import manual

# Qt's Ctrl is the Command key there.
MACOS_KEYS = {"Ctrl+H", "Ctrl+M", "Ctrl+Space", "Ctrl+Tab", "Ctrl+`", "Ctrl+Shift+3", "Ctrl+Shift+4", "Ctrl+Shift+5"}


def test_a_first_start_its_help_its_layout_and_its_farewell(user, qtbot):
    window = user.start()
    start = user.view("Summary").start
    assert start.isVisible()
    assert {"An example", "A file", "A blank kernel", "A page to capture", "A model"} < set(start.tiles)
    assert not window.windowIcon().isNull()
    assert window.menus.tool_bar.actions()[0].text() == "&Run"

    keys = Counter(key.toString() for action in set(window.findChildren(QAction)) for key in action.shortcuts())
    assert [key for key, count in keys.items() if count > 1 and key != "Alt+Down"] == []
    ours = [menu for menu in window.menuBar().actions() if menu.text() != "&Edit"]
    assert (
        not {key.toString() for menu in ours for each in menu.menu().actions() for key in each.shortcuts()} & MACOS_KEYS
    )
    for title in ("Iterations", "Distribution"):
        user.do("Speed")
        assert window.views.current.title == title

    # A mistake hides the uniforms from the compiler, but moves nothing in the sidebar.
    sidebar = window.setup
    user.click(sidebar.folds["Uniforms"].header)
    assert all(label.toolTip() for label in sidebar.params.findChildren(QLabel) + sidebar.uniforms.findChildren(QLabel))
    user.click(sidebar.variants["tuned"])
    fields = dict(sidebar.uniforms.fields)
    user.retype("struct Shape", "strict Shape")
    user.wait(lambda: user.editor.problems)
    assert sidebar.uniforms.fields == fields != {}
    assert not sidebar.strategies["megakernel"].isEnabled()

    user.do("The manifest's keys")
    book = window.sides.manual
    assert "A line for lists" in book.text.toPlainText()
    book.text.anchorClicked.emit(QUrl("window.md#keys"))
    assert (book.page, book.text.verticalScrollBar().value() > 0) == ("window", True)

    for name in ("Results", "Editor", "Views"):
        user.do(name)
    assert [name for name in window.panels.by_name if window.menus.actions[name].isChecked()] == ["Sidebar", "Editor"]
    user.do("Quit")
    box = window.findChild(QMessageBox)
    assert (window.isVisible(), "edits to tree.wgsl are kept" in box.text()) == (True, True)
    qtbot.mouseClick(box.defaultButton(), Qt.MouseButton.LeftButton)
    assert not window.isVisible()

    user.open()
    window = user.window
    assert (window.views.isVisible(), window.setup.folds["Uniforms"].body.isHidden()) == (False, False)
    user.do("Reset the layout")
    assert window.views.isVisible()
    user.wait(lambda: "strict Shape" in user.editor.text())
    start = user.view("Summary").start
    start.examples.aboutToShow.emit()
    next(action for action in start.examples.actions() if action.text().startswith("wave: ")).trigger()
    assert window.windowTitle() == "wave - gpuprof"


def test_the_manual_has_every_page_that_it_links_to():
    pages = manual.pages()
    assert list(pages)[:3] == ["README", "tutorial", "window"]
    assert {name for text in pages.values() for name in re.findall(r"\]\(([\w-]+)\.md", text)} <= set(pages)
