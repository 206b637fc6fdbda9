"""Puts a script into every page, frame and worker before their own code runs, and hears what they say."""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from gpuprof.capturing.options import Options
from gpuprof.capturing.page.devtools import DevTools, Message

# A session, and one of its execution contexts.
Realm = tuple[str, int]

BINDING = "gpuprofCapture"
_DOCUMENTS = ("page", "iframe")
_WORKERS = ("worker", "shared_worker", "service_worker")
_AUTO_ATTACH: dict[str, Any] = {"autoAttach": True, "waitForDebuggerOnStart": True, "flatten": True}


class Realms:
    """The script can call the function named by `BINDING` with a string, which reaches `on_message`."""

    def __init__(
        self,
        options: Options,
        script: str,
        on_message: Callable[[Realm, str], None],
        on_console: Callable[[str], None],
    ) -> None:
        self._visible = options.show
        self._script = script
        self._on_message = on_message
        self._on_console = on_console
        # The first tab's session, once the script is in place.
        self.tab = ""
        self.is_loaded = False
        self.has_crashed = False
        self.status = 0
        self.network_at = time.monotonic()
        self.alive: dict[Realm, None] = {}
        # Each session's kind and target.
        self._sessions: dict[str, tuple[str, str]] = {}
        self._breakpoints: dict[str, str] = {}
        self.tools = DevTools(options.show, options.offline, self._hear)
        self.tools.send("", "Browser.setDownloadBehavior", behavior="default" if options.show else "deny")
        self.tools.send("", "Target.setAutoAttach", **_AUTO_ATTACH)

    @property
    def has_tabs(self) -> bool:
        return any(kind == "page" for kind, _ in self._sessions.values())

    @property
    def documents(self) -> list[Realm]:
        return [realm for realm in self.alive if self._sessions[realm[0]][0] in _DOCUMENTS]

    def evaluate(self, realm: Realm, expression: str, then: Callable[[Message], object]) -> None:
        """As if the user had just clicked. A promise is waited for."""
        options = {"awaitPromise": True, "returnByValue": True, "userGesture": True}
        self.tools.send(realm[0], "Runtime.evaluate", then, expression=expression, contextId=realm[1], **options)

    def _hear(self, session: str, method: str, params: Message) -> None:
        match method:
            case "Runtime.bindingCalled" if params["name"] == BINDING:
                self._on_message((session, params["executionContextId"]), params["payload"])
            case "Target.attachedToTarget":
                self._attach(params["sessionId"], params["targetInfo"])
            case "Target.detachedFromTarget":
                self._forget(params["sessionId"])
                self._sessions.pop(params["sessionId"], None)
            case "Debugger.paused":
                self._inject(session)
            case "Runtime.executionContextCreated" if session in self._sessions:
                if params["context"].get("auxData", {}).get("isDefault", True):
                    self.alive[session, params["context"]["id"]] = None
            case "Runtime.executionContextDestroyed":
                self.alive.pop((session, params["executionContextId"]), None)
            case "Runtime.executionContextsCleared":
                self._forget(session)
            case "Inspector.targetCrashed":
                self._forget(session)
                self.has_crashed |= session == self.tab
            case "Page.loadEventFired":
                self.is_loaded |= session == self.tab
            case "Page.javascriptDialogOpening" if not self._visible:
                self.tools.send(session, "Page.handleJavaScriptDialog", accept=True)
            case "Network.requestWillBeSent" | "Network.dataReceived":
                self.network_at = time.monotonic()
            case "Network.responseReceived":
                self._on_response(session, params)
            case "Runtime.consoleAPICalled":
                self._on_console(" ".join(map(_spelled, params["args"])))
            case "Runtime.exceptionThrown":
                details = params["exceptionDetails"]
                self._on_console(f"{details['text']} {_spelled(details.get('exception', {}))}")

    def _on_response(self, session: str, params: Message) -> None:
        response = params["response"]
        if session == self.tab and params["type"] == "Document" and not self.status:
            self.status = response["status"]
        elif response["status"] >= 400 and not response["url"].endswith("/favicon.ico"):
            self._on_console(f"{response['url']} answered {response['status']}")

    def _forget(self, session: str) -> None:
        self.alive = {realm: None for realm in self.alive if realm[0] != session}

    def _attach(self, session: str, target: Message) -> None:
        send = partial(self.tools.send, session)
        kind = target["type"]
        # A service worker is announced by the browser, and by each of its pages.
        is_known = (kind, target["targetId"]) in self._sessions.values()
        if is_known or kind not in (*_DOCUMENTS, *_WORKERS):
            send("Runtime.runIfWaitingForDebugger")
            return
        self._sessions[session] = kind, target["targetId"]
        send("Target.setAutoAttach", **_AUTO_ATTACH)
        send("Runtime.enable")
        send("Runtime.addBinding", name=BINDING)
        send("Network.enable", maxTotalBufferSize=0, maxResourceBufferSize=0)
        if kind in _DOCUMENTS:
            send("Inspector.enable")
            send("Page.enable")
            ready = partial(self._on_ready, session, kind)
            send("Page.addScriptToEvaluateOnNewDocument", ready, source=self._script, runImmediately=True)
        else:
            # A worker that is paused at its start has no WebGPU yet, so it is stopped again at its first script.
            send("Debugger.enable")
            self._breakpoints[session] = ""
            send("Debugger.setInstrumentationBreakpoint", instrumentation="beforeScriptExecution")
        # A session's commands are handled in order, and a paused target may answer none until it runs.
        send("Runtime.runIfWaitingForDebugger")

    def _on_ready(self, session: str, kind: str, _: Message) -> None:
        if kind == "page" and not self.tab:
            self.tab = session

    def _inject(self, session: str) -> None:
        """The debugger is then turned off, which resumes the worker. Left on, it would slow WebAssembly."""
        if self._breakpoints.pop(session, None) is not None:
            self.tools.send(session, "Runtime.evaluate", expression=self._script, disableBreaks=True)
        self.tools.send(session, "Debugger.disable")


def _spelled(value: Message) -> str:
    return str(
        value.get("value") if value.get("type") == "string" else value.get("description", value.get("value", ""))
    )
