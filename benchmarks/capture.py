"""Are a capture's times true, what do its hooks cost, and does it take real libraries whole?

    python -m benchmarks.capture [--libraries FOLDER]

FOLDER needs Xenova/all-MiniLM-L6-v2's onnx/model.onnx as minilm.onnx, and:
npm install --no-package-lock --prefix FOLDER onnxruntime-web @tensorflow/tfjs-core @tensorflow/tfjs-backend-webgpu
"""

import argparse
import contextlib
import io
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import gpuprof
from benchmarks.common import implementations, met, print_adapter, timed
from gpuprof.report.text import format_time
from tests.capturing.visiting import PAGES, results_in, uncaptured

HERE = Path(__file__).parent / "captured"
LIBRARIES = {"wgpu": "wgpu", "dawn": "wgpudawn"}


def captured(target, out, **options):
    """The capture, and what its target printed."""
    printed = io.StringIO()
    with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
        return gpuprof.capture(target, out, **options), printed.getvalue()


def times(scratch):
    print("| Library | Kernel | Dispatches | Captured | `gpuprof run` | Ratio | |\n|---|---|--:|--:|--:|--:|---|")
    for adapter in implementations():
        os.environ["LIBRARY"] = LIBRARIES[adapter]
        capture, _ = captured(HERE / "kernels.py", scratch / adapter)
        for kernel, folder in zip(capture.kernels, capture.folders, strict=True):
            run_us = timed(folder, adapter=adapter, sanitize=False)[0].gpu_us.median
            ratio = kernel.each_us / run_us
            cells = (
                LIBRARIES[adapter],
                kernel.label,
                kernel.dispatches,
                format_time(kernel.each_us),
                format_time(run_us),
            )
            verdict = met(abs(ratio - 1) <= 0.1) if run_us > 100 else ""
            print("|", " | ".join(map(str, (*cells, f"{ratio:.3f}", verdict))), "|")


def overhead(scratch):
    os.environ["LIBRARY"] = "wgpu"
    program = HERE / "kernels.py"
    plain = subprocess.run([sys.executable, program, "tiny"], capture_output=True, text=True, check=True).stdout
    hooked = captured(program, scratch / "tiny", args=["tiny"])[1]
    print(f"\nA tiny dispatch, wall µs: {results_in(plain)} plainly, and {results_in(hooked)} under capture\n")


def libraries(folder, scratch):
    for file in (HERE / "minilm.html", PAGES / "tfjs.html", PAGES / "tfjs.js"):
        shutil.copy(file, folder)
    print("| Page | Dispatches | Folders | Results | Pass under | Sum of shares |\n|---|--:|--:|---|---|--:|")
    for number, page in enumerate(("minilm.html", "minilm.html?build=all", "tfjs.html")):
        capture, printed = captured(f"{folder}/{page}", scratch / str(number), offline=True)
        same = "equal" if results_in(printed) == uncaptured(folder, page) else "DIFFER"
        passes = []
        for adapter in implementations():
            results = [gpuprof.check(each, adapter=adapter).results[0] for each in capture.folders]
            passes.append(f"{adapter} {sum(result.check.passed for result in results)}")
            for result in (result for result in results if not result.check.passed):
                print(result.kernel, adapter, result.check.status, result.message, file=sys.stderr)
        dispatches = sum(kernel.dispatches for kernel in capture.kernels)
        folders = f"{len(capture.folders)} of {len(capture.kernels)}"
        shares = sum(kernel.share for kernel in capture.kernels)
        print(f"| {page} | {dispatches} | {folders} | {same} | {', '.join(passes)} | {shares:.6f} |")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--libraries", type=Path)
    folder = parser.parse_args().libraries
    print_adapter()
    with tempfile.TemporaryDirectory() as scratch:
        if folder:
            libraries(folder, Path(scratch))
        else:
            times(Path(scratch))
            overhead(Path(scratch))


if __name__ == "__main__":
    main()
