from dataclasses import replace

import numpy as np
import pytest

from gpulab import GpuLabError
from gpulab.experiments import pipeline
from gpulab.experiments.pipeline import Pipeline, PipelineSettings, measure, predict
from gpulab.profiles import find_profile
from gpulab.units import GiB, KiB, MiB

PROFILE = find_profile()
RAGGED = PipelineSettings(4 * 10_007, 4 * 1024, streams=3, block_size=96, kernel_rounds=50)
VARIANTS = [RAGGED, replace(RAGGED, issue_order="breadth"), replace(RAGGED, pinned=False)]


@pytest.mark.parametrize("settings", [*VARIANTS, replace(RAGGED, chunk_bytes=GiB)])
def test_every_item_is_worked_on_once(device, settings):
    data = (device.allocate_pinned if settings.pinned else np.empty)(10_007, np.float32)
    data[:] = expected = np.random.default_rng(0).uniform(2, 9, data.size).astype(np.float32)
    for _ in range(settings.kernel_rounds):
        expected = expected * np.float32(0.999) + np.float32(0.001)
    assert Pipeline(settings, device, data).run() > 0
    np.testing.assert_allclose(data, expected, rtol=1e-5)


@pytest.mark.parametrize("settings", VARIANTS)
def test_a_run_does_the_steps_that_were_predicted(device, settings):
    def steps(timeline):
        return [(s.kind, s.chunk, s.nbytes, s.pageable, s.blocks) for s in timeline.spans]

    timeline = measure(settings)
    assert timeline.basis == device.basis
    assert steps(timeline) == steps(predict(settings))


@pytest.mark.parametrize("settings", VARIANTS)
def test_the_prediction_is_what_the_virtual_gpu_makes_of_the_loop(virtual, settings):
    assert measure(settings).seconds == pytest.approx(predict(settings).seconds)


@pytest.mark.parametrize(
    "settings",
    [
        PipelineSettings(64 * MiB + 4, 64 * KiB, streams=4, kernel_rounds=1),
        PipelineSettings(4 * GiB, 4 * MiB, streams=3),
        PipelineSettings(4 * GiB, 4 * MiB, streams=7, issue_order="breadth", kernel_rounds=8000),
        PipelineSettings(4 * GiB, 4 * MiB, streams=64, kernel_rounds=1),
        PipelineSettings(1 * GiB, 1 * MiB, streams=2, pinned=False),
    ],
)
def test_extrapolation_agrees_with_scheduling_every_chunk(settings, monkeypatch):
    quick = predict(settings, PROFILE)
    monkeypatch.setattr(pipeline, "_SCHEDULED_CHUNKS", 10**6)
    whole = predict(settings, PROFILE)
    assert len(quick.spans) + quick.omitted_spans == len(whole.spans) > len(quick.spans)
    assert quick.seconds == pytest.approx(whole.seconds, rel=0.02)


def test_a_million_chunks_are_predicted_from_a_few_hundred(virtual):
    settings = PipelineSettings("64GiB", "64KiB")
    timeline = predict(settings)
    assert len(timeline.spans) < 1000
    assert timeline.seconds > settings.chunks * PROFILE.host.launch_issue_seconds
    with pytest.raises(GpuLabError, match="can be predicted, but not run"):
        measure(settings)


def test_memory_follows_chunks_and_streams():
    settings = PipelineSettings(100 * MiB, 8 * MiB, streams=3)
    assert (settings.device_bytes, settings.pinned_bytes) == (24 * MiB, 100 * MiB)
    assert replace(settings, streams=64).device_bytes == 100 * MiB
    assert replace(settings, pinned=False).pinned_bytes == 0
    with pytest.raises(GpuLabError, match="smaller chunks or fewer streams"):
        predict(PipelineSettings(1024 * GiB, 512 * GiB), PROFILE)


@pytest.mark.parametrize(
    "wrong",
    [
        {"file_bytes": 3},
        {"chunk_bytes": "big"},
        {"streams": 0},
        {"streams": 2.5},
        {"block_size": 2048},
        {"kernel_rounds": -1},
        {"issue_order": "random"},
    ],
)
def test_an_impossible_setting_is_named(wrong):
    with pytest.raises(GpuLabError, match=next(iter(wrong))):
        PipelineSettings(**wrong)
