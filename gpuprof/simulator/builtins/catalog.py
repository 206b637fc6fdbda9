"""Finds the builder for a call or an operator."""

from __future__ import annotations

from gpuprof.simulator.builtins import atomics, matrices, numeric, samplers, subgroups, textures, tiles, views
from gpuprof.simulator.builtins.site import Builder, Site
from gpuprof.simulator.run import Evaluate
from gpuprof.simulator.stops import NotSimulated
from gpuprof.wgsl.semantics.types import SubgroupMatrix

_FUNCTIONS: dict[str, Builder] = {
    **numeric.BUILDERS,
    **atomics.BUILDERS,
    **subgroups.BUILDERS,
    **textures.BUILDERS,
    **samplers.BUILDERS,
    **matrices.BUILDERS,
    **tiles.BUILDERS,
    **views.BUILDERS,
}


def function(site: Site) -> Evaluate:
    if site.name not in _FUNCTIONS:
        raise NotSimulated(f"it calls `{site.name}`")
    return _FUNCTIONS[site.name](site)


def constructor(site: Site) -> Evaluate:
    return matrices.constructor(site) if isinstance(site.result, SubgroupMatrix) else numeric.constructor(site)


def operator(site: Site) -> Evaluate:
    if isinstance(site.result, SubgroupMatrix):
        return matrices.operator(site)
    return numeric.prefix(site) if len(site.arguments) == 1 else numeric.binary(site)
