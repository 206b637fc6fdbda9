"""Params that reach WGSL as overrides, as new values of constants, or as names that it never declares."""

from __future__ import annotations

from collections.abc import Mapping

from gpuprof.errors import Diagnostic, Error
from gpuprof.wgsl.preprocess.context import Context
from gpuprof.wgsl.semantics.expressions import BUILTIN_FUNCTIONS, is_predeclared
from gpuprof.wgsl.semantics.predeclared import INFERRED, TYPE_NAMES
from gpuprof.wgsl.semantics.reflection import Reflection
from gpuprof.wgsl.semantics.types import Unknown
from gpuprof.wgsl.source import Source
from gpuprof.wgsl.syntax import tree
from gpuprof.wgsl.syntax.expressions import parse_expression
from gpuprof.wgsl.syntax.rewriting import Rewrite
from gpuprof.wgsl.values import Value, spell, spell_as


def apply_params(reflection: Reflection, context: Context, originals: Mapping[str, str]) -> Reflection:
    """With its constants set, and with the value of each override that a param sets."""
    reflection = reflection.after(_supply(reflection, context))
    module = reflection.module
    rewrite = Rewrite(module)
    overrides: dict[str, Value] = {}
    taken: dict[str, tree.Declaration] = {}
    for declaration in module.named.values():
        name = _param_of(declaration, module, context, originals)
        if name is None:
            continue
        if (first := taken.setdefault(name, declaration)) is not declaration:
            at = module.locate(declaration)
            message = f'the param "{name}" sets this as well as the one at {module.locate(first).seen_from(at)}'
            context.warnings[Diagnostic(f"{message}; rename one if they are unrelated", at, "warning")] = None
        value = context.params[name]
        if isinstance(declaration, tree.Alias) and isinstance(value, str):
            rewrite.replace(declaration.type, value)
            context.note(name, "replaces the value of an alias")
        elif isinstance(declaration, tree.Variable):
            try:
                text = _spelled(value, declaration, reflection)
            except ValueError as error:
                raise module.error(declaration, f'param "{name}": {error}') from None
            if declaration.kind is tree.Kind.OVERRIDE:
                overrides[declaration.name] = int(value) if text.endswith(("u", ")")) else value
                context.note(name, "sets an override")
            elif declaration.value:
                rewrite.replace(declaration.value, text)
                context.note(name, "replaces the value of a const")
    return reflection.after(rewrite).with_overrides(overrides)


def _param_of(
    declaration: tree.Declaration, module: tree.Module, context: Context, originals: Mapping[str, str]
) -> str | None:
    is_constant = isinstance(declaration, tree.Variable) and declaration.kind in (tree.Kind.CONST, tree.Kind.OVERRIDE)
    if not is_constant and not isinstance(declaration, tree.Alias):
        return None
    number = declaration.attribute("id")
    names = [originals.get(declaration.name, declaration.name), *map(module.text, number.arguments if number else ())]
    name = next((name for name in names if name in context.params), None)
    # One that was supplied has its value already.
    return name if name is not None and module.locate(declaration).path in context.texts else None


def _spelled(value: Value, variable: tree.Variable, reflection: Reflection) -> str:
    """In the type that the old value gave the constant."""
    if variable.kind is tree.Kind.OVERRIDE and isinstance(value, str):
        raise ValueError(f'"{value}" is not a number')
    type_ = reflection.type_of(variable)
    if isinstance(type_, Unknown) and variable.type:
        type_ = reflection.typer.type_named(variable.type)
    return spell_as(value, str(type_))


def _supply(reflection: Reflection, context: Context) -> Rewrite:
    module = reflection.module
    callees = reflection.names.callees
    rewrite = Rewrite(module)
    uses: dict[str, list[tree.Name]] = {}
    for use in reflection.names.undeclared():
        if use.text in context.params:
            uses.setdefault(use.text, []).append(use)
    for name, found in uses.items():
        value = context.params[name]
        parsed = _parsed(value)
        called = [use for use in found if use in callees]
        if _is_type(parsed, module):
            rewrite.append(f"alias {name} = {value};")
            context.note(name, "is supplied as an alias")
        elif not called and _is_constant(parsed, module):
            rewrite.append(f"const {name} = {spell(value)};")
            context.note(name, "is supplied as a const")
        else:
            # A param called `step` or `length` must not hide the builtin function, and no number can be called.
            keeps_calls = name in BUILTIN_FUNCTIONS or not isinstance(value, str)
            for use in (use for use in found if not (keeps_calls and use in callees)):
                rewrite.rename(use, f"({value})" if isinstance(parsed, tree.Binary) else f" {spell(value)} ")
                context.note(name, "is written in place of its name")
    return rewrite


def _parsed(value: Value) -> tree.Expression | None:
    try:
        return parse_expression(Source.generated(spell(value)))
    except Error:
        return None


def _is_type(value: tree.Expression | None, module: tree.Module) -> bool:
    if not isinstance(value, tree.Name):
        return False
    if value.text in module.named:
        return isinstance(module.named[value.text], tree.Alias | tree.Struct)
    return value.text in TYPE_NAMES and (bool(value.template) or value.text not in INFERRED)


def _is_constant(value: tree.Expression | None, module: tree.Module) -> bool:
    if value is None or (isinstance(value, tree.Name) and value.text not in module.named):
        return False
    for node in tree.walk(value):
        if isinstance(node, tree.Name):
            target = module.named.get(node.text)
            is_const = isinstance(target, tree.Variable) and target.kind is tree.Kind.CONST
            if not (
                is_const or isinstance(target, tree.Alias | tree.Struct) or (not target and is_predeclared(node.text))
            ):
                return False
    return True
