"""Finding and loading kernels: built-ins, manifests and bare files."""

from __future__ import annotations

from pathlib import Path

from gpuprof.kernel.catalog import (
    BUILTIN_FOLDER,
    MANIFEST_NAME,
    builtin_names,
    example_name,
    file_of,
    is_host,
    load_kernel,
    locate,
    short_name,
    wgsl_files,
)
from gpuprof.kernel.model import Kernel
from gpuprof.wgsl.preprocess.hosts import HOST_SUFFIXES, split_line

__all__ = [
    "HOST_SUFFIXES",
    "Kernel",
    "builtin_manifests",
    "builtin_names",
    "example_name",
    "file_of",
    "is_builtin",
    "is_host",
    "load_kernel",
    "locate",
    "short_name",
    "split_line",
    "wgsl_files",
]


def builtin_manifests() -> dict[str, Path]:
    """By the kernel's name."""
    return {name: BUILTIN_FOLDER / name / MANIFEST_NAME for name in builtin_names()}


def is_builtin(path: Path) -> bool:
    """Whether a file is part of gpuprof, and so is trusted and never written."""
    return path.is_relative_to(BUILTIN_FOLDER)
