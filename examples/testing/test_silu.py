"""A kernel checked in pytest, with no other file. Run it with `pytest examples/testing`."""

import numpy as np
import pytest

import gpuprof

SILU = """
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&x) { y[id.x] = x[id.x] / (1.0 + exp(-x[id.x])); }
}
"""


@pytest.mark.parametrize("n", [1, 1000])
def test_silu(n):
    x = np.random.default_rng(0).normal(size=n)
    stages = [{"entry": "main", "invocations": [n]}]
    kernel = gpuprof.define(SILU, stages=stages, inputs={"x": x}, reference=lambda x: x / (1 + np.exp(-x)))
    gpuprof.check(kernel).assert_passed()
