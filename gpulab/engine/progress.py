"""A progress bar for runs that turn out to be long."""

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from gpulab.errors import GpuLabError

if TYPE_CHECKING:
    from tqdm import tqdm

_LONG_SECONDS = 1.0


@contextlib.contextmanager
def progress_bar(
    show: bool | str, label: str, chunk_bytes: int, total_bytes: int
) -> Iterator[Callable[[int], None]]:
    """Gives a function to call with the number of chunks done. "auto" waits a second first."""
    if show not in (True, False, "auto"):
        raise GpuLabError(f"progress is {show!r}. Use True, False or 'auto'.")
    opens = time.monotonic() + (_LONG_SECONDS if show == "auto" else 0)
    bar = None

    def update(chunks: int) -> None:
        nonlocal bar
        done = min(chunks * chunk_bytes, total_bytes)
        if bar is not None:
            bar.update(done - bar.n)
        elif show and time.monotonic() >= opens:
            bar = _open(label, done, total_bytes)

    try:
        yield update
    finally:
        if bar is not None:
            bar.close()


def _open(label: str, done: int, total: int) -> "tqdm":
    from tqdm import tqdm

    class ProgressBar(tqdm):
        monitor_interval = 0  # its monitor thread would outlive the run

    # No rate is shown: on the virtual GPU it would be the CPU's, and pass for the GPU's.
    layout = "{l_bar}{bar}| {n_fmt}/{total_fmt} [{remaining} left]"
    return ProgressBar(
        desc=label, initial=done, total=total, unit_scale=True, unit_divisor=1024, bar_format=layout
    )
