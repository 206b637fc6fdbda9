"""What the worker says that it is doing. That sets its deadline, and names what it was at if it crashes."""

from __future__ import annotations

from collections.abc import Callable
from enum import StrEnum


class Activity(StrEnum):
    """Each value follows "while" in a message."""

    STARTING = "starting"
    WORKING = "working"
    READING_WGSL = "reading the WGSL"
    COMPILING = "compiling"
    MAKING_INPUTS = "making the inputs"
    RUNNING_PYTHON = "running the kernel's Python"
    STARTING_ONNX = "starting ONNX Runtime"
    UPLOADING = "uploading buffers"
    POISONING = "poisoning the outputs"
    FIRST_DISPATCH = "running the first dispatch"
    WAITING = "waiting for the GPU"
    RUNNING_ONNX = "running the ONNX graph"
    # A large model on a slow adapter may take minutes, and has no timeout.
    RUNNING_MODEL = "running the model"
    READING_OUTPUTS = "reading the outputs"
    COMPARING = "comparing"
    # It keeps its own deadlines, so that it can name the loop.
    SIMULATING = "simulating"

    @property
    def runs_a_kernel(self) -> bool:
        return self in (Activity.FIRST_DISPATCH, Activity.WAITING, Activity.RUNNING_ONNX)

    @property
    def is_timed(self) -> bool:
        """Whether the user's timeout applies."""
        return self.runs_a_kernel or self in (Activity.COMPILING, Activity.RUNNING_PYTHON)


Announce = Callable[[Activity], None]
