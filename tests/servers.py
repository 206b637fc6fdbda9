"""Real servers on loopback: OpenSSH and PostgreSQL, each with keys and data of its own."""

import contextlib
import getpass
import os
import queue
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from tests.helpers import ROOT, wait_until

# What a host takes over from the tests' own environment, to find the same driver and packages.
INHERITED = ("VK_DRIVER_FILES", "XDG_RUNTIME_DIR", "LP_NUM_THREADS", "LD_LIBRARY_PATH")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def listens(port):
    with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port), 1):
        return True
    return False


def program(name, *places):
    found = shutil.which(name, path=os.pathsep.join([*places, os.environ["PATH"]]))
    assert found, f"the tests need {name}; scripts/test installs it"
    return found


class Cable:
    """Carries connections to a port. It can delay them, counts what goes up, and can be cut."""

    def __init__(self, port, round_trip_s=0.0):
        self.target = port
        self.delay_s = round_trip_s / 2
        self.sent_bytes = 0
        self.is_cut = False
        self.sockets = []
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self, for_good=False):
        self.is_cut = for_good
        for each in self.sockets:
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def close(self):
        self.cut(for_good=True)
        for each in (self.listener, *self.sockets):
            each.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                near, _ = self.listener.accept()
                if self.is_cut:
                    near.close()
                    continue
                far = socket.create_connection(("127.0.0.1", self.target))
                self.sockets += [near, far]
                for source, target in ((near, far), (far, near)):
                    source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    pieces = queue.SimpleQueue()
                    threading.Thread(target=self._take, args=(source, pieces, source is near), daemon=True).start()
                    threading.Thread(target=self._give, args=(target, pieces), daemon=True).start()

    def _take(self, source, pieces, is_up):
        with contextlib.suppress(OSError):
            while data := source.recv(2**18):
                if is_up:
                    self.sent_bytes += len(data)
                pieces.put((time.monotonic() + self.delay_s, data))
        pieces.put((0, b""))

    def _give(self, target, pieces):
        with contextlib.suppress(OSError):
            while (piece := pieces.get())[1]:
                time.sleep(max(0, piece[0] - time.monotonic()))
                target.sendall(piece[1])
            target.shutdown(socket.SHUT_WR)


class SshServer:
    """`command` is what GPUPROF_SSH should be. Its config knows `far`, and whatever `add_host` adds."""

    def __init__(self, folder):
        self.folder = folder
        self.port = free_port()
        for name in ("host", "user", "stranger"):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / name], check=True)
        (folder / "known_hosts").write_text(f"loopback {(folder / 'host.pub').read_text()}")
        (folder / "sshd_config").write_text(
            f"ListenAddress 127.0.0.1:{self.port}\nHostKey {folder}/host\nAuthorizedKeysFile {folder}/user.pub\n"
            "PidFile none\nStrictModes no\nUsePAM no\nPasswordAuthentication no\nKbdInteractiveAuthentication no\n"
            # So that no login script of the tester's runs.
            f"SetEnv HOME={folder} ZDOTDIR={folder}\nMatch User asked\n  PasswordAuthentication yes\n"
        )
        if os.geteuid() == 0:
            Path("/run/sshd").mkdir(exist_ok=True)
        self.config = folder / "config"
        self.config.touch()
        self.command = f"ssh -F {shlex.quote(str(self.config))}"
        self.add_host("far")
        sshd = program("sshd", "/usr/sbin")
        self.process = subprocess.Popen([sshd, "-D", "-E", folder / "log", "-f", folder / "sshd_config"])
        wait_until(lambda: listens(self.port))

    def add_host(self, name, **options):
        usual = {
            "HostName": "127.0.0.1", "Port": self.port, "User": getpass.getuser(), "IdentityFile": self.folder / "user",
            "IdentitiesOnly": "yes", "IdentityAgent": "none", "HostKeyAlias": "loopback",
            "UserKnownHostsFile": self.folder / "known_hosts", "GlobalKnownHostsFile": "none",
        }  # fmt: skip
        lines = "".join(f"  {key} {value}\n" for key, value in (usual | options).items())
        self.config.write_text(f"{self.config.read_text()}Host {name}\n{lines}")
        return name

    def script(self, name, text):
        path = self.folder / name
        path.write_text(f"#!/bin/sh\n{text}\n")
        path.chmod(0o755)
        return str(path)

    def python(self, name, hidden=None, before=""):
        """A machine of this name, with its own data folder. It has no Qt, and sees nothing in `hidden`."""
        blockers = self.folder / "no-qt"
        blockers.mkdir(exist_ok=True)
        (blockers / "PySide6.py").write_text("raise ImportError('this machine has no Qt')")
        settings = {key: os.environ[key] for key in INHERITED if key in os.environ}
        settings["GPUPROF_HOME"] = str(self.home(name))
        settings["PYTHONPATH"] = os.pathsep.join([str(blockers), str(ROOT), os.environ.get("PYTHONPATH", str(ROOT))])
        start = shlex.join(["env", *(f"{key}={value}" for key, value in settings.items()), sys.executable])
        if not hidden:
            return self.script(f"python-{name}", f'{before}\nexec {start} "$@"')
        inner = f'mount -t tmpfs none {shlex.quote(str(hidden))} && hostname {name} && exec {start} "$@"'
        return self.script(f"python-{name}", f'{before}\nexec unshare -rmu sh -c {shlex.quote(inner)} sh "$@"')

    def home(self, name):
        return self.folder / f"home-{name}"

    def processes_on(self, name):
        """The ids of all that run on that machine."""
        found = []
        for path in Path("/proc").glob("[0-9]*/environ"):
            with contextlib.suppress(OSError):
                if f"GPUPROF_HOME={self.home(name)}".encode() in path.read_bytes().split(b"\0"):
                    found.append(int(path.parent.name))
        return found

    def close(self):
        self.process.terminate()
        self.process.wait()


@contextlib.contextmanager
def postgres():
    """Yields its URL, which has a password."""
    binaries = Path(program("initdb", *sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin"))))).resolve().parent
    # It refuses to run as root.
    user = {"user": "nobody"} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "password").write_text("sesame")
        if user:
            shutil.chown(folder, "nobody")
        made = [
            binaries / "initdb",
            "-D",
            "data",
            "-U",
            "tester",
            "--pwfile=password",
            "-A",
            "scram-sha-256",
            "--no-sync",
        ]
        subprocess.run(made, cwd=folder, check=True, capture_output=True, **user)
        port = str(free_port())
        served = [binaries / "postgres", "-D", "data", "-p", port, "-h", "127.0.0.1", "-k", "", "-F"]
        with subprocess.Popen(served, cwd=folder, stderr=subprocess.DEVNULL, **user) as server:
            try:
                ready = [binaries / "pg_isready", "-q", "-h", "127.0.0.1", "-p", port]
                wait_until(lambda: subprocess.run(ready, check=False).returncode == 0)
                yield f"postgresql://tester:sesame@127.0.0.1:{port}/postgres"
            finally:
                server.send_signal(2)
