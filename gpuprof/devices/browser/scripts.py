"""The player's JavaScript, the constants that it shares with the native devices, and values as it reads them."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from gpuprof.devices.native import recording, timestamps
from gpuprof.devices.tint import FEATURES
from gpuprof.plan.model import COUNTS_BYTES
from gpuprof.plan.textures import BGRA_STORAGE
from gpuprof.wgsl.semantics.features import SUBGROUP_MATRIX

# Each wait is a trip through the browser's GPU process, which can take milliseconds.
SHORTEST_SAMPLE_US = 20_000.0


def to_json(value: Any, refer: Callable[[memoryview], Any]) -> str:
    """Dataclasses become objects, and `refer` says what stands in for bytes."""

    def convert(item: Any) -> Any:
        if dataclasses.is_dataclass(item):
            return {field.name: getattr(item, field.name) for field in dataclasses.fields(item)}
        return refer(memoryview(item).cast("B"))

    return json.dumps(value, default=convert, allow_nan=False)


def constants(**values: object) -> str:
    return "".join(f"const {name} = {json.dumps(value)};\n" for name, value in values.items())


def player_script() -> str:
    shared = constants(
        WANTED_FEATURES=FEATURES,
        FORMAT_FEATURES=[BGRA_STORAGE],
        SUBGROUP_MATRIX=SUBGROUP_MATRIX,
        COUNTS_BYTES=COUNTS_BYTES,
        QUERIES_IN_A_SET=recording.QUERIES_IN_A_SET,
        MAX_QUERY_SETS=timestamps.MAX_QUERY_SETS,
        # As text, since a JavaScript number cannot hold it.
        FAILED_STAMP=str(timestamps.FAILED_STAMP),
        WALL_FACTOR=timestamps.WALL_FACTOR,
        WALL_SLACK_US=timestamps.WALL_SLACK_US,
    )
    return shared + "".join(map(read_part, ("textures.js", "player.js")))


def remote_script(start: str) -> str:
    """For the page that the worker calls."""
    return player_script() + read_part("remote.js") + start


def read_part(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")
