"""Declarations and statements. A compiler has the last word, so what cannot be followed becomes `Unread`."""

from __future__ import annotations

from collections.abc import Callable

from gpuprof.wgsl.source import Source
from gpuprof.wgsl.syntax import tree
from gpuprof.wgsl.syntax.expressions import ExpressionParser, Stuck
from gpuprof.wgsl.syntax.lexer import ASSIGNMENTS, CLOSE, OPEN, is_name
from gpuprof.wgsl.syntax.words import KEYWORDS

_Attributes = tuple[tree.Attribute, ...]
_Reader = Callable[[int, _Attributes], tree.Item]

_VARIABLES = frozenset(kind.value for kind in tree.Kind)
_DECLARES = _VARIABLES | {"fn", "struct", "alias"}
# After a mistake, reading starts again at one of these.
_STARTS_ITEM = _DECLARES | {"@", "if", "for", "while", "loop", "switch", "return", "const_assert"}


def parse(source: Source) -> tree.Module:
    """Raises Error only for brackets or comments that are not closed, and for text past a limit."""
    parser = _Parser(source)
    items = parser.items(parser.declaration)
    return tree.Module(source, items, tuple(parser.problems))


class _Parser(ExpressionParser):
    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self.problems: list[tree.Problem] = []

    def items(self, read: _Reader) -> tuple[tree.Item, ...]:
        """Up to a closing brace, or the end of the text."""
        found: list[tree.Item] = []
        while self.next not in ("}", ""):
            if self.take(";"):
                continue
            start = self.here
            first = self.index
            attributes: _Attributes = ()
            try:
                attributes = self._attributes()
                first = self.index
                found.append(read(start, attributes))
            except Stuck as stuck:
                self.problems.append(stuck.problem)
                found.append(self._unread(start, attributes, first))
        return tuple(found)

    def _unread(self, start: int, attributes: _Attributes, first: int) -> tree.Unread:
        self._skip_item(first)
        if self.index == first:  # Attributes, and then nothing.
            return tree.Unread(start, self.done, attributes, "", start, "", ())
        at = first + 1
        if self.texts[at] == OPEN:
            at = self.tokens.skip(at)
        declares = self.texts[first] in _DECLARES and at < self.index and is_name(self.texts[at])
        mentions = tuple(
            tree.Name(self.starts[i], self.tokens.end(i), self.texts[i], self.tokens.end(i), ())
            for i in range(first, self.index)
            if is_name(self.texts[i]) and self.texts[i] not in KEYWORDS and self.texts[i - 1] not in (".", "@")
            if not (declares and i == at)
        )
        text = self.tokens.source.text[self.starts[first] : self.done]
        if not declares:
            return tree.Unread(start, self.done, attributes, "", start, text, mentions)
        return tree.Unread(start, self.done, attributes, self.texts[at], self.starts[at], text, mentions)

    def _skip_item(self, first: int) -> None:
        failed = self.index
        self.index = first
        while self.next not in ("}", ""):
            text = self.next
            self.index = self.tokens.skip(self.index)
            if text == ";" or (text == "{" and self.next != "else"):
                return
            if self.index >= failed and self.next in _STARTS_ITEM and self._is_on_new_line() and text != "else":
                return

    def _is_on_new_line(self) -> bool:
        return "\n" in self.tokens.source.text[self.done : self.here]

    def _end_with(self, separator: str) -> int:
        """One that is missing at the end of a line is noted, and reading goes on."""
        if not self.take(separator):
            if self.next not in ("}", "") and not self._is_on_new_line():
                raise self.stuck(f"`{separator}`")
            self.problems.append(
                tree.Problem(tree.Node(self.done - 1, self.done), f"expected `{separator}` after this")
            )
        return self.done

    def _attributes(self) -> _Attributes:
        found = []
        while self.texts[self.index] == "@":
            start = self.here
            self.index += 1
            name = self.next
            if not is_name(name):
                raise self.stuck("an attribute's name")
            self.index += 1
            arguments = self.listed(")") if name != "else" and self.take("(") else ()
            found.append(tree.Attribute(start, self.done, name, arguments))
        return tuple(found)

    def declaration(self, start: int, attributes: _Attributes) -> tree.Item:
        keyword = self.next
        if keyword == "{":
            return self._braces(start, attributes, self.declaration)
        if keyword in _VARIABLES or keyword == "const_assert":
            return self.statement(start, attributes)
        if self.take("fn"):
            return self._function(start, attributes)
        if self.take("struct"):
            at = self.here
            name = self.word()
            self.expect("{")
            members = self._members("}")
            return tree.Struct(start, self.done, attributes, name, at, members)
        if self.take("alias"):
            at = self.here
            name = self.word()
            self.expect("=")
            type_ = self.name("a type")
            return tree.Alias(start, self._end_with(";"), attributes, name, at, type_)
        if self.take("diagnostic"):
            self.expect("(")
            words = self.listed(")")
            return tree.Directive(start, self._end_with(";"), attributes, keyword, words)
        if self.take("enable") or self.take("requires"):
            names = [self.name("an extension's name")]
            while self.take(",") and self.next != ";":
                names.append(self.name("an extension's name"))
            return tree.Directive(start, self._end_with(";"), attributes, keyword, tuple(names))
        if self.take("import"):
            return self._import(start, attributes)
        raise self.stuck("a declaration, such as `fn`, `var`, `const` or `struct`")

    def _import(self, start: int, attributes: _Attributes) -> tree.Import:
        first = self.index
        while self.next in ("::", "{", "*") or (is_name(self.next) and self.next not in KEYWORDS):
            self.index = self.tokens.skip(self.index)
        text = " ".join(self.texts[first : self.index])
        return tree.Import(start, self._end_with(";"), attributes, text)

    def _function(self, start: int, attributes: _Attributes) -> tree.Function:
        at = self.here
        name = self.word()
        opener = self.here
        self.expect("(")
        parameters = self._members(")")
        result_attributes: _Attributes = ()
        result = None
        if self.take("->"):
            result_attributes = self._attributes()
            result = self.name("a type")
        body = self._block()
        return tree.Function(start, body.end, attributes, name, at, opener, parameters, result_attributes, result, body)

    def _members(self, closer: str) -> tuple[tree.Member, ...]:
        members = []
        while not self.take(closer):
            start = self.here
            attributes = self._attributes()
            at = self.here
            name = self.word()
            self.expect(":")
            type_ = self.name("a type")
            end = type_.end if self.next == closer else self._end_with(",")
            members.append(tree.Member(start, end, attributes, name, at, type_))
        return tuple(members)

    def _block(self) -> tree.Block:
        return self._braces(self.here, self._attributes(), self.statement)

    def _braces(self, start: int, attributes: _Attributes, read: _Reader) -> tree.Block:
        brace = self.here
        self.expect("{")
        items = self.items(read)
        self.expect("}")
        return tree.Block(start, self.done, attributes, brace, items)

    def statement(self, start: int, attributes: _Attributes) -> tree.Item:
        if self.next == "{":
            return self._braces(start, attributes, self.statement)
        if self.take("if"):
            return self._if(start, attributes)
        if self.take("for"):
            return self._for(start, attributes)
        if self.take("switch"):
            return self._switch(start, attributes)
        if self.take("while"):
            condition = self.expression()
            body = self._block()
            return tree.While(start, body.end, attributes, condition, body)
        if self.take("loop"):
            body = self._block()
            return tree.Loop(start, body.end, attributes, body)
        if self.take("continuing"):
            body = self._block()
            return tree.Continuing(start, body.end, attributes, body)
        statement = self._jump(start, attributes) or self._simple(start, attributes)
        statement.end = self._end_with(";")
        return statement

    def _jump(self, start: int, attributes: _Attributes) -> tree.Item | None:
        if self.take("return"):
            value = None if self.next in (";", "}") else self.expression()
            return tree.Return(start, self.done, attributes, value)
        if self.take("break"):
            condition = self.expression() if self.take("if") else None
            return tree.Break(start, self.done, attributes, condition)
        if self.take("continue"):
            return tree.Continue(start, self.done, attributes)
        if self.take("discard"):
            return tree.Discard(start, self.done, attributes)
        return None

    def _simple(self, start: int, attributes: _Attributes) -> tree.Item:
        """A statement that a `for` may have in its head, without its `;`."""
        if self.next in _VARIABLES:
            return self._variable(start, attributes)
        if self.take("const_assert"):
            condition = self.expression()
            return tree.Assertion(start, condition.end, attributes, condition)
        if self.take("_"):
            self.expect("=")
            value = self.expression()
            return tree.Assignment(start, value.end, attributes, None, "=", value)
        if self.next in KEYWORDS or not (is_name(self.next) or self.next in ("(", "*", "&")):
            raise self.stuck("a statement")
        target = self.unary()
        operator = self.next
        if operator in ASSIGNMENTS:
            self.index += 1
            value = self.expression()
            return tree.Assignment(start, value.end, attributes, target, operator, value)
        if self.take("++") or self.take("--"):
            return tree.Increment(start, self.done, attributes, target, operator)
        if isinstance(target, tree.Call):
            return tree.CallStatement(start, target.end, attributes, target)
        raise self.stuck("an assignment or a call")

    def _variable(self, start: int, attributes: _Attributes) -> tree.Variable:
        kind = tree.Kind(self.next)
        self.index += 1
        template = self.listed(CLOSE) if kind is tree.Kind.VAR and self.take(OPEN) else ()
        at = self.here
        name = self.word()
        type_ = self.name("a type") if self.take(":") else None
        value = self.expression() if self.take("=") else None
        if not value and kind in (tree.Kind.LET, tree.Kind.CONST):
            raise self.stuck("`=`")
        if not value and not type_:
            raise self.stuck("`:` or `=`")
        return tree.Variable(start, self.done, attributes, name, at, kind, template, type_, value)

    def _if(self, start: int, attributes: _Attributes) -> tree.If:
        branches = []
        has_condition = True
        while True:
            first = self.here
            condition = self.expression() if has_condition else None
            body = self._block()
            branches.append(tree.Branch(first, body.end, condition, body))
            if not has_condition or not self.take("else"):
                return tree.If(start, body.end, attributes, tuple(branches))
            has_condition = self.take("if")

    def _for(self, start: int, attributes: _Attributes) -> tree.For:
        self.expect("(")
        first = None if self.next == ";" else self._simple(self.here, self._attributes())
        self.expect(";")
        condition = None if self.next == ";" else self.expression()
        self.expect(";")
        update = None if self.next == ")" else self._simple(self.here, self._attributes())
        self.expect(")")
        body = self._block()
        return tree.For(start, body.end, attributes, first, condition, update, body)

    def _switch(self, start: int, attributes: _Attributes) -> tree.Switch:
        subject = self.expression()
        body_attributes = self._attributes()
        self.expect("{")
        cases = []
        while not self.take("}"):
            cases.append(self._case(self.here, self._attributes()))
        return tree.Switch(start, self.done, attributes, subject, body_attributes, tuple(cases))

    def _case(self, start: int, attributes: _Attributes) -> tree.Case:
        selectors = []
        is_default = self.take("default")
        if not is_default:
            self.expect("case")
            while True:
                if self.take("default"):
                    is_default = True
                else:
                    selectors.append(self.expression())
                if not self.take(",") or self.next in (":", "{", "@"):
                    break
        self.take(":")
        body = self._block()
        return tree.Case(start, body.end, attributes, tuple(selectors), is_default, body)
