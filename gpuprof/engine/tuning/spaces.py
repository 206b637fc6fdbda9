"""Which of a manifest's `tune` names are worth searching."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from gpuprof.engine.session import Session
from gpuprof.errors import Error
from gpuprof.kernel.configuration import HAS_SUBGROUP_MATRIX, sweep_configurations
from gpuprof.plan.case import Case
from gpuprof.wgsl.values import Value
from gpuprof.worker.messages import Reaches
from gpuprof.worker.sent_case import SentCase

Space = dict[str, tuple[Value, ...]]


def search_spaces(session: Session, cases: Sequence[Case], fixed: Sequence[str]) -> dict[str, Space]:
    """By variant. A name that changes nothing in any variant is an error, as its winner would be chosen by noise."""
    spaces: dict[str, Space] = {}
    idle: dict[str, Case] = {}
    for case in cases:
        variant = case.configuration.variant
        space = spaces.setdefault(variant.name, {})
        for name in (name for name in variant.tune if name not in fixed and name not in space):
            if _reaches(session, case, name):
                space[name] = variant.tune[name]
            else:
                idle[name] = case
    for name, case in idle.items():
        if any(name in space for space in spaces.values()):
            continue
        if not any(_reaches(session, other, name) for other in _other_uses(case, name)):
            raise Error(
                f'the tune name "{name}" reaches nothing: it changes neither the WGSL nor what is dispatched. '
                "Name a module-level const, an override, a placeholder, a uniform's field or a param of the stages",
                case.configuration.variant.tune_at[name],
            )
        session.job.warn(f'the tune name "{name}" changes nothing in these cases, so it is not searched')
    sizes = {
        name
        for case in cases
        for name in spaces[case.configuration.variant.name]
        if name in case.configuration.size_params
    }
    for name in sorted(sizes):
        session.job.warn(
            f'the tune name "{name}" sizes an input or an output, so each of its values is a problem apart'
        )
    return spaces


def _reaches(session: Session, case: Case, name: str) -> bool:
    worker = session.job.engine.worker(case.adapter)
    worker.open(session.job)
    return worker.call(session.job, session.settings.timeout_s, Reaches(SentCase.of(case), name))


def _other_uses(case: Case, name: str) -> Iterator[Case]:
    """A name may be meant for another variant, another size, or another kind of adapter."""
    kernel = case.configuration.kernel
    variants = [variant for variant in kernel.variants.values() if name in variant.tune]
    for preset in (None, *kernel.presets):
        for configuration in sweep_configurations(kernel, variants, preset, {}):
            for has in (True, False):
                yield replace(
                    case,
                    configuration=configuration.with_params(
                        {"HAS_SUBGROUPS": has, "HAS_F16": has, HAS_SUBGROUP_MATRIX: has}
                    ),
                )
