"""scared, which is an extra and takes seconds to import."""

from __future__ import annotations

import warnings
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from sharesmith._base.errors import ToolError
from sharesmith._base.tools import how_to_add


def scared_available() -> bool:
    return find_spec("scared") is not None


def import_scared(purpose: str) -> Any:
    """Return the package, without the warning filter that it would leave behind."""
    try:
        with warnings.catch_warnings():
            return import_module("scared")
    except ImportError as error:
        raise ToolError(f"{purpose} needs scared ({error}). {how_to_add('scared')}") from None
