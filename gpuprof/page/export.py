"""One self-contained page that checks and times cases on whatever machine opens it."""

from __future__ import annotations

import base64
import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from gpuprof.devices.browser.scripts import SHORTEST_SAMPLE_US, constants, player_script
from gpuprof.devices.choice import DEFAULT
from gpuprof.engine import jobs
from gpuprof.engine.measure import NO_TIMESTAMPS, STAMPED_SHARE
from gpuprof.engine.session import Session
from gpuprof.engine.thread import Job
from gpuprof.errors import Unsupported
from gpuprof.files import refuse_inputs, write_atomically
from gpuprof.plan.case import Case, named_files
from gpuprof.report.records import Command, Result, Settings
from gpuprof.report.text import case_labels, shorten_paths
from gpuprof.worker.messages import MakePortable, WeighPortable
from gpuprof.worker.pacing import FRESH, MAX_BATCH
from gpuprof.worker.portable import PortableCase
from gpuprof.worker.runners import PILOT_US
from gpuprof.worker.sent_case import SentCase


def write_page(job: Job[Any], cases: Sequence[Case], settings: Settings, path: Path) -> int:
    """Returns its size, in bytes."""
    worker = job.engine.worker(DEFAULT)
    sent = [SentCase.of(case) for case in cases]
    worker.call(job, settings.timeout_s, WeighPortable(sent, settings))
    unbatched = jobs.find_unbatched(job, cases, settings)
    portable = worker.call(job, settings.timeout_s, MakePortable(sent, settings))
    results = _with_batching(cases, portable.cases, unbatched)
    if not any(case.plans for case in portable.cases):
        raise Unsupported(f"no case can run in a browser: {results[0].check.message}")
    for warning in dict.fromkeys(portable.warnings):
        job.on_print(f"{shorten_paths(str(warning))}\n", True)
    blank = jobs.reported(Session(job, settings), Command.RUN, cases, lambda: None)
    kernels = {name: Path(file).name for name, file in blank.kernels.items()}
    inputs = {name: Path(place).name for name, place in jobs.given_inputs(cases, results).items()}
    prelude = tuple(Path(file).name for file in blank.prelude)
    # A page is shared, so it names files without their folders.
    report = replace(
        blank, results=tuple(results), sources=portable.texts, kernels=kernels, inputs=inputs, prelude=prelude
    )
    labelled = zip(case_labels(results), portable.cases, strict=True)
    data = {
        "blobs": portable.blobs,
        "report": msgspec.to_builtins(report),
        "cases": [{"label": label, "plans": case.plans} for label, case in labelled],
    }
    page = _html(json.dumps(data, allow_nan=False)).encode()
    refuse_inputs(path, portable.files | named_files(cases))
    write_atomically(path, page)
    return len(page)


def _with_batching(
    cases: Sequence[Case], entries: Sequence[PortableCase], unbatched: Sequence[str | None]
) -> list[Result]:
    """The page cannot find out whether a batch is safe, so it is told. Cases that it compares are batched alike."""
    reasons = []
    for case, entry, reason in zip(cases, entries, unbatched, strict=True):
        if case.configuration.variant.fresh:
            reason = FRESH
        elif reason is None and entry.keeps_state:
            reason = "it keeps state, and could not be tried where this page was made"
        reasons.append(reason or "")
    affected = {repr(case.problem) for case, reason in zip(cases, reasons, strict=True) if reason}
    return [
        replace(entry.result, unbatched=reason or "another case of its problem must be")
        if repr(case.problem) in affected
        else entry.result
        for case, entry, reason in zip(cases, entries, reasons, strict=True)
    ]


def _own_file(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def _html(data: str) -> str:
    shared = constants(
        SHORTEST_SAMPLE_US=SHORTEST_SAMPLE_US,
        PILOT_US=PILOT_US,
        MAX_BATCH=MAX_BATCH,
        STAMPED_SHARE=STAMPED_SHARE,
        NO_TIMESTAMPS=NO_TIMESTAMPS,
    )
    code = player_script() + shared + _own_file("page.js")
    parts = {
        "SCRIPT": code,
        "HASH": base64.b64encode(hashlib.sha256(code.encode()).digest()).decode(),
        # With no `<`, nothing in a user's text can end the element.
        "DATA": data.replace("<", "\\u003c"),
    }
    return re.sub(r"%(SCRIPT|HASH|DATA)%", lambda match: parts[match[1]], _own_file("page.html"))
