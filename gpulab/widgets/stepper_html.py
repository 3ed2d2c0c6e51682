"""One step as HTML: the source, a table of the lanes, and shared memory."""

from collections.abc import Iterable, Iterator, Mapping
from html import escape
from importlib import resources

import numpy as np

from gpulab import simt
from gpulab.widgets.frame import paragraphs
from gpulab.widgets.stepper_scene import LANE_STATES, Scene, brief, indices_in_words, is_at

_STYLE = resources.files("gpulab.widgets").joinpath("stepper.css").read_text("utf-8")
_LABELLED_COLUMNS, _MOST_COLUMNS = 17, 65
"""Rows of a tile, with its padding, that have room for their values, and that fit at all."""
_MOST_ROWS = 33
_SHORT_ARRAY = 64
_BASIS = paragraphs(
    "Recorded on the virtual GPU, just after the marked line. There the warps of a block keep in "
    "step. On a real GPU they do so only at a barrier.",
    "basis",
)
_SHARED_KEY = {
    "ours": "written by this warp",
    "theirs": "by another",
    "unwritten": "not yet",
    "touched": "touched now",
}


def heading(replay: simt.Replay) -> str:
    """What stays the same from step to step."""
    error = _tag("div", escape(str(replay.error)), "gpulab-problem gpulab-fault")
    return f"<style>{_STYLE}</style>{error if replay.error else ''}"


def page(scene: Scene) -> str:
    words = paragraphs(scene.cap(), "gpulab-problem") + paragraphs(scene.status(), "status")
    if not (step := scene.step):
        return words
    shared = [_shared(scene, step, name, contents) for name, contents in step.shared.items()]
    panes = (
        _tag("div", _mask(scene) + _source(scene, step), "source"),
        _tag("div", _same(scene, step) + _lane_table(scene, step), "lanes"),
        _tag("div", "".join(shared) + _key(_SHARED_KEY) * bool(shared), "shared"),
    )
    return _tag("div", words + _tag("div", "".join(panes), "panes") + _BASIS, "gpulab-step")


def _tag(name: str, inner: str, kind: str = "", hover: str = "") -> str:
    """`inner` is HTML already, and `hover` is plain text."""
    attributes = f' class="{kind}"' * bool(kind) + f' title="{escape(hover)}"' * bool(hover)
    return f"<{name}{attributes}>{inner}</{name}>"


def _key(meanings: Mapping[str, str]) -> str:
    entries = (_tag("span", _tag("i", "", kind) + words) for kind, words in meanings.items())
    return _tag("div", " ".join(entries), "key")


def _mask(scene: Scene) -> str:
    lanes = (_tag("i", str(lane), scene.state(lane)) for lane in scene.lanes)
    states = {"active", "idle", *map(scene.state, scene.lanes)}
    meanings = {state: words for state, words in LANE_STATES.items() if state in states}
    return _tag("div", "".join(lanes), "mask") + _key(meanings)


def _source(scene: Scene, step: simt.WarpStep) -> str:
    rows = (
        _tag("div", _tag("b", str(line.number)) + _hanging(line.text), kind)
        for line in scene.source(step)
        for kind in ["now" * is_at(step, line)]
    )
    caller = f"Called from {step.callers[-1]}" if step.callers else ""
    depth = f" ({len(step.callers)} calls deep)" * (len(step.callers) > 1)
    return _tag("div", "".join(rows), "code") + paragraphs(caller + depth)


def _hanging(text: str) -> str:
    """A line of code that keeps to the right of its indentation when it wraps."""
    indent = len(text) - len(text.lstrip())
    return f'<span style="margin-left:{indent}ch">{escape(text.strip())}</span>'


def _same(scene: Scene, step: simt.WarpStep) -> str:
    entries = [
        _tag("span", escape(f"{name} = {brief(value)}"), kind, _in_full(value))
        for name, value in scene.variables(step)[0].items()
        for kind in ["value new" if name in step.assigned else "value"]
    ]
    return _tag("p", f"In every lane: {' '.join(entries)}") if entries else ""


def _lane_table(scene: Scene, step: simt.WarpStep) -> str:
    variables = scene.variables(step)[1]
    groups = "".join(
        f'<th colspan="3" class="edge">{escape(f"{each.kind} {each.array}")}<br>{each.space}</th>'
        for each in step.accesses
    )
    names = "".join(f'<th rowspan="2">{escape(name)}</th>' for name in variables)
    head = f'<th rowspan="2">lane</th><th rowspan="2">thread</th>{names}{groups}'
    parts = '<th class="edge">index</th><th>byte</th><th>value</th>' * len(step.accesses)
    columns = [_access_cells(each) for each in step.accesses]
    rows = []
    for lane in scene.lanes:
        thread = simt.index_label(scene.thread(lane), scene.replay.block)
        cells = [_tag("td", str(lane), scene.state(lane)), _tag("td", thread)]
        cells += _variable_cells(step, variables, lane)
        cells += [each.get(lane, '<td class="edge" colspan="3"></td>') for each in columns]
        rows.append(_tag("tr", "".join(cells), f"is-{scene.state(lane)}"))
    table = _tag("table", _tag("tr", head) + _tag("tr", parts) + "".join(rows))
    left_out = f"This step made {step.accesses_left_out:,} more accesses before these."
    return _tag("div", table, "scrolls") + paragraphs(left_out * bool(step.accesses_left_out))


def _variable_cells(
    step: simt.WarpStep, variables: Mapping[str, Mapping[int, str]], lane: int
) -> Iterator[str]:
    for name, texts in variables.items():
        new = name in step.assigned and lane in step.active
        whole = step.variables[name].get(lane)
        hover = "" if whole is None else _in_full(whole)
        yield _tag("td", escape(texts.get(lane, "")), "new" * new, hover)


def _in_full(value: np.generic) -> str:
    return f"{value!s} ({value.dtype})"


def _access_cells(access: simt.StepAccess) -> dict[int, str]:
    cells = {}
    for lane, index in indices_in_words(access).items():
        address, value = access.addresses[lane], access.values[lane]
        places = {
            "global": f"sector {address // simt.SECTOR_BYTES:,}",
            "shared": f"bank {address // simt.BANK_BYTES % simt.BANKS}",
        }
        cells[lane] = (
            _tag("td", escape(index), "edge")
            + _tag("td", str(address), hover=places.get(access.space, ""))
            + _tag("td", escape(brief(value)), hover=str(value))
        )
    return cells


def _shared(scene: Scene, step: simt.WarpStep, name: str, contents: simt.SharedContents) -> str:
    """An array in its own rows if they fit, and otherwise wrapped. Of many rows, those in use."""
    shape, size = contents.items.shape, contents.items.size
    wrapped = 8 if size <= _SHORT_ARRAY else 16
    columns = shape[-1] if len(shape) > 1 and 2 < shape[-1] <= _MOST_COLUMNS else wrapped
    used = [
        a
        for each in step.accesses
        if each.segment == contents.segment
        for a in each.addresses.values()
    ]
    touched = np.isin(contents.addresses, used).reshape(-1)
    rows = -(-size // columns)
    first = max(0, min(int(touched.argmax()) // columns, rows - _MOST_ROWS))
    shown = range(first * columns, min((first + _MOST_ROWS) * columns, size))
    title = f"{name}: {' by '.join(map(str, shape))} {contents.items.dtype} in shared memory"
    if len(shown) < size:
        title += f", items {shown[0]:,} to {shown[-1]:,}"
    digits = 4 if columns <= 8 else 2 if columns <= _LABELLED_COLUMNS else 0
    cells = "".join(_shared_cells(scene, name, contents, shown, touched, digits))
    layout = f"grid-template-columns:repeat({columns},1fr);grid-auto-rows:{16 if digits else 8}px"
    return paragraphs(title) + f'<div class="items" style="{layout}">{cells}</div>'


def _shared_cells(
    scene: Scene,
    name: str,
    contents: simt.SharedContents,
    shown: range,
    touched: np.ndarray,
    digits: int,
) -> Iterable[str]:
    items, writers = contents.items.reshape(-1), contents.writers.reshape(-1).tolist()
    indices = np.column_stack(np.unravel_index(shown, contents.items.shape)).tolist()
    authors = {n: simt.index_label(n, scene.replay.block) for n in set(writers) if n >= 0}
    for place, index in zip(shown, indices, strict=True):
        value, writer = items[place], writers[place]
        kind, text, hover = "unwritten", "", f"{name}{index} has not been written"
        if writer >= 0:
            kind = "ours" if writer // simt.WARP_THREADS == scene.warp else "theirs"
            text = escape(brief(value, digits)) if digits else ""
            hover = f"{name}{index} = {value!s}, written by thread {authors[writer]}"
        yield _tag("i", text, kind + " touched" * bool(touched[place]), hover)
