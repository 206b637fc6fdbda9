"""What can go wrong, and where."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

# A generated file can be one enormous line.
MAX_QUOTED_CHARACTERS = 200
MOST_CHOICES = 20

# What a terminal would obey, and the marks that reorder text. Tabs and line ends are dealt with apart.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str, *, one_line: bool = False) -> str:
    """With its control characters spelled out, as users' names and files may hold them."""
    if one_line:
        text = text.replace("\n", "\\n").replace("\t", "\\t")
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


@dataclass(frozen=True)
class Location:
    """A place in a user's file. Lines and columns count code points from 1; 0 means unknown."""

    path: str
    line: int = 0
    column: int = 0
    text: str = ""
    length: int = 1

    def __str__(self) -> str:
        return ":".join([self.path, *(str(n) for n in (self.line, self.column) if n)])

    def seen_from(self, other: Location) -> str:
        """As a message at the other place would name this one."""
        return f"line {self.line}" if self.path == other.path else f"{self.path}:{self.line}"


@dataclass(frozen=True)
class Diagnostic:
    message: str
    location: Location | None = None
    severity: Literal["error", "warning", "note"] = "error"

    @property
    def summary(self) -> str:
        return f"{self.location}: {self.message}" if self.location else self.message

    def __str__(self) -> str:
        place = printable(str(self.location or "gpuprof"), one_line=True)
        head = f"{place}: {self.severity}: {printable(self.message)}"
        return f"{head}\n{self.quotation}" if self.quotation else head

    @property
    def quotation(self) -> str:
        """Its source line, with the place marked."""
        at = self.location
        if not at or not at.text.strip():
            return ""
        quoted = printable(at.text[:MAX_QUOTED_CHARACTERS])
        if not at.column or at.column > MAX_QUOTED_CHARACTERS:
            return quoted
        indent = "".join(c if c == "\t" else " " for c in printable(at.text[: at.column - 1]))
        return f"{quoted}\n{indent}{'^' * min(at.length, MAX_QUOTED_CHARACTERS)}"


class Cause(StrEnum):
    """Why a case came out as it did, where code acts on the reason."""

    ADAPTER_LACKS = "adapter-lacks"
    NEEDS_DAWN = "needs-dawn"
    COMPILER_REFUSED = "compiler-refused"
    COMPILER_CRASHED = "compiler-crashed"
    DEVICE_LOST = "device-lost"
    WROTE_NOTHING = "wrote-nothing"
    WROTE_LITTLE = "wrote-little"
    # It fails by a fault alone: its outputs are right, or unchecked.
    FAULT = "fault"


class Error(Exception):
    """Bad input: a manifest, a data file, WGSL or an argument. Also the base of gpuprof's other errors."""

    exit_code = 2

    def __init__(
        self,
        message: str,
        location: Location | None = None,
        cause: Cause | None = None,
        others: Iterable[Diagnostic] = (),
    ) -> None:
        super().__init__(message, location)
        self.diagnostic = Diagnostic(message, location)
        # This one first, and then the other mistakes that were found with it.
        self.diagnostics = (self.diagnostic, *others)
        self.cause = cause

    @staticmethod
    def of(diagnostics: Sequence[Diagnostic], cause: Cause | None = None) -> Error:
        return Error(diagnostics[0].message, diagnostics[0].location, cause, diagnostics[1:])

    def __str__(self) -> str:
        return printable(self.diagnostic.summary)


class DeviceError(Error):
    """The device failed: there is no adapter, or the worker crashed or missed a deadline."""

    exit_code = 3


class KernelTimedOut(DeviceError):
    """The deadline passed while a kernel ran."""


class Unsupported(Error):
    """The case is valid, but this adapter or strategy cannot run it."""


class Untrusted(Error):
    """Generated code reported that a run went wrong, so the case fails."""


def nearest_name(name: str, choices: Iterable[str], least_likeness: float = 0.6) -> str | None:
    """The choice of which `name` looks like a misspelling."""
    names = list(dict.fromkeys(choices))
    nearest = [n for n in names if n.lower() == name.lower()] or difflib.get_close_matches(
        name, names, 1, least_likeness
    )
    return nearest[0] if nearest else None


def did_you_mean(name: str, choices: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest valid one, or else all of them."""
    names = list(dict.fromkeys(choices))
    if (nearest := nearest_name(name, names)) is not None:
        return f'; did you mean "{nearest}"?'
    rest = f" and {len(names) - MOST_CHOICES:,} more" if len(names) > MOST_CHOICES else ""
    return f"; choose from {', '.join(names[:MOST_CHOICES])}{rest}" if names else ""
