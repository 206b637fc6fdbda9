"""What is printed of a run on several machines or GPUs."""

from __future__ import annotations

from gpuprof.api.machines import describe_compromises, machine_table
from gpuprof.api.reports import Command, Report
from gpuprof.cli.tables import print_table
from gpuprof.cli.terminal import say


def print_machines(report: Report) -> None:
    # Each machine's search tries configurations of its own, and most of them briefly.
    if report.command != Command.TUNE and (table := machine_table(report.results)):
        headings, rows = table
        say("")
        print_table(headings, rows, headings[1:])
    if lines := describe_compromises(report):
        say("", *lines)
