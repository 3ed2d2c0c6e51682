"""What the time model makes of C kernels, which must not hang on the compiler."""

import numpy as np
import pytest

from gpulab.profiles import find_profile
from gpulab.schedule.kernel_model import estimate
from gpulab.unbacked import UnbackedArray

H200 = find_profile("h200")
CODE = """
template <int POINTS>
__device__ void nearest(const float* table, float* x, int size) {
  float* mine = x + blockIdx.x * 256 * POINTS + threadIdx.x;
  float position[POINTS], best[POINTS];
  for (int p = 0; p < POINTS; p++) position[p] = mine[256 * p], best[p] = 1e30f;
  for (int k = 0; k < size; k++)
    for (int p = 0; p < POINTS; p++) best[p] = fminf(best[p], fabsf(table[k] - position[p]));
  for (int p = 0; p < POINTS; p++) mine[256 * p] = best[p];
}
__global__ void one(const float* table, float* x, int size) { nearest<1>(table, x, size); }
__global__ void four(const float* table, float* x, int size) { nearest<4>(table, x, size); }
__global__ void many(const float* table, float* x, int size) { nearest<32>(table, x, size); }

__constant__ float piece[16384];
__global__ void sweep(float* x, int size) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float position = x[i], best = 1e30f;
  for (int k = 0; k < size; k++) best = fminf(best, fabsf(piece[k] - position));
  x[i] = best;
}
__global__ void counts(int* x) {
  __shared__ int bins[32];
  atomicAdd(bins + x[threadIdx.x], 1);
  atomicAdd(bins + x[threadIdx.x], 2);
  __syncthreads();
  x[threadIdx.x] = bins[threadIdx.x];
}
"""
ITEMS = UnbackedArray((2**18,), np.float32)


def test_loops_are_unrolled_far_enough_for_reuse_in_registers_to_pay(kernels, run):
    table = UnbackedArray((2**19,), np.float32)
    one, four, many = (
        run(kernels(CODE)[name], 1024 // points, 256, table, ITEMS, table.size, dry_run=True).work
        for name, points in (("one", 1), ("four", 4), ("many", 32))
    )
    assert estimate(one, H200).seconds > 1.2 * estimate(four, H200).seconds
    assert many.local_bytes == 0


@pytest.mark.parametrize(("size", "guesses"), [(256, False), (512, True), (16384, True)])
def test_a_sweep_that_fills_the_constant_cache_is_a_guess(kernels, run, size, guesses):
    """An H200 took 139 µs for 512 items and 5,914 µs for 16,384: 6 and 9 times the prediction."""
    work = run(kernels(CODE)["sweep"], 1024, 256, ITEMS, size, dry_run=True).work
    assert ("constant cache" in str(estimate(work, H200).guesses)) == guesses


def test_only_lanes_that_add_1_to_a_shared_word_are_counted_at_once(kernels, run):
    work = run(kernels(CODE)["counts"], 1, 32, np.zeros(32, np.int32), dry_run=True).work
    assert work.shared_integer_atomics == 1 + 32
