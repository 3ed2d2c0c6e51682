"""One virtual device for each profile, and one that does the real GPU's dry runs."""

from gpulab.devices.base import Device
from gpulab.devices.virtual.device import VirtualDevice
from gpulab.profiles import Profile

_devices: dict[Profile, VirtualDevice] = {}
_dry_run_devices: dict[Device, VirtualDevice] = {}


def virtual_device(profile: Profile) -> VirtualDevice:
    """The device that all users of `profile` share."""
    return _devices.get(profile) or _devices.setdefault(profile, VirtualDevice(profile))


def dry_run_device(device: Device) -> VirtualDevice:
    """The device that does dry runs for `device`, and accepts its streams, events and arrays."""
    if isinstance(device, VirtualDevice):
        return device
    return _dry_run_devices.get(device) or _dry_run_devices.setdefault(
        device, VirtualDevice(device.profile, mirrors=device)
    )


def active_device(device: Device) -> Device:
    """`device`, or the one that does its dry runs while this thread is in one."""
    virtual = _dry_run_devices.get(device)
    return virtual if virtual and virtual.dry_run else device
