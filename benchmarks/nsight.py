"""Compares the simulator's sectors and wavefronts with Nsight Compute's counters, on CUDA twins of whole kernels.

    python -m benchmarks.nsight [NAME ...]

It needs an NVIDIA GPU whose counters may be read, and nvcc and ncu.
"""

import argparse
import csv
import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import gpuprof
from benchmarks.common import KERNELS, met, print_adapter

FOLDER = KERNELS / "nsight"
TOLERANCE = 0.05
# A gather's indices stray this far from their places, so that some neighbours share a sector and some do not.
REACH = 256


@dataclass(frozen=True)
class Metric:
    title: str
    counter: str
    space: str
    kind: str

    def total(self, counts):
        tallies = [each.tally for each in counts.accesses if (each.space, each.kind) == (self.space, self.kind)]
        return sum(tally.sectors if self.space == "storage" else tally.wavefronts for tally in tallies)


METRICS = [
    Metric("sectors loaded", "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum", "storage", "load"),
    Metric("sectors stored", "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum", "storage", "store"),
    Metric("wavefronts loaded", "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_ld.sum", "workgroup", "load"),
    Metric("wavefronts stored", "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_st.sum", "workgroup", "store"),
]


@dataclass(frozen=True)
class Twin:
    # In twins.cu. That of a built-in is the kernel's name and the variant's.
    name: str
    # In the order that twins.cu takes them. No buffer may pass its BUFFER_BYTES.
    sizes: dict
    # Too large to count exactly.
    is_large: bool = False

    @property
    def title(self):
        return f"`{self.name}` {' × '.join(f'{size:,}' for size in self.sizes.values())}"

    def indices_file(self):
        return f"indices{self.sizes['n']}.bin" if self.name == "gather" else None

    def argument(self):
        return " ".join(filter(None, [self.name, *map(str, self.sizes.values()), self.indices_file()]))

    def counts(self, folder, **options):
        kernel, _, variant = self.name.partition("_")
        if variant:
            options["variant"] = variant
        else:
            kernel = FOLDER / f"{kernel}.toml"
        if file := self.indices_file():
            options["inputs"] = {"indices": folder / file}
        (result,) = gpuprof.explain(kernel, params=self.sizes, budget=0, time=0.01, **options).results
        if not (result.check.passed and result.counts):
            raise SystemExit(f"{result.title}: {result.outcome} {result.message} {result.uncounted}")
        return result.counts


# Few of the sizes are whole numbers of tiles or sectors, so edges and unaligned rows count too.
TWINS = [
    Twin("transpose_plain", {"rows": 500, "cols": 701}),
    Twin("transpose_tiled", {"rows": 500, "cols": 701}),
    Twin("transpose_padded", {"rows": 500, "cols": 701}),
    Twin("matmul_naive", {"M": 120, "N": 101, "K": 90}),
    Twin("matmul_tiled", {"M": 120, "N": 101, "K": 90}),
    Twin("tree", {"n": 200_001}),
    Twin("stencil", {"rows": 500, "cols": 701}),
    Twin("gather", {"n": 200_001}),
    Twin("pixels", {"side": 256}),
    Twin("transpose_tiled", {"rows": 4000, "cols": 4001}, is_large=True),
    Twin("matmul_tiled", {"M": 1000, "N": 1001, "K": 500}, is_large=True),
    Twin("stencil", {"rows": 3000, "cols": 3001}, is_large=True),
    Twin("gather", {"n": 16_000_001}, is_large=True),
]


def write_indices(path, n):
    strays = np.random.default_rng(0).integers(-REACH, REACH, n)
    ((np.arange(n) + strays) % n).astype("<u4").tofile(path)


def find_tool(name):
    path = shutil.which(name) or shutil.which(name, path=Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin"))
    if not path:
        raise SystemExit(f"{name} was not found: install the CUDA toolkit, and put it on PATH or set CUDA_HOME")
    return path


def output_of(command, folder, failure):
    # In other locales, ncu's numbers have other separators.
    environment = {**os.environ, "LC_ALL": "C"}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise SystemExit(f"{failure}:\n{done.stdout}{done.stderr}")
    return done.stdout


def read_counters(output, launches):
    """A dict for each launch. ncu's CSV has a row for each launch and counter, among lines such as "==PROF== ..."."""
    found = {}
    for row in csv.DictReader(line for line in output.splitlines() if line.startswith('"')):
        found[row.get("ID"), row.get("Metric Name")] = row.get("Metric Value") or ""
    try:
        return [
            {metric: round(float(found[str(launch), metric.counter].replace(",", ""))) for metric in METRICS}
            for launch in range(launches)
        ]
    except (KeyError, ValueError):
        raise SystemExit(f"ncu could not read the counters:\n{output}") from None


def profile(twins, folder):
    nvcc, ncu = find_tool("nvcc"), find_tool("ncu")
    program = folder / "twins"
    output_of([nvcc, "-arch=native", "-o", program, FOLDER.resolve() / "twins.cu"], folder, "nvcc failed")
    counters = ",".join(metric.counter for metric in METRICS)
    command = [ncu, "--clock-control", "none", "--csv", "--print-units", "base", "--metrics", counters, program]
    output = output_of([*command, *(twin.argument() for twin in twins)], folder, "ncu could not read the counters")
    return read_counters(output, len(twins))


def is_close(counted, measured):
    return abs(counted - measured) <= TOLERANCE * measured


def comparison(metric, counts, measured):
    if not counts:
        return "| | "
    counted = metric.total(counts)
    ratio = f"{counted / measured:.3f}" if measured else "ncu has none"
    return f"{counted:,} | {ratio} | {'yes' if is_close(counted, measured) else 'NO'}"


def print_rows(twin, measured, exact, sampled):
    for metric in METRICS:
        if measured[metric] or metric.total(sampled):
            both = " | ".join(comparison(metric, counts, measured[metric]) for counts in (exact, sampled))
            print(
                f"| {twin.title} | {metric.title} | {measured[metric]:,} | {both} | {sampled.share:.2%} |", flush=True
            )


def print_total(title, pairs):
    if pairs:
        close = sum(all(is_close(m.total(counts), measured[m]) for m in METRICS) for counts, measured in pairs)
        print(f"{title}: {close} of {len(pairs)} kernels have every total within 5%: {met(close == len(pairs))}")


def main():
    names = list(dict.fromkeys(twin.name for twin in TWINS))
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", metavar="NAME", nargs="*", help=f"only these, of {', '.join(names)}")
    chosen = parser.parse_args().names or names
    if unknown := [name for name in chosen if name not in names]:
        parser.error(f"no twin {unknown[0]}; choose from {', '.join(names)}")
    twins = [twin for twin in TWINS if twin.name in chosen]
    exacts, estimates = [], []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for twin in twins:
            if file := twin.indices_file():
                write_indices(folder / file, twin.sizes["n"])
        # Before gpuprof opens the device, so that nothing of its own can reach the counters.
        readings = profile(twins, folder)
        print_adapter()
        print("| Kernel | Total | ncu | Exact | Ratio | Within 5% | Default | Ratio | Within 5% | Share sampled |")
        print("|---|---|--:|--:|--:|---|--:|--:|---|--:|")
        for twin, measured in zip(twins, readings, strict=True):
            sampled = twin.counts(folder)
            exact = None if twin.is_large else twin.counts(folder, counts="all")
            print_rows(twin, measured, exact, sampled)
            if exact:
                exacts.append((exact, measured))
            if sampled.is_estimate:
                estimates.append((sampled, measured))
    print()
    print_total("Exact counts", exacts)
    print_total("Estimates", estimates)


if __name__ == "__main__":
    main()
