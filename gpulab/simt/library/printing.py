"""`print`, formatted as Numba formats it for the GPU's `printf`."""

from gpulab.simt.compiler.scope import Code, Scope, perform
from gpulab.simt.compiler.types import NONE, Static, TupleType, Type, is_number
from gpulab.simt.library.table import provides
from gpulab.simt.runtime.lanes import Lanes, Value
from gpulab.simt.runtime.machine import Machine

PRINTED_LINES = 10_000
"""A GPU drops what does not fit in its buffer too."""


@provides("builtins.print")
def _print(scope: Scope, *args: Code) -> Code:
    for argument in args:
        if not _printable(argument.type):
            scope.refuse(f"A kernel can print strings and real numbers, and not {argument.type}.")

    def run(machine: Machine, *values: Value) -> None:
        lanes, room = machine.lanes, machine.lines_to_print
        count = min(len(lanes.numbers), room)
        columns = [_texts(lanes, a.type, v, count) for a, v in zip(args, values, strict=True)]
        for entry in range(count):
            print(*(column[entry] for column in columns))
        machine.lines_to_print -= count
        if 0 < room == count:
            print(f"({machine.name} has printed {PRINTED_LINES:,} lines. Any more are dropped.)")

    scope.charge("integer", steps=20)
    return perform(run, NONE, *args)


def _printable(kind: Type) -> bool:
    if isinstance(kind, TupleType):
        return all(map(_printable, kind.items))
    return is_number(kind, "biuf") or (isinstance(kind, Static) and isinstance(kind.value, str))


def _texts(lanes: Lanes, kind: Type, value: Value, count: int) -> list[str]:
    if isinstance(kind, Static):
        return [kind.value] * count
    if isinstance(kind, TupleType):
        parts = [_texts(lanes, *pair, count) for pair in zip(kind.items, value, strict=True)]
        close = ",)" if len(parts) == 1 else ")"
        return ["(" + ", ".join(part[entry] for part in parts) + close for entry in range(count)]
    numbers = lanes.each(lanes.narrow(value))[:count].tolist()
    return [f"{number:f}" if isinstance(number, float) else str(number) for number in numbers]
