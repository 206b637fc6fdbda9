"""`#pragma unroll`. wgpu puts a counter in every loop, after which a driver may not unroll it, and an array that the
loop indexes then lives in memory and not in registers."""

from __future__ import annotations

import re
from collections.abc import Mapping

from gpuprof.errors import Error
from gpuprof.wgsl.declarations import Module
from gpuprof.wgsl.preprocess.context import MAX_EXPANDED_CHARACTERS
from gpuprof.wgsl.preprocess.directives import UNROLL
from gpuprof.wgsl.semantics.reflection import Reflection
from gpuprof.wgsl.source import Source
from gpuprof.wgsl.statements import parse_block
from gpuprof.wgsl.values import Value, spell_as

MAX_TURNS = 1024

_FORM = "#pragma unroll needs a loop of the form `for (var i = FIRST; i < END; i++)`, over module-level constants"


def unroll_loops(module: Module, overrides: Mapping[str, Value]) -> Module:
    if UNROLL not in module.source.text:
        return module
    return Module(_Unroller(module, overrides).expand(0, len(module.tokens), 0, len(module.source.text)))


class _Unroller:
    def __init__(self, module: Module, overrides: Mapping[str, Value]) -> None:
        self.module, self.tokens, self.reflection = module, module.tokens, Reflection(module, overrides)
        self.locals = {i for f in module.of_kind("fn") for i, local in module.body(f)[1].items() if local is not None}

    def expand(self, index: int, stop: int, done: int, end: int) -> Source:
        """The text from `done` to `end`, which holds the tokens from `index` to `stop`."""
        source, tokens, parts = self.module.source, self.tokens, []
        while index < stop:
            if tokens.texts[index] != "@" or tokens[index + 1].text != UNROLL:
                index += 1
                continue
            name, values, brace = self._header(index)
            close = tokens.closer[brace]
            body = self.expand(brace, close + 1, tokens[brace].start, tokens[close].end)
            if len(values) * len(body.text) > MAX_EXPANDED_CHARACTERS:
                raise tokens.error(index + 2, f"unrolled, this loop is over {MAX_EXPANDED_CHARACTERS // 2**20} MiB")
            at = tokens[index + 2].start
            indent = re.split(r"\S", source.text[source.text.rfind("\n", 0, at) + 1 : at + 1])[0]
            parts.append(source.slice(done, tokens[index].start))
            for value in values:
                parts += [source.stand_in(at, f"\n{indent}{{ let {name} = {value}; "), body, source.stand_in(at, " }")]
            index, done = close + 1, tokens[close].end
        return Source.join([*parts, source.slice(done, end)])

    def _header(self, mark: int) -> tuple[str, list[str], int]:
        tokens, opener = self.tokens, mark + 3
        if tokens.texts[mark + 2 : opener + 2] != ["for", "(", "var"]:
            raise tokens.error(mark + 2, _FORM)
        close, name = tokens.closer[opener], tokens[opener + 2].text
        first = tokens.find(opener + 1, close, ";")
        second = tokens.find(first + 1, close, ";")
        start, end = range(opener + 4, first), range(first + 3, second)
        shape = [tokens[opener + 3].text, *tokens.texts[first + 1 : first + 3], *tokens.texts[second + 1 : close + 2]]
        if shape != ["=", name, "<", name, "++", ")", "{"] or self.locals.intersection([*start, *end]):
            raise tokens.error(mark + 2, _FORM)
        for statement, in_loop in parse_block(tokens, close + 1).walk():
            if (
                not in_loop
                and statement.kind == "simple"
                and tokens[statement.heads[0].start].text in ("break", "continue")
            ):
                raise tokens.error(statement.heads[0].start, "an unrolled loop cannot hold `break` or `continue`")
        low, turns = self.reflection.integer(start), self.reflection.integer(end)
        if turns - low > MAX_TURNS:
            raise Error(f"this loop has over {MAX_TURNS} turns, too many to unroll", self.module.locate(mark + 2))
        kind = "u32" if self.reflection.evaluate(start).type == "u32" else "i32"
        return name, [spell_as(value, kind) for value in range(low, turns)], close + 1
