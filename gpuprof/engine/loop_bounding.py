"""Times a case without wgpu's loop bounding, in turn with the case itself.

It is only an aside: whatever goes wrong, the case keeps its result, and gets a note.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from gpuprof.engine.session import Contender, Session, new_key
from gpuprof.errors import Error
from gpuprof.report.analysis import paired_speedup
from gpuprof.report.records import Sample
from gpuprof.worker.messages import CheckUnbounded, LoadUnbounded, TakeSamples

FEWEST_PAIRS = 4
MOST_PAIRS = 16
BUDGET_S = 0.1


def passes_unbounded(session: Session, contender: Contender) -> bool:
    """Call it before the warm-up, as the clocks fall while it compiles and compares."""
    if not (contender.result.check.passed and session.ensure_loaded(contender) and contender.has_bounded_loops):
        return False
    try:
        passed = session.send(contender, CheckUnbounded(contender.key))
    except Error as error:
        _note(contender, str(error))
        return False
    if not passed:
        _note(contender, "it then fails its check")
    return passed


def time_unbounded(session: Session, contender: Contender, evictor: int | None, keep_warm: Callable[[], None]) -> None:
    if not (session.ensure_loaded(contender) and contender.pace):
        return
    batch = contender.pace.batch
    pairs = max(FEWEST_PAIRS, min(MOST_PAIRS, int(BUDGET_S / 2 / contender.pace.sample_s)))
    twin = new_key()
    samples: dict[int, list[Sample]] = {contender.key: [], twin: []}
    try:
        session.send(contender, LoadUnbounded(contender.key, twin))
        for pair in range(pairs):
            keep_warm()
            if not contender.loaded:
                raise Error("the worker was replaced")
            for key in (contender.key, twin) if pair % 2 else (twin, contender.key):
                (reading,) = session.send(contender, TakeSamples(key, batch, 1, evictor))
                samples[key].append(reading.sample(pair, batch))
    except Error as error:
        _note(contender, str(error))
        return
    finally:
        session.unload(contender.worker, [twin])
    speedup = paired_speedup(samples[contender.key], samples[twin], "with loop bounding")
    contender.result = replace(contender.result, unbounded_speedup=speedup)


def _note(contender: Contender, reason: str) -> None:
    contender.check_notes += (f"not timed without loop bounding, as {reason}",)
