import os

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from test_matrix_profile import hard_series, naive_matrix

import fastsim as fs
from fastsim.motifs import sieve

CASES = int(os.environ.get("FASTSIM_CASES", "60"))


def straight(series, window):
    """The rule has its own tests. Here it only says which windows may be in a motif."""
    return fs.matrix_profile(series, window, exclusion=series.shape[-1])._straight[0]


def check_greedy(found, series, lengths, normalize, k, *, closest):
    """Each pick must be the best that all pairs leave, given the picks before it."""
    tolerance = {"rtol": 1e-7, "atol": 1e-9 * normalize}
    matrices = {each: naive_matrix(series, each, None, normalize, each - 1) for each in lengths}
    free = {each: ~straight(series, each) | (not closest) for each in lengths}

    def best(length):
        matrix, clear = matrices[length] / np.sqrt(length), free[length]
        if closest:
            return matrix[clear][:, clear].min(initial=np.inf)
        nearest = matrix[clear].min(axis=1)
        return -nearest[nearest < np.inf].max(initial=-np.inf)

    windows = np.broadcast_to(found.window, len(found))
    for i, j, length, distance in zip(found.start, found.neighbor, windows, found.distance, strict=True):
        assert free[length][[i, j] if closest else [i]].all()
        assert_allclose(distance, matrices[length][i, j], **tolerance)
        assert_allclose(distance / np.sqrt(length), abs(min(map(best, lengths))), **tolerance)
        for each in lengths:
            for at in [i, j][: 1 + closest]:
                free[each][max(at - each + 1, 0) : at + length] = False
    assert len(found) == k or min(map(best, lengths)) == np.inf


@pytest.mark.parametrize("seed", range(CASES))
def test_against_all_pairs(path, seed, monkeypatch):
    rng = np.random.default_rng(seed)
    lengths = sorted({*(rng.integers(3, 70) + rng.integers(0, 12, rng.choice([1, 1, 3]))).tolist()})
    series = hard_series(rng, rng.integers(lengths[-1], 700), rng.choice([1, 1, 2]))
    if seed % 5:  # such a spike would turn the bounds off
        series[series == 1e140] = 1e25
    steps = sieve._steps
    monkeypatch.setattr(sieve, "_steps", lambda length: steps(length)[seed % 3 :][:2])
    options = {"normalize": seed % 4 > 0, "k": int(rng.choice([1, 3, 8]))}
    for find in fs.motifs, fs.discords:
        found = find(series, lengths if len(lengths) > 1 else lengths[0], **options)
        check_greedy(found, series, lengths, **options, closest=find is fs.motifs)
