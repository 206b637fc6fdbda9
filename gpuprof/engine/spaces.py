"""Which of a manifest's `tune` names are worth searching."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from gpuprof.engine.session import Session
from gpuprof.errors import Error
from gpuprof.kernel.configuration import sweep_configurations
from gpuprof.plan.case import Case
from gpuprof.wgsl.constants import Value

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
        if not any(name in space for space in spaces.values()) and not _reaches_another_variant(session, case, name):
            raise Error(
                f'the tune name "{name}" reaches nothing: it changes neither the WGSL nor what is dispatched. '
                "Name a module-level const, an override, a placeholder, a uniform's field or a param of the stages",
                case.configuration.variant.tune_at[name],
            )
    return spaces


def _reaches(session: Session, case: Case, name: str) -> bool:
    worker = session.job.engine.worker(case.adapter)
    worker.open(session.job)
    return bool(worker.call(session.job, session.settings.timeout_s, "reaches", case.alone(), name))


def _reaches_another_variant(session: Session, case: Case, name: str) -> bool:
    """A name at the top of the manifest may be meant for a variant that is not being tuned."""
    kernel = case.configuration.kernel
    others = [v for v in kernel.variants.values() if name in v.tune and v.name != case.configuration.variant.name]
    configurations = sweep_configurations(kernel, others, None, {})
    return any(_reaches(session, replace(case, configuration=c), name) for c in configurations)
