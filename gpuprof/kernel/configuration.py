"""A variant with values for its params, and the sweep that a user's choices make."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from gpuprof.errors import Error, did_you_mean
from gpuprof.kernel.expressions import Expression, power_hint
from gpuprof.kernel.model import Buffer, DataFile, Kernel, Variant
from gpuprof.kernel.pairs import Names
from gpuprof.kernel.sweeps import check_size
from gpuprof.report.adapter import Adapter, MatrixShape, Quirk
from gpuprof.report.records import ONNX_VARIANT
from gpuprof.wgsl.semantics.layout import Data
from gpuprof.wgsl.shader import load_shader
from gpuprof.wgsl.values import Value

ARGS_PREFIX = "args."
HAS_SUBGROUP_MATRIX = "HAS_SUBGROUP_MATRIX"

Scope = Mapping[str, Value]
Sweep = Mapping[str, Sequence[Value]]


def adapter_facts(adapter: Adapter) -> dict[str, Value]:
    """What WGSL and expressions may ask about the adapter, as if these were params."""
    # Stand-ins where there is none, so that expressions can still be worked out.
    matrix = adapter.matrix or MatrixShape(8, 8, 8)
    return {
        "HAS_SUBGROUPS": "subgroups" in adapter.features and Quirk.NO_SUBGROUP_IDS not in adapter.quirks,
        "HAS_F16": "shader-f16" in adapter.features,
        HAS_SUBGROUP_MATRIX: adapter.matrix is not None,
        # A fact replaces a const of its name, so these have names that no kernel is likely to use.
        "ADAPTER_MATRIX_M": matrix.m,
        "ADAPTER_MATRIX_N": matrix.n,
        "ADAPTER_MATRIX_K": matrix.k,
        "ADAPTER_SUBGROUP_SIZE": adapter.subgroup_size or 32,
        "MAX_WORKGROUP_BYTES": adapter.limits.get("max-compute-workgroup-storage-size", 16_384),
        "MAX_WORKGROUP_SIZE": min(
            adapter.limits.get("max-compute-invocations-per-workgroup", 256),
            adapter.limits.get("max-compute-workgroup-size-x", 256),
        ),
    }


@dataclass(frozen=True)
class Configuration:
    kernel: Kernel
    variant: Variant
    params: Scope
    inputs: Mapping[str, DataFile | Data] = field(default_factory=dict)

    @property
    def is_onnx(self) -> bool:
        return self.variant.name == ONNX_VARIANT

    @property
    def own_params(self) -> tuple[str, ...]:
        """Those that change how the problem is solved, and not the problem."""
        shapes = _shape_names(self.kernel.buffers.values())
        own = {*self.variant.params, *self.variant.tune, *adapter_facts(Adapter(""))}
        # A name that the manifest lacks is one of the WGSL's constants, which cannot resize the problem.
        return tuple(n for n in self.params if (n in own or n not in self.kernel.params) and n not in shapes)

    @property
    def size_params(self) -> tuple[str, ...]:
        names = _shape_names(self.variant.buffers.values()) | self.variant.steps.names
        for name, expression in reversed(list(self.variant.derive.items())):
            if name in names:
                names |= expression.names
        return tuple(name for name in self.params if name in names and name not in self.own_params)

    def scope(self, adapter: Adapter) -> dict[str, Value]:
        """Every name that expressions and WGSL can use."""
        scope = {**adapter_facts(adapter), **self.params}
        for name, expression in self.variant.derive.items():
            if name not in self.params:
                scope[name] = expression.value(scope)
        return scope

    def unmet(self, adapter: Adapter) -> Expression | None:
        """The first `require` that does not hold."""
        scope = self.scope(adapter)
        return next((condition for condition in self.variant.require if not condition.value(scope)), None)

    def with_params(self, changes: Scope) -> Configuration:
        return replace(self, params={**self.params, **changes})


def _shape_names(buffers: Iterable[Buffer]) -> set[str]:
    """Those in the shapes of inputs and outputs. Scratch space is part of the solution, and not of the problem."""
    seen = [buffer for buffer in buffers if buffer.output or buffer.init not in (None, "zeros")]
    return {name for buffer in seen for name in buffer.shape_names}


def onnx_variant(kernel: Kernel) -> Variant:
    first = next(iter(kernel.variants.values()))
    buffers = kernel.buffers if any(b.output for b in kernel.buffers.values()) else first.buffers
    return replace(
        first,
        name=ONNX_VARIANT,
        description="",
        buffers=buffers,
        stages=(),
        params={},
        derive={},
        tune={},
        require=(),
        args={},
    )


def choose_variants(kernel: Kernel, names: Sequence[str], onnx: bool) -> list[Variant]:
    chosen = [each for name in names or ["all"] for each in (kernel.variants if name == "all" else [name])]
    variants = []
    for name in dict.fromkeys([*chosen, ONNX_VARIANT] if onnx else chosen):
        if name != ONNX_VARIANT and name not in kernel.variants:
            raise Error(f'no variant "{name}" in {kernel.name}{did_you_mean(name, kernel.variants)}')
        variants.append(onnx_variant(kernel) if name == ONNX_VARIANT else kernel.variants[name])
    return variants


def declared_params(kernel: Kernel) -> list[str]:
    own = (name for v in kernel.variants.values() for name in (*v.params, *v.tune, *v.derive))
    return list(dict.fromkeys([*kernel.params, *own, *adapter_facts(Adapter(""))]))


def uniform_override(names: Iterable[str]) -> str | None:
    """The first name, such as `args.job.fill`, that sets one value of a uniform and is no param."""
    return next((name for name in names if name.startswith(ARGS_PREFIX)), None)


def takes_param(kernel: Kernel, name: str, sweep: Sweep) -> bool:
    """Whether the manifest declares it, or the WGSL has a constant, a field or a placeholder that it could set."""
    if name in declared_params(kernel):
        return True
    if name.startswith(ARGS_PREFIX):
        name = re.split(r"[.\[]", name)[1]
    texts: list[str] = []
    for variant in kernel.variants.values():
        values = {**kernel.params, **variant.params, **{key: items[0] for key, items in sweep.items()}}
        context = kernel.context({**adapter_facts(Adapter("")), **values})
        for source in {stage.source for stage in variant.stages}:
            try:
                shader = load_shader(source, context)
            except Error:
                return True  # Compiling reports the real fault.
            if shader.has_field(name):
                return True
        texts += context.substitutions
    return any(re.match(rf"{re.escape(name)} = ", text) for text in texts)


def sweep_configurations(
    kernel: Kernel, variants: Sequence[Variant], preset: str | None, sweep: Sweep, paired: Sequence[Names] = ()
) -> Iterator[Configuration]:
    """Sizes vary slowest, so that the variants of one problem stand together.

    The values of `paired` names go together, place by place. All others are crossed.
    """
    if preset is not None and preset not in kernel.presets:
        raise Error(f'no preset "{preset}" in {kernel.name}{did_you_mean(preset, kernel.presets)}')
    chosen: dict[str, Sequence[Value]] = {name: [value] for name, value in kernel.presets.get(preset or "", {}).items()}
    chosen |= sweep
    axes = _axes(chosen, paired)
    check_size(math.prod(map(len, axes)))
    for name, values in sweep.items():
        default = next((p[name] for p in (kernel.params, *(v.params for v in variants)) if name in p), "")
        if not isinstance(default, str) and (text := next((v for v in values if isinstance(v, str)), None)) is not None:
            raise Error(f'param "{name}" takes a number, not "{text}"{power_hint(text)}')
    own = {name for variant in kernel.variants.values() for name in (*variant.params, *variant.derive)}
    shared = {name for name in chosen if name in kernel.params or name not in own}
    for problem in itertools.product(*(_grouped(axis, shared) for axis in axes)):
        for variant in variants:
            names = {*shared, *variant.params, *variant.derive}
            for groups in itertools.product(*(_grouped(points, names) for points in problem)):
                given = {name: value for group in groups for name, value in group[0].items() if name in names}
                yield Configuration(kernel, variant, {**variant.untuned, **kernel.params, **variant.params, **given})


def _axes(sweep: Sweep, paired: Sequence[Names]) -> list[list[Scope]]:
    """What is crossed. A point of an axis sets one param, or several that are paired."""
    partners = {name: tuple(other for other in names if other in sweep) for names in paired for name in names}
    return [
        [dict(zip(names, values, strict=True)) for values in zip(*(sweep[name] for name in names), strict=True)]
        for names in dict.fromkeys(partners.get(name, (name,)) for name in sweep)
    ]


def _grouped(points: Sequence[Scope], names: set[str]) -> list[list[Scope]]:
    """Points that give these names the same values stand together."""
    groups: dict[tuple[Value, ...], list[Scope]] = {}
    for point in points:
        groups.setdefault(tuple(value for name, value in point.items() if name in names), []).append(point)
    return list(groups.values())
