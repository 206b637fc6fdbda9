"""Kernels that are bound by arithmetic and by memory, some run once and some often. With `tiny`, many of nothing."""

import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "tests" / "capturing" / "programs"))
from gpu import Gpu, unary

SERIES = "fn series(v: f32) -> f32 { var s = v; for (var k = 0; k < 2000; k++) { s = s * 0.999 + 0.001; } return s; }"
STREAM = """
@group(0) @binding(0) var<storage, read> x: array<vec4f>;
@group(0) @binding(1) var<storage, read_write> y: array<vec4f>;
@compute @workgroup_size(256) fn main(@builtin(global_invocation_id) id: vec3u) { y[id.x] = x[id.x] + 1; }"""
TINY = 2000

gpu = Gpu(required_limits={"max-storage-buffer-binding-size": 2**28})


def repeat(label, code, count, workgroups, times):
    pipeline = gpu.pipeline(label, code)
    group = gpu.group(pipeline, gpu.ramp(count), gpu.zeros(count))
    started = time.perf_counter()
    encoder = gpu.device.create_command_encoder()
    computing = encoder.begin_compute_pass()
    computing.set_pipeline(pipeline)
    computing.set_bind_group(0, group)
    for _ in range(times):
        computing.dispatch_workgroups(workgroups)
    computing.end()
    gpu.queue.submit([encoder.finish()])
    gpu.queue.on_submitted_work_done_sync()
    return (time.perf_counter() - started) / times


if sys.argv[1:] == ["tiny"]:
    repeat("warm-up", unary("x[i]"), 64, 1, 1)
    print(f"result {repeat('tiny', unary('x[i]'), 64, 1, TINY) * 1e6:.1f}")
else:
    repeat("arithmetic", unary("series(x[i])", SERIES), 2**21, 2**15, 200)
    repeat("arithmetic, once", unary("series(x[i] + 1.0)", SERIES), 2**21, 2**15, 1)
    repeat("memory", STREAM, 3 * 2**24, 3 * 2**14, 200)
    repeat("small", unary("x[i] + 1.0"), 2**16, 2**10, 200)
