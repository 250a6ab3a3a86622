"""The result of `verify`, and how it reads in a terminal or a notebook."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from sharesmith._commands.common.audit import Tools
from sharesmith._commands.common.result import Result, exit_code_of
from sharesmith._verify.explain.findings import Check, Finding, Probe
from sharesmith._verify.interop.second_opinion import Comparison

_HEADLINES = {True: "SECURE", False: "FAILED", None: "NO DECISION"}
_WORDS = {True: "holds", False: "FAILS", None: "no decision"}
_TITLES = {"ni": "NI", "sni": "SNI", "pini": "PINI"}
_WIDTH = 100
_LISTED_NAMES = 24
_LISTED_SECRETS = 8


@dataclass(frozen=True, repr=False)
class VerifyResult(Result):
    """`secure` is True if every one of `checks` holds, False if one fails, and else None.

    `probes`, `secrets` and `reason` are the counterexample of the first check that fails; for no
    decision, `reason` says why. `table` has every notion in both models, under the notion `all`.
    `cycles` is the bound, if there is one. `files` were checked, and `unchecked` are those of a
    design that the verdict does not cover. `beside` has checks of what the design does not claim,
    which do not count. `sharings` has, for each value, the ports or arguments that were taken as
    its shares. `leak_found` says if probes were shown to learn a secret, in any model. `tools`
    has versions, hashes and the command that repeats the run.
    """

    secure: bool | None
    leak_found: bool
    order: int
    model: str
    notion: str
    sharings: list[list[str]]
    public: list[str]
    public_values: dict[str, list[int | None]]
    masks: list[str]
    probes: list[Probe]
    secrets: list[dict[str, int]]
    reason: str | None
    checks: list[Check]
    beside: list[Check]
    table: list[Check]
    silver: list[Comparison]
    cycles: int | None
    scope: str
    files: list[str]
    unchecked: list[str]
    tools: Tools
    _subject: str
    _finding: Finding | None
    _picture: Path | None

    @property
    def exit_code(self) -> int:
        return exit_code_of(self.secure)

    @property
    def svg(self) -> str:
        """The picture of the counterexample's cone, or nothing."""
        return self._finding.svg if self._finding else ""

    @property
    def counterexample(self) -> str:
        """Why a check fails, as it is printed, or nothing."""
        return "\n".join(self._finding_lines(self._finding)) if self._finding else ""

    def __str__(self) -> str:
        return "\n".join(self._lines())

    def _repr_html_(self) -> str:
        return super()._repr_html_() + self.svg

    def _lines(self) -> Iterator[str]:
        claim = f"{_title(self.notion)}, order {self.order}, {self.model} model"
        headline = _HEADLINES[self.secure]
        if self.notion == "uniform":
            claim, headline = "the output sharing", "UNIFORM" if self.secure else headline
        bound = f", for {self.cycles} cycles" if self.cycles else ""
        yield f"{headline}: {self._subject} ({claim}{bound})"
        for check in self.checks:
            yield _wrapped(f"  {_title(check.name):<11} {_WORDS[check.holds]:<12}", check.argument)
        for check in self.beside:
            reason = f" {check.finding.reason}" if check.finding else ""
            text = f"not claimed, and not counted: {check.argument}.{reason}"
            yield _wrapped(f"  {check.name:<11} {_WORDS[check.holds]:<12}", text)
        if self.table:
            yield from self._table_lines()
        if self.silver:
            yield from self._silver_lines()
        if self._finding:
            yield from self._finding_lines(self._finding)
        yield ""
        yield _wrapped("Files:  ", _listed(self.files) or "none")
        if self.unchecked:
            yield _wrapped("NOT checked: ", ", ".join(self.unchecked))
        sharings = _listed(" ^ ".join(shares) for shares in self.sharings)
        yield _wrapped("Shares: ", sharings or "none")
        yield _wrapped("Public: ", ", ".join(map(self._with_values, self.public)) or "nothing")
        yield _wrapped("Masks:  ", _listed(self.masks) or "none")
        yield _wrapped("Scope:  ", self.scope)

    def _with_values(self, name: str) -> str:
        if name not in self.public_values:
            return name
        values = ["?" if value is None else str(value) for value in self.public_values[name]]
        return f"{name} (any value)" if values == ["?"] else f"{name}={','.join(values)}"

    def _table_lines(self) -> Iterator[str]:
        rows: dict[str, list[str]] = {"highest order": ["standard", "glitch"]}
        for check in self.table:
            rows.setdefault(_title(check.name), []).append(_table_cell(check))
        yield ""
        yield from (_row([name, *cells]) for name, cells in rows.items())

    def _silver_lines(self) -> Iterator[str]:
        ours = {(check.name, check.model): check for check in self.table}
        yield ""
        yield _row(["", "", "native", "SILVER"])
        for item in self.silver:
            cells = [_WORDS[item.native], _WORDS[item.silver]]
            if self.table and item.silver_highest_order is not None:
                cells = [_table_cell(ours[item.notion, item.model]), str(item.silver_highest_order)]
            flag = "DISAGREE" if item.agree is False else ""
            yield _row([_title(item.notion), item.model or "", *cells, flag])

    def _finding_lines(self, finding: Finding) -> Iterator[str]:
        failed = next(check for check in self.checks if check.finding is finding)
        yield ""
        yield _wrapped(f"Why {_title(failed.name)} fails: ", finding.reason, indent=2)
        title = "Output:" if failed.name == "function" else "Probe:"
        for probe in finding.probes:
            yield f"  {title:<9}{probe.wire}" + (f" at {probe.source}" if probe.source else "")
            yield _wrapped("  Sees:    ", _listed(probe.sees))
            if probe.shares:
                yield _wrapped("  Shares:  ", _listed(probe.shares))
        for label, secrets in zip(("Secrets:", "against:"), finding.secrets, strict=False):
            yield _wrapped(f"  {label} ", _assignment(secrets, finding.secrets))
        if finding.public:
            values = _listed(f"{name}={bit}" for name, bit in finding.public.items())
            yield _wrapped("  When:    ", f"{values} (--public PORT=V,V,... fixes a port)")
        if finding.tree:
            yield ""
            yield textwrap.indent(finding.tree, "  ")
        if self._picture:
            yield f"  The cone is drawn in {self._picture}"


def _title(name: str) -> str:
    return _TITLES.get(name, name)


def _table_cell(check: Check) -> str:
    if check.model is None:
        return {True: "yes", False: "no", None: "no decision"}[check.holds]
    if check.limited:
        return f"at least {check.highest_order}" if check.highest_order else "no decision"
    return str(check.highest_order)


def _row(cells: Iterable[str]) -> str:
    return ("  " + "".join(f"{cell:<15}" for cell in cells)).rstrip()


def _listed(names: Iterable[str]) -> str:
    found = list(names)
    more = f" and {len(found) - _LISTED_NAMES} more" if len(found) > _LISTED_NAMES else ""
    return ", ".join(found[:_LISTED_NAMES]) + more


def _assignment(secrets: Mapping[str, int], all_shown: Iterable[Mapping[str, int]]) -> str:
    """Give every bit if they are few, and else those that some assignment sets."""
    names = list(secrets)
    if len(names) > _LISTED_SECRETS:
        names = [name for name in names if any(other[name] for other in all_shown)]
    rest = ["all others 0" if names else "all 0"] if len(names) < len(secrets) else []
    return ", ".join([*(f"{name}={secrets[name]}" for name in names), *rest])


def _wrapped(label: str, text: str, indent: int | None = None) -> str:
    return textwrap.fill(
        text,
        _WIDTH,
        initial_indent=label,
        subsequent_indent=" " * (len(label) if indent is None else indent),
        break_long_words=False,
        break_on_hyphens=False,
    )
