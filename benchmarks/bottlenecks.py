"""Does `explain` name the right line? It is tried on kernels with one known bottleneck each, and on their mended twins.

    python -m benchmarks.bottlenecks [NAME ...] [--json DIR]

A comment that starts with "Slow:" marks the line. Where two lines are one cost, as a function and its call are, both
are marked. On a software adapter the sizes are small, and the times and gains mean little.
"""

import argparse
import time
from dataclasses import dataclass, field
from pathlib import Path

import gpuprof
from benchmarks.common import KERNELS, met, print_adapter

MARK = "// Slow:"
TARGET_SHARE = 0.9
# Gains of tens of percent need few samples.
SECONDS = 0.1


@dataclass(frozen=True)
class Bottleneck:
    name: str
    kind: str
    # Of the finding that describes it.
    code: str
    builtin: str = ""
    slow: str = "slow"
    mended: str = "mended"
    # In place of the `large` preset's.
    large: dict = field(default_factory=dict)

    @property
    def kernel(self):
        return self.builtin or KERNELS / "bottlenecks" / f"{self.name}.toml"


BOTTLENECKS = [
    Bottleneck("transpose", "scattered store", "uncoalesced", "transpose", "plain", "padded", {"rows": 4096}),
    Bottleneck("features", "scattered store", "uncoalesced"),
    Bottleneck("row_sums", "strided load", "uncoalesced"),
    Bottleneck("blend", "x and y swapped", "uncoalesced"),
    Bottleneck("tile", "bank conflict", "bank-conflict", "transpose", "tiled", "padded", {"rows": 4096}),
    Bottleneck("tree", "bank conflict", "bank-conflict"),
    Bottleneck("histogram", "storage atomics", "contended-atomics", "histogram", "global", "workgroup", {"n": 2**24}),
    Bottleneck("buckets", "workgroup atomics", "contended-atomics"),
    Bottleneck("four_hashes", "divergent branch", "divergent"),
    Bottleneck("uneven_rounds", "divergent loop", "divergent"),
    Bottleneck("spline", "hot loop", "costly-loop"),
    Bottleneck("glow", "costly function", "costly-function"),
    Bottleneck("drag", "needless barriers", "costly-barrier"),
    Bottleneck("small_sorts", "loop bounding", "loop-bounding"),
]

# The other findings are about the run, such as its noise.
CODES_ABOUT_LINES = {each.code for each in BOTTLENECKS} | {
    "repeated-loads",
    "slow-loads",
    "costly-store",
    "bounds-checks",
}


@dataclass(frozen=True)
class Trial:
    bottleneck: Bottleneck
    slow: gpuprof.Result
    mended: gpuprof.Result
    # The file's name and the line's number, of each mark.
    marks: list[tuple[str, int]]
    seconds: float

    @property
    def first(self):
        return next((finding for finding in self.slow.findings if finding.code in CODES_ABOUT_LINES), None)

    @property
    def names_the_line(self):
        at = self.first and self.first.location
        return bool(at) and (Path(at.path).name, at.line) in self.marks

    @property
    def left_in_twin(self):
        """The twin's finding of the same code, on any line."""
        code = self.first.code if self.first else self.bottleneck.code
        return next((finding for finding in self.mended.findings if finding.code == code), None)

    def __str__(self):
        cells = [
            f"`{self.bottleneck.name}`",
            self.bottleneck.kind,
            ", ".join(str(line) for _, line in self.marks),
            described(self.first),
            f"{self.slow.time_us:,.0f} µs",
            times(self.mended.speedup),
            "yes" if self.names_the_line else "NO",
            f"NO: {described(self.left_in_twin)}" if self.left_in_twin else "yes",
            f"{self.seconds:.0f} s",
        ]
        return f"| {' | '.join(cells)} |"


def times(speedup):
    return f"{speedup.value:.2f}×" if speedup else "not measured"


def described(finding):
    if not finding:
        return "none"
    place = f"line {finding.location.line}" if finding.location else "no line"
    return f"`{finding.code}`, {place}, {times(finding.speedup)}"


def marks(result, report):
    return [
        (Path(path).name, number)
        for path, key in result.sources.items()
        for number, line in enumerate(report.sources[key].splitlines(), 1)
        if MARK in line
    ]


def try_one(bottleneck, is_small, arguments):
    """One job explains both variants, so that they share their inputs, their reference and their rounds."""
    started = time.perf_counter()
    report = gpuprof.explain(
        bottleneck.kernel,
        variants=[bottleneck.slow, bottleneck.mended],
        baseline=bottleneck.slow,
        time=arguments.time,
        **({} if is_small else {"preset": "large", "params": bottleneck.large}),
    )
    seconds = time.perf_counter() - started
    if arguments.json:
        report.to_json(arguments.json / f"{bottleneck.name}.json")
    for result in report.results:
        if not (result.check.passed and result.time_us):
            raise gpuprof.Error(f"{result.title}: {result.outcome} {result.message}")
    results = {result.variant: result for result in report.results}
    slow = results[bottleneck.slow]
    return Trial(bottleneck, slow, results[bottleneck.mended], marks(slow, report), seconds)


def print_totals(trials, chosen):
    """A kernel that did not run counts as a miss."""
    count = len(chosen)
    named = sum(trial.names_the_line for trial in trials)
    described_too = sum(trial.names_the_line and trial.first.code == trial.bottleneck.code for trial in trials)
    free = sum(not trial.left_in_twin for trial in trials)
    faster = sum(bool(trial.mended.speedup) and trial.mended.speedup.verdict == "faster" for trial in trials)
    print(f"\n{count} kernels, of {len({each.kind for each in chosen})} kinds.")
    print(f"The first finding names the marked line in {named}; target nine of ten: ", end="")
    print(met(named >= TARGET_SHARE * count))
    print(f"It also has the expected code in {described_too}.")
    print(f"The twin is free of that finding in {free}; target all: {met(free == count)}")
    print(f"The twin is faster in {faster}.")


def main():
    by_name = {each.name: each for each in BOTTLENECKS}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", metavar="NAME", nargs="*", help=f"only these, of {', '.join(by_name)}")
    parser.add_argument("--json", metavar="DIR", type=Path, help="save each report here")
    parser.add_argument("--time", metavar="SECONDS", type=float, default=SECONDS, help="for timing each case")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in by_name]:
        parser.error(f"no kernel {unknown[0]}; choose from {', '.join(by_name)}")
    if arguments.json:
        arguments.json.mkdir(parents=True, exist_ok=True)
    chosen = [by_name[name] for name in arguments.names] or BOTTLENECKS
    is_small = print_adapter().kind == "software"
    print("| Kernel | Kind | Marked line | First finding | Time | Twin's speedup | Right line | Twin is free | Took |")
    print("|---|---|--:|---|--:|--:|---|---|--:|")
    trials = []
    for bottleneck in chosen:
        try:
            trials.append(try_one(bottleneck, is_small, arguments))
            print(trials[-1], flush=True)
        except gpuprof.Error as error:
            print(f"| `{bottleneck.name}` | {bottleneck.kind} | | FAILED: {error} | | | NO | NO | |", flush=True)
    print_totals(trials, chosen)
    if len(trials) < len(chosen):
        raise SystemExit(1)


if __name__ == "__main__":
    main()
