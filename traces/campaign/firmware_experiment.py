"""An experiment on somebody's firmware: which of its secret fields are fixed or random."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sharesmith._base.errors import InputError, require_choice
from sharesmith._masked_rtl.netlist.libraries.liberty import Liberty
from sharesmith._traces.campaign import semi_fixed
from sharesmith._traces.campaign.cycles import NetlistRuns
from sharesmith._traces.campaign.experiment import (
    Experiment,
    ExperimentOptions,
    KeyedLayer,
    byte_string,
)
from sharesmith._traces.campaign.firmware_setup import KEY, OUTPUT, PUBLIC, SECRET
from sharesmith._traces.campaign.fixed_vs_random import FIXED, Campaign
from sharesmith._traces.campaign.user_firmware import UserFirmware

SEMI_FIXED = "semi-fixed"
_SETS = ("all", "data", "key", SEMI_FIXED)
# The constants of the TVLA method for AES-128. Its fixed-vs-random key set has a key of its own.
_TVLA_VALUES = {
    KEY: bytes.fromhex("0123456789abcdef123456789abcdef0"),
    "plaintext": bytes.fromhex("da39a3ee5e6b4b0d3255bfef95601890"),
}
_TVLA_FIXED_KEY = bytes.fromhex("811e3731b0120a7842781e22b25cddf9")


class FirmwareExperiment(Experiment):
    """A value is the varied fields, one after the other, as a little-endian number.

    In the semi-fixed set it is the fixed part of a middle round's state.
    """

    design: UserFirmware

    def __init__(self, design: UserFirmware, options: ExperimentOptions) -> None:
        self.design, self.setup = design, design.setup
        for name in sorted(options.given().keys() - {"fixed", "key", "vary"}):
            instead = "Its set-up says what runs" if name == "operation" else "Give --samples"
            raise InputError(f"--{name} is for a design, not for a firmware. {instead} instead.")
        setup, fields = self.setup, self.setup.fields
        self.operation = setup.operation if setup.cipher else None
        self._is_aes = (setup.cipher, setup.operation) == ("aes-128", "encrypt")
        self.vary = options.vary or self._default_set()
        self.varied = self._varied_fields()
        self._values = self._constant_values(options.key)
        self.stored = setup.names(SECRET, PUBLIC, OUTPUT)
        fixed = b"".join(self._values[name] for name in self.varied)
        if self.vary == SEMI_FIXED:
            fixed = bytes(semi_fixed.FIXED_BYTES)
        self._size, what = len(fixed), " and ".join(self.varied)
        what = "part of the state" if self.vary == SEMI_FIXED else what
        fixed = byte_string("--fixed", options.fixed, self._size, what) or fixed
        self.fixed = self._default = int.from_bytes(fixed, "little")
        if options.key is not None and KEY in self.varied:
            start = sum(fields[name].size for name in self.varied[: self.varied.index(KEY)])
            if not fixed[start:].startswith(self._values[KEY]):
                raise InputError("--fixed and --key both name the fixed class's key. Give one.")

    @property
    def input_count(self) -> int:
        return 1 << 8 * self._size

    @property
    def default_fixed(self) -> int:
        return self._default

    @property
    def has_control(self) -> bool:
        return self.setup.has_masks

    @property
    def settings(self) -> dict[str, Any]:
        settings = {"vary": self.vary, "cipher": self.setup.cipher}
        settings |= {KEY: self._values[KEY].hex()} if self._holds_key else {}
        return settings | ({"caveat": self.design.caveat} if self.design.caveat else {})

    @property
    def summary(self) -> str:
        tested = f"Fixed or random: {', '.join(self.varied)}."
        if self.vary == SEMI_FIXED:
            tested = (
                f"Semi-fixed or random: in one class, {semi_fixed.FIXED_BYTES} bytes of the state "
                f"that enters round {semi_fixed.ROUND} are fixed. Other rounds are not tested."
            )
        elif self.vary == "key" and (others := self._data_fields):
            tested += f" Random in both classes: {', '.join(others)}."
        if self._holds_key:
            tested += " The key is the same in both classes, so its own leaks are not tested."
        return f"{tested} Only what follows the trigger of the recorded command is seen."

    @property
    def keyed_layer(self) -> KeyedLayer | None:
        text = self.setup.fields.get("plaintext")
        if not (self._is_aes and self._holds_key and text and text.role == SECRET):
            return None
        return KeyedLayer(tuple(semi_fixed.aes_sbox().tolist()), self._values[KEY])

    def as_typed(self, value: int) -> str:
        return value.to_bytes(self._size, "little").hex()

    def stored_data(self, inputs: NDArray[np.uint8]) -> dict[str, NDArray[np.uint8]]:
        """The arrays are views of `inputs`."""
        ends = np.cumsum([self.setup.fields[name].size for name in self.stored])
        return dict(zip(self.stored, np.split(inputs, ends[:-1], axis=1), strict=True))

    def netlist_runs(self, liberty: Liberty) -> NetlistRuns:
        raise InputError("A firmware has no netlist. Give --target a board.")

    def draw(
        self, campaign: Campaign, block: int, count: int
    ) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
        """Return the labels, and a row of the `stored` fields for each trace, with zero outputs."""
        fields = self.setup.fields
        width = sum(fields[name].size for name in self.stored)
        drawn = campaign.generator(block).integers(256, size=(count, 1 + width), dtype=np.uint8)
        labels, rows = drawn[:, 0] & np.uint8(1), drawn[:, 1:]
        columns, is_fixed = self.stored_data(rows), labels == FIXED
        fresh = [*self.varied, *(self._data_fields if self.vary == "key" else ())]
        for name, column in columns.items():
            if not campaign.masks and (off := fields[name].off):
                column[:] = _row(off)
            elif fields[name].role == OUTPUT:
                column[:] = 0
            elif name in self._values and name not in fresh:
                column[:] = _row(self._values[name])
        fixed = _row(campaign.fixed.to_bytes(self._size, "little"))
        if self.vary == SEMI_FIXED:
            states = columns["plaintext"][is_fixed]
            states[:, semi_fixed.RANDOM_BYTES :] = fixed
            key = self._values[KEY]
            columns["plaintext"][is_fixed] = semi_fixed.plaintexts_reaching(states, key)
        else:
            for name in self.varied:
                columns[name][is_fixed], fixed = np.split(fixed, [fields[name].size])
        return labels, rows

    @property
    def _data_fields(self) -> list[str]:
        return [name for name in self.setup.names(SECRET) if name != KEY]

    @property
    def _holds_key(self) -> bool:
        return KEY in self._values and KEY not in self.varied

    def _default_set(self) -> str:
        """An unshared key leaks as it arrives, which would hide all else."""
        key = self.setup.fields.get(KEY)
        return "data" if key and key.shares == 1 and self._data_fields else "all"

    def _varied_fields(self) -> list[str]:
        require_choice("--vary", self.vary, _SETS)
        secrets = self.setup.names(SECRET)
        if self.vary == SEMI_FIXED:
            if not self._is_aes or not {KEY, "plaintext"} <= set(secrets):
                raise InputError(
                    f"--vary {SEMI_FIXED} needs a firmware that encrypts with aes-128, and has "
                    "its key and plaintext as secrets. Give --vary data."
                )
            return ["plaintext"]
        chosen = {"all": secrets, "data": self._data_fields, "key": [KEY] * (KEY in secrets)}
        if not chosen[self.vary]:
            raise InputError(
                f"--vary {self.vary} finds nothing to vary among the secret fields "
                f"({', '.join(secrets)}). Give --vary all."
            )
        return chosen[self.vary]

    def _constant_values(self, key: object) -> dict[str, bytes]:
        """Return the value of each field that has one, at least in the fixed class."""
        fields, usual = self.setup.fields, _TVLA_VALUES if self._is_aes else {}
        if self._is_aes and self.vary == "key":
            usual = {KEY: _TVLA_FIXED_KEY}
        values = {name: field.value for name, field in fields.items() if field.value}
        for name in self.setup.names(SECRET):
            values.setdefault(name, usual.get(name, bytes(fields[name].size)))
        if key is not None:
            if KEY not in values:
                raise InputError(f"The set-up has no field {KEY} with a value. Leave --key out.")
            values[KEY] = byte_string("--key", key, fields[KEY].size, KEY) or values[KEY]
        return values


def _row(data: bytes) -> NDArray[np.uint8]:
    return np.frombuffer(data, np.uint8)
