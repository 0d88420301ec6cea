"""Figures of thousands of matches."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastsim as fs
from fastsim import plot


def test_density_bands_and_the_cut():
    query, series, planted = fs.datasets.planted_pattern(700_000, 2100, seed=0)
    found = fs.search(query, series, max_distance="auto", normalize=True)
    top, middle, bottom = plot.panels(3)

    plot.matches(series, found, rate=10, ax=top)
    heights, edges, _ = top.figure.axes[-1].patches[0].get_data()
    assert_array_equal(heights, np.histogram(planted / 10, edges)[0])
    assert len(top.collections[0].get_paths()) == 10

    plot.overlay(query, series, found, ax=middle)
    worst = series[found[-1].start : found[-1].stop]
    assert_allclose(middle.lines[1].get_ydata(), (worst - worst.mean()) / worst.std())
    assert (len(middle.lines), len(middle.collections)) == (2, 2)

    kept, cut_off, line = plot.distances(found, ax=bottom).lines
    assert_array_equal(kept.get_data(), [np.arange(1, 2101), found.distance])
    assert cut_off.get_ydata().min() > line.get_ydata()[0] == found.max_distance
    assert cut_off.get_xdata()[0] == 2101


def test_distances_of_few_and_of_none():
    few, none = fs.search([1, 2], [1, 2, 5, 9], k=2), fs.search([1], [5], max_distance=1)
    first, second = plot.panels(2)
    assert_array_equal(plot.distances(few, ax=first).lines[0].get_ydata(), few.distance)
    assert len(plot.distances(none, ax=second).lines[0].get_ydata()) == 0


def test_matches_of_several_sources_are_refused():
    found = fs.search_across([1, 2], [[1, 2, 3], [1, 2, 4]], k=2)
    with pytest.raises(ValueError, match="several sources"):
        plot.matches([1, 2, 3], found, ax=plot.panels(1)[0])
