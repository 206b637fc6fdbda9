import pytest

import gpuprof
from benchmarks.plain import load
from gpuprof.devices.interface import Timing
from gpuprof.worker import batching
from tests.helpers import DOUBLE, DOUBLE_MANIFEST, KERNELS, QUICK

QUEUE = """
    @group(0) @binding(0) var<storage, read> x: array<f32>;
    @group(0) @binding(1) var<storage, read_write> y: array<f32>;
    @group(0) @binding(2) var<storage, read_write> next: atomic<u32>;
    @compute @workgroup_size(64) fn main() {
        for (var i = atomicAdd(&next, 1u); i < arrayLength(&y); i = atomicAdd(&next, 1u)) { y[i] = 2.0 * x[i]; }
    }"""


def with_a_queue(project, output="output = true"):
    project.write("queue.wgsl", QUEUE)
    variants = 'variants.plain = {}\nvariants.queue = { source = "queue.wgsl", buffers.next = {} }'
    return project.kernel(manifest=DOUBLE_MANIFEST.replace("output = true", output) + variants)


@pytest.mark.parametrize("output", ["output = true", 'output = true, init = "zeros"'])
def test_a_spent_work_queue_is_timed_alone_and_compared_like_for_like(project, output):
    plain, queue = gpuprof.run(with_a_queue(project, output), batch=8, **QUICK).results
    assert [{sample.batch for sample in samples} for samples in (plain.samples, plain.lone_samples, queue.samples)] == [
        {8},
        {1},
        {1},
    ]
    assert "batches of one, each from a restored state, as iteration 2 writes 0 values of y" in queue.message
    assert {sample.round for sample in plain.lone_samples} == {sample.round for sample in queue.samples}
    assert (plain.unbatched, queue.speedup.baseline) == ("", "plain")


def in_place(project, body, keys='init = "uniform"', type_="f32"):
    wgsl = f"""
        @group(0) @binding(0) var<storage, read_write> y: array<{type_}>;
        @compute @workgroup_size(64) fn main(@builtin(local_invocation_index) i: u32) {{ {body} }}"""
    manifest = f"""
        source = "k.wgsl"
        stages = [{{ entry = "main", workgroups = [1] }}]
        buffers.y = {{ shape = [64], output = true{keys and ", "}{keys} }}"""
    return project.kernel(wgsl, manifest)


def test_a_batch_that_overflows_is_not_timed(project):
    (result,) = gpuprof.run(in_place(project, "y[i] *= 1e20;"), batch=4, **QUICK).results
    assert (result.unbatched, result.samples[0].batch) == ("y is no longer finite after 4 iterations", 1)


def charged(runner, monkeypatch, cost_us):
    """The kernel really runs, but its time is `cost_us` of the state that it starts on, so that no test is timed."""
    advance = runner.advance

    def timed(iterations, stamped=False):
        cost = cost_us(runner.unpacked("y"))
        advance(iterations)
        return Timing(cost)

    monkeypatch.setattr(runner, "advance", timed)
    return runner


@pytest.mark.parametrize(
    ("cost_us", "reason"),
    [
        (
            lambda y: 100 if y[0] == 0 else 10,
            "iteration 32 takes 0.1 times as long as the first, given what is left in y",
        ),
        (lambda y: 100 + 400 * int(y[0]), "iteration 32 takes 120 times as long as the first, given what is left in y"),
        (lambda y: 100 + 10 * int(y[0]), "iteration 32 takes 4.1 times as long as the first, given what is left in y"),
        (lambda y: 100 + int(y[0]) / 10, ""),
    ],
    ids=["done once", "soaring", "growing", "steady"],
)
def test_an_iteration_whose_time_depends_on_the_state_is_found(project, bench, monkeypatch, cost_us, reason):
    runner = charged(load(bench, in_place(project, "y[i] += 1u;", "init = 0", "u32")), monkeypatch, cost_us)
    monkeypatch.setattr(batching, "DIFFERENT", batching.DIFFERENT_ON_SOFTWARE)
    assert batching.why_unbatched(runner, 32) == reason


def test_an_output_that_the_kernel_reads_is_poisoned_again_for_each_sample(project, bench, monkeypatch):
    kernel = in_place(project, "y[i] = select(y[i] + 1u, 0u, y[i] > 1000u);", "", "u32")
    runner = charged(load(bench, kernel), monkeypatch, lambda y: 100 if y[0] > 1000 else 10)
    runner.unbatched = batching.why_unbatched(runner, 1)
    assert "takes 0.1 times" in runner.unbatched
    for _ in range(2):
        runner.time(1)
    assert not runner.unpacked("y").any()


@pytest.mark.parametrize(
    ("kernel", "options"),
    [(KERNELS / "saxpy.toml", {}), ("softmax", {"variant": "tree", "params": {"rows": 2}}),
     ("extent", {"params": {"n": 999}}), ("wave", {"params": {"nsteps": 2}})],
)  # fmt: skip
def test_kernels_whose_state_changes_no_work_keep_their_batches(kernel, options):
    for result in gpuprof.run(kernel, batch=4, **options, **QUICK).results:
        assert (result.unbatched, result.samples[0].batch, result.lone_samples) == ("", 4, ())


def test_a_kernel_with_no_state_is_not_even_run_to_find_out(project, bench, monkeypatch):
    runner = load(bench, project.kernel())
    monkeypatch.setattr(runner, "loaded", None)
    assert batching.why_unbatched(runner, 1024) == ""


ROUNDS = "const ROUNDS = 4;\n" + DOUBLE.replace("2.0 *", "f32(ROUNDS) *")
UNCHECKED = DOUBLE_MANIFEST.replace('reference = "ref.py:double"', "")


@pytest.mark.parametrize("manifest", [UNCHECKED, DOUBLE_MANIFEST], ids=["unchecked", "both pass"])
def test_cases_that_write_different_outputs_have_no_speedup(project, manifest):
    kernel = project.kernel(ROUNDS, manifest, "def double(x, ROUNDS):\n    return ROUNDS * x")
    first, second = gpuprof.run(kernel, params={"ROUNDS": [4, 2]}, **QUICK).results
    assert (first.speedup.verdict, second.speedup, second.findings[0].code) == ("baseline", None, "different-outputs")


def test_unchecked_cases_that_differ_only_by_rounding_have_one(project):
    project.write("other.wgsl", DOUBLE.replace("2.0 * x[id.x]", "x[id.x] * 1.3 + x[id.x] * 0.700001"))
    kernel = project.kernel(manifest=UNCHECKED + 'variants.a = {}\nvariants.b.source = "other.wgsl"')
    assert gpuprof.run(kernel, **QUICK).results[1].speedup.baseline == "a"


@pytest.mark.parametrize(
    ("first", "second", "old", "new"),
    [
        ("2.0", "3.0", ", output = true", ""),
        ("bitcast<f32>(0x7fc00000u + id.x)", "bitcast<f32>(0x7fc00001u + id.x)", "", ""),
        ("f32(id.x == 77u)", "0.0", "n = 100", "n = 2000000"),
    ],
    ids=["no output", "all NaN", "sparse"],
)
def test_nor_do_these_count_as_agreeing(project, first, second, old, new):
    project.write("other.wgsl", DOUBLE.replace("2.0", second))
    manifest = UNCHECKED.replace(old, new) + 'variants.a = {}\nvariants.b.source = "other.wgsl"'
    result = gpuprof.run(project.kernel(DOUBLE.replace("2.0", first), manifest), **QUICK).results[1]
    assert (result.speedup, result.findings[0].code) == (None, "different-outputs")
