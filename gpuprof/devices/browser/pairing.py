"""The address at which a browser of the user's own becomes the adapter."""

from __future__ import annotations

import secrets
import socket
from dataclasses import dataclass
from functools import cache

# In a worker's environment.
SETTING = "GPUPROF_PAIRING"


@dataclass(frozen=True)
class Pairing:
    port: int
    token: str

    @staticmethod
    def of(text: str) -> Pairing:
        port, token = text.split()
        return Pairing(int(port), token)

    def __str__(self) -> str:
        return f"{self.port} {self.token}"

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}/{self.token}/"


@cache
def pairing() -> Pairing:
    """One for the life of the process, so that a tab finds the worker that replaces its own."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return Pairing(probe.getsockname()[1], secrets.token_urlsafe(24))


def describe_pairing() -> str:
    port = pairing().port
    return (
        f"Open this address in a browser, and keep its tab in sight: {pairing().url}\n"
        f"For an Android phone, first run: adb reverse tcp:{port} tcp:{port}"
    )
