"""The command line's arguments and options, each declared once."""

from __future__ import annotations

from typing import Annotated, Any

from typer import Argument, Option

_KERNEL = (
    "A built-in name, a .toml manifest, a folder that holds kernel.toml, a .wgsl file, "
    "or a program with WGSL in a string, as FILE or FILE:LINE."
)

Kernel = Annotated[str, Argument(metavar="KERNEL", help=_KERNEL)]
Kernels = Annotated[list[str], Argument(metavar="KERNEL...", help=_KERNEL)]


def _option(flag: str, metavar: str, text: str) -> Any:
    return Option(flag, metavar=metavar, help=text, show_default=False)


def _switch(flag: str, text: str) -> Any:
    return Option(flag, help=text)


Variants = Annotated[list[str] | None, _option("--variant", "V", "A variant, or all (the default). Repeatable.")]
Strategies = Annotated[
    list[str] | None,
    _option("--strategy", "S", "A strategy, as NAME or NAME:OPTION=V/V, or all. Repeatable. [default: single-pass]"),
]
Params = Annotated[
    list[str] | None,
    _option(
        "--set",
        "NAME=V[,V...]",
        'Set a param. A list sweeps, as do 64..1024 and m,k=(1,2),(3,4); "8, 8, 1" in quotes is one value. Repeatable.',
    ),
]
Preset = Annotated[str | None, _option("--preset", "NAME", "Take params from one of the manifest's presets.")]
Inputs = Annotated[
    list[str] | None,
    _option("--input", "BUFFER=FILE", "Fill a buffer from a .npy, .npz, .safetensors, .png or .bin file. Repeatable."),
]
Include = Annotated[list[str] | None, _option("-I", "DIR", "A folder in which imports are found. Repeatable.")]
Prelude = Annotated[
    list[str] | None, _option("--prelude", "FILE", "Join a file in front of the source, as a host would. Repeatable.")
]
Adapters = Annotated[
    list[str] | None,
    _option(
        "--adapter",
        "TEXT",
        "wgpu, dawn, simulator, pair, part of a name, or a number; add @HOST for a host's. Repeatable.",
    ),
]
Browser = Annotated[bool, _switch("--browser", "Use Chrome, Chromium or Edge. With --adapter, use both.")]
Pair = Annotated[bool, _switch("--pair", "Print an address, and use the browser that opens it.")]
Hosts = Annotated[
    list[str] | None, _option("--host", "DESTINATION", "Run there, through ssh; local is this machine. Repeatable.")
]
HostPythons = Annotated[
    list[str] | None,
    _option(
        "--host-python", "PATH", "The Python that has gpuprof there: one, or one for each host. [default: python3]"
    ),
]
Study = Annotated[str | None, _option("--study", "URL", "Share the search through this file or database.")]
Seed = Annotated[int | None, _option("--seed", "N", "The seed of random inputs. [default: 0]")]
Batch = Annotated[int | None, _option("--batch", "N", "Iterations in a sample. [default: enough for 2 ms]")]
Timeout = Annotated[float | None, _option("--timeout", "SECONDS", "For each compile, wait or reference. [default: 30]")]
Time = Annotated[
    float | None, _option("--time", "SECONDS", "The measuring budget for each case. [default: 0.5, or 0.25 in explain]")
]
Onnx = Annotated[bool, _switch("--onnx", "Add ONNX Runtime as the variant onnx.")]
OnnxWeb = Annotated[str | None, _option("--onnx-web", "DIR", "The onnxruntime-web package, for --onnx with --browser.")]
Baseline = Annotated[str | None, _option("--baseline", "NAME", "The variant or strategy to compare the others with.")]
Cold = Annotated[bool, _switch("--cold", "Flush the GPU's cache before each iteration.")]
Hard = Annotated[bool, _switch("--hard", "Also check inputs and sizes that break real kernels.")]
Pattern = Annotated[str | None, _option("--pattern", "NAME", "Use one of --hard's patterns for random inputs.")]
Repeat = Annotated[int | None, _option("--repeat", "N", "Run each check N times, and fail if the outputs differ.")]
Sanitize = Annotated[
    str | None,
    _option(
        "--sanitize", "SECONDS|all", "How long to simulate each case, to find races and other faults. [default: 1]"
    ),
]
NoSanitize = Annotated[bool, _switch("--no-sanitize", "Do not simulate, and so find no faults.")]
NoRuntimeChecks = Annotated[bool, _switch("--no-runtime-checks", "Compile without bounds checks and loop bounding.")]
NoRewrites = Annotated[bool, _switch("--no-rewrites", "Skip the rewrites that give WGSL its browser meaning.")]
SaveOutputs = Annotated[str | None, _option("--save-outputs", "DIR", "Write each output as NAME.npy.")]
Csv = Annotated[str | None, _option("--csv", "FILE", "Write a row for each case.")]
Samples = Annotated[str | None, _option("--samples", "FILE", "Write a row for each sample.")]
Json = Annotated[str | None, _option("--json", "FILE", "Write the whole report.")]
DoctorJson = Annotated[str | None, _option("--json", "FILE", "The file to write. [default: in the data folder]")]
Trace = Annotated[str | None, _option("--trace", "FILE", "Write the timelines as a Chrome trace, for Perfetto.")]
Details = Annotated[bool, _switch("--details", "Also show spreads, stages, and the worst elements of passed checks.")]
Budget = Annotated[
    int | None, _option("--budget", "N", "The most configurations to try for each variant. [default: 64]")
]
Counts = Annotated[
    str | None, _option("--counts", "sample|all|off", "How much of each case the simulator counts. [default: sample]")
]
SubgroupSize = Annotated[int | None, _option("--subgroup-size", "N", "The lanes of a counted request. [default: 32]")]
Banks = Annotated[int | None, _option("--banks", "N", "The banks of workgroup memory, for counts. [default: 32]")]
BankBytes = Annotated[int | None, _option("--bank-bytes", "N", "The width of each bank. [default: 4]")]
Lines = Annotated[str | None, _option("--lines", "FILE", "Write a row of counts for each line.")]
Experiments = Annotated[str | None, _option("--experiments", "FILE", "Write a row for each experiment.")]
MostExperiments = Annotated[
    int | None, _option("--budget", "N", "The most experiments for each case. [default: what fits a few seconds]")
]
Generated = Annotated[bool, _switch("--generated", "Print only the WGSL that the compiler is given.")]
Html = Annotated[str, _option("--html", "FILE", "The page to write.")]
Variant = Annotated[list[str] | None, _option("--variant", "V", "A variant. [default: the first]")]
Invocation = Annotated[
    str | None, _option("--invocation", "X[,Y,Z]", "Trace the one with this global id; in an each stage, this item.")
]
Line = Annotated[str | None, _option("--line", "[FILE:]N", "Show this line's values, for each invocation.")]
Element = Annotated[str | None, _option("--element", "ELEMENT", "Find who wrote one, such as 'y[7]', and trace that.")]
Stage = Annotated[
    str | None, _option("--stage", "NAME|N", "A stage, or its position from 0. [default: the first that fits]")
]
Step = Annotated[int | None, _option("--step", "N", "A step from 0, or -1 for the last. [default: 0]")]
Whole = Annotated[bool, _switch("--all", "Print all that was kept, however long.")]
Rtol = Annotated[float | None, _option("--rtol", "X", "The relative tolerance of every float output.")]
Atol = Annotated[float | None, _option("--atol", "X", "The absolute tolerance of every float output.")]
MaxNmse = Annotated[float | None, _option("--max-nmse", "X", "Bound every float output's normalised squared error.")]
MinCosine = Annotated[float | None, _option("--min-cosine", "X", "Bound every float output's cosine similarity.")]
ModelFile = Annotated[str, Argument(metavar="FILE.onnx")]
Dims = Annotated[list[str] | None, _option("--dim", "NAME=N", "The size of a dynamic dimension. Repeatable.")]
ModelInputs = Annotated[list[str] | None, _option("--input", "NAME=FILE", "An input's data. Repeatable.")]
Extract = Annotated[
    list[str] | None,
    _option("--extract", "NODE[,NODE...]", "Write these nodes as a kernel folder. * matches any text."),
]
ExtractTo = Annotated[str | None, _option("--out", "DIR", "A new or empty folder for those nodes.")]
ModelTime = Annotated[float | None, _option("--time", "SECONDS", "For timing the whole model. [default: 0.5]")]
NodesCsv = Annotated[str | None, _option("--csv", "FILE", "Write a row for each node.")]
Target = Annotated[str, Argument(metavar="TARGET", help="A URL, an .html file, or a Python program.")]
TargetArguments = Annotated[list[str] | None, Argument(metavar="[-- ARGS...]", help="The program's own arguments.")]
Out = Annotated[str, _option("--out", "DIR", "A new or empty folder to write to.")]
Clicks = Annotated[list[str] | None, _option("--click", "SELECTOR", "Click this once the page has it. Repeatable.")]
ShowPage = Annotated[bool, _switch("--show", "Open a visible browser, for you to drive and to close.")]
Offline = Annotated[bool, _switch("--offline", "Let the page reach only this machine.")]
Seconds = Annotated[float | None, _option("--seconds", "N", "Stop after this long at most.")]
Idle = Annotated[
    float | None, _option("--idle", "N", "Stop once a page has been quiet for N seconds; 0 for never. [default: 3]")
]
Ranges = Annotated[
    list[str] | None, _option("--range", "A..B", "Also save these dispatches as one kernel of stages. Repeatable.")
]
MaxSize = Annotated[float | None, _option("--max-size", "MIB", "The most data to save. [default: 1024]")]
Python = Annotated[str | None, _option("--python", "FILE", "The Python that runs the program. [default: gpuprof's]")]
KernelsCsv = Annotated[str | None, _option("--csv", "FILE", "Write a row for each kernel folder.")]

# Each option's name in Python, its declaration and its default.
READING = {"params": Params, "include": Include, "prelude": Prelude}
HOSTING = {"host": Hosts, "host_python": HostPythons}
PLACING = {"adapter": Adapters, "browser": Browser, "pair": Pair, **HOSTING}
SHARED = {
    "variants": Variants, "strategies": Strategies, "params": Params, "preset": Preset, "inputs": Inputs,
    "include": Include, "prelude": Prelude, **PLACING, "seed": Seed, "batch": Batch,
    "timeout": Timeout, "time": Time, "no_runtime_checks": NoRuntimeChecks, "no_rewrites": NoRewrites,
}  # fmt: skip
BOUNDING = {"rtol": Rtol, "atol": Atol, "max_nmse": MaxNmse, "min_cosine": MinCosine}
CHECKING = {
    **BOUNDING,
    "hard": Hard, "pattern": Pattern, "repeat": Repeat, "sanitize": Sanitize, "no_sanitize": NoSanitize,
    "onnx": Onnx, "onnx_web": OnnxWeb, "save_outputs": SaveOutputs, "details": Details, "csv": Csv, "json": Json,
}  # fmt: skip
ONE_CASE = {
    "variants": Variant, "params": Params, "preset": Preset, "inputs": Inputs, "include": Include, "prelude": Prelude,
    "adapter": Adapters, "pair": Pair, **HOSTING, "seed": Seed, "pattern": Pattern, "timeout": Timeout,
}  # fmt: skip
WATCHING = {"invocation": Invocation, "line": Line, "element": Element, "stage": Stage, "step": Step, "whole": Whole}
TIMING = {"cold": Cold, "samples": Samples, "trace": Trace}
COUNTING = {"counts": Counts, "subgroup_size": SubgroupSize, "banks": Banks, "bank_bytes": BankBytes, "lines": Lines}
CAPTURING = {
    "click": Clicks, "show": ShowPage, "offline": Offline, "seconds": Seconds, "idle": Idle, "ranges": Ranges,
    "max_size": MaxSize, "python": Python,
}  # fmt: skip
MODELLING = {"dims": Dims, "inputs": ModelInputs, "extract": Extract, "out": ExtractTo, "seed": Seed, "time": ModelTime}
