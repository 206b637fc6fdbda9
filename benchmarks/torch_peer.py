"""A peer: PyTorch on CUDA, warmed by load, timed in batches with a warm cache, and checked."""

import statistics
import time

try:
    import torch
except ImportError:
    torch = None

WARM_UP_S = 2.0
SAMPLES = 15


def available():
    return torch is not None and torch.cuda.is_available()


def _measure(call, wall=False):
    """Median microseconds for a call: by CUDA events, or from the first launch to work done."""

    def sample(batch):
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        torch.cuda.synchronize()
        started = time.perf_counter()
        start.record()
        for _ in range(batch):
            call()
        end.record()
        end.synchronize()
        return ((time.perf_counter() - started) * 1e6 if wall else start.elapsed_time(end) * 1e3) / batch

    load, until = torch.ones(2048, 2048, device="cuda"), time.perf_counter() + WARM_UP_S
    while time.perf_counter() < until:
        load @ load
        sample(4)
    batch = max(1, int(5000 / sample(4)))
    return statistics.median(sample(batch) for _ in range(SAMPLES))


def _checked(call, want, wall=False, tolerance=1e-4):
    rms = want.square().mean().sqrt().item()
    torch.testing.assert_close(call().double(), want, rtol=tolerance, atol=tolerance * rms)
    return _measure(call, wall)


def _normal(*shape):
    return torch.randn(shape, device="cuda")


def copy(n):
    x, y = _normal(n), _normal(n)
    return _checked(lambda: y.copy_(x), x.double())


def softmax(rows, cols):
    x = _normal(rows, cols)
    return _checked(lambda: torch.softmax(x, 1), torch.softmax(x.double(), 1))


def extent(n):
    x = _normal(n)
    assert tuple(torch.aminmax(x)) == (x.min(), x.max())
    return _measure(lambda: torch.aminmax(x))


def matmul(size):
    torch.backends.cuda.matmul.allow_tf32 = False
    a, b = _normal(size, size), _normal(size, size)
    return _checked(lambda: a @ b, a.double() @ b.double())


def matmul_f16(size):
    """Its sums are f32, and its result is rounded to f16."""
    torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
    a, b = _normal(size, size).half(), _normal(size, size).half()
    return _checked(lambda: a @ b, a.double() @ b.double(), tolerance=1e-3)


def attention(heads, dim, cache):
    """Wall time, for the faster of the fused operator and plain matmuls. The sink is a key with no value."""
    query, keys, values = (
        _normal(1, heads, 1, dim),
        _normal(1, heads, cache + 1, dim),
        _normal(1, heads, cache + 1, dim),
    )
    values[:, :, -1] = 0

    def plain(q=query, k=keys, v=values):
        return torch.softmax(q @ k.mT * dim**-0.5, -1) @ v

    want = plain(query.double(), keys.double(), values.double())
    fused = _checked(lambda: torch.nn.functional.scaled_dot_product_attention(query, keys, values), want, wall=True)
    return min(fused, _checked(plain, want, wall=True))
