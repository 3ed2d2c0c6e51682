"""`cupy.cuda.nvtx`: named ranges, which `gpulab.trace()` draws. It ignores their colours."""

from gpulab.cupy import _front
from gpulab.cupy._core.current import virtual_gpu as _gpu
from gpulab.timeline.ranges import OpenRanges as _OpenRanges

available = True

_RANGES = _OpenRanges(
    clock=lambda: _gpu()._state.log.scheduler.now,
    report=lambda ended: _gpu()._state.log.end_range(ended),
)


def RangePush(message: str, id_color: int = -1) -> None:
    """Start a range, inside those that this thread has open."""
    _RANGES.push(message)


def RangePushC(message: str, color: int = 0) -> None:
    _RANGES.push(message)


def RangePop() -> None:
    """End this thread's innermost range."""
    _RANGES.pop()


def RangeStart(message: str, color: int) -> int:
    """Start a range that need not nest, and give the number by which to end it."""
    return _RANGES.start(message)


def RangeEnd(range_id: int) -> None:
    _RANGES.end(range_id)


def Mark(message: str, id_color: int = -1) -> None:
    """Name a moment."""
    _RANGES.end(_RANGES.start(message))


def MarkC(message: str, color: int = 0) -> None:
    _RANGES.end(_RANGES.start(message))


_front.forward_on_gpu(__name__)
