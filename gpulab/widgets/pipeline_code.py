"""The program behind a setting of the pipeline explorer."""

from gpulab.experiments.numba_pipeline import LOOPS, busy
from gpulab.experiments.pipeline import PipelineSettings
from gpulab.units import format_size
from gpulab.widgets.cells import cell, source_of

_SETTINGS = """\
ITEMS = {items:_}  # {file_size} of float32
CHUNK = {chunk_items:_}  # {chunk_size}
BLOCK, ROUNDS = {block_size}, {rounds}
"""

_DRY = """\
# A dry run predicts the times. It moves no data, and its arrays take no memory.
with {switch}gpulab.trace(dry_run=True) as timeline:
    data = {allocate}(ITEMS, np.float32)
    {loop}(data, CHUNK, {streams}, BLOCK, ROUNDS)
"""

_REAL = """\
data = {allocate}(ITEMS, np.float32)
data[:] = 0
busy[1, 1](cuda.to_device(data[:1]), 0)  # compiles the kernel
with gpulab.trace() as timeline:
    {loop}(data, CHUNK, {streams}, BLOCK, ROUNDS)
"""

_WHAT_IF = """\
with gpulab.trace(dry_run=True) as empty:  # a trace knows the profile of your device
    pass
what_if = empty.profile.what_if({changes})

"""


def pipeline_code(settings: PipelineSettings, *, dry_run: bool, **what_if: float) -> str:
    """A whole notebook cell that traces `settings`. A what-if needs a dry run."""
    chunk_bytes, loop = settings.bytes_of(0), LOOPS[settings.issue_order]
    streams = f"[cuda.stream() for _ in range({min(settings.streams, settings.chunks)})]"
    template = _SETTINGS + "\n" + _WHAT_IF * bool(what_if) + (_DRY if dry_run else _REAL)
    run = template.format(
        changes=", ".join(f"{name}={value:g}" for name, value in what_if.items()),
        switch="gpulab.use(what_if), " * bool(what_if),
        items=settings.file_bytes // 4,
        file_size=format_size(settings.file_bytes),
        chunk_items=chunk_bytes // 4,
        chunk_size=format_size(chunk_bytes),
        streams="[0]" if settings.calls == "blocking" else streams,
        block_size=settings.block_size,
        rounds=settings.kernel_rounds,
        allocate="cuda.pinned_array" if settings.pinned else "gpulab.pageable_array",
        loop=loop.__name__,
    )
    return cell(source_of(busy), source_of(loop), run + "\nprint(timeline.explain())\ntimeline")
