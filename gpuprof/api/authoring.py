"""Writing manifests for users: from guesses, from a search, and as copies to edit."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gpuprof.api.options import Request
from gpuprof.engine.fitting import Fitter
from gpuprof.engine.thread import Engine, Job
from gpuprof.errors import Error
from gpuprof.files import Files, reason
from gpuprof.kernel.catalog import BUILTIN_FOLDER, MANIFEST_NAME, absolute, file_of, is_bare, load_kernel
from gpuprof.kernel.configuration import uniform_override
from gpuprof.kernel.guess import guess_manifest, reference_template
from gpuprof.kernel.guessed_growth import grown_manifest
from gpuprof.kernel.manifest import DEFAULT_VARIANT
from gpuprof.kernel.model import Kernel
from gpuprof.kernel.toml_table import Table
from gpuprof.kernel.toml_text import toml_key, toml_pair, toml_value
from gpuprof.plan.case import Selection, select_cases
from gpuprof.report.records import ONNX_VARIANT, Result
from gpuprof.report.report import StrPath

TEMPLATES = BUILTIN_FOLDER / "_templates"
LIBRARY = "_lib"


def create_files(texts: Mapping[Path, str]) -> list[Path]:
    """All of them or none, and never over something that exists."""
    if taken := next((path for path in texts if path.exists() or path.is_symlink()), None):
        raise Error(f"{taken} already exists, and was left as it is")
    made: list[Path] = []
    try:
        for path, text in texts.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("x", encoding="utf-8") as file:
                made.append(path)
                file.write(text)
    except OSError as error:
        for path in made:
            path.unlink(missing_ok=True)
        raise Error(f"cannot write {error.filename}: {reason(error)}") from None
    return made


def start_writing_guesses(engine: Engine, file: StrPath, request: Request) -> Job[list[Path]]:
    return engine.submit(lambda job: _write_guesses(job, file, request))


def _write_guesses(job: Job[Any], file: StrPath, request: Request) -> list[Path]:
    """FILE.toml, and a reference to fill in, beside a bare file."""
    path = absolute(file)
    if not is_bare(path):
        raise Error(f"{file} is not a .wgsl file, or a program with WGSL in a string")
    params = request.selection.first_params
    if name := uniform_override(params):
        raise Error(f'"{name}" is not a param; leave it out, and then set it under [args] in the manifest')
    kernel = load_kernel(path, request.files, request.include, params, request.prelude)
    reference = path.with_name(f"{path.stem}_reference.py")
    variants = [variant.buffers.values() for variant in kernel.variants.values()]
    outputs = list(dict.fromkeys(b.name for buffers in variants for b in buffers if b.output))
    # A reference is an error where there is nothing for it to check.
    function = f"{reference.name}:reference" if outputs else ""
    manifest = guess_manifest(path, kernel.files, kernel.include, params, function, kernel.extra_prelude)
    fitter = Fitter(job)
    growths = [growth for case in select_cases([kernel], Selection()) for growth in fitter.growths(case)]
    texts = {path.with_suffix(".toml"): grown_manifest(manifest, growths)}
    if outputs and not reference.exists():
        inputs = [[b.name for b in buffers if b.init is not None] for buffers in variants]
        texts[reference] = reference_template(outputs, inputs, list(kernel.params))
    return create_files(texts)


def template_names() -> list[str]:
    return sorted(folder.name for folder in TEMPLATES.iterdir() if (folder / MANIFEST_NAME).exists())


def template_manifest(name: str) -> Path:
    return TEMPLATES / name / MANIFEST_NAME


def copy_kernel(manifest: Path, folder: Path, files: Files) -> Path:
    """Copy a built-in or a template, with any unsaved edits, to where it can be changed. Returns its manifest."""
    sources = {folder / path.name: path for path in manifest.parent.iterdir() if path.is_file()}
    if f'"../{LIBRARY}"' in files.read(manifest):
        sources |= {
            folder / LIBRARY / path.name: path for path in (BUILTIN_FOLDER / LIBRARY).iterdir() if path.is_file()
        }
    texts = {copy: files.read(path) for copy, path in sources.items()}
    texts[folder / MANIFEST_NAME] = texts[folder / MANIFEST_NAME].replace(f'"../{LIBRARY}"', f'"{LIBRARY}"')
    create_files(texts)
    return folder / MANIFEST_NAME


def duplicate_variant(kernel: Kernel, variant: str, name: str) -> tuple[str, dict[Path, str]]:
    """The manifest with one more variant, and the text of that variant's own WGSL files. Nothing is written."""
    if not re.fullmatch(r"\w[\w-]*", name) or name in (*kernel.variants, "all", ONNX_VARIANT):
        raise Error(f'"{name}" cannot name a new variant: use letters, digits, - and _, and a name that is free')
    document = Table.parse(str(kernel.path), kernel.manifest, kernel.path.parent, kernel.files).values
    table = dict(document.get("variants", {}).get(variant, {}))
    stages = kernel.variants[variant].stages
    originals = list(dict.fromkeys(stage.source for stage in stages))
    # Beside the original, so that its imports are still found.
    copies = {
        path: path.with_name(f"{name}{'_' + path.stem if len(originals) > 1 else ''}{path.suffix}")
        for path in originals
    }
    if taken := next((copy for copy in map(file_of, copies.values()) if kernel.files.exists(copy)), None):
        raise Error(f"{taken} already exists; choose another name")
    written: Any = table.get("stages", document.get("stages"))
    relative = [Path(os.path.relpath(copies[stage.source], kernel.path.parent)).as_posix() for stage in stages]
    table["stages"] = [dict(item) for item in (written if isinstance(written, list) else [written])]
    # A copy or a clear has no source.
    dispatched = [item for item in table["stages"] if "entry" in item or "each" in item]
    for item, source in zip(dispatched, relative, strict=True):
        table["source"] = relative[0]
        if "source" in item or source != relative[0]:
            item["source"] = source
    # A lone variant has no table, and would vanish beside one that has.
    lines = [] if "variants" in document else ["", f"[variants.{variant}]"]
    lines += ["", f"[variants.{toml_key(name)}]", *(toml_pair(item, value) for item, value in table.items())]
    manifest = kernel.manifest.rstrip("\n") + "\n" + "\n".join(lines) + "\n"
    return manifest, {file_of(copy): kernel.files.read(file_of(path)) for path, copy in copies.items()}


def winning_params(result: Result) -> str:
    """Ready to paste into the manifest."""
    own = {name: result.params[name] for name in result.own_params}
    if result.variant == DEFAULT_VARIANT:
        return "\n".join(["[params]", *(toml_pair(name, value) for name, value in own.items())])
    return f"[variants.{toml_key(result.variant)}]\nparams = {toml_value(own)}"


def with_reference(manifest: str) -> str:
    """With the line switched on that a new manifest has as a comment."""
    is_named = re.search(r"^reference *=", manifest, re.MULTILINE)
    return manifest if is_named else re.sub(r"^# (?=reference = )", "", manifest, count=1, flags=re.MULTILINE)
