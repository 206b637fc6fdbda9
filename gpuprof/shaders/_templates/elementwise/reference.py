import numpy as np


def reference(x, scale):
    return scale * np.maximum(x, 0)
