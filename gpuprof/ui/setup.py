"""The user's choices, as the window's fields hold them."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from gpuprof.api.choices import (
    DEFAULT_BUDGET,
    DEFAULT_STRATEGY,
    ONNX_VARIANT,
    Names,
    Settings,
    Value,
    find_paired,
    meant_as_one,
    names_in,
    parse_params,
    parse_sanitize,
    parse_value,
    sweep_of,
    write_pairs,
    write_values,
)
from gpuprof.api.files import Files
from gpuprof.api.kernels import Kernel, is_host
from gpuprof.api.options import Request
from gpuprof.api.reports import Command, Hardware, Report, Result
from gpuprof.errors import Diagnostic, Error

# Each option's label, what it does, and what an empty field means.
SWITCHES = {
    "hard": ("Hard checks", "Also check inputs and sizes that break real kernels"),
    "no_sanitize": ("No sanitizer", "Do not simulate, and so find no races or other faults"),
    "cold": ("Cold cache", "Flush the GPU's cache before each iteration"),
    "no_rewrites": ("No rewrites", "Skip the rewrites that give WGSL its browser meaning"),
    "no_runtime_checks": ("No run-time checks", "Compile without bounds checks and loop bounding"),
}
FIELDS = {
    "time": ("Time (s)", "The measuring budget for each case", str(Settings.time_s)),
    "batch": ("Batch", "Iterations in a sample", "automatic"),
    "repeat": ("Repeat", "Run each check this many times, to find races", "1"),
    "rtol": ("rtol", "The relative tolerance of every float output", "the manifest's"),
    "atol": ("atol", "The absolute tolerance of every float output", "the manifest's"),
    "max_nmse": ("Max NMSE", "A bound on every float output's normalised mean squared error", "the manifest's"),
    "min_cosine": ("Min cosine", "A bound on every float output's cosine similarity", "the manifest's"),
    "sanitize": ("Sanitize (s)", "How long to simulate each case, to find faults: seconds, or all", "1"),
    "baseline": ("Baseline", "The variant or strategy to compare the others with", "the first"),
    "seed": ("Seed", "The seed of random inputs", "0"),
    "pattern": ("Pattern", "One of the hard checks' patterns, such as shifted-down", "none"),
    "timeout": ("Timeout (s)", "For each compile, wait or reference", f"{Settings.timeout_s:g}"),
    "budget": ("Tune budget", "The most configurations to try for each variant", str(DEFAULT_BUDGET)),
    "include": ("Includes", f"Folders in which imports are found, with {os.pathsep} between them", "none"),
    "prelude": ("Prelude", f"Files to join in front of the source, with {os.pathsep} between them", "none"),
    "onnx_web": ("ONNX web", "The folder of onnxruntime-web, for ONNX in a browser", "none"),
}
EXACT_COUNTS = ("Exact counts", "Count every workgroup, however long that takes, and not a sample")
COUNT_FIELDS = {
    "subgroup_size": ("Subgroup", "How many neighbouring invocations run in step", str(Hardware.subgroup_size)),
    "banks": ("Banks", "How many banks workgroup memory has", str(Hardware.banks)),
    "bank_bytes": ("Bank bytes", "The width of a bank", str(Hardware.bank_bytes)),
    "experiments": ("Experiments", "The most that Explain tries for each case", "automatic"),
}
HARDWARE_OPTIONS = ("subgroup_size", "banks", "bank_bytes")
_BOUNDS = tuple(vars(Settings().bounds))
# Those that change a verdict, or what a time means.
_DECIDING_OPTIONS = (*SWITCHES, *_BOUNDS, "batch", "repeat", "sanitize", "seed", "pattern", "include", "prelude")
_DATA_OPTIONS = ("seed", "pattern")
# Those that change the code or its inputs.
_VALUE_OPTIONS = (*_DATA_OPTIONS, "include", "prelude")
_NUMBERS = ("time", "batch", "repeat", "seed", "timeout", "budget", *_BOUNDS, *COUNT_FIELDS)


@dataclass
class Setup:
    # The variants that the user has unticked, so that a new one starts ticked.
    unticked: set[str] = field(default_factory=set)
    onnx: bool = False
    strategies: dict[str, dict[str, str]] = field(default_factory=lambda: {DEFAULT_STRATEGY: {}})
    preset: str = ""
    params: dict[str, str] = field(default_factory=dict)
    inputs: dict[str, str] = field(default_factory=dict)
    options: dict[str, str] = field(default_factory=dict)

    def request(self, command: str, target: str, variants: list[str], adapters: list[str], files: Files) -> Request:
        """Raises Error for a field that cannot be read."""
        if not self.strategies and command != Command.EXPLAIN:
            raise Error("tick at least one strategy")
        options: dict[str, Any] = {n: parse_value(t) if n in _NUMBERS else t for n, t in _filled(self.options).items()}
        options |= {name: not options.pop(f"no_{name}", "") for name in ("rewrites", "runtime_checks")}
        options |= {name: name in options for name in ("hard", "cold")}
        if options.pop("no_sanitize", ""):
            options["sanitize"] = False
        elif "sanitize" in options:
            options["sanitize"] = parse_sanitize(options["sanitize"])
        options |= {name: self.paths(name) for name in ("include", "prelude")}
        strategies = [
            f"{name}:{','.join(f'{key}=' + text.replace(',', '/') for key, text in _filled(given).items())}".rstrip(":")
            for name, given in self.strategies.items()
        ]
        options |= {"variants": variants, "strategies": strategies, "preset": self.preset or None, "adapter": adapters}
        options |= {"inputs": _filled(self.inputs), "onnx": self.onnx and command != Command.TUNE}
        options["params"] = parse_params(_filled(self.params))
        if options.pop("exact_counts", "") and command in (Command.RUN, Command.EXPLAIN):
            options["counts"] = "all"
        most_experiments = options.pop("experiments", None)
        if command == Command.EXPLAIN:
            if most_experiments is not None and not (isinstance(most_experiments, int) and most_experiments >= 0):
                raise Error(f"Experiments, under Counts, must be a whole number from 0, not {most_experiments}")
            # It has one strategy and no rival, and its budget is not Tune's.
            options |= {"strategies": None, "onnx": None, "budget": most_experiments}
            if options.get("baseline") not in variants:
                options["baseline"] = None
        return replace(Request.of(command, target, options), files=files)

    @property
    def paired(self) -> list[Names]:
        return [names for names in map(names_in, _filled(self.params)) if len(names) > 1]

    @property
    def warnings(self) -> list[Diagnostic]:
        return [
            Diagnostic(
                f'the sweep of "{name}" repeats a value; for one value with commas, write {quoted}', None, "warning"
            )
            for name, quoted in meant_as_one(_filled(self.params)).items()
        ]

    def paths(self, option: str) -> list[str]:
        """Those in a field that holds several."""
        paths: list[str] = []
        for part in self.options.get(option, "").strip().split(os.pathsep):
            # Where a colon parts paths, it also stands in `host.py:12`.
            if paths and part.isdecimal() and is_host(Path(paths[-1])):
                paths[-1] += f":{part}"
            elif part:
                paths.append(part)
        return paths

    def outdates(self, result: Result, then: Setup, kernel: Kernel) -> bool:
        """Whether these choices would no longer give a result that `then` gave."""
        options = [{name: _filled(setup.options).get(name) for name in _DECIDING_OPTIONS} for setup in (self, then)]
        if options[0] != options[1] or _filled(self.inputs) != _filled(then.inputs):
            return True
        strategy = result.strategy_name
        if strategy in self.strategies and _filled(self.strategies[strategy]) != _filled(
            then.strategies.get(strategy, {})
        ):
            return True
        if (self.preset, _filled(self.params)) == (then.preset, _filled(then.params)):
            return False
        try:
            now = self._sweep(kernel)
            before = then._sweep(kernel)
        except Error:
            return True
        variant = kernel.variants.get(result.variant)
        defaults = {**kernel.params, **(variant.params if variant else {})}
        others = {name for other in kernel.variants.values() for name in (*other.params, *other.derive)}
        others -= {*defaults, *(variant.derive if variant else ())}
        for name in (name for name in {*now, *before} - others if now.get(name) != before.get(name)):
            if result.params.get(name) not in now.get(name, [defaults.get(name)]):
                return True
        for names in self.paired:
            own = [name for name in names if name in result.params]
            if own and tuple(result.params[name] for name in own) not in zip(*(now[name] for name in own), strict=True):
                return True
        return False

    def changes_values(self, then: Setup) -> bool:
        """Whether a kernel may compute other values with these choices than with those."""

        def deciding(setup: Setup) -> tuple[object, ...]:
            options = [_filled(setup.options).get(name) for name in _VALUE_OPTIONS]
            return setup.preset, _filled(setup.params), _filled(setup.inputs), options

        return deciding(self) != deciding(then)

    def changes_counts(self, then: Setup) -> bool:
        """Whether these choices count for other hardware than those."""
        return self._hardware() != then._hardware()

    def _hardware(self) -> list[str]:
        return [_filled(self.options).get(name, COUNT_FIELDS[name][2]) for name in HARDWARE_OPTIONS]

    def with_data_of(self, then: Setup) -> Setup:
        """These choices, with the params and the inputs of those."""
        options = self.options | {name: then.options.get(name, "") for name in _DATA_OPTIONS}
        return replace(self, preset=then.preset, params=then.params, inputs=then.inputs, options=options)

    def _sweep(self, kernel: Kernel) -> dict[str, list[Value]]:
        sweep, _ = sweep_of(parse_params(_filled(self.params)))
        return {name: [value] for name, value in kernel.presets.get(self.preset, {}).items()} | sweep

    def restored(self, report: Report, variants: list[str]) -> Setup:
        """The choices that repeat a run. `variants` are those that its kernel has."""
        results = [result for result in report.results if result.variant in (*variants, ONNX_VARIANT)]
        setup = Setup(set(variants) - {r.variant for r in results}, any(r.variant == ONNX_VARIANT for r in results), {})
        options: dict[tuple[str, str], dict[str, None]] = {}
        for result in (result for result in results if result.variant != ONNX_VARIANT):
            setup.strategies.setdefault(result.strategy_name, {})
            for key, value in result.strategy_options.items():
                options.setdefault((result.strategy_name, key), {})[value] = None
        for (name, key), values in options.items():
            setup.strategies[name][key] = ",".join(values)
        setup.params = _param_fields(
            chosen_params(report, [result for result in results if result.variant != ONNX_VARIANT])
        )
        s = report.settings
        given: dict[str, object] = {
            "seed": s.seed,
            "batch": s.batch,
            "cold": s.cold,
            "hard": s.hard,
            "pattern": s.pattern,
            "baseline": s.baseline,
        }
        given |= {"no_rewrites": not s.rewrites, "no_runtime_checks": not s.runtime_checks}
        given |= {"sanitize": s.sanitize, "no_sanitize": s.sanitize == 0}
        setup.options = self.options | {name: str(value or "") for name, value in given.items()}
        setup.options |= {name: str(s.bounds.given.get(name, "")) for name in _BOUNDS}
        setup.options |= counting_options(s)
        setup.options["prelude"] = os.pathsep.join(report.prelude)
        setup.strategies = setup.strategies or {DEFAULT_STRATEGY: {}}
        setup.inputs = self.inputs
        return setup


def counting_options(settings: Settings) -> dict[str, str]:
    """The fields that count as a report did. Those at their defaults are empty."""
    options = {"exact_counts": "on" if settings.counts == "all" else ""}
    for name in HARDWARE_OPTIONS:
        value = getattr(settings.hardware, name)
        options[name] = "" if value == getattr(Hardware, name) else str(value)
    options["experiments"] = "" if settings.most_experiments is None else str(settings.most_experiments)
    return options


def chosen_params(report: Report, results: Sequence[Result]) -> list[Mapping[str, Value]]:
    """Each case's, without those that a search chose."""
    return [result.kernel_params if report.command == Command.TUNE else result.params for result in results]


def _param_fields(cases: Sequence[Mapping[str, Value]]) -> dict[str, str]:
    """The texts that sweep just these cases."""
    partners = {name: names for names in find_paired(cases) for name in names}
    fields = {}
    for name in dict.fromkeys(name for case in cases for name in case):
        if names := partners.get(name):
            having = [case for case in cases if all(partner in case for partner in names)]
            pairs = dict.fromkeys(tuple(case[partner] for partner in names) for case in having)
            fields[",".join(names)] = write_pairs(pairs)
        else:
            fields[name] = write_values(dict.fromkeys(case[name] for case in cases if name in case))
    return fields


def _filled(fields: dict[str, str]) -> dict[str, str]:
    return {name: text.strip() for name, text in fields.items() if text.strip()}
