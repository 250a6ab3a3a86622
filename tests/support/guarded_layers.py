"""A guarded layer written down plainly, on any kind of word."""

from functools import cache

from sharesmith._share_gen.sbox.catalogue import lookup
from sharesmith._share_gen.threshold.derive import derive
from sharesmith._share_gen.threshold.guards import guard_reach, guard_sources, guarded_sharing

# One stage with few guards, several stages, a box that is no bijection, and one with no guards.
CASES = [
    ("chi5", 3, "latency"),
    ("gift", 4, "latency"),
    ("aes", 3, "random"),
    ("des1", 3, "random"),
    ("speedy", 4, "latency"),
    ("gift", 3, "random"),
]


@cache
def guarded(name, shares, optimize):
    return guarded_sharing(lookup(name), derive(lookup(name), shares, optimize=optimize))


def run_layer(candidate, boxes, state, ones):
    """Map inputs by box, share and bit, and the state by box and guard, to the same for outputs."""
    chain, outputs = list(state), []
    for shares in boxes:
        fresh = [chain[-distance][guard] for distance, guard in guard_sources(candidate)]
        outputs.append(candidate.circuit.evaluate(shares, fresh, ones))
        chain.append([shares[share][bit] for share, bit in candidate.guards])
    return outputs, chain[len(chain) - guard_reach(candidate) :]
