"""Signatures given to `cuda.jit`. Scalars are converted to them; arrays must match."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, NoReturn

import numpy as np

from gpulab.simt.numba.compiler.types import NONE, ArrayType, Type, is_number, named_dtype
from gpulab.simt.numba.kernel import Kernel
from gpulab.unbacked import HostArray

_LAYOUTS = {"F": " in Fortran order", "A": " that is not contiguous"}


@dataclass(frozen=True, slots=True)
class Signature:
    arguments: list[Type]
    result: Type | None
    """None where it is left to be inferred."""


def matching(
    kernel: Kernel,
    given: Sequence[Type],
    refuse: Callable[[str], NoReturn],
    layouts: Sequence[str] = (),
) -> Signature | None:
    """The declared signature that fits `given` with fewest conversions, if any are declared.

    `layouts` has the `layout_of` each argument, where that is known.
    """
    if kernel.signature is None:
        return None
    declared = kernel.signature if isinstance(kernel.signature, list) else [kernel.signature]
    fitting = []
    for signature in declared:
        arguments, result = _parts(signature, refuse)
        types = list(map(_fit, arguments, given))
        laid_out = all(map(_layout_fits, arguments, layouts))
        if laid_out and len(arguments) == len(given) and not any(kind is None for kind in types):
            returned = NONE if str(result) == "none" else named_dtype(result)
            fitting.append(Signature([kind for kind in types if kind is not None], returned))
    if not fitting:
        kinds = (f"{kind}{_LAYOUTS.get(order, '')}" for kind, order in zip_longest(given, layouts))
        refuse(
            f"{kernel.name} is declared for {' or '.join(map(str, declared))}, but is given "
            f"({', '.join(kinds)}). Convert the arguments, or drop the signature."
        )
    return min(fitting, key=lambda signature: _conversions(given, signature.arguments))


def layout_of(argument: Any) -> str:
    """Numba's name for the order of an array's items: "C", "F", or "A" for any other."""
    if not isinstance(argument, HostArray) or argument.flags.c_contiguous:
        return "C"
    return "F" if argument.flags.f_contiguous else "A"


def _layout_fits(declared: Any, layout: str) -> bool:
    return getattr(declared, "layout", "A") in ("A", layout)


def _parts(signature: Any, refuse: Callable[[str], NoReturn]) -> tuple[Sequence[Any], Any]:
    if isinstance(signature, str):
        from numba.core.sigutils import normalize_signature

        try:
            return normalize_signature(signature)
        except (NameError, SyntaxError, TypeError) as error:
            refuse(f"{signature!r} is not a signature ({error}). Try 'void(float32[:], int64)'.")
    if isinstance(signature, tuple):
        return signature, None
    if not hasattr(signature, "args"):
        refuse(f"{signature!r} is not a signature. Try 'void(float32[:], int64)'.")
    return signature.args, signature.return_type


def _fit(declared: Any, given: Type) -> Type | None:
    is_array = hasattr(declared, "ndim")
    item = named_dtype(declared.dtype if is_array else declared)
    if item is None:
        return None if is_number(given) or isinstance(given, ArrayType) else given
    if is_array or item.names:
        wanted = item, getattr(declared, "ndim", 0)
        fits = isinstance(given, ArrayType) and (given.item, given.ndim) == wanted
        return given if fits else None
    return item if is_number(given, "biufc" if item.kind == "c" else "biuf") else None


def _conversions(given: Sequence[Type], declared: Sequence[Type]) -> tuple[int, int]:
    pairs = [
        (source, target)
        for source, target in zip(given, declared, strict=True)
        if isinstance(source, np.dtype) and isinstance(target, np.dtype)
    ]
    return sum(not np.can_cast(*pair) for pair in pairs), sum(a != b for a, b in pairs)
