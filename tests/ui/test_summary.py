import re
import shutil
from dataclasses import replace

import pytest
from PySide6.QtCore import Qt

from gpuprof.kernel.catalog import load_kernel
from gpuprof.report import line_findings
from gpuprof.report.adapter import Adapter
from gpuprof.report.faults import Simulation
from gpuprof.report.records import Check, OutputCheck, Roofline, Status, Work
from gpuprof.ui.flag_words import reword
from gpuprof.ui.rows import Row
from gpuprof.ui.sidebar.param_help import describe_param
from gpuprof.ui.summary import advice
from gpuprof.ui.summary.answers import Tone, how_fast, how_near, is_it_right, overall
from gpuprof.ui.summary.machines import machines_html
from gpuprof.ui.theme import LIGHT
from tests.helpers import DOUBLE, ROOT, STEADY, faulty, made_up, report_of

PASS = Check(Status.PASS, outputs=(OutputCheck("y", 100),))
# At 100 µs, this is half of the memory's limit.
HALF = {"roofline": Roofline(100, 1000, 1), "work": Work(dispatches=1, moved_bytes=5e6, working_set_bytes=2**30)}


def analysed(**fields):
    return report_of(made_up("a", STEADY, **{"check": PASS, **HALF, **fields})).results[0]


def press(user, button):
    user.qtbot.mouseClick(button, Qt.MouseButton.LeftButton)


def test_from_a_race_to_its_line_to_a_clean_check(user, project, qtbot):
    source = shutil.copytree(ROOT / "examples" / "row_sum", project.folder / "row_sum") / "row_sum.wgsl"
    source.write_text(source.read_text().replace("        workgroupBarrier();\n", ""))
    window = user.start(source.parent)
    user.view("Roofline")
    user.run("Check")
    assert window.views.current.title == "Summary"
    summary = user.view("Summary")
    assert (summary.right.figure.text(), summary.fast.figure.text()) == ("Fails", "Not timed")
    race = summary.advice[0]
    assert (race.advice.title, race.advice.severity) == ("Race", advice.Severity.ERROR)
    readme = " ".join((ROOT / "README.md").read_text(encoding="utf-8").split())
    assert race.advice.fault.diagnostics[0].message in readme
    press(user, summary.right)
    assert window.views.current.title == "Check"

    user.do("Editor")
    press(user, user.advice("Race").buttons["Go to line 10"])
    assert (user.editor.isVisible(), user.editor.textCursor().blockNumber() + 1) == (True, 10)
    qtbot.keyClick(user.editor, Qt.Key.Key_End)
    qtbot.keyClicks(user.editor, " workgroupBarrier();")
    assert user.view("Summary").lead.text() == "Next, by stale results"
    press(user, summary.again)
    user.finish()
    assert (user.view("Summary").right.figure.text(), summary.again.isVisible()) == ("Passes", False)
    assert "No fault found" in summary.right.detail.text()
    user.wait(lambda: user.problems() == ["No problems"])

    press(user, user.advice("Not yet timed").buttons["Run"])
    user.finish()
    assert "“Cold cache”" in user.advice("fits in cache").advice.remedy
    assert "--cold" in " ".join(finding.remedy for finding in user.state.report.results[0].findings)
    press(user, user.advice("fits in cache").buttons["Run with a cold cache"])
    assert window.setup.switches["cold"].isChecked()
    user.finish()
    assert user.state.report.settings.cold


def test_a_bare_file_is_led_from_its_grown_guesses_to_a_reference(user, project):
    user.start(project.write("k.wgsl", DOUBLE.replace("x[id.x]", "x[id.x + 1]")))
    user.run("Check")
    assert user.advice("Check the guessed sizes").advice.severity is advice.Severity.WARNING
    user.do("Make a manifest for this file")
    user.wait(lambda: user.compiled() and not user.state.kernel.guessed)
    user.retype('raise NotImplementedError("write the reference")', "return 2 * x[1:]")
    user.run("Check")
    press(
        user, next(c.buttons["Use the reference"] for c in user.view("Summary").advice if c.advice.code == "unchecked")
    )
    user.finish()
    if "Allow that folder?" in user.notices():
        user.answer("Allow")
    user.wait(lambda: user.column("check") == ["pass"])


@pytest.mark.parametrize(
    ("fields", "figure", "tone", "words"),
    [
        ({"simulation": Simulation(0.25, "no time")}, "Passes", Tone.GOOD, "simulated 25%"),
        ({}, "Passes", Tone.GOOD, "Races were not looked for"),
        ({"check": replace(PASS, doubts=("zeros would pass",))}, "Weak pass", Tone.DOUBTFUL, "proves little"),
        ({"check": Check(Status.UNCHECKED)}, "Unchecked", Tone.DOUBTFUL, "compared with nothing"),
        (faulty(), "Fails", Tone.BAD, "race. Its outputs matched this time"),
        ({"check": Check(Status.FAIL, outputs=(OutputCheck("y", 100, 3),))}, "Fails", Tone.BAD, "3 of 100"),
    ],
)
def test_a_verdict_claims_no_more_than_was_checked(fields, figure, tone, words):
    answer = is_it_right(analysed(**fields))
    assert (answer.figure, answer.tone) == (figure, tone)
    assert words in answer.detail


def test_nothing_passes_before_its_run_has_ended():
    assert is_it_right(analysed(), is_awaited=True).figure == "So far, yes"


def test_figures_carry_their_provisos():
    assert (how_fast(analysed()).figure, how_near(analysed()).figure) == ("100 µs", "50%")
    on_a_cpu = analysed(adapter=Adapter("llvmpipe", kind="software"))
    assert "says little of a GPU" in how_fast(on_a_cpu).detail
    assert how_near(on_a_cpu).tone is Tone.QUIET
    assert "Of a kernel that fails" in how_fast(analysed(**faulty())).detail
    for moved in (2e7, 1e12):
        answer = how_near(analysed(work=replace(HALF["work"], moved_bytes=moved)))
        assert (answer.figure, answer.share) == ("Unknown", None)


def test_the_line_over_several_cases_hides_no_failure_and_praises_no_faulty_case():
    report = report_of(made_up("a", STEADY), made_up("b", STEADY / 2), made_up("c", STEADY / 9, **faulty()))
    rows = [Row(result, index, result.variant) for index, result in enumerate(report.results)]
    assert overall(rows, report).startswith("3 cases: 1 failed, 2 passed. Largest gain: b, 2.00× faster")
    assert overall(rows[:2], replace(report, interrupted=True)) == "The run ended early: 2 passed."
    assert overall(rows[:2], None) == "So far: 2 passed."


def test_a_run_on_several_machines_has_a_table_whose_names_stay_text():
    here, there = made_up("a", STEADY), made_up("a", STEADY / 2, adapter=Adapter("gpu", machine="<b>far</b>"))
    assert machines_html(report_of(here), LIGHT) == ""
    cells = re.findall(">([^<>]+)</t[hd]>", machines_html(report_of(here, there), LIGHT))
    assert cells == ["GPU time", "local", "&lt;b&gt;far&lt;/b&gt;", "a", "100 µs", "50.0 µs"]


def test_every_finding_has_a_title_and_a_severity_and_cites_no_flag():
    names = ("findings", "line_findings", "line_advice", "analysis", "accuracy", "whole_model")
    code = "".join((ROOT / "gpuprof" / "report" / f"{name}.py").read_text(encoding="utf-8") for name in names)
    codes = {*re.findall(r'(?:Finding\(|_Lead\(|code=)\s*"([a-z-]+)"', code), *line_findings._CODES.values()}
    assert len(codes) > 25
    assert codes <= set(advice._FINDINGS)
    cited = [line for line in code.splitlines() if re.search("--[a-z]|`gpuprof ", line)]
    assert len(cited) > 5
    assert [line for line in map(reword, cited) if re.search("--[a-z]|`gpuprof ", line)] == []


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("give it with --set N=VALUE, or under [params]", "give it with the param N=VALUE, or under [params]"),
        ("mend it, or raise --timeout", "mend it, or raise “Timeout”"),
        ("join that file with --prelude 'a b.wgsl'", "join that file by adding 'a b.wgsl' to “Prelude”"),
        ("Reproduce with: gpuprof check k --set n=3 --pattern huge", "To repeat it alone, set “Pattern” to huge, n=3"),
        ("in /a/--time/k.wgsl, `i--time` and --timer", "in /a/--time/k.wgsl, `i--time` and --timer"),
    ],
)
def test_flags_become_the_windows_controls(text, words):
    assert reword(text) == words


def test_a_param_is_explained_from_its_manifest():
    kernel = load_kernel("transpose")
    assert describe_param(kernel, "rows") == "By default 256. It sizes x, y."
    assert describe_param(kernel, "WY").startswith("A workgroup is 32 by WY invocations. By default 4 in tiled")
