"""What a kernel's speedup over ONNX Runtime would mean for the model that it was cut from."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from gpuprof.report.records import ONNX_CPU, ONNX_VARIANT, Finding, ModelPart, Result
from gpuprof.report.text import format_ratio, format_time


def whole_model(results: Sequence[Result]) -> Iterator[tuple[int, Finding]]:
    """For results of one problem: the position of each that has such a finding, and that."""
    rival = next((result for result in results if result.variant == ONNX_VARIANT and result.wall_us), None)
    for index, result in enumerate(results):
        is_timed = result.variant != ONNX_VARIANT and result.check.outputs_right and result.wall_us
        if is_timed and result.part_of and (finding := _finding(result, result.part_of, rival)):
            yield index, finding


def _finding(result: Result, part: ModelPart, rival: Result | None) -> Finding | None:
    assert result.wall_us
    # The rival's time has a run's own cost in it, which these nodes do not pay within the model.
    times = [part.part_us] if part.adapter == result.adapter.name and part.part_us else []
    # A time on one provider says nothing of a share on the other.
    if rival and rival.wall_us and (rival.adapter.name == ONNX_CPU) == (not part.adapter):
        times.append(rival.wall_us.median)
    if not times or not part.share:
        return None
    theirs_us, ours_us = min(times), result.wall_us.median
    on_cpu = "" if part.adapter else " on the CPU"
    evidence = (
        f"It takes {format_time(ours_us)}, and ONNX Runtime{on_cpu} {format_time(theirs_us)} for the nodes that were "
        f"{part.share:.1%} of {part.name}. In their place, {_effect(part, 1, ours_us / theirs_us)}."
    )
    if part.places > 1:
        evidence += (
            f" In all {part.places:,} places that do this work, {_effect(part, part.places, ours_us / theirs_us)}."
        )
    remedy = "That is an estimate, from the model's profile. Profile it again on another machine, or at other sizes."
    return Finding("whole-model", evidence, remedy)


def _effect(part: ModelPart, places: int, ratio: float) -> str:
    share = min(1.0, part.share * places)
    scale = 1 - share + share * ratio
    change = f"{format_ratio(1 / scale)}× faster" if scale <= 1 else f"{format_ratio(scale)}× slower"
    return f"the whole would go from {format_time(part.wall_us)} to {format_time(part.wall_us * scale)} ({change})"
