"""Runs the user's program as `python program.py` would, with a recorder round it."""

from __future__ import annotations

import atexit
import json
import os
import runpy
import signal
import sys
import traceback
from pathlib import Path
from typing import NoReturn

from gpuprof.capturing.program.recorder import Recorder
from gpuprof.capturing.spool import Spool

INTERRUPTED = 130


def main() -> None:
    """The arguments are the spool's folder, the hooks' settings, the program, and then its own."""
    folder, settings, *sys.argv = sys.argv[1:]
    config = json.loads(settings)
    recorder = Recorder(Spool(Path(folder), config["spoolBytes"]), config)
    leave = os._exit

    def leave_settled(status: int) -> NoReturn:
        recorder.stop()
        leave(status)

    # Programs that leave work in flight end this way, as a normal exit would hang.
    os._exit = leave_settled
    for name in ("SIGINT", "SIGBREAK"):
        if number := getattr(signal, name, None):
            signal.signal(number, signal.default_int_handler)
    sys.path.insert(0, str(Path(sys.argv[0]).resolve().parent))
    atexit.register(recorder.stop)
    recorder.start()
    try:
        runpy.run_path(sys.argv[0], run_name="__main__")
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except Exception as error:
        _print_from_program(error)
        sys.exit(1)


def _print_from_program(error: Exception) -> None:
    """Without the frames of whatever launched it."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__name__") in (__name__, "runpy"):
        frames = frames.tb_next
    traceback.print_exception(type(error), error, frames)
