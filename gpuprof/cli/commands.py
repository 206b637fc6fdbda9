"""The commands. Each imports what it needs when it runs, so that `--help` is instant."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import Annotated, Any, get_args

import typer

from gpuprof.cli import flags
from gpuprof.version import __version__

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
COMMANDS: list[str] = []

_Command = Callable[..., int | None]


def _command(name: str, *groups: Mapping[str, Any]) -> Callable[[_Command], _Command]:
    """Register a command. The options in `groups` reach it as keywords, and what it returns is the exit code."""

    def register(function: _Command) -> _Command:
        own = [p for p in inspect.signature(function, eval_str=True).parameters.values() if p.kind is not p.VAR_KEYWORD]
        shared = [
            inspect.Parameter(
                key,
                inspect.Parameter.KEYWORD_ONLY,
                default=False if get_args(kind)[0] is bool else None,
                annotation=kind,
            )
            for group in groups
            for key, kind in group.items()
        ]

        def call(**arguments: Any) -> None:
            raise typer.Exit(function(**arguments) or 0)

        call.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
        call.__annotations__ = {parameter.name: parameter.annotation for parameter in [*own, *shared]}
        app.command(name, help=function.__doc__)(call)
        COMMANDS.append(name)
        return function

    return register


def _without(group: Mapping[str, Any], *names: str) -> dict[str, Any]:
    return {name: option for name, option in group.items() if name not in names}


def _print_version(asked: bool) -> None:
    if asked:
        print(f"gpuprof {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """Is a WGSL compute kernel right, how fast is it, and what is holding it back?

    With no command, `gpuprof [KERNEL]` opens the window.
    """


@_command("open", flags.READING)
def _open(
    kernel: Annotated[
        str | None, typer.Argument(metavar="[KERNEL]", help="A kernel, a saved report, a capture or a model.")
    ] = None,
    **options: Any,
) -> int:
    """Open the window."""
    from gpuprof.cli import actions

    return actions.open_window(kernel, options, COMMANDS)


@_command("list")
def _list() -> None:
    """List built-in kernels, variants and strategies."""
    from gpuprof.cli import listings

    listings.print_catalog()


@_command("adapters", flags.HOSTING)
def _adapters(**options: Any) -> None:
    """List adapters, with their features and limits."""
    from gpuprof.cli import listings

    listings.print_adapters(options)


@_command("doctor", flags.PLACING)
def _doctor(file: flags.DoctorJson = None, **options: Any) -> int:
    """Try gpuprof's assumptions on this machine, and write a file for a bug report."""
    from gpuprof.cli import doctor

    return doctor.examine(options, file)


@_command("compile", flags.SHARED)
def _compile(kernels: flags.Kernels, **options: Any) -> int:
    """Show errors and warnings, without running."""
    from gpuprof.cli import actions

    return actions.compile_kernels(kernels, options, actions.Show.OUTCOME)


@_command("inspect", flags.SHARED)
def _inspect(kernel: flags.Kernel, generated: flags.Generated = False, **options: Any) -> int:
    """Show entry points, bindings, memory layout and the plan."""
    from gpuprof.cli import actions

    show = actions.Show.GENERATED if generated else actions.Show.DESCRIPTION
    return actions.compile_kernels([kernel], options, show)


@_command("new", flags.READING)
def _new(file: Annotated[str, typer.Argument(metavar="FILE")], **options: Any) -> None:
    """Write FILE.toml beside a WGSL file, or a program with WGSL in a string, ready to run."""
    from gpuprof.cli import actions

    actions.write_manifest(file, options)


@_command("capture", flags.CAPTURING)
def _capture(
    target: flags.Target,
    out: flags.Out,
    args: flags.TargetArguments = None,
    csv: flags.KernelsCsv = None,
    **options: Any,
) -> int:
    """Run a page or a Python program, rank its kernels, and save each as a folder."""
    from gpuprof.cli import capturing

    return capturing.capture(target, out, csv, {**options, "args": args})


@_command("model", flags.MODELLING, flags.HOSTING)
def _model(file: flags.ModelFile, csv: flags.NodesCsv = None, **options: Any) -> int:
    """Time each operator of an ONNX model, or make a kernel of some."""
    from gpuprof.cli import models

    return models.profile(file, csv, options)


@_command("check", flags.SHARED, flags.CHECKING)
def _check(kernels: flags.Kernels, **options: Any) -> int:
    """Check outputs against the reference."""
    from gpuprof.api.reports import Command
    from gpuprof.cli import actions

    return actions.perform(Command.CHECK, kernels, options)


@_command("debug", flags.WATCHING, flags.ONE_CASE)
def _debug(kernel: flags.Kernel, **options: Any) -> int:
    """Show the values of an invocation or a line, or who wrote an element."""
    from gpuprof.cli import debugging

    asked = {name: options.pop(name) for name in flags.WATCHING}
    whole = asked.pop("whole")
    return debugging.debug(kernel, asked, whole, options)


@_command("run", flags.SHARED, flags.CHECKING, flags.TIMING, flags.COUNTING, {"baseline": flags.Baseline})
def _run(kernels: flags.Kernels, **options: Any) -> int:
    """Check, then time."""
    from gpuprof.api.reports import Command
    from gpuprof.cli import actions

    return actions.perform(Command.RUN, kernels, options)


@_command(
    "explain",
    flags.COUNTING,
    {"experiments": flags.Experiments, "budget": flags.MostExperiments},
    _without(flags.SHARED, "strategies"),
    _without(flags.CHECKING, "onnx", "onnx_web"),
    flags.TIMING,
    {"baseline": flags.Baseline},
)
def _explain(kernels: flags.Kernels, **options: Any) -> int:
    """Find the line that is slow, and measure what mending it would gain."""
    from gpuprof.api.reports import Command
    from gpuprof.cli import actions

    return actions.perform(Command.EXPLAIN, kernels, options)


@_command(
    "tune",
    flags.SHARED,
    _without(flags.CHECKING, "onnx", "onnx_web", "save_outputs"),
    flags.TIMING,
    {"study": flags.Study},
)
def _tune(kernel: flags.Kernel, budget: flags.Budget = None, **options: Any) -> int:
    """Search the manifest's tune space for the fastest params."""
    from gpuprof.api.reports import Command
    from gpuprof.cli import actions

    return actions.perform(Command.TUNE, [kernel], {**options, "budget": budget})


@_command("compare")
def _compare(
    old: Annotated[str, typer.Argument(metavar="OLD.json")],
    new: Annotated[str, typer.Argument(metavar="NEW.json")],
    threshold: Annotated[
        float, typer.Option(metavar="PERCENT", help="The slowdown, or rise in a count, that is a regression.")
    ] = 5.0,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print the table as Markdown.")] = False,
    strict: Annotated[bool, typer.Option("--strict", help="Fail also if a case is in only one report.")] = False,
    counts: Annotated[bool, typer.Option("--counts", help="Compare simulated counts in place of times.")] = False,
) -> int:
    """Compare two reports, and exit 1 on a regression."""
    from gpuprof.cli import actions

    return actions.compare(old, new, threshold, markdown, strict, counts)


@_command(
    "export",
    _without(flags.SHARED, *flags.PLACING, "no_runtime_checks"),
    flags.BOUNDING,
    {"baseline": flags.Baseline},
)
def _export(kernel: flags.Kernel, html: flags.Html, **options: Any) -> None:
    """Write a web page that checks and times the same cases."""
    from gpuprof.cli import actions

    actions.export(kernel, html, options)
