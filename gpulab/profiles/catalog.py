"""Where profiles live: beside this file if they ship with gpulab, else in the user's folder."""

import functools
import os
import re
import warnings
from pathlib import Path

from gpulab.errors import GpuLabError, GpuLabWarning
from gpulab.profiles.files import load_profile
from gpulab.profiles.profile import Profile

DEFAULT_NAME = "h200"

_SHIPPED = Path(__file__).parent
_NAME = re.compile(r"\w[\w.-]{0,63}")


def shipped_names() -> list[str]:
    """The profiles that come with gpulab."""
    return sorted(path.stem for path in _SHIPPED.glob("*.json"))


def own_folder() -> Path:
    """Where the user's calibrations are kept: GPULAB_PROFILES, else ~/.gpulab/profiles."""
    chosen = os.environ.get("GPULAB_PROFILES", "").strip()
    return Path(os.path.expanduser(chosen or "~/.gpulab/profiles"))


def own_path(name: str) -> Path:
    """Where to save a profile so that `find_profile(name)` and `profile_for` find it."""
    if not _NAME.fullmatch(name):
        raise GpuLabError(
            f"{name!r} cannot name a profile. Use up to 64 letters, digits, dots and dashes, "
            "such as 'lab-4090'."
        )
    return own_folder() / f"{name.lower()}.json"


def find_profile(name: str | os.PathLike[str] | None = None) -> Profile:
    """The profile with this name, the user's own first, or in this file. None: the default."""
    if name is None:
        return _shipped(DEFAULT_NAME)
    text = os.fspath(name).strip()
    if not _NAME.fullmatch(text) or text.lower().endswith(".json"):
        return load_profile(text)
    if os.path.isfile(own_path(text)):
        return load_profile(own_path(text))
    if text.lower() in shipped_names():
        return _shipped(text.lower())
    if os.path.isfile(text):
        return load_profile(text)
    known = sorted({*shipped_names(), *(path.stem for path in _own_files())})
    raise GpuLabError(
        f"There is no profile {text!r}. Use one of {', '.join(known)}, or the path of a file "
        "that `gpulab calibrate` wrote."
    )


def profile_for(gpu_name: str) -> Profile | None:
    """A profile of the card with this name: the user's newest, else a shipped one, else None."""
    for path in _own_files():
        try:
            profile = load_profile(path)
        except GpuLabError as error:
            warnings.warn(f"A profile was passed over. {error}", GpuLabWarning, stacklevel=2)
            continue
        if profile.gpu.name == gpu_name:
            return profile
    shipped = map(_shipped, shipped_names())
    return next((profile for profile in shipped if profile.gpu.name == gpu_name), None)


def _own_files() -> list[Path]:
    """Newest first."""
    files = filter(os.path.isfile, own_folder().glob("*.json"))
    return sorted(files, key=os.path.getmtime, reverse=True)


@functools.cache
def _shipped(name: str) -> Profile:
    return load_profile(_SHIPPED / f"{name}.json")
