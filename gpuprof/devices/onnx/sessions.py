"""Sessions for profiling a whole model: optimising it, seeing where its nodes run, and timing it and pieces of it."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from gpuprof.devices.onnx.runtime import CPU, first_line, onnx_runtime, runtime_trouble, session_options, webgpu_device
from gpuprof.errors import Error
from gpuprof.wgsl.semantics.layout import Data

_WEIGHTS = "optimized.bin"
_SUFFIX = "_kernel_time"


@dataclass(frozen=True)
class Ran:
    """One node, as ONNX Runtime's profiler saw it. Each tensor is the name of its type, and its shape."""

    on_cpu: bool
    inputs: list[tuple[str, list[int]]]
    outputs: list[tuple[str, list[int]]]


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except Error:
        raise
    except Exception as error:  # ONNX Runtime's errors share no other base class.
        raise Error(f"ONNX Runtime cannot run it: {first_line(error)}") from None


class Sessions:
    def __init__(self, smallest_model: bytes) -> None:
        if trouble := runtime_trouble():
            raise Error(f"a model needs ONNX Runtime, which {trouble}")
        self.version = f"ONNX Runtime {onnx_runtime().__version__}"
        self.no_webgpu = ""
        try:
            if (device := webgpu_device()) is None:
                raise RuntimeError("it found no device")
            # While one session lives, so do the device and the pipelines that it has compiled.
            self._keeper = self.open(smallest_model)
            if device.ep_name not in self._keeper.get_providers():
                raise RuntimeError("it refused the adapter")
        except Exception as error:
            why = "its plugin is not installed" if isinstance(error, ImportError) else first_line(error)
            self.no_webgpu = why.removeprefix("ONNX Runtime cannot run it: ")

    def open(
        self,
        model: bytes,
        folder: Path | None = None,
        *,
        on_cpu: bool = False,
        capture: bool = False,
        save_to: Path | None = None,
        profile_in: Path | None = None,
        dims: Mapping[str, int] | None = None,
    ) -> Any:
        """`folder` has its external data. It is optimised only if that is saved, or has fixed `dims`."""
        runtime = onnx_runtime()
        options = session_options()
        options.enable_mem_pattern = False
        if folder:
            options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(folder))
        if save_to:
            options.optimized_model_filepath = str(save_to)
            options.add_session_config_entry("session.optimized_model_external_initializers_file_name", _WEIGHTS)
            options.add_session_config_entry("session.optimized_model_external_initializers_min_size_in_bytes", "1024")
            if self.no_webgpu:  # Or it would rearrange tensors for this processor's vectors.
                options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
        elif not dims:
            options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
        for name, value in (dims or {}).items():
            options.add_free_dimension_override_by_name(name, value)
        if profile_in:
            options.enable_profiling = True
            options.profile_file_prefix = str(profile_in / "profile")
        with _refusing():
            if on_cpu or self.no_webgpu:
                return runtime.InferenceSession(model, options, providers=[CPU])
            options.add_provider_for_devices([webgpu_device()], {"enableGraphCapture": str(int(capture))})
            return runtime.InferenceSession(model, options, enable_fallback=False)

    def run(self, session: Any, feeds: Mapping[str, Data]) -> dict[str, Any]:
        with _refusing():
            names = [output.name for output in session.get_outputs()]
            return dict(zip(names, session.run(None, dict(feeds)), strict=True))

    def nodes_that_ran(self, session: Any) -> dict[str, Ran]:
        """Of a session that was profiled, by name."""
        events = json.loads(Path(session.end_profiling()).read_text(encoding="utf-8", errors="replace"), strict=False)
        return {
            event["name"].removesuffix(_SUFFIX): Ran(
                facts["provider"] == CPU,
                *([next(iter(each.items())) for each in facts[f"{side}_type_shape"]] for side in ("input", "output")),
            )
            for event in events
            if event.get("cat") == "Node" and event["name"].endswith(_SUFFIX)
            for facts in [event["args"]]
        }

    def cpu_nodes(self, session: Any) -> int:
        placed = session.get_provider_graph_assignment_info()
        return sum(len(subgraph.get_nodes()) for subgraph in placed if subgraph.ep_name == CPU)


def _uploaded(session: Any, array: Data) -> Any:
    value = session.create_ortvalue_from_shape_and_type(list(array.shape), array.dtype, "webgpu")
    if array.size:
        value.update_inplace(np.array(array, order="C", copy=None))
    return value


class _Fence:
    """`synchronize_outputs` does not wait. Reading anything back does, as the queue runs in order."""

    def __init__(self, session: Any) -> None:
        self._word = np.zeros(4, np.float32)
        self._sides = [_uploaded(session, self._word)], [onnx_runtime().OrtValue.ortvalue_from_numpy(self._word)]

    def wait(self) -> None:
        onnx_runtime().copy_tensors(*self._sides)


class BoundSession:
    """With its tensors in place, as a careful user would run it. Those named in `on_gpu` stay there."""

    def __init__(
        self, session: Any, feeds: Mapping[str, Data], outputs: Mapping[str, Data | None], on_gpu: Collection[str]
    ) -> None:
        self._session = session
        self._binding = session.io_binding()
        # A binding does not keep its tensors alive.
        self._held: list[Any] = []
        with _refusing():
            self._fence = _Fence(session) if session.get_providers() != [CPU] else None
            for name, array in feeds.items():
                self._binding.bind_ortvalue_input(name, self._value(array, name in on_gpu))
            for name, like in outputs.items():
                if like is None:
                    self._binding.bind_output(name, "cpu")
                else:
                    self._binding.bind_ortvalue_output(name, self._value(like, name in on_gpu))

    def _value(self, array: Data, on_gpu: bool) -> Any:
        own = np.array(array, order="C")
        value = _uploaded(self._session, own) if on_gpu else onnx_runtime().OrtValue.ortvalue_from_numpy(own)
        self._held += (value,) if on_gpu else (value, own)
        return value

    def run_us(self, batch: int) -> float:
        """For one run, in a row of them."""
        run, binding = self._session.run_with_iobinding, self._binding
        with _refusing():
            started = perf_counter()
            for _ in range(batch):
                run(binding)
            if self._fence:
                self._fence.wait()
            return (perf_counter() - started) * 1e6 / batch
