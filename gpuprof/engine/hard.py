"""`--hard`: the same case again, on inputs and sizes that break real kernels."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from gpuprof.engine.events import Updated
from gpuprof.engine.session import Contender, Session
from gpuprof.kernel.generated import PATTERNS, RANDOM_INTEGERS
from gpuprof.kernel.model import Buffer, DataFile, Literal
from gpuprof.plan.case import Case
from gpuprof.plan.command import case_command
from gpuprof.report.faults import FaultCode, Probe
from gpuprof.report.records import Check, HardCheck, Result, Status
from gpuprof.worker.service import Prepared

# A prime, so that no vector width or tile divides it.
ODD_SIZE = 37
# Of the sanitizer's time for a case, for each pattern and size.
PROBE_SHARE = 0.25


def suggest_hard(session: Session, contender: Contender, prepared: Prepared) -> None:
    """A pass on small integers says nothing of their upper bits."""
    pattern = PATTERNS.get(session.settings.pattern or "")
    if contender.result.check.passed and prepared.small_integer_inputs and not (pattern and pattern.kinds != "f"):
        names = ", ".join(prepared.small_integer_inputs)
        note = (
            f"the integers of {names} were only 0 to {RANDOM_INTEGERS - 1}, so most of their bits were never set: "
            'try --hard, init = "bits" or a `range`'
        )
        _note(session, contender, note)


def check_hard(session: Session, contender: Contender, prepared: Prepared) -> None:
    if not contender.result.check.runnable or contender.result.check.only_faulty:
        return
    if why_not := _why_none_apply(contender):
        _note(session, contender, f"no hard check applies, as {why_not}")
        return
    done: list[HardCheck] = []
    for probe in [*_pattern_probes(prepared), *_size_probes(contender.case, contender.result)]:
        done.append(_try(session, contender, probe, prepared) if isinstance(probe, Probe) else probe)
        if not contender.result.check.passed:
            break
    contender.result = replace(contender.result, hard_checks=tuple(done))
    _note(session, contender, _summary(done, contender.case, prepared) if contender.result.check.passed else "")


def _note(session: Session, contender: Contender, note: str) -> None:
    contender.check_notes = (note,) if note else ()
    session.update(contender, notes=(*contender.result.notes, *contender.check_notes))


def _why_none_apply(contender: Contender) -> str:
    configuration = contender.case.configuration
    if configuration.is_onnx:
        return "ONNX Runtime is only a rival"
    if not contender.result.check.passed:
        return "there is nothing to check against"
    if stated := [buffer.name for buffer in configuration.variant.buffers.values() if buffer.expected]:
        return f"`expected` fixes {', '.join(stated)} for these inputs alone"
    return ""


def _try(session: Session, contender: Contender, probe: Probe, prepared: Prepared) -> HardCheck:
    """A failure becomes the case's result."""
    case = contender.case.with_params(probe.params)
    settings = replace(session.settings, pattern=probe.pattern)
    probed = session.prepare(
        session.new_contender(case, settings=settings),
        keep=False,
        with_views=session.with_views,
        sanitizing=session.sanitizing(case, PROBE_SHARE),
    )
    check = probed.result.check
    _take_faults(contender, probe, probed.result)
    warned = {diagnostic.location for diagnostic in contender.result.diagnostics}
    if changed := [warning for warning in probed.changed_inputs if warning.location not in warned]:
        warnings = [replace(warning, message=f"with {probe}, {warning.message}") for warning in changed]
        contender.result = replace(contender.result, diagnostics=(*contender.result.diagnostics, *warnings))
    if check.status is Status.FAIL or check.device_failed:
        command = case_command(case, replace(settings, hard=False))
        message = f"{_describe_failure(probe, check, prepared)}. Reproduce with: {command}"
        contender.result = replace(contender.result, check=replace(check, message=message))
        session.emit(Updated(contender.index, contender.result, probed.views))
        return HardCheck(str(probe), Status.FAIL, check.message, probe)
    # The rest break a `require`, or are inputs for which the manifest or the reference makes no sense.
    return HardCheck(str(probe), check.status, check.message)


def _take_faults(contender: Contender, probe: Probe, probed: Result) -> None:
    """Those that are new. Patterns provoke overflow on purpose, so it counts there only as an error."""
    result = contender.result
    faults = {(fault.code, fault.location): fault for fault in result.faults}
    for fault in probed.faults:
        known = faults.get((fault.code, fault.location))
        is_provoked = probe.pattern and fault.code is FaultCode.UNDEFINED_RESULT
        if fault.is_error or not (known or is_provoked):
            faults[fault.code, fault.location] = replace(fault, message=f"with {probe}, {fault.message}", probe=probe)
    simulation = result.simulation
    if probed.check.status is Status.FAIL and (simulation := probed.simulation):
        simulation = replace(simulation, clues=tuple(replace(clue, probe=probe) for clue in simulation.clues))
    ordered = sorted(faults.values(), key=lambda fault: not fault.is_error)
    contender.result = replace(result, faults=tuple(ordered), simulation=simulation)


def _describe_failure(probe: Probe, check: Check, prepared: Prepared) -> str:
    if not probe.pattern:
        return f"with {probe}: {check.message}"
    inputs = ", ".join(prepared.patterns[probe.pattern].inputs)
    return (
        f"with inputs {PATTERNS[probe.pattern].meaning} ({probe}): {check.message}. "
        f"If it need not handle them, narrow the `range` of {inputs}"
    )


def _summary(done: Sequence[HardCheck], case: Case, prepared: Prepared) -> str:
    passed = [check.name for check in done if check.status is Status.PASS]
    parts = [f"{len(passed)} hard checks passed ({_listed(passed)})" if passed else "no hard check applies"]
    skipped: dict[str, list[str]] = {}
    for check in done:
        if check.status is not Status.PASS:
            skipped.setdefault(check.reason, []).append(check.name)
    parts += [f"skipped {_listed(names)}: {reason}" for reason, names in skipped.items()]
    parts += [f"with {check.name}, {check.reason}" for check in done if check.status is Status.PASS and check.reason]
    changed = {name for pattern, reach in prepared.patterns.items() if pattern in passed for name in reach.inputs}
    if ranged := [
        name for name, buffer in case.configuration.variant.buffers.items() if buffer.range and name in changed
    ]:
        parts.append(f"patterns kept to the `range` of {', '.join(ranged)}")
    if prepared.stated_inputs:
        parts.append(f"patterns skip some inputs: {', '.join(prepared.stated_inputs)}")
    return "; ".join(parts)


def _listed(names: Sequence[str]) -> str:
    """The sizes of one param stand together, as in n=1,37."""
    values: dict[str, list[str]] = {}
    for name, _, value in (name.partition("=") for name in names):
        values.setdefault(name, []).append(value)
    return ", ".join(f"{name}={','.join(items)}" if any(items) else name for name, items in values.items())


def _skipped(name: str, reason: str) -> HardCheck:
    return HardCheck(name, Status.UNSUPPORTED, reason)


def _pattern_probes(prepared: Prepared) -> Iterator[Probe | HardCheck]:
    for name, reach in prepared.patterns.items():
        yield _skipped(name, reach.why_not) if reach.why_not else Probe(name)


def _is_fixed(buffer: Buffer) -> bool:
    return isinstance(buffer.init, DataFile) or (
        isinstance(buffer.init, Literal) and isinstance(buffer.init.value, list | dict)
    )


def _size_probes(case: Case, result: Result) -> Iterator[Probe | HardCheck]:
    configuration = case.configuration
    variant = case.configuration.variant
    buffers = variant.buffers.values()
    sizes = {name for buffer in buffers for name in buffer.shape_names} - {*variant.params, *variant.tune}
    pins = {name: b.name for b in buffers if _is_fixed(b) or b.name in configuration.inputs for name in b.shape_names}
    widths = {stage.workgroup_size for stage in result.work.stages}
    values = sorted({1, ODD_SIZE, *(width + side for width in widths for side in (-1, 1))} - {0})
    names = [name for name, value in configuration.params.items() if name in sizes and type(value) is int]
    if not names:
        yield _skipped("other sizes", "no param sets a buffer's shape")
    for name in names:
        if name in pins:
            yield _skipped(f"other values of {name}", f"the data of {pins[name]} fixes it")
        else:
            others = [value for value in values if value != configuration.params[name]]
            yield from (Probe(params={name: value}) for value in others)
