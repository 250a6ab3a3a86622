"""Runs a description, and returns its program."""

from __future__ import annotations

from sharesmith._share_gen.cipher.bits import constant
from sharesmith._share_gen.cipher.declaration import Cipher
from sharesmith._share_gen.cipher.operation import Operation, with_release
from sharesmith._share_gen.cipher.outputs import check_outputs
from sharesmith._share_gen.cipher.program import Blocks, Body, Program, Register
from sharesmith._share_gen.cipher.recorder import Recorder


def trace(cipher: Cipher, *, paper: bool = False, compact: bool = False) -> Program:
    """With `paper`, only encryption is recorded, and its blocks arrive padded.

    With `compact`, the description may spend cycles to save area.
    """
    registers: dict[str, Register] = {}
    names = ["encrypt"] if paper else list(cipher.operations)
    operations = {
        name: _trace_operation(cipher, name, registers, Operation(cipher, name, paper, compact))
        for name in names
    }
    return Program(cipher, registers, operations, caller_pads=paper)


def _trace_operation(
    cipher: Cipher, name: str, registers: dict[str, Register], op: Operation
) -> Body:
    single_block = bool(cipher.output_bytes)
    inputs = [op.key, op.nonce]
    inputs += [op.block] if single_block else [op.empty_ad, op.empty_message]
    inputs += [op.tag] if op.decrypting else []
    recorder = Recorder(registers, inputs)
    with recorder.recording():
        cipher.operations[name](op)
    body = recorder.finish()
    check_outputs(cipher, name, body)
    if single_block:
        return (Blocks("message", "one", constant(1, 1), with_release(body)),)
    return body
