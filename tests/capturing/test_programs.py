"""Python programs: how they end, what they are told, and blocks of them."""

import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import gpuprof
from gpuprof.report.captures import read_capture
from tests.capturing.visiting import by_label, manifest, write_program
from tests.cli.in_process import command_line
from tests.helpers import ROOT, assert_passes, checked

ONE = 'gpu.run(gpu.pipeline("one", unary("x[i] + 1.0")), [gpu.ramp(64), gpu.zeros(64)], 1)\n'


def captured(project, code, **options):
    return gpuprof.capture(write_program(project, code), project.folder / "out", **options)


@pytest.mark.parametrize(
    ("ending", "words"), [("raise ValueError('mine')", "exited with 1"), ("import os; os.abort()", "ended by signal 6")]
)
def test_a_program_that_fails_keeps_its_kernels(project, ending, words):
    capture = captured(project, ONE + ending)
    assert (capture.exit_code, capture.kernels[0].timed) == (1, 1)
    assert words in capture.warnings[0]
    assert_passes(capture.folders)


def test_ctrl_c_reaches_the_program_and_keeps_its_kernels(project):
    code = (
        ONE
        + "import sys, time\ntry:\n    print('ready', file=sys.stderr)\n    time.sleep(100)\nfinally:\n    open('tidied', 'w')"
    )
    process = project.start("capture", write_program(project, code), "--out", "out")
    next(line for line in process.stderr if "ready" in line)
    process.send_signal(signal.SIGINT)
    process.communicate(timeout=60)
    assert process.returncode == 130
    assert (project.folder / "tidied").exists()
    assert_passes(project.folder / "out" / "01-one")


def test_a_block_captures_only_its_own_part_with_what_was_made_before_it(project):
    program = write_program(
        project,
        """
        import gpuprof
        late = Gpu()
        x, y = late.ramp(64), late.zeros(64)
        outside, inside = (late.pipeline(name, unary(f"y[i] + x[i] * {n}.0")) for n, name in enumerate(["outside", "inside"], 1))
        early = [gpu.pipeline("too early", unary("x[i]")), [gpu.ramp(64), gpu.zeros(64)], 1]
        late.run(outside, [x, y], 1)
        with gpuprof.capture("out") as block:
            late.run(inside, [x, y], 1)
        late.run(outside, [x, y], 1)
        print(block.result.kernels[0].label, np.frombuffer(late.queue.read_buffer(y), "f4")[0])
        """,
    )
    done = subprocess.run([sys.executable, program], cwd=project.folder, capture_output=True, text=True, check=True)
    assert done.stdout == "inside 4.0\n"
    capture = read_capture(project.folder / "out")
    assert list(by_label(capture)) == ["inside"]
    assert_passes(capture.folders)


def test_habits_are_found_and_their_mended_twins_are_not(project):
    code = """
        import sys
        x, y = gpu.ramp(64), gpu.zeros(64)
        kept = gpu.pipeline("step", unary("y[i] + x[i]"))
        encoder = gpu.device.create_command_encoder()
        for _ in range(40):
            if sys.argv[1:]:
                gpu.dispatch(encoder, kept, [x, y], 1)
            else:
                gpu.run(kept, [gpu.ramp(64), y], 1)
                gpu.queue.read_buffer(y)
        for _ in range(5 * (not sys.argv[1:])):
            gpu.pipeline("step", unary("y[i] + x[i]"))
        gpu.queue.submit([encoder.finish()])
        """
    bad = captured(project, code)
    assert [habit.code for habit in bad.findings] == ["submit-each", "wait-in-loop", "pipeline-again", "buffer-again"]
    assert '"step" is made 6 times' in bad.findings[2].text
    good = gpuprof.capture(project.folder / "program.py", project.folder / "good", args=["mended"])
    assert (good.findings, good.kernels[0].dispatches, good.hooks.snapshots) == ((), 40, 3)


def test_outputs_that_were_there_before_are_warned_of_unless_a_later_dispatch_shows_more(project):
    code = """
        idle, late = gpu.pipeline("idle", unary("x[i] * 0.0")), gpu.pipeline("late", unary("x[i]"))
        for x in (gpu.zeros(64), gpu.ramp(64)):
            gpu.run(idle, [x, gpu.zeros(64)], 1)
            gpu.run(late, [x, gpu.zeros(64)], 1)
        """
    kernels = by_label(captured(project, code))
    assert "a kernel that does nothing would pass too" in kernels["idle"].warnings[0]
    assert kernels["late"].warnings == ()


def test_a_warm_up_does_not_become_the_folder(project):
    code = """
        head = "@group(0) @binding(2) var<uniform> turns: u32; fn sum(v: f32) -> f32 { var s = v; for (var k = 0u; k < turns; k++) { s = sin(s) + v; } return s; }"
        loop, sigmoid, only = gpu.pipeline("loop", unary("sum(x[i])", head)), *(gpu.pipeline(n, unary(f"{k} / (1 + exp(-x[i]))")) for k, n in enumerate(["sigmoid", "only"], 1))
        gpu.run(only, [gpu.zeros(64), gpu.zeros(64)], 1)
        for x, turns in [(gpu.zeros(4096), 1), *[(gpu.ramp(4096, -9), 3000)] * 5]:
            gpu.run(sigmoid, [x, gpu.zeros(4096)], 64)
            gpu.run(loop, [x, gpu.zeros(4096), gpu.buffer(np.array([turns], "u4"), "UNIFORM")], 64)
        """
    capture = captured(project, code)
    assert manifest(capture, "sigmoid")["buffers"]["x"]["init"] == "in-x.bin"
    assert manifest(capture, "loop")["args"] == {"turns": 3000}
    assert "wrote one value everywhere" in by_label(capture)["only"].warnings[0]


def test_reading_a_step_late_is_no_wait_in_a_loop(project):
    code = """
        step, x, y = gpu.pipeline("step", unary("y[i] + x[i]")), gpu.ramp(64), gpu.zeros(64)
        stagings = [gpu.device.create_buffer(size=256, usage="MAP_READ|COPY_DST") for _ in range(2)]
        for turn in range(30):
            encoder = gpu.device.create_command_encoder()
            for _ in range(2):
                gpu.dispatch(encoder, step, [x, y], 1)
            encoder.copy_buffer_to_buffer(y, 0, stagings[turn % 2], 0, 256)
            gpu.queue.submit([encoder.finish()])
            stagings[(turn - 1) % 2].map_sync("READ")
            stagings[(turn - 1) % 2].unmap()
        """
    assert captured(project, code).findings == ()


def test_the_size_limit_goes_to_the_costliest(project):
    code = """
        head = "fn slow(v: f32) -> f32 { var s = v; for (var k = 0; k < 300; k++) { s = sin(s) + v; } return s; }"
        for name, start, body in (("cheap", 1, "x[i] * 3.0"), ("costly", 2, "slow(x[i])")):
            gpu.run(gpu.pipeline(name, unary(body, head)), [gpu.ramp(2**16, start), gpu.zeros(2**16)], 1024)
        """
    kernels = captured(project, code, max_size=0.75).kernels
    assert [bool(kernel.folder) for kernel in kernels] == [True, False]


def test_what_others_left_in_a_buffer_does_not_widen_the_tolerance(project):
    code = """
        y = gpu.buffer(np.random.default_rng(0).uniform(1e3, 1e5, 1024).astype("f4"))
        gpu.run(gpu.pipeline("pooled", unary("x[i] * 1e-5")), [gpu.ramp(64), y], 1)
        """
    (folder,) = captured(project, code).folders
    assert_passes(folder)
    source = folder / "kernel.wgsl"
    source.write_text(source.read_text().replace("1e-5", "2e-5"))
    assert checked(folder).check.status == "fail"


def test_the_size_limit_is_kept_and_the_table_is_still_whole(project):
    code = ONE + 'gpu.run(gpu.pipeline("large", unary("x[i] + 2.0")), [gpu.ramp(2**18), gpu.zeros(2**18)], 4096)'
    kernels = by_label(captured(project, code, max_size=1))
    assert kernels["one"].folder and not kernels["large"].folder
    assert kernels["large"].gpu_us and "--max-size" in kernels["large"].obstacle


def test_types_of_every_shape_come_back_whole(project):
    code = '''
        import struct
        gpu = Gpu(required_features=["immediates"], required_limits={"max-immediate-size": 16})
        code = """
        const MAX_WORKGROUP_SIZE = 4u;
        override step: f32;
        struct Body { at: vec3f, id: u32, speed: vec3f }
        struct Bodies { count: atomic<u32>, all: array<Body> }
        struct Scene { turn: mat2x2f, far: f32, rows: array<vec4i, 2> }
        @group(0) @binding(0) var<storage, read_write> bodies: Bodies;
        @group(0) @binding(1) var<uniform> scene: Scene;
        @group(0) @binding(2) var<uniform> bits: vec4f;
        var<immediate> push: u32;
        @compute @workgroup_size(MAX_WORKGROUP_SIZE) fn main(@builtin(local_invocation_index) i: u32) {
            atomicAdd(&bodies.count, arrayLength(&bodies.all) + push);
            bodies.all[i].at += vec3f(scene.turn * vec2f(step, 1), min(scene.far, f32(scene.rows[1].y)));
            bodies.all[i].id = bitcast<u32>(bits.x);
        }"""
        kinds = ["storage", "uniform", "uniform"]
        entries = [{"binding": n, "visibility": 4, "buffer": {"type": kind}} for n, kind in enumerate(kinds)]
        groups = [gpu.device.create_bind_group_layout(entries=entries)]
        pipeline = gpu.pipeline("types", code, {"step": 0.5}, gpu.device.create_pipeline_layout(bind_group_layouts=groups, immediate_size=4))
        scene = gpu.buffer(struct.pack("<5f12x8i", 1, 2, 3, 4, np.inf, *range(-4, 4)), "UNIFORM")
        bits = gpu.buffer(struct.pack("<4I", 0x7FC01234, 0, 0, 0), "UNIFORM")
        encoder = gpu.device.create_command_encoder()
        computing = encoder.begin_compute_pass()
        computing.set_pipeline(pipeline)
        computing.set_bind_group(0, gpu.group(pipeline, gpu.ramp(4 + 8 * 5 + 3), scene, bits))
        computing.set_immediates(0, struct.pack("<I", 70), 0, 4)
        computing.dispatch_workgroups(1)
        computing.end()
        gpu.queue.submit([encoder.finish()])
        '''
    capture = captured(project, code)
    written = manifest(capture, "types")
    scene = {"turn": [[1, 2], [3, 4]], "far": float("inf"), "rows": [[-4, -3, -2, -1], [0, 1, 2, 3]]}
    assert written["args"] == {"push": 70, "scene": scene}
    assert written["buffers"]["bodies"]["shape"] == [5]
    assert capture.kernels[0].warnings == ("no one param could set step, so the WGSL was given the program's values",)
    assert_passes(capture.folders)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["nothing.py"], "cannot read nothing.py"),
        (["notes.txt"], "is not a URL that starts with http"),
        (["file:///page.html"], "name a local page by its path"),
        (["program.py", "--click", "#run"], "--click is for a page"),
        (["page.html", "--", "1"], "only a Python program takes arguments"),
        (["program.py", "--range", "9..2"], "the range 9..2 is empty"),
        (["program.py", "--range", "1..999"], "over the limit of 256"),
        (["program.py", "--seconds", "nan"], "--seconds must be a finite number"),
        (["program.py", "--python", "nowhere"], "is no program"),
        (["program.py", "--csv", "notes.txt"], "a capture overwrites nothing"),
        (["program.py", "--csv", "out/timeline.csv"], "the capture itself needs that name"),
        (["--out", ".", "program.py"], "it is not empty, and is left as it is"),
        (["--out", "notes.txt", "program.py"], "it is a file"),
    ],
)
def test_bad_input_is_refused_before_anything_runs(project, monkeypatch, arguments, words):
    files = {project.write(name, "raise SystemExit(9)") for name in ("program.py", "page.html", "notes.txt")}
    monkeypatch.chdir(project.folder)
    with pytest.raises(gpuprof.Error, match=words):
        command_line("capture", "--out", "out", *arguments)
    assert set(project.folder.iterdir()) == files


def test_the_manuals_journey(project):
    text = (ROOT / "docs" / "capture.md").read_text(encoding="utf-8")
    done = project.cli("capture", ROOT / "examples" / "captured" / "brighten.py", "--out", "shots", "--range", "1..2")
    assert done.stdout.startswith("mean 2.1670\nbrighten.py: 20 dispatches of 2 kernels in 20 submits")
    (folder,) = Path(project.folder, "shots").glob("*-brighten")
    assert re.search("```toml\n(.*?)```", text, re.DOTALL)[1] in (folder / "kernel.toml").read_text()
    assert gpuprof.explain(folder, adapter="simulator").results[0].findings[0].code == "uncoalesced"
    before, after = re.search("```diff\n-(.*)\n\\+(.*)\n", text).groups()
    source = folder / "kernel.wgsl"
    assert before in source.read_text()
    source.write_text(source.read_text().replace(before, after))
    assert checked(folder, sanitize=False).message == "agrees with the original"
