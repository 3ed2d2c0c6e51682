import pytest

from gpulab.experiments.bench import Bench


@pytest.fixture
def bench(device):
    """A bench on each device. The virtual one also checks bounds and races."""
    return Bench(device)


@pytest.fixture
def gpu_bench(gpu):
    return Bench(gpu)
