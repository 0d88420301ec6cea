"""Templates that bring names and times, and the command that reads them from a folder."""

import numpy as np
import pandas as pd
import pytest
from naive_detection import check
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter

import fastsim as fs

obspy = pytest.importorskip("obspy")

RATE, START = 50, obspy.UTCDateTime(2024, 3, 1)
MOVEOUT = {"A": 35, "B": 0, "C": 120}
EVENTS = [1000, 3500]


def trace(station, samples, start=0):
    header = {"station": station, "channel": "HHZ", "sampling_rate": RATE}
    return obspy.Trace(np.array(samples), header | {"starttime": START + start / RATE})


@pytest.fixture
def rows():
    rng = np.random.default_rng(0)
    rows = rng.standard_normal((3, 5000))
    for row, lag in zip(rows, MOVEOUT.values(), strict=True):
        wave = 3 * rng.standard_normal(100)
        for event in EVENTS:
            row[event + lag :][:100] += wave
    return lfilter(np.hanning(7), 1, rows)


@pytest.fixture
def stream(rows):
    return obspy.Stream(list(map(trace, MOVEOUT, rows)))


def cut(stream, stations="ABC"):
    """The first event, as a seismologist would cut it."""
    pieces = []
    for station in stations:
        [whole] = stream.select(station=station)
        first = whole.stats.starttime + (EVENTS[0] + MOVEOUT[station]) / RATE
        pieces.append(whole.slice(first, first + 99 / RATE).copy())
    return obspy.Stream(pieces)


def test_it_agrees_with_obspy(stream):
    from obspy.signal.cross_correlation import correlation_detector

    found = fs.detect(cut(stream, "CAB"), stream, threshold=0.5, exclusion=2 * RATE)
    theirs, _ = correlation_detector(stream, cut(stream), 0.5, 2)
    assert found.start.tolist() == EVENTS
    assert_array_equal(found.time, [np.datetime64(each["time"].ns, "ns") for each in theirs])
    assert_allclose(found.score, [each["similarity"] for each in theirs], atol=1e-9)


def test_traces_of_any_lengths_and_stations(rows, stream, path):
    pieces = [(2, 1120, 100), (0, 1035, 41), (0, 1100, 35), (1, 1000, 99)]
    first = [trace("ABC"[row], rows[row, at : at + size], at) for row, at, size in pieces]
    second = [first[0], trace("LOST", rows[0, :70], 1100)]
    holed = stream[1:] + trace("A", rows[0, :3520]) + trace("A", rows[0, 3560:], 3560)
    found = fs.detect([obspy.Stream(first), obspy.Stream(second)], holed, mad=4)
    bank = [
        [(row, at - 1000, 1, rows[row, at : at + size]) for row, at, size in pieces],
        [(2, 20, 1, rows[2, 1120:1220])],
    ]
    rows[0, 3520:3560] = np.nan
    check(found, bank, rows, mad=4)
    assert found.channels[found.start == 3500].tolist() == [3]


def test_stations_that_sample_out_of_step(stream):
    stream[1].stats.starttime += 0.4 / RATE
    stream[2].stats.starttime -= 0.4 / RATE
    template = cut(stream, "BCA")
    [time] = fs.detect(template, stream, threshold=1).time
    assert abs(time.astype(int) - template[0].stats.starttime.ns) < 0.5e9 / RATE


def test_a_template_at_another_rate(stream):
    template = cut(stream).interpolate(2 * RATE, "lanczos", a=8)
    found = fs.detect(template, stream)
    assert found.start.tolist() == EVENTS
    assert found.score[0] > 0.999


def test_offsets_replace_start_times(stream):
    template = cut(stream)
    template[0].stats.starttime += 60
    assert fs.detect([template], stream, offsets=[[35, 0, 120]]).start.tolist() == EVENTS


def test_templates_of_other_stations(rows, stream):
    strange = obspy.Stream(list(map(trace, "XYZ", rows[:, :99])))
    with pytest.warns(UserWarning, match=r"no channel of templates\[0\]"):
        found = fs.detect([strange, cut(stream)], stream)
    assert found.template.tolist() == [1, 1]
    assert np.isnan(found.thresholds[0])
    with pytest.raises(ValueError, match="pass plain arrays"):
        fs.detect([strange], stream)


def test_frames(rows):
    times = pd.date_range("2024", periods=5000, freq="min")
    frame = pd.DataFrame(rows.T, times, list("ABC"))
    template = frame[["C", "A"]].iloc[1000:1220]
    found = fs.detect(template, frame, threshold=0.6)
    assert_array_equal(found.time, times[EVENTS])
    newest_first = fs.detect(template, frame[::-1], threshold=0.6)
    assert_allclose(newest_first.score, found.score[::-1])
    frame.index = times.where(np.arange(5000) < 3600, times + pd.Timedelta(days=1))
    assert fs.detect(template, frame, threshold=0.6).start.tolist() == EVENTS[:1]
    assert fs.detect(template, frame, threshold=0.6, clock=False).start.tolist() == EVENTS


def test_the_command(stream, command, tmp_path):
    (folder := tmp_path / "events").mkdir()
    stream.write("day.mseed")
    assert "folder holds no file" in command("detect events day.mseed").err
    cut(stream).write("events/all.mseed")
    cut(stream, "CA").write("events/two.mseed")
    trace("LOST", stream[0].data[:50]).write("events/lost.mseed")
    (folder / ".hidden").touch()
    run = command("detect events day.mseed --json --plot found.png")
    rows = [(each["template"], each["start"], each["channels"]) for each in run.json["detections"]]
    assert rows == [
        ("all.mseed", 1000, 3),
        ("two.mseed", 1035, 2),
        ("all.mseed", 3500, 3),
        ("two.mseed", 3535, 2),
    ]
    assert run.json["detections"][0]["time"] == "2024-03-01T00:00:20.000"
    assert run.json["thresholds"]["lost.mseed"] is None
    assert "no channel of events/lost.mseed" in run.err
    assert (tmp_path / "found.png").stat().st_size
    assert command("detect events/all.mseed day.mseed --mad 100").code == 1
    assert command("detect events day.mseed --mad 9 --threshold 0.5").code == 2
