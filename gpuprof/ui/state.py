"""All that the window shows. Panels watch this object, and never each other."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from PySide6.QtCore import QObject, QSettings, Signal

from gpuprof.api import live
from gpuprof.api.adapters import Adapter
from gpuprof.api.choices import ONNX_VARIANT
from gpuprof.api.files import data_folder
from gpuprof.api.jobs import Compiled
from gpuprof.api.kernels import Kernel, file_of
from gpuprof.api.options import Request
from gpuprof.api.reports import Command, Report
from gpuprof.api.wording import capped, clue_diagnostics, distinct_faults, fault_diagnostics
from gpuprof.errors import Diagnostic, Error, Location
from gpuprof.ui.counts.choosing import AUTOMATIC, nearest_row
from gpuprof.ui.debugger.session import Session, Subject
from gpuprof.ui.debugger.walk import Move, Walk
from gpuprof.ui.documents import Documents
from gpuprof.ui.fault_marks import still_standing
from gpuprof.ui.flag_words import reword
from gpuprof.ui.mailbox import describe_error
from gpuprof.ui.rows import Row
from gpuprof.ui.setup import Setup
from gpuprof.ui.theme import LIGHT


@dataclass(frozen=True)
class Notice:
    """A line above the editor, perhaps with a question. It never takes the keyboard, as someone may be typing."""

    text: str
    choices: Mapping[str, Callable[[], object] | None] = field(default_factory=lambda: {"OK": None})
    about: Path | None = None


class State(QObject):
    # Another one, which has yet to load.
    kernel_opened = Signal()
    kernel_changed = Signal()
    setup_changed = Signal()
    compiled_changed = Signal()
    # The set of open files, or which of them is in front.
    files_changed = Signal()
    adapters_listed = Signal()
    # The list, or which of them are ticked.
    adapters_changed = Signal()
    results_changed = Signal()
    samples_arrived = Signal()
    selection_changed = Signal()
    activity_changed = Signal()
    live_changed = Signal()
    notices_changed = Signal()
    history_changed = Signal()
    theme_changed = Signal()
    # With a Location.
    jump_requested = Signal(object)
    # The same, but the keyboard stays where it is.
    reveal_requested = Signal(object)
    # To another line, or another file.
    cursor_moved = Signal()
    explained_changed = Signal()
    # Which count is painted.
    heat_changed = Signal()
    # A saved report has been opened.
    report_opened = Signal()
    # With the Command that the user has just asked for.
    command_started = Signal(object)
    # With a view's title, such as "Check".
    view_requested = Signal(str)
    # With the text that chooses an adapter, which is to be ticked beside those that are.
    adapter_requested = Signal(str)
    # With a Row, and how many of its steps to run for the Check view.
    step_requested = Signal(object, int)
    # With an Ask.
    debug_requested = Signal(object)
    # Its answers, or whether they are stale.
    debug_changed = Signal()
    # The place in its trace.
    debug_moved = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.settings = QSettings(str(data_folder() / "window.ini"), QSettings.Format.IniFormat)
        self.documents = Documents()
        self.theme = LIGHT
        # The manifest or bare file; and the kernel as it last loaded, which a mistake in mid-edit does not replace.
        self.target = Path()
        self.kernel: Kernel | None = None
        self.setup = Setup()
        self.open_paths: list[Path] = []
        self.current_path: Path | None = None
        self.compiled: dict[str, Compiled] = {}
        # From loading the kernel, or from reading the fields.
        self.load_problems: tuple[Diagnostic, ...] = ()
        self.adapters: list[Adapter] = []
        # Why there are none, if so.
        self.no_adapter = ""
        # Why none of them is Dawn's, if so.
        self.no_dawn = ""
        # The texts that choose the ticked ones, in the order of the list. Never empty.
        self.adapter_choices = [""]
        self.rows: list[Row] = []
        self.report: Report | None = None
        self.selected: list[Row] = []
        self.running = False
        # The job that is running is live mode's, and not one that the user asked for.
        self.is_timing_an_edit = False
        self.activity = ""
        self.progress = 0.0
        # Of a search: how many configurations have been tried, and of how many.
        self.search_progress: tuple[int, int] | None = None
        self.live = False
        self.pin: live.Pin | None = None
        self.verdict = ""
        # Or else it is of an edit that did not get as far.
        self.verdict_is_of_a_run = False
        self.notices: list[Notice] = []
        self.printed = ""
        self.debug = Session()
        # In the file that the editor shows, which may be one of `recorded_texts`.
        self.cursor = Location("")
        # The case whose lines, experiments and findings are shown.
        self.explained: Row | None = None
        # A count's title, or one of the other choices in the strip under the editor.
        self.heat_choice = str(self.settings.value("heat", AUTOMATIC))
        # Connected before any panel is, so that they all see the new choice.
        for signal in (self.results_changed, self.selection_changed, self.activity_changed):
            signal.connect(self._choose_explained)

    @property
    def is_filling(self) -> bool:
        """The rows are those of a run that has yet to end."""
        return self.running and bool(self.rows) and not self.report

    @property
    def target_file(self) -> Path:
        return file_of(self.target)

    @property
    def ticked_variants(self) -> list[str]:
        return [name for name in (self.kernel.variants if self.kernel else ()) if name not in self.setup.unticked]

    @property
    def focused_variant(self) -> str:
        """The variant that the file in front belongs to, ticked ones first."""
        variants = self.kernel.variants if self.kernel else {}

        def nearness(name: str) -> tuple[bool, ...]:
            own = any(file_of(stage.source) == self.current_path for stage in variants[name].stages)
            return (
                own,
                str(self.current_path) in getattr(self.compiled.get(name), "texts", ()),
                name not in self.setup.unticked,
            )

        return max(variants, key=nearness, default="")

    @property
    def subject_in_front(self) -> Subject:
        """What to debug. Where variants share the file in front, a selected one, or else the one last debugged."""
        last = self._last_subject()
        selected = (last if last and last.row is row else Subject.of(row) for row in self.selected)
        for subject in (*selected, last):
            if subject and self._uses_file_in_front(subject.variant):
                return subject
        return Subject(self.focused_variant)

    def _last_subject(self) -> Subject | None:
        """Without its result's params, once the user has chosen others in the fields or the manifest."""
        session = self.debug
        if not session.subject or not session.setup:
            return None
        is_manifest_edited = self.target_file.suffix == ".toml" and self.target_file in session.texts
        if is_manifest_edited or self.setup.changes_values(session.setup):
            return Subject(session.subject.variant)
        return session.subject

    def _uses_file_in_front(self, variant: str) -> bool:
        """A manifest or a reference is every variant's."""
        if not self.kernel or variant not in self.kernel.variants:
            return False
        users = [name for name, compiled in self.compiled.items() if str(self.current_path) in compiled.texts]
        return variant in users or not users

    @property
    def diagnostics(self) -> list[Diagnostic]:
        compiled = (d for each in self.compiled.values() for d in each.diagnostics)
        # A reference's mistakes show only when it runs.
        ran = (
            d
            for row in self.rows
            if row.result.diagnostics and not self.is_stale(row) and not live.is_pinned(row.result)
            for d in row.result.diagnostics
        )
        return sorted(
            dict.fromkeys([*self.load_problems, *self.setup.warnings, *compiled, *ran]), key=lambda d: d.severity
        )

    @property
    def problems(self) -> list[Diagnostic]:
        """What is listed and underlined: errors, the sanitizer's faults and clues, and then warnings."""
        diagnostics = capped(self.diagnostics)
        rows = [row for row in self.edited_rows if not (row.has_faults_or_clues and self.is_stale(row))]
        return [
            *(diagnostic for diagnostic in diagnostics if diagnostic.severity == "error"),
            *fault_diagnostics(distinct_faults(row.result for row in rows)),
            *clue_diagnostics([(row.label, row.result) for row in rows], with_commands=False),
            *(diagnostic for diagnostic in diagnostics if diagnostic.severity != "error"),
        ]

    @property
    def stale_faults(self) -> list[Diagnostic]:
        """Those that only stale results have."""
        rows = [row for row in self.edited_rows if row.result.faults]
        current = distinct_faults(row.result for row in rows if not self.is_stale(row))
        places = {(fault.code, fault.location) for fault in current}
        stale = distinct_faults(row.result for row in rows if self.is_stale(row))
        standing = still_standing(stale, self.documents.items)
        return fault_diagnostics([fault for fault in standing if (fault.code, fault.location) not in places])

    @property
    def edited_rows(self) -> list[Row]:
        """A pinned baseline's lines are not the editor's."""
        return [row for row in self.rows if not live.is_pinned(row.result)]

    @property
    def shown(self) -> list[Row]:
        """The selected rows, or all of them."""
        return self.selected or self.rows

    @property
    def current(self) -> Row | None:
        """For views of one case: the selected one, or else one that failed, or else the last."""
        failed = (row for row in self.rows if row.result.check.exit_code)
        best = self.rows[self.report.winners[0]] if self.report and self.report.winners else None
        return next(iter(self.selected), None) or best or next(failed, None) or next(reversed(self.rows), None)

    def select(self, rows: list[Row]) -> None:
        self.selected = rows
        self.selection_changed.emit()

    def show_evidence(self, title: str, row: Row) -> None:
        """Bring a view to the front, and see that it is about this case."""
        shown = {"Check": self.current, "Lines": self.explained, "Experiments": self.explained}.get(title, row)
        if shown is not row and row in self.rows:
            self.select([row])
        self.view_requested.emit(title)

    def _choose_explained(self) -> None:
        last = self.explained
        row = nearest_row(self.selected or self.edited_rows, self.cursor.path, last)
        # Until a run has counted the file in front, the last counts stay, or the heat would blink at each live edit.
        is_awaited = self.running and not self.selected and not (row and self.cursor.path in row.counted_paths)
        if is_awaited and last and self.cursor.path in last.counted_paths and not live.is_pinned(last.result):
            return
        if row is not last:
            self.explained = row
            self.explained_changed.emit()

    def counted_in(self, path: str) -> Row | None:
        """The case whose heat a file shows: the explained one, or else another that ran the file."""
        rows = [row for row in (self.explained, *reversed(self.rows)) if row and not live.is_pinned(row.result)]
        return next((row for row in rows if path in row.counted_paths), None)

    @property
    def recorded_texts(self) -> dict[str, str]:
        """The counted files that are not open, as they ran. A report may be of another kernel, or another machine."""
        if not self.report:
            return {}
        files = ((row, path) for row in self.edited_rows for path in row.counted_paths if path in row.texts)
        return {path: row.texts[path] for row, path in files if Path(path) not in self.open_paths}

    def move_cursor(self, to: Location) -> None:
        last = self.cursor
        self.cursor = to
        if to.path != last.path:
            self._choose_explained()
        if to != last:
            self.cursor_moved.emit()

    def choose_heat(self, choice: str) -> None:
        self.heat_choice = choice
        self.remember("heat", choice)
        self.heat_changed.emit()

    def counts_are_stale(self, row: Row) -> bool:
        """Other banks or subgroups outdate a case's counts, though not its times."""
        return self.is_stale(row) or bool(row.setup and self.setup.changes_counts(row.setup))

    def is_stale(self, row: Row) -> bool:
        """Whether its text, data or choices have since changed. A pinned baseline's text is meant to differ."""
        documents = self.documents.items
        changed = (
            documents[Path(path)].key != key for path, key in row.result.sources.items() if Path(path) in documents
        )
        if not live.is_pinned(row.result) and any(changed):
            return True
        if any(self.documents.stamps.get(name, stamp) != stamp for name, stamp in row.stamps.items()):
            return True
        return bool(row.setup and self.kernel and self.setup.outdates(row.result, row.setup, self.kernel))

    @property
    def debug_is_stale(self) -> bool:
        """Undoing the edits makes its answers good again."""
        session = self.debug
        if any(self.documents.items[path].text != text for path, text in session.texts.items()):
            return True
        return session.setup is not None and self.setup.changes_values(session.setup)

    @property
    def walk(self) -> Walk | None:
        """The debugger's trace, while it is of the text in the editor."""
        return None if self.debug_is_stale else self.debug.walk

    def go_to_step(self, position: int) -> None:
        if self.walk:
            self.debug.position = position
            self.debug_moved.emit()

    def move_in_trace(self, move: Move, direction: int) -> None:
        if walk := self.walk:
            self.go_to_step(move.find(walk.trace, self.debug.position, direction))

    def request(self, command: str, variants: list[str] | None = None, setup: Setup | None = None) -> Request:
        chosen = self.ticked_variants if variants is None else variants
        has_rival = self.setup.onnx and command != Command.EXPLAIN
        if variants is None and self.kernel and not chosen and not has_rival:
            raise Error("tick at least one variant")
        if variants is None and not chosen and has_rival:
            chosen = [ONNX_VARIANT]
        setup = setup or self.setup
        return setup.request(command, str(self.target), chosen, self.adapter_choices, self.documents.files())

    def tell(
        self, text: str, choices: Mapping[str, Callable[[], object] | None] | None = None, about: Path | None = None
    ) -> None:
        """A new remark replaces older ones. A question stays until it is answered, or another is `about` its file."""
        text = reword(text)
        notice = Notice(text, choices, about) if choices else Notice(text)
        questions = [old for old in self.notices if len(old.choices) > 1 and old.text != text]
        self.notices = [old for old in questions if not about or old.about != about] + [notice]
        self.notices_changed.emit()

    def attempt(self, command: Callable[[], object]) -> None:
        """What goes wrong becomes a notice."""
        try:
            command()
        except Error as error:
            self.tell(describe_error(error))

    def dismiss(self, notice: Notice | None = None) -> None:
        """One notice, or else every remark."""
        self.notices = [old for old in self.notices if old is not notice and (notice or len(old.choices) > 1)]
        self.notices_changed.emit()

    def dismiss_about(self, path: Path) -> None:
        self.notices = [notice for notice in self.notices if notice.about != path]
        self.notices_changed.emit()

    def set_activity(self, text: str, progress: float = 0.0) -> None:
        self.activity = text
        self.progress = progress
        self.activity_changed.emit()

    def set_verdict(self, text: str, *, of_a_run: bool = False) -> None:
        self.verdict = text
        self.verdict_is_of_a_run = of_a_run
        self.live_changed.emit()

    def remembered(self, key: str) -> list[str]:
        value = self.settings.value(key) or []
        return [value] if isinstance(value, str) else [str(item) for item in value] if isinstance(value, list) else []

    def remember(self, key: str, value: object) -> None:
        self.settings.setValue(key, value)
        self.settings.sync()
