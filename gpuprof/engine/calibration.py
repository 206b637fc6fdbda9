"""gpuprof's own kernels: the canary that also warms the GPU, the cache evictor, and the roofline."""

from __future__ import annotations

import contextlib
import statistics
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import msgspec

from gpuprof.engine.session import Contender, Session
from gpuprof.errors import Error
from gpuprof.files import data_folder, write_atomically
from gpuprof.kernel.catalog import CALIBRATION, load_kernel
from gpuprof.kernel.configuration import Configuration
from gpuprof.kernel.model import Kernel
from gpuprof.plan.case import Case
from gpuprof.plan.strategies import Strategy
from gpuprof.report.records import Adapter, Roofline, Settings
from gpuprof.worker.service import text_key

CANARY, EVICTOR, EMPTY = "fma", "copy", "empty"
ROOFLINE_SAMPLES = 7
# Well beyond the wandering of a boost clock.
OUTDONE = 1.15
# Changes when the kernels do, so that an older measurement is not reused.
ROOFLINE_FORMAT = 1


@cache
def _kernel(name: str) -> Kernel:
    return load_kernel(CALIBRATION / f"{name}.toml")


def fixture(session: Session, choice: str, name: str) -> Contender:
    """A calibration case, loaded and paced. It stays in its worker for later jobs."""
    worker = session.job.engine.worker(choice)
    adapter = worker.open(session.job)
    if name not in worker.fixtures or not worker.fixtures[name].pace:
        kernel = _kernel(name)
        params = {**kernel.params, **kernel.presets.get("software" if adapter.software else "", {})}
        if "n" in params:
            params["n"] = min(int(params["n"]), adapter.limits["max-storage-buffer-binding-size"] // 4)
        case = Case(Configuration(kernel, kernel.variants["default"], params), Strategy(), choice)
        contender = session.new_contender(case, settings=Settings())
        contender.result = session.prepare(contender, keep=True).result
        contender.pace = session.pace(contender, None)
        worker.fixtures[name] = contender
    found: Contender = worker.fixtures[name]
    return found


def drop_fixture(session: Session, choice: str, name: str) -> None:
    if contender := session.job.engine.worker(choice).fixtures.pop(name, None):
        session.release([contender])


def time_fixture(session: Session, contender: Contender, count: int) -> list[float]:
    """Microseconds for an iteration, by the GPU's clock if it has one; nothing if it cannot run."""
    readings = session.call(contender, "sample", contender.pace.batch, count, None) if contender.pace else None
    return [reading.gpu_us or reading.wall_us for reading in readings or ()]


def _path(adapter: Adapter) -> Path:
    return data_folder() / "rooflines" / f"{text_key(f'{ROOFLINE_FORMAT} {adapter.description} {adapter.driver}')}.json"


def _recorded(session: Session, adapter: Adapter) -> Roofline | None:
    path = _path(adapter)
    try:
        recorded = msgspec.json.decode(path.read_bytes(), type=Roofline)
    except OSError:
        return None
    except msgspec.DecodeError:
        recorded = None
    if recorded and recorded.usable:
        return recorded
    session.job.warn(f"the roofline file {path} does not hold three limits above zero, so they are measured again")
    with contextlib.suppress(OSError):
        path.unlink()
    return None


def recorded_canary_us(session: Session, choice: str, adapter: Adapter) -> float | None:
    """The canary's time at full speed, which the roofline's arithmetic rate came from."""
    recorded, flops = _recorded(session, adapter), fixture(session, choice, CANARY).result.work.flops
    return flops / recorded.gflop_per_s / 1e3 if recorded and flops else None


def roofline(session: Session, choice: str, adapter: Adapter, canary_us: Sequence[float]) -> Roofline | None:
    """Measured once for each adapter and driver, and again if the canary shows that the machine was busy then."""
    then_us = recorded_canary_us(session, choice, adapter)
    if then_us and not (canary_us and statistics.median(canary_us) * OUTDONE < then_us):
        return _recorded(session, adapter)
    session.job.advance("Measuring this adapter's limits", 0, 1)
    figures = []
    for name in (EVICTOR, CANARY, EMPTY):
        contender = fixture(session, choice, name)
        if not (times := time_fixture(session, contender, ROOFLINE_SAMPLES)):
            return None
        work, time_us = contender.result.work, statistics.median_low(sorted(times)[:3])
        figures.append(amount / time_us / 1e3 if (amount := work.moved_bytes or work.flops) else time_us)
        if name != CANARY:
            drop_fixture(session, choice, name)
    measured = Roofline(*figures)
    with contextlib.suppress(Error):  # With nowhere to keep it, it is measured again next time.
        write_atomically(_path(adapter), msgspec.json.encode(measured))
    return measured
