"""Messages name the command line's flags, and saved reports hold them. Here they become the window's controls."""

from __future__ import annotations

import re
from dataclasses import replace

from gpuprof.api.reports import Result

# A value, as a shell would have it quoted.
_VALUE = r"('[^']*'|[^\s;,)]*[^\s;,).])"
# The first that matches wins, so a phrase stands before its flag.
_PHRASES = {
    r"`gpuprof run --adapter dawn`|--adapter dawn": "the Dawn adapter",
    r"--adapter simulator": "the simulator",
    r"`gpuprof explain`": "Explain",
    r"`gpuprof run`": "Run",
    r"`gpuprof new`": "“Make a manifest”",
    r"only --set": "only a param's field",
    r"with --set(?! \S+=)": "under Params",
    r"--set ('[^']*'|[^\s=]+=[^\s;,)]*)": r"the param \1",
    r"leave out --batch": "leave “Batch” empty",
    r"--batch, or leave it out": "“Batch”, or leave it empty",
    r"--batch 1": "a “Batch” of 1",
    r"--budget (\d+)": r"setting “Experiments” to \1",
    r"--counts all": "“Exact counts”",
    r"--sanitize SECONDS": "“Sanitize”",
    r"--cold": "“Cold cache”",
    r"--hard": "“Hard checks”",
    r"--no-runtime-checks": "“No run-time checks”",
    r"--input": "an input file",
    rf"with --prelude {_VALUE}": r"by adding \1 to “Prelude”",
    rf"pass --onnx-web {_VALUE}": r"set “ONNX web” to \1",
    r"--range (\d[\d.]*\d|\d)": r"“Ranges” set to \1",
    r"--range": "“Ranges”",
    r"with --host-python(?: PATH)?": "under “Python there”",
    r"add -I (.+)": r"add \1 to “Includes”",
    r"--max-size": "“Size limit”",
    r"--show": "“Show the browser”",
    rf"--dim {_VALUE}": r"\1",
} | {
    f"--{name}": f"“{name.capitalize()}”"
    for name in ("batch", "time", "timeout", "prelude", "seconds", "click", "python", "offline")
}
# Not within a longer word, a path or an expression.
_PATTERNS = [(re.compile(rf"(?<![\w/\\.-])(?:{phrase})(?![\w/-])"), words) for phrase, words in _PHRASES.items()]
_COMMAND = re.compile(r"Reproduce with: gpuprof check .*")


def reword(text: str) -> str:
    if not any(sign in text for sign in ("--", " -I ", "gpuprof ")):
        return text
    text = _COMMAND.sub(_how_to_repeat, text)
    for pattern, words in _PATTERNS:
        text = pattern.sub(words, text)
    return text


def _how_to_repeat(command: re.Match[str]) -> str:
    choices = [f"“Pattern” to {name}" for name in re.findall(r" --pattern (\S+)", command[0])]
    choices += re.findall(r" --set ('[^']*'|\S+)", command[0])
    return f"To repeat it alone, set {', '.join(choices)}" if choices else "It is the same with the default params"


def reworded(result: Result) -> Result:
    """For showing. The report that is exported keeps its own words."""
    check = result.check
    simulation = result.simulation
    return replace(
        result,
        check=replace(check, message=reword(check.message), doubts=tuple(map(reword, check.doubts))),
        notes=tuple(map(reword, result.notes)),
        uncounted=reword(result.uncounted),
        findings=tuple(replace(finding, remedy=reword(finding.remedy)) for finding in result.findings),
        experiments=tuple(replace(each, dropped=reword(each.dropped)) for each in result.experiments),
        simulation=replace(simulation, limit=reword(simulation.limit)) if simulation else None,
    )
