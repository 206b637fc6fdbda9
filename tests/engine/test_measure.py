from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import pytest

import gpuprof
from gpuprof.api import service
from gpuprof.api.options import Request
from gpuprof.devices.choice import choose
from gpuprof.devices.interface import Timing
from gpuprof.devices.native.timestamps import Timer
from gpuprof.devices.wgpu.library import Wgpu
from gpuprof.engine import calibration, jobs, measure, roofline, warm_up
from gpuprof.engine.events import Sampled
from gpuprof.engine.session import Session
from gpuprof.engine.thread import Engine
from gpuprof.engine.warm_up import Movement
from gpuprof.report.adapter import Adapter
from gpuprof.report.records import Settings
from gpuprof.worker.interrupts import gpu_interrupts
from gpuprof.worker.messages import TakeSamples
from tests.helpers import DOUBLE_MANIFEST, KERNELS, QUICK, wait_until

SAXPY = KERNELS / "saxpy.toml"


def test_three_clocks_are_measured_in_shared_rounds():
    results = gpuprof.run(SAXPY, strategies=["single-pass", "sync-each"], time=0.1).results
    rounds = [{sample.round for sample in result.samples} for result in results]
    assert rounds[0] == rounds[1] == set(range(len(results[0].canary_us)))
    for result in results:
        assert 0 < result.gpu_us.low <= result.gpu_us.median <= result.gpu_us.high
        assert all(0 < sample.encode_us < sample.wall_us for sample in result.samples)
        assert result.roofline.gb_per_s > 0
    assert all(sample.gpu_us < sample.wall_us for sample in results[0].samples)
    assert results[1].speedup.clock == "wall"


def test_samples_stream_in_shuffled_order_and_warm_up_is_left_out():
    events = []
    request = Request.of("run", SAXPY, {"params": {"n": [1, 2, 3, 4, 5]}, "time": 0.1})
    report = service.start(service.shared_engine(), request, lambda _, event: events.append(event)).wait()
    orders = {}
    for event in (event for event in events if isinstance(event, Sampled) and not event.warm_up):
        orders.setdefault(event.samples[0].round, []).append(event.index)
    assert len({tuple(order) for order in orders.values()}) > 1
    assert all(sample.round >= 0 for result in report.results for sample in result.samples)


def test_a_batch_grows_unless_it_is_fixed_cold_or_fresh(project):
    def batch(kernel, **options):
        return gpuprof.run(kernel, **QUICK, **options).results[0].samples[0].batch

    # On a busy machine, one iteration can seem to fill a sample.
    assert any(batch(project.kernel()) > 1 for _ in range(5))
    assert batch(project.kernel(), batch=5) == 5
    assert batch(project.kernel(), cold=True) == 1
    assert batch(project.kernel(manifest="fresh = true\n" + DOUBLE_MANIFEST)) == 1


def test_a_sweep_is_timed_in_groups_that_fit(monkeypatch):
    monkeypatch.setattr(jobs, "GROUP_CASES", 4)
    results = gpuprof.run(SAXPY, params={"n": [1, 2, 3]}, strategies=["single-pass", "indirect"], **QUICK).results
    assert [result.group for result in results] == [0, 0, 1, 1, 2, 2]
    assert [result.speedup.verdict == "baseline" for result in results] == [True, False] * 3


def test_the_timeline_has_each_stage_in_order():
    (result,) = gpuprof.run("extent", variants="quantized", params={"n": 1000}, **QUICK).results
    spans = result.timeline.gpu
    assert [span.name for span in spans[:3]] == ["reset", "scan", "convert"]
    assert [span.start_us for span in spans] == sorted(span.start_us for span in spans)
    assert result.timeline.host


def timer_of(period_ns):
    return Timer(SimpleNamespace(device=None, timestamp_period_ns=period_ns), available=True)


def test_ticks_are_scaled_by_the_period_and_show_their_resolution():
    timer = timer_of(period_ns=80)
    assert timer.spans([1000, 1100, 1250, 1300], 100) == ((0, 8), (20, 24))
    assert timer.tick_us == 4


@pytest.mark.parametrize("ticks", [[0, 0], [0, 2000], [3000, 2000], [500, 600], [2000, 2**64 - 1], [2000, 10**9]])
def test_missing_backward_stale_or_impossible_stamps_give_no_time(ticks):
    timer = timer_of(period_ns=1)
    timer.spans([900, 1000], 100)
    assert timer.spans(ticks, 100) == ()


def test_gpu_time_leaves_out_waits_and_counts_overlap_once():
    assert Timing(100, gpu=((0, 10), (8, 12), (50, 55))).gpu_us == 17


def test_without_timestamps_there_is_wall_time_and_a_note(monkeypatch):
    """The worker's readings are stripped, as an adapter without the feature would leave them."""
    call = Session.call

    def stripped(self, contender, message):
        answer = call(self, contender, message)
        return [replace(reading, gpu_us=None) for reading in answer] if isinstance(message, TakeSamples) else answer

    monkeypatch.setattr(Session, "call", stripped)
    (result,) = gpuprof.run(SAXPY, **QUICK).results
    assert (result.gpu_us, result.message, result.speedup.clock) == (None, measure.NO_TIMESTAMPS, "wall")
    assert result.wall_us.median > 0


@pytest.fixture
def ramping_gpu(monkeypatch):
    """A stand-in for what no software adapter has: a canary that is slow, and steady, until `ramp_s` of load."""
    gpu = SimpleNamespace(now=100.0, ramp_s=0.0, known=None)
    worker = SimpleNamespace(
        loaded_s=0.0, loaded_at=0.0, canary_us=None, open=lambda _: Adapter("gpu", kind="discrete")
    )

    def time_fixture(*_):
        gpu.now += warm_up.BURST_S
        return [100.0 if gpu.now - 100 > gpu.ramp_s else 570.0]

    monkeypatch.setattr(warm_up, "time", SimpleNamespace(monotonic=lambda: gpu.now))
    monkeypatch.setattr(calibration, "fixture", lambda *_: SimpleNamespace(pace=SimpleNamespace(sample_s=0.002)))
    monkeypatch.setattr(calibration, "time_fixture", time_fixture)
    monkeypatch.setattr(roofline, "recorded_canary_us", lambda *_: gpu.known)
    gpu.clocks = warm_up.Clocks(
        SimpleNamespace(small_falls=Counter(), job=SimpleNamespace(engine=SimpleNamespace(worker=lambda _: worker))), ""
    )
    return gpu


@pytest.mark.parametrize(
    ("known", "ramp_s", "lasts_s"), [(None, 1.2, 3.0), (100.0, 0.2, 0.5), (100.0, 2.0, 2.0), (50.0, 0.2, 3.0)]
)
def test_warm_up_outlasts_a_steady_slow_plateau(ramping_gpu, known, ramp_s, lasts_s):
    ramping_gpu.known, ramping_gpu.ramp_s = known, ramp_s
    list(ramping_gpu.clocks.warm_up())
    assert ramping_gpu.now - 100 == pytest.approx(lasts_s, abs=0.05)


def test_clocks_that_fall_in_mid_run_are_noticed(ramping_gpu):
    list(ramping_gpu.clocks.warm_up())
    ramping_gpu.now += 1
    assert ramping_gpu.clocks.moved() is Movement.STEADY
    ramping_gpu.now, ramping_gpu.ramp_s = ramping_gpu.now + 1, 99
    assert ramping_gpu.clocks.moved() is Movement.FELL


@pytest.mark.parametrize("direction", [Movement.FELL, Movement.ROSE])
def test_samples_taken_at_low_clocks_are_taken_again(monkeypatch, direction):
    streamed = []

    def listen(_, event):
        if isinstance(event, Sampled) and not event.warm_up:
            streamed.append(event.samples)

    monkeypatch.setattr(warm_up.Clocks, "moved", lambda _: direction if len(streamed) == 2 else Movement.STEADY)
    (result,) = service.start(service.shared_engine(), Request.of("run", SAXPY, QUICK), listen).wait().results
    kept = [*streamed[: 1 if direction is Movement.FELL else 0], *streamed[2:]]
    assert [sample.wall_us for sample in result.samples] == [sample.wall_us for samples in kept for sample in samples]


def test_the_processor_that_takes_the_gpus_interrupts_is_found():
    table = "  CPU0 CPU1 CPU3\n 24: 900 0 0 IO-APIC ttyS0\n 42: 1 0 70 PCI-MSIX 0-edge nvidia\n"
    assert (gpu_interrupts(table), gpu_interrupts(table.replace("nvidia", "nvme"))) == ({0: 1, 3: 70}, {})


def test_a_real_gpu_is_preferred_and_others_are_chosen_by_words(monkeypatch):
    def listed(name, kind, backend):
        info = {"device": name, "adapter_type": kind, "backend_type": backend, "vendor": "", "description": ""}
        return SimpleNamespace(info=info, features=(), limits={})

    found = [
        listed("llvmpipe", "CPU", "Vulkan"),
        listed("RTX 4090", "Unknown", "OpenGL"),
        listed("Iris", "IntegratedGPU", "Vulkan"),
        listed("RTX 4090", "DiscreteGPU", "Vulkan"),
    ]
    monkeypatch.setattr(Wgpu, "enumerate", lambda _, with_opengl: found)
    ranked = [each.adapter for each in Wgpu().adapters(only_best=False)]
    assert [adapter.description for adapter in ranked] == [
        "RTX 4090 (Vulkan)",
        "Iris (Vulkan)",
        "RTX 4090 (OpenGL)",
        "llvmpipe (Vulkan)",
    ]
    assert [choose(ranked, text) for text in ("", "rtx opengl", "lavapipe", "1", "4090")] == [0, 2, 3, 1, 0]


def test_an_idle_engine_keeps_warm_and_then_rests():
    engine, bursts = Engine(), []

    def burst(job):
        jobs.keep_warm(job, "")
        bursts.append(job.number)

    engine.while_idle(burst, 600)
    wait_until(lambda: len(bursts) > 2)
    assert service.start(engine, Request.of("check", SAXPY, {})).wait().results[0].check.passed
    engine.while_idle(burst, 0)
    rested = [engine.submit(lambda _: len(bursts)).wait() for _ in range(2)]
    engine.close()
    assert rested == [len(bursts)] * 2


def test_the_roofline_is_measured_again_only_if_the_canary_outdoes_it():
    def work(job):
        session, adapter = Session(job, Settings()), job.engine.worker("").open(job)
        first = roofline.limits_of(session, "", adapter, [])
        then_us = roofline.recorded_canary_us(session, "", adapter)
        return first, *(roofline.limits_of(session, "", adapter, [then_us * share]) for share in (0.9, 0.5))

    first, kept, again = service.shared_engine().submit(work).wait()
    assert first == kept != again


@pytest.mark.parametrize("text", ['{"gb_per_s": 0, "gflop_per_s": 0, "dispatch_us": 1}', '{"gb_per_s"'])
def test_a_damaged_roofline_file_is_named_and_measured_again(adapter, capsys, text):
    path = roofline._path(adapter)
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    (result,) = gpuprof.run(SAXPY, **QUICK).results
    assert result.roofline.usable
    assert capsys.readouterr().err.count(f"warning: the roofline file {path}") == 1
