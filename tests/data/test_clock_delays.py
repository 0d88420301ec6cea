"""Delays between signals that carry time are those on their shared clock."""

import numpy as np
import obspy
import pandas as pd
import polars as pl
import pytest
import soundfile
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import gaussian_filter1d

import fastsim as fs
from fastsim.data.regrid import regrid

START = pd.Timestamp("2024-03-01 08:00")
RNG = np.random.default_rng(0)
NOISE = RNG.standard_normal(20_000)
FINE = gaussian_filter1d(RNG.standard_normal(200_000), 25)


def level(seconds):
    """A smooth signal at any time from −1,000 to 19,000 s."""
    return np.interp((np.asarray(seconds) + 1000) * 10, np.arange(len(FINE)), FINE)


def log(seconds, delay=0.0, stamps=None):
    stamps = seconds if stamps is None else stamps
    return pd.Series(level(seconds - delay), START + pd.to_timedelta(stamps, "s"))


def seconds(first, last, step=1.0, *, jitter=0.0, kept=1.0, seed=0):
    rng = np.random.default_rng(seed)
    times = np.arange(first, last, step)
    times = times + rng.uniform(-jitter, jitter, len(times)) * step
    return times[rng.random(len(times)) < kept]


SECOND_LOGGERS = {
    "later start": seconds(600, 5000),
    "earlier start": seconds(-600, 3000),
    "start between samples": seconds(600.4, 5000),
    "a block missing": np.delete(seconds(0, 4000), slice(1000, 1300)),
    "one row missing": np.delete(seconds(0, 4000), 1000),
    "30% missing": seconds(100, 4000, kept=0.7),
    "70% missing": seconds(100, 4000, kept=0.3),
    "jitter": seconds(100, 4000, jitter=0.4),
    "jitter and missing": seconds(100, 4000, jitter=0.2, kept=0.8),
    "faster": seconds(100, 4000, 0.1),
    "a little faster": seconds(100, 4000, 0.9),
    "slower": seconds(100, 4000, 3),
    "a clock 100 ppm off": seconds(100, 4000, 1.0001),
    "random times": np.sort(np.random.default_rng(1).uniform(0, 4000, 4000)),
    "newest first": seconds(600, 5000)[::-1],
    "shuffled": np.random.default_rng(2).permutation(seconds(600, 5000)),
}


@pytest.mark.parametrize("limit", [None, 100])
@pytest.mark.parametrize("kind", SECOND_LOGGERS)
def test_the_delay_is_on_the_clock(kind, limit):
    x, y = log(seconds(0, 4000)), log(SECOND_LOGGERS[kind], 42)
    forth, back = fs.delay(x, y, max_seconds=limit), fs.delay(y, x, max_seconds=limit)
    assert (forth.found, back.found) == (True, True)
    assert_allclose([forth.lag, forth.seconds, -back.seconds], 42, atol=0.1)
    assert abs(forth.lags[forth.curve.argmax()] - 42) <= 1


def test_without_the_clock_first_samples_are_lined_up():
    x, y = log(seconds(0, 4000)), log(seconds(600, 5000), 42)
    assert fs.delay(x, y, clock=False).lag == pytest.approx(-558, abs=0.01)
    assert fs.delay(x, y.to_numpy()).seconds == pytest.approx(-558, abs=0.01)


def test_a_given_rate_only_converts_the_lag():
    result = fs.delay(log(seconds(0, 4000)), log(seconds(600, 5000), 42), rate=2)
    assert (result.lag, result.seconds) == pytest.approx((42, 21), abs=0.01)


@pytest.mark.parametrize("batch", [1, 10])
def test_rows_that_share_a_stamp_are_spread(batch):
    times = seconds(100, 1500, 0.1)
    stamps = np.floor(times + 1e-6) + (times % 1) ** 2 * 1e-4 * (batch > 1)
    result = fs.delay(log(seconds(0, 1500, 0.1)), log(times, 42, stamps))
    assert result.seconds == pytest.approx(42, abs=0.02)


def test_missing_stamps_are_filled_in():
    y = log(seconds(600, 5000), 42)
    y.index = y.index.where(np.arange(len(y)) % 50 != 7)
    assert fs.delay(log(seconds(0, 4000)), y).seconds == pytest.approx(42, abs=0.01)


FORMS = {
    "frame": lambda s: s.rename_axis("when").reset_index(name="v"),
    "polars": lambda s: pl.DataFrame({"when": s.index.to_numpy(), "v": s.to_numpy()}),
    "xarray": lambda s: xr.DataArray(s.to_numpy(), {"t": s.index}, "t"),
    "zone": lambda s: s.tz_localize("UTC").tz_convert("Asia/Tokyo"),
    "period": lambda s: s.to_period("s"),
    "timedelta": lambda s: s.set_axis(s.index - START),
    "time of day": lambda s: s.set_axis((s.index + pd.Timedelta("15h")).time),
    "unix": lambda s: pd.DataFrame({"time": s.index.as_unit("ms").asi8, "v": s.to_numpy()}),
    "trace": lambda s: obspy.Trace(s.to_numpy(), {"starttime": s.index[0].isoformat()}),
    "recording": lambda s: fs.Recording(s.to_numpy(), None, ("v",), s.index.to_numpy()),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_carries_its_time(form):
    x, y = log(seconds(0, 4000)), log(seconds(600, 5000), 42)
    assert fs.delay(FORMS[form](x), FORMS[form](y)).seconds == pytest.approx(42, abs=0.01)
    if form not in ("timedelta", "time of day"):
        assert fs.delay(FORMS["trace"](x), FORMS[form](y)).seconds == pytest.approx(42, abs=0.01)


@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("1950", periods=600, freq="MS"),
        pd.date_range("1950", periods=600, freq="ME", tz="Europe/London"),
        pd.period_range("1950", periods=600, freq="M"),
        pd.date_range("1850", periods=600, freq="QS"),
        pd.date_range("1500", periods=600, freq="YS", unit="s"),
        pd.bdate_range("2020", periods=600),
        pd.bdate_range("2020", periods=600, tz="Europe/London"),
        pd.date_range("2020", periods=600, freq="30D"),
        pd.date_range("2020", periods=600, freq="W"),
    ],
    ids=str,
)
def test_calendar_steps_count_as_one(index):
    x, y = pd.Series(NOISE[3:603], index), pd.Series(NOISE[:600], index)
    result = fs.delay(x[:500], y[120:])
    assert (result.lag, result.found) == (pytest.approx(3, abs=1e-3), True)


def test_a_repeating_signal_gives_the_repeat_nearest_0_on_the_clock():
    x, y = (
        pd.Series(np.sin((t - lag) * 2 * np.pi / 50), pd.to_timedelta(t, "s"))
        for t, lag in [(seconds(0, 2000), 0), (seconds(330, 2000), 7)]
    )
    assert fs.delay(x, y).lag == pytest.approx(7, abs=0.01)
    assert_allclose(fs.track_delay(x[500:], y, window=500, max_lag=200).lag, 7, atol=0.05)


def test_signals_must_share_time_within_reach():
    x, y = log(seconds(0, 1000)), log(seconds(5000, 6000), 5010)
    for limit in None, 100:
        with pytest.raises(ValueError, match=r"share no time.*clock=False"):
            fs.delay(x, y, max_lag=limit)
    assert fs.delay(x, y, max_lag=6000).lag == pytest.approx(5010, abs=0.01)


def test_clocks_that_cannot_be_compared_are_refused():
    x = log(seconds(0, 1000))
    stray = x.set_axis(x.index.where(np.arange(1000) != 5, pd.Timestamp(0)))
    for y, message in [
        (x.tz_localize("Europe/Berlin"), "Europe/Berlin"),
        (stray, "1970"),
        (fs.Recording(NOISE[:2], None, (), np.array(["01:40", "01:41"])), "01:40"),
        (pd.concat([x, x]), "start again at row 1000"),
    ]:
        with pytest.raises(ValueError, match=message + ".*clock=False"):
            fs.delay(x, y)


def test_every_delay_call_uses_the_clock():
    x, y = log(seconds(0, 4000, kept=0.9)), log(seconds(600, 5000, 0.5), 42)
    z = log(seconds(-300, 3000), -10)
    assert fs.delay_peaks(x, y).seconds[0] == pytest.approx(42, abs=0.05)
    pairs = fs.delay_pairs([x, y], [y, z])
    assert_allclose([pairs.lag, pairs.seconds], [[42, -104], [42, -52]], atol=0.1)
    assert_allclose(fs.delay_matrix([x, y, z]).seconds[:, 1], [42, 0, 52], atol=0.05)
    both = pd.DataFrame({"b": log(seconds(600, 5000), 42), "a": log(seconds(600, 5000), 5)})
    assert_allclose(fs.delay_pairs(x, both).seconds, [42, 5], atol=0.05)
    assert_allclose(fs.delay_pairs(both[["a", "b"]][100:], both).lag, 0, atol=0.01)
    left, right, _ = fs.align(x, y)
    assert np.nanmax(np.abs(left - right)[1:-1]) < 0.1 * x.std()
    for limit in 100, None:
        track = fs.track_delay(x, y, window=1000, max_lag=limit)
        assert_allclose(track.seconds[1:], 42, atol=0.1)
    assert_array_equal(track.time, x.index[track.center])
    assert_allclose((track.time - START.to_numpy()).astype("m8[s]").astype(int)[0], 500, atol=2)


def test_a_streams_traces_keep_their_own_start_and_rate():
    def trace(station, first, step, delay):
        header = {"station": station, "delta": step, "starttime": obspy.UTCDateTime(first)}
        return obspy.Trace(level(seconds(first, 3000, step) - delay), header)

    stream = obspy.Stream([trace("A", 0, 1, 0), trace("B", 100.3, 1, 7), trace("C", 50, 0.4, -3)])
    stream.cutout(obspy.UTCDateTime(1000), obspy.UTCDateTime(1200))
    for form in stream.copy().sort(), stream.copy().merge().sort():
        assert_allclose(fs.delay_matrix(form).seconds[0], [0, 7, -3], atol=0.02)


@pytest.mark.parametrize("seed", range(20))
def test_regrid_against_its_definition(seed):
    rng = np.random.default_rng(seed)
    step = rng.choice([0.2, 0.45, 1, 3])
    times = seconds(0, 200, step, jitter=0.3, kept=0.8, seed=seed)
    values = np.where(rng.random(len(times)) < 0.05, np.nan, rng.standard_normal(len(times)))

    def value_at(time):
        around = [*np.flatnonzero(times < time)[-1:], *np.flatnonzero(times >= time)[:1]]
        is_bridged = len(around) == 2 and np.ptp(times[around]) < 1.75 * step
        if is_bridged and np.isfinite(values[around]).all():
            return np.interp(time, times[around], values[around])
        nearest = np.abs(times - time).argmin()
        return values[nearest] if abs(times[nearest] - time) <= step / 2 else np.nan

    points = max(round(1 / step), 1)
    offsets = (np.arange(points) - (points - 1) / 2) / points
    each = np.ma.masked_invalid([[value_at(i - 1.5 + o) for o in offsets] for i in range(205)])
    out = np.empty(205)
    regrid(times, values, float(step), -1.5, out)
    assert_allclose(out, each.mean(axis=1).filled(np.nan), atol=1e-12)


def save(path, **columns):
    pd.DataFrame(columns).to_csv(path, index_label="time")


@pytest.mark.parametrize("kind", ["later start", "one row missing", "30% missing", "faster"])
def test_the_command_agrees(command, kind):
    save("x.csv", v=log(seconds(0, 4000)))
    save("y.csv", v=log(SECOND_LOGGERS[kind], 42))
    result = command("delay x.csv y.csv --json").json
    assert result["seconds"] == pytest.approx(42, abs=0.05)
    assert result["lag"] == fs.delay(fs.load("x.csv"), fs.load("y.csv")).lag


def test_the_command_can_ignore_the_clock(command):
    save("x.csv", v=log(seconds(0, 1000)))
    save("y.csv", v=log(seconds(5000, 6000), 5010))
    refused = command("delay x.csv y.csv")
    assert (refused.code, "--no-clock" in refused.err) == (2, True)
    assert command("delay x.csv y.csv --no-clock --json").json["seconds"] == pytest.approx(10)


def test_one_file_with_rows_absent(command):
    times = seconds(0, 5000, kept=0.7)
    rows = times.astype(int)
    index = START + pd.to_timedelta(times, "min")
    save("log.csv", a=pd.Series(NOISE[rows + 25], index), b=pd.Series(NOISE[rows], index))
    result = command("delay log.csv --max-seconds 3000 --json").json
    assert (result["lag"], result["seconds"]) == pytest.approx((25, 1500), rel=1e-3)


def test_stereo_is_mixed_down(command):
    soundfile.write("x.wav", np.c_[NOISE[30:], 0 * NOISE[30:]] / 5, 8000)
    soundfile.write("y.wav", np.c_[0 * NOISE, NOISE] / 5, 8000)
    assert command("delay x.wav y.wav --json").json["lag"] == pytest.approx(30, abs=0.01)
    assert fs.delay(fs.load("x.wav"), fs.load("y.wav")).seconds == pytest.approx(30 / 8000)


def written(series):
    return series.set_axis(series.index.astype(str))


OTHER_HOLDERS = {
    "text index": written,
    "zoned text": lambda series: written(series.tz_localize("UTC").tz_convert("Asia/Tokyo")),
    "text column": lambda series: pl.from_pandas(written(series).rename("v").reset_index()),
    "one group of several": lambda series: pd.concat({"pump": series}),
    "lazy frame": lambda series: pl.from_pandas(series.rename("v").reset_index()).lazy(),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("hold", OTHER_HOLDERS.values(), ids=OTHER_HOLDERS)
def test_stamps_count_however_they_are_held(hold):
    x, y = log(seconds(0, 3000)), log(seconds(600, 3000), 42)
    assert fs.delay(hold(x), hold(y)).seconds == pytest.approx(42, abs=0.01)


def climate(values, calendar, step):
    pytest.importorskip("cftime")
    dates = xr.date_range("1850", periods=2000, freq=step, calendar=calendar, use_cftime=True)
    return xr.DataArray(values[:2000], {"time": dates})


@pytest.mark.parametrize("calendar", ["noleap", "360_day", "standard"])
@pytest.mark.parametrize("step", ["6h", "D", "MS", "ME"])
def test_model_calendars(calendar, step):
    x, y = climate(NOISE[3:], calendar, step), climate(NOISE, calendar, step)[120:]
    assert fs.delay(x, y).lag == pytest.approx(3, abs=0.01)
    assert fs.search(NOISE[500:520], y).time[0] == x.time.values[500]


def test_days_of_two_calendars_are_refused():
    with pytest.raises(ValueError, match="360_day and noleap"):
        fs.delay(climate(NOISE, "noleap", "D"), climate(NOISE, "360_day", "D"))


@pytest.mark.parametrize("is_even", [False, True])
def test_a_join_of_logs_gives_the_delay_of_the_logs(is_even):
    x, y = log(seconds(0, 15_000, 2)), log(seconds(601, 15_000, 2), 42.6)
    table = pd.concat({"x": x, "y": y}, axis=1, sort=True)
    table = table.asfreq("s") if is_even else table
    found = [
        fs.delay(table.x, table.y).seconds,
        fs.delay_matrix(table).seconds[0, 1],
        fs.delay_pairs(table.x, table).seconds[1],
    ]
    assert_allclose(found, 42.6, atol=0.05)
    track = fs.track_delay(table.x, table.y, window=2000)
    assert_array_equal(track.time, x.index[1000:6501:1000])


@pytest.mark.parametrize("hours", [(16, 1), (1, 16), (21, 6), (0, 0)])
def test_markets_that_close_at_other_hours_share_their_dates(hours):
    days = pd.bdate_range("2015", periods=1000)
    x, y = (
        pd.Series(values[:1000], days + pd.Timedelta(hours=hour))
        for values, hour in zip((NOISE[3:], NOISE), hours, strict=True)
    )
    assert fs.delay(x, y[77:]).lag == pytest.approx(3, abs=0.01)


def test_a_trace_that_was_sent_twice_is_one_channel():
    def piece(first, last, lag=0):
        header = {"channel": "HHZ", "starttime": obspy.UTCDateTime(first)}
        return obspy.Trace(NOISE[100 + first - lag : 100 + last - lag], header)

    stream = obspy.Stream([piece(200, 3000), piece(0, 2000), piece(0, 2000)])
    assert fs.delay(stream, piece(0, 3000, 42)).seconds == pytest.approx(42, abs=0.01)
    two = obspy.Stream([piece(0, 3000), piece(0, 3000, 42)])
    assert fs.delay_matrix(two).seconds[0, 1] == pytest.approx(42, abs=0.01)
