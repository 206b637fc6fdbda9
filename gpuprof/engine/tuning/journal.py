"""The finished rows of a search, a line each, so that an interrupted one resumes."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import numpy as np

from gpuprof.engine.session import Contender, Session
from gpuprof.errors import Error
from gpuprof.files import data_folder, resolve, text_key
from gpuprof.kernel.data import digest
from gpuprof.plan.case import Case, named_files
from gpuprof.report.records import Result, Status, params_text
from gpuprof.wgsl.values import Value
from gpuprof.worker.messages import HashData
from gpuprof.worker.sent_case import SentCase

# Part of a journal's name. Each of its lines has a format of its own.
JOURNAL_FORMAT = 1
ENTRY_FORMAT = 2


def identity(case: Case) -> str:
    c = case.configuration
    return f"{c.variant.name} {case.strategy} {case.adapter} {params_text(dict(c.params))}"


@dataclass(frozen=True)
class _Entry:
    identity: str
    result: Result
    texts: dict[str, str]
    format: int = 1
    # From format 2: a hash of the inputs and expected outputs.
    data_key: str = ""


class Journal:
    def __init__(self, session: Session, cases: Sequence[Case]) -> None:
        self.session = session
        self.kernel = cases[0].configuration.kernel
        adapters = [session.job.engine.worker(case.adapter).open(session.job) for case in cases]
        inputs = {name: _describe_input(source) for name, source in cases[0].configuration.inputs.items()}
        about = (
            JOURNAL_FORMAT,
            self.kernel.path,
            self.kernel.manifest,
            session.settings,
            inputs,
            adapters,
            *map(identity, cases),
            *(f"--prelude {file}" for file in self.kernel.extra_prelude),
            *session.settings.bounds.given.items(),
        )
        self.path = data_folder() / "searches" / f"{text_key(repr(about))}.jsonl"
        self.entries: dict[str, _Entry] = {}
        data_files = named_files(cases) - {self.kernel.path, *self.kernel.sources, *self.kernel.python_files}
        with contextlib.suppress(OSError):
            written = self.path.stat().st_mtime_ns
            # All that can be known of the data behind a line of format 1.
            files_are_older = all(file.stat().st_mtime_ns <= written for file in data_files if file.exists())
            for line in self.path.read_bytes().splitlines():
                # A kill may have cut the last line short, and a source may have been edited or removed since.
                with contextlib.suppress(msgspec.DecodeError, Error):
                    entry = msgspec.json.decode(line, type=_Entry)
                    if self._same_sources(entry.result) and (entry.format > 1 or files_are_older):
                        self.entries[entry.identity] = entry

    def _same_sources(self, result: Result) -> bool:
        now = {path: text_key(self.kernel.files.read(resolve(self.path, path))) for path in result.sources}
        return bool(now) and now == result.sources

    def _data_key(self, contender: Contender) -> str:
        """Empty if the data can no longer be made."""
        try:
            contender.worker.open(self.session.job)
            return self.session.send(contender, HashData(SentCase.of(contender.case), contender.settings))
        except Error:
            return ""

    def params_of(self, start: Case) -> list[dict[str, Value]]:
        return [e.result.params for e in self.entries.values() if e.result.variant == start.configuration.variant.name]

    def recall(self, case: Case) -> Contender | None:
        if not (entry := self.entries.get(identity(case))):
            return None
        contender = self.session.new_contender(
            case, len(self.session.contenders), replace(self.session.settings, hard=False)
        )
        if entry.format > 1 and entry.data_key != self._data_key(contender):
            return None
        self.session.contenders.append(contender)
        self.session.texts |= entry.texts
        contender.result = entry.result
        # A group of its own, as its rounds were not this process's.
        self.session.update(
            contender, group=next(self.session.groups), notes=(*entry.result.notes, "from an earlier search")
        )
        return contender

    def add(self, contenders: Sequence[Contender]) -> None:
        texts = self.session.texts
        entries = []
        # Only these got as far as their data. The others are quick to try again, and may have been mended.
        for contender in (
            contender
            for contender in contenders
            if contender.result.check.status not in (Status.ERROR, Status.UNSUPPORTED)
        ):
            own_texts = {key: texts[key] for key in contender.result.sources.values()}
            entries.append(
                _Entry(identity(contender.case), contender.result, own_texts, ENTRY_FORMAT, self._data_key(contender))
            )
        with contextlib.suppress(OSError):  # Without a journal the search still works, and only cannot resume.
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("ab") as file:
                file.write(b"".join(b"\n" + msgspec.json.encode(entry) for entry in entries))

    def remove(self) -> None:
        with contextlib.suppress(OSError):
            self.path.unlink()


def _describe_input(source: Any) -> str:
    return digest(source) if isinstance(source, np.ndarray) else str(source.path) + source.key
