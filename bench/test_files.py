"""Each format's load, with all its samples in memory, beside its library's own read."""

import gzip

import av
import edfio
import h5py
import numpy as np
import obspy
import polars as pl
import pytest
import python_calamine
import scipy.io
import scipy.io.arff
import soundfile
import wfdb
import zarr
from numpy.testing import assert_allclose

import fastsim as fs

RATE = 48_000
SLOWEST = 1.3
"""A load may take this many times as long as the library's read."""


def frame(x):
    return pl.DataFrame({"a": x[0], "b": x[1]})


def columns(table):
    return table.to_numpy(order="fortran").T


def read_sheet(path):
    book = python_calamine.CalamineWorkbook.from_path(path)
    rows = book.get_sheet_by_index(0, load_merged_cells=False).to_python()[1:]
    return np.array([[row[at] for row in rows] for at in range(2)])


def write_hdf5(path, x):
    with h5py.File(path, "w") as file:
        file["x"] = x


def read_hdf5(path):
    with h5py.File(path) as file:
        return file["x"][...]


def write_edf(path, x):
    whole = x[:, : x.shape[1] // 1000 * 1000]
    edfio.Edf([edfio.EdfSignal(row, 1000, label=f"s{at}") for at, row in enumerate(whole)]).write(
        path
    )


def write_wfdb(path, x):
    names, folder = ["a", "b"], str(path.parent)
    wfdb.wrsamp(path.stem, 360, ["mV"] * 2, names, x.T, fmt=["16"] * 2, write_dir=folder)


def write_seismic(path, x):
    obspy.Trace((1000 * x[0]).astype("i4")).write(str(path), path.suffix[1:])


def write_sound(path, x):
    with soundfile.SoundFile(path, "w", RATE, 2, **OPUS if path.suffix == ".opus" else {}) as file:
        for start in range(0, x.shape[1], RATE):
            file.write(x[:, start : start + RATE].T / 8)


def read_sound(path):
    return soundfile.read(path, dtype="float32")[0].T


def write_m4a(path, x):
    with av.open(str(path), "w") as file:
        stream = file.add_stream("aac", rate=RATE)
        for start in range(0, x.shape[1], 1024):
            block = av.AudioFrame.from_ndarray(
                (x[:, start : start + 1024] / 8).astype("f4"), "fltp"
            )
            block.rate, block.pts = RATE, start
            file.mux(stream.encode(block))
        file.mux(stream.encode(None))


def read_m4a(path):
    with av.open(str(path)) as file:
        return np.concatenate([block.to_ndarray() for block in file.decode(audio=0)], axis=1)


def write_cases(path, x):
    header = "@classLabel false\n@data"
    if path.suffix == ".arff":
        fields = "".join(f"@attribute t{at} numeric\n" for at in range(100))
        header = f"@relation x\n{fields}@data"
    cases = x.ravel()[: x.size // 100 * 100].reshape(-1, 100)
    np.savetxt(path, cases, "%.6f", ",", header=header, comments="")


def read_arff(path):
    return scipy.io.arff.loadarff(path)[0].view(float).reshape(-1, 100)


OPUS = {"format": "OGG", "subtype": "OPUS"}
SOUND = "soundfile", write_sound, read_sound
SEISMIC = "ObsPy", write_seismic, lambda path: obspy.read(path)[0].data
# The samples in each of two channels, the library, its writer and its reader.
FORMATS = {
    "csv": (2e6, "polars", lambda p, x: frame(x).write_csv(p), lambda p: columns(pl.read_csv(p))),
    "csv.gz": (
        1e6,
        "polars",
        lambda p, x: p.write_bytes(gzip.compress(frame(x).write_csv().encode(), 1)),
        lambda p: columns(pl.read_csv(p)),
    ),
    "xlsx": (
        2e5,
        "calamine",
        lambda p, x: frame(x).write_excel(p),
        read_sheet,
    ),
    "parquet": (
        8e6,
        "polars",
        lambda p, x: frame(x).write_parquet(p),
        lambda p: columns(pl.read_parquet(p)),
    ),
    "arrow": (8e6, "polars", lambda p, x: frame(x).write_ipc(p), lambda p: columns(pl.read_ipc(p))),
    "npz": (8e6, "NumPy", lambda p, x: np.savez(p, x=x), lambda p: np.load(p)["x"]),
    "mat": (
        8e6,
        "SciPy",
        lambda p, x: scipy.io.savemat(p, {"x": x}),
        lambda p: scipy.io.loadmat(p)["x"],
    ),
    "h5": (8e6, "h5py", write_hdf5, read_hdf5),
    "zarr": (8e6, "Zarr", zarr.save_array, lambda p: zarr.open_array(p, mode="r")[...]),
    "edf": (
        8e6,
        "edfio",
        write_edf,
        lambda p: np.stack([s.data for s in edfio.read_edf(p).signals]),
    ),
    "hea": (
        4e6,
        "wfdb",
        write_wfdb,
        lambda p: wfdb.read_record(p, layout="uniform").signals.values.T,
    ),
    "mseed": (8e6, *SEISMIC),
    "sac": (8e6, *SEISMIC),
    "wav": (8e6, *SOUND),
    "flac": (4e6, *SOUND),
    "mp3": (4e6, *SOUND),
    "opus": (2e6, *SOUND),
    "m4a": (2e6, "PyAV", write_m4a, read_m4a),
    "ts": (1e6, "NumPy", write_cases, lambda p: np.loadtxt(p, delimiter=",", skiprows=2)),
    "arff": (1e6, "SciPy", write_cases, read_arff),
}


@pytest.mark.parametrize("suffix", FORMATS)
def test_load(race, scaled, rng, tmp_path, suffix):
    length, library, write, read = FORMATS[suffix]
    x, path = rng.standard_normal((2, scaled(length))), tmp_path / f"x.{suffix}"
    write(path, x)
    race(
        f"load: .{suffix}",
        lambda: np.asarray(fs.load(path).data),
        {library: lambda: read(path)},
        lambda ours, theirs: assert_allclose(ours, theirs, atol=1e-6),
        items=x.size,
        target=round(1 / SLOWEST, 2),
    )
