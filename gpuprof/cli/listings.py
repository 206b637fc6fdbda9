"""`gpuprof list` and `gpuprof adapters`."""

from __future__ import annotations

from gpuprof.api import load, service
from gpuprof.cli.tables import print_table
from gpuprof.cli.terminal import wait_for
from gpuprof.devices.browser.chrome import find_browser
from gpuprof.kernel.catalog import builtin_names
from gpuprof.plan.strategies import DEFAULT_STRATEGY, STRATEGIES
from gpuprof.report.text import describe_adapter


def print_catalog() -> None:
    rows = []
    for kernel in map(load, builtin_names()):
        variants = [*kernel.variants, "onnx"] if kernel.onnx else list(kernel.variants)
        rows.append([kernel.name, ", ".join(variants), ", ".join(kernel.presets), kernel.description])
    print_table(["kernel", "variants", "presets", "what it does"], rows)
    print()
    rows = [
        [
            name,
            ", ".join(f"{key}={value}" if value else key for key, value in kind.options.items()),
            kind.summary + " (the default)" * (name == DEFAULT_STRATEGY),
        ]
        for name, kind in STRATEGIES.items()
    ]
    print_table(["strategy", "options", "what it does"], rows)


def print_adapters() -> None:
    found = wait_for(service.start_adapters(service.shared_engine()))
    for number, adapter in enumerate(found.adapters):
        print(f"{number}{' (the default)' * (number == 0)}: {describe_adapter(adapter)}\n")
    if found.no_dawn:
        print(f"dawn: {found.no_dawn}")
    print(f"browser: {find_browser() or 'none found'}")
