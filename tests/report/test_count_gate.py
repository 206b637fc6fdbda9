import pytest

import gpuprof
from tests.counted import write

BEFORE = "let v = x[i];\ny[i] = v * 2.0;"


def report(project, body, **options):
    return gpuprof.explain(write(project, body, groups=4), **{"adapter": "simulator", **options})


@pytest.mark.parametrize(
    ("body", "rose"),
    [
        (f"// A comment moves the lines.\n{BEFORE}", {}),
        ("let v = x[i];\nlet w = v;\ny[i] = w;", {}),
        ("let v = x[i];\ny[i] = v * 2.0 + v;", {"flops": "line 8", "all ops, with idle lanes": "line 8"}),
        (
            "let v = x[i];\ny[i << 3u] = v * 2.0;",
            {"sectors": "line 8", "integer ops": "line 8", "all ops, with idle lanes": "line 8"},
        ),
        ("let v = x[i];\ny[i] = v / 2.0;", {}),
        ("let v = x[i];\ny[i] = select(v, v * 2.0, v > 0.0);", {"all ops, with idle lanes": "line 8"}),
        ("let v = x[i];\ny[i] = exp(v);", {"special ops": "line 8"}),
        ("let v = x[i];\nworkgroupBarrier();\ny[i] = v * 2.0;", {"barriers": "line 8"}),
    ],
)
def test_a_count_that_rises_fails_and_names_its_line(project, body, rose):
    comparison = gpuprof.compare(report(project, BEFORE), report(project, body), counts=True)
    assert {each.name: each.where for each in comparison.changes[0].counts if each.regressed} == rose
    assert comparison.passed == (not rose)


@pytest.mark.parametrize(
    ("old", "new", "rose"),
    [
        ("y[i] = select(0.0, x[i], x[i] > 0.0);", "y[i] = max(x[i], x[i]);", []),
        ("let v = x[i] * 2.0;\nif t == 0u { y[i] = v; }", "if t == 0u { y[i] = x[i] * 2.0; }", []),
        ("y[i] = x[i & 63u];", "y[i] = x[i & 255u];", ["distinct bytes"]),
        ("y[i] = x[i & 255u];", "y[i] = x[i % arrayLength(&x)];", ["special ops"]),
    ],
)
def test_only_more_work_in_all_fails(project, old, new, rose):
    (change,) = gpuprof.compare(report(project, old), report(project, new), counts=True).changes
    assert [each.name for each in change.counts if each.regressed] == rose


def test_contention_is_judged_for_each_access(project):
    def atomics(*lines):
        kernel = write(project, "\n".join(lines), groups=64, types=("f32", "atomic<u32>"), y=8192)
        return gpuprof.explain(kernel, adapter="simulator")

    spread = "atomicAdd(&y[4096u + i], 1u);"
    old = atomics(spread, "atomicAdd(&y[i / 64u], 1u);")
    (change,) = gpuprof.compare(old, atomics(spread, "atomicAdd(&y[i / 4096u], 1u);"), counts=True).changes
    assert [(each.old, each.new, each.where) for each in change.counts if each.regressed] == [(63, 4095, "line 8")]
    assert gpuprof.compare(old, atomics("atomicAdd(&y[i / 64u], 1u);"), counts=True).passed


def test_workgroups_that_do_nothing_and_copies_are_costs_too(project):
    body = "if i < 256u { y[i] = x[i]; }"
    old = report(project, body)
    kernel = write(project, body, groups=40)
    kernel.write_text(kernel.read_text().replace("[{ entry", '[{ clear = "y" }, { entry'))
    (change,) = gpuprof.compare(old, gpuprof.explain(kernel, adapter="simulator"), counts=True).changes
    assert {each.name for each in change.counts if each.regressed} > {"invocations", "bytes copied and cleared"}


def test_the_command_line_gates_on_counts_with_no_device(project):
    report(project, BEFORE).to_json(project.folder / "old.json")
    report(project, BEFORE.replace("2.0", "2.0 + v")).to_json(project.folder / "new.json")
    done = project.cli("compare", "old.json", "new.json", "--counts", "--markdown")
    assert (done.returncode, "| flops | 256 | 512 | +100.0% | regression, most at line 8 |" in done.stdout) == (1, True)
    assert project.cli("compare", "old.json", "new.json", "--counts", "--threshold", 100).returncode == 0
    assert project.cli("compare", "new.json", "old.json", "--counts").returncode == 0


def test_what_was_not_counted_alike_never_passes(project):
    old = report(project, BEFORE)
    uncounted = gpuprof.check(project.folder / "k.toml", adapter="simulator")
    for first, second in ((old, uncounted), (uncounted, old), (old, report(project, BEFORE, subgroup_size=64))):
        assert not gpuprof.compare(first, second, counts=True).passed
