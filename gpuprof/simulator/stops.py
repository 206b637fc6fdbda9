"""Why a simulation ends early."""

from __future__ import annotations

from gpuprof.errors import Location


class Stop(Exception):
    def __init__(self, message: str, location: Location | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.location = location


class NotSimulated(Stop):
    """The WGSL may be sound, but the simulator cannot run it. The message follows "not simulated, as"."""


class Endless(Stop):
    """A loop that is certain never to end."""


class OutOfTime(Stop):
    """It names the loop that had turned most, if there was one, and who was still in it."""

    def __init__(self, location: Location | None = None, turns: int = 0, who: str = "") -> None:
        message = f"this loop had made {turns:,} turns in {who}" if location else "no loop was running"
        super().__init__(message, location)
        self.turns = turns


class Waiting(Stop):
    """A loop spins on an atomic that no running invocation changes."""
