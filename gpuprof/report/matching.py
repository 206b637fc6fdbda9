"""Pairs the cases of two runs."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

from gpuprof.report.records import Result, params_text
from gpuprof.wgsl.values import spell

# A param that cannot be one, for the parts of a case's name that are not params.
_KERNEL = " kernel"
_VARIANT = " variant"
_STRATEGY = " strategy"
# Scratch buffers, such as a sum for each workgroup, come and go with the solution.
SCRATCH_ALLOWANCE = 1.05


@dataclass(frozen=True)
class Pair:
    old: Result | None
    new: Result | None
    # Of a case with no partner: its kernel has one without a partner in the other run too.
    ambiguous: bool = False

    @property
    def differences(self) -> str:
        if not self.old or not self.new:
            return ""
        before, after = _traits(self.old), _traits(self.new)
        changed = [name for name in {**before, **after} if before.get(name) != after.get(name)]
        return ", ".join(
            f"{name.strip()} {before.get(name, 'unset')} to {after.get(name, 'unset')}" for name in changed
        )


def _traits(result: Result) -> dict[str, str]:
    params = {name: spell(value) for name, value in result.params.items()}
    return {_KERNEL: result.kernel, _VARIANT: result.variant, _STRATEGY: result.strategy, **params}


def match(old: Sequence[Result], new: Sequence[Result]) -> list[Pair]:
    """The new cases in order, and then the old ones that are left. Those that agree most closely pair first."""
    matcher = _Matcher(old, new)
    matcher.pair_in_order(lambda r: (r.title, r.adapter.description))
    matcher.pair_in_order(lambda r: r.title)
    ambiguous: set[int] = set()
    for olds, news in matcher.leftovers_by_kernel():
        matcher.pair_changed(olds, news)
        olds = [i for i in olds if i in matcher.olds]
        news = [i for i in news if i in matcher.news]
        if olds and news:
            ambiguous |= {id(old[i]) for i in olds} | {id(new[i]) for i in news}
    pairs = [Pair(matcher.partners.get(i), result, id(result) in ambiguous) for i, result in enumerate(new)]
    return pairs + [Pair(result, None, id(result) in ambiguous) for result in matcher.olds.values()]


def same_size(old: Result, new: Result) -> bool:
    """Times on problems of two sizes say nothing of a regression."""
    names = {*(old.size_params or ()), *(new.size_params or ())}
    if names and names <= old.params.keys() & new.params.keys():
        return all(old.params[name] == new.params[name] for name in names)
    # Otherwise their buffers must tell. A case that could not run has none, and has no time to mislead with.
    sizes = old.work.working_set_bytes, new.work.working_set_bytes
    return not all(sizes) or max(sizes) <= SCRATCH_ALLOWANCE * min(sizes)


class _Matcher:
    def __init__(self, old: Sequence[Result], new: Sequence[Result]) -> None:
        # Those without a partner yet, by index.
        self.olds = dict(enumerate(old))
        self.news = dict(enumerate(new))
        # By the new case's index.
        self.partners: dict[int, Result] = {}
        self._gone = {result.kernel for result in old} - {result.kernel for result in new}
        self._come = {result.kernel for result in new} - {result.kernel for result in old}

    def _pair(self, old: int, new: int) -> None:
        self.partners[new] = self.olds.pop(old)
        del self.news[new]

    def pair_in_order(self, key: Callable[[Result], Hashable]) -> None:
        waiting = _grouped(self.olds, list(self.olds), key)
        for index, result in list(self.news.items()):
            if waiting.get(key(result)):
                self._pair(waiting[key(result)].pop(0), index)

    def leftovers_by_kernel(self) -> list[tuple[list[int], list[int]]]:
        """Kernels that have gone and kernels that have come count as one, renamed, if they are alike."""
        olds, news = (_grouped(side, list(side), lambda r: r.kernel) for side in (self.olds, self.news))
        groups = [(olds[kernel], news[kernel]) for kernel in olds if kernel in news]
        gone = [k for k in olds if k in self._gone]
        come = [k for k in news if k in self._come]
        for alike in (_same_code, _same_answer):
            links = [
                (before, after)
                for before in gone
                for after in come
                if any(alike(self.olds[i], self.news[j]) for i in olds[before] for j in news[after])
            ]
            for befores, afters in _clusters(links):
                groups.append(([i for k in befores for i in olds[k]], [i for k in afters for i in news[k]]))
                gone = [k for k in gone if k not in befores]
                come = [k for k in come if k not in afters]
        return groups

    def pair_changed(self, olds: list[int], news: list[int]) -> None:
        """Pair cases that differ in their own params; then those that differ only in what has changed throughout."""
        self._pair_unique(olds, news, lambda r: (r.kernel, r.variant, r.strategy, params_text(r.kernel_params)))
        before = [_traits(self.olds[i]) for i in olds if i in self.olds]
        after = [_traits(self.news[i]) for i in news if i in self.news]
        names = sorted({name for traits in (*before, *after) for name in traits})
        kept = [n for n in names if {traits.get(n) for traits in before} & {traits.get(n) for traits in after}]
        self._pair_unique(olds, news, lambda r: (*map(_traits(r).get, kept), r.adapter.description))
        self._pair_unique(olds, news, lambda r: tuple(map(_traits(r).get, kept)))

    def _pair_unique(self, olds: list[int], news: list[int], key: Callable[[Result], Hashable]) -> None:
        before, after = _grouped(self.olds, olds, key), _grouped(self.news, news, key)
        for value in before.keys() & after.keys():
            if len(before[value]) == len(after[value]) == 1:
                old, new = before[value][0], after[value][0]
                if same_size(self.olds[old], self.news[new]):
                    self._pair(old, new)


def _same_code(old: Result, new: Result) -> bool:
    return bool(old.source_hash) and old.source_hash == new.source_hash


def _same_answer(old: Result, new: Result) -> bool:
    if old.fingerprints and new.fingerprints:
        return any(mine.matches(theirs) for mine in old.fingerprints for theirs in new.fingerprints)
    # Where a run did not record its outputs, a shared reference says as much.
    references = [{key for path, key in r.sources.items() if path.endswith(".py")} for r in (old, new)]
    return bool(references[0] & references[1]) and old.work.working_set_bytes == new.work.working_set_bytes


def _clusters(links: Sequence[tuple[Hashable, Hashable]]) -> list[tuple[set[Hashable], set[Hashable]]]:
    """The old and the new kernels that are linked, at any remove."""
    clusters: list[tuple[set[Hashable], set[Hashable]]] = []
    for before, after in links:
        befores, afters = {before}, {after}
        for touched in [cluster for cluster in clusters if before in cluster[0] or after in cluster[1]]:
            clusters.remove(touched)
            befores, afters = befores | touched[0], afters | touched[1]
        clusters.append((befores, afters))
    return clusters


def _grouped(
    results: dict[int, Result], indices: list[int], key: Callable[[Result], Hashable]
) -> dict[Hashable, list[int]]:
    groups: dict[Hashable, list[int]] = {}
    for index in indices:
        if index in results:
            groups.setdefault(key(results[index]), []).append(index)
    return groups
