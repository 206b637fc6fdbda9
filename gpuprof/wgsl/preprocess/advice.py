"""How to supply what a source uses and does not declare."""

from __future__ import annotations

from enum import Enum, auto

from gpuprof.wgsl.preprocess.context import Context


class Role(Enum):
    """What a name's place in the code says that it must be."""

    VALUE = auto()
    TYPE = auto()
    # A function, or a type that is constructed.
    CALLED = auto()
    # Something that is indexed, assigned or has its members read, which no param can be.
    OBJECT = auto()


def how_to_declare(name: str, role: Role, context: Context) -> str | None:
    """The flag or the file that would declare a name, if one is known."""
    return None


def undeclared_message(name: str) -> str:
    return f"`{name}` is not declared; if the host supplies it, {missing_value(name)}"


def missing_value(name: str) -> str:
    return f"give it with --set {name}=VALUE, or under [params] in the manifest"
