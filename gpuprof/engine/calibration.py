"""gpuprof's own kernels: the canary that also warms the GPU, the cache evictor, and those that find its limits."""

from __future__ import annotations

import math
from enum import StrEnum
from functools import cache

from gpuprof.engine.session import Contender, Session
from gpuprof.kernel.catalog import CALIBRATION, load_kernel
from gpuprof.kernel.configuration import Configuration
from gpuprof.kernel.model import Kernel
from gpuprof.plan.case import Case
from gpuprof.plan.strategies import Strategy
from gpuprof.report.adapter import Adapter
from gpuprof.report.records import Settings
from gpuprof.worker.messages import TakeSamples

# The most workgroups fill the largest GPU, and take 0.3 ms on an H200. A slow one gets as many as fit this time.
MOST_GROUPS = 8192
PROBED_GROUPS = 512
FEWEST_GROUPS = 16
LONGEST_CANARY_US = 4000


class Fixture(StrEnum):
    """Each is the name of a manifest."""

    CANARY = "fma"
    EVICTOR = "copy"
    EMPTY = "empty"
    F16 = "fma_f16"
    MATRIX = "matrix"


@cache
def _kernel(name: Fixture) -> Kernel:
    return load_kernel(CALIBRATION / f"{name}.toml")


def fixture(session: Session, choice: str, name: Fixture) -> Contender:
    """A calibration case, loaded and paced. It stays in its worker for later jobs."""
    worker = session.job.engine.worker(choice)
    adapter = worker.open(session.job)
    if name not in worker.fixtures or not worker.fixtures[name].pace:
        if worker.canary_groups is None:
            worker.canary_groups = _fitting_groups(session, choice, adapter)
        worker.fixtures[name] = _load(session, choice, adapter, name, worker.canary_groups)
    found: Contender = worker.fixtures[name]
    return found


def _fitting_groups(session: Session, choice: str, adapter: Adapter) -> int:
    if adapter.software:
        return FEWEST_GROUPS
    probe = _load(session, choice, adapter, Fixture.CANARY, PROBED_GROUPS, batch=1)
    times = time_fixture(session, probe, 3)
    session.release([probe])
    fitting = PROBED_GROUPS * LONGEST_CANARY_US / min(times) if times else FEWEST_GROUPS
    return max(FEWEST_GROUPS, min(MOST_GROUPS, 1 << max(0, math.floor(math.log2(fitting)))))


def _load(
    session: Session, choice: str, adapter: Adapter, name: Fixture, groups: int, batch: int | None = None
) -> Contender:
    kernel = _kernel(name)
    params = {**kernel.params, **kernel.presets.get("software" if adapter.software else "", {})}
    if "groups" in params:
        params["groups"] = groups
    if "n" in params:
        params["n"] = min(int(params["n"]), adapter.limits["max-storage-buffer-binding-size"] // 4)
    case = Case(Configuration(kernel, kernel.variants["default"], params), Strategy(), choice)
    contender = session.new_contender(case, settings=Settings())
    contender.result = session.prepare(contender, keep=True).result
    contender.pace = session.pace(contender, batch)
    return contender


def drop_fixture(session: Session, choice: str, name: Fixture) -> None:
    if contender := session.job.engine.worker(choice).fixtures.pop(name, None):
        session.release([contender])


def time_fixture(session: Session, contender: Contender, count: int) -> list[float]:
    """Microseconds for an iteration, by the GPU's clock if it has one; nothing if it cannot run."""
    if not contender.pace:
        return []
    readings = session.call(contender, TakeSamples(contender.key, contender.pace.batch, count, None)) or []
    stamped = [reading.gpu_us for reading in readings if reading.gpu_us]
    return stamped or [reading.wall_us for reading in readings]
