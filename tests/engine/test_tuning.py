import tomllib

import numpy as np
import pytest

import gpuprof
from gpuprof.api import authoring, service
from gpuprof.api.options import Request
from gpuprof.engine.events import Updated
from gpuprof.report.report import winners_by_contest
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


def interrupt(kernel, **options):
    def listen(_, event):
        if isinstance(event, Updated) and event.index == 9:
            job.stop()

    job = service.start(service.shared_engine(), Request.of("tune", kernel, QUICK | options), listen)
    assert job.wait().interrupted


def recalled(kernel, **options):
    results = gpuprof.tune(kernel, **QUICK, **options).results
    assert sorted(result.params["B"] for result in results if result.wall_us) == list(range(1, 13))
    return sum("from an earlier search" in result.notes for result in results)


def test_an_interrupted_search_resumes_unless_the_source_has_changed(project):
    kernel = searchable(project, '{ A = [1], B = "1..12+1" }')
    interrupt(kernel)
    assert recalled(kernel) >= 2  # Of the first eight, up to six are timed again as finalists.
    interrupt(kernel)
    project.write("k.wgsl", "// edited\nconst A = 1; const B = 1;\n" + DOUBLE)
    assert recalled(kernel) == 0


@pytest.mark.parametrize("init", ["x.npy", "ref.py:load", "normal"], ids=["in the manifest", "by a function", "given"])
def test_nor_does_it_resume_if_a_data_file_has_changed(project, init):
    kernel = searchable(project, '{ A = [1], B = "1..12+1" }')
    project.write("k.toml", kernel.read_text().replace("normal", init))
    path = project.folder / "x.npy"
    project.write(
        "ref.py",
        f"import numpy as np\ndef double(x):\n    return 2 * x\ndef load():\n    return np.load({str(path)!r})",
    )
    options = {"inputs": {"x": path}} if init == "normal" else {}
    np.save(path, np.ones(100))
    interrupt(kernel, **options)
    np.save(path, np.arange(100))
    assert recalled(kernel, **options) == 0


def test_nor_under_another_prelude(project):
    kernel = searchable(project, '{ A = [1], B = "1..12+1" }')
    interrupt(kernel, prelude=project.write("one.wgsl", "const C = 1;"))
    assert recalled(kernel, prelude=project.write("two.wgsl", "const C = 2;")) == 0


def test_each_adapter_has_its_own_finalists_and_winner(project):
    kernel = searchable(project, "{ A = [1], B = [1, 2] }")
    report = gpuprof.tune(kernel, adapter="0", browser=True, **QUICK)
    assert [(bool(r.adapter.browser), r.speedup.verdict == "baseline") for r in report.results] == [
        (False, True), (False, False), (True, True), (True, False),
    ]  # fmt: skip
    assert all(result.speedup.baseline_adapter == result.adapter.title for result in report.results)
    assert [indices[0] for indices in winners_by_contest(report)] == [0, 2]


@pytest.mark.parametrize("wgsl", [DOUBLE, "// WG\n" + DOUBLE.replace("if id.x", "const WG = 64; if id.x")])
def test_a_name_that_reaches_nothing_is_an_error(project, wgsl):
    kernel = project.kernel(wgsl, DOUBLE_MANIFEST + 'tune = { WG = [32, 64] }\nrequire = ["WG > 1"]')
    with pytest.raises(gpuprof.Error, match=r'k\.toml:7:10: the tune name "WG" reaches nothing'):
        gpuprof.tune(kernel)


def test_a_name_may_reach_only_the_stages_one_branch_or_one_variant(project):
    project.write("branch.wgsl", "#if A == 2\nconst B = 1;\n#endif\n" + DOUBLE)
    manifest = DOUBLE_MANIFEST.replace('invocations = ["n"]', 'invocations = ["n + 64 * EXTRA"]')
    manifest += (
        'tune = { EXTRA = [0, 1], A = [1, 2], B = [1, 2] }\nvariants.plain = {}\nvariants.b.source = "branch.wgsl"'
    )
    results = gpuprof.tune(project.kernel(manifest=manifest), variant="plain", **QUICK).results
    assert sorted((r.params["EXTRA"], r.params["A"], r.params["B"]) for r in results) == [(0, 1, 1), (1, 1, 1)]


def test_with_no_reference_a_configuration_cannot_win_by_doing_less(project):
    loop = "var v = x[id.x]; for (var k = 0; k < TURNS; k++) { v = sin(v); } y[id.x] = v;"
    manifest = DOUBLE_MANIFEST.replace('reference = "ref.py:double"', "tune = { TURNS = [3000, 1] }")
    report = gpuprof.tune(project.kernel(DOUBLE.replace("y[id.x] = 2.0 * x[id.x];", loop), manifest), **QUICK)
    assert [report.results[index].params["TURNS"] for index in report.winners] == [3000]


def test_a_kernel_with_no_space_says_how_to_add_one():
    with pytest.raises(gpuprof.Error, match="nothing to tune"):
        gpuprof.tune(KERNELS / "saxpy.toml")


def test_nor_by_leaving_its_outputs_unwritten(project):
    manifest = DOUBLE_MANIFEST.replace('reference = "ref.py:double"', "tune = { EVERY = [64, 1] }")
    kernel = project.kernel(DOUBLE.replace("if id.x <", "if id.x % EVERY == 0u && id.x <"), manifest)
    report = gpuprof.tune(kernel, **QUICK)
    assert [report.results[index].params["EVERY"] for index in report.winners] == [1]


def test_a_name_for_another_kind_of_adapter_is_left_out_with_a_warning(project, capsys):
    kernel = project.kernel(
        "#if HAS_SUBGROUPS\nconst A = 1;\n#endif\n" + DOUBLE, DOUBLE_MANIFEST + "tune = { A = [1, 2] }"
    )
    assert len(gpuprof.tune(kernel, params={"HAS_SUBGROUPS": False}, **QUICK).results) == 1
    assert '"A" changes nothing in these cases' in capsys.readouterr().err
