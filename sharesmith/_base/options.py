"""Options travel as typed records, behind the keywords of the public functions."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

from sharesmith._base.errors import require_integer

MAX_SEED = 2**63 - 1


@dataclass(frozen=True)
class Options:
    """Each field is a keyword and a flag of the same name."""

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> Self:
        """Take this record's share of a call's keywords. None stands for the default."""
        names = (field.name for field in fields(cls))
        return cls(**{name: keywords[name] for name in names if keywords.get(name) is not None})

    def given(self) -> dict[str, Any]:
        """Return the options that are not at their default."""
        values = ((field, getattr(self, field.name)) for field in fields(self))
        return {
            field.name: value
            for field, value in values
            if value is not field.default and value != field.default
        }


def flag(keyword: str) -> str:
    return "-" * min(len(keyword), 2) + keyword.replace("_", "-")


def require_seed(seed: object) -> int:
    return require_integer("--seed", seed, 0, MAX_SEED)
