"""A step of heat flow in a cube, and the electric potential on a plane near some atoms."""

import math

import numpy as np
from numba import float32

from benchmarks.classroom_kernels.case import Case, Job, per_cell
from gpulab import cuda

RATE = 0.1
SPACING = 0.125
POINTS_A_THREAD = 4


@cuda.jit
def heat_thread_a_cell(old, new):
    """`old` has a border one cell thick, and `new` has none."""
    x, y, z = cuda.grid(3)
    if z < new.shape[0] and y < new.shape[1] and x < new.shape[2]:
        i, j, k = z + 1, y + 1, x + 1
        around = old[i - 1, j, k] + old[i + 1, j, k]
        around += old[i, j - 1, k] + old[i, j + 1, k]
        around += old[i, j, k - 1] + old[i, j, k + 1]
        new[z, y, x] = old[i, j, k] + RATE * (around - 6 * old[i, j, k])


@cuda.jit
def heat_marching(old, new):
    """A thread climbs a column, and keeps three of its cells in registers."""
    x, y = cuda.grid(2)
    if y >= new.shape[1] or x >= new.shape[2]:
        return
    j, k = y + 1, x + 1
    below, here = old[0, j, k], old[1, j, k]
    for i in range(1, new.shape[0] + 1):
        above = old[i + 1, j, k]
        around = below + above + old[i, j - 1, k] + old[i, j + 1, k]
        around += old[i, j, k - 1] + old[i, j, k + 1]
        new[i - 1, y, x] = here + float32(RATE) * (around - float32(6) * here)
        below, here = here, above


@cuda.jit
def potential_one_point(atoms, out):
    """A row of `atoms` is x, y, z and the charge."""
    column, row = cuda.grid(2)
    if row < out.shape[0] and column < out.shape[1]:
        total = 0.0
        for a in range(atoms.shape[0]):
            dx = column * SPACING - atoms[a, 0]
            dy = row * SPACING - atoms[a, 1]
            total += atoms[a, 3] / math.sqrt(dx**2 + dy**2 + atoms[a, 2] ** 2)
        out[row, column] = total


@cuda.jit
def potential_four_points(atoms, out):
    """Neighbours in a row share each atom's loads and two of its three squares."""
    totals = cuda.local.array(POINTS_A_THREAD, float32)
    group, row = cuda.grid(2)
    first = group * POINTS_A_THREAD
    if row >= out.shape[0] or first >= out.shape[1]:
        return
    for p in range(POINTS_A_THREAD):
        totals[p] = 0
    for a in range(atoms.shape[0]):
        x, z, charge = atoms[a, 0], atoms[a, 2], atoms[a, 3]
        dy = float32(row * SPACING) - atoms[a, 1]
        across = dy * dy + z * z
        for p in range(POINTS_A_THREAD):
            dx = float32((first + p) * SPACING) - x
            totals[p] += charge / math.sqrt(dx * dx + across)
    for p in range(POINTS_A_THREAD):
        if first + p < out.shape[1]:
            out[row, first + p] = totals[p]


def warm_cube(rng: np.random.Generator, side: int) -> tuple:
    return rng.random((side + 2,) * 3, np.float32), np.zeros((side,) * 3, np.float32)


def heated(old: np.ndarray, _: np.ndarray) -> np.ndarray:
    inner = slice(1, -1)
    around = np.zeros_like(old[inner, inner, inner])
    for shifted in (slice(None, -2), slice(2, None)):
        around += old[shifted, inner, inner]
        around += old[inner, shifted, inner]
        around += old[inner, inner, shifted]
    return RATE * around + (1 - 6 * RATE) * old[inner, inner, inner]


def molecule(rng: np.random.Generator, side: int) -> tuple:
    width = side * SPACING
    atoms = rng.uniform((0, 0, 1, -1), (width, width, 5, 1), (side, 4))
    return atoms.astype(np.float32), np.zeros((side, side), np.float32)


def potential(atoms: np.ndarray, out: np.ndarray) -> np.ndarray:
    rows, columns = np.indices(out.shape)[..., None] * SPACING
    x, y, z, charge = atoms.T
    return (charge / np.sqrt((columns - x) ** 2 + (rows - y) ** 2 + z**2)).sum(2)


HEAT = Job("heat", warm_cube, heated, size=180, small_size=11, tolerance=1e-5)
POTENTIAL = Job(
    "potential", molecule, potential, size=950, small_size=35, slow_reference=True, tolerance=1e-4
)
CASES = [
    Case(
        "heat_thread_a_cell",
        HEAT,
        heat_thread_a_cell,
        lambda side: ((-(-side // 8),) * 3, (8, 8, 8)),
    ),
    Case("heat_marching", HEAT, heat_marching, per_cell(32, 4)),
    Case("potential_one_point", POTENTIAL, potential_one_point, per_cell(16, 16)),
    Case(
        "potential_four_points",
        POTENTIAL,
        potential_four_points,
        lambda side: ((-(-side // (8 * POINTS_A_THREAD)), -(-side // 8)), (8, 8)),
    ),
]
