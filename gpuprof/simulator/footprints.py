"""The texels that a sampler reads around a point, and the weight of each.

Weights are exact here, whereas a GPU may keep only eight bits of them.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gpuprof.simulator.textures import TextureRegion
from gpuprof.wgsl.semantics.layout import Data

# In texels. An f32 this large has long since lost its fraction, and it still fits an index.
_FARTHEST = 2.0**30
# For each face of a cube: the directions in which its x and its y grow, and the one in which it faces.
_FACES = np.array([
    [[0, 0, -1], [0, -1, 0], [1, 0, 0]],
    [[0, 0, 1], [0, -1, 0], [-1, 0, 0]],
    [[1, 0, 0], [0, 0, 1], [0, 1, 0]],
    [[1, 0, 0], [0, 0, -1], [0, -1, 0]],
    [[1, 0, 0], [0, -1, 0], [0, 0, 1]],
    [[-1, 0, 0], [0, -1, 0], [0, 0, -1]],
])  # fmt: skip


class Tap(NamedTuple):
    offsets: Data
    texels: Data
    weights: Data


def _tap(texture: TextureRegion, place: Sequence[Data], weights: Data) -> Tap:
    offsets = texture.offsets(place)
    return Tap(offsets, texture.decoded(offsets), weights)


def on_grid(
    texture: TextureRegion, points: Data, layer: Data | None, shift: Sequence[int], address: str, blends: bool
) -> list[Tap]:
    """`points` run from 0 to 1, and `shift` is in texels. In the list, the last axis changes fastest."""
    lengths = texture.lengths[: points.shape[1]]
    taps = []
    for indices, weights in _neighbours(points, lengths, blends):
        place = [_addressed(index + by, n, address) for index, by, n in zip(indices, shift, lengths, strict=True)]
        if layer is not None:
            place.append(layer)
        taps.append(_tap(texture, place, weights))
    return taps


def _neighbours(points: Data, lengths: Sequence[int], blends: bool) -> Iterator[tuple[list[Data], Data]]:
    axes = [_along(column, length, blends) for column, length in zip(points.T, lengths, strict=True)]
    for corner in itertools.product(*axes):
        yield [indices for indices, _ in corner], np.asarray(math.prod(weights for _, weights in corner))


def _along(coordinates: Data, length: int, blends: bool) -> list[tuple[Data, Data]]:
    """The nearest index on one axis, or the two nearest, with their weights."""
    scaled = np.clip(np.nan_to_num(coordinates * length), -_FARTHEST, _FARTHEST).astype(np.float64)
    if not blends:
        return [(np.floor(scaled).astype(np.intp), np.ones(1))]
    # A texel's centre is half way across it.
    before, fraction = np.divmod(scaled - 0.5, 1)
    indices = before.astype(np.intp)
    return [(indices, 1 - fraction), (indices + 1, fraction)]


def _addressed(indices: Data, length: int, address: str) -> Data:
    if address == "repeat":
        return indices % length
    if address == "mirror-repeat":
        folded = indices % (2 * length)
        return np.asarray(np.minimum(folded, 2 * length - 1 - folded))
    return np.clip(indices, 0, length - 1)


def on_cube(texture: TextureRegion, directions: Data, first_layer: Data, blends: bool) -> list[Tap]:
    """A cube has no address mode: past the edge of one face lies the next."""
    side = texture.resource.width
    faces, points = _projected(directions)
    taps = []
    corners = []
    for (x, y), weights in _neighbours(points, (side, side), blends):
        reached = faces
        if blends:
            corners.append(((x < 0) | (x >= side)) & ((y < 0) | (y >= side)))
            reached, x, y = _around_edges(faces, x, y, side)
        place = np.clip(x, 0, side - 1), np.clip(y, 0, side - 1), first_layer + reached
        taps.append(_tap(texture, place, weights))
    return _with_corners(taps, corners) if blends and taps[0].texels.dtype.kind == "f" else taps


def _projected(directions: Data) -> tuple[Data, Data]:
    """The face that each meets, and the point on it. In a tie, z wins, and then y."""
    rows = np.arange(len(directions))
    axes = 2 - np.abs(directions)[:, ::-1].argmax(axis=1)
    faces = 2 * axes + (directions[rows, axes] < 0)
    turned = np.einsum("nij,nj->ni", _FACES[faces], directions)
    return faces, (turned[:, :2] / turned[:, 2:] + 1) / 2


def _around_edges(faces: Data, x: Data, y: Data, side: int) -> tuple[Data, Data, Data]:
    """Looks from the cube's centre towards each texel's, which may lie just off its face."""
    centres = np.stack([2 * x + 1 - side, 2 * y + 1 - side, np.full_like(x, side)], axis=1)
    reached, points = _projected(np.einsum("nij,ni->nj", _FACES[faces], centres))
    x, y = np.floor(points * side).astype(np.intp).T
    return reached, x, y


def _with_corners(taps: Sequence[Tap], corners: Sequence[Data]) -> list[Tap]:
    """Only three texels meet at a cube's corner, so their mean stands for the fourth."""
    masks = [corner[:, None] for corner in corners]
    mean = sum(np.where(mask, 0, tap.texels) for tap, mask in zip(taps, masks, strict=True)) / 3
    return [tap._replace(texels=np.where(mask, mean, tap.texels)) for tap, mask in zip(taps, masks, strict=True)]
