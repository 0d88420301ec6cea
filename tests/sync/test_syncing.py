"""`sync` and the long delays, on recordings whose clocks differ in a known way."""

import pickle
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
import soxr
from numpy.testing import assert_allclose, assert_array_equal

import fastsim as fs
from fastsim.data.series import Series
from fastsim.delay import estimator
from fastsim.sync import reading, sketch, vast

RATE = 1000


def noise(count, seed=0):
    """It fills half of the band, so that resampling loses none of it."""
    return soxr.resample(np.random.default_rng(seed).standard_normal(count // 2), 1, 2)


def copy(x, start=0, ppm=0.0, ratio=1.0):
    return soxr.resample(x[start:], 1, ratio * (1 + ppm / 1e6))


X = noise(60_000)


@pytest.fixture
def scenes(data, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "bench")
    return pytest.importorskip("sync_scenes")


@pytest.fixture
def early_coarse_search(monkeypatch):
    monkeypatch.setattr(sketch, "_FRAMES", 10_000)
    monkeypatch.setattr(estimator, "VAST", 50_000)
    monkeypatch.setattr(vast, "_CHEAP", 50_000)
    monkeypatch.setattr(vast, "_AFFORDABLE", 50_000)


@pytest.mark.parametrize("lost", [0, 0.25, 6])
def test_two_recorders_in_a_room(scenes, lost):
    rng, jumps = np.random.default_rng(0), [(30, lost)] * bool(lost)
    speech = scenes.speech(rng, 60 * 16_000, 16_000)
    scene = scenes.record(
        rng, speech, 16_000, y_rate=14_700, offset=6, ppm=45, jumps=jumps, room=True
    )
    result = fs.sync(scene.x, scene.y, rate=16_000, y_rate=14_700)
    assert result.found
    assert result.offset == pytest.approx(6, abs=1e-4)
    assert result.drift_ppm == pytest.approx(45, abs=0.5)
    assert_allclose(result.jumps.time, [30] * bool(lost), atol=1)
    assert_allclose(result.jumps.seconds, [-lost] * bool(lost), atol=1e-3)
    track = fs.track_delay(scene.x, result.apply(scene.y), window=32_000, hop=32_000, max_lag=99)
    assert track.found.sum() >= 23
    assert np.abs(track.lag[track.found]).max() < 1e-4 * 16_000


@pytest.mark.parametrize("kind", ["song", "walk", "heart", "setpoints"])
def test_other_kinds_of_signal(scenes, kind):
    scene = scenes.draw(kind, 3)
    result = fs.sync(scene.x, scene.y, rate=scene.rate, y_rate=scene.y_rate)
    assert len(result.jumps) == len(scene.jumps)
    assert scenes.worst_miss(scene, result) * scene.rate < 0.5


@pytest.mark.parametrize("seed", range(4))
def test_any_offset_drift_rate_and_sign(seed):
    rng = np.random.default_rng(seed)
    start, ppm, ratio = rng.integers(25_000), rng.uniform(-500, 500), rng.uniform(0.7, 3)
    x, y = X[:45_000], (-1) ** seed * copy(X, start, ppm, ratio)
    forth = fs.sync(x, y, rate=RATE, y_rate=RATE * ratio)
    back = fs.sync(y, x, rate=RATE * ratio, y_rate=RATE)
    assert (forth.offset, back.offset) == pytest.approx(
        (start / RATE, -start / RATE * (1 + ppm / 1e6)), abs=2e-5
    )
    assert (forth.drift_ppm, -back.drift_ppm) == pytest.approx((ppm, ppm), abs=0.5)
    assert len(forth.jumps) == len(back.jumps) == 0
    aligned = forth.apply(y) * (-1) ** seed
    assert np.isnan(aligned[: start - 1]).all()
    assert_allclose(aligned[start + 100 :], x[start + 100 :], atol=0.01)


def test_either_side_may_lose_samples():
    x, y = np.delete(X, np.s_[40_000:43_000]), np.delete(X, np.r_[20_000:20_005, 30_000:30_400])
    result = fs.sync(x, y, rate=RATE)
    assert_allclose(result.jumps.to_frame(), [[20, -0.005], [30, -0.4], [40, 3]], atol=0.03)
    aligned = result.apply(y)
    assert np.isnan(aligned).sum() == pytest.approx(405, abs=2)
    assert np.mean(np.abs(aligned - x) < 0.01) > 0.985


def test_a_jump_within_a_chunk_of_the_start(monkeypatch):
    monkeypatch.setattr(sketch, "_FRAMES", 6000)  # so that a chunk is long, as it is in hours
    result = fs.sync(X, np.delete(X, np.s_[2500:3500]), rate=RATE)
    assert (result.offset, *result.jumps.seconds) == pytest.approx((0, -1), abs=1e-4)


def test_the_track_is_found_again_after_silence_and_gaps():
    x, y = X.copy(), copy(X, 3000, 300)
    x[10_000:40_000], y[45_000:46_000] = 0, np.nan
    result = fs.sync(x, np.ma.masked_invalid(y), rate=RATE)
    assert (result.offset, result.drift_ppm / 1e3) == pytest.approx((3, 0.3), abs=2e-4)
    assert len(result.jumps) == 0
    assert np.isnan(result.apply(y)[3001:-1]).sum() == pytest.approx(1000, abs=1)


def test_a_clock_that_wanders_is_followed_and_its_error_shows_it():
    time = np.arange(len(X))
    fine = soxr.resample(X, 1, 16)
    y = np.interp(16 * (time - 3 * np.sin(2 * np.pi * time / len(X))), np.arange(len(fine)), fine)
    result = fs.sync(X, y, rate=RATE)
    assert len(result.jumps) == 0
    assert np.nanstd(result.apply(y) - X) < 0.15
    for each in result, fs.track_delay(X, y, window=1000, max_lag=20):
        assert abs(each.drift_ppm) < 2 * each.drift_stderr < 1000


def test_the_error_of_a_tracks_drift():
    y = copy(X, ppm=80)
    two = fs.track_delay(X, y, window=2000, hop=40_000, max_lag=20)
    assert (two.found.sum(), two.drift_stderr) == (2, np.inf)
    misses = []
    for seed in range(12):
        track = fs.track_delay(
            X[:20_000], y + noise(70_000, seed + 1)[: len(y)], window=1000, max_lag=9
        )
        misses.append((track.drift_ppm - 80) / track.drift_stderr)
    assert 0.4 < np.sqrt(np.mean(np.square(misses))) < 1.5


@pytest.mark.parametrize(
    "y",
    [
        noise(50_000, 1),
        np.zeros(50_000),
        np.full(50_000, np.nan),
        np.r_[noise(30_000, 1), X[20_000:20_700], noise(30_000, 2)],
        X[:2],
    ],
    ids=["noise", "flat", "gaps", "one jingle", "two samples"],
)
def test_recordings_that_share_nothing(y):
    result = fs.sync(X, y, rate=RATE)
    assert not result.found
    assert np.isnan([result.offset, result.drift_ppm, result.lag_at(1)]).all()
    with pytest.raises(ValueError, match="No sync was found"):
        result.apply(y)


def test_a_mere_loop_fits_in_several_places():
    looped = np.tile(X[:5000], 12)
    assert not fs.sync(looped, looped[7000:], rate=RATE).found


def test_one_pulse_gives_an_offset_and_no_drift():
    pulse = np.exp(-(((np.arange(3000) - 1500) / 8) ** 2))
    result = fs.sync(pulse, pulse[200:], rate=100)
    assert result.offset == pytest.approx(2, abs=1e-3)
    assert np.isnan(result.drift_ppm)


@pytest.mark.parametrize("step", [1, 0.37, 1.0004, 2.9])
def test_resampling_reads_a_tone_at_any_phase_and_offset(step):
    def tone(time):
        return 1e9 + np.sin(0.6 * time)

    got = reading.resampled(Series(tone(np.arange(9000)), "y"), 1000.3, step, 2000, False)
    assert_allclose(got[0], tone(1000.3 + step * np.arange(2000)), rtol=0, atol=2e-4)


def test_apply_fills_a_mapped_array_with_all_channels(tmp_path):
    y = np.array([copy(X, 500, 100), -0.5 * copy(X, 500, 100)], np.float32)
    result = pickle.loads(pickle.dumps(fs.sync(X, y, rate=RATE)))
    out = np.lib.format.open_memmap(tmp_path / "out.npy", "w+", np.float32, (2, len(X)))
    assert result.apply(y, out=out) is out
    assert_allclose(out[:, 600:-99], np.outer([1, -0.5], X[600:-99]), atol=0.01)
    assert_array_equal(result.apply(y[1], workers=1), out[1])
    with pytest.raises(ValueError, match="the y that was synced had"):
        result.apply(y[:, 1:])
    with pytest.raises(ValueError, match="rate is needed"):
        fs.sync(X, y)


def logs():
    """The second logger has twice the rate, a clock that is an hour off, and missing rows."""
    level = 1000 + X.cumsum()
    times = pd.Timestamp("2025-03-01") + pd.to_timedelta(np.arange(120_000) * 500, "ms")
    late = copy(level - 1000, 700, -200, 2) + 1000
    second = pd.DataFrame(
        {"level": late, "half": late / 2}, times[: len(late)] + pd.Timedelta("1h")
    )
    first = pd.DataFrame({"level": level}, times[::2])
    return first, second.drop(second.index[50_000:50_400])


def test_loggers_with_time_stamps():
    first, second = logs()
    result = fs.sync(first, second)
    assert (result.offset, result.drift_ppm) == pytest.approx((700, -200), abs=0.1)
    assert len(result.jumps) == 0


def test_a_dead_channel_is_left_out_of_the_mix():
    y = np.array([np.full(len(X) - 2000, np.nan), X[2000:]])
    result = fs.sync(X, y, rate=RATE)
    assert result.offset == pytest.approx(2000 / RATE)
    assert np.isnan(result.apply(y)[0]).all()


def test_a_short_passage_in_millions_of_samples_is_found():
    x, y = np.random.default_rng(0).standard_normal((2, 4_300_000), np.float32)
    y[1_000_000:1_020_000] = 3 * x[300_000:320_000]
    result = fs.delay(x, y)
    assert (result.found, round(result.lag)) == (True, 700_000)


def test_a_steady_delay_needs_no_coarse_search(monkeypatch):
    monkeypatch.setattr(estimator, "VAST", 50_000)
    monkeypatch.delattr(sketch, "of")
    assert fs.delay(X, X[123:]).lag == pytest.approx(-123, abs=0.01)


@pytest.mark.parametrize("cheap", [0, 1 << 20])
def test_a_long_delay_that_drifts(early_coarse_search, monkeypatch, cheap):
    monkeypatch.setattr(vast, "_CHEAP", cheap)
    y = np.r_[noise(9000, 1), copy(X, ppm=400)]
    y[2000:4000] = 9 * X[50_000:52_000]  # a chance match that is louder than the true one
    result = fs.delay(X, y)
    assert result.found
    assert abs(result.lag - 9012) + 12 < 2 * result.stderr < 30
    assert result.movement == pytest.approx(24, abs=1)
    assert fs.delay_pairs(X, y).lag[0] == result.lag
    assert_array_equal(result.lags, np.arange(1 - len(X), len(y)))
    assert result.curve.shape == result.lags.shape


@pytest.mark.parametrize("kind", ["noise", "pulse", "tone", "unrelated"])
def test_the_coarse_search_changes_no_steady_answer(kind, request):
    time = np.arange(70_000)
    source = {"pulse": 99 * np.exp(-(((time - 40_000) / 9) ** 2)), "tone": 99 * np.sin(time / 17)}
    x = source.get(kind, noise(70_000))
    y = noise(70_000, 3) if kind == "unrelated" else x[10_000:]
    x, y = (v + np.random.default_rng(len(v)).normal(0, 0.3, len(v)) for v in (x[9:], y))
    want = fs.delay(x, y)
    request.getfixturevalue("early_coarse_search")
    got = fs.delay(x, y)
    assert (got.found, got.movement) == (want.found, 0) == (kind != "unrelated", 0)
    if want.found:
        assert (got.lag, got.period) == pytest.approx((want.lag, want.period), abs=0.1)
    assert_allclose(got.curve, want.curve)


def test_a_long_track_goes_on_after_a_dropout(early_coarse_search):
    y = np.delete(copy(X, 2000, 100), np.s_[28_000:34_000])
    track = fs.track_delay(X, y, window=1000)
    assert track.found[track.center > 37_000].all()
    assert track.drift_ppm == pytest.approx(100, abs=0.5)


def test_memory_does_not_hold_the_files(tmp_path):
    sound = np.random.default_rng(0).integers(-9999, 9999, 12_000_000, np.int16)
    soundfile.write(tmp_path / "x.wav", sound, 8000)
    soundfile.write(tmp_path / "y.wav", sound[80_000:], 8000)
    x, y = fs.load(tmp_path / "x.wav"), fs.load(tmp_path / "y.wav")
    fs.sync(X, X.astype(np.float32), rate=RATE)
    tracemalloc.start()
    offset, peak = fs.sync(x, y, workers=1).offset, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert offset == pytest.approx(10, abs=1e-6)
    assert peak < 4 * len(sound)


def test_the_command_writes_aligned_sound(command):
    soundfile.write("a.wav", X / 9, RATE)
    late = np.delete(copy(X, 2000, 45, 2), np.s_[60_000:60_500]) / 9
    soundfile.write("b.flac", np.c_[late, late / 2], 2 * RATE, "PCM_24")
    soundfile.write("c.wav", noise(50_000, 1) / 9, RATE)
    run = command("sync a.wav b.flac c.wav --output out --plot lag.png")
    assert (run.code, "c.wav" in run.err) == (1, True)
    assert (run.rows[1][:2], run.rows[2][:2]) == (["b.flac", "yes"], ["c.wav", "no"])
    assert (float(run.rows[-1][-2]), run.rows[-1][-1]) == (pytest.approx(-250, abs=0.1), "ms")
    assert [each.name for each in Path("out").iterdir()] == ["b.flac"]
    assert Path("lag.png").stat().st_size
    sound, rate = soundfile.read("out/b.flac")
    assert (sound.shape, rate, soundfile.info("out/b.flac").subtype) == (
        (60_000, 2),
        RATE,
        "PCM_24",
    )
    assert not sound[:1999].any()
    assert_allclose(sound[40_000:59_000], np.outer(X[40_000:59_000], [1 / 9, 1 / 18]), atol=1e-3)
    [row] = command("sync a.wav b.flac --json").json["files"]
    assert (row["offset"], row["jumps"][0]["seconds"]) == pytest.approx((2, -0.25), abs=1e-4)


def test_the_command_writes_aligned_tables_and_arrays(command):
    first, second = logs()
    first.to_csv("a.csv", index_label="time")
    second.to_csv("b.csv", index_label="time")
    assert command("sync a.csv b.csv --column level --output out").code == 0
    table = pd.read_csv("out/b.csv", index_col="time", parse_dates=True)
    assert (table.index == first.index).all()
    assert_allclose(
        table[40_000:50_000] * [1, 2], first[40_000:50_000].to_numpy() * [1, 1], atol=0.1
    )
    np.save("a.npy", X)
    np.save("b.npy", np.array([X[300:], 2 * X[300:]]))
    assert "--rate" in command("sync a.npy b.npy").err
    assert command("sync a.npy b.npy --rate 10 -o out").code == 0
    assert_allclose(np.load("out/b.npy")[1, 400:-99], 2 * X[400:-99], atol=0.01)
    assert fs.load("out/b.npy").data.shape == (2, len(X))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("a.wav b.wav -o .", "would replace an input"),
        ("a.wav more/a.wav -o .", "would replace an input"),
        ("a.wav b.wav more/b.wav -o out", "would both be written"),
        ("a.wav b.wav -o b.wav", "is a file"),
    ],
)
def test_the_command_harms_no_file(command, line, message):
    Path("more").mkdir()
    names = "a.wav", "b.wav", "more/a.wav", "more/b.wav"
    for name in names:
        soundfile.write(name, X / 9, RATE)
    run = command(f"sync {line}")
    assert (run.code, message in run.err) == (2, True)
    assert len({Path(name).read_bytes() for name in names}) == 1


def test_the_delay_command_points_to_sync_and_gives_units(command):
    for name, sound in {"a": X[200:], "b": X[193:], "c": X, "d": copy(X, ppm=100)}.items():
        soundfile.write(f"{name}.wav", sound / 9, RATE)
    assert "fastsim sync" in command("delay c.wav d.wav").err
    run = command("delay a.wav b.wav")
    assert (run.rows[1][:3], run.err) == (["7.000", "7.000", "ms"], "")
    result = command("delay a.wav b.wav c.wav --json").json
    assert result["channels"] == ["a.wav", "b.wav", "c.wav"]
    assert_allclose(result["arrivals"], [0, 7, 200], atol=0.01)
    assert command("delay a.wav b.wav c.wav").rows[-1] == ["c.wav", "200.000", "200.000", "ms"]
    assert command("delay a.wav b.wav c.wav --track 999").code == 2


@pytest.mark.parametrize("seed", range(5))
def test_arrivals_stand_wrong_and_missing_pairs(seed):
    rng = np.random.default_rng(seed)
    truth, errors = np.append(0, rng.uniform(-1e4, 1e4, 7)), np.triu(rng.normal(0, 0.1, (8, 8)), 1)
    errors[0, 1], errors[2, 5] = rng.uniform(5, 5000, 2)
    lag, found = truth - truth[:, None] + errors - errors.T, np.ones((8, 8), bool)
    found[7] = found[:, 7] = found[0, 3] = found[3, 0] = False
    matrix = fs.DelayMatrix(lag, None, np.ones((8, 8)), found, np.full((8, 8), 0.1), "cc")
    assert_allclose(matrix.arrivals, [*truth[:7], np.nan], atol=0.2)
