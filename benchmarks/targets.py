"""gpuprof's host and kernels against their peers, as a Markdown table. A peer that is not installed is skipped.

python -m benchmarks.targets [--node-modules FOLDER] [SECTION ...]

PyTorch with CUDA is found by import, and Dawn in FOLDER after `npm install webgpu` there.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
from functools import cache
from pathlib import Path

from benchmarks import plain, torch_peer
from benchmarks.common import KERNELS, implementations, met, print_adapter, timed
from gpuprof.devices.interface import Stamps
from gpuprof.report.text import format_time

ELEMENTS = 2**26
WIDTHS = (128, 333, 1024, 4096, 8192, 16385, 50257, 131072)
TINY = KERNELS / "tiny.toml"


def row(work, ours_us, peer, peer_us, most):
    """`most` is the largest share of the peer's time that meets the target; None for a row that has no target."""
    target = f"at most {most:.3g}" if most else "none"
    if peer_us is None:
        print(f"| {work} | {format_time(ours_us)} | {peer} | skipped | | {target} | |")
        return
    share = ours_us / peer_us
    outcome = met(share <= most) if most else ""
    print(
        f"| {work} | {format_time(ours_us)} | {peer} | {format_time(peer_us)} | {share:.3f} | {target} | {outcome} |",
        flush=True,
    )


def by_torch(name, *sizes):
    return getattr(torch_peer, name)(*sizes) if torch_peer.available() else None


def by_onnx(results):
    """Only a captured graph on the WebGPU provider counts."""
    return next((r.wall_us.median for r in results if r.variant == "onnx" and "graph captured" in r.notes), None)


@cache
def bench():
    return plain.open_bench()


def by_plain_calls(kernel, batch, set_once=False, **options):
    """Wall and encode time for an iteration, taken in turn with gpuprof's own in one process."""
    runner = plain.load(bench(), kernel, **options)
    assert plain.check_plainly(runner)[0].passed
    plan, loaded = runner.plan, runner.loaded
    commands, count, theirs, ours = loaded.commands(), batch * plan.dispatch_count, [], []
    for _ in range(21):
        theirs.append(plain.record(loaded.device, commands, plan.repeats, count, plan.schedule, set_once))
        timing = loaded.run(count, plan.schedule, Stamps.NONE, lambda _: None)
        ours.append((timing.wall_us / count, timing.encode_us / count))
    runner.release()
    return [
        [statistics.median(clock) * plan.dispatch_count for clock in zip(*side, strict=True)] for side in (ours, theirs)
    ]


def by_node(folder):
    if not (folder and shutil.which("node")):
        return {}
    command = ["node", Path(__file__).with_name("dawn.mjs"), folder, KERNELS / "tiny.wgsl"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    if done.returncode:
        print(f"Dawn failed: {done.stderr[-500:]}", file=sys.stderr)
    return {} if done.returncode else json.loads(done.stdout.splitlines()[-1])


def tiny_us(strategy, batch):
    """Under each implementation, in shared rounds."""
    results = timed(TINY, strategy=strategy, batch=batch, time=1, adapter=implementations())
    return {result.adapter.implementation: result for result in results}


def host(arguments):
    each = tiny_us("submit-each", 512)
    chunked = tiny_us("multi-dispatch", 16 * 1024)
    node = by_node(arguments.node_modules)
    for set_once in (False, True):
        ours, theirs = by_plain_calls(TINY, 2000, set_once)
        most = 0.5 if each["wgpu"].adapter.software else 0.4
        peer = "plain wgpu-py, state set once" if set_once else "plain wgpu-py"
        row("Host recording, 2,000 in a pass, for each", ours[1], peer, theirs[1], None if set_once else most)
    ours, theirs = by_plain_calls(TINY, 512, strategy="submit-each")
    row("Tiny dispatch, `submit-each`, wall", ours[0], "plain wgpu-py", theirs[0], 0.4)
    for implementation, result in chunked.items():
        under = " under Dawn" if implementation == "dawn" else ""
        wall_us = each[implementation].wall_us.median
        row(f"Tiny dispatch{under}, `submit-each`, wall", wall_us, "Dawn in Node", node.get("submit_each"), 1)
        work = f"Tiny dispatch{under}, `multi-dispatch`, wall"
        wall_us = result.wall_us.median
        row(work, wall_us, "Dawn in Node", node.get("chunks"), 0.7)
        row(work, wall_us, "Dawn in Node, state set once", node.get("chunks_set_once"), None)
        row(work, wall_us, "its own GPU time", result.gpu_us.median, None if under else 1.3)


@cache
def copy_us():
    return timed("copy", params={"n": ELEMENTS})[0].gpu_us.median


def memory(_):
    row("`copy`, 256 MiB", copy_us(), "PyTorch", by_torch("copy", ELEMENTS), 1 / 0.98)
    ours = timed("extent", variant="tuned", params={"n": ELEMENTS})[0].gpu_us.median
    row("`extent`, 2²⁶", ours, "`torch.aminmax`", by_torch("extent", ELEMENTS), 1)


def softmax(_):
    for cols in WIDTHS:
        rows = ELEMENTS // cols
        work, ours = (
            f"`softmax`, {rows:,} × {cols:,}",
            timed("softmax", variant="tuned", params={"rows": rows, "cols": cols}),
        )
        row(work, ours[0].gpu_us.median, "`torch.softmax`", by_torch("softmax", rows, cols), 1)
        if 1024 <= cols <= 8192:
            row(work, ours[0].gpu_us.median, "`copy`", copy_us(), 1 / 0.9)


def operators(_):
    results = timed("sink_dot", variant="tuned", strategy=["submit-each", "single-pass"], onnx=True)
    for result, factor in zip(results, (6, 40), strict=False):
        row(
            f"`sink_dot`, `{result.strategy}`, wall",
            result.wall_us.median,
            "ONNX Runtime WebGPU",
            by_onnx(results),
            1 / factor,
        )
    for length in (512, 8192):
        results = timed("attention", variant="fused", strategy="submit-each", params={"cache": length}, onnx=True)
        work, ours = f"`attention`, cache {length:,}, `submit-each`, wall", results[0].wall_us.median
        row(work, ours, "ONNX Runtime WebGPU", by_onnx(results), 1 / 3)
        row(work, ours, "PyTorch", by_torch("attention", 8, 128, length), 1)


def matmul(_):
    results, cublas = timed("matmul", variant="tuned", preset="large", onnx=True), by_torch("matmul", 4096)
    row("`matmul`, 4096³", results[0].gpu_us.median, "cuBLAS without TF32", cublas, 1 / 0.9)
    row("`matmul`, 4096³, wall", results[0].wall_us.median, "ONNX Runtime WebGPU", by_onnx(results), 1)
    (unchecked,) = timed("matmul", variant="tuned", preset="large", runtime_checks=False)
    row("`matmul`, 4096³, no run-time checks", unchecked.gpu_us.median, "cuBLAS without TF32", cublas, 1 / 0.8)


def tensor_cores(_):
    (ours,) = timed("matmul_f16", variant="matrix", preset="large", adapter="dawn")
    cublas = by_torch("matmul_f16", 4096)
    row("`matmul_f16` under Dawn, 4096³", ours.gpu_us.median, "cuBLAS in f16", cublas, 1 / 0.45)


def wave(_):
    (persistent,) = timed("wave", preset="medium", strategy="persistent", params={"nsteps": 1024})
    _, theirs = by_plain_calls("wave", 1, preset="medium", strategy="multi-dispatch:chunk=128", params={"nsteps": 1024})
    row(
        "`wave`, 16,384 items, 1,024 steps, `persistent`, wall",
        persistent.wall_us.median,
        "`multi-dispatch` by plain wgpu-py",
        theirs[0],
        1 / 4,
    )


SECTIONS = {function.__name__: function for function in (host, wave, operators, memory, softmax, matmul, tensor_cores)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--node-modules", metavar="FOLDER")
    arguments = parser.parse_args()
    software = print_adapter().software
    print("| Work | gpuprof | Peer | Its time | Ratio | Target | |\n|---|--:|---|--:|--:|---|---|")
    # The other sections' sizes are beyond a software adapter.
    for name in arguments.sections or (["host"] if software else SECTIONS):
        SECTIONS[name](arguments)
    sys.stdout.flush()
    os._exit(0)  # This process holds a device, and may hang on a normal exit.


if __name__ == "__main__":
    main()
