"""Adapters, and the browser that can stand as one."""

from __future__ import annotations

import os

from gpuprof.devices.browser import chrome
from gpuprof.devices.choice import BROWSER
from gpuprof.report.records import Adapter
from gpuprof.report.text import describe_adapter

__all__ = ["BROWSER", "Adapter", "browser_path", "choose_browser", "describe_adapter", "suggest_browser"]


def browser_path() -> str | None:
    """The browser that a run would start, if there is one."""
    return chrome.find_browser()


def choose_browser(path: str) -> None:
    os.environ[chrome.SETTING] = path


def suggest_browser(path: str) -> None:
    """Use this browser, unless the environment names one."""
    os.environ.setdefault(chrome.SETTING, path)
