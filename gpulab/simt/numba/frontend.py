"""Compiles a kernel to a `Program`, for the types of one launch's arguments."""

import enum
import functools
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from gpulab.errors import KernelError
from gpulab.simt.numba.arguments import check_arguments
from gpulab.simt.numba.compiler import (
    calls,
    expressions,
    functions,
    live_values,
    loops,
    matching,
    overloads,
    statements,
    subscripts,
    unrolling,
    while_loops,
)
from gpulab.simt.numba.compiler.code import Code
from gpulab.simt.numba.compiler.flow import VariableInfo
from gpulab.simt.numba.compiler.inlining import Closure
from gpulab.simt.numba.compiler.kernel_info import KernelInfo, Language
from gpulab.simt.numba.compiler.scope import Scope
from gpulab.simt.numba.compiler.types import (
    ArrayType,
    TupleType,
    Type,
    array_type,
    converter,
    enum_type,
    enum_value,
    is_number,
    number_type,
)
from gpulab.simt.numba.debugging import debug_info
from gpulab.simt.numba.kernel import Kernel
from gpulab.simt.numba.library import (
    arrays,
    atomics,
    bits,
    cache_hints,
    groups,
    halves,
    libdevice,
    maths,
    printing,
    python,
    spaces,
    threads,
    vectors,
    warps,
)
from gpulab.simt.numba.names import kernel_name
from gpulab.simt.numba.signatures import VOID, Declared, Signature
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
    statements=statements.STATEMENTS
    | loops.STATEMENTS
    | while_loops.STATEMENTS
    | unrolling.STATEMENTS
    | matching.STATEMENTS,
    functions={
        name: builder
        for module in (
            *(arrays, atomics, bits, cache_hints, groups, halves, libdevice, maths, printing),
            *(python, spaces, threads, vectors, warps),
        )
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
    """Compile a kernel, or find it compiled. Its globals stay as they were the first time.

    `args` may end with the memory of each of the kernel's `device_arrays`.
    """
    check_arguments(args)
    kernel = Kernel.of(function)
    types = tuple(_type_of(argument, (position,)) for position, argument in enumerate(args))
    layouts = tuple(map(overloads.layouts_of, args)) if kernel.declared else ()
    if (types, layouts) not in kernel.resolved:
        count = _check_count(kernel, len(args))
        fitted = _fit_signature(kernel, types[:count], layouts[:count]) + types[count:]
        kernel.resolved[types, layouts] = _compiled(kernel, fitted, args[count:])
    return kernel.resolved[types, layouts]


def compile_declared(kernel: Kernel) -> None:
    """Compile a function for each of its signatures, as Numba does when it is decorated.

    A device function's signature that leaves out the type of the result is given it.
    """
    for position, signature in enumerate(kernel.declared):
        scope = _scope_of(kernel)
        if not kernel.device:
            _check_void(scope, signature)
        listed = overloads.declared_type(Declared(parts=signature.arguments), ())
        if not isinstance(listed, TupleType) or kernel.device_arrays:
            continue  # Only a launch can tell the rest of its types.
        if not kernel.device:
            _check_count(kernel, len(listed.items), "its signature")
            _compiled(kernel, listed.items, ())
            continue
        arguments = [Code(kind, statements.nothing) for kind in listed.items]
        with np.errstate(all="ignore"), deeper_stack():
            result = functions.call(scope, kernel, arguments, {}).type
        if signature.result is None and isinstance(result, np.dtype):
            kernel.declared[position] = Signature(signature.arguments, Declared(result))


def _scope_of(kernel: Kernel) -> Scope:
    """For errors that point at the def."""
    return Scope(kernel, {}, KernelInfo(kernel.name, LANGUAGE))


def _check_void(scope: Scope, signature: Signature) -> None:
    if signature.result not in (None, VOID):
        scope.refuse("A kernel cannot return a value, so its signature must begin with void.")


def library_name(module: str, name: str) -> object:
    """`cuda.<module>.<name>`, for the `__getattr__` of one of our modules."""
    if f"cuda.{module}.{name}" not in LANGUAGE.functions:
        raise AttributeError(f"cuda.{module} has no {name}.")
    return kernel_name(f"{module}.{name}")


def _type_of(argument: object, place: ArgumentPath) -> Type:
    if isinstance(argument, tuple):
        items = (_type_of(item, (*place, position)) for position, item in enumerate(argument))
        return TupleType(tuple(items), getattr(argument, "_fields", ()))
    if isinstance(argument, HostArray | np.void):
        return array_type(argument.dtype, argument.ndim, place)
    if isinstance(argument, enum.Enum) and not isinstance(argument, int):
        return enum_type(argument)
    return number_type(argument)


def _parameter_names(kernel: Kernel) -> tuple[str, ...]:
    code = kernel.py_func.__code__
    return code.co_varnames[: code.co_argcount]


def _check_count(kernel: Kernel, given: int, by: str = "the launch") -> int:
    """The number of the kernel's parameters."""
    if kernel.device:
        raise KernelError(
            f"{kernel.name} is a device function, so it cannot be launched. Call it from a "
            "kernel, or remove device=True."
        )
    scope = _scope_of(kernel)
    if scope.tree.args.vararg or scope.tree.args.kwarg or scope.tree.args.kwonlyargs:
        scope.unsupported("* or ** among its parameters", "Name each one.")
    names, hidden = _parameter_names(kernel), len(kernel.device_arrays)
    if given != len(names) + hidden:
        raise KernelError(
            f"{kernel.name} takes {len(names)} arguments ({', '.join(names)}), and {by} "
            f"gives {given - hidden}. Pass every one: a kernel has no defaults."
        )
    return len(names)


def _fit_signature(
    kernel: Kernel, types: tuple[Type, ...], layouts: Sequence[str]
) -> tuple[Type, ...]:
    if not kernel.declared:
        return types
    scope = _scope_of(kernel)
    signature, fitted = overloads.resolve(kernel, types, scope.refuse, layouts)
    _check_void(scope, signature)
    for name, given, wanted in zip(_parameter_names(kernel), types, fitted, strict=True):
        if is_number(given, "f") and is_number(wanted, "iu"):
            raise KernelError(
                f"{kernel.name} declares {name} as {wanted}, and the launch gives a float. Pass a "
                "whole number: divide with //, or convert with int()."
            )
    return fitted


def _compiled(kernel: Kernel, types: tuple[Type, ...], device_arrays: Sequence[object]) -> Program:
    if types not in kernel.programs:
        with np.errstate(all="ignore"), deeper_stack():
            kernel.programs[types] = _compile(kernel, types, device_arrays)
    return kernel.programs[types]


def _compile(kernel: Kernel, types: Sequence[Type], device_arrays: Sequence[object]) -> Program:
    info = KernelInfo(kernel.name, LANGUAGE, fastmath=bool(kernel.options.get("fastmath")))
    parameters = dict(zip(_parameter_names(kernel), types, strict=False))
    for ((position,), array), named in zip(
        arrays_in(device_arrays), kernel.device_arrays, strict=True
    ):
        info.device_arrays[id(named)] = (len(parameters) + position,), array
    scope = Scope(
        kernel, {n: VariableInfo(kind, Dependence.NONE) for n, kind in parameters.items()}, info
    )
    body = scope.block(kernel.source.tree.body)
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
        registers=live_values.allocate_registers(info, kernel.options),
        registers_guessed=True,
        access_bytes=info.finest_view,
        waits="wait" in info.features,
        serial_blocks="contention" in info.features,
        cooperative="grid_sync" in info.features,
        fixed_accesses=info.fixed_accesses,
        fixed_branches=info.fixed_branches,
        flags=flags,
        debug=debug_info(info),
    )


def _bind(
    parameters: dict[str, Any],
    body: Closure,
    args: Sequence[object],
    buffers: Mapping[ArgumentPath, Buffer],
) -> Entry:
    given, declared = dict(arrays_in(args)), list(parameters.values())
    captured: dict[Hashable, Buffer] = {p: b for p, b in buffers.items() if p[0] >= len(declared)}

    def value(place: ArgumentPath, argument: object) -> Value:
        if place in given:
            return view_of(given[place], buffers[place])
        kind = declared[place[0]]
        for position in place[1:]:
            kind = kind.items[position]
        if isinstance(argument, enum.Enum) and not isinstance(argument, int):
            return enum_value(argument)
        number = (
            argument if isinstance(argument, np.generic) else number_type(argument).type(argument)
        )
        convert = converter(number.dtype, kind)
        return convert(number) if convert else number

    with np.errstate(all="ignore"):
        variables = dict(zip(parameters, map_arguments(args[: len(declared)], value), strict=True))

    def entry(machine: SimtMachine) -> None:
        machine.variables.update(variables)
        machine.declared.update(captured)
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
