"""Makes text parse that does not yet. Whatever it keeps stays at its line and column."""

from __future__ import annotations

import re

from gpuprof.errors import Error
from gpuprof.wgsl.preprocess.scanning import code_of
from gpuprof.wgsl.source import File, Source
from gpuprof.wgsl.syntax.lexer import NAME, Token, split

DIRECTIVE = re.compile(
    r"^[^\S\n]*#[^\S\n]*(?:import\b(?:[^\n{]|\{[^;#@()]*\})*"
    r"|(?P<name>(?:el)?if(?:n?def)?|else|endif|include|define\w*|undef|error|pragma)\b(?:\\\n|[^\n])*)",
    re.MULTILINE,
)
_PLACEHOLDER = re.compile(rf"\{{\{{[^{{}};:\n]+\}}\}}|[$#]\{{[^{{}}\n]*\}}|#+{NAME}#*|(?<!::)\{{{NAME}\}}")
_OPENER = {")": "(", "]": "[", "}": "{"}
# At the start of a line, one of these ends a function whose braces are still open.
_TOP_LEVEL = re.compile(r"(?:fn|struct|alias|override)\b|@\s*(?:compute|group|workgroup_size)\b|var\s*<(?!\s*function)")


def blank(text: str) -> str:
    return re.sub(r"[^\n]", " ", text)


def uncommented(text: str) -> str:
    """A comment that is never closed runs to the end."""
    try:
        return code_of(Source.of("", text))
    except Error as error:
        at = error.diagnostic.location
        assert at
        start = File("", text).line_starts[at.line - 1] + at.column - 1
        return code_of(Source.of("", text[:start])) + blank(text[start:])


def without_directives(code: str) -> str:
    return DIRECTIVE.sub(lambda match: blank(match[0]), code)


def flattened(text: str) -> str:
    """The code of every branch at once. A name that nothing declares stands in for each placeholder."""
    return _PLACEHOLDER.sub(lambda match: "_" * len(match[0]), without_directives(uncommented(text)))


def balanced(text: str) -> str:
    """Without its comments and its stray brackets, and with each open brace closed."""
    code = uncommented(text)
    # By offset: what replaces the one character there.
    changes: dict[int, str] = {}
    opened: list[Token] = []
    for_heads: set[int] = set()
    last = Token("", 0)

    def drop_open_brackets() -> None:
        while opened and opened[-1].text != "{":
            changes[opened.pop().start] = " "

    def close_braces() -> None:
        drop_open_brackets()
        if opened:
            end = last.end - 1
            changes[end] = changes.get(end, code[end]) + "}" * len(opened)
            opened.clear()

    for token in split(flattened(text)):
        if code[token.start - 1 : token.start] == "\n" and _TOP_LEVEL.match(code, token.start):
            close_braces()
        ends_statement = token.text == ";" and not (opened and opened[-1].start in for_heads)
        if ends_statement or token.text in ("{", "}"):
            drop_open_brackets()
        if token.text in _OPENER.values():
            opened.append(token)
            if last.text == "for":
                for_heads.add(token.start)
        elif token.text in _OPENER and opened and opened[-1].text == _OPENER[token.text]:
            opened.pop()
        elif token.text in _OPENER:
            changes[token.start] = " "
        last = token
    close_braces()
    return "".join(changes.get(offset, character) for offset, character in enumerate(code)) if changes else code
