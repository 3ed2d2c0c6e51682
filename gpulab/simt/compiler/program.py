"""A kernel, compiled for the types of one launch's arguments."""

import importlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpulab.errors import KernelError
from gpulab.simt import limits
from gpulab.simt.compiler import signatures
from gpulab.simt.compiler.flow import Fact
from gpulab.simt.compiler.scope import Findings, Run, Scope
from gpulab.simt.compiler.types import NONE, ArrayType, TupleType, Type, number_type
from gpulab.simt.flags import Flag
from gpulab.simt.kernel import Kernel
from gpulab.simt.runtime.arguments import Place
from gpulab.simt.runtime.sites import Doubt
from gpulab.units import format_size

# Each of these adds its constructs to the compiler, or its functions to the library, as it loads.
for _module in (
    *(f"compiler.{name}" for name in ("calls", "expressions", "loops", "statements")),
    *(f"library.{name}" for name in ("atomics", "bits", "maths", "printing", "python", "warps")),
):
    importlib.import_module(f"gpulab.simt.{_module}")

_ROOM = {
    "shared": (limits.SHARED_BYTES, "a block", "Use a smaller tile, and loop over the tiles."),
    "constant": (limits.CONSTANT_BYTES, "a kernel", "Pass the table as an argument instead."),
    "local": (limits.LOCAL_BYTES, "a thread", "Pass a scratch array as an argument instead."),
}


@dataclass(frozen=True, slots=True)
class Program:
    name: str
    parameters: dict[str, Type]
    body: Run
    findings: Findings
    flags: tuple[Flag, ...]


def program_for(kernel: Kernel, args: Sequence[Any]) -> Program:
    """Compile `kernel`, or find it compiled. Its globals stay as they were the first time."""
    types = tuple(_type_of(argument, (position,)) for position, argument in enumerate(args))
    layouts = () if kernel.signature is None else tuple(map(signatures.layout_of, args))
    if (types, layouts) not in kernel.programs:
        with np.errstate(all="ignore"):
            kernel.programs[types, layouts] = _compile(kernel, types, layouts)
    return kernel.programs[types, layouts]


def _type_of(argument: Any, place: Place) -> Type:
    if isinstance(argument, tuple):
        items = (_type_of(item, (*place, position)) for position, item in enumerate(argument))
        return TupleType(tuple(items), getattr(argument, "_fields", ()))
    if isinstance(argument, np.ndarray | np.void):
        # Two dtypes are equal whatever their `align`, but Numba compiles them differently.
        packed = bool(argument.dtype.names) and not argument.dtype.isalignedstruct
        return ArrayType(argument.dtype, argument.ndim, frozenset([place]), packed)
    return number_type(argument)


def _compile(kernel: Kernel, types: Sequence[Type], layouts: Sequence[str]) -> Program:
    if kernel.device:
        raise KernelError(
            f"{kernel.name} is a device function, so it cannot be launched. Call it from a "
            "kernel, or remove device=True."
        )
    findings = Findings(kernel.name)
    scope = Scope(kernel, {}, findings)
    arguments = scope.tree.args
    if arguments.vararg or arguments.kwarg or arguments.kwonlyargs:
        scope.unsupported("* or ** among its parameters", "Name each one.")
    names = [parameter.arg for parameter in arguments.posonlyargs + arguments.args]
    if len(names) != len(types):
        raise KernelError(
            f"{kernel.name} takes {len(names)} arguments ({', '.join(names)}), and the launch "
            f"gives {len(types)}. Pass every one: a kernel has no defaults."
        )
    if declared := signatures.matching(kernel, types, scope.refuse, layouts):
        if declared.result is not None and declared.result != NONE:
            scope.refuse("A kernel cannot return a value, so its signature must begin with void.")
        types = declared.arguments
    parameters = dict(zip(names, types, strict=True))
    scope = Scope(kernel, {n: Fact(kind, Doubt.NONE) for n, kind in parameters.items()}, findings)
    body = scope.block(scope.tree.body)
    _check_room(kernel, findings)
    # With float64 data about, float64 arithmetic is no accident.
    meant = any(isinstance(kind, ArrayType) and kind.item.char in "dD" for kind in types)
    flags = () if meant else tuple(findings.widenings.values())
    return Program(kernel.name, parameters, body, findings, flags)


def _check_room(kernel: Kernel, findings: Findings) -> None:
    for space, (room, owner, cure) in _ROOM.items():
        if findings.nbytes(space) > room:
            lines = [
                f"\n  {line}" for where, _, line in findings.declared.values() if where == space
            ]
            raise KernelError(
                f"{kernel.name} needs {findings.nbytes(space):,} bytes of {space} memory, and a "
                f"GPU allows {owner} {room:,} ({format_size(room)}). {cure}{''.join(lines)}"
            )
