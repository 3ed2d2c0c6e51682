"""A run's result, for a person and for a program."""

import dataclasses
import json
import math
import numbers
import os
from typing import TYPE_CHECKING, Any

from gpulab.cli.run_ops import OPS
from gpulab.units import format_rate, format_seconds, format_size

if TYPE_CHECKING:
    import numpy as np

    from gpulab.engine.result import Result
    from gpulab.kernels.engine.stats import Summary

JSON_VERSION = 1


def as_json(result: "Result", op: str) -> str:
    """One object of strict JSON. Later versions of gpulab may add keys."""
    kept = OPS[op].gives_summary or isinstance(result.value, os.PathLike)
    fields = {
        "version": JSON_VERSION,
        "value": result.value if kept else None,
        "seconds": result.seconds,
        "basis": result.basis,
        "source": result.source,
        "wall_seconds": result.wall_seconds,
        "nbytes": result.nbytes,
        # Version 1 has `buffers`: the sets of them on the GPU, of which each stream has one.
        "plan": dataclasses.asdict(result.plan) | {"buffers": result.plan.streams},
        "skipped_bytes": result.skipped_bytes,
        "workers": result.workers,
    }
    return json.dumps(_plain(fields), allow_nan=False)


def as_text(result: "Result", op: str, dry_run: bool) -> str:
    """A short table."""
    plan = result.plan
    rows = {"result": "none: this was a dry run"} if dry_run else _value_rows(result.value, op)
    rate = f", {format_rate(result.nbytes / result.seconds)}" if result.seconds else ""
    where = "on" if result.basis == "measured" else "for"
    rows["time"] = f"{format_seconds(result.seconds)}{rate}, {result.basis} {where} {result.source}"
    rows["wall time"] = f"{format_seconds(result.wall_seconds)} on this machine, set-up included"
    rows["input"] = f"{format_size(result.nbytes)}, chunk size {format_size(plan.chunk_bytes)}"
    if result.skipped_bytes:
        rows["resumed"] = f"after {format_size(result.skipped_bytes)} in an earlier run"
    if result.workers > 1:
        rows["workers"] = f"{result.workers}; the time is that of the busiest"
    rows["plan"] = (
        f"chunks {plan.chunks:,}, streams {plan.streams}, readers {plan.readers}, "
        f"block size {plan.block_size}"
    )
    rows["buffers"] = (
        f"{format_size(plan.device_bytes)} on the GPU, {format_size(plan.pinned_bytes)} pinned"
    )
    return "\n".join(f"{name:<10} {text}" for name, text in rows.items())


def _value_rows(value: Any, op: str) -> dict[str, str]:
    if isinstance(value, os.PathLike):
        return {"wrote": f"{os.fspath(value)} ({format_size(os.path.getsize(value))})"}
    if not OPS[op].gives_summary:
        return {"result": f"{value.dtype} of shape {value.shape}, not kept: --out FILE saves it"}
    if op == "reduce":
        return {"result": str(value)}
    if op == "stats":
        return _stats_rows(value if isinstance(value, list) else [value], isinstance(value, list))
    rows = _histogram_rows(*value) if op == "histogram" else _spectrum_rows(*value)
    return rows | {"result": "not kept: --out FILE.csv saves every bin"}


def _stats_rows(summaries: "list[Summary]", per_channel: bool) -> dict[str, str]:
    """A column for each channel."""
    columns = [
        ({"channel": str(channel)} if per_channel else {})
        | {name: _figure(figure) for name, figure in dataclasses.asdict(summary).items()}
        for channel, summary in enumerate(summaries)
    ]
    widths = [max(map(len, column.values())) for column in columns]
    return {
        name: "  ".join(map(str.ljust, [column[name] for column in columns], widths)).rstrip()
        for name in (columns[0] if columns else ())
    }


def _histogram_rows(counts: "np.ndarray", edges: "np.ndarray") -> dict[str, str]:
    top = int(counts.argmax())
    rows = {
        "bins": f"{counts.size:,}, from {edges[0]:g} to {edges[-1]:g}",
        "counted": f"{int(counts.sum()):,}",
    }
    if counts[top]:
        rows["fullest"] = f"{edges[top]:g} to {edges[top + 1]:g}, with {int(counts[top]):,}"
    return rows


def _spectrum_rows(frequencies: "np.ndarray", density: "np.ndarray") -> dict[str, str]:
    rows = {"bins": f"{frequencies.size:,}, from {frequencies.min():g} to {frequencies.max():g}"}
    for channel, each in enumerate(density.reshape(frequencies.size, -1).T):
        top = int(each.argmax())
        peak = f"density {each[top]:g} at frequency {frequencies[top]:g}"
        name = "peak" if density.ndim == 1 else f"peak {channel}"
        rows[name] = "undefined: the density is NaN" if math.isnan(each[top]) else peak
    return rows


def _figure(value: object) -> str:
    if value is None:
        return "undefined"
    return f"{value:,}" if isinstance(value, numbers.Integral) else f"{value:,.12g}"


def _plain(value: object) -> object:
    """JSON has no infinity, NaN or complex number."""
    if dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    elif hasattr(value, "_asdict"):
        value = value._asdict()
    elif hasattr(value, "tolist"):
        value = value.tolist()
    match value:
        case None | bool() | str():
            return value
        case dict():
            return {str(name): _plain(item) for name, item in value.items()}
        case list() | tuple() | set() | frozenset():
            return list(map(_plain, value))
        case numbers.Integral():
            return int(value)
        case numbers.Real():
            return float(value) if math.isfinite(value) else json.dumps(float(value))
        case numbers.Complex():
            return {"real": _plain(value.real), "imag": _plain(value.imag)}
    return str(value)
