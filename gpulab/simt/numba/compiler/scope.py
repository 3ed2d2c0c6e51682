"""`Scope`, the compiler's state within one function."""

import ast
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np

from gpulab.lines import SourceLine
from gpulab.simt.numba.compiler import machine_code, syntax
from gpulab.simt.numba.compiler.code import Code, apply, perform, static, temporary
from gpulab.simt.numba.compiler.flow import JoinPoint, SymbolTable, VariableInfo
from gpulab.simt.numba.compiler.inlining import Closure, Statement, StatementList, fixed
from gpulab.simt.numba.compiler.kernel_info import KernelInfo
from gpulab.simt.numba.compiler.meter import CostMeter
from gpulab.simt.numba.compiler.optimizer import Optimizer, Unrolling
from gpulab.simt.numba.compiler.types import (
    BFLOAT16,
    BOOL,
    DIM3,
    FLOAT32,
    ArrayType,
    OptionalType,
    Static,
    TupleType,
    Type,
    converter,
    is_number,
)
from gpulab.simt.numba.compiler.waits import CompiledStatement, with_critical_sections
from gpulab.simt.numba.kernel import Kernel
from gpulab.simt.numba.values import Value
from gpulab.simt.runtime.errors import CompileError, at_line
from gpulab.simt.runtime.machine import SimtMachine
from gpulab.simt.runtime.sites import Dependence, Site, StatementCost


@dataclass(slots=True)
class Loop:
    """The innermost loop being compiled."""

    node: ast.For | ast.While
    head: JoinPoint
    end: JoinPoint
    before: StatementCost
    """Where the cost goes of whatever does not change from iteration to iteration."""
    changing: set[str]
    unrolling: Unrolling
    leftover: StatementCost
    """What more an iteration costs if it is left over, when the others run in groups."""


class Scope(CostMeter):
    """One function, being compiled for one set of argument types."""

    def __init__(
        self,
        kernel: Kernel,
        parameters: SymbolTable,
        info: KernelInfo,
        line: SourceLine | None = None,
        nesting: tuple[syntax.Definition, ...] = (),
    ) -> None:
        """For a function inside `kernel`, `nesting` goes from `kernel`'s def to its own."""
        self.kernel, self.parameters, self.info = kernel, parameters, info
        self._fixed_line = line
        self.nesting = nesting or (kernel.source.tree,)
        self.tree = self.nesting[-1]
        self.assigned: SymbolTable = {}
        """Each variable as it was last assigned, on whatever path."""
        info.variables[self.tree] = self.assigned
        self.node: ast.AST = self.tree
        self.statement: ast.AST = self.tree
        self.symbols = dict(parameters)
        info.sources[kernel.source.tree] = kernel.source
        self.reachable = True
        self.dependence = Dependence.NONE
        """That of the tests which decide whether a thread comes here."""
        self.loops: list[Loop] = []
        self.loop_symbols: dict[ast.AST, SymbolTable] = {}
        self.exit: JoinPoint | None = None
        """Where a device function's returns meet. A kernel has none."""
        self.return_type: Type | None = None
        fastmath = bool(kernel.options.get("fastmath")) or info.fastmath
        super().__init__(self.line, Optimizer(self._is_literal), fastmath=fastmath)

    @property
    def line(self) -> SourceLine:
        return self._fixed_line or self.kernel.source.line(self.node)

    def refuse(self, message: str) -> NoReturn:
        callers = [line for _, line in reversed(self.info.calls) if line != self.line]
        trail = "".join(f"\n  called from {line}" for line in callers)
        text = f"{self.info.name} cannot be compiled. {message}\n  {self.line}{trail}"
        raise at_line(CompileError(text), self.line)

    def unsupported(self, construct: str, cure: str = "") -> NoReturn:
        cure = cure or "docs/kernels.md lists what a kernel can use."
        self.refuse(f"A kernel cannot use {construct}. {cure}")

    @contextmanager
    def at(self, node: ast.AST) -> Iterator[None]:
        """Point errors and sites at `node`."""
        outer, self.node = self.node, node
        yield
        self.node = outer

    @contextmanager
    def under(self, dependence: Dependence, *, lasting: bool = False) -> Iterator[None]:
        """Compile code that runs only if a test holds. After a jump, the effect is `lasting`."""
        outer, self.dependence = self.dependence, max(self.dependence, dependence)
        self.info.fixed_branches &= dependence < Dependence.MEMORY
        yield
        if not lasting:
            self.dependence = outer

    def variable(self, name: str) -> str | None:
        """The key among the symbols for `name`, or None if it is a global."""
        owners = (tree for tree in reversed(self.nesting) if name in syntax.local_names(tree))
        return next((self.key(name, owner) for owner in owners), None)

    def key(self, name: str, owner: syntax.Definition) -> str:
        """An outer function's variable has a longer key, since one of ours may have its name."""
        return name if owner is self.tree else f"{name} of level {self.nesting.index(owner)}"

    def expression(self, node: ast.expr) -> Code:
        """Compile `node`, for a use that cannot take None."""
        return self.present(self.maybe_none(node), node)

    def present(self, code: Code, node: ast.expr) -> Code:
        """`code`, with a check that it is not None if it may be."""
        if not isinstance(code.type, OptionalType):
            return code
        site, origin = self.site(code), code.type.origin
        message = f"uses {ast.unparse(node)}, which is None. A GPU stops the thread there."
        if origin:
            message += f" Make every path through {origin} return a value."

        def check(machine: SimtMachine, pair: tuple[Value, Value]) -> Value:
            machine.require(site, pair[0], message)
            return pair[1]

        return perform(check, code.type.item, code)

    def maybe_none(self, node: ast.expr) -> Code:
        charged, share = self._charged, self.share
        self.optimizer.enter(node)
        if not isinstance(node, ast.Name | ast.Constant) and not self._is_whole_statement(node):
            self.share = min(share, self.share_of(node))
        if self.loops and syntax.is_invariant(node, self.loops[-1].changing):
            self._charged = self.loops[-1].before
        with self.at(node):
            code = self.info.language.expressions.get(type(node), _no_rule)(node, self)
        self._charged, self.share = charged, share
        return code

    def _is_whole_statement(self, node: ast.expr) -> bool:
        return isinstance(self.statement, ast.Expr) and self.statement.value is node

    def _is_literal(self, name: str) -> bool:
        symbol = self.symbols.get(self.variable(name) or "")
        return symbol is None or symbol.constant is not None

    def block(self, nodes: list[ast.stmt]) -> Closure:
        block = self.statements(nodes)
        return lambda machine: block.run(machine)

    def statements(self, nodes: list[ast.stmt], *before: Statement) -> StatementList:
        compiled = []
        for node in nodes:
            if self.reachable:
                self.statement = node
                rule = self.info.language.statements.get(type(node), _no_rule)
                with (
                    self.at(node),
                    self.costing(StatementCost(self.line)) as cost,
                    self.info.new_features() as features,
                ):
                    statement = cost, rule(node, self)
                compiled.append(CompiledStatement(statement, features, dict(self.symbols)))
        return StatementList([*before, *with_critical_sections(compiled)])

    def site(self, *depends_on: Code, **details: Any) -> Site:
        dependence = max([self.dependence, *(code.dependence for code in depends_on)])
        if dependence == Dependence.MEMORY:
            self.info.fixed_branches = False
            self.info.fixed_accesses &= "kind" not in details
        return Site(self.line, dependence, **details)

    def define(self, name: str, code: Code) -> None:
        self.info.targets[self.cost].append(name)
        self.symbols[name] = VariableInfo(
            code.type, max(code.dependence, self.dependence), code.constant
        )
        self.assigned[name] = self.symbols[name]
        self.registers = self.registers.without(name)
        self.optimizer.assigned(name, syntax.value_assigned(self.statement, name))

    @staticmethod
    def once(code: Code) -> tuple[Code, Code]:
        """Code that works `code` out and keeps its value, and code that gives the value again."""
        if code.constant is not None or isinstance(code.type, Static):
            return code, code
        key = object()

        def keep(machine: SimtMachine) -> Value:
            machine.variables[key] = value = code.run(machine)
            return value

        return replace(code, run=keep), replace(code, run=temporary(key))

    def number(self, code: Code, kinds: str = "biufc", what: str = "This") -> np.dtype:
        """The type of `code`, which must be a number of one of these kinds."""
        if code.type is BFLOAT16 and "f" in kinds:
            return FLOAT32
        if not is_number(code.type, kinds):
            wanted = (
                "a number" if "c" in kinds else "a real number" if "f" in kinds else "an integer"
            )
            cure = ""
            if code.type is DIM3:
                cure = " Add .x, .y or .z."
            elif isinstance(code.type, OptionalType):
                cure = " Write `is not None`."
            elif isinstance(code.type, ArrayType):
                cure = " A thread works on one item at a time: index the array, or loop over it."
            elif is_number(code.type, "f"):
                cure = " Use // to divide integers, or convert with int()."
            self.refuse(f"{what} needs {wanted}, but is given {code.type}.{cure}")
        return code.type

    def convert(self, code: Code, target: Type) -> Code:
        if isinstance(target, np.dtype) and target.kind in "mMSU":
            return self._non_number(code, target)
        if isinstance(target, np.dtype) or target is BFLOAT16:
            kinds = "biufc" if is_number(target, "bc") else "biuf"
            self.number(code, kinds + "mM" * is_number(target, "i"), f"Making {target}")
        step = converter(code.type, target)
        if code.constant is not None and is_number(code.type):
            number = code.type.type(code.constant)
            value = step(number) if step else number
            return Code(target, fixed(value), code.dependence, value if is_number(target) else None)
        if step is None:
            return replace(code, type=target)
        # Widening an integer is all but free on a GPU. Other conversions share the special unit.
        free = not is_number(target, "fc") and not is_number(code.type, "fc")
        self.charge("special", 0 if free else 1, like=None)
        if isinstance(target, np.dtype) and isinstance(code.type, np.dtype):
            name = " from ".join(map(machine_code.type_name, (target, code.type)))
            if name in machine_code.TABLE:
                self.issue(name)
        return apply(step, target, code)

    def _non_number(self, code: Code, target: np.dtype) -> Code:
        """`code` as a date, a span of time or a string."""
        text = code.type.value if isinstance(code.type, Static) else None
        if isinstance(text, {"S": bytes, "U": str}.get(target.kind, ())):
            value = np.array(text, target)[()]
            return Code(target, lambda machine: value)
        if not is_number(code.type, target.kind):
            self.refuse(f"{code.type} cannot be converted to {target}.")
        return apply(lambda value: value.astype(target), target, code)

    def truth(self, code: Code) -> Code:
        if isinstance(code.type, TupleType):
            code = static(code.type.items)
        if isinstance(code.type, Static):
            known = np.bool_(bool(code.type.value))
            return Code(BOOL, lambda machine: known, constant=known)
        self.number(code, what="A test")
        return self.convert(code, BOOL)

    def join_point(self, node: ast.stmt, *, repeats: bool = False) -> JoinPoint:
        """Where paths meet after `node` or, if it `repeats`, at its top."""
        outermost = self.loops[0].node if self.loops else node if repeats else None
        live = syntax.names_read_after(self.tree, node, outermost)
        # A call to an inner function, or its return, may read these at any point.
        shared = {
            self.key(name, tree) for tree in self.nesting for name in syntax.captured_names(tree)
        }
        return JoinPoint(live | shared)


def _no_rule(node: ast.AST, scope: Scope) -> NoReturn:
    scope.unsupported(syntax.describe(node))
