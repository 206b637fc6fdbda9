"""Results that WGSL leaves undefined: outside a function's domain, past a type's range, or divided by zero."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np

from gpuprof.errors import Location
from gpuprof.report.faults import Fault, FaultCode, Invocation
from gpuprof.simulator.lanes import Launch
from gpuprof.simulator.observer import Observer, Oddity, Undefined
from gpuprof.simulator.observers.wording import circumstances, who
from gpuprof.simulator.values import in_any_part, spread
from gpuprof.wgsl.semantics.layout import Data

_OF_DOMAINS = {
    "pow": "pow has no value for a negative base, or for pow(0, 0); multiply it out, or use abs(x) or max(x, 0.0)",
    "/": "test the divisor first, or add a small number to it",
    "%": "test the divisor first",
    "sqrt": "take max(x, 0.0) first",
    "normalize": "test the length first",
    "smoothstep": "keep its edges apart",
    "atan2": "test for the origin first",
    "ldexp": "take the exponent in two steps, each within the type's range",
    "clamp": "keep its low bound at or below its high one",
    "acos": "clamp the argument to -1 and 1",
    "asin": "clamp the argument to -1 and 1",
    **dict.fromkeys(("log", "log2", "inverseSqrt"), "keep the argument above zero, as with max(x, 1e-30)"),
}
_OF_OVERFLOWS = dict.fromkeys(("exp", "exp2", "sinh", "cosh"), "subtract the largest argument first, or clamp it")


@dataclass
class Odd:
    """All that is undefined in one way at one place. Its first time is the example."""

    location: Location
    oddity: Oddity
    operation: str
    launch: Launch
    invocation: Invocation
    # With its arguments' values.
    spelled: str
    count: int = 0

    def fault(self, output: str) -> Fault:
        """`output` is an element that it spoils, if one is known."""
        problems = {
            Oddity.DOMAIN: "which is undefined",
            Oddity.OVERFLOW: "which overflows",
            Oddity.INTEGER_DIVISION: "which divides by zero",
            Oddity.INACTIVE_LANE: "which reads an invocation that is not active, or not in its subgroup",
        }
        message = (
            f"{who(self.invocation, self.launch)} computes {self.spelled}, {problems[self.oddity]} "
            f"{circumstances(self.invocation, self.launch, self.count)}"
        )
        if output:
            # The example is the first, and need not be one that matters.
            which = "the result" if self.count == 1 else "at least one such result"
            message += f"; {which} reaches {output}, whose expected value is finite"
        severity: Literal["error", "warning"] = "error" if output else "warning"
        code = FaultCode.UNDEFINED_RESULT
        return Fault(code, severity, self.location, message, self._remedy(), "", (), self.invocation, self.count)

    def _remedy(self) -> str:
        if self.oddity is Oddity.OVERFLOW:
            return _OF_OVERFLOWS.get(self.operation, "scale the values down, clamp them, or use a wider type")
        if self.oddity is Oddity.INTEGER_DIVISION:
            return "WGSL gives what dividing by 1 would, so test the divisor first"
        if self.oddity is Oddity.INACTIVE_LANE:
            return "call it from every invocation of the subgroup, and use the result only where its source exists"
        return _OF_DOMAINS.get(self.operation, "keep the argument within the function's domain")


class Undefineds(Observer):
    def __init__(self) -> None:
        # In the order of their first times.
        self.found: dict[tuple[Location, Oddity], Odd] = {}

    def undefined(self, event: Undefined) -> None:
        lanes = event.lanes
        launch = lanes.batch.launch
        rows = np.flatnonzero(spread(in_any_part(event.mask), lanes.count))
        key = launch.locate(event.node), event.oddity
        if key not in self.found:
            self.found[key] = Odd(*key, event.operation, launch, lanes.invocation(rows[0]), _spelled(event, rows[0]))
        self.found[key].count += rows.size


def _spelled(event: Undefined, row: int) -> str:
    arguments = [_number(spread(argument, event.lanes.count)[row]) for argument in event.arguments]
    if event.operation[0].isalpha():
        return f"{event.operation}({', '.join(arguments)})"
    return f" {event.operation} ".join(arguments) if len(arguments) > 1 else event.operation + arguments[0]


def _number(value: Data) -> str:
    if value.ndim:
        return f"({', '.join(map(_number, value))})" if value.size <= 16 else "…"
    return f"{value:.6g}" if value.dtype.kind == "f" else str(value)
