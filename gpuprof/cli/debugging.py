"""`gpuprof debug`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from gpuprof.api import debugging, service
from gpuprof.cli.actions import loaded_request
from gpuprof.cli.progress import progress_bar
from gpuprof.cli.terminal import print_diagnostics, say, wait_for
from gpuprof.errors import Error


def debug(kernel: str, asked: Mapping[str, Any], whole: bool, options: Mapping[str, Any]) -> int:
    if all(asked[name] is None for name in ("invocation", "line", "element")):
        raise Error("say what to watch: --invocation X[,Y,Z], --line [FILE:]N or --element 'y[7]'")
    query = debugging.query_of(**asked)
    request = loaded_request("debug", [kernel], options)
    with progress_bar() as listener:
        found = wait_for(debugging.start(service.shared_engine(), request, query, listener))
    say(found.to_text(whole))
    if found.stop:
        print_diagnostics([found.stop])
        return Error.exit_code
    return 0
