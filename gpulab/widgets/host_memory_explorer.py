"""What a copy costs, and when the GPU pays for its copies."""

from collections.abc import Iterator
from typing import Any

from gpulab.charts import Rule, line_chart
from gpulab.experiments import Table, break_even, host_copies, many_copies
from gpulab.units import KiB, MiB, format_rate, format_seconds, format_size
from gpulab.widgets.controls import Control, doublings
from gpulab.widgets.explorer import View
from gpulab.widgets.timings import Timings
from gpulab.widgets.topics import Topic, TopicExplorer, curve

_MEMORIES = ("pageable", "pinned")
_TARGETS = {"one_buffer": "into one buffer", "allocation_each": "a new allocation for each"}
_COUNT = "{:,.0f}".format
_CONTROLS = (
    Control("size", "Size", doublings(KiB, 128 * MiB), MiB, format_size),
    Control("direction", "Direction", ("upload", "download"), "upload", kind="buttons"),
    Control("pieces", "Pieces", doublings(1, 4096), 64, _COUNT),
    Control("items", "Items", doublings(1 << 10, 1 << 23), 1 << 20, _COUNT),
    Control("steps", "SAXPYs a trip", (1, 4, 16), 1, kind="buttons"),
    Control("memory", "Host memory", _MEMORIES, "pageable", kind="buttons"),
)


class HostMemoryExplorer(TopicExplorer):
    """Copies over the link: measured on a GPU, and otherwise recorded.

    `topic` is "one copy" (controls `size` and `direction`), "many copies" (`pieces`, `memory`) or
    "against NumPy" (`items`, `steps`, `memory`).
    """

    def __init__(self, **values: Any) -> None:
        self._copies, self._pieces = Timings(host_copies), Timings(many_copies)
        self._races = Timings(break_even)
        topics = {
            "one copy": Topic(("size", "direction"), self._one_copy),
            "many copies": Topic(("pieces", "memory"), self._many_copies),
            "against NumPy": Topic(("items", "steps", "memory"), self._against_numpy),
        }
        super().__init__(topics, _CONTROLS, **values)

    def _one_copy(self, size: int, direction: str) -> Iterator[View | None]:
        tables = {}
        for memory in _MEMORIES:
            tables[memory] = yield from self._copies.table(memory=memory, direction=direction)
        chart = line_chart(
            f"The speed of one {direction}",
            self._copies.basis,
            {memory: curve(table, "size", "rate", 1e-9) for memory, table in tables.items()},
            x_title="size of the copy",
            y_title="GB/s",
            x_format=format_size,
            log="x",
            rules=[Rule(size, format_size(size))],
        )
        yield View([chart], "\n".join(_cost(name, each, size) for name, each in tables.items()))

    def _many_copies(self, pieces: int, memory: str) -> Iterator[View | None]:
        table = yield from self._pieces.table(memory=memory)
        copies = "one copy" if pieces == 1 else f"{pieces:,} copies"
        chart = line_chart(
            f"{table.title}, from {memory} memory",
            self._pieces.basis,
            {
                label: curve(table.where(target=target), "pieces", "seconds", 1e3)
                for target, label in _TARGETS.items()
            },
            x_title="pieces",
            y_title="time for them all (ms)",
            x_format=_COUNT,
            log="xy",
            rules=[Rule(pieces, copies)],
        )
        whole = table.row(target="one_buffer", pieces=1)["seconds"]
        shared, each = (table.row(target=name, pieces=pieces)["seconds"] for name in _TARGETS)
        words = (
            f"In {copies}, the bytes take {format_seconds(shared)}: {shared / whole:.1f} times as "
            f"long as in one. Allocating and freeing each piece makes it {format_seconds(each)}."
        )
        yield View([chart], words)

    def _against_numpy(self, items: int, steps: int, memory: str) -> Iterator[View | None]:
        trip = yield from self._races.table(memory=memory, steps=steps)
        resident = yield from self._races.table(memory="device", steps=steps)
        chart = line_chart(
            "One SAXPY" if steps == 1 else f"{steps} SAXPYs on the same arrays",
            self._races.basis,
            {
                "NumPy": curve(trip, "items", "numpy_seconds", 1e6),
                f"GPU, with {memory} copies": curve(trip, "items", "seconds", 1e6),
                "GPU, data already there": curve(resident, "items", "seconds", 1e6),
            },
            x_title="items",
            y_title="time (µs); lower is better",
            x_format=_COUNT,
            log="xy",
            rules=[Rule(items, f"{items:,} items")],
        )
        row = trip.row(items=items)
        winner, lead = "The GPU", row["speedup"]
        if lead < 1:
            winner, lead = "NumPy", 1 / lead
        words = (
            f"{items:,} items take NumPy {format_seconds(row['numpy_seconds'])}, and the GPU "
            f"{format_seconds(row['seconds'])} with its copies. {winner} is {lead:.1f} times as "
            "fast."
        )
        yield View([chart], "\n".join([words, *trip.notes]))


def _cost(memory: str, table: Table, size: int) -> str:
    """The quickest copy of all carries next to nothing, so its time is the fixed cost."""
    row, fixed = table.row(size=size), min(table["seconds"])
    return (
        f"{memory.capitalize()}: {format_size(size)} takes {format_seconds(row['seconds'])}, at "
        f"{format_rate(row['rate'])}. The fixed cost, {format_seconds(fixed)}, is "
        f"{fixed / row['seconds']:.0%} of that."
    )
