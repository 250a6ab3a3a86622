"""What `cost` returns."""

from __future__ import annotations

from dataclasses import dataclass

from sharesmith._commands.common.result import Result


@dataclass(frozen=True, repr=False)
class CostResult(Result):
    """A figure is None where it does not apply, or where `notes` says what it would need.

    `area` is in the unit of `liberty`, and `area_ge` in its smallest two-input NANDs. Delay and
    energy are on `timing_liberty`. `energy_nj` is simulated, for 128 bits, and without leakage.
    `cycles` and `random_bits` are for one `operation`; `instructions` is for one `call`.
    `random_bits` are those that the caller must supply, at most `random_bits_per_cycle` in a cycle.
    A core's logic reads `random_bits_used` of them. `hold` is its buffer for plaintext, in bytes.
    """

    top: str
    operation: str
    call: str
    liberty: str
    key: str | None = None
    cycles: int | None = None
    random_bits: int | None = None
    random_bits_per_round: int | None = None
    stages: int | None = None
    area_ge: float | None = None
    area: float | None = None
    cells: int | None = None
    flip_flops: int | None = None
    clock_gates: int | None = None
    depth: int | None = None
    timing_liberty: str | None = None
    delay_ns: float | None = None
    energy_nj: float | None = None
    energy_error_nj: float | None = None
    clock_share: float | None = None
    glitch_share: float | None = None
    leakage_uw: float | None = None
    code_bytes: int | None = None
    instructions: int | None = None
    notes: tuple[str, ...] = ()
    random_bits_per_cycle: int | None = None
    random_bits_used: int | None = None
    hold: int | None = None

    def rows(self) -> list[tuple[str, str]]:
        """Return each figure with its label."""
        rows = []
        if self.area is not None:
            own_unit = "" if self.area == self.area_ge else f" ({self.area:,} library units)"
            gated = f", with {self.clock_gates} clock gates" if self.clock_gates else ""
            rows += [
                ("Area", f"{self.area_ge:,} GE on {self.liberty}{own_unit}"),
                ("Cells", f"{self.cells:,} gates and {self.flip_flops:,} flip-flops{gated}"),
                ("Logic depth", f"{self.depth} gates"),
            ]
        if self.hold:
            rows.append(("Buffer", f"{self.hold:,} bytes of plaintext, counted above"))
        if self.delay_ns is not None:
            rows.append(("Delay", f"{self.delay_ns:.2f} ns on {self.timing_liberty}"))
        if self.energy_nj is not None:
            energy = f"{self.energy_nj:.4g} +- {self.energy_error_nj:.2g} nJ for 128 bits"
            shares = f"{self.clock_share:.0%} of it is the clock's; {self.glitch_share:.0%}"
            rows += [
                ("Energy", f"{energy}, simulated on {self.timing_liberty}"),
                ("Clock, glitches", f"{shares} of the gates' transitions are glitches"),
                ("Leakage", f"{self.leakage_uw:.3g} uW, not counted above"),
            ]
        if self.stages is not None:
            rows.append(("Stages", f"{self.stages}, one cycle each, pipelined"))
        elif self.cycles is not None:
            rows.append(("Cycles", f"{self.cycles:,} for {self.operation}"))
        if self.random_bits is not None:
            rows += [
                ("Fresh bits", f"{self.random_bits:,} for {self.operation}"),
                ("In one cycle", f"at most {self.random_bits_per_cycle:,} of them"),
            ]
        if self.random_bits_used is not None and self.random_bits_per_round is not None:
            in_round = f"{self.random_bits_per_round:,} in each round"
            rows.append(("Used by logic", f"{self.random_bits_used:,} of them, {in_round}"))
        if self.instructions is not None:
            rows += [
                ("Cortex-M4 code", f"{self.code_bytes:,} bytes"),
                ("Cortex-M4 call", f"{self.instructions:,} instructions for {self.call}"),
            ]
        return rows + [("Note", note) for note in self.notes]

    def __str__(self) -> str:
        title = self.top + ", key unprotected" * (self.key == "plain")
        return "\n".join([title, *(f"  {label:16}{value}" for label, value in self.rows())])
