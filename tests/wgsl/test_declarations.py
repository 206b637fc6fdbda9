import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpuprof
from gpuprof.errors import Error
from gpuprof.wgsl.passes import rewrites
from gpuprof.wgsl.semantics.layout import Layout, field, field_paths
from gpuprof.wgsl.semantics.types import Matrix, Scalar, Struct, describe_layout
from gpuprof.wgsl.semantics.uniformity import uniformity_warnings
from tests.helpers import KERNELS


def type_of(project, declarations, type_):
    shader = project.shader(f"{declarations}\n@group(0) @binding(0) var<storage> v: {type_};")
    return shader.reflection.variable("v").type


def test_members_lie_where_the_specification_says(project):
    inner = "const N = (1u << 2u) - 1u; alias V = vec3f; struct A { u: f32, v: f32, w: vec2f, @size(16) x: f32 }"
    outer = "struct B { a: vec2f, b: V, c: f32, d: f32, @align(16) e: A, f: V, g: array<A, N>, h: i32, m: mat3x3f, }"
    struct = type_of(project, inner + outer, "B")
    assert [member.offset for member in struct.members] == [0, 16, 28, 32, 48, 80, 96, 192, 208]
    assert struct.size == 256
    assert "offset 8     size 8     (padding)" in describe_layout(struct)


def test_an_entry_point_binds_only_what_it_reaches(project):
    shader = project.shader("""
        @group(0) @binding(0) var<storage> a: array<f32>;
        @group(0) @binding(0) var<storage> b: array<f32>;
        @group(0) @binding(1) var<storage> c: array<f32>;
        var<workgroup> w: array<vec3f, 2 * SIZE.x>;
        const SIZE = vec2u(8, 4);
        fn f() -> f32 { return a[0] + w[0].x; }
        @compute @workgroup_size(SIZE.x, SIZE.y,) fn one() { let b = f(); { let c = b; } _ = c[0]; }
    """)
    entry = shader.reflection.entry_point("one")
    assert ([v.name for v in entry.variables], entry.workgroup_size, entry.workgroup_bytes) == (
        ["a", "c"],
        (8, 4, 1),
        256,
    )


@pytest.mark.parametrize("text", ["alias T = T;", "struct T { a: T }", "const N = N; alias T = array<f32, N>;"])
def test_a_circular_definition_is_refused(project, text):
    with pytest.raises(Error, match="circular"):
        type_of(project, text, "T")


SCALARS = st.sampled_from(["f32", "i32", "u32", "f16"])
SIZES = st.sampled_from("234")
LEAVES = st.one_of(
    SCALARS,
    st.builds("vec{}<{}>".format, SIZES, SCALARS),
    st.builds("mat{}x{}{}".format, SIZES, SIZES, st.sampled_from("fh")),
    st.just("atomic<u32>"),
)
MEMBER = st.sampled_from(["", "", "", "@align(64)", "@size(2048)"])
TYPES = st.recursive(
    LEAVES,
    lambda inner: st.tuples(inner, st.integers(1, 3)) | st.lists(st.tuples(MEMBER, inner), min_size=1, max_size=3),
    max_leaves=5,
)


def spell(type_, structs):
    if isinstance(type_, str):
        return type_
    if isinstance(type_, tuple):
        return f"array<{spell(type_[0], structs)}, {type_[1]}>"
    members = [
        f"{mark * (isinstance(item, str) or ('align' in mark and '@' not in repr(item)))} m{i}: {spell(item, structs)}"
        for i, (mark, item) in enumerate(type_)
    ]
    structs.append(f"struct S{len(structs)} {{ {', '.join(members)} }}")
    return f"S{len(structs) - 1}"


def scalars(type_, place, path, count):
    """Each scalar's WGSL expression, its type and its field, in the order of the dense array."""
    if isinstance(type_, Scalar):
        yield place, type_, path
    elif isinstance(type_, Struct):
        for member in type_.members:
            yield from scalars(member.type, f"{place}.{member.name}", (*path, member.name), count)
    else:
        for index in range(type_.count or count):
            yield from scalars(type_.element, f"{place}[{index}]", path, count)


@settings(max_examples=30)
@given(TYPES, TYPES)
def test_layouts_agree_with_the_gpu(project, adapter, head, element):
    """The shader reads each scalar by name and writes the next number, so both directions are tested."""
    structs = []
    declarations = (
        f"struct Whole {{ head: {spell(head, structs)}, tail: array<{spell(element, structs)}> }}" + "\n".join(structs)
    )
    if "shader-f16" in adapter.features:
        declarations = "enable f16;\n" + declarations
    else:
        declarations = declarations.replace("f16", "f32").replace("h,", "f,").replace("h>", "f>").replace("h }", "f }")
    whole = type_of(project, declarations, "Whole")
    each = Layout.of(type(whole.members[1].type)(whole.members[1].type.element, 2), None)
    count = int(np.prod(each.shape))
    layout = Layout.of(whole, (count,))
    places = list(scalars(whole, "v", (), 2))
    before, after = np.zeros((), layout.dtype), np.zeros((), layout.dtype)
    lines = []
    for path in field_paths(layout.dtype):
        numbers = np.array([n % 1000 for n, (_, _, p) in enumerate(places) if p == path]).reshape(
            field(before, path).shape
        )
        field(before, path)[...], field(after, path)[...] = numbers, 2 * numbers + 1 - numbers % 7
    for n, (place, scalar, _) in enumerate(places):
        step = f"{scalar.name}({n % 1000 + 1 - n % 1000 % 7})"
        lines.append(f"atomicAdd(&{place}, {step});" if scalar.atomic else f"{place} += {step};")
    np.save(project.folder / "before.npy", before)
    np.save(project.folder / "after.npy", after)
    wgsl = f"{declarations}\n@group(0) @binding(0) var<storage, read_write> v: Whole;\n@compute @workgroup_size(1) fn main() {{ {' '.join(lines)} }}"
    buffer = f'buffers.v = {{ shape = [{count}], init = "before.npy", expected = "after.npy", output = true, rtol = 0, atol = 0 }}'
    (result,) = gpuprof.check(
        project.kernel(wgsl, f'source = "k.wgsl"\nstages = [{{ entry = "main", workgroups = [1] }}]\n{buffer}')
    ).results
    assert result.check.passed, result.message
    assert sum(output.compared for output in result.check.outputs) == len(places)


def test_a_matrix_is_dense_by_columns(project):
    matrix = type_of(project, "", "mat2x3f")
    assert isinstance(matrix, Matrix)
    packed = Layout.of(matrix, None).pack(np.arange(6, dtype=np.float32).reshape(2, 3))
    assert packed.view(np.float32).tolist() == [0, 1, 2, 0, 3, 4, 5, 0]


SOURCES = [path.read_text() for path in sorted(KERNELS.glob("*.wgsl"))]


@given(st.sampled_from(SOURCES), st.data())
def test_damaged_source_is_read_or_refused_with_a_place(project, text, data):
    words = text.replace("\n", " \n ").split(" ")
    for _ in range(data.draw(st.integers(1, 3))):
        words[data.draw(st.integers(0, len(words) - 1))] = data.draw(
            st.sampled_from([*words, "", "@", "<", ">", ":", "()", "{}", ";"])
        )
    try:
        shader = project.shader(" ".join(words))
        names = list(shader.module.entry_points)
        assert all(warning.location.line for warning in uniformity_warnings(shader.reflection))
        rewritten = shader.changes_by(rewrites.FOR_WGPU)[0].apply()
        assert list(rewritten.entry_points) == names
        assert gpuprof.load(project.folder / "k.wgsl").guessed
    except Error as error:
        assert error.diagnostic.location.line >= 1
