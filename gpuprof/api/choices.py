"""What a user chooses among (params, strategies and settings), and how a choice is written as text."""

from __future__ import annotations

from gpuprof.api.options import Request, parse_sanitize
from gpuprof.api.params import meant_as_one, names_in, parse_params, sweep_of
from gpuprof.engine.tuning.search import DEFAULT_BUDGET
from gpuprof.kernel.configuration import ARGS_PREFIX
from gpuprof.kernel.pairs import Names, find_paired, write_pairs
from gpuprof.kernel.sweeps import parse_value, write_value, write_values
from gpuprof.plan.command import command_line, shell_words
from gpuprof.plan.strategies import ARGS_MODES, DEFAULT_STRATEGY, STRATEGIES
from gpuprof.report.records import ONNX_VARIANT, Settings
from gpuprof.wgsl.values import Value, spell

__all__ = [
    "ARGS_MODES",
    "ARGS_PREFIX",
    "DEFAULT_BUDGET",
    "DEFAULT_STRATEGY",
    "ONNX_VARIANT",
    "STRATEGIES",
    "Names",
    "Settings",
    "Value",
    "as_command_line",
    "find_paired",
    "meant_as_one",
    "names_in",
    "parse_params",
    "parse_sanitize",
    "parse_value",
    "shell_words",
    "spell",
    "sweep_of",
    "write_pairs",
    "write_value",
    "write_values",
]


def as_command_line(request: Request) -> str:
    """The command that repeats a request for one kernel."""
    (kernel,) = request.load()
    return command_line(request.command, kernel, request.selection, request.settings)
