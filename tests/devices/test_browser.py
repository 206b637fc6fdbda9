import http.client
import os
import re
import sys
from pathlib import Path

import pytest

import gpuprof
from gpuprof.api import service
from gpuprof.api.options import Request
from gpuprof.devices.browser import chrome
from gpuprof.devices.browser.server import Server
from gpuprof.engine.events import Sampled
from gpuprof.kernel.catalog import builtin_names
from tests.devices.chromium import Tab, played
from tests.helpers import DOUBLE, DOUBLE_MANIFEST, KERNELS, QUICK, assert_passes, checked, wait_until
from tests.kernel.test_data import TEXTURES, TEXTURES_MANIFEST, TEXTURES_REFERENCE
from tests.worker.test_batching import with_a_queue
from tests.worker.test_tolerance import summing


@pytest.mark.parametrize("name", builtin_names())
def test_every_builtin_passes(name):
    for result in gpuprof.check(name, browser=True).results:
        lacking = name == "matmul_f16" and (result.variant == "matrix" or "shader-f16" not in result.adapter.features)
        assert result.check.passed or (lacking and "it requires HAS_" in result.message), result.message
        assert result.adapter.browser
        assert [d.message for d in result.diagnostics if not lacking] == []


def test_every_strategy_passes_or_has_a_true_reason():
    strategies = ["all", "single-pass:args=ring/immediate", "multi-dispatch:chunk=4,args=ring"]
    kernels = [KERNELS / "ring_shift.toml", KERNELS / "step_args.toml"]
    for result in gpuprof.check(kernels, strategies=strategies, params={"nsteps": 30}, browser=True).results:
        if result.kernel == "step_args" and result.strategy in ("megakernel", "persistent"):
            assert "needs `each` stages" in result.message
        elif result.strategy == "persistent":
            assert "coherent buffers" in result.message
        else:
            assert result.check.passed or (
                "immediate" in result.strategy and "immediates" not in result.adapter.features
            )


def test_textures_pass_and_a_dropped_tail_fails(project):
    assert_passes(project.kernel(TEXTURES, TEXTURES_MANIFEST, TEXTURES_REFERENCE), browser=True)
    assert "8 never written" in checked(KERNELS / "dropped_tail.toml", browser=True).message


def test_the_browsers_errors_are_at_the_users_own_place(project):
    with pytest.raises(gpuprof.Error, match=r"divergent_barrier\.wgsl:8:9: .*uniform control flow"):
        gpuprof.check(KERNELS / "divergent_barrier.toml", browser=True)
    with pytest.raises(gpuprof.Error, match=r"k\.wgsl:7:51: `oops` is not declared"):
        gpuprof.check(project.kernel("#define A 1\n" + DOUBLE.replace("2.0", "/* 😀 */ oops")), browser=True)


def test_native_and_browser_results_stand_side_by_side():
    native, web = gpuprof.run(KERNELS / "saxpy.toml", adapter="0", browser=True, **QUICK).results
    assert (native.adapter.browser, bool(web.adapter.browser)) == ("", True)
    assert web.gpu_us.low <= web.gpu_us.median <= web.gpu_us.high
    assert web.speedup.baseline == "default [native]"
    assert web.timeline.gpu


def test_onnx_says_how_to_get_onnxruntime_web():
    result = checked("log_abs", variants="onnx", browser=True)
    assert (result.check.status, "npm install onnxruntime-web" in result.message) == ("unsupported", True)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_killed_browser_costs_one_case():
    killed = []

    def listen(_, event):
        if isinstance(event, Sampled) and not event.warm_up and not killed:
            worker = service.shared_engine().workers["browser"].process.pid
            killed.extend(
                pid for path in Path(f"/proc/{worker}/task").glob("*/children") for pid in path.read_text().split()
            )
            os.kill(int(killed[0]), 9)

    request = Request.of("run", KERNELS / "saxpy.toml", {"params": {"n": [10, 20]}, "browser": True, **QUICK})
    failed = [
        result
        for result in service.start(service.shared_engine(), request, listen).wait().results
        if not result.wall_us
    ]
    assert [("the browser" in result.message, result.check.exit_code) for result in failed] == [(True, 3)]


def test_the_server_is_on_loopback_and_serves_only_its_run():
    server = Server()

    def status(path, method="GET", **headers):
        connection = http.client.HTTPConnection(*server.server_address)
        connection.request(method, path, headers=headers)
        return connection.getresponse().status

    assert server.server_address[0] == "127.0.0.1"
    assert [status(f"/{server.token}/{name}") for name in ("", "script.js", "../server.py", "page.html")] == [
        200,
        200,
        404,
        404,
    ]
    assert [
        status("/"),
        status("/wrong/"),
        status("/wrong/next", "POST"),
        status(f"/{server.token}/", Host="other.test"),
    ] == [404] * 4
    server.shutdown()


@pytest.mark.parametrize("user_id", [0, 1000])
def test_only_root_goes_without_the_sandbox(monkeypatch, user_id):
    monkeypatch.setattr(os, "geteuid", lambda: user_id, raising=False)
    command = chrome.browser_command("about:blank", Path("profile"))
    assert ("--no-sandbox" in command) == (user_id == 0)
    assert {"--disable-background-networking", "--user-data-dir=profile"} <= set(command)


def test_with_no_browser_it_says_what_to_install(project):
    done = project.cli(
        "check", KERNELS / "saxpy.toml", "--browser", env={**os.environ, chrome.SETTING: "no-such-browser"}
    )
    assert (done.returncode, "apt install chromium" in done.stderr) == (3, True)


HOSTILE = "</script><img src=x onerror=document.title=1>"
posix = pytest.mark.skipif(sys.platform == "win32", reason="passes file descriptors")


@posix
def test_the_exported_page_checks_times_and_gives_a_report(project):
    project.write("bad.wgsl", DOUBLE.replace("id.x < arrayLength(&y)", "id.x < 97u"))
    variants = f'variants."{HOSTILE}" = {{}}\nvariants.bad.source = "bad.wgsl"\nvariants.wide.source = "wide.wgsl"\n'
    project.write("wide.wgsl", DOUBLE.replace("(64)", "(4096)"))
    kernel = project.kernel(f"// {HOSTILE} %DATA%\n" + DOUBLE, DOUBLE_MANIFEST + variants)
    assert (
        project.cli(
            "export",
            kernel,
            "--html",
            "page.html",
            "--time",
            "0.02",
            "--strategy",
            "single-pass",
            "--strategy",
            "submit-each",
        ).returncode
        == 0
    )
    assert str(project.folder) not in (project.folder / "page.html").read_text(encoding="utf-8")
    with Tab(project.folder / "page.html", project.folder) as tab:
        tab.press("run")
        tab.press("download")
        wait_until((project.folder / "k.json").exists)
        assert tab.evaluate("document.body.textContent").count(HOSTILE) >= 3
        assert (tab.evaluate("document.images.length"), tab.evaluate("document.getElementById('plot').hidden")) == (
            0,
            False,
        )
        assert [url for url in tab.requests if not re.match("file:|blob:|data:", url)] == []
    report = gpuprof.Report.from_json(project.folder / "k.json")
    assert [result.check.status for result in report.results] == [
        "pass",
        "pass",
        "fail",
        "fail",
        "unsupported",
        "unsupported",
    ]
    good, slower, bad = report.results[:3]
    assert (good.speedup.verdict, slower.speedup.clock, bad.wall_us) == ("baseline", "wall", None)
    assert (bad.check.outputs[0].unwritten, bad.check.outputs[0].first_index) == (3, (97,))
    assert len(gpuprof.compare(report, gpuprof.run(kernel, **QUICK)).warnings) == 1


@posix
def test_a_work_queue_is_never_batched_in_a_browser_or_on_a_page(project):
    kernel = with_a_queue(project)
    for plain, queue in (gpuprof.run(kernel, browser=True, **QUICK).results, played(project, kernel)):
        assert {sample.batch for sample in (*queue.samples, *(plain.lone_samples or plain.samples))} == {1}
        assert ("left in next" in queue.message, queue.speedup.baseline) == (True, "plain")


@posix
def test_the_page_passes_a_sum_near_zero(project):
    kernel = summing(project)
    project.write(
        "ref.py",
        "def total(x):\n    return x.sum()\ndef make(shape, rng):\n    x = rng.normal(size=shape)\n    return x - x.mean()",
    )
    (result,) = played(project, project.write("k.toml", kernel.read_text().replace("normal", "ref.py:make")))
    assert result.check.passed
    assert result.check.max_abs_error > result.check.outputs[0].atol


@posix
def test_the_page_does_not_pass_on_a_reference_of_nans(project):
    kernel = project.elementwise("y[i] = x[i] * bitcast<f32>(0x7fc00000u + i);", "x * np.nan")
    assert played(project, kernel)[0].check.status == "unchecked"


@posix
def test_the_page_explains_itself_without_webgpu(project):
    project.cli("export", KERNELS / "vec3_stride.toml", "--html", "page.html")
    with Tab(project.folder / "page.html", project.folder, "delete Navigator.prototype.gpu") as tab:
        assert "has no WebGPU" in wait_until(lambda: tab.evaluate("document.getElementById('status')?.textContent"))


def test_a_page_past_the_size_limit_is_refused(project):
    done = project.cli("export", "softmax", "--preset", "large", "--html", "page.html")
    assert (done.returncode, "over the limit of 64 MiB" in done.stderr, (project.folder / "page.html").exists()) == (
        2,
        True,
        False,
    )
