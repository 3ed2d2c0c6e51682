"""Device functions. Each is compiled once for each set of argument types, as Numba does."""

import ast
import inspect
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from gpulab.lines import SourceLine
from gpulab.simt.numba.compiler import closures, instructions, overloads, syntax
from gpulab.simt.numba.compiler.closures import InnerFunction
from gpulab.simt.numba.compiler.code import Code
from gpulab.simt.numba.compiler.constants import constant, pack
from gpulab.simt.numba.compiler.flow import JoinPoint, VariableInfo
from gpulab.simt.numba.compiler.inlining import Closure
from gpulab.simt.numba.compiler.kernel_info import Feature
from gpulab.simt.numba.compiler.scope import Scope
from gpulab.simt.numba.compiler.types import (
    NONE,
    OptionalType,
    Type,
    TypeConflict,
    is_number,
    zero_of,
)
from gpulab.simt.numba.kernel import Kernel
from gpulab.simt.numba.values import Value
from gpulab.simt.runtime.machine import SimtMachine
from gpulab.simt.runtime.sites import Dependence, Site

RESULT = "return"
_MOST_GUESSES = 8

Callee = Kernel | InnerFunction


@dataclass(slots=True)
class _Function:
    """A device function. While it is being compiled, `result` is the best guess so far."""

    exit: JoinPoint
    result: VariableInfo | None = None
    body: Closure | None = None
    features: frozenset[Feature] = frozenset()


def call_helper(scope: Scope, helper: Callable[..., Any], *args: Code) -> Code:
    """Call one of our own device functions. Whatever it does is put down to the calling line."""
    return call(scope, kernel_for(helper), list(args), {}, scope.line)


@cache
def kernel_for(plain: Callable[..., Any]) -> Kernel:
    return Kernel(plain, device=True)


def call(
    scope: Scope,
    callee: Callee,
    args: list[Code],
    keywords: dict[str, Code],
    line: SourceLine | None = None,
) -> Code:
    bound, declared = _bind(scope, callee, args, keywords), None
    changed: dict[str, str] = {}
    if isinstance(callee, InnerFunction):
        bound |= closures.captures(scope, callee)
        changed = closures.changed_variables(scope, callee)
    elif callee.declared:
        given = [scope.present(code, ast.Name(name)) for name, code in bound.items()]
        signature, types = overloads.resolve(callee, [code.type for code in given], scope.refuse)
        bound = dict(zip(bound, map(scope.convert, given, types), strict=True))
        if signature.result and is_number(kind := overloads.declared_type(signature.result, ())):
            declared = kind
    symbols = {
        name: VariableInfo(code.type, code.dependence, code.constant)
        for name, code in bound.items()
    }
    if recurs := not line and any(callee == caller for caller, _ in scope.info.calls):
        _check_recursion(scope, callee, symbols)
    key = (
        callee,
        repr(symbols),
        tuple(symbol.type for symbol in symbols.values()),
        scope.dependence,
        line,
    )
    function = scope.info.functions.get(key)
    if function is None:
        function = _compile(scope, callee, symbols, key, declared, line, set(changed))
    scope.info.features |= function.features
    result = function.result or _guess(scope, function)
    frame = instructions.recursion_cost(scope, callee.name, result.type) if recurs else None
    scope.charge("integer", 0, steps=5)
    scope.forget_loads()
    site = scope.site(text=callee.name)
    _define_changed(scope, function, changed)

    def run(machine: SimtMachine) -> Value:
        variables: dict[Hashable, Value] = {name: code.run(machine) for name, code in bound.items()}
        if frame and machine.counter:
            machine.counter.statement(frame, machine.lanes, machine.times)
        variables = _enter(machine, site, function, variables)
        for inner, outer in changed.items():
            machine.variables[outer] = variables[inner]
        return variables[RESULT] if RESULT in variables else zero_of(result.type)

    return Code(result.type, run, result.dependence)


def _define_changed(scope: Scope, function: _Function, changed: dict[str, str]) -> None:
    """Note what an inner function has assigned to `nonlocal` variables."""
    simple = isinstance(scope.statement, ast.Expr | ast.Assign | ast.AugAssign | ast.Return)
    if changed and (not simple or syntax.contains([scope.statement], ast.BoolOp, ast.IfExp)):
        scope.unsupported(
            "nonlocal with a call inside a test", "Make the call on a line of its own."
        )
    counters = (
        syntax.loop_counter(loop.node) for loop in scope.loops if isinstance(loop.node, ast.While)
    )
    for counter in filter(None, counters):
        if {counter.name, *syntax.names_read(counter.bound, counter.step)} & {*changed.values()}:
            scope.unsupported("nonlocal on what counts a while loop", "Return the new value.")
    for inner, outer in changed.items():
        scope.symbols[outer] = VariableInfo(function.exit.symbols[inner].type, Dependence.MEMORY)


def _check_recursion(scope: Scope, callee: Callee, symbols: dict[str, VariableInfo]) -> None:
    """In Numba, a function may call itself only directly, and only with the types it was given."""
    if isinstance(callee, InnerFunction):
        scope.refuse(f"{callee.name} calls itself. Make it a device function, outside the kernel.")
    if callee is not scope.kernel:
        scope.refuse(
            f"{callee.name} and {scope.kernel.name} call each other, and Numba allows only "
            "a function that calls itself. Merge the two, or use a loop."
        )

    def version(symbol: VariableInfo) -> str:
        return (
            f"the literal {symbol.constant}"
            if isinstance(symbol.constant, int)
            else str(symbol.type)
        )

    for name, symbol in symbols.items():
        if not callee.declared and version(symbol) != version(scope.parameters[name]):
            scope.refuse(
                f"{scope.kernel.name} is given {version(scope.parameters[name])} as {name}, and "
                f"calls itself with {version(symbol)}. Numba needs the two to be of one type. "
                "Convert both, as with int64(...), or give the function a signature."
            )


def _bind(
    scope: Scope, callee: Callee, args: list[Code], keywords: dict[str, Code]
) -> dict[str, Code]:
    signature = (
        callee.signature()
        if isinstance(callee, InnerFunction)
        else inspect.signature(callee.py_func, follow_wrapped=False)
    )
    try:
        given = signature.bind(*args, **keywords)
    except TypeError as error:
        scope.refuse(f"The call to {callee.name} does not fit its def: {error}.")
    given.apply_defaults()
    bound = {}
    for name, value in given.arguments.items():
        match signature.parameters[name].kind:
            case inspect.Parameter.VAR_KEYWORD:
                scope.unsupported(f"the ** parameter of {callee.name}")
            case inspect.Parameter.VAR_POSITIONAL:
                bound[name] = pack(list(value))
            case _:
                bound[name] = value if isinstance(value, Code) else constant(scope, value)
    return bound


def _compile(
    caller: Scope,
    callee: Callee,
    symbols: dict[str, VariableInfo],
    key: Hashable,
    declared: Type | None,
    line: SourceLine | None,
    changed: set[str],
) -> _Function:
    """Compile `callee`; again, if it calls itself and the guess at its result was too narrow."""
    info = caller.info
    info.calls.append((callee, caller.line))
    others = dict(info.functions)
    guess = None if declared is None else VariableInfo(declared, Dependence.MEMORY)
    for _ in range(_MOST_GUESSES):
        function = _Function(JoinPoint({RESULT, *changed}), guess)
        info.functions = others | {key: function}
        if isinstance(callee, InnerFunction):
            scope = Scope(callee.kernel, symbols, info, line, callee.nesting)
        else:
            scope = Scope(callee, symbols, info, line)
        scope.dependence, scope.exit, scope.return_type = caller.dependence, function.exit, declared
        with info.new_features() as features:
            function.body = scope.block(syntax.body_of(scope.tree))
        function.features = frozenset(features)
        result = function.exit.close().get(RESULT, VariableInfo(NONE, Dependence.NONE))
        if isinstance(result.type, TypeConflict):
            scope.refuse(
                f"{callee.name} returns both {result.type.first} and {result.type.second}."
            )
        if isinstance(result.type, OptionalType):
            result = result._replace(type=replace(result.type, origin=callee.name))
        if function.result is None or function.result.type == result.type:
            break
        guess = VariableInfo(result.type, Dependence.MEMORY)
    else:
        scope.refuse(f"{callee.name} calls itself, and its result has a new type each time.")
    function.result = result
    info.calls.pop()
    return function


def _guess(scope: Scope, function: _Function) -> VariableInfo:
    """The result of a call to a function that is still being compiled: that of its base case."""
    returns = [n.value for n in ast.walk(scope.tree) if isinstance(n, ast.Return) and n.value]
    if returns and all(_needs_call(value, scope.kernel.name) for value in returns):
        scope.refuse(f"Every return of {scope.kernel.name} calls it again. Give it a base case.")
    narrowest: Type = np.dtype(np.int8) if returns else NONE
    base = function.exit.symbols.get(RESULT)
    function.result = VariableInfo(base.type if base else narrowest, Dependence.MEMORY)
    return function.result


def _needs_call(value: ast.expr, name: str) -> bool:
    may_skip = syntax.contains([value], ast.IfExp, ast.BoolOp)
    return name in syntax.names_read(value) and not may_skip


def _enter(
    machine: SimtMachine, site: Site, function: _Function, variables: dict[Hashable, Value]
) -> dict[Hashable, Value]:
    """Run `function`, and give its variables as they are when it has returned."""
    if not machine.may_call(site, site.text):
        if machine.counter:
            machine.counter.guessed_loops = True
        return variables
    caller = machine.lanes, machine.variables, machine.waiting
    machine.variables, machine.waiting = variables, {}
    machine.call_depth += 1
    if function.body:
        function.body(machine)
    function.exit.resume(machine)
    variables = machine.variables
    machine.call_depth -= 1
    machine.lanes, machine.variables, machine.waiting = caller
    machine.running = True
    return variables
