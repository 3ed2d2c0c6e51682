"""A kernel with no source text runs from its bytecode, and does what its text said."""

import ast
import random
import textwrap

import numpy as np
import pytest

import gpulab
from gpulab import KernelError, cuda, simt
from gpulab.simt.numba.decompiler.structure import decompile
from tests.simt.programs import PROGRAMS
from tests.simt.snippets import NAMES as TYPES
from tests.simt.test_language import CASES, NAMES


def without_source(body, parameters="x", **names):
    namespace = {"np": np, "cuda": cuda, **names}
    exec(f"def k({parameters}):\n{textwrap.indent(body, '    ')}", namespace)
    return namespace["k"]


def test_a_kernel_made_with_exec_runs(device):
    x = np.zeros(4)
    cuda.jit(without_source("x[cuda.grid(1)] += 1"))[1, 4](x)
    assert x.tolist() == [1, 1, 1, 1]


def test_a_lambda_may_be_a_device_function(device):
    square = cuda.jit(device=True)(lambda v: v * v)
    x = np.array([3.0])
    cuda.jit(without_source("x[0] = f(x[0])", f=square))[1, 1](x)
    assert x[0] == 9


@pytest.mark.parametrize("program", PROGRAMS.values(), ids=PROGRAMS)
def test_a_program_gives_the_same_result_and_counts(program):
    decompiled = simt.Kernel(program.kernel.py_func)
    decompiled._source = None
    outcomes = []
    for kernel in (program.kernel, decompiled):
        args = program.fresh_args()
        launch = kernel, program.grid, program.block, *args
        counts = gpulab.inspect_kernel(*launch, shared_bytes=program.shared_bytes).counts
        outcomes.append((args[-1].tobytes(), counts.global_store_sectors))
    assert outcomes[0] == outcomes[1]


@pytest.mark.parametrize(("body", "expected"), CASES.items())
def test_each_construct(body, expected):
    y = np.zeros(4)
    made = without_source(f"i = cuda.grid(1)\n{body}", "m, y", **TYPES | NAMES)
    simt.run(simt.Kernel(made), 1, 4, (np.arange(6.0).reshape(2, 3), y))
    assert y.tolist() == expected


def test_threads_meet_again_after_a_loop_that_they_leave_at_different_times():
    body = """
t, k = cuda.threadIdx.x, 0
s = cuda.shared.array(4, np.int64)
while k < 9:
    k += 1
    if k < t:
        continue
    if k > t and t != 2:
        break
s[t] = k
cuda.syncthreads()
x[t] = s[3 - t]"""
    x = np.zeros(4)
    simt.run(simt.Kernel(without_source(body)), 1, 4, (x,))
    assert x.tolist() == [4, 9, 2, 1]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("i = 1\n\nx[i + 8] = 0", r"out of bounds(?s:.*)line 4: x\[i \+ 8\] = 0"),
        ("a, b = x.shape", r"line 2: a, b = x\.shape"),
        ("x[9] += 1", r"line 2: x\[9\] = x\[9\] \+ 1"),
        ("x[0] = 1\nd = {1: x}", r"a dict(?s:.*)line 3"),
    ],
)
def test_an_error_names_the_line_that_the_text_had(body, message):
    with pytest.raises(KernelError, match=message):
        simt.run(simt.Kernel(without_source(body)), 1, 1, (np.zeros(2),))


_EXPRESSIONS = [
    *("({} and {})", "({} or {})", "(not {})", "({} if {} else {})", "({} < {} <= {})"),
    *("({} + {}) % 3", "note({}, k={})", "note(*({},), {})", "({} in (1, 2))"),
]
_STATEMENTS = ["a = {}", "a, b = b, {}", "x[{} % 3] += {}", "note({})", "x[a % 3], x[1] = x[1], {}"]
_HEADS = ["if {}:", "if {}:", "for a in range({} + 1):", "while note(1) and {}:", "while True:"]


def random_lines(rng, depth, in_loop):
    def filled(template, depth):
        leaves = ["a", "b", "note(a)", "draw()", "x[a % 3]"]
        parts = (
            filled(rng.choice(_EXPRESSIONS), depth - 1)
            if rng.random() < depth / 4
            else rng.choice(leaves)
            for _ in range(template.count("{}"))
        )
        return template.format(*parts)

    for _ in range(rng.randint(1, 3)):
        if depth and rng.random() < 0.6:
            yield (head := filled(rng.choice(_HEADS), 2))
            inner = random_lines(rng, depth - 1, in_loop or not head.startswith("if"))
            yield from (f"    {line}" for line in ["draw()", *inner])
            if head.startswith("if") and rng.random() < 0.5:
                yield "else:"
                yield from (f"    {line}" for line in random_lines(rng, depth - 1, in_loop))
        elif rng.random() < 0.3:
            yield f"if draw(): {rng.choice(['break', 'continue']) if in_loop else 'return a'}"
        else:
            yield filled(rng.choice(_STATEMENTS), 2)


def history(code, seed):
    """All that a function does in plain Python, as far as its first 50 calls."""
    rng, log, x = random.Random(seed), [], [0, 1, 2]

    def note(value, k=0):
        log.append((int(value), int(k)))
        return value if len(log) < 50 else 1 // 0

    namespace = {"note": note, "draw": lambda: note(rng.randrange(3))}
    exec(code, namespace)
    try:
        return namespace["k"](seed % 3, 1, x), x, log
    except ZeroDivisionError:
        return x, log


def test_random_control_flow_does_the_same_in_plain_python():
    for seed in range(150):
        body = "\n".join(random_lines(random.Random(seed), 3, False))
        text = f"def k(a, b, x):\n{textwrap.indent(body, '    ')}"
        again = ast.unparse(decompile(without_source(body, "a, b, x").__code__)).replace("$", "t")
        codes = [compile(each, "k", "exec") for each in (text, again)]
        for run in range(3):
            assert history(codes[0], run) == history(codes[1], run), text
