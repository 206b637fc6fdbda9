"""A browser that the user opens, as the worker's device."""

from __future__ import annotations

import os
import sys
import threading
import time
from collections.abc import Callable
from functools import cache
from typing import Any

from gpuprof.devices.browser import pairing
from gpuprof.devices.browser.device import BrowserDevice
from gpuprof.devices.browser.scripts import read_part, remote_script
from gpuprof.devices.browser.server import Server
from gpuprof.devices.interface import Progress
from gpuprof.errors import DeviceError, printable
from gpuprof.files import reason

# A page that is awake speaks every second, unless its own code is running.
ASLEEP_S = 15.0
# For the worker that this one replaces to let go of the port.
PORT_WAIT_S = 5.0


class PairingServer(Server):
    """It serves the first tab that joins, and no other."""

    def __init__(self, address: pairing.Pairing) -> None:
        self.page = read_part("paired.html").encode()
        self.joined = threading.Event()
        self.heard_at = 0.0
        self.device: PairedBrowser | None = None
        self._tab = ""
        self._lock = threading.Lock()
        super().__init__(address.port, address.token)

    def script(self) -> str:
        return remote_script(read_part("paired.js"))

    def admits(self, tab: str) -> bool:
        if not tab or tab != self._tab:
            return False
        self.heard_at = time.monotonic()
        return True

    def hear(self, name: str, tab: str, content: Any) -> bool:
        if name == "unfit" and not self.joined.is_set():
            print(
                f"{printable(str(content)[:200], one_line=True)}; its page says what to do. Still waiting.",
                file=sys.stderr,
            )
            return True
        with self._lock:
            if name == "join" and tab and not self._tab:
                self._tab = tab
                self.joined.set()
        return self.admits(tab)

    def call(self, message: list[Any], trouble: Callable[[], str], progress: Progress | None = None) -> Any:
        # A hidden tab's timers may run once a minute, so only its silence in mid-call counts.
        self.heard_at = time.monotonic()
        return super().call(message, trouble, progress)


class PairedBrowser(BrowserDevice):
    server: PairingServer

    def _trouble(self) -> str:
        if time.monotonic() - self.server.heard_at < ASLEEP_S:
            return ""
        return (
            f"the paired tab has been silent for {ASLEEP_S:g} s, as when it sleeps; keep it in sight, and its screen on"
        )

    def close(self) -> None:
        """It is the user's to close."""


@cache
def _server() -> PairingServer:
    address = pairing.Pairing.of(os.environ[pairing.SETTING])
    deadline = time.monotonic() + PORT_WAIT_S
    while True:
        try:
            return PairingServer(address)
        except OSError as error:
            if time.monotonic() > deadline:
                raise DeviceError(
                    f"cannot listen on port {address.port}: {reason(error)}; start gpuprof again"
                ) from None
            time.sleep(0.1)


def await_browser(wait_s: float) -> PairedBrowser | None:
    """Raises DeviceError if a tab was paired, and has gone."""
    server = _server()
    if server.device:
        server.device.call("ping")
    elif server.joined.wait(wait_s):
        server.device = PairedBrowser(server)
    return server.device
