"""What was written for release 0.1, or by it, still works. Nothing in its fixtures may be edited to make this pass."""

import hashlib
import json
import shlex
import subprocess
import sys

import numpy as np
import pytest

import gpuprof
from gpuprof.api import service
from gpuprof.api.options import Request
from gpuprof.engine.events import Updated
from gpuprof.report import history
from tests.helpers import contains, read_csv, released_home


@pytest.fixture
def home(project, monkeypatch):
    return released_home(project, monkeypatch)


def test_its_command_lines_and_manifests_run_and_keep_their_columns(project, home):
    np.save(project.folder / "two.npy", [1.0, 2.0])
    for line in (project.folder / "commands.txt").read_text().splitlines():
        done = project.cli(*shlex.split(line)[1:])
        assert done.returncode == 0, (line, done.stdout, done.stderr)
    results, samples = (line.split(",") for line in (project.folder / "columns.txt").read_text().splitlines())
    rows = read_csv(project.folder / "results.csv")
    assert ([row["check"] for row in rows], list(rows[0])[: len(results)]) == (["pass"] * 3, results)
    sampled = read_csv(project.folder / "samples.csv")
    assert ({row["variant"] for row in sampled}, list(sampled[0])[: len(samples)]) == ({"plain", "items"}, samples)


@pytest.mark.parametrize("script", ["script.py", "from_python.py"])
def test_its_scripts_run(project, home, script):
    printed = subprocess.check_output([sys.executable, script], cwd=project.folder, text=True)
    assert printed.startswith(("True ", "64 pass "))


def test_its_history_opens_whole_and_gates_a_new_run(project, home):
    search, run = history.paths()
    assert [history.entry(path).command for path in (search, run)] == ["tune", "run"]
    for path in (search, run):
        gpuprof.Report.from_json(path).to_json(project.folder / "again.json")
        assert contains(json.loads((project.folder / "again.json").read_bytes()), json.loads(path.read_bytes()))
    new = gpuprof.run(project.folder / "kernel.toml", params={"rows": 8, "cols": [64, 128], "WG": 32}, time=0.01)
    changes = gpuprof.compare(run, new).changes
    assert [(change.old.params["cols"], change.new.params["cols"]) for change in changes] == [(64, 64), (128, 128)]
    assert all(change.speedup for change in changes)


def key(text):
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def test_its_roofline_is_used_and_its_interrupted_search_resumes(project, home, adapter):
    """These files are named by hashes, which are spelled out here as that release made them."""
    manifest = project.folder / "kernel.toml"
    fields = ("name", "backend", "driver", "kind", "features", "limits", "loop_cap", "browser")
    about = (
        f"(1, {manifest!r}, {manifest.read_text()!r}, Settings(seed=0, batch=None, timeout_s=30.0, time_s=0.001, "
        "cold=False, hard=False, pattern=None, repeat=1, runtime_checks=True, rewrites=True, baseline=None, "
        f"onnx_web=None), {{}}, [Adapter({', '.join(f'{name}={getattr(adapter, name)!r}' for name in fields)})], "
        "'default single-pass  WG=64;cols=1024;eps=1e-05;rows=8')"
    )
    journal = home / "searches" / f"{key(about)}.jsonl"
    (home / "searches" / "search.jsonl").rename(journal)
    # Rates that no canary outdoes, so that they are not measured again.
    limits = json.loads((home / "rooflines" / "roofline.json").read_text()) | {"gflop_per_s": 1e9}
    (home / "rooflines" / f"{key(f'1 {adapter.description} {adapter.driver}')}.json").write_text(json.dumps(limits))
    events = []
    request = Request.of("tune", manifest, {"params": {"rows": 8}, "time": 0.001})
    report = service.start(service.shared_engine(), request, lambda _, event: events.append(event)).wait()
    checked = [event.result for event in events if isinstance(event, Updated)]
    assert ["from an earlier search" in result.notes for result in checked[:4]] == [True] * 4
    assert report.results[report.winners[0]].roofline.gb_per_s == limits["gb_per_s"]
    assert not journal.exists()
