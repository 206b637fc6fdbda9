"""Why a dispatch, or a range of them, has no folder."""

from __future__ import annotations

from gpuprof.capturing.events import Obstacle
from gpuprof.capturing.options import MAX_SNAPSHOTS

OVER_THE_CAP = "its data would take the capture over its size limit; raise that, with --max-size"
_REASONS = {
    Obstacle.TOO_LARGE: OVER_THE_CAP,
    Obstacle.TOO_MANY: f"a capture takes at most {MAX_SNAPSHOTS:,} snapshots; name this dispatch in a range",
    Obstacle.UNSEEN: "it uses something that was made before the hooks were in place; import gpuprof first",
    Obstacle.NOT_RUN: "WebGPU refused its command buffer, so it never ran",
    Obstacle.NOT_READ: "its device was lost before its data was read",
    Obstacle.STATISTICS: "it runs within a query of pipeline statistics",
    Obstacle.EXTERNAL: "it reads a video frame, as a texture_external",
    Obstacle.MIP_LEVELS: "it reads a texture of several mip levels, and a manifest's have one",
    Obstacle.MULTISAMPLED: "it reads a multisampled texture, which WebGPU cannot copy",
    Obstacle.FORMAT: "it uses a texture whose format is compressed, or cannot be copied",
    Obstacle.SWIZZLED: "it reads a texture through a swizzle",
}


class CannotSave(Exception):
    """Its text goes on from "not saved, as"."""

    @staticmethod
    def of(obstacle: Obstacle | None) -> CannotSave:
        return CannotSave(_REASONS[obstacle] if obstacle else "the capture ended before its data was read")
