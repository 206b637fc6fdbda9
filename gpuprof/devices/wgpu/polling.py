"""Waits without wgpu's blocking wait, which on Metal sleeps a millisecond at a time and so rounds every time up."""

from __future__ import annotations

from time import perf_counter, sleep
from typing import Any

from gpuprof.devices.native.library import Connection

# Past this a short sleep costs under 1%, and spinning would take power that a laptop's GPU could use.
SPIN_S = 0.1
SLEEP_S = 0.0002
# wgpu never sees a killed command buffer finish, but does see a later one.
NUDGE_S = 1.0


class Poller:
    """Marks are numbered from 1. The queue runs in order, so they are reached in order."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._made = 0
        self._reached = 0
        ffi = connection.ffi
        self._callback = ffi.callback("void(WGPUQueueWorkDoneStatus, WGPUStringView, void *, void *)", self._on_done)
        fields = {"mode": connection.lib.WGPUCallbackMode_AllowProcessEvents, "callback": self._callback}
        self._info = ffi.new("WGPUQueueWorkDoneCallbackInfo *", fields)

    def _on_done(self, *_: Any) -> None:
        self._reached += 1

    def mark(self) -> int:
        self._connection.lib.wgpuQueueOnSubmittedWorkDone(self._connection.device.queue._internal, self._info[0])
        self._made += 1
        return self._made

    def wait(self, mark: int) -> None:
        device = self._connection.device
        poll, handle, null = self._connection.lib.wgpuDevicePoll, device._internal, self._connection.ffi.NULL
        started = nudged = perf_counter()
        poll(handle, False, null)
        while self._reached < mark:
            now = perf_counter()
            if now - nudged > NUDGE_S:
                device.queue.submit([device.create_command_encoder().finish()])
                nudged = now
            if now - started > SPIN_S:
                sleep(SLEEP_S)
            poll(handle, False, null)
