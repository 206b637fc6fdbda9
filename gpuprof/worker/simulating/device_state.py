"""The real device's buffers at a point within an iteration, for a sample to start from."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache, partial

import numpy as np

from gpuprof.plan.builder import Learned
from gpuprof.plan.strategies import Strategy
from gpuprof.simulator.memory import Memory
from gpuprof.simulator.tour import Fetch
from gpuprof.wgsl.semantics.layout import Data
from gpuprof.worker.activities import Activity
from gpuprof.worker.runners import PlanRunner, Runner
from gpuprof.worker.simulating.subject import Subject


class DeviceState:
    """`close` leaves the case's buffers as its check did."""

    def __init__(self, subject: Subject, runner: Runner) -> None:
        self._subject = subject
        self._runner = runner
        self._staged: PlanRunner | None = None

    def fetch(self, index: int, seconds: float) -> Memory | None:
        """Its buffers are read when they are wanted, which must be before the next call."""
        runner = self._runner
        plan = self._subject.plan
        if not isinstance(runner, PlanRunner):
            return None
        iteration_s = runner.dispatch_us * runner.plan.command_count / 1e6
        if iteration_s * index / plan.command_count > seconds:
            return None
        self._staged = self._staged or self._with_a_dispatch_for_each_stage(runner)
        self._staged.run_first(index)
        runner.announce(Activity.SIMULATING)
        start = self._subject.start
        return Memory(
            {each.name: partial(self._read if each.writable else start.read, each.name) for each in plan.resources}
        )

    def _read(self, name: str) -> Data:
        assert self._staged
        return np.frombuffer(self._staged.loaded.read(name), np.uint8)

    def _with_a_dispatch_for_each_stage(self, runner: PlanRunner) -> PlanRunner:
        if [command.name for command in runner.plan.commands] == [each.name for each in self._subject.plan.commands]:
            return runner
        compiler = copy.copy(runner.compiler)
        compiler.case = replace(compiler.case, strategy=Strategy())
        return PlanRunner(compiler, compiler.compile(compiler.plan(Learned())), runner.reference, runner.progress)

    def close(self) -> None:
        if self._staged and isinstance(self._runner, PlanRunner):
            if self._staged is not self._runner:
                self._staged.release()
            self._runner.restart(1)
        self._staged = None


@contextmanager
def on_demand(subject: Subject, load: Callable[[], Runner]) -> Iterator[Fetch]:
    """For a case that is not loaded. It goes on the device only if a state is wanted."""
    with ExitStack() as stack:

        @cache
        def state() -> DeviceState:
            runner = load()
            stack.callback(runner.release)
            return DeviceState(subject, runner)

        yield lambda index, seconds: state().fetch(index, seconds)
