"""Small kernels for the sanitizer's tests. Each is `main`, with the buffers x, y and s, and `t`, `g` and `i` in scope."""

import textwrap

from tests.helpers import checked

HEAD = """\
@group(0) @binding(0) var<storage, read> x: array<{kind}>;
@group(0) @binding(1) var<storage, read_write> y: array<{y}>;
@group(0) @binding(2) var<storage, read_write> s: array<{s}>;
"""
ENTRY = """\
@compute @workgroup_size({size})
fn main(@builtin(local_invocation_index) t: u32, @builtin(workgroup_id) w: vec3u) {{
let g = w.x; let i = g * {size}u + t; _ = &x; _ = &y; _ = &s;
"""


def write(project, body, want=None, *, head="", size=16, groups=2, n=None, out=None, kind="f32", more="", **kinds):
    """`want` is y as an expression in x and np. `s` is scratch, and starts as zeros unless `s_keys` says otherwise."""
    n = n or size * groups
    enable = "enable subgroups;\n" if "subgroup" in head + body else ""
    declared = HEAD.format(kind=kind, y=kinds.get("y", kind), s=kinds.get("s", kind))
    wgsl = enable + declared + textwrap.dedent(head) + "\n" + ENTRY.format(size=size) + textwrap.dedent(body) + "\n}\n"
    manifest = f"""\
source = "k.wgsl"
{'reference = "ref.py:want"' if want else ""}
stages = [{{ entry = "main", workgroups = [{groups}] }}{kinds.get("stages", "")}]
buffers.x = {{ shape = [{n}], init = "{"normal" if kind == "f32" else "uniform"}" }}
buffers.y = {{ shape = {out or [n]}, output = true{kinds.get("y_keys", "")} }}
buffers.s = {{ shape = [{n}]{kinds.get("s_keys", ', init = "zeros"')} }}
{more}
"""
    return project.kernel(wgsl, manifest, f"import numpy as np\ndef want(x):\n    return {want}\n")


def simulated(project, body, want=None, **keys):
    result = checked(write(project, body, want, **keys), adapter="simulator")
    assert result.simulation, result.message
    assert (result.simulation.share, result.simulation.limit) == (1, "")
    return result


def found(result):
    """Each fault's severity and code, and the text that it points at."""
    return [(fault.severity, fault.code, pointed_at(fault.location)) for fault in result.faults]


def pointed_at(location):
    return location.text[location.column - 1 :][: location.length]
