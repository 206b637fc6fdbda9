"""Times a case without wgpu's loop bounding, in turn with the case itself."""

from __future__ import annotations

from collections.abc import Callable

from gpuprof.engine.session import Contender, Session, new_key
from gpuprof.errors import Error
from gpuprof.report.analysis import paired_speedup
from gpuprof.report.records import Sample, Speedup
from gpuprof.worker.messages import LoadUnbounded, TakeSamples

FEWEST_PAIRS = 4
MOST_PAIRS = 16
BUDGET_S = 0.1


def unbounded_speedup(
    session: Session, contender: Contender, evictor: int | None, keep_warm: Callable[[], None]
) -> Speedup | None:
    """Raises Error with the reason if it cannot be timed so. That is no fault of the case."""
    assert contender.pace
    batch = contender.pace.batch
    pairs = max(FEWEST_PAIRS, min(MOST_PAIRS, int(BUDGET_S / 2 / contender.pace.sample_s)))
    twin = new_key()
    if not session.send(contender, LoadUnbounded(contender.key, twin)):
        raise Error("it then fails its check")
    samples: dict[int, list[Sample]] = {contender.key: [], twin: []}
    try:
        for pair in range(pairs):
            # The clocks fall while its outputs are compared, and the ratio depends on them.
            keep_warm()
            if not contender.loaded:
                raise Error("the worker was replaced")
            for key in (contender.key, twin) if pair % 2 else (twin, contender.key):
                (reading,) = session.send(contender, TakeSamples(key, batch, 1, evictor))
                samples[key].append(reading.sample(pair, batch))
    finally:
        session.unload(contender.worker, [twin])
    return paired_speedup(samples[contender.key], samples[twin], "with loop bounding")
