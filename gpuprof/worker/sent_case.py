"""A case as plain data. The worker reads the manifest's text again, so the kernel's model need not travel."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import msgspec

from gpuprof.files import Files
from gpuprof.kernel.catalog import guesses_label
from gpuprof.kernel.configuration import Configuration, onnx_variant
from gpuprof.kernel.given import Given
from gpuprof.kernel.manifest import read_manifest
from gpuprof.kernel.model import DataFile, Kernel
from gpuprof.plan.case import Case
from gpuprof.plan.strategies import Strategy
from gpuprof.report.records import ONNX_VARIANT
from gpuprof.wgsl.semantics.layout import Data
from gpuprof.wgsl.values import Value
from gpuprof.worker.callbacks import DistantFunction, ScriptFunction

# A run's kernels take turns, and one may have hundreds of variants.
CACHED_KERNELS = 8


class _SentKernel(msgspec.Struct, frozen=True):
    name: str
    path: Path
    manifest: str
    unsaved: tuple[tuple[str, str], ...]
    include: tuple[Path, ...]
    extra_include: tuple[Path, ...]
    prelude: tuple[Path, ...]
    extra_prelude: tuple[Path, ...]
    guessed: bool
    builtin: bool
    is_defined: bool


@lru_cache(CACHED_KERNELS)
def _read(sent: _SentKernel) -> Kernel:
    label = guesses_label(sent.path) if sent.guessed else ""
    kernel = read_manifest(sent.name, sent.path, sent.manifest, Files(dict(sent.unsaved)), label)
    return replace(
        kernel,
        include=sent.include,
        extra_include=sent.extra_include,
        prelude=sent.prelude,
        extra_prelude=sent.extra_prelude,
        guessed=sent.guessed,
        builtin=sent.builtin,
    )


class SentCase(msgspec.Struct, frozen=True):
    kernel: _SentKernel
    variant: str
    params: dict[str, Value]
    input_files: dict[str, DataFile]
    input_arrays: dict[str, Data]
    strategy: Strategy
    label: str
    # Of a kernel that a script has defined.
    given_arrays: dict[str, Data]
    given_functions: dict[str, DistantFunction]

    @staticmethod
    def of(case: Case) -> SentCase:
        configuration = case.configuration
        kernel = configuration.kernel
        unsaved = tuple(kernel.files.unsaved.items())
        inputs = configuration.inputs.items()
        given = kernel.given or Given()
        return SentCase(
            _SentKernel(
                kernel.name,
                kernel.path,
                kernel.manifest,
                unsaved,
                kernel.include,
                kernel.extra_include,
                kernel.prelude,
                kernel.extra_prelude,
                kernel.guessed,
                kernel.builtin,
                kernel.given is not None,
            ),
            configuration.variant.name,
            dict(configuration.params),
            {name: source for name, source in inputs if isinstance(source, DataFile)},
            {name: source for name, source in inputs if not isinstance(source, DataFile)},
            case.strategy,
            case.label,
            dict(given.arrays),
            {
                name: DistantFunction(function.number, function.signature)
                for name, function in given.functions.items()
                if isinstance(function, ScriptFunction | DistantFunction)
            },
        )

    def read(self, whole: bool = False) -> Case:
        """Without the kernel's other variants, whose files are not this case's, unless it is wanted `whole`."""
        kernel = _read(self.kernel)
        variant = onnx_variant(kernel) if self.variant == ONNX_VARIANT else kernel.variants[self.variant]
        variants = kernel.variants if whole else {variant.name: variant}
        given = Given(self.given_arrays, self.given_functions) if self.kernel.is_defined else None
        kernel = replace(kernel, variants=variants, given=given)
        configuration = Configuration(kernel, variant, self.params, {**self.input_files, **self.input_arrays})
        return Case(configuration, self.strategy, label=self.label)
