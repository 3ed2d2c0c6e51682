"""`cuda.vectorize`: a function of numbers, applied to whole arrays by a kernel."""

from collections.abc import Callable, Sequence

import numpy as np

from gpulab.cuda.arrays import DeviceNDArray
from gpulab.cuda.memory import device_array, to_device
from gpulab.cuda.reduction import Reduce, one_dimension
from gpulab.cuda.refusals import missing
from gpulab.cuda.streams import StreamOrZero
from gpulab.cuda.ufuncs.loops import (
    Operand,
    UFuncLoop,
    checked_signatures,
    launch,
    loops_for,
    operand,
    refusal_of,
)
from gpulab.errors import GpuLabError, KernelError
from gpulab.unbacked import Lengths, broadcast_shapes


class UFunc:
    """Broadcasts its arguments as NumPy does, but converts no array: the dtypes must be exact."""

    def __init__(self, name: str, loops: list[UFuncLoop]) -> None:
        self.__name__, self._loops = name, loops
        self._reductions = {loop.dtypes: Reduce(loop.core) for loop in loops}
        if any(loop.result is None or any(loop.ndims) for loop in loops):
            raise KernelError(
                f"Each signature of {name} must take numbers and return one, as "
                "'float32(float32, float32)' does. For arrays, use cuda.guvectorize."
            )

    def __call__(
        self, *args: object, out: object = None, stream: StreamOrZero = 0, **others: object
    ) -> Operand:
        """The result is on the device, and the call does not block, if any argument is there."""
        if others or len(args) != len(self._loops[0].dtypes):
            raise KernelError(
                f"{self.__name__} takes {len(self._loops[0].dtypes)} arguments in order, and then "
                f"only out= and stream=. It is given {', '.join([str(len(args)), *others])}."
            )
        numbers = [isinstance(arg, int | float | complex | np.number) for arg in args]
        inputs = list(map(operand, args))
        loop = self._loop_for([each.dtype for each in inputs], numbers)
        assert loop.result is not None
        for position in np.flatnonzero(numbers):
            inputs[position] = _as_item(args[position], loop.dtypes[position])
        shape = self._broadcast([each.shape for each in inputs])
        target = None if out is None else self._checked_out(operand(out), shape, loop.result)
        arrays = [to_device(_packed(each), stream) for each in inputs]
        if isinstance(target, DeviceNDArray):
            result = target
        else:
            result = device_array(shape, loop.result, stream=stream)
        launch(loop, [*arrays, result], [0] * (len(arrays) + 1), shape, stream)
        on_device = any(isinstance(each, DeviceNDArray) for each in inputs)
        if isinstance(target, DeviceNDArray) or (target is None and on_device):
            return result
        return result.copy_to_host(target, stream)

    def reduce(self, arg: object, stream: StreamOrZero = 0) -> object:
        """Join the items of an array of one dimension, in no fixed order. Blocks."""
        if len(self._loops[0].dtypes) != 2:
            raise KernelError(f"{self.__name__} cannot reduce: that takes a function of two.")
        items = one_dimension(arg, stream)
        if not items.size:
            raise GpuLabError("An empty array cannot be reduced. Check its size first.")
        loop = self._loop_for([items.dtype] * 2, [False] * 2)
        return self._reductions[loop.dtypes].join_all(items, None, stream).getitem(0, stream)

    def __getattr__(self, name: str) -> object:
        raise missing("A ufunc for CUDA", name, "It can be called, and it has reduce.")

    def __repr__(self) -> str:
        return f"<CUDA ufunc {self.__name__}>"

    def _loop_for(self, given: list[np.dtype], numbers: list[bool]) -> UFuncLoop:
        """The signature that fits exactly or, failing that, the only one that fits the arrays."""
        fitting = [
            loop
            for loop in self._loops
            if all(n or a == b for n, a, b in zip(numbers, given, loop.dtypes, strict=True))
        ]
        fitting = [loop for loop in fitting if list(loop.dtypes) == given][:1] or fitting
        if len(fitting) > 1:
            raise KernelError(
                f"These numbers fit {len(fitting)} signatures of {self.__name__}. Give them "
                "types, as in np.float32(2)."
            )
        if not fitting:
            raise refusal_of(self.__name__, given, self._loops)
        return fitting[0]

    def _broadcast(self, shapes: Sequence[Lengths]) -> Lengths:
        try:
            return broadcast_shapes(*shapes)
        except ValueError:
            raise GpuLabError(
                f"{self.__name__} cannot broadcast the shapes {', '.join(map(str, shapes))}. "
                "Counting from the last axis, lengths must be equal or 1."
            ) from None

    def _checked_out(self, out: Operand, shape: Lengths, dtype: np.dtype) -> Operand:
        if out.shape != shape or (out.dtype != dtype and not isinstance(out, DeviceNDArray)):
            raise GpuLabError(
                f"{self.__name__} gives {dtype} items of shape {shape}, but out holds {out.dtype} "
                f"items of shape {out.shape}. Make it alike, or leave it out."
            )
        return out


def vectorize(
    ftylist_or_function: object = (), target: str = "cuda", **kws: object
) -> Callable[[Callable[..., object]], UFunc]:
    """A decorator that makes a function of numbers into a ufunc, for a list of signatures."""
    signatures = checked_signatures(ftylist_or_function, target, kws)

    def decorate(function: Callable[..., object]) -> UFunc:
        loops = loops_for(function, signatures)
        return UFunc(loops[0].core.name, loops)

    return decorate


def _as_item(number: object, dtype: np.dtype) -> np.ndarray:
    try:
        return np.array([number], dtype)
    except (OverflowError, TypeError, ValueError):
        raise GpuLabError(f"{number!r} is no {dtype}. Add a signature that holds it.") from None


def _packed(array: Operand) -> Operand:
    """As in Numba, a host array with gaps is packed if it has several dimensions."""
    if isinstance(array, DeviceNDArray) or array.ndim < 2 or array.flags.forc:
        return array
    return array.copy()
