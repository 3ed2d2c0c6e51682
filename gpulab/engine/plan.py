"""How a job is cut into chunks, and the memory that takes."""

from dataclasses import dataclass

from gpulab.engine.job import EngineJob

ALIGNMENT = 256
"""Every buffer starts on a multiple of this, as if it had been allocated by itself."""

TUNED_MIN_BYTES = 256 << 20
"""Below this, loading the compiled loop costs more than any number of calls is likely to save."""

PIECE_BYTES = 512 << 10
QUEUED_BYTES = 32 << 20
"""Room beyond the slots being filled, so that the link has work while a reader is held up."""


@dataclass(frozen=True)
class Plan:
    """A job's chunks and buffers.

    Chunk `i` uses slot `i % depth` of the pinned ring and device buffers `i % buffers`.
    """

    items: int
    chunk_frames: int
    chunk_items: int
    """A whole chunk's own, without its halo. So is `chunk_bytes`."""
    chunk_bytes: int
    chunks: int
    streams: int
    readers: int
    writers: int
    block_size: int
    pieces: int
    """The reads that fill one chunk."""
    depth: int
    buffers: int
    """Sets of device buffers. Each stays with one stream, whose order is what protects it."""
    device_bytes: int
    pinned_bytes: int
    tuned: bool
    """For the compiled loop, whose threads need device buffers for every slot."""


def aligned(nbytes: int) -> int:
    return -(-nbytes // ALIGNMENT) * ALIGNMENT


def is_worth_tuning(job: EngineJob) -> bool:
    return job.stored_bytes(job.items) >= TUNED_MIN_BYTES


def _tuned_ring(chunk_bytes: int, streams: int, readers: int) -> tuple[int, int]:
    """The pieces in a chunk, and the slots in the ring.

    A large chunk suits the link, and is shared among readers. A small one suits the host: each
    reader has slots of its own, which stay in its core's cache.
    """
    if chunk_bytes <= 2 * PIECE_BYTES:
        return 1, readers * max(-(-streams // readers), 2)
    pieces = -(-chunk_bytes // PIECE_BYTES)
    return pieces, max(-(-readers // pieces) + max(QUEUED_BYTES // chunk_bytes, 2), streams)


def _chunk_frames(job: EngineJob, chunk_bytes: int) -> int:
    """The same for a part as for the whole job, since cuFFT may round another batch differently."""
    recipe = job.recipe
    frames = min(chunk_bytes // (recipe.frame * job.item_bytes), recipe.frames)
    return max(min(frames, recipe.max_chunk_frames or frames), 1)


def lay_out(
    job: EngineJob,
    chunk_bytes: int,
    streams: int,
    readers: int,
    writers: int,
    block_size: int,
    tune: bool,
) -> Plan:
    """The plan for these settings. A chunk holds whole frames, and at least one."""
    chunk_frames = _chunk_frames(job, chunk_bytes)
    chunk_items, chunks = chunk_frames * job.recipe.frame, -(-len(job.frames) // chunk_frames)
    pieces, depth = _tuned_ring(chunk_items * job.item_bytes, streams, readers)
    # The compiled loop learns its steps from whole chunks in the ring's first two turns.
    tuned = tune and is_worth_tuning(job) and chunks >= depth + 2
    if not tuned:
        streams, readers = (max(min(wanted, chunks), 1) for wanted in (streams, readers))
        pieces, depth = 1, max(min(max(readers, writers) + streams, chunks), 1)
    buffers = depth if tuned else streams
    device = [aligned(size) for size in job.device_buffers(chunk_items)]
    summary = buffers * device[-1] if job.destination == "summary" else 0
    return Plan(
        items=job.items,
        chunk_frames=chunk_frames,
        chunk_items=chunk_items,
        chunk_bytes=chunk_items * job.item_bytes,
        chunks=chunks,
        streams=streams,
        readers=readers,
        writers=writers,
        block_size=block_size,
        pieces=pieces,
        depth=depth,
        buffers=buffers,
        device_bytes=buffers * sum(device) + aligned(job.table_bytes) + job.resident_bytes,
        pinned_bytes=depth * sum(map(aligned, job.host_buffers(chunk_items))) + summary,
        tuned=tuned,
    )
