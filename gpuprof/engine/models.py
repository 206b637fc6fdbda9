"""The job that profiles an ONNX model."""

from __future__ import annotations

import re
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from gpuprof.devices.choice import DEFAULT
from gpuprof.engine.far.connection import malformed
from gpuprof.engine.far.messages import Profile, Profiled
from gpuprof.engine.far.worker import ordered
from gpuprof.engine.supervisor import HOST_DEADLINE_S
from gpuprof.engine.thread import Job
from gpuprof.errors import DeviceError
from gpuprof.files import write_atomically
from gpuprof.report.models import ModelProfile
from gpuprof.worker.messages import ListDimensions, ProfileModel
from gpuprof.worker.models.requests import Extraction, ModelSetting

# All that an extracted folder holds. No name leaves the folder, or is a program's.
_EXTRACTED = re.compile(r"\w[\w.-]{0,200}\.(toml|wgsl|onnx|npy|npz)")


def list_dimensions(job: Job[Any], path: Path) -> list[str]:
    return job.engine.worker(DEFAULT).call(job, HOST_DEADLINE_S, ListDimensions(path))


def profile_model(
    job: Job[Any], setting: ModelSetting, time_s: float, extraction: Extraction | None, known: ModelProfile | None
) -> ModelProfile:
    job.advance(f"Running {setting.path.name}", 0, 1)
    # Made here, so that it goes even if the worker crashes.
    with tempfile.TemporaryDirectory(prefix="gpuprof-", ignore_cleanup_errors=True) as scratch:
        call = ProfileModel(setting, _adapter_name(job), time_s, extraction, known, Path(scratch))
        return job.engine.worker(DEFAULT).call(job, HOST_DEADLINE_S, call)


def profile_far(
    job: Job[Any],
    machine: str,
    setting: ModelSetting,
    time_s: float,
    extraction: Extraction | None,
    known: ModelProfile | None,
) -> ModelProfile:
    link = job.engine.link(machine)
    job.advance(f"Running {setting.path.name} on {link.place.host}", 0, 1)
    named = [setting.path, *(file.path for file in setting.input_files.values())]
    link.lender.allow(named, [setting.path.parent])
    order = Profile(setting, time_s, extraction.nodes if extraction else (), known)
    found: Profiled = ordered(link, lambda: link.order(job, order, Profiled))
    read = tuple(path for path in found.profile.files if link.lender.permits(Path(path)))
    profile = replace(found.profile, folder="", files=read, adapter=f"{found.profile.adapter} on {link.place.host}")
    if not extraction:
        return profile
    if odd := next((name for name in found.files if not _EXTRACTED.fullmatch(name)), None):
        raise malformed(link.place, f"a file named {odd!r}")
    for name, data in found.files.items():
        write_atomically(extraction.folder / name, data.tobytes())
    written = (str(extraction.folder / name) for name in found.files)
    return replace(profile, folder=str(extraction.folder), files=(*read, *written))


def _adapter_name(job: Job[Any]) -> str:
    try:
        return job.engine.worker(DEFAULT).open(job).name
    except DeviceError:
        return ""
