"""From what the user named to a kernel: a built-in, a manifest, a folder, or a bare file of WGSL or of a host."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from gpuprof.errors import Error, did_you_mean
from gpuprof.files import Files
from gpuprof.kernel.configuration import ARGS_PREFIX
from gpuprof.kernel.datafiles import count_values
from gpuprof.kernel.guess import guess_manifest
from gpuprof.kernel.manifest import read_manifest
from gpuprof.kernel.model import Kernel
from gpuprof.report.captures import is_capture
from gpuprof.wgsl.preprocess.hosts import HOST_SUFFIXES, split_line
from gpuprof.wgsl.values import Value

BUILTIN_FOLDER = Path(__file__).parent.parent / "shaders"
CALIBRATION = BUILTIN_FOLDER / "_calibration"
MANIFEST_NAME = "kernel.toml"
WGSL_SUFFIXES = (".wgsl", ".wesl")


def builtin_names() -> list[str]:
    return sorted(p.parent.name for p in BUILTIN_FOLDER.glob(f"*/{MANIFEST_NAME}") if p.parent.name[0] != "_")


def is_calibration(kernel: Kernel) -> bool:
    """Such a kernel is known to be safe to batch, and is compared with nothing."""
    return kernel.path.parent == CALIBRATION


def example_name() -> str:
    """The built-in that a first start shows."""
    return (BUILTIN_FOLDER / "example.txt").read_text(encoding="utf-8").strip()


def absolute(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.abspath(os.path.expanduser(path)))  # noqa: PTH100, PTH111  (keeps links; never raises)


def file_of(path: Path) -> Path:
    """The file on disk, without the line of `host.py:12`."""
    return split_line(path)[0]


def is_host(path: Path) -> bool:
    """Whether it names a program that keeps WGSL in a string."""
    return file_of(path).suffix.lower() in HOST_SUFFIXES


def is_model(target: str | os.PathLike[str]) -> bool:
    return os.fspath(target).lower().endswith(".onnx")


def is_bare(path: Path) -> bool:
    return path.suffix.lower() in WGSL_SUFFIXES or is_host(path)


def wgsl_files(kernel: Kernel) -> list[Path]:
    """The files on disk that hold its sources and its prelude."""
    return list(dict.fromkeys(file_of(path) for path in (*kernel.sources, *kernel.prelude)))


def locate(target: str | os.PathLike[str]) -> Path:
    """The manifest or the bare file. The name of a host's file may end in `:LINE`."""
    is_word = isinstance(target, str) and not set(target) & set("/\\.")
    if is_word and target in builtin_names():
        return BUILTIN_FOLDER / target / MANIFEST_NAME
    path = absolute(target)
    if os.path.isdir(path) and str(target):  # noqa: PTH112
        if is_capture(path) and not (path / MANIFEST_NAME).exists():
            raise Error(f"{target} is a whole capture; name one of the kernel folders in it")
        return path / MANIFEST_NAME
    if is_word:
        raise Error(f'no built-in kernel or folder "{target}"{did_you_mean(str(target), builtin_names())}')
    if is_model(path):
        raise Error(f"{target} is a whole model; `gpuprof model` times its operators, and makes kernels of them")
    if path.suffix.lower() != ".toml" and not is_bare(path):
        raise Error(
            f"{target} is not a .toml manifest, a .wgsl file, a folder that holds {MANIFEST_NAME}, "
            f"or a program with WGSL in a string ({' '.join(HOST_SUFFIXES)})"
        )
    return path


def short_name(path: Path) -> str:
    """What a kernel is called, from its manifest or bare file, even if it does not load."""
    return path.parent.name if path.name == MANIFEST_NAME else path.stem


def guesses_label(path: Path) -> str:
    """Stands for the manifest of a bare file, which is on no disk."""
    return f"<guesses for {path.name}>"


def load_kernel(
    target: str | os.PathLike[str],
    files: Files | None = None,
    include: Sequence[str | os.PathLike[str]] = (),
    params: Mapping[str, Value] | None = None,
    prelude: Sequence[str | os.PathLike[str]] = (),
    inputs: Mapping[str, object] | None = None,
) -> Kernel:
    """`params` and `inputs` matter only to a bare file, whose guesses must suit them."""
    path = locate(target)
    files = files or Files()
    folders = tuple(absolute(folder) for folder in include)
    if missing := next((folder for folder in folders if not folder.is_dir()), None):
        raise Error(f"the include folder {missing} does not exist")
    joined = tuple(dict.fromkeys(absolute(file) for file in prelude))
    if missing := next((file for file in joined if not files.exists(file_of(file))), None):
        raise Error(f"the prelude {missing} {'is not a file' if os.path.lexists(missing) else 'does not exist'}")
    if is_bare(path):
        # `args.job.fill` overrides one value of whatever is guessed, and so is no param of the guess.
        values = {name: value for name, value in (params or {}).items() if not name.startswith(ARGS_PREFIX)}
        counts = {name: count_values(source) for name, source in (inputs or {}).items()}
        text = guess_manifest(path, files, folders, values, prelude=joined, inputs=counts)
        kernel = read_manifest(short_name(path), path, text, files, guesses_label(path))
        return replace(kernel, guessed=True, extra_include=folders, extra_prelude=joined)
    kernel = read_manifest(short_name(path), path, files.read(path), files)
    # A file that was joined twice would declare everything twice.
    joined = tuple(file for file in joined if file not in kernel.prelude)
    return replace(
        kernel,
        include=(*folders, *kernel.include),
        extra_include=folders,
        prelude=(*joined, *kernel.prelude),
        extra_prelude=joined,
        builtin=path.parent.parent == BUILTIN_FOLDER,
    )
