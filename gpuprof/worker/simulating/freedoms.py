"""Faults that show only when a GPU uses a freedom that WGSL gives it: of order, or of subgroup size."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from gpuprof.errors import Location
from gpuprof.report.faults import Fault, FaultCode, Note
from gpuprof.report.records import Check, Status
from gpuprof.simulator.observers.barriers import Barriers
from gpuprof.simulator.observers.bounds import Bounds, overrun_fault
from gpuprof.simulator.observers.ordering import Suspect, Use
from gpuprof.simulator.observers.race_reports import race_faults
from gpuprof.simulator.observers.races import Races
from gpuprof.simulator.observers.wording import who, workgroup
from gpuprof.simulator.stops import Endless, NotSimulated, Waiting
from gpuprof.worker.simulating.reruns import Outputs, Reruns, first_unlike

SUBGROUP_SIZES = (8, 64, 16, 32)
_ORDERS = {"when the last invocations run ahead": True, "when the first invocations run ahead": False}


def order_fault(reruns: Reruns, suspects: Iterable[Suspect], known: Collection[Location]) -> Fault | None:
    """Of a complete tour. A compaction leaves the same values in another order, and is sound unless that is checked.

    `known` has the places that stray in the usual order.
    """
    others: dict[str, Outputs] = {}
    for name, backwards in _ORDERS.items():
        bounds = Bounds()
        try:
            others[name] = reruns.outputs(replace(reruns.tour.conditions, backwards=backwards), [bounds], apart=True)
        except (Waiting, NotSimulated, Endless):
            continue  # A kernel that waits for an earlier workgroup cannot be run so.
        if strays := _new_strays(bounds, known, with_reads=False):
            return replace(strays[0], message=f"{name}, {strays[0].message}")
    suspect = max(suspects, key=lambda each: each.likelihood)
    checks = {name: reruns.check(each) for name, each in others.items()}
    checks = {"when invocations run side by side": reruns.baseline_check, **checks}
    failed = [name for name, check in checks.items() if check.status is Status.FAIL]
    if 0 < len(failed) < len(checks):
        return _order_fault(suspect, f"the check fails {failed[0]} ({_briefly(checks[failed[0]])})", is_error=True)
    # Outputs that are wrong in every order may still be so because of it.
    wrong = {output.name for output in reruns.baseline_check.outputs if output.wrong}
    expected = reruns.subject.reference.expected
    unproven = {name: array for name, array in reruns.baseline.items() if name in wrong or name not in expected}
    for name, outputs in others.items():
        if output := first_unlike(unproven, outputs, in_any_order=True):
            return _order_fault(suspect, f"{output} differs {name}", is_error=output in wrong)
    return None


def _new_strays(bounds: Bounds, known: Collection[Location], with_reads: bool) -> list[Fault]:
    """Reads count only where the outputs have gone wrong, and are then taken for the cause."""
    causes = [cause for cause in bounds.causes() if cause[0].location not in known and (with_reads or cause[0].writes)]
    return [fault for fault in (overrun_fault(cause, matters=True) for cause in causes) if fault.is_error]


def _briefly(check: Check) -> str:
    output = next((output for output in check.outputs if output.wrong), None)
    return f"{output.wrong:,} of {output.compared:,} elements of {output.name} wrong" if output else check.message


def _order_fault(suspect: Suspect, outcome: str, is_error: bool) -> Fault:
    first, second = suspect.first, suspect.second
    launch = first.access.lanes.batch.launch
    offset, one, other = suspect.meeting or (int(first.access.offsets[0]), first.access.lanes.invocation(0), None)
    element, index = first.access.region.element(offset)
    rival = who(other, launch) if other else "another invocation"
    if other and other.workgroup != one.workgroup and not launch.each:
        rival += f", of {workgroup(other, launch)},"
    message = (
        f"{outcome}; nothing orders the {first.function} of {element} by {who(one, launch)} with the "
        f"{second.function} by {rival} at {second.location.seen_from(first.location)}"
    )
    note = Note(f"the {second.function} is here", second.location, other)
    return Fault(
        FaultCode.ORDER_DEPENDENT,
        "error" if is_error else "warning",
        first.location,
        message,
        _order_remedy(first, second, within=other is not None and other.workgroup == one.workgroup),
        first.access.region.name,
        index,
        one,
        notes=(note,) if first is not second else (),
    )


def _order_remedy(first: Use, second: Use, within: bool) -> str:
    region = first.access.region
    if first is second:
        return "make the result independent of who comes first, as by sorting it, or with a prefix sum"
    if (first.function, second.function) == ("atomicLoad", "atomicStore") and first.is_continued_by(second):
        return (
            "another invocation can come between a load and a store, so do both in one call, such as atomicAdd, "
            "atomicMax or atomicExchange, or in a loop of atomicCompareExchangeWeak"
        )
    if region.space == "workgroup" or (within and first.access.lanes.batch.launch.total == 1):
        return f"put a {region.space}Barrier() between them"
    if first.function == "atomicStore":
        return "no barrier orders workgroups, so set it in an earlier stage, or with the buffer's `init`"
    return "no barrier orders workgroups, so move one of them to another stage"


def subgroup_fault(
    reruns: Reruns, places: Mapping[Location, str], known: Collection[Location], is_error: bool
) -> Fault | None:
    """`places` has each subgroup function and builtin value that was used. `known` has those of the other faults."""
    usual = reruns.tour.conditions
    others: dict[int, Outputs] = {}
    endless = []
    for size in (size for size in SUBGROUP_SIZES if size != usual.subgroup_size):
        bounds, races, barriers = Bounds(), Races(), Barriers()
        try:
            others[size] = reruns.outputs(replace(usual, subgroup_size=size), [bounds, races, barriers])
        except Endless:
            endless.append(size)
            continue
        is_spoiled = bool(bounds.overruns) and _only_fails(reruns, others[size])
        faults = [*_new_strays(bounds, known, is_spoiled), *barriers.faults(), *race_faults(races.conflicts.values())]
        if fault := next((each for each in faults if each.is_error and each.location not in known), None):
            return _at_size(fault, size, is_error)
    if not reruns.subject.reference.expected:
        return None
    # Judging a large output is slow, so a sample is judged only once it is seen to differ.
    if (
        not endless
        and not reruns.tour.is_complete
        and not any(first_unlike(reruns.baseline, o) for o in others.values())
    ):
        return None
    checks = {usual.subgroup_size: reruns.baseline_check, **{size: reruns.check(each) for size, each in others.items()}}
    failed = sorted([*endless, *(size for size, check in checks.items() if check.status is Status.FAIL)])
    passed = sorted(checks.keys() - failed)
    if not failed or not passed:
        return None
    (location, name), *rest = places.items()
    why = "a loop never ends" if failed[0] in endless else _briefly(checks[failed[0]])
    culprit = f"{name}, or a later use of subgroups," if rest else name
    message = (
        f"the check passes with subgroups of {_either(passed)} invocations, and fails with {_either(failed)} "
        f"(with {failed[0]}, {why}); {culprit} depends on that size, which differs between GPUs"
    )
    return Fault(
        FaultCode.SUBGROUP_SIZE,
        "error" if is_error else "warning",
        location,
        message,
        "take it from @builtin(subgroup_size), and allow for any from 4 to 128",
        notes=tuple(Note(f"{other} may be the cause too", at) for at, other in rest[:3]),
    )


def _only_fails(reruns: Reruns, outputs: Outputs) -> bool:
    return reruns.check(outputs).status is Status.FAIL and reruns.baseline_check.status is not Status.FAIL


def _at_size(fault: Fault, size: int, is_error: bool) -> Fault:
    return replace(
        fault,
        code=FaultCode.SUBGROUP_SIZE,
        severity="error" if is_error else "warning",
        message=f"with subgroups of {size} invocations, {fault.message}",
        remedy="allow for any size from 4 to 128, which @builtin(subgroup_size) gives, and for several subgroups",
    )


def _either(sizes: list[int]) -> str:
    *first, last = map(str, sizes)
    return f"{', '.join(first)} or {last}" if first else last
