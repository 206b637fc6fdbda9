import os
import re
import shutil
import subprocess
import sys
from unittest import mock

import optuna
import pytest

import gpuprof
from gpuprof.api import service
from gpuprof.api.options import Request
from gpuprof.engine.events import Advanced
from gpuprof.engine.tuning import study
from tests.cli.in_process import command_line
from tests.helpers import DOUBLE, DOUBLE_MANIFEST, QUICK, wait_until
from tests.servers import free_port, postgres

# It logs each configuration that it is asked about. A process with VICTIM set hangs at its second.
LOGGING = """\
import os, pathlib, time
def double(x, A):
    log = pathlib.Path(os.environ["TRIED"])
    with log.open("a") as file:
        print(A, file=file)
    if "VICTIM" in os.environ and A == 2:
        time.sleep(100)
    return 2 * x
"""


def searchable(project, tune="{ A = [1, 2, 3, 4, 5, 6, 7, 8] }", **more):
    return project.kernel("const A = 1;\n" + DOUBLE, DOUBLE_MANIFEST + f"tune = {tune}\n", **more)


@pytest.fixture(params=["file", "postgres"])
def url(request, tmp_path):
    if request.param == "file":
        yield str(tmp_path / "studies" / "search.log")
    else:
        with postgres() as address:
            yield address


def test_two_processes_share_a_search_and_a_kill_loses_no_configuration(project, url, monkeypatch, tmp_path_factory):
    kernel = searchable(project, reference=LOGGING)
    elsewhere = tmp_path_factory.mktemp("node")
    logs = [elsewhere / name for name in ("victim.log", "survivor.log")]
    monkeypatch.setenv("TRIED", str(logs[1]))
    monkeypatch.setattr(study, "LEASE_S", 1.5 * study.BEAT_S)
    # The other process keeps its files elsewhere.
    copy = shutil.copytree(project.folder, elsewhere / "copy")
    command = [sys.executable, "-m", "gpuprof", "tune", "k.toml", "--study", url, "--time", "0.02"]
    environment = {**os.environ, "TRIED": str(logs[0]), "VICTIM": "1"}
    with subprocess.Popen(command, cwd=copy, env=environment, stderr=subprocess.PIPE, text=True) as victim:
        wait_until(lambda: logs[0].exists() and logs[0].read_text().split() == ["1", "2"])

        def listen(_, event):
            if isinstance(event, Advanced) and event.text == "Waiting for other processes":
                victim.kill()

        request = Request.of("tune", kernel, QUICK | {"study": url})
        report = service.start(service.shared_engine(), request, listen).wait()
        assert victim.wait() == -9
        assert "sesame" not in victim.stderr.read()
    assert logs[1].read_text().split()[:8] == ["1", "3", "4", "5", "6", "7", "8", "2"]
    assert sorted(result.params["A"] for result in report.results if result.gpu_us) == list(range(1, 9))
    finalists = [result for result in report.results if result.group == report.results[report.winners[0]].group]
    assert len(finalists) >= 5
    assert 1 in [result.params["A"] for result in finalists]
    assert all(path.startswith(str(project.folder)) for result in report.results for path in report.texts(result))
    assert all(len(report.texts(result)) == 3 for result in report.results)


def test_a_budget_is_for_the_whole_study_and_only_like_searches_share_one(project):
    kernel = searchable(project, '{ A = "1..1000+1" }')
    journal = project.folder / "search.log"

    def tried(**options):
        report = gpuprof.tune(kernel, study=journal, sanitize=False, **QUICK, **options)
        return {result.params["A"] for result in report.results}

    first = tried(budget=3)
    assert (len(first), 1 in first) == (3, True)
    assert first < (more := tried(budget=5))
    assert len(more) == 5
    assert tried(budget=1, browser=True) == {1}
    project.write("k.wgsl", "const A = 1;\n" + DOUBLE.replace("2.0 * x[id.x]", "x[id.x] + x[id.x]"))
    assert tried(budget=1) == {1}
    storage = optuna.storages.JournalStorage(optuna.storages.journal.JournalFileBackend(str(journal)))
    assert len(optuna.get_all_study_names(storage)) == 3


def test_a_study_keeps_no_error_and_no_verdict_of_a_helper_that_has_changed(project):
    reference = "import os, helper\ndef double(x, A):\n    return float(os.environ['FACTOR' if A > 1 else 'ONE']) * helper.K * x"
    kernel = searchable(project, "{ A = [1, 2] }", reference=reference)

    def statuses(k, **environment):
        project.write("helper.py", f"K = {k}")
        with mock.patch.dict(os.environ, ONE="1", **environment):
            report = gpuprof.tune(kernel, study=project.folder / "s.log", sanitize=False, **QUICK)
        return [result.check.status for result in sorted(report.results, key=lambda result: result.params["A"])]

    assert statuses(3) == ["fail", "error"]
    assert statuses(3, FACTOR="1") == ["fail", "fail"]
    assert statuses(2, FACTOR="1") == ["pass", "pass"]


def test_a_study_that_cannot_be_used_says_why_and_keeps_its_password(project):
    kernel = searchable(project)
    with pytest.raises(gpuprof.Error, match=r"is not a study's journal"):
        gpuprof.tune(kernel, study=kernel)
    with pytest.raises(gpuprof.Error, match=re.escape("cannot use the study postgresql://me:***@127.0.0.1")) as caught:
        gpuprof.tune(kernel, study=f"postgresql://me:sesame@127.0.0.1:{free_port()}/db")
    assert "sesame" not in str(caught.value)
    with pytest.raises(gpuprof.Error, match="start gpuprof on each machine"):
        gpuprof.tune(kernel, study="s.log", host="far")
    with pytest.raises(gpuprof.Error, match="it holds the study"):
        command_line("tune", kernel, "--study", project.folder / "s.log", "--csv", project.folder / "s.log")
