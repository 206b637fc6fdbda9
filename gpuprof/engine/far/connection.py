"""One ssh process: its greeting, its messages each way, and its end."""

from __future__ import annotations

import contextlib
import io
import os
import queue
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterable
from typing import IO, Any

from gpuprof.engine.far import messages, ssh
from gpuprof.engine.far.greeting import GREETING, VERSION
from gpuprof.engine.far.heard import Heard
from gpuprof.engine.processes import Supervised
from gpuprof.engine.supervisor import LOG_TAIL_BYTES, POLL_S, START_DEADLINE_S, Caller, Stopped
from gpuprof.errors import DeviceError, Diagnostic, printable
from gpuprof.plan.places import Place
from gpuprof.wgsl.semantics.layout import Data
from gpuprof.worker.wire import Frame, Receiver, write_frame

GREETING_S = 30.0
# Of what a login script prints.
MOST_PREAMBLE_BYTES = 2**16
MOST_TEXT_BYTES = 2**28
MOST_ARRAY_BYTES = 2**33
# Past this, the station waits for the desk.
MOST_WAITING_FRAMES = 8

# A body, and its arrays.
Outgoing = tuple[Any, dict[str, Data]]
_PULSE = {"type": "Pulse"}


class LinkLost(DeviceError):
    """The link dropped, or the station ended."""


def malformed(place: Place, why: object) -> DeviceError:
    return DeviceError(
        f"{place.host} sent what gpuprof cannot accept ({printable(str(why)[: ssh.MOST_QUOTED], one_line=True)}); "
        "see that it has the same gpuprof, and that no login script leaves a program printing"
    )


class Connection:
    def __init__(self, place: Place) -> None:
        self.place = place
        # Of the machine, once it has greeted.
        self.identity = ""
        self.is_ready = False
        self._log = tempfile.TemporaryFile()  # noqa: SIM115  (it lives as long as the process)
        self._ssh = Supervised(
            ssh.command(place), stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._log, env=ssh.environment()
        )
        assert self._ssh.process.stdout
        self._heard = Heard(self._ssh.process.stdout.fileno())
        self._version = ""
        self._preamble = b""
        self._has_spoken = False
        self._greeted = threading.Event()
        self._closed = threading.Event()
        self._incoming: queue.Queue[Frame | Exception] = queue.Queue(MOST_WAITING_FRAMES)
        self._outgoing: queue.SimpleQueue[Iterable[Outgoing] | None] = queue.SimpleQueue()
        for work in (self._read, self._write):
            threading.Thread(target=work, daemon=True).start()

    @property
    def is_open(self) -> bool:
        return not self._closed.is_set() and self._ssh.process.poll() is None

    def await_greeting(self, caller: Caller) -> None:
        if self.is_ready:
            return
        deadline = time.monotonic() + GREETING_S
        while not self._greeted.wait(POLL_S):
            if caller.stopped:
                raise Stopped
            if time.monotonic() > deadline:
                raise ssh.no_greeting(self.place, GREETING_S, f"{self._log_tail()}\n{self._printed}")
        if len(self._preamble) > MOST_PREAMBLE_BYTES:
            raise DeviceError(ssh.login_prints(self.place, self._printed))
        if not self._version:
            raise ssh.failed_to_start(self.place, self._exit_code(), self._log_tail())
        if self._version != VERSION:
            raise ssh.other_version(self.place, f"gpuprof {printable(self._version)}")
        if self._printed.strip():
            caller.on_print(f"{Diagnostic(ssh.login_prints(self.place, self._printed), None, 'warning')}\n", True)
        self.is_ready = True

    @property
    def _printed(self) -> str:
        return self._preamble.decode(errors="replace")

    def send(self, frames: Iterable[Outgoing]) -> None:
        """It never waits. The frames may be made as they are written."""
        self._outgoing.put(frames)

    def receive(self) -> Frame | None:
        """Nothing, if the station stays silent for a moment."""
        try:
            item = self._incoming.get(timeout=POLL_S)
        except queue.Empty:
            allowed_s = messages.SILENCE_S if self._has_spoken else START_DEADLINE_S
            if self._heard.silent_s > allowed_s:
                raise LinkLost(f"the link to {self.place.host} was silent for {allowed_s:g} s") from None
            return None
        if isinstance(item, Frame):
            return item
        if not isinstance(item, EOFError | OSError):
            raise malformed(self.place, item)
        code = self._exit_code()
        why = ssh.quoted(self._log_tail()) or f"ssh ended with code {code}"
        if not self._has_spoken and code not in (255, None) and code > 0:
            raise DeviceError(f"gpuprof did not start on {self.place.host} ({why}); install it there again")
        raise LinkLost(f"the link to {self.place.host} dropped ({why})")

    def close(self) -> None:
        """The station ends, with all that it started, when its input does."""
        if not self._closed.is_set():
            self._closed.set()
            self._outgoing.put(None)
            self._ssh.end()
            self._log.close()

    def _exit_code(self) -> int | None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            return self._ssh.process.wait(2)
        return None

    def _log_tail(self) -> str:
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - LOG_TAIL_BYTES))
        return self._log.read().decode(errors="replace")

    def _read(self) -> None:
        assert self._ssh.process.stdout
        with self._ssh.process.stdout:
            stream = io.BufferedReader(self._heard)
            self._read_greeting(stream)
            receiver = Receiver(stream, MOST_TEXT_BYTES, MOST_ARRAY_BYTES)
            try:
                while self._version and not self._closed.is_set():
                    frame = receiver.receive()
                    self._has_spoken = True
                    if frame.body != _PULSE:
                        self._deliver(frame)
            except Exception as error:  # Whatever the bytes provoke, the job must hear of it.
                self._deliver(error)

    def _read_greeting(self, stream: IO[bytes]) -> None:
        while len(self._preamble) <= MOST_PREAMBLE_BYTES and (line := stream.readline(MOST_PREAMBLE_BYTES)):
            found = GREETING.search(line)
            self._preamble += line[: found.start()] if found else line
            if found:
                self._version = found[1].decode(errors="replace")
                self.identity = found[2].decode()
                break
        self._greeted.set()

    def _deliver(self, item: Frame | Exception) -> None:
        while not self._closed.is_set():
            with contextlib.suppress(queue.Full):
                self._incoming.put(item, timeout=POLL_S)
                return

    def _write(self) -> None:
        stream = self._ssh.process.stdin
        assert stream
        with contextlib.suppress(OSError), stream:  # If it has dropped, the reader is about to say so.
            # A login script might read what came before the greeting.
            self._greeted.wait()
            while True:
                try:
                    frames = self._outgoing.get(timeout=messages.PULSE_S)
                except queue.Empty:
                    frames = [(_PULSE, {})]
                if frames is None:
                    return
                for body, blobs in frames:
                    write_frame(stream, body, blobs)
