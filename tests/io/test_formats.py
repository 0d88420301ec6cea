"""Arrays, tables and collections, written by each format's own library, load as they were saved."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.io
import xarray as xr
import zarr
from numpy.testing import assert_allclose, assert_array_equal

import fastsim as fs
from fastsim.io import load_collection
from fastsim.io.columns import UnknownColumn

NAN = np.nan
A, B, C = SIGNALS = np.random.default_rng(0).standard_normal((3, 400))
DATES = np.datetime64("2024-03-01", "ns") + np.arange(400) * np.timedelta64(500, "ms")


def write_hdf5(path, sets):
    with h5py.File(path, "w") as file:
        for name, values in sets.items():
            file.create_dataset(name, data=values, compression="gzip" if np.ndim(values) else None)


def write_zarr(path, sets):
    group = zarr.open_group(path, mode="w")
    for name, values in sets.items():
        group.create_array(name, data=np.asarray(values))


def write_mat73(path, sets):
    """As MATLAB does: after 512 bytes of header, with at least two axes, in reverse order."""
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, values in sets.items():
            file[name] = np.atleast_2d(values).T
            file[name].attrs["MATLAB_class"] = np.bytes_("double")
        file["remark"] = np.frombuffer("pump three".encode("utf-16-le"), "u2")[:, None]
        file["remark"].attrs["MATLAB_class"] = np.bytes_("char")
    with open(path, "r+b") as file:
        file.write(b"MATLAB 7.0 MAT-file".ljust(124) + b"\0\2IM")


def write_npz(path, sets):
    with open(path, "wb") as file:
        np.savez(file, **sets)


CONTAINERS = {
    "a.NPZ": write_npz,
    "v5.mat": scipy.io.savemat,
    "v73.mat": write_mat73,
    "a [1].h5": write_hdf5,
    "a.zarr": write_zarr,
}


@pytest.fixture(params=CONTAINERS)
def container(request, tmp_path):
    def write(**sets):
        CONTAINERS[request.param](path := tmp_path / request.param, sets)
        return path

    return write


def test_a_lone_data_set_needs_no_option(container):
    recording = fs.load(container(level=A, Fs=250.0, gain=3.0), skip=2, header=True)
    assert_array_equal(recording.data, A)
    assert (recording.rate, recording.channels) == (250, ("level",))


def test_data_sets_of_one_length_are_channels_but_for_the_time(container):
    path = container(a=A, b=B, time=np.arange(400) / 50)
    recording = fs.load(path)
    assert_array_equal(recording.data, [A, B])
    assert (recording.rate, recording.channels, recording.time[50]) == (50, ("a", "b"), 1)
    assert_array_equal(fs.load(path, column=["B", 0]).data, [B, A])
    untimed = fs.load(path, time=False)
    assert (untimed.channels, untimed.time, untimed.rate) == (("a", "b", "time"), None, None)


def test_time_names_a_data_set(container):
    path = container(a=A, tick=np.arange(400.0), short=np.arange(9.0))
    recording = fs.load(path, column="a", time="tick")
    assert_array_equal(recording.time, np.arange(400))
    with pytest.raises(ValueError, match="does not fit"):
        fs.load(path, column="a", time="short")
    with pytest.raises(ValueError, match="time names nothing"):
        fs.load(path, column="a", time="clock")


def test_data_sets_of_several_lengths_are_listed(container):
    path = container(long=SIGNALS.T, short=B[:90])
    with pytest.raises(ValueError, match=r"'long' \(400, 3\), 'short' \(90,\).*column"):
        fs.load(path)
    assert_array_equal(fs.load(path, column="short").data, B[:90])
    assert_array_equal(fs.load(path, column="long").data, SIGNALS)
    assert_array_equal(fs.load(path, column="long/1").data, B)
    assert_array_equal(fs.load(path, column=["long/2", "/long/0"]).data, [C, A])
    with pytest.raises(UnknownColumn, match=r"'speed'.*'long'") as error:
        fs.load(path, column="speed")
    assert error.value.choices == 2


def test_a_time_says_which_axis_is_time(container):
    wide = np.random.default_rng(1).random((400, 30))
    assert_array_equal(fs.load(container(v=wide, t=np.arange(400.0))).data, wide.T)
    assert_array_equal(fs.load(container(v=wide)).data, wide)


@pytest.mark.parametrize("is_tall", [False, True])
def test_slices_are_those_of_the_whole_in_any_thread_or_process(container, is_tall):
    path = container(v=SIGNALS.T if is_tall else SIGNALS)
    for column, whole in (None, SIGNALS), (1, B), ([2, 0], SIGNALS[[2, 0]]):
        data = pickle.loads(pickle.dumps(fs.load(path, column=column).data))
        indices = [..., -1, (..., 7), (..., slice(5, 5)), (..., slice(300, 2, -7)), slice(1, 3)]
        with ThreadPoolExecutor(3) as threads:
            for index, block in zip(indices, threads.map(data.__getitem__, indices), strict=True):
                assert_array_equal(block, whole[index], strict=True)
        assert fs.search(whole[..., 70:100], data).start.tolist() == [70]


def test_missing_marks_gaps(container):
    values = np.array([1, -999.9, 3, 77], np.float32)
    path = container(v=values)
    assert_array_equal(fs.load(path, missing=["-999.9", 77, "NA"]).data, [1, NAN, 3, NAN])


def test_a_collection_and_its_labels(container):
    cases = np.random.default_rng(1).random((40, 5))
    path = container(X=cases, y=np.arange(40.0) % 2)
    loaded = load_collection(path)
    assert_array_equal(loaded.data, cases)
    assert loaded.labels.tolist() == [0, 1] * 20
    assert_allclose(fs.pairwise(loaded.data)[0, 1], np.linalg.norm(cases[0] - cases[1]))
    assert_array_equal(load_collection(path, by="columns").data, cases.T)
    assert load_collection(path, labels=False).labels is None
    cube = cases.reshape(4, 2, 25)
    assert_array_equal(load_collection(container(X=cube)).data, cube)


def test_short_cases_are_padded(container):
    loaded = load_collection(container(a=[1.0, 2, 3], b=[4.0, 5]))
    assert_array_equal(loaded.data, [[1, 2, 3], [4, 5, NAN]])
    assert loaded.channels == ("a", "b")


def test_a_time_column_in_an_array(tmp_path):
    np.save(path := tmp_path / "a.npy", np.column_stack([np.arange(400) / 4, A]))
    recording = fs.load(path, time=0)
    assert_array_equal(recording.data, A)
    assert recording.time[4] == 1
    assert fs.load(path, time="Zeit").data.shape == (2, 400)


def test_gaps_in_a_mapped_file_are_marked_as_it_is_read(tmp_path):
    np.save(path := tmp_path / "a.npy", np.array([1, -999, 3], np.int16))
    data = fs.load(path, missing=-999).data
    assert not isinstance(data, np.ndarray)
    assert_array_equal(pickle.loads(pickle.dumps(data)), [1, NAN, 3])


def test_hdf5_is_not_read_until_it_is_sliced(tmp_path):
    with h5py.File(path := tmp_path / "no suffix", "w") as file:
        huge = file.create_dataset("run/strain", (10**12, 2), "f4", chunks=(1000, 2))
        huge[-3:, 1] = 1, -9, 3
        file.attrs["sampling_rate"] = 4096
        file["run/up"], file["run/lost"] = file["/"], h5py.SoftLink("/nowhere")
    recording = fs.load(path, column="strain/1", missing=-9)
    assert_array_equal(recording.data[-3:], [1, NAN, 3])
    assert recording.rate == 4096


def test_groups_with_their_own_rates_and_times(tmp_path):
    sets = {"p/x": A, "p/time": np.arange(400.0), "q/x": B, "q/time": np.arange(400) / 2}
    write_hdf5(path := tmp_path / "a.h5", sets)
    assert [fs.load(path, column=name).rate for name in ("p/x", "q/x")] == [1, 2]
    with pytest.raises(ValueError, match="differ in time"):
        fs.load(path)
    with pytest.raises(ValueError, match="may be any of"):
        fs.load(path, column="x")
    write_hdf5(path, {"p/x": A, "p/fs": 10, "q/x": B, "q/fs": 20})
    with pytest.raises(ValueError, match=r"10 Hz.*20 Hz"):
        fs.load(path)


@pytest.mark.parametrize("name", ["a.h5", "a.npz", "a.npy"])
def test_the_fields_of_a_table_are_data_sets(tmp_path, name):
    table, path = np.rec.fromarrays([np.arange(400) / 8, A, B], names="t,a,b"), tmp_path / name
    writers = {"a.h5": write_hdf5, "a.npz": write_npz, "a.npy": lambda p, _: np.save(p, table)}
    writers[name](path, {"log": table})
    recording = fs.load(path, column="b")
    assert_array_equal(recording.data, B)
    assert recording.rate == 8


def test_matlab_structs_and_cells(tmp_path):
    trials = np.array([A[:5], B[:3]], object)
    scipy.io.savemat(
        path := tmp_path / "a.mat", {"EEG": {"data": SIGNALS, "srate": 128, "by": "x"}}
    )
    recording = fs.load(path)
    assert_array_equal(recording.data, SIGNALS)
    assert recording.rate == 128
    scipy.io.savemat(path, {"trials": trials})
    assert_array_equal(load_collection(path).data, [A[:5], [*B[:3], NAN, NAN]])


def test_cells_and_complex_numbers_of_matlab_73(tmp_path):
    write_mat73(path := tmp_path / "a.mat", {"#refs#/a": A[:3], "#refs#/b": B[:2]})
    with h5py.File(path, "r+") as file:
        references = [[file["#refs#/a"].ref], [file["#refs#/b"].ref]]
        file.create_dataset("trials", data=references, dtype=h5py.ref_dtype)
        file["trials"].attrs["MATLAB_class"] = np.bytes_("cell")
        file["iq"] = np.rec.fromarrays([[A], [B]], names="real,imag")
        file["iq"].attrs["MATLAB_class"] = np.bytes_("double")
    assert_array_equal(fs.load(path, column="trials/1").data, B[:2])
    assert_array_equal(fs.load(path, column="iq").data, A + 1j * B)


class Trap:
    def __reduce__(self):
        return pytest.fail, ("The file was unpickled.",)


def test_nothing_is_unpickled(tmp_path):
    np.savez(path := tmp_path / "a.npz", v=A, settings=np.array([Trap(), Trap()]))
    assert_array_equal(fs.load(path).data, A)
    np.save(tmp_path / "a.npy", np.array([Trap()]))
    for name in "a.mseed", "a.sac", "a.pkl", "a.mat":
        (tmp_path / name).write_bytes(pickle.dumps(["obspy.core.stream", Trap()]))
    for name in "a.npy", "a.mseed", "a.sac", "a.pkl", "a.mat":
        with pytest.raises(ValueError, match=name):
            fs.load(tmp_path / name)


XARRAY = {
    "netcdf4": lambda data, path, **more: data.to_netcdf(path, engine="h5netcdf", **more),
    "netcdf3": lambda data, path, **more: data.to_netcdf(path, engine="scipy", **more),
    "zarr2": lambda data, path, **more: data.to_zarr(path, zarr_format=2, **more),
    "zarr3": lambda data, path, **more: data.to_zarr(path, consolidated=False, **more),
}


@pytest.mark.filterwarnings("ignore:.*Zarr V3 specification")
@pytest.mark.parametrize("kind", XARRAY)
def test_what_xarray_writes(tmp_path, kind):
    heat = np.round(np.random.default_rng(0).uniform(280, 300, (400, 20)), 2)
    heat[5, 1] = NAN
    sites = [f"site {number}" for number in range(20)]
    data = xr.Dataset(
        {"heat": (("when", "site"), heat), "rain": ("when", np.where(A > 2, NAN, A))},
        {"when": DATES, "site": sites, "height": ("site", np.arange(20.0))},
    )
    packing = {"dtype": "int16", "scale_factor": 0.01, "add_offset": 290, "_FillValue": -32768}
    encoding = {"heat": packing, "rain": {"_FillValue": -9999.0}}
    XARRAY[kind](data, path := tmp_path / "weather.nc", encoding=encoding)
    recording = fs.load(path, column="heat")
    assert_allclose(recording.data, heat.T)
    assert_array_equal(recording.time, DATES)
    assert (recording.rate, recording.channels) == (2, tuple(sites))
    assert_allclose(fs.load(path, column="heat/site 3").data, heat[:, 3])
    assert_array_equal(fs.load(path, column="rain").data, data.rain)
    assert len(fs.load(path).channels) == 21
    assert_allclose(load_collection(path, column="heat").data, heat.T)


@pytest.mark.parametrize(
    ("units", "second", "zone"),
    [
        ("hours since 1900-1-1 00:00:0.0", "1900-01-01T01:30", None),
        ("days since 2024-03-01", "2024-03-02T12:00", None),
        ("seconds since 2024-03-01T02:00:00+01:00", "2024-03-01T01:00:01.5", "UTC"),
    ],
)
def test_times_that_count_from_a_date(tmp_path, units, second, zone):
    write_hdf5(path := tmp_path / "a.h5", {"v": A, "axis": np.arange(400) * 1.5})
    with h5py.File(path, "r+") as file:
        file["axis"].attrs["units"] = units
    recording = fs.load(path)
    assert (recording.time[1], recording.zone) == (np.datetime64(second), zone)


TABLES = {
    "a [1].parquet": lambda frame, path: frame.to_parquet(path),
    "a [2].FEATHER": lambda frame, path: frame.to_feather(path),
    "a.arrows": lambda frame, path: pl.from_pandas(frame).write_ipc_stream(path),
}


@pytest.mark.parametrize("name", TABLES)
def test_a_table_of_columns(tmp_path, name):
    gappy = pd.array([None, *range(399)], "Int64")
    frame = pd.DataFrame({"when": DATES, "site": "x", "a": A, "^n.*$": gappy})
    TABLES[name](frame.set_axis(np.arange(400) ** 2), path := tmp_path / name)
    recording = fs.load(path)
    assert_array_equal(recording.data, [A, [NAN, *range(399)]])
    assert_array_equal(recording.time, DATES)
    assert (recording.rate, recording.channels) == (2, ("a", "^n.*$"))
    assert_array_equal(fs.load(path, column="A", missing=A[1]).data[:2], [A[0], NAN])
    assert fs.load(path, time=False).time is None
    with pytest.raises(UnknownColumn, match="'site'"):
        fs.load(path, column="site")


def test_the_time_in_a_parquet_file(tmp_path):
    path = tmp_path / "a.parquet"
    pd.DataFrame({"a": A}, pd.DatetimeIndex(DATES, tz="Europe/Oslo")).to_parquet(path)
    recording = fs.load(path)
    assert (recording.rate, recording.zone) == (2, "Europe/Oslo")
    assert recording.time[0] == DATES[0] - np.timedelta64(1, "h")
    pd.DataFrame({"a": A}, pd.Index(np.arange(400) * 5, name="time_ms")).to_parquet(path)
    assert (fs.load(path).rate, fs.load(path).channels) == (200, ("a",))
    pl.DataFrame({"sent": DATES, "seen": DATES[::-1], "a": A}).write_parquet(path)
    with pytest.raises(ValueError, match=r"'sent', 'seen'.*time"):
        fs.load(path)
    assert fs.load(path, time="sent").rate == 2
    pl.DataFrame({"when": np.datetime_as_string(DATES), "a": A}).write_parquet(path)
    assert fs.load(path, time="when").rate == 2


def test_cases_in_a_parquet_file(tmp_path):
    path = tmp_path / "a.parquet"
    pl.DataFrame({"0": [1.0, 4], "1": [2.0, 5], "label": ["up", "down"]}).write_parquet(path)
    loaded = load_collection(path, by="rows")
    assert (loaded.data.tolist(), loaded.labels.tolist()) == ([[1, 2], [4, 5]], ["up", "down"])
    assert load_collection(path).data.tolist() == [[1, 4], [2, 5]]
    pl.DataFrame({"v": [[1.0, None, 3.0], [4.0]], "class": [7, 8]}).write_parquet(path)
    loaded = load_collection(path)
    assert_array_equal(loaded.data, [[1, NAN, 3], [4, NAN, NAN]])
    assert loaded.labels.tolist() == [7, 8]


TS = (
    "@problemName x\n@univariate false\n@classLabel true Up down\n@data\n1,2,3:4,?,6:Up\n7:8:down\n"
)
STAMPED = (
    "@timeStamps true\n@classLabel true Up down\n@data\n"
    "(2024-01-01 00:00:00,1),(2024-01-01 00:01:00,2),(2024-01-01 00:02:00,3):(0,4),(1,?),(2,6):Up\n"
    "(0,7):(0,8):down\n"
)
ARFF = (
    "@relation x\n@attribute bag relational\n@attribute t0 numeric\n@attribute t1 numeric\n"
    "@attribute t2 numeric\n@end bag\n@attribute kind {Up,down}\n@data\n"
    "'1,2,3\\n4,?,6',Up\n'7,?,?\\n8,?,?',down\n"
)


@pytest.mark.parametrize(("name", "text"), [("a.ts", TS), ("a.TS", STAMPED), ("a.arff", ARFF)])
def test_cases_of_several_channels_and_lengths(tmp_path, name, text):
    (path := tmp_path / name).write_text(text)
    for loaded in fs.load(path), load_collection(path):
        assert_array_equal(loaded.data, [[[1, 2, 3], [4, NAN, 6]], [[7, NAN, NAN], [8, NAN, NAN]]])
        assert loaded.labels.tolist() == ["Up", "down"]
    assert_array_equal(fs.load(path, column=0, missing=2).data, [[1, NAN, 3], [7, NAN, NAN]])
    for cut in 3, 6, 8:
        path.write_text(text[:-cut])
        with pytest.raises(ValueError, match=f"{name}: .*damaged"):
            fs.load(path)


def test_a_word_among_the_samples_of_a_case(tmp_path):
    (path := tmp_path / "a.ts").write_text(TS.replace("?", "NA"))
    with pytest.raises(ValueError, match=r"Line 5 .*'NA'"):
        fs.load(path)
    assert_array_equal(fs.load(path, missing="NA").data[0, 1], [4, NAN, 6])


def test_an_arff_log_with_dates(tmp_path):
    header = "@relation x\n@attribute seats numeric\n@attribute day date 'yyyy-MM-dd'\n@data\n"
    (path := tmp_path / "a.arff").write_text(header + "5,2024-01-01\n7,2024-01-02\n")
    recording = fs.load(path)
    assert (recording.data.tolist(), recording.rate) == ([5, 7], pytest.approx(1 / 86400))


def test_the_archives(data):
    for name, labels in ("ts", ["up", "down", "up"]), ("arff", [1, 2, 1]):
        tiny = fs.load(data / f"files/Tiny_TRAIN.{name}")
        assert (fs.pairwise(tiny.data)[0].tolist(), tiny.labels.tolist()) == ([0, 4, 5], labels)
    assert fs.load(data / "uea/BasicMotions/BasicMotions_TRAIN.ts").data.shape == (40, 6, 100)
    vowels = fs.load(data / "uea/JapaneseVowels/JapaneseVowels_TEST.ts").data
    lengths = np.isfinite(vowels).sum(axis=-1)
    assert (vowels.shape, lengths.min(), lengths.max()) == ((370, 12, 29), 7, 29)


@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.99])
@pytest.mark.parametrize("name", [*list(CONTAINERS)[:-1], *TABLES])
def test_a_truncated_file_is_refused(tmp_path, name, share):
    path = tmp_path / name
    if name in TABLES:
        TABLES[name](pd.DataFrame({"a": A}), path)
    else:
        CONTAINERS[name](path, {"a": A})
    content = path.read_bytes()
    path.write_bytes(content[: int(share * len(content))])
    with pytest.raises(ValueError, match="truncated") as error:
        fs.load(path)
    assert name in str(error.value)


def test_a_damaged_chunk_names_its_store(tmp_path):
    zarr.save_array(path := tmp_path / "a.zarr", A)
    assert_array_equal(fs.load(path).data, A)
    (path / "c" / "0").write_bytes(b"oops")
    with pytest.raises(OSError, match=r"a\.zarr is damaged"):
        np.asarray(fs.load(path).data)


def test_an_unknown_binary_file_is_refused(tmp_path):
    (path := tmp_path / "a.bin").write_bytes(SIGNALS.tobytes())
    with pytest.raises(ValueError, match=r"a\.bin: .*binary file, in no format"):
        fs.load(path)


def test_text_that_starts_like_another_format_is_text(tmp_path):
    (path := tmp_path / "light.csv").write_text("PAR1,PAR2\n1.5,2.5\n")
    assert fs.load(path).channels == ("PAR1", "PAR2")


def test_loading_needs_no_numba_and_names_a_missing_extra(tmp_path):
    write_npz(tmp_path / "a.npz", {"a": A})
    write_hdf5(tmp_path / "a.h5", {"a": A})
    pl.DataFrame({"a": A}).write_parquet(tmp_path / "a.parquet")
    program = (
        "import sys; sys.modules['numba'] = sys.modules['h5py'] = None; import fastsim as fs\n"
        "for name in 'a.npz', 'a.parquet', 'a.h5': print(fs.load(name).channels)"
    )
    run = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True
    )
    assert run.stdout == "('a',)\n" * 2
    assert 'pip install ".[hdf5]"' in run.stderr


@pytest.mark.parametrize("loader", [fs.load, load_collection])
def test_a_stated_time_axis_is_believed_however_short(tmp_path, loader):
    with scipy.io.netcdf_file(path := tmp_path / "sites.nc", "w") as file:
        file.createDimension("time", 4)
        file.createDimension("site", 100)
        file.createVariable("level", "f8", ("time", "site"))[:] = np.arange(100.0)
    assert fs.pairwise(loader(path))[0, 3] == pytest.approx(6)


def test_dates_that_parquet_holds_as_text_are_the_time(tmp_path):
    stamps = [f"2024-03-05T10:00:0{n}+01:00" for n in (0, 2, 4)]
    pl.DataFrame({"time": stamps, "v": [1.5, 2, 3]}).write_parquet(path := tmp_path / "a.parquet")
    recording = fs.load(path)
    assert (recording.rate, recording.time[0]) == (0.5, np.datetime64("2024-03-05T09:00"))
