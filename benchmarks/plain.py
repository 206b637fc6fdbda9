"""A peer: a case recorded with ordinary wgpu-py calls, which set the pipeline and bind groups for each dispatch."""

import time

from gpuprof.api.options import Request
from gpuprof.devices.choice import open_device
from gpuprof.devices.interface import Timing
from gpuprof.report.records import Settings
from gpuprof.worker.checking.verdicts import judge
from gpuprof.worker.service import Service


def open_bench(choice="", opener=open_device):
    """The worker's bench, in this process."""
    bench = Service(opener, lambda *_: None, lambda _: None)
    bench.open(choice)
    return bench


def load(bench, kernel, **options):
    """The runner of one checked case."""
    (case,) = Request.of("run", kernel, options).cases()
    check = bench.prepare(1, case, Settings(), None, False).result.check
    assert check.runnable, check.message
    return bench._runners.pop(1)


def record(gpu, commands, repeats, count, schedule, set_once=False):
    """Returns the wall and encode time for each dispatch, in microseconds."""
    steps = [
        (
            c.pipeline,
            [(g.index, g.choices[0], g.offsets is not None and g.offsets.tolist()) for g in c.groups],
            c.workgroups,
        )
        for c in commands
    ]
    per_submit, started = schedule.per_submit or count, time.perf_counter()
    for first in range(0, count, per_submit):
        encoder = gpu.create_command_encoder()
        compute = encoder.begin_compute_pass()
        for number in range(first, min(first + per_submit, count)):
            pipeline, groups, workgroups = steps[number % len(steps)]
            if number == first or not set_once:
                compute.set_pipeline(pipeline)
                for index, group, offsets in groups:
                    compute.set_bind_group(index, group, offsets[number // len(steps) % repeats] if offsets else ())
            compute.dispatch_workgroups(*workgroups)
        compute.end()
        gpu.queue.submit([encoder.finish()])
    recorded = time.perf_counter()
    gpu.queue.on_submitted_work_done_sync()
    return (time.perf_counter() - started) * 1e6 / count, (recorded - started) * 1e6 / count


def check_plainly(runner):
    """The verdict on the outputs of one iteration that plain calls recorded, and those outputs."""
    loaded, fast = runner.loaded, runner.loaded.run
    commands = loaded.commands()

    def run(count, schedule, *_):
        return Timing(record(loaded.device, commands, runner.plan.repeats, count, schedule)[0] * count)

    loaded.run = run
    try:
        return judge(runner, Settings(), lambda *_: None)
    finally:
        loaded.run = fast
