"""A question that takes the learner's guess before it shows the result."""

import math
import numbers
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import ipywidgets

from gpulab.charts.canvas import Canvas
from gpulab.charts.shapes import ChartData
from gpulab.errors import GpuLabError
from gpulab.timeline import Timeline
from gpulab.widgets.frame import Frame, paragraphs
from gpulab.widgets.spoilers import Spoilers


class PredictFirst(Frame):
    """Ask `question`, with a button for each choice, and show `result` after the first click.

    `answer` is the right choice. Where it depends on the card, let `choices` map each label to a
    number and compute `answer`: the choice nearest to it, by ratio, is the right one. An
    `answer` that is a whole number may be missing from a list of choices, as it will be once a
    learner has edited the code that computes it.
    """

    _caption = "A saved picture. To make a guess, run the cells above and then this one."

    def __init__(
        self,
        question: str,
        choices: Sequence[str] | Mapping[str, float],
        answer: str | float,
        result: str | Timeline = "",
    ) -> None:
        self.guess: str | None = None
        self._question, self._result = question, result
        self._right = _right_choice(choices, answer)
        self._buttons = [ipywidgets.Button(description=str(choice)) for choice in choices]
        for button in self._buttons:
            button.on_click(self._reveal)
        self._verdict, self._canvas, self._spoilers = ipywidgets.HTML(), Canvas(), Spoilers()
        self._told = ""
        asked = ipywidgets.HTML(paragraphs(f"Predict first. {question}", "gpulab-question"))
        guesses = ipywidgets.HBox(self._buttons).add_class("gpulab-guesses")
        super().__init__([asked, guesses, self._verdict, self._canvas])

    def after_guess(self) -> AbstractContextManager[None]:
        """A `with` block whose output stays folded until the guess is made, even in Run All."""
        return self._spoilers.hold() if self.guess is None else nullcontext()

    def _reveal(self, clicked: ipywidgets.Button) -> None:
        if self.guess is not None:
            return
        self.guess = clicked.description
        clicked.add_class("mod-active")
        for button in self._buttons:
            button.disabled = button is not clicked
        right = f"“{self._right}”"
        verdict = f"Yes: {right}." if self.guess == self._right else f"No: the answer is {right}."
        if isinstance(self._result, Timeline):
            self._canvas.show([self._result.draw()])
        else:
            verdict += f"\n{self._result}"
        self._told, self._verdict.value = verdict, paragraphs(verdict)
        self._spoilers.reveal()
        self._retake_picture()

    def __repr__(self) -> str:
        choices = "  |  ".join(button.description for button in self._buttons)
        return f"Predict first. {self._question}\n{choices}"

    def _parts(self) -> list[ChartData | str]:
        guessed = f"You guessed “{self.guess}”. {self._told}" if self._told else ""
        return [repr(self), guessed, *self._canvas.charts]


def _right_choice(choices: Sequence[str] | Mapping[str, float], answer: Any) -> str:
    if isinstance(choices, str) or len(choices) < 2:
        raise GpuLabError(f"choices is {choices!r}. Give a list of two or more.")
    labels = [str(choice) for choice in choices]
    if not isinstance(choices, Mapping) or isinstance(answer, str):
        if isinstance(answer, numbers.Integral) and str(answer) not in labels:
            return f"{answer:,}"
        if str(answer) not in labels:
            raise GpuLabError(f"The answer {answer!r} is not a choice. Use one of {labels}.")
        return str(answer)
    if answer == 0:
        answer = min(choices.values())
    for number in (answer, *choices.values()):
        if not (isinstance(number, numbers.Real) and 0 < float(number) < math.inf):
            raise GpuLabError(f"Choices are compared by ratio, so {number!r} must be above zero.")
    return str(min(choices, key=lambda choice: abs(math.log(choices[choice] / answer))))
