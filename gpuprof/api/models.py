"""Profiling an ONNX model, and the records and words for what that found."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict

import numpy as np

from gpuprof.api.machines import machines_of
from gpuprof.api.options import number_option
from gpuprof.engine.models import list_dimensions, profile_far, profile_model
from gpuprof.engine.thread import Engine, Job, Listener
from gpuprof.errors import Error
from gpuprof.files import check_new_folder
from gpuprof.kernel.catalog import absolute, is_model
from gpuprof.kernel.model import DataFile
from gpuprof.plan.case import given_input
from gpuprof.report.model_text import (
    KIND_COLUMNS,
    NODE_TABLE_COLUMNS,
    OPERATOR_COLUMNS,
    TEXT_COLUMNS,
    describe_method,
    kind_rows,
    model_heading,
    node_rows,
    off_the_gpu,
    operator_rows,
)
from gpuprof.report.models import AdviceCode, ModelProfile, Node
from gpuprof.report.report import StrPath
from gpuprof.worker.models.requests import Extraction, ModelSetting

__all__ = [
    "KIND_COLUMNS",
    "NODE_TABLE_COLUMNS",
    "OPERATOR_COLUMNS",
    "TEXT_COLUMNS",
    "AdviceCode",
    "ModelOptions",
    "ModelProfile",
    "ModelRequest",
    "Node",
    "describe_method",
    "is_model",
    "kind_rows",
    "model_heading",
    "node_rows",
    "off_the_gpu",
    "operator_rows",
    "start",
    "start_dimensions",
]

DEFAULT_TIME_S = 0.5
MAX_DIMENSION = 2**31


class ModelOptions(TypedDict, total=False):
    """Keyword Args:
    dims: The size of each dynamic dimension, by its name.
    inputs: By name, an array or the path of a data file. The others are generated.
    seed: Of generated inputs.
    time: Seconds of timing the whole model.
    extract: Nodes to write as a kernel folder: their names, or patterns such as "Einsum*".
    out: That folder, which must be new or empty.
    host: Run it on this ssh destination.
    host_python: The Python that has gpuprof there.
    progress: Whether to show a bar. By default, for long work in a terminal or a notebook.
    """

    dims: Mapping[str, int]
    inputs: Mapping[str, Any]
    seed: int
    time: float
    extract: str | Sequence[str]
    out: StrPath
    host: str
    host_python: StrPath
    progress: bool | None


@dataclass(frozen=True)
class ModelRequest:
    setting: ModelSetting
    time_s: float
    extraction: Extraction | None
    # Empty for this one.
    machine: str = ""

    @staticmethod
    def of(path: StrPath, options: Mapping[str, Any]) -> ModelRequest:
        if not isinstance(path, str | os.PathLike):
            raise Error(f"a model is named by its path, not by {type(path).__name__}; save it with onnx.save")
        given = {name: value for name, value in options.items() if value is not None}
        for name in ("dims", "inputs"):
            if not isinstance(given.get(name, {}), Mapping):
                raise Error(f"{name} must be a dict")
        dims = given.get("dims", {})
        inputs = {name: given_input(name, value) for name, value in given.get("inputs", {}).items()}
        setting = ModelSetting(
            absolute(path),
            {name: int(number_option(dims, name, 0, 0, MAX_DIMENSION)) for name in dims},
            {name: source for name, source in inputs.items() if isinstance(source, DataFile)},
            {name: source for name, source in inputs.items() if isinstance(source, np.ndarray)},
            int(number_option(given, "seed", 0, 0, 2**53)),
        )
        machines = machines_of(given)
        if len(machines) > 1:
            raise Error("a model is profiled on one host at a time")
        time_s = number_option(given, "time", DEFAULT_TIME_S, 0.001, 600)
        return ModelRequest(setting, time_s, _extraction(given), "".join(map(str, machines)))


def _extraction(given: Mapping[str, Any]) -> Extraction | None:
    nodes = [given["extract"]] if isinstance(given.get("extract"), str) else given.get("extract", [])
    if not isinstance(nodes, Sequence) or not all(isinstance(node, str) for node in nodes):
        raise Error(f"extract must be the name of a node, or a list of names, not {nodes!r}")
    if bool(nodes) != ("out" in given):
        raise Error("--extract names some nodes and --out a folder for them, and each needs the other")
    if not nodes:
        return None
    if not isinstance(out := given["out"], str | os.PathLike) or not os.fspath(out):
        raise Error("--out needs the name of a folder")
    check_new_folder(absolute(out))
    return Extraction(tuple(nodes), absolute(out))


def start(
    engine: Engine, request: ModelRequest, listener: Listener, known: ModelProfile | None = None
) -> Job[ModelProfile]:
    """With a profile that is `known`, of the same request, it only extracts."""
    r = request
    if r.machine:
        return engine.submit(
            lambda job: profile_far(job, r.machine, r.setting, r.time_s, r.extraction, known), listener
        )
    return engine.submit(lambda job: profile_model(job, r.setting, r.time_s, r.extraction, known), listener)


def start_dimensions(engine: Engine, path: Path, listener: Listener) -> Job[list[str]]:
    return engine.submit(lambda job: list_dimensions(job, path), listener)
