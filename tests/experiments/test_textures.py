import json
from pathlib import Path

import numpy as np
import pytest

import gpulab
from gpulab import GpuLabError
from gpulab.experiments import texture_fetch

# What `tex2D` returned on the GPU that the file names. Many points lie where rounding decides.
HARDWARE = json.loads(Path(__file__).with_name("texture_fetches.json").read_text())
MODES = [(case, mode) for case in HARDWARE["cases"] for mode in case["values"]]
each_mode = pytest.mark.parametrize(
    ("case", "mode"), MODES, ids=[f"{mode} normalized={case['normalized']}" for case, mode in MODES]
)


def fetch(image, x, y, case, mode):
    filtering, address = mode.split()
    settings = {"filtering": filtering, "address": address, "normalized": case["normalized"]}
    return texture_fetch(image, x, y, **settings)["value"]


@each_mode
def test_fetches_equal_those_recorded_on_hardware(device, case, mode):
    values = fetch(HARDWARE["image"], case["x"], case["y"], case, mode)
    np.testing.assert_allclose(values, case["values"][mode], rtol=0, atol=2e-7)


@each_mode
@pytest.mark.parametrize("shape", [(1, 1), (3, 200), (301, 1001)])
def test_the_emulation_equals_this_gpu(gpu, shape, case, mode):
    random = np.random.default_rng(7)
    image, points = random.random(shape), random.uniform(-2, 3, (2, 5000))
    x, y = points if case["normalized"] else points * [[shape[1]], [shape[0]]]
    measured = fetch(image, x, y, case, mode)
    with gpulab.use("virtual"):
        emulated = fetch(image, x, y, case, mode)
    np.testing.assert_allclose(emulated, measured, rtol=0, atol=2e-7)


def test_a_row_of_pixels_needs_no_y(device):
    assert texture_fetch([0, 10, 20], x=[0.5, 1.0, 1.25, 9])["value"] == [0, 5, 7.5, 20]


def test_the_emulation_says_what_it_is(virtual):
    table = texture_fetch([1, 2], 1)
    assert table.basis == "predicted"
    assert "emulation" in str(table)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"address": "wrap"}, "normalized=True"),
        ({"address": "repeat"}, "'clamp', 'border'"),
        ({"filtering": "cubic"}, "'linear', 'point'"),
        ({"image": []}, "shape"),
        ({"image": np.ones((2, 2, 2))}, "shape"),
        ({"image": "picture.png"}, "numbers"),
        ({"image": [1, np.nan]}, "finite"),
        ({"x": [1, 2], "y": [1, 2, 3]}, "alike"),
        ({"x": np.nan}, "within"),
        ({"x": []}, "at least one"),
    ],
)
def test_bad_input_is_refused(virtual, arguments, message):
    with pytest.raises(GpuLabError, match=message):
        texture_fetch(**{"image": [1, 2], "x": 1} | arguments)
