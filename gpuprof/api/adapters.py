"""Adapters, and the browser that can stand as one."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence

from gpuprof.devices.browser import chrome
from gpuprof.devices.choice import BROWSER, PAIR, SIMULATOR
from gpuprof.plan.places import Place
from gpuprof.report.adapter import Adapter, Implementation
from gpuprof.report.text import describe_adapter

__all__ = [
    "BROWSER",
    "SIMULATOR",
    "Adapter",
    "Implementation",
    "browser_path",
    "choice_of",
    "choose_browser",
    "describe_adapter",
    "describe_choices",
    "short_names",
    "suggest_browser",
]


def choice_of(number: int) -> str:
    """The text that chooses an adapter of the list. The first is the default, and so needs none."""
    return str(number) if number else ""


def describe_choices(choices: Sequence[str], listed: Sequence[Adapter]) -> str:
    """For a status bar. `listed` holds this machine's adapters."""
    own = [listed[int(choice or 0)] for choice in choices if listed and (choice or "0").isdecimal()]
    # Several whole descriptions would widen the window.
    names = short_names(own) if len(choices) > 1 else [adapter.description for adapter in own]
    software = [name for name, adapter in zip(names, own, strict=True) if adapter.software]
    parts = [name for name in names if name not in software]
    if software:
        parts.append(", ".join(software) + ": software, so times say little about a GPU")
    parts += [words for choice, words in _OTHERS.items() if choice in choices]
    parts += dict.fromkeys(f"On {host}, through ssh" for choice in choices if (host := Place.of(choice).host))
    return "; ".join(parts) or "No adapter"


_OTHERS = {BROWSER: "Browser", PAIR: "A paired browser", SIMULATOR: "Simulator: it checks, and has no times"}


def short_names(adapters: Sequence[Adapter]) -> list[str]:
    """For each adapter, the fewest words that tell it from the others."""
    count = len({adapter.description for adapter in adapters})
    for name in _NAMINGS:
        names = [name(adapter) for adapter in adapters]
        if len(set(names)) == count:
            return names
    return [adapter.description for adapter in adapters]


_NAMINGS: tuple[Callable[[Adapter], str], ...] = (
    lambda adapter: adapter.host,
    lambda adapter: adapter.title,
    lambda adapter: f"{adapter.host} {adapter.backend}".strip(),
)


def browser_path() -> str | None:
    """The browser that a run would start, if there is one."""
    return chrome.find_browser()


def choose_browser(path: str) -> None:
    os.environ[chrome.SETTING] = path


def suggest_browser(path: str) -> None:
    """Use this browser, unless the environment names one."""
    os.environ.setdefault(chrome.SETTING, path)
