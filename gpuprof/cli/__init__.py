"""The command line."""

from __future__ import annotations

import io
import sys
from typing import NoReturn

from gpuprof.cli import signals


def main() -> NoReturn:
    signals.listen()
    from gpuprof.cli.commands import COMMANDS, app
    from gpuprof.errors import Error

    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # A console that cannot show µ must not end the run.
    arguments = sys.argv[1:]
    if not arguments or arguments[0] not in (*COMMANDS, "--help", "-h", "--version"):
        arguments.insert(0, "open")
    try:
        app(arguments, prog_name="gpuprof")
    except Error as error:
        from gpuprof.cli.terminal import print_diagnostics

        print_diagnostics(error.diagnostics)
        sys.exit(error.exit_code)
    sys.exit(0)
