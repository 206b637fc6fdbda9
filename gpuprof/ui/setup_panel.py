"""The panel of choices: kernel, variants, params, strategies and options."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QComboBox, QLineEdit, QScrollArea, QSizePolicy, QWidget

from gpuprof.api.choices import ARGS_MODES, ARGS_PREFIX, ONNX_VARIANT, STRATEGIES, names_in, write_value
from gpuprof.api.files import DATA_SUFFIXES
from gpuprof.api.jobs import Compiled
from gpuprof.api.kernels import builtin_manifests
from gpuprof.api.reports import Status
from gpuprof.ui import marks, widgets
from gpuprof.ui.file_dialogs import FileDialogs
from gpuprof.ui.file_pickers import add_picker, pick_data
from gpuprof.ui.flag_words import reword
from gpuprof.ui.look import style_sheet
from gpuprof.ui.sidebar.fold import Fold
from gpuprof.ui.sidebar.form import Form
from gpuprof.ui.sidebar.options import Options
from gpuprof.ui.sidebar.param_help import describe_param
from gpuprof.ui.state import State
from gpuprof.ui.workspace import RECENT, Workspace

NO_PRESET = "default size"
SWEEP_HINT = "A list sweeps: 64,128 or 64..1024"
PARAM_HINT = f'{SWEEP_HINT}\nQuotes make one value: "8, 8, 1", or "" for nothing'
PAIRS_HINT = "One case for each pair: (64,128),(256,512)"
UNIFORM_HINT = f"A value that the shader reads from a uniform.\n{SWEEP_HINT}"
INPUT_HINT = f"A file ({' '.join(DATA_SUFFIXES)}), or FILE:NAME for one array of several"
STRATEGY_HINTS = {
    "args": f"How each dispatch gets its uniforms: {', '.join(ARGS_MODES)}",
    "chunk": f"How many steps a chunk has.\n{SWEEP_HINT}",
    "per_submit": f"How many chunks a submit has.\n{SWEEP_HINT}",
    "inflight": f"How many submits may be unfinished before the host waits.\n{SWEEP_HINT}",
    "workgroups": f"How many workgroups run side by side.\n{SWEEP_HINT}",
}
MAX_UNIFORM_FIELDS = 48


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
        self.setMinimumWidth(170)
        self._targets: dict[str, Path] = {}
        # Each variant as it last compiled. A mistake in mid-edit hides its uniforms and refusals, which must not jump.
        self._compiled: dict[str, Compiled] = {}
        self.kernels = widgets.combo("Kernel", [], lambda name: workspace.open(self._targets[name]))
        self.kernels.setToolTip("The open kernel. The list has the built-in ones, and those that you opened lately.")
        self.kernels.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.kernels.setMaxVisibleItems(24)
        self.description = widgets.label(quiet=True, wrap=True)
        self.variants: dict[str, QCheckBox] = {}
        self._variant_column = widgets.column()
        self.presets = widgets.combo("Preset", [], self._choose_preset)
        self.presets.setToolTip("A named set of params, from the manifest")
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
        self.options = Options(state, self._dialogs)
        self.switches = self.options.switches
        self.folds = {fold.title: fold for fold in (*self._make_folds(), *self.options.folds)}
        inner = QWidget()
        top = widgets.column(self.kernels, self.description, margin=6, spacing=3)
        widgets.column(top, *self.folds.values(), None, parent=inner)
        inner.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.setWidget(inner)
        state.kernel_opened.connect(self._compiled.clear)
        for signal in (state.kernel_changed, state.setup_changed, state.compiled_changed):
            signal.connect(self._refresh)
        state.theme_changed.connect(self._on_theme)
        self._on_theme()

    def _make_folds(self) -> list[Fold]:
        fold = partial(Fold, self.state)
        strategies = (widget for name in STRATEGIES for widget in (self.strategies[name], self.strategy_options[name]))
        variants = self._variant_column, self.variant_refusals
        params = self.presets, self.params, self.new_param
        return [
            fold("Variants", "The kernel's implementations. Each ticked one is run.", *variants, is_open=True),
            fold("Params", f"Its sizes and constants. Empty is the default.\n{SWEEP_HINT}", *params, is_open=True),
            fold("Strategies", "Ways to dispatch the same source", widgets.column(*strategies), self.refusals),
            fold("Uniforms", "Other values for the shader's uniforms than the manifest's", self.uniforms),
            fold("Input files", "Your own data, in place of an input's", self.inputs),
        ]

    def _on_theme(self) -> None:
        for fold in self.folds.values():
            fold.header.setStyleSheet(style_sheet(self.state.theme))
        self._show_variants()

    def _equip_input(self, _: str, field: QLineEdit) -> None:
        add_picker(field, self._dialogs, pick_data)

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

    def _refresh(self) -> None:
        state = self.state
        kernel = self.state.kernel
        self._compiled.update(
            {name: new for name, new in state.compiled.items() if new.check.status is not Status.ERROR}
        )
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
        self.options.refresh()
        self._sum_up_folds()

    def _sum_up_folds(self) -> None:
        setup = self.state.setup
        ticked = len(self.state.ticked_variants) + setup.onnx
        self.folds["Variants"].gist.setText(f"{ticked} ticked")
        names = list(setup.strategies)
        self.folds["Strategies"].gist.setText(names[0] if len(names) == 1 else f"{len(names)} ticked")
        for title, form in (("Params", self.params), ("Uniforms", self.uniforms), ("Input files", self.inputs)):
            self.folds[title].count(sum(bool(field.text().strip()) for field in form.fields.values()))
            self.folds[title].setVisible(bool(form.fields) or form is self.params)

    def _show_variants(self) -> None:
        state = self.state
        kernel = self.state.kernel
        about = (
            {name: each.description or "Tick it to run it" for name, each in kernel.variants.items()} if kernel else {}
        )
        if (kernel and kernel.onnx) or state.setup.onnx:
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
            name: reword(compiled.check.message)
            for name, compiled in self._compiled.items()
            if name in about
            if compiled.check.status is Status.UNSUPPORTED and len(compiled.refusals) in (0, len(STRATEGIES))
        }
        # Only the first adapter has been asked.
        elsewhere = len(state.adapter_choices) > 1
        where = ", on the first adapter" if elsewhere else ""
        self.variant_refusals.setText("\n".join(f"{name}{where}: {reason}" for name, reason in reasons.items()))
        self.variant_refusals.setVisible(bool(reasons))
        for name, box in self.variants.items():
            box.setChecked(state.setup.onnx if name == ONNX_VARIANT else name not in state.setup.unticked)
            box.setEnabled(name not in reasons or elsewhere)
            box.setIcon(marks.icon(marks.Mark(state.theme, marks.variant_colour(state, name).name())))
            box.setToolTip(widgets.tooltip(reasons.get(name, about[name])))

    def _show_params(self) -> None:
        state = self.state
        kernel = self.state.kernel
        defaults: dict[str, str] = {}
        inputs: dict[str, tuple[str, str, str]] = {}
        if kernel:
            own = {name: value for variant in kernel.variants.values() for name, value in variant.params.items()}
            tuned = {name: value for variant in kernel.variants.values() for name, value in variant.untuned.items()}
            unset = {name: value for name, value in tuned.items() if name not in (*kernel.params, *own)}
            values = {**kernel.params, **own, **unset, **kernel.presets.get(state.setup.preset, {})}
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
        compiled = [self._compiled[name] for name in (kernel.variants if kernel else ()) if name in self._compiled]
        uniforms = dict([item for each in compiled for item in each.uniforms.items()][:MAX_UNIFORM_FIELDS])
        # In a steady order, and also while a mistake in a field hides the rest, so that typing is never interrupted.
        names = [
            *defaults,
            *(name for name in state.setup.params if name not in defaults and not name.startswith(ARGS_PREFIX)),
        ]
        defaults |= {name: "from the pairs" for paired in state.setup.paired for name in paired}
        self.params.show_fields({name: (name, self._explain_param(name), defaults.get(name, "")) for name in names})
        typed = [name for name in state.setup.params if name.startswith(ARGS_PREFIX) and name not in uniforms]
        kept = list(self.uniforms.fields) if typed and set(typed) <= set(self.uniforms.fields) else [*uniforms, *typed]
        self.uniforms.show_fields(
            {name: (name.removeprefix(ARGS_PREFIX), UNIFORM_HINT, uniforms.get(name, "")) for name in kept}
        )
        self.inputs.show_fields(inputs)

    def _explain_param(self, name: str) -> str:
        if "," in name:
            return PAIRS_HINT
        return f"{describe_param(self.state.kernel, name)}\n\n{PARAM_HINT}" if self.state.kernel else PARAM_HINT

    def _show_strategies(self) -> None:
        state = self.state
        compiled = [self._compiled[name] for name in state.ticked_variants if name in self._compiled]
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
                key: (key, STRATEGY_HINTS.get(key, SWEEP_HINT), str(value or "automatic"))
                for key, value in options.items()
            }
            self.strategy_options[name].show_fields(fields)
        self.refusals.setText(
            "\n".join(dict.fromkeys(f"Grey: {why.replace(name, 'it')}" for name, why in refused.items()))
        )
        self.refusals.setVisible(bool(refused))
