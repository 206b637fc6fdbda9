"""The ssh command that starts a station, and what to do about each way in which it fails."""

from __future__ import annotations

import os
import re
import shlex
import shutil

from gpuprof.engine.far.greeting import VERSION
from gpuprof.errors import DeviceError, printable
from gpuprof.plan.places import Place

SETTING = "GPUPROF_SSH"
CONNECT_S = 15
_OPTIONS = (
    "BatchMode=yes",
    f"ConnectTimeout={CONNECT_S}",
    # These would open ports, or replace the command.
    "ClearAllForwardings=yes",
    "RemoteCommand=none",
    # A shared connection is used, but none is offered, as its users would be cut off when this one ends.
    "ControlMaster=no",
)
MOST_QUOTED = 300


def command(place: Place) -> list[str]:
    try:
        ssh = shlex.split(os.environ.get(SETTING, "")) or ["ssh"]
    except ValueError as error:
        raise DeviceError(f"{SETTING} is not a command: {error}") from None
    if not shutil.which(ssh[0]):
        raise DeviceError(f"there is no program {ssh[0]}; install OpenSSH's client, or put its command in {SETTING}")
    # ssh starts in the home folder, and a quoted ~ would not be expanded.
    python = re.sub("^~/", "./", place.python or "python3")
    options = [word for option in _OPTIONS for word in ("-o", option)]
    return [*ssh, "-T", "-x", *options, place.host, f"{shlex.quote(python)} -P -m gpuprof.engine.far"]


def environment() -> dict[str, str]:
    """A jump host's ssh is not told BatchMode, and would wait on a password dialog."""
    return {**os.environ, "SSH_ASKPASS_REQUIRE": "never"}


def quoted(text: str) -> str:
    """The last line of what the other machine said."""
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    return printable(lines[-1][:MOST_QUOTED]) if lines else ""


def other_version(place: Place, version: str) -> DeviceError:
    return DeviceError(
        f"{place.host} has {version}, and this machine has {VERSION}; "
        "install the same gpuprof on both, or name another Python there with --host-python"
    )


def login_prints(place: Place, text: str) -> str:
    return (
        f'a login script on {place.host} prints "{quoted(text)}"; '
        "make it silent where the shell is not interactive, as with `[[ $- == *i* ]] || return` at the top of .bashrc"
    )


def no_greeting(place: Place, waited_s: float, said: str) -> DeviceError:
    last = f' Its last words were "{quoted(said)}".' if said.strip() else ""
    return DeviceError(
        f"gpuprof did not start on {place.host} within {waited_s:g} s.{last} "
        f"See that `ssh {place.host} true` ends at once, with no question from ssh or from a login script"
    )


def failed_to_start(place: Place, code: int | None, log: str) -> DeviceError:
    """ssh gives one exit code for all its own failures, so only its words tell them apart."""
    host = place.host
    python = place.python or "python3"
    choose = "name the Python that has gpuprof there with --host-python PATH"
    if "HOST IDENTIFICATION HAS CHANGED" in log:
        text = f"the host key of {host} has changed; run `ssh {host}`, which says what to do if that is expected"
    elif "Host key verification failed" in log:
        text = f"the host key of {host} is not known; run `ssh {host}` once, check the key, and accept it"
    elif (denied := re.search(r"Permission denied \((.*)\)", log)) and re.search("password|keyboard", denied[1]):
        text = (
            f"{host} takes none of your keys and asks for a password, which gpuprof never handles; add a key with "
            f"`ssh-copy-id {host}`, or log in first with a ControlMaster in your ssh config"
        )
    elif denied or "Too many authentication failures" in log:
        text = (
            f"{host} refused the login ({quoted(log)}); check the user's name, "
            f"give your key to the agent with `ssh-add`, and see that `ssh {host}` asks for nothing"
        )
    elif code == 255:
        text = f"cannot reach {host} ({quoted(log)}); see that `ssh {host}` works"
    elif "No module named 'gpuprof'" in log:
        text = f"{python} on {host} has no gpuprof; install it there, or {choose}"
    elif "No module named" in log and "gpuprof." in log:
        return other_version(place, "an older gpuprof")
    elif "Unknown option: -P" in log:
        text = f"{python} on {host} is older than Python 3.11; {choose}"
    elif code in (126, 127):
        text = f"{host} cannot run {python} ({quoted(log)}); {choose}"
    else:
        text = f"gpuprof did not start on {host} (exit code {code}: {quoted(log) or 'it said nothing'}); {choose}"
    return DeviceError(text)
