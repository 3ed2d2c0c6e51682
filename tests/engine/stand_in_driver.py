"""C functions with the driver's signatures that do their work on the virtual GPU.

The compiled loop cannot tell them from the real ones, so with no GPU its bytes still move and
its ordering is still checked for races.
"""

import ctypes
import threading
from dataclasses import replace
from fractions import Fraction

import numpy as np

from gpulab import GpuLabError
from gpulab.devices.driver import DriverCalls
from gpulab.engine.ring import Ring

WORD = ctypes.c_int64
CONTEXT = 7


def c_function(function, arguments):
    """Keep the result alive for as long as its address is in use."""
    return ctypes.CFUNCTYPE(WORD, *[WORD] * arguments, use_errno=True)(function)


def address_of(function):
    return ctypes.cast(function, ctypes.c_void_p).value


class StandInDriver:
    context = CONTEXT
    tracing = True

    def __init__(self, device, monkeypatch):
        self.device, self.stamps, self.failure, self.uploads = device, [], None, 0
        self._objects, self._launches, self._contexts = [], {}, {}
        verbs = self._set_context, self._synchronize, self._upload, self._record, self._launch
        self._functions = [
            c_function(self._guarded(verb), count)
            for verb, count in zip(verbs, (1, 1, 4, 2, 11), strict=True)
        ]
        self.calls = DriverCalls(*map(address_of, self._functions))
        work = Ring.work

        def spy(ring, chunk):
            self.ring, result = ring, work(ring, chunk)
            self._launches |= {launch.function: launch for launch in result.launches}
            return result

        monkeypatch.setattr(Ring, "work", spy)
        monkeypatch.setattr(device, "driver", lambda: self)

    def handle(self, target):
        if target not in self._objects:
            self._objects.append(target)
        return self._objects.index(target)

    def address(self, array):
        return (array if isinstance(array, np.ndarray) else array.items).ctypes.data

    def error(self, status):
        return self.failure or GpuLabError(f"status {status}")

    def report(self, record):
        self.stamps.append(record)

    def _guarded(self, verb):
        def call(*args):
            try:
                verb(*args)
                assert self._contexts[threading.get_ident()] == CONTEXT
            except BaseException as failure:
                self.failure = self.failure or failure
                return 999
            return 1 << 32  # A C int fills only the low half of the register.

        return call

    def _set_context(self, context):
        self._contexts[threading.get_ident()] = context

    def _synchronize(self, event):
        self.device.synchronize(self._objects[event])

    def _record(self, event, stream):
        self.device.record(self._objects[event], self._objects[stream])

    def _upload(self, target, source, nbytes, stream):
        self.uploads += 1
        host = self._find([slot.inputs[0] for slot in self.ring.slots], source, nbytes)
        self.device.copy(self._on_device(target, nbytes), host, self._objects[stream])

    def _launch(self, function, blocks, gy, gz, threads, by, bz, shared, stream, pointers, extra):
        assert (gy, gz, by, bz, shared, extra) == (1, 1, 1, 1, 0, 0)
        model = self._launches[self._objects[function]]
        words = [
            WORD.from_address(p).value for p in (WORD * len(model.args)).from_address(pointers)
        ]
        # A pointer has no length. Arrays before the item count grow with it; later ones are fixed.
        at = next(i for i, like in enumerate(model.args) if isinstance(like, np.int64))
        scales = [
            Fraction(words[at], int(model.args[at])) if i < at else 1 for i in range(len(words))
        ]
        args = tuple(map(self._argument, model.args, words, scales))
        work = replace(model.work, blocks=blocks, block_threads=threads)
        self.device.launch(replace(model, args=args, work=work), self._objects[stream])

    def _argument(self, like, word, scale):
        if isinstance(like, np.generic):
            return np.frombuffer(np.int64(word).tobytes(), like.dtype, 1)[0]
        return self._on_device(word, int(like.nbytes * scale)).view(like.dtype)

    def _on_device(self, address, nbytes):
        arrays = [each for each in (self.ring._memory, self.ring._target) if each is not None]
        return self._find(arrays, address, nbytes)

    def _find(self, arrays, address, nbytes):
        for array in arrays:
            start = address - self.address(array)
            if start >= 0 and start + nbytes <= array.nbytes:
                return array[start : start + nbytes]
        raise AssertionError(f"{nbytes} bytes at {address:#x} are in no buffer")
