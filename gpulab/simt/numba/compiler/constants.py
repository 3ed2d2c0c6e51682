"""Literals, globals and closure variables. Numba freezes them when it compiles, and so do we."""

import builtins
import enum
import math
import re
import sys
from dataclasses import replace
from types import ModuleType

import numpy as np

from gpulab.simt.numba import names
from gpulab.simt.numba.arguments import dtype_problem
from gpulab.simt.numba.compiler.inlining import fixed, inlinable
from gpulab.simt.numba.compiler.scope import Code, Scope, apply, static
from gpulab.simt.numba.compiler.types import ArrayType, TupleType, number_type
from gpulab.simt.numba.values import view_of
from gpulab.simt.runtime.memory import Buffer, Segment, granule

_CUDA_MODULES = ("gpulab.cuda", "numba.cuda", names.__name__)
_WORKS_ALONE = re.compile(r"grid|gridsize|syncthreads.*|shfl.*|(all|any|eq|ballot)_sync")
"""The names that Numba also accepts after `from numba.cuda import ...`."""


def global_value(scope: Scope, name: str) -> Code:
    function = scope.kernel.py_func
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    try:
        if name in cells:
            value = cells[name].cell_contents
        else:
            value = (vars(builtins) | function.__globals__)[name]
    except (KeyError, ValueError):
        scope.refuse(f"The name {name} is not defined. Define or import it before the launch.")
    ours = _our_name_for(value)
    if isinstance(ours, names.KernelName) and not _WORKS_ALONE.fullmatch(ours.numba_name):
        scope.refuse(f"Numba knows {name} only as part of its module. Write {ours!r}.")
    return constant(scope, ours)


def constant(scope: Scope, value: object) -> Code:
    """The code for a Python object that a kernel names."""
    if isinstance(value, enum.Enum):
        value = value.value
    if isinstance(value, int | float | complex | np.number | np.bool_):
        if isinstance(value, int) and not -(2**63) <= value < 2**64:
            scope.refuse(f"{value} does not fit in 64 bits. Write it as a float.")
        kind = number_type(value)
        number = kind.type(value)
        return Code(kind, fixed(number), constant=value)
    if isinstance(value, tuple):
        return pack([constant(scope, item) for item in value], getattr(value, "_fields", ()))
    if isinstance(value, np.ndarray):
        return _constant_array(scope, value)
    if isinstance(value, list | dict | set):
        scope.unsupported(f"a global {type(value).__name__}", "Make it a tuple or a NumPy array.")
    if hasattr(value, "copy_to_host") and not isinstance(value, type):
        scope.unsupported("a global device array", "Pass it as an argument.")
    if isinstance(value, names.KernelName) and value.numba_name in scope.info.language.registers:
        return scope.info.language.registers[value.numba_name]
    return static(value)


def _constant_array(scope: Scope, array: np.ndarray) -> Code:
    if problem := dtype_problem(array.dtype):
        scope.refuse(f"A global array {problem}")
    info, key = scope.info, id(array)
    info.declared.setdefault(key, ("constant", array.nbytes, scope.line))
    frozen = np.array(array, order="C")

    def make() -> Buffer:
        cell_bytes = math.gcd(granule(frozen.dtype), info.finest_view)
        return Buffer(
            Segment("constant", frozen.reshape(-1).view(np.uint8), cell_bytes), np.int64(0)
        )

    kind = ArrayType(frozen.dtype, frozen.ndim, frozenset(["constant"]))
    return Code(kind, lambda machine: view_of(frozen, machine.declare(key, make)))


def pack(items: list[Code], fields: tuple[str, ...] = ()) -> Code:
    """A tuple."""
    code = apply(lambda *values: values, TupleType(tuple(i.type for i in items), fields), *items)
    inlinable(code.run, "(" + "{}, " * len(items) + ")", *(item.run for item in items))
    known = all(item.constant is not None for item in items)
    return replace(code, constant=tuple(item.constant for item in items)) if known else code


def static_attribute(scope: Scope, owner: object, name: str) -> Code:
    """An attribute of a module, or of something else that is known while compiling."""
    if isinstance(owner, ModuleType) and owner.__name__ in _CUDA_MODULES:
        if name == "random" and hasattr(owner, name):  # a module of device functions
            return constant(scope, owner.random)
        if name not in names.__all__:
            scope.unsupported(f"cuda.{name}")
        return constant(scope, getattr(names, name))
    open_to_kernels = ModuleType | names.KernelName | enum.EnumType | np.dtype | np.finfo | np.iinfo
    if not isinstance(owner, open_to_kernels):
        cure = "Put the value in a global of its own, or pass it as an argument."
        scope.unsupported(f"the attribute {name} of {static(owner).type}", cure)
    if not hasattr(owner, name):
        scope.refuse(f"{static(owner).type} has no attribute {name}.")
    return constant(scope, getattr(owner, name))


def _our_name_for(value: object) -> object:
    """What `from numba.cuda import grid` gave, as the name of ours that means the same."""
    theirs = vars(sys.modules["numba.cuda"]) if "numba.cuda" in sys.modules else {}
    for name in names.__all__:
        if name in theirs and theirs[name] is value:
            return getattr(names, name)
    return value
