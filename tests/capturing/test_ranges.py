"""Consecutive dispatches as one kernel."""

import gpuprof
from tests.capturing.visiting import manifest, write_program
from tests.helpers import assert_passes, checked

HEAD = """
add, double = gpu.pipeline("add", unary("x[i] + 1.0")), gpu.pipeline("double", unary("x[i] * 2.0"))
x, a, b = gpu.ramp(64), gpu.zeros(64), gpu.zeros(64)
"""
FUSED = """
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) { y[id.x] = (x[id.x] + 1) * 2 + 1; }
"""


def ranged(project, code, *ranges):
    return gpuprof.capture(write_program(project, HEAD + code), project.folder / "out", ranges=ranges)


def outputs(capture, name):
    return [key for key, buffer in manifest(capture, name)["buffers"].items() if buffer.get("output")]


def test_a_chain_through_pooled_buffers_runs_under_other_strategies_and_takes_a_fused_variant(project):
    capture = ranged(project, "for step in ((add, [x, a]), (double, [a, b]), (add, [b, a])): gpu.run(*step, 1)", "1..3")
    folder = capture.folders[-1]
    assert_passes(folder, strategies=["single-pass", "submit-each", "pass-each"])
    (last,) = outputs(capture, folder.name)
    (folder / "fused.wgsl").write_text(FUSED)
    stage = f'{{ entry = "main", source = "fused.wgsl", workgroups = [1], bind = {{ y = "{last}" }} }}'
    with (folder / "kernel.toml").open("a") as file:
        file.write(f"\n[variants.fused]\nstages = [{stage}]\n")
    assert_passes(folder)
    (folder / "fused.wgsl").write_text(FUSED.replace("* 2", "* 3"))
    assert checked(folder, variant="fused").check.status == "fail"


def test_copies_clears_parts_of_buffers_and_counts_link_its_stages(project):
    code = """
counts, joined = gpu.buffer(np.zeros(4, "u4"), "STORAGE|INDIRECT"), gpu.ramp(128, 500)
counter = unary("1u + u32(x[i] < 0.0)").replace("write> y: array<f32>", "write> y: array<u32>")
encoder = gpu.device.create_command_encoder()
gpu.dispatch(encoder, add, [x, {"buffer": joined, "size": 256}], 1)
gpu.dispatch(encoder, double, [x, a], 1)
encoder.copy_buffer_to_buffer(a, 0, joined, 256, 128)
encoder.clear_buffer(joined, 0, 16)
gpu.dispatch(encoder, gpu.pipeline("count", counter), [x, counts], 1)
computing = encoder.begin_compute_pass()
computing.set_pipeline(last := gpu.pipeline("last", unary("x[i] + x[i + 64]")))
computing.set_bind_group(0, gpu.group(last, joined, b))
computing.dispatch_workgroups_indirect(counts, 4)
computing.end()
gpu.queue.submit([encoder.finish()])
"""
    capture = ranged(project, code, "1..4")
    folder = capture.folders[-1]
    stages = manifest(capture, folder.name)["stages"]
    assert [next(iter(stage)) for stage in stages] == ["entry", "entry", "copy", "clear", "entry", "entry"]
    assert stages[-1]["indirect"]["offset"] == 4
    assert capture.ranges[0].warnings == ()
    assert_passes(folder)
    source = folder / "stage-add.wgsl"
    source.write_text(source.read_text().replace("+ 1.0", "+ 2.0"))
    assert checked(folder).check.status == "fail"


def test_what_the_host_reads_is_checked_and_what_it_writes_is_an_input(project):
    code = """
staging = gpu.device.create_buffer(size=256, usage="MAP_READ|COPY_DST")
encoder = gpu.device.create_command_encoder()
gpu.dispatch(encoder, add, [x, a], 1)
encoder.copy_buffer_to_buffer(a, 0, staging, 0, 256)
gpu.dispatch(encoder, double, [a, b], 1)
gpu.queue.submit([encoder.finish()])
gpu.queue.write_buffer(b, 0, np.full(4, 7, "f4"))
for scale in (2, 3):
    gpu.run(gpu.pipeline("scale", unary("x[i] * K", "override K: f32;"), {"K": scale}), [b, gpu.zeros(64)], 1)
"""
    capture = ranged(project, code, "1..2", "2..4", "4..5")
    assert len(outputs(capture, "range-1-2")) == 2
    broken, baked = capture.ranges[1].warnings
    assert broken.startswith('"x" of dispatch 3 is an input') and baked.startswith("no one param could set K")
    assert (capture.ranges[2].obstacle, capture.exit_code) == ("the last dispatch was number 4", 2)
    assert_passes(capture.folders)


def test_the_original_is_checked_between_its_stages_and_any_variant_on_what_the_host_reads_later(project):
    code = """
first = gpu.pipeline("first", unary("x[0]"))
for middle in (gpu.zeros(64), a):
    gpu.run(add, [x, middle], 1)
    gpu.run(first, [middle, b], 1)
gpu.queue.read_buffer(a)
"""
    capture = ranged(project, code, "1..2", "3..4")
    assert [len(outputs(capture, name)) for name in ("range-1-2", "range-3-4")] == [1, 2]
    source = capture.folders[-2] / "stage-add.wgsl"
    source.write_text(source.read_text().replace("i < arrayLength(&y)", "i < 1"))
    assert "63 never written" in checked(source.parent).message


def test_a_ping_pong_keeps_its_two_buffers(project):
    capture = ranged(project, "for _ in range(10): gpu.run(add, [x, a], 1); gpu.run(double, [a, x], 1)", "1..20")
    assert len(manifest(capture, "range-1-20")["buffers"]) == 3
    assert_passes(capture.folders[-1])
