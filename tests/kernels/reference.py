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


def every_command(state, arena, nsteps):
    for step in range(nsteps):
        arena[64] = 2 * (1 + state[0] % 5)
        arena[128:136] += state + 8
        arena[1:5] = state[2:6]
        state = (3 * np.roll(state, -1) + arena[64] + step) % 1009
    return {"next": state, "arena": arena}
