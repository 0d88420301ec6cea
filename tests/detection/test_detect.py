import os
import tracemalloc

import numpy as np
import pytest
from naive_detection import as_traces, check, scores
from numpy.testing import assert_allclose, assert_array_equal

import fastsim as fs
from fastsim.data.series import Series
from fastsim.detection import passes, templates
from fastsim.detection.scores import Bank, Scores
from fastsim.detection.spectra import Filter
from fastsim.runtime import scratch

CASES = int(os.environ.get("FASTSIM_CASES", 30))


def troubled(rng, channels, length):
    """Noise, walks and tones, with the faults of real channels."""
    series = rng.standard_normal((channels, length))
    for row in series:
        kind, (at, other) = rng.integers(10), rng.integers(length, size=2)
        if kind == 0:
            row[:] = row.cumsum()
        elif kind == 1:
            row += 1e9
        elif kind == 2:
            row[[at, other]] = rng.choice([1e4, 1e9, 1e30, -1e300])
        elif kind == 3:
            row[at : at + length // 3] = rng.choice([np.nan, np.inf, 7.0])
        elif kind == 4:
            row[rng.integers(length, size=length // 100)] = np.nan
        elif kind == 5:
            row *= rng.choice([1e-200, 1e-30, 1e200])
        elif kind == 6:
            row[:] = np.sin(np.arange(length) * rng.uniform(0.05, 1)) + 1e-3 * row
        elif kind == 7:
            row[at:] *= 1e6
        elif kind == 8 and channels > 1:
            row[:] = rng.choice([0, np.nan])
    return series


def random_job(rng):
    channels, count = rng.integers(1, 5, size=2)
    series = troubled(rng, channels, rng.integers(300, 2500))
    lengths = rng.choice(rng.integers(5, 90, size=2), count)
    offsets = rng.integers(rng.choice([1, 20, 200]), size=(count, channels))
    weights = rng.choice([0, 0.3, 1, 5], (count, channels))
    bank = [rng.standard_normal((channels, length)).cumsum(axis=1) for length in lengths]
    for template, row in zip(bank, weights, strict=True):
        template[rng.random(channels) < 0.15] = rng.choice([np.nan, 3])
        template[0], row[0] = rng.standard_normal(template.shape[1]), 1
    return bank, series, offsets, weights


def assert_same(found, expected):
    for name in "template", "start", "score", "channels", "thresholds":
        assert_array_equal(getattr(found, name), getattr(expected, name))


@pytest.mark.parametrize("seed", range(CASES))
def test_against_the_definition(seed, force):
    rng = np.random.default_rng(seed)
    force(tile_length=rng.choice([64, 4096, None]))
    bank, series, offsets, weights = random_job(rng)
    options = {"exclusion": rng.choice([None, None, 1, 7, 300, 10**6])}
    if seed % 2:
        options["mad"] = rng.choice([0, 1, 3, 8])
    else:
        options["threshold"] = rng.choice([-1, 0.05, 0.3])
    found = fs.detect(bank, series, offsets=offsets, weights=weights, **options)
    check(found, list(map(as_traces, bank, offsets, weights)), series, **options)


@pytest.mark.parametrize("seed", range(CASES // 2))
def test_the_error_bound(seed, force):
    """It holds, and with the room that the histogram counts on."""
    rng = np.random.default_rng(seed)
    force(tile_length=4096 if seed % 2 else None)
    bank, series, offsets, weights = random_job(rng)
    source = Series(series, "series")
    each = Filter(
        templates.fitted(templates.listed(bank, source), source, offsets, weights, True)[0]
    )
    with scratch.Scratch.borrow() as work:
        rough, error = Scores(Bank([each]), source, 0, source.length, 2e-3, work).rough(each)
        exact, live = scores(as_traces(bank[0], offsets[0], weights[0]), series)
        assert_array_equal(np.isnan(rough), live == 0)
        assert error < 2.1e-3
        assert_allclose(rough[live > 0], exact[live > 0], rtol=0, atol=error / 100 + 1e-14)


@pytest.fixture(scope="module")
def network():
    rng = np.random.default_rng(0)
    series, bank = rng.standard_normal((3, 9000)), rng.standard_normal((2, 3, 60))
    offsets = np.array([[0, 40, 250], [30, 0, 5]])
    for template, start in (0, 500), (1, 500), (1, 4000), (0, 8690):
        for channel in range(3):
            series[channel, start + offsets[template, channel] :][:60] += (
                2 * bank[template, channel]
            )
    series[1, 3900:4100] = np.nan
    return bank, series, offsets


def test_planted_events(network, path):
    bank, series, offsets = network
    found = fs.detect(bank, series, offsets=offsets)
    frame = found.to_frame()
    assert list(frame) == ["template", "start", "score", "threshold", "channels"]
    rows = frame[["template", "start", "channels"]].to_numpy().tolist()
    assert rows == [[0, 500, 3], [1, 500, 3], [1, 4000, 2], [0, 8690, 3]]
    check(found, list(map(as_traces, bank, offsets)), series)


@pytest.mark.parametrize("store", ["workers", "map", "masked", "hdf5", "zarr", "dask", "chunks"])
def test_the_answer_does_not_depend_on_the_storage(network, store, tmp_path, force):
    force(tile_length=2048)
    bank, series, offsets = network
    expected = fs.detect(bank, series, offsets=offsets, mad=2, workers=1)
    if store == "map":
        np.save(tmp_path / "x.npy", series)
        series = np.load(tmp_path / "x.npy", mmap_mode="r")
    elif store == "masked":
        series = np.ma.array(np.nan_to_num(series), mask=np.isnan(series))
    elif store == "hdf5":
        file = pytest.importorskip("h5py").File(tmp_path / "x.h5", "w")
        series = file.create_dataset("x", data=series, chunks=(1, 700))
    elif store == "zarr":
        series = pytest.importorskip("zarr").array(series, chunks=(2, 3000))
    elif store != "workers":
        chunks = (3, 4000) if store == "dask" else (2, 333)
        series = pytest.importorskip("dask.array").from_array(series, chunks)
    assert_same(fs.detect(bank, series, offsets=offsets, mad=2, workers=3), expected)


def test_a_sample_that_misleads():
    """The stretches that suggest the threshold are a tone, and the rest is noise."""
    rng = np.random.default_rng(0)
    series, template = rng.standard_normal(90_000), np.sin(np.arange(16.0))
    source = Series(series, "series")
    [fitted] = templates.fitted([Series(template, "")], source, None, None, True).values()
    sampled = passes._sample(Bank([Filter(fitted)]), Series(np.arange(90_000), "")).data[0]
    series[sampled.astype(int)] += 30 * np.sin(sampled)
    found = fs.detect(template, series, mad=2)
    assert len(found) > 100
    check(found, [as_traces(template)], series, mad=2)


def test_scores_that_hardly_vary():
    rng = np.random.default_rng(0)
    series, template = np.arange(3000) + 1e-3 * rng.standard_normal(3000), np.arange(40.0) ** 2
    check(fs.detect(template, series, mad=3), [as_traces(template)], series, mad=3)


def test_scores_that_are_all_equal(path):
    assert fs.detect([1, 2, 4, 8], np.arange(11)).start.tolist() == [0, 2, 4, 6]
    assert fs.detect([1, 2, 4], [5, 1, 2]).start.tolist() == [0]


def test_a_copy_scores_1(network):
    _, series, _ = network
    found = fs.detect(series[:, 100:177], series, weights=[0.1, 0.7, 0.2], threshold=1)
    assert (found.start.tolist(), found.score.tolist()) == ([100], [1])


def test_a_series_with_no_live_channel():
    for series in np.zeros(50), np.full(50, np.nan):
        found = fs.detect([1, 3, 2], series)
        assert (len(found), np.isnan(found.thresholds).tolist()) == (0, [True])
        assert not len(fs.detect([1, 3, 2], series, threshold=-1))


def test_memory_does_not_grow():
    def peak(length):
        series = np.random.default_rng(0).standard_normal((4, length), np.float32)
        scratch.release()
        tracemalloc.start()
        fs.detect([series[:, :100], series[:, 200:300]], series, workers=1)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(100_000) * 1.2 > peak(1_000_000)


def test_beats(data):
    ecg = np.load(data / "search" / "mitdb_100" / "signal.npy")[:8000].T
    found = fs.detect([ecg[:, 298:478]], ecg, threshold=0.8)
    assert len(found) == 27
    check(found, [as_traces(ecg[:, 298:478])], ecg, threshold=0.8)


X = np.sin(np.arange(400.0) ** 2).reshape(2, 200)


@pytest.mark.parametrize(
    ("bank", "options", "message"),
    [
        ([], {}, "templates is empty"),
        ([X[:1, :9]], {}, r"templates\[0\] has 1 channel\(s\) but series has 2"),
        ([X[:, :9].T], {}, "transposed"),
        ([X[:, :9], np.ones((2, 9))], {}, r"templates\[1\] has no channel to match"),
        ([np.where(X > 0.9, np.nan, X)], {}, r"templates\[0\] has a gap"),
        ([X[:, :9]], {"offsets": [[0, 192]]}, "201 samples, with its offsets"),
        ([X[:, :9]], {"offsets": [[0, -1]]}, "offsets must be finite and at least 0"),
        ([X[:, :9]], {"offsets": [[0, 0.5]]}, "whole samples"),
        ([X[:, :9]], {"offsets": [[0, 1], [0, 1]]}, "a row for each of the 1 templates"),
        ([X[:, :9]], {"weights": [[1, 1, 1]]}, "weights must have shape"),
        ([X[:, :9]], {"weights": [[0, 0]]}, "no channel to match"),
        ([X[:, :9]], {"threshold": 8}, "pass mad"),
    ],
)
def test_errors(bank, options, message):
    with pytest.raises(ValueError, match=message):
        fs.detect(bank, X, **options)


@pytest.mark.parametrize("copies", [1, 4])
def test_the_plot(network, copies):
    pytest.importorskip("matplotlib")
    bank, series, offsets = network
    found = fs.detect([*bank] * copies, series, offsets=[*offsets] * copies)
    ax = fs.plot.detections(found, rate=100, ax=fs.plot.panels(1)[0])
    assert ax.get_title("left") == f"{4 * copies} detections"
    if copies == 1:
        assert_allclose(ax.lines[0].get_xdata(), [5, 86.9])
        assert ax.lines[1].get_ydata()[0] == found.thresholds[0]
    else:
        assert_array_equal(ax.collections[0].get_array(), np.sort(found.score))
