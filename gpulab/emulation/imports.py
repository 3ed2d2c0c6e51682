"""Redirects a program's imports of `cupy`, `cupyx` and `numba.cuda` to gpulab's modules.

It wraps `__import__` and leaves `sys.modules` alone, because who imports matters: on a machine
with a GPU, gpulab and the real libraries must still find the real ones.
"""

import builtins
import importlib
import importlib.util
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

_OF_CUPY = ("cupy", "cupyx")
_REDIRECTED = (*_OF_CUPY, "numba")
_NEED_THE_REAL_ONES = {*_REDIRECTED, "gpulab", "numba_cuda", "cupy_backends"}
_NUMBA_STAND_IN = f"{__package__}.numba_stand_in"
_ALSO_IN_CUDA = ("api", "decorators", "device_init", "initialize", "intrinsics", "stubs")
"""Numba's modules whose public names `numba.cuda` has too."""


@contextmanager
def redirecting(when: Callable[[], bool] = lambda: True) -> Iterator[None]:
    """Redirect the imports of a `with` block, each if `when()` holds at that moment."""
    usual = builtins.__import__

    def hook(
        name: str,
        globals: Mapping[str, object] | None = None,
        locals: Mapping[str, object] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        # C code passes an empty list, and then looks in `sys.modules` for what it asked for.
        if not level and name.partition(".")[0] in _REDIRECTED and fromlist != []:
            importer = str((globals or {}).get("__name__")).partition(".")[0]
            if importer not in _NEED_THE_REAL_ONES and when():
                return redirected_import(name, fromlist or ())
        return usual(name, globals, locals, fromlist, level)

    builtins.__import__ = hook
    try:
        yield
    finally:
        builtins.__import__ = usual


class _Aliases(MetaPathFinder, Loader):
    """Finds gpulab's modules under CuPy's names, and loads no second copy of them."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        is_ours = is_in_cupy(name) and our_module(name)
        return ModuleSpec(name, self) if is_ours else None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(f"gpulab.{module.__name__}")


@contextmanager
def standing_in_for_cupy() -> Iterator[None]:
    """Where CuPy is not installed, answer `importlib` too, which goes round `__import__`."""
    if importlib.util.find_spec("cupy") is not None:
        yield
        return
    finders = sys.meta_path  # A bare `emulate()` ends as Python exits, when that name is None.
    finders.insert(0, aliases := _Aliases())
    try:
        importlib.import_module("cupy")  # Libraries look in `sys.modules` for its array type.
        yield
    finally:
        finders.remove(aliases)
        for name in list(filter(is_in_cupy, sys.modules)):
            del sys.modules[name]


def redirected_import(name: str, fromlist: Sequence[str]) -> ModuleType:
    """What `__import__` gives for a module of CuPy or Numba. Numba supplies what gpulab lacks."""
    package, ours = name.partition(".")[0], our_module(name)
    if ours is None and package != "numba":
        raise ModuleNotFoundError(
            f"{name} does not exist on the virtual GPU. Check its spelling. If CuPy has it, run "
            "on a GPU, or download with .get() and use NumPy or SciPy.",
            name=name,
        )
    module = ours or __import__(name, globals(), None, fromlist or ["__name__"])
    if not fromlist:
        return our_module(package) or module
    if package != "numba" or all(each == "*" or hasattr(module, each) for each in fromlist):
        return module
    mixed, theirs = ModuleType(name), __import__(name, globals(), None, fromlist)
    for each in fromlist:
        if hasattr(home := module if hasattr(module, each) else theirs, each):
            setattr(mixed, each, getattr(home, each))
    return mixed


def is_in_cupy(name: str) -> bool:
    """Whether `name` is that of `cupy`, `cupyx` or a module in them."""
    return name.partition(".")[0] in _OF_CUPY


def our_module(name: str) -> ModuleType | None:
    """gpulab's version of the module `name`, if it has one."""
    match name.split("."):
        case ["numba"]:
            path = _NUMBA_STAND_IN
        case ["numba", "cuda", part] if part in _ALSO_IN_CUDA:
            path = "gpulab.cuda"
        case ["numba", "cuda", "cudadrv", "devicearray"]:
            path = "gpulab.cuda.devicearray"
        case ["numba", "cuda", *_]:
            path = name.replace("numba", "gpulab", 1)
        case ["cupy" | "cupyx", *_]:
            path = f"gpulab.{name}"
        case _:
            return None
    try:
        return importlib.import_module(path)
    except ModuleNotFoundError as error:
        if not f"{path}.".startswith(f"{error.name}."):
            raise
        return None


def redirect_imported(names: dict[str, object]) -> None:
    """Rebind those of `names` that were imported from the real libraries earlier."""
    numba = sys.modules.get("numba")
    for name, value in names.items():
        if isinstance(value, ModuleType):
            names[name] = our_module(value.__name__) or value
        for decorator in ("vectorize", "guvectorize") if numba else ():
            if value is getattr(numba, decorator):
                names[name] = getattr(our_module("numba"), decorator)
