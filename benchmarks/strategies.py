"""Which strategy wins at which size, and is the persistent kernel exact every time?"""

from pathlib import Path

import gpuprof
from benchmarks.common import implementations, met, print_adapter, timed
from gpuprof.report.text import format_number

RING_SHIFT = Path(__file__).parents[1] / "tests" / "kernels" / "ring_shift.toml"
SIZES = (256, 16384, 262144)


def main():
    print_adapter()
    results = gpuprof.run("wave", strategy="all", params={"n": SIZES}, time=0.3, adapter=implementations()).results
    assert all(r.check.passed or (r.adapter.implementation, r.strategy) == ("dawn", "persistent") for r in results)
    cells = {
        (r.adapter.implementation, r.strategy, r.params["n"]): r.wall_us.median / (8 * r.work.steps)
        for r in results
        if r.wall_us
    }
    columns = [(implementation, n) for implementation in implementations() for n in SIZES]
    print(f"Wall time for a stage of `wave`, in µs:\n\n| Strategy | {' | '.join(f'{i}, {n:,}' for i, n in columns)} |")
    print("|---|" + "--:|" * len(columns))
    for strategy in dict.fromkeys(r.strategy for r in results):
        row = (format_number(cells[i, strategy, n]) if (i, strategy, n) in cells else "" for i, n in columns)
        print(f"| `{strategy}` | {' | '.join(row)} |")
    times = {
        (strategy, n): time_us for (implementation, strategy, n), time_us in cells.items() if implementation == "wgpu"
    }
    for strategy, n in (("megakernel", 256), ("persistent", 16384)):
        lead = times["multi-dispatch", n] / times[strategy, n]
        print(f"{strategy} at {n:,} items: {lead:.1f}× ahead of multi-dispatch, {met(lead >= 2)}")
    for result in timed("log_abs", strategy=["single-pass", "single-pass:args=ring/dynamic/immediate"]):
        print(f"log_abs, {result.strategy}: {result.wall_us.median:.2f} µs wall")
    # A repeat fails if any of its runs differs in any bit from the first, which is checked.
    (result,) = gpuprof.check(RING_SHIFT, strategy="persistent:workgroups=64", params={"n": 16384}, repeat=100).results
    print(f"ring_shift, 16,384 items, 100 runs: {result.check.status}; {result.message}")


if __name__ == "__main__":
    main()
