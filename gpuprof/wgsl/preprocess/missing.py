"""Values that nobody gave. Reading goes on without them, so that all are asked for at once."""

from __future__ import annotations

import re

from gpuprof.errors import Diagnostic, Error, Location
from gpuprof.wgsl.preprocess.conditions import Condition
from gpuprof.wgsl.source import Source
from gpuprof.wgsl.values import missing_value

_MARKER = "gpuprof_missing_"


class Unfilled(Error):
    """Values are missing, but the shape of the code is known. `source` has a word in place of each."""

    def __init__(self, error: Error, source: Source, originals: dict[str, str]) -> None:
        super().__init__(error.diagnostic.message, error.diagnostic.location, others=error.diagnostics[1:])
        self.source = source
        self.originals = originals


def is_stand_in(word: str) -> bool:
    return _MARKER in word


class Missing:
    def __init__(self) -> None:
        self._wanted: dict[str, Diagnostic] = {}
        self._needed: set[str] = set()

    def stand_in(self, name: str, spelled: str, at: Location) -> str:
        """A word to put in its place. The value is needed only if that word is kept to the end."""
        self._wanted.setdefault(name, Diagnostic(f"{spelled} has no value; {missing_value(name)}", at))
        return f"{_MARKER}{name}_{_MARKER}"

    def decide(self, condition: Condition, at: Location) -> bool | str:
        """Its outcome, or else one word that stands in for the values that it lacks."""
        if lacking := [name for name in condition.names if self.names_in(name)]:
            return "".join(lacking)
        outcome = condition.evaluate({})
        if isinstance(outcome, bool):
            return outcome
        if not outcome.wanted:
            raise Error(f"cannot evaluate this condition: {outcome.fault}", at)
        return "".join(self.stand_in(name, f'"{name}"', at) for name in outcome.wanted)

    def names_in(self, text: str) -> list[str]:
        return re.findall(rf"{_MARKER}(\S+?)_{_MARKER}", text) if self._wanted else []

    def need(self, text: str) -> None:
        """Every value that has a stand-in in this text."""
        self._needed.update(self.names_in(text))

    def check(self) -> None:
        if error := self._error(self._needed):
            raise error

    def error_for(self, text: str) -> Error | None:
        """For the stand-ins of this text alone, which leaves them unneeded."""
        return self._error(set(self.names_in(text)))

    def _error(self, names: set[str]) -> Error | None:
        found = [diagnostic for name, diagnostic in self._wanted.items() if name in names]
        return Error.of(found) if found else None
