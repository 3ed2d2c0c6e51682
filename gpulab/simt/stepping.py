"""`replay_kernel`: runs a kernel on the CPU so that it can be stepped through."""

from gpulab.errors import without_our_frames
from gpulab.simt.frontends import program_for, shape_for, with_device_arrays
from gpulab.simt.inspection import copies, on_host
from gpulab.simt.runtime.arguments import map_arguments
from gpulab.simt.runtime.replay import Replay


@without_our_frames
def replay_kernel(
    kernel: object, grid: object, block: object, *args: object, shared_bytes: int = 0
) -> Replay:
    """The launch `kernel[grid, block](*args)`, on copies of its arrays as they are now.

    `kernel` may be any front end's `Program`. A launch that cannot start raises its error.
    """
    inputs = copies(map_arguments(with_device_arrays(kernel, args), lambda _, arg: on_host(arg)))
    shape = shape_for(kernel, grid, block, shared_bytes)
    return Replay(program_for(kernel, inputs), *shape, lambda: copies(inputs), shared_bytes)
