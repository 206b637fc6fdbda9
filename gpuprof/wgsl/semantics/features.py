"""The optional features that a module needs."""

from __future__ import annotations

from gpuprof.wgsl.declarations import Module
from gpuprof.wgsl.passes.rewrites import enabled_extensions, subgroup_uses

COHERENT = "memory-decoration-coherent"
SUBGROUP_MATRIX = "chromium-experimental-subgroup-matrix"
_NATIVE_WORDS = {
    "f64": "shader-f64",
    "i64": "shader-int64",
    "u64": "shader-int64",
    "subgroupBarrier": "subgroup-barrier",
}
_WIDE_SUFFIXES = {"lf": "shader-f64", "li": "shader-int64", "lu": "shader-int64"}


def feature_uses(module: Module) -> dict[str, int]:
    """Each optional feature that a module needs, with the index of its first use."""
    tokens = module.tokens
    uses: dict[str, int] = {}
    if (index := enabled_extensions(module).get(SUBGROUP_MATRIX.replace("-", "_"))) is not None:
        uses[SUBGROUP_MATRIX] = index
    if (index := next(subgroup_uses(module), None)) is not None:
        uses["subgroups"] = index
    for index, word in enumerate(tokens.texts):
        before = tokens[index - 1].text
        if word == "f16" and before in ("enable", ","):
            uses.setdefault("shader-f16", index)
        elif word in _NATIVE_WORDS and _NATIVE_WORDS[word] not in uses and _is_predeclared(module, index):
            uses.setdefault(_NATIVE_WORDS[word], index)
        elif word[0].isdigit() and word.endswith(tuple(_WIDE_SUFFIXES)):
            uses.setdefault(_WIDE_SUFFIXES[word[-2:]], index)
        elif word == "immediate" and tokens[index - 2].text == "var":
            uses.setdefault("immediates", index)
        elif word == "f32" and tokens[index - 2].text == "atomic":
            uses.setdefault("shader-float32-atomic", index)
        elif word in ("coherent", "volatile") and before == "@":
            uses.setdefault(f"memory-decoration-{word}", index)
    return uses


def _is_predeclared(module: Module, index: int) -> bool:
    """And not a user's own name for something."""
    if module.tokens.texts[index] in module.named:
        return False
    return any(index in module.free_names(declaration) for declaration in module.all if index in declaration.span)
