"""The library, by qualified name. A method is listed as `method.name`."""

from collections.abc import Callable
from typing import TypeVar

from gpulab.simt.compiler.scope import Code

Builder = TypeVar("Builder", bound=Callable[..., Code])

LIBRARY: dict[str, Callable[..., Code]] = {}


def provides(*names: str) -> Callable[[Builder], Builder]:
    def register(builder: Builder) -> Builder:
        LIBRARY.update(dict.fromkeys(names, builder))
        return builder

    return register
