"""Controls under a learner's hands: moved, typed in and reset."""

import pytest

from gpulab import widgets
from gpulab.units import GiB, KiB, MiB
from gpulab.widgets.likeness import look_alike

pytestmark = pytest.mark.usefixtures("virtual")

AS_IN_THE_LESSONS = {
    "01": lambda: widgets.GridExplorer(),
    "02 one copy": lambda: widgets.HostMemoryExplorer(topic="one copy"),
    "02 many": lambda: widgets.HostMemoryExplorer(topic="many copies", memory="pinned"),
    "02 NumPy": lambda: widgets.HostMemoryExplorer(topic="against NumPy"),
    "03": lambda: widgets.PipelineExplorer(
        show=["file_size", "chunk_size", "memory_budget"],
        memory_budget="128MiB",
        streams=0,
        kernel_work=0,
    ),
    "04": lambda: widgets.PipelineExplorer(),
    "06": lambda: widgets.FftExplorer(byte_order="as stored"),
    "06 plan": lambda: widgets.FftExplorer(topic="plan reuse"),
    "06 map": lambda: widgets.FftExplorer(topic="read or map"),
    "07": lambda: widgets.LayoutExplorer(),
    "08 texture": lambda: widgets.TextureExplorer(),
    "08 table": lambda: widgets.TableExplorer(),
    "09 banks": lambda: widgets.BankExplorer(),
    "09 tile": lambda: widgets.TileExplorer(),
    "10": lambda: widgets.SaxpyExplorer(block_size=32, vector_width="float4"),
}


@pytest.mark.parametrize("lesson", AS_IN_THE_LESSONS)
def test_a_step_of_any_control_changes_the_picture_or_says_why_not(lesson):
    explorer = AS_IN_THE_LESSONS[lesson]()
    opening = explorer.view
    for control in [each for each in explorer._shown if each.name not in ("topic", "map")]:
        widget = explorer.controls[control.name]
        for index in {widget.index - 1, widget.index + 1} & set(range(len(widget.options))):
            widget.index = index
            if look_alike(opening.charts, explorer.view.charts) and not explorer.view.problem:
                _, said, reason = explorer._note.value.partition("no visible difference here.")
                assert said, control.name
                assert len(reason.split()) > 3, control.name
            explorer.reset()
            assert explorer.view == opening


def test_block_size_says_how_to_make_it_matter_and_then_does():
    explorer = widgets.PipelineExplorer()
    seconds = explorer._run.predicted.seconds
    explorer.set(block_size=128)
    assert "Go below 32 threads" in explorer._note.value
    explorer.set(block_size=16)
    assert explorer._run.predicted.seconds > 1.5 * seconds
    assert explorer._note.value == ""


@pytest.mark.parametrize(
    ("name", "typed", "value", "note"),
    [
        ("streams", "8", 8, ""),
        ("streams", " Default ", 0, ""),
        ("streams", "999", 16, "The nearest is 16."),
        ("streams", "many", 3, "cannot be “many”"),
        ("streams", "", 3, "cannot be “”"),
        ("chunk_size", "4", 4 * MiB, ""),
        ("chunk_size", "256 kib", 256 * KiB, ""),
        ("chunk_size", "4 MB", 4 * MiB, "The nearest is 4 MiB."),
        ("chunk_size", "<b>", 32 * MiB, "cannot be “&lt;b&gt;”"),
        ("file_size", "0,5 GiB", GiB // 2, ""),
        ("block_size", "64", 64, ""),
        ("kernel_work", "16,000", 16_000, ""),
        ("link", "12", "12 GB/s", ""),
    ],
)
def test_what_is_typed_in_a_box_moves_its_slider(name, typed, value, note):
    explorer = widgets.PipelineExplorer()
    explorer._placed[name].box.value = typed
    assert explorer.values[name] == explorer._run.values[name] == value
    assert explorer._placed[name].box.value == explorer.controls[name].label
    assert note in explorer._note.value
    assert note or "nearest" not in explorer._note.value


def test_reset_goes_back_to_the_opening_values_and_forgets_a_kept_run():
    explorer = widgets.PipelineExplorer(streams=2)
    opening = explorer.view
    explorer._keep.value = True
    explorer.set(streams=6, host_memory="pageable")
    explorer._reset.click()
    assert explorer.view == opening
