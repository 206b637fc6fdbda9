"""Runs a kernel in this process, and records what the simulator's observers are told."""

from functools import cache

import numpy as np

from benchmarks.plain import load, open_bench
from gpuprof.simulator.observer import Observer


@cache
def bench_of(adapter):
    return open_bench(adapter)


def outputs(bench, kernel):
    runner = load(bench, kernel)
    try:
        return runner.run_once()
    finally:
        runner.release()


class Recorder(Observer):
    def __init__(self):
        self.loads = []
        self.stores = []
        self.strays = []
        self.oddities = []

    def load(self, access):
        self.loads.append(access)

    def store(self, access, value):
        self.stores.append((access, value))

    def stray(self, stray, lanes, writes):
        assert len(stray.mask) in (1, lanes.count)
        self.strays.append((getattr(stray.base, "text", ""), stray.indices[stray.mask].tolist(), stray.bounds, writes))

    def undefined(self, event):
        self.oddities.append(event.oddity)

    def assert_stores_are_in_memory(self):
        assert self.stores
        for access, value in self.stores:
            assert access.offsets.size == access.lanes.count
            assert (np.diff(access.lanes.ids) >= 0).all()
            assert (access.region.load(access.offsets, access.shape) == value).all()


def watched(kernel):
    """The recorder, and the outputs."""
    subject = load(bench_of("simulator"), kernel).subject
    recorder = Recorder()
    tour = subject.tour(60)
    tour.go([recorder], lambda share: None)
    assert not tour.stop
    return recorder, subject.outputs(tour.memory)
