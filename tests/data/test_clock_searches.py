"""No window spans a hole in time, and results say when."""

import dask.array
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import fastsim as fs

WALK = np.random.default_rng(0).standard_normal(3000).cumsum()


def stamped(steps, values=WALK):
    index = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.cumsum(steps), "min")
    return pd.Series(values[: len(index)], index, name="v")


def with_holes(seed, length=600):
    """A log, and the rows that are lost before each of its rows."""
    rng = np.random.default_rng(seed)
    lost = np.zeros(length, int)
    lost[rng.integers(1, length, 8)] = rng.choice([1, 4, 5, 6, 9, 1000], 8)
    return stamped(lost + 1), lost


def spans_a_hole(lost, length):
    is_hole = (lost > 4) & (lost > length / 10)
    return np.array([is_hole[at + 1 : at + length].any() for at in range(len(lost) - length + 1)])


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "dtw"])
@pytest.mark.parametrize("seed", range(4))
def test_profile_and_search_against_the_rule(path, seed, metric):
    series, lost = with_holes(seed)
    query = WALK[1000 : 1000 + [10, 50, 60, 95][seed]]
    plain = fs.profile(query, series.to_numpy(), metric)
    expected = np.where(spans_a_hole(lost, len(query)), np.inf, plain)
    assert_allclose(fs.profile(query, series, metric), expected, rtol=1e-8)
    assert_array_equal(fs.profile(query, series, metric, clock=False), plain)
    found = fs.search(query, series, metric, k=1000, exclusion=1)
    assert set(found.start) == set(np.flatnonzero(np.isfinite(expected)))
    assert_array_equal(found.time, series.index[found.start])


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("block", [1, 37, 600])
def test_streams_and_dask_agree_with_search(seed, block):
    series, _ = with_holes(seed)
    query, options = WALK[1000:1050], {"max_distance": 9, "normalize": True, "exclusion": 5}
    found = fs.search(query, series, **options)
    blocks = (series[at : at + block] for at in range(0, 700, block))
    watched = list(fs.watch(query, blocks, **options))
    assert [(each.start, each.time) for each in watched] == sorted(
        zip(found.start, found.time, strict=True)
    )
    lazy = xr.DataArray(dask.array.from_array(series.to_numpy(), 100), {"time": series.index})
    assert_array_equal(fs.search(query, lazy, **options).start, found.start)


@pytest.mark.parametrize("seed", range(3))
def test_the_matrix_profile_has_no_window_across_a_hole(seed):
    series, lost = with_holes(seed)
    result, is_out = fs.matrix_profile(series, 55), spans_a_hole(lost, 55)
    assert_array_equal(np.isinf(result.distance), is_out)
    assert not is_out[result.index[~is_out]].any()
    motifs = result.motifs(2).to_frame()
    assert_array_equal(motifs.neighbor_time, series.index[motifs.neighbor])
    assert_array_equal(result.to_frame().time, series.index[: len(is_out)])
    assert fs.matrix_profile(series, 55, clock=False).motifs().time is None


def test_a_fit_leaves_out_the_windows_across_holes():
    series = stamped(np.r_[np.ones(300), 100, np.ones(299)], np.r_[WALK[:300], WALK[300:600] + 50])
    gapped = np.insert(series.to_numpy(), 300, np.nan)
    found, expected = (fs.profile(WALK[:8], each, "mahalanobis") for each in (series, gapped))
    assert_allclose(found, np.delete(expected, 300))


@pytest.mark.parametrize("length", [3, 10, 20, 100])
@pytest.mark.parametrize(
    "index",
    [
        pd.bdate_range("2024", periods=502).drop(["2024-03-29", "2024-04-01"]),
        pd.date_range("2000", periods=500, freq="MS"),
        pd.date_range("2024", periods=500, freq="100ms").floor("s"),
        pd.date_range("2024", periods=500, freq="h")[::-1],
        pd.date_range("2024-03-25", periods=500, freq="min", tz="Europe/Berlin"),
        pd.DatetimeIndex(["2024"] * 500),
        pd.DatetimeIndex([pd.NaT] * 500),
    ],
    ids=["trading days", "months", "coarse stamps", "newest first", "zone", "one stamp", "none"],
)
def test_these_have_no_hole(index, length):
    series = pd.Series(WALK[:500], index)
    assert np.isfinite(fs.profile(WALK[:length], series)).all()
    time = fs.search(WALK[40 : 40 + length], series).to_frame().time
    assert_array_equal(time, index[40:41])


def test_a_clock_that_starts_again_is_a_hole():
    series = pd.concat([stamped(np.ones(300)), stamped(np.ones(300))])
    assert_array_equal(np.flatnonzero(np.isinf(fs.profile(WALK[:10], series))), range(291, 300))


def test_shuffled_rows_are_refused():
    with pytest.raises(ValueError, match="not in the order of their times"):
        fs.search(WALK[:10], stamped(np.ones(300)).sample(frac=1, random_state=0))


def test_a_query_follows_the_series_direction_of_time():
    series = stamped(np.ones(300))
    assert fs.search(series[100:120], series[::-1])[0].distance == 0
    assert fs.search(series[100:120][::-1], series).start == [100]
    assert fs.search(series[100:120], series[::-1], clock=False)[0].distance > 0


def test_a_window_longer_than_every_run_is_refused():
    sessions = stamped(np.tile(np.r_[1000, np.ones(29)], 10))
    for call in lambda: fs.search(WALK[:40], sessions), lambda: fs.matrix_profile(sessions, 40):
        with pytest.raises(ValueError, match=r"longest run has 30.*clock=False"):
            call()


def test_a_match_has_its_time():
    series = stamped(np.ones(300))
    found = fs.search(WALK[100:120], series, k=2)
    assert found[0].time == found[:1].time[0] == series.index[100]
    assert fs.search(WALK[100:120], series, clock=False).time is None
    assert "time" not in fs.search(WALK[100:120], WALK).to_frame()


def test_the_commands_agree(command):
    stamped(np.r_[np.ones(500), 1440, np.ones(499)]).to_csv("log.csv", index_label="time")
    np.savetxt("query.txt", WALK[480:530])
    [match] = command("search query.txt log.csv --json").json["matches"]
    assert not 450 < match["start"] < 500
    [match] = command("search query.txt log.csv --no-clock --json").json["matches"]
    assert (match["start"], match["time"]) == (480, "2024-01-01T08:01:00")
    picks = command("motifs log.csv --window 50 -k 30 --json").json["discords"]
    assert not any(450 < each["start"] < 500 for each in picks)


def test_the_longer_steps_of_an_irregular_log_are_no_holes():
    steps = np.random.default_rng(1).exponential(1, 3000)
    steps[1000] = 500
    is_gap = np.isinf(fs.profile(WALK[:30], stamped(steps)))
    assert is_gap[971:1000].all()
    assert is_gap.mean() < 0.05


def test_nights_between_short_sessions_are_holes():
    steps = np.tile([18, 1, 1, 1, 1, 1, 1], 400)
    assert_array_equal(np.isfinite(fs.profile(WALK[:7], stamped(steps))), steps[:-6] == 18)
