"""A set-up, written as the command line that repeats it."""

from __future__ import annotations

import os
import shlex
import subprocess
import sys

from gpuprof.kernel.model import DataFile, Kernel
from gpuprof.plan.case import GRAPH_STRATEGY, Case, Selection
from gpuprof.plan.strategies import DEFAULT_STRATEGY
from gpuprof.report.records import Settings
from gpuprof.wgsl.constants import spell


def case_command(case: Case, settings: Settings) -> str:
    c = case.configuration
    defaults = {**c.kernel.params, **c.variant.params} if not c.kernel.guessed else {}
    selection = Selection(
        variants=[c.variant.name] * (len(c.kernel.variants) > 1),
        strategies=[str(case.strategy)] * (case.strategy != GRAPH_STRATEGY),
        params={name: [value] for name, value in c.params.items() if defaults.get(name) != value},
        inputs=c.inputs,
        adapters=[case.adapter],
    )
    return command_line("check", c.kernel, selection, settings)


def command_line(command: str, kernel: Kernel, selection: Selection, settings: Settings) -> str:
    words = ["gpuprof", command, kernel.name if kernel.builtin else str(kernel.path)]
    options: list[tuple[str, object]] = [("--variant", name) for name in selection.variants]
    options += [
        ("--strategy", text) for text in selection.strategies if list(selection.strategies) != [DEFAULT_STRATEGY]
    ]
    options += [("--preset", selection.preset)]
    options += [("--set", f"{name}={','.join(map(spell, values))}") for name, values in selection.params.items()]
    for name, source in selection.inputs.items():
        if isinstance(source, DataFile):
            source = f"{source.path}:{source.key}" if source.key else source.path
        options.append(("--input", f"{name}={source if isinstance(source, str | os.PathLike) else name + '.npy'}"))
    options += [("-I", folder) for folder in kernel.extra_include]
    options += [("--adapter", text or "0") for text in selection.adapters if list(selection.adapters) != [""]]
    named = {"seed": "--seed", "timeout_s": "--timeout", "pattern": "--pattern", "repeat": "--repeat"}
    if command != "check":
        named |= {"batch": "--batch", "time_s": "--time"} | ({"baseline": "--baseline"} if command == "run" else {})
    options += [
        (flag, getattr(settings, key))
        for key, flag in named.items()
        if getattr(settings, key) != getattr(Settings(), key)
    ]
    words += [word for flag, value in options if value is not None for word in (flag, str(value))]
    switches = {
        "--onnx": selection.onnx and command != "tune",
        "--hard": settings.hard,
        "--cold": settings.cold and command != "check",
        "--no-runtime-checks": not settings.runtime_checks,
        "--no-rewrites": not settings.rewrites,
    }
    words += [flag for flag, on in switches.items() if on]
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)
