"""Showing several mistakes at once: each of them once, and not so many that the first is lost from sight."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from gpuprof.errors import Diagnostic, Error, printable

# At three lines each, about two screens. The later ones are often echoes of the first.
MOST_SHOWN = 30


def capped(diagnostics: Iterable[Diagnostic], most: int = MOST_SHOWN) -> list[Diagnostic]:
    """In their order, and then a count of any that are left out. Warnings are left out before errors are."""
    distinct = list(dict.fromkeys(diagnostics))
    ranked = sorted(distinct, key=lambda diagnostic: diagnostic.severity != "error")
    if not (hidden := ranked[most:]):
        return distinct
    shown = set(ranked[:most])
    count = Diagnostic(f"and {len(hidden):,} more, not shown", None, hidden[0].severity)
    return [*(diagnostic for diagnostic in distinct if diagnostic in shown), count]


@contextmanager
def noting_every_mistake(quoting: bool = False) -> Iterator[None]:
    """An error's text is its first mistake, so a traceback would not show the others."""
    try:
        yield
    except Error as error:
        if quoting and error.diagnostic.quotation:
            error.add_note(error.diagnostic.quotation)
        for diagnostic in capped(error.diagnostics)[1:]:
            error.add_note(printable(diagnostic.summary))
        raise
