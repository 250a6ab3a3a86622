"""An AEAD that is small enough to synthesise in a moment. It has no security."""

DESCRIPTION = """
from sharesmith.cipher import aead, primitive, rounds, state, substitute

def crypt(op):
    x, total = state("x", 16), state("total", 16)

    def permute():
        with primitive("permute"):
            for _ in rounds(4):
                substitute("gift", x.split(4))
                x.set(x.rol(3) ^ op.key)

    x.set(op.nonce)
    total.set(0)
    permute()
    for block in op.ad():
        x ^= block.padded
        permute()
    for block in op.message():
        op.send(x ^ block.padded)
        total ^= block.cut(x ^ block.data) if op.decrypting else block.data
        permute()
    x ^= total
    op.authenticate(x)

CIPHERS = [aead("small", crypt, key_bytes=2, nonce_bytes=2, tag_bytes=2, block_bytes=2)]
"""


def small_aead(folder):
    path = folder / "small.py"
    path.write_text(DESCRIPTION)
    return path
