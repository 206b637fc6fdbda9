"""What a search has found, while it goes on and once it is over: its best, and the gain over the manifest's values."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from gpuprof.api.adapters import short_names
from gpuprof.errors import Error
from gpuprof.files import Files
from gpuprof.kernel.configuration import Configuration
from gpuprof.kernel.manifest import read_manifest
from gpuprof.kernel.model import Kernel
from gpuprof.report.analysis import analyse, by_problem
from gpuprof.report.records import Clock, Result, Settings, Speedup
from gpuprof.wgsl.values import Value, spell


@dataclass(frozen=True)
class Contest:
    """The results of one problem on one adapter, by their indices."""

    # What sets it apart from the search's other contests.
    name: str
    indices: tuple[int, ...]
    clock: Clock
    # The best first, and then its ties. There are none until the finalists have been timed again.
    winners: tuple[int, ...]
    # The winner, or until there is one the fastest with no known fault.
    best: int | None


def contests(results: Sequence[Result], winners: Sequence[int]) -> list[Contest]:
    groups = by_problem(results, range(len(results)), within_adapters=True)
    names = _contest_names([results[indices[0]] for indices in groups])
    return [_contest(name, results, indices, winners) for name, indices in zip(names, groups, strict=True)]


def _contest(name: str, results: Sequence[Result], indices: list[int], winners: Sequence[int]) -> Contest:
    timed = [results[index] for index in indices if results[index].wall_us]
    is_stamped = all(result.gpu_us for result in timed) and len({result.strategy for result in timed}) == 1
    clock = Clock.GPU if is_stamped else Clock.WALL
    times = {
        index: estimate.median
        for index in indices
        if (estimate := results[index].estimate(clock)) and not results[index].error_faults
    }
    own = tuple(index for index in winners if index in indices)
    return Contest(name, tuple(indices), clock, own, own[0] if own else min(times, key=times.__getitem__, default=None))


def _contest_names(firsts: Sequence[Result]) -> list[str]:
    values = {(name, spell(value)) for result in firsts for name, value in result.kernel_params.items()}
    names = [name for name, _ in values]
    has_one_adapter = len({result.adapter.description for result in firsts}) == 1
    found = []
    for result, adapter in zip(firsts, short_names([result.adapter for result in firsts]), strict=True):
        words = [f"{name}={spell(value)}" for name, value in result.kernel_params.items() if names.count(name) > 1]
        found.append(" ".join(words if has_one_adapter else [*words, f"on {adapter}"]) or result.variant)
    return found


def default_scope(kernel: Kernel, result: Result, changes: Mapping[str, Value]) -> dict[str, Value]:
    """The values that the manifest, with these changes, gives the result's variant on its problem and adapter."""
    variant = kernel.variants[result.variant]
    firsts = {name: values[0] for name, values in variant.tune.items() if name not in variant.derive}
    params = {**firsts, **kernel.params, **variant.params, **result.kernel_params, **changes}
    return Configuration(kernel, variant, params).scope(result.adapter)


def find_defaults(best: Result, rivals: Sequence[Result], texts: Mapping[str, str]) -> Result | None:
    """The rival with the values that the manifest then gave the best one's variant. `texts` are the files that ran."""
    manifest = next((path for path in texts if path.lower().endswith(".toml")), None)
    try:
        kernel = _kernel_as_run(best.kernel, manifest, texts[manifest]) if manifest else None
        if not kernel or best.variant not in kernel.variants:
            return None
        wanted = default_scope(kernel, best, {})
    except Error:  # A report from elsewhere may hold a manifest that cannot be read here.
        return None
    for rival in rivals:
        is_alike = (rival.variant, rival.strategy) == (best.variant, best.strategy)
        if is_alike and all(rival.params[name] == wanted[name] for name in rival.own_params if name in wanted):
            return rival
    return None


@lru_cache(maxsize=4)
def _kernel_as_run(name: str, path: str, text: str) -> Kernel:
    return read_manifest(name, Path(path), text, Files())


def gain(best: Result, defaults: Result) -> Speedup | None:
    """None if the two cannot be compared, as when either has no times."""
    return analyse([defaults, best], Settings())[1].speedup if best.wall_us and defaults.wall_us else None
