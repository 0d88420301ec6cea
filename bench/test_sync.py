"""Long recordings from two recorders: speed, accuracy and the commands' peak memory.

The command's peer is the program that AUDIO_OFFSET_FINDER names, or `audio-offset-finder` on the
path. It needs ffmpeg, and is best installed in an environment of its own.
"""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import soundfile
import soxr
import sync_scenes as scenes
from scipy import signal

import fastsim as fs

RATE, Y_RATE, PPM = 48_000, 44_100, 45
MINUTES = {"tiny": 1, "quick": 4, "full": 30}
PEER = os.environ.get("AUDIO_OFFSET_FINDER") or shutil.which("audio-offset-finder")
# The kernel's figure for a child starts from its parent's, so a small process stands between.
MEASURED = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)
"""


def run(*arguments):
    """A command's JSON, and its peak memory in MB."""
    command = [sys.executable, "-c", MEASURED, *map(str, arguments), "--json"]
    done = subprocess.run(command, check=True, capture_output=True, text=True)
    unit = 1e6 if sys.platform == "darwin" else 1e6 / 1024
    return json.loads(done.stdout), int(done.stderr.split()[-1]) / unit


def command(*arguments):
    return run(sys.executable, "-P", "-m", "fastsim", *arguments)


def write_recordings(paths, minutes):
    """Two recorders in a room, a minute at a time. The second starts a tenth of the way in."""
    rng, skipped = np.random.default_rng(0), minutes * 6 * RATE
    clock = soxr.ResampleStream(RATE, Y_RATE * (1 + PPM / 1e6), 1)
    with (
        soundfile.SoundFile(paths[0], "w", RATE, 1) as x,
        soundfile.SoundFile(paths[1], "w", Y_RATE, 1) as y,
    ):
        for minute in range(minutes):
            speech = 0.3 * scenes.speech(rng, 60 * RATE, RATE)
            near, far = (scenes.in_a_room(np.random.default_rng(n), speech, RATE) for n in (1, 2))
            far = scenes.with_gain_control(far, RATE)[max(skipped - minute * 60 * RATE, 0) :]
            for file, sound in (x, near), (y, clock.resample_chunk(far)):
                file.write(sound + 0.002 * rng.standard_normal(len(sound), np.float32))


@pytest.fixture(scope="module")
def files(request, tmp_path_factory):
    if not os.environ.get("FASTSIM_DATA"):
        pytest.skip("FASTSIM_DATA is not set")
    folder, minutes = tmp_path_factory.mktemp("sync"), MINUTES[request.config.getoption("size")]
    write_recordings(paths := (folder / "x.wav", folder / "y.wav"), minutes)
    yield *paths, minutes
    shutil.rmtree(folder)


def worst_lag(x, aligned):
    """The largest delay in seconds between a reference and an aligned signal, in any window."""
    track = fs.track_delay(x, aligned, window=2 * RATE, hop=4 * RATE, max_lag=200)
    assert track.found.mean() > 0.7
    return np.abs(track.lag[track.found]).max() / RATE


def test_beside_one_correlation(race, files):
    *paths, minutes = files
    x, y = (soundfile.read(path, dtype="float32")[0] for path in paths)

    def one_correlation():
        left, right = signal.resample_poly(x, 1, 6), signal.resample_poly(y, 80, 441)
        return (signal.correlate(left, right, method="fft").argmax() - len(right) + 1) / 8000

    def agree(ours, theirs):  # drift smears the peer's peak, which may then lose to any other
        assert ours.offset == pytest.approx(minutes * 6, abs=1e-4)
        assert ours.drift_ppm == pytest.approx(PPM, abs=0.5)

    race(
        f"sync: {minutes} minutes at 48 and 44.1 kHz",
        lambda: fs.sync(x, y, rate=RATE, y_rate=Y_RATE),
        {"SciPy, at 8 kHz": one_correlation},
        agree,
        items=len(x),
        target=3,
    )


def test_beside_audio_offset_finder(race, files):
    x, y, minutes = files
    peers = {"audio-offset-finder": lambda: run(PEER, "--find-offset-of", y, "--within", x)[0]}

    def agree(ours, theirs=None):
        assert ours["offset"] == pytest.approx(minutes * 6, abs=1e-4)
        assert not theirs or theirs["time_offset"] == pytest.approx(minutes * 6, abs=0.2)

    race(
        f"fastsim sync: {minutes} minutes of WAV",
        lambda: command("sync", x, y)[0]["files"][0],
        peers if PEER else {},
        agree,
        items=minutes * 60 * RATE,
        target=5,
    )


@pytest.mark.parametrize(("ppm", "lost"), [(PPM, 0), (-500, 0.25), (500, 6)])
def test_accuracy(files, report, ppm, lost):
    *paths, minutes = files
    x, y = (soundfile.read(path, dtype="float32")[0] for path in paths)
    y, cut = soxr.resample(y, 1 + PPM / 1e6, 1 + ppm / 1e6), minutes * 24 * Y_RATE
    y = np.concatenate([y[:cut], y[cut + round(lost * Y_RATE) :]])
    result = fs.sync(x, y, rate=RATE, y_rate=Y_RATE)
    assert len(result.jumps) == bool(lost)
    times = result.jumps.time - minutes * (6 + 24 / (1 + ppm / 1e6))
    when, size = (np.abs(each).max(initial=0) for each in (times, result.jumps.seconds + lost))
    worst, drift = worst_lag(x, result.apply(y)), abs(result.drift_ppm - ppm)
    report(
        f"sync, {ppm} ppm, {lost} s lost: aligned within {worst * 1e6:.1f} µs, drift within "
        f"{drift:.4f} ppm, jump within {size * 1e6:.1f} µs and {when:.2f} s"
    )
    assert (np.array([worst, drift, size, when]) < [1e-4, 0.5, 1e-3, 3]).all()


@pytest.mark.parametrize("suffix", ["wav", "flac"])
@pytest.mark.parametrize("times", [1, 10], ids=["usual", "hours"])
def test_peak_memory(size, data, tmp_path, report, times, suffix):
    minutes = MINUTES[size] * (times if size != "tiny" else 1)
    write_recordings(paths := (tmp_path / f"x.{suffix}", tmp_path / f"y.{suffix}"), minutes)
    try:
        synced, sync_peak = command("sync", *paths, "--output", tmp_path / "aligned")
        delay, delay_peak = command("delay", *paths)
        worst = worst_lag(fs.load(paths[0]), fs.load(synced["files"][0]["output"]))
    finally:
        shutil.rmtree(tmp_path)
    report(
        f"{minutes} minutes of {suffix}: fastsim sync {sync_peak:.0f} MB, aligned within "
        f"{worst * 1e6:.1f} µs; fastsim delay {delay_peak:.0f} MB"
    )
    assert (worst < 1e-4, delay["found"]) == (True, True)
    assert delay["seconds"] == pytest.approx(-minutes * 6, abs=minutes * 60 * PPM / 1e6)
    assert sync_peak < 500
    # Shorter pairs are searched over every lag, in memory that follows their length.
    assert delay_peak < 500 or minutes < MINUTES["quick"]


@pytest.mark.parametrize("kinds", ["TUNED", "HELD_OUT"])
def test_random_scenes(size, data, report, kinds):
    """A scene is right if it has its jumps, and its lag is within a sample away from them."""
    tally = dict.fromkeys(["right", "wrong", "not found", "unrelated and found"], 0)
    seeds = range(100, 100 + {"tiny": 1, "quick": 2, "full": 6}[size])
    names = list(getattr(scenes, kinds))[: 1 if size == "tiny" else None]
    for kind in names:
        for seed in seeds:
            scene = scenes.draw(kind, seed)
            result = fs.sync(scene.x, scene.y, rate=scene.rate, y_rate=scene.y_rate)
            is_close = result.found and scenes.worst_miss(scene, result) * scene.rate < 1
            is_right = is_close and len(result.jumps) == len(scene.jumps)
            tally["right" if is_right else "wrong" if result.found else "not found"] += 1
        for seed in seeds[::3]:
            scene = scenes.draw(kind, seed, related=False)
            result = fs.sync(scene.x, scene.y, rate=scene.rate, y_rate=scene.y_rate)
            tally["unrelated and found"] += result.found
    report(f"sync, {kinds} scenes: {tally}, of {len(names) * len(seeds[::3])} unrelated")
    assert tally["right"] >= 0.8 * len(names) * len(seeds)
    assert not tally["unrelated and found"]
