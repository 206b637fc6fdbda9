"""Makes a case's experiments, and loads those that are safe and that take out only what they should."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from gpuprof.devices.interface import Checks
from gpuprof.errors import DeviceError, Error
from gpuprof.plan.program import Program
from gpuprof.report.counts import ExperimentKind
from gpuprof.report.suspects import Suspect
from gpuprof.simulator.counting.census import Effort, Glimpse
from gpuprof.simulator.counting.ledger import Ledger
from gpuprof.simulator.counting.steering import Stage, Steering
from gpuprof.simulator.stops import Stop
from gpuprof.wgsl.passes.removals import Removal, Unfit
from gpuprof.wgsl.semantics.flows import Declarations
from gpuprof.wgsl.syntax import tree
from gpuprof.worker.activities import Activity
from gpuprof.worker.explaining import counting, edits
from gpuprof.worker.explaining.confirming import confirm
from gpuprof.worker.runners import PlanRunner
from gpuprof.worker.simulating.failures import as_stops
from gpuprof.worker.simulating.subject import Subject

# A glimpse takes what it needs, and this only ends one that is far too long.
GLIMPSE_EFFORT = Effort(3e8, 3e9)
FETCH_S = 2.0
_WITH_CHECKS = {ExperimentKind.NO_LOOP_BOUNDING: Checks.BOUNDS, ExperimentKind.NO_CHECKS: Checks.NONE}


class Laboratory:
    def __init__(self, runner: PlanRunner) -> None:
        self.runner = runner
        self.program = runner.compiler.program
        self.settings = runner.compiler.settings
        self.subject = Subject.as_written(self.program, runner.reference)
        self.conditions = counting.conditions_for(self.subject, self.settings.hardware)

    def load(self, suspect: Suspect) -> PlanRunner:
        """Raises Unfit."""
        if checks := _WITH_CHECKS.get(suspect.kind):
            return self.runner.twin(checks)
        twin = None
        try:
            self.runner.announce(Activity.READING_WGSL)
            with as_stops():
                self._refuse_dangers(suspect)
                program = self._edited(suspect)
                before = self._own_counts
            twin = self.runner.edited(program)
            with as_stops():
                after = self._glimpse(Subject.as_written(program, self.runner.reference), twin)
                confirm(suspect, before, after, str(program.stages[0].stage.source))
        except (Unfit, Stop, Error) as problem:
            if twin:
                twin.release()
            raise _as_unfit(problem) from None
        return twin

    @cached_property
    def _steering(self) -> Steering:
        return Steering(self.subject.script, self.conditions.subgroup_size)

    @cached_property
    def _own_counts(self) -> Ledger:
        return self._glimpse(self.subject, self.runner)

    def _glimpse(self, subject: Subject, runner: PlanRunner) -> Ledger:
        runner.announce(Activity.SIMULATING)
        glimpse = Glimpse(subject.script, subject.start, self.conditions, self.settings.hardware, GLIMPSE_EFFORT)
        counting.take(glimpse, subject, runner, self.settings, FETCH_S, lambda share: None)
        return glimpse.ledger

    def _refuse_dangers(self, suspect: Suspect) -> None:
        """A sample cannot show these, and the device must not be the one to find them."""
        if self.subject.script.coresident:
            raise Unfit("its workgroups wait for one another, so it could hang")
        steering = self._steering
        nodes = {
            stage: [target.node for target in edits.targets(stage.code.reflection, stage.code.functions, suspect)]
            for stage in steering.stages.values()
        }
        spoiled = [each for stage in nodes for node in nodes[stage] for each in _spoiled(stage, node)]
        ends_loops = steering.ends_loops(skipped=nodes)
        if any(each <= ends_loops for each in spoiled):
            raise Unfit("its wrong values could decide when a loop ends, so it could hang")
        if any(each <= steering.steers for each in spoiled):
            if suspect.kind is ExperimentKind.NO_BARRIER:
                raise Unfit("what it guards decides a branch or an address")
            if self.runner.checks is Checks.NONE:
                raise Unfit("its wrong values could become addresses, and bounds checks are off")

    def _edited(self, suspect: Suspect) -> Program:
        removals: dict[Path, Removal] = {}
        for path, shader in self.program.shaders.items():
            stages = [stage.stage for stage in self.program.stages if stage.stage.source == path]
            reached = (each for stage in stages for each in shader.reflection.reached_by(stage.function))
            functions = dict.fromkeys(each for each in reached if isinstance(each, tree.Function))
            removal = Removal(shader.reflection)
            for target in edits.targets(shader.reflection, functions, suspect):
                edits.edit(removal, suspect.kind, target, self.settings.hardware)
            if removal.rewrite:
                removal.finish(list(dict.fromkeys(stage.function for stage in stages if not stage.each)))
                removals[path] = removal
        if not removals:
            raise Unfit("gpuprof has no edit for code of that form")
        program = copy.copy(self.program)
        program.removals = removals
        return program


def _spoiled(stage: Stage, node: tree.Node) -> Iterator[Declarations]:
    """What an edit there makes wrong reaches a place only if all of one of these sets do."""
    flows = stage.flows
    if isinstance(node, tree.CallStatement):
        shared = [variable for variable in stage.code.shared if variable.space == "workgroup"]
        changed: Declarations = set(shared if node.call.callee.text == "workgroupBarrier" else stage.written)
    elif isinstance(node, tree.Assignment) and node.target:
        changed = flows.root_of(node.target)
    elif isinstance(node, tree.Item):
        changed = flows.changes[node] | ({node} if isinstance(node, tree.Function) else set())
    elif isinstance(node, tree.Call) and node.callee.text.startswith("atomic"):
        changed = flows.root_of(node.arguments[0])
    else:
        yield flows.named(node)
        return
    yield from ({each} for each in changed)


def _as_unfit(problem: Unfit | Stop | Error) -> Exception:
    if isinstance(problem, Unfit | DeviceError):
        return problem
    if isinstance(problem, Stop):
        return Unfit(f"the simulator cannot confirm it: {problem.message}")
    return Unfit(f"it cannot run: {problem.diagnostic.message}")
