"""Which lines of a counted text are still there after edits, and where they now stand."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from difflib import SequenceMatcher
from functools import lru_cache


@lru_cache(maxsize=16)
def surviving_lines(before: str, after: str) -> Mapping[int, int]:
    """From old numbers to new, both from 1. A line is left out if it was edited, or might be taken for its twin."""
    old = [line.rstrip() for line in before.split("\n")]
    new = [line.rstrip() for line in after.split("\n")]
    if old == new:
        return {number: number for number in range(1, len(old) + 1)}
    head, tail = _untouched_ends(old, new)
    lines = {number: number for number in range(1, head + 1)}
    lines |= {len(old) - back: len(new) - back for back in range(tail)}
    # Kernels repeat lines such as barriers, so a run of equal lines is trusted only if one of them has no twin.
    unique = _unique(old) & _unique(new)
    between = old[head : len(old) - tail]
    for start, new_start, size in SequenceMatcher(None, between, new[head : len(new) - tail]).get_matching_blocks():
        if unique.intersection(between[start : start + size]):
            lines |= {head + start + step: head + new_start + step for step in range(1, size + 1)}
    return lines


def _untouched_ends(old: list[str], new: list[str]) -> tuple[int, int]:
    """How many lines are as they were at the top, and at the bottom. Any that both could claim go to neither."""
    shorter = min(len(old), len(new))
    head = _agreeing(old, new)
    tail = _agreeing(reversed(old), reversed(new))
    return min(head, shorter - tail), min(tail, shorter - head)


def _agreeing(old: Iterable[str], new: Iterable[str]) -> int:
    count = 0
    for one, other in zip(old, new, strict=False):
        if one != other:
            break
        count += 1
    return count


def _unique(lines: list[str]) -> set[str]:
    return {line for line, count in Counter(lines).items() if line and count == 1}
