import base64
import re
from xml.etree import ElementTree

import numpy as np
import pytest

import gpulab
from gpulab import cuda, simt
from gpulab.errors import GpuLabError
from gpulab.widgets import KernelStepper
from tests.simt.snippets import kernel
from tests.simt.test_stepping import assembly

SUM = """
    part = cuda.shared.array(64, np.float32)
    t, i = cuda.threadIdx.x, cuda.grid(1)
    part[t] = x[i]
    half = 32
    while half > 0:
        cuda.syncthreads()
        if t < half:
            part[t] += part[t + half]
        half //= 2
    if t == 0:
        cuda.atomic.add(out, 0, part[0])
"""


def summing(items=256):
    return KernelStepper(
        kernel(SUM, "x, out"), 4, 64, np.arange(items, dtype=np.float32), np.zeros(1)
    )


def html(stepper):
    return "".join(getattr(part, "value", "") for part in stepper.children[1:])


def rows(stepper):
    """The cells of the table of lanes."""
    found = re.findall(r'<tr class="is-\w+">(.*?)</tr>', html(stepper))
    return [re.findall(r"<td[^>]*>(.*?)</td>", row) for row in found]


def press(stepper, label, times=1):
    for _ in range(times):
        stepper.buttons[label].click()


def test_the_buttons_replay_lanes_variables_addresses_and_shared_memory(monkeypatch):
    stepper = summing()
    stepper.set(block=1)
    monkeypatch.setattr("gpulab.simt.runtime.replay.Launcher", None)
    press(stepper, "Next barrier", 2)
    press(stepper, "Forward", 3)
    press(stepper, "Back")
    assert stepper.step.line.text == "part[t] += part[t + half]"
    assert "on 16 of 32 lanes" in html(stepper)
    assert ">half = 16<" in html(stepper)
    loads = ["[3]", "12", "166.", "[19]", "76", "198."]
    assert rows(stepper)[3] == ["3", "3", "3", "67", *loads, "[3]", "12", "364."]
    assert rows(stepper)[16] == ["16", "16", "16", "80", "", "", ""]
    assert 'class="ours touched" title="part[3] = 364.0, written by thread 3"' in html(stepper)
    assert 'class="theirs" title="part[40] = 104.0, written by thread 40"' in html(stepper)


def test_the_ends_hold():
    stepper = summing()
    press(stepper, "Back")
    assert stepper.values["step"] == 1
    press(stepper, "Next barrier", 7)
    assert "meets no barrier after step" in stepper._note.value
    press(stepper, "Forward", 9)
    assert "It ends here." in html(stepper)
    last = stepper.values["step"]
    stepper.controls["warp"].slider.value = 1
    assert stepper.values["step"] == stepper.controls["step"].slider.max < last
    with pytest.raises(GpuLabError, match="no fault and no race"):
        stepper.to_fault()


def test_the_learners_arrays_are_neither_changed_nor_followed(capsys):
    x, on_device = np.ones(64), cuda.to_device(np.ones(64))
    capsys.readouterr()
    both = kernel("i = cuda.grid(1)\nx[i] += y[i]\ny[i] = 5\nprint(i)", "x, y")
    stepper = KernelStepper(both, 1, 64, x, on_device)
    assert (x == 1).all()
    assert (on_device.copy_to_host() == 1).all()
    x[:] = 9
    stepper.set(warp=1, step=2)
    assert stepper.step.accesses[-1].values[0] == 2
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize("typed", ["5", " 5 ", "(2, 1)", "2,1", "2 1", "[2, 1, 0]"])
def test_a_block_is_typed_as_a_number_or_an_index(typed):
    stepper = KernelStepper(kernel("b = cuda.blockIdx.y"), (3, 2), (6, 6), np.zeros(1))
    stepper.controls["block"].box.value = typed
    stepper.controls["warp"].box.value = "1"
    assert stepper.values == {"block": 5, "warp": 1, "step": 1}
    assert stepper.controls["block"].box.value == "(2, 1)"
    assert [row[1] for row in rows(stepper)] == ["(2, 5)", "(3, 5)", "(4, 5)", "(5, 5)"]


@pytest.mark.parametrize("name", ["block", "warp", "step"])
@pytest.mark.parametrize("typed", ["99", "-1", "1.5", "", "(0, 1)", "<b>", "9" * 5000], ids=len)
def test_what_cannot_be_chosen_is_answered_and_moves_nothing(name, typed):
    stepper = KernelStepper(kernel("t = 1"), 2, 64, np.zeros(1))
    before = stepper.values
    stepper.controls[name].box.value = typed
    assert f"There is no {name}" in stepper._note.value
    assert "<b>" not in stepper._note.value
    assert (stepper.values, stepper.controls[name].box.value) == (before, str(before[name]))


def test_a_fault_is_shown_and_the_jump_chooses_its_block_and_warp():
    stepper = summing(items=250)
    assert isinstance(stepper.error, simt.OutOfBoundsError)
    assert "thread 58 of block 3 uses index 250" in html(stepper)
    press(stepper, "To the fault")
    assert stepper.values == {"block": 3, "warp": 1, "step": 3}
    assert "Lane 26 is at fault." in html(stepper)
    assert rows(stepper)[26] == ["26", "58", "58", "250"]


def test_a_race_between_blocks_leads_to_both_threads():
    racing = kernel("i = cuda.grid(1)\nif i == 40:\n x[0] = 1\nif i == 130:\n x[0] = 2")
    stepper = KernelStepper(racing, 3, 64, np.zeros(1))
    press(stepper, "To the race")
    assert stepper.values == {"block": 2, "warp": 0, "step": 4}
    press(stepper, "To the earlier access")
    assert stepper.values == {"block": 0, "warp": 1, "step": 3}
    assert "Lane 8 makes the earlier access" in html(stepper)


def test_a_launch_beyond_the_budget_opens_on_the_blocks_that_ran():
    with gpulab.work_budget(1e6):
        stepper = KernelStepper(kernel("t = cuda.grid(1)"), 10**9, 1024, np.zeros(1))
    assert "work budget" in html(stepper)
    assert stepper.step.variables["t"][5] == 5
    stepper.controls["block"].box.value = "1,000"
    assert "The launch stopped before this block began." in html(stepper)
    assert "before this block began" in stepper._picture()["text/html"]


def test_the_cap_is_stated_when_it_is_reached():
    assert "are recorded" not in html(summing())
    stepper = KernelStepper(kernel("for k in range(2001):\n pass"), 1, 1, np.zeros(1))
    assert "first 2,000 steps are recorded" in html(stepper)


def test_a_long_kernel_and_a_large_array_are_shown_around_what_is_in_use():
    body = "s = cuda.shared.array(4096, np.int32)\n" + "a = 1\n" * 40 + "s[3000] = 7"
    stepper = KernelStepper(kernel(body), 1, 1, np.zeros(1))
    stepper.set(step=42)
    assert "s[3000] = 7, written by thread 0" in html(stepper)
    assert "items 2,992 to 3,519" in html(stepper)
    assert "def k" not in html(stepper)


def test_a_kernel_with_no_source_is_listed_from_its_bytecode():
    names = {"cuda": cuda}
    exec("def k(x):\n    if cuda.threadIdx.x < 3:\n        x[cuda.threadIdx.x] = 1", names)
    stepper = KernelStepper(cuda.jit(names["k"]), 1, 32, np.zeros(3))
    while not stepper.step.accesses:
        stepper.set(step=stepper.values["step"] + 1)
    [marked] = re.findall(
        r'"now"><b>(\d+)</b><span style="margin-left:[48]ch">(.*?)<', html(stepper)
    )
    assert marked == ("3", "x[cuda.threadIdx.x] = 1")


def test_the_picture_follows_the_step_and_text_stays_text():
    stepper = KernelStepper(kernel("t = 1\nx[9] = 1  # <img src=x> & co"), 1, 1, np.zeros(1))
    stepper.to_fault()
    assert "<img" not in html(stepper)
    assert html(stepper).count("&lt;img src=x&gt; &amp; co") == 2
    picture = base64.b64decode(re.search(r"base64,([^\"]+)", stepper._picture()["text/html"])[1])
    texts = list(ElementTree.fromstring(picture).itertext())
    assert [text for text in texts if text.startswith("▶") and "<img src=x> & co" in text]


def test_a_launch_that_cannot_start_raises():
    with pytest.raises(simt.CompileError):
        KernelStepper(kernel("x[0] = {}"), 1, 1, np.zeros(1))
    with pytest.raises(GpuLabError, match="not a kernel"):
        KernelStepper(print, 1, 1)


def test_another_front_ends_program_is_shown():
    stepper = KernelStepper(assembly(barrier=False), 1, 64)
    press(stepper, "To the earlier access")
    assert re.search(r'"now"><b>2</b><span[^>]*>st \[tile', html(stepper))
    assert rows(stepper)[31] == ["31", "63", "63", "[63]", "504", "63"]
