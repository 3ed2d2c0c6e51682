"""Describes an op's settings in text that is the same in every process, for a resumed run to check.

A pickle would not do. It names an importable function without its code, and holds the file and
line of any other, which differ each time that a notebook's cell is run.
"""

import contextlib
import functools
import hashlib
import pickle
import sys
from collections.abc import Iterator, Mapping
from types import CodeType, FunctionType, MethodType, ModuleType

import numpy as np

from gpulab.simt import Kernel

_LIBRARIES = {"cupy", "cupyx", "gpulab", "numba", "numpy", "scipy", *sys.stdlib_module_names}
"""Their functions are known by name. What they refer to is caches and other passing state."""


def describe(value: object) -> str:
    """A plain value as it is written; an array or a function as a name and a digest."""
    if _is_plain(value):
        return repr(value.item() if isinstance(value, np.generic) else value)
    digest = hashlib.sha256()
    for part in _parts(value, {}):
        digest.update(b"%d:%b" % (len(part), part))
    return f"{getattr(value, '__name__', type(value).__name__)} {digest.hexdigest()[:16]}"


def _is_plain(value: object) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_plain, value))
    return value is None or isinstance(value, int | float | complex | str | np.number | np.dtype)


def _parts(value: object, seen: dict[int, object]) -> Iterator[bytes]:
    """All that `value` holds or refers to. `seen` has what is being walked, to end a cycle."""
    if isinstance(value, ModuleType):
        yield value.__name__.encode()
    elif _is_plain(value):
        yield repr(value).encode()
    elif (members := _members(value)) is None:
        yield _name(type(value)).encode()
        with contextlib.suppress(Exception):  # A lock or an open file is no setting.
            yield pickle.dumps(value, protocol=5)
    elif id(value) not in seen:
        yield b"%d members" % len(members)
        for member in members:
            yield from _parts(member, seen | {id(value): value})


def _members(value: object) -> list[object] | None:
    """What decides how `value` behaves. None where its pickle says that."""
    if isinstance(value, Kernel) or "py_func" in getattr(value, "__dict__", ()):
        return [vars(value)["py_func"]]
    match value:
        case FunctionType() if str(value.__module__).partition(".")[0] in _LIBRARIES:
            return [_name(value)]
        case FunctionType():
            outer = dict(Kernel(value).outer_values())
            outer |= _module_values(list(outer.values()), list(_names_in(value.__code__)))
            return [value.__code__, value.__defaults__, value.__kwdefaults__, outer]
        case CodeType():
            return [value.co_code, value.co_names, list(value.co_consts)]
        case MethodType():
            return [value.__func__, value.__self__]
        case functools.partial():
            return [value.func, value.args, value.keywords]
        case np.ndarray():
            return [value.dtype, value.shape, value.tobytes()]
        case Mapping():
            return list(value.items())
        case list() | tuple():
            return list(value)
        case set() | frozenset():
            return list(map(describe, sorted(value, key=describe)))
    return _members_of_object(value)


def _members_of_object(value: object) -> list[object] | None:
    """A pickle only names a class, and fails on one that cannot be imported."""
    if isinstance(value, property | functools.cached_property):
        return [value.fget if isinstance(value, property) else value.func]
    if callable(value) and "__wrapped__" in getattr(value, "__dict__", ()):
        return [vars(value)["__wrapped__"]]
    if isinstance(value, staticmethod | classmethod):
        return [value.__func__]
    if isinstance(value, type) and _is_users(value.__module__):
        # Python and decorators keep notes of their own under names that start with `_`.
        kept = (FunctionType, staticmethod, classmethod, property)
        body = vars(value).items()
        return [value.__bases__, [(n, v) for n, v in body if n[0] != "_" or isinstance(v, kept)]]
    if _is_users(type(value).__module__) and hasattr(value, "__dict__"):
        return [type(value), vars(value)]
    if isinstance(call := vars(type(value)).get("__call__"), FunctionType):
        return [call, getattr(value, "__dict__", None)]
    return None


def _module_values(values: list[object], names: list[str]) -> dict[str, object]:
    """What a function may take from the user's modules among `values`, as in `config.gain`."""
    found = {}
    for module in values:
        if isinstance(module, ModuleType) and _is_users(module.__name__):
            for name in names:
                if name in vars(module) and (key := f"{module.__name__}.{name}") not in found:
                    found[key] = vars(module)[name]
                    values.append(found[key])  # It may be a module in a package.
    return found


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _is_users(module: str) -> bool:
    """Whether a module is the user's own, and not an installed one."""
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    is_installed = module != "__main__" and ("site-packages" in file or "dist-packages" in file)
    return not is_installed and str(module).partition(".")[0] not in _LIBRARIES


def _name(definition: type | FunctionType) -> str:
    return f"{definition.__module__}.{definition.__qualname__}"
