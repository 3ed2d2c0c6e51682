"""Why a control of the pipeline explorer can leave its timeline as it was."""

from gpulab.experiments.pipeline import PipelineSettings
from gpulab.schedule.costs import WARP_THREADS

_ALWAYS = {
    "chunk_size": "A chunk cannot be larger than the file.",
    "memory_budget": "It only refuses settings that need more.",
    "link": "The copies are too small, or too slow on the host's side, to feel the link.",
    "copy_engines": "No upload and download are ready at the same time in this run.",
    "kernel_work": "The kernels are too short a part of this run for it to show.",
}


def why_no_change(name: str, settings: PipelineSettings) -> str:
    """The reason, for the control `name` at `settings`."""
    if name == "block_size":
        return _block_size(settings)
    if name == "streams":
        if settings.chunks <= settings.streams:
            return "Every chunk has a stream already, so further streams get no work."
        if not settings.pinned:
            return "The host stands still during each pageable copy, whatever its stream."
        return "Streams only fill gaps, and these are not what holds the run back."
    if name == "issue_order":
        if min(settings.streams, settings.chunks) == 1:
            return "With one stream or one chunk, the two orders are the same."
        return "The GPU takes work from whichever stream is ready."
    return _ALWAYS.get(name, "")


def _block_size(settings: PipelineSettings) -> str:
    if not settings.kernel_rounds or settings.block_size < WARP_THREADS:
        return _ALWAYS["kernel_work"]
    return (
        "This kernel's time is set by its arithmetic, which any block of whole warps keeps busy. "
        f"Go below {WARP_THREADS} threads to leave part of each warp idle."
    )
