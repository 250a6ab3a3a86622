"""The fraction of pi, from which PRINCE, Midori and SPEEDY take their constants."""

from __future__ import annotations

_DIGITS = (
    "243f6a8885a308d313198a2e03707344a4093822299f31d0"
    "082efa98ec4e6c89452821e638d01377be5466cf34e90c6c"
    "c0ac29b7c97c50dd3f84d5b5b54709179216d5d98979fb1b"
    "d1310ba698dfb5ac2ffd72dbd01adfb7b8e1afed6a267e96"
    "ba7c9045f12c7f9924a19947b3916cf70801f2e2858efc16"
    "636920d871574e69a458fea3f4933d7e0d95748f728eb658"
)


def pi_words(count: int, width: int) -> list[int]:
    digits = width // 4
    return [int(_DIGITS[k * digits : (k + 1) * digits], 16) for k in range(count)]
