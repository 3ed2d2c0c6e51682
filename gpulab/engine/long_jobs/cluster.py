"""Runs a job's parts on the workers of a Dask cluster.

A part writes only its own bytes, and the same ones each time. So Dask may run it again when a
worker is lost, and nothing has to be undone.
"""

import json
import os
import pickle
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple, TypeVar, cast

import numpy as np

from gpulab.devices.current import chosen, current, open_device, use
from gpulab.engine.long_jobs.parts import FinishedPart, LocalRunner, Outline
from gpulab.engine.request import JobRequest
from gpulab.engine.settings import Settings
from gpulab.engine.sinks import Sink
from gpulab.engine.sinks.drafts import BufferSink, DraftSink, GuestSink
from gpulab.engine.sources import Source, fingerprint
from gpulab.engine.sources.arrays import root_memmap
from gpulab.engine.sources.handle import user_path
from gpulab.errors import GpuLabError
from gpulab.profiles import Profile

try:
    import cloudpickle
    from dask import is_dask_collection
    from distributed import Client, Future, KilledWorker, get_worker
except ImportError as error:
    raise GpuLabError(
        "A cluster needs Dask. Install it with `python3 start.py --extra dask setup`, or "
        '`pip install "dask[distributed]"`.'
    ) from error

T = TypeVar("T")


class _Order(NamedTuple):
    """What a worker needs in order to open the job for itself."""

    request: JobRequest
    fingerprints: list[str | None]
    """None where it would take reading the whole source, as for an array in memory."""
    device: Profile | str | None
    """The caller's choice. Without one, a worker uses its own default."""


class _Reply(NamedTuple):
    """A finished part, and where its results are."""

    part: FinishedPart
    written_bytes: int = 0
    results: np.ndarray | None = None


def connect(scheduler: str) -> Client:
    """A client of the scheduler at this address, or of the one that wrote this JSON file."""
    path = os.path.expanduser(scheduler)
    # Given no address Dask would start a cluster here, and it waits for ever for a missing file.
    if not scheduler.strip() or (path.lower().endswith(".json") and not os.path.isfile(path)):
        raise GpuLabError(f"There is no scheduler file {scheduler!r}. Start the scheduler first.")
    try:
        address = json.loads(Path(path).read_bytes())["address"] if os.path.isfile(path) else path
        return Client(address, set_as_default=False)
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise GpuLabError(
            f"No Dask scheduler answers at {scheduler} ({error}). Give the address that `dask "
            "scheduler` prints, such as tcp://host:8786, or its --scheduler-file."
        ) from error


class ClusterRunner:
    """Gives the parts to Dask. The caller opens no GPU, so it may run on a login node."""

    def __init__(self, client: Client, request: JobRequest, sources: Sequence[Source]) -> None:
        if not isinstance(client, Client) or client.asynchronous or client.status != "running":
            raise GpuLabError(
                f"client is {client!r}. Give a `dask.distributed.Client` that is open and not "
                "asynchronous, such as `Client(cluster)` or `Client('tcp://host:8786')`."
            )
        self._client = client
        self.job, _ = request.job(open_device("virtual"), sources)
        # As a task's result it travels once to each worker, and is made again if it is lost.
        self._order = client.submit(bytes, _pack(request, sources), pure=False)
        self._outline = _result(client.submit(_outline, self._order, pure=False), Outline)
        self.at_once = sum(client.nthreads().values())

    def outline(self) -> Outline:
        return self._outline

    def run(
        self, parts: Sequence[range], settings: Settings, sink: Sink | None
    ) -> Generator[FinishedPart]:
        draft = (sink.value.absolute(), sink.name) if isinstance(sink, DraftSink) else None
        same = {"order": self._order, "settings": settings, "draft": draft}
        waiting = self._client.map(
            _run_part, parts, **same, kind=self._outline.device_kind, key="gpulab-part", pure=False
        )[::-1]
        try:
            while waiting:
                part, written_bytes, results = _result(waiting[-1], _Reply)
                waiting.pop().release()
                if isinstance(sink, DraftSink):
                    sink.count_written(written_bytes)
                elif sink and results is not None:
                    sink.write_from(results, part.result_stop - results.size)
                yield part
        finally:
            for future in [*waiting, self._order]:
                future.release()


def _pack(request: JobRequest, sources: Sequence[Source]) -> bytes:
    """The order, with paths that do not depend on a worker's folder, and without `out`'s items."""
    for source in sources:
        _check_can_travel(source)
    out, byte_order = request.out, request.out_byte_order
    if isinstance(out, str | os.PathLike):
        out = user_path(out).absolute()
    elif isinstance(out, np.ndarray):
        byte_order = byte_order if out.dtype.isnative else out.dtype.byteorder
        out = None
    references = [source.reference for source in sources]
    device = chosen()
    order = _Order(
        request._replace(sources=references, out=out, out_byte_order=byte_order),
        [None if source.version() is None else fingerprint(source) for source in sources],
        None if device is None else "cuda" if device.kind == "cuda" else device.profile,
    )
    try:
        return cloudpickle.dumps(order)
    except Exception as error:
        raise GpuLabError(
            f"The job cannot be sent to the workers ({error}). Let its function refer only to "
            "what can be pickled, and make the rest inside it."
        ) from error


def _check_can_travel(source: Source) -> None:
    if root_memmap(source.array) is not None:
        raise GpuLabError(
            "A memmap would be read whole and sent to every worker. Give its file's path instead."
        )
    if is_dask_collection(source.reference):
        raise GpuLabError(
            f"{source.name} is computed by Dask, so the workers would wait for each other for "
            "ever. Give the file or the Zarr array behind it, or leave `client` out."
        )


def _result(future: Future, kind: type[T]) -> T:
    try:
        return cast(T, future.result())
    except KilledWorker as error:
        raise GpuLabError(
            f"One part of the job was running on {error.allowed_failures + 1} workers in turn when "
            "they died. See their logs; if they ran out of memory, lower `chunk_size`."
        ) from error
    except CancelledError as error:
        raise GpuLabError(
            "The cluster has dropped the job: its scheduler stopped, or the client was closed or "
            "cut off. Run it again; with `resume` from the start, little is lost."
        ) from error


# The rest runs on a worker.


@contextmanager
def _opened(packed: bytes) -> Iterator[LocalRunner]:
    request, fingerprints, device = pickle.loads(packed)
    with use(device or current()) as device, ExitStack() as stack:
        try:
            sources = request.open_sources(stack)
        except GpuLabError as error:
            raise GpuLabError(
                f"The worker {get_worker().address} cannot open the source, which must have the "
                f"same path on every machine. {error}"
            ) from error
        for source, expected in zip(sources, fingerprints, strict=True):
            source.swap_cure = None  # The caller has been warned.
            if expected and fingerprint(source) != expected:
                raise GpuLabError(
                    f"{source.name} is not the same on the worker {get_worker().address} as it "
                    "was for the caller. Use a shared file system, and let its writer finish."
                )
        yield LocalRunner(device, request, sources)


def _outline(order: bytes) -> Outline:
    with _opened(order) as runner:
        return runner.outline()


def _run_part(
    frames: range, *, order: bytes, settings: Settings, draft: tuple[Path, Path] | None, kind: str
) -> _Reply:
    worker = get_worker().address
    with _opened(order) as runner:
        if runner.device.kind != kind:
            raise GpuLabError(
                f"The worker {worker} has the device {runner.device.kind!r}, and another has "
                f"{kind!r}. Run `gpulab doctor` on each, or choose one with `gpulab.use`."
            )

        def run(sink: Sink | None) -> FinishedPart:
            return runner.run_part(frames, settings, sink)._replace(worker=worker)

        if runner.output is None:
            return _Reply(run(None))
        if draft is None:
            bounds = map(runner.job.result_bytes, (frames.start, frames.stop))
            buffer = BufferSink(runner.output, *bounds)
            return _Reply(run(buffer), results=buffer.value)
        with GuestSink(*draft, runner.output) as guest:
            return _Reply(run(guest), guest.written_bytes)
