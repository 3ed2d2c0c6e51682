import asyncio
import gc

import pytest

import gpulab
from gpulab import GpuLabError
from gpulab.charts import bar_chart
from gpulab.devices.current import current
from gpulab.units import MiB, format_size
from gpulab.widgets.controls import Control, doublings
from gpulab.widgets.explorer import Explorer, View


class Toy(Explorer):
    """Draws in two steps, and notes them. 7 is impossible, and 8 is a bug."""

    def __init__(self, **values):
        self.drawn = []
        size = Control("size", "Size", doublings(MiB, 4 * MiB), MiB, format_size)
        super().__init__([Control("n", "N", range(9), 0), size], **values)
        self.drawn.clear()

    def draw(self, **values):
        n = values["n"]
        if n == 7:
            raise GpuLabError("Seven is <too> many. Use six.")
        self.device, self.collecting = current(), gc.isenabled()
        for step in ("quick", "slow"):
            self.drawn.append((step, n))
            yield View([bar_chart(f"{step} {n}", "basis", {"n": 1 / (8 - n)}, unit="s")])


pytestmark = pytest.mark.usefixtures("virtual")


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0)


def test_a_drag_draws_only_where_it_ends():
    async def drag(toy):
        for n in range(1, 6):
            toy.controls["n"].value = n
        await until(lambda: ("slow", 5) in toy.drawn)

    asyncio.run(drag(toy := Toy()))
    assert toy.drawn == [("quick", 5), ("slow", 5)]


def test_a_move_drops_the_unfinished_drawing():
    async def move_twice(toy):
        toy.controls["n"].value = 1
        await until(lambda: toy.drawn)
        toy.controls["n"].value = 2
        await until(lambda: ("slow", 2) in toy.drawn)

    asyncio.run(move_twice(toy := Toy()))
    assert toy.drawn == [("quick", 1), ("quick", 2), ("slow", 2)]


def test_setting_several_controls_draws_once():
    toy = Toy()
    toy.set(n=3, size="2 MiB")
    assert toy.values == {"n": 3, "size": 2 * MiB}
    assert toy.drawn == [("quick", 3), ("slow", 3)]


def test_an_impossible_setting_shows_a_sentence_until_it_is_left():
    toy = Toy(n=7)
    assert toy.view == View(problem="Seven is <too> many. Use six.")
    assert "Seven is &lt;too&gt; many." in toy._words.value
    toy.controls["n"].value = 6
    assert (toy.view.charts[0].title, toy._words.value) == ("slow 6", "")


def test_a_bug_is_raised_and_leaves_no_stale_chart():
    toy = Toy()
    with pytest.raises(ZeroDivisionError):
        toy.set(n=8)
    assert not toy.view.charts
    assert "ZeroDivisionError" in toy.view.problem


@pytest.mark.parametrize("collecting", [True, False])
def test_the_collector_rests_during_a_drawing_and_is_left_as_it_was(collecting):
    toy = Toy()
    (gc.enable if collecting else gc.disable)()
    try:
        with pytest.raises(ZeroDivisionError):
            toy.set(n=8)
        assert (toy.collecting, gc.isenabled()) == (False, collecting)
    finally:
        gc.enable()


@pytest.mark.parametrize(
    ("values", "cure"),
    [
        ({"m": 1}, "Use n, size"),
        ({"show": ["m"]}, "Use n, size"),
        ({"n": 9}, "one of: 0, 1"),
        ({"size": "3MiB"}, "1 MiB, 2 MiB, 4 MiB"),
        ({"size": "big"}, "not a size"),
    ],
)
def test_a_bad_keyword_is_refused_with_the_choices(values, cure):
    with pytest.raises(GpuLabError, match=cure):
        Toy(**values)


def test_the_still_picture_has_the_shown_controls_and_the_chart():
    shown = Toy(show=["size"], n=2)._repr_mimebundle_()
    assert "Size: 1 MiB" in shown["image/svg+xml"]
    assert "N: 2" not in shown["image/svg+xml"]
    assert "slow 2" in shown["image/svg+xml"]
    assert shown["text/plain"] == Toy()._repr_mimebundle_()["text/plain"]


def test_an_explorer_stays_on_the_device_it_was_made_on(virtual):
    from gpulab.devices.virtual import virtual_device

    with gpulab.use(virtual_device(virtual.profile.what_if(link_rate=1e9))) as slow:
        toy = Toy()
    toy.controls["n"].value = 1
    assert toy.device is slow
