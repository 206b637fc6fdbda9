"""A browser as the worker's device. Checks and statistics are then the same code as for wgpu."""

from __future__ import annotations

import itertools
import subprocess
import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from gpuprof.devices import tint
from gpuprof.devices.browser.chrome import find_browser, start_browser
from gpuprof.devices.browser.scripts import SHORTEST_SAMPLE_US
from gpuprof.devices.browser.server import Server
from gpuprof.devices.interface import Checks, Content, Graph, Loaded, Progress, Rejected, Remark, Stamps, Timing
from gpuprof.errors import DeviceError, Error, Unsupported
from gpuprof.plan.model import Plan, Reset, Schedule
from gpuprof.report.adapter import Adapter, Quirk
from gpuprof.report.records import Settings
from gpuprof.wgsl.semantics.layout import Data

# Its `webgpu` bundle forgets a captured graph's buffers after the first run, and this one does not.
_ORT_ENTRY = "ort.all.min.mjs"


class BrowserDevice(ABC):
    shortest_sample_us = SHORTEST_SAMPLE_US

    def __init__(self, server: Server) -> None:
        self.server = server
        self.keys = itertools.count()
        self.sizes: dict[int, int] = {}
        adapter = msgspec.convert(self.call("open"), Adapter)
        self.adapter = replace(adapter, quirks=_quirks(adapter, self.call("isApple")))

    @abstractmethod
    def _trouble(self) -> str:
        """What has become of the browser, if anything."""

    def call(self, *message: Any, progress: Progress | None = None, fault: type[Error] = DeviceError) -> Any:
        answer = self.server.call(list(message), self._trouble, progress)
        if "error" not in answer:
            return answer["value"]
        if where := answer["where"]:
            raise Rejected(Remark(answer["error"], where["module"], where.get("pipeline")))
        raise fault(" ".join(answer["error"].split()))

    def compile(self, plan: Plan, checks: Checks) -> Sequence[Remark]:
        if checks is not Checks.ALL:
            raise Unsupported("a browser cannot compile without run-time checks")
        warnings = []
        for index, messages in enumerate(msgspec.convert(self.call("messages", plan), list[list[tint.Message]])):
            warnings += tint.warnings_among(messages, index, plan.modules[index], "utf-16-le")
        self.call("compile", plan)
        return warnings

    def load(self, plan: Plan, contents: Mapping[str, Content], checks: Checks) -> Loaded:
        key = next(self.keys)
        self.call("load", key, plan, [(name, content.make()) for name, content in contents.items()])
        # One that is reset from data has a copy of that too.
        self.sizes[key] = sum(r.size_bytes * (2 if r.reset is Reset.DATA else 1) for r in plan.resources)
        return _RemotePlan(self, key)

    def load_graph(
        self,
        model: bytes | str,
        feeds: Mapping[str, Data],
        outputs: Mapping[str, Data],
        settings: Settings,
        capture: bool,
    ) -> Graph:
        self.server.files = {f"ort/{path.name}": path for path in _onnx_runtime_files(settings.onnx_web)}
        key = next(self.keys)
        data = model if isinstance(model, bytes) else Path(model).read_bytes()
        about = self.call("loadGraph", key, data, _tensors(feeds), _tensors(outputs), capture, fault=Unsupported)
        return _RemoteGraph(self, key, outputs, about)

    def held_bytes(self) -> int:
        return sum(self.sizes.values())


class StartedBrowser(BrowserDevice):
    """A headless Chrome of gpuprof's own."""

    def __init__(self, profile: Path) -> None:
        server = Server()
        self.process = start_browser(server.url, profile)
        super().__init__(server)

    def _trouble(self) -> str:
        code = self.process.poll()
        return "" if code is None else f"{find_browser()} exited with code {code}"

    def close(self) -> None:
        if sys.platform == "win32":  # Elsewhere the worker ends its whole process group.
            subprocess.run(["taskkill", "/F", "/T", "/PID", str(self.process.pid)], capture_output=True, check=False)


def _quirks(adapter: Adapter, is_apple: bool) -> tuple[Quirk, ...]:
    quirks = []
    if "subgroup_id" not in adapter.features:
        quirks.append(Quirk.NO_SUBGROUP_IDS)
    # A browser does not name its back end, but on Apple's systems that is Metal.
    if is_apple and not adapter.software:
        quirks += [Quirk.KILLS_LONG_SUBMITS, Quirk.FAST_MATH, Quirk.UNORDERED_STAMPS]
    return tuple(quirks)


def _onnx_runtime_files(folder: str | None) -> list[Path]:
    for place in ("dist", ".", "onnxruntime-web/dist", "node_modules/onnxruntime-web/dist") if folder else ():
        if (dist := Path(folder or "", place)).joinpath(_ORT_ENTRY).is_file():
            return [dist / _ORT_ENTRY, *dist.glob("ort-wasm*.mjs"), *dist.glob("ort-wasm*.wasm")]
    found = f"{folder} does not hold onnxruntime-web" if folder else "ONNX in a browser needs onnxruntime-web"
    raise Unsupported(f"{found}: run `npm install onnxruntime-web`, and pass --onnx-web node_modules/onnxruntime-web")


def _tensors(arrays: Mapping[str, Data]) -> list[dict[str, Any]]:
    def padded(array: Data) -> bytes:
        return array.tobytes() + bytes(-array.nbytes % 4)

    return [{"name": name, "type": a.dtype.name, "shape": a.shape, "data": padded(a)} for name, a in arrays.items()]


class _Remote:
    def __init__(self, device: BrowserDevice, key: int) -> None:
        self.device = device
        self.key = key

    def use(self, *call: Any, progress: Progress | None = None) -> Any:
        return self.device.call("use", self.key, *call, progress=progress)

    def release(self) -> None:
        self.device.sizes.pop(self.key, None)
        self.device.call("release", self.key)


class _RemotePlan(_Remote):
    def reset(self) -> None:
        self.use("reset")

    def write(self, name: str, data: Any) -> None:
        self.use("write", name, data)

    def read(self, name: str) -> Any:
        return self.use("read", name)

    def run(self, count: int, schedule: Schedule, stamps: Stamps, progress: Progress) -> Timing:
        return msgspec.convert(self.use("run", count, schedule, stamps, progress=progress), Timing)


class _RemoteGraph(_Remote):
    def __init__(self, device: BrowserDevice, key: int, outputs: Mapping[str, Data], about: Mapping[str, Any]) -> None:
        super().__init__(device, key)
        self._outputs = outputs
        self.captured = bool(about["captured"])
        driver = f"onnxruntime-web {about['version']}"
        self.adapter = Adapter(
            "ONNX Runtime Web", "WebGPU", driver, device.adapter.kind, browser=device.adapter.browser
        )
        # It captures a graph only if every node is on the GPU.
        self.notes: tuple[str, ...] = (
            "graph captured" if self.captured else "graph not captured, so some nodes may run on the CPU",
        )

    def run(self, batch: int) -> Timing:
        return msgspec.convert(self.use("run", batch), Timing)

    def outputs(self) -> dict[str, Data]:
        pairs = zip(self._outputs.items(), self.use("outputs"), strict=True)
        return {name: np.frombuffer(data, like.dtype, like.size).reshape(like.shape) for (name, like), data in pairs}
