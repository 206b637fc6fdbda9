"""A sample of `benchmarks.mutations`, which takes each barrier and guard out of the built-ins."""

from benchmarks.mutations import Outcome, mutants
from benchmarks.removals import Kind


def test_each_barrier_and_guard_of_the_tiled_matmul_is_missed_when_it_goes():
    tried = list(mutants("matmul", "tiled"))
    barriers = [mutant for mutant in tried if mutant.removal.kind is Kind.BARRIER]
    assert [[fault.code for fault in mutant.result.faults] for mutant in barriers] == [["race"], ["race"]]
    assert [mutant.outcome is Outcome.SURVIVED for mutant in tried] == [bool(mutant.excuse) for mutant in tried]
    assert all(len(mutant.result.error_faults) <= 1 for mutant in tried)
