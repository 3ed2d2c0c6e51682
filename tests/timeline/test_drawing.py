import subprocess
import sys
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from gpulab import GpuLabError
from gpulab.lines import SourceLine
from gpulab.timeline import Span, Timeline, Wait
from gpulab.timeline.drawing import timeline_chart


def pipeline(chunks, streams=2):
    """Each step takes a millisecond."""
    spans = [
        Span(kind, 1 + chunk % streams, (chunk + step) / 1e3, (chunk + step + 1) / 1e3, 1 << 20)
        for chunk in range(chunks)
        for step, kind in enumerate(("h2d", "kernel", "d2h"))
    ]
    return Timeline("predicted", "test card", spans=spans, seconds=(chunks + 2) / 1e3)


def lane_of(chart, box):
    return chart.y.ticks[min(chart.y.ticks, key=lambda y: abs(y - (box.low + box.high) / 2))]


def test_each_bar_lies_in_its_lane_at_its_time_in_its_chunks_colour():
    chart = pipeline(3).draw()
    assert chart.x.title == "time (ms)"
    placed = {(lane_of(chart, box), round(box.left), round(box.right)) for box in chart.boxes}
    names = ("upload", "kernel", "download")
    assert placed == {(n, c + s, c + s + 1) for c in range(3) for s, n in enumerate(names)}
    colours = {(box.label, box.colour) for box in chart.boxes}
    assert len(colours) == len({colour for _, colour in colours}) == 3


def test_host_work_has_its_own_lanes_among_streams():
    timeline = pipeline(2)
    timeline.spans += [Span("write", 1, 0, 1e-3), Span("read", 1, 0, 1e-3)]
    timeline.waits.append(Wait(1e-3, 2e-3))
    lanes = list(timeline.draw("stream").y.ticks.values())
    assert lanes == ["read", "stream 1", "stream 2", "write", "host waits"]


def test_spans_that_overlap_do_not_hide_each_other():
    spans = [Span("read", 1, 0, 2, worker=0), Span("read", 2, 1, 3, worker=1)]
    upper, lower = Timeline("measured", "card", spans=spans, seconds=3).draw().boxes
    assert upper.high <= lower.low


def test_an_unknown_kind_gets_a_lane():
    timeline = Timeline("measured", "card", spans=[Span("memset", 0, 0, 1)], seconds=1)
    assert list(timeline.draw().y.ticks.values()) == ["memset"]


def test_hover_gives_size_rate_and_line():
    line = SourceLine("my.py", 7, "d.copy_to_device(h)")
    span = Span("h2d", 2, 0, 1e-3, 4 << 20, chunk=5, line=line, pageable=True)
    (box,) = Timeline("measured", "card", spans=[span], seconds=1e-3).draw().boxes
    assert box.hover.splitlines() == [
        "upload, chunk 5, stream 2",
        "1 ms, from 0 µs",
        "4 MiB at 4.19 GB/s, pageable",
        "my.py, line 7: d.copy_to_device(h)",
    ]


def test_total_basis_and_omissions_are_in_view():
    timeline = replace(pipeline(4), basis="measured", inferred=True, omitted_spans=88, seconds=2)
    picture = timeline._repr_mimebundle_()["image/svg+xml"]
    for words in ("2 s in all", "measured on test card", "inferred", "12 of the 100 spans"):
        assert words in picture


def test_thousands_of_chunks_open_on_a_window_of_readable_bars():
    timeline = pipeline(6000)
    chart = timeline.draw()
    assert min(chart.x.share(box.right) - chart.x.share(box.left) for box in chart.boxes) > 0.01
    assert "Zoomed in on the first 33 ms" in chart.note
    assert len(timeline._repr_mimebundle_()["image/svg+xml"]) < 20_000


def test_an_empty_timeline_says_so():
    shown = Timeline("predicted", "card")._repr_mimebundle_()
    assert "Nothing ran" in "".join(ElementTree.fromstring(shown["image/svg+xml"]).itertext())


def test_marked_spans_stand_out_and_are_in_the_window():
    timeline = pipeline(2000)
    chart = timeline_chart({"": timeline}, marked=timeline.spans[-2:])
    marked = [box for box in chart.boxes if box.marked]
    assert len(marked) == 2
    assert all(0 < chart.x.share(box.left) < chart.x.share(box.right) < 1 for box in marked)
    assert marked[0].colour not in {box.colour for box in chart.boxes if not box.marked}


@pytest.mark.parametrize("seconds", [0.01, 10])
def test_a_time_to_compare_with_is_shown_however_long(seconds):
    chart = timeline_chart({"": pipeline(3)}, compare=("alone", seconds))
    assert "alone: 10" in chart.title + "".join(rule.label for rule in chart.rules)
    assert chart.x.last < 11


def test_an_explanation_is_text_that_a_notebook_shows_as_prose():
    timeline = replace(pipeline(4), source="<card>")
    assert "<card>" in timeline.explain()
    assert "&lt;card&gt;" in timeline.explain()._repr_html_()


def test_other_lanes_are_refused():
    with pytest.raises(GpuLabError, match="'engine' or 'stream'"):
        pipeline(1).draw("thread")


def test_a_timeline_loads_no_drawing_library_until_it_is_drawn():
    code = (
        "import sys, gpulab.timeline as t; repr(t.Timeline('predicted', ''));"
        "sys.exit(bool({'plotly', 'ipywidgets', 'anywidget'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
