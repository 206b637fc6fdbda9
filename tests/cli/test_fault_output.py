import shlex

import pytest

import gpuprof
from gpuprof.api.choices import as_command_line
from gpuprof.api.options import Request
from gpuprof.cli import actions
from gpuprof.report.faults import FaultCode, Note, Simulation
from gpuprof.report.records import Settings
from tests.cli.in_process import command_line
from tests.helpers import DOUBLE_MANIFEST, STEADY, faulty, made_up, made_up_race, report_of


@pytest.fixture
def show(monkeypatch):
    """Runs a command whose engine gives these results."""

    def run(*results, words=("run", "copy"), **fields):
        def start(_, request, __):
            run.settings = request.settings
            return report_of(*results, **fields)

        monkeypatch.setattr(actions.service, "start", start)
        monkeypatch.setattr(actions, "wait_for", lambda report: report)
        return command_line(*words)

    return run


def test_a_sweep_prints_each_fault_once_and_keeps_its_times(show):
    warning = made_up_race(lines=(2, 5), severity="warning")
    clue = Simulation(1.0, clues=(Note("the driver is the suspect"),))
    done = show(
        made_up("other", STEADY, faults=(warning,), simulation=clue),
        *(made_up("a", STEADY, params={"n": n}, **faulty(made_up_race(index=n))) for n in (1, 2, 3)),
    )
    assert [line.split(": ")[:2] for line in done.stderr.splitlines() if line.startswith(("k.wgsl", "gpuprof"))] == [
        ["k.wgsl:6:5", "error"],
        ["k.wgsl:5:5", "note"],
        ["k.wgsl:2:5", "warning"],
        ["k.wgsl:5:5", "note"],
        ["gpuprof", "note"],
    ]
    assert "in other, the driver" in done.stderr
    assert ["100 µs" in line for line in done.stdout.splitlines() if "fail (race)" in line] == [True] * 3
    assert done.exit_code == 1


def test_only_a_part_that_was_left_out_earns_a_line(show):
    assert show(made_up("a", STEADY, simulation=Simulation(1.0))).output == show(made_up("a", STEADY)).output
    results = [
        made_up("a", STEADY, simulation=Simulation(1e-7, "the budget ran out")),
        made_up("b", STEADY, simulation=Simulation(0.9999, "the budget ran out")),
        made_up("c", STEADY, simulation=Simulation(0.0, "not simulated: it uses ray queries")),
    ]
    assert [line for line in show(*results).stdout.splitlines() if "simulated" in line] == [
        "a, b: simulated under 0.1% to 99.9% of the workgroups (the budget ran out); --sanitize all sees everything",
        "c: not simulated: it uses ray queries",
    ]
    assert "--sanitize" not in show(*results, settings=Settings(sanitize="all")).stdout


@pytest.mark.parametrize("command", ["check", "run", "tune"])
@pytest.mark.parametrize(("given", "kept"), [(True, None), (False, 0), (0, 0), (1, 1), (0.25, 0.25), ("all", "all")])
def test_the_budget_survives_a_trip_through_the_command_line(show, command, given, kept):
    request = Request.of(command, "copy", {"sanitize": given})
    show(made_up("a", STEADY), words=shlex.split(as_command_line(request))[1:])
    assert request.settings.sanitize == show.settings.sanitize == kept


def test_a_bad_budget_is_refused():
    for value in ("most", "2", -1, float("nan"), float("inf"), [1]):
        with pytest.raises(gpuprof.Error, match='sanitize must be "all", or seconds'):
            gpuprof.check("copy", sanitize=value)
    with pytest.raises(gpuprof.Error, match="not 'most'"):
        command_line("check", "copy", "--sanitize", "most")
    with pytest.raises(gpuprof.Error, match="cannot go together"):
        command_line("check", "copy", "--sanitize", "2", "--no-sanitize")


def test_a_variant_inherits_or_replaces_what_is_allowed(project):
    more = 'allow = ["race"]\n[variants.a]\n[variants.b]\nallow = []\n[variants.c]\nallow = "uninitialised"\n'
    variants = gpuprof.load(project.kernel(manifest=DOUBLE_MANIFEST + more)).variants.values()
    assert [variant.allow for variant in variants] == [(FaultCode.RACE,), (), (FaultCode.UNINITIALISED,)]
    with pytest.raises(gpuprof.Error, match=r':7:1: no fault "uninitialized"; did you mean "uninitialised"'):
        gpuprof.load(project.kernel(manifest=DOUBLE_MANIFEST + 'allow = ["uninitialized"]'))
