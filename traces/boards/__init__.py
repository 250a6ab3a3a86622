"""ChipWhisperer boards as trace sources. Their scope side sees only a `device.Device`."""
