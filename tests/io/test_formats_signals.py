"""Medical and seismic recordings load with their units, rates, names and start."""

import datetime
import pickle

import edfio
import numpy as np
import obspy
import pytest
import wfdb
from numpy.testing import assert_allclose, assert_array_equal

import fastsim as fs
from fastsim.io import load_collection

A, B = np.random.default_rng(0).integers(-900, 900, (2, 3000))
START = datetime.datetime(2024, 3, 1, 22, 30)


def write_edf(path, rates=(100, 100), **options):
    is_bdf = path.suffix.lower() == ".bdf"
    file, signal = (edfio.Bdf, edfio.BdfSignal) if is_bdf else (edfio.Edf, edfio.EdfSignal)
    signals = [
        signal(values[: 30 * rate] / 10, rate, label=name)
        for name, values, rate in zip(("EEG C3/A2", "Resp"), (A, B), rates, strict=True)
    ]
    recording = edfio.Recording(startdate=START.date())
    file(signals, recording=recording, starttime=START.time(), **options).write(path)
    return path


def write_wfdb(path, **options):
    options = options or {"d_signal": np.column_stack([A, B])}
    common = {"fmt": ["16"] * 2, "adc_gain": [10] * 2, "baseline": [0] * 2, "base_datetime": START}
    names = ["EEG C3/A2", "Resp"]
    rate = 50 if "samps_per_frame" in options else 100
    wfdb.wrsamp(path.stem, rate, ["mV"] * 2, names, write_dir=str(path.parent), **common, **options)
    if not path.exists():
        path.with_suffix(path.suffix.lower()).rename(path)
    return path


@pytest.mark.parametrize("name", ["a.edf", "a.BDF", "a.hea", "a.dat", "a.HEA"])
def test_physical_units_names_and_start(tmp_path, name):
    path = (write_edf if "df" in name.lower() else write_wfdb)(tmp_path / name)
    recording = fs.load(path)
    assert_allclose(recording.data, [A / 10, B / 10], atol=0.003)
    assert (recording.rate, recording.channels) == (100, ("EEG C3/A2", "Resp"))
    assert recording.time[150] == np.datetime64("2024-03-01T22:30:01.5")
    one = pickle.loads(pickle.dumps(fs.load(path, column="eeg c3/a2").data))
    assert_array_equal(one[333:1777], np.asarray(recording.data)[0, 333:1777])
    assert_array_equal(load_collection(path).data, recording.data)
    untimed = fs.load(path, time=False)
    assert (untimed.time, untimed.rate) == (None, 100)


def test_signals_of_several_rates_are_listed(tmp_path):
    edf = write_edf(tmp_path / "a.edf", (100, 50))
    hea = write_wfdb(tmp_path / "a.hea", e_d_signal=[A, B[:1500]], samps_per_frame=[2, 1])
    for path in edf, hea:
        with pytest.raises(ValueError, match="'EEG C3/A2' at 100 Hz, 'Resp' at 50 Hz"):
            fs.load(path)
        assert_allclose(fs.load(path, column=0).data, A / 10, atol=0.003)
        assert fs.load(path, column="resp").rate == 50


def test_a_paused_edf_is_not_joined_unasked(tmp_path):
    path = write_edf(tmp_path / "a.edf", annotations=[])
    content = path.read_bytes().replace(b"EDF+C", b"EDF+D")
    path.write_bytes(content)
    assert fs.load(path).data.shape == (2, 3000)
    path.write_bytes(content.replace(b"+29\x14\x14", b"+99\x14\x14"))
    with pytest.raises(ValueError, match="paused"):
        fs.load(path)
    assert fs.load(path, time=False).data.shape == (2, 3000)


def trace(values, channel="BHZ", late=0):
    header = {"network": "IU", "station": "ANMO", "channel": channel, "sampling_rate": 20}
    return obspy.Trace(values.astype("i4"), header | {"starttime": obspy.UTCDateTime(START) + late})


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("a [1].mseed", "MSEED"),
        ("IU.ANMO.00.BHZ.D.2020.001", "MSEED"),
        ("a.SAC", "SAC"),
        ("a.z", "SAC"),
    ],
)
def test_a_seismogram(tmp_path, name, kind):
    trace(A).write(str(path := tmp_path / name), kind)
    recording = fs.load(path)
    assert_array_equal(recording.data, A)
    assert (recording.rate, recording.channels, recording.zone) == (20, ("IU.ANMO..BHZ",), "UTC")
    assert recording.time[20] == np.datetime64("2024-03-01T22:30:01")


def test_traces_are_put_on_one_clock(tmp_path):
    stream = obspy.Stream([trace(A[:1000]), trace(B, "BHN"), trace(A[1200:], late=60)])
    stream.write(path := tmp_path / "a.mseed", "MSEED")
    gappy = np.where((np.arange(3000) - 1000) // 200 == 0, np.nan, A)
    assert_array_equal(fs.load(path, column=["bhz", "IU.ANMO..BHN"]).data, [gappy, B])
    assert_array_equal(fs.load(path, column="BHN").data, B)


WRITERS = {
    "a.edf": write_edf,
    "a.bdf": write_edf,
    "a.dat": write_wfdb,
    "a.mseed": lambda path: trace(A).write(str(path), "MSEED", reclen=512),
    "a.sac": lambda path: trace(A).write(str(path), "SAC"),
}


@pytest.mark.parametrize("kept", [0, 100, 4000, -400, -4])
@pytest.mark.parametrize("name", WRITERS)
def test_a_truncated_recording_is_refused(tmp_path, name, kept):
    WRITERS[name](path := tmp_path / name)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(ValueError, match=f"{name}: .*truncated"):
        fs.load(path)


@pytest.mark.parametrize("place", [1024, 1200])
def test_a_damaged_miniseed_record_is_refused(tmp_path, place):
    WRITERS["a.mseed"](path := tmp_path / "a.mseed")
    content = path.read_bytes()
    path.write_bytes(content[:place] + b"\x55" * 20 + content[place + 20 :])
    with pytest.raises(ValueError, match="damaged"):
        fs.load(path)
