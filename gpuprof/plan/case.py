"""Cases: what a user's choices expand to."""

from __future__ import annotations

import itertools
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from gpuprof.errors import Error, did_you_mean
from gpuprof.kernel.arrays import input_array
from gpuprof.kernel.catalog import file_of, wgsl_files
from gpuprof.kernel.configuration import (
    Configuration,
    Sweep,
    choose_variants,
    declared_params,
    sweep_configurations,
    takes_param,
)
from gpuprof.kernel.datafiles import KINDS_OF_FILE, data_file
from gpuprof.kernel.model import DataFile, Kernel
from gpuprof.kernel.pairs import Names
from gpuprof.kernel.sweeps import check_size
from gpuprof.plan.places import PAIR, Place
from gpuprof.plan.strategies import Strategy, parse_strategies
from gpuprof.report.adapter import Adapter, Implementation
from gpuprof.report.records import ONNX_VARIANT, Check, Result
from gpuprof.wgsl.semantics.layout import Data
from gpuprof.wgsl.values import Value

# ONNX Runtime dispatches as it sees fit.
GRAPH_STRATEGY = Strategy("graph")


@dataclass(frozen=True)
class Case:
    configuration: Configuration
    strategy: Strategy
    # The text that chooses its adapter; empty for the best one.
    adapter: str = ""
    # Shown in place of the variant's name.
    label: str = ""
    # On a host: the text by which the user's own machine chose that adapter.
    chosen_as: str = ""

    @property
    def problem(self) -> tuple[object, ...]:
        """Equal for cases that solve the same problem, and so should be timed in the same rounds."""
        c = self.configuration
        return c.kernel.name, [item for item in sorted(c.params.items()) if item[0] not in c.own_params]

    def with_params(self, changes: Mapping[str, Any]) -> Case:
        return replace(self, configuration=self.configuration.with_params(changes))

    def result(self, adapter: Adapter, check: Check) -> Result:
        c = self.configuration
        problem = c.variant.name if c.kernel.guessed else ""
        variant = self.label or c.variant.name
        return Result(
            c.kernel.name,
            variant,
            str(self.strategy),
            dict(c.params),
            adapter,
            check,
            c.own_params,
            problem,
            size_params=c.size_params,
            part_of=c.kernel.part_of,
        )


def named_files(cases: Sequence[Case]) -> set[Path]:
    """All that the cases' manifests and options name, for any variant."""
    kernels = {case.configuration.kernel.path: case.configuration.kernel for case in cases}.values()
    given = (source for case in cases for source in case.configuration.inputs.values())
    found = {source.path for source in given if isinstance(source, DataFile)}
    return found.union(*([file_of(k.path), *wgsl_files(k), *k.python_files, *k.data_files] for k in kernels))


@dataclass(frozen=True)
class Selection:
    variants: Sequence[str] = ()
    strategies: Sequence[str] = ()
    params: Sweep = field(default_factory=dict)
    preset: str | None = None
    inputs: Mapping[str, Any] = field(default_factory=dict)
    adapters: Sequence[str] = ("",)
    onnx: bool = False
    # Groups of params whose values go together, place by place, and are not crossed.
    paired: Sequence[Names] = ()

    @property
    def first_params(self) -> dict[str, Value]:
        """Enough to read a bare file with."""
        return {name: values[0] for name, values in self.params.items()}


def select_cases(kernels: Sequence[Kernel], selection: Selection) -> list[Case]:
    """With several kernels, each takes the params, variants and inputs that it has."""
    for name in selection.params:
        if not any(takes_param(kernel, name, selection.params) for kernel in kernels):
            known = [known for kernel in kernels for known in declared_params(kernel)]
            raise Error(f'no param "{name}" in {", ".join(k.name for k in kernels)}{did_you_mean(name, known)}')
    buffers = [name for kernel in kernels for variant in kernel.variants.values() for name in variant.buffers]
    inputs = {name: _input(name, value, buffers) for name, value in selection.inputs.items()}
    strategies = parse_strategies(selection.strategies)
    known = ["all", ONNX_VARIANT, *(name for kernel in kernels for name in kernel.variants)]
    cases: list[Case] = []
    for kernel in kernels:
        names = [n for n in selection.variants if n in ("all", ONNX_VARIANT, *kernel.variants) or n not in known]
        if selection.variants and not names:
            continue
        sweep = {
            n: v for n, v in selection.params.items() if len(kernels) == 1 or takes_param(kernel, n, selection.params)
        }
        variants = choose_variants(kernel, names, selection.onnx)
        for configuration in sweep_configurations(kernel, variants, selection.preset, sweep, selection.paired):
            given = {name: value for name, value in inputs.items() if name in configuration.variant.buffers}
            choices = itertools.product(strategies, selection.adapters)
            if configuration.is_onnx:
                choices = itertools.product([GRAPH_STRATEGY], _onnx_hosts(selection.adapters))
            cases += [Case(replace(configuration, inputs=given), *choice) for choice in choices]
            check_size(len(cases))
    return cases


def _onnx_hosts(adapters: Sequence[str]) -> list[str]:
    """ONNX Runtime chooses its own GPU, so on each machine it runs once natively, and once in each browser."""
    firsts: dict[tuple[str, str], str] = {}
    for text in adapters:
        place = Place.of(text)
        firsts.setdefault((place.host, place.adapter if place.adapter in (Implementation.BROWSER, PAIR) else ""), text)
    return list(firsts.values())


def _input(name: str, value: Any, buffers: Sequence[str]) -> DataFile | Data:
    if name not in buffers:
        raise Error(f'no buffer "{name}"{did_you_mean(name, buffers)}')
    return given_input(name, value)


def given_input(name: str, value: Any) -> DataFile | Data:
    if isinstance(value, str | os.PathLike):
        if file := data_file(Path.cwd(), os.path.expanduser(value)):  # noqa: PTH111  (never raises)
            return file
        raise Error(f'the input "{name}" must be {KINDS_OF_FILE}, not {value}')
    return input_array(name, value)
