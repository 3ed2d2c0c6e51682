"""How fast the pipeline explorer answers without a GPU, beside plotly's own FigureWidget.

python -m benchmarks.widget_speed
"""

import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path

import nbformat

import gpulab
from gpulab.units import format_seconds
from tests.notebooks.browser import Notebook, chromium, jupyter_lab
from tools.refresh_notebooks import METADATA

SETTINGS = {
    "8 chunks": {},
    "256 chunks": {"chunk_size": "1MiB"},
    "64 GiB in 64 KiB": {"file_size": "64GiB", "chunk_size": "64KiB"},
}
REPEATS = 3
# The peer gets the same figures for its slider, made ahead of time, and is not charged for them.
PEER_SET_UP = """
import ipywidgets, plotly.graph_objects as go
from gpulab.charts.figure import figure
explorer, figures = widgets.PipelineExplorer(**setting), []
for streams in explorer.controls["streams"].options:
    explorer.set(streams=streams[1])
    figures.append(figure(explorer.view.charts[0]))
"""
PEER = """
chart, slider = go.FigureWidget(figures[2]), ipywidgets.IntSlider(2, 0, len(figures) - 1)
def redraw(change):
    with chart.batch_update():
        chart.data[0].update(figures[change.new]["data"][0])
        chart.layout.update(figures[change.new]["layout"])
slider.observe(redraw, "value")
ipywidgets.VBox([slider, chart])
"""
CONTESTANTS = {
    "gpulab": ("", "widgets.PipelineExplorer(show='streams', **setting)"),
    "FigureWidget": (PEER_SET_UP, PEER),
}
# Timed in the page, up to the frame after the one in which the change appears.
FRAME = "const frame = () => new Promise(requestAnimationFrame);"
FIRST_PAINT = f"""async () => {{ {FRAME}
    const start = performance.now(), seconds = [];
    jupyterapp.commands.execute('notebook:run-cell');
    for (const sign of ['.gpulab-still svg, .point path', '.point path']) {{
        while (!document.querySelector(sign)) await frame();
        await frame();
        seconds.push((performance.now() - start) / 1000);
    }}
    return seconds;
}}"""
REPAINT = f"""async key => {{ {FRAME}
    const shown = () => String(document.querySelector('.js-plotly-plot').data[0].hovertext);
    const before = shown(), start = performance.now();
    document.querySelector('.noUi-handle').dispatchEvent(new KeyboardEvent('keydown', {{ key }}));
    while (shown() == before) await frame();
    await frame();
    return (performance.now() - start) / 1000;
}}"""


def python_seconds(setting: dict[str, str]) -> list[float]:
    """Each position of the streams and block size sliders, with the still picture redrawn too."""
    explorer, seconds = gpulab.widgets.PipelineExplorer(**setting), []
    for slider in (explorer.controls[name] for name in ("streams", "block_size")):
        for index in range(len(slider.options)):
            start = time.perf_counter()
            slider.index = index
            seconds.append(time.perf_counter() - start)
    return seconds


def browser_seconds(notebook: Notebook) -> tuple[float, float, float]:
    """To the first picture, to the first live chart, and from a key press to the repaint."""
    notebook.command("notebook:run-cell-and-select-next")
    picture, live = notebook.page.evaluate(FIRST_PAINT)
    time.sleep(1)
    repaints = [notebook.page.evaluate(REPAINT, key) for key in ["ArrowLeft", "ArrowRight"] * 4]
    return picture, live, statistics.median(repaints)


def race_in_browser(folder: Path) -> None:
    print(f"\n{f'In Chromium, median of {REPEATS}':32}{'picture':>10}{'live':>10}{'repaint':>10}")
    with jupyter_lab(folder, folder / "home") as lab, chromium() as browser:
        for name, setting in SETTINGS.items():
            medians = []
            for contestant, (set_up, show) in CONTESTANTS.items():
                set_up = f"from gpulab import widgets\nsetting = {setting}\n{set_up}"
                cells = [nbformat.v4.new_code_cell(code) for code in (set_up, show)]
                race = nbformat.v4.new_notebook(cells=cells, metadata=METADATA)
                nbformat.write(race, folder / "race.ipynb")
                runs = []
                for _ in range(REPEATS):
                    with closing(Notebook(browser, lab, "race.ipynb")) as notebook:
                        runs.append(browser_seconds(notebook))
                medians.append([statistics.median(column) for column in zip(*runs, strict=True)])
                print(
                    f"{name:18}{contestant:14}", *(f"{format_seconds(s):>9}" for s in medians[-1])
                )
            ratios = (f"{peer / ours:8.1f}x" for ours, peer in zip(*medians, strict=True))
            print(f"{name:18}{'ratio':14}", *ratios)


def main() -> None:
    print(f"{'Python, for one move (measured)':32}{'median':>10}{'worst':>10}")
    with gpulab.use("virtual"):
        for name, setting in SETTINGS.items():
            seconds = python_seconds(setting)
            summary = (statistics.median(seconds), max(seconds))
            print(f"{name:32}", *(f"{format_seconds(each):>9}" for each in summary))
    with tempfile.TemporaryDirectory() as folder:
        race_in_browser(Path(folder))


if __name__ == "__main__":
    main()
