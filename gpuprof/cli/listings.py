"""`gpuprof list` and `gpuprof adapters`."""

from __future__ import annotations

from gpuprof.api import load, service
from gpuprof.browser.chrome import find_browser
from gpuprof.cli.tables import print_table
from gpuprof.kernel.catalog import builtin_names
from gpuprof.plan.limits import WEBGPU_DEFAULTS
from gpuprof.plan.strategies import DEFAULT_STRATEGY, STRATEGIES


def print_catalog() -> None:
    kernels = [load(name) for name in builtin_names()]
    rows = [
        [k.name, ", ".join([*k.variants, *["onnx"] * bool(k.onnx)]), ", ".join(k.presets), k.description]
        for k in kernels
    ]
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
    for number, adapter in enumerate(service.start_adapters(service.shared_engine()).wait()):
        print(f"{number}: {adapter.description}{' (the default)' * (number == 0)}")
        print(f"   {adapter.kind}, driver {adapter.driver}")
        print(f"   features: {', '.join(adapter.features) or 'none'}")
        for name in [*WEBGPU_DEFAULTS, "max-immediate-size", "min-uniform-buffer-offset-alignment"]:
            print(f"   {name:<50}{adapter.limits.get(name, 0):>22,}")
        print()
    print(f"browser: {find_browser() or 'none found'}")
