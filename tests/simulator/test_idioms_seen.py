"""Patterns from real shaders, of which the sanitizer must give one true and useful report."""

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


def test_the_remedy_for_a_fixed_array_names_it_and_not_its_buffer(project):
    head = "struct Scene { lamps: array<f32, 4> } @group(0) @binding(1) var<storage> scene: Scene;"
    fault = fault_of(project, head, "y[i] = scene.lamps[i];", buffers='scene = { init = "normal" }')
    assert fault.remedy.endswith("make scene.lamps larger")


def test_two_arrays_written_at_one_shared_index_are_one_race(project):
    head = "@group(0) @binding(1) var<storage, read_write> z: array<u32>;"
    fault = fault_of(project, head, "y[i % 8] = f32(i);\nz[i % 8] = i;", "workgroups = [2]", "z = { shape = [8] }")
    assert fault.notes[-1].message == "this write of z also races, with the same write by another invocation"
