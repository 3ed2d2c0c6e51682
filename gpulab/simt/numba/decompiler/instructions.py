"""A function's instructions, in one form for Python 3.11 to 3.14."""

import dis
import re
from collections.abc import Iterator
from types import CodeType
from typing import Any, NamedTuple

_IGNORED = re.compile(
    r"RESUME|NOP|NOT_TAKEN|EXTENDED_ARG|PRECALL|PUSH_NULL|MAKE_CELL|COPY_FREE_VARS|TO_BOOL"
)
_VARIANT = re.compile(r"_(FORWARD|BACKWARD|NO_INTERRUPT|BORROW|CHECK)")
_LONGEST_COPY = 8
_SYNONYMS = {
    "LOAD_SMALL_INT": "LOAD_CONST",
    "LOAD_CLOSURE": "LOAD_FAST",
    "LOAD_DEREF": "LOAD_FAST",
    "LOAD_GLOBAL": "LOAD_FAST",
    "STORE_DEREF": "STORE_FAST",
    "POP_ITER": "POP_TOP",
}


class Instruction(NamedTuple):
    name: str
    value: Any
    """Its operand: a name, a constant, a count, or the index of the instruction it jumps to."""
    line: int

    @property
    def jumps(self) -> bool:
        return "JUMP" in self.name or self.name == "FOR_ITER"


def instructions_of(code: CodeType) -> list[Instruction]:
    found: list[Instruction] = []
    index_at: dict[int, int] = {}
    line = code.co_firstlineno
    for step in dis.get_instructions(code):
        line = (step.positions and step.positions.lineno) or line
        index_at[step.offset] = len(found)
        found += [Instruction(name, value, line) for name, value in _plain(step, code)]
    found = [step._replace(value=index_at[step.value]) if step.jumps else step for step in found]
    last_jumps = {s.value: n for n, s in enumerate(found) if s.jumps and s.value <= n}
    for index in last_jumps.values():
        _unrotate(found, index)
    _share_endings(found)
    return found


def _plain(step: dis.Instruction, code: CodeType) -> Iterator[tuple[str, object]]:
    """What one instruction does, as instructions that every version could have."""
    name = _VARIANT.sub("", step.opname)
    if re.fullmatch(r"((LOAD|STORE)_FAST_?){2}", name):
        yield from zip(re.findall(r"[A-Z]+_FAST", name), step.argval, strict=True)
    elif name == "RETURN_CONST":
        yield from [("LOAD_CONST", step.argval), ("RETURN_VALUE", None)]
    elif name == "END_FOR":
        yield from [("POP_TOP", None)] * -dis.stack_effect(step.opcode)
    elif name == "BINARY_OP":
        yield ("BINARY_SUBSCR", None) if step.argrepr == "[]" else (name, step.argrepr.rstrip("="))
    elif name in ("BINARY_SLICE", "STORE_SLICE"):
        yield from [("BUILD_SLICE", 2), (name.replace("SLICE", "SUBSCR"), None)]
    elif name == "KW_NAMES":
        yield name, code.co_consts[step.arg or 0]
    elif name == "CALL_INTRINSIC_1":
        yield step.argrepr.removeprefix("INTRINSIC_"), None
    elif name == "LOAD_COMMON_CONSTANT" and "AssertionError" in step.argrepr:
        yield "LOAD_ASSERTION_ERROR", None
    elif name == "LOAD_ATTR" and "NULL" in step.argrepr:
        yield "LOAD_METHOD", step.argval
    elif not _IGNORED.fullmatch(name):
        yield _SYNONYMS.get(name, name), step.argval


def _unrotate(steps: list[Instruction], jump: int) -> None:
    """Before 3.14, a `while` repeats its test below its body. Jump to the first test instead."""
    body = steps[jump].value

    def computes(n: int) -> bool:
        """The two tests differ in their jumps, and in the returns that lie among them."""
        leaves = "RETURN_VALUE" in (steps[n].name, steps[n + 1].name)
        return not (steps[n].jumps or leaves or steps[n].name == "POP_TOP")

    above, below = (filter(computes, reversed(part)) for part in (range(body), range(body, jump)))
    start = None
    for first, again in zip(above, below, strict=False):
        if steps[first] != steps[again]:
            break
        start = first, again
    if start:
        first, again = start
        steps[again] = Instruction("JUMP", first, steps[first].line)


def _share_endings(steps: list[Instruction]) -> None:
    """Python copies a short ending into each branch that leads to it. Jump to one copy instead."""
    last_copy: dict[str, int] = {}
    for end in [n for n, step in enumerate(steps) if step.name == "RETURN_VALUE"][::-1]:
        jumps = {}
        for start in range(end - 1, max(end - _LONGEST_COPY, -1), -1):
            if steps[start].jumps or steps[start].name == "RETURN_VALUE":
                break
            jumps[start] = last_copy.setdefault(repr(steps[start : end + 1]), start)
        for start, copy in jumps.items():
            if copy != start:
                steps[start] = Instruction("JUMP", copy, steps[start].line)
