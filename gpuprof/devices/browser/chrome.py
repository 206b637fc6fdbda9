"""Finding and starting Chrome, Chromium or Edge."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from pathlib import Path

from gpuprof.errors import DeviceError

SETTING = "GPUPROF_BROWSER"

_COMMANDS = (
    "google-chrome",
    "google-chrome-stable",
    "chromium",
    "chromium-browser",
    "chrome",
    "microsoft-edge",
    "msedge",
)
_MAC_APPLICATIONS = ("Google Chrome", "Chromium", "Microsoft Edge")
_WINDOWS_PROGRAMS = (
    "Google/Chrome/Application/chrome.exe",
    "Chromium/Application/chrome.exe",
    "Microsoft/Edge/Application/msedge.exe",
)
_QUIET = (
    "--no-first-run", "--no-default-browser-check", "--disable-background-networking", "--disable-sync",
    "--disable-component-update", "--disable-quic", "--disable-extensions", "--disable-breakpad", "--no-pings",
    "--password-store=basic", "--use-mock-keychain", "--disable-background-timer-throttling",
    "--disable-renderer-backgrounding", "--disable-dev-shm-usage",
)  # fmt: skip
_OFFLINE = ("--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost")
# Without these, headless Chrome on Linux uses only its software adapter.
_LINUX_GPU = ("--enable-features=Vulkan", "--use-angle=vulkan")
# With no GPU and without these, a page loses its device when it draws to a canvas.
_LINUX_SOFTWARE = ("--enable-features=Vulkan", "--use-vulkan=swiftshader", "--use-angle=swiftshader")
_WINDOWS = (
    # From an administrator's shell, Chrome would start a second process with fewer rights, and end the first.
    "--do-not-de-elevate",
    # It ignores `powerPreference` there. The first switch turns on the second, a driver workaround with its own name.
    "--force-high-performance-gpu",
    "--force_high_performance_gpu",
)


def find_browser() -> str | None:
    if named := os.environ.get(SETTING):
        return shutil.which(named)
    folders = [os.environ[name] for name in ("PROGRAMFILES", "PROGRAMFILES(X86)", "LOCALAPPDATA") if name in os.environ]
    usual = [f"{folder}/{program}" for program in _WINDOWS_PROGRAMS for folder in folders]
    usual += [
        f"{top}/Applications/{name}.app/Contents/MacOS/{name}"
        for name in _MAC_APPLICATIONS
        for top in ("", Path.home())
    ]
    return next(filter(None, map(shutil.which, [*_COMMANDS, *usual])), None)


def browser_command(url: str, profile: Path) -> list[str]:
    return [_program(), *_flags(), f"--user-data-dir={profile}", url]


def visiting_command(profile: Path, visible: bool, offline: bool) -> list[str]:
    """For a page that is not gpuprof's own. Single dispatches are timed there, so stamps must not be rounded."""
    flags = [*_flags(visible, offline), "--disable-dawn-features=timestamp_quantization"]
    if sys.platform == "linux" and not _has_linux_gpu():
        flags += _LINUX_SOFTWARE
    return [_program(), *flags, f"--user-data-dir={profile}"]


def _program() -> str:
    if not (program := find_browser()):
        named = os.environ.get(SETTING)
        why = f"{SETTING} is {named}, which is no program" if named else "no Chrome, Chromium or Edge was found"
        raise DeviceError(f"{why}; install one (`sudo apt install chromium`), or put its path in {SETTING}")
    return program


def _has_linux_gpu() -> bool:
    return any(Path(device).exists() for device in ("/dev/dri", "/dev/nvidiactl"))


def _flags(visible: bool = False, offline: bool = True) -> list[str]:
    # Without it there is no software adapter. devices/portability.py warns of the WGSL that it lets through.
    flags = [*_QUIET, "--enable-unsafe-webgpu"]
    if not visible:
        flags.append("--headless")
    if offline:
        flags += _OFFLINE
    if sys.platform == "linux" and _has_linux_gpu():
        flags += _LINUX_GPU if visible else (*_LINUX_GPU, "--disable-vulkan-surface")
    if sys.platform == "win32":
        flags += _WINDOWS
    # It refuses to start as root with its sandbox, and nobody else should go without.
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    return flags


def browser_environment(profile: Path) -> dict[str, str] | None:
    """It is ended by a kill, so its temporary files go in the folder that is removed afterwards."""
    return {**os.environ, "TMPDIR": str(profile)} if sys.platform == "linux" else None


def start_browser(url: str, profile: Path) -> subprocess.Popen[bytes]:
    """In the worker's process group, so that it ends when the worker does."""
    hidden = subprocess.DEVNULL
    return subprocess.Popen(
        browser_command(url, profile), stdin=hidden, stdout=hidden, env=browser_environment(profile)
    )
