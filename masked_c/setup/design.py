"""The one place on the software side that knows what kind a design is."""

from __future__ import annotations

from sharesmith._masked_c.setup.cipher import cipher_setup
from sharesmith._masked_c.setup.record import CodeSetup
from sharesmith._masked_c.setup.sbox import sbox_setup
from sharesmith._share_gen.cipher.design import CipherDesign
from sharesmith._share_gen.design import Design


def code_setup(design: Design | CipherDesign) -> CodeSetup:
    return cipher_setup(design) if isinstance(design, CipherDesign) else sbox_setup(design)
