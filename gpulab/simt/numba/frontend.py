"""Compiles a kernel to a `Program`, for the types of one launch's arguments."""

import functools
from collections.abc import Mapping, Sequence

import numpy as np

from gpulab.errors import KernelError
from gpulab.simt.numba.arguments import check_arguments
from gpulab.simt.numba.compiler import calls, expressions, loops, signatures, statements, subscripts
from gpulab.simt.numba.compiler.flow import VariableInfo
from gpulab.simt.numba.compiler.scope import Closure, KernelInfo, Language, Scope
from gpulab.simt.numba.compiler.types import (
    NONE,
    ArrayType,
    TupleType,
    Type,
    converter,
    number_type,
)
from gpulab.simt.numba.kernel import Kernel
from gpulab.simt.numba.library import atomics, bits, maths, printing, python, spaces, threads, warps
from gpulab.simt.numba.values import Value, view_of
from gpulab.simt.runtime import limits
from gpulab.simt.runtime.arguments import ArgumentPath, arrays_in, map_arguments
from gpulab.simt.runtime.errors import CompileError
from gpulab.simt.runtime.machine import SimtMachine
from gpulab.simt.runtime.memory import Buffer
from gpulab.simt.runtime.program import Entry, Program
from gpulab.simt.runtime.sites import Dependence
from gpulab.simt.runtime.stack import deeper_stack
from gpulab.unbacked import HostArray
from gpulab.units import format_size

LANGUAGE = Language(
    expressions=expressions.EXPRESSIONS | subscripts.EXPRESSIONS | calls.EXPRESSIONS,
    statements=statements.STATEMENTS | loops.STATEMENTS,
    functions={
        name: builder
        for module in (atomics, bits, maths, printing, python, spaces, threads, warps)
        for name, builder in module.FUNCTIONS.items()
    },
    registers=threads.THREAD_VALUES,
)
_ROOM = {
    "shared": (limits.SHARED_BYTES, "a block", "Use a smaller tile, and loop over the tiles."),
    "constant": (limits.CONSTANT_BYTES, "a kernel", "Pass the table as an argument instead."),
    "local": (limits.LOCAL_BYTES, "a thread", "Pass a scratch array as an argument instead."),
}


def program_for(function: object, args: Sequence[object]) -> Program:
    """Compile a kernel, or find it compiled. Its globals stay as they were the first time."""
    check_arguments(args)
    kernel = Kernel.of(function)
    types = tuple(_type_of(argument, (position,)) for position, argument in enumerate(args))
    layouts = () if kernel.signature is None else tuple(map(signatures.layout_of, args))
    if (types, layouts) not in kernel.programs:
        with np.errstate(all="ignore"), deeper_stack():
            kernel.programs[types, layouts] = _compile(kernel, types, layouts)
    return kernel.programs[types, layouts]


def _type_of(argument: object, place: ArgumentPath) -> Type:
    if isinstance(argument, tuple):
        items = (_type_of(item, (*place, position)) for position, item in enumerate(argument))
        return TupleType(tuple(items), getattr(argument, "_fields", ()))
    if isinstance(argument, HostArray | np.void):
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
    info = KernelInfo(kernel.name, LANGUAGE)
    scope = Scope(kernel, {}, info)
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
    scope = Scope(
        kernel, {n: VariableInfo(kind, Dependence.NONE) for n, kind in parameters.items()}, info
    )
    body = scope.block(scope.tree.body)
    _check_room(kernel, info)
    # With float64 data about, float64 arithmetic is no accident.
    meant = any(isinstance(kind, ArrayType) and kind.item.char in "dD" for kind in types)
    flags = () if meant else tuple(info.float64_flags.values())
    return Program(
        kernel.name,
        functools.partial(_bind, parameters, body),
        {root: kinds for root, kinds in info.uses.items() if isinstance(root, tuple)},
        shared_bytes=info.nbytes("shared"),
        local_bytes=info.nbytes("local"),
        access_bytes=info.finest_view,
        waits="wait" in info.features,
        serial_blocks="contention" in info.features,
        cooperative="grid_sync" in info.features,
        oblivious=info.oblivious,
        flags=flags,
    )


def _bind(
    parameters: dict[str, Type],
    body: Closure,
    args: Sequence[object],
    buffers: Mapping[ArgumentPath, Buffer],
) -> Entry:
    arrays, declared = dict(arrays_in(args)), list(parameters.values())

    def value(place: ArgumentPath, argument: object) -> Value:
        if place in arrays:
            return view_of(arrays[place], buffers[place])
        number = number_type(argument).type(argument)
        convert = converter(number.dtype, declared[place[0]])
        return convert(number) if convert else number

    with np.errstate(all="ignore"):
        variables = dict(zip(parameters, map_arguments(args, value), strict=True))

    def entry(machine: SimtMachine) -> None:
        machine.variables.update(variables)
        body(machine)

    return entry


def _check_room(kernel: Kernel, info: KernelInfo) -> None:
    for space, (room, owner, cure) in _ROOM.items():
        if info.nbytes(space) > room:
            lines = [f"\n  {line}" for where, _, line in info.declared.values() if where == space]
            raise CompileError(
                f"{kernel.name} needs {info.nbytes(space):,} bytes of {space} memory, and a "
                f"GPU allows {owner} {room:,} ({format_size(room)}). {cure}{''.join(lines)}"
            )
