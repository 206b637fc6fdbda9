"""The functions that measure a texture, and those that load and store one texel."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

import numpy as np

from gpuprof.kernel.textures import CUBE_FACES
from gpuprof.simulator import texels
from gpuprof.simulator.builtins.site import Builder, Site
from gpuprof.simulator.lanes import Lanes
from gpuprof.simulator.observer import Access, Stray, TextureAxis
from gpuprof.simulator.run import Evaluate, Run
from gpuprof.simulator.textures import TextureRegion
from gpuprof.simulator.values import Value, narrowed, spread, widened
from gpuprof.wgsl.semantics.layout import Data
from gpuprof.wgsl.semantics.types import Texture, Vector
from gpuprof.wgsl.syntax import tree

LEVELS = 1
_LAST_AXES = {"2d_array": TextureAxis.LAYER, "multisampled_2d": TextureAxis.SAMPLE}


def _texture_type(site: Site) -> Texture:
    assert isinstance(site.types[0], Texture)
    return site.types[0]


def _columns(arguments: Sequence[Data]) -> list[Data]:
    return [column for argument in arguments for column in widened(argument, 2).astype(np.intp).T]


def _stray(site: Site, columns: Sequence[Data], bounds: Sequence[int], axes: Sequence[TextureAxis]) -> Stray | None:
    # Seen as unsigned, a negative index is too large.
    outside = (column.view(np.uintp) >= bound for column, bound in zip(columns, bounds, strict=True))
    mask = reduce(np.logical_or, outside)
    if not mask.any():
        return None
    assert isinstance(site.node, tree.Call)
    indices = np.stack(np.broadcast_arrays(*columns), axis=1)
    return Stray(site.node, site.node.arguments[0], mask, indices, tuple(bounds), axes=tuple(axes))


def _located(site: Site, texture: TextureRegion, arguments: Sequence[Data]) -> tuple[Data, Stray | None]:
    """The offset of each lane's texel, or 0 if it strays. After the texture's axes there may be a level."""
    columns = _columns(arguments)
    place = columns[: len(texture.lengths)]
    axes = [TextureAxis.TEXEL] * len(place)
    axes[-1] = _LAST_AXES.get(_texture_type(site).dimension, TextureAxis.TEXEL)
    # The level counts as an axis only where it is wrong.
    if len(columns) > len(place) and columns[-1].any():
        stray = _stray(site, columns, [*texture.lengths, LEVELS], [*axes, TextureAxis.LEVEL])
    else:
        stray = _stray(site, place, texture.lengths, axes)
    offsets = texture.offsets(place)
    return (np.where(stray.mask, 0, offsets) if stray else offsets), stray


def _access(site: Site, texture: TextureRegion, lanes: Lanes, offsets: Data) -> Access:
    offsets = spread(offsets, lanes.count)
    return Access(site.node, texture, lanes, offsets, texture.texel, offsets)


def report_load(site: Site, run: Run, lanes: Lanes, texture: TextureRegion, offsets: Data, mask: Data) -> None:
    """By the lanes in `mask`."""
    if kept := lanes.where(mask):
        access = _access(site, texture, kept, offsets if kept is lanes else narrowed(offsets, kept.positions_in(lanes)))
        for hook in run.hooks.load:
            hook(access)


def _load(site: Site) -> Evaluate:
    is_depth = _texture_type(site).depth

    def evaluate(run: Run, lanes: Lanes) -> Value:
        texture, *arguments = site.values(run, lanes)
        offsets, stray = _located(site, texture, arguments)
        if run.hooks.load:
            report_load(site, run, lanes, texture, offsets, ~stray.mask if stray else np.ones(1, bool))
        value = texture.decoded(offsets)
        if stray:
            for hook in run.hooks.stray:
                hook(stray, lanes, False)
            value = texels.within_range(texture.resource.format, run.substituted(site.node, stray.mask, value, usual=0))
        return value[:, 0] if is_depth else value

    return evaluate


def _store(site: Site) -> Evaluate:
    def evaluate(run: Run, lanes: Lanes) -> None:
        texture, *arguments, value = site.values(run, lanes)
        offsets, stray = _located(site, texture, arguments)
        if stray:
            # At the coordinates, so that this harmless stray is never made one fault with a race of the store.
            assert isinstance(site.node, tree.Call)
            for hook in run.hooks.stray:
                hook(stray._replace(node=site.node.arguments[1]), lanes, True)
            if not (kept := lanes.where(~stray.mask)):
                return
            offsets, value = narrowed((offsets, value), kept.positions_in(lanes))
            lanes = kept
        with np.errstate(all="ignore"):
            raw = texels.encode(texture.resource.format, value)
        for hook in run.hooks.store:
            hook(_access(site, texture, lanes, offsets), raw)
        run.changes += 1
        texture.store(offsets, texture.texel, raw)

    return evaluate


def _dimensions(site: Site) -> Evaluate:
    axes = slice(site.result.count) if isinstance(site.result, Vector) else 0

    def evaluate(run: Run, lanes: Lanes) -> Value:
        texture, *level = site.values(run, lanes)
        size = np.array([texture.lengths[axes]], np.uint32)
        if not level or not (stray := _stray(site, _columns(level), [LEVELS], [TextureAxis.LEVEL])):
            return size
        for hook in run.hooks.stray:
            hook(stray, lanes, False)
        return run.substituted(site.node, stray.mask, size, usual=0)

    return evaluate


def _count(site: Site) -> Evaluate:
    faces = CUBE_FACES if _texture_type(site).dimension == "cube_array" else 1

    def evaluate(run: Run, lanes: Lanes) -> Value:
        (texture,) = site.values(run, lanes)
        counts = {
            "textureNumLayers": texture.resource.layers // faces,
            "textureNumLevels": LEVELS,
            "textureNumSamples": texture.resource.samples,
        }
        return np.array([counts[site.name]], np.uint32)

    return evaluate


BUILDERS: dict[str, Builder] = {
    "textureLoad": _load,
    "textureStore": _store,
    "textureDimensions": _dimensions,
    **dict.fromkeys(("textureNumLayers", "textureNumLevels", "textureNumSamples"), _count),
}
