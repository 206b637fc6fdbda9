"""Faults that show only when a GPU uses a freedom that WGSL gives it: of order, or of subgroup size."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace

from gpuprof.errors import Location
from gpuprof.report.faults import Fault, FaultCode, Note
from gpuprof.report.records import Check, Status
from gpuprof.simulator.observers.ordering import Suspect, Use
from gpuprof.simulator.observers.wording import who, workgroup
from gpuprof.simulator.stops import Endless, NotSimulated, Waiting
from gpuprof.worker.simulating.reruns import Outputs, Reruns, first_unlike

SUBGROUP_SIZES = (8, 64, 16, 32)
_ORDERS = {"last to first": True, "first to last": False}


def order_fault(reruns: Reruns, suspects: Iterable[Suspect]) -> Fault | None:
    """Of a complete tour. A compaction leaves the same values in another order, and is sound unless that is checked."""
    others: dict[str, Outputs] = {}
    for name, backwards in _ORDERS.items():
        try:
            others[name] = reruns.outputs(replace(reruns.tour.conditions, backwards=backwards), apart=True)
        except (Waiting, NotSimulated, Endless):
            continue  # A kernel that waits for an earlier workgroup cannot be run so.
    suspect = max(suspects, key=lambda each: each.likelihood)
    checks = {"side by side": reruns.baseline_check, **{name: reruns.check(each) for name, each in others.items()}}
    failed = [name for name, check in checks.items() if check.status is Status.FAIL]
    if 0 < len(failed) < len(checks):
        outcome = f"the check fails when invocations run {failed[0]} ({_briefly(checks[failed[0]])})"
        return _order_fault(suspect, outcome, is_error=True)
    unchecked = {
        name: array for name, array in reruns.baseline.items() if name not in reruns.subject.reference.expected
    }
    for name, outputs in others.items():
        if output := first_unlike(unchecked, outputs, in_any_order=True):
            return _order_fault(suspect, f"{output} differs when invocations run {name}", is_error=False)
    return None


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
    if region.space == "workgroup" or (within and first.access.lanes.batch.launch.total == 1):
        return f"put a {region.space}Barrier() between them"
    if first.function == "atomicStore":
        return "no barrier orders workgroups, so set it in an earlier stage, or with the buffer's `init`"
    return "no barrier orders workgroups, so move one of them to another stage"


def subgroup_fault(reruns: Reruns, places: Mapping[Location, str], is_error: bool) -> Fault | None:
    """`places` has each subgroup function and builtin value that was used."""
    usual = reruns.tour.conditions
    others: dict[int, Outputs] = {}
    endless = []
    for size in SUBGROUP_SIZES:
        try:
            if size != usual.subgroup_size:
                others[size] = reruns.outputs(replace(usual, subgroup_size=size))
        except Endless:
            endless.append(size)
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
    message = (
        f"the check passes with subgroups of {_either(passed)} invocations, and fails with {_either(failed)} "
        f"(with {failed[0]}, {why}); {name} depends on that size, which differs between GPUs"
    )
    return Fault(
        FaultCode.SUBGROUP_SIZE,
        "error" if is_error else "warning",
        location,
        message,
        "take it from @builtin(subgroup_size), and allow for any from 4 to 128",
        notes=tuple(Note(f"so does {other}", at) for at, other in rest[:3]),
    )


def _either(sizes: list[int]) -> str:
    *first, last = map(str, sizes)
    return f"{', '.join(first)} or {last}" if first else last
