"""Opens a page with the hooks in it, clicks what it was asked to, and decides when it is done."""

from __future__ import annotations

import base64
import contextlib
import json
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from urllib.parse import quote

from gpuprof.capturing.options import Options, Page
from gpuprof.capturing.page.devtools import Closed, Message
from gpuprof.capturing.page.realms import BINDING, Realm, Realms
from gpuprof.capturing.page.server import FolderServer
from gpuprof.capturing.spool import Spool
from gpuprof.engine.supervisor import Caller
from gpuprof.errors import DeviceError, Error, printable
from gpuprof.report.captures import Ending

POLL_S = 0.05
START_S = 60.0
# With no --seconds: how long a page may compute, and how long it may do nothing, or anything, before it starts to.
COMPUTING_S = 30.0
SILENT_S = 15.0
STARTING_S = 300.0
# A page may still be fetching the script that will listen for the click.
SETTLE_S = 0.5
# For the hooks to hand over what they hold, since the last that they sent.
DRAIN_S = 5.0
LONGEST_DRAIN_S = 30.0
MAX_CONSOLE_CHARACTERS = 2**20

_SCRIPTS = ("objects.js", "timer.js", "snapshot.js", "commands.js")
_DRAIN = f"globalThis[Symbol.for({json.dumps(BINDING)})]?.()"


def hook_script(options: Options) -> str:
    config = json.dumps({"binding": BINDING, "epochMs": time.time() * 1e3, **options.for_hooks()})
    code = "\n".join(_read(name) for name in _SCRIPTS)
    return f'((config) => {{"use strict";\nif (Symbol.for(config.binding) in globalThis) return;\n{code}\n}})({config})'


def _read(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


@dataclass
class _Sender:
    """A realm that has hooks, and the data of the snapshot that it is sending."""

    number: int
    pieces: list[bytearray] = field(default_factory=list)
    size_bytes: int = 0


class Visit:
    def __init__(self, page: Page, options: Options, spool: Spool, caller: Caller) -> None:
        self.page = page
        self.options = options
        self.spool = spool
        self.caller = caller
        self.warnings: list[str] = []
        self._senders: dict[Realm, _Sender] = {}
        self._heard_at = time.monotonic()
        self._first_dispatch_at: float | None = None
        self._console_room = MAX_CONSOLE_CHARACTERS

    def run(self) -> Ending:
        with contextlib.ExitStack() as stack:
            url = self.page.url
            if file := self.page.file:
                server = stack.enter_context(contextlib.closing(FolderServer(file.parent)))
                stack.callback(self._note_withheld, server)
                url = f"http://127.0.0.1:{server.server_port}/{quote(file.name)}{url}"
            script = hook_script(self.options)
            self.realms = Realms(self.options, script, self._on_message, self._on_console)
            stack.callback(self.realms.tools.close)
            try:
                return self._visit(url)
            except Closed:
                if not self.realms.tab:
                    raise DeviceError(f"the browser did not start: {self.realms.tools.last_words()}") from None
                return Ending.CLOSED if self.options.show else Ending.CRASHED

    def _visit(self, url: str) -> Ending:
        realms = self.realms
        if not self._wait(lambda: bool(realms.tab) or self.caller.stopped, START_S):
            raise DeviceError(f"the browser did not answer in {START_S:g} s")
        self._started_at = self._heard_at = time.monotonic()
        realms.is_loaded = False
        realms.tools.send(realms.tab, "Page.navigate", self._on_navigated, url=url)
        clicks = list(self.options.clicks)
        while not (ending := self._ending()):
            realms.tools.handle_next(POLL_S)
            if realms.status >= 400:
                raise Error(f"cannot open {self.page.name}: its server answered {realms.status}")
            if clicks and realms.is_loaded and self._silent_s() > SETTLE_S and self._click(clicks[0]):
                clicks.pop(0)
                self._heard_at = time.monotonic()
            elif self._is_quiet(has_clicks=bool(clicks)):
                ending = Ending.QUIET
                break
        if clicks:
            self.warnings.append(f'nothing that could be clicked matched "{clicks[0]}"')
        if ending is not Ending.CRASHED and not self._drain():
            self.warnings.append("the page or its GPU was still busy, so the last of its work is missing")
        return ending

    def _on_navigated(self, result: Message) -> None:
        if why := result.get("errorText") or result.get("error", {}).get("message"):
            raise Error(f"cannot open {self.page.name}: {why}")

    def _ending(self) -> Ending | None:
        now = time.monotonic()
        if self.realms.has_crashed:
            return Ending.CRASHED
        if not self.realms.has_tabs:
            return Ending.CLOSED
        if self.caller.stopped:
            return Ending.INTERRUPTED
        if self.spool.is_full:
            return Ending.FULL
        if self.options.seconds:
            deadline = self._started_at + self.options.seconds
        elif self.options.show:
            return None
        elif self._first_dispatch_at:
            deadline = self._first_dispatch_at + COMPUTING_S
        else:
            deadline = self._started_at + STARTING_S
        return Ending.TIME if now > deadline else None

    def _silent_s(self) -> float:
        return time.monotonic() - max(self._heard_at, self.realms.network_at)

    def _is_quiet(self, has_clicks: bool) -> bool:
        """A page that is busy, or whose GPU is, answers late, and may then go on."""
        idle_s = self.options.idle_s
        has_begun = self._first_dispatch_at and not has_clicks
        if not idle_s or not (has_begun or not self.options.seconds):
            return False
        needed_s = idle_s if has_begun else max(idle_s, SILENT_S)
        if self._silent_s() < needed_s:
            return False
        asked_at = time.monotonic()
        self._ask(list(self.realms.alive), _DRAIN, lambda: bool(self._ending()))
        if time.monotonic() - asked_at > needed_s / 4:
            self._heard_at = time.monotonic()
        return self._silent_s() >= needed_s

    def _drain(self) -> bool:
        asked_at = time.monotonic()

        def is_late() -> bool:
            now = time.monotonic()
            return now - max(asked_at, self._heard_at) > DRAIN_S or now - asked_at > LONGEST_DRAIN_S

        return self._ask(list(self._senders), _DRAIN, is_late) is not None

    def _click(self, selector: str) -> bool:
        expression = f"({_read('click.js')})({json.dumps(selector)})"
        for realm in self.realms.documents:
            for answer in self._ask([realm], expression, lambda: bool(self._ending())) or ():
                outcome = answer.get("result", {}).get("value")
                if outcome == "invalid":
                    raise Error(f'"{selector}" is not a CSS selector; write, for example, "#run" or "button.start"')
                if outcome == "clicked":
                    return True
        self._wait(lambda: False, 0.1)
        return False

    def _ask(self, realms: list[Realm], expression: str, give_up: Callable[[], bool]) -> list[Message] | None:
        """The answers of those that live long enough to give one. None after giving up."""
        answers: dict[Realm, Message] = {}

        def are_in() -> bool:
            return all(realm in answers or realm not in self.realms.alive for realm in realms)

        for realm in realms:
            self.realms.evaluate(realm, expression, partial(answers.__setitem__, realm))
        self._wait(lambda: are_in() or give_up())
        return list(answers.values()) if are_in() else None

    def _wait(self, is_done: Callable[[], bool], seconds: float = float("inf")) -> bool:
        deadline = time.monotonic() + seconds
        while not is_done() and time.monotonic() < deadline:
            self.realms.tools.handle_next(POLL_S)
        return is_done()

    def _on_message(self, realm: Realm, message: str) -> None:
        """A letter, and then: e, events; p, a new piece of data; d, more of that piece; s, the snapshot of those."""
        sender = self._senders.setdefault(realm, _Sender(len(self._senders) + 1))
        kind, body = message[:1], message[1:]
        self._heard_at = time.monotonic()
        # The page can reach the hooks' objects, so this may be anything.
        with contextlib.suppress(ValueError, TypeError, IndexError, AttributeError, RecursionError):
            if kind == "e":
                events = [event for event in json.loads(body) if event.get("type") != "snapshot"]
                self.spool.add(sender.number, events)
                if not self._first_dispatch_at and any(event.get("type") == "shape" for event in events):
                    self._first_dispatch_at = self._heard_at
            elif kind == "p":
                sender.pieces.append(bytearray())
            elif kind == "d" and sender.size_bytes <= 2 * self.options.max_bytes:
                data = base64.b64decode(body)
                sender.pieces[-1] += data
                sender.size_bytes += len(data)
            elif kind == "s":
                self._senders[realm] = _Sender(sender.number)
                self.spool.add_snapshot(sender.number, json.loads(body), sender.pieces)

    def _on_console(self, text: str) -> None:
        if self._console_room > 0:
            self.caller.on_print(f"page: {printable(text[: self._console_room])}\n", True)
            self._console_room -= len(text) + 1

    def _note_withheld(self, server: FolderServer) -> None:
        if names := list(server.withheld)[:3]:
            self.warnings.append(
                f"the page was refused {', '.join(names)}, as hidden files and links that leave its folder are not "
                "served; to allow them, serve it yourself and give its URL"
            )
