import re
import shutil

import numpy as np
import pytest

import gpuprof
from gpuprof.api import service
from gpuprof.api.machines import adapter_choices, machine_table
from gpuprof.api.options import Request
from gpuprof.engine.lanes import by_card
from gpuprof.engine.thread import Engine
from gpuprof.files import Files
from gpuprof.report.adapter import Adapter, AdapterKind, Implementation
from tests.cli.in_process import command_line
from tests.helpers import DOUBLE, DOUBLE_MANIFEST, QUICK, Project, wait_until
from tests.servers import Cable

SCALED = DOUBLE.replace("2.0 * x[id.x]", "scale(x[id.x])").replace("(64)", "(WG)")
REFERENCE = """\
from pathlib import Path
import numpy as np
from helpers import times

def double(x):
    # It starts as empty as another file, with which it must share nothing.
    with Path(__file__).with_name("calls.log").open("a") as log:
        print("called", file=log)
    assert not (Path(__file__).parent / "helpers/empty.txt").read_text()
    if not Path(__file__).with_name(f"{'factor'}.txt").exists():
        return x
    offsets = sum(np.load(file) for file in Path(__file__).with_name("parts").glob("*.npy"))
    return times(x, np.loadtxt(Path(__file__).with_name("fac" + "tor.txt"))) + offsets
"""


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    """The folder that no host can see."""
    return tmp_path_factory.mktemp("desk")


@pytest.fixture
def project(desk, request):
    folder = desk / request.node.name[:40] / "kernel"
    folder.mkdir(parents=True)
    yield Project(folder)
    shutil.rmtree(folder.parent)


@pytest.fixture
def far(ssh, desk):
    return {"host": "far", "host_python": ssh.python("far", hidden=desk)}


def scattered(project):
    """A kernel whose parts lie in an import, a package, a data file, and files that the reference finds itself."""
    project.write("../lib/scale.wgsl", "fn scale(v: f32) -> f32 { return 2.0 * v; }")
    project.write("helpers/__init__.py", "from .maths import times")
    project.write("helpers/empty.txt", "")
    project.write("helpers/maths.py", "def times(x, factor):\n    return x * factor\n")
    project.write("factor.txt", "2")
    (project.folder / "parts").mkdir()
    for name, value in (("a", 1.0), ("b", -1.0)):
        np.save(project.folder / "parts" / name, value)
    np.save(project.folder / "x.npy", np.arange(100, dtype="f4"))
    manifest = DOUBLE_MANIFEST.replace('"normal"', '"x.npy"') + "tune = { WG = [32, 64] }\n"
    return project.kernel('#include "../lib/scale.wgsl"\nconst WG = 64;\n' + SCALED, manifest, REFERENCE)


def test_a_host_checks_runs_explains_tunes_and_debugs_what_it_cannot_see(project, far):
    kernel = scattered(project)
    near = gpuprof.check(kernel)
    project.write("calls.log", "")
    checked = gpuprof.check(kernel, keep_outputs=True, save_outputs=project.folder / "out", **far)
    (result,) = checked.results
    assert (result.check.status, result.adapter.machine, checked.to_rows()[0]["host"]) == ("pass", "far", "far")
    assert result.outputs["y"].tolist() == np.load(project.folder / "out/y.npy").tolist() == list(range(0, 200, 2))
    assert (result.sources, checked.sources) == (near.results[0].sources, near.sources)
    assert set(near.results[0].other_files) <= set(result.other_files)
    assert gpuprof.run(kernel, **QUICK, **far).results[0].gpu_us.median > 0
    assert gpuprof.explain(kernel, budget=1, **QUICK, **far).results[0].counts.main_path == str(
        kernel.with_name("k.wgsl")
    )
    tuned = gpuprof.tune(kernel, **QUICK, **far)
    assert (sorted(r.params["WG"] for r in tuned.results if r.gpu_us), tuned.winners[0]) == ([32, 64], 0)
    assert "14" in gpuprof.debug(kernel, invocation=7, **far).to_text()
    project.write("factor.txt", "3")
    assert gpuprof.check(kernel, **far).results[0].check.status == "fail"
    (project.folder / "x.npy").unlink()
    with pytest.raises(gpuprof.Error, match=f"cannot read {project.folder}/x.npy: no such file"):
        gpuprof.check(kernel, **far)


def test_unsaved_text_is_what_runs_there(project, far):
    kernel = project.kernel()
    request = Request.of("check", kernel, far)
    edited = Files({str(kernel.with_name("k.wgsl")): DOUBLE.replace("2.0", "3.0")})
    report = service.start(service.shared_engine(), Request(**vars(request) | {"files": edited})).wait()
    assert report.results[0].check.status == "fail"
    assert "3.0 * x" in report.texts(report.results[0])[str(kernel.with_name("k.wgsl"))]


def test_a_scripts_arrays_travel_and_its_functions_stay(far):
    x = np.arange(64, dtype="f4")
    kernel = gpuprof.define(
        DOUBLE, stages=[{"entry": "main", "invocations": [64]}], inputs={"x": x}, reference=lambda x: 2 * x
    )
    assert gpuprof.check(kernel, **far).passed


def test_a_host_reads_nothing_outside_the_kernels_folders(project, far, capsys):
    project.write("../secret.txt", "2")
    project.write(".token", "2")
    for name in ("../secret.txt", ".token"):
        reads = f"import pathlib\ndef double(x):\n    return int((pathlib.Path(__file__).parent / {name!r}).read_text()) * x"
        with pytest.raises(gpuprof.Error, match="FileNotFoundError"):
            gpuprof.check(project.kernel(reference=reads), **far)
        assert f"{name.removeprefix('../')} was not sent" in capsys.readouterr().err
    kernel = project.kernel(reference=reads.replace(".token", "../secret.txt"))
    assert gpuprof.check(kernel, include=[project.folder.parent], **far).passed


@pytest.fixture
def cabled(ssh, desk):
    """A machine of its own, at the end of a cable, and an engine."""
    cable = Cable(ssh.port)
    name = f"cabled{cable.port}"
    engine = Engine()
    options = {"host": ssh.add_host(name, Port=cable.port), "host_python": ssh.python(name, hidden=desk)}
    yield cable, engine, options
    engine.close()
    cable.close()


def test_files_travel_once_into_a_cache_that_keeps_to_its_cap(project, ssh, cabled, monkeypatch):
    cable, engine, far = cabled
    monkeypatch.setenv("GPUPROF_CACHE_MIB", "3")
    kernel = project.kernel(manifest=DOUBLE_MANIFEST.replace('"normal"', '"x.npy"').replace("100", "500000"))
    sent = []
    for seed in (0, 0, 1):
        np.save(project.folder / "x.npy", np.random.default_rng(seed).random(500_000, "f4"))
        before = cable.sent_bytes
        assert service.start(engine, Request.of("check", kernel, far | {"sanitize": False})).wait().passed
        sent.append((cable.sent_bytes - before) // 10**6)
        cable.cut()
    assert sent == [2, 0, 2]
    assert 2e6 < sum(file.stat().st_size for file in (ssh.home(far["host"]) / "cache/files").iterdir()) < 3 * 2**20
    np.save(project.folder / "x.npy", np.zeros(500_000))
    (result,) = service.start(engine, Request.of("check", kernel, far)).wait().results
    assert "larger than a host's cache of 3 MiB" in result.check.message


SLOW_AT_300 = """\
import subprocess, time
def double(x):
    if len(x) == 300:
        subprocess.Popen(["sleep", "100"])
        print("stuck")
        time.sleep(NAP)
    return 2 * x
"""


@pytest.mark.parametrize("for_good", [False, True])
def test_a_cut_link_keeps_what_had_finished_and_leaves_nothing_running(project, ssh, cabled, for_good):
    cable, engine, far = cabled
    kernel = project.kernel(reference=SLOW_AT_300.replace("NAP", "100" if for_good else "0.5"))
    printed = []

    def listen(_, event):
        printed.append(getattr(event, "text", ""))
        if printed[-1].startswith("stuck") and "".join(printed).count("stuck") == 1:
            cable.cut(for_good)

    request = Request.of("check", kernel, far | {"params": {"n": [100, 200, 300, 400]}, "sanitize": False})
    report = service.start(engine, request, listen).wait()
    statuses = [(result.params["n"], result.check.status) for result in report.results]
    assert "connecting again" in "".join(printed)
    if for_good:
        assert statuses == [(100, "pass"), (200, "pass"), (300, "error"), (400, "error")]
        assert (report.exit_code, far["host"] in report.halted) == (3, True)
    else:
        assert statuses == [(n, "pass") for n in (100, 200, 300, 400)]
        engine.close()
    wait_until(lambda: not ssh.processes_on(far["host"]))
    assert not list((ssh.home(far["host"]) / "cache/mirrors").iterdir())


def test_a_cut_in_mid_run_keeps_the_times_that_were_taken(project, cabled):
    cable, engine, far = cabled

    def listen(_, event):
        if getattr(event, "text", "").startswith("stuck"):
            cable.cut(for_good=True)

    # The first group of cases is timed before the rest are checked.
    options = {"params": {"n": [*range(1, 33), 299, 300]}, "sanitize": False, "time": 0.001, "batch": 1}
    request = Request.of("run", project.kernel(reference=SLOW_AT_300.replace("NAP", "100")), far | options)
    *timed, checked, unreached = service.start(engine, request, listen).wait().results
    assert [(result.check.status, result.gpu_us.median > 0) for result in timed] == [("pass", True)] * 32
    assert [(result.check.device_failed, result.gpu_us) for result in (checked, unreached)] == [(True, None)] * 2


def test_stop_is_heard_there(project, far):
    kernel = project.kernel(reference=SLOW_AT_300.replace("NAP", "100"))

    def listen(_, event):
        if getattr(event, "text", "").startswith("stuck"):
            job.stop()

    job = service.start(
        service.shared_engine(), Request.of("check", kernel, far | {"params": {"n": [100, 300]}}), listen
    )
    assert (job.wait().interrupted, len(job.wait().results)) == (True, 1)


STAMPING = """\
import time
def double(x):
    print("from", time.time())
    time.sleep(1.5)
    print("to", time.time())
    return 2 * x
"""


def test_machines_work_at_once_but_two_names_of_one_take_turns(project, ssh, far, desk, capsys):
    other = {"host": ["far", ssh.add_host("other")], "host_python": [far["host_python"], ssh.python("other", desk)]}
    twice = {"host": ["far", ssh.add_host("alias")], "host_python": far["host_python"]}
    gpuprof.check(project.kernel(), **other)
    orders = []
    for hosts in (other, twice):
        report = gpuprof.check(project.kernel(reference=STAMPING), sanitize=False, **hosts)
        assert [result.adapter.machine for result in report.results] == hosts["host"]
        words = capsys.readouterr().out
        orders.append(re.findall("from|to", words))
    assert orders == [["from", "from", "to", "to"], ["from", "to", "from", "to"]]


# Each machine has a width that it is quick at, and 64 is second on both.
CHOOSY = """\
const WG = 64; const BEST = 0;
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {
    let turns = u32(select(select(20000.0, 2000.0, WG == 64), 100.0, f32(WG) == x[0]));
    var v = x[id.x];
    for (var i = 0u; i < turns; i++) { v = sin(v); }
    y[id.x] = select(2.0 * x[id.x], v, v > 5.0);
}
"""


def test_a_search_on_two_machines_names_each_winner_and_the_best_for_both(project, ssh, far, desk):
    reference = "import platform, numpy\ndef double(x): return 2 * x\n"
    reference += "def best(shape): return numpy.full(shape, 32 if platform.node() == 'far' else 128)"
    manifest = (
        DOUBLE_MANIFEST.replace('"normal"', '"ref.py:best"').replace("100", "256") + "tune = { WG = [32, 64, 128] }"
    )
    kernel = project.kernel(CHOOSY, manifest, reference)
    flags = ["--host", "far", "--host", "local", "--host-python", far["host_python"], "--time", "0.05", "--no-sanitize"]
    text = command_line("tune", kernel, *flags, "--json", project.folder / "r.json").stdout
    report = gpuprof.Report.from_json(project.folder / "r.json")
    winners = [(report.results[i].adapter.machine, report.results[i].params["WG"]) for i in report.winners]
    assert winners == [("far", 32), ("", 128)]
    (compromise,) = report.compromises
    assert (compromise.params["WG"], [slowdown.low > 1 for slowdown in compromise.slowdowns]) == (64, [True, True])
    assert "Best for all: default WG=64." in text
    ran = gpuprof.run(kernel, host=["far", "local"], host_python=far["host_python"], params={"WG": [32, 64]}, **QUICK)
    headings, rows = machine_table(ran.results)
    assert (headings, [row[0] for row in rows]) == (["GPU time", "far", "local"], ["default WG=32", "default WG=64"])
    assert len({result.group for result in ran.results}) == 2


def test_a_machine_that_fails_costs_the_others_nothing(project, ssh):
    report = gpuprof.check(
        project.kernel(), host=["local", ssh.add_host("keyless", IdentityFile=ssh.folder / "stranger")]
    )
    assert ([result.check.status for result in report.results], report.exit_code) == (["pass", "error"], 3)
    assert "keyless refused the login" in report.halted
    assert "ended early" in " ".join(gpuprof.compare(report, report).failures)


def test_only_cards_that_are_surely_distinct_work_at_once():
    first = Adapter("H100", "Vulkan", kind=AdapterKind.DISCRETE)
    second = Adapter("H100", "Vulkan", kind=AdapterKind.DISCRETE, card=1)
    through_dawn = Adapter("H100", "Vulkan", kind=AdapterKind.DISCRETE, implementation=Implementation.DAWN)
    assert by_card({"": first, "1": second, "0": first}) == [["", "0"], ["1"]]
    assert by_card({"": first, "1": second, "dawn": through_dawn}) == [["", "1", "dawn"]]
    assert by_card({"": first, "2": Adapter("llvmpipe", "Vulkan", kind=AdapterKind.SOFTWARE)}) == [["", "2"]]


def test_hosts_cross_with_adapters_and_never_read_as_options():
    chosen = adapter_choices({"adapter": ["Dawn", "1@c"], "host": ["me@a", "local"], "host_python": "/v env/py"})
    assert chosen == ["dawn@me@a /v env/py", "dawn", "1@c /v env/py"]
    assert adapter_choices({"adapter": ["0@a", "1@b"], "host_python": ["pa", "pb"]}) == ["0@a pa", "1@b pb"]
    assert adapter_choices({"adapter": "1@a", "host": ["a", "b", "local"]}) == ["1@a", "@b", ""]
    for options in ({"host": "-oProxyCommand=x"}, {"adapter": "@-F"}, {"host": "a;b"}, {"host": ""}, {"adapter": "0@"}):
        with pytest.raises(gpuprof.Error, match="a host is a destination"):
            adapter_choices(options)


def test_the_other_commands_reach_a_host(project, far):
    flags = ["--host", "far", "--host-python", far["host_python"]]
    assert "(Vulkan) on far" in command_line("adapters", *flags).stdout
    assert "arrayLength" in command_line("inspect", project.kernel(), "--generated", *flags).stdout
    bare = project.write("bare.wgsl", DOUBLE)
    assert gpuprof.check(bare, **far).results[0].check.status == "unchecked"
    tail = project.kernel(DOUBLE.replace("id.x < arrayLength(&y)", "id.x < 100 && arrayLength(&y) > 1"))
    message = gpuprof.check(tail, hard=True, sanitize=False, **far).results[0].check.message
    assert f"Reproduce with: gpuprof check {tail} --set n=1 {' '.join(flags)}" in message
