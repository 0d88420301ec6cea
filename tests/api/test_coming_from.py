"""Checks each row and claim of docs/coming-from.md against the library that it names."""

import math
import multiprocessing

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import correlate
from scipy.spatial.distance import cdist, pdist

import fastsim as fs

RATE = 50
METRICS = ["euclidean", "cityblock", "chebyshev", "minkowski", "cosine", "correlation"]


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def awkward(length, seed=0):
    """Noise on an offset, with a gap and a flat run."""
    series = noise(length, seed=seed) + 100
    series[30], series[60:80] = np.nan, 100
    return series


@pytest.fixture(scope="module")
def stumpy():
    """Calls STUMPY in a process with numba off, since it compiles slowly and caches nothing."""
    module = pytest.importorskip("stumpy")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NUMBA_DISABLE_JIT", "1")
        pool = multiprocessing.get_context("spawn").Pool(1)

    def call(name, *args, **options):
        result = pool.apply_async(getattr(module, name), args, options).get(timeout=300)
        return np.array(result, float)

    with pool:
        yield call


class TestStumpy:
    @pytest.mark.parametrize("query", [noise(13, seed=1), np.ones(13)], ids=["noise", "flat"])
    def test_mass(self, stumpy, query):
        series = awkward(200)
        theirs = stumpy("mass", query, series)
        assert_allclose(fs.profile(query, series, normalize=True), theirs, atol=1e-6)
        plain = stumpy("mass", query, series, normalize=False)
        assert_allclose(fs.profile(query, series), plain, atol=1e-6)

    @pytest.mark.parametrize("length", [21, 22, 24])
    def test_match(self, stumpy, length):
        query, series = noise(length, seed=1), awkward(300)
        theirs = stumpy("match", query, series, max_matches=25, max_distance=np.inf)
        ours = fs.search(query, series, k=25, normalize=True, exclusion=math.ceil(length / 4) + 1)
        assert_array_equal(ours.start, theirs[:, 1])
        assert_allclose(ours.distance, theirs[:, 0], atol=1e-6)
        default = fs.search(query, series, k=25, normalize=True)
        assert np.diff(np.sort(default.start)).min() == math.ceil(length / 2)

    @pytest.mark.parametrize("is_tone", [False, True])
    def test_only_match_has_a_default_cut_off(self, stumpy, is_tone):
        # No distance to a tone lies two deviations below the mean, so the best one is the limit.
        series = np.sin(np.arange(300) / 3) + noise(300) / 50 if is_tone else awkward(300)
        query = noise(16, seed=1)
        distances = np.ma.masked_invalid(fs.profile(query, series, normalize=True))
        limit = max(distances.mean() - 2 * distances.std(), distances.min())
        theirs = stumpy("match", query, series, max_matches=15)
        ours = fs.search(query, series, k=15, normalize=True, exclusion=5)
        assert len(theirs) < len(ours) == 15
        assert (len(theirs) == 1) == is_tone
        assert_array_equal(ours.start[ours.distance <= limit + 1e-8], theirs[:, 1])

    def test_channels(self, stumpy):
        query, series = noise(3, 16, seed=1), noise(3, 120)
        each = np.array([stumpy("mass", *pair) for pair in zip(query, series, strict=True)])
        assert stumpy("match", query, series)[0, 0] == pytest.approx(each.mean(0).min())
        ours = fs.search(query, series, normalize=True)[0]
        assert ours.distance == pytest.approx(np.linalg.norm(each, axis=0).min())

    def test_time_stamps(self, stumpy):
        pd = pytest.importorskip("pandas")
        stamps = pd.date_range("2024-01-01", periods=150, freq="s").delete(range(50, 80))
        series, query = pd.Series(noise(120), stamps), noise(16, seed=1)
        theirs = stumpy("mass", query, series)
        assert_allclose(fs.profile(query, series, normalize=True, clock=False), theirs)
        theirs[50 - 15 : 50] = np.inf
        assert_allclose(fs.profile(query, series, normalize=True), theirs)
        found = fs.search(query, series, k=4)
        assert_array_equal(found.time, stamps[found.start].to_numpy())

    @pytest.mark.parametrize(
        ("name", "other"), [("stump", None), ("stump", awkward(90, seed=1)), ("aamp", None)]
    )
    def test_matrix_profiles(self, stumpy, name, other):
        series = awkward(130)
        theirs = stumpy(name, series, 13, other, ignore_trivial=other is None)
        ours = fs.matrix_profile(series, 13, other, normalize=name == "stump")
        assert_allclose(ours.distance, theirs[:, 0], atol=1e-4)
        # Flat windows tie, and either library may name any of them.
        is_tied = np.isin(ours.index, range(60, 68)) | np.isin(range(118), range(60, 68))
        assert_array_equal(ours.index[~is_tied], theirs[~is_tied, 1])

    @pytest.mark.parametrize(
        "run",
        [np.zeros(40), np.arange(40.0), np.tile(noise(6, seed=1), 4)[:22]],
        ids=["constant", "straight", "overlapping"],
    )
    def test_motifs_pass_over_the_lowest_pair(self, stumpy, run):
        series = noise(140)
        series[50 : 50 + len(run)] = run
        series[110:126] = series[10:26] + noise(16, seed=2) / 20
        theirs, ours = stumpy("stump", series, 16), fs.matrix_profile(series, 16)
        for lowest in theirs[:, 0].argmin(), ours.distance.argmin():
            assert 50 <= lowest <= 50 + len(run) - 16
        motif = ours.motifs(1)
        assert {motif.start[0], motif.neighbor[0]} == {10, 110}


def scipy_lag(x, y):
    return correlate(y - y.mean(), x - x.mean()).argmax() - (len(x) - 1)


class TestScipy:
    @pytest.mark.parametrize("lag", [-70, 0, 33])
    @pytest.mark.parametrize("length", [201, 400, 750])
    def test_correlate(self, lag, length):
        source = noise(1000)
        x, y = source[100:500] + 50, source[100 - lag :][:length] + noise(length, seed=1) / 2 - 9
        ours = fs.delay(x, y, method="cc", polarity="positive").lag
        assert round(ours) == scipy_lag(x, y) == lag
        assert ours != lag
        y[120:150] = np.nan
        assert round(fs.delay(x, y, method="cc", polarity="positive").lag) == lag

    @pytest.mark.parametrize("kind", ["walk", "tone"])
    def test_the_curve_peaks_where_scipy_does(self, kind):
        differences = []
        for seed in range(20):
            source = (
                noise(500, seed=seed).cumsum() if kind == "walk" else np.sin(np.arange(500) / 5)
            )
            x, y = source[100:], source[60:460] + source.std() / 3 * noise(400, seed=seed + 20)
            ours = fs.delay(x, y, method="cc", polarity="positive")
            assert ours.lags[ours.curve.argmax()] == scipy_lag(x, y)
            differences.append(abs(ours.lag - scipy_lag(x, y)))
        assert max(differences) > 0.5

    def test_the_default_delay_stands_up_to_hum_and_drift(self):
        source, time = noise(4100), np.arange(4000)
        shared = 10 * np.sin(time / 5) + time / 100
        x, y = source[100:] + shared, source[53:-47] + shared
        assert scipy_lag(x, y) == 0
        assert round(fs.delay(x, y).lag) == 47

    @pytest.mark.parametrize("metric", METRICS)
    def test_cdist_and_pdist(self, metric):
        X, Y = noise(5, 7) + 30, noise(9, 7, seed=1)
        options = {"p": 3} if metric == "minkowski" else {}
        assert_allclose(fs.pairwise(X, Y, metric, **options), cdist(X, Y, metric, **options))
        assert_allclose(fs.pairwise(X, metric=metric, condensed=True), pdist(X, metric))

    def test_mahalanobis(self):
        X, Y, metric = noise(6, 3) + 2, noise(9, 3, seed=1), "mahalanobis"
        inverse = np.linalg.inv(np.cov(Y.T))
        assert_allclose(fs.pairwise(X, Y, metric), cdist(X, Y, metric, VI=inverse))
        both = np.cov(np.vstack([X, Y]).T)
        assert_allclose(fs.pairwise(X, Y, metric, cov=both), cdist(X, Y, metric))
        assert_allclose(fs.pairwise(X, metric=metric, condensed=True), pdist(X, metric))

    @pytest.mark.parametrize(("metric", "level"), [("correlation", 4.0), ("cosine", 0.0)])
    def test_flat_rows(self, metric, level):
        flat, others = np.full((1, 8), level), noise(3, 8)
        assert np.isnan(cdist(flat, others, metric)).all()
        assert_allclose(fs.pairwise(flat, others, metric), 1)


@pytest.fixture(scope="module")
def obspy():
    return pytest.importorskip("obspy")


@pytest.fixture(scope="module")
def xcorr():
    return pytest.importorskip("obspy.signal.cross_correlation")


@pytest.fixture
def trace(obspy):
    def make(data, start=0, channel="Z"):
        time = obspy.UTCDateTime(2024, 1, 1) + start / RATE
        return obspy.Trace(data, {"sampling_rate": RATE, "starttime": time, "channel": channel})

    return make


@pytest.fixture
def quakes(obspy, trace):
    """Three channels that start apart and hold three events, and a template in another order."""
    event, data = noise(3, 60, seed=1), noise(3, 1500) / 2 + 100
    for start, gain in (200, 1), (700, 3), (1200, 2):
        data[:, start : start + 60] += gain * event
    stream = [trace(data[row, 9 * row :], 9 * row, name) for row, name in enumerate("ZNE")]
    template = [trace(event[row], -5000, name) for row, name in enumerate("ZNE")]
    return obspy.Stream(stream), obspy.Stream(template[::-1])


@pytest.fixture
def detections(xcorr):
    """Each library's detections as {time in ns: similarity}: ObsPy's, then ours."""

    def detect(stream, template, height, distance):
        theirs, _ = xcorr.correlation_detector(stream, template, height, distance)
        limits = {"max_distance": 1 - height, "exclusion": round(distance * RATE)}
        ours = fs.search(template, stream, "correlation", **limits)
        times = ours.time.astype("datetime64[ns]").astype(np.int64).tolist()
        return (
            {each["time"].ns: each["similarity"] for each in theirs},
            dict(zip(times, 1 - ours.distance, strict=True)),
        )

    return detect


class TestObspy:
    @pytest.mark.parametrize("dtype", [np.int32, np.float64])
    def test_correlate_template(self, xcorr, trace, dtype):
        data = trace((100 * noise(500) + 300).astype(dtype), 77)
        template = trace((100 * noise(41, seed=1)).astype(dtype))
        ours = 1 - fs.profile(template, data, "correlation")
        assert_allclose(ours, xcorr.correlate_template(data, template), atol=1e-9)

    def test_correlation_detector(self, quakes, detections):
        theirs, ours = detections(*quakes, 0.6, 1.5)
        assert len(theirs) == 3
        assert ours == pytest.approx(theirs)
        assert list(theirs) == sorted(theirs) != list(ours)
        assert list(ours) == sorted(ours, key=ours.get, reverse=True)

    @pytest.mark.parametrize(("apart", "count"), [(75, 2), (74, 1)])
    def test_distance_is_exclusion(self, obspy, trace, detections, apart, count):
        event, data = noise(60, seed=1), noise(400) / 4
        data[100:160] += event
        data[100 + apart : 160 + apart] += event
        streams = (obspy.Stream([trace(each)]) for each in (data, event))
        theirs, ours = detections(*streams, 0.8, 1.5)
        assert len(theirs) == count
        assert ours == pytest.approx(theirs)

    def test_a_wide_peak(self, obspy, trace, detections):
        data = noise(600) / 100
        data[250:350] += np.hanning(100)
        streams = [obspy.Stream([trace(each)]) for each in (data, np.hanning(100))]
        theirs, ours = detections(*streams, 0.8, 0.1)
        assert len(theirs) == 1
        assert set(theirs) < set(ours)
        theirs, ours = detections(*streams, 0.8, 1)
        assert ours == pytest.approx(theirs)

    def test_masked_samples(self, obspy, xcorr, trace):
        data, template = np.int32(100 * noise(400)), trace(noise(40, seed=1))
        pieces = obspy.Stream([trace(data[230:], 230), trace(data[:200])])
        [merged] = pieces.copy().merge()
        expected = xcorr.correlate_template(data, template)
        expected[200 - 39 : 230] = -np.inf
        for gappy in pieces, merged:
            assert_allclose(1 - fs.profile(template, gappy, "correlation"), expected, atol=1e-6)
        assert not np.ma.is_masked(np.stack([merged.data, merged.data]))
        merged.data = np.ma.array(data, mask=merged.data.mask)
        assert_array_equal(*(xcorr.correlate_template(each, template) for each in (merged, data)))

    def test_an_unmerged_stream(self, quakes, detections):
        stream, template = quakes
        whole, _ = detections(stream, template, 0.6, 1.5)
        start = stream[0].stats.starttime
        stream.cutout(start + 710 / RATE, start + 730 / RATE)
        with pytest.warns(UserWarning, match="gaps"):
            theirs, ours = detections(stream, template, 0.6, 1.5)
        del whole[(start + 700 / RATE).ns]
        assert not theirs
        assert ours == pytest.approx(whole)

    def test_a_flat_channel(self, quakes, detections):
        for each in quakes:
            each.select(channel="N")[0].data[:] = 0
        theirs, ours = detections(*quakes, 0.5, 1.5)
        assert len(theirs) == 3
        assert {time: 2 / 3 * score for time, score in ours.items()} == pytest.approx(theirs)

    def test_template_traces_with_different_starts(self, obspy, xcorr, quakes):
        stream, start = quakes[0], quakes[0][0].stats.starttime + 700 / RATE
        cuts = [each.slice(start + at / 5, start + at / 5 + 1) for at, each in enumerate(stream)]
        [found], _ = xcorr.correlation_detector(stream, obspy.Stream(cuts), 0.999, 1.5)
        assert found["time"] == start
        with pytest.raises(ValueError, match="query"):
            fs.search(obspy.Stream(cuts), stream, "correlation")
        assert fs.search(stream.slice(start, start + 1.4), stream, "correlation")[0].start == 700

    @pytest.mark.parametrize("gain", [2, -2])
    @pytest.mark.parametrize(("a_length", "b_length"), [(400, 400), (400, 301), (300, 400)])
    def test_xcorr_max(self, xcorr, trace, gain, a_length, b_length):
        source, lag, overlap = noise(600), 60, min(a_length - 60, b_length)
        a, b = trace(gain * source[:a_length] + 50, 25), trace(source[lag:][:b_length] - 9)
        their_lag, their_score = xcorr.xcorr_max(xcorr.correlate(a, b, 150))
        ours = fs.delay(b, a, method="cc", max_lag=150, clock=False)
        assert round(ours.lag) == their_lag + (a_length - b_length) / 2 == lag
        assert round(fs.delay(b, a, method="cc", max_lag=150).lag) == lag + 25

        assert ours.score == pytest.approx(np.sign(gain), abs=0.01)
        norm, (a, b) = np.linalg.norm, (each.data - each.data.mean() for each in (a, b))
        share = norm(a[lag:][:overlap]) * norm(b[:overlap]) / (norm(a) * norm(b))
        assert share < 0.95
        assert their_score == pytest.approx(ours.score * share, abs=1e-3)

    def test_an_inverted_peak_of_a_tone(self, xcorr, trace):
        tone = np.sin(2 * np.pi * np.arange(420) / 40)
        a, b = trace(tone[:400] + noise(400) / 10), trace(tone[17:417] + noise(400, seed=1) / 10)
        their_lag, their_score = xcorr.xcorr_max(xcorr.correlate(a, b, 100))
        ours = fs.delay(b, a, method="cc", max_lag=100, clock=False)
        assert (their_lag, round(ours.lag)) == (-3, 17)
        assert their_score < 0 < ours.score
