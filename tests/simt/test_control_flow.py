"""Random nests of branches, loops and jumps give what Python gives, one thread at a time."""

import random
import textwrap

import numpy as np
import pytest

from gpulab import simt
from tests.simt.snippets import function, kernel

THREADS = 20
VARIABLES = "abc"


def value(choose):
    left, right = (choose([*VARIABLES, "i", "block", "n", "1", "3"]) for _ in range(2))
    plain = f"({left} {choose('+-*^')} {right})"
    return choose([plain, plain, left, f"({left} if {condition(choose, plain)} else {right})"])


def condition(choose, number):
    test = f"{number} % {choose('235')} {choose(['==', '>'])} 0"
    return choose([test, test, f"{test} and a < b", f"not {test} or 2 < c < 40"])


def statements(choose, depth, in_loop):
    return "\n".join(statement(choose, depth, in_loop) for _ in range(choose([1, 2, 3])))


def statement(choose, depth, in_loop):
    def body(loop=in_loop):
        return textwrap.indent(statements(choose, depth - 1, loop), "  ")

    name, test = choose(VARIABLES), condition(choose, value(choose))
    match choose(["set", "swap", "jump", *["if", "else", "for", "while"] * bool(depth)]):
        case "set":
            return f"{name} = ({name} + {value(choose)}) % 97"
        case "swap":
            return "a, b, c = b, c, a"
        case "jump":
            jump = choose(["return a * 10_000 + b * 100 + c", *["break", "continue"] * 2 * in_loop])
            return f"if {test}:\n  {jump}"
        case "if":
            return f"if {test}:\n{body()}"
        case "else":
            return f"if {test}:\n{body()}\nelse:\n{body()}"
        case "for":
            ending = choose(["", f"\nelse:\n{body()}"])
            return f"for {name} in range({value(choose)} % 4, 0, -1):\n{body(True)}{ending}"
    k = f"k{depth}"
    return f"{k} = {value(choose)} % 4\nwhile {k} < 3:\n  {k} += 1\n{body(True)}"


@pytest.mark.parametrize("seed", range(4))
def test_lockstep_gives_what_python_gives(seed):
    choose = random.Random(seed).choice
    for _ in range(25):
        text = (
            f"a, b, c = i, block, 7\n{statements(choose, 3, False)}\nreturn -a - 97 * b - 9409 * c"
        )
        python = function(text, "i, block, n")
        body = "y[cuda.grid(1)] = f(cuda.threadIdx.x, cuda.blockIdx.x, n)"
        y = np.zeros((3, THREADS), np.int64)
        simt.run(kernel(body, "n, y", f=simt.Kernel(python)), 3, THREADS, (5, y.reshape(-1)))
        expected = [[python(i, block, 5) for i in range(THREADS)] for block in range(3)]
        assert y.tolist() == expected, text
