"""Runs parts of each workgroup one after another, from barrier to barrier, which is as legal as lockstep."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence

# It is given what to call at each barrier.
Strand = Callable[[Callable[[], None]], None]


class _Abandoned(Exception):
    """Another strand has failed."""


def take_turns(strands: Sequence[Strand]) -> None:
    """Each has a thread, only so that it keeps its place. One runs at a time."""
    turns = [threading.Semaphore(0) for _ in strands]
    paused = threading.Semaphore(0)
    unfinished = list(range(len(strands)))
    errors: list[BaseException] = []

    def work(number: int) -> None:
        def wait() -> None:
            turns[number].acquire()
            if errors:
                raise _Abandoned

        def meet() -> None:
            paused.release()
            wait()

        try:
            wait()
            strands[number](meet)
        except BaseException as error:  # It is raised again below.
            errors.append(error)
        unfinished.remove(number)
        paused.release()

    for number in list(unfinished):
        threading.Thread(target=work, args=(number,), daemon=True).start()
    while unfinished:
        for number in list(unfinished):
            turns[number].release()
            paused.acquire()
    if errors:
        raise errors[0]
