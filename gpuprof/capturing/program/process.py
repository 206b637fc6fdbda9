"""Runs a Python program in a process of its own, so that what it recorded outlives its crash."""

from __future__ import annotations

import codecs
import json
import os
import subprocess
import threading
import time
from pathlib import Path
from typing import IO, Any

from gpuprof.capturing.options import Options, Program
from gpuprof.capturing.spool import JOURNAL, MAX_JOURNAL_BYTES
from gpuprof.engine.processes import Supervised
from gpuprof.engine.supervisor import Caller
from gpuprof.errors import Error
from gpuprof.files import reason
from gpuprof.report.captures import Ending

POLL_S = 0.05
# How long an interrupted program may take to finish.
GRACE_S = 4.0

# Another Python must find gpuprof, and none of the packages that lie beside it.
_LAUNCH = """\
import sys
if sys.version_info < (3, 11): sys.exit("gpuprof needs Python 3.11 or later, and this is " + sys.version.split()[0])
if sys.path[0] == "": del sys.path[0]
import importlib.util as util
spec = util.spec_from_file_location("gpuprof", sys.argv.pop(1))
sys.modules["gpuprof"] = util.module_from_spec(spec)
spec.loader.exec_module(sys.modules["gpuprof"])
from gpuprof.capturing.program.launcher import main
main()
"""


def run_program(program: Program, options: Options, spool: Path, caller: Caller, relay: bool) -> tuple[Ending, int]:
    """Also returns its exit code. With `relay` its output goes to the caller, and else it shares this terminal."""
    package = Path(__file__).parents[2] / "__init__.py"
    settings = json.dumps(options.for_hooks())
    command = [program.python, "-c", _LAUNCH, str(package), str(spool), settings, str(program.file), *program.arguments]
    streams: dict[str, Any] = {}
    if relay:
        environment = {**os.environ, "PYTHONUNBUFFERED": "1", "PYTHONIOENCODING": "utf-8"}
        streams = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            "env": environment,
        }
    try:
        child = Supervised(command, **streams)
    except (OSError, ValueError) as error:
        raise Error(f"cannot start {program.python}: {reason(error)}") from None
    process = child.process
    relays = [
        threading.Thread(target=_relay, args=(stream, caller, stream is process.stderr), daemon=True)
        for stream in (process.stdout, process.stderr)
        if stream
    ]
    for thread in relays:
        thread.start()
    try:
        ending = _watch(child, options, spool, caller)
    finally:
        child.end()
        for thread in relays:
            thread.join(1)
    return ending, process.returncode


def _watch(child: Supervised, options: Options, spool: Path, caller: Caller) -> Ending:
    deadline = time.monotonic() + (options.seconds or float("inf"))
    journal = spool / JOURNAL
    while not _has_ended(child, POLL_S):
        if caller.stopped:
            ending = Ending.INTERRUPTED
        elif time.monotonic() > deadline:
            ending = Ending.TIME
        elif journal.exists() and journal.stat().st_size > MAX_JOURNAL_BYTES:
            ending = Ending.FULL
        else:
            continue
        child.interrupt()
        _has_ended(child, GRACE_S)
        return ending
    return Ending.FAILED if child.process.returncode else Ending.FINISHED


def _has_ended(child: Supervised, within_s: float) -> bool:
    try:
        child.process.wait(within_s)
    except subprocess.TimeoutExpired:
        return False
    return True


def _relay(stream: IO[bytes], caller: Caller, is_stderr: bool) -> None:
    with stream:
        chunks = iter(lambda: os.read(stream.fileno(), 2**16), b"")
        for text in codecs.iterdecode(chunks, "utf-8", "replace"):
            caller.on_print(text, is_stderr)
