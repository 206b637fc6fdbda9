"""`gpuprof list` and `gpuprof adapters`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from gpuprof.api import load, service
from gpuprof.api.adapters import browser_path, describe_adapter
from gpuprof.api.choices import DEFAULT_STRATEGY, ONNX_VARIANT, STRATEGIES
from gpuprof.api.kernels import builtin_names
from gpuprof.api.machines import Place, machines_of
from gpuprof.cli.progress import progress_bar
from gpuprof.cli.tables import print_table
from gpuprof.cli.terminal import say, wait_for


def print_catalog() -> None:
    rows = []
    for kernel in map(load, builtin_names()):
        variants = [*kernel.variants, ONNX_VARIANT] if kernel.onnx else list(kernel.variants)
        rows.append([kernel.name, ", ".join(variants), ", ".join(kernel.presets), kernel.description])
    print_table(["kernel", "variants", "presets", "what it does"], rows)
    print()
    rows = [
        [
            name,
            ", ".join(f"{key}={value}" if value else key for key, value in kind.options.items()),
            f"{kind.summary} (the default)" if name == DEFAULT_STRATEGY else kind.summary,
        ]
        for name, kind in STRATEGIES.items()
    ]
    print_table(["strategy", "options", "what it does"], rows)


def print_adapters(options: Mapping[str, Any]) -> None:
    for place in machines_of(options) or [Place()]:
        with progress_bar() as listener:
            found = wait_for(service.start_adapters(service.shared_engine(), listener, str(place)))
        for number, adapter in enumerate(found.adapters):
            default = " (the default)" if number == 0 else ""
            say(f"{number}{default}: {describe_adapter(adapter)}\n")
        if found.no_dawn:
            say(f"dawn: {found.no_dawn}")
        if not place.host:
            say(f"browser: {browser_path() or 'none found'}")
