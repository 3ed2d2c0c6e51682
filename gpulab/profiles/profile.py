"""What one GPU and its host can do. Rates are bytes a second; times are seconds."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Gpu:
    """What the card says of itself."""

    name: str
    compute_capability: tuple[int, int]
    multiprocessors: int
    memory_bytes: int
    l2_bytes: int
    copy_engines: int


@dataclass(frozen=True)
class Link:
    """Copies between host and device."""

    h2d_rate: float
    d2h_rate: float
    two_way_rate: float
    """Each direction, while both run."""
    pageable_h2d_rate: float
    pageable_d2h_rate: float
    latency_seconds: float
    """A tiny copy with its wait."""


@dataclass(frozen=True)
class Host:
    """Python's cost to issue work, and the rates of files in the page cache."""

    cores: int
    copy_issue_seconds: float
    launch_issue_seconds: float
    read_rate: float
    """One thread."""
    parallel_read_rate: float
    """All cores together."""
    write_rate: float


@dataclass(frozen=True)
class Compute:
    """Kernels."""

    memory_rate: float
    """Bytes read plus bytes written."""


@dataclass(frozen=True)
class Profile:
    """One calibration of one machine."""

    name: str
    gpu: Gpu
    link: Link
    host: Host
    compute: Compute
