"""Where a kernel works long on each of a few possible inputs, its reference makes a table of them, to be quick."""

import numpy as np

KEYS = 4096
SHORT, LONG = 8, 1024


def features(x, weights):
    products = np.outer(x, weights)
    return np.maximum(products, 0, out=products)


def row_sums(x):
    return x.sum(axis=1)


def blend(back, front):
    return 0.75 * back + 0.25 * front


def tree(x):
    return x.sum(axis=1)


def buckets(sizes):
    counts = np.bincount(sizes, minlength=8)
    totals = counts * np.arange(len(counts))
    return [*totals[:7], totals[7:].sum()]


def four_hashes(keys):
    a, b, c, d = np.tile(np.arange(KEYS, dtype=np.uint32), (4, 1))
    for _ in range(48):
        a = (a ^ (a >> 15)) * 0x2C1B3C6D
        b = (b + (b >> 7)) ^ (b << 9)
        c = (c * 0x297A2D39) ^ (c >> 11)
        d = (d ^ (d << 5)) + (d >> 3)
    return np.stack([a, b, c, d])[np.arange(4), keys.reshape(-1, 4)].ravel()


def some_long(n):
    """It has its own seed, so that `longest_first` sees the same values."""
    return np.where(np.random.default_rng(0).random(n) < 1 / 16, LONG, SHORT)


def longest_first(n):
    return np.argsort(some_long(n) != LONG, kind="stable")


def uneven_rounds(keys, rounds):
    after = [np.arange(KEYS, dtype=np.uint32)]
    for k in range(LONG):
        h = after[-1]
        after.append((h ^ (h >> 15)) * 0x2C1B3C6D + k)
    return np.stack(after)[rounds, keys]


def sweep(n):
    return np.linspace(0, 1, n)


def uneven_knots():
    return (np.arange(256) / 256) ** 2


def spline(x, knots, cubics):
    piece = np.searchsorted(knots, x, side="right") - 1
    offset = x - knots[piece]
    value = 0
    for coefficients in cubics.T:
        value = value * offset + coefficients[piece]
    return value


def glow(levels):
    kelvin = 1000 + 20 * np.arange(256)[:, None]
    microns = 0.38 + 0.008 * np.arange(48)
    radiance = (1 / (microns**5 * np.expm1(14388 / (microns * kelvin)))).sum(axis=1)
    return np.sqrt(radiance)[levels]


def drag(x, wind):
    kept = 0.9921875
    return x * kept**256 + np.polyval(wind, kept)


def small_sorts(x):
    return np.sort(x, axis=0)
