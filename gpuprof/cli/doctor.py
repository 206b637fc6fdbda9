"""`gpuprof doctor`."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gpuprof.api import service
from gpuprof.api.files import check_writable, data_folder
from gpuprof.api.machines import adapter_choices
from gpuprof.api.reports import Outcome
from gpuprof.cli.progress import progress_bar
from gpuprof.cli.tables import print_table
from gpuprof.cli.terminal import say, wait_for
from gpuprof.errors import Error

_STYLES = {Outcome.HOLDS: "green", Outcome.FAILS: "bold red"}


def examine(options: Mapping[str, Any], file: str | None) -> int:
    if file == "":
        raise Error("--json needs a name, and was given an empty one")
    path = Path(file) if file else data_folder() / "doctor.json"
    check_writable(path)
    with progress_bar() as listener:
        diagnosis = wait_for(service.start_doctor(service.shared_engine(), adapter_choices(options), listener))
    for examination in diagnosis.examinations:
        say(examination.heading, "")
        if examination.trials:
            rows = [[trial.name, trial.outcome, trial.evidence] for trial in examination.trials]
            styles = {(n, "outcome"): _STYLES.get(trial.outcome, "") for n, trial in enumerate(examination.trials)}
            print_table(["assumption", "outcome", "evidence"], rows, styles=styles)
            say("")
    say(diagnosis.summary)
    diagnosis.to_json(path)
    say(f"Wrote {path}, to attach to a bug report.")
    return diagnosis.exit_code
