"""Shows a failed check in a notebook."""

import base64
import os
import re
from html import escape

from gpulab.grading.diagnoses import MIME_TYPE
from gpulab.grading.failure import CheckError, quotes_code
from gpulab.lines import ipython_shell


def send_diagnosis(failure: CheckError) -> None:
    """Tell the autograder, if that is what runs this notebook."""
    if os.environ.get("NBGRADER_EXECUTION") == "autograde" and (shell := ipython_shell()):
        shell.display_pub.publish({MIME_TYPE: failure.diagnosis})


def show_picture(failure: CheckError) -> None:
    """In a notebook, draw the timeline or the warp. A still picture survives in feedback."""
    if ipython_shell() and (svg := _svg(failure)):
        from IPython.display import display

        display({"image/svg+xml": svg, "text/plain": "<A picture of the run>"}, raw=True)


def show_to_learner(failure: CheckError) -> None:
    """Show the failure as HTML, which fits any pane. The error then needs only its headline."""
    from IPython.display import display

    cell = '<td style="text-align: left; vertical-align: top">'
    rows = "".join(
        f"<tr>{cell}<b>{name.replace(' ', '&nbsp;')}</b></td>{cell}{_html(name, text)}</td></tr>"
        for name, text in failure.parts.items()
    )
    html = f'<table style="margin-left: 0; font-size: inherit; table-layout: auto">{rows}</table>'
    if svg := _svg(failure):
        address = f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}"
        html += f'<img src="{address}" alt="A picture of the run" style="max-width: 100%">'
    display({"text/html": html, "text/plain": str(failure)}, raw=True)
    failure.is_shown = True


def _html(name: str, text: str) -> str:
    lines = []
    for line in text.splitlines():
        if quotes_code(name, line):
            lines.append(f'<code style="white-space: pre-wrap">{escape(line.strip())}</code>')
        else:
            lines.append(re.sub("`([^`]+)`", r"<code>\1</code>", escape(line)))
    style = "margin-bottom: 0.2em; overflow-wrap: anywhere"
    return "".join(f'<div style="{style}">{line}</div>' for line in lines)


def _svg(failure: CheckError) -> str | None:
    from gpulab.charts.still import still

    charts = failure.picture() if failure.picture else []
    return still(charts) if charts else None
