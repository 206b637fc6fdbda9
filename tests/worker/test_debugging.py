import numpy as np
import pytest

import gpuprof
from gpuprof.report.traces import StepKind
from tests.helpers import DOUBLE, Y_U32, checked

SUM = """\
struct Pair { low: f32, high: vec2f }
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
var<workgroup> part: array<f32, 4>;
fn grow(pair: ptr<function, Pair>, by: f32) -> f32 {
    (*pair).high.y += by;
    return (*pair).high.y;
}
@compute @workgroup_size(4)
fn main(@builtin(local_invocation_index) t: u32) {
    var pair: Pair;
    for (var k = 0u; k < 2u; k++) {
        let got = grow(&pair, x[t + 4u * k]);
        part[t] = got;
    }
    workgroupBarrier();
    y[t + 1u] = sqrt(part[3u - t] - 7.0);
}
"""
SUM_MANIFEST = """\
source = "k.wgsl"
stages = [{ entry = "main", workgroups = [1] }]
buffers.x = { shape = [8], init = "normal" }
buffers.y = { shape = [4], output = true }
"""
MOVES = """\
struct Body { mass: f32, place: vec3f }
@group(0) @binding(0) var<storage, read> a: array<Body>;
@group(0) @binding(1) var<storage, read_write> b: array<Body>;
fn advance(i: u32, step: u32) {
    if step == 0u && i < 3u { b[i].mass = 5.0; }
    b[i].place = a[i].place + vec3f(1.0, 2.0, f32(i));
}
"""
MOVES_MANIFEST = """\
source = "k.wgsl"
steps = 6
swap = [["a", "b"]]
stages = [{ each = "advance", over = 5 }, { copy = "b", to = "kept" }]
buffers.a = { shape = [5], init = 0, output = true }
buffers.b = { shape = [5], init = 0 }
buffers.kept = { shape = [5], output = true }
"""


def debug(kernel, **options):
    return gpuprof.debug(kernel, adapter="simulator", **options)


def summed(project, **query):
    return debug(project.kernel(SUM, SUM_MANIFEST), inputs={"x": np.arange(8, dtype="f4")}, **query)


def one_group(project, body, size=1):
    head = f"{Y_U32}@compute @workgroup_size({size}) fn main(@builtin(local_invocation_index) t: u32) {{\n"
    return project.expecting(f"{head}{body}\n}}", [0] * 4)


def test_a_trace_has_each_value_with_real_indices_loads_and_marks(project):
    steps = summed(project, invocation=3).trace.steps
    texts = [step.text for step in steps]
    assert texts[3:12] == [
        "k = 0", "k < 2u is true", "fn grow", "pair = &pair -> {low: 0.0, high: (0.0, 0.0)}",
        "by = 3.0", "pair.high[1] = 3.0", "return 3.0",
        "got = 3.0", "part[3] = 3.0",
    ]  # fmt: skip
    assert steps[10].loads == ("x[3] = 3.0",)
    assert (texts[-1], steps[-1].location.line, steps[-1].loads) == ("y[4] = nan", 17, ("part[0] = 4.0",))
    assert steps[-1].marks == (
        "undefined-result: sqrt(-3.0) is outside its domain",
        "out-of-bounds: y[4] is outside y, whose size is 4; the simulator drops the write",
    )


def test_any_step_has_its_variables_and_all_of_the_workgroups_memory(project):
    trace = summed(project, invocation=1).trace
    first, second = (n for n, step in enumerate(trace.steps) if step.name == "part[1]")
    assert [held.text for n in (first - 1, first, second) for held in trace.memory_at(n)] == [
        "(0.0, 0.0, 0.0, 0.0)", "(0.0, 1.0, 2.0, 3.0)", "(4.0, 6.0, 8.0, 10.0)",
    ]  # fmt: skip
    held = {each.name: each.text for each in trace.variables_at(second)}
    assert held == {"t": "1", "pair": "{low: 0.0, high: (0.0, 6.0)}", "k": "1", "got": "6.0"}
    assert [each.name for each in trace.variables_at(first - 2)] == ["pair", "by"]
    assert [each.name for each in trace.variables_at(len(trace.steps) - 1)] == ["t", "pair"]
    assert (trace.next_turn(first), trace.next_turn(second, -1)) == (second, first)
    assert trace.steps[trace.over(4)].name == trace.steps[trace.out(6)].name == "got"


def test_a_line_has_a_row_for_each_invocation_and_turn(project):
    found = summed(project, line="k.wgsl:14")
    (series,) = found.line.series
    assert series.values.tolist() == [0, 4, 1, 6, 2, 8, 3, 10]
    assert series.ids[:, 0].tolist() == series.indices[:, 0].tolist() == [0, 0, 1, 1, 2, 2, 3, 3]
    assert series.turns.tolist() == [0, 1] * 4
    assert str(found).splitlines()[-1].split() == ["3", "1", "3", "10.0"]
    assert summed(project, line=17).line.series[0].indices[:, 0].tolist() == [1, 2, 3, 4]


def counting(project, count):
    wgsl = f"{Y_U32}@compute @workgroup_size(4) fn main(@builtin(global_invocation_id) id: vec3u) {{\ny[id.x] = 1u; }}"
    stage = f'source = "k.wgsl"\nstages = [{{ entry = "main", invocations = [{count}] }}]\n'
    return project.kernel(wgsl, stage + f"buffers.y = {{ shape = [{count}], output = true }}")


def test_a_line_with_an_invocation_watches_all_that_fit_and_shows_that_one(project):
    found = debug(counting(project, 4000), line=3, invocation=2001)
    assert (found.line.invocations, found.limits) == (4000, ())
    rows = str(found).splitlines()[5:]
    assert (rows[0], rows[1].split()[0], rows[-1]) == ("... 2,001 rows not shown", "2001", "... 975 rows not shown")
    assert debug(counting(project, 40_000), line=3, invocation=39_001).limits == (
        "1,000 of the 40,000 invocations were watched, in order of workgroup from invocation 39000.",
    )


def test_a_line_keeps_the_invocation_that_was_given_when_values_do_not_fit(project):
    kernel = counting(project, 4000)
    project.write("k.wgsl", (project.folder / "k.wgsl").read_text().replace("\ny[", "\nvar a: array<u32, 2200>;\ny["))
    assert debug(kernel, line=3, invocation=3999).line.series[0].ids[:, 0].tolist() == [3996, 3997, 3998, 3999]


def test_a_line_shows_the_index_of_an_atomic_whose_result_is_used(project):
    rows = str(debug(atomics(project, "let old = atomicAdd(&y[t % 2u], 1u);"), line=4)).splitlines()
    assert rows[-5].split() == ["invocation", "index", "y[t", "%", "2u]", "old"]
    assert rows[-1].split() == ["3", "1", "7", "6"]


def test_a_pointer_shows_what_its_target_holds_at_each_step(project):
    body = "var a = array(t, 5u);\nlet p = &a[t % 2u];\nlet q = &y[t];\nlet all = &y;\n*p += 2u;\n*q = *p;"
    trace = debug(one_group(project, body, size=4), invocation=2).trace
    held = {each.name: each.text for each in trace.variables_at(len(trace.steps) - 1)}
    assert trace.steps[3].text == "p = &a[0] -> 2"
    assert (held["p"], held["q"], held["all"]) == ("&a[0] -> 4", "&y[2] -> 4", "&y")


def test_a_printed_trace_shows_jumps_long_statements_and_an_f16_in_full(project):
    body = (
        "for (var k = 0; k < 1; k++) {\nif k == 0 { continue; }\n}\nlet h = f16(t) +\n2100.0;\nif t == 0u { return; }"
    )
    kernel = one_group(project, body + "\ny[0] = 1u;")
    project.write("k.wgsl", "enable f16; " + (project.folder / "k.wgsl").read_text())
    text = " ".join(str(debug(kernel, invocation=0)).split())
    for part in ("k == 0 is true; continue", "let h = f16(t) + ... h = 2100.0", "t == 0u is true; return"):
        assert part in text
    assert "k.wgsl:6  let h = f16(t) + ...\n" in str(debug(kernel, line=7))


def test_lines_map_through_includes_and_unrolling(project):
    project.write("lib.wgsl", "fn twice(v: u32) -> u32 {\n    return 2u * v;\n}\n")
    kernel = one_group(project, "#pragma unroll\nfor (var k = 0u; k < 3u; k++) {\n y[k] = twice(k);\n}")
    project.write("k.wgsl", '#include "lib.wgsl"\n' + (project.folder / "k.wgsl").read_text())
    for line in ("lib.wgsl:2", 6):
        (series,) = debug(kernel, line=line).line.series
        assert (series.values.tolist(), series.turns.tolist()) == ([0, 2, 4], [0, 1, 2])


def test_an_element_leads_to_the_step_that_wrote_it_or_says_that_none_did(project):
    found = summed(project, element="y[2]")
    assert (found.writer.invocation.id, found.writer.location.line, found.writer.value) == ((1, 0, 0), 17, "1.0")
    assert found.trace.steps[found.writer.step].text == "y[2] = 1.0"
    unwritten = summed(project, element="y[0]")
    assert str(unwritten) == 'No invocation wrote y[0].\nIt holds whatever "y" held before the kernel ran.'
    assert (unwritten.writer.value, unwritten.writer.invocation) == ("", None)


def test_an_element_is_followed_through_swaps_and_copies(project):
    kernel = project.kernel(MOVES, MOVES_MANIFEST)
    for element in ("a[3].place.z", "a.place[3, 2]", "kept.place[3][2]"):
        found = debug(kernel, element=element)
        assert (found.writer.value, found.writer.invocation.id, found.dispatched.step) == ("18.0", (3, 0, 0), 5)
    assert 'copy from "b" to "kept"' in str(found)
    assert "gpuprof_" not in str(found)
    assert debug(kernel, element="a[2].mass", step=-1).writer.invocation.step == 0
    assert debug(kernel, element="a[2].mass").writer.story[-1] == 'It holds 0.0, as "a" did at the start.'


def test_an_element_has_the_name_that_its_steps_code_uses(project):
    kernel = project.kernel(MOVES, MOVES_MANIFEST)
    written = debug(kernel, element="b[3].place", step=0)
    assert (written.writer.value, written.dispatched.step, written.writer.story) == ("(1.0, 2.0, 3.0)", 0, ())
    read = debug(kernel, element="a[3].place", step=1)
    assert (read.writer.value, read.writer.story) == ("(1.0, 2.0, 3.0)", ('The buffer was then "b", before a swap.',))
    assert debug(kernel, element="b[3].place").dispatched.step == 5


def test_an_element_may_be_asked_for_as_a_copy_leaves_it(project):
    kernel = project.kernel(MOVES, MOVES_MANIFEST)
    values = [debug(kernel, element="kept[3].place.x", stage=stage, step=1).writer.value for stage in (0, 1, -1)]
    assert values == ["1.0", "2.0", "2.0"]
    with pytest.raises(gpuprof.Error, match="no stage 2; its stages are 0 to 1"):
        debug(kernel, element="kept[3]", stage=2)


def test_a_texel_and_an_atomic_have_writers(project):
    found = debug("life", variant="texture", element="cells[5, 6]", params={"generations": 2})
    assert found.writer.invocation.id == (6, 5, 0)
    assert found.trace.steps[found.writer.step].name.startswith("textureStore")
    found = debug(atomics(project, "atomicAdd(&y[1], t);"), element="y[1]")
    assert (found.writer.value, found.writer.location.line) == ("11", 4)
    assert "several invocations" in found.writer.story[0]


def atomics(project, body):
    kernel = one_group(project, f"atomicStore(&y[1], 5u);\n{body}", size=4)
    project.write("k.wgsl", (project.folder / "k.wgsl").read_text().replace("<u32>", "<atomic<u32>>"))
    return kernel


@pytest.mark.parametrize(
    ("body", "value", "writer", "line"),
    [
        ("let r = atomicCompareExchangeWeak(&y[1], 5u, 100u + t);", "100", 0, 4),
        ("let r = atomicCompareExchangeWeak(&y[1], 3u + t, 9u);", "9", 2, 4),
        ("atomicMax(&y[1], 9u + t % 2u);\natomicMax(&y[1], 1u);", "10", 1, 4),
        ("atomicSub(&y[1], u32(t < 3u));", "2", 2, 4),
        ("let r = atomicExchange(&y[1], 7u);", "7", 0, 4),
        ("atomicOr(&y[1], 4u);", "5", 3, 3),
    ],
)
def test_an_atomic_that_changes_nothing_is_no_write(project, body, value, writer, line):
    found = debug(atomics(project, body), element="y[1]")
    assert (found.writer.value, found.writer.invocation.id[0], found.writer.location.line) == (value, writer, line)
    assert found.trace.steps[found.writer.step].location.line == line
    assert "left it unchanged" in found.writer.story[-1]


@pytest.mark.parametrize(
    ("place", "writer"),
    [("id.x * 512u + id.y", (300, 77, 0)), ("262143u - id.x - 512u * id.y", (434, 211, 0))],
)
def test_the_writer_in_a_large_dispatch_is_found_by_playing_a_few_workgroups(project, place, writer):
    wgsl = f"{Y_U32}@compute @workgroup_size(8, 8) fn main(@builtin(global_invocation_id) id: vec3u) {{ y[{place}] = 1u; }}"
    stage = 'source = "k.wgsl"\nstages = [{ entry = "main", workgroups = [64, 64] }]\n'
    found = debug(
        project.kernel(wgsl, stage + "buffers.y = { shape = [512, 512], output = true }"), element="y[300, 77]"
    )
    assert found.writer.invocation.id == writer
    assert found.limits == ("5 of the 4,096 workgroups ran. Others may write it too.",)


def test_a_long_trace_keeps_its_ends_and_counts_the_rest_exactly(project):
    found = debug(one_group(project, "var n = 0u;\nwhile n < 10500u { n++; }\ny[0] = n;"), element="y[0]")
    trace = found.trace
    assert sum(step.count for step in trace.steps) == 21_005
    assert [step.count for step in trace.steps if step.kind is StepKind.GAP] == [trace.left_out] == [1005]
    assert trace.variables_at(found.writer.step)[1].value == 10_500
    assert "turns 3 to 10,497 of this loop: 20,990 steps not shown" in str(found)


def test_an_endless_loop_still_gives_its_trace(project):
    found = debug(one_group(project, "var n = 1u;\nwhile n > 0u { n |= 2u; }\ny[0] = n;"), invocation=0)
    assert "never ends" in found.stop.message
    assert found.trace.steps[-1].text == "n = 3"


def test_a_run_that_is_cut_short_says_so_and_names_who_was_stuck(project):
    kernel = one_group(project, "if t == 2u { for (var k = 3u; k >= 0u; k--) { } }\ny[t] = 1u;", size=4)
    text = str(debug(kernel, line=4, timeout=1))
    for part in ("stopped before any of the 4 invocations", "cut short", "error: timed out", "turns in invocation 2;"):
        assert part in text
    with pytest.raises(gpuprof.Error, match="turns in invocation 2;"):
        debug(kernel, element="y[3]", timeout=1)


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ({}, "say what to watch"),
        ({"invocation": 4}, "there is no invocation 4; main has invocations 0 to 3"),
        ({"invocation": (0, -1)}, "each a whole number from 0"),
        ({"line": 16}, "line 16 makes no value when main runs; try line 14 or 17"),
        ({"line": 99}, "k.wgsl has no line 99; it has 18 lines"),
        ({"line": "j.wgsl:3"}, 'no file "j.wgsl"; did you mean "k.wgsl"'),
        ({"invocation": 0, "stage": "mian"}, 'no stage "mian"; did you mean "main"'),
        ({"invocation": 0, "step": 1}, "its only step is 0"),
        ({"element": "y[4]"}, r"there is no y\[4\], as its shape is \[4\]"),
        ({"element": "y[1, 1]"}, r"write it as y\[0\]"),
        ({"element": "y[-1]"}, "an element is written as"),
        ({"element": "z[0]"}, 'no buffer "z"'),
        ({"element": "y[0]", "line": 3}, "cannot go with"),
        ({"invocation": 0, "hard": True}, 'no option "hard"'),
    ],
)
def test_a_wrong_query_says_what_there_is(project, query, message):
    with pytest.raises(gpuprof.Error, match=message):
        summed(project, **query)


def test_the_command_debugs_a_bare_file_with_no_adapter(project, monkeypatch):
    project.write("k.wgsl", DOUBLE.replace("x[id.x]; }", "x[id.x]; } // \x1b[2J"))
    for name in ("VK_ICD_FILENAMES", "VK_DRIVER_FILES", "__EGL_VENDOR_LIBRARY_FILENAMES"):
        monkeypatch.setenv(name, str(project.folder / "none.json"))
    done = project.cli("debug", "k.wgsl", "--element", "y[70]")
    assert done.returncode == 0, done.stderr
    assert "was written at k.wgsl:6 by invocation 70 (workgroup 1, local index 6)" in done.stdout
    assert "\x1b" not in done.stdout


def clues(kernel):
    return [(note.location.line, note.message) for note in checked(kernel, adapter="simulator").simulation.clues]


def test_a_wrong_output_names_its_writer_and_the_nan_that_reached_it(project):
    body = "let unused = sqrt(-1.0 - abs(x[i]));\nlet e = exp(x[i] + f32(i == 9u) * 200.0);\ny[i] = e / (e + 1.0);"
    writer, origin = clues(project.elementwise(body, "1 / (1 + np.exp(-x))"))
    assert writer[0] == 8
    assert writer[1].startswith("invocation 9 wrote the worst element, y[9], here")
    assert origin[0] == 7
    assert "in invocation 9, exp(" in origin[1]


def test_an_element_that_was_never_written_has_no_clue(project):
    assert clues(project.elementwise("if i != 9u { y[i] = x[i]; }", "x")) == []
