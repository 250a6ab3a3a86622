"""The `op` that a description is given: its inputs, its streams of blocks and its outputs."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from sharesmith._base.errors import InputError, require_choice, require_integer
from sharesmith._share_gen.cipher import program as ir
from sharesmith._share_gen.cipher.language.bits import Bits, concat, constant, lookup
from sharesmith._share_gen.cipher.language.declaration import Cipher
from sharesmith._share_gen.cipher.language.expressions import leaves, source
from sharesmith._share_gen.cipher.language.refusal import MeaningError
from sharesmith._share_gen.cipher.language.statements import rounds, state
from sharesmith._share_gen.cipher.recording.meaning import BlockSymbol, Loop, open_passes
from sharesmith._share_gen.cipher.recording.recorder import Recorder, Scope

BLOCK_INPUTS = ("message", "ad", "length", "partial", "last")
PARTIAL_FLAG = "partial_block"
_LAST_FLAG = "last_block"


def input_widths(cipher: Cipher) -> dict[str, int]:
    """Return the width of each input of a program."""
    block = 8 * cipher.block_bytes
    return {
        "key": 8 * cipher.key_bytes,
        "nonce": 8 * cipher.nonce_bytes,
        "tag": 8 * cipher.tag_bytes,
        "empty_ad": 1,
        "empty_message": 1,
        "message": block,
        "ad": block,
        "length": cipher.block_bytes.bit_length(),
        "partial": 1,
        "last": 1,
    }


def input_bits(cipher: Cipher, name: str) -> Bits:
    return source("input", name, input_widths(cipher)[name])


def byte_mask(cipher: Cipher, length: Bits | None = None) -> Bits:
    """Return ones in the bytes that the block has."""
    size = cipher.block_bytes
    length = input_bits(cipher, "length") if length is None else length
    present = lookup(((1 << n) - 1 for n in range(size + 1)), length, size)
    return concat(*(bit.repeated(8) for bit in present))


class Block(BlockSymbol):
    """One block, of `length` bytes. Only `last` and `partial` keep their values after the loop."""

    def __init__(self, cipher: Cipher, stream: ir.Stream, arrives_padded: bool) -> None:
        fresh, widths = Recorder.active().fresh, input_widths(cipher)
        self._cipher, self._arrives_padded = cipher, arrives_padded
        self._input = fresh("input", stream, widths[stream])
        self.length = fresh("input", "length", widths["length"])
        self.last = fresh("register", _LAST_FLAG, 1)
        self.partial = fresh("register", PARTIAL_FLAG, 1)

    @property
    def data(self) -> Bits:
        """Its bytes, then zeros."""
        return self._input ^ self.padding if self._arrives_padded else self._input

    @property
    def padded(self) -> Bits:
        """Its bytes, then the cipher's padding if it is short."""
        return self._input if self._arrives_padded else self._input ^ self.padding

    @property
    def mask(self) -> Bits:
        """Ones in the bytes that it has."""
        return byte_mask(self._cipher, self.length)

    @property
    def padding(self) -> Bits:
        """Zeros in the bytes that it has, then the cipher's padding."""
        size = self._cipher.block_bytes
        tails = [int.from_bytes(self._cipher.padding(n), "little") << 8 * n for n in range(size)]
        return lookup(tails, self.length, 8 * size)

    def cut(self, value: Bits) -> Bits:
        """Zero the bytes of a value that the block lacks."""
        return value & self.mask

    def pad(self, value: Bits) -> Bits:
        """Cut a value to the block's length, and pad it."""
        return self.cut(value) ^ self.padding


@dataclass(frozen=True)
class Variant:
    """How a description is recorded. The default is for the model, the C and the default core.

    With `caller_pads`, a block arrives padded. With `sends_pieces`, each piece of a block leaves
    at once. `paper` is only there for descriptions to read, as `op.paper`.
    """

    only_encrypts: bool = False
    caller_pads: bool = False
    sends_pieces: bool = False
    paper: bool = False


class Operation:
    """`tag` is the received tag. It is public, as are `nonce` and the associated data.

    `paper` is set while the core for `--interface paper` is recorded, and `compact` if that core
    should spend cycles to save area.
    """

    def __init__(self, cipher: Cipher, name: str, variant: Variant, compact: bool) -> None:
        self._cipher, self._variant = cipher, variant
        self.paper, self.compact = variant.paper, compact
        self.decrypting = name == "decrypt"
        self.key = input_bits(cipher, "key")
        self.nonce = input_bits(cipher, "nonce")
        self.tag = input_bits(cipher, "tag")
        self.empty_ad = input_bits(cipher, "empty_ad")
        self.empty_message = input_bits(cipher, "empty_message")
        self.block = input_bits(cipher, "message")

    def ad(self, framing: ir.Framing = "plain") -> Iterator[Block]:
        """Loop over the blocks of the associated data."""
        return Loop(partial(self._blocks, "ad", framing))

    def message(self, framing: ir.Framing = "plain") -> Iterator[Block]:
        """Loop over the blocks of the plaintext or, when decrypting, of the ciphertext."""
        return Loop(partial(self._blocks, "message", framing))

    def send(self, value: Bits, piece: int = 0) -> None:
        """Output a block. In a loop over the message it is cut to that block's length.

        A cipher with `pieces` sends each in turn. Unless the core's interface passes them on at
        once, they wait for the last.
        """
        cipher, recorder = self._cipher, Recorder.active()
        require_integer("The piece", piece, 0, cipher.pieces - 1)
        width = 8 * (cipher.output_bytes or cipher.block_bytes) // cipher.pieces
        if len(value) != width or not (recorder.block_loop or cipher.output_bytes):
            raise InputError(
                f"op.send takes {width} bits and, in a mode, belongs in the message's loop."
            )
        if self._variant.sends_pieces:
            recorder.add(ir.Send("data", recorder.read(value)))
        elif piece < cipher.pieces - 1:
            state(f"output_piece{piece}", width).set(value)
        else:
            earlier = (state(f"output_piece{number}", width) for number in range(piece))
            recorder.add(
                ir.Send("data", recorder.read(concat(*earlier, value)), bool(recorder.block_loop))
            )

    def send_tag(self, value: Bits) -> None:
        """Output the tag, or the next bytes of a digest."""
        if len(value) % 8:
            raise InputError(f"A tag is made of whole bytes, not of {len(value)} bits.")
        recorder = Recorder.active()
        recorder.add(ir.Send("tag", recorder.read(value)))

    def authenticate(self, tag: Bits, scratch: Bits | None = None) -> None:
        """Send the tag or, when decrypting, compare it.

        The comparison destroys the view `scratch`, which by default is the tag itself.
        """
        if len(tag) != len(self.tag):
            raise InputError(
                f"The cipher declares a tag of {self._cipher.tag_bytes} bytes, not {len(tag)} bits."
            )
        if self.decrypting:
            view = tag if scratch is None else scratch
            view.set(tag ^ self.tag)
            self.accept_if_zero(view)
        else:
            self.send_tag(tag)

    def accept_if_zero(self, view: Bits) -> None:
        """Give the verdict: a tree of ANDs on shares, so that nothing but its root is revealed."""
        if len(view) % 8 or len(view) < 16:
            raise InputError(f"A comparison takes two or more whole bytes, not {len(view)} bits.")
        width = next(w for w in (32, 16, 8) if len(view) % w == 0 and len(view) > w)
        product = state("agreement", width)
        so_far, following, rest = view[:width], view[width : 2 * width], view[2 * width :]

        def multiply() -> None:
            product.set(0)
            product.set(product ^ (so_far & following))
            concat(so_far, product).set(concat(product, so_far))

        view.set(~view)
        for _ in rounds(len(view) // width - 1):
            multiply()
            concat(following, rest).set(concat(rest, following))
        for _ in rounds(width.bit_length() - 1):
            # Each pass pairs neighbours, then turns the lane numbers so that the next pairs others.
            following.set(so_far.take(lane ^ 1 for lane in range(width)))
            multiply()
            so_far.set(concat(so_far[0::2], so_far[1::2]))
        recorder = Recorder.active()
        recorder.add(ir.Send("verdict", so_far[0]))

    def _blocks(self, stream: ir.Stream, framing: ir.Framing, loop: Loop[Block]) -> Iterator[Block]:
        require_choice("The framing", framing, ("plain", "nonempty", "padded"))
        recorder, cipher = Recorder.active(), self._cipher
        if cipher.family not in ("aead", "hash"):
            raise InputError("Loops over blocks belong in an AEAD or a hash.")
        if recorder.block_loop:
            cause = (
                f"This loop has not ended when the one in line {recorder.place().line} starts. "
                "Loops over blocks run one at a time, and 'break' and 'return' cannot leave them."
            )
            recorder.fail(MeaningError(recorder.block_loop, cause))
        flags = concat(state(_LAST_FLAG, 1), state(PARTIAL_FLAG, 1))
        may_skip = framing == "plain"
        if may_skip:
            flags.set(constant(1, 2))

        def start() -> tuple[Block, list[Bits], Callable[[], None]]:
            block = Block(cipher, stream, self._variant.caller_pads)
            recorder.expire(recorder.block_flags)
            recorder.block_flags = [block.last, block.partial]
            given = [recorder.fresh("input", name, 1) for name in ("last", "partial")]
            return block, [block._input, block.length, *given], lambda: flags.set(concat(*given))

        recorded: list[Scope] = []
        recorder.block_loop = recorder.place()
        yield from open_passes(loop, start, recorded, [], may_skip=may_skip)
        recorder.block_loop = None
        blocks = ir.Blocks(stream, framing, flags[0], with_release(recorded[0].body))
        if may_skip:
            recorder.add(ir.When(recorder.read(~input_bits(cipher, f"empty_{stream}")), (blocks,)))
            recorder.scope.after_when = recorded[0].known
        else:
            recorder.scope.known |= recorded[0].known
            recorder.add(blocks)


def with_release(body: ir.Body) -> ir.Body:
    """Let go of a block as soon as nothing reads it any more, so that the next can be fetched."""
    end = max(
        (k + 1 for k, top in enumerate(body) if any(map(_reads_block, ir.walk([top])))), default=0
    )
    return (*body[:end], ir.Release(), *body[end:])


def _reads_block(statement: ir.Statement) -> bool:
    return (isinstance(statement, ir.Send) and statement.cut) or any(
        wire.node.op == "input" and wire.node.name in BLOCK_INPUTS
        for wire in leaves(ir.read_by(statement))
    )
