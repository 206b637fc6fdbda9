import http.client
import re

import pytest

from gpuprof.api import service
from gpuprof.api.options import Request
from gpuprof.devices.browser.pairing import pairing
from gpuprof.engine import paired
from gpuprof.engine.events import Printed, Sampled
from gpuprof.engine.thread import Engine
from tests.devices.chromium import Tab
from tests.helpers import DOUBLE, QUICK, wait_until


class Run:
    """A job on a paired browser, with all that it has said."""

    def __init__(self, engine, kernel, command="run", **options):
        self.events = []
        request = Request.of(command, kernel, {"pair": True, "sanitize": False, **QUICK, **options})
        self.job = service.start(engine, request, lambda _, event: self.events.append(event))

    def said(self, pattern):
        text = lambda: "".join(event.text for event in self.events if isinstance(event, Printed))  # noqa: E731
        return wait_until(lambda: re.search(pattern, text()))[0]

    def once_timing(self):
        wait_until(lambda: any(isinstance(event, Sampled) and not event.warm_up for event in self.events))


@pytest.fixture
def engine():
    engine = Engine()
    yield engine
    engine.close()


def state(tab):
    return tab.evaluate("document.getElementById('state')?.textContent")


def test_the_browser_that_opens_the_address_checks_and_times_and_no_other_does(project, engine, tmp_path_factory):
    run = Run(engine, project.kernel())
    url = run.said(r"http://127\.0\.0\.1:\d+/[\w-]{32}/")
    for path, host in (("/wrong-token/", "127.0.0.1"), (f"/{pairing().token}/", "elsewhere.test")):
        asking = http.client.HTTPConnection("127.0.0.1", pairing().port)
        asking.request("GET", path, headers={"Host": f"{host}:{pairing().port}"})
        assert asking.getresponse().status == 404
        asking.close()
    with Tab(url, tmp_path_factory.mktemp("other"), "delete Navigator.prototype.gpu") as other:
        run.said("has no WebGPU; its page says what to do")
        assert "dom.webgpu.enabled" in other.evaluate("document.body.innerText")
        with Tab(url, project.folder) as tab:
            (result,) = run.job.wait().results
            assert (result.check.status, result.gpu_us.median > 0, "Chrom" in result.adapter.browser) == (
                "pass",
                True,
                True,
            )
            wait_until(lambda: state(tab) == "Paired, and waiting for work")
            other.call(
                "Page.addScriptToEvaluateOnNewDocument", source="navigator.gpu = { requestAdapter: async () => ({}) }"
            )
            other.call("Page.reload")
            wait_until(lambda: state(other) == "Another tab is paired")
            wrong = Run(engine, project.kernel(DOUBLE.replace("2.0", "3.0")), "check")
            assert wrong.job.wait().results[0].check.status == "fail"


def test_a_hidden_sleeping_or_closed_tab_gives_a_reason_and_no_time(project, engine, monkeypatch):
    monkeypatch.setattr(paired, "RETURN_WAIT_S", 1)
    kernel = project.kernel()
    first = Run(engine, kernel)
    # So that the clock can jump inside a sample.
    strike = """const wait = GPUQueue.prototype.onSubmittedWorkDone;
        GPUQueue.prototype.onSubmittedWorkDone = function () { window.mishap?.(); return wait.call(this); };"""
    with Tab(first.said(r"http://\S+"), project.folder, strike) as tab:
        assert first.job.wait().passed

        def struck(mishap, **options):
            run = Run(engine, kernel, time=30, **options)
            run.once_timing()
            mishap()
            report = run.job.wait()
            assert (report.exit_code, [result.wall_us for result in report.results if result.wall_us]) == (3, [])
            return report

        def hide():
            tab.call("Target.createTarget", url="about:blank")

        def sleep():
            tab.evaluate("now = Date.now; ahead = 0; Date.now = () => now() + ahead; mishap = () => (ahead += 5000)")

        assert "slept while this was timed" in struck(sleep).results[0].check.message
        tab.evaluate("mishap = null")
        assert "hidden while this was timed" in struck(hide).results[0].check.message
        tab.call("Page.bringToFront")
        closed = struck(lambda: tab.call("Page.navigate", url="about:blank"), params={"n": [100, 200]})
        assert any("crashed or was closed" in result.check.message for result in closed.results)
        assert "the paired tab had to come back" in closed.halted
