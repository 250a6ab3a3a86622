"""Which instruction set the native loops use."""

from __future__ import annotations

import os

from sharesmith import _native
from sharesmith._base.errors import require_choice


def kernels() -> list[str]:
    """Name the SIMD kernels that this processor can run, fastest first."""
    return list(_native.stats_kernels())


def chosen_kernel() -> str:
    """Name the fastest kernel, or the one that `SHARESMITH_SIMD` forces."""
    available = kernels()
    name = os.environ.get("SHARESMITH_SIMD") or available[0]
    require_choice("On this processor, SHARESMITH_SIMD", name, available)
    return name
