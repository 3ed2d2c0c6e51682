"""What the reader of an explanation is able to change."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

CODE = "code"
"""Stands for any change that takes an edit of the program, not a setting."""


@dataclass(frozen=True)
class Controls:
    """Settings by name, with the numbers that each can take. An empty list allows any.

    Advice uses `chunk_size`, `streams`, `block_size`, `readers`, `host_memory` and `copy_engines`.
    """

    offered: Mapping[str, Sequence[int]] | None = None
    """None for a reader who can change anything."""

    def has(self, *names: str) -> bool:
        return self.offered is None or all(name in self.offered for name in names)

    def choices(self, name: str) -> Sequence[int]:
        return (self.offered or {}).get(name, ())

    def nearest(self, name: str, wanted: int) -> int:
        """The choice that is nearest to `wanted`, by ratio."""
        choices = [choice for choice in self.choices(name) if choice > 0]
        return min(choices, key=lambda choice: abs(math.log(choice / wanted)), default=wanted)


ANY = Controls()
ENGINE = Controls(dict.fromkeys(("chunk_size", "streams", "block_size", "readers"), ()))
"""What a caller of `gpulab.process` or `gpulab.load` can change."""
