"""ChipWhisperer boards as trace sources.

The scope side (`usb`, `scope`, `rig`, `calibration`, `target`) knows what is measured only
through `device.Device`.
"""

from sharesmith._traces.boards.registry import board_names
from sharesmith._traces.boards.session import open_board

__all__ = ["board_names", "open_board"]
