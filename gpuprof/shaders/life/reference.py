import numpy as np


def life(cells, generations):
    cells = cells.astype(np.uint8)
    for _ in range(generations):
        columns = cells + np.roll(cells, 1, axis=0) + np.roll(cells, -1, axis=0)
        neighbours = columns + np.roll(columns, 1, axis=1) + np.roll(columns, -1, axis=1) - cells
        cells = ((neighbours == 3) | ((neighbours == 2) & (cells == 1))).astype(np.uint8)
    return cells
