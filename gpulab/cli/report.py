"""A run's result, for a person and for a program."""

import dataclasses
import json
import math
import numbers
import os
from operator import attrgetter
from typing import TYPE_CHECKING

from gpulab.units import format_rate, format_seconds, format_size

if TYPE_CHECKING:
    from gpulab.engine.result import Result

JSON_VERSION = 1


def as_json(result: "Result") -> str:
    """One object of strict JSON. Later versions of gpulab may add keys."""
    kept = dataclasses.is_dataclass(result.value) or isinstance(result.value, os.PathLike)
    fields = {
        "version": JSON_VERSION,
        "value": result.value if kept else None,
        "seconds": result.seconds,
        "basis": result.basis,
        "source": result.source,
        "wall_seconds": result.wall_seconds,
        "nbytes": result.nbytes,
        "plan": result.plan,
    }
    return json.dumps(_plain(fields), allow_nan=False)


def as_text(result: "Result") -> str:
    """A short table."""
    plan, rows = result.plan, _value_rows(result.value)
    rate = f", {format_rate(result.nbytes / result.seconds)}" if result.seconds else ""
    where = "on" if result.basis == "measured" else "for"
    rows["time"] = f"{format_seconds(result.seconds)}{rate}, {result.basis} {where} {result.source}"
    rows["wall time"] = f"{format_seconds(result.wall_seconds)} on this machine, set-up included"
    rows["input"] = f"{format_size(result.nbytes)}, chunk size {format_size(plan.chunk_bytes)}"
    rows["plan"] = (
        f"chunks {plan.chunks:,}, streams {plan.streams}, readers {plan.readers}, "
        f"block size {plan.block_size}"
    )
    rows["buffers"] = (
        f"{format_size(plan.device_bytes)} on the GPU, {format_size(plan.pinned_bytes)} pinned"
    )
    return "\n".join(f"{name:<10} {text}" for name, text in rows.items())


def _value_rows(value: object) -> dict[str, str]:
    if value is None:
        return {"result": "none: this was a dry run"}
    if dataclasses.is_dataclass(value):
        return {f.name: _figure(getattr(value, f.name)) for f in dataclasses.fields(value)}
    if isinstance(value, os.PathLike):
        return {"wrote": f"{os.fspath(value)} ({format_size(os.path.getsize(value))})"}
    dtype, shape = attrgetter("dtype", "shape")(value)
    return {"result": f"{dtype} of shape {shape}, not kept: --out FILE saves it"}


def _figure(value: object) -> str:
    if value is None:
        return "undefined"
    return f"{value:,}" if isinstance(value, numbers.Integral) else f"{value:,.12g}"


def _plain(value: object) -> object:
    """JSON has no infinity, NaN or complex number."""
    if dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    match value:
        case None | bool() | str():
            return value
        case dict():
            return {name: _plain(item) for name, item in value.items()}
        case numbers.Integral():
            return int(value)
        case numbers.Real():
            return float(value) if math.isfinite(value) else json.dumps(float(value))
        case numbers.Complex():
            return {"real": _plain(value.real), "imag": _plain(value.imag)}
    return str(value)
