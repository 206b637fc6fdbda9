"""What a plan adds for code that has had a cost taken out."""

from __future__ import annotations

from collections.abc import Iterator

from gpuprof.plan.builder import Builder
from gpuprof.plan.draft import ModuleDraft
from gpuprof.plan.model import Args, ArgsMode, Binding, Resource, ResourceKind
from gpuprof.plan.program import ProgramStage
from gpuprof.wgsl.passes.removals import SCRATCH, ZERO
from gpuprof.wgsl.semantics.reflection import EntryPoint


def bindings(
    builder: Builder, draft: ModuleDraft, stage: ProgramStage, entry: EntryPoint, workgroups: tuple[int, int, int]
) -> Iterator[Binding]:
    removal = builder.program.removals.get(stage.stage.source)
    if not removal:
        return
    builder.args[ZERO] = Args(ZERO, ArgsMode.CONSTANT, 4, bytes(4))
    yield draft.declare(ZERO, "uniform", "u32")
    if removal.scratch_words:
        builder.own_resources[SCRATCH] = Resource(
            SCRATCH, ResourceKind.BUFFER, 4 * removal.scratch_words, writable=True
        )
        yield draft.declare(SCRATCH, "storage, read_write", f"array<atomic<{removal.atom}>>")
    if removal.needs_ids and stage.stage.each:
        row = workgroups[0] * entry.invocations
        lane = f"gpuprof_id.x % {entry.invocations}u"
        invocation = f"gpuprof_id.x + gpuprof_id.y * {row}u"
        draft.on_entering(entry.name, f"gpuprof_begin({lane}, {invocation}, {row * workgroups[1]}u);")
