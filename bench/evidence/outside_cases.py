"""Other people's masked hardware: the arguments of `verify` for each, and its known outcome."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

PROVED, LEAKS = "proved", "leaks"
SETUPS = Path(__file__).parent / "setups"

_PROLEAD_EXAMPLES = {
    "PRESENT_Sbox_TI_d1_Uniform": PROVED,
    "PRESENT_Sbox_TI_d1_Not_Uniform": LEAKS,
    "AND_flaw_SCARV_CPU_d1": LEAKS,
    "AES_Sbox_DOM_d1": PROVED,
    "AES_Sbox_DOM_Xilinx_FPGA_d1": PROVED,
    "AES_Sbox_DOM_d2": PROVED,
    # It is built for a model in which a stable input stops a glitch, and ours is stricter.
    "AES_Sbox_LMDPL_d1": LEAKS,
    "PRESENT_Enc_TI_d1_Uniform": PROVED,
    "PRESENT_Enc_TI_d1_Not_Uniform": LEAKS,
    "PRESENT_Enc_NullFresh_d1": LEAKS,
    "KECCAK_Enc_LowLatency_d1": LEAKS,
    "AES_Enc_NullFresh_d1": LEAKS,
    "MIDORI_Enc_NullFresh_d1": PROVED,
    # Published as a pass, but in cycle 3 a multiplexer sees all four shares of a plaintext bit.
    "PRINCE_Enc_TI_4Shares_d1": LEAKS,
    "AES_Enc_DOM_d1": PROVED,
}


@dataclass(frozen=True)
class Case:
    name: str
    arguments: tuple[str | Path, ...]
    outcome: str

    @property
    def files(self) -> list[Path]:
        return [each for each in self.arguments if isinstance(each, Path)]


def cases(outside: Path) -> Iterator[Case]:
    prolead = outside / "PROLEAD"
    for name, outcome in _PROLEAD_EXAMPLES.items():
        folder = prolead / "examples" / "prolead" / name
        library = prolead / "libs" / ("xilinx_fpga.json" if "Xilinx" in name else "nang45.json")
        files = (folder / "gate" / "design.v", "--top", "circuit", "--liberty", library)
        yield Case(name, (*files, "--setup", folder / "results" / "server_config.json"), outcome)

    ip = outside / "opentitan" / "hw" / "ip"
    units = ("aes_reg_pkg", "aes_pkg", "aes_sbox_canright_pkg", "aes_sbox_dom")
    sources = [
        ip / "prim" / "rtl" / "prim_util_pkg.sv",
        *(ip / "aes" / "rtl" / f"{unit}.sv" for unit in units),
        *(ip / "prim_generic" / "rtl" / f"prim_{unit}.sv" for unit in ("buf", "flop_en")),
    ]
    include = ("--include", str(ip / "prim" / "rtl"))
    yield _with_our_setup("opentitan_aes_sbox_dom", (*sources, *include), "aes_sbox_dom", PROVED)

    for core in ("thresh3", "thresh4"):
        folder = outside / "Energy-Analysis-of-Lightweight-AEAD-Circuit" / "TI" / "gift-cofb" / core
        # Without the checkout, one missing file is left, so that the case is skipped.
        sources = sorted({folder / "src" / "aead.vhd", *folder.glob("src/*.vhd")})
        yield _with_our_setup(f"energy_gift_cofb_{core}", sources, "aead", LEAKS)

    hardware = outside / "ascon-hardware-sca" / "hardware"
    folder = hardware / "ascon_lwc" / "src_rtl" / "v1"
    sources = [folder / f"{unit}.vhd" for unit in ("LWC_config_32_2s", "design_pkg", "Round")]
    sources.append(hardware / "LWC_rtl" / "NIST_LWAPI_pkg.vhd")
    yield _with_our_setup("ascon_round_v1", sources, "Asconp", PROVED)


def _with_our_setup(name: str, sources: Sequence[str | Path], top: str, outcome: str) -> Case:
    return Case(name, (*sources, "--top", top, "--setup", SETUPS / f"{name}.toml"), outcome)
