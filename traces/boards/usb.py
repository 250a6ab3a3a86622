"""Finding the one ChipWhisperer that is meant, and telling apart the reasons why not."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from dataclasses import dataclass

from sharesmith._traces.boards.errors import BoardError
from sharesmith._traces.boards.models import VENDOR_ID, model_of
from sharesmith._traces.boards.package import load_package

UDEV_RULE = 'SUBSYSTEMS=="usb", ATTRS{idVendor}=="2b3e", MODE="0664", GROUP="chipwhisperer"'
_LINUX_PERMISSION_ADVICE = (
    f"Put the line {UDEV_RULE} in /etc/udev/rules.d/50-newae.rules; run 'sudo groupadd --system "
    "-f chipwhisperer; sudo usermod -aG chipwhisperer $USER; sudo udevadm control --reload' "
    "(systemd 258 and later ignore a group that is not a system group); log in again, and replug."
)
_BUSY_ADVICE = "Close the notebook or program that holds it, or replug it."


class NoDevice(BoardError):
    """Nothing that could be used is plugged in."""


@dataclass(frozen=True)
class Attached:
    """A NewAE device on the bus. One that cannot be opened has a `problem` and no `serial`."""

    product_id: int
    serial: str | None
    problem: str | None = None

    @property
    def name(self) -> str:
        model = model_of(self.product_id)
        return model.name if model else f"device {self.product_id:04x}"


def attached_devices() -> list[Attached]:
    """List NewAE's devices, without disturbing them."""
    load_package()
    import usb1

    try:
        context = usb1.USBContext()
        context.open()
    except (OSError, usb1.USBError) as error:
        cause = (
            "libusb-1.0 is missing: install it ('sudo apt-get install libusb-1.0-0' or 'brew "
            "install libusb')"
            if isinstance(error, OSError)
            else f"this system offers no USB access ({error}): give it access"
        )
        raise NoDevice(
            f"No ChipWhisperer was found, because {cause} and plug the board in, or rehearse "
            "with --emulate."
        ) from None
    found = []
    try:
        for device in context.getDeviceIterator(skip_on_error=True):
            if device.getVendorID() != VENDOR_ID:
                continue
            try:
                found.append(Attached(device.getProductID(), device.getSerialNumber()))
            except usb1.USBError as error:
                problem = f"it cannot be opened ({error}). {_BUSY_ADVICE}"
                if isinstance(error, usb1.USBErrorAccess) and sys.platform == "linux":
                    problem = f"you have no permission to open it. {_LINUX_PERMISSION_ADVICE}"
                found.append(Attached(device.getProductID(), None, problem))
    finally:
        context.close()
    return found


def find_device(wanted: Mapping[int, str], serial: str | None = None) -> Attached:
    """Return the one device whose product id is wanted; `wanted` also gives their names."""
    attached = attached_devices()
    fitting = [device for device in attached if device.product_id in wanted]
    if not fitting:
        kinds = " or ".join(wanted.values())
        if attached:
            others = ", ".join(device.name for device in attached)
            raise BoardError(
                f"This board needs a ChipWhisperer {kinds}, but what is plugged in is: {others}. "
                "Name the board that you have; 'sharesmith list' shows them."
            )
        raise NoDevice(
            f"No ChipWhisperer ({kinds}) was found. Plug it in with a USB data cable and run "
            "'sharesmith doctor', or rehearse with --emulate."
        )
    usable = [device for device in fitting if device.serial is not None]
    chosen = [d for d in usable if serial is None or str(d.serial).lower() == serial.lower()]
    if len(chosen) == 1:
        return chosen[0]
    listing = ", ".join(f"{wanted[device.product_id]} {device.serial}" for device in usable)
    if chosen:
        raise BoardError(f"Several ChipWhisperers fit: {listing}. Choose one with --serial.")
    for device in fitting:
        if device.problem:
            name = wanted[device.product_id]
            raise BoardError(f"A ChipWhisperer {name} is plugged in, but {device.problem}")
    raise BoardError(f"No ChipWhisperer has the serial number {serial!r}. Plugged in: {listing}.")
