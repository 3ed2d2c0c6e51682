"""Nests basic blocks in `if`, `for` and `while`. The blocks lie in the order of the source."""

import ast
import inspect
from collections import defaultdict
from collections.abc import Callable, Iterable
from types import CodeType
from typing import NamedTuple

from gpulab.simt.numba.decompiler.blocks import (
    Block,
    BlockBuilder,
    DecompileError,
    assignment,
    is_temporary,
    located,
)


class _LoopTargets(NamedTuple):
    """Where `continue` and `break` lead."""

    head: Block | None = None
    after: Block | None = None


def decompile(code: CodeType) -> ast.FunctionDef:
    """A def that does what `code` does, without its defaults. Its nodes have their old lines."""
    builder = BlockBuilder(code, decompile)
    graph = _Graph(builder.build(), builder.temporary)
    body = graph.region(graph.entry, None, _LoopTargets())
    template = ast.parse(f"def f{_parameters(code)}: pass").body[0]
    assert isinstance(template, ast.FunctionDef)
    template.name, template.body, template.lineno = code.co_name, body, code.co_firstlineno
    shared = {*code.co_freevars} & {
        node.id for node in ast.walk(template) if isinstance(node, ast.Name) and _is_stored(node)
    }
    template.body[:0] = [ast.Nonlocal(sorted(shared))] if shared else []
    return located(template, code.co_firstlineno)


def _is_stored(name: ast.Name) -> bool:
    return isinstance(name.ctx, ast.Store)


def _parameters(code: CodeType) -> str:
    names, star, stars = inspect.getargs(code)
    listed = names[: code.co_argcount]
    if star or code.co_kwonlyargcount:
        listed += [f"*{star or ''}", *names[code.co_argcount :]]
    return f"({', '.join(listed + ([f'**{stars}'] if stars else []))})"


class _Graph:
    """The control-flow graph, with each `and`, `or` and conditional expression in one block."""

    def __init__(self, blocks: list[Block], temporary: Callable[[], ast.Name]) -> None:
        self.entry, self._temporary = blocks[0], temporary
        for block in blocks:
            block.successors = list(map(_past_empty_blocks, block.successors))
        self._placed: set[Block] = set()
        while True:
            self._sources: dict[Block, list[Block]] = defaultdict(list)
            blocks = _reachable([self.entry], lambda block: True)
            for block in blocks:
                for successor in block.successors:
                    self._sources[successor].append(block)
            if not any(self._join_branches(b) or self._join_tests(b) for b in reversed(blocks)):
                break

    def _is_operand(self, block: Block, of: Block) -> bool:
        """Whether `block` only goes on with the expression that `of` has begun."""
        only_way = self._sources[block] == [of] and block.start > of.start
        return only_way and not block.loop and all(map(_sets_temporaries, block.statements))

    def _join_branches(self, block: Block) -> bool:
        """Bring the two sides of `a if c else b` into `block`, and then what uses the value."""
        match block.successors:
            case [after] if after.continues_expression and self._sources[after] == [block]:
                block.statements += after.statements
                block.successors, block.test = after.successors, after.test
                return True
            case [yes, no] if block.test:
                sides = [
                    (side.statements, side.successors[0])
                    if self._is_operand(side, block) and len(side.successors) == 1
                    else ([], side)
                    for side in (yes, no)
                ]
                (body, after), (orelse, other) = sides
                if after is other:
                    block.statements.append(_if(block.test, body, orelse))
                    block.successors, block.test = [after], None
                    return True
        return False

    def _join_tests(self, block: Block) -> bool:
        """Make one test of several that lead to the same two places."""
        if not block.test:
            return False
        tests = [b for b in block.successors if b.test and self._is_operand(b, block)]
        for joined in (tests, tests[:1], tests[1:]):
            ends = [end for b in block.successors for end in (b.successors if b in joined else [b])]
            if joined and len(set(ends)) == 2:
                yes, no = joined[0].successors
                sides = [
                    (b.statements, b.test if b.successors[0] is yes else _not(b.test))
                    if b.test and b in joined
                    else ([], ast.Constant(b is yes))
                    for b in block.successors
                ]
                block.test, block.successors = self._either(block, block.test, sides), [yes, no]
                return True
        return False

    def _either(
        self, block: Block, test: ast.expr, sides: list[tuple[list[ast.stmt], ast.expr]]
    ) -> ast.expr:
        """The test of the first side where `test` holds, and that of the second elsewhere."""
        (before_yes, yes), (before_no, no) = sides
        if before_yes or before_no:
            name = self._temporary()
            body, orelse = (
                [*before, assignment(name.id, _not(ast.UnaryOp(ast.Not(), value)), test.lineno)]
                for before, value in sides
            )
            block.statements.append(_if(test, body, orelse))
            return located(name, test.lineno)
        match yes, no:
            case (ast.Constant(fixed), other) | (other, ast.Constant(fixed)):
                first = test if (other is yes) != fixed else _not(test)
                return located(
                    ast.BoolOp(ast.Or() if fixed else ast.And(), [first, other]), test.lineno
                )
        return located(ast.IfExp(test, yes, no), test.lineno)

    def region(
        self, block: Block | None, follow: Block | None, loop: _LoopTargets
    ) -> list[ast.stmt]:
        """The statements from `block` on, until control reaches `follow` or jumps away."""
        found: list[ast.stmt] = []
        while block and block is not follow:
            if jump := _jump_to(block, loop):
                return [*found, *jump]
            if block in self._placed:
                raise DecompileError("these branches without its source text", block.line)
            is_head = any(source.start >= block.start for source in self._sources[block])
            place = self._place_loop if is_head or block.loop else self._place
            block = place(block, follow, loop, found)
        return found

    def _place(
        self, block: Block, follow: Block | None, loop: _LoopTargets, found: list[ast.stmt]
    ) -> Block | None:
        """Add `block`, with both of its branches. Gives the block that comes next."""
        self._placed.add(block)
        found += block.statements
        if not block.test:
            return next(iter(block.successors), None)
        first, second = sorted(block.successors, key=lambda b: (b in loop, b.start))
        if second is not follow and _jump_to(second, loop):
            first, second = second, first
        test = block.test if first is block.successors[0] else _not(block.test)
        ends = _exits([first], lambda b: second in loop or b.start < second.start, loop)
        after = second if second is follow else max([second, *ends], key=_start)
        found.append(_if(test, self.region(first, after, loop), self.region(second, after, loop)))
        return after

    def _place_loop(
        self, head: Block, follow: Block | None, outer: _LoopTargets, found: list[ast.stmt]
    ) -> Block | None:
        inside = {head}
        waiting = [source for source in self._sources[head] if source.start >= head.start]
        while waiting:
            if (block := waiting.pop()) not in inside:
                inside.add(block)
                waiting += self._sources[block]
        leaving = [b for b in head.successors if b not in inside]
        done = leaving[-1] if head.loop or (leaving and not head.statements) else None
        loop = _LoopTargets(head, _break_target(head, max(map(_start, inside)), done, outer))
        node: ast.For | ast.While
        if done:
            first = next(b for b in head.successors if b is not done)
            self._placed.add(head)
            if head.test:
                test = head.test if first is head.successors[0] else _not(head.test)
                node = ast.While(test, [], [])
            else:
                assert head.loop
                node = head.loop
            node.body = self.region(first, head, loop)
            node.orelse = self.region(done, loop.after, outer)
            _use_own_target(node)
        else:
            node = ast.While(ast.Constant(True), [], [])
            node.body += self.region(self._place(head, head, loop, node.body), head, loop)
        node.body = node.body or [ast.Pass()]
        found.append(located(node, head.line))
        return loop.after


def _break_target(head: Block, last: int, done: Block | None, outer: _LoopTargets) -> Block | None:
    """Where `break` leads. The statements before a `break` may lie beyond the `last` that loops."""
    if done and done not in outer:
        last = max(last, done.start - 1)
    starts = [b for b in head.successors if b is not done]
    while True:
        ends = _exits(starts, lambda b: head.start <= b.start <= last, _LoopTargets(head))  # noqa: B023
        onward = [b for b in ends if b not in outer]
        if len(ends) < 2 or not onward:
            return next(iter(ends), done)
        last = min(map(_start, onward))


def _start(block: Block) -> int:
    return block.start


def _reachable(starts: Iterable[Block], within: Callable[[Block], bool]) -> list[Block]:
    """The blocks that `starts` lead to, going on only from those `within` some part."""
    found, waiting = set(), list(starts)
    while waiting:
        if (block := waiting.pop()) not in found:
            found.add(block)
            waiting += block.successors if within(block) else []
    return sorted(found, key=_start)


def _exits(starts: list[Block], within: Callable[[Block], bool], loop: _LoopTargets) -> list[Block]:
    """The blocks outside a part that it leads to, other than by a jump statement."""
    reached = _reachable(starts, lambda b: within(b) and b not in loop)
    return [b for b in reached if not within(b) and not _jump_to(b, loop)]


def _jump_to(block: Block, loop: _LoopTargets) -> list[ast.stmt]:
    """The statement that stands for going to `block`, if one does."""
    if block in loop:
        return [ast.Continue() if block is loop.head else ast.Break()]
    match block.statements:
        case [ast.Return(ast.Constant())]:
            return [*block.statements]
    return []


def _past_empty_blocks(block: Block) -> Block:
    seen = set()
    while not block.statements and len(block.successors) == 1 and block not in seen:
        seen.add(block)
        block = block.successors[0]
    return block


def _sets_temporaries(statement: ast.stmt) -> bool:
    match statement:
        case ast.If(_, body, orelse):
            return all(map(_sets_temporaries, body + orelse))
        case ast.Assign([target], value):
            return is_temporary(target) or is_temporary(value)
    return isinstance(statement, ast.Pass)


def _use_own_target(loop: ast.For | ast.While) -> None:
    """Make `for $1 in ...: i = $1` into `for i in ...`."""
    match loop:
        case ast.For(ast.Name(item), _, [ast.Assign([target], ast.Name(name)), *_]) if name == item:
            loop.target = target
            del loop.body[0]


def _not(test: ast.expr) -> ast.expr:
    return located(ast.UnaryOp(ast.Not(), test), getattr(test, "lineno", 0))


def _if(test: ast.expr, body: list[ast.stmt], orelse: list[ast.stmt]) -> ast.If:
    return located(ast.If(test, body or [ast.Pass()], orelse), test.lineno)
