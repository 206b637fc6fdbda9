"""`--save-outputs`."""

from __future__ import annotations

import io
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gpuprof.errors import Diagnostic, Error
from gpuprof.files import check_writable, refuse_inputs, write_atomically
from gpuprof.plan.case import Case, named_files
from gpuprof.wgsl.semantics.layout import Data


@dataclass(frozen=True)
class Saving:
    """Where one case's outputs go."""

    folder: Path

    def path(self, name: str) -> Path:
        return self.folder / f"{_safe_name(name)}.npy"

    def write(self, outputs: Mapping[str, Data], inputs: Collection[Path]) -> Iterator[Diagnostic]:
        """Yields an error for each file that is not written."""
        for name, array in outputs.items():
            data = io.BytesIO()
            np.save(data, array, allow_pickle=False)
            try:
                refuse_inputs(self.path(name), inputs)
                write_atomically(self.path(name), data.getvalue())
            except Error as error:
                yield error.diagnostic


def plan_saving(folder: Path, cases: Sequence[Case]) -> list[Saving]:
    """For each case. Raises Error now, and not after a long run, if a file cannot or must not be written."""
    savings = [Saving(folder if len(cases) == 1 else folder / _folder_name(i, case)) for i, case in enumerate(cases)]
    inputs = named_files(cases)
    for saving, case in zip(savings, cases, strict=True):
        for buffer in case.configuration.variant.buffers.values():
            if buffer.output:
                refuse_inputs(saving.path(buffer.name), inputs)
    check_writable(savings[0].folder / "NAME.npy")
    return savings


def _folder_name(index: int, case: Case) -> str:
    c = case.configuration
    params = "+".join(f"{name}={value}" for name, value in sorted(c.params.items()))
    return _safe_name(f"{index}-{c.kernel.name}-{c.variant.name}-{case.strategy}-{params}".rstrip("-"))


def _safe_name(text: str) -> str:
    return "".join(c if c.isalnum() or c in "-_=+" else "_" for c in text)[:150]
