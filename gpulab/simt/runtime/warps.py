"""Shuffles and votes: the lanes of a warp exchange values without touching memory.

Operands and results have an entry for each active lane, as from `ActiveMask.per_lane`.
"""

import numpy as np

from gpulab.simt.runtime.limits import WARP_THREADS
from gpulab.simt.runtime.machine import SimtMachine
from gpulab.simt.runtime.masks import ActiveMask, Numbers
from gpulab.simt.runtime.sites import Site

LANE_BITS = np.uint32(1) << np.arange(WARP_THREADS, dtype=np.uint32)


def require_member(machine: SimtMachine, site: Site, members: Numbers) -> None:
    """Fault if a lane's own bit is not in the mask that it gives."""
    machine.require(
        site,
        LANE_BITS[machine.batch.columns % WARP_THREADS] & np.asarray(members) != 0,
        "takes part in a warp operation whose mask leaves it out, which has no defined "
        "result. The mask is the first argument, and 0xFFFFFFFF names the whole warp.",
    )


def ballot(lanes: ActiveMask, votes: np.ndarray) -> np.ndarray:
    """For each lane, a bit for each lane of its warp that is active and votes yes."""
    words = (lanes.by_warp(votes, False) * LANE_BITS).sum(axis=1, dtype=np.uint32)
    return words[lanes.slots // WARP_THREADS]


def present(lanes: ActiveMask) -> np.ndarray:
    """For each lane, a bit for each active lane of its warp."""
    return ballot(lanes, lanes.per_lane(np.True_))


def shuffle(
    machine: SimtMachine, site: Site, members: np.ndarray, values: np.ndarray, source: np.ndarray
) -> np.ndarray:
    """Each lane takes the value of lane `source`, or keeps its own if there is no such lane."""
    lanes = machine.lanes
    source = np.where((source >= 0) & (source < WARP_THREADS), source, lanes.slots % WARP_THREADS)
    if not (there := present(lanes) & members & LANE_BITS[source] != 0).all():
        entry = int(there.argmin())
        message = (
            f"shuffles from lane {source[entry]}, which is not taking part, so the value is "
            "undefined; here it is 0. Keep the whole warp in, with a neutral value."
        )
        machine.flag("inactive_lane", site, message, entry)
    return lanes.by_warp(values, 0)[lanes.slots // WARP_THREADS, source]


def match(machine: SimtMachine, members: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each lane, a bit for each member of its warp that has the same value."""
    lanes, bits = machine.lanes, values.view(f"u{values.itemsize}")
    same = lanes.by_warp(bits, 0)[lanes.slots // WARP_THREADS] == bits[:, None]
    words = (same * LANE_BITS).sum(axis=1, dtype=np.uint32)
    return (words & present(lanes) & members).view(np.int32)
