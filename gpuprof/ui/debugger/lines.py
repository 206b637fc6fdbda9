"""Where a line is after an edit."""

from __future__ import annotations

from difflib import SequenceMatcher


def follow_line(before: str, after: str, line: int) -> int:
    """Lines count from 1. One that was changed goes to the likest of those that took its place."""
    old = before.split("\n")
    new = after.split("\n")
    index = line - 1
    for kind, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        if not start <= index < end:
            continue
        if kind == "equal":
            return line + new_start - start
        likeness = {n: SequenceMatcher(None, old[index], new[n]).ratio() for n in range(new_start, new_end)}
        return 1 + max(likeness, key=likeness.__getitem__, default=new_start)
    return line
