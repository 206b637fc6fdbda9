"""A search that several processes share through optuna's storage. Each claims one configuration at a time."""

from __future__ import annotations

import contextlib
import re
import threading
import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import optuna
from optuna.storages import journal
from optuna.trial import FrozenTrial, TrialState

from gpuprof.engine.tuning.grid import Point
from gpuprof.errors import Error
from gpuprof.files import check_writable
from gpuprof.report.records import Result

BEAT_S = 2.0
# A claim whose beat has not changed for so long has lost its process. Each watcher goes by its own clock.
LEASE_S = 20.0
# For the lock of a journal file, whose holder may have been killed. It must pass well within a lease.
LOCK_GRACE_S = 8
CONNECT_S = 10


@dataclass(frozen=True)
class Claim:
    trial: int
    point: Point
    # None while it is being tried.
    result: Result | None


def shown(url: str) -> str:
    """Without its password."""
    return re.sub(
        r"(?<=://)([^:/@]*):.*@|(?<=password=)[^&]*", lambda m: "***" if m[1] is None else f"{m[1]}:***@", url
    )


def _storage(url: str) -> optuna.storages.BaseStorage:
    if "://" in url and not url.startswith("file://"):
        options: dict[str, Any] = {"pool_pre_ping": True}
        if url.startswith("postgres"):
            # SQLAlchemy's default driver depends on its version.
            url = re.sub("^postgres(ql)?://", "postgresql+psycopg://", url)
            options["connect_args"] = {"connect_timeout": CONNECT_S}
        return optuna.storages.get_storage(_database(url, options))
    path = Path(url.removeprefix("file://"))
    check_writable(path)
    # Or its first record would be added to the end of someone's file.
    with contextlib.suppress(FileNotFoundError), path.open("rb") as file:
        if not b'{"op_code"'.startswith(file.read(10)):
            raise Error(f"{path} is not a study's journal, and is left as it is; for SQLite, write sqlite:///{path}")
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = journal.JournalFileOpenLock(str(path), grace_period=LOCK_GRACE_S)
    return optuna.storages.JournalStorage(journal.JournalFileBackend(str(path), lock))


def _database(url: str, options: dict[str, Any]) -> optuna.storages.RDBStorage:
    from sqlalchemy.exc import OperationalError

    # Processes that start together race to make the tables of a new database.
    for _ in range(3):
        try:
            return optuna.storages.RDBStorage(url, options)
        except Exception as error:
            if isinstance(error, ImportError) or (isinstance(error, OperationalError) and "exists" not in str(error)):
                raise
            time.sleep(0.5)
    return optuna.storages.RDBStorage(url, options)


class StudyError(Error):
    """The storage cannot be used."""


class Study:
    def __init__(self, url: str, name: str, axes: dict[str, int]) -> None:
        """`axes` has the length of each of the space's lists."""
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._url = url
        self.distributions: dict[str, Any] = {
            axis: optuna.distributions.IntDistribution(0, size - 1) for axis, size in axes.items()
        }
        # For each running trial: its last beat, and when that was first seen here.
        self._beats: dict[int, tuple[object, float]] = {}
        self._results: dict[int, Result] = {}
        with self._storing():
            self._storage = _storage(url)
            optuna.create_study(storage=self._storage, study_name=name, load_if_exists=True)
            self._id = self._storage.get_study_id_from_name(name)

    @contextlib.contextmanager
    def _storing(self) -> Iterator[None]:
        try:
            with warnings.catch_warnings(action="ignore"):
                yield
        except Error:
            raise
        except ImportError:
            driver = (
                "pip install 'psycopg[binary]'" if self._url.startswith("postgres") else "install SQLAlchemy's driver"
            )
            raise StudyError(f"the study {shown(self._url)} needs a database driver; {driver}") from None
        except Exception as error:  # Databases' drivers share no base class.
            why = shown(" ".join(str(getattr(error.__cause__ or error, "orig", error)).split()))[:300]
            raise StudyError(f"cannot use the study {shown(self._url)}: {why}") from None

    def claims(self) -> list[Claim]:
        """The first for each point, the oldest first. Those of dead processes are given up."""
        with self._storing():
            trials = self._storage.get_all_trials(self._id, False, (TrialState.RUNNING, TrialState.COMPLETE))
            found: dict[Point, Claim] = {}
            for trial in trials:
                point = tuple(int(trial.params[axis]) for axis in self.distributions)
                if trial.state is TrialState.COMPLETE:
                    if point not in found or not found[point].result:
                        found[point] = Claim(trial._trial_id, point, self._result(trial))
                elif self._is_alive(trial):
                    found.setdefault(point, Claim(trial._trial_id, point, None))
                else:
                    self._end(trial._trial_id, TrialState.FAIL)
            return list(found.values())

    def _result(self, trial: FrozenTrial) -> Result:
        if trial.number not in self._results:
            self._results[trial.number] = msgspec.json.decode(trial.user_attrs["result"], type=Result)
        return self._results[trial.number]

    def _is_alive(self, trial: FrozenTrial) -> bool:
        beat = trial.user_attrs.get("beat")
        if trial.number not in self._beats or self._beats[trial.number][0] != beat:
            self._beats[trial.number] = beat, time.monotonic()
        return time.monotonic() - self._beats[trial.number][1] < LEASE_S

    def _end(self, trial: int, state: TrialState, value: float | None = None) -> None:
        # Another process may have given it up first.
        with contextlib.suppress(RuntimeError):
            self._storage.set_trial_state_values(trial, state, None if value is None else [value])

    @contextlib.contextmanager
    def claiming(self, point: Point, params: dict[str, Any]) -> Iterator[int]:
        """The claim is renewed meanwhile, and given up unless it is finished."""
        template = optuna.trial.create_trial(
            state=TrialState.RUNNING,
            params=dict(zip(self.distributions, point, strict=True)),
            distributions=self.distributions,
            user_attrs={"params": params},
        )
        with self._storing():
            trial = self._storage.create_new_trial(self._id, template)
        done = threading.Event()
        beating = threading.Thread(target=self._beat, args=(trial, done), daemon=True)
        beating.start()
        try:
            yield trial
        finally:
            done.set()
            with contextlib.suppress(StudyError), self._storing():
                if not self._storage.get_trial(trial).state.is_finished():
                    self._end(trial, TrialState.FAIL)

    def _beat(self, trial: int, done: threading.Event) -> None:
        while not done.wait(BEAT_S):
            # If the storage is gone, the search's own next call reports it.
            with contextlib.suppress(Exception):
                self._storage.set_trial_user_attr(trial, "beat", time.time())

    def finish(self, trial: int, result: Result, value: float) -> None:
        with self._storing(), contextlib.suppress(RuntimeError):  # It was slow, and was taken for dead.
            self._storage.set_trial_user_attr(trial, "result", msgspec.json.encode(result).decode())
            self._end(trial, TrialState.COMPLETE, value)
