"""The virtual GPU's guess at each kernel's registers, beside the real compiler's count.

    python -m benchmarks.kernel_registers

It needs no GPU: see `sass.py` for what it does need. Few classroom kernels hold many values, so
some that do are added.
"""

import statistics
from collections.abc import Iterator

import numba
import numpy as np

from benchmarks.classroom_kernels import cases
from benchmarks.sass import compile_sass
from gpulab import cuda, simt
from gpulab.profiles import find_profile
from gpulab.schedule.occupancy import occupancy
from gpulab.schedule.work import KernelWork
from gpulab.simt.numba.frontend import program_for
from tests.kernels.compilers import _numba_kernels


def register_tile(side: int, kind: type, **options: object) -> simt.Kernel:
    """A matmul in which each thread keeps a square of sums."""

    @cuda.jit(**options)
    def matmul(a, b, c):
        column, row = cuda.grid(2)
        sums = cuda.local.array((side, side), kind)
        for i in range(side):
            for j in range(side):
                sums[i, j] = 0
        for k in range(a.shape[1]):
            for i in range(side):
                for j in range(side):
                    sums[i, j] += a[row * side + i, k] * b[k, column * side + j]
        for i in range(side):
            for j in range(side):
                c[row * side + i, column * side + j] = sums[i, j]

    return matmul


def kernels() -> Iterator[tuple[str, simt.Kernel, tuple]]:
    for side in (2, 4, 6, 8):
        for kind in (np.float32, np.float64):
            arguments = (np.zeros((8, 8), kind),) * 3
            yield f"{side} x {side} sums of {kind.__name__}", register_tile(side, kind), arguments
    bounded = register_tile(8, np.float64, launch_bounds=(256, 4))
    yield "the same, launch_bounds=(256, 4)", bounded, arguments
    for case in {case.kernel: case for case in cases("open") + cases("held_out")}.values():
        yield case.name, case.kernel, case.job.arguments(case.job.small_size)


def main() -> None:
    gpu, rows = find_profile("h100").gpu, []
    print(f"{'kernel':<36}{'guessed':>8}{'compiled':>9}   blocks of 256 on a multiprocessor")
    for name, kernel, arguments in kernels():
        function = _numba_kernels().dispatcher_for(kernel).py_func
        signature = tuple(map(numba.typeof, arguments))
        real = compile_sass(function, signature, **kernel.options).registers
        guess = program_for(kernel, arguments).registers
        held = [occupancy(KernelWork(1, 256, registers=n), gpu).blocks for n in (guess, real)]
        rows.append((max(guess / real, real / guess), held[0] == held[1], max(held) / min(held)))
        print(f"{name:<36}{guess:8}{real:9}   {held[0]}, {held[1]}", flush=True)
    factors, same, blocks = zip(*rows, strict=True)
    print(f"Registers: median factor {statistics.median(factors):.2f}, worst {max(factors):.2f}")
    print(f"Blocks: the same for {sum(same)} of {len(rows)}, worst factor {max(blocks):.2f}")


if __name__ == "__main__":
    main()
