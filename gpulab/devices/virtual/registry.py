"""One virtual device for each profile, and one to stand in for the real GPU in dry runs."""

from gpulab.devices.base import Device
from gpulab.devices.virtual.device import VirtualDevice
from gpulab.profiles import Profile

_devices: dict[Profile, VirtualDevice] = {}
_stand_ins: dict[Device, VirtualDevice] = {}


def virtual_device(profile: Profile) -> VirtualDevice:
    """The device that all users of `profile` share."""
    return _devices.get(profile) or _devices.setdefault(profile, VirtualDevice(profile))


def stand_in_for(device: Device) -> VirtualDevice:
    """The device that does dry runs for `device`, and accepts its streams, events and arrays."""
    if isinstance(device, VirtualDevice):
        return device
    return _stand_ins.get(device) or _stand_ins.setdefault(
        device, VirtualDevice(device.profile, stands_for=device)
    )


def acting_for(device: Device) -> Device:
    """`device`, or its stand-in while this thread is in a dry run."""
    stand_in = _stand_ins.get(device)
    return stand_in if stand_in and stand_in.dry_run else device
