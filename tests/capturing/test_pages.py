"""A page is a stranger, and may crash, wait for a click or never end."""

import http.client
import signal
import subprocess
import tomllib
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

import gpuprof
from gpuprof.capturing.page.server import FolderServer
from gpuprof.capturing.page.visit import Visit
from tests.capturing.visiting import BRIEFLY, by_label, write_page
from tests.helpers import assert_passes, read_csv

FOREVER = """
const gpu = await simple("first", "x[i] + 1.0");
const again = gpu.pipeline("again", unary("x[i] + 2.0"));
const [x, y] = [gpu.ramp(64), gpu.zeros(64)];
for (let frame = 0; frame < 3000; frame++) {
  gpu.run(again, [x, y], 1);
  await gpu.say("frame", y);
  await new Promise((resolve) => setTimeout(resolve, 20));
}"""
HOSTILE = '../../up/<b>=1+1</b>"\n\x1b[2J'


def test_clicks_start_the_work_of_a_page_that_is_named_by_its_url(project):
    script = """
    document.querySelector("#load").onclick = () => setTimeout(() => (document.querySelector("#run").disabled = false), 200);
    document.querySelector("#run").onclick = () => simple(location.search.slice(1), "x[i] + 1.0");"""
    write_page(project, script, '<button id="load"></button><button id="run" disabled></button>')
    with closing(FolderServer(project.folder)) as server:
        url = f"http://127.0.0.1:{server.server_port}/page.html"
        flags = "--click", "#load", "--click", "#run", "--offline", "--idle", "0.6", "--csv", "out/k.csv"
        done = project.cli("capture", f"{url}?token", "--out", "out", *flags)
        with pytest.raises(gpuprof.Error, match="its server answered 404"):
            gpuprof.capture(url + "x.html", project.folder / "missing", **BRIEFLY)
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith(f"{url}: 1 dispatch of 1 kernel")
    assert "The hooks added" in done.stdout
    (row,) = read_csv(project.folder / "out" / "k.csv")
    assert (row["folder"], row["label"], row["dispatches"], row["share"]) == ("01-token", "token", "1", "1")
    assert not (project.folder / "missing").exists()


def test_a_page_that_does_nothing_is_an_error_that_leaves_nothing(project):
    page = write_page(project, "")
    with pytest.raises(gpuprof.Error, match='no compute dispatch: nothing that could be clicked matched "#run"'):
        gpuprof.capture(page, project.folder / "a" / "b", click="#run", seconds=1, offline=True)
    assert not (project.folder / "a").exists()


def test_an_endless_page_stops_when_its_time_is_up_and_its_frames_are_no_bad_habit(project):
    capture = gpuprof.capture(write_page(project, FOREVER), project.folder / "out", seconds=3, offline=True)
    assert capture.ending == "time"
    assert by_label(capture)["again"].dispatches > 8
    assert [habit.code for habit in capture.findings] == ["buffer-again"]


def test_a_page_that_draws_each_frame_keeps_its_device_and_a_dropped_dispatch_costs_no_folder(project):
    script = """
    const gpu = await open();
    const context = document.querySelector("canvas").getContext("webgpu");
    context.configure({ device: gpu.device, format: navigator.gpu.getPreferredCanvasFormat() });
    const [step, x, y] = [gpu.pipeline("step", unary("y[i] + x[i]")), gpu.ramp(64), gpu.zeros(64)];
    gpu.dispatch(gpu.device.createCommandEncoder(), step, [x, y], 1);
    for (let frame = 0; frame < 12; frame++) {
      await new Promise(requestAnimationFrame);
      gpu.run(step, [x, y], 1);
      gpu.run(step, [x, y], 1);
      const view = context.getCurrentTexture().createView();
      gpu.submit((encoder) => encoder.beginRenderPass({ colorAttachments: [{ view, loadOp: "clear", storeOp: "store" }] }).end());
      await new Promise((resolve) => setTimeout(resolve, 30));
    }"""
    capture = gpuprof.capture(write_page(project, script, "<canvas></canvas>"), project.folder / "out", **BRIEFLY)
    assert (capture.kernels[0].timed, capture.warnings, capture.findings) == (24, (), ())
    assert_passes(capture.folders)


def test_ctrl_c_keeps_what_was_captured(project):
    process = project.start("capture", write_page(project, FOREVER), "--out", "out", "--offline")
    next(line for line in process.stderr if "result frame" in line)
    process.send_signal(signal.SIGINT)
    process.communicate(timeout=60)
    assert process.returncode == 130
    folders = list((project.folder / "out").glob("0*"))
    assert len(folders) == 2
    assert_passes(folders)


def test_a_crash_keeps_what_was_captured(project):
    script = (
        'await simple("before", "x[i] + 1.0"); await new Promise((r) => setTimeout(r, 200)); console.log("crash now");'
    )

    def crash(visit, text):
        if text == "crash now":
            visit.realms.tools.send(visit.realms.tab, "Page.crash")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Visit, "_on_console", crash)
        capture = gpuprof.capture(write_page(project, script), project.folder / "out", offline=True, idle=30)
    assert (capture.ending, capture.exit_code, capture.kernels[0].timed) == ("crashed", 1, 1)
    assert_passes(capture.folders)


def test_labels_and_shaders_choose_no_path_and_what_cannot_be_saved_is_listed(project):
    project.write("secret.wgsl", "const SECRET = 1;")
    script = f"""
    const gpu = await simple({HOSTILE!r}, "x[i] + 1.0");
    gpu.run(gpu.pipeline("includes", '#include "../../secret.wgsl"\\n' + unary("x[i]")), [gpu.ramp(64), gpu.zeros(64)], 1);
    gpu.run(gpu.pipeline("comments", '// #include "../../secret.wgsl" ${{x}}\\r\\n' + unary("x[i]")), [gpu.ramp(64), gpu.zeros(64)], 1);
    gpu.run(gpu.pipeline("no work", unary("x[i] + 3.0")), [gpu.ramp(64), gpu.zeros(64)], 0);
    const mipped = gpu.device.createTexture({{ size: [4, 4], mipLevelCount: 2, format: "r32float", usage: GPUTextureUsage.TEXTURE_BINDING }});
    const head = "@group(0) @binding(2) var t: texture_2d<f32>;";
    const y = gpu.zeros(64);
    gpu.run(gpu.pipeline("mipped", unary("x[i] + textureLoad(t, vec2u(), 1).x", head)), [gpu.ramp(64), y, mipped.createView()], 1);
    await gpu.say("mipped", y);"""
    done = project.cli(
        "capture", write_page(project, script), "--out", "out", "--offline", "--idle", 0.6, "--csv", "k.csv"
    )
    assert done.returncode == 0, done.stderr
    assert "\x1b" not in done.stdout + done.stderr
    for reason in ('has "#" outside a comment', "it has no workgroups", "several mip levels"):
        assert reason in done.stderr
    assert "k.csv leaves out the kernels that were not saved" in done.stdout
    rows = {row["label"]: row["folder"] for row in read_csv(project.folder / "k.csv")}
    assert {label: folder[3:] for label, folder in rows.items()} == {HOSTILE: "main", "comments": "comments"}
    for folder in rows.values():
        kernel = gpuprof.load(project.folder / "out" / folder)
        assert not kernel.python_files
        (result,) = gpuprof.check(kernel).results
        assert result.check.passed
        assert {Path(path).parent for path in (*result.sources, *kernel.data_files)} == {kernel.path.parent}
    written = tomllib.loads((project.folder / "out" / rows[HOSTILE] / "kernel.toml").read_text())
    assert written["description"].startswith("../../up/<b>")


def test_only_the_pages_own_folder_is_served(project):
    project.write("secret.txt", "outside")
    site = project.write("site/page.html", "inside").parent
    project.write("site/.env", "hidden")
    (site / "link.txt").symlink_to(project.folder / "secret.txt")

    def status(path, **headers):
        with closing(http.client.HTTPConnection("127.0.0.1", server.server_port)) as connection:
            connection.request("GET", path, headers=headers)
            return connection.getresponse().status

    with closing(FolderServer(site)) as server:
        assert status("/page.html") == 200
        refused = ["/../secret.txt", "/%2e%2e/secret.txt", "/link.txt", "/.env", "/"]
        assert [status(path) for path in refused] == [404] * 5
        assert status("/page.html", Host="elsewhere.example") == 404


def test_a_visible_browser_is_captured_until_its_tab_is_closed(project, monkeypatch):

    def close(visit, text):
        if text.startswith("result"):
            visit.realms.tools.send(visit.realms.tab, "Page.close")

    monkeypatch.setattr(Visit, "_on_console", close)
    page = write_page(project, 'await simple(`headless ${navigator.userAgent.includes("Headless")}`, "x[i] + 1.0");')
    with virtual_screen() as display:
        monkeypatch.setenv("DISPLAY", display)
        capture = gpuprof.capture(page, project.folder / "out", show=True, offline=True)
    assert (capture.ending, capture.kernels[0].label) == ("closed", "headless false")
    assert_passes(capture.folders)


@contextmanager
def virtual_screen():
    with subprocess.Popen(["Xvfb", "-displayfd", "1", "-nolisten", "tcp"], stdout=subprocess.PIPE, text=True) as screen:
        try:
            yield f":{screen.stdout.readline().strip()}"
        finally:
            screen.terminate()
