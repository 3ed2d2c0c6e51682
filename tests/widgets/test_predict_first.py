import math

import pytest

from gpulab import GpuLabError
from gpulab.timeline import Span, Timeline
from gpulab.widgets import PredictFirst


def test_the_result_is_hidden_until_a_guess_and_the_first_guess_stands():
    asked = PredictFirst("Which <one>?", ["a", "b"], "b", "Because <so>.")
    assert "Because" not in asked._verdict.value + str(asked._repr_mimebundle_())
    asked._buttons[0].click()
    asked._buttons[1].click()
    assert asked.guess == "a"
    assert "No: the answer is “b”" in asked._verdict.value
    assert "Because &lt;so&gt;." in asked._verdict.value


@pytest.mark.parametrize(("answer", "right"), [(0.2, 0), (1.9, 0), (2.1, 1), (900, 1)])
def test_the_choice_nearest_by_ratio_is_right(answer, right):
    asked = PredictFirst("How much?", {"same": 1, "four times": 4}, answer)
    asked._buttons[right].click()
    assert "Yes" in asked._verdict.value


def test_a_timeline_is_drawn_after_the_guess():
    timeline = Timeline("predicted", "card", spans=[Span("h2d", 0, 0, 1)], seconds=1)
    asked = PredictFirst("Which?", ["a", "b"], "a", timeline)
    assert not asked._canvas.charts
    asked._buttons[0].click()
    assert asked._canvas.charts == [timeline.draw()]


@pytest.mark.parametrize(
    ("choices", "answer"),
    [
        ("ab", "a"),
        (["a"], "a"),
        (["a", "b"], "c"),
        ({"a": 0, "b": 1}, 1),
        ({"a": 1, "b": 2}, math.nan),
    ],
)
def test_a_question_that_cannot_be_marked_is_refused(choices, answer):
    with pytest.raises(GpuLabError):
        PredictFirst("Which?", choices, answer)
