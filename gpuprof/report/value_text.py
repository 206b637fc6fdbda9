"""WGSL's values as text."""

from __future__ import annotations

from typing import Any

import numpy as np

# Of the scalars of one value: a 4x4 matrix is shown whole.
MOST_SHOWN = 16
# From here numpy gives an f16 an exponent, though its exact value is no longer.
F16_EXPONENT_FROM = 1000


def spell(value: Any, most: int = MOST_SHOWN) -> str:
    """A dense array, record or scalar. A float has the fewest digits that read back as the same value of its type."""
    return _Speller(most).spell(value)


class _Speller:
    def __init__(self, most: int) -> None:
        self.left = most

    def spell(self, value: Any) -> str:
        if value.ndim:
            return f"({self._parts([''] * min(len(value), self.left + 1), value)})"
        if names := value.dtype.names:
            return f"{{{self._parts([f'{name}: ' for name in names], [value[name] for name in names])}}}"
        self.left -= 1
        scalar = value[()] if isinstance(value, np.ndarray) else value
        if value.dtype == np.float16 and abs(scalar) >= F16_EXPONENT_FROM:
            scalar = np.float32(scalar)
        return str(scalar).lower() if value.dtype.kind == "b" else str(scalar)

    def _parts(self, labels: list[str], parts: Any) -> str:
        texts = []
        for position, label in enumerate(labels):
            if self.left <= 0:
                texts.append(f"... {len(parts) - position:,} more")
                break
            texts.append(label + self.spell(parts[position]))
        return ", ".join(texts)


def spell_id(id_: tuple[int, int, int]) -> str:
    """As `--invocation` takes it."""
    return ",".join(map(str, id_)).removesuffix(",0").removesuffix(",0")


def spell_element(name: str, index: tuple[int, ...]) -> str:
    """As `--element` takes it. `name` is that of an output, or of a field of one, as checks and views give it."""
    return f"{name}[{', '.join(map(str, index))}]" if index else name
