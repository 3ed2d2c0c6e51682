"""Picks the declared signature for a call. Numbers are converted to it, and arrays must match."""

from collections.abc import Callable, Sequence
from itertools import zip_longest
from typing import NoReturn

import numpy as np

from gpulab.simt.numba.compiler.types import ArrayType, TupleType, Type, array_type, is_number
from gpulab.simt.numba.kernel import Kernel
from gpulab.simt.numba.signatures import Declared, Signature
from gpulab.simt.runtime.arguments import ArgumentPath
from gpulab.unbacked import HostArray

_LAYOUTS = {"F": " in Fortran order", "": " that is not contiguous"}


def resolve(
    kernel: Kernel,
    given: Sequence[Type],
    refuse: Callable[[str], NoReturn],
    layouts: Sequence[str] = (),
) -> tuple[Signature, tuple[Type, ...]]:
    """The signature that fits `given` with the fewest conversions, and the types that it gives.

    A launch also gives the `layouts_of` each argument. Numba refuses a tie only at a launch.
    """
    fitting = []
    for signature in kernel.declared:
        types = _fit_each(signature.arguments, given)
        laid_out = all(
            d.layout in f"A{has}" for d, has in zip(signature.arguments, layouts, strict=False)
        )
        if types is not None and laid_out:
            fitting.append((_conversions(given, types, signature), signature, types))
    kinds = (f"{kind}{_LAYOUTS.get(order, '')}" for kind, order in zip_longest(given, layouts))
    if not fitting:
        refuse(
            f"{kernel.name} is declared for {' or '.join(map(str, kernel.declared))}, but is given "
            f"({', '.join(kinds)}). Convert the arguments, or drop the signature."
        )
    fewest = min(conversions for conversions, _, _ in fitting)
    best = {signature: types for conversions, signature, types in fitting if conversions == fewest}
    if len(best) > 1 and layouts:
        refuse(
            f"{kernel.name} is given ({', '.join(kinds)}), which fits "
            f"{' and '.join(map(str, best))} equally well. Convert the arguments to one of them."
        )
    return next(iter(best.items()))


def layouts_of(argument: object) -> str:
    """The orders in which an array is contiguous: "C", "F", both or neither."""
    if not isinstance(argument, HostArray):
        return "CF"
    return "C" * argument.flags.c_contiguous + "F" * argument.flags.f_contiguous


def declared_type(declared: Declared, place: ArgumentPath) -> Type | None:
    """The type of the argument at `place`, or None if the signature does not tell it in full."""
    if declared.parts is not None:
        parts = [declared_type(part, (*place, n)) for n, part in enumerate(declared.parts)]
        known = tuple(part for part in parts if part is not None)
        return TupleType(known) if len(known) == len(parts) else None
    if declared.item is None or (declared.ndim is None and not declared.item.names):
        return declared.item
    return array_type(declared.item, declared.ndim or 0, place)


def _fit_each(declared: Sequence[Declared], given: Sequence[Type]) -> tuple[Type, ...] | None:
    types = tuple(kind for kind in map(_fit, declared, given) if kind is not None)
    return types if len(types) == len(declared) == len(given) else None


def _fit(declared: Declared, given: Type) -> Type | None:
    item = declared.item
    if declared.parts:
        items = _fit_each(declared.parts, given.items) if isinstance(given, TupleType) else None
        return None if items is None else TupleType(items)
    if item is None:
        return None if isinstance(given, ArrayType) and declared.ndim is None else given
    if declared.ndim is not None or item.names:
        wanted = item, declared.ndim or 0
        return (
            given if isinstance(given, ArrayType) and (given.item, given.ndim) == wanted else None
        )
    kinds = "biufc" if item.kind == "c" else "biuf" if item.kind in "biuf" else item.kind
    return item if is_number(given, kinds) else None


def _conversions(given: Sequence[Type], types: Sequence[Type], to: Signature) -> tuple[int, ...]:
    """Numba's rating: the conversions that are unsafe, then the safe ones, then the promotions."""
    pairs = [
        (source, target)
        for source, target in zip(given, types, strict=True)
        if isinstance(source, np.dtype) and isinstance(target, np.dtype) and source != target
    ]
    unsafe = sum(not np.can_cast(*pair) for pair in pairs)
    safe = sum(np.can_cast(a, b) and a.kind != b.kind for a, b in pairs)
    return (
        unsafe,
        safe,
        len(pairs),
        sum(d.ndim is not None and d.layout == "A" for d in to.arguments),
    )
