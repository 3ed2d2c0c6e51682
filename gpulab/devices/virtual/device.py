"""The Device interface on NumPy. Work is done as it is issued; only its times are put off."""

import gc
import warnings
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gpulab.devices.base import (
    Device,
    DeviceArray,
    Event,
    Memory,
    Order,
    Shape,
    Stopwatch,
    Stream,
    Task,
    Workers,
    check_backed,
    check_copy,
)
from gpulab.devices.launches import Launch, NumbaLaunch
from gpulab.devices.virtual import kernels, memory, tracing
from gpulab.devices.virtual.adoption import Adopter
from gpulab.devices.virtual.arrays import VirtualArray
from gpulab.devices.virtual.core import Core
from gpulab.devices.virtual.handles import VirtualEvent, VirtualStream, VirtualTask
from gpulab.devices.virtual.host import HostGuard, VirtualWorkers
from gpulab.devices.virtual.log import Log
from gpulab.devices.virtual.lookup import Lookup
from gpulab.devices.virtual.pinned import PinnedArray
from gpulab.devices.virtual.recorder import DEFAULT_QUEUE, IssuedOperations
from gpulab.devices.virtual.unbacked_host import UnbackedHostArray
from gpulab.errors import GpuLabError, GpuLabWarning, OutOfMemoryError
from gpulab.lines import calling_line
from gpulab.profiles import Profile
from gpulab.schedule.operations import Operation, Region
from gpulab.schedule.races import Mark
from gpulab.timeline import Timeline
from gpulab.unbacked import HostArray, UnbackedArray, address_of, order_of
from gpulab.units import format_size


class VirtualDevice(Device):
    """A GPU with the speeds and the memory of `profile`."""

    kind = "virtual"
    basis = "predicted"
    default_stream: VirtualStream

    def __init__(self, profile: Profile, *, stands_for: Device | None = None) -> None:
        self.profile, self.name = profile, profile.name
        self.default_stream = VirtualStream(self, blocking=True, queue=DEFAULT_QUEUE)
        self._stands_for = stands_for
        self._core = Core(profile)
        self._own = Lookup(self, self._core)
        self._guard = HostGuard(self._core)

    @property
    def dry_run(self) -> bool:
        return self._core.thread.dry_log is not None

    @property
    def peak_bytes(self) -> int:
        """The most device memory that has been in use at once."""
        return self._core.memory.peak

    @contextmanager
    def record_operations(self) -> Iterator[list[Operation]]:
        """A list that grows by each copy, kernel and host job of a block, as it is issued."""
        log, issued = self._core.log, IssuedOperations()
        log.listeners.append(issued)
        try:
            yield issued.operations
        finally:
            log.listeners.remove(issued)

    def is_pending(self, operation: Operation) -> bool:
        """Whether the host has yet to wait for a copy or a kernel. Asking is not a wait."""
        with self._core.lock:
            return not self._core.log.checker.is_known(operation.queue, operation.index)

    def peek(self, array: VirtualArray) -> np.ndarray:
        """The items that `array` holds now, with no copy or check. Empty if it has no storage."""
        return array.items if isinstance(array.items, np.ndarray) else np.empty(0, array.dtype)

    def memory(self) -> Memory:
        with self._core.lock, self._core as log:
            pool = self._core.memory
            for allocation in pool.collect():
                log.checker.forget(allocation)
            return Memory(pool.total - pool.used, pool.total)

    def allocate(self, shape: Shape, dtype: DTypeLike, order: Order = "C") -> VirtualArray:
        shape, dtype, nbytes = memory.measure(shape, dtype)
        with self._core.lock, self._core:
            if nbytes > self.memory().free:
                gc.collect()
                if nbytes > (now := self.memory()).free:
                    raise OutOfMemoryError(
                        f"The GPU cannot allocate {format_size(nbytes)}: {format_size(now.free)} "
                        f"of its {format_size(now.total)} are free. Delete arrays you no longer "
                        "need, or work in chunks."
                    )
            items: HostArray
            if self.dry_run:
                items = UnbackedArray(shape, dtype, order)
            else:
                items = np.ndarray(shape, dtype, memory.garbage_bytes(nbytes), order=order)
            allocation = self._core.memory.take(nbytes, _made_here("the device array"))
        return VirtualArray(self, allocation, address_of(items), items)

    def allocate_pinned(self, shape: Shape, dtype: DTypeLike, order: Order = "C") -> np.ndarray:
        shape, dtype, nbytes = memory.measure(shape, dtype)
        with self._core.lock, self._core:
            array: Any
            if self.dry_run:
                array = owner = UnbackedHostArray(shape, dtype, order)
            else:
                data = memory.garbage_bytes(nbytes)
                array, owner = PinnedArray(shape, dtype, data, order=order), data.base
            self._core.pinned.add(array, _made_here("the pinned array"), owner)
        array.guard = self._guard
        return array

    def allocate_pageable(self, shape: Shape, dtype: DTypeLike, order: Order = "C") -> np.ndarray:
        if not self.dry_run:
            return super().allocate_pageable(shape, dtype, order)
        array: Any = UnbackedHostArray(*memory.measure(shape, dtype)[:2], order)
        return array

    @contextmanager
    def pin(self, array: np.ndarray) -> Iterator[None]:
        if not array.flags.forc:
            raise GpuLabError(
                "Only a contiguous array can be pinned. Use np.ascontiguousarray first."
            )
        if not array.nbytes or self.is_pinned(array):
            yield
            return
        with self._core.lock, self._core:
            self._core.pinned.add(array, _made_here("the array", "pinned"), owner=array)
        try:
            with self._then_wait():
                yield
        finally:
            with self._core.lock, self._core:
                self._core.pinned.remove(array)

    def is_pinned(self, array: np.ndarray) -> bool:
        with self._core.lock, self._core:
            return array.nbytes > 0 and self._core.pinned_region(array) is not None

    def stream(self, *, blocking: bool = False) -> Stream:
        return VirtualStream(self, blocking)

    def event(self, *, timing: bool = False) -> Event:
        return VirtualEvent(self, timing)

    def copy(
        self,
        target: DeviceArray | np.ndarray,
        source: DeviceArray | np.ndarray,
        stream: Stream,
        *,
        chunk: int | None = None,
        numba: bool = False,
    ) -> None:
        nbytes, queue = check_copy(target, source), self._own.stream(stream)
        with self._core.lock, self._core as log:
            (to, written), (origin, read) = self._locate(target), self._locate(source)
            if not nbytes:
                return
            kind = "d2h" if to is target else "h2d" if origin is source else "d2d"
            operation, _ = log.in_stream(
                kind,
                queue,
                chunk=chunk,
                reads=(read,) if read else (),
                writes=(written,) if written else (),
                nbytes=nbytes,
                pageable=not (read and written),
                numba=numba,
            )
            if not self.dry_run:
                log.in_flight.move(operation, memory.bytes_of(to), memory.bytes_of(origin))

    def fetch(self, array: VirtualArray) -> np.ndarray:
        """A copy of `array` on the host, whatever its strides. Blocks until it is done."""
        with self._core.lock, self._core as log:
            array = self._own.array(array)
            stream, reads = self.default_stream, (array.region,)
            log.in_stream("d2h", stream, reads=reads, nbytes=array.nbytes, pageable=True)
            if isinstance(array.items, UnbackedArray):
                return self.allocate_pageable(array.shape, array.dtype, order_of(array.items))
            return array.items.copy(order="A")

    def launch(self, launch: Launch, stream: Stream, *, chunk: int | None = None) -> None:
        queue = self._own.stream(stream)
        with self._core.lock, self._core as log:
            args = self._own.argument(launch.args)
            effects = kernels.execute(launch, args, self._core.thread.prices)
            numba = isinstance(launch, NumbaLaunch)
            log.in_stream("kernel", queue, chunk=chunk, numba=numba, **effects._asdict())

    def record(self, event: Event, stream: Stream) -> None:
        own, queue = self._own.event(event), self._own.stream(stream)
        with self._core.lock, self._core as log:
            _, own.mark = log.in_stream("record", queue, numba=queue.blocking)
            own.stamp = log.stamp(own.mark) if own.timing else None

    def wait(self, stream: Stream, event: Event) -> None:
        queue = self._own.stream(stream)
        with self._core.lock, self._core as log:
            log.in_stream("wait", queue, self._marks(log, event), numba=queue.blocking)

    def synchronize(self, target: Stream | Event | Task | None = None) -> None:
        with self._core.lock, self._core as log:
            log.synchronize(self._marks(log, target))
        if isinstance(target, VirtualTask) and target.error:
            raise target.error

    def is_done(self, target: Stream | Event) -> bool:
        with self._core.lock, self._core as log:
            return log.poll(self._marks(log, target))

    def elapsed(self, start: Event, end: Event) -> float:
        with self._core.lock, self._core as log:
            return log.between(self._own.event(start), self._own.event(end))

    @contextmanager
    def workers(self, count: int) -> Iterator[Workers]:
        workers = VirtualWorkers(self._core, self._guard, self._own, count)
        try:
            yield workers
        finally:
            with self._core.lock, self._core as log:
                log.synchronize(workers.unfinished)

    @contextmanager
    def stopwatch(self) -> Iterator[Stopwatch]:
        log = self._core.log
        watch, start = Stopwatch(), log.scheduler.now
        yield watch
        watch.seconds = log.scheduler.now - start

    @contextmanager
    def trace(self, *, dry_run: bool = False) -> Iterator[Timeline]:
        timeline = Timeline(self.basis, self.name, self.profile)
        self.synchronize()
        with ExitStack() as stack:
            if dry_run and not self.dry_run:
                adopter = Adopter(self, self._stands_for) if self._stands_for else None
                stack.enter_context(tracing.rehearsal(self._core, adopter))
            with tracing.recording(self._core, timeline), self._then_wait():
                yield timeline
                with self._core.lock, self._core as log:
                    log.drain()  # so that the trace's own wait is not shown as the program's

    def extrapolate(self, turns: range) -> Iterable[int]:
        return tracing.some_turns(self._core, turns) if self.dry_run else turns

    @contextmanager
    def _then_wait(self) -> Iterator[None]:
        """Wait for the device after a block. If the block failed, find no second fault in it."""
        try:
            yield
        except BaseException:
            with self._core.lock, self._core as log:
                log.recover()
            raise
        self.synchronize()

    def _locate(self, array: Any) -> tuple[HostArray, Region | None]:
        """The items of one side of a copy, and their region unless they are pageable."""
        if not self.dry_run:
            check_backed(array)
        if isinstance(array, HostArray):
            if isinstance(array, PinnedArray) and array.guard not in (None, self._guard):
                warnings.warn(
                    "This array was pinned for another device, so here it counts as pageable. "
                    "Make it in the same `gpulab.use` block as the work that uses it.",
                    GpuLabWarning,
                    stacklevel=2,
                )
            return array, self._core.pinned_region(array)
        own = self._own.array(array)
        return own.items, own.region

    def _marks(self, log: Log, target: Stream | Event | Task | None) -> list[Mark]:
        """The operations that must end for `target` to be done."""
        tails = log.checker.tails
        if target is None:
            return [mark for lane, mark in tails.items() if lane >= DEFAULT_QUEUE]
        if isinstance(target, Stream):
            stream = self._own.stream(target)
            others = log.ahead_of(stream) if stream is self.default_stream else []
            return [*others, tails[stream.queue]] if stream.queue in tails else others
        mark = self._own.awaited(target).mark
        return [mark] if mark else []


def _made_here(what: str, verb: str = "made") -> str:
    line = calling_line()
    return f"{what} {verb} at {line}" if line else what
