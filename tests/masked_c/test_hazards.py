import pytest

from sharesmith._masked_c.thumb.graph import Cell, Graph, Routine
from sharesmith._masked_c.thumb.hazards import PUBLIC, Hazards


@pytest.mark.parametrize("independent", [False, True])
@pytest.mark.parametrize("bits", [2, 8], ids=["truth tables", "supports alone"])
def test_two_words_may_miss_different_shares_only_under_independent_masks(independent, bits):
    graph = Graph()
    x = [[graph.read(Cell("x", share * bits + bit)) for bit in range(bits)] for share in range(3)]
    graph.cut(x)
    pair = graph.apply("eor", x[0][0], x[1][0])
    masked = graph.apply("eor", pair, x[0][1])
    hazards = Hazards(Routine(graph, 3, independent_masks=independent))

    assert hazards.may_meet(pair, PUBLIC) and hazards.may_meet(pair, x[1][1])
    assert not hazards.may_meet(pair, x[2][0])
    # If bit 1 were a copy of bit 0, this would be its third share.
    assert hazards.may_meet(pair, x[2][1]) == independent
    assert hazards.may_meet(masked, x[2][0]) == (independent and bits == 2)
