"""Arrays and settings for the property tests."""

import numpy as np
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from gpulab.kernels.engine.items import ITEM_TYPES

anything = settings(
    max_examples=60,
    deadline=None,
    derandomize=True,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
engine_settings = st.fixed_dictionaries(
    {
        "chunk_size": st.one_of(st.just("auto"), st.integers(1, 64), st.integers(65, 5000)),
        "streams": st.one_of(st.just("auto"), st.integers(1, 8)),
        "readers": st.one_of(st.just("auto"), st.integers(1, 4)),
        "block_size": st.one_of(st.just("auto"), st.integers(1, 1024)),
    }
)


def random_items(rng, dtype, length):
    if dtype.kind == "b":
        return rng.random(length) < 0.5
    if dtype.kind in "iu":
        return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, length, dtype, endpoint=True)
    values = rng.normal(3, 20, length) + (1j * rng.normal(size=length) if dtype.kind == "c" else 0)
    return values.astype(dtype)


@st.composite
def arrays(draw, kinds="biufc"):
    dtype = draw(st.sampled_from([each for each in ITEM_TYPES if each.kind in kinds]))
    length = draw(st.one_of(st.integers(0, 2), st.integers(0, 300)))
    values = random_items(np.random.default_rng(draw(st.integers(0, 999))), dtype, length)
    return values.astype(dtype.newbyteorder(draw(st.sampled_from("<>"))))


def native(x):
    return x.astype(x.dtype.newbyteorder("="))
