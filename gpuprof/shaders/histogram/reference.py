import numpy as np


def histogram(x):
    return np.bincount(x.astype(np.uint8), minlength=256)
