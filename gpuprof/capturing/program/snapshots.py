"""Copies all that a dispatch can see, before and after a trial run of it, and then puts back what the trial wrote."""

from __future__ import annotations

import base64
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from gpuprof.capturing.program.notes import COPY_DST, COPY_SRC, Bound
from gpuprof.capturing.spool import Bytes

_ROW_ALIGNMENT = 256


@dataclass
class _Claim:
    seen: int = 0
    tries: int = 0
    # The one that is under way, or was good.
    snapshot: Snapshot | None = None
    has_waited: bool = False


class Snapshots:
    """Chooses the dispatches to snapshot: the first of each shape, a few spares, and those in a range."""

    def __init__(self, config: Mapping[str, Any], refuse: Callable[[int, str], None]) -> None:
        self._config = config
        self._refuse = refuse
        self._claims: dict[int, _Claim] = {}
        self._taken = 0
        self._held_bytes = 0
        self._spares = 0
        self._spare_room_bytes = config["spareBytes"]

    def claim(self, device: Any, number: int, shape: int, bound: Callable[[], Sequence[Bound]]) -> Snapshot | None:
        config = self._config
        claim = self._claims.setdefault(shape, _Claim())
        in_range = any(first <= number <= last for first, last in config["ranges"])
        is_wanted = in_range or not (claim.snapshot or claim.tries >= config["tries"])
        claim.seen += 1
        if not is_wanted and claim.seen not in config["spares"]:
            return None
        snapshot = Snapshot(device, number, shape, bound(), config["texelBytes"])
        obstacle = snapshot.obstacle(config["maxBytes"])
        if not is_wanted:
            return None if obstacle else self._spare(snapshot)
        if not (obstacle or in_range) and self._taken >= config["maxSnapshots"]:
            obstacle = "too-many"
        if obstacle:
            claim.tries = config["tries"]
            self._refuse(number, obstacle)
            return None
        if self._held_bytes + snapshot.size_bytes > config["spoolBytes"]:
            # A later dispatch may find room.
            if in_range or not claim.has_waited:
                self._refuse(number, "too-large")
            claim.has_waited = True
            return None
        claim.tries += 1
        claim.snapshot = snapshot
        self._taken += 1
        self._held_bytes += snapshot.size_bytes
        return snapshot

    def _spare(self, snapshot: Snapshot) -> Snapshot | None:
        room_bytes = min(self._config["largestSpareBytes"], self._spare_room_bytes)
        if snapshot.size_bytes > room_bytes or self._spares >= self._config["maxSnapshots"]:
            return None
        self._spares += 1
        self._spare_room_bytes -= snapshot.size_bytes
        self._held_bytes += snapshot.size_bytes
        return snapshot

    def finish(self, snapshot: Snapshot) -> None:
        """A warm-up often changes nothing, and the next dispatch may show more."""
        self._held_bytes -= snapshot.size_bytes
        claim = self._claims[snapshot.shape]
        if claim.snapshot is snapshot and not snapshot.has_changed:
            claim.snapshot = None

    def doubt(self, shape: int) -> None:
        """The snapshot may lie in a command buffer that the program has dropped."""
        claim = self._claims.get(shape)
        if claim and claim.snapshot and not claim.snapshot.has_changed:
            claim.snapshot = None


class Snapshot:
    def __init__(
        self, device: Any, number: int, shape: int, parts: Sequence[Bound], texel_bytes: Mapping[str, int]
    ) -> None:
        self.device = device
        self.number = number
        self.shape = shape
        self.has_changed = False
        self._texel_bytes = texel_bytes
        self._parts = [self._checked(part) for part in parts]
        self._copied = [index for index, part in enumerate(self._parts) if not (part.obstacle or part.sampler)]
        self._sizes = {index: self._padded_bytes(self._parts[index]) for index in self._copied}
        self.size_bytes = sum(self._sizes.values())
        self._before: dict[int, Any] = {}
        self._after: dict[int, Any] = {}
        self._immediates = b""

    def _checked(self, part: Bound) -> Bound:
        is_known = not part.texels or part.holder.format in self._texel_bytes
        return part if is_known or part.obstacle else replace(part, obstacle="format")

    def obstacle(self, max_bytes: int) -> str | None:
        """What a trial might write and nothing could put back, or else too much data."""
        if found := next((part.obstacle for part in self._parts if part.obstacle and part.writable), None):
            return found
        largest = max(self._sizes.values(), default=0)
        return "too-large" if self.size_bytes > max_bytes or largest > self.device.limits["max-buffer-size"] else None

    def take(self, encoder: Any, run: Callable[[], None], immediates: bytes) -> None:
        writable = [index for index in self._copied if self._parts[index].writable]
        self._immediates = immediates
        self._before = {index: self._save(encoder, index) for index in self._copied}
        run()
        self._after = {index: self._save(encoder, index) for index in writable}
        for index in writable:
            part = self._parts[index]
            if part.texels:
                texture, buffer, extent = self._sides(part, self._before[index])
                encoder.copy_buffer_to_texture(buffer, texture, extent)
            else:
                encoder.copy_buffer_to_buffer(self._before[index], 0, part.holder, part.offset, self._words(part))

    def _save(self, encoder: Any, index: int) -> Any:
        part = self._parts[index]
        store = self.device.create_buffer(size=self._sizes[index], usage=COPY_SRC | COPY_DST)
        if part.texels:
            encoder.copy_texture_to_buffer(*self._sides(part, store))
        else:
            encoder.copy_buffer_to_buffer(part.holder, part.offset, store, 0, self._words(part))
        return store

    def _row_bytes(self, part: Bound) -> int:
        assert part.texels
        return -(-part.texels[1] * self._texel_bytes[part.holder.format] // _ROW_ALIGNMENT) * _ROW_ALIGNMENT

    def _padded_bytes(self, part: Bound) -> int:
        return self._row_bytes(part) * part.texels[2] * part.texels[3] if part.texels else -(-part.size // 4) * 4

    def _words(self, part: Bound) -> int:
        """In bytes. A uniform of f16s may end in half a word, which no copy can take."""
        return min(self._padded_bytes(part), int(part.holder.size - part.offset) // 4 * 4)

    def _sides(self, part: Bound, buffer: Any) -> tuple[dict[str, Any], dict[str, Any], tuple[int, ...]]:
        assert part.texels
        texture = {"texture": part.holder, "mip_level": part.level, "origin": (0, 0, part.layer)}
        rows = {"buffer": buffer, "bytes_per_row": self._row_bytes(part), "rows_per_image": part.texels[2]}
        return texture, rows, part.texels[1:]

    def read(self) -> tuple[dict[str, Any], list[Bytes]]:
        """Once it has been submitted: its event, and the pieces of data that this refers to."""
        pieces: list[Bytes] = []
        parts = []
        for index, part in enumerate(self._parts):
            facts = {"group": part.group, "binding": part.binding, "sampler": part.sampler, "obstacle": part.obstacle}
            if index in self._before:
                facts |= self._place(part)
                facts["before"] = facts["after"] = len(pieces)
                pieces.append(self._fetch(self._before.pop(index)))
                if index in self._after and (left := self._fetch(self._after.pop(index))) != pieces[-1]:
                    facts["after"] = len(pieces)
                    pieces.append(left)
                    self.has_changed = True
            parts.append(facts)
        copied = sum(size * (3 if self._parts[index].writable else 1) for index, size in self._sizes.items())
        self._parts = []
        immediates = base64.b64encode(self._immediates).decode()
        event = {"type": "snapshot", "number": self.number, "parts": parts}
        return event | {"immediates": immediates, "copied_bytes": copied}, pieces

    def _place(self, part: Bound) -> dict[str, Any]:
        if not part.texels:
            return {"resource": part.resource, "offset": part.offset, "size": part.size}
        texels = dict(zip(("format", "width", "height", "layers"), part.texels, strict=True))
        texels["row_bytes"] = self._row_bytes(part)
        return {"resource": part.resource, "offset": part.level * 2**16 + part.layer, "texels": texels}

    def _fetch(self, store: Any) -> bytearray:
        """Not as the view that the library gives, which compares a byte at a time."""
        data: bytearray = self.device.queue.read_buffer(store).obj
        store.destroy()
        return data
