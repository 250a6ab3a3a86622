"""Where each bit of a program stands in memory."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import Literal, NamedTuple

from sharesmith._masked_c.thumb.graph import ONES
from sharesmith._share_gen.cipher.language.bits import Bit, Node
from sharesmith._share_gen.cipher.secrecy import Secrecy


class Word(NamedTuple):
    """A word of `s`, with all its shares, or a word of `p`."""

    area: Literal["s", "p"]
    place: int


Place = tuple[Word, int]


class Memory:
    """Hands out words. Inputs and counters stand in consecutive words, lowest bit first."""

    def __init__(self, secrecy: Secrecy, taken: Memory | None = None) -> None:
        """With `taken`, this one is for a trial, and hands out only words beyond those."""
        self._secrecy = secrecy
        names = taken.names if taken else {"s": [], "p": ["first share"]}
        self.names: dict[str, list[str]] = {area: list(found) for area, found in names.items()}
        self._blocks: dict[tuple[str, bool], list[Word]] = {}

    def new(self, name: str, secret: bool) -> Word:
        area: Literal["s", "p"] = "s" if secret else "p"
        self.names[area].append(name)
        return Word(area, len(self.names[area]) - 1)

    def block(self, name: str, secret: bool, count: int) -> list[Word]:
        """Return consecutive words: the same for the same name, unless more are needed."""
        if len(self._blocks.get((name, secret), ())) < count:
            self._blocks[name, secret] = [self.new(name, secret) for _ in range(count)]
        return self._blocks.get((name, secret), [])[:count]

    def of(self, node: Node) -> list[Word]:
        secret = self._secrecy.is_secret_source(node)
        return self.block(f"{node.op} {node.name}", secret, -(-node.width // 32))


class Layout:
    """The places of the register bits. A position that holds no bit is zero in every share."""

    def __init__(self, memory: Memory, places: Mapping[Bit, Place]) -> None:
        self._memory, self.places = memory, places
        self.contents: dict[Word, dict[int, Bit]] = defaultdict(dict)
        for bit, (word, position) in places.items():
            self.contents[word][position] = bit
        self._live = {word: sum(1 << k for k in bits) for word, bits in self.contents.items()}

    def live(self, word: Word) -> int:
        return self._live.get(word, 0)

    def find(self, bit: Bit) -> tuple[Word, int, int]:
        """Return a bit's word, its position, and the positions of that word that are in use."""
        if bit.node.op == "register":
            word, position = self.places[bit]
            return word, position, self._live[word]
        number, position = divmod(bit.place, 32)
        # The caller's key may hold anything in the rest of its last word.
        live = ONES if bit.node.name == "key" else (1 << bit.node.width - 32 * number) - 1 & ONES
        return self._memory.of(bit.node)[number], position, live

    def moved(self, changes: Mapping[Bit, Place]) -> Layout:
        return Layout(self._memory, {**self.places, **changes})
