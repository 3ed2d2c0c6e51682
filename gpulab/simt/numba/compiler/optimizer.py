"""What Numba's optimising compiler would know of a kernel, judged from the syntax tree.

It changes no result. It tells the timing model which instructions the machine code does without.
"""

import ast
import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field

from gpulab.simt.numba.compiler import syntax

_PURE = re.compile(r"u?int\d*|float\d*|min|max|abs")
_CARRY_UPWARD = ast.Add, ast.Sub, ast.Mult, ast.LShift, ast.BitAnd, ast.BitOr, ast.BitXor


@dataclass(frozen=True, slots=True)
class Unrolling:
    """What the compiler makes of one loop."""

    copies: float = 0
    """How many copies of its body stand in its place, or 0 if it stays a loop."""
    counters: frozenset[str] = frozenset()
    """The variables that are constants in each copy."""
    bounded: frozenset[str] = frozenset()
    """The counters of a loop that stays one, if its bounds are known."""
    induction: frozenset[str] = frozenset()
    """The counter of a `while` loop, if it is an index that rises from a constant by a constant."""


@dataclass(slots=True)
class Optimizer:
    """Follows the compiler through one function."""

    is_literal: Callable[[str], bool]
    """Whether a name stands for a number that is known while compiling."""
    loops: list[tuple[set[str], Unrolling]] = field(default_factory=list)
    """The loops around the present statement, each with the variables that it assigns."""
    folded: set[str] = field(default_factory=set)
    """The variables that were last given a value that the compiler can work out."""
    formulas: dict[str, ast.expr] = field(default_factory=dict)
    """How each of those was worked out."""
    non_negative: set[str] = field(default_factory=set)
    """The variables that a test or a mask has shown to be so."""
    narrow: set[str] = field(default_factory=set)
    """Those of them that fit in 32 bits."""
    truncated: set[ast.AST] = field(default_factory=set)
    """The expressions of which only the last 32 bits are used."""

    def folds(self, node: ast.AST) -> bool:
        """Whether `node` is a constant, at least in each copy of the unrolled loops."""
        parts = [node]
        for part in parts:
            match part:
                case ast.Name(name) if not self._is_constant(name):
                    return False
                case ast.Call(ast.Name(name) | ast.Attribute(_, name)) if _PURE.fullmatch(name):
                    parts += part.args
                case ast.Call(ast.Attribute(ast.Name("math")), args):
                    parts += args
                case ast.Attribute(ast.Name("math")):
                    pass
                case ast.Attribute() | ast.Subscript() | ast.Call() | ast.stmt():
                    return False
                case _:
                    parts += ast.iter_child_nodes(part)
        return True

    def counter_copies(self, *nodes: ast.AST) -> float:
        """The copies of the innermost unrolled loop whose counter `nodes` read, or else 0."""
        names = syntax.names_read(*nodes)
        return next((loop.copies for _, loop in self.loops[::-1] if names & loop.counters), 0)

    def is_bounded(self, node: ast.AST) -> bool:
        return isinstance(node, ast.Name) and any(node.id in loop.bounded for _, loop in self.loops)

    def is_induction(self, node: ast.AST) -> bool:
        return any(self.is_affine(node, loop.induction) for _, loop in self.loops)

    def is_affine(self, node: ast.AST, names: frozenset[str]) -> bool:
        """Whether it is one of these variables, at most scaled and shifted by constants."""
        match node:
            case ast.Name(name):
                return name in names
            case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult(), right) if self.folds(right):
                return self.is_affine(left, names)
            case ast.BinOp(left, ast.Add() | ast.Mult(), right) if self.folds(left):
                return self.is_affine(right, names)
        return False

    def _is_constant(self, name: str) -> bool:
        counts = any(name in unrolling.counters for _, unrolling in self.loops)
        return counts or name in self.folded or self.is_literal(name)

    def share(self, node: ast.expr, *, branches: bool = False, depth: int | None = None) -> float:
        """The share of its turns on which `node` is worked out.

        What a loop does not change is moved out of it. Unless it `branches`, as a division does,
        it is shared by the copies of an unrolled body too. It passes at most `depth` loops.
        """
        if syntax.loads(node):
            return 1
        if self.folds(node):
            return 0
        names, share = syntax.names_read(node), 1.0
        for changing, unrolling in self.loops[::-1][:depth]:
            if not names & changing:
                share = share / unrolling.copies if unrolling.copies else 0
            elif branches or not unrolling.copies:
                break
            names -= unrolling.counters
        return share

    def assigned(self, name: str, value: ast.expr | None) -> None:
        folds, narrow = (bool(value and test(value)) for test in (self.folds, self.is_narrow))
        self.forget({name})
        if value and folds:
            self.formulas[name] = value
        for names, holds in (
            (self.folded, folds),
            (self.narrow, narrow),
            (self.non_negative, narrow),
        ):
            names.update([name] * holds)

    def is_narrow(self, node: ast.AST) -> bool:
        """Whether `node` is known to be an unsigned number of 32 bits."""
        match node:
            case ast.Name(name):
                return name in self.narrow
            case ast.Call(ast.Name(name) | ast.Attribute(_, name)):
                return name in ("uint8", "uint16", "uint32")
            case ast.BinOp(_, ast.BitAnd() | ast.Mod(), right) if self.folds(right):
                return True
            case ast.BinOp(left, ast.RShift() | ast.FloorDiv(), _):
                return self.is_narrow(left)
            case ast.BinOp(left, ast.BitXor() | ast.BitOr() | ast.BitAnd(), right):
                return self.is_narrow(left) and (self.is_narrow(right) or self.folds(right))
        return False

    def enter(self, node: ast.expr) -> None:
        """Note the operands whose upper bits cannot change the value of `node` as it is used."""
        match node:
            case ast.Call(
                ast.Name("int32" | "uint32") | ast.Attribute(_, "int32" | "uint32"), args
            ):
                self.truncated.update(args)
            case ast.BinOp(left, op, right) if isinstance(op, _CARRY_UPWARD):
                if node in self.truncated or (isinstance(op, ast.BitAnd) and self.folds(right)):
                    self.truncated |= {node, left, right}

    def forget(self, names: set[str]) -> None:
        """Paths meet on which these variables may differ."""
        self.folded -= names
        self.non_negative -= names
        self.narrow -= names

    def learn(self, test: ast.expr, holds: bool) -> None:
        """Note the variables that cannot be negative, given the outcome of a test."""
        match test:
            case ast.UnaryOp(ast.Not(), inner):
                self.learn(inner, not holds)
            case ast.BoolOp(op, parts) if isinstance(op, ast.And) == holds:
                for part in parts:
                    self.learn(part, holds)
            case ast.Compare(first, signs, others) if holds or len(signs) == 1:
                for left, sign, right in zip([first, *others], signs, others, strict=False):
                    if isinstance(sign, ast.Lt | ast.LtE | ast.Gt | ast.GtE):
                        rising = isinstance(sign, ast.Lt | ast.LtE) == holds
                        low, high = (left, right) if rising else (right, left)
                        if isinstance(high, ast.Name) and self.folds(low):
                            self.non_negative.add(high.id)

    def base_of(self, index: ast.AST) -> ast.expr | None:
        """The part that is not negative, if `index` is one, plus or minus a constant."""
        match index:
            case ast.expr() if self.is_narrow(index):
                return index
            case ast.Name(name) if name in self.non_negative:
                return index
            case ast.BinOp(left, ast.Add() | ast.Sub(), right) if self.folds(right):
                return self.base_of(left)
        return None

    def of_while(self, node: ast.While) -> Unrolling:
        """A loop that doubles or halves what it tests is unrolled, if its bounds are constants."""
        steps = ast.Mult, ast.FloorDiv, ast.LShift, ast.RShift
        counters = frozenset(
            name
            for statement in node.body
            if isinstance(getattr(statement, "op", None), steps)
            or isinstance(getattr(getattr(statement, "value", None), "op", None), steps)
            for name in syntax.names_assigned(statement) & syntax.names_read(node.test)
        )
        return Unrolling(math.inf, counters) if counters and self.folds(node.test) else Unrolling()
