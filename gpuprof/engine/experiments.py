"""Times a case against copies of it that each have one cost taken out, in rounds that they share.

Their outputs are wrong by design, so they are never cases. Whatever goes wrong, the case keeps its result.
"""

from __future__ import annotations

import random
import time
from collections.abc import Callable
from dataclasses import replace

from gpuprof.engine.session import Contender, Session, new_key
from gpuprof.errors import Error
from gpuprof.report.adapter import Implementation
from gpuprof.report.analysis import paired_speedup
from gpuprof.report.counts import ExperimentKind
from gpuprof.report.faults import FaultCode
from gpuprof.report.records import Experiment, Sample
from gpuprof.report.suspects import Suspect, has_short_turns, suspects
from gpuprof.worker.messages import LoadExperiment, TakeSamples

# For making and confirming the experiments of all the cases, unless the user says how many to try.
MAKING_S = 3.0
LEAST_MAKING_S = 1.0
FEWEST_ROUNDS = 4
MOST_ROUNDS = 24

WORKER_LOST = "the worker was replaced"


class Experiments:
    """Of one case."""

    def __init__(self, session: Session, contender: Contender) -> None:
        self.session = session
        self.contender = contender
        self._loaded: dict[int, Suspect] = {}
        self._dropped: list[Experiment] = []
        self._generation = -1

    def make(self, cases: int) -> None:
        """Call it before the warm-up, as the clocks fall meanwhile."""
        wanted = self._suspects()
        most = self.session.settings.most_experiments
        deadline = time.monotonic() + max(LEAST_MAKING_S, MAKING_S / cases)
        for position, suspect in enumerate(wanted[:most]):
            self.session.job.advance("Making experiments", position, len(wanted[:most]))
            # Each takes about as long to compile as the case did. A case on its own always gets one.
            is_late = time.monotonic() + self.contender.compile_s > deadline and (position > 0 or cases > 1)
            if most is None and is_late:
                self._drop(suspect, f"time ran out; --budget {len(wanted)} tries them all")
            elif self.session.ensure_loaded(self.contender):
                self._load(suspect)

    def _suspects(self) -> list[Suspect]:
        result = self.contender.result
        found = suspects(result.counts) if result.counts else []
        # A stray access with no bounds check could bring the driver down.
        is_sound = bool(result.simulated) and not any(fault.code is FaultCode.OUT_OF_BOUNDS for fault in result.faults)
        if self.contender.has_bounded_loops and (not result.counts or has_short_turns(result.counts)):
            found.insert(0, Suspect(ExperimentKind.NO_LOOP_BOUNDING, (), 0))
        has_checks = self.session.settings.runtime_checks and result.adapter.implementation != Implementation.BROWSER
        if is_sound and has_checks:
            found.append(Suspect(ExperimentKind.NO_CHECKS, (), 0))
        return found

    def _load(self, suspect: Suspect) -> None:
        self._forget_if_lost()
        key = new_key()
        try:
            refusal = self.session.send(self.contender, LoadExperiment(self.contender.key, key, suspect))
        except Error as error:
            refusal = str(error)
        if refusal:
            self._drop(suspect, refusal)
        else:
            self._loaded[key] = suspect

    def _forget_if_lost(self) -> None:
        if self._generation != self.contender.worker.generation:
            self._drop_all(WORKER_LOST)
        self._generation = self.contender.worker.generation

    def _drop(self, suspect: Suspect, reason: str) -> None:
        self._dropped.append(Experiment(suspect.kind, suspect.places, dropped=reason))

    def _drop_all(self, reason: str) -> None:
        for suspect in self._loaded.values():
            self._drop(suspect, reason)
        self._loaded = {}

    def time(self, time_s: float, evictor: int | None, keep_warm: Callable[[], None]) -> None:
        contender = self.contender
        keys = list(self._loaded)
        samples: dict[int, list[Sample]] = {key: [] for key in (contender.key, *keys)}
        self._rounds(samples, time_s, evictor, keep_warm)
        self.session.unload(contender.worker, keys)
        own = samples[contender.key]
        measured = [
            Experiment(suspect.kind, suspect.places, paired_speedup(own, samples[key], "the kernel as written"))
            for key, suspect in self._loaded.items()
        ]
        unbounded = next((e.speedup for e in measured if e.kind is ExperimentKind.NO_LOOP_BOUNDING), None)
        measured.sort(key=lambda experiment: -experiment.speedup.value if experiment.speedup else 0)
        contender.result = replace(
            contender.result, experiments=(*measured, *self._dropped), unbounded_speedup=unbounded
        )

    def abandon(self) -> None:
        """Unless they have been timed."""
        if not self.contender.result.experiments:
            self.session.unload(self.contender.worker, list(self._loaded))
            self._drop_all("the run was stopped")
            self.contender.result = replace(self.contender.result, experiments=tuple(self._dropped))

    def _rounds(
        self, samples: dict[int, list[Sample]], time_s: float, evictor: int | None, keep_warm: Callable[[], None]
    ) -> None:
        contender = self.contender
        if not (pace := contender.pace) or not contender.result.check.runnable:
            self._drop_all("the case itself could not be timed")
            return
        rounds = max(FEWEST_ROUNDS, min(MOST_ROUNDS, int(time_s / len(samples) / pace.sample_s)))
        shuffler = random.Random()
        # The first round is not kept, as a first dispatch may include the driver's compile.
        for round_ in range(-1, rounds):
            self.session.job.advance("Timing experiments", round_ + 1, rounds + 1)
            keep_warm()
            self._forget_if_lost()
            order = [contender.key, *self._loaded] if self._loaded and round_ >= 0 else list(self._loaded)
            shuffler.shuffle(order)
            for key in order:
                try:
                    (reading,) = self.session.send(contender, TakeSamples(key, pace.batch, 1, evictor))
                except Error as error:
                    if key in self._loaded:
                        self._drop(self._loaded.pop(key), str(error))
                    self._drop_all("another experiment failed")
                    return
                if round_ >= 0:
                    samples[key].append(reading.sample(round_, pace.batch))
