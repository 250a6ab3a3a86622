from xml.etree import ElementTree

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from sharesmith._tvla.plots import history_figure, t_figure, thinned, thinned_map, to_svg
from support.traces.statistics import assess, noise


@settings(max_examples=50)
@given(st.integers(1, 3000), st.integers(0, 2**32))
def test_thinning_keeps_every_peak(length, seed):
    values = np.random.default_rng(seed).normal(size=length)
    kept = thinned(values, buckets=20)
    assert len(kept) <= 42
    assert {0, length - 1, values.argmax(), values.argmin()} <= set(kept)
    reach = -(-length // 20)
    for index in range(0, length, 7):
        near = values[kept[np.abs(kept - index) <= reach]]
        assert near.min() <= values[index] <= near.max()


def test_a_thinned_map_keeps_a_peak_in_its_last_corner():
    values = np.zeros((103, 103))
    values[102, 101] = 9
    blocks, side = thinned_map(values, cells=10)
    assert (blocks.shape, blocks[102 // side, 101 // side], blocks.sum()) == ((10, 10), 9, 9)


def test_a_peak_of_one_sample_in_a_long_trace_is_drawn(rng):
    traces, labels = noise(rng, 30, 200_003)
    traces[labels == 1, 123_457] += 20
    result = assess(traces, labels, first_sample=1000)
    x, y = t_figure(result).axes[0].lines[0].get_data()
    assert len(x) < 2100
    assert (x[y.argmin()], -y.min()) == (124_457, result.orders[0].max_abs_t)


def test_an_infinite_t_is_drawn_above_the_threshold(rng):
    traces, labels = noise(rng, 300, 5)
    traces[:, 2] = -labels
    result = assess(traces, labels, order=2)
    drawn = t_figure(result).axes[0].lines[0].get_ydata()
    assert result.orders[0].threshold < drawn[2] < np.inf
    x, y = history_figure(result).axes[0].lines[0].get_data()
    assert x[-1] == 300 and result.orders[0].threshold < y[-1] < np.inf


def test_svg_stands_alone_and_is_repeatable(rng):
    result = assess(*noise(rng, 9, 1))
    for figure in (t_figure, history_figure):
        svg = to_svg(figure(result))
        assert svg.startswith("<svg") and svg == to_svg(figure(result))
        assert ElementTree.fromstring(svg).tag.endswith("svg")
