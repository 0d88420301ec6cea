"""Frames, xarrays, traces and odd shapes are read as their users mean them, or refused."""

import subprocess
import sys

import dask.array
import h5py
import numpy as np
import obspy
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import fastsim as fs
from fastsim.learn import KNeighborsClassifier

RNG = np.random.default_rng(0)
A, B, C = WALKS = RNG.standard_normal((3, 1000)).cumsum(axis=1)
TIMES = pd.date_range("2024", periods=1000, freq="s")
FRAME = pd.DataFrame({"a": A, "b": B}, TIMES.rename("time"))

FORMS = {
    "pandas index": lambda frame: frame,
    "pandas column": lambda frame: frame.reset_index(),
    "nullable": lambda frame: frame.reset_index().convert_dtypes(),
    "arrow types": lambda frame: frame.reset_index().convert_dtypes(dtype_backend="pyarrow"),
    "polars": lambda frame: pl.from_pandas(frame.reset_index()),
    "arrow": lambda frame: pa.table(frame.reset_index()),
    "records": lambda frame: frame.to_records(),
    "dataset": lambda frame: frame.to_xarray(),
    "time-first xarray": lambda frame: xr.DataArray(frame, dims=["time", "sensor"]),
    "time-last xarray": lambda frame: xr.DataArray(frame, dims=["time", "sensor"]).T,
    "dask xarray": lambda frame: xr.DataArray(frame, dims=["time", "sensor"]).chunk(time=300),
    "stream": lambda frame: obspy.Stream(
        [
            obspy.Trace(values.to_numpy(), {"channel": name, "starttime": str(frame.index[0])})
            for name, values in frame.items()
        ]
    ),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_time_is_no_channel_and_names_are_paired(form):
    series, query = form(FRAME), form(FRAME[["b", "a"]][300:340])
    [match] = fs.search(query, series)
    assert (match.start, match.distance, match.time) == (300, 0, TIMES[300])
    assert fs.search(WALKS[:2, 300:340], series).start == [300]
    assert fs.search(form(FRAME[["b"]][300:340]), series).distance == [0]
    assert fs.distance(query, form(FRAME[300:340])) == 0
    assert fs.correlation(form(FRAME[["b", "a"]]), series) == pytest.approx(1)
    assert fs.pairwise([query, form(FRAME[300:340])], [form(FRAME[300:340])]).max() == 0
    assert fs.matrix_profile(query, 40, series).index == [300]
    assert [each.start for each in fs.watch(query, [series], max_distance=0)] == [300]
    assert fs.delay_matrix(series).seconds is not None


def test_no_library_is_imported_to_read_an_input():
    code = "import fastsim as fs, sys; fs.distance([1], [2]); fs.io; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    assert not {b"pandas", b"polars", b"xarray", b"obspy", b"pyarrow"} & set(modules.split())


def test_a_rising_column_called_time_is_the_time():
    frame = pl.DataFrame({"time": np.arange(1000) / 10, "v": A})
    [match] = fs.search(A[300:340], frame)
    assert (match.start, match.time) == (300, 30)
    assert fs.search([B[300:340], A[300:340]], pd.DataFrame({"time": B, "v": A})).start == [300]


def test_channels_with_other_names_go_by_position_unless_a_shared_one_moved():
    query = FRAME[300:340]
    assert fs.search(query.set_axis(["x", "y"], axis=1), FRAME).distance == [0]
    assert fs.search(query.set_axis(["a", "y"], axis=1), FRAME).distance == [0]
    assert fs.search(query[["b", "a"]].set_axis(["B", "A"], axis=1), FRAME).distance == [0]
    with pytest.raises(ValueError, match="paired by name"):
        fs.search(query.set_axis(["b", "c"], axis=1), FRAME)


def test_columns_that_are_not_samples_are_named():
    with pytest.raises(TypeError, match="Column 'site' of series"):
        fs.search(A[:9], FRAME.assign(site="north"))
    with pytest.raises(ValueError, match="several columns of times: 'time', 'seen'"):
        fs.search(A[:9], FRAME.reset_index().assign(seen=TIMES))


def test_a_frame_that_carries_time_has_its_cases_in_columns():
    assert_array_equal(fs.pairwise(FRAME), fs.pairwise(WALKS[:2]))
    assert_array_equal(fs.pairwise(pd.DataFrame(WALKS)), fs.pairwise(WALKS))
    assert_array_equal(fs.transform(FRAME), fs.transform(WALKS[:2]))
    assert [each.start[0] for each in fs.search_many(FRAME[300:340], np.r_[A, B])] == [300, 1300]


def trace(values, channel, start=0, rate=1.0):
    header = {"channel": channel, "starttime": obspy.UTCDateTime(start), "sampling_rate": rate}
    return obspy.Trace(values, header)


def test_a_streams_traces_are_put_on_one_clock():
    stream = obspy.Stream([trace(A, "Z"), trace(B[100:400], "N", 100), trace(B[500:], "N", 500)])
    expected = WALKS[:2].copy()
    expected[1, :100] = expected[1, 400:500] = np.nan
    query = WALKS[:2, 600:640]
    for form in stream, list(stream), stream.copy().merge().sort(reverse=True):
        assert_array_equal(fs.profile(query, form), fs.profile(query, expected))
    assert fs.search(query, stream).time == [np.datetime64(600, "s")]


@pytest.mark.parametrize("first", [300, 300.5, 301.3])
def test_a_slower_trace_is_resampled(first):
    slow = np.sin(np.arange(1000) ** 1.5 / 100)
    stream = obspy.Stream([trace(slow, "Z"), trace(np.repeat(B, 4), "N", rate=4.0)])
    query = stream.slice(obspy.UTCDateTime(first), obspy.UTCDateTime(first + 60))
    [match] = fs.search(query, stream, "correlation")
    assert (match.start, match.distance) == (
        pytest.approx(4 * first, abs=3),
        pytest.approx(0, abs=1e-3),
    )


def test_a_query_is_resampled_to_the_rate_in_a_header():
    wave = np.sin(np.arange(2000) ** 1.5 / 1000)
    [match] = fs.search(trace(wave[600:800:2], "Z", rate=50.0), trace(wave, "Z", rate=100.0))
    assert (match.start, match.stop) == (600, 800)


class Counting(xr.backends.BackendArray):
    def __init__(self, values):
        self.values, self.shape, self.dtype, self.largest = values, values.shape, values.dtype, 0

    def __getitem__(self, key):
        block = self.values[key.tuple]
        self.largest = max(self.largest, block.size)
        return block


def test_an_xarray_in_a_file_is_read_in_tiles():
    values = RNG.standard_normal((500_000, 2))
    stored = Counting(values)
    lazy = xr.DataArray(xr.Variable(["time", "axis"], xr.core.indexing.LazilyIndexedArray(stored)))
    assert fs.search(values[400_000:400_050].T, lazy).start == [400_000]
    assert 0 < stored.largest < values.size / 3


TIME_FIRST = RNG.standard_normal((100, 6))
PAIR_CALLS = [
    fs.distance,
    fs.dtw_path,
    fs.search,
    fs.profile,
    fs.correlation,
    fs.similb,
    fs.psi,
    lambda x, y: list(fs.watch(x, [y], max_distance=1)),
    lambda x, y: fs.matrix_profile(x, 4),
    lambda x, y: fs.suggest(x),
]


@pytest.mark.parametrize("call", PAIR_CALLS)
def test_a_time_first_series_is_refused_unless_one_insists(call):
    with pytest.raises(ValueError, match=r"fastsim.transposed.*fastsim.time_last"):
        call(TIME_FIRST, TIME_FIRST)
    call(fs.time_last(TIME_FIRST), fs.time_last(TIME_FIRST))


def classify(X):
    labels = np.arange(len(X.data if isinstance(X, fs.Recording) else X)) % 2
    return KNeighborsClassifier(metric="dtw").fit(X, labels).predict(X)


@pytest.mark.parametrize("call", [fs.pairwise, fs.gram, fs.neighbors, fs.transform, classify])
@pytest.mark.parametrize("shape", [(2, 4, 1), (5, 100, 6)])
@pytest.mark.parametrize("form", [np.asarray, list])
def test_a_time_first_collection_is_refused_unless_one_insists(call, shape, form):
    cases = form(RNG.standard_normal(shape))
    with pytest.raises(ValueError, match=r"fastsim.transposed\(X\)"):
        call(cases)
    call(fs.time_last(cases))
    call(fs.transposed(cases))


def test_a_long_series_vouches_for_a_short_query():
    series = RNG.standard_normal((64, 500))
    assert fs.search(series[:, 100:108], series).start == [100]


def test_transposed_turns_collections(tmp_path):
    cases = np.array([[0, 1, 0, 0], [0, 0, 1, 0]], float)[..., None]
    with h5py.File(tmp_path / "cases.h5", "w") as file:
        stored = file.create_dataset("cases", data=cases)
        for form in (
            cases,
            cases.tolist(),
            [cases[0], cases[1, 1:]],
            dask.array.asarray(cases),
            stored,
        ):
            assert not np.asarray(fs.pairwise(fs.transposed(form), metric="dtw")).any()
    named = xr.DataArray(cases, dims=["case", "time", "channel"])
    assert not fs.pairwise(named, metric="dtw").any()


@pytest.mark.parametrize("metric", ["dtw", "covariance", "eros"])
def test_trailing_nan_is_padding(metric):
    cases = [RNG.standard_normal((2, length)) for length in (20, 12, 20, 7, 15, 9)]
    padded = np.array(
        [np.pad(c, [(0, 0), (0, 20 - c.shape[1])], constant_values=np.nan) for c in cases]
    )
    expected = fs.pairwise(cases, metric=metric)
    for form in (
        padded,
        list(padded),
        np.ma.masked_invalid(padded),
        dask.array.from_array(padded, 2),
    ):
        assert_allclose(fs.pairwise(form, metric=metric), expected, atol=1e-7)
        assert_array_equal(fs.neighbors(form, cases, metric).index.ravel(), range(6))
    model = KNeighborsClassifier(metric=metric).fit(padded, list("abcabc"))
    assert "".join(model.predict(padded)) == "abcabc"


def test_only_trailing_nan_is_padding():
    assert fs.pairwise([[1, 2, 3, 4], [1, 2, 3, np.nan]], metric="dtw")[0, 1] == 1
    for case, metric in [
        ([1, np.nan, 3, np.nan], "dtw"),
        ([np.nan] * 4, "dtw"),
        ([1, 2, 3, np.nan], "euclidean"),
    ]:
        with pytest.raises(ValueError, match=r"X\[1\] has a gap"):
            fs.pairwise([[1, 2, 3, 4], case], metric=metric)


def test_integers_that_would_be_rounded_are_refused():
    stamps = TIMES.as_unit("ns").asi8[:20]
    for call in fs.distance, fs.search, fs.delay, lambda *pair: fs.pairwise(pair):
        with pytest.raises(ValueError, match="Subtract a common offset"):
            call(stamps, stamps + 7)
    assert fs.distance(stamps - stamps[0], stamps + 7 - stamps[0]) == pytest.approx(
        31.305, abs=1e-3
    )


@pytest.mark.parametrize("dims", [("case", "axis", "time"), ("case", "time", "axis")])
@pytest.mark.parametrize("metric", ["euclidean", "dtw"])
def test_the_channels_of_xarray_collections_are_paired_by_name(dims, metric):
    values = np.random.default_rng(0).standard_normal((4, 3, 30))
    cases = xr.DataArray(values, {"axis": list("xyz")}, ("case", "axis", "time")).transpose(*dims)
    turned, expected = cases.sel(axis=list("zxy")), fs.pairwise(values, values, metric)
    assert_allclose(fs.pairwise(turned, cases, metric), expected, atol=1e-9)
    assert_allclose(fs.pairwise(turned.chunk(case=2), cases, metric), expected, atol=1e-9)


def test_a_polars_column_of_lists_is_a_collection():
    assert fs.pairwise(pl.Series([[1, 2, 3, 4], [1, 2, 3]]), metric="dtw")[0, 1] == 1
