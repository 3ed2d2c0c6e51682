import functools
from types import SimpleNamespace

import pytest


@pytest.fixture
def compile_offline(monkeypatch):
    """Real Numba's `compile_ptx`, which needs no GPU once it is told which card to aim at."""
    pytest.importorskip("numba_cuda", reason="numba-cuda is not installed")
    from numba import cuda

    card = SimpleNamespace(compute_capability=(9, 0))
    monkeypatch.setattr("numba.cuda.dispatcher.get_current_device", lambda: card)
    return functools.partial(cuda.compile_ptx, cc=card.compute_capability)
