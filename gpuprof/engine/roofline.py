"""An adapter's limits, measured once for each adapter and driver, and kept in the data folder."""

from __future__ import annotations

import contextlib
import statistics
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from gpuprof.engine import calibration
from gpuprof.engine.calibration import Fixture
from gpuprof.engine.session import Session
from gpuprof.errors import Error
from gpuprof.files import data_folder, text_key, write_atomically
from gpuprof.report.adapter import Adapter
from gpuprof.report.records import Roofline

SAMPLES = 7
# Well beyond the wandering of a boost clock.
OUTDONE = 1.15
# Changes when the kernels do, so that an older measurement is not reused.
FORMAT = 1


def limits_of(session: Session, choice: str, adapter: Adapter, canary_us: Sequence[float]) -> Roofline | None:
    """Measured again if the canary shows that the machine was busy then."""
    then_us = recorded_canary_us(session, choice, adapter)
    holds = then_us and not (canary_us and statistics.median(canary_us) * OUTDONE < then_us)
    recorded = _recorded(session, adapter) if holds else None
    roofline = recorded or _measure_basics(session, choice)
    if roofline is None:
        return None
    if "shader-f16" in adapter.features and roofline.f16_gflop_per_s is None:
        roofline = replace(roofline, f16_gflop_per_s=_measure(session, choice, Fixture.F16))
    if adapter.matrix and roofline.matrix_gflop_per_s is None:
        roofline = replace(roofline, matrix_gflop_per_s=_measure(session, choice, Fixture.MATRIX))
    if roofline != recorded:
        with contextlib.suppress(Error):  # With nowhere to keep it, it is measured again next time.
            write_atomically(_path(adapter), msgspec.json.encode(roofline))
    return roofline


def recorded_canary_us(session: Session, choice: str, adapter: Adapter) -> float | None:
    """The canary's time at full speed, which the roofline's arithmetic rate came from."""
    recorded = _recorded(session, adapter)
    flops = calibration.fixture(session, choice, Fixture.CANARY).result.work.flops
    return flops / recorded.gflop_per_s / 1e3 if recorded and flops else None


def _measure_basics(session: Session, choice: str) -> Roofline | None:
    gb_per_s = _measure(session, choice, Fixture.EVICTOR)
    gflop_per_s = _measure(session, choice, Fixture.CANARY)
    dispatch_us = _measure(session, choice, Fixture.EMPTY)
    return Roofline(gb_per_s, gflop_per_s, dispatch_us) if gb_per_s and gflop_per_s and dispatch_us else None


def _measure(session: Session, choice: str, name: Fixture) -> float | None:
    """Its GB/s or GFLOP/s, or else its time."""
    session.job.advance("Measuring this adapter's limits", 0, 1)
    fixture = calibration.fixture(session, choice, name)
    times = calibration.time_fixture(session, fixture, SAMPLES)
    if name is not Fixture.CANARY:
        calibration.drop_fixture(session, choice, name)
    if not times:
        return None
    time_us = statistics.median_low(sorted(times)[:3])
    amount = fixture.result.work.moved_bytes or fixture.result.work.flops
    return amount / time_us / 1e3 if amount else time_us


def _path(adapter: Adapter) -> Path:
    return data_folder() / "rooflines" / f"{text_key(f'{FORMAT} {adapter.description} {adapter.driver}')}.json"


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
    session.job.warn(f"the roofline file {path} does not hold limits above zero, so they are measured again")
    with contextlib.suppress(OSError):
        path.unlink()
    return None
