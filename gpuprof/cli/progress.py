"""A progress bar on stderr, for work that lasts."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from gpuprof.api.jobs import Advanced, Event, Listener, Printed
from gpuprof.errors import printable

# In a log, where a bar cannot be redrawn, a line is written this often.
LOG_INTERVAL_S = 10


@contextmanager
def progress_bar() -> Iterator[Listener]:
    console = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    logged = time.monotonic()
    # Slowly, as drawing takes processor time from a software adapter.
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal, refresh_per_second=4
    ) as bar:
        task = bar.add_task("Starting", total=1)

        def listen(_: int, event: Event) -> None:
            nonlocal logged
            if isinstance(event, Printed):
                sys.stderr.write(event.text)
            elif isinstance(event, Advanced):
                bar.update(task, description=printable(event.text, one_line=True), completed=min(event.share, 0.999))
                if not console.is_terminal and time.monotonic() - logged > LOG_INTERVAL_S:
                    logged = time.monotonic()
                    print(f"{printable(event.text, one_line=True)}: {event.share:.0%}", file=sys.stderr)

        yield listen
