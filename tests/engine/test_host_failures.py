import io
import json
import struct
import subprocess
import sys

import msgspec
import numpy as np
import pytest

import gpuprof
from gpuprof.api import service
from gpuprof.api.options import Request
from gpuprof.engine.far import connection, messages
from gpuprof.engine.far.greeting import greeting
from gpuprof.engine.far.lender import Lender
from gpuprof.engine.jobs import report_of
from gpuprof.engine.thread import Engine
from gpuprof.report.adapter import Adapter
from gpuprof.report.models import ModelProfile
from gpuprof.report.records import Check, Result, Settings, Status
from gpuprof.worker.borrowing import Want
from gpuprof.worker.messages import Answer
from gpuprof.worker.wire import Sender
from tests.servers import free_port


def outcome(kernel, **options):
    engine = Engine()
    try:
        return service.start(engine, Request.of("check", kernel, options)).wait()
    finally:
        engine.close()


def test_each_way_of_failing_to_log_in_has_its_remedy(project, ssh):
    (ssh.folder / "other_hosts").write_text(f"loopback {(ssh.folder / 'stranger.pub').read_text()}")
    ways = {
        "refused the login .* `ssh-add`": {"IdentityFile": ssh.folder / "stranger"},
        "host key of .* is not known; run `ssh .*` once": {"UserKnownHostsFile": ssh.folder / "none"},
        "host key of .* has changed": {"UserKnownHostsFile": ssh.folder / "other_hosts"},
        "asks for a password, .* `ssh-copy-id": {"User": "asked"},
        "cannot reach .*Connection refused": {"Port": free_port()},
    }
    for number, (words, options) in enumerate(ways.items()):
        with pytest.raises(gpuprof.DeviceError, match=words):
            outcome(project.kernel(), host=ssh.add_host(f"failing{number}", **options))


def test_each_way_of_failing_to_start_has_its_remedy(project, ssh, monkeypatch):
    monkeypatch.setattr(connection, "GREETING_S", 3)
    project.write("old/gpuprof/__init__.py", "")
    bare = f"exec {sys.executable} -S"
    ways = {
        "has no gpuprof; install it there": f'{bare} -E "$@"',
        "has an older gpuprof, and this machine has": f'PYTHONPATH={project.folder}/old {bare} "$@"',
        r"has gpuprof 9.9\+1, .* install the same": "echo gpuprof-station 9.9+1 0123456789abcdef; cat",
        "cannot run .*not found.* --host-python": "exec /no/python",
        'did not start on far within 3 s. Its last words were "Which project"': "echo Which project; read answer",
        'a login script on far prints "y"': "yes",
    }
    for words, text in ways.items():
        with pytest.raises(gpuprof.DeviceError, match=words):
            outcome(project.kernel(), host="far", host_python=ssh.script("failing", text))


def test_a_login_script_that_prints_is_named_and_does_no_harm(ssh, capsys):
    python = ssh.python("chatty", before="printf 'Welcome\\033[2J'")
    (examination,) = gpuprof.doctor("wgpu", host="far", host_python=python).examinations
    assert (examination.adapter.machine, bool(examination.trials)) == ("far", True)
    assert 'a login script on far prints "Welcome\\x1b[2J"; make it silent' in capsys.readouterr().err


def frame(body, sizes=None, kept=()):
    head = json.dumps([kept, sizes or {}, body]).encode()
    return struct.pack("<Q", len(head)) + head


def sent(message):
    stream = io.BytesIO()
    Sender(stream, remember=False).send(message)
    return stream.getvalue()


def answer(kernel, outputs=(), **fields):
    result = Result(kernel, "default", "single-pass", {}, Adapter("x"), Check(Status.PASS), **fields)
    return sent(Answer(messages.Performed(report_of("check", Settings(), [], [result]), list(outputs))))


def replying(ssh, data):
    """A host that says this, whatever it is asked."""
    (ssh.folder / "reply").write_bytes(greeting() + data)
    script = ssh.script("replying", f"cat {ssh.folder}/reply; cat >{ssh.folder}/heard")
    return {"host": "far", "host_python": script}


def test_malformed_and_oversized_replies_are_refused(project, ssh):
    told = lambda **event: frame({"type": "Told", **event})  # noqa: E731
    sample = {"round": 0, "batch": 1, "wall_us": 1.0}
    question = {"number": 1, "values": {}, "arrays": {}, "generators": {}, "float_errors": {}}
    deep = b"[" * 100_000
    replies = [
        ("over the limit of 256 MiB", b"Last login: today\n"),
        ("over the limit of 8,192 MiB", frame({}, {"0": 2**40})),
        (">= 0", frame({}, {"0": -1})),
        ("Expecting value", struct.pack("<Q", 3) + b"abc"),
        ("recursion", struct.pack("<Q", len(deep)) + deep),
        ("never sent", frame({}, kept=["never sent"])),
        ("Invalid value 'Run'", frame({"type": "Run", "code": "1"})),
        ("Expected `object`", frame({"type": "Answer", "value": 7})),
        ("samples of no case", told(sampled={"index": 5, "samples": [sample]})),
        ("0000", frame({"type": "WantsData", "number": 1, "key": "0" * 64})),
        (
            "a function that this kernel does not have",
            frame({"type": "WantsResult", "number": 1, "question": question}),
        ),
        ("a result of another kernel", answer("other")),
        ("OBJECT", answer("k", [{"y": np.zeros(1)}]).replace(b"<f8", b"|O8")),
    ]
    for words, data in replies:
        with pytest.raises(gpuprof.DeviceError, match=f"far sent what gpuprof cannot accept .*{words}"):
            outcome(project.kernel(), **replying(ssh, data))


def test_a_reply_chooses_no_path_to_write_restore_or_read(project, ssh, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside") / "profile"
    outside.write_text("mine")
    wants = [
        {"sort": "entry", "path": path} for path in (str(outside), f"{project.folder}/../{outside.parent.name}/profile")
    ]
    data = frame({"type": "WantsFacts", "number": 1, "wants": wants})
    data += answer("k", [{"../up": np.zeros(1), "y": np.ones(1)}], sources={str(outside): "0" * 16})
    report = outcome(project.kernel(), save_outputs=project.folder / "out", **replying(ssh, data))
    assert (report.results[0].sources, report.sources) == ({}, {})
    assert [path.relative_to(project.folder).as_posix() for path in project.folder.rglob("*.npy")] == ["out/y.npy"]
    lender = Lender()
    lender.allow_cases(Request.of("check", project.kernel(), {}).cases())
    asked = msgspec.convert([*wants, {"sort": "entry", "path": str(project.folder / "ref.py")}], list[Want])
    assert [bool(lender.answer(want).key) for want in asked] == [False, False, True]


def test_an_extracted_folder_holds_only_its_own_kinds_of_file(project, ssh):
    for name in ("../kernel.toml", "conftest.py"):
        profile = ModelProfile("m.onnx", "x", "", {}, (), (), 1.0, False, 1.0)
        data = sent(Answer(messages.Profiled(profile, {name: np.zeros(1, "u1")})))
        with pytest.raises(gpuprof.DeviceError, match=r"cannot accept \(a file named"):
            gpuprof.model("m.onnx", extract="a", out=project.folder / "cut", **replying(ssh, data))
        service.shared_engine().link(f"@far {ssh.folder}/replying").close()
    assert not list(project.folder.iterdir())


def test_a_link_that_goes_silent_is_given_up(project, ssh, monkeypatch):
    monkeypatch.setattr(messages, "SILENCE_S", 0.3)
    with pytest.raises(gpuprof.DeviceError, match=r"the link to far was silent for 0\.3 s"):
        outcome(project.kernel(), **replying(ssh, frame({"type": "Pulse"})))


def test_a_station_that_hears_nothing_ends_itself():
    code = "from gpuprof.engine.far import messages as m; m.SILENCE_S = m.PULSE_S = 0.1; import gpuprof.engine.far.__main__"
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as station:
        assert station.wait(60) == 0
