"""What a copy costs, and when the GPU pays for its copies."""

from collections.abc import Iterator
from typing import Any

from gpulab.charts import Rule, line_chart
from gpulab.experiments import Table, break_even, many_copies
from gpulab.units import MiB, format_rate, format_seconds, format_size
from gpulab.widgets.cells import call, cell
from gpulab.widgets.controls import Control, doublings
from gpulab.widgets.copy_times import ITEMS, SIZES, copy_code, copy_times, trip_code, trip_times
from gpulab.widgets.explorer import View
from gpulab.widgets.timings import Timings
from gpulab.widgets.topics import Topic, TopicExplorer, curve

_MEMORIES = ("pageable", "pinned")
_TARGETS = {"one_buffer": "into one buffer", "allocation_each": "a new allocation for each"}
_COUNT = "{:,.0f}".format
_CONTROLS = (
    Control("size", "Size", SIZES, MiB, format_size),
    Control("direction", "Direction", ("upload", "download"), "upload", kind="buttons"),
    Control("pieces", "Pieces", doublings(1, 4096), 64, _COUNT),
    Control("items", "Items", ITEMS, 1 << 20, _COUNT),
    Control("steps", "SAXPYs a trip", (1, 4, 16), 1, kind="buttons"),
    Control("memory", "Host memory", _MEMORIES, "pageable", kind="buttons"),
)


class HostMemoryExplorer(TopicExplorer):
    """Copies over the link: measured on a GPU, and otherwise predicted or recorded.

    `topic` is "one copy" (controls `size` and `direction`), "many copies" (`pieces`, `memory`) or
    "against NumPy" (`items`, `steps`, `memory`).
    """

    def __init__(self, **values: Any) -> None:
        self._copies, self._pieces = Timings(copy_times), Timings(many_copies)
        self._trips, self._numpy = Timings(trip_times), Timings(break_even)
        topics = {
            "one copy": Topic(("size", "direction"), self._one_copy),
            "many copies": Topic(("pieces", "memory"), self._many_copies),
            "against NumPy": Topic(("items", "steps", "memory"), self._against_numpy),
        }
        super().__init__(topics, _CONTROLS, **values)

    def why_no_change(self, name: str, values: dict[str, Any]) -> str:
        return "The link is about as fast in one direction as in the other." * (name == "direction")

    def _one_copy(self, size: int, direction: str) -> Iterator[View | None]:
        tables = {}
        for memory in _MEMORIES:
            tables[memory] = yield from self._copies.table(memory=memory, direction=direction)
        chart = line_chart(
            f"The speed of one {direction}",
            self._copies.basis,
            {
                memory: {row["size"]: row["size"] / row["seconds"] / 1e9 for row in table}
                for memory, table in tables.items()
            },
            x_title="size of the copy",
            y_title="GB/s",
            x_format=format_size,
            log="x",
            rules=[Rule(size, format_size(size))],
        )
        words = "\n".join(_cost(name, each, size) for name, each in tables.items())
        yield View([chart], words, copy_code(size, direction))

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
        yield View([chart], words, cell(call(many_copies, memory=memory, pieces=pieces)))

    def _against_numpy(self, items: int, steps: int, memory: str) -> Iterator[View | None]:
        numpy = yield from self._numpy.table(memory="device", steps=steps)
        trip = yield from self._trips.table(memory=memory, steps=steps)
        resident = yield from self._trips.table(memory="device", steps=steps)
        bases = f"GPU {self._trips.basis}; NumPy {self._numpy.basis}"
        chart = line_chart(
            "One SAXPY" if steps == 1 else f"{steps} SAXPYs on the same arrays",
            self._trips.basis if trip.basis == numpy.basis else bases,
            {
                "NumPy": curve(numpy, "items", "numpy_seconds", 1e6),
                f"GPU, with {memory} copies": curve(trip, "items", "seconds", 1e6),
                "GPU, data already there": curve(resident, "items", "seconds", 1e6),
            },
            x_title="items",
            y_title="time (µs); lower is better",
            x_format=_COUNT,
            log="xy",
            rules=[Rule(items, f"{items:,} items")],
        )
        theirs, ours = numpy.row(items=items)["numpy_seconds"], trip.row(items=items)["seconds"]
        winner, lead = ("The GPU", theirs / ours) if ours < theirs else ("NumPy", ours / theirs)
        words = (
            f"{items:,} items take NumPy {format_seconds(theirs)}, and the GPU "
            f"{format_seconds(ours)} with its copies. {winner} is {lead:.1f} times as fast."
        )
        yield View([chart], words, trip_code(items, steps, memory))


def _cost(memory: str, table: Table, size: int) -> str:
    """The quickest copy of all carries next to nothing, so its time is the fixed cost."""
    row, fixed = table.row(size=size), min(table["seconds"])
    return (
        f"{memory.capitalize()}: {format_size(size)} takes {format_seconds(row['seconds'])}, at "
        f"{format_rate(size / row['seconds'])}. The fixed cost, {format_seconds(fixed)}, is "
        f"{fixed / row['seconds']:.0%} of that."
    )
