import pytest

from gpuprof.report.records import Roofline, Work
from tests.helpers import STEADY, made_up, report_of

ROOF = Roofline(1e6, 1000, 0.01, f16_gflop_per_s=2000, matrix_gflop_per_s=10_000)


@pytest.mark.parametrize(
    ("gflop_per_s", "uses", "share", "ceiling"),
    [
        (800, {}, 0.8, "in f32"),
        (800, {"uses_f16": True}, 0.8, "in f32"),
        (1500, {"uses_f16": True}, 0.75, "in f16"),
        (7000, {"uses_f16": True, "uses_matrices": True}, 0.7, "in subgroup matrices"),
    ],
)
def test_a_kernel_is_held_to_the_ceiling_of_its_arithmetic(gflop_per_s, uses, share, ceiling):
    work = Work(dispatches=1, flops=gflop_per_s * 1e3 * 100, **uses)
    (result,) = report_of(made_up("a", STEADY, work=work, roofline=ROOF)).results
    assert (result.bound.limit, result.impossible) == ("arithmetic", ())
    assert result.bound.share == pytest.approx(share, rel=0.01)
    (finding,) = (finding for finding in result.findings if finding.code == "arithmetic-bound")
    assert ceiling in finding.evidence
    assert ("use subgroup matrices" in finding.remedy) != ("uses_matrices" in uses)
