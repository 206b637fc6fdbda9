"""What a trace says of one lane's stray index or undefined result."""

from __future__ import annotations

import numpy as np

from gpuprof.report.value_text import spell
from gpuprof.simulator.observer import Oddity, Stray, Undefined
from gpuprof.simulator.observers.trace_values import at_row, written
from gpuprof.wgsl.semantics.layout import Data
from gpuprof.wgsl.syntax import tree

_ENDINGS = {
    Oddity.DOMAIN: "is outside its domain",
    Oddity.OVERFLOW: "overflows",
    Oddity.INTEGER_DIVISION: "divides an integer by zero",
    Oddity.NAN: "makes a NaN",
    Oddity.INACTIVE_LANE: "reads from an invocation that is not active",
}


def is_set(mask: Data, row: int) -> bool:
    return bool(at_row(mask, row).any())


def stray_name(module: tree.Module, stray: Stray, row: int) -> str:
    indices = ", ".join(map(str, at_row(stray.indices, row).ravel().tolist()))
    base = written(module, stray.base)
    return f"{base} at ({indices})" if stray.indices.ndim > 1 else f"{base}[{indices}]"


def stray_mark(module: tree.Module, stray: Stray, row: int, writes: bool) -> str:
    size = " x ".join(f"{bound:,}" for bound in stray.bounds)
    outcome = "drops the write" if writes else "reads zero"
    where = f"{stray_name(module, stray, row)} is outside {written(module, stray.base)}, whose size is {size}"
    return f"out-of-bounds: {where}; the simulator {outcome}"


def undefined_text(event: Undefined, row: int) -> str:
    """Such as `sqrt(-1.0) is outside its domain`."""
    arguments = [spell(at_row(each, row)[0]) if isinstance(each, np.ndarray) else "..." for each in event.arguments]
    is_operator = not event.operation[0].isalpha()
    if is_operator and len(arguments) == 2:
        call = f" {event.operation} ".join(arguments)
    else:
        call = f"{event.operation}({', '.join(arguments)})"
    return f"{call} {oddity_text(event.oddity)}"


def oddity_text(oddity: Oddity) -> str:
    return _ENDINGS.get(oddity, "is undefined")
