"""Starting a browser on other systems, with stand-ins for what those systems do."""

import socket
import sys
from types import SimpleNamespace

from gpuprof.devices.browser import chrome, server
from gpuprof.devices.browser.server import Server
from gpuprof.plan.model import SHORT_SUBMIT_BUDGET_US, SubmitLimits
from gpuprof.report.adapter import MatrixShape, Quirk
from tests.devices.chromium import opened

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


def test_on_windows_chrome_stays_in_its_process_and_takes_the_faster_gpu(project, monkeypatch):
    program = project.write("chrome", WINDOWS_CHROME.format(python=sys.executable, real=chrome.find_browser()))
    program.chmod(0o755)
    monkeypatch.setenv(chrome.SETTING, str(program))
    monkeypatch.setattr(chrome, "sys", SimpleNamespace(platform="win32"))
    with opened() as browser:
        assert browser.adapter.browser
    assert (project.folder / "gpu").read_text() == "discrete"


def test_the_server_looks_no_name_up(monkeypatch):
    def stall(*_):
        raise TimeoutError("the resolver did not answer")

    monkeypatch.setattr(socket, "getfqdn", stall)
    with Server() as bound:
        assert bound.url.startswith(f"http://127.0.0.1:{bound.socket.getsockname()[1]}/")
        bound.shutdown()


# A Mac's GPU with subgroup matrices, which names itself by the features that it is asked for.
TENSOR_CORES = """
Object.defineProperty(navigator, "userAgent", { value: `${navigator.userAgent} (Macintosh)` });
const request = GPU.prototype.requestAdapter;
GPU.prototype.requestAdapter = async function () {
  const real = await request.call(this);
  const shape = (componentType, resultComponentType, M, N, K) => ({ componentType, resultComponentType, M, N, K });
  const subgroupMatrixConfigs = [shape("f16", "f32", 8, 8, 8), shape("f16", "f32", 16, 8, 32), shape("f16", "f16", 32, 32, 32)];
  const info = { subgroupMaxSize: 64, subgroupMatrixConfigs };
  const requestDevice = ({ requiredFeatures }) => {
    info.description = requiredFeatures.join(" ");
    return real.requestDevice();
  };
  return { info, limits: real.limits, features: new Set(["shader-f16", "chromium-experimental-subgroup-matrix"]), requestDevice };
};
"""


def test_a_macs_gpu_has_metals_quirks_and_its_matrices_are_asked_for(project, monkeypatch):
    real = server.remote_script
    monkeypatch.setattr(server, "remote_script", lambda start: TENSOR_CORES + real(start))
    with opened() as browser:
        adapter = browser.adapter
    assert "chromium-experimental-subgroup-matrix" in adapter.name
    assert (adapter.matrix, adapter.subgroup_size) == (MatrixShape(16, 8, 32), 64)
    assert (SubmitLimits.of(adapter).longest_us, Quirk.FAST_MATH in adapter.quirks) == (SHORT_SUBMIT_BUDGET_US, True)
