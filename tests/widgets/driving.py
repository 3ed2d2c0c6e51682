"""What every explorer's tests do to it."""

from xml.etree import ElementTree

import plotly.graph_objects as go

from gpulab.charts.figure import figure


def drive_to_both_ends(explorer):
    """Move each control to each end and back. Returns the views, by control and end."""
    views = {}
    for name, control in explorer.controls.items():
        start = control.index
        for end, index in (("first", 0), ("last", len(control.options) - 1)):
            control.index = index
            views[name, end] = check_view(explorer)
        control.index = start
    return views


def check_view(explorer):
    """There is something to see, both renderers can draw it, and each chart gives its basis."""
    view = explorer.view
    assert view.charts or view.problem
    ElementTree.fromstring(explorer._repr_mimebundle_()["image/svg+xml"])
    for chart in view.charts:
        go.Figure(figure(chart))
        assert chart.basis
        assert chart.x.title
    return view
