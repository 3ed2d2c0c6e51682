"""What is kept of a cell's output: a bounded amount, and nothing that a browser would run."""

from dataclasses import dataclass
from typing import Any

from nbconvert.filters import strip_ansi
from nbformat import NotebookNode, v4

Message = dict[str, Any]
"""A message of Jupyter's protocol, or a part of one. Its kind decides its fields."""

IMAGES = ("image/png", "image/svg+xml")
_TEXT_CHARACTERS = 10_000


@dataclass
class OutputQuota:
    """The output that one cell has left. It is spent on arrival, so a flood is never stored."""

    characters: int = _TEXT_CHARACTERS
    image_bytes: int = 1_000_000
    messages: int = 200
    exceeded: bool = False

    def admit(self, kind: str, content: Message) -> bool:
        """Whether to keep the message, once `content` has been cut to fit."""
        if kind == "stream":
            content["text"] = self._take(content["text"])
        elif "data" in content:
            content["data"] = self._take_bundle(content["data"], kind == "execute_result")
        self.messages -= 1
        self.exceeded |= self.messages < 0
        # An error that is dropped here still counts: nbgrader takes it from the kernel's reply.
        return kind == "execute_result" or (self.messages >= 0 and content.get("text") != "")

    def _take(self, text: str) -> str:
        kept = text[: self.characters]
        self.characters -= len(kept)
        self.exceeded |= len(kept) < len(text)
        return kept

    def _take_bundle(self, data: dict[str, object], is_result: bool) -> dict[str, str]:
        text = str(data.get("text/plain", ""))
        # A short result may be partial credit, which no earlier flood should cut off.
        kept = {"text/plain": text if is_result and len(text) < 100 else self._take(text)}
        for kind in IMAGES:
            if isinstance(image := data.get(kind), str) and len(image) <= self.image_bytes:
                self.image_bytes -= len(image)
                return kept | {kind: image}
        return kept


def plain(output: NotebookNode, secret: str | None) -> NotebookNode:
    """The output with no colour codes and no `secret`, and never on standard error.

    nbgrader gives nothing for a cell that writes there, though it be only NumPy's warning.
    """

    def clean(text: str) -> str:
        text = strip_ansi(text).encode(errors="replace").decode()
        return text.replace(secret, "[seed]") if secret else text

    if output.output_type == "stream":
        return v4.new_output("stream", name="stdout", text=clean(output.text))
    if output.output_type == "error":
        traceback = _shorten(clean("\n".join(output.traceback)))
        evalue = _shorten(clean(output.evalue))
        return v4.new_output("error", ename=output.ename, evalue=evalue, traceback=[traceback])
    data = {kind: clean(value) for kind, value in output.data.items()}
    return v4.new_output(output.output_type, data=data)


def _shorten(text: str) -> str:
    half = _TEXT_CHARACTERS // 2
    return text if len(text) <= 2 * half else f"{text[:half]}\n[...]\n{text[-half:]}"
