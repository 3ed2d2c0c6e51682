"""Lessons and widgets in Chromium, under a learner who edits, types, restarts and comes back."""

from contextlib import closing

import numpy as np
import pytest
from scipy.io import wavfile

from tests.notebooks.browser import DRAWN, EXPLORERS, Notebook, notebook_of, wait_until

pytestmark = pytest.mark.browser

HOW_TO_REVIVE = "To use its controls, run the cells above and then this one."


def shown(page, selector):
    return page.locator(f"{selector} >> visible=true").count()


def check_only_pictures_show(page, streams):
    page.locator(f'.gpulab-snapshot img[alt^="Streams: {streams} "]').wait_for()
    page.get_by_text(HOW_TO_REVIVE).wait_for()
    wait_until(lambda: not shown(page, ".gpulab-live"), "the dead controls to go")
    assert not shown(page, "text=/model not found|Loading widget/")


def test_a_saved_lesson_shows_its_widgets_or_their_pictures(browser, lab, folder):
    name = "00_start_here.ipynb"
    with closing(Notebook(browser, lab, name)) as notebook:
        page = notebook.page
        check_only_pictures_show(page, streams=1)  # as it comes: not yet trusted
        notebook.run_all()
        page.locator(f"{EXPLORERS} .js-plotly-plot").wait_for()
        assert not page.get_by_text(HOW_TO_REVIVE).is_visible()
        page.locator(".noUi-handle").press("End")
        page.locator('img[alt^="Streams: 16 "]').wait_for(state="attached")
        notebook.command("docmanager:save")

        page.reload()  # with its kernel
        explorer = page.locator(EXPLORERS)
        before = wait_until(lambda: explorer.evaluate(DRAWN), "the live chart")
        page.locator(".noUi-handle").press("Home")
        wait_until(lambda: explorer.evaluate(DRAWN) != before, "the slider to work")

        page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
        page.get_by_text(HOW_TO_REVIVE).wait_for()
        wait_until(lambda: not shown(page, ".gpulab-live"), "the dead controls to go")
    with closing(Notebook(browser, lab, name)) as notebook:  # tomorrow
        check_only_pictures_show(notebook.page, streams=16)
        notebook.run_all()
        notebook.page.locator(f"{EXPLORERS} .js-plotly-plot").wait_for()


def test_run_all_keeps_the_answers_back_until_the_guess(browser, lab):
    with closing(Notebook(browser, lab, "03_chunks.ipynb")) as notebook:
        page = notebook.page
        page.get_by_text("ours.f32: 1,234,567").wait_for()
        assert not shown(page, "text=/Fixed cost: \\d/")
        notebook.run_all()
        page.locator(f"{EXPLORERS} .js-plotly-plot").first.wait_for()
        assert not shown(page, "text=/Fixed cost: \\d|8 chunks: \\d/")
        page.get_by_role("button", name="8 times as long").click()
        page.locator(".gpulab-title", has_text="8 chunks: ").wait_for()
        assert not shown(page, "text=/Fixed cost: \\d/")
        page.get_by_role("button", name="faster").click()
        page.locator(".jp-RenderedText", has_text="Fixed cost: ").wait_for()


def test_a_setting_is_typed_its_code_copied_and_the_explorer_reset(browser, lab, folder):
    name = notebook_of(folder, "typing.ipynb", "widgets.PipelineExplorer()")
    with closing(Notebook(browser, lab, name)) as notebook:
        page = notebook.page
        notebook.run_all()
        for label, text in {"File size": "64 GiB", "Chunk size": "5"}.items():
            page.get_by_placeholder(label).fill(text)
            page.get_by_placeholder(label).press("Enter")
        page.get_by_text("64 GiB goes through in 16,384 chunks").wait_for()
        page.get_by_text("The nearest is 4 MiB.").wait_for()
        title = page.locator(".gpulab-title").inner_text()

        page.get_by_text("The code for this setting").click()
        page.get_by_role("button", name="Copy", exact=True).click()
        page.get_by_role("button", name="Reset").click()
        page.get_by_text("256 MiB goes through in 8 chunks").wait_for()
        assert page.get_by_placeholder("File size").input_value() == "256 MiB"

        notebook.command("notebook:insert-cell-below")
        page.locator(".jp-CodeCell .cm-content").nth(1).press("ControlOrMeta+v")
        notebook.command("notebook:run-cell")
        pasted = page.locator(".jp-CodeCell").nth(1)
        assert pasted.locator(".gpulab-title").inner_text() == title.split("·")[0].strip()


def test_mending_the_race_of_lesson_05_takes_it_off_show(browser, lab):
    with closing(Notebook(browser, lab, "05_events_and_races.ipynb")) as notebook:
        refill = "        staging[: part.size] = part\n"
        notebook.edit(refill, f"        stream.synchronize()\n{refill}")
        notebook.run_all()
        first = notebook.page.locator(EXPLORERS).first
        first.locator(".gpulab-words", has_text="There is no race").wait_for()
        assert not notebook.page.locator(".jp-InputPrompt", has_text="[ ]").count()


def test_a_line_added_to_lesson_09s_kernel_breaks_no_cell(browser, lab):
    with closing(Notebook(browser, lab, "09_shared_memory.ipynb")) as notebook:
        notebook.edit("        if barrier:\n", "        # a note\n\n        if barrier:\n")
        notebook.run_all()
        menu = notebook.page.locator(".jp-CodeCell", has_text="padding=1))").locator("select")
        assert menu.input_value().replace("\xa0", " ").startswith("17: out[left + k")
        assert not notebook.page.locator(".jp-InputPrompt", has_text="[ ]").count()


def test_lesson_11_counts_both_channels_of_a_stereo_wav(browser, lab, folder):
    sound = np.tile(np.int16([1, -1]), (30_001, 1))
    sound[-7:, 1] = 30_000
    wavfile.write(folder / "stereo.wav", 44_100, sound)
    with closing(Notebook(browser, lab, "11_your_own_file.ipynb")) as notebook:
        notebook.edit("FILE = make_example()", 'FILE = "stereo.wav"')
        notebook.edit('FORMAT = {"dtype": ">f4", "offset": 512}', "FORMAT = {}")
        notebook.run_all()
        notebook.page.get_by_text("7 of 60,002 items are over").wait_for()
        assert notebook.page.get_by_text("Right answer: True").count() == 2


COMPARISON = """
from gpulab.experiments.pipeline import PipelineSettings, predict
runs = {f"{size} chunks": predict(PipelineSettings(chunk_bytes=size)) for size in ("8MiB", "64KiB")}
widgets.Comparison(runs)"""
LAST_BAR_AND_AXIS_END = """plot => [
    Math.max(...plot.data[0].base.map((base, n) => base + plot.data[0].x[n])),
    plot.layout.xaxis.range[1]]"""


def test_a_comparison_shows_the_longer_run_whole_in_the_colours_of_the_theme(browser, lab, folder):
    name = notebook_of(folder, "dark.ipynb", COMPARISON)
    with closing(Notebook(browser, lab, name, theme="dark")) as notebook:
        notebook.run_all()
        plot = notebook.page.locator(".js-plotly-plot")
        plot.locator(".point path").first.wait_for(state="attached")
        last_bar, axis_end = plot.evaluate(LAST_BAR_AND_AXIS_END)
        assert 0.9 * axis_end < last_bar <= axis_end
        assert brightness(notebook.page, plot) < 0.3
        notebook.page.emulate_media(color_scheme="light")
        wait_until(lambda: brightness(notebook.page, plot) > 0.7, "the light theme")
        notebook.page.emulate_media(color_scheme="dark")
        notebook.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
        picture = notebook.page.locator(".gpulab-snapshot img")
        wait_until(lambda: brightness(notebook.page, picture) < 0.3, "a dark picture")


def brightness(page, element):
    """The median of what is on the screen, from 0 for black to 1 for white."""
    measure = """async bytes => {
        const image = await createImageBitmap(new Blob([new Uint8Array(bytes)]));
        const canvas = new OffscreenCanvas(image.width, image.height).getContext('2d');
        canvas.drawImage(image, 0, 0);
        const { data } = canvas.getImageData(0, 0, image.width, image.height);
        const greens = data.filter((_, n) => n % 4 == 1).sort();
        return greens[greens.length >> 1] / 255;
    }"""
    return page.evaluate(measure, list(element.screenshot()))
