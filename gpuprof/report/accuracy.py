"""Of several variants that all pass, those whose error is far larger."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from gpuprof.report.records import Finding, Result
from gpuprof.report.text import format_error, format_ratio

# Of the root mean square errors. Another order of summing moves them by less.
NOTABLE = 3
# Under this, an error is a few roundings of f32.
LEAST_NMSE = 1e-11


def less_accurate(results: Sequence[Result], labels: Sequence[str]) -> Iterator[tuple[int, Finding]]:
    """For results of one problem: the position of each that has such a finding, and that."""
    errors = {i: nmse for i, r in enumerate(results) if r.check.outputs_right and (nmse := r.check.nmse) is not None}
    if not errors:
        return
    best = min(errors, key=errors.__getitem__)
    for index, nmse in errors.items():
        if nmse > max(LEAST_NMSE, NOTABLE**2 * errors[best]):
            evidence = f"It passes with an NMSE of {format_error(nmse)}, and {labels[best]} is exact."
            if errors[best]:
                evidence = (
                    f"It passes, but its root mean square error is {format_ratio(math.sqrt(nmse / errors[best]))}× "
                    f"that of {labels[best]}: an NMSE of {format_error(nmse)} against {format_error(errors[best])}."
                )
            remedy = "If that matters, look for sums that are kept in f16, and hold the output to a `max_nmse`."
            yield index, Finding("less-accurate", evidence, remedy)
