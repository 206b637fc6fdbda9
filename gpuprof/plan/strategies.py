"""The strategies and their options. Each is one function from a program to a plan."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from gpuprof.errors import Error, did_you_mean
from gpuprof.kernel.sweeps import check_size, parse_values
from gpuprof.plan.builder import Builder, Learned, Planned
from gpuprof.plan.dispatched import dispatch_stages
from gpuprof.plan.fused import fuse_megakernel, fuse_persistent
from gpuprof.plan.model import ArgsMode, Schedule
from gpuprof.plan.program import Program

DEFAULT_STRATEGY = "single-pass"
ARGS_MODES = (ArgsMode.RING, ArgsMode.DYNAMIC, ArgsMode.IMMEDIATE)
# Options reach WGSL as u32.
MAX_OPTION = 2**24

Options = Mapping[str, int | str]


@dataclass(frozen=True)
class Kind:
    summary: str
    # Each option's default. "" and 0 leave the choice to gpuprof.
    options: Options
    build: Callable[[Builder, Options], Planned]


def _args_mode(options: Options) -> ArgsMode | None:
    return ArgsMode(str(options["args"])) if options["args"] else None


def _dispatched(schedule: Schedule) -> Callable[[Builder, Options], Planned]:
    return lambda builder, options: dispatch_stages(builder, _args_mode(options), schedule)


def _multi_dispatch(builder: Builder, options: Options) -> Planned:
    per_submit = int(options["chunk"]) * len(builder.program.step)
    return dispatch_stages(builder, _args_mode(options), Schedule(per_submit, int(options["inflight"])))


def _megakernel(builder: Builder, options: Options) -> Planned:
    return fuse_megakernel(builder, int(options["chunk"]), Schedule(int(options["per_submit"]), inflight=2))


def _persistent(builder: Builder, options: Options) -> Planned:
    schedule = Schedule(int(options["per_submit"]), int(options["inflight"]))
    return fuse_persistent(builder, int(options["chunk"]), int(options["workgroups"]), schedule)


_ARGS = {"args": ""}
STRATEGIES = {
    "sync-each": Kind("Submits and waits after every dispatch", _ARGS, _dispatched(Schedule(1, inflight=1))),
    "submit-each": Kind("A command buffer for every dispatch, and one wait", _ARGS, _dispatched(Schedule(1))),
    "pass-each": Kind("A pass for every dispatch, and one submit", _ARGS, _dispatched(Schedule(pass_each=True))),
    "single-pass": Kind("Every dispatch in one pass", _ARGS, _dispatched(Schedule())),
    "multi-dispatch": Kind(
        "Chunks of steps, each recorded while earlier ones run",
        {"chunk": 1024, "inflight": 2, **_ARGS},
        _multi_dispatch,
    ),
    "indirect": Kind("One pass, with workgroup counts read from a buffer", _ARGS, _dispatched(Schedule(indirect=True))),
    "megakernel": Kind("One workgroup loops over the steps", {"chunk": 1024, "per_submit": 16}, _megakernel),
    "persistent": Kind(
        "Many workgroups loop over the steps, and meet at a spin barrier",
        {"chunk": 1024, "per_submit": 8, "inflight": 2, "workgroups": 0},
        _persistent,
    ),
}


@dataclass(frozen=True)
class Strategy:
    name: str = DEFAULT_STRATEGY
    # Only those that the user gave.
    options: Options = field(default_factory=dict)

    def __str__(self) -> str:
        options = ",".join(f"{name}={value}" for name, value in sorted(self.options.items()))
        return f"{self.name}:{options}" if options else self.name

    def plan(self, program: Program, learned: Learned | None = None) -> Planned:
        kind = STRATEGIES[self.name]
        return kind.build(Builder(program, learned or Learned()), {**kind.options, **self.options})


def parse_strategies(texts: Sequence[str]) -> list[Strategy]:
    """`all`, or `name:option=value,option=value/value`, where a slash or a range sweeps."""
    found: dict[str, Strategy] = {}
    for text in texts or [DEFAULT_STRATEGY]:
        name, _, rest = (part.strip() for part in text.partition(":"))
        if name == "all" and not rest:
            found |= {each: Strategy(each) for each in STRATEGIES}
            continue
        if name not in STRATEGIES:
            raise Error(f'no strategy "{name}"{did_you_mean(name, STRATEGIES)}')
        sweep = dict(_option(name, item) for item in rest.split(",") if item.strip())
        check_size(math.prod(map(len, sweep.values())))
        for values in itertools.product(*sweep.values()):
            strategy = Strategy(name, dict(zip(sweep, values, strict=True)))
            found[str(strategy)] = strategy
    return list(found.values())


def _option(strategy: str, item: str) -> tuple[str, list[int | str]]:
    name, equals, text = (part.strip() for part in item.partition("="))
    known = STRATEGIES[strategy].options
    if not equals:
        raise Error(f'write the options of {strategy} as name=value, and sweep them as name=1/2/4, not "{item}"')
    if name not in known:
        raise Error(f'{strategy} has no option "{name}"{did_you_mean(name, known)}')
    values: list[int | str] = []
    for value in parse_values(text.replace("/", ",")):
        if name == "args" and value not in ARGS_MODES:
            raise Error(f'no args mode "{value}"{did_you_mean(str(value), ARGS_MODES)}')
        if name != "args" and not (type(value) is int and 1 <= value <= MAX_OPTION):
            raise Error(f"{name} of {strategy} must be a whole number from 1 to {MAX_OPTION:,}, not {value}")
        values.append(value if isinstance(value, str) else int(value))
    return name, values
