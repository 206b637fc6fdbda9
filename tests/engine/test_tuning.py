import tomllib

import pytest

import gpuprof
from gpuprof.api import authoring, service
from gpuprof.api.options import Request
from gpuprof.engine.events import Updated
from tests.helpers import DOUBLE, DOUBLE_MANIFEST, KERNELS, QUICK


def test_wrong_and_oversized_configurations_are_rows():
    report = gpuprof.tune(KERNELS / "tree_sum.toml", **QUICK)
    rows = [(result.params["WG"], result.check.status) for result in report.results]
    assert (sorted(rows[:3]), rows[3:]) == (
        [(32, "pass"), (64, "pass"), (128, "pass")],
        [(96, "fail"), (4096, "unsupported")],
    )
    assert [r.time_us for r in report.results[:3]] == sorted(r.time_us for r in report.results[:3])
    assert (report.exit_code, report.winners[0]) == (0, 0)
    assert [i for i in (1, 2) if report.results[i].speedup.verdict != "slower"] == list(report.winners[1:])
    assert tomllib.loads(authoring.winning_params(report.results[0])) == {"params": report.results[0].params}


def searchable(project, tune):
    return project.kernel(
        "const A = 1; const B = 1;\n" + DOUBLE, DOUBLE_MANIFEST + f'tune = {tune}\nrequire = ["A <= B"]'
    )


def test_a_large_space_is_sampled_within_the_budget_and_under_require(project):
    results = gpuprof.tune(searchable(project, '{ A = "1..1000+1", B = "1..1000+1" }'), budget=12, **QUICK).results
    points = {(result.params["A"], result.params["B"]) for result in results}
    assert len(points) == len(results) == 12
    assert all(a <= b for a, b in points)


def test_an_interrupted_search_resumes_unless_the_source_has_changed(project):
    kernel = searchable(project, '{ A = [1], B = "1..12+1" }')

    def interrupt():
        def listen(_, event):
            if isinstance(event, Updated) and event.index == 9:
                job.stop()

        job = service.start(service.shared_engine(), Request.of("tune", kernel, QUICK), listen)
        assert job.wait().interrupted

    def recalled():
        results = gpuprof.tune(kernel, **QUICK).results
        assert sorted(result.params["B"] for result in results if result.wall_us) == list(range(1, 13))
        return sum("from an earlier search" in result.notes for result in results)

    interrupt()
    assert recalled() >= 2  # Of the first eight, up to six are timed again as finalists.
    interrupt()
    project.write("k.wgsl", "// edited\nconst A = 1; const B = 1;\n" + DOUBLE)
    assert recalled() == 0


def test_a_kernel_with_no_space_says_how_to_add_one():
    with pytest.raises(gpuprof.Error, match="nothing to tune"):
        gpuprof.tune(KERNELS / "saxpy.toml")
