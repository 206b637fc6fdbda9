"""The folder that a capture is written to. It must be new or empty, so that nothing is overwritten."""

from __future__ import annotations

import contextlib
import os
import shutil
from pathlib import Path

from gpuprof.errors import Error
from gpuprof.files import check_new_folder, reason
from gpuprof.kernel.catalog import absolute
from gpuprof.report.report import StrPath

SPOOL_NAME = ".recording"


class Destination:
    def __init__(self, folder: StrPath) -> None:
        if not isinstance(folder, str | os.PathLike) or not os.fspath(folder):
            raise Error("a capture needs the name of a folder to write to")
        self.folder = absolute(folder)
        self.spool = self.folder / SPOOL_NAME
        self._made: list[Path] = []
        check_new_folder(self.folder)

    def prepare(self) -> None:
        self._made = [folder for folder in (self.folder, *self.folder.parents) if not folder.exists()]
        try:
            self.spool.mkdir(parents=True)
        except OSError as error:
            raise Error(f"cannot capture to {self.folder}: {reason(error)}") from None

    def tidy(self) -> None:
        """Remove the spool, and the folders that were made for it if they hold nothing."""
        shutil.rmtree(self.spool, ignore_errors=True)
        for folder in self._made:
            with contextlib.suppress(OSError):
                folder.rmdir()
