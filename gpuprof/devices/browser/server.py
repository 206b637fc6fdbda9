"""The loopback server through which the worker calls its page. It serves nothing without its random token."""

from __future__ import annotations

import contextlib
import json
import queue
import secrets
import struct
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from socketserver import TCPServer
from typing import Any

from gpuprof.devices.browser.scripts import remote_script, to_json
from gpuprof.devices.interface import Progress
from gpuprof.errors import DeviceError

_PAGE = b'<!doctype html><meta charset="utf-8"><link rel="icon" href="data:,"><script src="script.js"></script>'
_TYPES = {".js": "text/javascript", ".mjs": "text/javascript", ".wasm": "application/wasm"}
POLL_S = 0.1


def _pack(value: Any) -> list[Any]:
    blobs: list[memoryview] = []
    size = 0

    def refer(blob: memoryview) -> Any:
        nonlocal size
        blobs.append(blob)
        size += len(blob)
        return {"$bytes": [size - len(blob), size]}

    head = to_json(value, refer).encode()
    return [struct.pack("<I", len(head)), head, *blobs]


def _unpack(data: bytes) -> Any:
    body = 4 + struct.unpack_from("<I", data)[0]
    return json.loads(
        data[4:body], object_hook=lambda o: data[body + o["$bytes"][0] : body + o["$bytes"][1]] if "$bytes" in o else o
    )


class LoopbackServer(ThreadingHTTPServer):
    def __init__(self, handler: Callable[..., BaseHTTPRequestHandler], port: int = 0) -> None:
        super().__init__(("127.0.0.1", port), handler)

    def server_bind(self) -> None:
        """HTTPServer's own looks the host's name up, which takes half a minute on some Macs."""
        TCPServer.server_bind(self)
        self.server_port = self.server_address[1]

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A connection that breaks is a browser that has gone, which whoever drives it reports."""


class Server(LoopbackServer):
    page = _PAGE

    def __init__(self, port: int = 0, token: str = "") -> None:
        super().__init__(_Handler, port)
        self.token = token or secrets.token_urlsafe(24)
        self.url = f"http://127.0.0.1:{self.server_port}/{self.token}/"
        # Further files of this run, by their path under the token.
        self.files: dict[str, Path] = {}
        self.calls: queue.SimpleQueue[list[Any]] = queue.SimpleQueue()
        self.answers: queue.SimpleQueue[tuple[str, Any]] = queue.SimpleQueue()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def script(self) -> str:
        return remote_script("serve();")

    def admits(self, tab: str) -> bool:
        return True

    def hear(self, name: str, tab: str, content: Any) -> bool:
        """A request that is no part of a call. Returns whether it is accepted."""
        return False

    def call(self, message: list[Any], trouble: Callable[[], str], progress: Progress | None = None) -> Any:
        """The supervisor keeps the deadline. `trouble` says what has become of the browser, if anything."""
        self.calls.put(_pack(message))
        while True:
            try:
                kind, content = self.answers.get(timeout=POLL_S)
            except queue.Empty:
                kind, content = "", None
            if kind == "next":
                return content
            if kind == "progress" and progress:
                progress(content)
            if what := trouble():
                raise DeviceError(f"the browser failed: {what}")
            if kind == "gone":
                raise DeviceError("the browser failed: its page crashed or was closed")


class _Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _name(self) -> str | None:
        _, token, name = [*self.path.split("/", 2), "", ""][:3]
        ours = self.headers.get("Host") in [f"{host}:{self.server.server_port}" for host in ("127.0.0.1", "localhost")]
        return name if ours and secrets.compare_digest(token.encode(), self.server.token.encode()) else None

    @property
    def _tab(self) -> str:
        return self.headers.get("X-Tab", "")

    def _send(self, parts: list[Any], kind: str = "application/octet-stream") -> None:
        self.send_response(200)
        headers = {
            "Content-Type": kind,
            "Content-Length": str(sum(map(len, parts))),
            "Cache-Control": "no-store",
            "Referrer-Policy": "no-referrer",
            # An isolated page has a finer clock.
            "Cross-Origin-Opener-Policy": "same-origin",
            "Cross-Origin-Embedder-Policy": "require-corp",
        }
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        for part in parts:
            self.wfile.write(part)

    def do_GET(self) -> None:
        name = self._name()
        if name == "":
            self._send([self.server.page], "text/html")
        elif name == "script.js":
            self._send([self.server.script().encode()], _TYPES[".js"])
        elif name == "alive" and self.server.admits(self._tab):
            with contextlib.suppress(OSError):
                self.rfile.read(1)
            self.server.answers.put(("gone", None))
        elif name in self.server.files:
            self._send([self.server.files[name].read_bytes()], _TYPES[Path(name).suffix])
        else:
            self.send_error(404)

    def do_POST(self) -> None:
        if (name := self._name()) is None:
            self.send_error(404)
            return
        content = _unpack(self.rfile.read(int(self.headers["Content-Length"])))
        is_of_a_call = name in ("next", "progress")
        if not (self.server.admits(self._tab) if is_of_a_call else self.server.hear(name, self._tab, content)):
            self.send_error(409)
            return
        if is_of_a_call and content is not None:
            self.server.answers.put((name, content))
        self._send(self.server.calls.get() if name == "next" else [])

    def log_message(self, format: str, *args: Any) -> None:
        """The path holds the token."""
