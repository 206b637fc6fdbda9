"""A set-up, written as the command line that repeats it."""

from __future__ import annotations

import os
import shlex
import subprocess
import sys
from collections.abc import Sequence

from gpuprof.kernel.model import DataFile, Kernel
from gpuprof.kernel.pairs import write_pairs
from gpuprof.kernel.sweeps import write_values
from gpuprof.plan.case import GRAPH_STRATEGY, Case, Selection
from gpuprof.plan.places import Place
from gpuprof.plan.strategies import DEFAULT_STRATEGY
from gpuprof.report.counts import Hardware
from gpuprof.report.records import Command, Settings


def case_command(case: Case, settings: Settings) -> str:
    c = case.configuration
    defaults = {**c.kernel.params, **c.variant.params} if not c.kernel.guessed else {}
    selection = Selection(
        variants=[c.variant.name] if len(c.kernel.variants) > 1 else [],
        strategies=[] if case.strategy == GRAPH_STRATEGY else [str(case.strategy)],
        params={name: [value] for name, value in c.params.items() if defaults.get(name) != value},
        inputs=c.inputs,
        adapters=[case.chosen_as or case.adapter],
    )
    if c.kernel.given:
        return _python_call(selection, settings)
    return command_line(Command.CHECK, c.kernel, selection, settings)


def _python_call(selection: Selection, settings: Settings) -> str:
    """For a kernel that a script has defined, and that so has no file."""
    options = {
        "variant": next(iter(selection.variants), None),
        "strategy": next((text for text in selection.strategies if text != DEFAULT_STRATEGY), None),
        "params": {name: value for name, (value,) in selection.params.items()},
        "pattern": settings.pattern and str(settings.pattern),
    }
    given = "".join(f", {name}={value!r}" for name, value in options.items() if value)
    return f"gpuprof.check(kernel{given}), with your other options and without hard"


def command_line(command: str, kernel: Kernel, selection: Selection, settings: Settings) -> str:
    words = ["gpuprof", command, kernel.name if kernel.builtin else str(kernel.path)]
    for flag, value in [*_selection_options(kernel, selection), *_settings_options(command, settings)]:
        if value is not None:
            words += [flag, str(value)]
    words += _switches(command, selection, settings)
    return shell_words(words)


def shell_words(words: list[str]) -> str:
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)


def _selection_options(kernel: Kernel, selection: Selection) -> list[tuple[str, object]]:
    options: list[tuple[str, object]] = [("--variant", name) for name in selection.variants]
    if list(selection.strategies) != [DEFAULT_STRATEGY]:
        options += [("--strategy", text) for text in selection.strategies]
    options += [("--preset", selection.preset)]
    options += [("--set", text) for text in _params(selection)]
    for name, source in selection.inputs.items():
        if isinstance(source, DataFile):
            source = f"{source.path}:{source.key}" if source.key else source.path
        options.append(("--input", f"{name}={source if isinstance(source, str | os.PathLike) else name + '.npy'}"))
    options += [("-I", folder) for folder in kernel.extra_include]
    options += [("--prelude", file) for file in kernel.extra_prelude]
    return options + _adapter_options(selection.adapters)


def _adapter_options(choices: Sequence[str]) -> list[tuple[str, object]]:
    places = list(map(Place.of, choices))
    options: list[tuple[str, object]] = []
    if len({(place.host, place.python) for place in places}) == 1:
        options += [("--host", places[0].host or None), ("--host-python", places[0].python or None)]
        places = [Place(place.adapter) for place in places]
    if places != [Place()]:
        options += [("--adapter", place.choosing(place.adapter or "0")) for place in places]
    return options


def _params(selection: Selection) -> list[str]:
    partners = {name: names for names in selection.paired for name in names if len(names) > 1}
    texts = []
    for name, values in selection.params.items():
        if names := partners.get(name):
            pairs = zip(*(selection.params[partner] for partner in names), strict=True)
            texts.append(f"{','.join(names)}={write_pairs(pairs)}")
        else:
            texts.append(f"{name}={write_values(values)}")
    return list(dict.fromkeys(texts))


def _settings_options(command: str, settings: Settings) -> list[tuple[str, object]]:
    """Those that the command takes, and that are not at their defaults."""
    flags = {"seed": "--seed", "timeout_s": "--timeout", "pattern": "--pattern", "repeat": "--repeat"}
    if settings.sanitize:
        flags["sanitize"] = "--sanitize"
    if command != Command.CHECK:
        flags |= {"batch": "--batch", "time_s": "--time"}
    if command in (Command.RUN, Command.EXPLAIN):
        flags["baseline"] = "--baseline"
    changed = [key for key in flags if getattr(settings, key) != getattr(Settings(), key)]
    bounds = [(f"--{name.replace('_', '-')}", value) for name, value in settings.bounds.given.items()]
    return [*((flags[key], getattr(settings, key)) for key in changed), *bounds, *_counting_options(command, settings)]


def _counting_options(command: str, settings: Settings) -> list[tuple[str, object]]:
    if command not in (Command.RUN, Command.EXPLAIN):
        return []
    defaults = vars(Hardware())
    options: list[tuple[str, object]] = [
        (f"--{name.replace('_', '-')}", value)
        for name, value in vars(settings.hardware).items()
        if value != defaults[name]
    ]
    options.append(("--counts", {True: "sample", False: "off", "all": "all", None: None}[settings.counts]))
    return [*options, ("--budget", settings.most_experiments if command == Command.EXPLAIN else None)]


def _switches(command: str, selection: Selection, settings: Settings) -> list[str]:
    switches = {
        "--onnx": selection.onnx and command != Command.TUNE,
        "--hard": settings.hard,
        "--no-sanitize": settings.sanitize == 0,
        "--cold": settings.cold and command != Command.CHECK,
        "--no-runtime-checks": not settings.runtime_checks,
        "--no-rewrites": not settings.rewrites,
    }
    return [flag for flag, on in switches.items() if on]
