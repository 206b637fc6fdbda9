"""Tiny kernels that find out what a driver does in silence."""

from __future__ import annotations

from typing import Any

from gpuprof.devices.interface import Checks
from gpuprof.devices.native.resources import Resources
from gpuprof.errors import Cause, DeviceError

_WORD = "@group(0) @binding(0) var<storage, read_write> word: u32; @compute @workgroup_size(1) fn main()"
_PROBED_TURNS = 200_000


class _Probe:
    """One invocation, and one word of storage."""

    def __init__(self, resources: Resources, body: str) -> None:
        self._resources = resources
        device = resources.device
        module, _ = resources.connection.create_module(f"{_WORD} {{ {body} }}", Checks.ALL)
        self._pipeline = device.create_compute_pipeline(
            layout="auto", compute={"module": module, "entry_point": "main"}
        )
        self._word = resources.buffer(4)
        entries = [{"binding": 0, "resource": {"buffer": self._word}}]
        self._group = device.create_bind_group(layout=self._pipeline.get_bind_group_layout(0), entries=entries)

    def record(self, compute_pass: Any) -> None:
        """Into the C handle of a pass."""
        lib = self._resources.connection.lib
        null = self._resources.connection.ffi.NULL
        lib.wgpuComputePassEncoderSetPipeline(compute_pass, self._pipeline._internal)
        lib.wgpuComputePassEncoderSetBindGroup(compute_pass, 0, self._group._internal, 0, null)
        lib.wgpuComputePassEncoderDispatchWorkgroups(compute_pass, 1, 1, 1)

    def read(self) -> int:
        return int.from_bytes(self._resources.read(self._word), "little")


def loop_cap(resources: Resources) -> int:
    """The turns after which the driver stops a loop; 0 if it does not."""
    probe = _Probe(resources, f"var k = 0u; for (; k < word + {_PROBED_TURNS}u; k++) {{ }} word = k;")
    encoder = resources.device.create_command_encoder()
    compute_pass = encoder.begin_compute_pass()
    probe.record(compute_pass._internal)
    compute_pass.end()
    resources.flush(encoder)
    turns = probe.read()
    return turns if turns < _PROBED_TURNS else 0


class Witness(_Probe):
    """Counts the passes that reach their end. macOS may kill a long one, and the wait for it still succeeds."""

    def __init__(self, resources: Resources) -> None:
        super().__init__(resources, "word += 1u;")
        self._recorded = 0

    def record(self, compute_pass: Any) -> None:
        self._recorded += 1
        super().record(compute_pass)

    def confirm(self) -> None:
        if self.read() != self._recorded % 2**32:
            raise DeviceError(
                "the system ended a dispatch before it had finished, as macOS does when one holds up the display "
                "for some tenths of a second; use a smaller size, or split the work into steps",
                cause=Cause.DEVICE_LOST,
            )
