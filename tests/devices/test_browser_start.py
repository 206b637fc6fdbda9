"""Starting a browser on other systems, with stand-ins for what those systems do."""

import socket
import sys
from contextlib import contextmanager
from types import SimpleNamespace

from gpuprof.devices.browser import chrome
from gpuprof.devices.browser.device import BrowserDevice
from gpuprof.devices.browser.server import Server

# Started by an administrator on a laptop with two GPUs. The second process that it would start is left out.
WINDOWS_CHROME = """\
#!{python}
import os, pathlib, sys
if "--do-not-de-elevate" not in sys.argv:
    sys.exit(0)
gpu = "discrete" if "--force-high-performance-gpu" in sys.argv else "integrated"
pathlib.Path(__file__).with_name("gpu").write_text(gpu)
os.execv({real!r}, sys.argv)
"""


@contextmanager
def opened(folder):
    """A browser as a device in this process."""
    device = BrowserDevice(folder)
    try:
        yield device
    finally:
        device.process.terminate()
        device.process.wait()
        device.server.shutdown()


def test_on_windows_chrome_stays_in_its_process_and_takes_the_faster_gpu(project, monkeypatch):
    program = project.write("chrome", WINDOWS_CHROME.format(python=sys.executable, real=chrome.find_browser()))
    program.chmod(0o755)
    monkeypatch.setenv(chrome.SETTING, str(program))
    monkeypatch.setattr(chrome, "sys", SimpleNamespace(platform="win32"))
    with opened(project.folder / "profile") as device:
        assert device.adapter.browser
    assert (project.folder / "gpu").read_text() == "discrete"


def test_the_server_looks_no_name_up(monkeypatch):
    def stall(*_):
        raise TimeoutError("the resolver did not answer")

    monkeypatch.setattr(socket, "getfqdn", stall)
    with Server() as server:
        assert server.url.startswith(f"http://127.0.0.1:{server.socket.getsockname()[1]}/")
        server.shutdown()
