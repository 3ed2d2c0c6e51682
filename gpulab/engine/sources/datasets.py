"""Choosing one of the named arrays in an HDF5 file, a Zarr group or a SigMF archive."""

from collections.abc import Sequence

from gpulab.engine.sources.options import spell
from gpulab.errors import GpuLabError

MOST_MEMBERS = 2000
"""How many of a container's members are looked at, in search of its arrays."""

_MOST_LISTED = 20


def only_dataset(holder: str, names: Sequence[str], wanted: str | None) -> str:
    """The one name there is, if none was asked for. Otherwise an error that lists them."""
    if wanted is None and len(names) == 1:
        return names[0]
    if not names:
        raise GpuLabError(f"No array was found in {holder}. Check that it is the right file.")
    listed = ", ".join(map(str, names[:_MOST_LISTED])) + ", and more" * (len(names) > _MOST_LISTED)
    problem = "holds several arrays" if wanted is None else f"has no array {wanted!r}. It holds"
    raise GpuLabError(
        f"{holder} {problem}: {listed}. Choose one, as with {spell(dataset=names[0])}."
    )
