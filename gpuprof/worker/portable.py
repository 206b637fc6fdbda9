"""Cases as data that a web page can check and time with no gpuprof at hand: plans, inputs and expected values."""

from __future__ import annotations

import base64
import contextlib
import hashlib
import json
import os
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from gpuprof.devices.browser.scripts import to_json
from gpuprof.devices.portability import barrier_warnings, portability_warnings
from gpuprof.devices.tint import Tint
from gpuprof.errors import Cause, Diagnostic, Error, Unsupported
from gpuprof.kernel.bounds import with_bounds
from gpuprof.kernel.data import Cache, Problem
from gpuprof.plan import limits
from gpuprof.plan.builder import Planned
from gpuprof.plan.case import Case
from gpuprof.plan.model import SHORT_SUBMIT_BUDGET_US, ArgsMode, Plan, Reset, Schedule, SubmitLimits
from gpuprof.plan.program import Program
from gpuprof.plan.textures import BGRA_STORAGE
from gpuprof.report.adapter import Adapter, Implementation, Quirk
from gpuprof.report.records import Check, Result, Settings, Status
from gpuprof.report.text import format_bytes
from gpuprof.wgsl.semantics.layout import Data
from gpuprof.wgsl.semantics.layout import field as field_of
from gpuprof.worker.activities import Announce
from gpuprof.worker.checking.cancellation import Elements, cancellation_allowances, noise_floor
from gpuprof.worker.checking.doubts import zeros_would_pass
from gpuprof.worker.checking.norms import is_only_by_norm
from gpuprof.worker.checking.poison import poison
from gpuprof.worker.checking.tolerance import tolerance
from gpuprof.worker.compiling import failure
from gpuprof.worker.pacing import MAX_BATCH
from gpuprof.worker.reference import Reference
from gpuprof.worker.runners import contents
from gpuprof.worker.sources import with_sources

# Of inputs, poison and reference values. A phone's browser holds each several times over while it unpacks them.
MAX_DATA_BYTES = 64 * 2**20
# Up to this many elements, each carries the atol that it earns if its terms cancel. More have a typical size.
MAX_OWN_ATOLS = 1024

# A page may be opened on a Mac. It needs no witness there, as a browser reports a submit that was ended.
PAGE_LIMITS = SubmitLimits(SHORT_SUBMIT_BUDGET_US)
# The dispatch times that have schedules: unknown, and then by factors of √2 from 0.1 µs to the whole budget.
_RUNGS_US = (0.0, *(PAGE_LIMITS.longest_us / 2 ** (half / 2) for half in range(40, -1, -1)))

_NO_MATRICES = (
    "a page leaves out subgroup matrices, which Chrome has only behind a flag; "
    "time it with `gpuprof run --adapter dawn`"
)

_BASIC = ("float32-filterable", "immediates", "texture-formats-tier1", "texture-formats-tier2")
# The page does not know its adapter yet, so it carries a plan for each of these, and takes the first that it can run.
_ADAPTERS = [
    Adapter(
        "a browser",
        features=(*_BASIC, *more),
        format_features=(BGRA_STORAGE,),
        implementation=Implementation.BROWSER,
        quirks=() if "subgroup_id" in more else (Quirk.NO_SUBGROUP_IDS,),
    )
    for more in (
        ("subgroups", "subgroup_id", "shader-f16"),
        ("subgroups", "subgroup_id"),
        ("subgroups", "shader-f16"),
        ("shader-f16",),
        (),
    )
]


@dataclass(frozen=True)
class Row:
    # The most commands that it is for.
    count: int
    schedule: Schedule
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Rung:
    # The longest dispatch that it is for.
    dispatch_us: float
    rows: list[Row]


@dataclass(frozen=True)
class PortableCase:
    result: Result
    # For the page's script: one for each kind of adapter that needs other WGSL.
    plans: list[Any]
    keeps_state: bool


@dataclass
class Portable:
    cases: list[PortableCase] = field(default_factory=list)
    # Both by hash. The blobs are deflated, and in base64.
    texts: dict[str, str] = field(default_factory=dict)
    blobs: dict[str, str] = field(default_factory=dict)
    # All that it was made from.
    files: set[Path] = field(default_factory=set)
    warnings: list[Diagnostic] = field(default_factory=list)


def weigh(cases: Sequence[Case], settings: Settings) -> None:
    """Raises Error for a page that would be too large, before any data is made."""
    sizes: dict[Any, int] = {}
    for case in cases:
        with contextlib.suppress(Unsupported):
            _count(sizes, _program(case, _ADAPTERS[0], settings).read())


def make(cases: Sequence[Case], settings: Settings, announce: Announce) -> Portable:
    """No browser is started, but references run here, under the worker's deadline."""
    maker = _Maker(settings, announce)
    for case in cases:
        maker.add(case)
    return maker.made


def ladder(plan: Plan, fixed_batch: int | None) -> list[Rung]:
    """The schedule of each batch that a page may run, so that its script holds no rule of scheduling."""
    batches = {fixed_batch or 1, *(2**power for power in range(MAX_BATCH.bit_length()))}
    counts = [batch * plan.command_count for batch in sorted(batches)]
    return [Rung(dispatch_us, _rows(plan, counts, dispatch_us)) for dispatch_us in _RUNGS_US]


def _rows(plan: Plan, counts: Sequence[int], dispatch_us: float) -> list[Row]:
    rows: list[Row] = []
    for count in counts:
        schedule = plan.schedule_for(count, dispatch_us, PAGE_LIMITS)
        if rows and rows[-1].schedule == schedule:
            rows.pop()
        rows.append(Row(count, schedule, plan.notes_on(schedule)))
    return rows


def _refusal(error: Unsupported) -> Check:
    check = failure(error)[0]
    return replace(check, message=_NO_MATRICES) if error.cause is Cause.NEEDS_DAWN else check


def _program(case: Case, adapter: Adapter, settings: Settings) -> Program:
    return Program(case.configuration, adapter, Tint().target(settings.rewrites))


class _Maker:
    def __init__(self, settings: Settings, announce: Announce) -> None:
        self.made = Portable()
        self._settings = settings
        self._announce = announce
        self._cache = Cache()
        self._counted: dict[Any, int] = {}

    def add(self, case: Case) -> None:
        result = case.result(Adapter(""), Check(Status.UNCHECKED))
        plans: dict[tuple[str, ...], Any] = {}
        keeps_state = False
        for adapter in _ADAPTERS:
            program = _program(case, adapter, self._settings)
            try:
                planned = case.strategy.plan(program.read())
            except Unsupported as error:
                # What the best browser lacks is the reason that holds for all.
                if adapter is _ADAPTERS[0]:
                    result = replace(result, check=_refusal(error))
                continue
            if not plans:
                self.made.warnings += [*barrier_warnings(program), *portability_warnings(program, planned)]
            if planned.plan.modules not in plans:
                result = self._with_sources(result, case, program)
                reference = self._reference(program)
                result = replace(result, input_origins=reference.problem.origins())
                playable = self._playable(program, planned, reference)
                plans[planned.plan.modules] = json.loads(to_json(playable, self._refer))
                keeps_state |= any(resource.reset is not Reset.NONE for resource in planned.plan.resources)
        self.made.cases.append(PortableCase(result, list(plans.values()), keeps_state))

    def _refer(self, blob: memoryview) -> Any:
        key = hashlib.sha256(blob).hexdigest()[:16]
        if key not in self.made.blobs:
            self.made.blobs[key] = base64.b64encode(zlib.compress(blob, 1)).decode()
        return {"$blob": key}

    def _with_sources(self, result: Result, case: Case, program: Program) -> Result:
        result, texts = with_sources(result, case, program.context.texts)
        self.made.texts |= texts
        self.made.files.update(map(Path, result.sources))
        sources = {_relative(path, case): key for path, key in result.sources.items()}
        return replace(result, check=Check(Status.UNCHECKED), sources=sources)

    def _reference(self, program: Program) -> Reference:
        settings = self._settings
        buffers = with_bounds(program.bindings.buffers, settings.bounds)
        problem = Problem(program.configuration, program.scope, buffers, settings.seed, None, self._cache)
        _count(self._counted, program)
        reference = Reference(problem, settings.timeout_s, self._announce)
        self.made.files |= problem.opened_files()
        return reference

    def _playable(self, program: Program, planned: Planned, reference: Reference) -> dict[str, Any]:
        plan = planned.plan
        problem = reference.problem
        outputs = [{**_output(reference, name), "holder": program.latest(name)} for name in problem.outputs]
        fields = [field for output in outputs for field in output["fields"]]
        weak = [zeros_would_pass(f["name"]) for f in fields if 0 < np.abs(f["want"]).max() <= f["atol"]]
        details = {"work": planned.work, "rewrites": list(program.rewrites), "notes": [*planned.notes, *weak]}
        return {
            "details": msgspec.to_builtins(details),
            "needs": [{"key": n.key, "amount": n.amount, "what": n.what} for n in limits.needs(plan, planned.entries)],
            "features": sorted(_features(program, planned)),
            "plan": plan,
            "ladder": ladder(plan, self._settings.batch),
            "contents": [(name, content.make()) for name, content in contents(problem, plan).items()],
            "outputs": outputs,
        }


def _features(program: Program, planned: Planned) -> set[str]:
    plan = planned.plan
    features = {feature for feature, _ in limits.format_tiers(plan, planned.entries)}
    for shader in program.shaders.values():
        features.update(shader.features)
        if shader.uses_subgroup_ids:
            features.add("subgroup_id")
    if any(args.mode is ArgsMode.IMMEDIATE for args in plan.args):
        features.add("immediates")
    formats = {resource.name: resource.format for resource in plan.resources}
    bindings = [binding for pipeline in plan.pipelines for binding in pipeline.bindings]
    if any(binding.type == "float" and formats[binding.resource].endswith("32float") for binding in bindings):
        features.add("float32-filterable")
    return features


def _count(sizes: dict[Any, int], program: Program) -> None:
    """Add its buffers to those that the page holds."""
    for name, buffer in program.bindings.buffers.items():
        layout = buffer.layout
        spec = buffer.spec
        has_data = spec.init is not None or spec.output or name in program.configuration.inputs
        size = layout.size_bytes if buffer.on_device and has_data else 0
        if spec.output:  # Its expected values are float64.
            size += layout.size_bytes * 8 // (4 if layout.dtype.names else layout.dtype.itemsize)
        sizes[name, layout] = size
    if (total := sum(sizes.values())) > MAX_DATA_BYTES:
        raise Error(
            f"the page would hold {format_bytes(total)} of data, over the limit of {format_bytes(MAX_DATA_BYTES)}; "
            "choose smaller sizes with --set"
        )


def _relative(path: str, case: Case) -> str:
    """A page is passed around, and should not tell where its author keeps things."""
    try:
        return (
            Path(os.path.relpath(path, case.configuration.kernel.path.parent)).as_posix()
            if Path(path).is_absolute()
            else path
        )
    except ValueError:  # On another drive.
        return Path(path).name


def _overflowed(wanted: Data, dtype: np.dtype[Any]) -> Data:
    """With an infinity for each value that a float type cannot hold."""
    if dtype.kind != "f":
        return wanted
    with np.errstate(over="ignore"):
        rounded = wanted.astype(dtype)
    return np.where(np.isfinite(rounded), wanted, rounded)


def _output(reference: Reference, name: str) -> dict[str, Any]:
    problem = reference.problem
    want = reference.expected.get(name)
    buffer = problem.buffers[name]
    fields = []
    for leaf in buffer.layout.views() if want is not None else ():
        wanted = field_of(reference.expected[name], leaf.path)
        dtype = np.dtype(leaf.dtype)
        limits_ = tolerance(buffer, dtype, wanted)
        atols = None
        by_default = dtype.kind == "f" and buffer.spec.atol is None
        floor = noise_floor(reference, name, leaf.path, dtype) if by_default else 0.0
        if by_default and wanted.size <= MAX_OWN_ATOLS:
            elements = Elements(name, leaf.path, dtype, np.arange(wanted.size))
            *_, (atols,) = cancellation_allowances(reference, [elements])
        fields.append(
            {
                "name": ".".join((name, *leaf.path)),
                "leaf": leaf,
                "shape": wanted.shape,
                "want": np.ascontiguousarray(_overflowed(wanted, dtype), "<f8").reshape(-1),
                "rtol": limits_.rtol,
                "atol": max(limits_.atol, floor),
                "atols": atols,
                "max_nmse": buffer.spec.max_nmse if dtype.kind == "f" else None,
                "min_cosine": buffer.spec.min_cosine if dtype.kind == "f" else None,
                "only_by_norm": is_only_by_norm(buffer.spec, dtype),
            }
        )
    packed = None if name in problem.inputs else buffer.layout.pack(poison(buffer, want))
    return {"name": name, "poison": packed, "fields": fields}
