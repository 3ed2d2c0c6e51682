"""Device functions. Each is compiled once for each set of argument types, as Numba does."""

import ast
import inspect
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from gpulab.lines import SourceLine
from gpulab.simt.numba.compiler import signatures
from gpulab.simt.numba.compiler.constants import constant
from gpulab.simt.numba.compiler.flow import JoinPoint, VariableInfo
from gpulab.simt.numba.compiler.scope import Closure, Code, Feature, Scope
from gpulab.simt.numba.compiler.types import NONE, Static, Type, TypeConflict
from gpulab.simt.numba.kernel import Kernel
from gpulab.simt.numba.values import Value
from gpulab.simt.runtime.machine import SimtMachine
from gpulab.simt.runtime.sites import Dependence, Site

RESULT = "return"
CALL_DEPTH = 256
_GUESSED_DEPTH = 8


@dataclass(slots=True)
class _Function:
    """A device function. While it is being compiled, `result` is the best guess so far."""

    exit: JoinPoint
    result: VariableInfo | None = None
    body: Closure | None = None
    features: frozenset[Feature] = frozenset()


def call_helper(scope: Scope, helper: Callable[..., Any], *args: Code) -> Code:
    """Call one of our own device functions. Whatever it does is put down to the calling line."""
    return call(scope, _kernel_for(helper), list(args), {}, scope.line)


@cache
def _kernel_for(helper: Callable[..., Any]) -> Kernel:
    return Kernel(helper, device=True)


def call(
    scope: Scope,
    callee: Kernel,
    args: list[Code],
    keywords: dict[str, Code],
    line: SourceLine | None = None,
) -> Code:
    bound = _bind(scope, callee, args, keywords)
    declared = signatures.matching(callee, [code.type for code in bound.values()], scope.refuse)
    if declared:
        for name, kind in zip(bound, declared.arguments, strict=True):
            bound[name] = scope.convert(bound[name], kind)
    symbols = {
        name: VariableInfo(code.type, code.dependence, code.constant)
        for name, code in bound.items()
    }
    if not line and any(callee is caller for caller, _ in scope.info.calls):
        _check_recursion(scope, callee, {} if declared else symbols)
    key = (
        callee,
        repr(symbols),
        tuple(symbol.type for symbol in symbols.values()),
        scope.dependence,
        line,
    )
    function = scope.info.functions.get(key)
    if function is None:
        function = _compile(
            scope, callee, symbols, key, declared.result if declared else None, line
        )
    scope.info.features |= function.features
    result = function.result or _guess(function, callee)
    scope.charge("integer", 0, steps=5)
    scope.forget_loads()
    site = scope.site(*bound.values(), text=callee.name)

    def run(machine: SimtMachine) -> Value:
        variables: dict[Hashable, Value] = {name: code.run(machine) for name, code in bound.items()}
        return _enter(machine, site, function, variables, result.type)

    return Code(result.type, run, result.dependence)


def _check_recursion(scope: Scope, callee: Kernel, symbols: dict[str, VariableInfo]) -> None:
    """In Numba, a function may call itself only directly, and only with the types it was given."""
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
        if version(symbol) != version(scope.parameters[name]):
            scope.refuse(
                f"{scope.kernel.name} is given {version(scope.parameters[name])} as {name}, and "
                f"calls itself with {version(symbol)}. Numba needs the two to be of one type. "
                "Convert both, as with int64(...), or give the function a signature."
            )


def _bind(
    scope: Scope, callee: Kernel, args: list[Code], keywords: dict[str, Code]
) -> dict[str, Code]:
    try:
        given = inspect.signature(callee.py_func).bind(*args, **keywords)
    except TypeError as error:
        scope.refuse(f"The call to {callee.name} does not fit its def: {error}.")
    if callee.source.tree.args.vararg or callee.source.tree.args.kwarg:
        scope.unsupported(f"the * or ** parameter of {callee.name}")
    given.apply_defaults()
    return {
        name: value if isinstance(value, Code) else constant(scope, value)
        for name, value in given.arguments.items()
    }


def _compile(
    caller: Scope,
    callee: Kernel,
    symbols: dict[str, VariableInfo],
    key: Hashable,
    declared: Type | None,
    line: SourceLine | None,
) -> _Function:
    """Compile `callee`; again, if it calls itself and the guess at its result was too narrow."""
    info = caller.info
    info.calls.append((callee, caller.line))
    others = dict(info.functions)
    guess = None if declared is None else VariableInfo(declared, Dependence.MEMORY)
    while True:
        function = _Function(JoinPoint({RESULT}), guess)
        info.functions = others | {key: function}
        scope = Scope(callee, symbols, info, line)
        scope.dependence, scope.exit = caller.dependence, function.exit
        scope.return_type = declared if isinstance(declared, np.dtype) else None
        with info.new_features() as features:
            function.body = scope.block([*scope.tree.body, ast.Return(None)])
        function.features = frozenset(features)
        result = function.exit.close().get(RESULT, VariableInfo(NONE, Dependence.NONE))
        if isinstance(result.type, TypeConflict):
            scope.refuse(
                f"{callee.name} returns both {result.type.first} and {result.type.second}."
            )
        if function.result is None or function.result.type == result.type:
            break
        guess = VariableInfo(result.type, Dependence.MEMORY)
    function.result = result
    info.calls.pop()
    return function


def _guess(function: _Function, callee: Kernel) -> VariableInfo:
    """The result of a call to a function that is still being compiled: that of its base case."""
    returns = [n for n in ast.walk(callee.source.tree) if isinstance(n, ast.Return) and n.value]
    narrowest: Type = np.dtype(np.int8) if returns else NONE
    base = function.exit.symbols.get(RESULT)
    function.result = VariableInfo(base.type if base else narrowest, Dependence.MEMORY)
    return function.result


def _enter(
    machine: SimtMachine,
    site: Site,
    function: _Function,
    variables: dict[Hashable, Value],
    result: Type,
) -> Value:
    nothing = result.type(0) if isinstance(result, np.dtype) else None
    if machine.call_depth >= (CALL_DEPTH if machine.knows(site) else _GUESSED_DEPTH):
        machine.fault(
            site,
            f"is {CALL_DEPTH} calls deep in {site.text}. A thread's stack is about 1 KiB, and a "
            "GPU faults when it overflows. Check the base case, or use a loop.",
        )
        return nothing
    caller = machine.lanes, machine.variables, machine.waiting
    machine.variables, machine.waiting = variables, {}
    machine.call_depth += 1
    if function.body:
        function.body(machine)
    function.exit.resume(machine)
    value = machine.variables.get(RESULT, nothing)
    machine.call_depth -= 1
    machine.lanes, machine.variables, machine.waiting = caller
    machine.running = True
    if value is None and not isinstance(result, Static):
        raise machine.error(site.line, f"reaches the end of {site.text} with nothing to return.")
    return value
