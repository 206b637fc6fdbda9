"""WESL's `@if`, `@elif` and `@else`, which keep or drop the thing that follows them."""

from __future__ import annotations

import re
from collections.abc import Callable

from gpuprof.wgsl.constants import Constant, NotConstant, evaluate
from gpuprof.wgsl.source import Edit, Source
from gpuprof.wgsl.tokens import Tokens

_BLOCKS = frozenset(["fn", "struct", "if", "for", "while", "loop", "switch", "continuing", "case", "default", "{"])


def apply_conditions(source: Source, is_set: Callable[[str], bool]) -> Source:
    if not re.search(r"@\s*(if|elif|else)\b", source.text):
        return source
    tokens = Tokens(source)
    edits: list[Edit] = []
    # For the index at which a conditional item ends: whether its chain has had its turn.
    settled_at: dict[int, bool] = {}
    index = 0
    while index < len(tokens):
        if tokens.texts[index] != "@":
            index += 1
            continue
        first, body = index, tokens.skip_attributes(index)
        index = body
        mark = next((i for i in range(first, body) if _is_condition(tokens, i)), None)
        if mark is None:
            continue
        kind = tokens.texts[mark + 1]
        after = mark + 2 if kind == "else" else tokens.skip(mark + 2)
        if kind != "if" and first not in settled_at:
            raise tokens.error(mark, f"this @{kind} follows no @if")
        settled = kind != "if" and settled_at[first]
        keep = not settled and (kind == "else" or _holds(tokens, mark + 2, after, is_set))
        end = _end_of_item(tokens, body)
        settled_at[end] = settled or keep
        if keep:
            edits.append(Edit(tokens[mark].start, tokens[after - 1].end, ""))
        else:
            edits.append(Edit(tokens[first].start, tokens[end - 1].end, ""))
            index = end
    return source.edit(edits)


def _is_condition(tokens: Tokens, index: int) -> bool:
    return tokens.texts[index] == "@" and tokens[index + 1].text in ("if", "elif", "else")


def _holds(tokens: Tokens, start: int, end: int, is_set: Callable[[str], bool]) -> bool:
    try:
        return bool(evaluate(tokens.items[start:end], lambda name: Constant.of(is_set(name))).value)
    except NotConstant as error:
        raise tokens.error(start, f"cannot evaluate this condition: {error}") from None


def _end_of_item(tokens: Tokens, start: int) -> int:
    size = len(tokens)
    if tokens[start].text in _BLOCKS:
        end = tokens.skip(tokens.find(start, size, "{"))
        while tokens[start].text == "if" and tokens[end].text == "else":
            end = tokens.skip(tokens.find(end, size, "{"))
        return min(end, size)
    if tokens[start + 1].text == ":":  # A member or a parameter.
        end, depth = start, 0
        while end < size and tokens.texts[end] not in ")}" and (tokens.texts[end] != "," or depth):
            depth += (tokens.texts[end] == "<") - (tokens.texts[end] == ">")
            end = tokens.skip(end)
        return end + (tokens[end].text == ",")
    end = tokens.find(start, size, ";", "}")
    return end + (tokens[end].text == ";")
