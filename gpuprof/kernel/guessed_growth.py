"""Writes into a guessed manifest the lengths that the simulator found its buffers to need."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from gpuprof.errors import Diagnostic, Location
from gpuprof.kernel.catalog import guesses_label
from gpuprof.kernel.configuration import Configuration
from gpuprof.kernel.manifest import read_manifest

# So few elements past so small a multiple of the guess are taken for a margin, which is the same at every size.
MAX_MARGIN = 16


@dataclass(frozen=True)
class Growth:
    """The lengths are of the buffer's runtime-sized array."""

    variant: str
    buffer: str
    guessed: int
    needed: int
    # Of the access that reaches furthest.
    location: Location
    # The search ended before the code did, so `needed` has room to spare.
    is_rough: bool = False


def grown_manifest(manifest: str, growths: Sequence[Growth]) -> str:
    if not growths:
        return manifest
    import tomlkit  # Few commands write TOML.

    document: Any = tomlkit.parse(manifest)
    for growth in growths:
        variant = document["variants"][growth.variant] if "variants" in document else document
        shape = variant["buffers"][growth.buffer]["shape"]
        shape[0] = _length(shape.unwrap()[0], growth)
        shape.comment(f"grown to fit the indices of line {growth.location.line}")
    return tomlkit.dumps(document)


def _length(guess: str | int, growth: Growth) -> str | int:
    """It follows the params where the numbers suggest how, as for `x[4 * i + 2]` and `x[i + 1]`."""
    if isinstance(guess, int):
        return growth.needed
    times, over = divmod(growth.needed, growth.guessed)
    short = growth.guessed - over
    if not over:
        return f"{times} * {guess}"
    if short <= times <= MAX_MARGIN:
        return f"{times + 1} * {guess} - {short}"
    if max(over, times) <= MAX_MARGIN:
        return f"{times} * {guess} + {over}" if times > 1 else f"{guess} + {over}"
    return f"max({guess}, {growth.needed})"


def grown(configuration: Configuration, growths: Sequence[Growth]) -> Configuration:
    """Its kernel has the note that says so."""
    if not growths:
        return configuration
    old = configuration.kernel
    text = grown_manifest(old.manifest, growths)
    new = read_manifest(old.name, old.path, text, old.files, guesses_label(old.path))
    warnings = (*old.warnings, growth_note(growths))
    kernel = replace(old, manifest=text, buffers=new.buffers, variants=new.variants, warnings=warnings)
    return replace(configuration, kernel=kernel, variant=new.variants[configuration.variant.name])


def growth_note(growths: Sequence[Growth]) -> Diagnostic:
    parts = []
    for each in growths:
        spare = ", with room to spare, as its index was still rising" if each.is_rough else ""
        parts.append(
            f"{each.buffer} from {each.guessed:,} to {each.needed:,} elements (line {each.location.line}{spare})"
        )
    message = (
        f"the code indexes past the guessed sizes, so gpuprof grew {', '.join(parts)}; "
        "if the host's buffers do not hold those indices, they are out of bounds"
    )
    return Diagnostic(message, growths[0].location, "note")
