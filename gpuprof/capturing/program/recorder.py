"""Records a Python program's commands, from `start` to `stop`."""

from __future__ import annotations

import atexit
import os
import time
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from types import ModuleType
from typing import Any

from gpuprof.capturing.program import notes
from gpuprof.capturing.program.log import REALM, Log, now_us
from gpuprof.capturing.program.passes import Encoded, begin_split
from gpuprof.capturing.program.patching import Undo, patch, when_resolved
from gpuprof.capturing.spool import Spool

# Reading timestamps empties the queue, so it is done seldom. A crash loses the times of at most this long.
SETTLE_S = 0.25
# After a wait of the program's own the queue is empty anyway. They are then read, for up to this share of the time.
SETTLING_SHARE = 0.05
# Metal has only 32 query sets.
MOST_DUE = 16_384

_Original = Callable[..., Any]
_ENCODED = "_gpuprof_encoded"


class Recorder:
    running: Recorder | None = None

    def __init__(self, spool: Spool, config: Mapping[str, Any]) -> None:
        self.log = Log(spool, config)
        self._undo: list[Undo] = []
        self._settled_at = time.perf_counter()
        self._settling_s = 0.0

    def start(self) -> None:
        Recorder.running = self
        for api in notes.backends:
            self._hook(api)
        notes.on_backend.append(self._hook)

    def stop(self) -> None:
        if Recorder.running is self:
            try:
                self.settle()
            finally:
                self.unhook()
                self.log.spool.close()

    def unhook(self) -> None:
        Recorder.running = None
        notes.on_backend.remove(self._hook)
        atexit.unregister(self.stop)
        while self._undo:
            self._undo.pop()()

    def settle(self) -> None:
        """Read the timestamps that are due, and write all that is known."""
        log = self.log
        with log.working():
            log.write()
            started = time.perf_counter()
            for watched in log.devices.values():
                if watched.timer and watched.timer.due:
                    log.record("times", spans=watched.timer.read())
            self._settled_at = time.perf_counter()
            self._settling_s = self._settled_at - started
            log.hooks_s += self._settling_s
            log.record("spent", hooks_us=log.hooks_s * 1e6)
            log.write()

    def _hook(self, api: ModuleType) -> None:
        hooks: dict[Any, dict[str, _Original]] = {
            api.GPUDevice: {
                "create_buffer": self._create_buffer,
                "create_compute_pipeline": partial(self._create_pipeline, api),
                "create_compute_pipeline_async": partial(self._create_pipeline, api),
                "destroy": self._destroy,
            },
            api.GPUCommandEncoder: {
                "begin_compute_pass": partial(self._begin_compute_pass, api),
                "finish": self._finish,
                **{name: partial(self._follow, api, effect) for name, effect in _EFFECTS.items()},
            },
            api.GPUQueue: {
                "submit": partial(self._submit, api),
                "write_buffer": self._write_buffer,
                "write_texture": self._write_texture,
                "read_buffer": partial(self._read, api),
                "read_texture": partial(self._read, api),
                "on_submitted_work_done_async": partial(self._work_done, api),
            },
            api.GPUBuffer: {"map_async": partial(self._map, api)},
        }
        self._undo += [patch(owner, name, hook) for owner, named in hooks.items() for name, hook in named.items()]
        # After the library's own, so as to run before it stops polling.
        atexit.unregister(self.stop)
        atexit.register(self.stop)

    def _create_buffer(self, _: Any, create: _Original, **given: Any) -> Any:
        buffer = create(**given)
        self.log.record(
            "buffer", at_us=now_us(), label=self.log.text(buffer.label), size=buffer.size, usage=buffer.usage
        )
        return buffer

    def _create_pipeline(self, api: ModuleType, device: Any, create: _Original, **given: Any) -> Any:
        at_us = now_us()
        made = create(**given)
        self.log.pipeline(self.log.watched(api, device), notes.describe_pipeline(given), at_us)
        return made

    def _destroy(self, _: Any, destroy: _Original) -> None:
        self.settle()
        destroy()

    def _encoded(self, api: ModuleType, encoder: Any) -> Encoded:
        encoded: Encoded | None = getattr(encoder, _ENCODED, None)
        if not encoded or encoded.log is not self.log:
            encoded = Encoded(self.log, self.log.watched(api, encoder._device))
            setattr(encoder, _ENCODED, encoded)
        return encoded

    def _begin_compute_pass(self, api: ModuleType, encoder: Any, _: _Original, **given: Any) -> Any:
        return begin_split(encoder, self._encoded(api, encoder), **given)

    def _follow(
        self, api: ModuleType, effect: _Original, encoder: Any, call: _Original, *args: Any, **more: Any
    ) -> Any:
        result = call(*args, **more)
        effect(self._encoded(api, encoder), *args, **more)
        return result

    def _finish(self, encoder: Any, finish: _Original, **given: Any) -> Any:
        buffer = finish(**given)
        setattr(buffer, _ENCODED, getattr(encoder, _ENCODED, None))
        return buffer

    def _submit(self, api: ModuleType, queue: Any, submit: _Original, command_buffers: Iterable[Any]) -> None:
        log = self.log
        buffers = list(command_buffers)
        at_us = now_us()
        submit(buffers)
        found = (vars(buffer).pop(_ENCODED, None) for buffer in buffers)
        encoded: list[Encoded] = [each for each in found if each and each.log is log]
        with log.working():
            started = time.perf_counter()
            owner = log.watched(api, queue._device)
            commands = [command for each in encoded for command in each.commands]
            passes = sum(each.passes for each in encoded)
            hooks_us = round(log.hooks_s * 1e6, 1)
            log.record("submit", at_us=at_us, device=owner.id, commands=commands, passes=passes, hooks_us=hooks_us)
            log.write()
            if owner.timer:
                owner.timer.due += [stamp for each in encoded for stamp in each.stamps]
            snapshots = [snapshot for each in encoded for snapshot in each.snapshots]
            for snapshot in snapshots:
                log.spool.add_snapshot(REALM, *snapshot.read())
                log.snapshots.finish(snapshot)
            for shape in {command["shape"] for command in commands if "shape" in command}:
                log.snapshots.doubt(shape)
            log.hooks_s = time.perf_counter() - started
            if snapshots or started - self._settled_at > SETTLE_S or (owner.timer and len(owner.timer.due) > MOST_DUE):
                self.settle()

    def _write_buffer(
        self,
        _: Any,
        write: _Original,
        buffer: Any,
        buffer_offset: int,
        data: Any,
        data_offset: int = 0,
        size: Any = None,
    ) -> None:
        write(buffer, buffer_offset, data, data_offset, size)
        self.log.record("write", at_us=now_us(), size=int(size or memoryview(data).nbytes - data_offset))

    def _write_texture(
        self, _: Any, write: _Original, destination: Any, data: Any, data_layout: Any, size: Any
    ) -> None:
        write(destination, data, data_layout, size)
        self.log.record("write", at_us=now_us(), size=memoryview(data).nbytes)

    def _read(self, api: ModuleType, queue: Any, read: _Original, *args: Any, **more: Any) -> Any:
        at_us = now_us()
        data = read(*args, **more)
        buffer = args[0] if args else more.get("buffer")
        self._waited(api, queue._device, at_us, data.nbytes, buffer)
        return data

    def _work_done(self, api: ModuleType, queue: Any, ask: _Original) -> Any:
        at_us = now_us()
        return when_resolved(ask(), lambda _: self._waited(api, queue._device, at_us, 0))

    def _map(self, api: ModuleType, buffer: Any, ask: _Original, mode: Any, offset: int = 0, size: Any = None) -> Any:
        at_us = now_us()
        promise = ask(mode, offset, size)
        if not buffer.usage & notes.MAP_READ:
            return promise
        size_bytes = int(size or buffer.size - (offset or 0))
        return when_resolved(promise, lambda _: self._waited(api, buffer._device, at_us, size_bytes, buffer))

    def _waited(self, api: ModuleType, device: Any, at_us: float, size: int, buffer: Any = None) -> None:
        if Recorder.running is not self:
            return
        owner = self.log.watched(api, device).id
        self.log.record("wait", at_us=at_us, until_us=now_us(), device=owner, size=size, buffer=notes.noted(buffer, 0))
        if self._settling_s < SETTLING_SHARE * (time.perf_counter() - self._settled_at):
            self.settle()
        self.log.write()


def _clear(encoded: Encoded, buffer: Any, offset: int = 0, size: int | None = None) -> None:
    target = notes.describe_buffer(buffer, offset, size)
    encoded.commands.append(
        {"type": "copy", "target": target.resource, "target_offset": target.offset, "size": target.size}
    )


def _copy(
    encoded: Encoded,
    source: Any,
    source_offset: int,
    destination: Any,
    destination_offset: int,
    size: int | None = None,
) -> None:
    _clear(encoded, destination, destination_offset, size or source.size - source_offset)
    to_host = bool(destination.usage & notes.MAP_READ)
    encoded.commands[-1] |= {"source": notes.noted(source, 0), "source_offset": int(source_offset), "to_host": to_host}


def _copy_texture(encoded: Encoded, *_: Any, **__: Any) -> None:
    encoded.commands.append({"type": "texturecopy"})


def _render(encoded: Encoded, label: str = "", **_: Any) -> None:
    encoded.commands.append({"type": "render", "label": encoded.log.text(label)})


def _push(encoded: Encoded, group_label: str) -> None:
    encoded.scopes.append(group_label)


def _pop(encoded: Encoded) -> None:
    del encoded.scopes[-1:]


# For an encoder's other methods: what to note, given the same arguments.
_EFFECTS: dict[str, Callable[..., None]] = {
    "clear_buffer": _clear,
    "copy_buffer_to_buffer": _copy,
    "copy_buffer_to_texture": _copy_texture,
    "copy_texture_to_buffer": _copy_texture,
    "copy_texture_to_texture": _copy_texture,
    "begin_render_pass": _render,
    "push_debug_group": _push,
    "pop_debug_group": _pop,
}


def _leave_child_alone() -> None:
    if Recorder.running:
        Recorder.running.unhook()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_child_alone)
