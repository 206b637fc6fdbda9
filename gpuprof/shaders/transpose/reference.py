import numpy as np

BAND = 32


def transpose(x):
    """A band of rows at a time. Like a GPU, a processor copies a large `x.T` ten times as slowly."""
    y = np.empty(x.shape[::-1])
    for top in range(0, len(x), BAND):
        y[:, top : top + BAND] = x[top : top + BAND].T
    return y
