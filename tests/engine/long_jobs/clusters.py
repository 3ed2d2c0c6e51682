"""A real Dask cluster on loopback, with no dashboard."""

import contextlib

import pytest


@contextlib.contextmanager
def local_client(*, processes, workers=2):
    distributed = pytest.importorskip("distributed", reason="needs the dask extra")
    with (
        distributed.LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            processes=processes,
            protocol="tcp://",
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",  # Even with no dashboard, None would take port 8787.
            scheduler_kwargs={"dashboard": False},
            memory_limit=0,
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client
