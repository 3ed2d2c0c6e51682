"""A profile as one JSON file."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import MISSING, asdict, fields, is_dataclass, replace
from pathlib import Path
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

from gpulab.errors import GpuLabError
from gpulab.profiles.profile import Curve, Profile
from gpulab.saving import save_as
from gpulab.units import MiB, format_size

VERSION = 1
"""Rises only when an older gpulab would misread a file. New keys and sections leave it alone."""

_FORMAT = "gpulab profile"
_LARGEST_FILE_BYTES = 8 * MiB  # A hundred times one with every recording.
_PLAIN_LIST = re.compile(r"\[\n[^\[\]{}]*\n *\]")


class _DamageError(Exception):
    """One value in a profile is missing or makes no sense."""


def save_profile(profile: Profile, path: str | os.PathLike[str]) -> Path:
    """Write `profile` to `path`, whole or not at all."""
    path = Path(path).expanduser()
    body = asdict(replace(profile, recordings=dict(profile.recordings)))
    text = json.dumps({"format": _FORMAT, "version": VERSION} | body, indent=1)
    # A row on each line keeps the file short enough to read.
    text = _PLAIN_LIST.sub(lambda rows: json.dumps(json.loads(rows[0])), text)
    try:
        save_as(path, f"{text}\n".encode())
    except OSError as error:
        raise GpuLabError(
            f"The profile cannot be saved as {path} ({error.strerror}). Choose another place."
        ) from error
    return path


def load_profile(path: str | os.PathLike[str]) -> Profile:
    """Read a file that `gpulab calibrate` wrote. Keys that this version lacks are passed over."""
    path = Path(path).expanduser()
    document = _read_json(path)
    if not isinstance(document, dict) or document.get("format") != _FORMAT:
        raise GpuLabError(f"{path} is not a gpulab profile. `gpulab calibrate` writes one.")
    try:
        version = _number(document.get("version"), int, "version")
        if version > VERSION:
            raise GpuLabError(
                f"{path} is a version {version} profile, and this gpulab reads version "
                f"{VERSION}. Update gpulab."
            )
        return _section(document, Profile, "")
    except _DamageError as damage:
        raise GpuLabError(
            f"The profile {path} is damaged: {damage}. Mend it, or run `gpulab calibrate` again."
        ) from None


def _read_json(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            content = file.read(_LARGEST_FILE_BYTES + 1)
        if len(content) > _LARGEST_FILE_BYTES:
            raise GpuLabError(
                f"{path} is not a gpulab profile: it is over the limit of "
                f"{format_size(_LARGEST_FILE_BYTES)}. Check the path."
            )
        # Given bytes, json tells UTF-8 from UTF-16 and skips a byte-order mark.
        return json.loads(content)
    except OSError as error:
        raise GpuLabError(
            f"The profile {path} cannot be read ({error.strerror}). Check its path."
        ) from error
    except UnicodeDecodeError:
        raise GpuLabError(
            f"{path} is not a gpulab profile, or is not in UTF-8. If you edited it, save it again "
            "as UTF-8."
        ) from None
    except (ValueError, RecursionError) as error:
        raise GpuLabError(
            f"{path} is not a gpulab profile, or is damaged: it is not JSON ({error}). "
            "Get a fresh copy, or run `gpulab calibrate` again."
        ) from None


def _section(value: Any, kind: Any, place: str) -> Any:
    if not isinstance(value, dict):
        raise _wrong(value, place, "a section in braces")
    found, kinds = {}, get_type_hints(kind)
    for entry in fields(kind):
        inner = f"{place}.{entry.name}".lstrip(".")
        if value.get(entry.name) is not None:
            found[entry.name] = _convert(value[entry.name], kinds[entry.name], inner)
        elif entry.default is MISSING and entry.default_factory is MISSING:
            raise _DamageError(f"{inner} is missing")
    return kind(**found)


def _convert(value: Any, kind: Any, place: str) -> Any:
    """`value` as the type `kind`, which is one of those that a profile's fields have."""
    if is_dataclass(kind):
        return _section(value, kind, place)
    if isinstance(kind, UnionType):
        return _convert(value, get_args(kind)[0], place)
    if get_origin(kind) is tuple:
        return _tuple(value, kind, place)
    if get_origin(kind) is Mapping:
        if not isinstance(value, dict):
            raise _wrong(value, place, "a section in braces")
    elif kind is not str:
        return _number(value, kind, place)
    elif not (isinstance(value, str) and value.isprintable()):
        raise _wrong(value, place, "plain text")
    return value


def _tuple(value: Any, kind: Any, place: str) -> tuple[Any, ...]:
    if not isinstance(value, list):
        raise _wrong(value, place, "a list")
    kinds = get_args(kind)
    if kinds[-1] is Ellipsis:
        kinds = kinds[:1] * len(value)
    if len(kinds) != len(value):
        raise _wrong(value, place, f"a list of {len(kinds)}")
    items = tuple(_convert(item, kinds[i], f"{place}[{i}]") for i, item in enumerate(value))
    if kind == Curve and not (items and [x for x, _ in items] == sorted({x for x, _ in items})):
        raise _wrong(value, place, "a list of points in rising order")
    return items


def _number(value: Any, kind: type, place: str) -> Any:
    # The model divides by most figures. Only the 0 of a compute capability such as 9.0 is sound.
    least = 0 if place.endswith("compute_capability[1]") else 1e-15
    if type(value) not in (int, float) or not least <= value < 1e18:
        raise _wrong(value, place, "a number above zero")
    if kind is int and value != int(value):
        raise _wrong(value, place, "a whole number")
    return kind(value)


def _wrong(value: Any, place: str, wanted: str) -> _DamageError:
    return _DamageError(f"{place} is {json.dumps(value)[:40]}, and should be {wanted}")
