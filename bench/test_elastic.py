"""The elastic measures against wildboar, tsdistances and aeon, and `stretch` against a loop."""

from functools import partial

import elastic_peers
import numpy as np
import oracles
import pytest
from dtaidistance import dtw
from elastic_peers import PARAMETERS, ask
from numpy.testing import assert_allclose

import fastsim as fs
from fastsim.api.stretching import Stretch, resampled


def parameters(metric):
    return {"epsilon": 1.0} if metric in oracles.COUNTING else {}


def rivals(metric, job):
    """`job(peer)` for each that has the measure. aeon is slow, and races only at sbd."""
    peers = [peer for peer, known in PARAMETERS.items() if metric in known and elastic_peers.PYTHON]
    return {peer: partial(job, peer) for peer in peers if peer != "aeon" or metric == "sbd"}


@pytest.mark.skipif(not elastic_peers.PYTHON, reason="FASTSIM_PEERS_PYTHON is not set")
@pytest.mark.parametrize("metric", PARAMETERS["aeon"])
@pytest.mark.parametrize(("channels", "length"), [(1, 30), (3, 30), (1, 19)])
def test_values_agree_with_aeon(rng, metric, channels, length):
    if metric == "sbd" and channels > 1:
        pytest.skip("aeon shifts each channel on its own")
    X, Y = (rng.standard_normal((6, channels, n)).cumsum(axis=2) for n in (30, length))
    ours = fs.pairwise(X, Y, metric, **parameters(metric))
    assert_allclose(ours ** (1 + metric.endswith("dtw")), ask("aeon", metric, X, Y), rtol=1e-9)


@pytest.mark.parametrize("metric", [*oracles.ELASTIC[1:], "sbd"])
def test_matrix(race, scaled, rng, metric):
    X = rng.standard_normal((scaled(200, 2), 256)).cumsum(axis=1)
    radius = None if metric == "sbd" else 0.1
    how = {"radius": radius, **parameters(metric)}
    want = oracles.distance(X[0], X[1], metric, **how)

    # The peers' bands and borders differ from ours, so the oracle checks the value.
    def agree(ours, theirs=None):
        assert ours[0, 1] == pytest.approx(want)
        assert theirs is None or theirs.shape == ours.shape

    like = metric.replace("swale", "lcss")  # no peer has Swale, whose table is LCSS's
    race(
        f"{metric}: a matrix of {len(X)} series",
        lambda: fs.pairwise(X, metric=metric, **how),
        rivals(like, lambda peer: ask(peer, like, X, None, radius)),
        agree,
        items=len(X) * (len(X) - 1) // 2,
        unit="pairs",
        target=10,
    )


@pytest.mark.parametrize("metric", ["msm", "twe"])
def test_nearest_on_the_ucr_sets(race, scaled, data, metric):
    sets = []
    for folder in sorted((data / "ucr").iterdir()):
        test, train = (
            np.loadtxt(folder / f"{folder.name}_{part}.tsv")[:, 1:] for part in ("TEST", "TRAIN")
        )
        sets.append((test[: scaled(len(test))].copy(), train.copy()))
    want = np.hstack([fs.pairwise(*each, metric, radius=0.1).argmin(axis=1) for each in sets])

    def agree(ours, theirs=None):
        assert (np.hstack(ours) == want).all()
        assert theirs is None or np.mean(np.hstack(theirs) == want) > 0.8  # it rounds the band

    def by(peer):
        found = [ask(peer, metric, *each, 0.1, True) for each in sets]
        return None if peer == "wildboar" else found  # in a band, it gives other values

    race(
        f"{metric}: 1-NN on ten UCR sets",
        lambda: [fs.neighbors(*each, metric, radius=0.1).index[:, 0] for each in sets],
        rivals(metric, by),
        agree,
        items=sum(len(test) * len(train) for test, train in sets),
        unit="pairs",
        target=15,
    )


@pytest.mark.parametrize("metric", ["dtw", "msm"])
def test_one_pair(race, scaled, rng, metric):
    x, y = rng.standard_normal((2, scaled(10_000, 2))).cumsum(axis=1)

    def by(peer):
        value = ask(peer, metric, x[None], y[None]).item()
        return value**0.5 if (peer, metric) == ("tsdistances", "dtw") else value

    peers = rivals(metric, by)
    if metric == "dtw":
        peers["dtaidistance"] = lambda: dtw.distance_fast(x, y)
    race(
        f"{metric}: one pair of {len(x):,} samples",
        lambda: fs.distance(x, y, metric),
        peers,
        lambda ours, theirs=None: assert_allclose(ours, theirs or fs.distance(y, x, metric)),
        items=len(x) * len(y),
        unit="cells",
        target=10,
    )


@pytest.mark.parametrize("k", [1, 5])
def test_stretch(race, scaled, rng, k):
    whole = rng.standard_normal(scaled(1_000_000) + 256).cumsum()
    query, series, how = whole[None, :256], whole[256:], {"k": k, "normalize": True}
    lengths = Stretch(0.7, 1.3, 0.5).lengths(256, len(series))

    def one_for_each_length():
        found = [fs.search(resampled(query, n), series, **how) for n in lengths]
        return min(
            each.distance[0] * (256 / n) ** 0.5 for each, n in zip(found, lengths, strict=True)
        )

    race(
        f"stretch over {len(lengths)} lengths, k={k}",
        lambda: fs.search(query, series, stretch=(0.7, 1.3), **how).distance[0],
        {"one search for each length": one_for_each_length},
        assert_allclose,
        items=len(series),
        target=3,
    )
