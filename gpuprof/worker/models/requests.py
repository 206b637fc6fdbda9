"""What the engine asks about a model."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from gpuprof.kernel.model import DataFile
from gpuprof.wgsl.semantics.layout import Data


@dataclass(frozen=True)
class ModelSetting:
    """A model, at one size and on one set of inputs."""

    path: Path
    dims: dict[str, int] = field(default_factory=dict)
    input_files: dict[str, DataFile] = field(default_factory=dict)
    input_arrays: dict[str, Data] = field(default_factory=dict)
    seed: int = 0


@dataclass(frozen=True)
class Extraction:
    # Names, or patterns of them.
    nodes: tuple[str, ...]
    folder: Path
