"""What a given GPU can do, as versioned JSON."""

from gpulab.profiles.catalog import find_profile, own_path, profile_for, shipped_names
from gpulab.profiles.files import load_profile, save_profile
from gpulab.profiles.profile import Profile

__all__ = [
    "Profile",
    "find_profile",
    "load_profile",
    "own_path",
    "profile_for",
    "save_profile",
    "shipped_names",
]
