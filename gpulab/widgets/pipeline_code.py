"""The program behind a setting of the pipeline explorer, as a learner would write it."""

from gpulab.experiments.pipeline import PipelineSettings
from gpulab.units import GiB, format_size

_SET_UP = """\
import numpy as np
import gpulab
from gpulab import cuda

ITEMS = {items:_}  # {file_size} of float32
CHUNK = {chunk_items:_}  # {chunk_size}
STREAMS, BLOCK, ROUNDS = {streams}, {block_size}, {rounds}


@cuda.jit
def busy(x, rounds):
    i = cuda.grid(1)
    if i < x.size:
        value, done = x[i], 0
        while done < rounds:  # Numba compiles this to a tighter loop than `for`
            value = value * np.float32(0.999) + np.float32(0.001)
            done += 1
        x[i] = value


def run(data):
    streams = [cuda.stream() for _ in range(STREAMS)]
    buffers = [cuda.device_array(CHUNK, np.float32) for _ in streams]
    chunks = []
    for k, start in enumerate(range(0, ITEMS, CHUNK)):
        part = data[start : start + CHUNK]
        chunks.append((part, buffers[k % STREAMS][: part.size], streams[k % STREAMS]))
"""

_LOOPS = {
    "depth": """\
    for part, buffer, stream in chunks:
        buffer.copy_to_device(part, stream=stream)
        busy[-(-part.size // BLOCK), BLOCK, stream](buffer, ROUNDS)
        buffer.copy_to_host(part, stream=stream)
""",
    "breadth": """\
    for first in range(0, len(chunks), STREAMS):
        batch = chunks[first : first + STREAMS]
        for part, buffer, stream in batch:
            buffer.copy_to_device(part, stream=stream)
        for part, buffer, stream in batch:
            busy[-(-part.size // BLOCK), BLOCK, stream](buffer, ROUNDS)
        for part, buffer, stream in batch:
            buffer.copy_to_host(part, stream=stream)
""",
}

_RUN = """\
    cuda.synchronize()


"""

_DRY = """\
# A dry run predicts the times and moves no data. Without it, the run is real.
with gpulab.trace(dry_run=True) as timeline:
    run({allocate}(ITEMS, np.float32))
timeline
"""

_REAL = """\
data = {allocate}(ITEMS, np.float32)
data[:] = 0
busy[1, 1](cuda.to_device(data[:1]), 0)  # compiles the kernel
with gpulab.trace() as timeline:
    run(data)
timeline
"""


def pipeline_code(settings: PipelineSettings, *, dry_run: bool) -> str:
    """A whole notebook cell that traces `settings`."""
    chunk_bytes = settings.bytes_of(0)
    template = _SET_UP + _LOOPS[settings.issue_order] + _RUN + (_DRY if dry_run else _REAL)
    if settings.chunks > 10_000:
        template = "# Python issues every chunk, even in a dry run: this will be slow.\n" + template
    if settings.file_bytes > 4 * GiB and not settings.pinned:
        template = "# NumPy may refuse an array that is larger than your memory.\n" + template
    return template.format(
        items=settings.file_bytes // 4,
        file_size=format_size(settings.file_bytes),
        chunk_items=chunk_bytes // 4,
        chunk_size=format_size(chunk_bytes),
        streams=min(settings.streams, settings.chunks),
        block_size=settings.block_size,
        rounds=settings.kernel_rounds,
        allocate="cuda.pinned_array" if settings.pinned else "np.empty",
    )
