"""A launch's arguments, checked against the kernel's C signature."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import cast

import numpy as np

from gpulab import leniency
from gpulab.compilers import CType, KernelSignature, Variable
from gpulab.cupy._core import allocator, memory
from gpulab.cupy._core.pointers import MemoryPointer
from gpulab.cupy._kernels import mismatches
from gpulab.cupy._kernels.mismatches import Mismatch
from gpulab.cupy._kernels.operands import Array, is_array, is_cupys, is_texture, operand
from gpulab.devices.current import current
from gpulab.devices.virtual import VirtualArray, VirtualPointer
from gpulab.errors import GpuLabWarning, KernelError
from gpulab.lines import outside_stack_level
from gpulab.simt.ptx import PointerMember, StructArgument

Checked = tuple[object, Mismatch | None]
"""An argument as the kernel is to get it, and what is amiss with it."""


class ArgumentError(KernelError, TypeError):
    """An argument does not fit its C parameter."""


def checked(
    kernel: KernelSignature, args: Sequence[object], *, converts: bool
) -> tuple[object, ...]:
    """`args` as operands, numbers of the C types, and the bytes of structs.

    With `converts`, a number is converted as a call in C would. Without it, its bytes are copied,
    as CuPy copies them, and it is refused if that changes its value.
    """
    operands = [operand(arg) for arg in args]
    if kernel.parameters is None:
        return tuple(_address(arg) if _is_address(arg) else arg for arg in operands)
    if len(operands) != len(kernel.parameters):
        error = ArgumentError(
            f"{kernel} is given {len(operands)} argument{'s' * (len(operands) != 1)}. "
            "Give one for each parameter, in this order."
        )
        if converts or len(operands) < len(kernel.parameters) or not leniency.is_lenient():
            raise error
        leniency.report(error, kernel)  # A GPU never looks at those left over.
    passed = []
    for number, (parameter, arg) in enumerate(zip(kernel.parameters, operands, strict=False), 1):
        value, mismatch = _check(parameter.type, arg, converts)
        if is_array(arg) and not mismatch:
            mismatch = _layout_mismatch(arg, operands)
        if mismatch:
            same_sort = is_array(arg) == (parameter.type.kind == "pointer")
            runs = not converts and same_sort and (is_array(arg) or isinstance(value, np.generic))
            _report(kernel, number, parameter, mismatch, runs)
        passed.append(value)
    return tuple(passed)


def fit(kernel: KernelSignature, args: Sequence[object]) -> bool:
    """Whether nothing is amiss with any of `args`, once the numbers are converted."""
    kinds = [parameter.type for parameter in kernel.parameters or ()]
    pairs = zip(kinds, map(operand, args), strict=False)
    return len(kinds) == len(args) and not any(_check(*pair, converts=True)[1] for pair in pairs)


def _report(
    kernel: KernelSignature, number: int, parameter: Variable, mismatch: Mismatch, runs: bool
) -> None:
    """`runs` says whether CuPy would launch the kernel all the same."""
    message = f"Argument {number} of {kernel.name}, `{parameter}`, {mismatch.text}"
    if not mismatch.garbles:
        warnings.warn(message, GpuLabWarning, stacklevel=outside_stack_level())
    elif runs and leniency.is_lenient():
        leniency.report(ArgumentError(message), (kernel, number))
    else:
        raise ArgumentError(message)


def _check(kind: CType, arg: object, converts: bool) -> Checked:
    is_word = kind.kind == "number" and kind.dtype.kind in "iu" and kind.dtype.itemsize == 8
    if kind.target is not None:
        return _pointer(kind.target, arg)
    if kind.kind == "texture" or (is_word and is_texture(arg)):
        cure = f"is given {_described(arg)}. Give a cp.cuda.texture.TextureObject."
        return arg, None if is_texture(arg) else Mismatch(cure)
    if is_word and _is_address(arg):
        return _address(arg), None
    if isinstance(arg, np.ndarray) and arg.size == 1:
        arg = arg.reshape(())[()]
    if kind.kind == "struct":
        return _struct(kind, arg, converts)
    if not isinstance(arg, np.number | np.bool_ | int | float | complex):
        cure = "Give a number, or make the parameter a pointer."
        return arg, Mismatch(f"is given {_described(arg)}. {cure}")
    return _converted(kind.dtype, arg) if converts else _copied(kind.dtype, arg)


def _pointer(target: CType, arg: object) -> Checked:
    if is_array(arg):
        return arg, mismatches.array_mismatch(target, arg.dtype, arg.size)
    if arg is None or (isinstance(arg, int | np.integer) and arg == 0):
        return None, None
    if _is_address(arg):
        return _address(arg), None
    if isinstance(arg, int | np.uint64) and arg >> 32 and current().kind == "cuda":
        return np.uint64(arg), None
    cure = "Give a device array, or check the order."
    if target.kind == "pointer" and isinstance(arg, list | tuple):
        cure = "Put the rows in one array, and index it as rows[i * width + j]."
    return arg, Mismatch(f"is given {_described(arg)}. {cure}")


def _is_address(arg: object) -> bool:
    if isinstance(arg, int):
        return arg > 0 and memory.is_on_device(arg)
    return isinstance(arg, MemoryPointer) or is_cupys(arg, "MemoryPointer")


def _address(arg: object) -> object:
    """A bare pointer reaches all of its allocation, on both sides."""
    if isinstance(arg, int):
        array = arg.array if isinstance(arg, VirtualPointer) else memory.bytes_at(arg, 1)
        arg = allocator.pointer_to(cast(VirtualArray, array))
    if not isinstance(arg, MemoryPointer):
        return arg
    whole, distance = arg.mem.bytes_from(0), np.uint64(arg.offset).tobytes()
    return StructArgument(distance, (PointerMember(whole, 0, ""),)) if arg.offset else whole


def _struct(kind: CType, arg: object, converts: bool) -> Checked:
    if converts and kind.members and isinstance(arg, tuple | dict):
        return _by_member(kind, arg)
    if converts and isinstance(arg, tuple | list | np.ndarray):
        with suppress(TypeError, ValueError, OverflowError):
            record = np.zeros((), kind.dtype)
            record[()] = arg
            return record.tobytes(), None
    if isinstance(arg, np.generic | complex):
        record = np.asarray(arg)
        return record.tobytes(), mismatches.layout_mismatch(kind, record.dtype)
    cure = f"Give a NumPy array of one item, of dtype {kind.dtype}."
    if converts and kind.members:
        cure = f"Give a tuple or a dict of its members: {', '.join(kind.dtype.names or ())}."
    return arg, Mismatch(f"is given {_described(arg)}. {cure}")


def _by_member(kind: CType, given: tuple[object, ...] | dict[str, object]) -> Checked:
    """Each member is checked as an argument is, so a pointer takes an array."""
    names, record, pointers = kind.dtype.names or (), np.zeros((), kind.dtype), []
    if len(given) != len(names) or (isinstance(given, dict) and given.keys() != set(names)):
        return given, Mismatch(f"needs one value for each of its members: {', '.join(names)}.")
    values = [given[name] for name in names] if isinstance(given, dict) else given
    for name, member, item in zip(names, kind.members, values, strict=True):
        value, mismatch = _check(member, operand(item), converts=True)
        if is_texture(value):
            mismatch = Mismatch("is a texture. Pass that as an argument of its own.")
        if mismatch:
            return given, Mismatch(f"has the member {name}, which {mismatch.text}")
        offset = cast(dict[str, tuple[np.dtype, int]], kind.dtype.fields)[name][1]
        if isinstance(value, StructArgument):
            value, inner = value
            pointers += [PointerMember(a, offset + at, f".{name}{rest}") for a, at, rest in inner]
        if is_array(value):
            pointers.append(PointerMember(value, offset, f".{name}"))
        elif value is not None:
            record[name] = np.frombuffer(value, member.dtype)[0] if type(value) is bytes else value
    return StructArgument(record.tobytes(), (*pointers,)) if pointers else record.tobytes(), None


def _converted(dtype: np.dtype, number: complex | np.generic) -> Checked:
    value = number.item() if isinstance(number, np.generic) else number
    if isinstance(value, complex) and dtype.kind != "c":
        return number, Mismatch(f"is given the complex number {value}. Give its .real or abs().")
    if dtype.kind in "fc":
        with np.errstate(over="ignore"):
            return dtype.type(value), None
    if not isinstance(value, int):
        return number, Mismatch(f"is given the float {value}. Divide with //, or round with int().")
    if dtype.kind == "b":
        return np.bool_(value), None
    if not mismatches.fits(value, dtype):
        return number, Mismatch(f"cannot hold {value}. Give the parameter a wider type.")
    return np.uint64(value % 2**64).astype(dtype), None


def _copied(dtype: np.dtype, number: complex | np.generic) -> Checked:
    if isinstance(number, int) and not -(2**63) <= number < 2**64:
        return number, Mismatch(f"cannot hold {number}: no C integer has more than 64 bits.")
    is_long = type(number) is int and number < 2**63  # NumPy's own choice has 32 bits in a browser.
    given = np.asarray(number, np.int64 if is_long else None).flat[0]
    spelt = f"the {'np.' if isinstance(number, np.generic) else 'Python '}{type(number).__name__}"
    return mismatches.reinterpreted(given, dtype), mismatches.number_mismatch(dtype, given, spelt)


def _layout_mismatch(array: Array, operands: Sequence[object]) -> Mismatch | None:
    """A kernel gets only the address of the first item, so it cannot know of strides."""
    if array.flags.c_contiguous:
        return None
    if array.flags.f_contiguous:
        what = "an array in Fortran order, such as a transpose, beside one in C order"
        is_meant = all(other.flags.f_contiguous for other in operands if is_array(other))
    else:
        numbers = {int(arg) for arg in operands if isinstance(arg, int | np.integer)}
        stride = max(array.strides, key=abs)
        what = "a view with gaps"
        is_meant = stride in numbers or stride // array.dtype.itemsize in numbers
    cure = "A kernel gets only its first address, not its strides. Use cp.ascontiguousarray."
    return None if is_meant else Mismatch(f"is given {what}. {cure}", garbles=False)


def _described(arg: object) -> str:
    if is_array(arg):
        return f"an array of {arg.dtype}"
    return (
        f"the number {arg}"
        if isinstance(arg, int | float | np.number)
        else f"a {type(arg).__name__}"
    )
