"""Output that stays folded until a question has been answered."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from html import escape
from typing import Any

from IPython import get_ipython
from IPython.display import DisplayHandle, display
from IPython.utils.capture import CapturedIO, capture_output

Bundle = dict[str, Any]
"""One output, by MIME type."""

_NOTICE = "This would give the answer away. It opens when you have guessed, above."


class Spoilers:
    """Holds what cells print and display, and puts it in their outputs when it is revealed."""

    def __init__(self) -> None:
        self._held: list[tuple[DisplayHandle, Bundle]] = []

    @contextmanager
    def hold(self) -> Iterator[None]:
        """Errors and warnings are never held. Nor is anything outside a notebook."""
        if not hasattr(get_ipython(), "kernel"):
            yield
            return
        with capture_output(stderr=False) as captured:
            yield
        self._fold(_outputs(captured))

    def reveal(self) -> None:
        for handle, bundle in self._held:
            handle.update(bundle, raw=True)
        self._held.clear()

    def _fold(self, outputs: Sequence[tuple[str | None, Bundle]]) -> None:
        """The first output is a fold that holds them all, for a reader who has no kernel."""
        inside = "".join(_as_html(bundle) for _, bundle in outputs)
        fold = f"<details><summary>{_NOTICE}</summary>{inside}</details>"
        stand_in = {"text/html": fold, "text/plain": _NOTICE}
        for display_id, bundle in outputs:
            self._held.append((display(stand_in, raw=True, display_id=display_id or True), bundle))
            stand_in = {"text/plain": ""}


def _outputs(captured: CapturedIO) -> list[tuple[str | None, Bundle]]:
    """What was printed, then what was displayed. A widget's picture keeps its id for updates."""
    shown = [((each.transient or {}).get("display_id"), each.data) for each in captured.outputs]
    return [(None, {"text/plain": captured.stdout.rstrip()})] * bool(captured.stdout) + shown


def _as_html(bundle: Bundle) -> str:
    text = bundle.get("text/plain", "")
    return bundle.get("text/html") or f"<pre>{escape(text)}</pre>" * bool(text)
