"""The half of the parser that reads expressions."""

from __future__ import annotations

from gpuprof.wgsl.source import Source
from gpuprof.wgsl.syntax import tree
from gpuprof.wgsl.syntax.lexer import CLOSE, OPEN, Tokens, is_name
from gpuprof.wgsl.syntax.words import KEYWORDS

# As in C. WGSL forbids some mixtures, such as `a & b | c`, and agrees on the rest.
_LEVELS = ("||", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ -", "* / %")
PRECEDENCE = {operator: level for level, row in enumerate(_LEVELS) for operator in row.split()}
_PREFIXES = frozenset("-!~*&")


class Stuck(Exception):
    """The parser cannot follow the text from here."""

    def __init__(self, problem: tree.Problem) -> None:
        self.problem = problem


def parse_expression(source: Source) -> tree.Expression:
    """The whole text as one expression. Raises Error if it is not."""
    parser = ExpressionParser(source)
    try:
        expression = parser.expression()
        if parser.next:
            raise parser.stuck("an operator")
    except Stuck as stuck:
        node, message = stuck.problem
        raise source.error(node.start, message, node.end - node.start) from None
    return expression


class ExpressionParser:
    def __init__(self, source: Source) -> None:
        self.tokens = Tokens(source)
        self.texts = self.tokens.texts
        self.starts = self.tokens.starts
        self.index = 0

    @property
    def next(self) -> str:
        return self.texts[self.index]

    @property
    def here(self) -> int:
        """Where the next token starts."""
        return self.starts[self.index]

    @property
    def done(self) -> int:
        """Where the last token ended."""
        return self.tokens.end(self.index - 1)

    def take(self, text: str) -> bool:
        if self.texts[self.index] != text:
            return False
        self.index += 1
        return True

    def expect(self, text: str) -> None:
        if not self.take(text):
            raise self.stuck(f"`{text.rstrip()}`")

    def stuck(self, wanted: str) -> Stuck:
        found = f"`{self.next.rstrip()}`" if self.next else "the end of the text"
        return Stuck(tree.Problem(tree.Node(self.here, self.tokens.end(self.index)), f"expected {wanted}, not {found}"))

    def word(self, wanted: str = "a name") -> str:
        text = self.texts[self.index]
        if text in KEYWORDS or not is_name(text):
            raise self.stuck(wanted)
        self.index += 1
        return text

    def expression(self) -> tree.Expression:
        """With stacks of its own, so that only brackets use up Python's."""
        operand = self.unary()
        waiting: list[tuple[tree.Expression, str]] = []
        while True:
            operator = self.texts[self.index]
            level = PRECEDENCE.get(operator, -1)
            while waiting and PRECEDENCE[waiting[-1][1]] >= level:
                left, earlier = waiting.pop()
                operand = tree.Binary(left.start, operand.end, left, earlier, operand)
            if level < 0:
                return operand
            self.index += 1
            waiting.append((operand, operator))
            operand = self.unary()

    def unary(self) -> tree.Expression:
        first = self.index
        while self.texts[self.index] in _PREFIXES:
            self.index += 1
        prefixes = range(first, self.index)
        value = self._primary()
        while (text := self.texts[self.index]) in ("[", "."):
            self.index += 1
            if text == "[":
                index = self.expression()
                self.expect("]")
                value = tree.Index(value.start, self.done, value, index)
            else:
                name = self.word("a member's name")
                value = tree.Field(value.start, self.done, value, name)
        for prefix in reversed(prefixes):
            value = tree.Unary(self.starts[prefix], value.end, self.texts[prefix], value)
        return value

    def _primary(self) -> tree.Expression:
        text = self.texts[self.index]
        start = self.starts[self.index]
        if text[:1].isdecimal() or text in ("true", "false") or (text[:1] == "." and len(text) > 1):
            self.index += 1
            return tree.Literal(start, start + len(text), text)
        if self.take("("):
            inner = self.expression()
            self.expect(")")
            return tree.Parenthesized(start, self.done, inner)
        name = self.name("a value")
        if not self.take("("):
            return name
        arguments = self.listed(")")
        return tree.Call(start, self.done, name, arguments)

    def name(self, wanted: str) -> tree.Name:
        start = self.starts[self.index]
        text = self.word(wanted)
        end = start + len(text)
        while self.take("::"):
            text += "::" + self.word()
            end = self.done
        if not self.take(OPEN):
            return tree.Name(start, end, text, end, ())
        if self.next == CLOSE:
            raise self.stuck("a type or a value")
        template = self.listed(CLOSE)
        return tree.Name(start, self.done, text, end, template)

    def listed(self, closer: str) -> tuple[tree.Expression, ...]:
        """The expressions after an opening bracket, through its partner."""
        found = []
        while not self.take(closer):
            found.append(self.expression())
            if not self.take(",") and self.next != closer:
                raise self.stuck(f"`,` or `{closer.rstrip()}`")
        return tuple(found)
