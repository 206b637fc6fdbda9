"""Removes each barrier and each bounds guard from the built-in kernels in turn, and counts what the sanitizer catches.

python -m benchmarks.mutations [--built-in NAME] [--reports] [--adapter NAME] [--default-budget]

A removal in a shared file counts once for each variant that uses it.
"""

import argparse
from collections import Counter
from dataclasses import dataclass, replace
from enum import Enum

import gpuprof
from benchmarks.common import met
from benchmarks.removals import Kind, Removal, removals
from gpuprof.api import service
from gpuprof.api.options import Request
from gpuprof.files import Files
from gpuprof.kernel.catalog import BUILTIN_FOLDER, builtin_names
from gpuprof.plan.program import Program, Target
from gpuprof.report.records import Result, Status

# No size is a whole number of tiles, unless a branch of `#if` needs that. A variant with no entry has its kernel's.
SIZES = {
    "attention": [{"heads": 3, "dim": 13, "cache": 70}, {"heads": 1, "dim": 13, "cache": 70, "HAS_SUBGROUPS": False}],
    "attention fused": [
        {"heads": 2, "dim": 13, "cache": 301, "WG": 64},
        {"heads": 2, "dim": 20, "cache": 77, "WHOLE": 32, "SPAN": 32},
    ],
    "copy": [{"n": 1501}],
    "extent": [{"n": 1501}],
    "extent tuned": [{"n": 1501, "ITEMS": 4}, {"n": 1501, "ITEMS": 4, "HAS_SUBGROUPS": False}, {"n": 1, "ITEMS": 4}],
    "histogram": [{"n": 1501}],
    "histogram workgroup": [{"n": 1501, "ITEMS": 2}],
    "transpose": [{"rows": 37, "cols": 45}],
    "life": [{"width": 37, "height": 11, "generations": 2}],
    "log_abs": [{"n": 301}],
    "matmul": [{"M": 21, "N": 19, "K": 23}],
    "matmul tuned": [
        {"M": 21, "N": 19, "K": 23, "WX": 8, "ROWS": 2, "COLS": 1},
        {"M": 21, "N": 20, "K": 24, "WX": 8, "WY": 16, "ROWS": 2, "COLS": 1},
        {"M": 21, "N": 20, "K": 20, "WX": 8, "ROWS": 2, "COLS": 1},
        {"M": 21, "N": 20, "K": 24, "WX": 8, "WY": 16, "ROWS": 4, "COLS": 1, "TRANSPOSED": True},
    ],
    "matmul_f16": [{"M": 21, "N": 19, "K": 23}],
    "matmul_f16 matrix": [
        {"M": 21, "N": 19, "K": 99},
        {"M": 21, "N": 24, "K": 96},
        {"M": 21, "N": 24, "K": 40},
        # More invocations than a tile has chunks, and more subgroups than the kernel expects.
        {"M": 21, "N": 24, "K": 32, "SUBGROUP_SIZE": 128, "BAND": 2},
    ],
    "sink_dot": [{"layers": 3, "heads": 7, "dim": 21}],
    "sink_dot tuned": [
        {"layers": 3, "heads": 7, "dim": 21},
        {"layers": 3, "heads": 7, "dim": 21, "LANES": 64},
        {"layers": 3, "heads": 7, "dim": 101, "LANES": 64, "WG": 128},
    ],
    # Only a dispatch that is folded has spare workgroups.
    "softmax": [{"rows": 3, "cols": 301}, {"rows": 65537, "cols": 1}],
    "softmax tuned": [
        {"rows": 3, "cols": 301},
        {"rows": 3, "cols": 1001},
        {"rows": 3, "cols": 701, "SHARE": 64},
    ],
    "wave": [{"n": 21, "nsteps": 3, "probe": 200}],
}

# These tables name a removal by its file, and the text that starts with it.
NOT_GUARDS = [
    ("extent/keys.wgsl", "bits >= SIGN"),
    ("extent/keys.wgsl", "key >= SIGN"),
    ("matmul_f16/matrix.wgsl", "top <= row"),
    ("matmul_f16/matrix.wgsl", "row < bottom"),
]

ZERO_FACTOR = "the other matrix's tile is zero there, which is enough while the inputs are finite"
HARMLESS = {
    ("extent/tuned.wgsl", "min(i, LAST)) +"): "past the end it repeats another element, which changes neither bound",
    ("matmul/tiled.wgsl", "start + t.x < K"): ZERO_FACTOR,
    ("matmul/tiled.wgsl", "start + t.y < K"): ZERO_FACTOR,
    ("matmul/matrices.wgsl", "k + LANE < vec4u(K)"): ZERO_FACTOR,
    ("matmul/matrices.wgsl", "k < K"): ZERO_FACTOR,
    ("matmul/large.wgsl", "i < BLOCKS {\n"): "it only saves loads, which are clamped and never stashed",
    ("matmul_f16/plain.wgsl", "k < K"): ZERO_FACTOR,
    ("matmul_f16/chunks.wgsl", "k < vec4u(K)"): ZERO_FACTOR,
    ("matmul_f16/chunks.wgsl", "k + 1u < vec4u(K)"): ZERO_FACTOR,
    ("matmul_f16/chunks.wgsl", "k < K"): ZERO_FACTOR,
    ("matmul_f16/matrix.wgsl", "row < HEIGHT { a_next"): "it only saves a load, which is clamped and never stashed",
    ("matmul_f16/matrix.wgsl", "corner.y >= M"): "it only saves work: the loads are clamped, and the stores guarded",
    ("wave/wave.wgsl", "max(i, 1u)"): "item 0 reads the end of the row before, and `select` throws that away",
}


def file_of(removal):
    return removal.path.relative_to(BUILTIN_FOLDER).as_posix()


def entry_for(removal, table):
    return next(((file, text) for file, text in table if file == file_of(removal) and removal.is_at(text)), None)


class Outcome(Enum):
    """The best first."""

    ERROR = "a fault that fails the check"
    REFUSED = "does not compile"
    WRONG = "wrong outputs, and no error from the sanitizer"
    WARNING = "a warning, and right outputs"
    SURVIVED = "survived"

    @staticmethod
    def of(result):
        if result.error_faults:
            return Outcome.ERROR
        if result.check.status is Status.FAIL:
            return Outcome.WRONG
        if not result.check.passed:
            return Outcome.REFUSED
        return Outcome.WARNING if result.faults else Outcome.SURVIVED


@dataclass(frozen=True)
class Mutant:
    removal: Removal
    # At the sizes that show the most.
    result: Result
    # At all of its sizes. None if that was not tried.
    passes_unsanitized: bool | None

    @property
    def outcome(self):
        return Outcome.of(self.result)

    @property
    def excuse(self):
        return HARMLESS.get(entry_for(self.removal, HARMLESS), "")

    def __str__(self):
        codes = ", ".join(f"{fault.code} at line {fault.location.line}" for fault in self.result.faults)
        detail = self.excuse if self.outcome is Outcome.SURVIVED else codes
        cells = [
            f"`{self.result.kernel}` {self.result.variant}",
            f"{file_of(self.removal)}:{self.removal.line}",
            f"`{self.removal.text}`",
            f"{self.outcome.value}: {detail}" if detail else self.outcome.value,
        ]
        return f"| {' | '.join(cells)} |"


def check(request, removal=None):
    if removal:
        request = replace(request, files=Files({str(removal.path): removal.applied()}))
    (result,) = service.start(service.shared_engine(), request).wait().results
    return result


def sites(name, variant, options):
    """Each removal, with the requests whose code holds it."""
    found = {}
    for params in SIZES.get(f"{name} {variant}", SIZES[name]):
        request = Request.of("check", name, {**options, "variant": variant, "params": params})
        result = check(request)
        if result.check.status is Status.UNSUPPORTED:
            print(f"| `{name}` {variant} | | | skipped at {result.params_text}: {result.message} |")
            continue
        if Outcome.of(result) is not Outcome.SURVIVED:
            raise SystemExit(f"{result.title}, with nothing removed: {result.outcome} {result.message} {result.faults}")
        (case,) = request.cases()
        program = Program(case.configuration, result.adapter, Target()).read()
        for removal in set().union(*map(removals, program.shaders.values())):
            if not entry_for(removal, NOT_GUARDS):
                found.setdefault(removal, []).append(request)
    return dict(sorted(found.items()))


def most_telling(requests, removal):
    results = []
    for request in requests:
        results.append(check(request, removal))
        if results[-1].error_faults:
            break
    return min(results, key=lambda result: list(Outcome).index(Outcome.of(result)))


def passes_unsanitized(requests, removal):
    plain = [replace(request, settings=replace(request.settings, sanitize=0.0)) for request in requests]
    return all(check(request, removal).check.passed for request in plain)


def mutants(name, variant, adapter="simulator", default_budget=False):
    options = {"adapter": adapter, "sanitize": True if default_budget else "all"}
    for removal, requests in sites(name, variant, options).items():
        passes = passes_unsanitized(requests, removal) if default_budget else None
        yield Mutant(removal, most_telling(requests, removal), passes)


def print_reports(mutant):
    print(f"    at {mutant.result.params_text}: {mutant.result.message}")
    for fault in mutant.result.faults:
        for diagnostic in fault.diagnostics:
            print(f"    {diagnostic}")


def print_counts(tried):
    def row(title, chosen):
        counts = Counter(mutant.removal.kind for mutant in chosen)
        print(f"| {title} | {counts[Kind.BARRIER]} | {counts[Kind.GUARD]} |")

    survivors = [mutant for mutant in tried if mutant.outcome is Outcome.SURVIVED]
    missed = [mutant for mutant in survivors if not mutant.excuse]
    print("\n| | Barriers | Guards |\n|---|--:|--:|")
    row("removed", tried)
    for outcome in Outcome:
        if outcome is not Outcome.SURVIVED:
            row(outcome.value, [mutant for mutant in tried if mutant.outcome is outcome])
    row("survived, and known to be harmless", [mutant for mutant in survivors if mutant.excuse])
    row("survived, with no reason known", missed)
    if any(mutant.passes_unsanitized is not None for mutant in tried):
        caught = [mutant for mutant in tried if mutant.outcome is Outcome.ERROR]
        row("pass without the sanitizer", [mutant for mutant in tried if mutant.passes_unsanitized])
        row("of those, failed by a fault", [mutant for mutant in caught if mutant.passes_unsanitized])
    print(f"\nEvery removal that matters is caught: {met(not missed)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--built-in", metavar="NAME", action="append", choices=builtin_names(), help="only these")
    parser.add_argument("--reports", action="store_true", help="print each fault in full")
    parser.add_argument("--adapter", metavar="NAME", default="simulator")
    parser.add_argument(
        "--default-budget",
        action="store_true",
        help="give the sanitizer its usual time, and also count the mutants that pass without it",
    )
    arguments = parser.parse_args()
    print(gpuprof.check("log_abs", adapter=arguments.adapter).results[0].adapter.description)
    print("\n| Case | Place | Removed | Outcome |\n|---|---|---|---|")
    tried = []
    for name in arguments.built_in or builtin_names():
        for variant in gpuprof.load(name).variants:
            for mutant in mutants(name, variant, arguments.adapter, arguments.default_budget):
                tried.append(mutant)
                print(mutant, flush=True)
                if arguments.reports:
                    print_reports(mutant)
    print_counts(tried)


if __name__ == "__main__":
    main()
