"""The panel of choices: kernel, variants, params, strategies and options."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QComboBox, QFormLayout, QLabel, QLineEdit, QScrollArea, QSizePolicy, QWidget

from gpuprof.api.choices import ARGS_MODES, ARGS_PREFIX, ONNX_VARIANT, STRATEGIES, names_in, write_value
from gpuprof.api.files import DATA_SUFFIXES
from gpuprof.api.kernels import builtin_manifests
from gpuprof.api.reports import Status
from gpuprof.ui import widgets
from gpuprof.ui.file_dialogs import FileDialogs
from gpuprof.ui.file_pickers import add_picker, pick_data, pick_prelude
from gpuprof.ui.setup import COUNT_FIELDS, EXACT_COUNTS, FIELDS, SWITCHES
from gpuprof.ui.state import State
from gpuprof.ui.workspace import RECENT, Workspace

NO_PRESET = "default size"
SWEEP_HINT = "A list sweeps: 64,128 or 64..1024"
PARAM_HINT = f'{SWEEP_HINT}\nQuotes make one value: "8, 8, 1", or "" for nothing'
PAIRS_HINT = "One case for each pair: (64,128),(256,512)"
INPUT_HINT = f"A file ({' '.join(DATA_SUFFIXES)}), or FILE:NAME for one array of several"
LABEL_WIDTH = 105
MAX_UNIFORM_FIELDS = 48


class Form(QWidget):
    """Text fields. Each is a label, a tooltip and a placeholder. They are rebuilt only when their names change."""

    def __init__(
        self,
        values: Callable[[], dict[str, str]],
        changed: Callable[[], None],
        indent: int = 0,
        equip: Callable[[str, QLineEdit], None] | None = None,
    ) -> None:
        """`equip` is shown each new field, with its name."""
        super().__init__()
        self._equip = equip
        self._values = values
        self._changed = changed
        self.fields: dict[str, QLineEdit] = {}
        self._layout = QFormLayout(self, verticalSpacing=2)
        self._layout.setContentsMargins(indent, 0, 0, 0)

    def show_fields(self, wanted: Mapping[str, tuple[str, str, str]]) -> None:
        if list(wanted) != list(self.fields):
            while self._layout.rowCount():
                self._layout.removeRow(0)
            self.fields = {name: widgets.line_edit(title) for name, (title, _, _) in wanted.items()}
            for name, field in self.fields.items():
                field.textEdited.connect(partial(self._edit, name))
                if self._equip:
                    self._equip(name, field)
                title = widgets.label(
                    self.fontMetrics().elidedText(wanted[name][0], Qt.TextElideMode.ElideLeft, LABEL_WIDTH)
                )
                title.setToolTip(widgets.tooltip(wanted[name][0]))
                self._layout.addRow(title, field)
        for name, (_, about, placeholder) in wanted.items():
            field = self.fields[name]
            field.setPlaceholderText(placeholder)
            field.setToolTip(widgets.tooltip(about))
            if field.text() != (text := self._values().get(name, "")):
                field.setText(text)
        self.setVisible(bool(wanted))

    def _edit(self, name: str, text: str) -> None:
        self._values()[name] = text
        self._changed()


def _heading(text: str) -> QLabel:
    made = widgets.label(text)
    font = made.font()
    font.setBold(True)
    made.setFont(font)
    made.setContentsMargins(0, 7, 0, 0)
    return made


class SetupPanel(QScrollArea):
    def __init__(self, state: State, workspace: Workspace) -> None:
        super().__init__(widgetResizable=True)
        widgets.named(self, "Set-up")
        self.state = state
        self.workspace = workspace
        self._dialogs = FileDialogs(self, workspace)
        changed = state.setup_changed.emit
        self.setFrameShape(QScrollArea.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._targets: dict[str, Path] = {}
        self.kernels = widgets.combo("Kernel", [], lambda name: workspace.open(self._targets[name]))
        self.kernels.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.kernels.setMaxVisibleItems(24)
        self.description = widgets.label(quiet=True, wrap=True)
        self.variants: dict[str, QCheckBox] = {}
        self._variant_column = widgets.column()
        self.presets = widgets.combo("Preset", [], self._choose_preset)
        self.params = Form(lambda: state.setup.params, changed)
        self.uniforms = Form(lambda: state.setup.params, changed)
        self.new_param = widgets.line_edit("Add a param", "Add NAME=VALUE")
        self.new_param.setToolTip(widgets.tooltip("Press Enter to add it. To sweep pairs: m,k=(64,128),(256,512)"))
        self.new_param.returnPressed.connect(self._add_param)
        self.strategies = {name: widgets.check_box(name, partial(self._tick_strategy, name)) for name in STRATEGIES}
        self.strategy_options = {name: Form(partial(self._options_of, name), changed, indent=20) for name in STRATEGIES}
        self.refusals = widgets.label(quiet=True, wrap=True)
        self.variant_refusals = widgets.label(quiet=True, wrap=True)
        self.inputs = Form(lambda: state.setup.inputs, changed, equip=self._equip_input)
        self.switches = {
            key: widgets.check_box(text, partial(self._switch, key), about) for key, (text, about) in SWITCHES.items()
        }
        self.options = Form(lambda: state.setup.options, changed, equip=self._equip_option)
        self.exact_counts = widgets.check_box(EXACT_COUNTS[0], partial(self._switch, "exact_counts"), EXACT_COUNTS[1])
        self.counting = Form(lambda: state.setup.options, changed)
        self._headings = {self.uniforms: _heading("Uniforms"), self.inputs: _heading("Input files")}
        self._lay_out()
        for signal in (state.kernel_changed, state.setup_changed, state.compiled_changed):
            signal.connect(self._refresh)

    def _lay_out(self) -> None:
        strategies = [widget for name in STRATEGIES for widget in (self.strategies[name], self.strategy_options[name])]
        inner = QWidget()
        widgets.column(
            self.kernels, self.description, _heading("Variants"), self._variant_column, self.variant_refusals,
            _heading("Params"), self.presets, self.params, self.new_param,
            _heading("Strategies"), widgets.column(*strategies), self.refusals,
            self._headings[self.uniforms], self.uniforms, self._headings[self.inputs], self.inputs,
            _heading("Options"), widgets.column(*self.switches.values()), self.options,
            _heading("Counts"), self.exact_counts, self.counting, None,
            margin=7, spacing=3, parent=inner,
        )  # fmt: skip
        inner.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.setWidget(inner)

    def _equip_input(self, _: str, field: QLineEdit) -> None:
        add_picker(field, self._dialogs, pick_data)

    def _equip_option(self, name: str, field: QLineEdit) -> None:
        if name == "prelude":
            add_picker(field, self._dialogs, pick_prelude)

    def _options_of(self, strategy: str) -> dict[str, str]:
        return self.state.setup.strategies.get(strategy, {})

    def _choose_preset(self, name: str) -> None:
        self.state.setup.preset = "" if name == NO_PRESET else name
        self.state.setup_changed.emit()

    def _add_param(self) -> None:
        key, equals, value = self.new_param.text().partition("=")
        if key.strip():
            names = names_in(key)
            is_nothing = equals and not value.strip() and len(names) == 1
            # As with --set, and unlike an empty field, which means the default.
            self.state.setup.params[",".join(names)] = write_value("") if is_nothing else value.strip()
            self.new_param.clear()
            self.state.setup_changed.emit()

    def _tick_variant(self, name: str, on: bool) -> None:
        setup = self.state.setup
        if name == ONNX_VARIANT:
            setup.onnx = on
        else:
            setup.unticked = setup.unticked - {name} if on else setup.unticked | {name}
        self.state.setup_changed.emit()

    def _tick_strategy(self, name: str, on: bool) -> None:
        setup = self.state.setup
        ticked = {*setup.strategies, name} if on else set(setup.strategies) - {name}
        setup.strategies = {each: setup.strategies.get(each, {}) for each in STRATEGIES if each in ticked}
        self.state.setup_changed.emit()

    def _switch(self, key: str, on: bool) -> None:
        self.state.setup.options[key] = "on" if on else ""
        self.state.setup_changed.emit()

    def _refresh(self) -> None:
        state = self.state
        kernel = self.state.kernel
        self._targets = builtin_manifests()
        for path in map(Path, [str(state.target), *state.remembered(RECENT)]):
            if path not in self._targets.values():
                short = f"{path.parent.name}/{path.name}"
                self._targets[str(path) if short in self._targets else short] = path
        widgets.refill(
            self.kernels,
            list(self._targets),
            next(name for name, path in self._targets.items() if path == state.target),
        )
        description = kernel.description if kernel else ""
        self.description.setText("A bare file, run on guesses" if kernel and kernel.guessed else description)
        self.description.setVisible(bool(self.description.text()))
        widgets.refill(self.presets, [NO_PRESET, *(kernel.presets if kernel else ())], state.setup.preset)
        self.presets.setVisible(self.presets.count() > 1)
        self._show_variants()
        self._show_params()
        self._show_strategies()
        for key, box in self.switches.items():
            box.setChecked(bool(state.setup.options.get(key)))
        self.options.show_fields(FIELDS)
        self.exact_counts.setChecked(bool(state.setup.options.get("exact_counts")))
        self.counting.show_fields(COUNT_FIELDS)
        for form, heading in self._headings.items():
            heading.setVisible(bool(form.fields))

    def _show_variants(self) -> None:
        state = self.state
        kernel = self.state.kernel
        about = {name: variant.description for name, variant in kernel.variants.items()} if kernel else {}
        about[ONNX_VARIANT] = "Time the kernel's ONNX graph in ONNX Runtime"
        if list(about) != list(self.variants):
            for box in self.variants.values():
                box.hide()
                box.deleteLater()
            self.variants = {name: widgets.check_box(name, partial(self._tick_variant, name)) for name in about}
            for box in self.variants.values():
                self._variant_column.addWidget(box)
        # One that is refused only by the first strategy can still run under another.
        reasons = {
            name: compiled.check.message
            for name, compiled in state.compiled.items()
            if compiled.check.status is Status.UNSUPPORTED and len(compiled.refusals) in (0, len(STRATEGIES))
        }
        # Only the first adapter has been asked.
        elsewhere = len(state.adapter_choices) > 1
        where = ", on the first adapter" if elsewhere else ""
        self.variant_refusals.setText("\n".join(f"{name}{where}: {reason}" for name, reason in reasons.items()))
        self.variant_refusals.setVisible(bool(reasons))
        if not kernel or not kernel.onnx:
            reasons[ONNX_VARIANT] = "This kernel's manifest names no ONNX graph"
        for name, box in self.variants.items():
            box.setChecked(state.setup.onnx if name == ONNX_VARIANT else name not in state.setup.unticked)
            box.setEnabled(name not in reasons or (elsewhere and name != ONNX_VARIANT))
            box.setToolTip(widgets.tooltip(reasons.get(name, about[name])))

    def _show_params(self) -> None:
        state = self.state
        kernel = self.state.kernel
        defaults: dict[str, str] = {}
        inputs: dict[str, tuple[str, str, str]] = {}
        if kernel:
            own = {name: value for variant in kernel.variants.values() for name, value in variant.params.items()}
            values = {**kernel.params, **own, **kernel.presets.get(state.setup.preset, {})}
            defaults = {name: write_value(value) for name, value in values.items()}
            buffers = [
                b for variant in kernel.variants.values() for b in variant.buffers.values() if b.init is not None
            ]
            inputs = {
                b.name: (
                    b.name,
                    INPUT_HINT,
                    b.init if isinstance(b.init, str) else "as in the manifest",
                )
                for b in buffers
            }
        uniforms = dict(
            [item for compiled in state.compiled.values() for item in compiled.uniforms.items()][:MAX_UNIFORM_FIELDS]
        )
        # In a steady order, and also while a mistake in a field hides the rest, so that typing is never interrupted.
        names = [
            *defaults,
            *(name for name in state.setup.params if name not in defaults and not name.startswith(ARGS_PREFIX)),
        ]
        defaults |= {name: "from the pairs" for paired in state.setup.paired for name in paired}
        self.params.show_fields(
            {name: (name, PAIRS_HINT if "," in name else PARAM_HINT, defaults.get(name, "")) for name in names}
        )
        typed = [name for name in state.setup.params if name.startswith(ARGS_PREFIX) and name not in uniforms]
        kept = list(self.uniforms.fields) if typed and set(typed) <= set(self.uniforms.fields) else [*uniforms, *typed]
        self.uniforms.show_fields(
            {name: (name.removeprefix(ARGS_PREFIX), SWEEP_HINT, uniforms.get(name, "")) for name in kept}
        )
        self.inputs.show_fields(inputs)

    def _show_strategies(self) -> None:
        state = self.state
        compiled = [state.compiled[name] for name in state.ticked_variants if name in state.compiled]
        refused = {
            name: compiled[0].refusals[name]
            for name in STRATEGIES
            if compiled and all(name in c.refusals for c in compiled)
        }
        for name, box in self.strategies.items():
            ticked = name in state.setup.strategies
            box.setChecked(ticked)
            box.setEnabled(ticked or name not in refused or len(state.adapter_choices) > 1)
            box.setToolTip(widgets.tooltip(refused.get(name, STRATEGIES[name].summary)))
            options = STRATEGIES[name].options if ticked else {}
            fields = {
                key: (key, ", ".join(ARGS_MODES) if key == "args" else SWEEP_HINT, str(value or "automatic"))
                for key, value in options.items()
            }
            self.strategy_options[name].show_fields(fields)
        self.refusals.setText(
            "\n".join(dict.fromkeys(f"Grey: {why.replace(name, 'it')}" for name, why in refused.items()))
        )
        self.refusals.setVisible(bool(refused))
