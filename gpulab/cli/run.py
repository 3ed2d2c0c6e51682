"""`gpulab run`: a file through the engine."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import click

import gpulab
from gpulab.cli import report
from gpulab.cli.values import number, whole, whole_or_auto
from gpulab.devices.probe import why_no_gpu
from gpulab.errors import GpuLabError

if TYPE_CHECKING:
    from gpulab.engine.recipe import Op

_OP_SETTINGS = {
    "stats": (),
    "copy": (),
    "axpb": ("a", "b"),
    "saxpy": ("a",),
    "rfft": ("fft_size", "partial"),
}


def _choice(*names: str) -> click.Choice:
    return click.Choice(names, case_sensitive=False)


@click.command(epilog='Example: gpulab run ocean.bin --dtype ">f4" --op stats')
@click.argument("files", nargs=-1, required=True, metavar="FILE")
@click.option("--op", type=_choice(*_OP_SETTINGS), default="stats", help="Default: stats.")
@click.option("--a", "-a", type=number, metavar="X", help="The factor of axpb and saxpy (1).")
@click.option("--b", "-b", type=number, metavar="X", help="The term that axpb adds (0).")
@click.option("--fft-size", type=whole, metavar="N", help="Items in a frame, for rfft.")
@click.option("--partial", type=_choice("refuse", "pad", "drop"), help="A short last frame.")
@click.option("--dtype", metavar="TYPE", help='The items of a raw file: float32, f4, ">f4", i2.')
@click.option("--byte-order", metavar="ORDER", help="Of a raw file: big, little or native.")
@click.option("--offset", metavar="SIZE", help="Bytes to skip at the start of a raw file.")
@click.option("--count", type=whole, metavar="N", help="Read only the first N items.")
@click.option("--channels", type=whole, metavar="N", help="Channels that take turns in raw data.")
@click.option("--channel", type=whole, metavar="N", help="Keep one channel, counting from 0.")
@click.option("--hdu", metavar="N|NAME", help="The FITS image to read. Default: the first.")
@click.option("--raw", is_flag=True, help="Take the file as bare items, whatever it looks like.")
@click.option("--read-method", type=_choice("pread", "mmap"), help="Default: pread.")
@click.option("--out", "-o", metavar="FILE", help="Where the result goes: .npy, or else raw.")
@click.option("--out-byte-order", metavar="ORDER", help="Of the output: big, little or native.")
@click.option("--durable", is_flag=True, help="Wait until the output has reached the disk.")
@click.option("--chunk-size", metavar="SIZE", help="Input bytes in a chunk: 4MiB, 1e6 or auto.")
@click.option("--streams", type=whole_or_auto, metavar="N", help="CUDA streams, or auto.")
@click.option("--readers", type=whole_or_auto, metavar="N", help="Reader threads, or auto.")
@click.option("--block-size", type=whole_or_auto, metavar="N", help="Threads in a block, or auto.")
@click.option("--memory-budget", metavar="SIZE", help="The most GPU memory to use, or auto.")
@click.option("--device", metavar="NAME", help="cuda, virtual, or virtual:PROFILE.")
@click.option("--dry-run", is_flag=True, help="Check the job and predict its time; move no bytes.")
@click.option("--timeline", metavar="FILE", help="Save the timeline, as .html or .json.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")
@click.option("--progress/--no-progress", default=None, help="Default: a bar for long runs.")
def run(
    files: tuple[str, ...],
    op: str,
    device: str | None,
    dry_run: bool,
    timeline: str | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Put a raw, .npy, WAV or FITS file through the GPU.

    \b
    stats  count, sum, mean, standard deviation, minimum and maximum
    copy   the items as they are, to change a file's format or byte order
    axpb   a * x + b
    saxpy  a * x + y, from two files
    rfft   the real FFT of each frame of --fft-size items
    """
    given = {name: value for name, value in settings.items() if value is not None}
    of_op = {name: given.pop(name) for name in list(given) if _ops_that_take(name)}
    _check_usage(files, op, of_op, given)
    if timeline is not None:
        _check_timeline(timeline, [*files, *filter(None, [given.get("out")])])
    with (
        _use(device),
        gpulab.trace(dry_run=dry_run)
        if timeline or dry_run
        else contextlib.nullcontext() as traced,
    ):
        result = gpulab.process(files if op == "saxpy" else files[0], _make_op(op, of_op), **given)
    click.echo(report.as_json(result) if as_json else report.as_text(result))
    if traced is not None and timeline is not None:
        traced.save(timeline)


@contextlib.contextmanager
def _use(device: str | None) -> Iterator[None]:
    """A fall back to the virtual GPU is announced afterwards, so that a refusal stays one line."""
    from gpulab.devices.current import open_device

    name = device or os.environ.get("GPULAB_DEVICE", "").strip() or "auto"
    with gpulab.use("virtual" if name == "auto" and why_no_gpu() else name):
        yield
    if name == "auto":
        open_device(name)


def _ops_that_take(setting: str) -> list[str]:
    return [op for op, taken in _OP_SETTINGS.items() if setting in taken]


def _check_usage(
    files: tuple[str, ...], op: str, of_op: Mapping[str, object], given: Mapping[str, object]
) -> None:
    if len(files) != (2 if op == "saxpy" else 1):
        wanted = "two files, x and y" if op == "saxpy" else "one file"
        raise click.UsageError(
            f"--op {op} takes {wanted}, and got {len(files)}. Quote a name that has spaces."
        )
    if stray := [name for name in of_op if name not in _OP_SETTINGS[op]]:
        users = " or ".join(_ops_that_take(stray[0]))
        raise click.UsageError(f"--{stray[0].replace('_', '-')} is for --op {users}, not {op}.")
    if op == "rfft" and "fft_size" not in of_op:
        raise click.UsageError("--op rfft needs the length of a frame, as in --fft-size 128.")
    if op == "stats" and "out" in given:
        raise click.UsageError("--op stats writes no file. Choose another op, or leave --out off.")
    if "out" not in given and (given["durable"] or "out_byte_order" in given):
        raise click.UsageError("--durable and --out-byte-order need a file to write: give --out.")


def _check_timeline(timeline: str, others: list[str]) -> None:
    from gpulab.timeline.export import check_path

    target = os.path.realpath(check_path(timeline))
    if any(target == os.path.realpath(os.path.expanduser(other)) for other in others):
        raise GpuLabError(f"The timeline would overwrite {timeline}. Give it a name of its own.")


def _make_op(name: str, settings: dict[str, Any]) -> "Op":
    ops, a = gpulab.ops, settings.get("a", 1.0)
    match name:
        case "axpb":
            return ops.Axpb(a, settings.get("b", 0.0))
        case "saxpy":
            return ops.Saxpy(a)
        case "rfft":
            return ops.RFFT(settings["fft_size"], partial=settings.get("partial", "refuse"))
    return ops.Copy() if name == "copy" else ops.Stats()
