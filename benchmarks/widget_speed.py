"""How fast each explorer answers without a GPU, and the pipeline's beside plotly's FigureWidget.

python -m benchmarks.widget_speed
"""

import statistics
import tempfile
import time
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

import nbformat
import numpy as np

import gpulab
from gpulab import ops, widgets
from gpulab.units import format_seconds
from gpulab.widgets.explorer import Explorer
from tests.notebooks.browser import Notebook, chromium, jupyter_lab
from tools.refresh_notebooks import METADATA

SETTINGS = {
    "8 chunks": {},
    "256 chunks": {"chunk_size": "1MiB"},
    "64 GiB in 64 KiB": {"file_size": "64GiB", "chunk_size": "64KiB"},
}
OTHERS = [
    *("GridExplorer", "HostMemoryExplorer", "FftExplorer", "LayoutExplorer", "TableExplorer"),
    *("TextureExplorer", "BankExplorer", "TileExplorer", "SaxpyExplorer"),
]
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
    const live = '.js-plotly-plot :is(.point path, .js-line, image)';
    for (const sign of ['.gpulab-still svg, ' + live, live]) {{
        while (!document.querySelector(sign)) await frame();
        await frame();
        seconds.push((performance.now() - start) / 1000);
    }}
    return seconds;
}}"""
REPAINT = f"""async () => {{ {FRAME}
    const shown = () => JSON.stringify([...document.querySelectorAll('.js-plotly-plot')]
        .map(plot => [plot.data, plot.layout.shapes, plot.layout.images]));
    const handle = document.querySelector('.noUi-handle');
    window.first ??= Math.max(Math.round(handle.ariaValueNow), 1);
    const key = Math.round(handle.ariaValueNow) == first ? 'ArrowLeft' : 'ArrowRight';
    const before = shown(), start = performance.now();
    handle.dispatchEvent(new KeyboardEvent('keydown', {{ key }}));
    while (shown() == before) await frame();
    await frame();
    return (performance.now() - start) / 1000;
}}"""


def python_seconds(explorer: Explorer, names: Iterable[str]) -> list[float]:
    """Each position of the named controls, with the still picture redrawn too."""
    seconds = []
    for control in (explorer.controls[name] for name in names):
        first = control.index
        for index in [*range(first + 1, len(control.options)), *range(first + 1)]:
            start = time.perf_counter()
            control.index = index
            seconds.append(time.perf_counter() - start)
    return seconds


def program_seconds(chunks: int) -> list[float]:
    """The program is the engine, on an array."""
    data = np.zeros(chunks * 2**16, np.float32)

    def run(streams: int) -> None:
        gpulab.process(data, ops.Axpb(2, 1), chunk_size=data.nbytes // chunks, streams=streams)

    return python_seconds(widgets.ProgramExplorer(run, {"streams": range(1, 9)}), ["streams"])


def time_python() -> None:
    print(f"{'Python, for one move (measured)':32}{'median':>10}{'worst':>10}")
    runs = {
        name: python_seconds(widgets.PipelineExplorer(**setting), ("streams", "block_size"))
        for name, setting in SETTINGS.items()
    }
    for chunks in (16, 256):
        runs[f"ProgramExplorer, {chunks} chunks"] = program_seconds(chunks)
    for name in OTHERS:
        explorer = getattr(widgets, name)()
        runs[name] = python_seconds(explorer, explorer.controls)
    for name, seconds in runs.items():
        report(name, [statistics.median(seconds), max(seconds)])


def report(name: str, seconds: Iterable[float]) -> None:
    print(f"{name:32}", *(f"{format_seconds(each):>9}" for each in seconds))


def browser_seconds(notebook: Notebook) -> tuple[float, float, float]:
    """To the first picture, to the first live chart, and from a key press to the repaint."""
    notebook.command("notebook:run-cell-and-select-next")
    picture, live = notebook.page.evaluate(FIRST_PAINT)
    time.sleep(1)
    repaints = [notebook.page.evaluate(REPAINT) for _ in range(8)]
    return picture, live, statistics.median(repaints)


def time_browser(folder: Path) -> None:
    print(f"\n{f'In Chromium, median of {REPEATS}':32}{'picture':>10}{'live':>10}{'repaint':>10}")
    with jupyter_lab(folder, folder / "home") as lab, chromium() as browser:

        def medians(name: str, set_up: str, show: str) -> list[float]:
            set_up = f"from gpulab import widgets\n{set_up}"
            cells = [nbformat.v4.new_code_cell(code) for code in (set_up, show)]
            race = nbformat.v4.new_notebook(cells=cells, metadata=METADATA)
            nbformat.write(race, folder / "race.ipynb")
            runs = []
            for _ in range(REPEATS):
                with closing(Notebook(browser, lab, "race.ipynb")) as notebook:
                    runs.append(browser_seconds(notebook))
            seconds = [statistics.median(column) for column in zip(*runs, strict=True)]
            report(name, seconds)
            return seconds

        for name, setting in SETTINGS.items():
            both = [
                medians(f"{name:18}{contestant}", f"setting = {setting}\n{set_up}", show)
                for contestant, (set_up, show) in CONTESTANTS.items()
            ]
            ratios = (f"{peer / ours:8.1f}x" for ours, peer in zip(*both, strict=True))
            print(f"{name:18}{'ratio':14}", *ratios)
        for name in OTHERS:
            medians(name, "", f"widgets.{name}()")


def main() -> None:
    with gpulab.use("virtual"):
        time_python()
    with tempfile.TemporaryDirectory() as folder:
        time_browser(Path(folder))


if __name__ == "__main__":
    main()
