"""Users' files: reading them as they were saved, and writing so that nothing is lost."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from gpuprof.api.options import Request
from gpuprof.errors import Error
from gpuprof.files import (
    Files,
    TextFile,
    check_writable,
    data_folder,
    read_text_file,
    refuse_inputs,
    text_key,
    write_atomically,
)
from gpuprof.kernel.catalog import absolute
from gpuprof.kernel.datafiles import DATA_SUFFIXES, array_names
from gpuprof.plan.case import named_files

__all__ = [
    "DATA_SUFFIXES",
    "Files",
    "TextFile",
    "absolute",
    "array_names",
    "check_outputs",
    "check_writable",
    "data_folder",
    "read_text_file",
    "refuse_inputs",
    "text_key",
    "write_atomically",
]


def check_outputs(paths: Sequence[Path], request: Request) -> None:
    """Raise now, and not after a long run, if a path cannot or must not be written."""
    inputs = named_files(request.cases())
    # It may not exist yet.
    study = Path(re.sub("^(file://|sqlite:///)", "", request.study)).resolve() if request.study else None
    for index, path in enumerate(paths):
        if path.resolve() == study:
            raise Error(f"cannot write {path}: it holds the study; choose another place")
        check_writable(path)
        refuse_inputs(path, inputs)
        is_stream = path.exists() and not path.is_file()
        if not is_stream and path.resolve() in (other.resolve() for other in paths[:index]):
            raise Error(f"{path} is named for two outputs, and one would replace the other")
