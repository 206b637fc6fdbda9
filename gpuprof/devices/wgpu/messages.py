"""wgpu's compiler errors, in WGSL's terms and at the user's own line."""

from __future__ import annotations

import re

from gpuprof.errors import Diagnostic, Location
from gpuprof.wgsl.source import Source

_POSITION = re.compile(r"┌─ \w*:(\d+):(\d+)")
_HEADLINE = re.compile(r"(?:parsing|validation) error: (.*)")
_MARKED = re.compile(r"^ *(\d+) │(.*)\n *│([ │]*)(\^+)(.*)", re.MULTILINE)
_LABEL = re.compile(r"^\s*│[ │^\-╭╰─]*(\w.*)$", re.MULTILINE)
_NOTE = re.compile(r"^\s*= (?:note: )?(.*)$", re.MULTILINE)
_KINDS = {"Uint": "u", "Sint": "i", "Float": "f"}
_SIZES = {"Bi": "2", "Tri": "3", "Quad": "4"}
_OPERATORS = {
    "Add": "+", "Subtract": "-", "Multiply": "*", "Divide": "/", "Modulo": "%", "Equal": "==", "NotEqual": "!=",
    "Less": "<", "LessEqual": "<=", "Greater": ">", "GreaterEqual": ">=", "And": "&", "InclusiveOr": "|",
    "ExclusiveOr": "^", "LogicalAnd": "&&", "LogicalOr": "||", "ShiftLeft": "<<", "ShiftRight": ">>",
    "Negate": "-", "LogicalNot": "!", "BitwiseNot": "~",
}  # fmt: skip
_HANDLE = r"(?:Some\()?(?:Handle\()?\[\d+\]\)*"


def compiler_error(message: str, source: Source, fallback: Location) -> Diagnostic:
    position = _POSITION.search(message)
    if not position:
        lines = [line.strip() for line in message.splitlines() if line.strip()]
        details = [line for line in lines if not line.startswith(("Validation Error", "Caused by", "In wgpu"))]
        return Diagnostic(plain(": ".join(details or lines)), fallback)
    line, column = int(position[1]), int(position[2])
    marks = re.search(r"\^+", message[position.end() :].split("\n", 3)[-1])
    at = source.locate_line(line, column, len(marks[0]) if marks else 1)
    if "validation error" in message:
        at = _innermost(message, source) or at
    headline = match[1] if (match := _HEADLINE.search(message)) else ""
    if unknown := re.match(r"no definition in scope for identifier: `(\w+)`", headline):
        return Diagnostic(f"`{unknown[1]}` is not declared, and wgpu does not know it", at)
    if re.match(r"expected `;`", headline):
        at = _end_of_statement(source, line, column) or at
    labels = [label for label in _LABEL.findall(message) if "naga::" not in label and label not in headline]
    notes = _NOTE.findall(message)
    if "parsing error" in message:
        parts = [headline, *labels, *notes]
    else:
        parts = [note for note in notes if not note.endswith(" is invalid")] or notes or [headline]
    return Diagnostic(plain("; ".join(dict.fromkeys(parts))), at)


def _innermost(message: str, source: Source) -> Location | None:
    """The stated position may be a whole function's. The excerpt then marks the expression as well."""
    for match in reversed(list(_MARKED.finditer(message))):
        shown = match[2]
        start = len(match[3])
        length = len(match[4])
        marked = shown[start : start + length]
        lines = source.text.split("\n")
        # The excerpt expands tabs and has a margin, so the marked text is looked up in the real line.
        places = [m.start() for m in re.finditer(re.escape(marked), lines[int(match[1]) - 1])] if marked else []
        if places and "naga::ir::Function" not in match[5]:
            return source.locate_line(
                int(match[1]), 1 + places[min(shown.count(marked, 0, start), len(places) - 1)], length
            )
    return None


def _end_of_statement(source: Source, line: int, column: int) -> Location | None:
    """A missing semicolon is noticed at the next token, often a line below the mistake."""
    lines = source.text.split("\n")
    if lines[line - 1][: column - 1].strip():
        return None
    for number in range(line - 1, 0, -1):
        if code := lines[number - 1].split("//")[0].rstrip():
            return source.locate_line(number, len(code))
    return None


def plain(text: str) -> str:
    """Replace the compiler's names for its own data structures with WGSL."""
    text = re.sub(r"Scalar \{ kind: (\w+), width: (\d) \}", _scalar, text)
    text = re.sub(r"Scalar\((\w+)\)", r"\1", text)
    text = re.sub(r"Vector \{ size: (\w+), scalar: (\w+) \}", lambda m: f"vec{_SIZES.get(m[1])}<{m[2]}>", text)
    text = re.sub(
        r"Matrix \{ columns: (\w+), rows: (\w+), scalar: (\w+) \}",
        lambda m: f"mat{_SIZES.get(m[1])}x{_SIZES.get(m[2])}<{m[3]}>",
        text,
    )
    text = re.sub(r"Atomic\((\w+)\)", r"atomic<\1>", text)
    text = re.sub(r"(Value)?Pointer \{[^{}]*(\{[^{}]*\}[^{}]*)?\}", "a pointer", text)
    text = re.sub(r"\b(Array|Struct) \{.*\}", lambda m: m[1].lower(), text)
    text = re.sub(r"Operation (\w+) can't work with", lambda m: f"`{_OPERATORS.get(m[1], m[1])}` cannot take", text)
    text = re.sub(rf"{_HANDLE} \(of type ([^()]*)\)", r"\1", text)
    text = re.sub(r"Capability Capabilities\((\w+)\)|Capabilities\((\w+)\)", lambda m: f"feature {m[1] or m[2]}", text)
    text = re.sub(rf"\b(by|for|of|to|from|into|in) {_HANDLE}(?= |;|$)", r"\1 this", text)
    text = re.sub(rf" ?{_HANDLE}", "", text).replace("naga::ir::", "")
    return text[:1].lower() + text[1:] if text[1:2].islower() else text


def _scalar(match: re.Match[str]) -> str:
    if match[1] in _KINDS:
        return f"{_KINDS[match[1]]}{int(match[2]) * 8}"
    return "bool" if match[1] == "Bool" else match[1]
