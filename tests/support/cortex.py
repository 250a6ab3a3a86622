"""Designs and compiled functions for the Cortex-M tests."""

import functools

from sharesmith._masked_c.build import compile_function
from sharesmith._masked_c.emit import emit_c
from sharesmith._share_gen.catalogue import lookup
from sharesmith._share_gen.derive import derive
from sharesmith._share_gen.design import Design


def c_design(circuit, sbox, folder, top="box", portable=False):
    """Write a circuit's C, unchecked. With `portable`, a Cortex-M build gets the portable file."""
    sources = emit_c(circuit, sbox, top)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{top}.h").write_text(sources.header)
    (folder / f"{top}.c").write_text(sources.portable)
    (folder / f"{top}_cortex_m.c").write_text(sources.cortex_m)
    return Design(
        directory=folder,
        name=sbox.name,
        top=top,
        shares=circuit.shares,
        table=sbox.table,
        bits_in=sbox.bits_in,
        bits_out=sbox.bits_out,
        latency=circuit.latency,
        random_bits=circuit.random_bits,
        verilog=(),
        c=(folder / f"{top}.c",),
        c_cortex_m=() if portable else (folder / f"{top}_cortex_m.c",),
    )


@functools.cache
def catalogue_circuit(name, shares):
    return derive(lookup(name), shares).circuit


def catalogue_design(name, shares, folder, portable=False):
    return c_design(catalogue_circuit(name, shares), lookup(name), folder, portable=portable)


def compile_c(text, folder, core="m4", level="-O2"):
    """Build the function `f` of some C."""
    source = folder / "f.c"
    source.write_text(f"#include <stdint.h>\n{text}\n")
    compile_function([source], "f", folder / "f.elf", core=core, level=level)
    return folder / "f.elf"


def compile_assembly(lines, folder, core="m4"):
    """Build the function `f` from instructions; the first is on line 2 of f.s."""
    head = ".syntax unified; .thumb; .global f; .type f, %function; f:"
    source = folder / "f.s"
    source.write_text("\n".join([head, *lines, ""]))
    compile_function([source], "f", folder / "f.elf", core=core)
    return folder / "f.elf"
