"""A run never costs the user a file, or the results that it has."""

import signal
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import gpuprof
from tests.helpers import DOUBLE, DOUBLE_MANIFEST, KERNELS, read_csv, wait_until

SAXPY = KERNELS / "saxpy.toml"
WAITING = "import time\ndef double(x):\n    open(__file__ + '.began', 'w')\n    time.sleep(100)"
linux = pytest.mark.skipif(sys.platform != "linux", reason="sends signals, and uses /proc and /dev/full")


@linux
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_signal_keeps_what_has_finished(project, name):
    process = project.start("check", SAXPY, project.kernel(reference=WAITING), "--csv", "r.csv")
    wait_until((project.folder / "ref.py.began").exists)
    process.send_signal(getattr(signal, name))
    process.communicate()
    assert process.returncode == 130
    assert [row["check"] for row in read_csv(project.folder / "r.csv")] == ["pass"]


@linux
@pytest.mark.parametrize("delay_s", [0, 0.05, 0.2, 0.6, None])
def test_ctrl_c_before_any_result_leaves_the_old_report_and_no_traceback(project, delay_s):
    old = project.write("r.json", "precious")
    process = project.start("run", project.kernel(reference=WAITING), "--json", old)

    def listening():
        caught = Path(f"/proc/{process.pid}/status").read_text().split("SigCgt:")[1].split()[0]
        return int(caught, 16) >> (signal.SIGTERM - 1) & 1

    wait_until(listening if delay_s is not None else (project.folder / "ref.py.began").exists)
    time.sleep(delay_s or 0)
    process.send_signal(signal.SIGINT)
    assert "Traceback" not in process.communicate()[1]
    assert (process.returncode, old.read_text()) == (130, "precious")


@linux
def test_a_file_that_cannot_be_written_does_not_cost_the_others(project):
    (project.folder / "out" / "y.npy").mkdir(parents=True)
    done = project.cli("check", SAXPY, "--csv", "/dev/full", "--json", "r.json", "--save-outputs", "out")
    assert done.returncode == 2
    assert ["cannot write out/y.npy" in done.stderr, "cannot write /dev/full" in done.stderr] == [True, True]
    assert gpuprof.Report.from_json(project.folder / "r.json").results[0].check.passed


@pytest.mark.parametrize(
    ("old", "new"),
    [("output = true", 'output = true, expected = "y.npy"'), ('"normal"', '"y.npy"'), (":double", ":stored")],
    ids=["expected", "an input", "read by the reference"],
)
def test_saved_outputs_never_replace_the_runs_own_data(project, old, new):
    reference = "import numpy as np\ndef double(x):\n    return 2 * x\ndef stored():\n    return np.load('y.npy')"
    kernel = project.kernel(DOUBLE.replace("2.0", "3.0"), DOUBLE_MANIFEST.replace(old, new), reference)
    np.save(project.folder / "y.npy", np.ones(100))
    done = project.cli("check", kernel, "--save-outputs", ".")
    assert (done.returncode, "it is an input of this run" in done.stderr) == (2, True)
    assert np.load(project.folder / "y.npy").tolist() == [1] * 100


@pytest.mark.parametrize("name", ["k.toml", "lib.wgsl", "helper.py", "factor.txt"])
@pytest.mark.parametrize(("command", "flag"), [("check", "--json"), ("export", "--html")])
def test_nor_does_a_report_or_a_page_replace_anything_that_was_read(project, command, flag, name):
    for file, text in {"lib.wgsl": "// shared", "helper.py": "F = 2", "factor.txt": "1"}.items():
        project.write(file, text)
    reference = "import helper\ndef double(x):\n    return helper.F * int(open('factor.txt').read()) * x"
    kernel = project.kernel('#include "lib.wgsl"\n' + DOUBLE, reference=reference)
    before = (project.folder / name).read_text()
    done = project.cli(command, kernel, flag, name)
    assert (done.returncode, "it is an input of this run" in done.stderr) == (2, True)
    assert (project.folder / name).read_text() == before
