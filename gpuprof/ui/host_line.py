"""The line of `host.py:12`, which names a string, and so must move with it as the text above is edited."""

from __future__ import annotations

from difflib import SequenceMatcher


def followed(line: int, before: str, after: str) -> int:
    """Where a line, counted from 1, stands after an edit. One that was removed gives way to what took its place."""
    old = before.split("\n")
    new = after.split("\n")
    # Comparing takes a while in a long file, and most keys change nothing above the line.
    if old[:line] == new[:line]:
        return line
    index = line - 1
    for _, old_start, old_end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        if old_start <= index < old_end:
            last = max(new_start, new_end - 1)
            return min(new_start + index - old_start, last) + 1
    return line
