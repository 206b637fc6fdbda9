"""What a file needs of its host: a prelude, values for its uniforms, or to be taken out of a string."""

import shlex
import traceback

import numpy as np
import pytest

import gpuprof
from gpuprof.api.choices import as_command_line
from gpuprof.api.options import Request
from gpuprof.cli.terminal import print_diagnostics
from gpuprof.errors import Diagnostic
from tests.cli.in_process import command_line
from tests.helpers import Y_U32, assert_passes, checked

CALLS = Y_U32 + "@compute @workgroup_size(64) fn main() { y[0] = tens() + ones(); }"


def first_output(project, *arguments):
    assert command_line("check", *arguments, "--save-outputs", project.folder / "out").exit_code == 0
    return np.load(project.folder / "out" / "y.npy").flat[0]


def helpers(project):
    return [
        project.write("lib/tens.wgsl", "fn tens() -> u32 { return 40u; }"),
        project.write("ones.wgsl", "fn ones() -> u32 { return 2u; }"),
    ]


def test_a_prelude_is_in_the_copied_command_and_in_a_new_manifest(project):
    tens, ones = helpers(project)
    bare = project.write("k.wgsl", CALLS)
    command = as_command_line(Request.of("check", bare, {"prelude": [tens, ones]}))
    assert first_output(project, *shlex.split(command)[2:]) == 42
    command_line("new", bare, "--prelude", tens, "--prelude", ones)
    assert 'prelude = ["lib/tens.wgsl", "ones.wgsl"]' in (project.folder / "k.toml").read_text()


def test_a_prelude_adds_to_the_manifests_and_is_joined_once(project):
    tens, ones = helpers(project)
    manifest = project.expecting(CALLS, [42], 'prelude = ["ones.wgsl"]')
    (right,) = assert_passes(gpuprof.load(manifest, prelude=tens), prelude=[ones, tens])
    wrong = checked(manifest, prelude=project.write("other.wgsl", "fn tens() -> u32 { return 50u; }"))
    assert wrong.check.status == "fail"
    assert wrong.source_hash != right.source_hash
    with pytest.raises(gpuprof.Error, match="it is an input of this run"):
        command_line("check", manifest, "--prelude", tens, "--csv", tens)
    assert gpuprof.check(manifest, prelude=[tens, ones]).prelude == (str(tens),)
    with pytest.raises(gpuprof.Error, match=r"the prelude .*missing.wgsl does not exist"):
        gpuprof.check(manifest, prelude="missing.wgsl")


def test_a_uniforms_field_is_set_on_a_bare_file(project):
    wgsl = """struct Job { fill: u32 }
        @group(0) @binding(1) var<uniform> job: Job;
        @compute @workgroup_size(64) fn main() { y[0] = job.fill; }"""
    bare = project.write("k.wgsl", Y_U32 + wgsl)
    assert first_output(project, bare, "--set", "args.job.fill=7") == 7
    with pytest.raises(gpuprof.Error, match=r"set it under \[args\]"):
        command_line("new", bare, "--set", "args.job.fill=7")


def test_python_raises_every_mistake_once(project):
    manifest = 'stages = [{ entry = "main", workgroups = [1] }]\n'
    for name, source in (("a", "a"), ("again", "a"), ("b", "b")):
        project.write(f"{source}.wgsl", f"@compute @workgroup_size(1) fn main() {{ let v = lost_{source}; }}")
        manifest += f'variants.{name}.source = "{source}.wgsl"\n'
    with pytest.raises(gpuprof.Error) as raised:
        gpuprof.check(project.write("k.toml", manifest))
    assert len(raised.value.diagnostics) == 2
    shown = "".join(traceback.format_exception_only(raised.value))
    assert (shown.count("a.wgsl:1:"), shown.count("b.wgsl:1:")) == (1, 1)


def test_a_flood_of_warnings_is_counted_and_hides_no_error(capsys):
    warnings = [Diagnostic(f"w{number}", None, "warning") for number in range(100)]
    print_diagnostics([*warnings, *warnings, Diagnostic("wrong")])
    assert capsys.readouterr().err.splitlines()[28:] == [
        "gpuprof: warning: w28",
        "gpuprof: error: wrong",
        "gpuprof: warning: and 71 more, not shown",
    ]


def host_with(*values):
    kernel = Y_U32 + "@compute @workgroup_size(64) fn main() {{ y[0] = {}; }}"
    strings = "".join(f'K{index} = """\n{kernel.format(value)}\n"""\n' for index, value in enumerate(values))
    return f"raise SystemExit('the host was run')\n{strings}"


def test_a_hosts_string_is_chosen_by_its_line_and_the_host_is_never_run_or_written(project):
    text = host_with("5u", "6u", "lost")
    host = project.write("host.py", text)
    assert first_output(project, f"{host}:7") == 6
    with pytest.raises(gpuprof.Error) as raised:
        gpuprof.check(f"{host}:10")
    assert (raised.value.diagnostic.location.path, raised.value.diagnostic.location.line) == (str(host), 12)
    with pytest.raises(gpuprof.Error, match="it is an input of this run"):
        command_line("check", f"{host}:7", "--csv", host)
    command_line("new", f"{host}:3")
    assert first_output(project, project.folder / "host.toml") == 5
    assert host.read_text() == text
