"""Jobs, and what they tell their listeners. `service` starts them."""

from __future__ import annotations

from gpuprof.engine.events import Advanced, Event, Finished, Printed, Sampled, Searched, Updated
from gpuprof.engine.supervisor import Stopped
from gpuprof.engine.thread import Engine, Job, Listener
from gpuprof.worker.compiling import Compiled
from gpuprof.worker.views import View

__all__ = [
    "Advanced",
    "Compiled",
    "Engine",
    "Event",
    "Finished",
    "Job",
    "Listener",
    "Printed",
    "Sampled",
    "Searched",
    "Stopped",
    "Updated",
    "View",
]
