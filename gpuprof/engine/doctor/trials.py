"""Takes the doctor's measurements on one adapter."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, partial

from gpuprof.engine.calibration import Fixture, fixture
from gpuprof.engine.doctor import judging
from gpuprof.engine.measure import Measurement
from gpuprof.engine.session import Contender, Session
from gpuprof.engine.warm_up import Clocks
from gpuprof.errors import Error
from gpuprof.kernel.catalog import BUILTIN_FOLDER, CALIBRATION, load_kernel
from gpuprof.kernel.configuration import Configuration
from gpuprof.plan.case import Case
from gpuprof.plan.strategies import DEFAULT_STRATEGY, STRATEGIES, Strategy
from gpuprof.report.diagnosis import Outcome, Trial
from gpuprof.report.records import Result
from gpuprof.worker.messages import TakeSamples
from gpuprof.worker.pacing import Reading

PILOT_TURNS = 256
# Within the loops that any driver allows.
MOST_TURNS = 60_000
# Long enough that a submit's own cost is a small part of it, and short enough for macOS.
LONG_US = 40_000
# No whole number of milliseconds apart, so that a wait in steps of one cannot suit them all.
LADDER_US = (150, 400, 650, 900, 1150, 1400)
LADDER_SAMPLES = 15
# Not a whole sample, so that it is timed in batches as kernels are.
TWIN_US = 700
TWINS_S = 0.7
WAVE_ITEMS = 512
WAVE_STEPS = 50
# Enough passes to be over Metal's limit, were they not cut into several submits.
PASS_EACH_STEPS = 300


class Examiner:
    def __init__(self, session: Session, choice: str) -> None:
        self.session = session
        self.choice = choice
        self.clocks = Clocks(session, choice)
        self.adapter = self.clocks.adapter

    def run(self) -> Iterator[Trial]:
        steps: dict[str, Callable[[], judging.Judged]] = {
            "poison survives": lambda: judging.poison(self._checked("half", {}, keep=False).result),
            "the timer's tick": lambda: judging.tick(self.adapter, self._long),
            "the timer's period": lambda: judging.period(self.adapter, self._long),
            "the wait's granularity": lambda: judging.granularity(self.adapter, self._ladder()),
            "twins tie": lambda: judging.ratio(self._rivals[0], self._rivals[1], 1),
            "double work shows": lambda: judging.ratio(self._rivals[0], self._rivals[2], 2),
            **{name: partial(self._strategy, name) for name in STRATEGIES},
        }
        for position, (name, step) in enumerate(steps.items()):
            self.session.job.advance(f"Trying {name}", position, len(steps))
            try:
                yield Trial(name, *step())
            except Error as error:
                yield Trial(name, Outcome.FAILS, str(error))

    def _checked(
        self, name: str, params: Mapping[str, int], keep: bool = True, strategy: str = DEFAULT_STRATEGY
    ) -> Contender:
        kernel = load_kernel(BUILTIN_FOLDER / name if name == "wave" else CALIBRATION / f"{name}.toml")
        configuration = Configuration(kernel, kernel.variants["default"], {**kernel.params, **params})
        return self.session.check(Case(configuration, Strategy(strategy), self.choice), keep=keep)[0]

    def _spin(self, turns: float) -> Contender:
        groups = int(fixture(self.session, self.choice, Fixture.CANARY).result.params["groups"])
        contender = self._checked("spin", {"groups": groups, "TURNS": max(1, min(MOST_TURNS, round(turns)))})
        if not contender.result.check.passed:
            raise Error(f"a plain loop did not pass its check: {contender.result.message}")
        return contender

    def _read(self, contender: Contender, count: int) -> list[Reading]:
        """Single dispatches, at full clocks."""
        list(self.clocks.warm_up())
        readings = self.session.call(contender, TakeSamples(contender.key, 1, count, None))
        if readings is None:
            raise Error(contender.result.message)
        return readings

    @cached_property
    def _turn_us(self) -> float:
        turns = PILOT_TURNS
        while True:
            readings = self._read(self._spin(turns), 5)
            time_us = min(reading.wall_us for reading in readings)
            if time_us > LONG_US / 8 or turns >= MOST_TURNS:
                return time_us / min(turns, MOST_TURNS)
            turns *= 4

    @cached_property
    def _long(self) -> list[Reading]:
        return self._read(self._spin(LONG_US / self._turn_us), 12)

    def _ladder(self) -> dict[int, list[Reading]]:
        """By the turns of the loop."""
        spins = [self._spin(time_us / self._turn_us) for time_us in LADDER_US]
        return {int(spin.result.params["TURNS"]): self._read(spin, LADDER_SAMPLES) for spin in spins}

    @cached_property
    def _rivals(self) -> list[Result]:
        # With few turns, what a dispatch costs apart from them would hide the doubling.
        turns = min(max(PILOT_TURNS, round(TWIN_US / self._turn_us)), MOST_TURNS // 2)
        contenders = [self._spin(turns), self._spin(turns), self._spin(2 * turns)]
        Measurement(self.session, contenders, TWINS_S).run()
        return [contender.result for contender in contenders]

    def _strategy(self, name: str) -> judging.Judged:
        steps = PASS_EACH_STEPS if name == "pass-each" else WAVE_STEPS
        contender = self._checked("wave", {"n": WAVE_ITEMS, "nsteps": steps}, strategy=name)
        if contender.result.check.passed and (
            readings := self.session.call(contender, TakeSamples(contender.key, 1, 2, None))
        ):
            return judging.strategy(contender.result, readings)
        return judging.strategy(contender.result, [])
