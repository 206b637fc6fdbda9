"""Patterns from real shaders, of which the sanitizer must give one true and useful report."""

import pytest

from tests.helpers import checked

OUT = "@group(0) @binding(0) var<storage, read_write> y: array<f32>;"
PICTURE = "@group(0) @binding(1) var picture: texture_2d_array<f32>;"


def fault_of(project, head, body, stage="invocations = [8]", buffers="picture = { shape = [2, 8, 8, 4], init = 0 }"):
    main = f"@compute @workgroup_size(8) fn main(@builtin(global_invocation_id) id: vec3u) {{ let i = id.x;\n{body} }}"
    manifest = f"""
        source = "k.wgsl"
        stages = [{{ entry = "main", {stage} }}]
        buffers.y = {{ shape = [8], output = true }}
        buffers.{buffers}
    """
    result = checked(project.kernel(f"{OUT}\n{head}\n{main}", manifest), adapter="simulator")
    assert len(result.faults) == 1, result.message
    return result.faults[0]


def test_a_missing_level_is_not_told_as_a_coordinate(project):
    fault = fault_of(project, PICTURE, "y[i] = textureLoad(picture, vec2(i, 0), 0, i).x;")
    assert "reads level 1 of picture, which has 1 level" in fault.message
    assert "textureNumLevels(picture)" in fault.remedy


def test_a_missing_layer_is_not_told_as_a_coordinate(project):
    fault = fault_of(project, PICTURE, "y[i] = textureLoad(picture, vec2(i, 0), i, 0).x;")
    assert "reads layer 2 of picture, which has 2 layers" in fault.message
    assert "textureNumLayers(picture)" in fault.remedy


def test_a_stray_texel_whose_alpha_is_counted_matters(project):
    fault = fault_of(project, PICTURE, "y[i] = f32(textureLoad(picture, vec2(i + 1, 0), 0, 0).a == 1);")
    assert "changes what is stored" in fault.message


@pytest.mark.parametrize(("format_", "severity"), [("rgba8unorm", "warning"), ("rgba32float", "error")])
def test_a_stray_texel_is_tried_only_with_what_its_format_can_hold(project, format_, severity):
    body = "y[i] = max(textureLoad(picture, vec2(i + 1, 0), 0, 0).r, 1);"
    picture = f'picture = {{ shape = [2, 8, 8, 4], format = "{format_}", init = 0 }}'
    assert fault_of(project, PICTURE, body, buffers=picture).severity == severity


def test_the_remedy_for_a_fixed_array_names_it_and_not_its_buffer(project):
    head = "struct Scene { lamps: array<f32, 4> } @group(0) @binding(1) var<storage> scene: Scene;"
    fault = fault_of(project, head, "y[i] = scene.lamps[i];", buffers='scene = { init = "normal" }')
    assert fault.remedy.endswith("make scene.lamps larger")


def test_two_arrays_written_at_one_shared_index_are_one_race(project):
    head = "@group(0) @binding(1) var<storage, read_write> z: array<u32>;"
    fault = fault_of(project, head, "y[i % 8] = f32(i);\nz[i % 8] = i;", "workgroups = [2]", "z = { shape = [8] }")
    assert fault.notes[-1].message == "this write of z also races, with the same write by another invocation"


def guessed(project, text, **options):
    return checked(project.write("k.wgsl", text), adapter="simulator", sanitize="all", **options)


def test_a_stray_read_that_another_multiplies_is_not_said_to_be_thrown_away(project):
    text = f"""{OUT}
        var<workgroup> left: array<f32, 4>;
        var<workgroup> right: array<f32, 2>;
        @compute @workgroup_size(8) fn main(@builtin(global_invocation_id) id: vec3u) {{
            let a = left[id.x];
            let b = right[id.x];
            y[id.x] = a * b;
        }}"""
    faults = guessed(project, text, params={"n": 8}).faults
    assert ["changes what is stored" in fault.message for fault in faults] == [True, True]


ROUND_THE_SUBGROUP = """enable subgroups;
    @group(0) @binding(0) var<storage, read_write> y: array<f32>;
    var<workgroup> totals: array<f32, 16>;
    @compute @workgroup_size(64) fn main(@builtin(local_invocation_index) i: u32, @builtin(subgroup_size) size: u32) {{
        let slot = {slot};
        let old = {read};
        let sum = subgroupAdd(f32(i));
        if i == slot * size {{ totals[slot] = old + sum; }}
        y[i] = old;
    }}"""


def test_a_race_within_subgroups_has_a_remedy_that_needs_no_barrier(project):
    (fault,) = guessed(project, ROUND_THE_SUBGROUP.format(slot="i / size", read="totals[slot]")).faults
    assert "subgroupBroadcast()" in fault.remedy
    mended = "0.0; var own = 0.0; if i == slot * size { own = totals[slot]; } y[i] = subgroupBroadcast(own, 0)"
    assert not guessed(project, ROUND_THE_SUBGROUP.format(slot="i / size", read=mended)).faults


def test_a_race_between_subgroups_is_offered_no_broadcast(project):
    (fault,) = guessed(project, ROUND_THE_SUBGROUP.format(slot="0u", read="totals[slot]")).faults
    assert fault.remedy.endswith("put a workgroupBarrier() between them")


def test_code_that_cannot_tell_workgroups_apart_is_guessed_to_have_one(project):
    text = (
        "@group(0) @binding(0) var<storage, read_write> ready: u32; @compute @workgroup_size(1) fn f() { ready = 7; }"
    )
    assert not guessed(project, text).faults


def test_a_guessed_array_texture_has_a_layer_for_each_z(project):
    text = """@group(0) @binding(0) var slices: texture_storage_2d_array<r32float, write>;
        @compute @workgroup_size(4, 4) fn main(@builtin(global_invocation_id) id: vec3u) {
            textureStore(slices, id.xy, id.z, vec4f(1));
        }"""
    assert not guessed(project, text).faults


def test_an_index_that_is_still_rising_when_the_search_ends_gets_spare_room(project):
    text = f"""{OUT}
        @group(0) @binding(1) var<storage> x: array<f32>;
        @compute @workgroup_size(8) fn main(@builtin(global_invocation_id) id: vec3u) {{
            for (var k = 0u; k < 16000; k++) {{ y[id.x] += x[id.x + k]; }}
        }}"""
    result = guessed(project, text, params={"n": 8})
    assert any("with room to spare" in diagnostic.message for diagnostic in result.diagnostics)
    assert not result.faults


@pytest.mark.parametrize("difference", ["ends[i].x - ends[i].y", "end(i).x - end(i + 1).x", "dot(end(i), vec2(1, -1))"])
def test_stray_reads_that_are_subtracted_from_each_other_matter(project, difference):
    head = "@group(0) @binding(1) var<storage> ends: array<vec2f>; fn end(i: u32) -> vec2f { return ends[i]; }"
    body = f"y[i] = 0; if i > 5 {{ y[i] = {difference}; }}"
    fault = fault_of(project, head, body, buffers='ends = { shape = [4, 2], init = "normal" }')
    assert "changes what is stored" in fault.message


TICKETS = """@group(0) @binding(0) var<storage, read_write> tickets: atomic<u32>;
    @group(0) @binding(1) var<storage, read_write> seen: u32;
    @compute @workgroup_size(1) fn main() {{ seen = {call}; }}"""


def test_only_an_atomic_that_is_updated_tells_guessed_workgroups_apart(project):
    assert not guessed(project, TICKETS.format(call="atomicLoad(&tickets)")).faults
    assert guessed(project, TICKETS.format(call="atomicAdd(&tickets, 1)")).faults


def painted(project, body):
    text = f"""@group(0) @binding(0) var canvas: texture_storage_2d<r32float, write>;
        @group(0) @binding(1) var<storage> x: array<f32>;
        @compute @workgroup_size(8) fn main(@builtin(global_invocation_id) id: vec3u) {{ let i = id.x;\n{body} }}"""
    manifest = """
        source = "k.wgsl"
        stages = [{ entry = "main", workgroups = [1] }]
        buffers.canvas = { shape = [1, 6], output = true }
        buffers.x = { shape = [6], init = "normal" }
    """
    faults = checked(project.kernel(text, manifest), adapter="simulator").faults
    return [(fault.code, fault.severity) for fault in faults]


def test_a_store_outside_a_texture_is_only_a_warning(project):
    assert painted(project, "textureStore(canvas, vec2(i, 0), vec4f(1));") == [("out-of-bounds", "warning")]


def test_a_store_outside_a_texture_hides_no_error(project):
    assert ("race", "error") in painted(project, "textureStore(canvas, vec2(i / 2 * 2, 0), vec4f(f32(i)));")
    mirrored = "textureStore(canvas, vec2(i, 0), vec4f(x[7 - i]));"
    assert painted(project, mirrored) == [("out-of-bounds", "error")]
