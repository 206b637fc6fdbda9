"""Reads what a manifest says that a step does: its stages, and the buffers that then change places."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from pathlib import Path

from gpuprof.errors import Error, Location, did_you_mean
from gpuprof.files import resolve
from gpuprof.kernel.expressions import Expression
from gpuprof.kernel.model import Part, Stage, Swap, Transfer, Unit
from gpuprof.kernel.toml_table import Table

SCALARS = (bool, int, float, str)
DISPATCH_KEYS = (
    "entry", "each", "workgroups", "invocations", "over", "indirect", "source", "bind", "fold", "coresident", "when",
)  # fmt: skip
TRANSFER_KEYS = ("copy", "to", "clear", "when")
_FORMS = (
    "a stage has `entry` with `workgroups`, `invocations` or `indirect`; `each` with `over`; "
    "`copy` with `to`; or `clear`"
)


def expression(table: Table, key: str) -> Expression | None:
    return Expression(table.get(key, *SCALARS), table.at(key)) if key in table else None


def expressions(table: Table, key: str) -> tuple[Expression, ...]:
    return tuple(Expression(item, table.at(key)) for item in table.items(key, *SCALARS))


def read_stages(
    tables: Sequence[Table], owner: Table, folder: Path, buffers: Collection[str]
) -> tuple[tuple[Stage, ...], tuple[Transfer, ...]]:
    """`owner` has the `source` of the stages that name none."""
    stages: list[Stage] = []
    transfers = []
    for table in tables:
        table.only([*DISPATCH_KEYS, *TRANSFER_KEYS])
        if any(key in table for key in ("copy", "to", "clear")):
            transfers.append(_transfer(table, len(stages), buffers))
        else:
            stages.append(_stage(table, table if "source" in table else owner, folder, buffers))
    return tuple(stages), tuple(transfers)


def _stage(table: Table, owner: Table, folder: Path, buffers: Collection[str]) -> Stage:
    unit = _unit(table)
    is_indirect = unit is Unit.INDIRECT
    counts = () if is_indirect else _counts(table, unit)
    function_key = "each" if unit is Unit.ITEMS else "entry"
    if "source" not in owner:
        raise Error('this stage has no WGSL file; add source = "FILE.wgsl"', table.at())
    if unit is Unit.ITEMS and "coresident" in table:
        raise table.error("coresident", "`coresident` is for `entry` stages; use the persistent strategy")
    for key in ("fold", "coresident"):
        if is_indirect and table.get(key, bool):
            raise table.error(key, f"`{key}` needs the counts beforehand, and an `indirect` stage gets them on the GPU")
    bind = table.table("bind")
    ranges = {key: _part(bind, key, buffers) for key in bind if isinstance(bind.get(key, str, dict), dict)}
    return Stage(
        function=table.get(function_key, str),
        source=resolve(folder, owner.get("source", str)),
        unit=unit,
        counts=counts,
        at=table.at(function_key),
        source_at=owner.at("source"),
        bind={key: ranges[key].buffer if key in ranges else bind.get(key, str) for key in bind},
        ranges={key: part for key, part in ranges.items() if not part.is_whole},
        indirect=_part(table, "indirect", buffers, ("buffer", "offset")) if is_indirect else None,
        fold=table.get("fold", bool, default=False),
        coresident=table.get("coresident", bool, default=False),
        when=expression(table, "when"),
    )


def _unit(stage: Table) -> Unit:
    units = [unit for unit in Unit if unit in stage]
    is_each = "each" in stage
    if ("entry" in stage) == is_each or len(units) != 1 or is_each != (units[0] is Unit.ITEMS):
        raise Error(_FORMS, stage.at())
    return units[0]


def _counts(stage: Table, unit: Unit) -> tuple[Expression, ...]:
    counts = expressions(stage, unit)
    most = 1 if unit is Unit.ITEMS or stage.get("fold", bool) else 3
    if not 1 <= len(counts) <= most:
        wanted = "one count here" if most == 1 else "one to three counts"
        raise stage.error(unit, f'"{unit}" takes {wanted}')
    return counts


def _transfer(table: Table, position: int, buffers: Collection[str]) -> Transfer:
    keys = set(table) - {"when"}
    when = expression(table, "when")
    if keys == {"clear"}:
        return Transfer(None, _part(table, "clear", buffers), position, when)
    if keys != {"copy", "to"}:
        raise Error(f"{_FORMS}; a copy or a clear takes no other key but `when`", table.at())
    source = _part(table, "copy", buffers)
    target = _part(table, "to", buffers)
    if source.buffer == target.buffer:
        raise Error(f'WebGPU cannot copy within "{source.buffer}"; copy by way of a second buffer', target.at)
    return Transfer(source, target, position, when)


def _part(table: Table, key: str, buffers: Collection[str], keys: Sequence[str] = ("buffer", "offset", "size")) -> Part:
    """A buffer's name, or a table for a range of it."""
    if isinstance(name := table.get(key, str, dict), str):
        part = Part(name, table.at(key))
    else:
        range_ = table.table(key).only(keys)
        if "buffer" not in range_:
            raise table.error(key, 'a range needs its buffer, as in { buffer = "arena", offset = 256 }')
        part = Part(range_.get("buffer", str), table.at(key), expression(range_, "offset"), expression(range_, "size"))
    _check_listed(part.buffer, buffers, part.at)
    return part


def read_swaps(table: Table, buffers: Collection[str]) -> tuple[Swap, ...]:
    swaps: list[Swap] = []
    at = table.at("swap")
    for pair in table.get("swap", list, default=[]):
        if not (isinstance(pair, list) and len(pair) == 2 and all(isinstance(name, str) for name in pair)):
            raise Error('"swap" is a list of pairs of buffers, as in swap = [["a", "b"]]', at)
        names = [*pair, *(name for swap in swaps for name in swap.names)]
        for name in pair:
            _check_listed(name, buffers, at)
            if names.count(name) > 1:
                raise Error(f'"{name}" is named twice in `swap`, and can change places with only one other', at)
        swaps.append(Swap((pair[0], pair[1]), at))
    return tuple(swaps)


def _check_listed(name: str, buffers: Collection[str], at: Location) -> None:
    if name not in buffers:
        raise Error(f'no buffer "{name}" under [buffers]{did_you_mean(name, buffers)}', at)
