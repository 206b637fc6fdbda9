"""What a param is for, as far as its manifest tells."""

from __future__ import annotations

import re

from gpuprof.api.choices import write_value, write_values
from gpuprof.api.kernels import Kernel


def describe_param(kernel: Kernel, name: str) -> str:
    variants = kernel.variants.values()
    owners = [variant for variant in variants if name in variant.params]
    sentences = []
    if comment := _comment(kernel.manifest, name):
        sentences.append(comment if comment.endswith(".") else f"{comment}.")
    if name in kernel.params:
        sentences.append(f"{'Guessed as' if kernel.guessed else 'By default'} {write_value(kernel.params[name])}.")
    if owners:
        defaults = ", ".join(f"{write_value(variant.params[name])} in {variant.name}" for variant in owners)
        sentences.append(f"By default {defaults}.")
    buffers = (buffer for variant in variants for buffer in variant.buffers.values())
    if shaped := dict.fromkeys(buffer.name for buffer in buffers if name in buffer.shape_names):
        sentences.append(f"It sizes {', '.join(shaped)}.")
    if any(name in variant.steps.names for variant in variants):
        sentences.append("It counts the steps.")
    if tried := dict.fromkeys(value for variant in variants for value in variant.tune.get(name, ())):
        sentences.append(f"Tune tries {write_values(tried)}.")
        if name not in kernel.params and not owners:
            sentences.append("Until it has a value of its own, the first of those replaces the source's.")
    return " ".join(sentences) or "It gives a value to the constant, macro or uniform's field of this name."


def _comment(manifest: str, name: str) -> str:
    """The one after its line, or else those just above it."""
    setting = rf"(?:params *= *\{{(?:.*,)? *)?{re.escape(name)} *=[^#\n\"']*"
    found = re.search(rf"^(?P<above>(?:#.*\n)*){setting}(?:#(?P<after>.*))?$", manifest, re.MULTILINE)
    if not found:
        return ""
    if found["after"]:
        return found["after"].strip()
    above = " ".join(line.lstrip("# ") for line in found["above"].splitlines())
    # Above a table of several, it may be about another.
    is_shared = found[0].removeprefix(found["above"]).count("=") > 2
    return "" if is_shared and not re.search(rf"\b{re.escape(name)}\b", above) else above
