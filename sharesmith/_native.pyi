"""The Rust crate. Each stage wraps its own part in one typed module."""

from typing import Any

def __getattr__(name: str) -> Any: ...
