"""Real Chromium, for tests of the exported page and of the browser as a device."""

import base64
import json
import os
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import gpuprof
from gpuprof.devices.browser import chrome
from gpuprof.devices.browser.device import StartedBrowser
from tests.helpers import wait_until


class Tab:
    """A page in Chromium, driven through its DevTools pipe."""

    def __init__(self, page, folder, before=""):
        (commands, to_browser), (from_browser, replies) = os.pipe(), os.pipe()
        command = [*chrome.browser_command("about:blank", folder / "profile"), "--remote-debugging-pipe"]
        shell = ["bash", "-c", f'exec "$@" 3<&{commands} 4>&{replies}', "bash", *command]
        self.process = subprocess.Popen(shell, pass_fds=(commands, replies), stderr=subprocess.DEVNULL)
        os.close(commands)
        os.close(replies)
        self.sending, self.receiving, self.unread, self.session, self.requests = to_browser, from_browser, b"", {}, []
        self.call("Browser.setDownloadBehavior", behavior="allow", downloadPath=str(folder))
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Network"):
            self.call(f"{domain}.enable")
        self.call("Page.addScriptToEvaluateOnNewDocument", source=before)
        self.call("Page.navigate", url=page if isinstance(page, str) else page.as_uri())

    def call(self, method, **params):
        os.write(
            self.sending, json.dumps({"id": 1, "method": method, "params": params, **self.session}).encode() + b"\0"
        )
        while True:
            while b"\0" not in self.unread:
                self.unread += (more := os.read(self.receiving, 2**20))
                assert more, "the browser has gone"
            text, _, self.unread = self.unread.partition(b"\0")
            if "id" in (message := json.loads(text)):
                return message["result"]
            if message["method"] == "Network.requestWillBeSent":
                self.requests.append(message["params"]["request"]["url"])

    def evaluate(self, expression):
        return self.call("Runtime.evaluate", expression=expression, userGesture=True)["result"].get("value")

    def press(self, name):
        wait_until(lambda: self.evaluate(f"document.getElementById('{name}')?.disabled === false"))
        self.evaluate(f"document.getElementById('{name}').click()")

    def picture(self):
        return base64.b64decode(self.call("Page.captureScreenshot", captureBeyondViewport=True)["data"])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.close(self.sending)  # The browser ends when its pipe does.
        self.process.wait(30)
        os.close(self.receiving)


def report_from(tab, folder):
    tab.press("run")
    tab.press("download")
    wait_until((folder / "k.json").exists)
    return gpuprof.Report.from_json(folder / "k.json")


def export(project, kernel, *flags):
    done = project.cli("export", kernel, "--html", "page.html", "--time", "0.02", *flags)
    assert done.returncode == 0, done.stderr
    return project.folder / "page.html"


def played(project, kernel, *flags, before=""):
    with Tab(export(project, kernel, *flags), project.folder, before) as tab:
        return report_from(tab, project.folder).results


@contextmanager
def opened():
    """A browser as a device in this process. Its profile holds a socket, whose path must be short."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        device = StartedBrowser(Path(profile))
        try:
            yield device
        finally:
            device.process.terminate()
            device.process.wait()
            device.server.shutdown()
