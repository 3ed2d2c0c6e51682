"""What the texture unit returns for a 2D float32 texture, worked out in NumPy."""

import numpy as np

# The unit works in fixed point. NVIDIA documents the weights' 8 bits; the rest fits the hardware.
_WEIGHT_STEPS = 1 << 8
_UNIT_STEPS = 1 << 21  # of a normalized coordinate, rounded down


def emulate_fetch(
    image: np.ndarray, x: np.ndarray, y: np.ndarray, filtering: str, address: str, normalized: bool
) -> np.ndarray:
    """`tex2D<float>` at each (x, y)."""
    height, width = image.shape
    x, y = x.astype(float), y.astype(float)
    if normalized:
        x, y = (np.floor(u * _UNIT_STEPS) / _UNIT_STEPS * n for u, n in [(x, width), (y, height)])

    def pixel(row: np.ndarray, column: np.ndarray) -> np.ndarray:
        value = image[_addressed(row, height, address), _addressed(column, width, address)]
        inside = (row >= 0) & (row < height) & (column >= 0) & (column < width)
        return np.where(inside, value, 0) if address == "border" else value

    if filtering == "point":
        return pixel(np.floor(y).astype(int), np.floor(x).astype(int))
    (left, across), (top, down) = _split(x), _split(y)
    both = np.floor(across * down * _WEIGHT_STEPS + 0.5) / _WEIGHT_STEPS
    blend = (
        (1 - across - down + both) * pixel(top, left)
        + (across - both) * pixel(top, left + 1)
        + (down - both) * pixel(top + 1, left)
        + both * pixel(top + 1, left + 1)
    )
    return blend.astype(np.float32)


def _split(coordinate: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pixel whose centre is at or before `coordinate`, and the weight of the next one."""
    steps = np.floor((coordinate - 0.5) * _WEIGHT_STEPS + 0.5).astype(int)
    return steps // _WEIGHT_STEPS, steps % _WEIGHT_STEPS / _WEIGHT_STEPS


def _addressed(index: np.ndarray, size: int, address: str) -> np.ndarray:
    if address == "wrap":
        return index % size
    if address == "mirror":
        return np.minimum(index % (2 * size), (-1 - index) % (2 * size))
    return index.clip(0, size - 1)
