"""What ssh runs. It greets before the slow imports, so that a desk soon knows whom it has reached."""

import os

from gpuprof.engine.far.greeting import greeting


def main() -> None:
    os.write(1, greeting())
    # Whatever prints from here on must stay out of the messages.
    incoming = os.dup(0)
    outgoing = os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    from gpuprof.engine.far.station import Station

    Station(incoming, outgoing).serve()


main()
