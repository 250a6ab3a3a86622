"""The known answers of every built-in cipher, as cases with a `request` and a `response`.

answers/ has one or two for each name, as `sharesmith kat` reads them. The reference data beside
the checkout has them all. docs/reference/ciphers.md names their sources.
"""

import json
from pathlib import Path

from sharesmith._share_gen.cipher.model import Request, Response
from sharesmith._share_gen.ciphers import built_in
from sharesmith._share_gen.known_answers.cases import KnownAnswer
from sharesmith._share_gen.known_answers.reader import read_answers

NAMES = list(built_in())
AEADS = [name for name in NAMES if built_in()[name].family == "aead"]


def typed_in_file(name):
    return Path(__file__).with_name("answers") / f"{name}.txt"


def typed_in(name):
    """One or two cases. A mode's last one has partial blocks."""
    return read_answers(typed_in_file(name), built_in()[name]).cases


def published(name, shared):
    """Every case that one operation can reproduce."""
    path, cipher = shared / "vectors" / f"{name}.txt", built_in()[name]
    if path.exists():
        return read_answers(path, cipher).cases
    pairs = (_pair(cipher.family, vector) for vector in _json_vectors(name, shared))
    return [KnownAnswer(*pair, count) for count, pair in enumerate(pairs, 1)]


def vectors_in(shared, file):
    return json.loads((shared / "vectors" / f"{file}.json").read_text())


def as_file(cases, cipher):
    """Write cases in NIST's format."""
    entries = []
    for count, case in enumerate(cases, 1):
        request, output, tag = case.request, case.response.output, case.response.tag
        at = cipher.tag_offset(len(output))
        values = {
            "aead": {
                "Key": request.key,
                "Nonce": request.nonce,
                "PT": request.message,
                "AD": request.ad,
                "CT": output[:at] + tag + output[at:],
            },
            "block": {"KEY": request.key, "PLAINTEXT": request.message, "CIPHERTEXT": output},
            "hash": {"Msg": request.message, "MD": tag},
            "permutation": {"Input": request.message, "Output": output},
        }[cipher.family]
        lines = [f"{name} = {value.hex().upper()}".rstrip() for name, value in values.items()]
        entries.append("\n".join([f"Count = {case.count or count}", *lines, ""]))
    return "\n".join(entries)


def _json_vectors(name, shared):
    if name == "aegis-128l":
        return [v | {"tag": v["tag128"]} for v in vectors_in(shared, name) if "msg" in v]
    if name == "jean-nikolic-fig11":
        single = (v for v in vectors_in(shared, name)["vectors"] if v["steps"] == 1)
        return [{"input": v["state_in"] + v["message"], "output": v["state_out"]} for v in single]
    if name.startswith("sycon"):
        keys = {"sycon-permutation": "permutation", "sycon-hash": "sycon-hash-64"}
        return vectors_in(shared, "sycon")[keys.get(name, name)]
    vectors = vectors_in(shared, "primitives")[name.replace("prince-64", "prince")]["vectors"]
    return [vector for vector in vectors if vector.get("rounds", 12) == 12]


def _pair(family, vector):
    def read(*keys):
        return [bytes.fromhex(vector[key]) for key in keys]

    match family:
        case "aead":
            request = Request("encrypt", *read("msg", "key", "nonce", "ad"))
            return request, Response(*read("ct", "tag"))
        case "block":
            return Request("encrypt", *read("plaintext", "key")), Response(*read("ciphertext"))
        case "hash":
            return Request("hash", *read("msg")), Response(b"", *read("digest"))
    return Request("permute", *read("input")), Response(*read("output"))
