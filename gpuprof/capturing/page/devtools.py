"""A Chrome that is driven through the DevTools protocol, over pipes. No port is opened, and it ends when they close."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import queue
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

from gpuprof.devices.browser.chrome import browser_environment, visiting_command
from gpuprof.engine.processes import Supervised

Message = dict[str, Any]

_READ_BYTES = 2**20
# While the disk is slower than the page, the rest wait in the browser.
_MESSAGES_AHEAD = 64


class Closed(Exception):
    """The browser has gone."""


class DevTools:
    """Replies and events are handled one at a time, on the thread that calls `handle_next`."""

    def __init__(self, visible: bool, offline: bool, on_event: Callable[[str, str, Message], None]) -> None:
        self._on_event = on_event
        self._numbers = itertools.count(1)
        self._waiting: dict[int, Callable[[Message], object]] = {}
        self._messages: queue.Queue[bytes | None] = queue.Queue(_MESSAGES_AHEAD)
        self._is_closed = False
        with contextlib.ExitStack() as stack:
            profile = Path(stack.enter_context(tempfile.TemporaryDirectory("", "gpuprof-", ignore_cleanup_errors=True)))
            self._log = stack.enter_context(tempfile.TemporaryFile())
            command = visiting_command(profile, visible, offline)
            self._commands, replies, browser = _start(command, profile, self._log)
            stack.callback(browser.end)
            self._resources = stack.pop_all()
        threading.Thread(target=self._read, args=(replies,), daemon=True).start()

    def send(self, session: str, method: str, then: Callable[[Message], object] | None = None, **params: Any) -> None:
        """`then` gets the result, or else {"error": ...}."""
        number = next(self._numbers)
        message = {"id": number, "method": method, "params": params}
        if session:
            message["sessionId"] = session
        if then:
            self._waiting[number] = then
        with contextlib.suppress(OSError):  # The reader is about to say that it has gone.
            self._commands.write(json.dumps(message).encode() + b"\0")
            self._commands.flush()

    def handle_next(self, timeout_s: float) -> None:
        try:
            data = self._messages.get(timeout=timeout_s)
        except queue.Empty:
            return
        if data is None:
            self._messages.put(None)
            raise Closed
        message = json.loads(data.decode(errors="replace"))
        if "method" in message:
            self._on_event(message.get("sessionId", ""), message["method"], message.get("params", {}))
        elif then := self._waiting.pop(message.get("id"), None):
            then(message.get("result", message))

    def last_words(self) -> str:
        self._log.seek(0)
        return " ".join(self._log.read(2**16).decode(errors="replace").strip().splitlines()[-2:])

    def close(self) -> None:
        self._is_closed = True
        with contextlib.suppress(OSError):
            self._commands.close()
        self._resources.close()

    def _read(self, replies: IO[bytes]) -> None:
        parts: list[bytes] = []
        with replies, contextlib.suppress(OSError):
            while data := replies.read(_READ_BYTES):
                *ends, rest = data.split(b"\0")
                for end in ends:
                    self._put(b"".join([*parts, end]))
                    parts = []
                parts.append(rest)
        self._put(None)

    def _put(self, message: bytes | None) -> None:
        while not self._is_closed:
            with contextlib.suppress(queue.Full):
                return self._messages.put(message, timeout=0.1)
        return None


def _start(command: list[str], profile: Path, log: IO[bytes]) -> tuple[IO[bytes], IO[bytes], Supervised]:
    """Returns the pipe to the browser, and the one from it."""
    its_input, commands = os.pipe()
    replies, its_output = os.pipe()
    command = [*command, "--remote-debugging-pipe", "about:blank"]
    options: dict[str, Any] = {"stderr": log, "env": browser_environment(profile)}
    if sys.platform == "win32":
        import msvcrt

        handles = [msvcrt.get_osfhandle(number) for number in (its_input, its_output)]
        for handle in handles:
            os.set_handle_inheritable(handle, True)
        command.append(f"--remote-debugging-io-pipes={handles[0]},{handles[1]}")
        options["startupinfo"] = subprocess.STARTUPINFO(lpAttributeList={"handle_list": handles})
    else:
        # Chrome wants them as descriptors 3 and 4.
        command = ["/bin/sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null', "sh", *command]
        options |= {"stdin": its_input, "stdout": its_output}
    browser = Supervised(command, **options)
    os.close(its_input)
    os.close(its_output)
    return os.fdopen(commands, "wb"), os.fdopen(replies, "rb", buffering=0), browser
