"""One suite runs over both devices. A test that needs a GPU is skipped with the reason."""

import gc
import os
import signal

import hypothesis
import pytest

import gpulab
from gpulab.devices.probe import why_no_gpu

SLOWEST_FIRST = ("_in_browser.py", "tests/grading/classroom/", "tests/notebooks/", "tests/grading/")

# No test may fail for a busy machine.
hypothesis.settings.register_profile(
    "untimed", deadline=None, suppress_health_check=[hypothesis.HealthCheck.too_slow]
)
hypothesis.settings.load_profile("untimed")


def pytest_configure(config):
    # xdist would begin with the files that have the most tests, and so end with the slowest.
    config.option.loadscopereorder = False
    # A shell's background job inherits an ignored SIGINT, and no test could interrupt anything.
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(items):
    """End with short files, so that no worker waits long for another."""

    def place(item):
        path = item.path.as_posix()
        return [part not in path for part in SLOWEST_FIRST]

    items.sort(key=place)


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Spare the garbage collector the modules and tests, which last to the end."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.fixture(scope="module", autouse=True)
def spare_the_collector():
    """What outlives a file, such as imports, caches and widgets, need not be searched again."""
    yield
    gc.collect()
    gc.freeze()


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and (problem := why_no_gpu()):
        pytest.skip(problem.cause)


@pytest.fixture(scope="session", autouse=True)
def ptx_cache(tmp_path_factory):
    """Each run compiles afresh, once for all its workers, and leaves nothing in the user's home."""
    own = tmp_path_factory.getbasetemp()
    shared = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GPULAB_PTX_CACHE", str(shared / "ptx"))
        yield


@pytest.fixture(params=["nvrtc", "clang"])
def compiler(request, monkeypatch):
    """Each compiler of CUDA C in turn, made current."""
    from gpulab.compilers import find_compiler

    monkeypatch.setenv("GPULAB_COMPILER", request.param)
    if not find_compiler():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{request.param} is not installed")
    return request.param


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
