"""The set-up of a netlist. Only here does the hardware side know the kinds of design."""

from __future__ import annotations

from sharesmith._masked_rtl.setup.core import core_setup
from sharesmith._masked_rtl.setup.pipeline import pipeline_setup
from sharesmith._masked_rtl.setup.record import NetlistSetup
from sharesmith._share_gen.cipher.design import CipherDesign
from sharesmith._share_gen.design import Design, SboxDesign


def netlist_setup(design: Design) -> NetlistSetup:
    """Say how a generated design is used. `require_fit` then holds a netlist to that."""
    if isinstance(design, CipherDesign):
        return core_setup(design)
    assert isinstance(design, SboxDesign)
    return pipeline_setup(design)
