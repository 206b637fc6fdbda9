import numpy as np


def reference(heat, nsteps, rate):
    for _ in range(nsteps):
        padded = np.pad(heat, 1, mode="edge")
        around = padded[1:-1, :-2] + padded[1:-1, 2:] + padded[:-2, 1:-1] + padded[2:, 1:-1]
        heat = heat + rate * (around - 4 * heat)
    return heat
