"""The job that profiles an ONNX model."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Any

from gpuprof.devices.choice import DEFAULT
from gpuprof.engine.supervisor import HOST_DEADLINE_S
from gpuprof.engine.thread import Job
from gpuprof.errors import DeviceError
from gpuprof.report.models import ModelProfile
from gpuprof.worker.messages import ListDimensions, ProfileModel
from gpuprof.worker.models.requests import Extraction, ModelSetting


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


def _adapter_name(job: Job[Any]) -> str:
    try:
        return job.engine.worker(DEFAULT).open(job).name
    except DeviceError:
        return ""
