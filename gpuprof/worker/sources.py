"""Records which texts a result was made from."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from gpuprof.errors import Error
from gpuprof.files import text_key
from gpuprof.kernel.catalog import guesses_label
from gpuprof.plan.case import Case
from gpuprof.report.records import Result


def with_sources(result: Result, case: Case, wgsl: Mapping[str, str]) -> tuple[Result, dict[str, str]]:
    """The result with each file's hash, and the texts by hash."""
    kernel = case.configuration.kernel
    manifest = guesses_label(kernel.path) if kernel.guessed else str(kernel.path)
    texts = {**wgsl, manifest: kernel.manifest}
    for path in kernel.python_files:
        try:
            texts[str(path)] = kernel.files.read(path)
        except Error:
            continue  # The check has reported it, if it mattered.
    keys = {path: text_key(text) for path, text in texts.items()}
    source_hash = text_key("\0".join(wgsl.values())) if wgsl else ""
    return replace(result, sources=keys, source_hash=source_hash), {keys[path]: text for path, text in texts.items()}
