import numpy as np


def tree(x):
    return np.add.reduceat(x, np.arange(0, len(x), 256))


def stencil(x):
    padded = np.pad(x, 1)
    return x + padded[1:-1, :-2] + padded[1:-1, 2:] + padded[:-2, 1:-1] + padded[2:, 1:-1]


def gather(x, indices):
    return x[indices]


def pixels(x):
    return x.transpose(1, 0, 2)
