"""How long `gpuprof explain` takes on each built-in's `large` preset, with all its variants, from start to exit.

python -m benchmarks.explain [KERNEL ...]
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import gpuprof
from benchmarks.common import met, print_adapter, timed
from gpuprof.kernel.catalog import builtin_names

TARGET_S = 20


def explained(kernel):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "report.json")
        started = time.perf_counter()
        command = [sys.executable, "-m", "gpuprof", "explain", kernel, "--preset", "large", "--json", path]
        subprocess.run(command, check=True, capture_output=True)
        return time.perf_counter() - started, gpuprof.Report.from_json(path).results


def main():
    print_adapter()
    # An adapter's limits are measured once, by its first run.
    timed("log_abs")
    print(
        "| Kernel | Took | | Experiments timed | Dropped | First finding of each variant |\n|---|--:|---|--:|--:|---|"
    )
    for kernel in sys.argv[1:] or builtin_names():
        seconds, results = explained(kernel)
        experiments = [experiment for result in results for experiment in result.experiments]
        dropped = sum(bool(experiment.dropped) for experiment in experiments)
        firsts = ", ".join(r.uncounted or (r.findings[0].code if r.findings else r.outcome) for r in results)
        cells = kernel, f"{seconds:.1f} s", met(seconds < TARGET_S), len(experiments) - dropped, dropped, firsts
        print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main()
