"""The text that chooses an adapter may name another machine too, as in `dawn@server`."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from gpuprof.errors import Error

# Among adapters, the browser that the user opens.
PAIR = "pair"
# Among hosts, this machine.
LOCAL = "local"
# As ssh takes it: an alias, user@name or an ssh:// address. It must not read as an option.
_DESTINATION = re.compile(r"[\w\[][\w.@:/%+\[\]-]{0,254}")


@dataclass(frozen=True)
class Place:
    # As on that machine; empty for its best.
    adapter: str = ""
    # Empty for this machine.
    host: str = ""
    # Empty for `python3`.
    python: str = ""

    @staticmethod
    def of(choice: str) -> Place:
        adapter, _, machine = choice.partition("@")
        host, _, python = machine.partition(" ")
        return Place(adapter, host, python)

    def __str__(self) -> str:
        return f"{self.adapter}@{self.host} {self.python}".rstrip() if self.host else self.adapter

    def choosing(self, adapter: str) -> str:
        """The text for another adapter of the same machine."""
        return str(replace(self, adapter=adapter))


def machine(host: object, python: object = "") -> Place:
    """From what the user gave."""
    if not isinstance(host, str) or not _DESTINATION.fullmatch(host):
        raise Error(f"a host is a destination for ssh, such as server or me@server, and not {host!r}")
    if not isinstance(python, str) or not python.isprintable() or python.startswith("-"):
        raise Error(f"a host's Python is the path of a program there, and not {python!r}")
    return Place() if host == LOCAL else Place("", host, python.strip())
