"""Translates a function, and the device functions that it calls."""

import ast
import numbers
from types import FunctionType

import numpy as np

from gpulab.cupy._kernels.jit.builtins import CExpression, builtin_name, call, code_of
from gpulab.cupy._kernels.jit.expressions import OPERATORS, Expressions, operate
from gpulab.simt.numba.source import FunctionSource, decompiled_source, find_source

_MISCOUNT = "the names and the values to unpack differ in number"


class Translation:
    """The C++ of one kernel. `#line` ties each statement to its line of Python."""

    def __init__(self) -> None:
        self.files: dict[str, str] = {}
        """The Python, under the names that `#line` gives."""
        self.device_functions: list[str] = []
        self._names: dict[object, str | None] = {}

    def body(self, function: FunctionType, source: FunctionSource) -> str:
        """The statements of `function`. Its parameters have an underscore after their names."""
        file = f"{source.tree.name}{len(self.files) or ''}.py"
        self.files[file] = "\n".join(source.lines[: source.tree.end_lineno])
        return _Body(Expressions(function, self._define), source, file).text()

    def _define(self, callee: object) -> str:
        function, source = vars(callee)["_func"], source_of(callee)
        if not vars(callee)["_device"]:
            raise TypeError(f"{source.tree.name} is a kernel. To call it, give it device=True.")
        if callee not in self._names:
            self._names[callee] = None
            names = [arg.arg for arg in source.tree.args.args]
            types = ", ".join(f"class {name}_type" for name in names) or "class = void"
            parameters = ", ".join(f"{name}_type {name}_" for name in names)
            body = self.body(function, source)
            name = self._names[callee] = f"function{len(self.device_functions)}"
            self.device_functions.append(
                f"template <{types}> __device__ inline auto {name}({parameters}) {{\n{body}\n}}"
            )
        if (known := self._names[callee]) is None:
            raise ValueError(f"{source.tree.name} is recursive, and a jit.rawkernel cannot be.")
        return known


def source_of(kernel: object) -> FunctionSource:
    function = vars(kernel)["_func"]
    return vars(kernel).get("_source") or find_source(function) or decompiled_source(function)


class _Body:
    """A variable is declared at the top, with the type of the first value that it is given."""

    def __init__(self, expressions: Expressions, source: FunctionSource, file: str) -> None:
        self._expressions, self._source, self._file = expressions, source, file
        self._place = ""
        expressions.names |= {arg.arg: CExpression(f"{arg.arg}_") for arg in source.tree.args.args}

    def text(self) -> str:
        statements = self._block(self._source.tree.body)
        return "\n".join([*self._expressions.declarations, statements])

    def _block(self, statements: list[ast.stmt]) -> str:
        lines = []
        for statement in statements:
            place = self._place = f'#line {statement.lineno} "{self._file}"\n'
            try:
                lines.append(place + self._statement(statement))
            except Exception as error:
                if not hasattr(error, "__notes__"):
                    error.add_note(f"  {self._source.line(statement)}")
                raise
        return "\n".join(lines)

    def _statement(self, node: ast.stmt) -> str:
        code, value = self._expressions.code, self._expressions.value
        match node:
            case ast.Assign([target], given):
                return self._assign(target, value(given))
            case ast.AugAssign(target, op, given) if type(op) in OPERATORS:
                updated = code_of(operate(op, CExpression("item"), code(given)))
                return f"{{ auto& item = {code(target)}; {_store('item', updated)} }}"
            case ast.If(test, body, other):
                if not isinstance(condition := value(test), CExpression):
                    return "\n" + self._block(body if condition else other)
                taken, skipped = self._block(body), self._block(other)
                return f"if ({condition}) {{\n{taken}\n}} else {{\n{skipped}\n}}"
            case ast.While(test, body, []):
                return f"while ({code(test)}) {{\n{self._block(body)}\n}}"
            case ast.For(ast.Name() as target, ast.Call() as turns, body, []):
                return self._loop(target, turns, body)
            case ast.Return(result):
                return (
                    "return;" if not result or value(result) is None else f"return {code(result)};"
                )
            case ast.Expr(given):
                return f"{effect};" if isinstance(effect := value(given), CExpression) else ""
            case ast.Assert(test):
                return f"assert({code(test)});"
            case ast.Pass() | ast.Break() | ast.Continue():
                return "" if isinstance(node, ast.Pass) else f"{ast.unparse(node)};"
        raise NotImplementedError("jit.rawkernel does not support this statement.")

    def _assign(self, target: ast.expr, given: object) -> str:
        is_value = isinstance(given, CExpression | numbers.Number | np.bool_)
        if isinstance(target, ast.Tuple):
            # All is worked out before any is stored, as `a, b = b, a` needs.
            count, name = len(target.elts), self._declare(f"tuple{self._count()}", code_of(given))
            parts = [
                self._assign(t, call(f"py::item<{k}>", name)) for k, t in enumerate(target.elts)
            ]
            check = f'static_assert(py::length<decltype({name})> == {count}, "{_MISCOUNT}");'
            return f"{check} {name} = {code_of(given)}; {' '.join(parts)}"
        if isinstance(target, ast.Name) and target.id not in self._expressions.names:
            variable = self._declare(f"{target.id}_", code_of(given)) if is_value else given
            self._expressions.names[target.id] = variable
            if not is_value:
                return ""
        return _store(
            self._expressions.code(target), code_of(given), isinstance(given, CExpression)
        )

    def _loop(self, target: ast.Name, turns: ast.Call, body: list[ast.stmt]) -> str:
        function = self._expressions.value(turns.func)
        is_range = function is range or builtin_name(function) == "range"
        if not (is_range and 1 <= len(turns.args) <= 3):
            raise NotImplementedError(
                "A jit.rawkernel can loop only over range(start, stop, step)."
            )
        args = [*map(self._expressions.code, turns.args)]
        if len(args) == 1:
            args.insert(0, code_of(0))
        start, stop, step = (*args, code_of(1))[:3]
        at = self._declare(f"turn{self._count()}", stop)
        head = (
            f"for (decltype({at}) stop = {stop}, step = ({at} = {start}, {step}); "
            f"step >= 0 ? {at} < stop : {at} > stop; {at} += step)"
        )
        if given := {each.arg: self._expressions.value(each.value) for each in turns.keywords}:
            count = "" if given["unroll"] is True else given["unroll"] or 1
            head = f"#pragma unroll {count}\n{self._place}{head}"
        return f"{head} {{ {self._assign(target, at)}\n{self._block(body)}\n}}"

    def _declare(self, name: str, first: CExpression) -> CExpression:
        self._expressions.declarations.append(f"{self._place}decltype(py::value({first})) {name};")
        return CExpression(name)

    def _count(self) -> int:
        return len(self._expressions.declarations)


def _store(target: str, given: CExpression, checks_kind: bool = True) -> str:
    kinds = [f"py::kind<decltype(py::value({side}))>" for side in (given, target)]
    problem = "cannot cast to a lower kind, such as float to int: convert it, as with cupy.int32()"
    check = f'static_assert({kinds[0]} <= {kinds[1]}, "{problem}"); ' * checks_kind
    return f"{check}{target} = {given};"
