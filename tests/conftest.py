"""One suite runs over both devices. A test that needs a GPU is skipped with the reason."""

import pytest

import gpulab
from gpulab.devices.probe import why_no_gpu


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and (problem := why_no_gpu()):
        pytest.skip(problem.cause)


@pytest.fixture(params=["virtual", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    """Each device in turn, made current."""
    with gpulab.use(request.param) as current:
        yield current


@pytest.fixture
def virtual():
    with gpulab.use("virtual") as current:
        yield current


@pytest.fixture(params=[pytest.param("cuda", marks=pytest.mark.gpu)])
def gpu(request):
    with gpulab.use(request.param) as current:
        yield current
