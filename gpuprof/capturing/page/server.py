"""Serves a local page's own folder on loopback, and nothing else."""

from __future__ import annotations

import os
import threading
from functools import partial
from http import HTTPStatus
from http.server import SimpleHTTPRequestHandler
from pathlib import Path
from typing import Any, BinaryIO, ClassVar

from gpuprof.devices.browser.server import LoopbackServer


class FolderServer(LoopbackServer):
    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        super().__init__(partial(_Handler, directory=str(self.folder)))
        # What the page asked for, and was refused though it exists.
        self.withheld: dict[str, None] = {}
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class _Handler(SimpleHTTPRequestHandler):
    server: FolderServer
    # Windows may have other types registered for these, and a browser insists.
    extensions_map: ClassVar[dict[str, str]] = {  # type: ignore[misc]
        ".js": "text/javascript",
        ".mjs": "text/javascript",
        ".wasm": "application/wasm",
        ".html": "text/html",
        ".htm": "text/html",
    }

    def send_head(self) -> BinaryIO | None:
        # Another site's name may be made to resolve to this address.
        is_ours = self.headers.get("Host") in [
            f"{host}:{self.server.server_port}" for host in ("127.0.0.1", "localhost")
        ]
        if not (is_ours and self._is_public()):
            self.send_error(HTTPStatus.NOT_FOUND)
            return None
        return super().send_head()

    def _is_public(self) -> bool:
        """Not if a link leads out of the folder, nor if it is hidden, as .git and .env are."""
        folder = self.server.folder
        asked = Path(self.translate_path(self.path))
        if not os.path.exists(asked):  # noqa: PTH110  (never raises)
            return False
        served = asked / "index.html" if asked.is_dir() else asked
        name = asked.relative_to(folder)
        if not served.is_file():
            return False
        if served.resolve().is_relative_to(folder) and not any(part.startswith(".") for part in name.parts):
            return True
        self.server.withheld[name.as_posix()] = None
        return False

    def log_message(self, format: str, *args: Any) -> None:
        """The page's console tells of what it missed."""
