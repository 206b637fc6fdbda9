"""How often are verdicts wrong, do separate processes agree, and how long does a default run take?

python -m benchmarks.reliability [COMPARISONS [SECONDS_FOR_EACH_CASE]]
"""

import statistics
import sys
from collections import Counter

import numpy as np

import gpuprof
from benchmarks.common import KERNELS, fresh_process, met, print_adapter

PROCESSES = 10
SPIN = KERNELS / "spin.toml"


def main():
    comparisons = int(sys.argv[1]) if sys.argv[1:] else 100
    budget = {"time": float(sys.argv[2])} if sys.argv[2:] else {}
    preset = "software" if print_adapter().software else None
    same, more, ratios = Counter(), Counter(), []
    for seed in range(comparisons):
        _, twin, heavier = gpuprof.run(SPIN, preset=preset, seed=seed, **budget).results
        same[twin.speedup.verdict.value] += 1
        more[heavier.speedup.verdict.value] += 1
        ratios.append(1 / heavier.speedup.value)
    alarms = same["faster"] + same["slower"]
    print(
        f"Identical variants: {alarms} false alarms in {comparisons}, {met(alarms <= 0.05 * comparisons)}; {dict(same)}"
    )
    print(f"2% more work: detected in {more['slower']}, {met(more['slower'] >= 0.95 * comparisons)}; {dict(more)}")
    print(f"  measured as {statistics.median(ratios) - 1:.2%} more time")
    sized = ["--preset", preset] if preset else []
    rows = [fresh_process(SPIN, "--variant", "a", *sized)[0][0] for _ in range(PROCESSES)]
    for clock in ("gpu_us", "wall_us"):
        medians = [float(row[clock]) for row in rows]
        spread = max(medians) / min(medians) - 1
        outcome = f", {met(spread <= 0.01)}" if clock == "gpu_us" else ""
        print(f"{PROCESSES} processes, {clock}: {min(medians):.2f} to {max(medians):.2f}, {spread:.2%} apart{outcome}")
        print(f"  standard deviation of log time {np.log(medians).std(ddof=1):.2%}")
    default_run()


def default_run():
    seconds = [fresh_process("softmax")[1] for _ in range(3)]
    print(f"A default run of two variants: {', '.join(f'{s:.1f}' for s in seconds)} s, {met(max(seconds) <= 6)}")


if __name__ == "__main__":
    main()
