"""Generated WGSL that finds out which workgroups really run side by side, and whether loops run to their end."""

from __future__ import annotations

from collections.abc import Iterable

from gpuprof.errors import Unsupported
from gpuprof.plan.builder import STATUS, Builder
from gpuprof.plan.draft import ModuleDraft
from gpuprof.plan.model import Binding
from gpuprof.report.adapter import Adapter
from gpuprof.wgsl.semantics.features import COHERENT
from gpuprof.wgsl.semantics.reflection import EntryPoint, Variable

GAVE_UP = 1
LOOP_CUT = 2
# More than any GPU runs side by side at useful workgroup sizes.
MAX_RESIDENT = 4096


def loop_cap_message(adapter: Adapter) -> str:
    return (
        f"this driver ({adapter.driver}) silently stops an invocation's loops after {adapter.loop_cap:,} iterations "
        "in all, and this kernel reaches that cap; use a newer Mesa, a real GPU or a smaller size"
    )


def spin_bound(adapter: Adapter) -> int:
    """About half a second: a GPU's atomic takes 0.5 µs, and a CPU's a few nanoseconds."""
    return 2**28 if adapter.software else 2**20


def declare_status(builder: Builder, draft: ModuleDraft) -> Binding:
    builder.failures = (
        "",
        "a barrier between workgroups gave up waiting, so they did not all run side by side; "
        "close other work on this adapter, or use fewer workgroups",
        loop_cap_message(builder.adapter),
    )
    draft.add(
        "struct GpuprofStatus { failure: atomic<u32>, arrived: atomic<u32>, step: atomic<u32>, count: atomic<u32> }"
    )
    return draft.declare(STATUS, "storage, read_write", "GpuprofStatus")


def mark_coherent(builder: Builder, draft: ModuleDraft, variables: Iterable[Variable]) -> None:
    """Or one workgroup may go on reading its own cache after another has written."""
    if COHERENT not in builder.adapter.features:
        if not builder.program.target.knows_coherent:
            raise Unsupported(
                "workgroups that wait for one another need coherent buffers, which Dawn and browsers lack"
            )
        builder.notes.append("this adapter cannot mark buffers coherent, so only the check vouches for the barrier")
        return
    for variable in variables:
        if variable.writable and variable.space == "storage":
            draft.make_coherent(variable.name)


def add_probe(builder: Builder, draft: ModuleDraft, entry: str, launched: int) -> Binding:
    """Workgroups sign in, and wait for the rest. None leaves before one has recorded how many came.

    The probe goes inside the real entry point, as that one's registers and memory decide how many fit.
    """
    status = declare_status(builder, draft)
    draft.add(f"""
var<workgroup> gpuprof_ticket: atomic<u32>;

fn gpuprof_probe() {{
    atomicStore(&gpuprof_ticket, 0u);
    workgroupBarrier();
    if atomicAdd(&gpuprof_ticket, 1u) == 0u {{
        var arrived = atomicAdd(&{STATUS}.arrived, 1u) + 1u;
        for (var spins = 0u; spins < {spin_bound(builder.adapter) // 16}u; spins++) {{
            if arrived == {launched}u || atomicLoad(&{STATUS}.count) != 0u {{ break; }}
            arrived = atomicLoad(&{STATUS}.arrived);
        }}
        // The smallest count is the first, and was taken before any workgroup left.
        atomicMax(&{STATUS}.count, ~atomicLoad(&{STATUS}.arrived));
    }}
    workgroupBarrier();
}}""")
    # The flag is always 0, which the compiler cannot know, so it keeps the rest of the entry point.
    draft.on_entering(entry, f"if atomicLoad(&{STATUS}.failure) == 0u {{ gpuprof_probe(); return; }}")
    return status


def probed_count(status: bytes) -> int:
    return ~int.from_bytes(status[12:16], "little") % 2**32


def resident_workgroups(builder: Builder, name: str, wanted: int) -> int:
    """How many of the wanted workgroups run side by side. Until the probe has run, that is taken on trust."""
    if wanted == 1 or builder.adapter.loop_cap:
        return 1  # A driver that stops loops lets every spin fall through.
    if name not in builder.learned.resident:
        builder.unprobed.append(name)
    return min(wanted, builder.learned.resident.get(name, MAX_RESIDENT))


def too_many(builder: Builder, wanted: int, resident: int) -> Unsupported:
    why = (
        "this driver stops long loops, so no spin can wait"
        if builder.adapter.loop_cap
        else f"only {resident:,} do here"
    )
    return Unsupported(f"{wanted:,} workgroups must run side by side, but {why}")


def coresident_entry(
    builder: Builder, draft: ModuleDraft, entry: EntryPoint, bindings: list[Binding], workgroups: tuple[int, int, int]
) -> None:
    wanted = workgroups[0] * workgroups[1] * workgroups[2]
    mark_coherent(builder, draft, entry.variables)
    if builder.learned.probe:
        bindings.append(add_probe(builder, draft, entry.name, wanted))
    elif (resident := resident_workgroups(builder, entry.name, wanted)) < wanted:
        raise too_many(builder, wanted, resident)


def watch_loops(builder: Builder, draft: ModuleDraft, entry: str) -> Binding:
    """Once the driver's cap is reached, every later loop ends after one turn. This one should take three."""
    status = declare_status(builder, draft)
    draft.add(f"""
fn gpuprof_watch_loops() {{
    let turns = 3u + (atomicLoad(&{STATUS}.failure) >> 31u);
    var turn = 0u;
    for (; turn < turns; turn++) {{ }}
    if turn != turns {{ atomicStore(&{STATUS}.failure, {LOOP_CUT}u); }}
}}""")
    draft.on_leaving(entry, "gpuprof_watch_loops();")
    return status


def answer_roll_call(builder: Builder, draft: ModuleDraft, entry: str) -> Binding:
    """Metal skips a dispatch whose workgroups need too many registers. One that runs leaves this mark."""
    status = declare_status(builder, draft)
    draft.on_entering(entry, f"atomicStore(&{STATUS}.count, 1u);")
    return status
