import importlib.util

import pytest
from numpy.testing import assert_allclose

import fastsim as fs
from fastsim.runtime.pool import usable_cores


def stump(series):
    import stumpy

    return stumpy.stump(series, 256)[:, 0].astype(float)


def scamp(series):
    import pyscamp

    return pyscamp.selfjoin(series, 256, threads=usable_cores())[0]


@pytest.mark.parametrize(("name", "peer", "target"), [("STUMPY", stump, 8), ("SCAMP", scamp, 3)])
def test_matrix_profile(race, scaled, rng, size, name, peer, target):
    if peer is scamp and not importlib.util.find_spec("pyscamp"):
        pytest.skip("pyscamp is not installed")
    if peer is stump and size != "full":
        pytest.skip("STUMPY takes half a minute to compile")
    series = rng.standard_normal(scaled(65_536, 2)).cumsum()
    # SCAMP keeps the neighbours exactly a quarter of a window away, which STUMPY leaves out.
    exclusion, pairs = 63 if peer is scamp else 64, len(series) ** 2 // 2
    race(
        f"Matrix profile, beside {name}",
        lambda: fs.matrix_profile(series, 256, exclusion=exclusion),
        {name: lambda: peer(series)},
        lambda ours, theirs: assert_allclose(ours.distance, theirs, rtol=1e-4),
        items=pairs,
        unit="pairs",
        target=target,
        work={"operations": 7 * pairs},
    )
