"""What time stamps cost."""

import numpy as np
import pandas as pd
import pytest

import fastsim as fs
from fastsim.data.series import Series
from fastsim.data.timeline import on_one_grid


def logger(rng, rows, first, jitter):
    """A ramp at 1 Hz, of which a twentieth of the rows are lost."""
    seconds = first + np.flatnonzero(rng.random(rows) > 0.05).astype(float)
    stamps = seconds + rng.uniform(-jitter, jitter, len(seconds))
    return pd.Series(seconds, np.datetime64("2024") + (stamps * 1e6).astype("timedelta64[us]"))


@pytest.mark.parametrize("jitter", [0, 0.2])
def test_two_logs_on_one_clock(race, scaled, rng, jitter):
    x, y = (logger(rng, scaled(10_000_000), first, jitter) for first in (0, 600))

    def by_pandas():
        return pd.concat([each.resample("1s", offset="500ms").mean() for each in (x, y)], axis=1)

    def agree(placed, frame):
        for each, (_, column) in zip(placed[0], frame.items(), strict=True):
            ours = each.series.data
            assert np.nanmax(np.abs(ours - np.arange(len(ours)) - each.start - x.iloc[0])) < 1
            assert np.isfinite(ours).sum() == pytest.approx(column.count(), rel=0.03)

    race(
        f"two logs of {scaled(10_000_000):,} rows on one clock, jitter {jitter} s",
        lambda: on_one_grid([Series(x, "x"), Series(y, "y")], None, True),
        {"pandas resample and join": by_pandas},
        agree,
        items=len(x),
        target=1,
    )


def test_a_search_of_a_log(race, scaled, rng):
    log = logger(rng, scaled(10_000_000), 0, 0.2)
    log[:] = rng.standard_normal(len(log)).cumsum()
    values, query = log.to_numpy(), log.to_numpy()[1000:1256]
    race(
        "search of a log with time stamps",
        lambda: fs.search(query, log, normalize=True),
        {"the same without them": lambda: fs.search(query, values, normalize=True)},
        lambda ours, plain: np.testing.assert_array_equal(ours.start, plain.start),
        items=len(log),
    )
