import re
import shutil
from pathlib import Path

import gpuprof
from gpuprof.api.capturing import CaptureOptions
from gpuprof.api.models import ModelOptions
from gpuprof.api.options import Options
from gpuprof.cli import flags
from gpuprof.kernel import manifest, stages
from gpuprof.kernel.generated import PATTERNS
from gpuprof.report import captures, exports, models
from gpuprof.report.counts import ExperimentKind
from gpuprof.report.faults import FaultCode
from tests.helpers import ROOT, read_csv, shell

EXAMPLE = ROOT / "examples" / "rms_norm"


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text(encoding="utf-8")


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", page("tutorial"), re.DOTALL)


def test_the_tutorials_commands_run_as_written(tmp_path):
    for name in ("rms_norm.wgsl", "kernel.toml", "reference.py", "from_python.py"):
        shutil.copy(EXAMPLE / name, tmp_path)
    for command in "".join(blocks("sh")).splitlines():
        done = shell(command, tmp_path)
        assert done.returncode == 0, (command, done.stdout, done.stderr)
    assert [row["check"] for row in read_csv(tmp_path / "results.csv")] == ["pass"] * 3
    assert blocks("toml") + blocks("python") == [
        (EXAMPLE / name).read_text() for name in ("kernel.toml", "reference.py")
    ]


def test_the_tutorials_findings_are_those_of_the_transposes():
    printed = " ".join(" ".join(blocks("console")).split())
    for result in gpuprof.explain("transpose", variants=["plain", "tiled"], adapter="simulator").results:
        finding = result.findings[0]
        place = f"gpuprof/shaders/transpose/{result.variant}.wgsl:{finding.location.line}"
        assert f"{finding.code} ({result.variant}), {place}" in printed
        assert finding.remedy in printed


def test_the_sanitizers_walk_from_a_race_to_its_fix_is_as_printed(project):
    folder = shutil.copytree(ROOT / "examples" / "row_sum", project.folder / "row_sum")
    sound = (folder / "row_sum.wgsl").read_text()
    assert re.search("```wgsl\n(.*?)```", page("sanitizer"), re.DOTALL)[1] in sound
    assert project.cli("check", folder).returncode == 0
    (folder / "row_sum.wgsl").write_text(sound.replace("        workgroupBarrier();\n", ""))
    done = project.cli("check", "row_sum")
    assert done.returncode == 1
    assert re.search("gpuprof check row_sum\n(.*?)```", page("sanitizer"), re.DOTALL)[1] in done.stderr
    assert listed("sanitizer", "Faults") == set(FaultCode)


def listed(name, heading, column=0):
    """The words in code, in one column of the tables under a heading."""
    section = page(name).partition(f"# {heading}\n")[2].partition("\n## ")[0]
    cells = [line.split("|")[1 + column] for line in section.splitlines() if line.startswith("|")]
    return {word for cell in cells for code in re.findall("`(.*?)`", cell) for word in re.findall(r"[-\w]+", code)}


def test_every_key_flag_option_column_and_pattern_has_its_row():
    switches = set(re.findall(r'"(-[-\w]+)"', Path(flags.__file__).read_text(encoding="utf-8")))
    of_one_command = {"--budget", "--generated", "--html"}
    of_one_command |= {"--invocation", "--line", "--element", "--stage", "--step", "--all"}
    wanted = [
        (manifest._KERNEL_KEYS, listed("manifest", "Top level")),
        (manifest._SHARED_KEYS, listed("manifest", "Variants")),
        ((*stages.DISPATCH_KEYS, *stages.TRANSFER_KEYS), listed("manifest", "Stages")),
        (manifest._BUFFER_KEYS, listed("manifest", "Buffers")),
        (
            switches - of_one_command,
            set().union(
                *(listed("command-line", heading) for heading in ("Choosing cases", "Checking and timing", "Output")),
                listed("capture", "Options"),
                listed("models", "Options"),
            ),
        ),
        (of_one_command, listed("command-line", "Command line") | listed("command-line", "Command line", 1)),
        (Options.__annotations__, listed("python", "Python API")),
        (
            (*exports.RESULT_COLUMNS, *exports.SAMPLE_COLUMNS, *exports.LINE_COLUMNS, *exports.EXPERIMENT_COLUMNS),
            listed("reports", "CSV"),
        ),
        (CaptureOptions.__annotations__, listed("capture", "From Python")),
        (ModelOptions.__annotations__, listed("models", "From Python")),
        (models.AdviceCode, listed("models", "Findings")),
        (models.NODE_COLUMNS, listed("models", "Options", 1)),
        (captures.HabitCode, listed("capture", "Findings")),
        ((*captures.KERNEL_COLUMNS, *captures.TIMELINE_COLUMNS), listed("capture", "Files", 1)),
        (ExperimentKind, listed("explain", "Experiments")),
        (PATTERNS, listed("checking", "Hard checks")),
    ]
    assert [word for words, rows in wanted for word in words if word not in rows] == []


def test_links_between_pages_lead_somewhere():
    for path in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        links = re.findall(r"\]\((?!http)([^)#]+)", path.read_text(encoding="utf-8"))
        assert [link for link in links if not (path.parent / link).exists()] == []
