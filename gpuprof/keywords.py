"""Makes a public function's keywords known to a notebook's completion, and its mistakes gpuprof's own errors."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Collection
from typing import Any, TypeVar, cast

from gpuprof.errors import Error, did_you_mean

F = TypeVar("F", bound=Callable[..., Any])


class WrongArgument(Error, TypeError):
    """A TypeError too, as Python's own would be."""


def keywords(options: Any = None, only: Collection[str] | None = None) -> Callable[[F], F]:
    """`options` is the TypedDict that the function's `**` unpacks. It may take `only` some of those."""

    def decorate(function: F) -> F:
        written = inspect.signature(function)
        own = [p for p in written.parameters.values() if p.kind is not p.VAR_KEYWORD]
        more = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind.__forward_arg__)
            for name, kind in (options.__annotations__ if options else {}).items()
            if only is None or name in only
        ]
        signature = written.replace(parameters=[*own, *more])

        @functools.wraps(function)
        def checked(*args: Any, **given: Any) -> Any:
            __tracebackhide__ = True
            for name in given:
                if name not in signature.parameters:
                    hint = did_you_mean(name, signature.parameters)
                    raise WrongArgument(f'{function.__name__} has no option "{name}"{hint}')
            try:
                signature.bind(*args, **given)
            except TypeError as error:
                raise WrongArgument(f"{function.__name__}: {error}") from None
            try:
                return function(*args, **given)
            except Error as error:
                # The mistake is in the input, and gpuprof's own frames would bury it.
                raise error.with_traceback(None) from None

        checked.__signature__ = signature  # type: ignore[attr-defined]
        if options and options.__doc__ and only is None:
            checked.__doc__ = f"{inspect.getdoc(function)}\n\n{inspect.getdoc(options)}"
        return cast(F, checked)

    return decorate
