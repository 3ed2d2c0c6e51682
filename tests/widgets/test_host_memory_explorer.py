import numpy as np
import pytest

import gpulab
from gpulab import cuda, experiments
from gpulab.experiments.numba_copies import download_seconds
from gpulab.profiles import find_profile
from gpulab.units import MiB, format_seconds
from gpulab.widgets import HostMemoryExplorer
from tests.widgets.driving import check_view, drive_to_both_ends

TOPICS = {
    "one copy": {"size", "direction"},
    "many copies": {"pieces", "memory"},
    "against NumPy": {"items", "steps", "memory"},
}


@pytest.mark.parametrize("topic", TOPICS)
def test_a_topic_shows_just_the_controls_that_change_its_chart(virtual, topic):
    explorer = HostMemoryExplorer(topic=topic)
    views = drive_to_both_ends(explorer)
    assert not any(view.problem for view in views.values())
    changing = {n for n in explorer.controls if views[n, "first"].charts != views[n, "last"].charts}
    visible = {n for n, control in explorer._placed.items() if control.layout.display != "none"}
    assert changing == visible == {"topic", *TOPICS[topic]}


def test_a_control_that_was_left_out_stays_out_of_the_picture(virtual):
    explorer = HostMemoryExplorer(show=["topic", "pieces"])
    explorer.set(topic="many copies")
    assert ">Topic: many copies · Pieces: 64<" in explorer._repr_mimebundle_()["image/svg+xml"]


def test_the_chart_and_the_words_give_the_time_of_a_learners_own_copy(virtual):
    view = HostMemoryExplorer(size="4MiB", direction="download").view
    seconds = download_seconds(cuda.pinned_array(MiB, np.float32))
    (pinned,) = (line for line in view.charts[0].lines if line.name == "pinned")
    assert pinned.y[pinned.x.index(4 * MiB)] == pytest.approx(4 * MiB / seconds / 1e9)
    assert f"Pinned: 4 MiB takes {format_seconds(seconds)}" in view.words
    assert view.charts[0].basis.startswith("predicted for")


@pytest.mark.parametrize(("items", "winner"), [(1 << 10, "NumPy"), (1 << 23, "The GPU")])
def test_the_winner_is_named(virtual, items, winner):
    explorer = HostMemoryExplorer(topic="against NumPy", items=items, steps=16, memory="pinned")
    assert f". {winner} is " in explorer.view.words


def test_an_experiment_runs_once_however_often_it_is_drawn(virtual, monkeypatch):
    calls = []

    def counted(**settings):
        calls.append(settings["memory"])
        return experiments.many_copies(**settings)

    monkeypatch.setattr("gpulab.widgets.host_memory_explorer.many_copies", counted)
    drive_to_both_ends(HostMemoryExplorer(topic="many copies"))
    assert calls == ["pageable", "pinned"]


def test_a_profile_without_recordings_predicts_a_copy_and_says_that_the_rest_is_missing():
    with gpulab.use(find_profile(None).what_if(link_rate=3e9)):
        assert "what-if" in check_view(HostMemoryExplorer()).charts[0].basis
        assert "no recording" in check_view(HostMemoryExplorer(topic="many copies")).problem


@pytest.mark.parametrize("topic", TOPICS)
def test_a_gpu_measures(gpu, topic):
    assert check_view(HostMemoryExplorer(topic=topic)).charts[0].basis.startswith("measured on")
