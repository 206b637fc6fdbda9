"""The worker process for a browser. Its second argument is a folder for the browser's profile."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import NoReturn

from gpuprof.browser.device import BrowserDevice
from gpuprof.browser.export import ExportBench
from gpuprof.engine.worker import serve


def main() -> NoReturn:
    serve(lambda _: BrowserDevice(Path(sys.argv[2])), ExportBench)
