"""Replacing a library's methods, so that only the program's own calls are seen."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

Undo = Callable[[], None]


class _Thread(threading.local):
    is_inside = False


_thread = _Thread()


@contextmanager
def unseen() -> Iterator[None]:
    """The calls of the hooks themselves, and those that the library makes on its own behalf."""
    was_inside = _thread.is_inside
    _thread.is_inside = True
    try:
        yield
    finally:
        _thread.is_inside = was_inside


def patch(owner: type, name: str, replacement: Callable[..., Any], *, always: bool = False) -> Undo:
    """`replacement` gets the object, the library's own method bound to it, and the arguments.

    Unless `always`, it hears no call that is made within another's.
    """
    original = getattr(owner, name, None)
    if original is None:
        return lambda: None
    was_own = name in vars(owner)

    @functools.wraps(original)
    def method(self: Any, *args: Any, **keywords: Any) -> Any:
        if always:
            return replacement(self, original.__get__(self), *args, **keywords)
        if _thread.is_inside:
            return original(self, *args, **keywords)
        _thread.is_inside = True
        try:
            return replacement(self, original.__get__(self), *args, **keywords)
        finally:
            _thread.is_inside = False

    setattr(owner, name, method)
    return lambda: setattr(owner, name, original) if was_own else delattr(owner, name)


def when_resolved(promise: Any, then: Callable[[Any], object]) -> Any:
    """`then` gets the value before the program does. The promise's own `then` would need an event loop."""
    handler = promise._handler

    def handle(raw: Any) -> Any:
        value = handler(raw) if handler else raw
        with unseen():
            then(value)
        return value

    promise._handler = handle
    return promise
