import numpy as np


def reference(heat, nsteps, rate):
    for _ in range(nsteps):
        flow = rate * (np.roll(heat, -1) - heat)
        heat += flow - np.roll(flow, 1)
    return heat
