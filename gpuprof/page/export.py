"""One self-contained page that checks and times cases on whatever machine opens it."""

from __future__ import annotations

import base64
import contextlib
import hashlib
import os
import re
import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from gpuprof.devices.browser.server import script, to_json
from gpuprof.errors import Error, Unsupported
from gpuprof.kernel.data import Cache, Problem
from gpuprof.plan import limits
from gpuprof.plan.case import Case
from gpuprof.plan.model import Plan
from gpuprof.plan.program import Program
from gpuprof.report.records import Adapter, Check, Result, Settings, Status
from gpuprof.report.report import Report
from gpuprof.report.text import case_labels, format_bytes
from gpuprof.wgsl.layout import field
from gpuprof.worker.checking.cancellation import Elements, cancellation_allowances, noise_floor
from gpuprof.worker.checking.poison import poison
from gpuprof.worker.checking.tolerance import tolerance
from gpuprof.worker.compiling import failure
from gpuprof.worker.reference import Reference
from gpuprof.worker.runners import contents
from gpuprof.worker.service import FRESH, Prepared, Service, with_sources

# Of inputs, poison and reference values. A phone's browser holds each several times over while it unpacks them.
MAX_DATA_BYTES = 64 * 2**20
# Up to this many elements, each carries the atol that it earns if its terms cancel. More have a typical size.
MAX_OWN_ATOLS = 1024

_BASIC = ("float32-filterable", "immediates")
# The page does not know its adapter yet, so it carries a plan for each of these, and takes the first that it can run.
_ADAPTERS = [
    Adapter("a browser", features=(*_BASIC, *more), browser="any")
    for more in (
        ("subgroups", "subgroup_id", "shader-f16"),
        ("subgroups", "subgroup_id"),
        ("subgroups", "shader-f16"),
        ("shader-f16",),
        (),
    )
]


class ExportService(Service):
    def measure_page(self, cases: Sequence[Case], settings: Settings) -> None:
        """Raises Error for a page that would be too large, before any data is made."""
        sizes: dict[Any, int] = {}
        for case in cases:
            with contextlib.suppress(Unsupported):
                _count(sizes, Program(case.configuration, _ADAPTERS[0], settings.rewrites).read())

    def export(self, cases: Sequence[Case], blank: Report, unbatched: Sequence[str | None]) -> tuple[bytes, set[Path]]:
        """No browser is started, but references run here, under the worker's deadline.

        Returns the page, and the files that it was made from.
        """
        page = _Page(self, blank.settings)
        entries = [page.case(case) for case in cases]
        results = _with_batching(cases, entries, unbatched)
        if not any(plans for _, plans in entries):
            raise Unsupported(f"no case can run in a browser: {results[0].check.message}")
        labelled = [
            {"label": label, "plans": plans} for label, (_, plans) in zip(case_labels(results), entries, strict=True)
        ]
        report = msgspec.to_builtins(
            replace(
                blank,
                results=tuple(results),
                sources=page.texts,
                kernels={n: Path(p).name for n, p in blank.kernels.items()},
            )
        )
        data = to_json({"report": report, "cases": labelled}, page.refer)
        return _html(f'{{"blobs":{to_json(page.blobs, page.refer)},{data[1:]}').encode(), page.files


def _with_batching(
    cases: Sequence[Case], entries: Sequence[tuple[Result, list[dict[str, Any]]]], unbatched: Sequence[str | None]
) -> list[Result]:
    """The page cannot find out whether a batch is safe, so it is told. Cases that it compares are batched alike."""
    reasons = []
    for case, (_, plans), reason in zip(cases, entries, unbatched, strict=True):
        if case.configuration.variant.fresh:
            reason = FRESH
        elif reason is None and any(r.reset != "none" for entry in plans for r in entry["plan"].resources):
            reason = "it keeps state, and could not be tried where this page was made"
        reasons.append(reason or "")
    affected = {repr(case.problem) for case, reason in zip(cases, reasons, strict=True) if reason}
    return [
        replace(result, unbatched=reason or "another case of its problem must be")
        if repr(case.problem) in affected
        else result
        for case, (result, _), reason in zip(cases, entries, reasons, strict=True)
    ]


class _Page:
    def __init__(self, bench: Service, settings: Settings) -> None:
        self.bench, self.settings, self.cache = bench, settings, Cache()
        self.texts: dict[str, str] = {}
        self.blobs: dict[str, str] = {}
        self.files: set[Path] = set()
        self._counted: dict[Any, int] = {}

    def refer(self, blob: memoryview) -> Any:
        key = hashlib.sha256(blob).hexdigest()[:16]
        if key not in self.blobs:
            self.blobs[key] = base64.b64encode(zlib.compress(blob, 1)).decode()
        return {"$blob": key}

    def case(self, case: Case) -> tuple[Result, list[dict[str, Any]]]:
        result = case.result(Adapter(""), Check(Status.UNCHECKED))
        plans: dict[tuple[str, ...], dict[str, Any]] = {}
        for adapter in _ADAPTERS:
            program = Program(case.configuration, adapter, self.settings.rewrites)
            try:
                planned = case.strategy.plan(program.read())
            except Unsupported as error:
                result = result if plans else replace(result, check=failure(error)[0])
                continue
            if planned.plan.modules not in plans:
                found = with_sources(Prepared(result), case, program.context.texts)
                self.texts |= found.texts
                self.files.update(map(Path, found.result.sources))
                sources = {_relative(path, case): key for path, key in found.result.sources.items()}
                result = replace(found.result, check=Check(Status.UNCHECKED), sources=sources)
                details = msgspec.to_builtins(
                    {"work": planned.work, "rewrites": list(program.rewrites), "notes": planned.notes}
                )
                needs = [
                    {"key": n.key, "amount": n.amount, "what": n.what}
                    for n in limits.needs(planned.plan, planned.entries)
                ]
                plans[planned.plan.modules] = {
                    "details": details,
                    "needs": needs,
                    **self._playable(program, planned.plan),
                }
        return result, list(plans.values())

    def _playable(self, program: Program, plan: Plan) -> dict[str, Any]:
        problem = Problem(
            program.configuration, program.scope, program.bindings.buffers, self.settings.seed, None, self.cache
        )
        _count(self._counted, program)
        reference = Reference(problem, self.settings.timeout_s, self.bench.activity)
        self.files |= problem.opened_files()
        features = set()
        for module in (shader.module for shader in program.shaders.values()):
            features |= {
                *limits.feature_uses(module),
                *{"subgroup_id", "num_subgroups"}.intersection(module.tokens.texts),
            }
        features = {"subgroup_id" if name == "num_subgroups" else name for name in features}
        features |= {"immediates" for args in plan.args if args.mode == "immediate"}
        formats = {resource.name: resource.format for resource in plan.resources}
        bindings = [binding for pipeline in plan.pipelines for binding in pipeline.bindings]
        features |= {
            "float32-filterable" for b in bindings if b.type == "float" and formats[b.resource].endswith("32float")
        }
        return {
            "features": sorted(features),
            "plan": plan,
            "contents": [(name, content.make()) for name, content in contents(problem, plan).items()],
            "outputs": [_output(reference, name) for name in problem.outputs],
        }


def _count(sizes: dict[Any, int], program: Program) -> None:
    """Add its buffers to those that the page holds."""
    for name, buffer in program.bindings.buffers.items():
        layout, spec = buffer.layout, buffer.spec
        size = (
            layout.size_bytes
            if buffer.on_device and (spec.init is not None or spec.output or name in program.configuration.inputs)
            else 0
        )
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


def _output(reference: Reference, name: str) -> dict[str, Any]:
    problem, want = reference.problem, reference.expected.get(name)
    buffer, fields = problem.buffers[name], []
    for leaf in buffer.layout.views() if want is not None else ():
        wanted, dtype = field(reference.expected[name], leaf.path), np.dtype(leaf.dtype)
        limits_, atols = tolerance(buffer, dtype, wanted), None
        by_default = dtype.kind == "f" and buffer.spec.atol is None
        floor = noise_floor(reference, wanted, dtype) if by_default else 0.0
        if by_default and wanted.size <= MAX_OWN_ATOLS:
            elements = Elements(name, leaf.path, dtype, np.arange(wanted.size))
            *_, (atols,) = cancellation_allowances(reference, [elements])
        fields.append(
            {
                "name": ".".join((name, *leaf.path)),
                "leaf": leaf,
                "shape": wanted.shape,
                "want": np.ascontiguousarray(wanted, "<f8").reshape(-1),
                "rtol": limits_.rtol,
                "atol": max(limits_.atol, floor),
                "atols": atols,
            }
        )
    packed = None if name in problem.inputs else buffer.layout.pack(poison(buffer, want))
    return {"name": name, "poison": packed, "fields": fields}


def _own_file(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def _html(data: str) -> str:
    code = script("player.js") + _own_file("page.js")
    parts = {
        "SCRIPT": code,
        "HASH": base64.b64encode(hashlib.sha256(code.encode()).digest()).decode(),
        # With no `<`, nothing in a user's text can end the element.
        "DATA": data.replace("<", "\\u003c"),
    }
    return re.sub(r"%(SCRIPT|HASH|DATA)%", lambda match: parts[match[1]], _own_file("page.html"))
