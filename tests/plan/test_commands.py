"""Swaps, ranges, copies, clears and indirect stages."""

import numpy as np
import pytest

import gpuprof
from benchmarks.plain import load, open_bench
from gpuprof.api.options import Request
from gpuprof.errors import Unsupported
from gpuprof.plan.builder import UNSTAMPED_TRANSFERS
from gpuprof.plan.describe import describe_plan, describe_program
from gpuprof.plan.program import Program, Target
from gpuprof.report.adapter import Adapter, Quirk
from gpuprof.worker.batching import why_unbatched
from tests.devices.chromium import opened, played
from tests.helpers import KERNELS, assert_passes, checked
from tests.kernels.reference import every_command

EVERY_COMMAND = KERNELS / "every_command.toml"
DEVICES = [
    pytest.param({}, id="wgpu"),
    pytest.param({"browser": True}, id="browser"),
    pytest.param({"adapter": "dawn"}, id="dawn", marks=pytest.mark.new_driver),
]
STRATEGIES = ["sync-each", "pass-each", "single-pass", "indirect", "multi-dispatch:chunk=3,args=ring"]

COUNT_UP = """\
@group(0) @binding(0) var<storage, read> a: array<u32>;
@group(0) @binding(1) var<storage, read_write> b: array<u32>;
@compute @workgroup_size(1) fn main() { b[0] = a[0] + 1; }
fn count(i: u32, step: u32) { b[0] = a[0] + 1; }
"""
MAIN = '{ entry = "main", workgroups = 1 }'
BUFFERS = "buffers.a = { shape = [128], init = 10 }\nbuffers.b = { shape = [128] }"


def manifest(project, stages=MAIN, more="", buffers=BUFFERS, wgsl=COUNT_UP):
    """Its stages are on line 2, and `more` on line 3."""
    return project.kernel(wgsl, f'source = "k.wgsl"\nstages = [{stages}]\n{more}\n{buffers}')


def bound(**bind):
    pairs = ", ".join(f"{name} = {{ buffer = 'a', {keys} }}" for name, keys in bind.items())
    return f'{{ entry = "main", workgroups = 1, bind = {{ {pairs} }} }}'


def planned(kernel, strategy="single-pass", **adapter):
    (case,) = Request.of("check", kernel, {"strategy": strategy}).cases()
    program = Program(case.configuration, Adapter("gpu", **adapter), Target()).read()
    return program, case.strategy.plan(program)


@pytest.mark.parametrize("device", DEVICES)
def test_every_command_is_right_after_odd_and_even_steps_and_from_either_side(device):
    # After an odd number of steps, the second run starts with the pair the other way round.
    assert_passes(EVERY_COMMAND, strategies=STRATEGIES, repeat=2, **device)
    assert_passes(EVERY_COMMAND, params={"nsteps": 4}, **device)


def test_the_page_plays_every_command(project):
    project.write("reference.py", (KERNELS / "reference.py").read_text())
    project.write("every_command.wgsl", (KERNELS / "every_command.wgsl").read_text())
    (result,) = played(project, project.write("k.toml", EVERY_COMMAND.read_text()))
    assert (result.check.status, bool(result.gpu_us)) == ("pass", True)


def test_a_batch_goes_on_from_the_latest_contents(bench):
    runner = load(bench, EVERY_COMMAND, params={"nsteps": 3})
    state, arena = (runner.problem.input(name).copy() for name in ("state", "arena"))
    runner.restart(2)
    runner.advance(1)
    for _ in range(3):
        state = every_command(state, arena, 3)["next"]
    assert (runner.output("next").tolist(), runner.output("arena").tolist()) == (state.tolist(), arena.tolist())
    runner.release()


@pytest.mark.parametrize("pair", ['["a", "b"]', '["b", "a"]'])
def test_either_of_a_pair_as_an_output_is_the_latest(project, pair):
    buffers = "buffers.a = { shape = [1], init = 10, output = true }\nbuffers.b = { shape = [1], output = true }"
    kernel = manifest(project, more=f"swap = [{pair}]\nsteps = 3", buffers=buffers)
    assert checked(kernel, save_outputs=project.folder).message == ""
    assert [np.load(project.folder / f"{name}.npy").tolist() for name in "ab"] == [[13], [13]]


@pytest.mark.parametrize(("output", "steps"), [("a", 1), ("b", 2)])
def test_a_swap_alone_does_not_count_as_writing(project, output, steps):
    buffers = BUFFERS.replace(f"{output} = {{", f"{output} = {{ output = true,")
    wgsl = COUNT_UP.replace("{ b[0] = a[0] + 1; }", "{ if a[0] == 99 { b[0] = 1; } }")
    result = checked(manifest(project, more=f'swap = [["a", "b"]]\nsteps = {steps}', buffers=buffers, wgsl=wgsl))
    assert result.message == "the kernel wrote nothing"
    assert not any("changed its input" in diagnostic.message for diagnostic in result.diagnostics)


def test_a_pair_whose_work_runs_out_is_not_batched(project, bench):
    wgsl = COUNT_UP.replace("{ b[0] = a[0] + 1; }", "{ if done == 0 { b[0] = a[0] + 1; } done = 1; }", 1)
    wgsl += "@group(0) @binding(2) var<storage, read_write> done: u32;"
    buffers = "buffers = { a = { shape = [1], init = 10, output = true }, b = { shape = [1] }, done = {} }"
    runner = load(bench, manifest(project, more='swap = [["a", "b"]]', buffers=buffers, wgsl=wgsl))
    assert why_unbatched(runner, 4).endswith(
        "writes 0 values of a where the first writes 1, given what is left in done"
    )
    runner.release()


@pytest.fixture(params=["wgpu", "browser", pytest.param("dawn", marks=pytest.mark.new_driver)])
def any_bench(request):
    if request.param == "browser":
        with opened() as device:
            yield open_bench(opener=lambda _: device)
    else:
        yield request.getfixturevalue("bench") if request.param == "wgpu" else open_bench("dawn")


def test_gpu_time_includes_a_copy_at_either_end_of_a_batch(project, any_bench):
    def timed(stages):
        more = "buffers.x = { shape = ['2 ** 24'] }\nbuffers.y = { shape = ['2 ** 24'] }"
        runner = load(any_bench, manifest(project, stages, more))
        gpu_us = min(filter(None, (runner.time(1).gpu_us for _ in range(5))))
        timeline = runner.timeline(1)
        runner.release()
        return gpu_us, timeline.stage_us

    copy = '{ copy = "x", to = "y" }'
    # No memory copies 64 MiB in under 10 µs.
    least_us = max(2 * timed(MAIN)[0], 10)
    for stages in (f"{copy}, {MAIN}", f"{MAIN}, {copy}"):
        gpu_us, stage_us = timed(stages)
        assert min(gpu_us, stage_us["copy x to y"]) > least_us


@pytest.mark.parametrize("device", DEVICES)
def test_textures_are_copied_and_need_no_variable(project, device):
    wgsl = """@group(0) @binding(0) var t: texture_storage_3d<r32uint, write>;
        @compute @workgroup_size(1, 1, 2) fn main(@builtin(global_invocation_id) id: vec3u) {
            textureStore(t, id, vec4(7 + id.z));
        }"""
    buffers = "buffers.t = { shape = [2, 1, 1] }\nbuffers.u = { shape = [2, 1, 1], output = true, expected = [7, 8] }"
    assert_passes(manifest(project, f'{MAIN}, {{ copy = "t", to = "u" }}', buffers=buffers, wgsl=wgsl), **device)


def test_inspect_and_the_report_tell_of_each_command():
    program, made = planned(EVERY_COMMAND, quirks=(Quirk.UNORDERED_STAMPS,))
    text = "\n".join([*describe_program(program), *describe_plan(made)])
    for line in (
        "An iteration is 25 commands: these, 5 times.",
        'clear arena: 4 bytes of "arena" from offset 256',
        'visit: workgroups as counted in 12 bytes of "queue" from offset 256',
        'copy state to arena: 16 bytes of "state" from offset 8, to offset 4',
        'advance sees 32 bytes of "arena" from offset 512',
        "After each step, state and next change places.",
    ):
        assert line in text
    work = made.work
    assert (work.dispatches, work.copies, work.clears, work.transferred_bytes) == (15, 5, 5, 100)
    assert [stage.indirect for stage in work.stages] == [False, True, False]
    assert made.notes == (UNSTAMPED_TRANSFERS,)


@pytest.mark.parametrize(
    ("stage", "more", "reason"),
    [("", 'swap = [["a", "b"]]', "cannot change places"), (', { clear = "a" }', "", "copies and clears only between")],
)
def test_a_fused_strategy_says_why_it_cannot(project, stage, more, reason):
    kernel = manifest(project, '{ each = "count", over = 1 }' + stage, more)
    assert not planned(kernel)[1].work.fusable
    with pytest.raises(Unsupported, match=reason):
        planned(kernel, "megakernel")


@pytest.mark.parametrize(
    ("access", "size", "message"),
    [("read_write", 260, "can write what the other sees"), ("read", 256, "both read-only and writable")],
)
def test_aliases_are_refused_at_both_bindings(project, access, size, message):
    wgsl = COUNT_UP.replace("read>", f"{access}>")
    with pytest.raises(gpuprof.Error, match=message) as raised:
        planned(manifest(project, bound(a=f"size = {size}", b="offset = 256"), wgsl=wgsl))
    assert [(d.location.path[-6:], d.location.line) for d in raised.value.diagnostics] == [("k.wgsl", 1), ("k.wgsl", 2)]


def test_an_offset_must_suit_the_adapter_and_is_warned_of_for_pages(project, adapter):
    kernel = manifest(project, bound(a="offset = 128"))
    with pytest.raises(Unsupported, match="offset 128, and gpu needs a multiple of 256"):
        planned(kernel)
    assert adapter.limits["min-storage-buffer-offset-alignment"] <= 128
    (warning,) = checked(kernel).diagnostics
    assert (warning.location.line, "minStorageBufferOffsetAlignment" in warning.message) == (2, True)


@pytest.mark.parametrize(
    ("stages", "more", "line", "message"),
    [
        (MAIN, 'swap = ["a", "b"]', 3, "a list of pairs"),
        (MAIN, 'swap = [["a", "c"]]', 3, 'no buffer "c"'),
        (MAIN, 'swap = [["a", "a"]]', 3, "named twice"),
        (MAIN, 'swap = [["a", "c"]]\nbuffers.c.shape = [4]', 3, r"not \[128\] of uint32 and \[4\] of uint32"),
        (bound(a="offset = 512"), "", 2, 'offset 512 is past the end of "a"'),
        (bound(a="offset = 256, size = 260"), "", 2, "run past the end"),
        (bound(a="size = 6"), "", 2, "a multiple of 4, but it is 6"),
        (bound(a="offset = -4"), "", 2, "0 or more"),
        ('{ copy = "a" }', "", 2, "`copy` with `to`"),
        ('{ clear = "a", fold = true }', "", 2, "no other key but `when`"),
        ('{ copy = "a", to = "a" }', "", 2, "cannot copy within"),
        ('{ copy = "a", to = "c" }', "buffers.c.shape = [4]", 2, '512 bytes of "a" to 16 of "c"'),
        ('{ entry = "main", indirect = "b" }', "", 2, "counts from a buffer that it can write"),
        ('{ entry = "main", indirect = "c" }', "buffers.c.shape = [2]", 2, "12 bytes from offset 0 run past"),
        ('{ entry = "main", indirect = "a", fold = true }', "", 2, "needs the counts beforehand"),
    ],
)
def test_a_mistake_is_named_at_its_line(project, stages, more, line, message):
    with pytest.raises(gpuprof.Error, match=rf"k\.toml:{line}:\d+: .*{message}"):
        planned(manifest(project, stages, more))
