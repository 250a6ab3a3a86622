"""The emulated board: stand-ins for the USB devices, under the real chipwhisperer package.

Only `usb1.USBContext` and `time.sleep` are replaced. Import these modules after
`boards.package.load_package`.
"""
