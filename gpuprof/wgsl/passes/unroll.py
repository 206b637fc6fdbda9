"""`#pragma unroll`. wgpu puts a counter in every loop, after which a driver may not unroll it, and an array that the
loop indexes then lives in memory and not in registers."""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np

from gpuprof.wgsl.preprocess.context import MAX_EXPANDED_CHARACTERS
from gpuprof.wgsl.preprocess.directives import UNROLL
from gpuprof.wgsl.semantics.arithmetic import OPERATORS
from gpuprof.wgsl.semantics.constants import Assuming, Constant, NotConstant
from gpuprof.wgsl.semantics.reflection import Reflection
from gpuprof.wgsl.semantics.types import I32, U32
from gpuprof.wgsl.syntax import tree
from gpuprof.wgsl.syntax.rewriting import Part, Rewrite
from gpuprof.wgsl.values import spell_as

MAX_TURNS = 1024

_FORM = "#pragma unroll needs a loop of the form `for (var i = FIRST; i < END; i++)`, over constants"


def unroll_loops(reflection: Reflection) -> Reflection:
    """A loop whose bounds use the counter of one round it waits for that one to be unrolled."""
    while UNROLL in reflection.module.source.text:
        unroller = _Unroller(reflection)
        for function in reflection.module.functions:
            unroller.visit(function.body, function, is_inside=False)
        if not unroller.rewrite:
            break
        reflection = reflection.after(unroller.rewrite)
    return reflection


class _Unroller:
    def __init__(self, reflection: Reflection) -> None:
        self.reflection = reflection
        self.module = reflection.module
        self.rewrite = Rewrite(self.module)
        self.growth = 0
        # The loops that are left for the next round.
        self.waiting = 0

    def visit(self, node: tree.Node, function: tree.Function, is_inside: bool) -> None:
        values = None
        if isinstance(node, tree.Item) and node.attribute(UNROLL):
            self.reflection.typer.type_body(function)
            try:
                values = self._turns(node)
            except NotConstant as reason:
                if not is_inside:
                    raise self.module.error(reason.problem.node, f"{_FORM}; {reason.problem.message}") from None
                self.waiting += 1
        before = self.growth
        waiting = self.waiting
        for child in tree.children(node):
            if isinstance(child, tree.Item | tree.Branch):
                self.visit(child, function, is_inside or values is not None)
        if values is not None:
            assert isinstance(node, tree.For)
            self.growth = before + len(values) * (node.end - node.start + self.growth - before)
            if self.growth > MAX_EXPANDED_CHARACTERS:
                raise self.module.error(
                    self._head(node), f"unrolled, this loop is over {MAX_EXPANDED_CHARACTERS // 2**20} MiB"
                )
            # wgpu folds a `let`, and then refuses a shift or an index that a test of the counter would have skipped.
            keyword = "var" if self.waiting == waiting and self._tests_counter(node) else "let"
            self._write_out(node, values, keyword)

    def _tests_counter(self, loop: tree.For) -> bool:
        """Whether an `if` in its body depends on the counter, and on no other local."""
        names = self.reflection.names
        for statement in tree.statements(loop.body):
            for branch in statement.branches if isinstance(statement, tree.If) else ():
                nodes = tree.walk(branch.condition) if branch.condition else ()
                if {names.locals[n] for n in nodes if isinstance(n, tree.Name) and n in names.locals} == {loop.first}:
                    return True
        return False

    def _head(self, node: tree.Item) -> tree.Node:
        """Its first word, after the line of the pragma."""
        word = re.compile(r"\w+|\S|$").search(self.module.source.text, node.attributes[-1].end)
        assert word
        return tree.Node(*word.span())

    def _write_out(self, loop: tree.For, values: list[str], keyword: str) -> None:
        assert isinstance(loop.first, tree.Variable)
        text = self.module.source.text
        at = self._head(loop).start
        indent = re.split(r"\S", text[text.rfind("\n", 0, at) + 1 : at + 1])[0]
        parts: list[Part] = []
        for value in values:
            parts += (f"\n{indent}{{ {keyword} {loop.first.name} = {value}; ", loop.body, " }")
        self.rewrite.replace(loop, *parts, blamed=at)

    def _turns(self, loop: tree.Item) -> list[str]:
        """The counter at each turn. Raises NotConstant."""
        match loop:
            case tree.For(
                first=tree.Variable(kind=tree.Kind.VAR, value=tree.Expression() as first) as counter,
                condition=tree.Expression() as condition,
                update=tree.Assignment(target=tree.Name() as target) | tree.Increment(target=tree.Name() as target),
            ) if self.reflection.names.target(target) is counter:
                pass
            case _:
                raise self.module.error(self._head(loop), _FORM)
        self._refuse_escapes(loop.body, counter)
        constants = self.reflection.typer.constants
        value = Assuming(constants, {}).value(first)
        type_ = self.reflection.type_of(counter)
        if type_ not in (I32, U32):
            raise self.module.error(counter, "the counter of an unrolled loop must be an i32 or a u32")
        values: list[str] = []
        while (known := Assuming(constants, {counter: value})).value(condition).all():
            if len(values) == MAX_TURNS:
                raise self.module.error(self._head(loop), f"this loop has over {MAX_TURNS} turns, too many to unroll")
            values.append(spell_as(int(value), str(type_)))
            value = self._next(loop.update, value, known)
        return values

    def _next(self, update: tree.Item | None, value: Constant, known: Assuming) -> Constant:
        assert isinstance(update, tree.Assignment | tree.Increment)
        amount = known.value(update.value) if isinstance(update, tree.Assignment) else np.ones_like(value)
        operator = update.operator[:-1]
        if amount.shape or amount.dtype.kind not in "iu" or (operator in ("/", "%") and not amount):
            raise self.module.error(update, _FORM)
        with np.errstate(all="ignore"):
            return np.asarray(OPERATORS[operator](value, amount) if operator else amount).astype(value.dtype)

    def _refuse_escapes(self, body: tree.Block, counter: tree.Variable) -> None:
        for jump in _jumps(body, takes_break=True):
            raise self.module.error(jump, "an unrolled loop cannot hold `break` or `continue`")
        for statement in tree.statements(body):
            target = statement.target if isinstance(statement, tree.Assignment | tree.Increment) else None
            if isinstance(target, tree.Name) and self.reflection.names.target(target) is counter:
                raise self.module.error(statement, "the body of an unrolled loop cannot change its counter")


def _jumps(node: tree.Node, takes_break: bool) -> Iterator[tree.Node]:
    """Those that leave the loop's body. In a `switch`, a `break` does not."""
    if isinstance(node, tree.Continue) or (isinstance(node, tree.Break) and takes_break):
        yield node
    elif isinstance(node, tree.Item | tree.Branch) and not isinstance(node, tree.For | tree.While | tree.Loop):
        for child in tree.children(node):
            yield from _jumps(child, takes_break and not isinstance(node, tree.Switch))
