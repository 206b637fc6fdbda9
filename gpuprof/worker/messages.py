"""What the engine and a worker say to each other. A call has one answer or one failure, and any reports before it."""

from __future__ import annotations

from enum import Enum
from pathlib import Path
from typing import Any, Generic, TypeVar, get_args

import msgspec

from gpuprof.errors import Cause, DeviceError, Diagnostic, Error, Location, Unsupported, Untrusted
from gpuprof.kernel.guessed_growth import Growth
from gpuprof.report.adapter import Adapter, Implementation
from gpuprof.report.faults import Note
from gpuprof.report.models import ModelProfile
from gpuprof.report.records import Settings
from gpuprof.report.suspects import Suspect
from gpuprof.report.traces import Debugged, Query
from gpuprof.version import PROTOCOL, __version__
from gpuprof.worker.activities import Activity
from gpuprof.worker.borrowing import Want
from gpuprof.worker.callbacks import Question
from gpuprof.worker.compiling import Compiled
from gpuprof.worker.explaining.counting import Counting
from gpuprof.worker.models.requests import Extraction, ModelSetting
from gpuprof.worker.pacing import Pace, Reading
from gpuprof.worker.portable import Portable
from gpuprof.worker.saving import Saving
from gpuprof.worker.sent_case import SentCase
from gpuprof.worker.service import Concluded, Prepared
from gpuprof.worker.simulating.sanitizer import Sanitizing

R = TypeVar("R")


class Call(msgspec.Struct, Generic[R], frozen=True, tag=True):
    """Its answer is an R. `key` names a case that the worker holds loaded, as does `evictor`."""

    @classmethod
    def answer_type(cls) -> Any:
        return get_args(vars(cls)["__orig_bases__"][0])[0]


class ListAdapters(Call[list[Adapter]], frozen=True):
    implementation: Implementation


class Open(Call[Adapter], frozen=True):
    choice: str


class Pair(Call[Adapter | None], frozen=True):
    """As `Open`, for a browser that the user opens. None if none has within this time."""

    wait_s: float


class Compile(Call[Compiled], frozen=True):
    case: SentCase
    settings: Settings


class Prepare(Call[Prepared], frozen=True):
    key: int | None
    case: SentCase
    settings: Settings
    save: Saving | None
    with_views: bool
    sanitizing: Sanitizing | None = None
    counting: Counting | None = None
    keep_outputs: bool = False


class FindLoop(Call[Note | None], frozen=True):
    case: SentCase
    settings: Settings


class Debug(Call[Debugged], frozen=True):
    case: SentCase
    settings: Settings
    query: Query


class FindGrowths(Call[list[Growth]], frozen=True):
    case: SentCase


class HashData(Call[str], frozen=True):
    case: SentCase
    settings: Settings


class Reaches(Call[bool], frozen=True):
    case: SentCase
    name: str


class FindPace(Call[Pace], frozen=True):
    key: int
    batch: int | None
    evictor: int | None
    time_s: float


class TakeSamples(Call[list[Reading]], frozen=True):
    key: int
    batch: int
    count: int
    evictor: int | None


class Conclude(Call[Concluded], frozen=True):
    key: int
    batch: int
    settings: Settings


class CheckUnbounded(Call[bool], frozen=True):
    key: int


class LoadUnbounded(Call[None], frozen=True):
    key: int
    twin: int


class LoadExperiment(Call[str], frozen=True):
    key: int
    twin: int
    suspect: Suspect


class Release(Call[None], frozen=True):
    keys: list[int]
    forget_data: bool


class WeighPortable(Call[None], frozen=True):
    cases: list[SentCase]
    settings: Settings


class MakePortable(Call[Portable], frozen=True):
    cases: list[SentCase]
    settings: Settings


class ListDimensions(Call[list[str]], frozen=True):
    model: Path


class ProfileModel(Call[ModelProfile], frozen=True):
    setting: ModelSetting
    adapter: str
    time_s: float
    extraction: Extraction | None
    known: ModelProfile | None
    scratch: Path


AnyCall = (
    ListAdapters | Open | Compile | Prepare | HashData | Reaches | FindPace | TakeSamples | Conclude | CheckUnbounded
    | FindLoop | FindGrowths | LoadUnbounded | Release | WeighPortable | MakePortable | Debug | LoadExperiment
    | ListDimensions | ProfileModel | Pair
)  # fmt: skip


class _Reply(msgspec.Struct, frozen=True, tag=True):
    pass


class Hello(_Reply, frozen=True):
    """A worker's first words."""

    protocol: int
    version: str


HELLO = Hello(PROTOCOL, __version__)


class Doing(_Reply, frozen=True):
    activity: Activity


class Progressed(_Reply, frozen=True):
    share: float


class Wrote(_Reply, frozen=True):
    """What the user's Python printed."""

    text: str
    to_stderr: bool


class Asks(_Reply, frozen=True):
    """For what one of a script's own functions returns. The next message to the worker is a `Returned`."""

    question: Question


class Needs(_Reply, frozen=True):
    """The user's files, from another machine. The next message to the worker is a `Brought`."""

    wants: list[Want]


class Answer(_Reply, frozen=True):
    # Of the call's `answer_type`.
    value: Any


class _ErrorKind(Enum):
    DEVICE = "device"
    UNSUPPORTED = "unsupported"
    UNTRUSTED = "untrusted"
    INPUT = "input"


# The most general comes last.
_ERRORS = {
    _ErrorKind.DEVICE: DeviceError,
    _ErrorKind.UNSUPPORTED: Unsupported,
    _ErrorKind.UNTRUSTED: Untrusted,
    _ErrorKind.INPUT: Error,
}


class Failure(_Reply, frozen=True):
    kind: _ErrorKind
    message: str
    location: Location | None
    cause: Cause | None
    others: tuple[Diagnostic, ...]

    @staticmethod
    def of(error: Error) -> Failure:
        kind = next(kind for kind, type_ in _ERRORS.items() if isinstance(error, type_))
        return Failure(kind, error.diagnostic.message, error.diagnostic.location, error.cause, error.diagnostics[1:])

    def as_error(self) -> Error:
        return _ERRORS[self.kind](self.message, self.location, self.cause, self.others)


Reply = Hello | Doing | Progressed | Wrote | Asks | Needs | Answer | Failure
