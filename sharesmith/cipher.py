"""The language in which a cipher is described. docs/reference/cipher-language.md explains it."""

from sharesmith._share_gen.cipher.language.bits import Bits, columns, concat, constant, lookup
from sharesmith._share_gen.cipher.language.declaration import (
    Cipher,
    aead,
    block_cipher,
    hash_function,
    permutation,
)
from sharesmith._share_gen.cipher.language.idioms import doubled, duplex, swap, times, xor_all
from sharesmith._share_gen.cipher.language.operation import Block, Operation
from sharesmith._share_gen.cipher.language.statements import (
    Round,
    key_state,
    otherwise,
    pause,
    primitive,
    repeat_while,
    rounds,
    state,
    substitute,
    when,
)
from sharesmith._share_gen.ciphers.jean_nikolic import aes_round_step

__all__ = [
    "Bits",
    "Block",
    "Cipher",
    "Operation",
    "Round",
    "aead",
    "aes_round_step",
    "block_cipher",
    "columns",
    "concat",
    "constant",
    "doubled",
    "duplex",
    "hash_function",
    "key_state",
    "lookup",
    "otherwise",
    "pause",
    "permutation",
    "primitive",
    "repeat_while",
    "rounds",
    "state",
    "substitute",
    "swap",
    "times",
    "when",
    "xor_all",
]
