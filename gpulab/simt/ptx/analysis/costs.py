"""What each PTX instruction costs once `ptxas` has made machine code of it, for the time model."""

import functools
import re
from typing import NamedTuple

from gpulab.simt.ptx.analysis.dataflow import DataFlow
from gpulab.simt.ptx.syntax import PtxInstruction, Symbol
from gpulab.simt.runtime.sites import MACHINE_OPERATIONS, StatementCost


class Cost(NamedTuple):
    """Machine instructions: all; those for the integer, float64 and special units; and jumps."""

    issued: float = 0
    alu: float = 0
    double: float = 0
    sfu: float = 0
    jumps: float = 0
    written: str = ""
    """The count in `StatementCost` of the operations in the source that it adds to."""
    times: int = 1
    """How much it adds."""


_INT, _FLOAT, _DOUBLE, _SPECIAL = "integer_ops", "float32_ops", "float64_ops", "special_ops"
_COSTS = {
    r"(mov|cvta|param|ld|ldu|st|atom|red|tex|suld|sust|not\.pred)\b.*": Cost(),
    r"(neg|abs)\..*f\w+|cvt\.[su](8|16|32)\.[su](32|64)|cvt\.u64\.u32": Cost(),
    r"(and|or|xor)\.pred": Cost(0.25, 0.25),
    r"(bra|ret|exit)\b.*": Cost(1, 0, 0, 0, 1, "plain_control_ops"),
    r"membar\.(gl|sys)|fence.*(gpu|sys)": Cost(1, written="fences"),
    r"(bar|barrier)\.(?!warp).*": Cost(1, written="barriers"),
    r"(shfl|vote|match|redux)\..*": Cost(1, written="shuffles"),
    r"(div|rcp|sqrt)\.r.*f64": Cost(16, 2, 8, 1, 1, _SPECIAL),
    r"(div|rcp|sqrt)\.r.*": Cost(10, 0, 0, 1, 1, _SPECIAL),
    r"div\.(approx|full).*|(sin|cos)\..*": Cost(2, 0, 0, 1, 0, _SPECIAL),
    r"(rcp|sqrt|rsqrt|ex2|lg2|tanh)\..*": Cost(1, 0, 0, 1, 0, _SPECIAL),
    r"(div|rem)\.[su]64": Cost(30, 12, 0, 3, 2, _INT),
    r"(div|rem)\..*": Cost(20, 8, 0, 3, 0, _INT),
    r"cvt\.r.\.f32\.[su](8|16|32)|cvt\..*f16.*|cvt\.(ftz\.|sat\.)*f32\.f32": Cost(1, 1),
    r"cvt\..*f(32|64).*": Cost(1, 0, 0, 1, 0, _SPECIAL),
    r"(popc|clz|bfind|brev)\..*": Cost(1, 0, 0, 1, 0, _INT),
    r"(min|max)\..*f64": Cost(8, 4, 1, 0, 0, _DOUBLE),
    r"(add|sub|mul|fma|mad|setp?)\..*f64": Cost(1, 0, 1, 0, 0, _DOUBLE),
    r"(add|sub|mul|fma|mad)\..*f\w+": Cost(1, written=_FLOAT),
    r"(min|max|setp?)\..*f\w+": Cost(1, 1, written=_FLOAT),
    r"(mul|mad)\.(lo|hi)\..64": Cost(4, 1, written=_INT),
    r"(mul|mad)\..*": Cost(1, written=_INT),
    r"(add|sub|neg)\..64": Cost(2, 1, written=_INT),
    r"(add|sub|neg|shl)\..(16|32)": Cost(1, 0.5, written=_INT),
    r"(?!cvt).*64": Cost(2, 2, written=_INT),
    r".*": Cost(1, 1, written=_INT),
}
"""The first pattern that matches an opcode gives its cost."""
_CALL = Cost(4, 1, 0, 0, 1)
_RECURSIVE_CALL = Cost(17, 6, 0, 0, 2, "spills", times=7)
"""It keeps its return address and its live values on the stack, which is in local memory."""
_LIBRARY = {
    "sin": ((29, 8, 0, 1, 2), (42, 3, 16, 2, 2)),
    "exp": ((9, 1, 0, 1, 0), (40, 7, 18, 0, 1)),
    "log": ((25, 10, 0, 0, 0), (81, 14, 30, 1, 1)),
    "tanh": ((16, 4, 0, 2, 0), (64, 7, 21, 6, 2)),
    "pow": ((91, 33, 0, 5, 6), (232, 38, 95, 2, 12)),
}
"""The math functions that Clang leaves as calls, in float32 and float64. `sin` is typical."""
_LOGIC = ("and", "or", "xor", "not")
_MOST_PREDICATED = 10


@functools.cache
def _listed(opcode: str) -> Cost:
    return next(cost for pattern, cost in _COSTS.items() if re.fullmatch(pattern, opcode))


def cost_of(flow: DataFlow, instruction: PtxInstruction) -> Cost:
    name, opcode = instruction.name, instruction.opcode
    if name == "call":
        recurs = flow.homes[instruction][0] in flow.callees(instruction)
        return _RECURSIVE_CALL if recurs else _call_cost(instruction)
    if _is_absorbed(flow, instruction) or (name == "bra" and _is_predicated(flow, instruction)):
        return Cost()
    if opcode == "add.s64" and _scales_index(flow, instruction):
        return Cost(1, written="plain_control_ops")
    if name == "mov" and re.search(r"%(tid|ctaid|laneid)", instruction.text):
        return Cost(1)
    if name == "atom" and instruction.space != "shared" and flow.users_of(instruction):
        return Cost(written="atomic_stalls")
    return _listed(opcode)


def _call_cost(call: PtxInstruction) -> Cost:
    target = call.inputs[0].name if isinstance(call.inputs[0], Symbol) else ""
    if not (found := re.fullmatch(r"__nv_(\w+?)((?<!_er)f)?", target)):
        return _CALL
    single, double = _LIBRARY.get(found[1], _LIBRARY["sin"])
    return Cost(*(single if found[2] else double), _SPECIAL)


def _is_absorbed(flow: DataFlow, instruction: PtxInstruction) -> bool:
    """Whether it becomes part of the instructions that use its result."""
    users = flow.users_of(instruction)
    if re.fullmatch(r"(and|or|xor|not)\.b32", instruction.opcode) and len(users) == 1:
        inner = (each for read in instruction.reads for each in flow.writers_of(instruction, read))
        return users[0].name in _LOGIC and not any(each.name in _LOGIC for each in inner)
    if re.match(r"mul\.wide|shl\.b|mul(\.ftz)?\.f", instruction.opcode):
        return all(user.name in ("add", "sub") and "rn" not in user.modifiers for user in users)
    if instruction.opcode == "add.s64" and isinstance(instruction.inputs[1], int):
        return all(user.name == "ld" for user in users)  # As their offset, which `__ldg` lacks.
    return False


def _is_predicated(flow: DataFlow, jump: PtxInstruction) -> bool:
    """Whether it skips so few instructions that each of them carries the test in its place."""
    block = flow.homes[jump][1]
    return any(
        len(each.instructions) <= _MOST_PREDICATED
        and len(each.predecessors) == len(each.successors) == 1
        and each.successors[0] in block.successors
        for each in block.successors
    )


def _scales_index(flow: DataFlow, add: PtxInstruction) -> bool:
    writers = (writer for each in add.inputs for writer in flow.writers_of(add, each))
    return any(writer.opcode.startswith("mul.wide") for writer in writers)


def charge(statement: StatementCost, cost: Cost) -> None:
    for name, count in zip(MACHINE_OPERATIONS, cost[:-2], strict=True):
        setattr(statement, name, getattr(statement, name) + count)
    if cost.written:
        setattr(statement, cost.written, getattr(statement, cost.written) + cost.times)
    statement.special64_ops += cost.written == _SPECIAL and cost.double > 0
