"""The marks that hosts fill in: `{{N}}`, `${N}`, `#{N}`, `#N`, `##N##` and `{N}`."""

from __future__ import annotations

import re
from pathlib import Path

from gpuprof.errors import Error, Location
from gpuprof.wgsl.preprocess.arithmetic import Formula
from gpuprof.wgsl.preprocess.context import Context
from gpuprof.wgsl.preprocess.hosts import divides_whole
from gpuprof.wgsl.preprocess.macros import Macros
from gpuprof.wgsl.preprocess.missing import Missing
from gpuprof.wgsl.source import Edit, Source
from gpuprof.wgsl.syntax.lexer import NAME
from gpuprof.wgsl.syntax.words import KEYWORDS
from gpuprof.wgsl.values import Value, spell

# A block that is not empty holds a `;` or a `:`, so none of these can be WGSL.
_ANYWHERE = (
    r"\{\{(?P<double>[ \t]*+[^\s{};:#][^{};:\n]*)\}\}|\$\{(?P<dollar>[ \t]*+[^\s{}][^{}\n]*)\}"
    rf"|#\{{[ \t]*(?P<braced>{NAME})[ \t]*\}}|(?<!#)#(?P<hash>{NAME})"
)
# In a macro, `a##b##c` pastes and `{b}` is a block.
_IN_DIRECTIVE = re.compile(_ANYWHERE)
_IN_CODE = re.compile(rf"##(?P<fenced>{NAME})##|{_ANYWHERE}|\{{(?P<single>{NAME})\}}")
_TEMPLATE_TAG = re.compile(r"\{%|\{\{[#/](?:each|if|unless|with)\b")
_FORMAT_SPEC = re.compile(r"(?P<value>[^?:]+):(?P<spec>[+#]?[0-9]{0,2}(?:\.[0-9]{1,2})?[defgxX]?)")
_LAST_TOKEN = re.compile(r"(\w+|::|\S)(\s*)$")
_BEFORE_BLOCK = frozenset([")", "]", "else", "loop", "continuing", "default"])
_CONDITIONAL = frozenset(["if", "ifdef", "ifndef", "elif", "else", "endif", "define", "include", "import"])


def refuse_templates(source: Source, code: str) -> None:
    if tag := _TEMPLATE_TAG.search(code):
        kind = "Jinja" if tag[0] == "{%" else "Handlebars"
        message = f"this is a {kind}-style template, which gpuprof does not run; render it first, and give the result"
        raise source.error(tag.start(), message, len(tag[0]))


class Placeholders:
    def __init__(self, context: Context, macros: Macros, missing: Missing) -> None:
        self.context = context
        self.macros = macros
        self.missing = missing
        # The param that stands for each expression that is not a name.
        self._names: dict[str, str] = {}
        self._taken: set[str] = set()

    def fill_directive(self, text: str, at: Location) -> str:
        return _IN_DIRECTIVE.sub(lambda match: self._value(match, at), text)

    def fill_code(self, source: Source, code: str) -> Source:
        matches = (match for match in _IN_CODE.finditer(code) if not self._is_wgsl(match))
        return source.edit(Edit(*m.span(), self._value(m, source.locate(m.start(), len(m[0])))) for m in matches)

    def _is_wgsl(self, match: re.Match[str]) -> bool:
        """Whether `{name}` is a list of imports, or a block that holds a macro or a slip."""
        name = match["single"]
        if name is None:
            return False
        before = _LAST_TOKEN.search(match.string[max(0, match.start() - 40) : match.start()])
        token, space = before.groups() if before else ("", "")
        if token in ("::", "import") or name in KEYWORDS or name in self.macros:
            return True
        if name in self.context.params:
            return False
        ends_expression = bool(space) and token[:1].isalnum() and token not in KEYWORDS
        return token in _BEFORE_BLOCK or ends_expression

    def _value(self, match: re.Match[str], at: Location) -> str:
        text = match[match.lastgroup or 0].strip()
        if match.lastgroup == "hash" and text in _CONDITIONAL:
            raise Error(f"#{text} must be the first thing on its line", at)
        formatted = _FORMAT_SPEC.fullmatch(text)
        value = self._evaluate(formatted["value"] if formatted else text, match[0], at)
        if value == "" and text not in self.context.params and match.lastgroup in ("hash", "braced"):
            return "true"  # As naga_oil reads a bare `#define`.
        if formatted is None or isinstance(value, str):
            filled = spell(value)
        else:
            try:
                # As Python's `%d`.
                filled = format(int(value) if formatted["spec"].endswith("d") else value, formatted["spec"])
            except ValueError as error:
                raise Error(f"cannot fill {match[0]} with {value}: {error}", at) from None
        self.context.spend(len(filled), at)
        return filled

    def _evaluate(self, text: str, spelled: str, at: Location) -> Value:
        if text.isidentifier():
            return self._input(text, spelled, at)
        formula = Formula(text)
        if formula.is_input:
            return self._input(formula.inputs[0], spelled, at)
        values = {part: self._input(part, f"`{part}` in {spelled}", at, spelled) for part in formula.inputs}
        stand_ins = [value for value in values.values() if self.missing.names_in(spell(value))]
        if stand_ins:
            return "".join(map(spell, stand_ins))
        try:
            result = formula.evaluate(
                {part: _number(part, value) for part, value in values.items()}, divides_whole(Path(at.path))
            )
        except (ArithmeticError, TypeError, ValueError) as error:
            raise Error(f"cannot evaluate {spelled}: {error}", at) from None
        # Only Python writes 64 / 2 as 32.0.
        return result if Path(at.path).suffix == ".py" or result != int(result) else int(result)

    def _input(self, text: str, subject: str, at: Location, placeholder: str = "") -> Value:
        name = text if text.isidentifier() else self._name_for(text)
        if name in self.context.params:
            self.context.note(name, f"fills {placeholder or subject}")
            return self.context.params[name]
        if name in self.macros:
            return self.macros.body(name)
        return self.missing.stand_in(name, subject, at)

    def _name_for(self, expression: str) -> str:
        """`this.size` is given as `this_size`."""
        if expression not in self._names:
            words = re.findall(r"\w+", expression)[:4]
            if len(words) < 2 or not words[0].isidentifier():
                words.insert(0, "value")
            name = "_".join(words)
            if name in self._taken:
                name += f"_{len(self._names) + 1}"
            self._names[expression] = name
            self._taken.add(name)
        return self._names[expression]


def _number(name: str, value: Value) -> float:
    if not isinstance(value, str):
        return value
    try:
        return int(value, 0) if re.fullmatch(r"-?\w+", value) else float(value)
    except ValueError:
        raise ValueError(f'{name} is "{value}", which is not a number') from None
