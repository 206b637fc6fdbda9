import pytest

from tests.helpers import assert_passes
from tests.simulator.watching import watched

HEAD = """
@group(0) @binding(0) var<storage, read_write> y: buffer;
var<workgroup> spare: buffer<32>;
struct Tail { first: u32, rest: array<vec2u> }
fn size(bytes: ptr<workgroup, buffer>) -> u32 { return bufferLength(bytes); }
@compute @workgroup_size(2) fn main(@builtin(local_invocation_index) i: u32)
"""


@pytest.mark.parametrize("adapter", ["simulator", pytest.param("dawn", marks=pytest.mark.new_driver)])
def test_views_give_types_to_parts_of_a_buffer(project, adapter):
    body = """{
        *bufferView<f32>(&spare, 8 + 5 * i) = f32(i + 1);
        workgroupBarrier();
        let words = bufferView<array<u32>>(&y, 0);
        words[i] = bufferView<array<vec2u>>(&spare, 8)[0][i];
        bufferArrayView<array<u32>>(&y, 8 + 4 * i, 4)[0] = 7 + i;
        if i == 0 {
            words[4] = bufferLength(&y);
            words[5] = size(&spare);
            words[6] = arrayLength(&bufferView<Tail>(&spare, 8).rest);
            words[7] = arrayLength(bufferArrayView<array<u32>>(&y, 4, 12));
        }
    }"""
    assert_passes(project.expecting(HEAD + body, [0x3F800000, 0x40000000, 7, 8, 32, 32, 2, 3]), adapter=adapter)


def test_a_view_ends_where_it_says_and_must_fit(project):
    wgsl = f"""{HEAD} {{
        let part = bufferArrayView<array<u32>>(&y, 4 * i, 8 - 4 * i);
        part[1] = 5;
        let pair = bufferView<vec2u>(&y, 8 + 8 * i);
        *pair = vec2(6 + i);
    }}"""
    manifest = """
        source = "k.wgsl"
        stages = [{ entry = "main", workgroups = 1 }]
        buffers.y = { shape = [4], output = true, init = "zeros" }"""
    recorder, results = watched(project.kernel(wgsl, manifest))
    assert results["y"].tolist() == [0, 5, 6, 6]
    assert recorder.strays == [("part", [1], (1,), True), ("y", [23], (16,), True)]
