"""Reads a manifest into a kernel. None of the user's Python runs here."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from gpuprof.errors import Diagnostic, Error, Location, did_you_mean
from gpuprof.files import Files, resolve
from gpuprof.kernel.bounds import BOUND_NAMES, bound_trouble
from gpuprof.kernel.datafiles import KINDS_OF_FILE, data_file
from gpuprof.kernel.expressions import Expression
from gpuprof.kernel.model import (
    Arg,
    ArgValue,
    Buffer,
    Copy,
    DataFile,
    Fill,
    Function,
    Init,
    Kernel,
    Literal,
    SamplerSettings,
    Variant,
)
from gpuprof.kernel.stages import SCALARS, expression, expressions, read_stages, read_swaps
from gpuprof.kernel.sweeps import parse_values
from gpuprof.kernel.textures import FORMATS
from gpuprof.kernel.toml_table import Table
from gpuprof.report.faults import FaultCode
from gpuprof.report.records import ONNX_VARIANT, ModelPart
from gpuprof.wgsl.values import Value

FORMAT = 1
DEFAULT_VARIANT = "default"
DEFAULT_WORKGROUP_SIZE = 256
DTYPES = {
    **{
        f"{kind}{bits}": f"<{kind}{bits // 8}" for kind in "iuf" for bits in (8, 16, 32, 64) if kind + str(bits) != "f8"
    },
    **{f"{word}{bits}": f"<{word[0]}{bits // 8}" for word in ("int", "uint") for bits in (8, 16, 32, 64)},
    **{f"float{bits}": f"<f{bits // 8}" for bits in (16, 32, 64)},
}

_COMPARISONS = ("less", "less-equal", "greater", "greater-equal", "equal", "not-equal", "always", "never")
_SHARED_KEYS = (
    "description", "source", "stages", "params", "derive", "tune", "require",
    "steps", "workgroup_size", "buffers", "args", "fresh", "swap", "allow",
)  # fmt: skip
_KERNEL_KEYS = (
    "format",
    "captured",
    "model",
    "reference",
    "onnx",
    "include",
    "prelude",
    "bytes",
    "flops",
    "presets",
    "samplers",
    "variants",
)
_BUFFER_KEYS = (
    "shape",
    "init",
    "output",
    "expected",
    "rtol",
    "atol",
    "fixed_atol",
    "max_nmse",
    "min_cosine",
    "range",
    "dtype",
    "format",
    "fresh",
)
_KEYS_WITHOUT_EXPRESSIONS = (
    "params",
    "presets",
    "description",
    "captured",
    "model",
    "source",
    "reference",
    "onnx",
    "include",
    "prelude",
    "init",
    "expected",
    "tune",
    "allow",
)


def read_manifest(name: str, path: Path, text: str, files: Files, label: str = "") -> Kernel:
    """`label` stands for the file in messages, where the text is not what is on disk."""
    top = Table.parse(label or str(path), text, path.parent, files)
    if (number := top.get("format", int, default=FORMAT)) != FORMAT:
        raise top.error("format", f"this gpuprof reads manifests of format {FORMAT}, not {number}")
    top.only([*_KERNEL_KEYS, *_SHARED_KEYS])
    reader = _Reader(path.parent, top)
    listed = top.table("variants")
    for reserved in (ONNX_VARIANT, "all"):
        if reserved in listed:
            raise listed.error(reserved, f'"{reserved}" cannot name a variant, as it has a meaning on the command line')
    variants = {key: reader.variant(key, listed.table(key).only(_SHARED_KEYS)) for key in listed}
    presets = top.table("presets")
    reference = reader.callable("reference")
    kernel = Kernel(
        name=name,
        path=path,
        description=top.get("description", str, default=""),
        params=_params(top.table("params")),
        presets={key: _params(presets.table(key)) for key in presets},
        variants=_with_shared_args(variants) or {DEFAULT_VARIANT: reader.variant(DEFAULT_VARIANT, None)},
        buffers=reader.buffers(top, {}),
        samplers={key: _sampler(top.table("samplers").table(key)) for key in top.table("samplers")},
        reference=reference,
        onnx=reader.callable("onnx") or (reference if isinstance(reference, DataFile) else None),
        include=tuple(resolve(path.parent, folder) for folder in top.items("include", str)),
        prelude=tuple(resolve(path.parent, file) for file in top.items("prelude", str)),
        moved_bytes=expression(top, "bytes"),
        flops=expression(top, "flops"),
        captured=top.get("captured", str, default=""),
        part_of=_model_part(top.table("model")) if "model" in top else None,
        manifest=text,
        files=files,
        warnings=tuple(dict.fromkeys(_caret_warnings(top, top.values, ()))),
    )
    known = [*kernel.params, *(name for variant in kernel.variants.values() for name in variant.params)]
    for key, values in kernel.presets.items():
        if unknown := next((name for name in values if name not in known), None):
            raise presets.table(key).error(unknown, f'no param "{unknown}"{did_you_mean(unknown, known)}')
    return kernel


def _with_shared_args(variants: dict[str, Variant]) -> dict[str, Variant]:
    if len(variants) < 2:
        return variants
    shared = set.intersection(*(set(variant.args) for variant in variants.values()))
    return {
        name: replace(variant, args={key: replace(arg, shared=key in shared) for key, arg in variant.args.items()})
        for name, variant in variants.items()
    }


def _caret_warnings(top: Table, value: Any, keys: tuple[str | int, ...]) -> Iterator[Diagnostic]:
    """In `--set`, 2^20 is a power, so people write it here too."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if key not in _KEYS_WITHOUT_EXPRESSIONS:
                yield from _caret_warnings(top, item, (*keys, key))
    elif isinstance(value, str) and "^" in value:
        text = f'in a manifest ^ is XOR, so "{value}" is no power; write ** for a power, or xor(a, b) if XOR is meant'
        yield Diagnostic(text, top.at(*keys), "warning")


def _params(table: Table) -> dict[str, Value]:
    for key in table:
        value = table.get(key, *SCALARS)
        if not (key.isidentifier() or key.isdigit()) or key == "step":
            raise table.error(key, f'"{key}" cannot name a param')
        if isinstance(value, float) and not math.isfinite(value):
            raise table.error(key, f'param "{key}" must be finite')
    return dict(table.values)


def _model_part(table: Table) -> ModelPart:
    table.only(("name", "adapter", "wall_us", "part_us", "share", "places", "rival_nmse"))
    limits = {"wall_us": math.inf, "part_us": math.inf, "share": 1.0}
    figures = {key: table.get(key, int, float, default=-1) for key in limits}
    for key, limit in limits.items():
        if not 0 <= figures[key] <= limit or math.isinf(figures[key]):
            raise table.error(key, f'[model] needs "{key}", as {"0 to 1" if limit == 1 else "a time in microseconds"}')
    name, adapter = (table.get(key, str, default="") for key in ("name", "adapter"))
    nmse = table.get("rival_nmse", int, float, default=None)
    if nmse is not None and (trouble := bound_trouble("max_nmse", nmse)):
        raise table.error("rival_nmse", f"rival_nmse must be {trouble}")
    return ModelPart(name, adapter, places=max(1, table.get("places", int, default=1)), rival_nmse=nmse, **figures)


def _sampler(table: Table) -> SamplerSettings:
    table.only(("filter", "address", "compare"))
    usual = SamplerSettings()
    return SamplerSettings(
        table.choice("filter", ("linear", "nearest"), usual.filter),
        table.choice("address", ("clamp-to-edge", "repeat", "mirror-repeat"), usual.address),
        table.choice("compare", _COMPARISONS, usual.compare),
        table.at("filter"),
    )


def _arg(value: Any, table: Table, *keys: str) -> ArgValue:
    if isinstance(value, dict):
        return {key: _arg(item, table, *keys, key) for key, item in value.items()}
    if isinstance(value, list):
        return tuple(_arg(item, table, *keys) for item in value)
    if type(value) not in SCALARS:
        raise Error("an argument is a number, an expression, a list or a table", table.at(*keys))
    return Expression(value, table.at(*keys))


def _tune_values(table: Table, key: str) -> tuple[Value, ...]:
    is_text = isinstance(table.values[key], str)
    values = parse_values(table.values[key], table.at(key)) if is_text else table.items(key, *SCALARS)
    if not values:
        raise table.error(key, f'"{key}" has no values to try')
    return tuple(dict.fromkeys(values))


def _allowed_faults(table: Table) -> tuple[FaultCode, ...]:
    known = [code.value for code in FaultCode]
    codes = table.items("allow", str)
    for code in codes:
        if code not in known:
            raise table.error("allow", f'no fault "{code}"{did_you_mean(code, known)}')
    return tuple(map(FaultCode, dict.fromkeys(codes)))


class _Reader:
    def __init__(self, folder: Path, top: Table) -> None:
        self.folder = folder
        self.top = top

    def callable(self, key: str) -> Function | DataFile | None:
        if (text := self.top.get(key, str)) is None:
            return None
        if text.lower().endswith(".onnx"):
            return DataFile(resolve(self.folder, text), self.top.at(key))
        if function := self._function(text, self.top.at(key)):
            return function
        raise self.top.error(key, f'"{key}" must be "file.py:function" or "model.onnx", not "{text}"')

    def _function(self, text: str, at: Location) -> Function | None:
        file, _, name = text.rpartition(":")
        return Function(resolve(self.folder, file), name, at) if file.endswith(".py") and name.isidentifier() else None

    def variant(self, name: str, own: Table | None) -> Variant:
        """What stands at the top of the manifest holds for every variant that does not say otherwise."""
        layers = [self.top, own] if own is not None else [self.top]

        def last(key: str) -> Table:
            return next((table for table in reversed(layers) if key in table), layers[-1])

        def merged(key: str) -> list[tuple[str, Table]]:
            return [(item, table.table(key)) for table in layers for item in table.table(key)]

        if not last("stages").tables("stages"):
            example = 'stages = [{ entry = "main", workgroups = [1] }]'
            raise last("stages").error("stages", f'variant "{name}" has no stages; add, for example, {example}')
        args: dict[str, Arg] = {}
        for key, table in merged("args"):
            value = _arg(table.values[key], table, key)
            below = args[key].value if key in args else None
            args[key] = Arg(
                below | value if isinstance(below, dict) and isinstance(value, dict) else value, table.at(key)
            )
        buffers = self.buffers(self.top, {})
        if own is not None:
            buffers = self.buffers(own, buffers)
        stages, transfers = read_stages(last("stages").tables("stages"), last("source"), self.folder, buffers)
        fresh = [table.table(key).get("fresh", bool) for key, table in merged("buffers")]
        return Variant(
            name=name,
            description=own.get("description", str, default="") if own is not None else "",
            stages=stages,
            transfers=transfers,
            swaps=read_swaps(last("swap"), buffers),
            params=_params(own.table("params")) if own is not None else {},
            derive={key: Expression(table.get(key, *SCALARS), table.at(key)) for key, table in merged("derive")},
            tune={key: _tune_values(table, key) for key, table in merged("tune")},
            tune_at={key: table.at(key) for key, table in merged("tune")},
            require=tuple(condition for table in layers for condition in expressions(table, "require")),
            steps=expression(last("steps"), "steps") or Expression(1),
            workgroup_size=expression(last("workgroup_size"), "workgroup_size") or Expression(DEFAULT_WORKGROUP_SIZE),
            buffers=buffers,
            args=args,
            fresh=last("fresh").get("fresh", bool, default=False) or any(fresh),
            allow=_allowed_faults(last("allow")),
        )

    def buffers(self, owner: Table, below: Mapping[str, Buffer]) -> dict[str, Buffer]:
        listed = owner.table("buffers")
        buffers = dict(below)
        for name in listed:
            buffers[name] = self._buffer(
                listed.table(name).only(_BUFFER_KEYS), below.get(name, Buffer(name, listed.at(name)))
            )
        for name, buffer in buffers.items():
            if isinstance(buffer.init, Copy):
                original = buffers.get(buffer.init.buffer)
                if original is None or original.init is None or isinstance(original.init, Copy):
                    inputs = [b.name for b in buffers.values() if b.init is not None and not isinstance(b.init, Copy)]
                    hint = did_you_mean(buffer.init.buffer, inputs)
                    raise Error(f'no input "{buffer.init.buffer}" to copy{hint}', listed.at(name, "init"))
            if buffer.expected and not buffer.output:
                raise Error(f'"{name}" has `expected`, so it needs output = true', listed.at(name, "expected"))
        return buffers

    def _buffer(self, table: Table, below: Buffer) -> Buffer:
        changes: dict[str, Any] = {
            "shape": expressions(table, "shape"),
            "init": self._data(table, "init", tuple(Fill)),
            "output": table.get("output", bool),
            "expected": self._data(table, "expected", ()),
            **{key: table.get(key, int, float) for key in BOUND_NAMES},
            "fixed_atol": table.get("fixed_atol", bool),
            "range": tuple(float(bound) for bound in table.items("range", int, float)),
            "dtype": DTYPES.get(table.choice("dtype", list(DTYPES))),
            "format": table.choice("format", list(FORMATS)),
        }
        for key in BOUND_NAMES:
            if key in table and (wanted := bound_trouble(key, changes[key])):
                raise table.error(key, f'"{key}" must be {wanted}')
        if "range" in table and not (len(changes["range"]) == 2 and changes["range"][0] <= changes["range"][1]):
            raise table.error("range", '"range" must be [lowest, highest]')
        return replace(below, **{key: value for key, value in changes.items() if key in table})

    def _data(self, table: Table, key: str, words: Sequence[str]) -> Init | None:
        value = table.get(key, str, int, float, list, dict)
        if isinstance(value, dict) and list(value) == ["copy"] and words:
            return Copy(table.table(key).get("copy", str))
        if not isinstance(value, str):
            return None if value is None else Literal(value)
        if value in words:
            return Fill(value)
        if words and (function := self._function(value, table.at(key))):
            return function
        if file := data_file(self.folder, value, table.at(key)):
            return file
        hint = did_you_mean(value, words) if words and "." not in value else f"; name {KINDS_OF_FILE}"
        raise table.error(key, f'unknown {key} "{value}"{hint}')
