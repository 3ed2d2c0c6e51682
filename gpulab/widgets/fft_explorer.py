"""A big-endian file through an FFT: what makes it wrong, and what makes it slow."""

from collections.abc import Iterator
from typing import Any

from gpulab.charts import Rule, bar_chart, line_chart
from gpulab.experiments import byte_swap, fft_plans, file_reads
from gpulab.experiments.spectrogram import ChunkedFft
from gpulab.units import KiB, MiB, format_seconds, format_size
from gpulab.widgets.cells import call, cell
from gpulab.widgets.controls import Control, doublings
from gpulab.widgets.explorer import View
from gpulab.widgets.spectrograms import spectrogram_view
from gpulab.widgets.timings import Timings
from gpulab.widgets.topics import Topic, TopicExplorer, curve

_SWAPS = {
    "python_loop": "a Python loop",
    "numpy": "NumPy",
    "gpu": "a kernel",
    "gpu_with_copies": "a kernel, with copies",
}
_READS = {"pread": "read", "mmap": "mapped"}
_CACHES = {"warm": "in the page cache", "cold": "on the disk"}
_CONTROLS = (
    Control("byte_order", "Byte order", ("as stored", "swapped"), "swapped", kind="buttons"),
    Control("batch", "Batch from", ("bytes", "floats"), "floats", kind="buttons"),
    Control("padding", "Padding", (0, 2), 2, "{} floats".format, "buttons"),
    Control("fft_size", "Frame", doublings(32, 512), 128, "{} samples".format),
    Control("size", "Size", doublings(4 * KiB, 64 * MiB)[::2], MiB, format_size),
    Control("chunk_size", "Chunk size", doublings(256 * KiB, 64 * MiB)[::2], MiB, format_size),
    Control("cache", "The file is", list(_CACHES), "warm", _CACHES.__getitem__, "buttons"),
)


class FftExplorer(TopicExplorer):
    """A chunked FFT of a big-endian file. Its times are measured on a GPU, and otherwise recorded.

    `topic` is "spectrogram" (controls `byte_order`, `batch`, `padding` and `fft_size`), "byte
    swap" (`size`), "plan reuse" (`chunk_size`) or "read or map" (`cache`).
    """

    def __init__(self, **values: Any) -> None:
        self._swaps, self._plans = Timings(byte_swap), Timings(fft_plans)
        self._reads = Timings(file_reads)
        topics = {
            "spectrogram": Topic(("byte_order", "batch", "padding", "fft_size"), _spectrogram),
            "byte swap": Topic(("size",), self._byte_swap),
            "plan reuse": Topic(("chunk_size",), self._plan_reuse),
            "read or map": Topic(("cache",), self._read_or_map),
        }
        super().__init__(topics, _CONTROLS, **values)

    def _byte_swap(self, size: int) -> Iterator[View | None]:
        table = yield from self._swaps.table()
        chart = line_chart(
            table.title,
            self._swaps.basis,
            {
                label: curve(table.where(method=method), "size", "rate", 1e-9)
                for method, label in _SWAPS.items()
            },
            x_title="size",
            y_title="GB/s",
            x_format=format_size,
            log="xy",
            rules=[Rule(size, format_size(size))],
        )
        times = "; ".join(
            f"{format_seconds(row['seconds'])} by {_SWAPS[row['method']]}"
            for row in table.where(size=size)
        )
        words = "\n".join([f"{format_size(size)} takes {times}.", *table.notes])
        yield View([chart], words, cell(call(byte_swap, size=size)))

    def _plan_reuse(self, chunk_size: int) -> Iterator[View | None]:
        table = yield from self._plans.table(fft_size=128, chunk_size=chunk_size)
        size, charts, gains = format_size(chunk_size), [], []
        for scope, title, unit, scale in (
            ("call", f"The FFT of one chunk of {size}, already on the GPU", "µs", 1e6),
            ("end_to_end", f"The whole file, read and copied in chunks of {size}", "ms", 1e3),
        ):
            bars = {f"plan {r['plan']}": r["seconds"] * scale for r in table.where(scope=scope)}
            charts.append(bar_chart(title, self._plans.basis, bars, unit=f"time ({unit})"))
            gains.append(bars["plan rebuilt"] / bars["plan kept"])
        words = (
            f"Rebuilding the plan for each chunk makes the FFT take {gains[0]:.1f} times as long, "
            f"and the whole job {gains[1]:.1f} times."
        )
        yield View(charts, words, cell(call(fft_plans, fft_size=128, chunk_size=chunk_size)))

    def _read_or_map(self, cache: str) -> Iterator[View | None]:
        table = yield from self._reads.table(cache=cache)
        bars = {
            f"{format_size(row['chunk_size'])} chunks, {_READS[row['method']]}": row["rate"] / 1e9
            for row in table.sorted_by("chunk_size")
        }
        title = f"A file that is {_CACHES[cache]}, through the GPU"
        read, mapped = (max(table.where(method=method)["rate"]) for method in _READS)
        words = f"At the best chunk size of each, mapping is {mapped / read:.2f} times as fast."
        chart = bar_chart(title, self._reads.basis, bars, unit="GB/s; longer is better")
        yield View([chart], words, cell(call(file_reads, cache=cache)))


def _spectrogram(byte_order: str, batch: str, padding: int, fft_size: int) -> Iterator[View]:
    swapped, from_bytes = byte_order == "swapped", batch == "bytes"
    yield spectrogram_view(ChunkedFft(fft_size, swapped, from_bytes, padded=padding > 0))
