"""References for the kernels in this folder."""

import numpy as np


def saxpy(x, y, a):
    return y + a * x


def reverse(x):
    return x[::-1]


def total(x):
    return x.sum(keepdims=True)


def softmax(x):
    e = np.exp(x - x.max())
    return e / e.sum()


def ring_shift(a, n, nsteps):
    return np.roll(a, -2 * nsteps * (n // 3)) + nsteps * (nsteps + 1) // 2
