"""The format strings of Python, Rust and C++. Their fields become `${...}` placeholders."""

from __future__ import annotations

import re
from itertools import count

from gpuprof.wgsl.source import Edit, Source
from gpuprof.wgsl.syntax.lexer import NAME

_BRACES = re.compile(r"\{\{|\}\}|\{(?P<field>[^{}\n;]*)\}|[{}]")
_DOUBLED_BLOCK = re.compile(r"\{\{(?![^{};:\n]*\}\})")
_SIMPLE_FIELD = re.compile(r"(?P<name>[\w.\[\]]*)(?:![rsa])?(?::\S*)?")
_CONVERSION = re.compile(r"![rsa](?=:|$)|:\?$")
_PERCENT = re.compile(rf"%(?:%|(?:\((?P<name>{NAME})\))?(?P<spec>[0-9.]*[sdirfgexX]))")


def is_format_string(code: str, *, numbered: bool) -> bool:
    """Whether its blocks' braces are all doubled. Fields may lack names only if `numbered`, as `{}` is a block too."""
    if not _DOUBLED_BLOCK.search(code):
        return False
    for match in _BRACES.finditer(code):
        if match[0] in ("{{", "}}"):
            continue
        field = None if match["field"] is None else _SIMPLE_FIELD.fullmatch(match["field"])
        if field is None or not (numbered or field["name"][:1].isidentifier()):
            return False
    return True


def read_format_string(source: Source, code: str) -> Source:
    """`code` is the source's text, perhaps with its comments blanked."""
    positions = count()
    edits: list[Edit] = []
    for match in _BRACES.finditer(code):
        if match[0] in ("{{", "}}"):
            edits.append(Edit(match.start() + 1, match.end(), ""))
        elif match["field"] is not None:
            field = match["field"]
            if field[:1] in ("", ":", "!"):
                field = f"{next(positions)}{field}"
            if field[0].isdigit():
                field = f"arg{field}"
            edits.append(Edit(*match.span(), as_placeholder(field)))
    return source.edit(edits)


def read_percent_string(source: Source) -> Source:
    """The left side of Python's `%`."""
    positions = count()
    edits: list[Edit] = []
    for match in _PERCENT.finditer(source.text):
        if match[0] == "%%":
            edits.append(Edit(match.start() + 1, match.end(), ""))
            continue
        name = match["name"] or f"arg{next(positions)}"
        spec = "" if match["spec"][-1] in "sr" else ":" + match["spec"].replace("i", "d")
        edits.append(Edit(*match.span(), as_placeholder(name + spec)))
    return source.edit(edits)


def as_placeholder(expression: str) -> str:
    """On one line and with no inner braces, so that its end is plain to see."""
    flat = " ".join(expression.replace("{", "(").replace("}", ")").split())
    return "${" + _CONVERSION.sub("", flat) + "}"
