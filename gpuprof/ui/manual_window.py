"""The manual, read from the installed files, so that it needs no network."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from PySide6.QtCore import QSize, Qt, QUrl
from PySide6.QtGui import (
    QColor,
    QDesktopServices,
    QImage,
    QKeySequence,
    QShortcut,
    QTextBlock,
    QTextCursor,
    QTextDocument,
    QTextFormat,
    QTextFrameFormat,
    QTextTable,
)
from PySide6.QtWidgets import QListWidget, QTextBrowser, QWidget

from gpuprof.api import manual
from gpuprof.errors import Error
from gpuprof.ui import widgets
from gpuprof.ui.state import State

# In pixels.
WIDEST_PICTURE = 790


def _title(markdown: str) -> str:
    return markdown.partition("\n")[0].lstrip("# ").partition(":")[0]


def _anchor(heading: str) -> str:
    """As GitHub makes it, which is how the pages link to each other."""
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


class ManualWindow(QWidget):
    def __init__(self, state: State) -> None:
        super().__init__()
        self.state = state
        self.pages = manual.pages()
        if not self.pages:
            raise Error(f"the manual is missing from {manual.FOLDER}; install gpuprof again")
        self.page = next(iter(self.pages))
        self.setWindowTitle("Manual - gpuprof")
        self.contents = widgets.named(QListWidget(), "Pages")
        self.contents.setSpacing(2)
        self.contents.setWordWrap(True)
        self.contents.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.contents.addItems([_title(page) for page in self.pages.values()])
        self.text = widgets.named(QTextBrowser(openLinks=False), "Page")
        self.text.setSearchPaths([str(manual.FOLDER)])
        self.wanted = widgets.line_edit("Find", "Find in this page")
        left = QWidget()
        widgets.column(self.wanted, self.contents, spacing=4, parent=left)
        parts = [(left, 235, 0), (self.text, 860, 1)]
        widgets.column(widgets.splitter("Manual", Qt.Orientation.Horizontal, parts), margin=6, parent=self)
        self.resize(self.screen().availableSize().boundedTo(QSize(1100, 800)))
        self.contents.currentRowChanged.connect(lambda row: self._load(list(self.pages)[row]))
        self.text.anchorClicked.connect(self.follow)
        self.wanted.returnPressed.connect(self._find)
        QShortcut(QKeySequence.StandardKey.Find, self, self.wanted.setFocus)
        state.theme_changed.connect(self._reload)

    def open(self, page: str, anchor: str = "") -> None:
        self.show()
        self.raise_()
        self.activateWindow()
        self.contents.setCurrentRow(list(self.pages).index(page))
        headings = (block for block in self._blocks() if block.blockFormat().headingLevel())
        heading = next((block for block in headings if _anchor(block.text()) == anchor), None)
        top = self.text.document().documentLayout().blockBoundingRect(heading).top() if heading else 0
        self.text.verticalScrollBar().setValue(round(top))

    def follow(self, link: QUrl) -> None:
        if link.scheme() in ("http", "https"):
            QDesktopServices.openUrl(link)
            return
        page = Path(link.path()).stem or self.page
        if page in self.pages:
            self.open(page, link.fragment())
        else:
            self.state.tell(f"{link.path()} is in gpuprof's repository, and is not part of the manual.")

    def _find(self) -> None:
        if not self.text.find(self.wanted.text()):
            self.text.moveCursor(QTextCursor.MoveOperation.Start)
            self.text.find(self.wanted.text())

    def _reload(self) -> None:
        self._load(self.page)

    def _load(self, page: str) -> None:
        self.page = page
        self.text.setMarkdown(self.pages[page])
        document = self.text.document()
        document.setDocumentMargin(18)
        for block in self._blocks():
            self._style_block(block)
            self._fit_pictures(block)
        for frame in document.rootFrame().childFrames():
            if isinstance(frame, QTextTable):
                self._style_table(frame)

    def _blocks(self) -> Iterator[QTextBlock]:
        block = self.text.document().begin()
        while block.isValid():
            yield block
            block = block.next()

    def _style_block(self, block: QTextBlock) -> None:
        form = block.blockFormat()
        if form.headingLevel():
            form.setTopMargin(18)
            form.setBottomMargin(6)
        elif form.hasProperty(QTextFormat.Property.BlockCodeFence):
            form.setBackground(QColor(self.state.theme.window))
            form.setNonBreakableLines(False)
        QTextCursor(block).setBlockFormat(form)

    def _fit_pictures(self, block: QTextBlock) -> None:
        """A picture has a paragraph to itself."""
        cursor = QTextCursor(block)
        cursor.movePosition(QTextCursor.MoveOperation.NextCharacter, QTextCursor.MoveMode.KeepAnchor)
        if block.text() and cursor.charFormat().isImageFormat():
            picture = cursor.charFormat().toImageFormat()
            image = QImage(str(manual.FOLDER / picture.name()))
            picture.setWidth(min(WIDEST_PICTURE, image.width()))
            # Qt's own scaling would drop rows of pixels.
            pixels = round(picture.width() * self.devicePixelRatio())
            smooth = image.scaledToWidth(pixels, Qt.TransformationMode.SmoothTransformation)
            self.text.document().addResource(QTextDocument.ResourceType.ImageResource, QUrl(picture.name()), smooth)
            cursor.setCharFormat(picture)

    def _style_table(self, table: QTextTable) -> None:
        form = table.format()
        form.setBorderCollapse(True)
        form.setBorder(1)
        form.setBorderStyle(QTextFrameFormat.BorderStyle.BorderStyle_Solid)
        form.setBorderBrush(QColor(self.state.theme.line))
        form.setCellPadding(5)
        form.setTopMargin(6)
        form.setBottomMargin(10)
        table.setFormat(form)
