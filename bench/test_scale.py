import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastsim as fs


@pytest.fixture(params=["walk", "noise"])
def make(request, rng):
    shape = np.cumsum if request.param == "walk" else np.asarray
    return lambda length: shape(rng.standard_normal(length))


def test_100_queries(race, scaled, make):
    series, queries = make(scaled(1_000_000)), [make(256) for _ in range(100)]
    race(
        lambda: fs.search_many(queries, series, normalize=True),
        {"100 searches": lambda: [fs.search(query, series, normalize=True) for query in queries]},
        lambda *found: assert_array_equal(*([each.start for each in side] for side in found)),
        items=100 * len(series),
        target=2,
    )


@pytest.mark.parametrize("normalize", [True, False], ids=["z-normalised", "plain"])
def test_watch_blocks_of_4096(race, scaled, make, normalize):
    series = make(scaled(4_000_000))
    query, options = (
        series[1000:1256] + 0.01 * make(256),
        {"max_distance": 3, "normalize": normalize},
    )

    def watch():
        blocks = (series[start : start + 4096] for start in range(0, len(series), 4096))
        return [match.start for match in fs.watch(query, blocks, **options)]

    race(
        watch,
        {"search": lambda: fs.search(query, series, **options)},
        lambda ours, theirs: assert_array_equal(ours, np.sort(theirs.start)),
        items=len(series),
        target=0.5,
    )
