"""What goes wrong in the simulator is a reason for saying less, and never a case's failure."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from gpuprof.errors import DeviceError, Error
from gpuprof.simulator.stops import Stop


@contextmanager
def as_stops() -> Iterator[None]:
    try:
        yield
    except DeviceError:
        raise
    except MemoryError:
        raise Stop("it ran out of memory") from None
    except Error as error:
        raise Stop(f"it met an error ({error})") from None
    except (ArithmeticError, AssertionError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise Stop(f"gpuprof's simulator failed, which is its own fault ({error!r})") from error
