"""The functions that read a texture through a sampler. It has one level, so levels and gradients change nothing."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from gpuprof.kernel.textures import CUBE_FACES
from gpuprof.simulator import footprints
from gpuprof.simulator.builtins.site import Builder, Site
from gpuprof.simulator.builtins.textures import report_load
from gpuprof.simulator.footprints import Tap
from gpuprof.simulator.lanes import Lanes
from gpuprof.simulator.run import Evaluate, Run
from gpuprof.simulator.textures import SamplerState, TextureRegion
from gpuprof.simulator.values import Value, stacked, widened
from gpuprof.wgsl.semantics.layout import Data
from gpuprof.wgsl.semantics.types import Texture

# How many arguments each has between the coordinates, with any layer, and the optional offset.
_OWN_ARGUMENTS = {
    "textureSampleLevel": 1,
    "textureSampleGrad": 2,
    "textureSampleCompareLevel": 1,
    "textureSampleBaseClampToEdge": 0,
    "textureGather": 0,
    "textureGatherCompare": 1,
}
# Of the reference, and then the texel.
_COMPARISONS: dict[str, Callable[[Data, Data], Any]] = {
    "less": np.less,
    "less-equal": np.less_equal,
    "greater": np.greater,
    "greater-equal": np.greater_equal,
    "equal": np.equal,
    "not-equal": np.not_equal,
    "always": lambda reference, depth: np.ones(depth.shape, bool),
    "never": lambda reference, depth: np.zeros(depth.shape, bool),
}
# A gather goes from the lower left, anticlockwise. These are the taps' places in a footprint.
_GATHERED = (1, 3, 2, 0)
# Observers are not told of a texel with less, as a GPU's eight bits round its weight to nothing.
_LEAST_WEIGHT = 1 / 512


class _Request(NamedTuple):
    component: int
    texture: TextureRegion
    sampler: SamplerState
    points: Data
    layer: Data | None
    # Of a comparison.
    reference: Data | None
    # In texels, along each axis.
    shift: Sequence[int]


def _request(site: Site, type_: Texture, values: Sequence[Value]) -> _Request:
    rest = list(values)
    component = 0 if isinstance(site.types[0], Texture) else int(rest.pop(0)[0])
    texture = rest.pop(0)
    sampler = rest.pop(0)
    points = widened(rest.pop(0), 2)
    layer = rest.pop(0).astype(np.intp) if type_.dimension.endswith("array") else None
    reference = rest[0].astype(np.float32) if "Compare" in site.name else None
    has_shift = len(rest) > _OWN_ARGUMENTS[site.name]
    shift = np.ravel(rest[-1]).tolist() if has_shift else [0] * points.shape[1]
    if site.name == "textureSampleBaseClampToEdge":
        sampler = SamplerState(sampler.filter, "clamp-to-edge", sampler.compare)
    return _Request(component, texture, sampler, points, layer, reference, shift)


def _taps(request: _Request, type_: Texture, blends: bool) -> list[Tap]:
    """WGSL clamps the layer, so no sampler strays."""
    texture = request.texture
    layer = request.layer
    if type_.dimension.startswith("cube"):
        cubes = texture.resource.layers // CUBE_FACES
        cube = np.zeros(1, np.intp) if layer is None else np.clip(layer, 0, cubes - 1)
        return footprints.on_cube(texture, request.points, cube * CUBE_FACES, blends)
    if layer is not None:
        layer = np.clip(layer, 0, texture.resource.layers - 1)
    return footprints.on_grid(texture, request.points, layer, request.shift, request.sampler.address, blends)


def _compared(request: _Request, reference: Data, taps: Sequence[Tap]) -> list[Tap]:
    if request.texture.resource.format.endswith("unorm"):
        reference = np.clip(reference, 0, 1)
    passes = _COMPARISONS[request.sampler.compare]
    return [tap._replace(texels=passes(reference[:, None], tap.texels[:, :1]).astype(np.float32)) for tap in taps]


def _blended(taps: Sequence[Tap]) -> Data:
    # A texel that has no weight is left out, even if it is infinite.
    shares = (np.where(tap.weights[:, None] > 0, tap.weights[:, None] * tap.texels, 0) for tap in taps)
    return np.asarray(sum(shares), np.float32, order="F")


def _sample(site: Site) -> Evaluate:
    type_ = next(each for each in site.types if isinstance(each, Texture))
    gathers = site.name.startswith("textureGather")

    def sample(run: Run, lanes: Lanes, request: _Request) -> Value:
        taps = _taps(request, type_, blends=gathers or request.sampler.filter == "linear")
        for tap in taps if run.hooks.load else ():
            report_load(site, run, lanes, request.texture, tap.offsets, gathers | (tap.weights >= _LEAST_WEIGHT))
        if request.reference is not None:
            taps = _compared(request, request.reference, taps)
        if gathers:
            return stacked([taps[place].texels[:, request.component] for place in _GATHERED])
        return _blended(taps)[:, 0] if type_.depth else _blended(taps)

    def evaluate(run: Run, lanes: Lanes) -> Value:
        values = site.values(run, lanes)
        with np.errstate(all="ignore"):
            return sample(run, lanes, _request(site, type_, values))

    return evaluate


BUILDERS: dict[str, Builder] = dict.fromkeys(_OWN_ARGUMENTS, _sample)
