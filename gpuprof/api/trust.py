"""A kernel's Python runs with all the user's rights, so the window first asks about its folder."""

from __future__ import annotations

from collections.abc import Iterable

from gpuprof.api.kernels import is_builtin
from gpuprof.api.options import Request


class FoldersNotAllowed(Exception):
    """The kernel's Python lies in folders that the user has not yet allowed."""

    def __init__(self, folders: list[str]) -> None:
        self.folders = folders


def vetted(request: Request, trusted_folders: Iterable[str]) -> Request:
    """The request with its kernels loaded, so that the text that was vetted is the text that runs."""
    kernels = request.load()
    folders = {str(path.parent) for kernel in kernels for path in kernel.python_files if not is_builtin(path)}
    if unknown := sorted(folders - set(trusted_folders)):
        raise FoldersNotAllowed(unknown)
    return request.with_kernels(kernels)
