"""What `gpuprof doctor` found. These classes are also its JSON format."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

import msgspec

from gpuprof.errors import DeviceError, printable
from gpuprof.files import write_atomically
from gpuprof.report.adapter import Adapter, Implementation
from gpuprof.report.report import StrPath

FORMAT = 1


class Outcome(StrEnum):
    HOLDS = "holds"
    FAILS = "fails"
    # The machine was too noisy to tell.
    UNCLEAR = "unclear"
    # The adapter lacks what it is about, and gpuprof knows that.
    ABSENT = "absent"


@dataclass(frozen=True)
class Trial:
    """One assumption, and what was measured of it."""

    name: str
    outcome: Outcome
    evidence: str


@dataclass(frozen=True)
class Examination:
    # The text that chose the adapter.
    choice: str
    # None if it could not be opened, for the reason in `trouble`.
    adapter: Adapter | None
    trials: tuple[Trial, ...] = ()
    trouble: str = ""

    @property
    def heading(self) -> str:
        adapter = self.adapter
        if adapter is None:
            return f"{self.choice or Implementation.WGPU} was not tried: {self.trouble}"
        lines = [f"{adapter.description}, {adapter.driver}"]
        known = (
            [*adapter.quirks, f"loops stop after {adapter.loop_cap:,} turns"] if adapter.loop_cap else adapter.quirks
        )
        if known:
            lines.append(f"Allowed for: {', '.join(known)}")
        return "\n".join(lines)


@dataclass(frozen=True)
class Diagnosis:
    doctor_format: int
    # UTC, in ISO 8601.
    created: str
    versions: dict[str, str]
    examinations: tuple[Examination, ...]

    def __repr__(self) -> str:
        lines = []
        for examination in self.examinations:
            lines.append(examination.heading)
            lines += [f"  {trial.outcome:<9}{trial.name}: {trial.evidence}" for trial in examination.trials]
        return printable("\n".join([*lines, self.summary]))

    @property
    def trials(self) -> list[Trial]:
        return [trial for examination in self.examinations for trial in examination.trials]

    @property
    def passed(self) -> bool:
        return self.exit_code == 0

    @property
    def exit_code(self) -> int:
        if not self.trials:
            return DeviceError.exit_code
        return 1 if any(trial.outcome is Outcome.FAILS for trial in self.trials) else 0

    @property
    def summary(self) -> str:
        def named(outcome: Outcome) -> str:
            return ", ".join(dict.fromkeys(trial.name for trial in self.trials if trial.outcome is outcome))

        if not self.trials:
            return "No adapter could be opened, so nothing was tried."
        if failed := named(Outcome.FAILS):
            return f"Do not trust what rests on these, which fail here: {failed}."
        if unclear := named(Outcome.UNCLEAR):
            return (
                f"Nothing fails, but the machine was too noisy to tell of: {unclear}. Close other work, and try again."
            )
        return "Every assumption that could be tried holds."

    def to_json(self, path: StrPath) -> None:
        """Write it all, to attach to a bug report."""
        write_atomically(Path(path), msgspec.json.format(msgspec.json.encode(self)))
