"""What a proof of compiled code must cover, and the tests that go with it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from sharesmith._masked_c.emit.sbox import claims_in_place
from sharesmith._masked_c.execute.cipher_tests import CipherTests, SecondsLeft
from sharesmith._masked_c.execute.runners import SampleReport
from sharesmith._masked_c.execute.sbox_on_host import sample_on_host
from sharesmith._masked_c.lift.call import Call
from sharesmith._masked_c.lift.interrupts import holds_interrupts
from sharesmith._masked_c.setup import lengths
from sharesmith._masked_c.setup.cipher import ModelReference, Operation
from sharesmith._masked_c.setup.record import Reference
from sharesmith._masked_c.setup.sbox import Signature
from sharesmith._share_gen.cipher.design import CipherDesign
from sharesmith._share_gen.cipher.model import Model
from sharesmith._share_gen.cipher.recording.forgery import find_forgery
from sharesmith._share_gen.design import Design

_CIPHER_ASSUMPTIONS = (
    "Its shares must arrive uniform and in different words of memory, and the random source must "
    "give fresh uniform words. At the call, no register, stack or output buffer may hold a share. "
    "A decryption reveals its verdict. Not proved: the _windowed functions, and the NIST wrapper "
    "and share_key, which see plain data"
)
_EmulatorTest = Callable[[tuple[Path, ...], str, str, bool, SecondsLeft], SampleReport]


class CallGroup(NamedTuple):
    """Calls that differ only in their function. The caption reads like "with y = x"."""

    caption: str
    calls: tuple[Call, ...]


@dataclass(frozen=True)
class ProofSetup:
    """The calls to prove, their right answers, and the words in which a verdict states them."""

    required: Sequence[CallGroup]
    describe: Callable[[int], str]
    """Says what is covered by that many groups: the `required`, and then the `further`."""
    sharings: list[list[str]]
    public: list[str]
    masks: list[str]
    further: Sequence[CallGroup] = ()
    is_exhaustive: bool = True
    """Whether those are all the lengths that a caller can choose."""
    back_to_back: bool = False
    """Whether the claim is that one call may follow another."""
    holds_interrupts: bool = False
    fallible: Sequence[CallGroup] = ()
    unprivileged: Sequence[CallGroup] = ()
    """Calls whose random source may fail, and calls to make from unprivileged code."""
    table: Sequence[int] | None = None
    """What each bit position computes, which can be proved. A `model` can only be sampled."""
    model: Reference | None = None
    model_flaw: Callable[[], str | None] = str
    host_test: Callable[[SecondsLeft], SampleReport] | None = None
    emulator_test: _EmulatorTest | None = None
    """Takes the Cortex-M sources, the core, the level, and whether to run every sample."""

    @property
    def functions(self) -> list[str]:
        return [call.function for call in self.required[0].calls]


def proof_setup(design: Design | CipherDesign, has: Callable[[str], bool] = bool) -> ProofSetup:
    """Cover the functions of a design, or those of them that an image `has`."""
    holds = holds_interrupts(design)
    if isinstance(design, Design):
        setup = sbox_proof(Signature.of(design), design.table, holds, claims_in_place(design))
        return replace(setup, host_test=lambda _: sample_on_host(design))
    names, tests = [n for n in design.operations if has(f"{design.top}_{n}")], CipherTests(design)
    return replace(
        cipher_proof(design.model(), design.top, design.shares, names, design.key_plain, holds),
        model_flaw=partial(find_forgery, design.program),
        host_test=tests.on_host,
        emulator_test=tests.in_emulator,
    )


def sbox_proof(
    signature: Signature,
    table: Sequence[int] | None = None,
    holds_interrupts: bool = False,
    in_place: bool = False,
) -> ProofSetup:
    groups = [CallGroup("", (signature.call,))]
    groups += [CallGroup("with y = x", (replace(signature, in_place=True).call,))] * in_place
    return ProofSetup(
        required=groups,
        describe=lambda _: "The C is proved with y apart from x" + ", and with y = x" * in_place,
        sharings=[[f"x[{share}]" for share in range(signature.shares)]],
        public=["the pointers", "the caller's registers", "memory other than x and rnd"],
        masks=["rnd"] if signature.random_bits else [],
        holds_interrupts=holds_interrupts,
        unprivileged=groups * holds_interrupts,
        table=table,
    )


def cipher_proof(
    model: Model,
    top: str,
    shares: int,
    operations: Sequence[str],
    key_plain: bool = False,
    holds_interrupts: bool = False,
) -> ProofSetup:
    """Code that `holds_interrupts` off also takes try_random, and refuses unprivileged callers."""
    cipher = model.program.cipher

    def group(shape: lengths.CallShape, fallible: bool = False) -> CallGroup:
        each = (Operation.of(cipher, top, n, shares, shape.ad, shape.message) for n in operations)
        how = partial(replace, in_place=shape.in_place, offset=shape.offset, fallible=fallible)
        calls = (how(operation, key_shares=1 if key_plain else shares).call for operation in each)
        return CallGroup(f"with {shape}" + " and try_random" * fallible, tuple(calls))

    def describe(count: int) -> str:
        listed = lengths.describe_shapes(cipher, [*first, *further][:count])
        key = ". The key is unprotected, and counts as public" * key_plain
        return f"The C is proved {listed}. {_CIPHER_ASSUMPTIONS}{key}"

    first, further = lengths.first_shapes(cipher), lengths.further_shapes(cipher)
    block = lengths.one_block(cipher)
    secrets = ["key->share"] * (cipher.key_bytes > 0 and not key_plain) + ["in"]
    return ProofSetup(
        required=[group(shape) for shape in first],
        describe=describe,
        sharings=[[f"{name}[{share}]" for share in range(shares)] for name in secrets],
        public=["the pointers and lengths", "any nonce, associated data and expected tag"],
        masks=["the words of the random source"],
        further=[group(shape) for shape in further],
        is_exhaustive=cipher.output_bytes > 0,
        back_to_back=True,
        holds_interrupts=holds_interrupts,
        fallible=[group(block, fallible=True)] * holds_interrupts,
        unprivileged=[group(block)] * holds_interrupts,
        model=ModelReference(model, top),
    )
