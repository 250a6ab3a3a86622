"""A USB bus and NewAE's devices, with as much of python-libusb1's face as the package uses."""

from __future__ import annotations

import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import usb1

from sharesmith._traces.boards.models import EMULATED_SERIAL
from sharesmith._traces.emulated.clock import emulated_time
from sharesmith._traces.emulated.facts import VENDOR_ID

_READ_BULK, _WRITE_BULK, _READ_CONTROL, _WRITE_CONTROL = 0x10, 0x11, 0x12, 0x13
_FIRMWARE_VERSION = 0x17


class UsbDevice:
    """What all NewAE devices share. It is its own handle; a model overrides the last methods."""

    def __init__(self, product_id: int, product: str, version: tuple[int, int, int]) -> None:
        self.serial = f"{EMULATED_SERIAL}-{product_id:04X}"
        self._product_id, self._product, self._version = product_id, product, version
        self._address = 0
        self._to_send = b""

    def getVendorID(self) -> int:
        return VENDOR_ID

    def getProductID(self) -> int:
        return self._product_id

    def getProduct(self) -> str:
        return self._product

    def getSerialNumber(self) -> str:
        return self.serial

    def open(self) -> UsbDevice:
        return self

    def claimInterface(self, number: int) -> None:
        """The package does this on Windows and macOS."""

    def controlWrite(
        self, kind: int, request: int, value: int, index: int, data: Any, timeout: float = 0
    ) -> None:
        data = bytes(data)
        if not _READ_BULK <= request <= _WRITE_CONTROL:
            self.write_request(request, value, data)
            return
        length, self._address = struct.unpack_from("<II", data)
        if request == _WRITE_CONTROL:
            self.write_memory(self._address, data[8:])
        elif request != _WRITE_BULK:
            self._to_send = self.read_memory(self._address, length)

    def controlRead(
        self, kind: int, request: int, value: int, index: int, length: int, timeout: float = 0
    ) -> bytearray:
        if request == _FIRMWARE_VERSION:
            return bytearray(self._version)
        if request == _READ_CONTROL:
            return self._take()
        return bytearray(self.read_request(request, value, length))

    def bulkRead(self, endpoint: int, length: int, timeout: float = 0) -> bytearray:
        if not self._to_send:
            raise usb1.USBErrorTimeout
        return self._take()

    def bulkWrite(self, endpoint: int, data: Any, timeout: float = 0) -> None:
        self.write_memory(self._address, bytes(data))

    def _take(self) -> bytearray:
        data, self._to_send = self._to_send, b""
        return bytearray(data)

    def write_request(self, request: int, value: int, data: bytes) -> None:
        """Take a vendor request. Those that a model does not know change nothing."""

    def read_request(self, request: int, value: int, length: int) -> bytes:
        return bytes(length)

    def write_memory(self, address: int, data: bytes) -> None:
        """Take a write to the FPGA's registers."""

    def read_memory(self, address: int, length: int) -> bytes:
        return bytes(length)


class Bus:
    """Some emulated devices. It stands in for a `usb1.USBContext`."""

    def __init__(self, devices: Sequence[UsbDevice]) -> None:
        self.devices = list(devices)

    @contextmanager
    def plugged_in(self) -> Iterator[None]:
        """Show these devices, and no real one, to whoever looks for one inside the block."""
        with patch.object(usb1, "USBContext", lambda: self), emulated_time():
            yield

    def open(self) -> Bus:
        return self

    def close(self) -> None:
        """The devices outlive a context, as real ones do."""

    def getDeviceIterator(self, skip_on_error: bool = False) -> Iterator[UsbDevice]:
        return iter(self.devices)
