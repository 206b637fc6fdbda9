"""The worker of a browser that the user opens. Only a person can start that again, so it is waited for with care."""

from __future__ import annotations

import contextlib

from gpuprof.devices.browser import pairing
from gpuprof.engine.supervisor import Caller, Halted, Worker
from gpuprof.errors import DeviceError
from gpuprof.report.adapter import Adapter
from gpuprof.worker import messages

FIRST_WAIT_S = 600.0
# In mid-job, for a tab to come back into sight, or to be opened again.
RETURN_WAIT_S = 20.0
# A tab that is still open joins again within this, and needs no invitation.
REJOIN_S = 2.0


class PairedWorker(Worker):
    def __init__(self, choice: str) -> None:
        super().__init__(choice)
        # The adapter that this job began with.
        self._of_this_job: Adapter | None = None
        self._has_paired = False

    def refresh(self) -> None:
        super().refresh()
        self._of_this_job = None

    def _settings(self) -> dict[str, str]:
        return {pairing.SETTING: str(pairing.pairing())}

    def open(self, caller: Caller) -> Adapter:
        if self._of_this_job is None:
            self._of_this_job = self._adapter = self._await_first(caller)
        elif self._adapter is None:
            self._adapter = self._await(caller, RETURN_WAIT_S)
            if self._adapter != self._of_this_job:
                what = "another browser took its place" if self._adapter else f"it did not within {RETURN_WAIT_S:g} s"
                self.close()
                raise Halted(f"the run was ended, as the paired tab had to come back, and {what}")
        assert self._adapter
        return self._adapter

    def _await_first(self, caller: Caller) -> Adapter:
        adapter = None
        if self._has_paired:
            with contextlib.suppress(DeviceError):  # The tab was closed between jobs.
                adapter = self._await(caller, REJOIN_S)
        if not adapter:
            # So that the address works as soon as it is shown.
            adapter = self._await(caller, 0.0)
        if not adapter:
            caller.on_print(f"{pairing.describe_pairing()}\n", True)
            adapter = self._await(caller, FIRST_WAIT_S)
        if not adapter:
            self.close()
            raise DeviceError(f"no browser with WebGPU opened the address within {FIRST_WAIT_S / 60:g} minutes")
        self._has_paired = True
        return adapter

    def _await(self, caller: Caller, seconds: float) -> Adapter | None:
        return self.call(caller, seconds, messages.Pair(seconds))
