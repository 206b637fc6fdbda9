"""Dawn, through the optional package wgpudawn."""

from __future__ import annotations

import shlex
import subprocess
import sys
from functools import cache
from importlib.util import find_spec
from typing import TYPE_CHECKING

from gpuprof.errors import DeviceError, Error

if TYPE_CHECKING:
    from gpuprof.devices.native.library import Library

# As in the extra `dawn`. gpuprof calls its private C interface, so no other version will do.
VERSION = "0.32.0.4"


def is_installed() -> bool:
    return find_spec("wgpudawn") is not None


def install_command() -> str:
    words = [sys.executable, "-m", "pip", "install", f"wgpudawn=={VERSION}"]
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)


@cache
def load_dawn() -> Library:
    if not is_installed():
        raise Error(f"Dawn is not installed; it is gpuprof's extra [dawn], which this adds: {install_command()}")
    try:
        import wgpudawn

        if wgpudawn.__version__ != VERSION:
            raise ImportError(f"wgpudawn is {wgpudawn.__version__}, and gpuprof needs {VERSION}")
        from gpuprof.devices.dawn.library import Dawn
    except ImportError as error:
        raise DeviceError(f"Dawn cannot be loaded: {error}; install it with: {install_command()}") from None
    return Dawn()
