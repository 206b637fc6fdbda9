"""How a variant's files differ from those that were pinned."""

from __future__ import annotations

import difflib
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path

from gpuprof.api.live import Pin
from gpuprof.files import Files
from gpuprof.kernel.catalog import file_of
from gpuprof.kernel.model import Kernel, Variant


def changes_since(pin: Pin, kernel: Kernel, variant: str, files: Files, shared: Sequence[Path]) -> str:
    """A unified diff. Another variant's sources are set against the pinned one's, stage by stage.

    `shared` has the kernel's other files: its manifest, its Python and its imports.
    """
    then = pin.case.configuration
    old_sources = _sources(then.variant)
    new_sources = _sources(kernel.variants[variant])
    pairs: list[tuple[Path | None, Path | None]] = list(zip_longest(old_sources, new_sources))
    sources = {file_of(source) for source in (*then.kernel.sources, *kernel.sources)}
    pairs += [(path, path) for path in shared if path not in sources and str(path) in then.kernel.files.unsaved]
    lines: list[str] = []
    for old, new in pairs:
        before = then.kernel.files.read(old).split("\n") if old else []
        after = files.read(new).split("\n") if new else []
        names = f"{old.name if old else 'nothing'} (pinned)", new.name if new else "nothing"
        lines += difflib.unified_diff(before, after, *names, lineterm="")
    return "\n".join(lines) or f"No file has changed since {pin.variant} was pinned."


def _sources(variant: Variant) -> list[Path]:
    return list(dict.fromkeys(file_of(stage.source) for stage in variant.stages))
