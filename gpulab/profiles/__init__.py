"""What a given GPU can do, as versioned JSON."""

from gpulab.profiles.profile import Profile

__all__ = ["Profile"]
