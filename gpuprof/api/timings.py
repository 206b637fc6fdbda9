"""A result's times, in the parts that are plotted: its estimates, and the spans of each of its stages."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

from gpuprof.report.records import Estimate, Result, Span

__all__ = ["Estimate", "StageSpans", "spans_by_stage"]


@dataclass(frozen=True)
class StageSpans:
    name: str
    spans: tuple[Span, ...]

    @property
    def total_us(self) -> float:
        return sum(span.duration_us for span in self.spans)


def spans_by_stage(result: Result) -> list[StageSpans]:
    """In the order of a step. Stages that share an entry point stay apart, and are told by their positions."""
    spans = result.timeline.gpu if result.timeline else ()
    period = _commands_in_a_step(result)
    if not period or any(span.name != spans[index % period].name for index, span in enumerate(spans)):
        # The report does not say what a step is made of, so names are all that there is to go by.
        names = dict.fromkeys(span.name for span in spans)
        return [StageSpans(name, tuple(span for span in spans if span.name == name)) for name in names]
    uses = Counter(span.name for span in spans[:period])
    return [
        StageSpans(span.name if uses[span.name] == 1 else f"{span.name} (stage {place + 1})", spans[place::period])
        for place, span in enumerate(spans[:period])
    ]


def _commands_in_a_step(result: Result) -> int:
    work = result.work
    return work.commands * len(work.stages) // work.dispatches if work.dispatches else 0
