"""Modules that are CuPy's own while a GPU is the current device, and ours on the virtual one."""

import importlib
import importlib.util
import pkgutil
import sys
from collections.abc import Mapping
from types import ModuleType
from typing import Any

from gpulab.devices.current import current

_NEED_THE_TRUE_NAME = {"gpulab", "importlib", "_frozen_importlib", "inspect"}
_still_to_import: list[str] = []
"""Parts of `cupyx.scipy` that were imported here. CuPy has no attribute for one until then."""


class Front(ModuleType):
    """A module whose public names follow the current device each time they are looked up."""

    def __getattribute__(self, name: str) -> Any:
        if (name[:1] != "_" or name == "__version__") and current().kind == "cuda":
            return getattr(_real(self), name)
        if name == "__name__":
            # Code for either library asks `xp.__name__ == "cupy"`. Imports need the true name.
            asker = sys._getframe(1).f_globals.get("__name__") or ""
            if asker.partition(".")[0] not in _NEED_THE_TRUE_NAME:
                return _real_name(self)
        return ModuleType.__getattribute__(self, name)

    def __getattr__(self, name: str) -> Any:
        if name[:1] != "_" and current().kind == "cuda":
            real = _real(self)
            if hasattr(real, "__path__") and importlib.util.find_spec(f"{real.__name__}.{name}"):
                importlib.import_module(f"{real.__name__}.{name}")  # for `from cupyx import jit`
            return getattr(real, name)
        if home := self._homes.get(name):
            return getattr(importlib.import_module(home), name)
        if name[:1] != "_" and name.isidentifier() and "__path__" in vars(self):
            submodule = f"{self.__name__}.{name}"
            if importlib.util.find_spec(submodule):
                return importlib.import_module(submodule)
        raise AttributeError(
            f"{_real_name(self)}.{name} does not exist on the virtual GPU. Check its spelling. If "
            "CuPy has it, run on a GPU, or download with .get() and use NumPy or SciPy."
        )

    def __dir__(self) -> list[str]:
        """CuPy's names, without those that the module imports for its own use."""
        if current().kind == "cuda":
            return dir(_real(self))
        own = vars(self)
        submodules = [each.name for each in pkgutil.iter_modules(own.get("__path__", ()))]
        return [n for n in {*own.get("__all__", own), *self._homes, *submodules} if n[0] != "_"]

    def __reduce__(self) -> tuple[object, ...]:
        return importlib.import_module, (self.__name__,)


def forward_on_gpu(name: str, homes: Mapping[str, str] | None = None) -> None:
    """Make the module `name` a front. `homes` gives the module of each name that loads lazily."""
    module = sys.modules[name]
    vars(module)["_homes"] = homes or {}
    module.__class__ = Front
    if name.startswith("gpulab.cupyx.scipy."):
        _still_to_import.append(_real_name(module))


def _real_name(front: ModuleType) -> str:
    return front.__name__.removeprefix("gpulab.")


def _real(front: ModuleType) -> ModuleType:
    while _still_to_import:
        importlib.import_module(_still_to_import.pop())
    name = _real_name(front)
    return sys.modules.get(name) or importlib.import_module(name)
