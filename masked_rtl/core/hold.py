"""Keeps a decryption's plaintext inside the core, in shares, until its tag is found right."""

from __future__ import annotations

from sharesmith._base.errors import InputError, require_choice, require_integer
from sharesmith._share_gen.cipher.declaration import Cipher

DEFAULT_HOLD, MAX_HOLD = 64, 1024


def bytes_to_hold(cipher: Cipher, interface: str, hold: int | None, plaintext: str | None) -> int:
    """Return the size of the buffer that these flags ask for, or 0 for none."""
    if plaintext is not None:
        require_choice("--plaintext", plaintext, ("held", "early"))
    if cipher.family != "aead" or interface == "paper":
        if hold is None and plaintext is None:
            return 0
        flag = "--plaintext" if hold is None else "--hold"
        cause = "--interface paper only encrypts" if cipher.family == "aead" else ""
        raise InputError(
            f"{flag} is for a core that decrypts and checks a tag, and "
            f"{cause or f'{cipher.name} is no AEAD'}. Leave it out."
        )
    if plaintext == "early":
        if hold is not None:
            raise InputError("--plaintext early has no buffer for --hold to size. Give only one.")
        return 0
    return DEFAULT_HOLD if hold is None else require_integer("--hold", hold, 1, MAX_HOLD)
