"""Runs instructions on a stack of expressions, which gives basic blocks of statements."""

import ast
import dis
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from types import CodeType
from typing import Any, TypeVar

from gpulab.simt.numba.decompiler.instructions import Instruction, instructions_of

_Node = TypeVar("_Node", bound=ast.AST)
_ITERATOR, _ASSERTION_ERROR = ast.Constant(None), ast.Name("AssertionError", ast.Load())
_UNARY = {"NEGATIVE": ast.USub, "POSITIVE": ast.UAdd, "INVERT": ast.Invert, "NOT": ast.Not}
_CONSTRUCTS = {
    "BUILD_MAP": "a dict",
    "BUILD_SET": "a set",
    "DELETE_FAST": "del",
    "FORMAT_SIMPLE": "an f-string",
    "FORMAT_VALUE": "an f-string",
    "IMPORT_NAME": "import",
    "LOAD_FAST_AND_CLEAR": "a comprehension",
    "STORE_GLOBAL": "global",
}
_SETTLED = ast.Constant | ast.Name | ast.Tuple | ast.expr_context
_DEFAULTS_FLAG = 1


class DecompileError(Exception):
    """The bytecode holds a construct that no kernel can use."""

    def __init__(self, construct: str, line: int) -> None:
        self.construct, self.line = construct, line


@dataclass(eq=False, slots=True)
class Block:
    """Statements that run one after another, and where a thread goes next."""

    start: int
    line: int
    statements: list[ast.stmt] = field(default_factory=list)
    successors: list["Block"] = field(default_factory=list)
    """None after a return. With two, the first is for a true `test`, or for a loop's next item."""
    test: ast.expr | None = None
    loop: ast.For | None = None
    continues_expression: bool = False
    """Whether the branches of an expression such as `a if c else b` meet here."""


def is_temporary(node: ast.AST) -> bool:
    return isinstance(node, ast.Name) and node.id.startswith("$")


def located(node: _Node, line: int) -> _Node:
    """`node`, with `line` as the line of each part that has none yet."""
    for part in ast.walk(node):
        vars(part).setdefault("lineno", line)
    return node


def assignment(name: str, value: ast.expr, line: int) -> ast.Assign:
    return located(ast.Assign([ast.Name(name, ast.Store())], value), line)


class BlockBuilder:
    """Makes the blocks of one function. `define` decompiles a function inside it."""

    def __init__(self, code: CodeType, define: Callable[[CodeType], ast.FunctionDef]) -> None:
        self._code, self._define = code, define
        self._steps = instructions_of(code)
        self._numbers = itertools.count(1)
        self._methods: set[ast.expr] = set()
        self._functions: dict[ast.expr, ast.FunctionDef] = {}
        self._keywords: tuple[str, ...] = ()
        self._stack: list[ast.expr] = []
        self._block, self._line = Block(0, 0), code.co_firstlineno
        self._iterable: ast.expr = _ITERATOR

    def build(self) -> list[Block]:
        """The blocks that can be reached, in the order of the source."""
        if self._code.co_exceptiontable:
            raise DecompileError("try, with, yield or a comprehension", self._line)
        starts = {0} | {step.value for step in self._steps if step.jumps}
        for index, step in enumerate(self._steps[:-1]):
            if step.jumps or step.name in ("RETURN_VALUE", "RAISE_VARARGS"):
                starts |= {index, index + 1} if step.name == "FOR_ITER" else {index + 1}
        blocks = {start: Block(start, self._steps[start].line) for start in sorted(starts)}
        arriving: dict[int, list[tuple[Block, list[ast.expr]]]] = defaultdict(list)
        reached = []
        for start, end in itertools.pairwise([*blocks, len(self._steps)]):
            if start and start not in arriving:
                continue
            self._block, self._stack = blocks[start], self._merge(blocks[start], arriving[start])
            for target, stack in self._run(self._steps[start:end], end):
                if target <= start and set(stack) - {_ITERATOR}:
                    raise DecompileError("this loop without its source text", self._line)
                self._block.successors.append(blocks[target])
                arriving[target].append((self._block, stack))
            reached.append(self._block)
        return reached

    def temporary(self) -> ast.Name:
        return ast.Name(f"${next(self._numbers)}", ast.Load())

    def _merge(self, block: Block, arriving: list[tuple[Block, list[ast.expr]]]) -> list[ast.expr]:
        """The stack at the top of `block`. A temporary holds whatever differs between paths."""
        stack = []
        for values in zip(*(stack for _, stack in arriving), strict=True):
            if all(value is values[0] for value in values):
                stack.append(values[0])
                continue
            stack.append(name := self.temporary())
            block.continues_expression = True
            for (source, _), value in zip(arriving, values, strict=True):
                source.statements.append(assignment(name.id, value, source.line))
        return stack

    def _run(self, steps: list[Instruction], following: int) -> list[tuple[int, list[ast.expr]]]:
        """Fill the block. Gives each place that it leads to, with the stack there."""
        for step in steps:
            self._line = step.line
            if step.jumps:
                return self._jump(step, following)
            if step.name in ("RETURN_VALUE", "RAISE_VARARGS"):
                self._leave(step)
                return []
            if (value := self._expression(step.name, step.value)) is not None:
                self._stack.append(located(value, step.line))
            else:
                self._statement(step.name, step.value)
        return [(following, self._stack)]

    def _jump(self, step: Instruction, following: int) -> list[tuple[int, list[ast.expr]]]:
        stack = self._stack
        if step.name == "JUMP":
            return [(step.value, stack)]
        if step.name == "FOR_ITER":
            item = self.temporary()
            loop = ast.For(ast.Name(item.id, ast.Store()), self._iterable, [], [])
            self._block.loop = located(loop, step.line)
            depth = len(stack) + dis.stack_effect(dis.opmap["FOR_ITER"], 0, jump=True)
            return [(following, [*stack, item]), (step.value, [*stack, _ITERATOR][:depth])]
        keeps = step.name.endswith("OR_POP")
        test = None if keeps else stack.pop()
        self._settle()
        test = test or stack.pop()
        if "NONE" in step.name:
            test = ast.Compare(test, [ast.Is()], [ast.Constant(None)])
        self._block.test = located(test, step.line)
        paths = [(step.value, [*stack, test] if keeps else stack), (following, list(stack))]
        return paths[::-1] if "FALSE" in step.name or "NOT_NONE" in step.name else paths

    def _leave(self, step: Instruction) -> None:
        if _ASSERTION_ERROR in self._stack:
            self._stack[:] = [_ASSERTION_ERROR]
        value = self._stack.pop() if step.value != 0 else None
        if any(entry is not _ITERATOR for entry in self._stack):
            raise DecompileError("a decorator or raise ... from", self._line)
        self._emit(ast.Return(value) if step.name == "RETURN_VALUE" else ast.Raise(value))

    def _pop(self, count: int) -> list[ast.expr]:
        return [self._stack.pop() for _ in range(count)][::-1]

    def _expression(self, name: str, operand: object) -> ast.expr | None:
        """What an instruction pushes, if it only computes a value."""
        pop, load = self._stack.pop, ast.Load()
        match name, operand:
            case "LOAD_CONST", _:
                return _constant(operand)
            case "LOAD_FAST", str(variable):
                return ast.Name(variable, load)
            case "LOAD_ASSERTION_ERROR", _:
                return _ASSERTION_ERROR
            case "LOAD_ATTR" | "LOAD_METHOD", str(attribute):
                node = ast.Attribute(pop(), attribute, load)
                self._methods.update([node] if name == "LOAD_METHOD" else [])
                return node
            case "BINARY_SUBSCR", _:
                whole, key = self._pop(2)
                return ast.Subscript(whole, key, load)
            case "BINARY_OP" | "COMPARE_OP", str(symbol):
                return _operation(symbol, *self._pop(2))
            case "IS_OP", _:
                return _operation("is not" if operand else "is", *self._pop(2))
            case "CONTAINS_OP", _:
                return _operation("not in" if operand else "in", *self._pop(2))
            case "BUILD_TUPLE", int(count):
                return ast.Tuple(self._pop(count), load)
            case "BUILD_LIST", int(count):
                return ast.List(self._pop(count), load)
            case "BUILD_SLICE", int(count):
                return _slice(self._pop(count))
            case "LIST_APPEND" | "LIST_EXTEND", _:
                items, more = self._pop(2)
                more = more if name == "LIST_APPEND" else ast.Starred(more, load)
                return ast.List([*_items(items), more], load)
            case "LIST_TO_TUPLE", _:
                return ast.Tuple(_items(pop()), load)
            case "CALL" | "CALL_KW", int(count):
                names = ast.literal_eval(pop()) if name == "CALL_KW" else self._keywords
                self._keywords = ()
                keywords = list(map(ast.keyword, names, self._pop(len(names))))
                function, *args = self._pop(1 + count - len(names))
                return ast.Call(function, args, keywords)
            case "CALL_FUNCTION_EX", _:
                function, items = self._pop(2)
                return ast.Call(function, _items(items), [])
        if kind := _UNARY.get(name.removeprefix("UNARY_")):
            return ast.UnaryOp(kind(), pop())
        return None

    def _statement(self, name: str, operand: object) -> None:
        stack, store = self._stack, ast.Store()
        match name, operand:
            case "STORE_FAST", str(variable):
                value = stack.pop()
                self._settle(variable)
                if not self._unpack_into(variable, value):
                    self._emit(ast.Assign([ast.Name(variable, store)], value))
            case "STORE_SUBSCR", _:
                value, whole, key = self._pop(3)
                self._emit(ast.Assign([ast.Subscript(whole, key, store)], value))
            case "STORE_ATTR", str(attribute):
                value, whole = self._pop(2)
                self._emit(ast.Assign([ast.Attribute(whole, attribute, store)], value))
            case "UNPACK_SEQUENCE", int(count):
                names = [self.temporary() for _ in range(count)]
                targets = ast.Tuple([ast.Name(name.id, store) for name in names], store)
                self._emit(ast.Assign([targets], stack.pop()))
                stack += reversed(names)
            case "POP_TOP", _:
                if not isinstance(value := stack.pop(), ast.Name | ast.Constant):
                    self._emit(ast.Expr(value))
            case "COPY", int(depth):
                self._settle()
                stack.append(stack[-depth])
            case "SWAP", int(depth):
                if sum(not _is_settled(entry) for entry in stack) > 1:
                    self._settle()
                stack[-1], stack[-depth] = stack[-depth], stack[-1]
            case "GET_ITER", _:
                self._iterable, stack[-1] = stack[-1], _ITERATOR
            case "KW_NAMES", _:
                self._keywords = operand  # type: ignore[assignment]
            case "MAKE_FUNCTION", int(flags) | (None as flags):
                function = self._define(vars(stack.pop())["value"])
                # Before 3.13 its parts lie on the stack, one for each flag, the defaults lowest.
                parts = self._pop((flags or 0).bit_count())
                stack.append(self._function(function, parts[0] if (flags or 0) % 2 else None))
            case "SET_FUNCTION_ATTRIBUTE", flag:
                part, made = self._pop(2)
                if flag == _DEFAULTS_FLAG:
                    function = self._functions[made]
                    self._block.statements.remove(function)
                    made = self._function(function, part)
                stack.append(made)
            case _:
                raise DecompileError(_CONSTRUCTS.get(name, f"the instruction {name}"), self._line)

    def _unpack_into(self, variable: str, value: ast.expr) -> bool:
        """If the last statement unpacked `value`, make it assign `variable` instead."""
        match self._block.statements[-1:], value:
            case [ast.Assign([ast.Tuple(targets)])], ast.Name(name) if value not in self._stack:
                for target in targets:
                    if isinstance(target, ast.Name) and is_temporary(target) and target.id == name:
                        target.id = variable
                        return True
        return False

    def _function(self, function: ast.FunctionDef, defaults: ast.expr | None) -> ast.Name:
        name = self.temporary()
        function.name, self._functions[name] = name.id, function
        function.args.defaults = _items(defaults) if defaults else []
        self._block.statements.append(located(function, self._line))
        return name

    def _emit(self, statement: ast.stmt) -> None:
        self._settle()
        self._block.statements.append(located(statement, self._line))

    def _settle(self, changing: str = "") -> None:
        """Work out all that waits on the stack, so that it happens once and in the right order."""
        self._stack[:] = [self._settled(entry, changing) for entry in self._stack]

    def _settled(self, node: ast.expr, changing: str) -> ast.expr:
        if isinstance(node, ast.Constant) or (isinstance(node, ast.Name) and node.id != changing):
            return node
        if (
            isinstance(node, ast.Tuple | ast.List | ast.Slice | ast.Starred)
            or node in self._methods
        ):
            return self._with_settled_parts(node, changing)
        name = self.temporary()
        self._block.statements.append(assignment(name.id, node, node.lineno))
        return name

    def _with_settled_parts(self, node: ast.expr, changing: str) -> ast.expr:
        """These mean something only where they are used, so no variable can hold them."""
        for name, part in ast.iter_fields(node):
            if isinstance(part, list):
                part[:] = [self._settled(item, changing) for item in part]
            elif isinstance(part, ast.expr):
                setattr(node, name, self._settled(part, changing))
        return node


def _items(node: ast.expr) -> list[ast.expr]:
    """The items of a tuple or list, as the arguments of a call."""
    match node:
        case ast.Tuple(items) | ast.List(items):
            return items
        case ast.Constant(tuple(values)):
            return list(map(ast.Constant, values))
    return [ast.Starred(node, ast.Load())]


def _is_settled(node: ast.expr) -> bool:
    return all(isinstance(part, _SETTLED) for part in ast.walk(node))


def _constant(value: Any) -> ast.expr:
    """From 3.14, a slice may be a constant, or lie in one."""
    if isinstance(value, slice):
        return _slice(map(ast.Constant, (value.start, value.stop, value.step)))
    if isinstance(value, tuple) and any(isinstance(item, slice) for item in value):
        return ast.Tuple(list(map(_constant, value)), ast.Load())
    return ast.Constant(value)


def _slice(bounds: Iterable[ast.expr]) -> ast.Slice:
    return ast.Slice(*(None if getattr(bound, "value", 0) is None else bound for bound in bounds))


def _operation(symbol: str, left: ast.expr, right: ast.expr) -> ast.expr:
    match ast.parse(f"a {symbol} b", mode="eval").body:
        case ast.BinOp(op=op):
            return ast.BinOp(left, op, right)
        case comparison:
            return ast.Compare(left, vars(comparison)["ops"], [right])
