"""Counts the instructions that Numba's compiler makes of each operation, for the kernel model.

    python -m benchmarks.kernel_instructions [--only PATTERN] [--save]

Each count is the difference between two tiny kernels, compiled for an H100 with no GPU: see
`sass.py` for what that needs. `--save` writes the table that the virtual GPU reads.
"""

import argparse
import cmath
import functools
import itertools
import json
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

import numba
import numpy as np
from numba import cuda

from benchmarks.sass import Sass, compile_sass
from gpulab.simt.numba.compiler.machine_code import TABLE_PATH

Counts = np.ndarray
"""All instructions, and those for the integer, float64 and special function units, and jumps."""
Probes = Iterator[tuple[str, Callable[[], Counts]]]

UNITS = (
    "IADD3 LOP3 SHF LEA SEL ISETP FSETP FSEL FMNMX IMNMX VIMNMX PRMT PLOP3 IABS MOV I2FP",
    "DADD DMUL DFMA DSETP",
    "MUFU F2F I2F F2I FRND POPC FLO BREV",
    "BRA CALL RET",
)
COPIES = 4
"""Each operation is done on so many items, so that setting up its constants counts for little."""
ANGLE_WORDS = 6
INTEGERS, FLOATS = ("int32", "int64"), ("float32", "float64")
FUNCTIONS = {
    "math.{}(a)": "sin cos tan asin acos atan sinh cosh tanh exp exp2 expm1 log log2 log10 log1p "
    "sqrt erf erfc gamma floor",
    "math.{}(a, b)": "atan2 hypot pow fmod",
}
FAST = "/ sin cos tan tanh exp exp2 log log2 log10 sqrt pow"
"""Those that `fastmath=True` changes, on float32."""
LOOPS = {
    "range": ("for k in range(y[t], y[t + 1]):\n  c ^= k", "a ^ b"),
    "stepped range": ("for k in range(y[t], y[t + 1], y[t + 2]):\n  c ^= k", "a ^ b"),
    "range with a constant step": ("for k in range(y[t], y[t + 1], 32):\n  c ^= k", "a ^ b"),
    "known range": ("for k in range(1000):\n  c ^= k", "a ^ b"),
    "unread range": ("for _ in range(y[t]):",),
    "counted while": ("k, n = y[t], y[t + 1]\nwhile k < n:\n  k += 1",),
    "while from a constant": ("k, n = 0, y[t]\nwhile k < n:\n  b = x[k]\n  k += 1",),
}
"""The top of each, and the integer operations in it that are not the loop's own."""


@functools.cache
def compiled(body: str, kinds: str, fastmath: bool = False) -> Sass:
    """A kernel whose parameters are the first of x, y and z, with the types in `kinds`."""
    names = vars(numba) | {"cuda": cuda, "math": math, "cmath": cmath}
    signature = eval(f"({kinds},)", names)
    lines = ["t = uint32(cuda.threadIdx.x)", *body.split("\n")]
    exec(f"def probe({', '.join('xyz'[: len(signature)])}):\n " + "\n ".join(lines), names)
    return compile_sass(names["probe"], signature, fastmath=fastmath)


def by_unit(opcodes: Counter[str]) -> Counts:
    return np.array([opcodes.total(), *(sum(opcodes[o] for o in unit.split()) for unit in UNITS)])


def more(body: str, plain: str, kinds: str, fastmath: bool = False) -> Counts:
    """How many more instructions `body` issues than `plain`, for each of several copies.

    What comes before a semicolon is not copied, and `{k}` is the number of the copy.
    """

    def count(text: str) -> Counts:
        head, _, tail = text.rpartition("; ")
        copies = [tail.format(k=k) for k in range(COPIES)]
        return by_unit(compiled("\n".join([head, *copies]), kinds, fastmath).usual_path())

    return (count(body) - count(plain)) / COPIES


def operation(expression: str, kind: str, result: str = "", fastmath: bool = False) -> Counts:
    """The instructions for an expression in a and b, which differ from thread to thread."""
    fetch = "p, q, r = x[t], y[t], z[t]; a, b = p[{k}], p[{k} + 4]\nq[{k}] = b\n"
    kinds = f"{kind}[:, ::1], {kind}[:, ::1], "
    body = f"{fetch}r[{{k}}] = {expression}"
    plain = f"{fetch}r[{{k}}] = a"

    def count(text: str, out: str) -> Counts:
        return more(text, "pass", f"{kinds}{out}[:, ::1]", fastmath and text is body)

    return count(body, result or kind) - count(plain, kind)


def arithmetic() -> Probes:
    def probe(*args: str) -> Callable[[], Counts]:
        return functools.partial(operation, *args)

    for kind in INTEGERS:
        for symbol in ("+", "*", "&", "^", "<<", ">>", "//", "%"):
            yield f"{symbol} {kind}", probe(f"a {symbol} b", kind)
            yield f"{symbol} {kind} by a constant", probe(f"a {symbol} 13", kind)
        for symbol in ("*", "//", "%"):
            yield f"{symbol} {kind} by a power of two", probe(f"a {symbol} 16", kind)
    for symbol in ("//", "%"):
        for kind in INTEGERS:
            unsigned = probe(f"a {symbol} u{kind}(13)", f"u{kind}")
            yield f"{symbol} {kind} unsigned by a constant", unsigned
    for kind in FLOATS:
        for symbol in ("+", "*", "/"):
            yield f"{symbol} {kind}", probe(f"a {symbol} b", kind)
        yield f"/ {kind} by a power of two", probe(f"a / {kind}(16)", kind)
        yield f"rsqrt {kind}", probe(f"cuda.libdevice.rsqrt{'f' * (kind == 'float32')}(a)", kind)
    for kind in INTEGERS + FLOATS:
        yield f"max {kind}", probe("max(a, b)", kind)
        yield f"< {kind}", functools.partial(comparison, kind)
    for kind, result in itertools.permutations(INTEGERS + FLOATS, 2):
        if kind in FLOATS or result in FLOATS:
            yield f"{result} from {kind}", probe(f"{result}(a)", kind, result)


def comparison(kind: str) -> Counts:
    store = "p, q = x[t], y[t]; a, b = p[{k}], p[{k} + 4]\nq[{k} + 4] = b\nq[{k} + 8] = a\n"
    kinds = f"{kind}[:, ::1], {kind}[:, ::1]"
    return more(store + "if a < b: q[{k}] = a", store + "q[{k}] = a", kinds)


def by_value() -> Probes:
    """What only some operands cost: a large angle, a wide division, a bit of an exponent."""

    def of(symbol: str, kind: str) -> Sass:
        return compiled(f"x[t] = x[t] {symbol} y[t]", f"{kind}[::1], int64[::1]")

    def exponent_bit(kind: str) -> Counts:
        return by_unit(of("**", kind).main_loop("SHF")[0])

    def large_angle() -> Counts:
        """All that the usual path leaves out, with its loop over the words of 2 / pi."""
        sass = compiled("x[t] = math.sin(x[t])", "float32[::1]")
        rest = Counter(each.opcode for each in sass.code) - sass.usual_path()
        return by_unit(rest) + (ANGLE_WORDS - 1) * by_unit(sass.main_loop("LDG")[0])

    yield "large angle", large_angle
    yield "wide division", lambda: by_unit(of("%", "int64").called())
    for kind in ("int64", *FLOATS):
        yield f"exponent bit {kind}", functools.partial(exponent_bit, kind)


def functions() -> Probes:
    calls = {name: form.format(name) for form, names in FUNCTIONS.items() for name in names.split()}
    for (name, call), kind in itertools.product(calls.items(), FLOATS):
        yield f"{name} {kind}", functools.partial(operation, call, kind)
    for name in FAST.split():
        call = calls.get(name, "a / b")
        yield f"fast {name} float32", functools.partial(operation, call, "float32", fastmath=True)


def complex_numbers() -> Probes:
    calls = {"/": "a / b", "pow": "a ** 2"}
    calls |= {name: f"cmath.{name}(a)" for name in ("exp", "log", "sqrt", "sin")}
    for (name, call), kind in itertools.product(calls.items(), ("complex64", "complex128")):
        yield f"{name} {kind}", functools.partial(operation, call, kind)


def addresses() -> Probes:
    """An index has 64 bits, and a signed one may count from the end."""

    def probe(place: str, plain: str, kinds: str, head: str = "pass") -> Callable[[], Counts]:
        fetch = f"{head}\np = y[t]; i, j = p[{{k}}], p[{{k}} + 4]\np[{{k}} + 8] = i ^ j\n"
        return lambda: more(f"{fetch}{place} = 1", f"{fetch}{plain} = 1", f"{kinds}, int64[:, ::1]")

    vector, matrix = "float32[::1]", "float32[:, ::1]"
    yield "global address", probe("x[uint64(i)]", "x[{k}]", vector)
    yield "global index", probe("x[i]", "x[uint64(i)]", vector)
    yield "global row", probe("x[uint64(j), uint64(i)]", "x[0, uint64(i)]", matrix)
    shared = "s, m = cuda.shared.array(0, float32), cuda.shared.array((33, 33), float32)"
    shared += "\nx[t] = s[t] + m[t, 0]\ncuda.syncthreads()"
    yield "local address", probe("s[uint64(i)]", "s[{k}]", vector, shared)
    yield "local index", probe("m[0, i]", "m[0, uint64(i)]", vector, shared)
    yield "local row", probe("m[uint64(j), uint64(i)]", "m[0, uint64(i)]", vector, shared)


def control() -> Probes:
    def path(body: str) -> Counter[str]:
        return compiled(body, "float32[::1]").usual_path()

    def branch() -> Counts:
        """Only its jumps. Its test is counted as a comparison."""
        opcodes = path("a = x[t]\nif a > 0: a = math.exp(math.log(a))\nx[t] = a")
        return by_unit(Counter({name: opcodes[name] for name in ("BSSY", "BRA", "BSYNC")}))

    yield "grid", lambda: by_unit(path("x[0] = cuda.grid(1)")) - by_unit(path("x[0] = x.size"))
    yield "branch", branch
    copy = "i = cuda.grid(1)\nif i < x.size: y[i] = x[i]", "float32[::1], float32[::1]"
    yield "fewest registers", lambda: np.array([compiled(*copy).registers, 0, 0, 0, 0])
    yield "most unrolled", lambda: most_unrolled([2**n for n in range(4, 9)])
    yield "most unrolled, if odd", lambda: most_unrolled(range(23, 64, 4))
    yield (
        "recursive call",
        lambda: by_unit(recursion(_series) - Counter(dict.fromkeys(("STL", "LDL"), 99))),
    )
    yield "recursive call's stores", lambda: np.array([recursion(_series)["STL"], 0, 0, 0, 0])
    yield (
        "recursive call's stores, a word more",
        lambda: np.array([recursion(_tree)["STL"] - recursion(_series)["STL"], 0, 0, 0, 0]),
    )
    for name, (head, *own) in LOOPS.items():
        for part in ("start", "iteration", *["copies"] * (name == "range" or "while" in name)):
            yield f"{name} {part}", lambda args=(head, *own), part=part: loop(*args)[part]


@functools.cache
def loop(head: str, *own: str) -> dict[str, Counts]:
    """What it takes to start a loop and to go round, and how many copies its body is given."""
    kinds = "float32[::1], int64[::1]"
    fetch, store = "a, b, c = x[t], x[t + 1], y[t + 3]\n", "\nx[t], y[t] = a, c"
    inside, around = compiled(f"{fetch}{head}\n  a = a * a + b{store}", kinds).main_loop("FFMA")
    plain = compiled(f"{fetch}a += b\nc ^= y[t] ^ y[t + 1]{store}", kinds).usual_path()
    del inside["LDG"]  # The model counts requests by themselves.
    body = operation("a + b", "float32") + sum(operation(each, "int64") for each in own)
    return {
        "start": by_unit(around) - by_unit(plain),
        "iteration": by_unit(inside) / inside["FFMA"] - body,
        "copies": np.array([inside["FFMA"], 0, 0, 0, 0]),
    }


@functools.cache
def recursion(function: Callable[[np.float32, int], np.float32]) -> Counter[str]:
    """The shortest way through a function that calls itself, which is all its own overhead."""

    def kernel(x: np.ndarray, depth: int) -> None:
        x[0] = function(x[0], depth)

    return compile_sass(kernel, (numba.float32[::1], numba.int64)).called()


@cuda.jit(device=True)
def _series(x: np.float32, depth: int) -> np.float32:
    return x if depth == 0 else x * _series(x, depth - 1)


@cuda.jit(device=True)
def _tree(x: np.float32, depth: int) -> np.float32:
    return x if depth <= 0 else x * _tree(x, depth - 1) + _tree(x, depth - 2)


def most_unrolled(lengths: Iterable[int]) -> Counts:
    """The most iterations of `a += x[k]` that are unrolled in full."""

    def summing(items: int) -> Sass:
        body = f"a = x[t]\nfor k in range({items}):\n  a += x[k]\nx[t] = a"
        return compiled(body, "float32[::1]")

    return np.array([max(n for n in lengths if not summing(n).loops()), 0, 0, 0, 0])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", default="", metavar="PATTERN", help="a regular expression")
    parser.add_argument("--save", action="store_true")
    options = parser.parse_args()
    table = json.loads(TABLE_PATH.read_text()) if options.only else {}
    print(f"{'':<40}{'all':>8}{'integer':>8}{'float64':>8}{'special':>8}{'jumps':>8}")
    probes = arithmetic(), by_value(), functions(), complex_numbers(), addresses(), control()
    for name, probe in itertools.chain(*probes):
        if re.search(options.only, name):
            table[name] = np.maximum(probe(), 0).round(2).tolist()
            print(f"{name:<40}" + "".join(f"{count:8g}" for count in table[name]), flush=True)
    if options.save:
        rows = (f" {json.dumps(name)}: {json.dumps(counts)}" for name, counts in table.items())
        TABLE_PATH.write_text("{\n" + ",\n".join(rows) + "\n}\n")


if __name__ == "__main__":
    main()
