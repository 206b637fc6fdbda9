"""Params that reach WGSL as overrides, as new values of constants, or as constants that it never declares."""

from __future__ import annotations

import re
from collections.abc import Mapping

from gpuprof.errors import Error
from gpuprof.wgsl.declarations import Declaration, Module
from gpuprof.wgsl.preprocess.context import Context
from gpuprof.wgsl.semantics.reflection import Reflection
from gpuprof.wgsl.source import Edit
from gpuprof.wgsl.values import Value, spell, spell_as

_TYPE_NAME = re.compile(r"([fiu](16|32|64)|bool|(vec\d|mat\dx\d)[fhiu]|(vec\d|mat\dx\d|array|atomic)\s*<.*>)")


def apply_params(module: Module, context: Context, originals: Mapping[str, str]) -> tuple[Module, dict[str, Value]]:
    """The module with its constants set, and the value of each override that a param sets."""
    params = context.params
    module = module.edited([], "\n".join(_supply(module, context)))
    reflection = Reflection(module)
    edits: list[Edit] = []
    overrides: dict[str, Value] = {}
    for declaration in module.of_kind("const", "override", "alias"):
        names = [
            originals.get(declaration.name, declaration.name),
            module.text(declaration.attributes.get("id", range(0))),
        ]
        name = next((name for name in names if name in params), None)
        if name is None or module.locate(declaration.at).path not in context.texts:
            continue
        value = params[name]
        try:
            text = spell_as(value, _kind(reflection, declaration))
            if declaration.kind == "override" and isinstance(value, str):
                raise ValueError(f'"{value}" is not a number')
        except ValueError as error:
            raise Error(f'param "{name}": {error}', module.locate(declaration.at)) from None
        if declaration.kind == "override":
            overrides[declaration.name] = int(value) if text.endswith(("u", ")")) else value
            context.note(name, "sets an override")
        elif declaration.value and (declaration.kind == "const" or isinstance(value, str)):
            edits.append(module.replace(declaration.value, text))
            context.note(name, f"replaces the value of {'a const' if declaration.kind == 'const' else 'an alias'}")
    return module.edited(edits), overrides


def _kind(reflection: Reflection, declaration: Declaration) -> str:
    """The type that the old value gave the constant, which the new one must keep."""
    try:
        if declaration.type:
            return str(reflection.type(declaration.type))
        kind = reflection.evaluate(declaration.value).type
    except Error:
        return ""
    return {"int": "i32", "float": "f32"}.get(kind, kind) if declaration.kind == "override" else kind


def _supply(module: Module, context: Context) -> list[str]:
    tokens, lines = module.tokens, {}
    for index in (i for declaration in module.all for i in module.free_names(declaration)):
        name = tokens.texts[index]
        if name in context.params and name not in module.named:
            value = context.params[name]
            is_type = isinstance(value, str) and (value in module.named or _TYPE_NAME.fullmatch(value))
            # A param called `step` or `length` must not hide the builtin function.
            if is_type or tokens[index + 1].text != "(":
                lines[name] = f"{'alias' if is_type else 'const'} {name} = {spell(value)};"
                context.note(name, "is supplied as " + ("an alias" if is_type else "a const"))
    return list(lines.values())
