"""The exported page follows Python's rules. Each test runs it in Chromium."""

import json
from dataclasses import asdict, replace

import pytest

from gpuprof.plan.model import Args, ArgsMode, Dispatch, Plan, Schedule
from gpuprof.worker.portable import PAGE_LIMITS, ladder
from tests.devices.chromium import Tab, export, played, report_from
from tests.helpers import DOUBLE, DOUBLE_MANIFEST, KERNELS, wait_until

STEPS = Plan((), (), (), (), (Dispatch("a", 0, (1, 1, 1)),) * 3, 7, Schedule())
PLANS = [
    STEPS,
    replace(STEPS, schedule=Schedule(per_submit=1)),
    replace(STEPS, schedule=Schedule(per_submit=48, inflight=2)),
    replace(STEPS, schedule=Schedule(pass_each=True), args=(Args("a", ArgsMode.RING, 4, bytes(4)),)),
]

# Records each run, with the most submits that were unfinished at once. Each dispatch seems to take 25 ms.
WATCH = """
window.runs = [];
addEventListener("DOMContentLoaded", () => {
  let finished = 0, most = 0, submitted = 0;
  const { submit, onSubmittedWorkDone } = GPUQueue.prototype;
  GPUQueue.prototype.submit = function (buffers) {
    most = Math.max(most, ++submitted - finished);
    submit.call(this, buffers);
  };
  GPUQueue.prototype.onSubmittedWorkDone = async function () {
    const awaited = submitted;
    await onSubmittedWorkDone.call(this);
    finished = Math.max(finished, awaited);
  };
  const run = Loaded.prototype.run;
  Loaded.prototype.run = async function (count, schedule, stamps) {
    most = 0;
    const timing = await run.call(this, count, schedule, stamps);
    runs.push({ count, schedule, most });
    return { ...timing, wall_us: count * 25000 };
  };
});
"""

# Spoils the stamps of the first three samples, each in its own way.
SPOIL = """
addEventListener("DOMContentLoaded", () => {
  const faults = [
    (stamps) => stamps.fill(2n ** 64n - 1n, 1),
    (stamps) => stamps.fill(stamps[1] + 10n ** 12n, 1),
    (stamps) => stamps.fill(0n),
  ];
  const download = Player.prototype.download;
  Player.prototype.download = async function (size, copy) {
    const bytes = await download.call(this, size, copy);
    const timing = document.getElementById("status").textContent.startsWith("Timing");
    if (size === 16 && timing) faults.shift()?.(new BigUint64Array(bytes.buffer));
    return bytes;
  };
});
"""


def test_the_page_finds_the_schedule_of_a_dispatch_a_little_slower(project):
    with Tab(export(project, project.kernel()), project.folder) as tab:
        wait_until(lambda: tab.evaluate("typeof lookUp") == "function")
        for plan in PLANS:
            rungs = ladder(plan, 100)
            asked = [(us, batch * 21) for us in (0, 0.3, 7, 950, 25_000, 4e6) for batch in (1, 2, 100, 4096, 2**20)]
            script = f"{json.dumps(asked)}.map((pair) => lookUp(rungs, ...pair).schedule)"
            found = tab.evaluate(f"var rungs = {json.dumps(list(map(asdict, rungs)))}; JSON.stringify({script})")
            for (us, count), schedule in zip(asked, json.loads(found), strict=True):
                slower = next((rung.dispatch_us for rung in rungs if rung.dispatch_us >= us), us)
                assert us <= slower <= us * 1.42
                assert Schedule(**schedule) == plan.schedule_for(count, slower, PAGE_LIMITS)


@pytest.mark.parametrize(
    ("strategy", "schedule", "note"),
    [
        ("submit-each", Schedule(per_submit=1, inflight=4), "at most 4 submits are queued"),
        ("single-pass", Schedule(per_submit=4, inflight=1), "cut into submits of 4 dispatches"),
    ],
)
def test_the_page_keeps_submits_short_and_few_from_its_first_iteration(project, strategy, schedule, note):
    page = export(project, project.kernel(manifest="steps = 40\n" + DOUBLE_MANIFEST), "--strategy", strategy)
    with Tab(page, project.folder, WATCH) as tab:
        (result,) = report_from(tab, project.folder).results
        runs = [run for run in json.loads(tab.evaluate("JSON.stringify(runs)")) if run["count"] == 40]
    assert {(Schedule(**run["schedule"]), run["most"]) for run in runs} == {(schedule, schedule.inflight)}
    assert result.check.passed
    assert note in result.message


def test_a_bad_timestamp_costs_the_page_one_sample(project):
    (result,) = played(project, project.kernel(), before=SPOIL)
    assert f"3 of {len(result.samples) + 3} samples are left out" in result.message
    assert all(0 < sample.gpu_us < 2 * sample.wall_us for sample in result.samples)
    assert result.gpu_us


def test_the_page_says_why_it_leaves_out_subgroup_matrices(project):
    project.write("matrix.wgsl", "enable chromium_experimental_subgroup_matrix;\n" + DOUBLE)
    project.write("double.wgsl", "var<private> wide: f64;\n" + DOUBLE)
    variants = """
        variants.plain = {}
        variants.enabled.source = "matrix.wgsl"
        variants.required.require = ["HAS_F16", "HAS_SUBGROUP_MATRIX"]
        variants.native.source = "double.wgsl"
    """
    plain, enabled, required, native = played(project, project.kernel(manifest=DOUBLE_MANIFEST + variants))
    assert [r.check.status for r in (plain, enabled, required, native)] == ["pass", *["unsupported"] * 3]
    assert all("Chrome has only behind a flag" in result.message for result in (enabled, required))
    assert "shader-f64, which a browser lacks" in native.message


def test_the_page_expects_an_infinity_where_the_reference_overflows(project):
    kernel = project.elementwise(
        "y[i] = x[i] * 1e38 * select(1.0, 1e30, i == 0u);", "x * 1e38 * np.r_[1e30, [1] * 255]"
    )
    assert played(project, kernel)[0].check.status == "pass"


def test_export_warns_of_what_a_browser_may_refuse(project):
    wgsl = "enable chromium_disable_uniformity_analysis;\n" + (KERNELS / "divergent_barrier.wgsl").read_text()
    done = project.cli("export", project.write("k.wgsl", wgsl), "--html", "k.html")
    assert "k.wgsl:1:8: warning: this needs chromium_disable_uniformity_analysis" in done.stderr
    assert "non-uniform" in done.stderr


def test_the_page_fits_a_phone(project):
    with Tab(export(project, "softmax", "--set", "rows=4"), project.folder) as tab:
        tab.call("Emulation.setDeviceMetricsOverride", width=360, height=740, deviceScaleFactor=2, mobile=True)
        tab.press("run")
        wait_until(lambda: tab.evaluate("!document.getElementById('download').disabled"))
        widest = "Math.max(...[...document.querySelectorAll('td, button, canvas')].map((e) => e.getBoundingClientRect().right))"
        assert 300 < tab.evaluate(widest) <= 360
        assert tab.evaluate("getComputedStyle(document.querySelector('td + td'), '::before').content") == '"Check"'
