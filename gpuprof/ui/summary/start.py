"""What the Summary shows before any run: what can be done with the open kernel, and the other ways in."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QGridLayout, QLabel, QMenu, QWidget

from gpuprof.api import authoring
from gpuprof.api.kernels import builtin_manifests, load_kernel, short_name
from gpuprof.api.reports import Command
from gpuprof.ui import widgets
from gpuprof.ui.file_dialogs import FileDialogs
from gpuprof.ui.icons import Shape, icon
from gpuprof.ui.side_windows import SideWindows
from gpuprof.ui.tile import Tile
from gpuprof.ui.workspace import Workspace

_COMMANDS = {
    Command.RUN: (Shape.RUN, "Run (F5)", "Is it right, and how fast?"),
    Command.CHECK: (Shape.CHECK, "Check (F6)", "Wrong values and races"),
    Command.EXPLAIN: (Shape.EXPLAIN, "Explain (F4)", "Which line is slow?"),
    Command.TUNE: (Shape.TUNE, "Tune (F7)", "Which params are fastest?"),
}


class StartPage(QWidget):
    def __init__(self, workspace: Workspace, dialogs: FileDialogs, sides: SideWindows) -> None:
        super().__init__()
        self.state = workspace.state
        self._workspace = workspace
        self._dialogs = dialogs
        self.tiles: dict[str, Tile] = {}
        self._marks: dict[QLabel, Shape] = {}
        self.heading = widgets.heading("", scale=1.4)
        self.heading.setMinimumWidth(1)
        self.examples = QMenu(self)
        self.examples.aboutToShow.connect(self._list_examples)
        templates = QMenu(self)
        for name in authoring.template_names():
            templates.addAction(
                f"{name.capitalize()}…", partial(self.state.attempt, partial(dialogs.new_from_template, name))
            )
        commands = [self._tile(*words, partial(workspace.running.start, key)) for key, words in _COMMANDS.items()]
        ways = [
            self._tile(Shape.EXAMPLE, "An example", "Softmax, matmul and more", self.examples),
            self._tile(Shape.OPEN, "A file", "WGSL, a manifest or a report", dialogs.open),
            self._tile(Shape.NEW, "A blank kernel", "From a template that runs", templates),
            self._tile(Shape.CAPTURE, "A page to capture", "Or a Python program", lambda: sides.capture.bring_up()),
            self._tile(Shape.MODEL, "A model", "An ONNX model's operators", self._open_model),
        ]
        hint = widgets.label("You can also drop a file on this window. F1 opens the manual.", quiet=True, wrap=True)
        others = widgets.heading("Or start from")
        others.setContentsMargins(0, 8, 0, 0)
        widgets.column(
            self.heading, _grid(commands), others, _grid(ways), hint, None, margin=12, spacing=8, parent=self
        )
        self.state.kernel_changed.connect(self._name_kernel)
        self.state.theme_changed.connect(self._paint)
        self._paint()

    def _tile(self, shape: Shape, title: str, about: str, does: QMenu | Callable[[], object]) -> Tile:
        tile = self.tiles[title] = Tile(title)
        self._marks[mark := QLabel()] = shape
        words = widgets.column(widgets.heading(title), widgets.label(about, quiet=True, wrap=True))
        layout = widgets.row(mark, words, margin=9)
        layout.setSpacing(10)
        layout.setStretch(1, 1)
        tile.fill(layout)
        if isinstance(does, QMenu):
            tile.setMenu(does)
        else:
            tile.clicked.connect(lambda: does())
        return tile

    def _name_kernel(self) -> None:
        name = short_name(self.state.target)
        self.heading.setText(f"Try the example, {name}" if self._workspace.is_builtin else f"Profile {name}")

    def _paint(self) -> None:
        for mark, shape in self._marks.items():
            mark.setPixmap(icon(shape, self.state.theme.accent).pixmap(24, 24))

    def _list_examples(self) -> None:
        """Only when it is first opened, as it reads every manifest."""
        if self.examples.isEmpty():
            for name, path in builtin_manifests().items():
                text = widgets.literal(f"{name}: {load_kernel(path).description}")
                self.examples.addAction(text, partial(self._workspace.open, path))

    def _open_model(self) -> None:
        if path := self._dialogs.existing("Open a model", "ONNX models (*.onnx)"):
            self._workspace.open(path)


def _grid(tiles: list[Tile]) -> QGridLayout:
    grid = QGridLayout()
    grid.setSpacing(8)
    for position, tile in enumerate(tiles):
        row, column = divmod(position, 2)
        grid.addWidget(tile, row, column)
        grid.setColumnStretch(column, 1)
    return grid
