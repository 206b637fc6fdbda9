"""wgpu against Dawn in shared rounds, on plain loops and on every built-in, as a Markdown table.

python -m benchmarks.implementations [BUILT_IN ...]
"""

import sys

import gpuprof
from benchmarks.common import KERNELS, met, print_adapter, timed
from gpuprof.kernel.catalog import builtin_names
from gpuprof.report.text import format_ratio, format_time

BOTH = ["wgpu", "dawn"]


def print_rows(results):
    under_wgpu = {r.title: r for r in results if r.adapter.implementation == "wgpu"}
    for dawn in (r for r in results if r.adapter.implementation == "dawn"):
        wgpu = under_wgpu[dawn.title]
        found = any(finding.code == "loop-bounding" for finding in wgpu.findings)
        cells = [
            f"`{dawn.kernel}` {dawn.variant}",
            format_time(wgpu.time_us) or "unsupported",
            format_time(dawn.time_us),
            format_ratio(dawn.adapter_speedup.value) if dawn.adapter_speedup else "",
            format_ratio(wgpu.unbounded_speedup.value) if wgpu.unbounded_speedup else "",
            "yes" if found else "",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)


def main():
    software = print_adapter().software
    print("| Kernel | wgpu | Dawn | Dawn's speedup | Without loop bounding | Finding |\n|---|--:|--:|--:|--:|---|")
    print_rows(timed(KERNELS / "plain_loops.toml", adapter=BOTH, preset="software" if software else None))
    passed = True
    for name in sys.argv[1:] or builtin_names():
        preset = "large" if "large" in gpuprof.load(name).presets and not software else None
        results = gpuprof.run(name, adapter=BOTH, preset=preset, time=0.2).results
        print_rows(results)
        passed &= all(r.check.passed for r in results if r.adapter.implementation == "dawn")
    print(f"\nEach of these built-ins passes under Dawn: {met(passed)}")
    for result in timed("log_abs", adapter=BOTH):
        print(result.adapter.title, result.roofline)


if __name__ == "__main__":
    main()
