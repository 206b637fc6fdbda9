from typer.testing import CliRunner

from gpuprof.cli.commands import app


def command_line(*arguments):
    """In this process, whose worker is already running. Bad input raises gpuprof.Error."""
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
