"""`gpuprof model`."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from gpuprof.api import models, service
from gpuprof.api.choices import parse_value, shell_words
from gpuprof.api.files import check_writable, refuse_inputs
from gpuprof.api.models import AdviceCode, ModelProfile, ModelRequest
from gpuprof.cli.actions import assignments
from gpuprof.cli.progress import progress_bar
from gpuprof.cli.tables import print_table
from gpuprof.cli.terminal import print_diagnostics, say, wait_for
from gpuprof.errors import Diagnostic, Error, printable

MOST_ROWS = 20


def profile(file: str, csv: str | None, options: Mapping[str, Any]) -> int:
    dims = {name: parse_value(text) for name, text in assignments(options["dims"], "--dim", "NAME=N").items()}
    inputs = assignments(options["inputs"], "--input", "NAME=FILE")
    request = ModelRequest.of(file, {**options, "dims": dims, "inputs": inputs})
    if csv == "":
        raise Error("--csv needs a name, and was given an empty one")
    if csv:
        check_writable(Path(csv))
        refuse_inputs(Path(csv), [request.setting.path, *(each.path for each in request.setting.input_files.values())])
    with progress_bar() as listener:
        found = wait_for(models.start(service.shared_engine(), request, listener))
    # Either may fail, and the other is still done.
    try:
        if csv:
            found.to_csv(csv)
    finally:
        _say(models.model_heading(found))
        if not found.folder:
            _print_tables(found)
        sys.stdout.flush()
        print_diagnostics(Diagnostic(text, None, "warning") for text in found.warnings)
    if found.folder:
        out = options["out"]
        say("", f"Write {Path(out, 'kernel.wgsl')}, and then: {shell_words(['gpuprof', 'run', str(Path(out)) + '/'])}")
    return 0


def _say(lines: Iterable[str]) -> None:
    say(*(printable(line, one_line=True) for line in lines))


def _table(title: str, columns: Iterable[str], rows: Sequence[Sequence[str]]) -> None:
    headers = list(columns)
    say("", title)
    print_table(headers, rows[:MOST_ROWS], [name for name in headers if name not in models.TEXT_COLUMNS], ["each"])
    if len(rows) > MOST_ROWS:
        say(f"and {len(rows) - MOST_ROWS:,} more; --csv has every node")


def _print_tables(found: ModelProfile) -> None:
    _table("By operator", models.OPERATOR_COLUMNS, models.operator_rows(found))
    _table("By node, with those that do the same work together", models.KIND_COLUMNS, models.kind_rows(found))
    if elsewhere := models.off_the_gpu(found):
        _table("On the CPU, and the copies that this takes", models.NODE_TABLE_COLUMNS, models.node_rows(elsewhere))
    say("", models.describe_method(found))
    if found.findings:
        say("", "Findings")
    for advice in found.findings:
        _say([f"  {advice.code}", f"    {advice.text}"])
        if advice.code in (AdviceCode.FUSE_CHAIN, AdviceCode.FUSE_REPEATS):
            lists = advice.nodes if any("," in name for name in advice.nodes) else [",".join(advice.nodes)]
            flags = [word for names in lists for word in ("--extract", names)]
            _say([f"    Make a kernel of them with {shell_words([*flags, '--out', 'DIR'])}"])
