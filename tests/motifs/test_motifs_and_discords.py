import os

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from test_matrix_profile import hard_series, naive_matrix

import fastsim as fs
from fastsim.motifs import sieve
from fastsim.motifs.pairs import Pairs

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
    for i, j, length, distance in zip(
        found.start, found.neighbor, windows, found.distance, strict=True
    ):
        assert free[length][[i, j] if closest else [i]].all()
        assert_allclose(distance, matrices[length][i, j], **tolerance)
        assert_allclose(distance / np.sqrt(length), abs(min(map(best, lengths))), **tolerance)
        for each in lengths:
            for at in [i, j][: 1 + closest]:
                free[each][max(at - each + 1, 0) : at + length] = False
    assert len(found) == k or min(map(best, lengths)) == np.inf


@pytest.mark.parametrize("seed", sorted({*range(CASES), 278}))  # 278: twins but for rounding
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


def walk(length, seed=0):
    return np.random.default_rng(seed).standard_normal(length).cumsum()


@pytest.mark.parametrize("normalize", [True, False])
@pytest.mark.parametrize("kind", ["walk", "cycle", "noise", "channels"])
def test_a_long_series_with_an_offset_spikes_and_gaps(kind, normalize):
    noise = np.random.default_rng(1).standard_normal(20_000)
    series = (
        1e8
        + {
            "walk": walk(20_000),
            "cycle": np.arange(20_000) % 211 / 50 + 0.05 * noise,
            "noise": noise,
            "channels": walk(40_000).reshape(2, -1),
        }[kind]
    )
    series[..., [700, 9000]], series[..., 15_000:15_010] = 1e13, np.nan
    whole = fs.matrix_profile(series, 128, normalize=normalize, exclusion=127)
    found, want = fs.discords(series, 128, normalize=normalize), whole.discords(3)
    assert_allclose(found.distance, want.distance, rtol=1e-8)
    found, want = fs.motifs(series, 128, normalize=normalize), whole.motifs(3)
    assert_allclose(found.distance[0], want.distance[0], rtol=1e-8, atol=1e-9)
    assert (found.distance <= want.distance * (1 + 1e-8) + 1e-9).all()
    alone = fs.motifs(series, 128, normalize=normalize, workers=1)
    assert_array_equal([alone.start, alone.neighbor], [found.start, found.neighbor])


def test_discords_are_those_of_the_profile(path):
    series = walk(3000).astype("f4")
    found, want = (
        fs.discords(series, 50, k=9),
        fs.matrix_profile(series, 50, exclusion=49).discords(9),
    )
    pd.testing.assert_frame_equal(found.to_frame(), want.to_frame())


def test_discords_tie_where_those_of_a_float32_profile_do(path):
    series = walk(900).astype("f4")
    series[400] = 1e6  # it leaves the windows that hold it no digits to differ by
    want = fs.matrix_profile(series, 30, normalize=False, exclusion=29).discords(5)
    assert_array_equal(fs.discords(series, 30, k=5, normalize=False).start, want.start)


def test_distances_that_round_to_one_rank_keep_their_order():
    distance = 7.2 + np.arange(60) * np.spacing(7.2)
    pairs = Pairs.of(3, np.arange(60) * 3, np.arange(60) * 3 + 900, distance)
    assert len(set(pairs.rank)) < 60
    assert_array_equal(pairs.greedy(60, closest=False).distance, distance[::-1])


@pytest.mark.parametrize("normalize", [True, False])
def test_every_motif_that_there_is_room_for(path, normalize):
    found = fs.motifs(series := walk(800), 8, k=10**6, normalize=normalize)
    check_greedy(found, series, [8], normalize, 10**6, closest=True)


def test_a_pair_whose_nearest_neighbours_are_taken(path):
    rng = np.random.default_rng(0)
    series, shape = rng.standard_normal(2000), rng.standard_normal(64)
    for start, noise in (100, 0), (500, 0.001), (900, 0.1), (1300, 0.1):
        series[start : start + 64] = shape + noise * rng.standard_normal(64)
    found = fs.motifs(series, 64, k=2)
    assert_allclose([found.start, found.neighbor], [[100, 900], [500, 1300]], atol=3)


@pytest.mark.parametrize("series", [np.zeros(900), np.arange(900.0), np.arange(900.0) % 7])
def test_series_in_which_all_windows_tie(path, series):
    assert_allclose(fs.discords(series, 40).distance, [0, 0, 0], atol=1e-9)
    assert_allclose(fs.motifs(series, 40).distance, [0] * 3 * int(series[-1] == 3), atol=1e-9)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
@pytest.mark.parametrize("normalize", [True, False])
@pytest.mark.parametrize("find", [fs.motifs, fs.discords])
def test_the_scale_does_not_change_the_picks(path, find, scale, normalize):
    want, got = (find(walk(900) * each, 40, normalize=normalize) for each in (1, scale))
    assert_array_equal(got.start, want.start)


@pytest.mark.parametrize("find", [fs.motifs, fs.discords])
def test_no_window_spans_a_hole_in_time(path, find):
    values = walk(900)
    values[600:660] = values[100:160]
    values[128:132] += [30, -30, 30, -30]
    values[628:632] += [30, -30, 30, -30] if find is fs.motifs else 0
    index = pd.to_datetime(np.arange(900) + 500 * (np.arange(900) >= 130), unit="s")
    series = pd.Series(values, index)
    found, blind = find(series, [40, 50]), find(series, [40, 50], clock=False)
    assert not ((found.start < 130) & (found.start + found.window > 130)).any()
    assert_array_equal(found.to_frame().neighbor_time, index[found.neighbor])
    assert 80 < blind.start[0] < 132
    assert blind.time is None


def test_a_stuck_stretch_of_the_steam_generator(data):
    path = data / "search" / "steamgen" / "steamgen.csv"
    flow = np.loadtxt(path, delimiter=",", skiprows=1)[:, 3]
    flow[2000:2900] = flow[2000]
    found = fs.motifs(flow, 640, k=1)
    assert (found.start[0], found.neighbor[0]) == (643, 8724)


@pytest.mark.parametrize("normalize", [True, False])
def test_occurrences_keep_the_normalisation(normalize):
    rng = np.random.default_rng(0)
    series, shape = rng.standard_normal((2, 6000)), rng.standard_normal((2, 60))
    for start, gain in (500, 1), (1500, 1), (3000, 1), (4000, 1), (5000, 4):
        series[:, start : start + 60] = gain * (shape + 0.05 * rng.standard_normal((2, 60)))
    for found in (
        fs.motifs(series, [60, 90], normalize=normalize),
        fs.matrix_profile(series, 60, normalize=normalize).motifs(),
    ):
        matches = found.occurrences(series, 0)
        assert sorted(matches.start) == [500, 1500, 3000, 4000, 5000][: 4 + normalize]
        assert matches.normalized == normalize
    with pytest.raises(ValueError, match="i must be below"):
        found.occurrences(series, 1)
    with pytest.raises(ValueError, match="Pass the series"):
        found.occurrences(series[:, :100], 0)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_occurrences_hold_both_windows_of_a_motif(dtype):
    series = walk(3000).astype(dtype)
    for found in fs.motifs(series, 100), fs.matrix_profile(series, 100).motifs():
        assert {found.start[0], found.neighbor[0]} <= {*found.occurrences(series).start}
    odd = fs.discords(series, 100)
    assert odd.occurrences(series).start.tolist() == [odd.start[0]]


@pytest.mark.parametrize("find", [fs.motifs, fs.discords])
def test_the_limit_on_pairs_counts_every_length(find):
    with pytest.raises(ValueError, match="fewer lengths"):
        find(np.broadcast_to(1.0, 10**6), range(10, 5000))


@pytest.mark.parametrize(
    ("window", "cause"),
    [([], "empty"), ([5, 99], "window=99"), ([5, 0.5], "seconds"), (range(10**30), "a few")],
)
def test_bad_lengths(window, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        fs.motifs(walk(50), window)


def test_the_figures_show_every_pick():
    series = walk(2000)
    found, odd = fs.motifs(series, [40, 50]), fs.discords(series, 40, k=2)
    top, bottom = fs.plot.panels(2)
    fs.plot.motifs(series, found, odd, rate=10, ax=top)
    starts = [*found.start, *found.neighbor, *odd.start]
    assert_allclose(sorted(each.get_x() * 10 for each in top.patches), sorted(starts))
    first, second = (each.get_ydata() for each in fs.plot.shapes(series, found, 1, ax=bottom).lines)
    assert np.linalg.norm(first - second) == pytest.approx(found.distance[1])


def test_the_command_takes_a_range_of_lengths(command):
    np.save("walk.npy", series := walk(2000))
    listed = command("motifs walk.npy --window 40:60:10 --json --plot picks.png").json
    for name, find in ("motifs", fs.motifs), ("discords", fs.discords):
        assert listed[name] == find(series, [40, 50, 60]).to_frame().to_dict("records")
    assert os.path.getsize("picks.png")
    assert (
        command("motifs walk.npy --window 40:45 --json").json["motifs"][0]["start"]
        == fs.motifs(series, range(40, 46)).start[0]
    )
    for wrong in "60:40", "a:b", "0:9", "1.5", "1:2:3:4", "40:60 --exclusion 5":
        assert "--window" in command(f"motifs walk.npy --window {wrong}").err
