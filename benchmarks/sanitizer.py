"""What the sanitizer costs. Memory is read on Linux.

python -m benchmarks.sanitizer [--node-modules FOLDER] [--node BINARY] [--built-in NAME] [peer | scale | added | live]

For the peer: npm install --no-package-lock --prefix FOLDER wgsl_reflect@1.6.0
"""

import argparse
import json
import multiprocessing
import shutil
import statistics
import subprocess
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

import gpuprof
from benchmarks.common import KERNELS, implementations, met, print_adapter
from benchmarks.scale import peak_mib
from gpuprof.api import authoring, live, service
from gpuprof.api.options import Request
from gpuprof.engine.thread import Engine
from gpuprof.files import Files
from gpuprof.kernel.catalog import builtin_names
from gpuprof.report.records import Status

MATMUL_SIZE = 256
# The peer takes seconds over this. It is a whole number of workgroups, as the kernel has no guard.
PEER_SIZE = 64
RUNS = 3
LEAST_SPEEDUP = 100

# The kernel, its variant, its params, and the one that grows.
GROWING = {
    "elementwise, in place": (KERNELS / "in_place.toml", None, {"n": 1_500_000}, "n"),
    "workgroup tiles": ("matmul", "tiled", {"M": 128, "N": 256, "K": 256}, "M"),
    "many steps": ("wave", None, {"nsteps": 200}, "nsteps"),
}
# At ten times the size. The rest allows for noise, and for arrays that outgrow a cache.
MOST_GROWTH = 12
# A smaller rise is lost among the allocator's spare pages.
LEAST_RISE_MIB = 2

MOST_ADDED_S = 1.5
# One pair is noisy, so this many of the worst cases get more.
REPEATED_CASES = 3

MOST_VERDICT_S = 2
# The window waits this long after the last key.
TYPING_PAUSE_S = 0.15


def checked(kernel, **options):
    """The result of one case, which must pass, and the seconds that its check took."""
    started = time.perf_counter()
    (result,) = gpuprof.check(kernel, **options).results
    seconds = time.perf_counter() - started
    if not result.check.passed:
        raise SystemExit(f"{result.title}: {result.check.status} {result.message}")
    return result, seconds


def whole_check_s(kernel, **options):
    """With every workgroup simulated."""
    result, seconds = checked(kernel, sanitize="all", **options)
    if result.simulation.share != 1:
        raise SystemExit(f"{result.title} was not all simulated: {result.simulation.limit}")
    return seconds


def peer(arguments):
    """gpuprof's time is that of a whole check, and the peer's is that of its dispatch alone."""
    options = {"variant": "elements", "params": {"n": MATMUL_SIZE}}
    seconds = statistics.median(whole_check_s(KERNELS / "plain_loops.toml", **options) for _ in range(RUNS))
    own_ns = 1e9 * seconds / MATMUL_SIZE**3
    print(f"gpuprof, {MATMUL_SIZE}³, all sanitized: {seconds:.2f} s, {own_ns:,.1f} ns for each multiply-add")
    if not (arguments.node_modules and shutil.which(arguments.node)):
        print("WgslExec was skipped, as it needs Node and --node-modules; --help says how to install it")
        return
    script = Path(__file__).with_name("wgsl_exec.mjs")
    command = [arguments.node, script, arguments.node_modules, KERNELS / "plain_loops.wgsl", PEER_SIZE, RUNS]
    figures = json.loads(subprocess.check_output([str(word) for word in command]))
    seconds = statistics.median(figures["seconds"])
    peer_ns = 1e9 * seconds / PEER_SIZE**3
    print(f"WgslExec {figures['version']}, {PEER_SIZE}³: {seconds:.2f} s, {peer_ns:,.0f} ns for each multiply-add")
    speedup = peer_ns / own_ns
    print(f"{speedup:.0f}× faster; at least {LEAST_SPEEDUP}×: {met(speedup >= LEAST_SPEEDUP)}")


def cost(kernel, variant, params):
    """The seconds that a whole simulation adds to a check, and the rise in the peak of memory over that check."""
    whole_check_s(KERNELS / "tiny.toml")
    before_mib = peak_mib()
    whole_s = whole_check_s(kernel, variant=variant, params=params)
    rise_mib = peak_mib() - before_mib
    _, plain_s = checked(kernel, variant=variant, params=params, sanitize=False)
    return whole_s - plain_s, rise_mib


def cost_in_new_process(*case):
    """As a process's peak never falls."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(cost, *case).result()


def scale(_):
    print("| Kernel | Size | Time | Memory | Size | Time | Memory | Time's growth | Memory's | |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|--:|---|")
    for title, (kernel, variant, params, name) in GROWING.items():
        size = params[name]
        small_s, small_mib = cost_in_new_process(kernel, variant, params)
        large_s, large_mib = cost_in_new_process(kernel, variant, {**params, name: 10 * size})
        time_growth = large_s / small_s
        memory_growth = large_mib / max(small_mib, LEAST_RISE_MIB)
        cells = [
            f"{title}, `{name}`",
            f"{size:,} | {small_s:.2f} s | {small_mib:,.0f} MiB",
            f"{10 * size:,} | {large_s:.2f} s | {large_mib:,.0f} MiB",
            f"{time_growth:.1f}× | {memory_growth:.1f}×",
            met(0 < time_growth <= MOST_GROWTH and memory_growth <= MOST_GROWTH),
        ]
        print(f"| {' | '.join(cells)} |", flush=True)
    print(f"\nLinear is taken as at most {MOST_GROWTH}×.")


@dataclass
class Pairs:
    """Checks of one case, with and without the sanitizer."""

    kernel: str
    options: dict
    differences_s: list[float] = field(default_factory=list)
    plain_s: float = 0.0
    share: float = 0.0

    def add(self, sanitized_first):
        seconds = {}
        for sanitize in (sanitized_first, not sanitized_first):
            result, seconds[sanitize] = checked(self.kernel, sanitize=sanitize, **self.options)
            if sanitize:
                self.share = result.simulation.share
        self.plain_s = seconds[False]
        self.differences_s.append(seconds[True] - seconds[False])

    @property
    def added_s(self):
        return statistics.median(self.differences_s)

    def __str__(self):
        case = f"`{self.kernel}` {self.options['variant']} | {self.options['preset'] or 'default'}"
        return f"| {case} | {self.plain_s:.2f} s | {self.added_s:.2f} s | {100 * self.share:.3g}% |"


def compiled_options(name, variant, preset):
    """For the first library that supports the case, if any. Compiling it here spares the first check of a pair."""
    for adapter in implementations():
        options = {"variant": variant, "preset": preset, "adapter": adapter}
        ((result, _),) = service.start_compile(service.shared_engine(), Request.of("check", name, options)).wait()
        if result.check.status is not Status.UNSUPPORTED:
            return options
    return None


def built_in_cases(names, with_large):
    for name in names:
        kernel = gpuprof.load(name)
        for preset in [None, *(preset for preset in kernel.presets if with_large or preset != "large")]:
            for variant in kernel.variants:
                if options := compiled_options(name, variant, preset):
                    yield Pairs(name, options)
                else:
                    print(f"| `{name}` {variant} | {preset or 'default'} | unsupported | | |")


def added(arguments):
    # A worker's first simulation also pays for imports.
    warmed = gpuprof.check("log_abs", adapter=implementations()).results
    is_software = warmed[0].adapter.software
    print("| Case | Preset | Without the sanitizer | Added | Simulated |\n|---|---|--:|--:|--:|")
    cases = []
    for pairs in built_in_cases(arguments.built_in or builtin_names(), with_large=not is_software):
        pairs.add(sanitized_first=len(cases) % 2 == 0)
        cases.append(pairs)
        print(pairs, flush=True)
    print("\nThe worst again, as medians of three pairs:\n")
    for pairs in sorted(cases, key=lambda pairs: -pairs.added_s)[:REPEATED_CASES]:
        pairs.add(sanitized_first=True)
        pairs.add(sanitized_first=False)
        print(pairs, flush=True)
    times = [pairs.added_s for pairs in cases]
    summary = f"median {statistics.median(times):.2f} s, worst {max(times):.2f} s"
    print(f"\nAdded to {len(cases)} cases: {summary}; at most {MOST_ADDED_S} s: {met(max(times) <= MOST_ADDED_S)}")


def verdict_s(compiler, request, pin):
    """As the window does it: one engine compiles the edit, and then another checks and times it."""
    started = time.perf_counter()
    time.sleep(TYPING_PAUSE_S)
    compiler.submit(lambda job: list(live.compile_variants(job, request, [pin.variant]))).wait()
    report = service.shared_engine().submit(lambda job: live.time_edit(job, request, pin, pin.variant)).wait()
    verdict = live.verdict(report)
    seconds = time.perf_counter() - started
    edited = report.results[-1]
    if not verdict.endswith("check passed") or edited.source_hash == report.results[0].source_hash:
        raise SystemExit(f"{edited.title}: the edit was not compared with the pin: {verdict}")
    return seconds, edited.simulation.share


def edits(compiler, kernel):
    """The seconds and the simulated share for each of some edits of the kernel's first variant."""
    request = Request.of("run", kernel, {})
    variant = next(iter(gpuprof.load(kernel).variants.values()))
    pin = live.Pin(live.single_case(request, variant.name))
    path = variant.stages[0].source
    for number in range(1 + RUNS):
        files = Files({str(path): f"{path.read_text(encoding='utf-8')}\nconst EDIT = {number};\n"})
        live.keep_warm(service.shared_engine(), pin.case.adapter, True)
        figures = verdict_s(compiler, replace(request, files=files), pin)
        # The first is the run that turning live mode on makes, before any edit.
        if number:
            yield figures
    live.keep_warm(service.shared_engine(), pin.case.adapter, False)


def verdicts(arguments):
    kernels = {"the elementwise template": authoring.template_manifest("elementwise")}
    kernels |= {f"`{name}`": name for name in arguments.built_in or builtin_names()}
    print("| Kernel | Median | Worst | Simulated |\n|---|--:|--:|--:|")
    compiler = Engine()
    worst_s = 0.0
    try:
        for title, kernel in kernels.items():
            times, shares = zip(*edits(compiler, kernel), strict=True)
            worst_s = max(worst_s, *times)
            cells = f"{statistics.median(times):.2f} s | {max(times):.2f} s | {100 * min(shares):.3g}%"
            print(f"| {title} | {cells} |", flush=True)
    finally:
        compiler.close()
    print(
        f"\nEdit to live verdict: worst {worst_s:.2f} s; at most {MOST_VERDICT_S} s: {met(worst_s <= MOST_VERDICT_S)}"
    )


PARTS = {"peer": peer, "scale": scale, "added": added, "live": verdicts}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--node-modules", metavar="FOLDER", help="the folder that holds node_modules/wgsl_reflect")
    parser.add_argument("--node", metavar="BINARY", default="node")
    parser.add_argument("--built-in", metavar="NAME", action="append", help="only these, for `added` and `live`")
    arguments = parser.parse_args()
    if unknown := [part for part in arguments.parts if part not in PARTS]:
        parser.error(f"no part {unknown[0]}; choose from {', '.join(PARTS)}")
    print_adapter()
    for part in arguments.parts or PARTS:
        PARTS[part](arguments)
        print(flush=True)


if __name__ == "__main__":
    main()
