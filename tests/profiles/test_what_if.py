from dataclasses import replace

import pytest

import gpulab
from gpulab import GpuLabError, cuda
from gpulab.profiles import find_profile, load_profile, profile_for, save_profile

PROFILE = replace(find_profile(), recordings={"saxpy": []})


def test_a_what_if_is_labelled_and_borrows_nothing(tmp_path):
    edited = PROFILE.what_if(link_rate=12e9).what_if(copy_engines=1)
    assert edited == PROFILE.what_if(link_rate=12e9, copy_engines=1)
    assert edited.name == edited.gpu.name == "what-if with a link of 12 GB/s and one copy engine"
    assert edited.recordings == {}
    assert profile_for(edited.gpu.name) is None
    assert load_profile(save_profile(edited, tmp_path / "edited.json")).edits == edited.edits


def test_a_what_if_reads_well_inside_a_sentence():
    with gpulab.use(PROFILE.what_if(copy_engines=1)), gpulab.trace() as timeline:
        cuda.to_device([1.0])
    assert "(predicted for a what-if with one copy engine)" in timeline.explain()


def test_no_copy_outruns_a_slower_link():
    link = PROFILE.what_if(link_rate=1e9).link
    assert link.h2d_rate == link.pageable_h2d_rate == 1e9
    assert link.two_way_rate < 1e9
    assert all(seconds >= nbytes / 1e9 for nbytes, seconds in link.pageable_h2d_seconds)


def test_a_what_if_that_changes_nothing_is_the_measured_profile():
    assert PROFILE.what_if() is PROFILE
    assert PROFILE.what_if(copy_engines=2, link_rate=PROFILE.link.h2d_rate) is PROFILE


@pytest.mark.parametrize(
    "edit", [{"link_rate": 12}, {"link_rate": "fast"}, {"link_rate": 1e999}, {"copy_engines": 0}]
)
def test_nonsense_is_refused(edit):
    with pytest.raises(GpuLabError, match=next(iter(edit))):
        PROFILE.what_if(**edit)
