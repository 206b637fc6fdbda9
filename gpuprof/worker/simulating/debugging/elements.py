"""From an element's text to its bytes. It is indexed as the dense array that checks and references see."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from gpuprof.errors import Error, did_you_mean
from gpuprof.kernel.binding import BoundBuffer
from gpuprof.report.value_text import spell_element
from gpuprof.wgsl.semantics.layout import Data, Layout, field, field_paths

# The most components of a vector, and channels of a texel.
VECTOR = 4

_INDICES = r"\[ *\d{1,18}(?: *, *\d{1,18})* *,? *\]"
_FORM = re.compile(rf"[^.\[\]]+(?:\.\w+|{_INDICES})*")
_COMPONENTS = "xyzwrgba"


@dataclass(frozen=True)
class Element:
    """A scalar, a vector, a texel or a record."""

    buffer: str
    path: tuple[str, ...]
    index: tuple[int, ...]
    layout: Layout

    @property
    def text(self) -> str:
        return spell_element(".".join((self.buffer, *self.path)), self.index)

    @property
    def span(self) -> range:
        """Of its bytes."""
        parts = [(offsets, dtype.itemsize) for _, offsets, dtype in self._fields()]
        return range(min(int(offsets.min()) for offsets, _ in parts), max(int(o.max()) + size for o, size in parts))

    def _fields(self) -> list[tuple[tuple[str, ...], Data, np.dtype[np.generic]]]:
        """For each field of plain numbers within it: its further path, the offset of each scalar, and their type."""
        found = []
        for leaf in self.layout.views():
            if leaf.path[: len(self.path)] == self.path:
                shape = field(_blank(self.layout), leaf.path).shape
                rest = shape[len(self.index) :]
                first = int(np.ravel_multi_index((*self.index, *[0] * len(rest)), shape)) if shape else 0
                flat = first + np.arange(math.prod(rest))
                axes = np.unravel_index(flat, leaf.shape) if leaf.shape else ()
                offsets = leaf.offset + sum(map(np.multiply, axes, leaf.strides), 0 * flat)
                found.append((leaf.path[len(self.path) :], offsets.reshape(rest), np.dtype(leaf.dtype)))
        return found

    def read(self, data: Data) -> Data:
        """From the bytes of its span."""
        whole = field(_blank(self.layout), self.path)
        value = np.zeros(whole.shape[len(self.index) :], whole.dtype)
        start = self.span.start
        for path, offsets, dtype in self._fields():
            scalars = data[(offsets - start)[..., None] + np.arange(dtype.itemsize)]
            field(value, path)[...] = scalars.view(dtype)[..., 0]
        return value


def _blank(layout: Layout) -> Data:
    return np.broadcast_to(np.zeros((), layout.dtype), layout.shape)


def find_element(text: str, buffers: Mapping[str, BoundBuffer]) -> Element:
    """Fields and indices may come in any order, so `p[3].mass` is `p.mass[3]`."""
    text = text.strip()
    if not _FORM.fullmatch(text):
        raise Error(f'an element is written as y[7], y[2, 3] or y[7].field, with indices from 0, and not as "{text}"')
    name = re.split(r"[.\[]", text)[0]
    on_device = [name for name, buffer in buffers.items() if buffer.on_device]
    if name not in on_device:
        raise Error(f'no buffer "{name}"{did_you_mean(name, on_device)}')
    layout = buffers[name].layout
    path: tuple[str, ...] = ()
    index: list[int] = []
    for member, numbers in re.findall(r"\.(\w+)|\[(.*?)\]", text[len(name) :]):
        names = field(_blank(layout), path).dtype.names or ()
        if numbers:
            index += map(int, re.findall(r"\d+", numbers))
        elif member in names:
            path += (member,)
        elif not names and len(member) == 1 and member in _COMPONENTS and _has_vectors(layout, path):
            index.append(_COMPONENTS.index(member) % VECTOR)
        else:
            hint = did_you_mean(member, names) or "; it is an array of numbers, so give only indices"
            raise Error(f'"{".".join((name, *path))}" has no field "{member}"{hint}')
    return Element(name, path, _checked(".".join((name, *path)), tuple(index), layout, path), layout)


def _has_vectors(layout: Layout, path: tuple[str, ...]) -> bool:
    part = field(_blank(layout), path)
    return not part.dtype.names and part.ndim > 0 and part.shape[-1] <= VECTOR


def _checked(label: str, index: tuple[int, ...], layout: Layout, path: tuple[str, ...]) -> tuple[int, ...]:
    """One index into an array of several axes counts along all of it, as the shader's does."""
    part = field(_blank(layout), path)
    shape = part.shape
    asked = spell_element(label, index)
    if part.dtype.names and not shape:
        fields = [".".join((label, *each)) for each in field_paths(part.dtype)]
        raise Error(f"{label} is a struct; name one of its fields: {', '.join(fields[:20])}")
    fewest = len(shape) - 1 if _has_vectors(layout, path) else len(shape)
    if len(index) == 1 < fewest:
        if index[0] >= part.size:
            raise Error(f"there is no {asked}, as its shape is {list(shape)}, which holds {part.size:,}")
        return tuple(map(int, np.unravel_index(index[0], shape)))
    if not fewest <= len(index) <= len(shape):
        example = spell_element(label, (0,) * len(shape))
        raise Error(f"{asked} is not one element, as its shape is {list(shape)}; write it as {example}")
    if any(number >= length for number, length in zip(index, shape, strict=False)):
        raise Error(f"there is no {asked}, as its shape is {list(shape)}")
    return index
