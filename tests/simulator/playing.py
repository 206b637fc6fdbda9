"""Runs plain WGSL on the simulator or on a device, with no manifest and no rewrites."""

import os

import numpy as np

from gpuprof.devices.interface import Checks, Stamps
from gpuprof.plan.model import Binding, BindingKind, Dispatch, Pipeline, Plan, Resource, ResourceKind, Schedule
from gpuprof.simulator.memory import Memory
from gpuprof.simulator.player import Script
from gpuprof.simulator.run import Conditions
from gpuprof.simulator.tour import Tour
from gpuprof.wgsl.semantics.reflection import Reflection
from gpuprof.wgsl.source import Source
from gpuprof.wgsl.syntax.parser import parse

IS_FUZZING = os.environ.get("HYPOTHESIS_PROFILE") == "fuzz"


def storage(**types):
    """Declares them in the order in which `simulated` and `on_device` bind them."""
    return "".join(
        f"@group(0) @binding({number}) var<storage, read_write> {name}: {type_};\n"
        for number, (name, type_) in enumerate(types.items())
    )


def _plan(wgsl, buffers, workgroups, overrides):
    bindings = tuple(Binding(0, number, name, BindingKind.BUFFER, "storage") for number, name in enumerate(buffers))
    resources = tuple(Resource(name, ResourceKind.BUFFER, data.nbytes, writable=True) for name, data in buffers.items())
    dispatch = Dispatch("main", 0, (*workgroups, 1, 1)[:3])
    return Plan((wgsl,), (Pipeline(0, "main", overrides, bindings),), resources, (), (dispatch,), 1, Schedule())


def _bytes(data):
    return np.ascontiguousarray(data).reshape(-1).view(np.uint8)


def _arrays(buffers, read):
    return {name: np.frombuffer(read(name), data.dtype).reshape(data.shape) for name, data in buffers.items()}


def simulated(wgsl, buffers, workgroups=(1,), *, overrides=None, apart=False, observers=(), timeout_s=60, **conditions):
    """What `main` leaves in the buffers. Raises the simulator's Stop."""
    overrides = overrides or {}
    reflection = Reflection(parse(Source.of("k.wgsl", wgsl)), overrides)
    script = Script(_plan(wgsl, buffers, workgroups, overrides), [reflection], ())
    start = Memory({name: _bytes(data).copy for name, data in buffers.items()})
    tour = Tour(script, start, Conditions(**conditions), timeout_s)
    tour.go(observers, lambda share: None)
    if tour.stop:
        raise tour.stop
    memory = tour.replay(tour.conditions, np.inf, apart=True).memory if apart else tour.memory
    return _arrays(buffers, memory.read)


def on_device(bench, wgsl, buffers, workgroups=(1,), *, overrides=None):
    plan = _plan(wgsl, buffers, workgroups, overrides or {})
    bench.device.compile(plan, Checks.ALL)
    loaded = bench.device.load(plan, {}, Checks.ALL)
    try:
        for name, data in buffers.items():
            loaded.write(name, _bytes(data))
        loaded.run(1, plan.schedule, Stamps.NONE, lambda share: None)
        return _arrays(buffers, lambda name: bytes(loaded.read(name)))
    finally:
        loaded.release()
