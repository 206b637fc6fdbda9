"""What a desk and a station say to each other. An order has one answer or one failure, and any reports before it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated

import msgspec

from gpuprof.engine.events import Advanced, Printed, Sampled, Searched, Settled, Updated
from gpuprof.engine.work import Work
from gpuprof.report.models import ModelProfile
from gpuprof.report.report import Report
from gpuprof.wgsl.semantics.layout import Data
from gpuprof.worker.borrowing import Want
from gpuprof.worker.callbacks import Question, Returned
from gpuprof.worker.messages import Answer, AnyCall, Failure
from gpuprof.worker.models.requests import ModelSetting
from gpuprof.worker.sent_case import SentCase

# Each side speaks this often, and takes the link for dead after so long with not a byte from the other.
PULSE_S = 2.0
SILENCE_S = 30.0
# A longer text travels as a file does, by its hash.
LONG_TEXT = 256
TEXT_MARK = "$text"
MOST_WANTS = 2000

Key = Annotated[str, msgspec.Meta(pattern="^[0-9a-f]{64}$")]


class _Message(msgspec.Struct, frozen=True, tag=True):
    pass


class Pulse(_Message, frozen=True):
    pass


class Fact(msgspec.Struct, frozen=True):
    """The desk's answer to a want. With no field set, there is nothing there that it lends."""

    want: Want
    is_folder: bool = False
    # Of a file.
    key: str = ""
    paths: tuple[str, ...] = ()
    error: str = ""


# From the desk.


class Begin(_Message, frozen=True):
    """A job begins, and files may have changed since the last."""

    cache_bytes: int


class Foretold(_Message, frozen=True):
    """What earlier jobs wanted, as it is now, which saves a round trip for each."""

    facts: list[Fact]


class Relay(_Message, frozen=True):
    """One call to one of the station's workers."""

    choice: str
    timeout_s: float
    call: AnyCall


class Perform(_Message, frozen=True):
    """Answered by a `Performed`."""

    work: Work
    # Each after the text that chooses its adapter.
    cases: list[tuple[str, SentCase]]


class Examine(_Message, frozen=True):
    """Answered by the doctor's `Examination`."""

    choice: str
    asked_for: bool


class Profile(_Message, frozen=True):
    """Answered by a `Profiled`."""

    setting: ModelSetting
    time_s: float
    nodes: tuple[str, ...]
    known: ModelProfile | None


class KeepWarm(_Message, frozen=True):
    """It has no answer."""

    choice: str
    seconds: float


class Stop(_Message, frozen=True):
    pass


class Given(_Message, frozen=True):
    """For the question of this number. Data comes in pieces, of which the last is empty."""

    number: int
    facts: list[Fact] = []
    returned: Returned | None = None
    piece: Data | None = None
    error: str = ""


Order = Relay | Perform | Examine | Profile
FromDesk = Order | Begin | Foretold | KeepWarm | Stop | Given | Pulse


# From the station.


class Told(_Message, frozen=True):
    """One event of the job. Dataclasses carry no tag, so each kind has a field of its name."""

    advanced: Advanced | None = None
    searched: Searched | None = None
    updated: Updated | None = None
    settled: Settled | None = None
    sampled: Sampled | None = None
    printed: Printed | None = None


class WantsFacts(_Message, frozen=True):
    number: int
    wants: Annotated[list[Want], msgspec.Meta(max_length=MOST_WANTS)]


class WantsData(_Message, frozen=True):
    number: int
    key: Key


class WantsResult(_Message, frozen=True):
    """Of one of a script's own functions."""

    number: int
    question: Question


class WasStopped(_Message, frozen=True):
    pass


FromStation = Told | WantsFacts | WantsData | WantsResult | Answer | Failure | WasStopped


@dataclass(frozen=True)
class Performed:
    report: Report
    # For each result, if they were asked for.
    outputs: list[dict[str, Data]]


@dataclass(frozen=True)
class Profiled:
    profile: ModelProfile
    # The bytes of each file of an extracted folder, by name.
    files: dict[str, Data]
