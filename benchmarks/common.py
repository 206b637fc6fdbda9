"""What the benchmarks share."""

import csv
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

import gpuprof
from gpuprof.api import service

KERNELS = Path(__file__).parent / "kernels"


def timed(kernel, **options):
    """The results of a run, every one of which must have passed its check."""
    results = gpuprof.run(kernel, **options).results
    if bad := [f"{r.title}: {r.check.status} {r.message}" for r in results if not r.check.passed]:
        raise SystemExit("\n".join(bad))
    return results


def fresh_process(*arguments):
    """The CSV rows of `gpuprof run` in a new process, and the seconds that it took."""
    with tempfile.TemporaryDirectory() as folder:
        path, started = Path(folder, "run.csv"), time.perf_counter()
        command = [sys.executable, "-m", "gpuprof", "run", *map(str, arguments), "--csv", path]
        subprocess.run(command, check=True, capture_output=True)
        seconds = time.perf_counter() - started
        return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines())), seconds


def print_adapter():
    adapter = gpuprof.check("log_abs").results[0].adapter
    print(f"{adapter.description}, {adapter.driver}\n")
    return adapter


@cache
def implementations():
    """wgpu, and Dawn if it runs here."""
    listed = service.start_adapters(service.shared_engine()).wait()
    return ["wgpu"] if listed.no_dawn else ["wgpu", "dawn"]


def met(condition):
    return "met" if condition else "MISSED"
