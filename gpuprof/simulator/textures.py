"""What a texture's or a sampler's variable is bound to."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from gpuprof.plan.model import Range, Resource
from gpuprof.simulator import texels
from gpuprof.simulator.memory import Region, shape_of
from gpuprof.simulator.values import Handle
from gpuprof.wgsl.semantics.layout import Data
from gpuprof.wgsl.semantics.types import Array, Texture
from gpuprof.wgsl.syntax import tree


@dataclass(frozen=True)
class SamplerState(Handle):
    filter: str
    address: str
    compare: str


class TextureRegion(Region):
    """Observers see a runtime array of raw texels, each of which is one cell."""

    def __init__(self, variable: tree.Variable, type_: Texture, resource: Resource, data: Data, writable: bool) -> None:
        texel = texels.raw_type(resource.format)
        super().__init__(variable, Array(texel, None), data, Range(resource.name, 0, data.size), writable)
        self.space = "texture"
        self.resource = resource
        self.texel = shape_of(texel)
        # Along each of its axes, in WGSL's order: the number of texels, and the bytes from one to the next.
        self.lengths = [resource.width]
        self.steps = [resource.samples * texel.size]
        if type_.dimension != "1d":
            self._add_axis(resource.height, resource.row_bytes)
        if type_.dimension == "multisampled_2d":
            self._add_axis(resource.samples, texel.size)
        elif type_.dimension not in ("1d", "2d"):
            self._add_axis(resource.layers, resource.row_bytes * resource.height)

    def _add_axis(self, length: int, step_bytes: int) -> None:
        self.lengths.append(length)
        self.steps.append(step_bytes)

    def offsets(self, place: Sequence[Data]) -> Data:
        """`place` has the indices along each axis, which are within bounds."""
        offsets = place[0] * self.steps[0]
        for indices, step in zip(place[1:], self.steps[1:], strict=True):
            offsets = offsets + indices * step
        return offsets

    def decoded(self, offsets: Data) -> Data:
        return texels.decode(self.resource.format, self.load(offsets, self.texel))

    def element(self, offset: int) -> tuple[str, tuple[int, ...]]:
        place = tuple(int(offset) // step % length for length, step in zip(self.lengths, self.steps, strict=True))
        return f"{self.name} at ({', '.join(map(str, place))})", place
