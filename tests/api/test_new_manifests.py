import re

TWO_ENTRIES = """
@group(0) @binding(0) var<storage> in: array<f32>;
@group(0) @binding(1) var<storage> other: array<f32>;
@group(0) @binding(2) var<storage, read_write> y: array<f32>;
@compute @workgroup_size(64) fn a(@builtin(global_invocation_id) id: vec3u) { y[id.x] = in[id.x]; }
@compute @workgroup_size(64) fn b(@builtin(global_invocation_id) id: vec3u) { y[id.x] = other[id.x]; }
"""


def test_a_new_manifest_works_with_all_uncommented_once_its_reference_is_written(project):
    (project.folder / "k.wgsl").write_text(TWO_ENTRIES)
    assert project.cli("new", "k.wgsl", "--set", "n=64").returncode == 0
    manifest, reference = project.folder / "k.toml", project.folder / "k_reference.py"
    manifest.write_text(re.sub(r"(?m)^# (?=\w+ = )", "", manifest.read_text()))
    reference.write_text(re.sub("raise .*", 'return others.get("in", other)', reference.read_text()))
    done = project.cli("check", manifest, "--adapter", "simulator")
    assert (done.returncode, len(re.findall(r"(?m)^[ab] +pass", done.stdout))) == (0, 2), done.stdout + done.stderr
