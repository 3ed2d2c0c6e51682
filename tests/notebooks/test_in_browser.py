"""The lessons and saved pages, in a real Chromium that has no network."""

from contextlib import closing

import pytest

from gpulab.lines import SourceLine
from gpulab.timeline import Span, Timeline
from tests.notebooks.browser import DRAWN, EXPLORERS, Notebook, notebook_of, wait_until
from tools.refresh_notebooks import LESSONS

pytestmark = pytest.mark.browser

# How far each widget, picture, chart or control reaches past the edge of its cell, in pixels.
OVERHANG = """() => Math.max(...[...document.querySelectorAll(
    '.gpulab-live, .gpulab-live :is(.main-svg, input, button, select), .jp-Cell img')]
    .map(part => part.getBoundingClientRect().right
        - part.closest('.jp-Cell').getBoundingClientRect().right))"""


def move_and_return(explorer, control):
    """Move a control as a user would and see the chart change, then move it back."""
    before = wait_until(lambda: explorer.evaluate(DRAWN), "a chart")
    name = control.locator(".widget-label").first.inner_text()

    def changed():
        wait_until(lambda: explorer.evaluate(DRAWN) != before, f"{name} to change the chart")

    if (handle := control.locator(".noUi-handle")).count():
        place = round(float(handle.get_attribute("aria-valuenow")))
        handle.press("Home" if place else "End")
        changed()
        # Step by step, as a drag does: the last position must be the one that is drawn.
        for key in ["ArrowRight"] * place or ["Home"]:
            handle.press(key)
    elif (menu := control.locator("select")).count():
        place = menu.evaluate("menu => menu.selectedIndex")
        menu.select_option(index=0 if place else 1)
        changed()
        menu.select_option(index=place)
    else:
        was = control.locator("button.mod-active").element_handle()
        control.locator("button:not(.mod-active)").first.click()
        changed()
        was.click()
    wait_until(lambda: explorer.evaluate(DRAWN) == before, f"{name} to restore the chart")


@pytest.fixture(scope="module")
def notebook(browser, lab, folder):
    with closing(Notebook(browser, lab, notebook_of(folder, "empty.ipynb", ""))) as opened:
        yield opened


@pytest.mark.parametrize("name", sorted(path.name for path in LESSONS.glob("*.ipynb")))
def test_a_lessons_controls_change_its_charts_and_fit_a_narrow_pane(notebook, name):
    notebook.switch_to(name)
    notebook.run_all()
    page = notebook.page
    assert not page.locator(".jp-InputPrompt", has_text="[ ]").count(), "A cell failed."
    for guesses in page.locator(".gpulab-guesses").all():
        guesses.locator("button").first.click()
    wait_until(lambda: not page.locator("summary", has_text="give the answer").count(), "folds")
    page.wait_for_selector(f"{EXPLORERS} .js-plotly-plot")
    explorers = page.locator(EXPLORERS).all()
    explorer = max(explorers, key=lambda each: each.locator(".gpulab-control").count())
    controls = explorer.locator(".gpulab-control:not(:has([disabled]))").all()
    sliders = explorer.locator(".gpulab-control:has(.noUi-handle)").all()
    if name == "04_streams.ipynb":
        assert len(sliders) == 7
    for control in sliders if name == "04_streams.ipynb" else controls[:1]:
        move_and_return(explorer, control)
    assert not page.locator(".jupyter-widgets-error-widget").count()
    notebook.set_pane_width(560)
    wait_until(lambda: page.evaluate(OVERHANG) <= 1, "everything to fit the pane")
    assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
    assert notebook.outside_requests == []


def test_a_click_on_the_map_moves_the_sliders(browser, lab, folder):
    name = notebook_of(folder, "map.ipynb", "widgets.PipelineExplorer(map='on', file_size='4MiB')")
    with closing(Notebook(browser, lab, name)) as notebook:
        notebook.run_all()
        first_cell = notebook.page.locator(".js-plotly-plot").nth(1).locator(".point path").first
        first_cell.click(force=True)
        notebook.page.get_by_text("in 64 chunks").wait_for()
        assert notebook.page.get_by_placeholder("Chunk size").input_value() == "64 KiB"


def test_a_double_click_zooms_out_to_all_that_is_drawn_now(browser, lab, folder):
    name = notebook_of(folder, "zoom.ipynb", "widgets.PipelineExplorer(show='chunk_size')")
    with closing(Notebook(browser, lab, name)) as notebook:
        notebook.run_all()
        plot = notebook.page.locator(".js-plotly-plot")
        plot.wait_for()
        notebook.page.locator(".noUi-handle").press("Home")
        notebook.page.locator(".gpulab-note", has_text="Zoomed in").wait_for()
        all_in_view = "plot => plot.layout.xaxis.range[1] > Math.max(...plot.data[0].base)"
        assert not plot.evaluate(all_in_view)
        plot.dblclick()
        wait_until(lambda: plot.evaluate(all_in_view), "the chart to zoom out")


def test_pictures_are_redrawn_where_the_live_chart_cannot_load(browser, lab, folder):
    code = "from gpulab.charts.canvas import _Plots\n_Plots._esm = 'throw Error()'\n"
    name = notebook_of(folder, "broken.ipynb", code + "widgets.PipelineExplorer(show='streams')")
    with closing(Notebook(browser, lab, name)) as notebook:
        notebook.run_all()
        picture = notebook.page.locator(".gpulab-still svg")
        picture.get_by_text("one stream:").wait_for()
        notebook.page.locator(".noUi-handle").press("Home")
        picture.get_by_text("one stream:").wait_for(state="detached")
        assert picture.is_visible()
        assert not notebook.page.locator(".js-plotly-plot").count()


def test_a_chart_that_loads_too_slowly_keeps_its_pictures_and_spoils_no_other(browser, lab, folder):
    code = """from gpulab.charts.canvas import _Plots
script = _Plots._esm
delay = "await new Promise((done) => setTimeout(done, 2500)); globalThis.slowOneLoaded = true;"
_Plots._esm = delay + script
display(widgets.BankExplorer())
_Plots._esm = script
widgets.BankExplorer()"""
    with closing(Notebook(browser, lab, notebook_of(folder, "slow.ipynb", code))) as notebook:
        notebook.run_all()
        slow, prompt = (notebook.page.locator(EXPLORERS).nth(index) for index in (0, 1))
        prompt.locator(".js-plotly-plot").first.wait_for()
        notebook.page.wait_for_function("globalThis.slowOneLoaded")
        slow.locator(".noUi-handle").press("End")
        slow.locator(".gpulab-still svg").get_by_text("Stride 33 against").wait_for()
        assert not slow.locator(".js-plotly-plot").count()


def test_a_saved_page_draws_offline_and_keeps_text_as_text(browser, tmp_path):
    text = "</script><b>a & b</b><!--"
    span = Span("kernel", 3, 0, 1e-3, name=text, line=SourceLine("my.py", 4, text))
    Timeline("measured", text, spans=[span], seconds=1e-3).save(tmp_path / "run.html")
    with closing(browser.new_page(offline=True)) as page:
        page.goto((tmp_path / "run.html").as_uri())
        page.locator(".point path").hover(force=True)
        assert f"my.py, line 4: {text}" in page.locator(".hovertext").text_content()
        assert page.locator(".gpulab-basis").inner_text() == f"measured on {text}"
        page.select_option("#rows", "stream")
        page.locator(".ytick", has_text="stream 3").wait_for()
        assert not page.locator("b").count()
