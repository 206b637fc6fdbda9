"""A study's name is equal for processes whose results can be compared, wherever each keeps its files."""

from __future__ import annotations

import hashlib
from pathlib import Path

import numpy as np

from gpuprof.engine.tuning.grid import Grid
from gpuprof.errors import Error
from gpuprof.files import reason, text_key
from gpuprof.kernel.data import digest
from gpuprof.kernel.model import Kernel
from gpuprof.plan.case import named_files
from gpuprof.report.records import Result, Settings, params_text

FORMAT = 1


def study_name(grid: Grid, settings: Settings, checked: Result) -> str:
    c = grid.start.configuration
    adapter = grid.adapter
    given = c.kernel.given
    if given and given.functions:
        raise Error("a study cannot tell whether two scripts' functions are the same; give the kernel a manifest")
    arrays = {**(given.arrays if given else {}), **c.inputs}
    files = {*named_files([grid.start]), *_read_by_python(c.kernel, checked), *_weights(c.kernel)}
    about = (
        (adapter.name, adapter.backend, adapter.driver, adapter.host, adapter.features),
        (c.variant.name, str(grid.start.strategy), params_text(dict(c.params)), grid.space),
        sorted(checked.sources.values()),
        sorted(_file_key(path) for path in files if str(path) not in checked.sources and path.is_file()),
        sorted((name, getattr(source, "key", "")) for name, source in c.inputs.items()),
        sorted(digest(array) for array in arrays.values() if isinstance(array, np.ndarray)),
        (settings.seed, settings.batch, settings.cold, settings.hard, settings.pattern, settings.repeat),
        (settings.runtime_checks, settings.rewrites, settings.bounds),
    )
    return f"gpuprof-{FORMAT}/{c.variant.name}/{adapter.name[:100]}/{text_key(repr(about))}"


def _read_by_python(kernel: Kernel, checked: Result) -> list[Path]:
    """Libraries also read the system's files, which differ from one machine to the next."""
    folders = [path.parent for path in (kernel.path, *kernel.python_files)]
    paths = map(Path, checked.other_files)
    return [path for path in paths if path.suffix == ".py" or any(map(path.is_relative_to, folders))]


def _weights(kernel: Kernel) -> list[Path]:
    if not (graphs := [path for path in kernel.data_files if path.suffix == ".onnx"]):
        return []
    from gpuprof.worker.models.protos import read_model, weight_files  # It imports onnx, which is slow.

    return [path.parent / name for path in graphs for name in weight_files(read_model(path))]


def _file_key(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise Error(f"cannot read {path}: {reason(error)}") from None
