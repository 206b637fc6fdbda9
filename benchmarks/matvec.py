"""The built-in matvec_q4 against a copy's bandwidth, and against ONNX Runtime's MatMulNBits.

    python -m benchmarks.matvec

ONNX Runtime has only wall time, so both sides are compared by that. Its weights are tried both as inputs and as
constants, and the faster counts.
"""

import runpy
import tempfile
from pathlib import Path

import numpy as np
import onnx

import gpuprof
from benchmarks.common import implementations, met, print_adapter, timed
from gpuprof import quantized
from gpuprof.kernel.catalog import BUILTIN_FOLDER
from gpuprof.report.text import format_time

OPTIONS = {"sanitize": False, "timeout": 120}
N, K = 4096, 14336


def with_constant_weights():
    """The whole model's time, as a captured graph."""
    model = runpy.run_path(BUILTIN_FOLDER / "matvec_q4" / "reference.py")["graph"](N, K)
    values, scales = quantized.pack(np.random.default_rng(0).standard_normal((N, K), np.float32))
    del model.graph.input[1:]
    for name, array in (("weights", values), ("scales", scales.astype(np.float32))):
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(model, Path(folder, "model.onnx"))
        profile = gpuprof.model(Path(folder, "model.onnx"))
    if profile.no_webgpu or not profile.is_captured:
        raise SystemExit(f"ONNX Runtime is not at its best here: {profile.no_webgpu}")
    return min(profile.wall_us, profile.parts_us)


def main():
    print_adapter()
    adapters = implementations()
    (copy,) = timed("copy", preset="large", **OPTIONS)
    print(f"copy: {copy.gb_per_s:,.0f} GB/s")
    for result in timed("matvec_q4", variant="tuned", preset="large", adapter=adapters, **OPTIONS):
        share = result.gb_per_s / copy.gb_per_s
        figures = f"{format_time(result.time_us)}, {result.gb_per_s:,.0f} GB/s, {share:.1%} of it"
        print(f"large, {result.adapter.implementation}: {figures}: {met(share >= 0.75)}")
    *ours, rival = timed("matvec_q4", preset="layer", adapter=adapters, onnx=True, **OPTIONS)
    constant_us = with_constant_weights()
    print(f"layer, {rival.adapter.name}: {format_time(rival.wall_us.median)} ({rival.message})")
    print(f"layer, the same with constant weights: {format_time(constant_us)}")
    for result in ours:
        speedup = min(rival.wall_us.median, constant_us) / result.wall_us.median
        figures = f"{format_time(result.wall_us.median)} wall, {format_time(result.time_us)} GPU, {speedup:.2f}×"
        verdict = f": {met(speedup > 1)}" if result.variant == "tuned" else ""
        print(f"layer, {result.variant}, {result.adapter.implementation}: {figures}{verdict}")


if __name__ == "__main__":
    main()
