"""The worker process for a browser. Its second argument is a folder for the browser's profile."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import NoReturn

from gpuprof.devices.browser.device import BrowserDevice
from gpuprof.page.export import ExportService
from gpuprof.worker.process import serve


def main() -> NoReturn:
    serve(lambda _: BrowserDevice(Path(sys.argv[2])), ExportService)
