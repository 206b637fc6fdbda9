"""Which values decide a plan's branches and addresses, through all its stages. Others may be wrong in a count."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from gpuprof.plan.model import Copy, Dispatch
from gpuprof.simulator.code import Code
from gpuprof.simulator.player import Script
from gpuprof.wgsl.semantics.flows import Declarations, Flows
from gpuprof.wgsl.semantics.types import has_atomics
from gpuprof.wgsl.syntax import tree


class Stage:
    """A pipeline's code, with the resource of each of its variables."""

    def __init__(self, script: Script, dispatch: Dispatch, code: Code) -> None:
        self.code = code
        self.flows = Flows(code.reflection.typer, code.functions)
        bindings = {(b.group, b.binding): b.resource for b in script.plan.pipelines[dispatch.pipeline].bindings}
        slots = {variable: code.binding_slot(variable) for variable in code.shared}
        self.resources = {variable: bindings[slot] for variable, slot in slots.items() if slot and slot in bindings}
        self.written = {variable: name for variable, name in self.resources.items() if code.writes(variable)}
        # What decides its own branches and addresses.
        self.deciders = self.flows.sources_of(self.flows.steering)

    def resources_among(self, declarations: Declarations) -> set[str]:
        return {name for variable, name in self.resources.items() if variable in declarations}

    def shares_atomics_among(self, declarations: Declarations) -> bool:
        layout_of = self.code.reflection.layout_of
        return any(v in declarations and v.space == "storage" and has_atomics(layout_of(v)) for v in self.written)


class Steering:
    def __init__(self, script: Script, subgroup_size: int) -> None:
        self.plan = script.plan
        firsts = {dispatch.pipeline: dispatch for dispatch in self.plan.dispatches}
        self.stages = {number: Stage(script, d, script.code(d, subgroup_size)) for number, d in firsts.items()}
        changed = {name for stage in self.stages.values() for name in stage.written.values()}
        changed |= {transfer.target.resource for transfer in self.plan.transfers}
        self._changed = changed | self.plan.partners.keys()
        # All that can reach a condition or an address, in any stage.
        self.steers, self.resources = self._reaching(lambda stage: stage.flows.steering)

    def needs_state(self, dispatch: Dispatch) -> bool:
        """Whether its counts depend on what earlier commands wrote."""
        stage = self.stages[dispatch.pipeline]
        return bool(dispatch.counts or stage.resources_among(stage.deciders) & self._changed)

    def ends_loops(self, skipped: Mapping[Stage, Sequence[tree.Node]]) -> Declarations:
        """All that can decide when a loop ends, or how many workgroups run."""
        return self._reaching(lambda stage: stage.flows.ending(skipped.get(stage, ())))[0]

    def _reaching(self, roots_of: Callable[[Stage], Declarations]) -> tuple[Declarations, set[str]]:
        resources = {dispatch.counts.resource for dispatch in self.plan.dispatches if dispatch.counts}
        copies = [(c.source.resource, c.target.resource) for c in self.plan.transfers if isinstance(c, Copy)]
        while True:
            found: set[tree.Declaration] = set()
            more = {source for source, target in [*copies, *self.plan.partners.items()] if target in resources}
            for stage in self.stages.values():
                writers = {variable for variable, name in stage.written.items() if name in resources}
                sources = stage.flows.sources_of(roots_of(stage) | writers)
                found |= sources
                more |= stage.resources_among(sources)
            if more <= resources:
                return found, resources
            resources |= more
