"""What each figure shows, read back from its artists."""

import io
import subprocess
import sys
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal

import fastsim as fs
from fastsim import plot


@pytest.fixture
def ax():
    """Axes that are rendered after the test, since some faults show only then."""
    [axes] = plot.panels(1)
    yield axes
    axes.figure.savefig(io.BytesIO(), dpi=30)


@pytest.fixture
def noise():
    return np.random.default_rng(0).standard_normal(8000)


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def matches_at(starts, length, normalized=False):
    starts = np.array(starts, np.int64)
    return fs.Matches(starts, starts + length, np.arange(len(starts)), "euclidean", normalized)


class Generated:
    """1e8 zeros with one spike, which exist only a slice at a time."""

    shape, dtype = (10**8,), np.dtype(np.int8)

    def __getitem__(self, span):
        block = np.zeros(span.stop - span.start, self.dtype)
        if span.start <= 76_543_210 < span.stop:
            block[76_543_210 - span.start] = 9
        return block


def test_a_short_curve_is_drawn_sample_by_sample_with_its_gaps(ax):
    values = np.array([np.inf, 1, 2, np.nan, 3, -np.inf, np.inf])
    assert plot.profile(values, rate=2, ax=ax) is ax
    [line] = ax.lines
    assert_array_equal(line.get_xdata(), np.arange(7) / 2)
    assert_array_equal(line.get_ydata(), [np.nan, 1, 2, np.nan, 3, np.nan, np.nan])
    assert np.flatnonzero(line.get_markevery()).tolist() == [4]
    assert ax.get_xlim()[0] <= 0 < 3 <= ax.get_xlim()[1]
    assert ax.get_xlabel().endswith("(s)")
    assert values[0] == np.inf


@pytest.mark.parametrize("piece", [3, 1000, 1 << 20])
def test_the_envelope_holds_each_bins_extremes_wherever_the_pieces_end(ax, monkeypatch, piece):
    monkeypatch.setattr(plot.canvas, "PIECE_VALUES", piece)
    values = np.random.default_rng(0).standard_normal(13_995)
    values[100:130], values[500], values[900] = np.nan, np.inf, -np.inf
    bins = np.ma.masked_invalid(np.append(values, [np.nan] * 5)).reshape(2000, 7)
    drawn = plot.profile(values, ax=ax).lines[0].get_ydata()
    assert_array_equal(drawn[0::2], bins.min(axis=1).filled(np.nan))
    assert_array_equal(drawn[1::2], bins.max(axis=1).filled(np.nan))


def test_one_spike_in_1e8_samples_shows_and_needs_little_memory(ax):
    tracemalloc.start()
    try:
        plot.matches(Generated(), matches_at([76_543_200], 20), ax=ax)
        assert tracemalloc.get_traced_memory()[1] < 40e6
    finally:
        tracemalloc.stop()
    times, values = ax.lines[0].get_data()
    assert (len(values), values.max()) == (4000, 9)
    assert abs(times[values.argmax()] - 76_543_210) <= 25_000


@pytest.mark.parametrize("kind", ["mapped", "dask"])
def test_stored_series_draw_as_arrays_do(noise, tmp_path, kind):
    if kind == "mapped":
        np.save(tmp_path / "series.npy", noise)
        stored = np.load(tmp_path / "series.npy", mmap_mode="r")
    else:
        stored = pytest.importorskip("dask.array").from_array(noise, 1100)
    found, drawn = matches_at([1090, 1100, 5000], 40), []
    for series in noise, stored:
        top, bottom = plot.panels(2)
        plot.matches(series, found, ax=top)
        plot.overlay(noise[:40], series, found, ax=bottom)
        drawn.append(np.vstack([line.get_xydata() for line in [*top.lines, *bottom.lines]]))
    assert_array_equal(*drawn)


def test_matches_are_shaded_and_numbered_where_there_is_room(ax, noise):
    plot.matches(noise.reshape(2, -1), matches_at([3000, 3020, 500], 11), rate=10, ax=ax)
    edges = [path.vertices[:, 0] for path in ax.collections[0].get_paths()]
    assert_allclose([(x.min(), x.max()) for x in edges], [(300, 301), (302, 303), (50, 51)])
    numbers = {text.get_text(): text.get_position()[0] for text in ax.texts}
    assert numbers == pytest.approx({"1": 300.5, "3": 50.5})
    assert legend(ax) == ["channel 0", "channel 1"]
    assert (ax.get_title("left"), ax.get_xlabel()) == ("3 matches", "Time (s)")


def test_a_complex_series_shows_both_parts(ax):
    plot.matches([1 + 4j, 2 + 5j], matches_at([], 1), ax=ax)
    assert [line.get_ydata().tolist() for line in ax.lines] == [[1, 2], [4, 5]]
    assert (legend(ax), ax.get_title("left")) == (["real", "imaginary"], "No match")


@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
@pytest.mark.parametrize("normalized", [False, True])
def test_overlay_is_normalised_only_if_the_search_was(ax, normalized, scale):
    series = scale * np.array([0, 10, 30, 7, 7])
    plot.overlay([1, 3], series, matches_at([1, 3], 2, normalized), ax=ax)
    expected = [[-1, 1], [-1, 1], [0, 0]] if normalized else [[1, 3], series[1:3], series[3:]]
    assert_allclose([line.get_ydata() for line in ax.lines], expected)
    assert ax.get_ylabel() == ("Z-score" if normalized else "Value")


def test_overlay_says_which_channel_and_matches_it_shows(ax, noise):
    series = noise.reshape(2, -1)
    plot.overlay(series[:, :9], series, matches_at(range(100, 160), 9), channel=1, ax=ax)
    assert_array_equal(ax.lines[-1].get_ydata(), series[1, 159:168])
    assert legend(ax) == ["Query", "98% of 60 matches", "Half", "Worst"]
    assert ax.get_ylabel() == "Value, channel 1"


def test_a_profiles_matches_lie_on_its_curve(ax, noise):
    arguments = noise[100:130], noise[:900]
    values, found = fs.profile(*arguments), fs.search(*arguments, k=3)
    dots = plot.profile(values, found, rate=4, ax=ax).lines[1]
    assert_allclose(dots.get_data(), [found.start / 4, values[found.start]])
    assert "euclidean" in ax.get_ylabel()


def test_a_profile_of_gaps_alone_is_blank(ax):
    plot.profile(np.full(9000, np.inf), matches_at([], 1), ax=ax)
    assert np.isnan(ax.lines[0].get_ydata()).all()


@pytest.mark.parametrize(("rate", "unit"), [(None, "(samples)"), (500, "(s)")])
def test_delay_marks_the_peak_in_the_results_own_unit(ax, noise, rate, unit):
    result = fs.delay(noise[25:], -noise, max_lag=(-10, 60), rate=rate)
    curve, peak = plot.delay(result, ax=ax).lines
    assert_allclose(curve.get_data(), [np.arange(-10, 61) / (rate or 1), result.curve])
    assert_allclose(peak.get_xydata(), [[25 / (rate or 1), -1]], rtol=0.02)
    assert ax.get_xlabel().endswith(unit)
    assert legend(ax)[0].endswith("inverted")


def test_a_delay_that_was_not_found_says_so(ax, noise):
    plot.delay(fs.delay(np.ones(500), noise[:500], rate=10), ax=ax)
    assert legend(ax) == ["No delay found"]
    plot.delay(replace(fs.delay(noise[3:], noise), found=False), ax=ax)
    assert legend(ax)[0].endswith("is in doubt")


def test_a_delays_repeats_are_ringed_within_the_curve(ax, noise):
    cycle = np.tile(noise[:100], 40)
    result = fs.delay(cycle[7:], cycle, max_lag=(-150, 250), rate=10)
    curve, _, rings = plot.delay(result, ax=ax).lines
    assert_allclose(rings.get_xdata(), [-9.3, 10.7, 20.7], atol=0.01)
    assert_array_equal(rings.get_ydata(), curve.get_ydata()[[57, 257, 357]])
    assert legend(ax)[1] == "Repeats every 10 s"


def test_every_peak_is_marked_on_the_curve(ax, noise):
    heard = noise[90:-10] - 0.6 * noise[:-100]
    result = fs.delay_peaks(noise[100:], heard, k=2, max_lag=200)
    curve, dots = plot.delay(replace(result, score=result.score * [1, 9]), ax=ax).lines
    assert_allclose(dots.get_xdata(), [10, 100], atol=0.1)
    assert_allclose(dots.get_ydata(), curve.get_ydata()[[210, 300]], rtol=0.01)
    assert [text.get_text() for text in ax.texts] == ["1", "2"]
    assert [label.endswith("inverted") for label in legend(ax)] == [False, True]


def test_peaks_with_nothing_found_say_so(ax, noise):
    plot.delay(fs.delay_peaks(np.ones(500), noise[:500]), ax=ax)
    assert legend(ax) == ["No delay found"]


@pytest.mark.parametrize("draw", [plot.pairs, plot.delay])
def test_pairs_are_drawn_by_row(ax, draw):
    lag = np.array([2, 900, -4.0])
    result = fs.Delays(lag, lag / 10, lag, lag < 9, np.full(3, 0.5), np.full(3, np.nan), "cc")
    dots, ticks = draw(result, ax=ax).lines
    assert_allclose(dots.get_data(), [[0, 2], [0.2, -0.4]])
    assert_allclose(ax.collections[0].get_segments()[1], [[2, -0.5], [2, -0.3]])
    assert (list(ticks.get_xdata()), ax.get_ylabel()) == ([1], "Lag of y (s)")
    assert ax.get_ylim()[1] < 1


def test_the_names_of_pairs_stay_text(ax, noise):
    result, names = fs.delay_pairs(noise[:500], np.ones((2, 500))), [r"$\nonsense$", "b"]
    plot.pairs(result, names=names, ax=ax)
    assert [label.get_text() for label in ax.get_xticklabels()] == names
    assert legend(ax) == ["Not found"]
    with pytest.raises(ValueError, match="each of 2 pairs, not 1"):
        plot.pairs(result, names=["a"])


def test_a_track_is_scaled_to_the_windows_that_were_found(ax):
    center, lag = np.array([100, 200, 300, 400]), np.array([0, 1, 900, 3.0])
    track = fs.DelayTrack(center, lag, lag / 10, lag, lag < 9, np.full(4, 0.5), 1e4, "cc")
    dots, drift, ticks = plot.track(track, ax=ax).lines
    assert_allclose(dots.get_data(), [[10, 20, 40], [0, 0.1, 0.3]])
    assert_allclose(drift.get_data(), [[10, 40], [0, 0.3]], atol=1e-12)
    assert_allclose(ticks.get_xdata(), [30])
    assert_allclose(ax.collections[0].get_segments()[0], [[10, -0.1], [10, 0.1]])
    assert ax.get_ylim()[1] < 1
    assert legend(ax)[1:] == ["Drift 10000 ppm", "Not found"]


def test_a_track_with_nothing_found_has_only_ticks(ax, noise):
    plot.track(fs.track_delay(np.ones(8000), noise, window=2000, max_lag=9, rate=5), ax=ax)
    assert legend(ax) == ["Not found"]


def test_labels_stay_text(ax):
    curves = {r"$\nonsense$": [0, 1], "_private": [1, 0]}
    plot.similarity(curves, ax=ax)
    assert legend(ax) == list(curves)
    assert [line.get_ydata().tolist() for line in ax.lines] == list(curves.values())
    plot.matrix([[1]], label=r"$\nonsense$", ax=ax)
    assert ax.images[0].colorbar.ax.get_ylabel() == r"$\nonsense$"


def test_a_small_matrix_is_drawn_and_written_cell_by_cell(ax):
    plot.matrix([[0, 1.5, np.inf], [2, 3, 4]], ax=ax)
    assert ax.images[0].get_array().tolist() == [[0, 1.5, None], [2, 3, 4]]
    written = {text.get_position(): text.get_text() for text in ax.texts}
    assert written == {(0, 0): "0", (1, 0): "1.5", (0, 1): "2", (1, 1): "3", (2, 1): "4"}


def test_a_large_matrix_is_averaged_and_keeps_its_indices(ax, monkeypatch):
    monkeypatch.setattr(plot.comparisons, "PIECE_VALUES", 50_000)
    values = np.random.default_rng(0).random((3000, 1200))
    values[0, 0] = np.nan
    [image] = plot.matrix(values, ax=ax).images
    assert_allclose(image.get_array(), np.nanmean(values.reshape(1000, 3, 600, 2), axis=(1, 3)))
    assert list(image.get_extent()) == [-0.5, 1199.5, 2999.5, -0.5]


def test_a_delay_matrix_hides_what_was_not_found(ax, noise):
    result = fs.delay_matrix([noise[5:], noise, np.ones(8000)], max_lag=20, rate=10)
    [image] = plot.matrix(result, ax=ax).images
    assert_array_equal(image.get_array().mask, ~result.found)
    assert_allclose([image.get_array()[0, 1], *image.get_clim()], [0.5, -0.5, 0.5], atol=1e-3)
    assert image.colorbar.ax.get_ylabel().endswith("(s)")


@pytest.mark.parametrize(("self_join", "motif"), [(True, [[0.5, 1], [2, 1]]), (False, [[0.5, 1]])])
def test_a_matrix_profile_marks_its_motif_and_discord(ax, self_join, motif):
    distance, index = np.array([3, 1, 8, np.inf, 1]), np.array([4, 4, 0, -1, 1])
    result = fs.MatrixProfile(distance, index, 2, self_join, "euclidean", True)
    _, closest, farthest = plot.matrix_profile(result, rate=2, ax=ax).lines
    assert (closest.get_xydata().tolist(), farthest.get_xydata().tolist()) == (motif, [[1, 8]])
    assert "z-normalised" in ax.get_ylabel()


def test_alignment_links_the_samples_that_the_path_pairs(ax):
    x, y = [0, 1, 2], [0, 0, 1, 2]
    above, below = plot.alignment(x, y, fs.dtw_path(x, y), ax=ax).lines
    ends = np.array(ax.collections[0].get_segments())
    assert_array_equal(ends[:, 0], above.get_xydata()[[0, 0, 1, 2]])
    assert_array_equal(ends[:, 1], below.get_xydata())
    assert_allclose(below.get_ydata() + 2.6, y)
    assert legend(ax) == ["x", "y − 2.6"]


def test_only_a_call_without_axes_opens_a_pyplot_figure():
    pyplot.switch_backend("agg")
    top, bottom = plot.panels(2)
    assert top.get_position().y0 > bottom.get_position().y1
    assert not pyplot.get_fignums()
    figure = plot.profile([1, 2]).figure
    assert pyplot.get_fignums() == [figure.number]
    pyplot.close(figure)


def run(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


def test_panels_are_saved_without_pyplot():
    code = (
        "import io, sys; from fastsim import plot; [ax] = plot.panels(1);"
        "plot.matrix([[1]], ax=ax).figure.savefig(io.BytesIO());"
        "print('matplotlib.pyplot' in sys.modules)"
    )
    assert run(code).stdout.strip() == "False"


def test_a_missing_matplotlib_names_the_extra():
    code = "import sys; sys.modules['matplotlib'] = None; import fastsim.plot"
    assert 'pip install ".[plot]"' in run(code).stderr


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: plot.matches([1, 2], matches_at([1], 2)), ValueError, "must fit in series"),
        (lambda: plot.matches([1, 2], [0]), TypeError, "matches must be of type Matches"),
        (lambda: plot.matches(np.ones((99, 2)), matches_at([], 1)), ValueError, "transposed"),
        (lambda: plot.overlay([1], [1], matches_at([0], 1), channel=1), ValueError, "below 1"),
        (lambda: plot.profile([1, 2], rate=0), ValueError, "rate must be above 0"),
        (lambda: plot.profile([1, 2], ax=plot.panels(1)), TypeError, "ax must be of type Axes"),
        (lambda: plot.similarity({"a": np.ones((2, 5))}), ValueError, "one real curve"),
        (lambda: plot.matrix([1, 2, 3]), ValueError, "squareform"),
        (lambda: plot.panels(0), ValueError, "count must be at least 1"),
    ],
)
def test_bad_input_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_overlay_takes_a_query_that_names_one_channel():
    a, b = np.random.default_rng(0).standard_normal((2, 300))
    table = np.rec.fromarrays([a, b], names="a,b")
    query = table[["b"]][100:120]
    ax = fs.plot.overlay(query, table, fs.search(query, table))
    assert all(np.array_equal(line.get_ydata(), b[100:120]) for line in ax.lines)
    assert ax.lines
