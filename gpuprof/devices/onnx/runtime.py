"""ONNX Runtime: its CPU provider as a reference, and its WebGPU provider as a rival."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Mapping
from functools import cache
from time import perf_counter
from typing import Any

import numpy as np

from gpuprof.devices.interface import Graph, Timing
from gpuprof.errors import Error, Location, Unsupported
from gpuprof.report.adapter import Adapter
from gpuprof.report.records import ONNX_CPU, ONNX_PARTLY_CPU
from gpuprof.wgsl.semantics.layout import Data

# The place in ONNX Runtime's source, and the condition, that stand in front of a cause.
_ASSERTION = re.compile(r"\S+\.(?:cc|h):\d+ .*? was false\. (?=\S)")
CPU = "CPUExecutionProvider"

# As the markers in pyproject.toml have it.
_NOT_INSTALLED = (
    "is not installed. gpuprof comes without it where it had no wheel: on Python 3.15, on Python 3.14 with an Intel "
    "Mac or macOS 13, and on Python 3.13 and later with macOS 12. Try `pip install onnxruntime`, or use Python 3.12"
)


@cache
def onnx_runtime() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It is read on import.
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    onnxruntime.set_default_logger_severity(4)
    return onnxruntime


def runtime_trouble() -> str:
    """Why ONNX Runtime cannot be used, as the end of a sentence; nothing if it can."""
    try:
        onnx_runtime()
    except (ImportError, OSError) as error:
        if isinstance(error, ModuleNotFoundError) and error.name == "onnxruntime":
            return _NOT_INSTALLED
        return f"is installed, but cannot be loaded: {first_line(error)}"
    return ""


def session_options() -> Any:
    options = onnx_runtime().SessionOptions()
    # Or its threads spin on after a run, into the next case's sample.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    return options


def first_line(error: Exception) -> str:
    line = (str(error).strip().splitlines() or [type(error).__name__])[0].rpartition(" : ")[2]
    return _ASSERTION.sub("", line)[:300]


def run_on_cpu(model: bytes | str, feeds: Mapping[str, Data], at: Location | None) -> dict[str, Data]:
    if trouble := runtime_trouble():
        raise Error(f"an .onnx reference needs ONNX Runtime, which {trouble}", at)
    # ONNX Runtime's errors share no base class but Exception, here and below.
    try:
        session = onnx_runtime().InferenceSession(model, session_options(), providers=[CPU])
        return dict(zip([output.name for output in session.get_outputs()], session.run(None, dict(feeds)), strict=True))
    except Exception as error:
        raise Error(f"ONNX Runtime cannot run the model: {first_line(error)}", at) from None


def open_graph(
    model: bytes | str, feeds: Mapping[str, Data], outputs: Mapping[str, Data], beside: Adapter, capture: bool
) -> Graph:
    if trouble := runtime_trouble():
        raise Unsupported(f"this needs ONNX Runtime, which {trouble}")
    # Capture needs static shapes and every node on the GPU, and some operators refuse it only as they run.
    for is_captured in (True, False) if capture else (False,):
        try:
            return _WebGpuGraph(model, feeds, outputs, beside, is_captured)
        except Exception as error:
            why = "its plugin is not installed" if isinstance(error, ImportError) else first_line(error)
    try:
        return _CpuGraph(model, feeds, outputs, f"on the CPU provider, as the WebGPU provider cannot run it: {why}")
    except Exception as error:
        if type(error).__name__ == "NotImplemented":
            text = f"the CPU provider lacks an operator ({first_line(error)}), and the WebGPU provider cannot run it"
            raise Unsupported(f"{text}: {why}") from None
        raise Error(f"ONNX Runtime cannot run the model: {first_line(error)}") from None


@cache
def webgpu_device() -> Any:
    import onnxruntime_ep_webgpu as plugin

    runtime = onnx_runtime()
    # It lists only GPUs that the system's device tables know. A container may have none, and still have a GPU.
    os.environ.setdefault("ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER", "1")
    runtime.register_execution_provider_library("webgpu", plugin.get_library_path())
    return next((device for device in runtime.get_ep_devices() if device.ep_name == plugin.get_ep_name()), None)


def _placement(session: Any) -> Counter[str]:
    nodes: Counter[str] = Counter()
    for subgraph in getattr(session, "get_provider_graph_assignment_info", list)():
        nodes[subgraph.ep_name] += len(subgraph.get_nodes())
    return nodes


def _describe(nodes: Counter[str]) -> str:
    return ", ".join(f"{count} {'node' if count == 1 else 'nodes'} on {name}" for name, count in nodes.items())


class _WebGpuGraph:
    """As a careful user would run it: tensors stay on the GPU, and the captured graph is replayed."""

    def __init__(
        self,
        model: bytes | str,
        feeds: Mapping[str, Data],
        outputs: Mapping[str, Data],
        beside: Adapter,
        capture: bool,
    ) -> None:
        runtime = onnx_runtime()
        if (device := webgpu_device()) is None:
            raise RuntimeError("it found no device")
        options = session_options()
        options.enable_mem_pattern = False
        options.add_provider_for_devices([device], {"enableGraphCapture": str(int(capture))})
        self._session = runtime.InferenceSession(model, options, enable_fallback=False)
        if device.ep_name not in self._session.get_providers():
            raise RuntimeError("it refused the adapter")
        nodes = _placement(self._session)
        if set(nodes) == {CPU}:
            raise RuntimeError("it takes none of the graph's nodes")
        self.captured = capture
        self._poison = outputs
        self._binding = self._session.io_binding()
        self._inputs = {name: self._upload(array) for name, array in feeds.items()}
        self._outputs = {name: self._upload(array) for name, array in outputs.items()}
        for name, value in self._inputs.items():
            self._binding.bind_ortvalue_input(name, value)
        for name, value in self._outputs.items():
            self._binding.bind_ortvalue_output(name, value)
        # `synchronize_outputs` does not wait. Reading anything back does, as the queue runs in order.
        self._word = np.zeros(4, np.float32)
        self._fence = [self._upload(self._word)], [runtime.OrtValue.ortvalue_from_numpy(self._word)]
        self.run(1)
        # It chooses its own GPU, and does not say which.
        name = ONNX_PARTLY_CPU if CPU in nodes else "ONNX Runtime WebGPU"
        self.adapter = Adapter(name, device.ep_name, f"onnxruntime {runtime.__version__}", beside.kind)
        self.notes: tuple[str, ...] = (
            _describe(nodes),
            "graph captured" if capture else "graph not captured",
        )

    def _upload(self, array: Data) -> Any:
        value = self._session.create_ortvalue_from_shape_and_type(list(array.shape), array.dtype, "webgpu")
        value.update_inplace(np.array(array, order="C", copy=None))
        return value

    def run(self, batch: int) -> Timing:
        run, binding, copy = self._session.run_with_iobinding, self._binding, onnx_runtime().copy_tensors
        started = perf_counter()
        for _ in range(batch):
            run(binding)
        recorded = perf_counter()
        copy(*self._fence)
        return Timing((perf_counter() - started) * 1e6, (recorded - started) * 1e6)

    def outputs(self) -> dict[str, Data]:
        runtime = onnx_runtime()
        for name, value in self._outputs.items():
            value.update_inplace(np.array(self._poison[name], order="C", copy=None))
        self.run(1)
        # An OrtValue does not keep its numpy array alive, so this dict must.
        arrays = {name: np.empty(array.shape, array.dtype) for name, array in self._poison.items()}
        runtime.copy_tensors(
            list(self._outputs.values()), [runtime.OrtValue.ortvalue_from_numpy(a) for a in arrays.values()]
        )
        return arrays

    def release(self) -> None:
        if self.captured:
            self._session.release_captured_graph()


class _CpuGraph:
    captured = False

    def __init__(self, model: bytes | str, feeds: Mapping[str, Data], outputs: Mapping[str, Data], note: str) -> None:
        runtime = onnx_runtime()
        self._session = runtime.InferenceSession(model, session_options(), providers=[CPU])
        self._feeds = feeds  # A binding does not keep its arrays alive.
        self._poison = outputs
        self._arrays = {name: array.copy() for name, array in outputs.items()}
        self._binding = self._session.io_binding()
        for name, array in feeds.items():
            self._binding.bind_cpu_input(name, array)
        for name, array in self._arrays.items():
            self._binding.bind_output(name, "cpu", 0, array.dtype, list(array.shape), array.ctypes.data)
        self.run(1)
        self.adapter = Adapter(ONNX_CPU, CPU, f"onnxruntime {runtime.__version__}")
        self.notes: tuple[str, ...] = tuple(filter(None, (note, _describe(_placement(self._session)))))

    def run(self, batch: int) -> Timing:
        run, binding = self._session.run_with_iobinding, self._binding
        started = perf_counter()
        for _ in range(batch):
            run(binding)
        return Timing((perf_counter() - started) * 1e6)

    def outputs(self) -> dict[str, Data]:
        for name, array in self._arrays.items():
            array[...] = self._poison[name]
        self.run(1)
        return {name: array.copy() for name, array in self._arrays.items()}

    def release(self) -> None:
        self._binding.clear_binding_outputs()
