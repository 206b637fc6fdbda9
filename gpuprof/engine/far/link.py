"""The desk's side of a station: it gives orders, and lends what they need."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from gpuprof.engine.far import messages
from gpuprof.engine.far.connection import Connection, Outgoing, malformed
from gpuprof.engine.far.lender import Lender, cache_bytes
from gpuprof.engine.supervisor import Caller, Stopped
from gpuprof.errors import Diagnostic, Error, printable
from gpuprof.files import reason
from gpuprof.plan.case import Case
from gpuprof.plan.places import Place
from gpuprof.wgsl.semantics.layout import Data
from gpuprof.worker import callbacks
from gpuprof.worker.messages import Answer, Failure
from gpuprof.worker.sent_case import SentCase
from gpuprof.worker.wire import Frame, as_bytes, to_body

# After Stop, how long a station may take to report what it had finished.
STOP_GRACE_S = 3.0

OnTold = Callable[[messages.Told], None]


class Link:
    def __init__(self, place: Place) -> None:
        self.place = place
        self.lender = Lender()
        self._connection: Connection | None = None
        self._has_begun = False
        # The numbers of the script's functions that this job's cases name.
        self._functions: set[int] = set()

    @property
    def is_open(self) -> bool:
        return bool(self._connection and self._connection.is_open)

    def refresh(self) -> None:
        """Between jobs."""
        if not self.is_open:
            self.close()
        self._has_begun = False
        self._functions = set()
        self.lender.forget_job()

    def dial(self) -> Connection:
        if not self._connection or not self._connection.is_open:
            self.close()
            self._connection = Connection(self.place)
        return self._connection

    def connect(self, caller: Caller) -> Connection:
        connection = self._connection if self._connection and not self._connection.is_ready else self.dial()
        try:
            connection.await_greeting(caller)
        except Error:  # After a Stop the login goes on, for the next job.
            self.close()
            raise
        return connection

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None
        self._has_begun = False
        self.lender.forget_answers()

    def sent(self, cases: list[Case]) -> list[SentCase]:
        """Their files may now be lent. The editor's other files stay here."""
        self.lender.allow_cases(cases)
        found = []
        for case in map(SentCase.of, cases):
            self._functions.update(function.number for function in case.given_functions.values())
            unsaved = tuple(item for item in case.kernel.unsaved if self._may_send(Path(item[0])))
            found.append(msgspec.structs.replace(case, kernel=msgspec.structs.replace(case.kernel, unsaved=unsaved)))
        return found

    def _may_send(self, path: Path) -> bool:
        # A script's texts have names, and no folder.
        return not path.is_absolute() or self.lender.permits(path)

    def notify(self, message: messages.KeepWarm) -> None:
        if self._connection and self._connection.is_ready:
            self._connection.send([_inline(message)])

    def order(self, caller: Caller, order: messages.Order, answer_type: Any, on_told: OnTold | None = None) -> Any:
        """`on_told` raises ValueError for an event that cannot be true."""
        if caller.stopped:
            raise Stopped
        connection = self.connect(caller)
        if not self._has_begun:
            connection.send([_inline(messages.Begin(cache_bytes()))])
            self._has_begun = True
        connection.send([_inline(messages.Foretold(self.lender.foretell())), self._by_hash(order)])
        try:
            frame, last = self._attend(caller, connection, on_told)
            if isinstance(last, Answer):
                return self._decode(frame, answer_type, last.value)
        except BaseException:
            self.close()
            raise
        raise last.as_error() if isinstance(last, Failure) else Stopped

    def _attend(
        self, caller: Caller, connection: Connection, on_told: OnTold | None
    ) -> tuple[Frame, Answer | Failure | messages.WasStopped]:
        stopped_at = None
        while True:
            if caller.stopped and stopped_at is None:
                stopped_at = time.monotonic()
                connection.send([_inline(messages.Stop())])
            if stopped_at is not None and time.monotonic() - stopped_at > STOP_GRACE_S:
                raise Stopped
            if not (frame := connection.receive()):
                continue
            reply = self._decode(frame, messages.FromStation)
            if isinstance(reply, Answer | Failure | messages.WasStopped):
                return frame, reply
            try:
                self._take(caller, connection, reply, on_told)
            except (ValueError, LookupError, TypeError, ArithmeticError) as error:
                raise malformed(self.place, error) from None

    def _decode(self, frame: Frame, type_: Any, part: Any = msgspec.UNSET) -> Any:
        try:
            return frame.decode(type_, part)
        except Exception as error:  # Whatever the bytes provoke.
            raise malformed(self.place, error) from None

    def _take(self, caller: Caller, connection: Connection, reply: Any, on_told: OnTold | None) -> None:
        match reply:
            case messages.Told(printed=printed) if printed:
                caller.on_print(printable(printed.text), printed.to_stderr)
            case messages.Told() if on_told:
                on_told(reply)
            case messages.Told(advanced=advanced) if advanced and 0 <= advanced.share <= 1:
                caller.on_progress(advanced.share)
            case messages.WantsFacts():
                connection.send([_inline(messages.Given(reply.number, list(map(self.lender.answer, reply.wants))))])
                for text in self.lender.refusals():
                    caller.on_print(f"{Diagnostic(f'{self.place.host}: {text}', None, 'warning')}\n", True)
            case messages.WantsData():
                connection.send(_in_pieces(reply.number, self.lender.pieces(reply.key), caller))
            case messages.WantsResult():
                if reply.question.number not in self._functions:
                    raise ValueError("a call of a function that this kernel does not have")
                returned = caller.on_errand(partial(callbacks.answer, reply.question))
                connection.send([_inline(messages.Given(reply.number, returned=returned))])

    def _by_hash(self, order: messages.Order) -> Outgoing:
        """Its arrays and long texts are only named, and the station asks for those that it lacks."""
        keys: dict[int | str, str] = {}

        def array_key(array: Data) -> str:
            return keys.get(id(array)) or keys.setdefault(id(array), self.lender.lend(array))

        def shortened(item: Any) -> Any:
            if isinstance(item, str) and len(item) > messages.LONG_TEXT:
                if item not in keys:
                    keys[item] = self.lender.lend(np.frombuffer(item.encode(errors="surrogatepass"), np.uint8))
                return {messages.TEXT_MARK: keys[item]}
            if isinstance(item, dict):
                return {name: shortened(value) for name, value in item.items()}
            return list(map(shortened, item)) if isinstance(item, list | tuple) else item

        return shortened(to_body(order, array_key)), {}


def _inline(message: msgspec.Struct) -> Outgoing:
    blobs: dict[str, Data] = {}

    def key_of(array: Data) -> str:
        blobs[key := str(len(blobs))] = as_bytes(array)
        return key

    return to_body(message, key_of), blobs


def _in_pieces(number: int, pieces: Iterator[bytes], caller: Caller) -> Iterator[Outgoing]:
    try:
        for piece in pieces:
            if caller.stopped:
                raise Error("stopped")
            yield _inline(messages.Given(number, piece=np.frombuffer(piece, np.uint8)))
        yield _inline(messages.Given(number))
    except (OSError, Error) as error:
        yield _inline(messages.Given(number, error=f"cannot send {getattr(error, 'filename', '')}: {reason(error)}"))
