"""The keys that a manifest may have at a place in it, each with its meaning. The text need not be TOML yet."""

from __future__ import annotations

import re
from collections.abc import Mapping

VARIANT_KEYS = {
    "description": "A line on what it does, or how",
    "source": "The WGSL file",
    "stages": "What one step does, in order",
    "steps": "Passes over the stages in one iteration",
    "swap": "Pairs of buffers that change places after every step",
    "params": "Numbers, booleans or text, which reach WGSL by name",
    "derive": "Names computed from params, in order",
    "tune": "Values for Tune to try: a list, or a range",
    "require": "Conditions without which a case is unsupported",
    "workgroup_size": "For the entry points generated for `each` stages",
    "fresh": "true forces batches of one",
    "allow": "Faults that are deliberate, and so only warnings",
    "buffers": "A table for each buffer, named after its WGSL variable",
    "args": "The values of each uniform or immediate",
}
TOP_KEYS = {
    "format": "1",
    "reference": 'What gives the right outputs: "file.py:function" or "model.onnx"',
    "onnx": "The rival graph for ONNX Runtime",
    "include": "Folders in which imports are found",
    "prelude": "WGSL files that are joined in front of each source",
    "bytes": "The bytes that one iteration moves, for GB/s",
    "flops": "The operations of one iteration, for GFLOP/s",
    "presets": "A table of other values of params for each name",
    "samplers": "A table of settings for each sampler",
    "variants": "A table for each implementation",
    "captured": "The program that a capture took `expected` from",
    "model": "What extracted nodes were of their model",
    **VARIANT_KEYS,
}
STAGE_KEYS = {
    "entry": "The entry point to dispatch",
    "workgroups": "How many workgroups, as [x, y, z]",
    "invocations": "How many invocations, as [x, y, z]",
    "indirect": "The buffer that holds the counts of workgroups",
    "each": "A plain function to call for each item",
    "over": "How many items `each` has",
    "source": "The stage's own WGSL file",
    "bind": "The buffer, or the range of one, for each WGSL variable",
    "when": "The stage runs only if this holds",
    "fold": "true spills over 65,535 workgroups into y",
    "coresident": "true if all its workgroups must run side by side",
    "copy": "The buffer to copy from",
    "to": "The buffer to copy to",
    "clear": "The buffer to set to zero",
}
BUFFER_KEYS = {
    "shape": "Its lengths, in scalars or records",
    "init": "normal, uniform, bits, zeros, ones, arange, values, a file or a function",
    "output": "true if it is checked and saved",
    "expected": "Values or a data file, in place of a reference",
    "rtol": "The output's relative tolerance",
    "atol": "The output's absolute tolerance",
    "fixed_atol": "true keeps atol as it is under patterns",
    "max_nmse": "A bound on the normalised mean squared error",
    "min_cosine": "A bound on the cosine similarity",
    "range": "The lowest and highest input that the kernel must handle",
    "dtype": "Reads the bytes as another type, such as f16",
    "format": "A sampled texture's format",
    "fresh": "true forces batches of one",
}
_SAMPLER_KEYS = {
    "filter": "linear or nearest",
    "address": "clamp-to-edge, repeat or mirror-repeat",
    "compare": "A comparison sampler's test, such as less",
}
_RANGE_KEYS = {"buffer": "Its name", "offset": "Where the range starts, in bytes", "size": "Its length, in bytes"}

_TOKEN = re.compile(
    r'''"""(?s:.*?)(?:"""|\Z)|\'\'\'(?s:.*?)(?:\'\'\'|\Z)|"(?:\\.|[^"\n])*"?|'[^'\n]*'?|#.*|[\w-]+|[][{}=,.\n]'''
)


def keys_after(text: str) -> Mapping[str, str]:
    """For a key that starts where this text ends. Empty where none can, or where the user makes up the names."""
    path = _path_at_end(text)
    if path is None:
        return {}
    if path[:1] == ["variants"] and len(path) >= 2:
        return _keys_in(path[2:]) if path[2:] else VARIANT_KEYS
    return _keys_in(path) if path else TOP_KEYS


def _keys_in(path: list[str]) -> Mapping[str, str]:
    match path:
        case ["stages"]:
            return STAGE_KEYS
        case ["stages", "bind", _] | ["stages", "copy" | "to" | "clear" | "indirect"]:
            return _RANGE_KEYS
        case ["buffers", _]:
            return BUFFER_KEYS
        case ["buffers", _, "init"]:
            return {"copy": "The buffer whose data it starts with"}
        case ["samplers", _]:
            return _SAMPLER_KEYS
    return {}


def _path_at_end(text: str) -> list[str] | None:
    """The names of the tables round a key that would start there. None in a value, a string or a comment."""
    table: list[str] = []
    # Each open bracket of a value, with the path of that value.
    opened: list[tuple[str, list[str]]] = []
    path: list[str] = []
    wants_key = True
    in_header = False
    token = ""
    for match in _TOKEN.finditer(text):
        token = match[0]
        if token == "\n" and not opened:
            path, wants_key, in_header = list(table), True, False
        elif token == "[" and wants_key and not opened:
            path, in_header = [], True
        elif token == "]" and in_header:
            table, wants_key = path, False
        elif token in ("[", "{"):
            opened.append((token, list(path)))
            wants_key = token == "{"
        elif token in ("]", "}", ",") and opened:
            bracket, outer = opened[-1] if token == "," else opened.pop()
            path, wants_key = list(outer), token == "," and bracket == "{"
        elif token == "=":
            wants_key = False
        elif wants_key and token[0] not in ".#\n":
            path.append(token.strip("\"'"))
    return path if wants_key and token[:1] not in ("#", '"', "'") else None
