"""Kernels that are written to be counted."""

import textwrap

import gpuprof

BUFFERS = """\
@group(0) @binding(0) var<storage, read> x: array<{0}>;
@group(0) @binding(1) var<storage, read_write> y: array<{1}>;
"""
MAIN = """\
@compute @workgroup_size({0})
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) t: u32) {{
let i = id.x;
"""


def write(project, body, head="", groups=1, size=64, x=4096, y=4096, types=("f32", "f32"), more="", init="normal"):
    """`body` has `i`, `t`, and the buffers `x` and `y`. It has no reference, so it is unchecked."""
    wgsl = BUFFERS.format(*types) + textwrap.dedent(head) + "\n" + MAIN.format(size) + textwrap.dedent(body) + "\n}\n"
    manifest = f"""
        source = "k.wgsl"
        stages = [{{ entry = "main", workgroups = [{groups}] }}]
        buffers.x = {{ shape = [{x}], init = "{init}" }}
        buffers.y = {{ shape = [{y}], output = true, init = "zeros" }}
    """
    return project.kernel(wgsl, textwrap.dedent(manifest) + more)


def counted(kernel, **options):
    """On the real adapter, with no timing."""
    (result,) = gpuprof.check(kernel, **{"counts": True, "sanitize": False, **options}).results
    assert result.counts, (result.uncounted, result.message)
    return result.counts


def explained(kernel, **options):
    (result,) = gpuprof.explain(kernel, **{"time": 0.005, "budget": 30, "sanitize": False, **options}).results
    assert result.counts, (result.uncounted, result.message)
    return result


def line(counts, text):
    """The one that holds this text."""
    (found,) = [each for each in counts.lines if text in each.text]
    return found


def about_lines(result):
    return [(finding.code, finding.location.text.strip()) for finding in result.findings if finding.location]
