"""Whether code reads a buffer, and whether it writes it. `read_write` alone says neither."""

from __future__ import annotations

import re
from typing import NamedTuple

from gpuprof.wgsl.declarations import Module

_ASSIGNMENT = re.compile(r"(?:[-+*/%&|^]|<<)?=|\+\+|--")


class Access(NamedTuple):
    reads: bool
    writes: bool


def accesses(module: Module, function: str, name: str) -> Access:
    """To the variable `name`, by a function and all that it calls."""
    reachable = module.reachable(function) if function in module.named else []
    words = [*(word for d in reachable for word in module.tokens.texts[d.span.start : d.span.stop]), "", ""]
    reads = writes = False
    for index, word in enumerate(words):
        if word != name or words[index - 1] == "." or words[index + 1] == ":":
            continue
        if words[index - 1] == "&":
            callee = words[index - 3]
            reads |= callee != "arrayLength"
            writes |= callee not in ("arrayLength", "atomicLoad")
            continue
        end, depth = index + 1, 0
        # Writing one member leaves the others as they were, which counts as reading them.
        is_member = False
        while words[end] and (depth or words[end] in ("[", ".") or words[end - 1] == "."):
            is_member |= words[end] == "." and not depth
            depth += (words[end] == "[") - (words[end] == "]")
            end += 1
        writes |= bool(_ASSIGNMENT.fullmatch(words[end])) or words[end : end + 3] == [">", ">", "="]
        reads |= words[end] != "=" or is_member
    return Access(reads, writes)
