"""Running totals along the rows of an image, and sorting many short lists."""

import numpy as np
from numba import float32

from benchmarks.classroom_kernels.case import Case, Job, per_item
from gpulab import cuda

WARP = 32
ALL_LANES = 0xFFFFFFFF
LENGTH = 50


@cuda.jit
def running_thread_a_row(image, out):
    row = cuda.grid(1)
    if row < image.shape[0]:
        total = 0
        for column in range(image.shape[1]):
            total += image[row, column]
            out[row, column] = total


@cuda.jit
def running_warp_a_row(image, out):
    """A warp scans 32 pixels with shuffles, and carries their total to the next 32."""
    row, lane = cuda.grid(1) // WARP, cuda.threadIdx.x % WARP
    if row >= image.shape[0]:
        return
    carry = 0
    for start in range(0, image.shape[1], WARP):
        column = start + lane
        total = 0
        if column < image.shape[1]:
            total += image[row, column]
        offset = 1
        while offset < WARP:
            earlier = cuda.shfl_up_sync(ALL_LANES, total, offset)
            if lane >= offset:
                total += earlier
            offset *= 2
        if column < image.shape[1]:
            out[row, column] = carry + total
        carry += cuda.shfl_sync(ALL_LANES, total, WARP - 1)


@cuda.jit
def lists_selection_sort(lists, out):
    """A thread sorts its own list, in global memory."""
    row = cuda.grid(1)
    if row >= lists.shape[0]:
        return
    length = lists.shape[1]
    for i in range(length):
        out[row, i] = lists[row, i]
    for i in range(length - 1):
        smallest = i
        for j in range(i + 1, length):
            if out[row, j] < out[row, smallest]:
                smallest = j
        out[row, i], out[row, smallest] = out[row, smallest], out[row, i]


@cuda.jit
def lists_rank_sort(lists, out):
    """A block takes a list. Each thread counts the items that belong before its own."""
    items = cuda.shared.array(LENGTH, float32)
    row, i = cuda.blockIdx.x, cuda.threadIdx.x
    mine = lists[row, i]
    items[i] = mine
    cuda.syncthreads()
    rank = 0
    for j in range(LENGTH):
        if items[j] < mine or (items[j] == mine and j < i):
            rank += 1
    out[row, rank] = mine


def grey_image(rng: np.random.Generator, height: int) -> tuple:
    shape = (height, height * 4 // 3)
    return rng.integers(0, 256, shape, np.uint8), np.zeros(shape, np.int32)


def short_lists(rng: np.random.Generator, count: int) -> tuple:
    return rng.random((count, LENGTH), np.float32), np.zeros((count, LENGTH), np.float32)


RUNNING = Job(
    "running",
    grey_image,
    lambda image, _: image.cumsum(1, np.int32),
    size=2448,
    small_size=53,
)
LISTS = Job("lists", short_lists, lambda lists, _: np.sort(lists), size=100_000, small_size=20)
CASES = [
    Case("running_thread_a_row", RUNNING, running_thread_a_row, per_item(64)),
    Case(
        "running_warp_a_row",
        RUNNING,
        running_warp_a_row,
        lambda height: per_item(128)(height * WARP),
    ),
    Case("lists_selection_sort", LISTS, lists_selection_sort, per_item(256)),
    Case("lists_rank_sort", LISTS, lists_rank_sort, lambda count: (count, LENGTH)),
]
