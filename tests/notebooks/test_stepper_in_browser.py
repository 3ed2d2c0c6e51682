"""The kernel stepper, in a real Chromium."""

from contextlib import closing

import pytest

from tests.notebooks.browser import Notebook, notebook_of, wait_until
from tests.notebooks.test_in_browser import OVERHANG

pytestmark = pytest.mark.browser

CODE = """import numpy as np
from gpulab import cuda

@cuda.jit
def reverse(x):
    staged, t = cuda.shared.array(64, np.float32), cuda.threadIdx.x
    staged[t] = x[cuda.grid(1)]  # <u>text</u>
    if cuda.blockIdx.x != 2:
        cuda.syncthreads()
    x[cuda.grid(1)] = staged[63 - t]

widgets.KernelStepper(reverse, 4, 64, np.arange(256, dtype=np.float32))"""
INK = "part => getComputedStyle(part).color.match(/\\d+/)[0]"


def test_a_learner_steps_types_and_jumps_to_a_race(browser, lab, folder):
    name = notebook_of(folder, "stepper.ipynb", CODE)
    with closing(Notebook(browser, lab, name, theme="dark")) as notebook:
        notebook.run_all()
        page, stepper = notebook.page, notebook.page.locator(".gpulab-frame")

        def press(label, status):
            stepper.get_by_role("button", name=label).click()
            stepper.locator(".status", has_text=status).wait_for()

        press("Forward", "Step 2 of")
        assert stepper.locator(".now").inner_text().endswith("# <u>text</u>")
        assert not stepper.locator("u").count()
        press("Next barrier", "This is a barrier.")
        stepper.get_by_placeholder("Step").fill("3")
        stepper.get_by_placeholder("Step").press("Enter")
        stepper.locator(".now", has_text="if cuda.blockIdx.x").wait_for()
        press("To the race", "later access")
        press("To the earlier access", "Lane 31 makes the earlier access")
        boxes = [stepper.get_by_placeholder(label) for label in ("Block", "Warp", "Step")]
        wait_until(lambda: [box.input_value() for box in boxes] == ["2", "1", "2"], "the boxes")
        page.locator(".gpulab-snapshot img[alt*='earlier access']").wait_for(state="attached")
        notebook.set_pane_width(560)
        wait_until(lambda: page.evaluate(OVERHANG) <= 1, "the stepper to fit the pane")
        assert stepper.locator(".gpulab-step").evaluate("e => e.scrollWidth <= e.clientWidth")
        assert int(stepper.locator(".now span").evaluate(INK)) > 200
        assert notebook.outside_requests == []
