"""Arrays that a kernel declares in shared, local and constant memory."""

import math
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from gpulab.simt.compiler.scope import Code, Scope
from gpulab.simt.compiler.types import ArrayType, Static, named_dtype
from gpulab.simt.library.table import provides
from gpulab.simt.limits import dtype_problem
from gpulab.simt.runtime.arguments import view_of
from gpulab.simt.runtime.machine import DYNAMIC_SHARED, Machine
from gpulab.simt.runtime.memory import KINDS, Array, Memory, Space, granule
from gpulab.simt.runtime.traffic import BANK_BYTES, BANKS
from gpulab.simt.runtime.values import View, contiguous

_POISON = 0xFF
"""New memory holds NaN as a float and -1 as an integer, never a lucky 0."""


@provides("cuda.shared.array")
def _shared(scope: Scope, shape: Code, dtype: Code, alignment: Code | None = None) -> Code:
    sizes, item = _shape(scope, shape, "shared"), item_type(scope, dtype)
    findings = scope.findings
    findings.features.add("collective")
    if sizes != (0,):
        return _declare(scope, "shared", sizes, item)
    findings.dynamic_granule = math.gcd(findings.dynamic_granule, granule(item))

    def dynamic(machine: Machine) -> View:
        cell_bytes = math.gcd(findings.dynamic_granule, findings.finest_view)
        nbytes = machine.shared_bytes
        array = _once(
            machine, DYNAMIC_SHARED, lambda: _allocate(machine, "shared", nbytes, cell_bytes)
        )
        return contiguous(array, item, array.origin, (np.int64(nbytes // item.itemsize),))

    return Code(ArrayType(item, 1, frozenset(["shared"])), dynamic)


@provides("cuda.local.array")
def _local(scope: Scope, shape: Code, dtype: Code, alignment: Code | None = None) -> Code:
    return _declare(scope, "local", _shape(scope, shape, "local"), item_type(scope, dtype))


def _shape(scope: Scope, shape: Code, space: Space) -> tuple[int, ...]:
    sizes = shape.constant if isinstance(shape.constant, tuple) else (shape.constant,)
    if not all(type(size) is int for size in sizes):
        dynamic = " To size it at launch, use shape 0 and kernel[blocks, threads, stream, nbytes]."
        scope.refuse(
            f"The shape of a {space} array must be known when the kernel is compiled: integers "
            "written out, or globals that hold Python ints. Numba does no arithmetic on them, so "
            "give TILE + 1 a global of its own." + (dynamic if space == "shared" else "")
        )
    return sizes


def item_type(scope: Scope, code: Code) -> np.dtype:
    """The dtype that an argument names."""
    given = code.type.value if isinstance(code.type, Static) else None
    item = named_dtype(np.sctypeDict.get(given) if isinstance(given, str) else given)
    if item is None:
        scope.refuse(f"{code.type} is not an item type. Use one such as np.float32, or x.dtype.")
    if problem := dtype_problem(item):
        scope.refuse(f"The array {problem}")
    return item


def _declare(scope: Scope, space: Space, sizes: tuple[int, ...], item: np.dtype) -> Code:
    if not sizes or min(sizes) < 1:
        scope.refuse(f"A {space} array cannot have the shape {sizes}. Each size must be 1 or more.")
    findings, nbytes = scope.findings, math.prod(sizes) * item.itemsize
    key = scope.node, sizes, item
    findings.declared[key] = space, nbytes, scope.line

    def run(machine: Machine) -> View:
        def make() -> View:
            cell_bytes = math.gcd(granule(item), findings.finest_view)
            array = _allocate(machine, space, nbytes, cell_bytes)
            return contiguous(array, item, array.origin, tuple(map(np.int64, sizes)))

        return _once(machine, (key, machine.call_depth if space == "local" else 0), make)

    return Code(ArrayType(item, len(sizes), frozenset([space])), run)


def _once(machine: Machine, key: Hashable, make: Callable[[], Any]) -> Any:
    if key not in machine.declared:
        machine.declared[key] = make()
    return machine.declared[key]


def _allocate(machine: Machine, space: Space, nbytes: int, cell_bytes: int) -> Array:
    """A copy for each block of the batch, or for each thread. Each starts in bank 0."""
    batch = machine.batch
    unit = math.lcm(cell_bytes, BANKS * BANK_BYTES if space == "shared" else 8)
    stride = -(-nbytes // unit) * unit
    owners = batch.rows if space == "shared" else batch.rows * batch.threads + batch.columns
    data = np.full(owners.size * stride, _POISON, np.uint8)
    memory = Memory(space, data, cell_bytes, KINDS if space == "shared" else ())
    return Array(memory, owners * (stride // cell_bytes) if owners.size > 1 else np.int64(0))


@provides("cuda.const.array_like")
def _array_like(scope: Scope, array: Code) -> Code:
    """A global array is in constant memory already, and Numba leaves an argument where it is."""
    if not isinstance(array.type, ArrayType):
        scope.refuse(f"cuda.const.array_like takes a global NumPy array, not {array.type}.")
    return array


def constant_array(scope: Scope, array: np.ndarray) -> Code:
    if problem := dtype_problem(array.dtype):
        scope.refuse(f"A global array {problem}")
    findings, key = scope.findings, id(array)
    findings.declared.setdefault(key, ("constant", array.nbytes, scope.line))
    frozen = np.array(array, order="C")

    def make() -> View:
        cell_bytes = math.gcd(granule(frozen.dtype), findings.finest_view)
        return view_of(frozen, Memory("constant", frozen.reshape(-1).view(np.uint8), cell_bytes))

    kind = ArrayType(frozen.dtype, frozen.ndim, frozenset(["constant"]))
    return Code(kind, lambda machine: _once(machine, key, make))
