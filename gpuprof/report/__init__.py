"""Records, statistics, comparisons, findings, file formats and history."""
