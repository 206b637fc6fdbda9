import json
import os
import subprocess
import sys

import pytest

from gpuprof.kernel.catalog import builtin_names
from gpuprof.plan.strategies import STRATEGIES
from tests.helpers import DOUBLE, KERNELS, read_csv

SAXPY = KERNELS / "saxpy.toml"
SHARED = {"kernel", "variant", "strategy", "params", "adapter", "host", "wall_us", "gpu_us", "encode_us"}


def test_run_prints_a_table_and_writes_every_file(project):
    files = ["--csv", "r.csv", "--samples", "s.csv", "--json", "r.json", "--trace", "t.json", "--save-outputs", "out"]
    done = project.cli(
        "run", "softmax", "--set", "rows=4", "--set", "cols=8..16", "--time", "0.02", "--details", *files
    )
    assert done.returncode == 0
    assert all(word in done.stdout for word in ("tree cols=8", "baseline", "p95", "ULP", "host recording"))
    rows, samples = read_csv(project.folder / "r.csv"), read_csv(project.folder / "s.csv")
    assert [(row["variant"], row["params"], row["check"]) for row in rows[:2]] == [
        ("tree", "cols=8;rows=4", "pass"),
        ("tuned", "SHARE=16;cols=8;rows=4", "pass"),
    ]
    results = "check message max_abs_error samples wall_us_low wall_us_high gpu_us_low gpu_us_high gb_per_s gflop_per_s"
    comparisons = "speedup speedup_low speedup_high verdict speedup_clock source_hash backend driver cache runtime_checks rewrites"
    assert {*SHARED, *results.split(), *comparisons.split()} <= set(rows[0])
    assert set(samples[0]) == SHARED | {"round", "sample", "batch", "outlier"}
    assert len(samples) == sum(int(row["samples"]) for row in rows)
    assert float(rows[0]["gb_per_s"]) == pytest.approx(8 * 4 * 8 / float(rows[0]["gpu_us"]) / 1e3, rel=1e-5)
    assert len(list((project.folder / "out").glob("*/y.npy"))) == 4
    assert json.loads((project.folder / "t.json").read_text())["traceEvents"]
    assert project.cli("compare", "r.json", "r.json", "--markdown").stdout.startswith("| case |")
    report = json.loads((project.folder / "r.json").read_text(encoding="utf-8"))
    for sample in report["results"][0]["samples"]:
        sample["gpu_us"] *= 10
    project.write("slow.json", json.dumps(report))
    assert project.cli("compare", "r.json", "slow.json").returncode == 1


@pytest.mark.parametrize(
    ("arguments", "code", "text"),
    [
        (["check", KERNELS / "dropped_tail.toml", SAXPY], 1, "192 to 199"),
        (["check", SAXPY, "--strategy", "all"], 0, "unsupported"),
        (["check", SAXPY, "--strategy", "megakernel"], 2, "cannot run"),
        (["check", SAXPY, "--set", "n"], 2, "NAME=VALUE"),
        (["run", SAXPY, "--csv", "."], 2, "it is a folder"),
        (["run", SAXPY, "--bach", "1"], 2, "--batch"),
        (["rnu"], 2, 'did you mean "run"'),
        (["tune", KERNELS / "tree_sum.toml", "--time", "0.02"], 0, "[params]\nWG = "),
        (["inspect", KERNELS / "vec3_stride.toml"], 0, "stride 16, with 4 bytes of padding"),
        (["inspect", KERNELS / "tree_sum.toml"], 0, "WG = 64 replaces the value of a const"),
        (["inspect", "wave", "--strategy", "megakernel", "--generated"], 0, "fn gpuprof_megakernel"),
        (["compile", KERNELS / "divergent_barrier.wgsl"], 0, "divergent_barrier.wgsl:8:9: warning:"),
        (["adapters"], 0, "max-compute-workgroup-storage-size"),
    ],
)
def test_exit_codes_and_messages(project, arguments, code, text):
    done = project.cli(*arguments)
    assert done.returncode == code
    assert text in done.stdout + done.stderr


def test_a_diagnostic_has_its_path_line_column_and_source(project):
    project.kernel(DOUBLE.replace("2.0 * x[id.x]", "/* é😀 */ oops"))
    done = project.cli("compile", "k.toml")
    assert done.returncode == 2
    first, line, mark = done.stderr.splitlines()
    assert first.startswith("k.wgsl:6:52: error: `oops` is not declared")
    assert line[mark.index("^") :].startswith("oops")


def test_users_text_is_not_markup(project):
    done = project.cli(
        "check", project.write("[bold]x.toml", project.kernel().read_text() + '[variants."[red]v[/blue]"]')
    )
    assert "[red]v[/blue]" in done.stdout


def test_list_names_every_kernel_and_strategy(project):
    listed = project.cli("list").stdout
    assert [name for name in (*builtin_names(), *STRATEGIES) if name not in listed] == []


def test_new_writes_a_manifest_that_runs_and_overwrites_nothing(project):
    project.write("k.wgsl", DOUBLE)
    assert "[buffers.x]" in project.cli("check", "k.wgsl").stdout
    assert project.cli("new", "k.wgsl").returncode == 0
    assert "unchecked" in project.cli("check", "k.toml").stdout
    project.write("k.toml", "# mine")
    assert project.cli("new", "k.wgsl").returncode == 2
    assert (project.folder / "k.toml").read_text() == "# mine"


@pytest.mark.skipif(sys.platform != "linux", reason="hides Linux's drivers")
def test_with_no_adapter_it_says_what_to_install(project):
    hidden = dict.fromkeys(("VK_DRIVER_FILES", "VK_ICD_FILENAMES", "__EGL_VENDOR_LIBRARY_FILENAMES"), "none.json")
    done = project.cli("run", SAXPY, env={**os.environ, **hidden})
    assert done.returncode == 3
    assert "mesa-vulkan-drivers" in done.stderr


def test_a_script_needs_no_main_guard_and_imports_no_gpu_or_qt_library(project):
    script = """
        import sys
        import numpy as np
        import gpuprof
        report = gpuprof.run(gpuprof.load("softmax"), params={"rows": 2, "cols": 3}, inputs={"x": np.ones((2, 3))}, time=0.01)
        assert report.results[0].check.passed and report.results[0].gpu_us.median > 0
        print([name for name in ("wgpu", "PySide6", "onnxruntime") if name in sys.modules])
    """
    assert subprocess.check_output([sys.executable, project.write("script.py", script)], text=True).strip() == "[]"


def test_help_imports_nothing_heavy():
    code = "import sys\nfrom gpuprof.cli.commands import app\nprint('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


@pytest.mark.parametrize("command", ["check", "run", "tune", "compile", "inspect"])
def test_control_characters_in_names_do_not_reach_the_terminal(project, command):
    more = 'tune = { A = [1, 2] }\nvariants."v\\u001b[2J\\u009b" = {}\nvariants.bad.source = "bad.wgsl"'
    project.write("bad.wgsl", DOUBLE.replace("2.0", "/* \x1b]0;title\x07 */ A * oops"))
    manifest = project.kernel("const A = 1;\n" + DOUBLE).read_text() + more
    done = project.cli(command, project.write("k\x1b[31m.toml", manifest), "--time", "0.01")
    assert "v\\x1b[2J" in done.stdout
    assert not set("\x1b\x07\x9b") & set(done.stdout + done.stderr)
