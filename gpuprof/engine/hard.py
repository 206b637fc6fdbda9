"""`--hard`: the same case again, on inputs and sizes that break real kernels."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from gpuprof.engine.session import Session, Slot
from gpuprof.kernel.arrays import PATTERN_MEANINGS
from gpuprof.kernel.model import Buffer, DataFile, Literal
from gpuprof.plan.case import Case
from gpuprof.plan.command import case_command
from gpuprof.report.records import Result, Status

# A prime, so that no vector width or tile divides it.
ODD_SIZE = 37


@dataclass(frozen=True)
class _Probe:
    meaning: str
    pattern: str | None = None
    params: Mapping[str, int] = field(default_factory=dict)


def check_hard(session: Session, slot: Slot, takes_patterns: bool) -> None:
    if not slot.result.check.passed or slot.case.configuration.is_onnx:
        return
    passed = skipped = 0
    for probe in _probes(slot.case, slot.result, takes_patterns):
        case = slot.case.with_params(probe.params)
        settings = replace(session.settings, pattern=probe.pattern)
        check = session.prepare(session.new_slot(case, settings=settings), keep=False).result.check
        if check.status is Status.FAIL or check.device_failed:
            command = case_command(case, replace(settings, hard=False))
            session.update(
                slot, check=replace(check, message=f"{probe.meaning}: {check.message}. Reproduce with: {command}")
            )
            return
        # The rest break a `require`, or are sizes for which the manifest or the reference makes no sense.
        passed, skipped = passed + check.passed, skipped + (not check.passed)
    note = f"{passed} hard checks passed" + f", {skipped} did not apply" * bool(skipped)
    session.update(slot, notes=(*slot.result.notes, note if passed else "no hard check applies: the data is fixed"))


def _is_fixed(buffer: Buffer) -> bool:
    return isinstance(buffer.init, DataFile) or (
        isinstance(buffer.init, Literal) and isinstance(buffer.init.value, list | dict)
    )


def _probes(case: Case, result: Result, takes_patterns: bool) -> Iterator[_Probe]:
    configuration = case.configuration
    buffers = configuration.variant.buffers.values()
    if any(buffer.expected for buffer in buffers):
        return
    if takes_patterns:
        yield from (_Probe(f"with inputs {meaning} ({name})", name) for name, meaning in PATTERN_MEANINGS.items())

    def names(buffer: Buffer) -> set[str]:
        return {name for axis in buffer.shape or () for name in axis.names}

    pinned = {name for b in buffers if _is_fixed(b) or b.name in configuration.inputs for name in names(b)}
    sizes = (
        {name for buffer in buffers for name in names(buffer)}
        - pinned
        - {*configuration.variant.params, *configuration.variant.tune}
    )
    widths = {stage.workgroup_size for stage in result.work.stages}
    values = sorted({1, ODD_SIZE, *(width + side for width in widths for side in (-1, 1))} - {0})
    for name, current in configuration.params.items():
        if name in sizes and type(current) is int:
            yield from (_Probe(f"with {name}={value}", None, {name: value}) for value in values if value != current)
