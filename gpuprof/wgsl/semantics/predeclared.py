"""The types and the values that no module need declare."""

from __future__ import annotations

import re
from collections.abc import Sequence

from gpuprof.wgsl.semantics.conversions import ABSTRACT, Mismatch
from gpuprof.wgsl.semantics.types import (
    BOOL,
    F32,
    SCALAR_DTYPES,
    U32,
    AnyType,
    Array,
    Collection,
    Matrix,
    Opaque,
    Pointer,
    RawBuffer,
    Sampler,
    Scalar,
    Struct,
    SubgroupMatrix,
    Texture,
    Type,
    Vector,
)
from gpuprof.wgsl.syntax.words import SPACES_AND_MODES

# One item of a template list: a type, a count, or a word such as an address space.
TemplateArgument = AnyType | int | str

_SHORT = {"f": F32, "h": Scalar("f16"), "i": Scalar("i32"), "u": U32}
_VEC3F = Vector(F32, 3)
_SAMPLED = ("1d", "2d", "2d_array", "3d", "cube", "cube_array", "multisampled_2d")


def _struct(name: str, *groups: tuple[str, Type]) -> Struct:
    return Struct.lay_out(
        name, [(member, type_, None, None) for members, type_ in groups for member in members.split()]
    )


# wgpu's, for ray queries.
STRUCTS = {
    "RayDesc": _struct("RayDesc", ("flags cull_mask", U32), ("tmin tmax", F32), ("origin dir", _VEC3F)),
    "RayIntersection": _struct(
        "RayIntersection",
        ("kind", U32),
        ("t", F32),
        ("instance_custom_data instance_index sbt_record_offset geometry_index primitive_index", U32),
        ("barycentrics", Vector(F32, 2)),
        ("front_face", BOOL),
        ("object_to_world world_to_object", Matrix(_VEC3F, 4)),
    ),
}
_RAY_FLAGS = """FORCE_OPAQUE FORCE_NO_OPAQUE TERMINATE_ON_FIRST_HIT SKIP_CLOSEST_HIT_SHADER CULL_BACK_FACING
    CULL_FRONT_FACING CULL_OPAQUE CULL_NO_OPAQUE SKIP_TRIANGLES SKIP_AABBS"""
CONSTANTS = {
    "RAY_FLAG_NONE": 0,
    **{f"RAY_FLAG_{flag}": 1 << bit for bit, flag in enumerate(_RAY_FLAGS.split())},
    **{f"RAY_QUERY_INTERSECTION_{kind}": n for n, kind in enumerate(("NONE", "TRIANGLE", "GENERATED", "AABB"))},
}

PLAIN_TYPES: dict[str, AnyType] = {
    **{name: Scalar(name) for name in SCALAR_DTYPES if name not in ABSTRACT},
    **{f"vec{n}{letter}": Vector(scalar, n) for n in (2, 3, 4) for letter, scalar in _SHORT.items()},
    **{f"mat{c}x{r}{s}": Matrix(Vector(_SHORT[s], r), c) for c in (2, 3, 4) for r in (2, 3, 4) for s in "fh"},
    **{f"texture_depth_{d}": Texture("f32", "", d, depth=True) for d in _SAMPLED if d not in ("1d", "3d")},
    "texture_external": Texture("f32", "", "external"),
    "sampler": Sampler(),
    "sampler_comparison": Sampler(comparison=True),
    "acceleration_structure": Opaque("acceleration_structure"),
    "ray_query": Opaque("ray_query"),
    "buffer": RawBuffer(U32, None),
    **STRUCTS,
}
# A constructor may leave out the template list of these.
INFERRED = frozenset(["array", *(f"vec{n}" for n in "234"), *(f"mat{c}x{r}" for c in "234" for r in "234")])
TYPE_NAMES = frozenset([
    *PLAIN_TYPES, *INFERRED, "atomic", "ptr", "binding_array", "coop_mat8x8", "coop_mat16x16",
    *(f"subgroup_matrix_{use}" for use in ("left", "right", "result")),
    *(f"texture_{dimension}" for dimension in _SAMPLED),
    *(f"texture_storage_{dimension}" for dimension in _SAMPLED[:4]),
])  # fmt: skip

_WORDS = SPACES_AND_MODES | {"row_major", "col_major", "vertex_return", "task_payload", "ray_payload"}
_TEXEL_FORMAT = re.compile(r"(r|rg|rgba|bgra)(8|16|32|64)([us]norm|[us]int|float)|rgb10a2u(int|norm)|rg11b10u?float")


def is_word(text: str) -> bool:
    """Whether it is an address space, an access mode, a texel format or the like."""
    return text in _WORDS or _TEXEL_FORMAT.fullmatch(text) is not None


def takes_word(name: str, position: int) -> bool:
    """Whether this place in a type's template list holds a word, which need not be one that gpuprof knows."""
    if name == "ptr":
        return position != 1
    if name.startswith("coop_mat"):
        return position == 1
    return name.startswith(("texture_storage_", "ray_query", "acceleration_structure"))


def takes_count(name: str, position: int) -> bool:
    return name == "buffer" or (position > 0 and name.startswith(("array", "binding_array", "subgroup_matrix_")))


def templated(name: str, arguments: Sequence[TemplateArgument]) -> AnyType | None:
    """None for a form that a compiler may know, and gpuprof does not. Raises Mismatch."""
    if not arguments:
        raise Mismatch(f"`{name}` needs a template list, as in `{name}<...>`")
    match name.partition("_")[0], arguments:
        case "array" | "binding", [element, *counts] if len(counts) < 2 and not isinstance(element, int | str):
            count = next((count for count in counts if isinstance(count, int)), None)
            if name == "array" and isinstance(element, Type):
                return Array(element, count)
            return Collection(name, element, count)
        case "atomic", [Scalar(scalar)]:
            return Scalar(scalar, atomic=True)
        case "atomic", [Vector(Scalar(scalar), length)]:
            return Vector(Scalar(scalar, atomic=True), length)
        case "vec2" | "vec3" | "vec4", [Scalar() as scalar]:
            return Vector(scalar, int(name[3]))
        case _, [Scalar() as scalar] if name in INFERRED:
            return Matrix(Vector(scalar, int(name[5])), int(name[3]))
        case "ptr", [str(space), store, *access] if not isinstance(store, int | str):
            return Pointer(space, store, is_writable(space, str(access[0]) if access else ""))
        case "texture", [str(texel), str(mode)]:
            return Texture(texel, mode, name.removeprefix("texture_storage_"))
        case "texture", [Scalar(scalar)] if name not in PLAIN_TYPES:
            return Texture(scalar, "", name.removeprefix("texture_"))
        case "subgroup", [Scalar() as scalar, int(columns), int(rows)]:
            return SubgroupMatrix(name.removeprefix("subgroup_matrix_"), scalar, columns, rows)
        case "coop", [Scalar() as scalar, str(use)]:
            side = int(name.rpartition("x")[2])
            return SubgroupMatrix(use, scalar, side, side)
        case "buffer", [int(size)]:
            return RawBuffer(U32, -(-size // 4))
        case "ray" | "acceleration", _:
            return PLAIN_TYPES[name]
    return None


def is_writable(space: str, access: str) -> bool:
    if space == "storage":
        return access not in ("", "read")
    return space not in ("uniform", "immediate", "push_constant", "handle")
