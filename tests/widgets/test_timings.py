from types import SimpleNamespace

import pytest

from gpulab import GpuLabError, experiments
from gpulab.widgets import timings

CASES = [{"stride": 1}, {"stride": 99}, {"stride": 2}]


@pytest.fixture
def calls():
    return []


@pytest.fixture
def results(virtual, calls):
    def experiment(**case):
        calls.append(case)
        return experiments.bank_conflicts(**case)

    return timings.Timings(experiment)


def test_a_recording_is_read_whole_with_no_pauses(results, calls):
    assert not results.must_measure(CASES)
    assert list(results.fetch(CASES)) == []
    assert calls == [{}, {"stride": 99}]
    assert results.of({"stride": 1}, "slowdown") == 1
    assert results.basis.startswith("recorded on")


def test_a_refusal_is_kept_and_costs_no_other_case(results):
    list(results.fetch(CASES))
    with pytest.raises(GpuLabError) as refused:
        experiments.bank_conflicts(stride=99)
    assert results.refusal(*CASES) == str(refused.value)
    assert [results.has(case) for case in CASES] == [True, False, True]


def test_measuring_can_be_dropped_between_cases_and_repeats_none(results, calls, monkeypatch):
    monkeypatch.setattr(timings, "current", lambda: SimpleNamespace(basis="measured"))
    dropped = results.fetch(CASES)
    next(dropped)
    assert calls == []
    next(dropped)
    assert calls == CASES[:1]
    assert results.must_measure(CASES)
    list(results.fetch(CASES + CASES))
    assert calls == CASES
    assert not results.must_measure(CASES)


def test_a_table_is_measured_once_and_a_refused_one_is_tried_again(results, calls, monkeypatch):
    monkeypatch.setattr(timings, "current", lambda: SimpleNamespace(basis="measured"))
    assert [list(results.table()), list(results.table())] == [[None], []]
    for _ in range(2):
        with pytest.raises(GpuLabError):
            list(results.table(stride=99))
    assert calls == [{}, {"stride": 99}, {"stride": 99}]
