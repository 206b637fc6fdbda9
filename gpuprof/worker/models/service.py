"""The worker's calls about a model."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from gpuprof import disk
from gpuprof.devices.interface import Progress
from gpuprof.report.models import ModelProfile
from gpuprof.worker.activities import Announce
from gpuprof.worker.models import inputs, protos
from gpuprof.worker.models.extracting import folder_files, write_folder
from gpuprof.worker.models.graph import RunningGraph
from gpuprof.worker.models.requests import Extraction, ModelSetting
from gpuprof.worker.models.selecting import choose
from gpuprof.worker.models.timing import Timing


def dimensions(path: Path) -> list[str]:
    return inputs.dimensions(protos.read_model(disk.here(path)).graph)


def profile(
    setting: ModelSetting,
    adapter: str,
    time_s: float,
    extraction: Extraction | None,
    known: ModelProfile | None,
    scratch: Path,
    announce: Announce,
    progress: Progress,
) -> ModelProfile:
    """A profile that is `known` already is not made again."""
    graph = RunningGraph(replace(setting, path=disk.here(setting.path)), scratch, announce)
    chosen = choose(graph, extraction.nodes) if extraction else []
    is_current = known and [node.node for node in known.nodes] == list(graph.protos)
    found = known if known and is_current else Timing(graph, time_s, progress).profile(adapter)
    if not extraction:
        return found
    files, warnings = folder_files(graph, chosen, found)
    write_folder(extraction.folder, files)
    written = (str(extraction.folder / name) for name in files)
    return replace(
        found, folder=str(extraction.folder), warnings=(*found.warnings, *warnings), files=(*found.files, *written)
    )
