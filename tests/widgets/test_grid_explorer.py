import itertools

import numpy as np
import pytest

from gpulab import KernelError, cuda
from gpulab.widgets import GridExplorer
from tests.widgets.driving import drive_to_both_ends

pytestmark = pytest.mark.usefixtures("virtual")


@cuda.jit
def mark(x, guarded):
    i = cuda.grid(1)
    if not guarded or i < x.size:
        x[i] = 1


def test_every_control_changes_the_chart():
    explorer = GridExplorer()
    views = drive_to_both_ends(explorer)
    for name in explorer.controls:
        assert views[name, "first"].charts != views[name, "last"].charts


@pytest.mark.parametrize(
    ("items", "rounding", "guard"),
    list(itertools.product((5, 48, 50), ("down", "up"), ("off", "on"))),
)
def test_it_shows_what_such_a_launch_does(items, rounding, guard):
    view = GridExplorer(items=items, block_size=16, rounding=rounding, guard=guard).view
    blocks, x = int((np.ceil if rounding == "up" else np.floor)(items / 16)), np.zeros(items)
    try:
        mark[blocks, 16](x, guard == "on")
    except KernelError:
        assert ("past the end" if blocks else "refuses") in view.problem
        return
    done = [int(box.label) for box in view.charts[0].boxes if "does its item" in box.hover]
    assert done == np.flatnonzero(x).tolist()
    assert bool(view.problem) == (not x.all())
