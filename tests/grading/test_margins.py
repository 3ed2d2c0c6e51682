"""Time budgets have room on both sides, so that no grade hangs on a detail of the model."""

from dataclasses import replace

import pytest

from gpulab.grading import device
from tests.grading.notebooks import TASKS
from tests.grading.proofs import proof_of, wrong_answer

TIMED = [task for task in TASKS if any(".within(" in test for test in task.tests.values())]


def slower_link(profile):
    """Copies take a fifth longer, and the host half as long again to issue anything."""
    costs = {name: 1.5 * value for name, value in vars(profile.host).items() if "issue" in name}
    slow = profile.what_if(link_rate=profile.link.h2d_rate / 1.2)
    return replace(slow, host=replace(profile.host, **costs))


def slower_kernels(profile):
    """Kernels take a fifth longer, which leaves less for overlap to gain."""
    rates = {name: value / 1.2 for name, value in vars(profile.compute).items() if "rate" in name}
    return replace(profile, compute=replace(profile.compute, **rates))


@pytest.mark.parametrize("change", [slower_link, slower_kernels])
@pytest.mark.parametrize("task", TIMED, ids=str)
def test_points_survive_a_change_to_the_model(task, change, monkeypatch):
    monkeypatch.setattr(device, "PROFILE", change(device.PROFILE))
    assert task.failures(task.solution) == {}
    assert task.earned(task.failures(task.blank)) == 0
    for wrong in proof_of(task)["wrong"].values():
        if " times" in f" {wrong['says']}":
            assert task.earned(task.failures(wrong_answer(task, wrong))) == wrong.get("points", 0)
