"""The calls on which a cipher's C is tested, each with the model's answer."""

from __future__ import annotations

import inspect
import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

from sharesmith._base.cache import digest, keep, recall
from sharesmith._masked_c.build import without_headers
from sharesmith._masked_c.execute import misuse, runners
from sharesmith._masked_c.execute.jobs import KEY_ENTRIES, EntryPoint
from sharesmith._masked_c.execute.misuse import Misuse
from sharesmith._masked_c.lift.interrupts import holds_interrupts
from sharesmith._masked_c.setup.lengths import allowed_bytes
from sharesmith._share_gen.cipher import evaluator, model
from sharesmith._share_gen.cipher.design import CipherDesign
from sharesmith._share_gen.cipher.model import Request, Response, make_request
from sharesmith._share_gen.cipher.program import Blocks, walk
from sharesmith._share_gen.cipher.stored_program import encode_program

_BLOCKS = 16
_KEYS = 4
_FAILING_DRAWS = (*range(1, 13), 16, 24, 32, 48, 64, 96, 128, 1 << 31)
_KEPT_BYTES = 1 << 12
_KIND = "model-answers"


@dataclass(frozen=True)
class Sample:
    """One that `is_extra` tests what both builds have in common, so the quicker one runs it."""

    request: Request
    expected: Response
    entry: EntryPoint = EntryPoint.WHOLE
    failing_draw: int = 0
    is_extra: bool = False
    misuse: Misuse | None = None

    def __str__(self) -> str:
        request = self.request
        parts = [f"{len(request.ad):,} bytes of associated data"] * bool(request.ad)
        parts.append(f"{len(request.message):,} bytes of input")
        if self.entry in KEY_ENTRIES:
            parts = ["a random key"]
        if self.misuse:
            parts = [str(self.misuse)]
        elif self.entry is EntryPoint.CHANGING:
            parts.append("a ciphertext that changes once there is output")
        elif not self.expected.accepted:
            parts.append("one bit of the tag wrong")
        if self.failing_draw:
            parts.append(f"try_random set to fail at its call {self.failing_draw:,}")
        name = {EntryPoint.WHOLE: "{}", EntryPoint.NIST: "the NIST wrapper's {}"}.get(
            self.entry, "{}_windowed"
        )
        name = self.entry.name.lower() if self.entry in KEY_ENTRIES else name
        return f"{name.format(request.operation)}, with {', '.join(parts)}"


class Samples:
    """The same for every run. A block cipher or a permutation has no `long` ones."""

    def __init__(self, design: CipherDesign) -> None:
        self._design, self._cipher, self._model = design, design.cipher, design.model()
        self._entries = [EntryPoint.WHOLE, *[EntryPoint.WINDOWED] * runners.has_windowed(design)]
        self.nist_files = runners.nist_sources(design)
        self._entries += [EntryPoint.NIST] * bool(without_headers(self.nist_files))
        self._past_a_byte = (1 << 8) + self._cipher.block_bytes + 3
        self._past_two_bytes = (1 << 16) + self._cipher.block_bytes + 3

    @cached_property
    def short(self) -> list[Sample]:
        block, rng = self._cipher.block_bytes, random.Random(0)
        lengths = [(block, block), (0, 0), (1, 2 * block + 1), (2 * block + 1, block - 1)]
        lengths.append((self._past_a_byte, self._past_a_byte))
        more = range(_BLOCKS if self._cipher.output_bytes else 2 * block)
        samples = [
            replace(sample, entry=entry, is_extra=index >= len(lengths))
            for index, sizes in enumerate([*lengths, *((size, size) for size in more)])
            for sample in self._right(rng, *sizes)
            for entry in self._entries
        ]
        if holds_interrupts(self._design):
            each = self._right(rng, block, block)
            samples += [replace(s, failing_draw=draw) for s in each for draw in _FAILING_DRAWS]
        if self._checks_tag:
            samples += self._forgeries(rng)
        return [*samples, *self._key_calls(rng), *self._misuses(rng)]

    @cached_property
    def long(self) -> list[Sample]:
        if self._cipher.output_bytes:
            return []
        rng, short, long = random.Random(1), self._past_a_byte, self._past_two_bytes
        samples = self._right(rng, short, long)
        others = [
            replace(s, entry=entry, is_extra=True) for s in samples for entry in self._entries[1:]
        ]
        samples += [replace(sample, is_extra=False) for sample in others[:1]] + others[1:]
        if self._cipher.family == "aead":
            each = self._right(rng, long, short)
            for sample, entry in product(each, self._entries):
                samples.append(replace(sample, entry=entry, is_extra=entry != EntryPoint.WHOLE))
        return samples

    @property
    def summary(self) -> str:
        parts = ["random blocks"]
        if not self._cipher.output_bytes:
            inputs = "message and of associated data" if self._cipher.family == "aead" else "input"
            longest = allowed_bytes(self._cipher, self._past_two_bytes)
            parts = [f"up to {longest:,} bytes of {inputs}"]
        parts += ["each bit of the tag wrong"] * self._checks_tag
        parts += ["a random source that fails"] * holds_interrupts(self._design)
        parts += ["the functions on a key"] * bool(runners.key_entries(self._design))
        parts += ["calls that must be refused"] * runners.refuses_misuse(self._design)
        parts += ["the windowed functions"] * (EntryPoint.WINDOWED in self._entries)
        parts += ["the NIST wrapper"] * (EntryPoint.NIST in self._entries)
        return "; ".join(parts)

    @property
    def _checks_tag(self) -> bool:
        return self._cipher.family == "aead" and "decrypt" in self._design.operations

    def _right(self, rng: random.Random, ad_bytes: int, message_bytes: int) -> list[Sample]:
        """Draw a call of each operation."""
        ad, message = (allowed_bytes(self._cipher, size) for size in (ad_bytes, message_bytes))
        samples: list[Sample] = []
        for name in self._design.operations:
            is_opening = self._checks_tag and name == "decrypt"
            if is_opening and samples:
                samples.append(_opened(samples[0]))
                continue
            sealing = "encrypt" if is_opening else name
            request = make_request(self._cipher, sealing, ad, message, rng.randbytes)
            sample = Sample(request, self._answer(request))
            samples.append(_opened(sample) if is_opening else sample)
        return samples

    def _key_calls(self, rng: random.Random) -> Iterator[Sample]:
        for entry in runners.key_entries(self._design):
            for _ in range(_KEYS):
                sample = replace(self._right(rng, 0, 0)[0], entry=entry)
                yield sample
            if entry is EntryPoint.TRY_SHARE_KEY:
                yield from (replace(sample, failing_draw=n) for n in range(1, self._design.shares))
                wrong = misuse.of_try_share_key(self._design)
                yield from (replace(sample, misuse=each) for each in wrong)

    def _misuses(self, rng: random.Random) -> Iterator[Sample]:
        design, block = self._design, self._cipher.block_bytes
        for sample in self._right(rng, block, block) if runners.refuses_misuse(design) else ():
            for entry in self._entries:
                wrong = (
                    misuse.of_nist_wrapper(design)
                    if entry is EntryPoint.NIST
                    else misuse.of_operation(design, sample.request, entry is EntryPoint.WINDOWED)
                )
                yield from (replace(sample, entry=entry, misuse=each) for each in wrong)

    def _forgeries(self, rng: random.Random) -> Iterator[Sample]:
        right = self._right(rng, 0, 1)[-1].request
        tag, bits = int.from_bytes(right.tag), 8 * len(right.tag)
        for bit in range(bits):
            forged = replace(right, tag=(tag ^ 1 << bit).to_bytes(len(right.tag)))
            for entry in self._entries:
                is_extra = entry != EntryPoint.WHOLE and 0 < bit < bits - 1
                yield Sample(forged, Response(bytes(1), accepted=False), entry, is_extra=is_extra)
        # A mode that reads its input once for the tag and again for the output cannot notice.
        statements = walk(self._design.program.operations["decrypt"])
        reads = sum(isinstance(s, Blocks) and s.stream == "message" for s in statements)
        if EntryPoint.WINDOWED in self._entries and reads == 1:
            right = self._right(rng, 0, 4 * self._cipher.block_bytes)[-1].request
            changed = right.message[:-1] + bytes([right.message[-1] ^ 1])
            refusal = self._model.run(replace(right, message=changed))
            if not refusal.accepted and len(changed) == 4 * self._cipher.block_bytes:
                yield Sample(right, refusal, EntryPoint.CHANGING)

    def _answer(self, request: Request) -> Response:
        """The model takes seconds for a long input, so those answers are kept between runs."""
        if len(request.ad) + len(request.message) < _KEPT_BYTES:
            return self._model.run(request)
        method = map(inspect.getsource, (model, evaluator))
        key = digest([*method, encode_program(self._design.program), repr(request)])
        if kept := recall(_KIND, key):
            return Response(bytes.fromhex(kept[0]), bytes.fromhex(kept[1]))
        response = self._model.run(request)
        keep(_KIND, key, [response.output.hex(), response.tag.hex()])
        return response


def _opened(sealed: Sample) -> Sample:
    request, (output, tag) = sealed.request, (sealed.expected.output, sealed.expected.tag)
    opening = replace(request, operation="decrypt", message=output, tag=tag)
    return Sample(opening, Response(request.message))
