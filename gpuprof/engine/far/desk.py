"""The user's machine, as a station sees it: the source of files, and of a script's results."""

from __future__ import annotations

import contextlib
import itertools
import queue
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import msgspec

from gpuprof.engine.events import Advanced
from gpuprof.engine.far import messages
from gpuprof.engine.far.cache import Cache
from gpuprof.engine.far.messages import Fact, Given
from gpuprof.engine.supervisor import POLL_S, Stopped
from gpuprof.errors import Error
from gpuprof.files import reason
from gpuprof.report.text import format_bytes
from gpuprof.worker.borrowing import Brought, Sort, Want, mirrored
from gpuprof.worker.callbacks import Question, Returned

# A file is reported on each time that so much more has come.
REPORTED_BYTES = 2**23


class FarDesk:
    def __init__(self, send: Callable[[msgspec.Struct], None], is_stopped: Callable[[], bool]) -> None:
        self.cache = Cache()
        self.mirror = self.cache.mirror
        self._send = send
        self._is_stopped = is_stopped
        self._numbers = itertools.count(1)
        # The question that is open. Answers to any other come after a Stop, and are dropped.
        self._number = 0
        self._answers: queue.Queue[Given] = queue.Queue(16)
        self._facts: dict[Want, Fact] = {}

    def begin(self, cache_bytes: int) -> None:
        self.cache.most_bytes = cache_bytes
        self.cache.empty_mirror()
        self._facts = {}

    def learn(self, facts: list[Fact]) -> None:
        self._facts |= {fact.want: fact for fact in facts}

    def hear(self, given: Given) -> None:
        """On the thread that reads."""
        while given.number == self._number:
            with contextlib.suppress(queue.Full):
                self._answers.put(given, timeout=POLL_S)
                return

    def _asking(self, question: Callable[[int], msgspec.Struct]) -> Iterator[Given]:
        number = self._number = next(self._numbers)
        self._send(question(number))
        while not self._is_stopped():
            with contextlib.suppress(queue.Empty):
                if (given := self._answers.get(timeout=POLL_S)).number == number:
                    yield given
        self._number = 0
        raise Stopped

    def ask(self, question: Question) -> Returned:
        returned = next(self._asking(lambda number: messages.WantsResult(number, question))).returned
        assert returned
        return returned

    def bring(self, wants: list[Want]) -> Brought:
        if unknown := [want for want in wants if want not in self._facts]:
            self.learn(next(self._asking(lambda number: messages.WantsFacts(number, unknown))).facts)
        facts = [self._facts[want] for want in wants]
        try:
            for fact in facts:
                self._place(fact)
        except Error as error:
            return Brought(error=str(error))
        return Brought(tuple(path for fact in facts for path in fact.paths))

    def _place(self, fact: Fact) -> None:
        if fact.error:
            raise Error(fact.error)
        is_working_folder = fact.want.sort is Sort.WORKING_FOLDER
        path = mirrored(self.mirror, "".join(fact.paths) if is_working_folder else fact.want.path)
        try:
            if fact.is_folder or is_working_folder:
                path.mkdir(parents=True, exist_ok=True)
            elif fact.key and not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                path.hardlink_to(self.content(fact.key, path.name))
        except OSError as error:
            raise Error(f"cannot keep {path.name} in the host's cache: {reason(error)}") from None

    def content(self, key: str, name: str = "data") -> Path:
        try:
            return self.cache.find(key) or self.cache.add(key, self._pieces(key, name))
        except OSError as error:
            raise Error(f"cannot keep {name} in the host's cache: {reason(error)}") from None
        finally:
            self._number = 0

    def _pieces(self, key: str, name: str) -> Iterator[bytes]:
        done = 0
        for given in self._asking(lambda number: messages.WantsData(number, key)):
            if given.error:
                raise Error(given.error)
            if given.piece is None:
                return
            done += given.piece.size
            if done > self.cache.most_bytes:
                raise Error(f"{name} is larger than the host's cache of {format_bytes(self.cache.most_bytes)}")
            if done % REPORTED_BYTES < given.piece.size:
                self._send(messages.Told(advanced=Advanced(f"Sending {name}: {format_bytes(done)}", 0.0)))
            yield given.piece.tobytes()

    def lengthened(self, item: Any, texts: dict[str, str]) -> Any:
        """A message's body, with the long texts that it names."""
        if isinstance(item, list):
            return [self.lengthened(each, texts) for each in item]
        if not isinstance(item, dict):
            return item
        if list(item) != [messages.TEXT_MARK]:
            return {name: self.lengthened(value, texts) for name, value in item.items()}
        if (key := item[messages.TEXT_MARK]) not in texts:
            texts[key] = self.content(key, "a text").read_bytes().decode(errors="surrogatepass")
        return texts[key]


class NamedArrays(dict[str, bytes]):
    """The data of the arrays that an order names."""

    def __init__(self, desk: FarDesk) -> None:
        super().__init__()
        self._desk = desk

    def __missing__(self, key: str) -> bytes:
        return self.setdefault(key, self._desk.content(key, "an array").read_bytes())
