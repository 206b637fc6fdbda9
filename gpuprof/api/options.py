"""A user's options, checked and put in the engine's terms."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, TypedDict

import numpy as np

from gpuprof.api.machines import adapter_choices
from gpuprof.api.params import several, sweep_of
from gpuprof.devices.choice import DEFAULT
from gpuprof.engine.tuning.search import DEFAULT_BUDGET
from gpuprof.errors import Error, did_you_mean
from gpuprof.files import Files
from gpuprof.kernel.bounds import BOUND_NAMES, bound_trouble
from gpuprof.kernel.catalog import absolute, load_kernel
from gpuprof.kernel.generated import PATTERNS
from gpuprof.kernel.model import Kernel
from gpuprof.kernel.sweeps import MAX_CASES
from gpuprof.plan.case import Case, Selection, select_cases
from gpuprof.plan.places import Place
from gpuprof.plan.strategies import DEFAULT_STRATEGY
from gpuprof.report.counts import Hardware
from gpuprof.report.records import ONNX_VARIANT, Bounds, Command, Settings
from gpuprof.report.report import StrPath
from gpuprof.wgsl.values import Value
from gpuprof.worker.pacing import MAX_BATCH

KernelLike = Kernel | StrPath

MAX_SECONDS = 86_400
MAX_REPEAT = 100_000
# For each case, and as much again for its experiments. The gains that matter need few samples.
EXPLAIN_TIME_S = 0.25

_HARDWARE_RANGES = {"subgroup_size": (4, 128), "banks": (4, 128), "bank_bytes": (4, 16)}
_SWITCHES = ("browser", "pair", "onnx", "cold", "hard", "runtime_checks", "rewrites", "keep_outputs", "progress")


class Options(TypedDict, total=False):
    """Keyword Args:
    variants: Names of variants, or "all", the default.
    strategies: Names of strategies, such as "submit-each" or "all". By default, "single-pass".
    variant: As `variants`.
    strategy: As `strategies`.
    params: Values by name. A list sweeps, and so do pairs: `{("m", "k"): [(64, 128), (256, 512)]}`.
    preset: One of the manifest's presets.
    inputs: By buffer, an array or the path of a data file, in place of its `init`.
    include: Folders in which imports are found.
    prelude: Files to join in front of each source.
    adapter: "wgpu", "dawn", "simulator" or words from an adapter's name; or several.
    browser: Run in the installed Chrome.
    pair: Print an address, and run in the browser that opens it.
    host: Run on this ssh destination, or on several. "local" is this machine.
    host_python: The Python that has gpuprof there: one for all the hosts, or one for each.
    study: For `tune`: a file or a database's URL, through which processes share the search.
    onnx: Add ONNX Runtime as a variant.
    onnx_web: The folder of onnxruntime-web, for `onnx` in a browser.
    baseline: The variant or strategy that the others are compared with.
    seed: Of random inputs.
    batch: Iterations in a sample.
    timeout: Seconds for each compile, wait or reference in a file.
    time: Seconds of measuring for each case.
    cold: Flush the cache before each iteration.
    hard: Also check on inputs and sizes that break kernels.
    pattern: Use one of the hard checks' patterns.
    repeat: Run each check so many times, and fail if the outputs differ.
    rtol: The relative tolerance of every float output.
    atol: The absolute tolerance of every float output.
    max_nmse: A bound on every float output's normalised mean squared error.
    min_cosine: A bound on every float output's cosine similarity.
    sanitize: Seconds of simulating each case to find faults, "all", or False.
    runtime_checks: False compiles without bounds checks and loop bounding.
    rewrites: False skips the rewrites that give WGSL its meaning in a browser.
    save_outputs: A folder for a .npy file of each output.
    keep_outputs: Give each result its `outputs`, as arrays.
    budget: The most configurations for `tune`, or experiments for `explain`.
    counts: True to count a sample, "all", or False.
    subgroup_size: The lanes of a counted request.
    banks: The banks of workgroup memory, for counts.
    bank_bytes: The width of each bank.
    progress: Whether to show a bar. By default, for long work in a terminal or a notebook.
    """

    variants: str | Sequence[str]
    strategies: str | Sequence[str]
    variant: str | Sequence[str]
    strategy: str | Sequence[str]
    # A key is a name, or a tuple of names whose values come in pairs.
    params: Mapping[Any, Value | Iterable[Value] | Iterable[Iterable[Value]]]
    preset: str | None
    inputs: Mapping[str, Any]
    include: Sequence[StrPath]
    prelude: StrPath | Sequence[StrPath]
    adapter: str | Sequence[str] | None
    browser: bool
    pair: bool
    host: str | Sequence[str] | None
    host_python: StrPath | Sequence[StrPath] | None
    study: StrPath | None
    onnx: bool
    onnx_web: StrPath | None
    baseline: str | None
    seed: int
    batch: int | None
    timeout: float
    time: float
    cold: bool
    hard: bool
    pattern: str | None
    repeat: int
    rtol: float | None
    atol: float | None
    max_nmse: float | None
    min_cosine: float | None
    sanitize: float | Literal["all"] | bool | None
    runtime_checks: bool
    rewrites: bool
    save_outputs: StrPath | None
    keep_outputs: bool
    budget: int
    counts: bool | Literal["all"] | None
    subgroup_size: int
    banks: int
    bank_bytes: int
    progress: bool | None


@dataclass(frozen=True)
class Request:
    command: str
    kernels: Sequence[KernelLike]
    selection: Selection = field(default_factory=Selection)
    settings: Settings = field(default_factory=Settings)
    include: Sequence[StrPath] = ()
    save_outputs: Path | None = None
    budget: int = DEFAULT_BUDGET
    files: Files = field(default_factory=Files)
    prelude: Sequence[StrPath] = ()
    keep_outputs: bool = False
    study: str = field(default="", repr=False)

    @staticmethod
    def of(command: str, kernel: KernelLike | Sequence[KernelLike], options: Mapping[str, Any]) -> Request:
        for name in options:
            if name not in Options.__annotations__:
                raise Error(f'no option "{name}"{did_you_mean(name, Options.__annotations__)}')
        # An iterator can be read only once.
        given: dict[str, Any] = {
            n: list(v) if isinstance(v, Iterator) else v for n, v in options.items() if v is not None
        }
        _check_kinds(given)
        params, paired = sweep_of(given.get("params", {}))
        selection = Selection(
            variants=[*several(given.get("variants", ())), *several(given.get("variant", ()))],
            strategies=[*several(given.get("strategies", ())), *several(given.get("strategy", ()))],
            params=params,
            paired=paired,
            preset=given.get("preset"),
            inputs=given.get("inputs", {}),
            adapters=adapter_choices(given) or [DEFAULT],
            onnx=bool(given.get("onnx")),
        )
        budget = int(number_option(given, "budget", DEFAULT_BUDGET, 0 if command == Command.EXPLAIN else 1, MAX_CASES))
        settings = _settings(given)
        if command == Command.TUNE and settings.counts:
            raise Error("tune does not count; explain its winner")
        if command == Command.TUNE and given.get("keep_outputs"):
            raise Error("tune keeps no outputs; check its winner")
        if command == Command.EXPLAIN:
            _check_explainable(selection, settings)
            settings = replace(settings, most_experiments=budget if "budget" in given else None)
            if "time" not in given:
                settings = replace(settings, time_s=EXPLAIN_TIME_S)
        save = absolute(given["save_outputs"]) if "save_outputs" in given else None
        return Request(
            command,
            several(kernel),
            selection,
            settings,
            include=several(given.get("include", ())),
            save_outputs=save,
            budget=budget,
            prelude=several(given.get("prelude", ())),
            keep_outputs=bool(given.get("keep_outputs")),
            study=_study(command, given.get("study"), selection),
        )

    def with_kernels(self, kernels: Sequence[Kernel]) -> Request:
        """For those that `load` gave, which already have the folders and the prelude."""
        return replace(self, kernels=kernels, include=(), prelude=())

    def load(self) -> list[Kernel]:
        """A kernel that is already loaded is read again only if the options change how."""
        first = self.selection.first_params
        kernels = []
        for kernel in self.kernels:
            if not isinstance(kernel, Kernel | str | os.PathLike):
                raise Error(f"a kernel is a Kernel, a name or a path, not {type(kernel).__name__}")
            if not isinstance(kernel, Kernel):
                kernel = load_kernel(kernel, self.files, self.include, first, self.prelude, self.selection.inputs)
            elif kernel.given:
                folders, joined = (tuple(map(absolute, paths)) for paths in (self.include, self.prelude))
                kernel = replace(kernel, include=(*folders, *kernel.include), prelude=(*joined, *kernel.prelude))
            elif self.include or self.prelude or (kernel.guessed and (first or self.selection.inputs)):
                known = {**kernel.params, **first}
                include = [*self.include, *kernel.extra_include]
                prelude = [*self.prelude, *kernel.extra_prelude]
                kernel = load_kernel(kernel.path, kernel.files, include, known, prelude, self.selection.inputs)
            kernels.append(kernel)
        if not kernels:
            raise Error("name a kernel")
        return _named_apart(kernels)

    def cases(self) -> list[Case]:
        kernels = self.load()
        # A kernel that was cut from a model is there to be raced against it.
        races = (
            self.command == Command.RUN and not self.selection.variants and all(k.part_of and k.onnx for k in kernels)
        )
        cases = select_cases(
            kernels, replace(self.selection, variants=[ONNX_VARIANT, "all"]) if races else self.selection
        )
        names = [name for c in cases for name in (c.configuration.variant.name, c.strategy.name, str(c.strategy))]
        if (baseline := self.settings.baseline) is not None and baseline not in names:
            raise Error(
                f'the baseline "{baseline}" is no variant or strategy of this run{did_you_mean(baseline, names)}'
            )
        return cases


def _study(command: str, study: object, selection: Selection) -> str:
    if study is None:
        return ""
    if not isinstance(study, str | os.PathLike) or not (text := os.fspath(study)) or "\0" in text:
        raise Error("a study is named by a file or by a database's URL")
    if command != Command.TUNE:
        raise Error("only tune has a study")
    if any(Place.of(choice).host for choice in selection.adapters):
        raise Error("a study cannot go with a host; start gpuprof on each machine, with the same study")
    return text if "://" in text else str(absolute(text))


def _check_kinds(given: Mapping[str, Any]) -> None:
    for name, value in given.items():
        if name in ("params", "inputs") and not isinstance(value, Mapping):
            raise Error(f"{name} must be a dict")
        if name in ("preset", "pattern", "baseline") and not isinstance(value, str):
            raise Error(f"{name} must be one name, not {value!r}")
        if name in ("save_outputs", "onnx_web") and (not isinstance(value, str | os.PathLike) or "\0" in str(value)):
            raise Error(f"{name} must be one path, not {value!r}")
        if name in _SWITCHES and isinstance(value, str):
            raise Error(f"{name} must be True or False, not {value!r}")
        if name in ("variant", "variants", "strategy", "strategies", "include", "prelude"):
            kinds = (str, os.PathLike) if name in ("include", "prelude") else str
            if not all(isinstance(item, kinds) for item in several(value)):
                raise Error(f"{name} must be a name or a list of names, not {value!r}")


def _check_explainable(selection: Selection, settings: Settings) -> None:
    if set(selection.strategies) - {DEFAULT_STRATEGY}:
        raise Error(
            f"explain looks within the stages, and runs them under {DEFAULT_STRATEGY}; compare strategies with run"
        )
    if selection.onnx or ONNX_VARIANT in selection.variants:
        raise Error("an ONNX graph has no lines to explain; time it with run")
    if settings.counts is False:
        raise Error("explain needs counts, so they cannot be turned off")


def _named_apart(kernels: list[Kernel]) -> list[Kernel]:
    """Two files of one name must not be taken for the same problem."""
    kernels = list({kernel.path: kernel for kernel in kernels}.values())
    names = [kernel.name for kernel in kernels]
    return [
        replace(kernel, name=f"{kernel.name} {number}" if kernel.given else str(kernel.path))
        if names.count(kernel.name) > 1
        else kernel
        for number, kernel in enumerate(kernels, 1)
    ]


def number_option(given: Mapping[str, Any], name: str, default: float, low: float, high: float) -> float:
    """Whole, if the default is."""
    value = given.get(name, default)
    whole = isinstance(default, int)
    if not isinstance(value, int | np.integer if whole else int | float | np.number) or not low <= value <= high:
        kind = "a whole number" if whole else "a number"
        raise Error(f"{name} must be {kind} from {low:,} to {high:,}, not {value!r}")
    return int(value) if whole else float(value)


def parse_sanitize(text: str) -> float | str:
    """The option as it is typed. What is no number stays text, to be checked with the other options."""
    try:
        return float(text)
    except ValueError:
        return text


def _sanitize(value: object) -> float | Literal["all"] | None:
    if isinstance(value, bool | np.bool_):
        return None if value else 0.0
    if isinstance(value, str) and value == "all":
        return "all"
    if isinstance(value, int | float | np.integer | np.floating) and 0 <= value <= MAX_SECONDS:
        return float(value)
    raise Error(f'sanitize must be "all", or seconds from 0 (off) to {MAX_SECONDS:,}, not {value!r}')


def _counts(value: object) -> bool | Literal["all"] | None:
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if value is None:
        return None
    if isinstance(value, str) and value == "all":
        return "all"
    raise Error(f'counts must be True, False or "all", not {value!r}')


def _hardware(given: Mapping[str, Any]) -> Hardware:
    chosen = {}
    for name, (low, high) in _HARDWARE_RANGES.items():
        value = chosen[name] = int(number_option(given, name, getattr(Hardware(), name), low, high))
        if value & (value - 1):
            raise Error(f"{name} must be a power of two, not {value}")
    return Hardware(**chosen)


def _bounds(given: Mapping[str, Any]) -> Bounds:
    chosen = {name: given[name] for name in BOUND_NAMES if name in given}
    for name, value in chosen.items():
        is_number = isinstance(value, int | float | np.integer | np.floating) and not isinstance(value, bool)
        if wanted := bound_trouble(name, value) if is_number else "a number":
            raise Error(f"{name} must be {wanted}, not {value!r}")
    return Bounds(**{name: float(value) for name, value in chosen.items()})


def _settings(given: Mapping[str, Any]) -> Settings:
    defaults = Settings()
    if (pattern := given.get("pattern")) is not None and pattern not in PATTERNS:
        raise Error(f'no pattern "{pattern}"{did_you_mean(str(pattern), PATTERNS)}')
    if given.get("cold") and given.get("batch", 1) != 1:
        raise Error("a cold cache lasts for one iteration, so cold cannot go with a batch above 1")
    return Settings(
        seed=int(number_option(given, "seed", defaults.seed, 0, 2**53)),
        batch=int(number_option(given, "batch", 1, 1, MAX_BATCH)) if "batch" in given else None,
        timeout_s=number_option(given, "timeout", defaults.timeout_s, 0.001, MAX_SECONDS),
        time_s=number_option(given, "time", defaults.time_s, 0.001, MAX_SECONDS),
        cold=bool(given.get("cold")),
        hard=bool(given.get("hard")),
        pattern=pattern,
        repeat=int(number_option(given, "repeat", defaults.repeat, 1, MAX_REPEAT)),
        runtime_checks=bool(given.get("runtime_checks", True)),
        rewrites=bool(given.get("rewrites", True)),
        baseline=given.get("baseline"),
        onnx_web=str(absolute(given["onnx_web"])) if "onnx_web" in given else None,
        sanitize=_sanitize(given.get("sanitize", True)),
        counts=_counts(given.get("counts")),
        hardware=_hardware(given),
        bounds=_bounds(given),
    )
