"""What makes a pass worth less than it seems."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

from gpuprof.report.records import ONNX_VARIANT
from gpuprof.worker.checking.elements import Compared
from gpuprof.worker.checking.norms import is_only_by_norm, norm_weaknesses
from gpuprof.worker.runners import Runner

# More elements than this that owe their pass to atol alone are no longer the few that happen to lie near zero.
UNLIKE_SHARE = 0.1


def doubts_on(
    runner: Runner, compared: Sequence[Compared], outputs: Collection[str], is_untouched: bool
) -> Iterator[str]:
    yield from _weaknesses(compared)
    if is_untouched:
        yield "the outputs are as they started, so a kernel that does nothing would pass too"
    if unknown := [name for name in outputs if name not in runner.expected]:
        yield f"nothing is expected of {', '.join(unknown)}"
    if spare := runner.problem.unmarked:
        yield f"the reference also gives {', '.join(spare)}, which only output = true would check"
    if runner.problem.configuration.kernel.part_of:
        yield from _flat_inputs(runner)


def zeros_would_pass(name: str) -> str:
    return f"atol is larger than every expected value of {name}, so zeros would pass too"


def _weaknesses(compared: Sequence[Compared]) -> Iterator[str]:
    if all(item.got.dtype.kind == "f" and item.finite == item.got.size and not item.largest for item in compared):
        yield "every expected value is 0, which proves little"
    for item in compared:
        name = item.check.name
        if item.nans:
            yield f"{item.nans:,} of {item.got.size:,} expected values of {name} are NaN, which proves little"
        if is_only_by_norm(item.buffer.spec, item.got.dtype):
            yield from norm_weaknesses(name, item.buffer.spec, item.sums, item.want, item.got.dtype)
        elif 0 < item.largest <= item.check.atol:
            yield zeros_would_pass(name)
        elif item.unlike > max(2, UNLIKE_SHARE * item.got.size):
            rtol, atol = item.check.rtol, item.check.atol
            cause = f"rtol is {rtol:g}" if rtol > 0.5 else f"those are below atol, which is {atol:.2g}"
            yield (
                f"{item.unlike:,} of {item.got.size:,} elements of {name} are nothing like their expected values, "
                f"and pass only because {cause}"
            )


def _flat_inputs(runner: Runner) -> Iterator[str]:
    """Of nodes that were cut from a model, whose generated masks and token types are one value everywhere."""
    if runner.problem.configuration.variant.name == ONNX_VARIANT:
        return
    for name in runner.problem.inputs:
        data = runner.problem.input(name)
        if data.size > 1 and not data.dtype.names and (data == data.flat[0]).all():
            yield (
                f"{name} is {data.flat[0] + 0:g} everywhere, so a kernel that misreads it would pass too; "
                "check it on varied data, with --input or an init"
            )
