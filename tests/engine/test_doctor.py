import json
import math

import pytest

import gpuprof
from gpuprof.engine.doctor import judging
from gpuprof.plan.strategies import STRATEGIES
from gpuprof.report.adapter import Adapter, AdapterKind
from gpuprof.report.records import Check, OutputCheck, Status
from gpuprof.worker.pacing import Reading
from tests.helpers import STEADY, made_up, report_of

GPU = Adapter("gpu", kind=AdapterKind.DISCRETE, features=("timestamp-query",))


def test_the_command_tries_everything_and_writes_its_file(project):
    done = project.cli("doctor", "--adapter", "wgpu", "--json", "doctor.json")
    (examination,) = json.loads((project.folder / "doctor.json").read_text(encoding="utf-8"))["examinations"]
    outcomes = {trial["name"]: trial["outcome"] for trial in examination["trials"]}
    assert len(outcomes) == 6 + len(STRATEGIES)
    assert all(name in done.stdout for name in outcomes)
    # The rest depend on how busy this machine is.
    assert {outcomes[name] for name in ("poison survives", "the timer's tick", *STRATEGIES)} == {"holds"}
    assert done.returncode == ("fails" in outcomes.values())


def test_with_no_adapter_it_says_why_and_still_writes_its_file(project, monkeypatch):
    for name in ("VK_DRIVER_FILES", "VK_ICD_FILENAMES", "__EGL_VENDOR_LIBRARY_FILENAMES"):
        monkeypatch.setenv(name, str(project.folder / "none.json"))
    monkeypatch.setenv("GPUPROF_HOME", str(project.folder))
    done = project.cli("doctor")
    assert done.returncode == 3
    assert "no WebGPU adapter was found" in (project.folder / "doctor.json").read_text(encoding="utf-8")


def test_a_mistyped_adapter_is_an_error():
    with pytest.raises(gpuprof.Error, match='no adapter matches "nonesuch"'):
        gpuprof.doctor("nonesuch")


@pytest.mark.parametrize("stamped", [True, False])
@pytest.mark.parametrize(("step_us", "outcome"), [(1, "holds"), (1000, "fails")])
def test_a_wait_in_steps_of_a_millisecond_is_found(stamped, step_us, outcome):
    times = (150, 400, 650, 900, 1150, 1400)
    ladder = {t: [Reading(30 + math.ceil(t / step_us) * step_us, t if stamped else None, 5, 0.032)] for t in times}
    assert judging.granularity(GPU, ladder).outcome == outcome


@pytest.mark.parametrize(("gpu_us", "outcome"), [(39_900, "holds"), (39_900 / 41.7, "fails"), (None, "fails")])
def test_a_wrong_period_is_found(gpu_us, outcome):
    assert judging.period(GPU, [Reading(40_000, gpu_us, 5, 0.032)]).outcome == outcome


def test_a_coarse_timer_fails_and_a_missing_one_is_absent():
    assert judging.tick(GPU, [Reading(40_000, 39_000, 5, 1000)]).outcome == "fails"
    assert judging.tick(Adapter("gpu"), [Reading(40_000, None, 5, 0)]).outcome == "absent"


@pytest.mark.parametrize(
    ("factor", "expected", "outcome"), [(1, 1, "holds"), (1.48, 1, "fails"), (2, 2, "holds"), (1.01, 2, "fails")]
)
def test_ratios_that_are_not_what_they_must_be_are_found(factor, expected, outcome):
    base, other = report_of(made_up("a", STEADY), made_up("b", STEADY * factor)).results
    assert judging.ratio(base, other, expected).outcome == outcome


def test_poison_that_a_driver_wipes_is_found():
    wiped = made_up("half", [], check=Check(Status.PASS, outputs=(OutputCheck("floats", 1024),)))
    assert judging.poison(wiped).outcome == "fails"
