"""WGSL's data types, and their sizes and alignments in memory."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from gpuprof.wgsl.syntax.tree import Problem

SCALAR_DTYPES = {
    "f32": "<f4",
    "f16": "<f2",
    "i32": "<i4",
    "u32": "<u4",
    "f64": "<f8",
    "i64": "<i8",
    "u64": "<u8",
    "i16": "<i2",
    "u16": "<u2",
    # Only subgroup matrices hold these.
    "i8": "<i1",
    "u8": "<u1",
    "bool": "<u4",
    # The types of `1` and `1.0`, until they meet another.
    "abstract-int": "<i8",
    "abstract-float": "<f8",
}


def round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple


@dataclass(frozen=True)
class Scalar:
    name: str
    atomic: bool = False

    @property
    def size(self) -> int:
        return int(SCALAR_DTYPES[self.name][2:])

    @property
    def align(self) -> int:
        return self.size

    def __str__(self) -> str:
        return f"atomic<{self.name}>" if self.atomic else self.name


BOOL = Scalar("bool")
I32 = Scalar("i32")
U32 = Scalar("u32")
F32 = Scalar("f32")
ABSTRACT_INT = Scalar("abstract-int")
ABSTRACT_FLOAT = Scalar("abstract-float")


@dataclass(frozen=True)
class Vector:
    element: Scalar
    count: int

    @property
    def stride(self) -> int:
        return self.element.size

    @property
    def size(self) -> int:
        return self.count * self.stride

    @property
    def align(self) -> int:
        return (2 if self.count == 2 else 4) * self.stride

    def __str__(self) -> str:
        plain = f"vec{self.count}<{self.element.name}>"
        return f"atomic<{plain}>" if self.element.atomic else plain


@dataclass(frozen=True)
class Array:
    """`count` is None for a runtime-sized array, whose `size` is then that of one element."""

    element: Type
    count: int | None

    @property
    def stride(self) -> int:
        return round_up(self.element.size, self.element.align)

    @cached_property
    def size(self) -> int:
        return (self.count or 1) * self.stride

    @cached_property
    def align(self) -> int:
        return self.element.align

    @cached_property
    def depth(self) -> int:
        return 1 + depth_of(self.element)

    def __str__(self) -> str:
        return f"array<{self.element}, {self.count}>" if self.count else f"array<{self.element}>"


@dataclass(frozen=True)
class Matrix(Array):
    """Laid out as an array of its columns."""

    element: Vector

    def __str__(self) -> str:
        return f"mat{self.count}x{self.element.count}<{self.element.element}>"


@dataclass(frozen=True)
class RawBuffer(Array):
    """Dawn's `buffer`, which has no type until a view gives it one. The host sees words."""

    def __str__(self) -> str:
        return f"buffer<{self.size}>" if self.count else "buffer"


@dataclass(frozen=True)
class Member:
    name: str
    type: Type
    offset: int


@dataclass(frozen=True)
class Struct:
    name: str
    members: tuple[Member, ...]
    size: int
    align: int

    @staticmethod
    def lay_out(name: str, fields: list[tuple[str, Type, int | None, int | None]]) -> Struct:
        """Each field is a name, a type, and its `@align` and `@size` if it has them."""
        members, end, widest = [], 0, 1
        for field, type_, align, size in fields:
            members.append(Member(field, type_, round_up(end, align or type_.align)))
            end, widest = members[-1].offset + (size or type_.size), max(widest, align or type_.align)
        return Struct(name, tuple(members), round_up(end, widest), widest)

    def member_at(self, offset: int) -> Member:
        """Padding belongs to the member before it."""
        return next(member for member in reversed(self.members) if member.offset <= offset)

    @cached_property
    def depth(self) -> int:
        return 1 + max(depth_of(member.type) for member in self.members)

    @cached_property
    def field_count(self) -> int:
        """With those of the structs within it."""
        inner = [innermost(member.type) for member in self.members]
        return sum(type_.field_count if isinstance(type_, Struct) else 1 for type_ in inner)

    @cached_property
    def positions(self) -> dict[str, int]:
        return {member.name: position for position, member in enumerate(self.members)}

    def __hash__(self) -> int:
        # Nested structs can double their members at every level.
        return hash(self.name)

    def __str__(self) -> str:
        return self.name


# What can lie in memory.
Type = Scalar | Vector | Array | Struct


@dataclass(frozen=True)
class Texture:
    """`texel` is the sampled scalar type, or a storage texture's format, which also has an `access`."""

    texel: str
    access: str = ""
    # As WGSL spells it: 1d, 2d, 2d_array, 3d, cube, cube_array, multisampled_2d or external.
    dimension: str = "2d"
    depth: bool = False

    def __str__(self) -> str:
        if self.access:
            return f"texture_storage_{self.dimension}<{self.texel}, {self.access}>"
        if self.depth:
            return f"texture_depth_{self.dimension}"
        return "texture_external" if self.dimension == "external" else f"texture_{self.dimension}<{self.texel}>"


@dataclass(frozen=True)
class Sampler:
    comparison: bool = False

    def __str__(self) -> str:
        return "sampler_comparison" if self.comparison else "sampler"


@dataclass(frozen=True)
class Pointer:
    space: str
    store: AnyType
    writable: bool

    def __str__(self) -> str:
        access = ", read_write" if self.space == "storage" and self.writable else ""
        return f"ptr<{self.space}, {self.store}{access}>"


@dataclass(frozen=True)
class SubgroupMatrix:
    """Dawn's subgroup matrix, whose `use` is left, right or result; or wgpu's cooperative one, of use A, B or C."""

    use: str
    element: Scalar
    columns: int
    rows: int

    def __str__(self) -> str:
        if self.use in ("A", "B", "C"):
            return f"coop_mat{self.columns}x{self.rows}<{self.element}, {self.use}>"
        return f"subgroup_matrix_{self.use}<{self.element}, {self.columns}, {self.rows}>"


@dataclass(frozen=True)
class Collection:
    """An array of what has no layout: a `binding_array`, or an `array` of subgroup matrices."""

    keyword: str
    element: AnyType
    count: int | None

    @cached_property
    def depth(self) -> int:
        return 1 + depth_of(self.element)

    def __str__(self) -> str:
        return f"{self.keyword}<{self.element}, {self.count}>" if self.count else f"{self.keyword}<{self.element}>"


@dataclass(frozen=True, eq=False)
class Record:
    """A struct with a member that has no layout, or whose type is not known."""

    name: str
    members: dict[str, AnyType]

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Opaque:
    """Such as `ray_query`."""

    name: str

    def __str__(self) -> str:
        return self.name


VOID = Opaque("nothing")


@dataclass(frozen=True)
class Unknown:
    """Stands for a type that could not be worked out. All that is made from it is unknown too, for the same reason."""

    reason: Problem

    def __str__(self) -> str:
        return "an unknown type"


AnyType = Type | Texture | Sampler | Pointer | SubgroupMatrix | Collection | Record | Opaque | Unknown


def components(swizzle: str) -> list[int]:
    """The position that each of its letters picks."""
    return ["xyzwrgba".find(letter) % 4 for letter in swizzle]


def depth_of(type_: AnyType) -> int:
    return type_.depth if isinstance(type_, Array | Struct | Collection) else 0


def innermost(type_: Type) -> Type:
    """What an array, or an array of arrays, is made of."""
    while isinstance(type_, Array):
        type_ = type_.element
    return type_


def runtime_array(type_: Type) -> Array | None:
    """The runtime-sized array that a type is, or ends in."""
    last = type_.members[-1].type if isinstance(type_, Struct) else type_
    return last if isinstance(last, Array) and last.count is None else None


def has_atomics(type_: Type) -> bool:
    if isinstance(type_, Struct):
        return any(has_atomics(member.type) for member in type_.members)
    return type_.atomic if isinstance(type_, Scalar) else has_atomics(type_.element)


def describe_layout(type_: Type, base: int = 0, indent: str = "") -> list[str]:
    """A line for each member, with its offset and size, and one for each stretch of padding."""
    if isinstance(type_, Array):
        padding = type_.stride - type_.element.size
        stride = f"{indent}stride {type_.stride}" + (f", with {padding} bytes of padding" if padding else "")
        return [stride, *describe_layout(type_.element, base, indent)]
    if not isinstance(type_, Struct):
        return []
    lines = []
    for member, end in zip(type_.members, [*(m.offset for m in type_.members[1:]), type_.size], strict=True):
        offset, size = base + member.offset, member.type.size
        lines.append(f"{indent}offset {offset:<5} size {size:<5} {member.name}: {member.type}")
        lines += describe_layout(member.type, offset, indent + "  ")
        if (padding := end - member.offset - size) and not runtime_array(member.type):
            lines.append(f"{indent}offset {offset + size:<5} size {padding:<5} (padding)")
    return lines
