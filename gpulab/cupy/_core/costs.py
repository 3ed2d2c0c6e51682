"""What CuPy's calls cost the host and the GPU, from the routines that calibration measured."""

from gpulab.cupy._core import routines
from gpulab.cupy._core.current import virtual_gpu
from gpulab.cupy._core.kinds import Call
from gpulab.cupy._core.steps import DEVICE_COPY, MEMSET
from gpulab.profiles.profile import Curve, Profile, Routine
from gpulab.schedule.costs import SECTOR_BYTES, WARP_THREADS, interpolate
from gpulab.schedule.operations import LibraryCost, OperationFields
from gpulab.schedule.work import KernelWork

_BLOCK_THREADS = 128
_UNCALIBRATED = (
    "This profile has no figures for CuPy's calls, so their times are guessed from their bytes "
    "and arithmetic; `gpulab calibrate` measures them."
)
_MOST_ESTIMATES = 1024
_ROUTINE_KERNELS = 2
"""No routine launches more, but a sort. A call that does has steps that were not measured."""
_SORTS = "cupy_sort", "cupy_argsort"

_estimates: dict[tuple[object, ...], tuple[KernelWork, LibraryCost]] = {}
"""A loop repeats the same few calls."""


def kernel(call: Call) -> OperationFields:
    """Any of a call's kernels, with an equal share of the cost. The caller adds the byte ranges."""
    device = virtual_gpu()
    layouts = [(array.shape, array.strides, array.dtype) for array in call.reads + call.writes]
    distinct = len({array.region.key for array in call.reads})
    key = device, call.name, call.kind, len(call.reads), distinct, *layouts, *call.details.items()
    if (known := _estimates.get(key)) is None:
        if len(_estimates) == _MOST_ESTIMATES:
            _estimates.clear()
        known = _estimates[key] = _work(call), _cost(call, device.profile)
    work, cost = known
    return {"name": call.name, "work": work, "library": cost}


def _cost(call: Call, profile: Profile) -> LibraryCost:
    plan = routines.plan(call, profile.gpu)
    known = _routines(profile)
    if plan.limits.keys() - known.keys():
        return LibraryCost(call.kind.name, caveat=_UNCALIBRATED)
    seconds = max(_along(known[name].seconds, size) for name, size in plan.limits.items())
    host = known[next(iter(plan.limits))].host_seconds
    if call.kind.name == "solver":  # Its curve is the host's, with the call and a wait in it.
        seconds -= host
    count, least = call.kind.kernels, profile.compute.kernel_seconds
    # Memsets and small copies are in the routine's time, and the schedule adds them once more.
    seconds -= least * sum(map(call.kind.steps.count, MEMSET + DEVICE_COPY))
    extra = 0 if call.name in _SORTS else max(count - _ROUTINE_KERNELS, 0)
    host = host * plan.repeats + extra * profile.host.launch_issue_seconds
    seconds = max(seconds * plan.repeats, least) + extra * least
    caveat = f"The time of {call.name} is a rough guess." if plan.guessed or extra > 1 else ""
    return LibraryCost(call.kind.name, host / count, seconds / count, caveat)


def upload(profile: Profile, nbytes: int) -> LibraryCost:
    """The cost of `asarray`, whose host copies the bytes once before the link does."""
    if routine := _routines(profile).get("upload"):
        return LibraryCost("copy", _along(routine.seconds, nbytes))
    staging = profile.host.copy_issue_seconds + nbytes / profile.link.pageable_h2d_rate
    return LibraryCost("copy", staging, caveat=_UNCALIBRATED)


def download(profile: Profile, nbytes: int) -> LibraryCost:
    """The cost of `get`, with the first touch of the new array's pages."""
    if routine := _routines(profile).get("download"):
        return LibraryCost("copy", seconds=_along(routine.seconds, nbytes))
    return LibraryCost("copy", caveat=_UNCALIBRATED)


def malloc_seconds(profile: Profile, nbytes: int) -> float | None:
    """The host's time in `cudaMalloc` and `cudaFree` together, if it was measured."""
    routine = _routines(profile).get("malloc")
    return interpolate(routine.seconds, nbytes) if routine else None


def _routines(profile: Profile) -> dict[str, Routine]:
    return {routine.name: routine for routine in profile.routines}


def _along(curve: Curve, size: float) -> float:
    """Beyond the last point, the line from the first through the last goes on."""
    (first_size, first), (last_size, last) = curve[0], curve[-1]
    if size <= last_size:
        return interpolate(curve, size)
    return last + max(last - first, 0) * (size - last_size) / max(last_size - first_size, 1)


def _work(call: Call) -> KernelWork:
    """One kernel's share of the bytes and the arithmetic, with a thread for each item."""
    count, arrays = call.kind.kernels, call.reads + call.writes
    nbytes = routines.bytes_moved(call) / count
    fused = call.details.get("flops", 0) / 2 / WARP_THREADS / count
    double = arrays[-1].dtype.char in "dD"
    return KernelWork(
        -(-max(array.size for array in arrays) // _BLOCK_THREADS),
        _BLOCK_THREADS,
        memory_bytes=nbytes,
        global_requests=sum(array.size for array in arrays) / WARP_THREADS / count,
        global_sectors=nbytes / SECTOR_BYTES,
        float32_ops=0 if double else fused,
        float64_ops=fused if double else 0,
    )
