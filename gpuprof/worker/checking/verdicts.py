"""Runs a case and judges what it wrote."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from gpuprof.errors import Cause, Untrusted
from gpuprof.kernel.data import digest
from gpuprof.kernel.generated import HUGE, TINY
from gpuprof.plan.guards import loop_cap_message
from gpuprof.report.adapter import Quirk
from gpuprof.report.records import Check, Settings, StageShape, Status
from gpuprof.wgsl.semantics.layout import Data, field, field_paths, field_type
from gpuprof.worker.activities import Activity, Announce
from gpuprof.worker.checking import elements
from gpuprof.worker.checking.cancellation import excuse_cancellation
from gpuprof.worker.checking.doubts import doubts_on
from gpuprof.worker.checking.elements import Compared, FieldPath
from gpuprof.worker.checking.f16_advice import f16_advice
from gpuprof.worker.checking.poison import count_poison, differences
from gpuprof.worker.checking.tolerance import DEFAULT_FACTORS, plain_size, typical_size
from gpuprof.worker.runners import Runner

SLIGHT_ERROR = 1e-3
# A kernel that changes less of its outputs has most likely returned early.
LITTLE_SHARE = 0.01


def judge(runner: Runner, settings: Settings, announce: Announce) -> tuple[Check, dict[str, Data]]:
    """Outputs that are known to pass are not compared again, so their check has no figures."""
    try:
        outputs = runner.run_once()
        announce(Activity.COMPARING)
        if runner.passed_outputs and runner.passed_outputs == hashes(outputs):
            verdict = Check(Status.PASS)
        else:
            verdict = verdict_on(runner, outputs, hard=settings.hard or runner.problem.pattern is not None)
        if not verdict.passed and (skipped := runner.unrun_stage()):
            status = Status.FAIL if verdict.status is Status.FAIL else Status.UNSUPPORTED
            return replace(verdict, status=status, message=_joined(skipped, verdict.message), cause=None), outputs
        if race := _find_race(runner, outputs, settings.repeat, announce):
            return replace(verdict, status=Status.FAIL, message=_joined(race, verdict.message)), outputs
    except Untrusted as error:
        return Check(Status.FAIL, error.diagnostic.message), {}
    # A loop that is cut short may leave the right values, and would be timed as if it had run.
    if outputs and not (verdict.passed and settings.hard) and runner.loops_were_cut():
        status = Status.UNSUPPORTED if verdict.passed else Status.FAIL
        return replace(
            verdict, status=status, message=_joined(loop_cap_message(runner.adapter), verdict.message)
        ), outputs
    if stage := runner.skipped_stage():
        return Check(Status.UNSUPPORTED, _skipped_message(stage)), outputs
    return verdict, outputs


def hashes(outputs: Mapping[str, Data]) -> dict[str, str]:
    return {name: digest(array) for name, array in outputs.items()}


def _skipped_message(stage: StageShape) -> str:
    return (
        f"this driver silently skips {stage.name}, as Metal does when a workgroup needs more registers than there "
        f"are; use a workgroup size below {stage.workgroup_size:,}"
    )


def _joined(*parts: str) -> str:
    return "; ".join(filter(None, parts))


def _find_race(runner: Runner, outputs: Mapping[str, Data], repeat: int, announce: Announce) -> str:
    for number in range(2, repeat + 1 if outputs else 0):
        again = runner.run_once()
        announce(Activity.COMPARING)
        if counts := {name: n for name in outputs if (n := differences(outputs[name], again[name]))}:
            changed = ", ".join(f"{n:,} {'element' if n == 1 else 'elements'} of {name}" for name, n in counts.items())
            verb = "differs" if sum(counts.values()) == 1 else "differ"
            return f"a race: {changed} {verb} between run 1 and run {number}"
    return ""


def verdict_on(runner: Runner, outputs: Mapping[str, Data], hard: bool) -> Check:
    compared: list[Compared] = []
    for name, want in runner.expected.items():
        buffer = runner.problem.buffers[name]
        poisoned = name in runner.poisoned
        compared += elements.compare(buffer, outputs[name], want, poisoned, hard, _atol_scales(runner, name))
    if not compared:
        return _unchecked(runner, outputs)
    if failed := [item for item in compared if item.check.wrong]:
        if not (excused := excuse_cancellation(runner.reference, failed)):
            messages = [
                _joined(item.message, _advice(runner, item), _fast_math_advice(runner, item)) for item in failed
            ]
            if _are_captured(runner, failed):
                messages.insert(0, "differs from the original")
            return Check(Status.FAIL, _joined(*messages), tuple(item.check for item in compared))
        compared = [excused.pop(0) if item.check.wrong else item for item in compared]
    checks = tuple(item.check for item in compared)
    if not any(item.finite for item in compared):
        has_finite = any(np.isfinite(item.want).any() for item in compared)
        what = "no value that the output's type can hold" if has_finite else "no finite value"
        return Check(Status.UNCHECKED, f"the reference has {what}", checks)
    if not hard and (blank := [item.check.name for item in compared if item.nans == item.got.size]):
        return Check(Status.UNCHECKED, f"the reference has no finite value for {', '.join(blank)}", checks)
    remarks = [item.message for item in compared]
    if _are_captured(runner, compared):
        remarks.insert(0, "agrees with the original")
    is_untouched = all(_is_untouched(runner, name, outputs[name]) for name in runner.expected)
    if is_untouched and (
        unwritten := next((name for name in runner.expected if _was_swapped_back(runner, name)), None)
    ):
        return Check(
            Status.FAIL, f"{unwritten} was never written, and is right only because it was swapped back", checks
        )
    doubts = () if hard else tuple(doubts_on(runner, compared, outputs, is_untouched))
    return Check(Status.PASS, _joined(*remarks, *doubts), checks, doubts=doubts)


def _are_captured(runner: Runner, compared: Sequence[Compared]) -> bool:
    """Such expected values are only what some program once computed, and that may itself be wrong."""
    return bool(runner.problem.configuration.kernel.captured) and all(item.buffer.spec.expected for item in compared)


def _is_untouched(runner: Runner, name: str, got: Data) -> bool:
    origin = runner.origin(name)
    return origin not in runner.poisoned and not differences(got, runner.starting_data(origin))


def _was_swapped_back(runner: Runner, name: str) -> bool:
    """After an even number of steps an output shows its partner's `init`, and its own poison is in the other buffer."""
    if name not in runner.poisoned:
        return False
    pair = (runner.read(each) for each in (name, runner.problem.buffers[name].partner))
    return any(left == size for left, size in (count_poison(data) for data in pair if data is not None))


def _atol_scales(runner: Runner, name: str) -> dict[FieldPath, float]:
    """A user's atol is meant for the usual inputs, so under a pattern it follows the size of the outputs."""
    pattern = runner.problem.pattern
    buffer = runner.problem.buffers[name]
    if not pattern or not buffer.spec.atol or buffer.spec.fixed_atol:
        return {}
    scales = {}
    usual = runner.reference.without_pattern()[name]
    for path in field_paths(buffer.layout.dtype):
        dtype = field_type(buffer.layout.dtype, path)
        if dtype.kind != "f":
            continue
        now, before = (typical_size(field(want, path), dtype) for want in (runner.expected[name], usual))
        if not now or not before:
            continue
        if pattern in (HUGE, TINY) and (now > before) == (pattern == HUGE):
            scales[path] = now / before
        else:
            # Other patterns do not scale the errors, so it grows no further than the default rtol would allow.
            by_default = DEFAULT_FACTORS[dtype.itemsize][0] * now / buffer.spec.atol
            scales[path] = max(1.0, min(now / before, by_default))
    return scales


def _advice(runner: Runner, item: Compared) -> str:
    spec = item.buffer.spec
    check = item.check
    if spec.has_norm_bound:
        return ""
    if not runner.problem.pattern:
        return (f16_advice(item) if runner.uses_f16 else "") or _atol_advice(item)
    if (
        spec.atol
        and check.atol < spec.atol
        and (check.max_abs_error or 0) <= spec.atol
        and not (check.nan or check.unwritten)
    ):
        return (
            f"atol shrank with the outputs, from {spec.atol:.2g} to {check.atol:.2g}; "
            f"if the kernel's error is absolute, as in fixed point, give the buffer {spec.name}: fixed_atol = true"
        )
    return ""


def _fast_math_advice(runner: Runner, item: Compared) -> str:
    if Quirk.FAST_MATH not in runner.adapter.quirks:
        return ""
    arrays = [item.want, *map(runner.problem.input, runner.problem.inputs)]
    if all(np.isfinite(array).all() for array in arrays if array.dtype.kind == "f"):
        return ""
    return (
        "this driver compiles with fast math, and may assume that no value is NaN or infinite; "
        "test for them by their bits, with bitcast<u32>"
    )


def _atol_advice(item: Compared) -> str:
    """For errors that are slight, and that the largest values would explain if they were no masks."""
    dtype = item.got.dtype
    error = item.largest_wrong_error
    check = item.check
    if dtype.kind != "f" or dtype.itemsize == 2 or item.buffer.spec.atol is not None or check.nan or check.unwritten:
        return ""
    if not 0 < error <= min(SLIGHT_ERROR, DEFAULT_FACTORS[dtype.itemsize][1] * plain_size(item.want, dtype)):
        return ""
    return (
        "these errors are slight beside the largest values, which the default atol leaves out; "
        f"if both come from the same sums, give the buffer {item.buffer.spec.name}: atol = {4 * error:.0e}"
    )


def _unchecked(runner: Runner, outputs: Mapping[str, Data]) -> Check:
    unwritten = []
    unchanged = []
    changed = total = 0
    for name, got in outputs.items():
        origin = runner.origin(name)
        if origin in runner.poisoned:
            left, size = count_poison(got)
            count = size - left
            # One byte in 256 equals the poison by chance.
            if left > (size // 64 if got.dtype.itemsize == 1 else 0):
                unwritten.append(f"{left:,} of {size:,} elements of {name} were never written")
        else:
            size = sum(field(got, path).size for path in field_paths(got.dtype))
            count = differences(got, runner.starting_data(origin))
            if count < LITTLE_SHARE * size:
                unchanged.append(f"only {count:,} of {size:,} elements of {name} changed")
        changed += count
        total += size
    if not changed and (outputs or runner.problem.configuration.kernel.guessed):
        return Check(Status.UNCHECKED, "the kernel wrote nothing", cause=Cause.WROTE_NOTHING)
    if changed < LITTLE_SHARE * total and not runner.problem.configuration.variant.parted.intersection(outputs):
        return Check(Status.UNCHECKED, _joined(*unwritten, *unchanged), cause=Cause.WROTE_LITTLE)
    return Check(Status.UNCHECKED, _joined(*unwritten))
