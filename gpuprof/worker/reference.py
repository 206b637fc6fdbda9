"""Makes a case's inputs and expected outputs, with the user's Python under a deadline and its output passed on."""

from __future__ import annotations

import faulthandler
import io
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout

import numpy as np

from gpuprof.errors import Error
from gpuprof.kernel.data import Alteration, Problem
from gpuprof.wgsl.semantics.layout import Data
from gpuprof.worker import graphs
from gpuprof.worker.activities import Activity, Announce
from gpuprof.worker.checking.poison import poison

MAX_RELAYED_BYTES = 2**20


class Reference:
    def __init__(self, problem: Problem, timeout_s: float, announce: Announce) -> None:
        self.problem = problem
        self.announce = announce
        self._timeout_s = timeout_s
        self.expected = self._expected(problem)
        self.poisoned = [name for name in problem.outputs if name not in problem.inputs]

    def starting_data(self, name: str) -> Data:
        buffer = self.problem.buffers[name]
        if name in self.problem.inputs:
            return self.problem.input(name)
        if name in self.poisoned:
            return poison(buffer, self.expected.get(name))
        return np.zeros(buffer.layout.shape, buffer.layout.dtype)

    def _expected(self, problem: Problem) -> dict[str, Data]:
        for name in problem.inputs:
            if isinstance(problem.buffers[name].spec.init, str):
                self.announce(Activity.MAKING_INPUTS)
                problem.input(name)
        with user_python(self._timeout_s, self.announce):
            for name in problem.inputs:
                problem.input(name)
            return problem.expected(graphs.run_reference)

    def without_pattern(self) -> dict[str, Data]:
        return self._expected(self.problem.without_pattern())

    def altered(self, alter: Alteration) -> dict[str, Data] | None:
        """The outputs for other inputs; None if the reference refuses them. It has had its say, so it runs unheard."""
        unheard = io.TextIOWrapper(io.BytesIO(), "utf-8", "replace")
        try:
            with redirect_stdout(unheard), redirect_stderr(unheard), user_python(self._timeout_s, self.announce):
                return self.problem.expected(graphs.run_reference, alter)
        except Error:
            return None


@contextmanager
def user_python(timeout_s: float, announce: Announce) -> Iterator[None]:
    """Just before the deadline the stack is logged, so that the engine can say where the user's code hung."""
    announce(Activity.RUNNING_PYTHON)
    with _relayed_descriptors() as log:
        faulthandler.dump_traceback_later(min(max(timeout_s - 0.3, timeout_s / 2), 1e6), file=log)
        try:
            yield
        finally:
            faulthandler.cancel_dump_traceback_later()
    announce(Activity.WORKING)


@contextmanager
def _relayed_descriptors() -> Iterator[int]:
    """What compiled code and subprocesses print is shown afterwards. Yields a descriptor of the worker's own log."""
    with tempfile.TemporaryFile() as file:
        originals = {number: os.dup(number) for number in (1, 2)}
        for number in originals:
            os.dup2(file.fileno(), number)
        try:
            yield originals[2]
        finally:
            for number, original in originals.items():
                os.dup2(original, number)
                os.close(original)
            file.seek(0)
            sys.stderr.write(file.read(MAX_RELAYED_BYTES).decode(errors="replace"))
