"""Real counts, with the gains that an H200 measures for such kernels."""

from functools import cache

from gpuprof.report.analysis import analyse
from gpuprof.report.records import Clock, Experiment, Roofline, Settings, Speedup, StageShape, Verdict, Work
from gpuprof.report.suspects import suspects
from tests.counted import counted, write
from tests.helpers import made_up

ROOF = Roofline(gb_per_s=1000, gflop_per_s=10_000, dispatch_us=2)
TWO_LOOPS = """
    var v = x[i];
    for (var k = 0; k < 32; k++) { v = v * v + 0.1; }
    for (var k = 0; k < 96; k++) { v = v * v + 0.2; }
    y[i] = v;"""


@cache
def transpose(variant):
    return counted("transpose", variant=variant)


def findings(counts, gains, memory_share=0.1, workgroups=1024):
    """`gains` is by an experiment's kind, or by its kind and a word of its line."""
    experiments = []
    for suspect in suspects(counts):
        keys = [suspect.kind, *((suspect.kind, word) for word in suspect.places[0].text.replace(";", " ").split())]
        gain = next((gains[key] for key in keys if key in gains), 1.0)
        verdict = Verdict.FASTER if gain > 1 else Verdict.SAME
        speedup = Speedup(gain, 0.99 * gain, 1.01 * gain, verdict, Clock.GPU, "")
        experiments.append(Experiment(suspect.kind, suspect.places, speedup))
    work = Work(
        dispatches=1,
        moved_bytes=memory_share * 1e8,
        working_set_bytes=2**30,
        stages=(StageShape("main", workgroups, 256),),
    )
    result = made_up("a", [100] * 5, work=work, roofline=ROOF, counts=counts, experiments=tuple(experiments))
    # Its bytes were chosen for their share of the limit.
    return [finding for finding in analyse([result], Settings())[0].findings if finding.code != "stated-bytes"]


def test_a_finding_has_the_line_the_count_the_gain_and_the_remedy():
    (finding,) = findings(transpose("plain"), {"coalesced": 3.8, "no-store": 4.2, "cached": 1.05})
    assert (finding.code, finding.speedup.value, "y[" in finding.location.text) == ("uncoalesced", 3.8, True)
    assert "touches 8 times the sectors that it needs" in finding.evidence
    assert "With its accesses coalesced, the kernel measures 3.80× faster" in finding.evidence
    assert "go through a tile" in finding.remedy


def test_a_kernel_at_its_limit_is_told_so_and_gets_no_chores():
    for variant in ("padded", "tiled"):
        (finding,) = findings(
            transpose(variant), {"no-store": 1.5, "cached": 1.5, "no-barrier": 1.3}, memory_share=0.85
        )
        assert (finding.code, "at its limit" in finding.remedy) == ("memory-bound", True)
    assert findings(transpose("tiled"), {"no-bank-conflict": 1.15}, memory_share=0.85)[0].code == "bank-conflict"


def test_waste_that_costs_nothing_is_not_called_a_bottleneck():
    assert [finding.code for finding in findings(transpose("tiled"), {})] == ["no-gain", "below-limits"]
    first = findings(transpose("tiled"), {}, workgroups=8)[0]
    assert (first.code, "does not fill a GPU" in first.evidence) == ("bank-conflict", True)


def test_findings_come_in_order_of_gain(project):
    found = findings(counted(write(project, TWO_LOOPS)), {("no-loop", "32"): 1.34, ("no-loop", "96"): 3.86})
    assert [(f.code, f.location.line, f.speedup.value) for f in found] == [
        ("costly-loop", 10, 3.86),
        ("costly-loop", 9, 1.34),
    ]


def test_a_loop_is_not_named_where_a_line_within_it_explains_its_cost(project):
    counts = counted(
        write(project, "var v = 0.0;\nfor (var k = 0u; k < 64u; k++) {\nv += x[i * 64u + k];\n}\ny[i] = v;")
    )
    assert [f.code for f in findings(counts, {"no-loop": 60, "cached": 5.5, "coalesced": 1.4})] == ["uncoalesced"]


def test_conflicts_that_hide_one_another_are_named_with_their_joint_gain(project):
    counts = counted(
        write(project, "tile[t][0] = x[i];\ny[i] = tile[t][0];", "var<workgroup> tile: array<array<f32, 32>, 64>;")
    )
    joint = next(each for each in suspects(counts) if len(each.places) == 2)
    speedup = Speedup(2.0, 1.9, 2.1, Verdict.FASTER, Clock.GPU, "")
    result = made_up("a", [100] * 5, counts=counts, experiments=(Experiment(joint.kind, joint.places, speedup),))
    found = analyse([result], Settings())[0].findings
    assert [(f.code, f.location.line, "at lines 7 and 8 together" in f.evidence) for f in found] == [
        ("bank-conflict", 7, True),
        ("bank-conflict", 8, True),
    ]
