"""Processes that cannot outlive gpuprof, and nor can any that they start."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from typing import Any

# In a group of its own, it does not hear the terminal's Ctrl+C, and can be killed with its children.
OWN_GROUP: dict[str, Any] = {
    "start_new_session": True,
    "creationflags": getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
}


class Supervised:
    def __init__(self, command: Sequence[str], **options: Any) -> None:
        self.process: subprocess.Popen[bytes] = subprocess.Popen(command, **(OWN_GROUP | options))
        self._undertaker = _start_undertaker(self.process)

    def interrupt(self) -> None:
        """As Ctrl+C would."""
        with contextlib.suppress(OSError):
            if sys.platform == "win32":
                self.process.send_signal(signal.CTRL_BREAK_EVENT)
            else:
                os.killpg(self.process.pid, signal.SIGINT)

    def kill(self) -> None:
        with contextlib.suppress(OSError):
            if sys.platform == "win32":
                command = ["taskkill", "/F", "/T", "/PID", str(self.process.pid)]
                subprocess.run(command, capture_output=True, check=False)
            else:
                os.killpg(self.process.pid, signal.SIGKILL)

    def end_rest(self) -> None:
        """Kill whatever is left of its group."""
        if self._undertaker:
            self._undertaker.communicate(b"\n")

    def end(self) -> None:
        if self.process.poll() is None:
            self.kill()
        self.end_rest()
        self.process.wait()


def _start_undertaker(process: subprocess.Popen[bytes]) -> subprocess.Popen[bytes] | None:
    """It kills the process and all that it started, when told to or when this one dies, however it does.

    The process cannot be left to do it, as a user's code may hold its interpreter's lock.
    """
    if sys.platform == "win32":
        return None
    command = ["/bin/sh", "-c", 'read -r _; kill -s KILL -- "-$1"', "sh", str(process.pid)]
    hidden = subprocess.DEVNULL
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=hidden, stderr=hidden, start_new_session=True)
