"""The ops of `gpulab run`, and the flags that each takes."""

import functools
import importlib
import os
import runpy
import sys
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, NamedTuple

import click

import gpulab
from gpulab.cli.values import choice, number, real, whole
from gpulab.errors import GpuLabError

if TYPE_CHECKING:
    import numpy as np

    from gpulab.engine.recipe import Op


class OpFlags(NamedTuple):
    """The name of an op's class, and its flags. Most have the name of the op's argument."""

    class_name: str
    optional: tuple[str, ...] = ()
    required: tuple[str, ...] = ()
    gives_summary: bool = False


OPS = {
    "stats": OpFlags("Stats", ("per_channel",), gives_summary=True),
    "copy": OpFlags("Copy"),
    "axpb": OpFlags("Axpb", ("a", "b")),
    "saxpy": OpFlags("Saxpy", ("a",)),
    "rfft": OpFlags("RFFT", ("partial", "hop", "window"), ("fft_size",)),
    "fft": OpFlags("FFT", ("partial", "hop", "window"), ("fft_size",)),
    "spectrum": OpFlags("Spectrum", ("hop", "window", "fs"), ("fft_size",), gives_summary=True),
    "histogram": OpFlags("Histogram", (), ("bins", "range"), gives_summary=True),
    "map": OpFlags("Map", ("frame", "overlap", "out_dtype"), ("function",)),
    "reduce": OpFlags("Reduce", ("frame",), ("function", "combine"), gives_summary=True),
}
_ARGUMENTS = {"fft_size": "n", "function": "f", "out_dtype": "dtype"}
_DEFAULTS = {"a": 1.0, "b": 0.0}
_NEEDS = {
    "fft_size": "the length of a frame, as in --fft-size 128",
    "bins": "the number of bins, as in --bins 100",
    "range": "the ends of its bins, as in --range -1 1",
    "function": "a function of a chunk, as in --function mine.py:smooth",
    "combine": "a function that joins two values, as in --combine operator:add",
}

OPTIONS = [
    click.option("--op", type=choice(*OPS), default="stats", metavar="OP", help="Default: stats."),
    click.option("--per-channel", is_flag=True, default=None, help="Stats for each channel."),
    click.option("--a", "-a", type=number, metavar="X", help="The factor of axpb and saxpy (1)."),
    click.option("--b", "-b", type=number, metavar="X", help="The term that axpb adds (0)."),
    click.option("--fft-size", type=whole, metavar="N", help="Items in a frame of an FFT."),
    click.option("--hop", type=whole, metavar="N", help="Items from one frame to the next."),
    click.option("--window", metavar="NAME", help="hann, kaiser,8 and so on, or a .npy file."),
    click.option("--partial", type=choice("refuse", "pad", "drop"), help="A short last frame."),
    click.option("--fs", type=real, metavar="HZ", help="Samples a second, for spectrum (1)."),
    click.option("--bins", type=whole, metavar="N", help="Equal bins in a histogram."),
    click.option("--range", type=real, nargs=2, metavar="LOW HIGH", help="The ends of the bins."),
    click.option("--function", metavar="FILE.py:NAME", help="Your own, for map and reduce."),
    click.option("--combine", metavar="FILE.py:NAME", help="Joins two of reduce's values."),
    click.option("--frame", type=whole, metavar="N", help="Items that --function needs together."),
    click.option("--overlap", type=whole, metavar="N", help="Frames of each neighbour, for map."),
    click.option("--out-dtype", metavar="TYPE", help="The type of map's result."),
]


def ops_that_take(flag: str) -> list[str]:
    return [op for op, flags in OPS.items() if flag in flags.optional + flags.required]


def check_flags(op: str, given: Mapping[str, object]) -> None:
    if stray := next((flag for flag in given if op not in ops_that_take(flag)), None):
        users = " or ".join(ops_that_take(stray))
        raise click.UsageError(f"--{stray.replace('_', '-')} is for --op {users}, not {op}.")
    if missing := next((flag for flag in OPS[op].required if flag not in given), None):
        raise click.UsageError(f"--op {op} needs {_NEEDS[missing]}.")


def files_read(given: Mapping[str, object]) -> list[str]:
    """The files that `make_op` has read, which no output may replace."""
    places = [str(given.get(flag, "")).rpartition(":")[0] for flag in ("function", "combine")]
    named = [os.path.expanduser(name) for name in (*places, str(given.get("window", "")))]
    if "function" in given:  # Any module may be one that it imported.
        named += [
            getattr(each, "__dict__", {}).get("__file__") or ""
            for each in sys.modules.copy().values()
        ]
    return list(filter(os.path.isfile, named))


def make_op(name: str, given: Mapping[str, object]) -> "Op":
    """The op for flags that `check_flags` has passed. It runs the user's file, if one is named."""
    flags = OPS[name]
    values = {flag: _DEFAULTS[flag] for flag in flags.optional if flag in _DEFAULTS} | dict(given)
    load = functools.cache(_names_in)  # --function and --combine may share a file's globals.
    for flag in values.keys() & {"function", "combine"}:
        values[flag] = _function(str(values[flag]), load)
    if "window" in values:
        values["window"] = _window(str(values["window"]))
    arguments = {_ARGUMENTS.get(flag, flag): value for flag, value in values.items()}
    op: Op = getattr(gpulab.ops, flags.class_name)(**arguments)
    return op


def _function(text: str, load: Callable[[str], Mapping[str, object]]) -> object:
    place, _, name = text.strip().rpartition(":")
    if not place or not name.isidentifier():
        raise click.UsageError(
            f"{text!r} does not name a function. Give a file or a module, a colon, and the "
            "function's name, as in mine.py:smooth or operator:add."
        )
    names = load(place)
    if name not in names:
        raise GpuLabError(f"{place} defines no {name}. Check the name after the colon.")
    return names[name]


def _names_in(place: str) -> Mapping[str, object]:
    path = os.path.abspath(os.path.expanduser(place))
    is_file = place.lower().endswith(".py")
    if is_file and not os.path.isfile(path):
        raise GpuLabError(f"There is no file {path}. Check the path.")
    try:
        if not is_file:
            return vars(importlib.import_module(place))
        sys.path.append(os.path.dirname(path))  # It may import its neighbours.
        # Not imported: a cluster's workers then get its functions whole, and need no copy of it.
        return runpy.run_path(path)
    except Exception as error:
        cure = f"Run `python {place}` to see where" if is_file else "For a file, end it in .py"
        raise GpuLabError(
            f"{place} cannot be loaded ({type(error).__name__}: {error}). {cure}."
        ) from error


def _window(text: str) -> "str | tuple[str | float, ...] | np.ndarray":
    if text.lower().endswith(".npy"):
        import numpy as np

        from gpulab.engine.sources import SourceOptions, open_source

        # As a source, so that a damaged file is refused in the same words as an input.
        with open_source(text, SourceOptions()) as source:
            return np.load(source.name, mmap_mode="r").view(np.ndarray)
    name, *parameters = text.lower().replace(",", " ").split() or [""]
    try:
        return (name, *map(real, parameters)) if parameters else name
    except ValueError as error:
        raise click.UsageError(
            f"--window takes a name and numbers, as in kaiser,8. {error}"
        ) from None
