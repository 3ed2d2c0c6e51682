"""`cuda.guvectorize`: a function of small arrays, applied to stacks of them by a kernel."""

import math
import re
from collections.abc import Callable, Sequence

import numpy as np

from gpulab.cuda.arrays import DeviceNDArray
from gpulab.cuda.memory import device_array, to_device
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
from gpulab.unbacked import Lengths

CoreAxes = list[tuple[str, ...]]
"""For each array, the names of the last axes, which the function gets whole."""

_GROUP = r"\([\w,]*\)"
_GROUPS = rf"{_GROUP}(?:,{_GROUP})*"


class GeneralizedUFunc:
    """Each thread calls the function once, on one row or matrix of each array."""

    def __init__(self, name: str, loops: list[UFuncLoop], layout: str) -> None:
        self.__name__, self.signature, self._loops = name, layout, loops
        self._inputs, self._outputs = _parsed(layout)
        self._ndims = [len(axes) for axes in self._inputs + self._outputs]
        for loop in loops:
            self._check_signature(loop)

    def __call__(
        self, *args: object, out: object = None, stream: StreamOrZero = 0, **others: object
    ) -> Operand | tuple[Operand, ...]:
        """Takes the inputs, and the outputs too if they are to be filled. Gives the outputs.

        They are on the device, and the call does not block, if any argument is there.
        """
        inputs, outputs = self._split(args, out, others)
        outer, shapes = self._shapes([each.shape for each in inputs])
        loop = self._loop_for(inputs)
        dtypes = loop.dtypes[len(inputs) :]
        on_device = any(isinstance(each, DeviceNDArray) for each in (*inputs, *outputs))
        for output, shape, dtype in zip(outputs, shapes, dtypes, strict=True):
            if output is not None and (output.shape, output.dtype) != (shape, dtype):
                raise GpuLabError(
                    f"{self.__name__} gives {dtype} items of shape {shape}, but the output holds "
                    f"{output.dtype} items of shape {output.shape}. Make it alike, or leave it out."
                )
        arrays = [
            to_device(each if each.dtype == dtype else each.astype(dtype), stream)
            for each, dtype in zip(inputs, loop.dtypes, strict=False)
        ]
        results = [
            device_array(shape, dtype, stream=stream)
            if output is None
            else to_device(output, stream, copy=on_device)
            for output, shape, dtype in zip(outputs, shapes, dtypes, strict=True)
        ]
        launch(loop, arrays + results, self._ndims, outer, stream)
        returned = tuple(
            result
            if isinstance(output, DeviceNDArray) or (output is None and on_device)
            else result.copy_to_host(output, stream)
            for result, output in zip(results, outputs, strict=True)
        )
        return returned[0] if len(returned) == 1 else returned

    def __repr__(self) -> str:
        return f"<CUDA gufunc {self.__name__}: {self.signature}>"

    def _check_signature(self, loop: UFuncLoop) -> None:
        if loop.result is not None:
            raise KernelError(
                f"{self.__name__} is declared to return {loop.result}, but a gufunc returns "
                "nothing. Declare it void, and store the result in its last argument."
            )
        # An output of one number is an array of one, and such an input may be.
        allowed: list[set[int | None]] = [{ndim or 1} for ndim in self._ndims]
        for ndims, axes in zip(allowed, self._inputs, strict=False):
            ndims |= set() if axes else {None}
        if len(loop.ndims) != len(allowed) or not all(map(set.__contains__, allowed, loop.ndims)):
            raise KernelError(
                f"The signature {loop.core.signature} does not fit the layout {self.signature}. "
                "Give each array as many dimensions as it has letters, and an output of () one."
            )

    def _split(
        self, args: Sequence[object], out: object, others: dict[str, object]
    ) -> tuple[list[Operand], list[Operand | None]]:
        count, outputs = len(self._inputs), len(self._outputs)
        given = [*args, *(out if isinstance(out, tuple) else () if out is None else (out,))]
        if others or len(given) not in (count, count + outputs) or len(args) < count:
            named = [*others] if out is None else ["out", *others]
            given_names = ", ".join([str(len(args)), *named])
            raise KernelError(
                f"{self.__name__} takes {count} inputs, or {count + outputs} arrays with the "
                f"outputs, and then only stream=. It is given {given_names}."
            )
        operands = list(map(operand, given))
        return operands[:count], [*operands[count:]] or [None] * outputs

    def _shapes(self, shapes: Sequence[Lengths]) -> tuple[Lengths, list[Lengths]]:
        """The shape that the threads share out, and the shape of each output."""
        lengths: dict[str, int] = {}
        outers = []
        for shape, axes in zip(shapes, self._inputs, strict=True):
            split = len(shape) - len(axes)
            named = zip(axes, shape[split:], strict=False)
            if split < 0 or any(lengths.setdefault(axis, n) != n for axis, n in named):
                raise self._misfit(shapes, "Axes with one letter must have one length.")
            outers.append(shape[:split])
        outer = max(outers, key=lambda shape: math.prod(shape) or math.inf)
        if any(each not in (outer, (), (1,)) for each in outers):
            raise self._misfit(
                shapes, "The axes before the lettered ones must be equal, or absent."
            )
        return outer, [outer + tuple(lengths[axis] for axis in axes) for axes in self._outputs]

    def _misfit(self, shapes: Sequence[Lengths], rule: str) -> GpuLabError:
        return GpuLabError(
            f"The shapes {', '.join(map(str, shapes))} do not fit {self.__name__}'s layout "
            f"{self.signature}. {rule}"
        )

    def _loop_for(self, inputs: list[Operand]) -> UFuncLoop:
        """The signature that fits or, as in Numba, the first with narrower types.

        Only arrays on the host are converted.
        """
        given = tuple(each.dtype for each in inputs)
        exact = (loop for loop in self._loops if loop.dtypes[: len(given)] == given)
        narrower = (loop for loop in self._loops if all(map(np.can_cast, loop.dtypes, given)))
        loop = next(exact, None) or next(narrower, None)
        if loop is None or any(
            isinstance(each, DeviceNDArray) and each.dtype != dtype
            for each, dtype in zip(inputs, loop.dtypes, strict=False)
        ):
            raise refusal_of(self.__name__, given, self._loops)
        return loop


def guvectorize(
    *args: object, **kwargs: object
) -> Callable[[Callable[..., object]], GeneralizedUFunc]:
    """A decorator that makes a gufunc, given a list of signatures and a layout.

    In the layout "(m,n),(n)->(m)", the function takes a matrix and a vector, and fills a vector.
    """
    given, layout = args if len(args) == 2 else (None, "")
    signatures = checked_signatures(given, str(kwargs.pop("target", "cuda")), kwargs)

    def decorate(function: Callable[..., object]) -> GeneralizedUFunc:
        loops = loops_for(function, signatures)
        return GeneralizedUFunc(loops[0].core.name, loops, str(layout))

    return decorate


def _parsed(layout: str) -> tuple[CoreAxes, CoreAxes]:
    if not (sides := re.fullmatch(f"({_GROUPS})->({_GROUPS})", "".join(layout.split()))):
        raise KernelError(f"{layout!r} is not a layout. Write one such as '(m,n),(n)->(m)'.")
    inputs, outputs = (
        [tuple(re.findall(r"\w+", group)) for group in re.findall(_GROUP, side)]
        for side in sides.groups()
    )
    if unknown := set().union(*outputs) - set().union(*inputs):
        raise KernelError(
            f"In the layout {layout}, no input says how long {min(unknown)} is. Pass an array of "
            "that length as a further input."
        )
    return inputs, outputs
