"""What a program is told about time on the virtual GPU, which is not a GPU's."""

import re
import textwrap
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from gpulab.devices.current import current
from gpulab.devices.virtual import VirtualDevice
from gpulab.devices.virtual.listeners import Listener, SpanLabel
from gpulab.errors import HostLimitError
from gpulab.schedule.operations import Operation
from gpulab.simt import WorkBudgetError

_LONG_SECONDS = 30
_READS_A_CLOCK = re.compile(
    r"%time|%prun|\b(timeit|Timer|timer|default_timer|time|monotonic|perf_counter|process_time)"
    r"(_ns)?\(|datetime\.now\("
)


class Notices(Listener):
    """Watches cells or a script. `trace` and `dry_run` are how its user asks for those."""

    def __init__(self, show: Callable[[str], None], *, trace: str, dry_run: str) -> None:
        self._show, self._trace = show, trace
        self._cure = f"Lower the sizes, or predict the times without computing: {dry_run}."
        self._explained_clocks = False

    @contextmanager
    def watching(self, source: str) -> Iterator[None]:
        """Watch `source` run. If it times GPU work, say once what its clock measures."""
        if not isinstance(device := current(), VirtualDevice):
            yield
            return
        self._used_gpu, self._long_at = False, time.monotonic() + _LONG_SECONDS
        with device.reporting_to(self):
            yield
        if self._used_gpu and not self._explained_clocks and _READS_A_CLOCK.search(source):
            self._explained_clocks = True
            self._say(
                "On the virtual GPU, host clocks such as %timeit and time.time() time this "
                "CPU's emulation, not a GPU. For predicted GPU times, use CUDA events or "
                f"{self._trace}."
            )

    def issued(self, operation: Operation, label: SpanLabel, *, always: bool = False) -> None:
        """The work budget stops one long launch. This is for a long loop of short ones."""
        if self._used_gpu and time.monotonic() > self._long_at:
            self._long_at = float("inf")
            self._say(
                f"Still running after {_LONG_SECONDS} s, as this CPU does the GPU's work. "
                f"Wait, or interrupt. {self._cure}"
            )
        self._used_gpu = True

    def failed(self, error: BaseException | None) -> None:
        """Offer a dry run, if `error` says that this machine cannot compute what a GPU could."""
        if isinstance(error, HostLimitError | WorkBudgetError):
            self._say(self._cure)

    def _say(self, notice: str) -> None:
        self._show(textwrap.fill(f"gpulab: {notice}", 90, break_on_hyphens=False))
