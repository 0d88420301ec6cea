"""`fs.load` gives the right samples from files as people save them, or says what is wrong."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

import numpy as np
import pytest
import soundfile
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import resample_poly

import fastsim as fs
from fastsim.data.lazy import Resampled
from fastsim.io import load_collection

NAN = np.nan
CLEAN = "time,flow,heat\n0.0,1.5,-7.25\n0.5,2.5,8.0\n1.0,-3.5,9.5\n1.5,4.0,10.5\n"
HEADER, BODY = CLEAN.split("\n", 1)
FLOW, HEAT = [1.5, 2.5, -3.5, 4.0], [-7.25, 8.0, 9.5, 10.5]


@pytest.fixture
def save(tmp_path):
    def write(content, name="log.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs and decimal commas": CLEAN.replace(",", "\t").replace(".", ","),
    "quoted decimal commas": HEADER
    + "\n"
    + "".join('"' + row.replace(",", '";"') + '"\n' for row in BODY.split())
    .replace(".", ",")
    .replace(";", ","),
    "aligned": "  " + CLEAN.replace(",", "   ").replace("\n", "\n  "),
    "blanks round cells": CLEAN.replace(",", " , "),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "CR CR LF": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.strip(),
    "title": 'Pump 3, "north\n\n' + CLEAN,
    "export details": "Logger,X200\nRows,4\n,,\n" + CLEAN,
    "separator line": "sep=,\n" + CLEAN,
    "units": f"{HEADER}\ns,l/min,°C\n{BODY}",
    "dashes for units": f"{HEADER}\n,-,-\n{BODY}",
    "groups": ",Pump,\n" + CLEAN,
    "units in names": "Time (s),Flow [l/min],Heat (°C)\n" + BODY,
    "upper case": CLEAN.upper(),
    "commented header": "# made by hand\n# " + CLEAN,
    "commented aligned header": "# time (s)    flow    heat\n" + BODY.replace(",", " "),
    "comment among rows": CLEAN.replace("\n1.0", "\n#0.7,99,99\n1.0"),
    "blank lines": CLEAN.replace("\n1.0", "\n\n  \n1.0") + "\n\n",
    "bare separators": CLEAN.replace("\n1.0", "\n,,\n1.0") + ",,\n,,\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "text column": CLEAN.replace("\n", ",site\n"),
    "pandas index": f",{HEADER}\n" + "".join(f"{i},{r}\n" for i, r in enumerate(BODY.split())),
    "minus sign": CLEAN.replace("-", "−"),
    "Latin-1 title": ("Température\n" + CLEAN).encode("latin-1"),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(save, way):
    path = save(SAVED[way], "Log [1].CSV")
    recording = fs.load(path)
    assert_array_equal(recording.data, [FLOW, HEAT])
    assert_array_equal(recording.time, [0, 0.5, 1, 1.5])
    assert recording.rate == 2
    assert_array_equal(fs.load(path, column="Heat").data, HEAT)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1\n\n3\n\n\n", [1, NAN, 3]),
        ("level\n\n2\n\n3\n", [2, NAN, 3]),
        ('level\n1\n""\n3\n', [1, NAN, 3]),
        ("1\n#N/A\n# a remark\n3\n", [1, NAN, 3]),
        ("NA\n2\nnan\n4\n", [NAN, 2, NAN, 4]),
        ("1.5e0\n   -2.5e0\n", [1.5, -2.5]),
        ("Pump 3\n\nlevel\n1,5\n2,25\n", [1.5, 2.25]),
        ("1,5\n2\n3,25\n", [1.5, 2, 3.25]),
        ("a,b\n,1\n2,\n,\n4,5\n6,\n", [[NAN, 2, NAN, 4, 6], [1, NAN, NAN, 5, NAN]]),
        ("a\tb\n1\t2\n\t\n\n3\t#DIV/0!\n", [[1, NAN, 3], [2, NAN, NAN]]),
        ("t,a\n0,1\n,\n2,3\n3,4\n4,5\n5,6\n", [1, NAN, 3, 4, 5, 6]),
        ("0,1\n0.5,1.5\n2.5,3.5\n", [[0.5, 2.5], [1.5, 3.5]]),
        (",0\n0,0.5\n1,2.5\n", [0.5, 2.5]),
    ],
)
def test_an_empty_cell_is_a_gap_and_keeps_its_row(save, text, expected):
    assert_array_equal(fs.load(save(text)).data, expected)


def test_what_comes_late_in_a_long_file_is_read_like_the_top(save):
    rows = [f"{n};0;{n if n > 500 else ''}" for n in range(1000)]
    rows[700], rows[800] = "700;1,5;700", "\n800;;800"
    path = save("\n".join(["t;a;b", *rows]))
    a, b = fs.load(path, column=["a", "b"]).data
    assert_array_equal(a[[699, 700, 800, 999]], [0, 1.5, NAN, 0])
    assert_array_equal(b[[500, 501, 999]], [NAN, 501, 999])
    with pytest.raises(ValueError, match="Line 1003: 'oops' in column 'a'"):
        fs.load(save("\n".join(["t;a;b", *rows, "1000;oops;1"])))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no rows of numbers"),
        ("a,b\n", "no rows of numbers"),
        ("a,b\nabout 1.5,2\n3,4\n5,6\n", "Line 2: 'about 1.5' in column 'a' is not a number"),
        ("a\nabout 1.5\n3\n5\n", "Line 2: 'about 1.5'"),
        ("day,a\n2024-01-01,1\n2024-01-02,2\nEnd of report\n", "'End of report' .* no date"),
        ("time,a\n0,\n1,\n", "no column of samples"),
        (CLEAN + "Total,4.5,20.75\n", "summary"),
        ('a,b\n"1,234.5",2\n3.5,4\n', "thousands separators"),
        ("a\tb\n1,234\t2\n987\t4\n", "--decimal"),
        ("a,b\n1,5,2,5\n3,5,4,5\n", "header has 2 cells"),
        ("1 2 3\n4 6\n7 8 9\n1 1 1\n", "Line 2: a cell is missing"),
        (CLEAN.encode("utf-16-le"), "UTF-8"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_name_and_the_cause(save, content, cause):
    with pytest.raises(ValueError, match=f"log.csv: .*{cause}"):
        fs.load(save(content))


def test_decimal_settles_what_the_file_cannot(save):
    path = save("1,5\n2,25\n")
    assert_array_equal(fs.load(path).data, [[1, 2], [5, 25]])
    assert_array_equal(fs.load(path, decimal=",").data, [1.5, 2.25])


def test_columns_are_chosen_by_name_or_position(save):
    path = save(CLEAN)
    assert fs.load(path, column=[2, "flow"]).channels == ("heat", "flow")
    assert_array_equal(fs.load(path, column="1").data, FLOW)
    with pytest.raises(ValueError, match=r"'speed'.*'flow', 'heat'"):
        fs.load(path, column="speed")
    with pytest.raises(ValueError, match="Choose by number"):
        fs.load(save("a,a\n1,2\n"), column="a")


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d %H:%M:%S",
        "%Y-%m-%dT%H:%M:%S.%fZ",
        "%Y-%m-%dT%H:%M:%S+00:00",
        "%d/%m/%Y %H:%M",
        "%m/%d/%y %I:%M %p",
        "%d.%m.%Y,%H:%M:%S",
        "%d %b %Y %H:%M",
        "%d-%m-%Y %H:%M",
    ],
)
def test_dates_give_the_time_and_the_rate(save, form):
    dates = [datetime(2024, 3, 12) + timedelta(hours=6 * n) for n in range(8)]
    header = "day,hour,v\n" if "," in form else "when,v\n"
    recording = fs.load(save(header + "".join(f"{d:{form}},{d.hour}\n" for d in dates)))
    assert recording.time.tolist() == dates
    assert recording.rate == pytest.approx(1 / 21600)
    assert_array_equal(recording.data, [0, 6, 12, 18] * 2)


@pytest.mark.parametrize(
    ("name", "times", "rate"),
    [
        ("time_ms", [0, 3, 6, 8, 11, 14], 1000 / 2.8),
        ("timestamp", [1700000000000, 1700000000020, 1700000000040], 50),
        ("time", [0, 1, 2, 10, 11], None),
        ("time", ["23:59:59.5", "00:00:00", "00:00:00.5"], 2),
        ("date", [45352.25, 45352.5, 45352.75], None),
        ("date", ["01/01/2024", "02/01/2024", "03/01/2024"], None),  # days, or months?
        ("date", ["01/02/2024 10:00", "01/02/2024 10:01"], 1 / 60),
    ],
)
def test_a_rate_is_given_only_where_it_is_certain(save, name, times, rate):
    recording = fs.load(save(f"{name},v\n" + "".join(f"{time},7\n" for time in times)))
    assert recording.channels == ("v",)
    assert recording.rate == (rate and pytest.approx(rate))


def test_labels_are_not_samples(save):
    text = "1\t0.5\t1.5\t2.5\n-1\t3.5\t4.5\tNaN\n"
    for cases in fs.load(save(text, "Set_TRAIN.tsv")), load_collection(save(text)):
        assert_array_equal(cases.data, [[0.5, 1.5, 2.5], [3.5, 4.5, NAN]])
        assert cases.labels.tolist() == [1, -1]
    assert load_collection(save(text), labels=False).data.shape == (2, 4)
    assert_array_equal(load_collection(save("1,2,3\n4,5,6\n")).data, [[1, 2, 3], [4, 5, 6]])
    assert load_collection(save("up,1,2\ndown,2,1\n")).labels.tolist() == ["up", "down"]
    assert_array_equal(load_collection(save(CLEAN)).data, [FLOW, HEAT])


def test_npy_is_mapped_with_time_last(tmp_path, save):
    tall = np.arange(200, dtype=">i2").reshape(100, 2)
    np.save(path := tmp_path / "tall.npy", tall)
    assert_array_equal(fs.load(path).data, tall.T)
    assert_array_equal(load_collection(path).data, tall)
    lead = fs.load(path, column=1).data
    assert isinstance(lead, np.memmap)
    assert_array_equal(lead, tall[:, 1])
    for content in b"", path.read_bytes()[:-9], pickle.dumps([1]):
        with pytest.raises(ValueError, match=r"bad\.npy"):
            fs.load(save(content, "bad.npy"))


@pytest.mark.parametrize(
    ("name", "subtype"),
    [
        ("a.WAV", "PCM_U8"),
        ("a.wav", "PCM_16"),
        ("a.wav", "PCM_32"),
        ("a.wav", "DOUBLE"),
        ("a.flac", "PCM_24"),
        ("a.ogg", "VORBIS"),
    ],
)
def test_audio_slices_are_those_of_the_whole_file(tmp_path, name, subtype):
    rng, path = np.random.default_rng(0), tmp_path / name
    soundfile.write(path, rng.uniform(-0.5, 0.5, (100_000, 2)), 8000, subtype)
    whole, recording = soundfile.read(path)[0].T, fs.load(path)
    assert (recording.rate, recording.channels) == (8000, ("0", "1"))
    assert recording.data.shape == whole.shape
    starts = [*rng.integers(0, 99_000, 20), *range(90_000, 100_000, 500)]
    with ThreadPoolExecutor(4) as threads:
        blocks = threads.map(lambda start: recording.data[:, start : start + 700], starts)
    for start, block in zip(starts, blocks, strict=True):
        assert_array_equal(block, whole[:, start : start + 700])
    right = pickle.loads(pickle.dumps(fs.load(path, column=1).data))
    for index in -1, ..., slice(5, 5), slice(900, 2, -7), (..., slice(3, 9)):
        assert_array_equal(right[index], whole[1][index])
    assert_array_equal(recording.data[1], whole[1])
    assert fs.search(whole[1, 70_000:70_100], right).start.tolist() == [70_000]


@pytest.mark.parametrize(("up", "down"), [(2, 1), (1, 3), (160, 147)])
def test_resampled_blocks_join_without_seams(up, down):
    signal = np.random.default_rng(0).standard_normal(3001)
    lazy = Resampled(signal, up / down)
    blocks = [lazy[start : start + 97] for start in range(0, len(lazy), 97)]
    assert_allclose(np.concatenate(blocks), resample_poly(signal, up, down, padtype="edge"))


@pytest.mark.parametrize("suffix", [".npy", ".wav", ".flac", ".csv"])
@pytest.mark.parametrize("seed", range(12))
def test_a_damaged_file_gives_an_error_that_names_it_or_its_samples(tmp_path, suffix, seed):
    rng, path = np.random.default_rng(seed), tmp_path / f"damaged{suffix}"
    samples = rng.integers(-999, 999, 3000) / 1024
    {".npy": np.save, ".csv": np.savetxt}.get(suffix, lambda *both: soundfile.write(*both, 8000))(
        path, samples
    )
    content = path.read_bytes()
    cut = int(rng.choice([0, 7, 40, len(content) // 2]))
    path.write_bytes(content[:cut] if seed % 2 else content[:cut] + rng.bytes(len(content) - cut))
    try:
        loaded = np.asarray(fs.load(path).data)
    except (ValueError, OSError) as error:
        assert "damaged" in str(error)  # noqa: PT017
    else:
        # Raw samples carry no checksum, but those before the damage must be right.
        assert cut == len(content) // 2 or suffix == ".csv" or cut == 40
        intact = max(min(len(loaded) - 1, 1400), 0) * (cut != 40)
        np.testing.assert_allclose(loaded[:intact], samples[:intact], atol=1e-4)


RISING = [f"{value:,}" for value in range(700, 1100)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a\tb\n" + "".join(f"{value}\t1\n" for value in RISING), "1,000"),
        ("a;b\n" + "".join(f"{value};1\n" for value in RISING).replace(",", "."), "1.000"),
        ("a\nERR\n1.5\n2.5\n3.5\n", "Line 2"),
        ("a\nbusy\nbusy\n1.5\n2.5\n3.5\n4.5\n5.5\n", "Line 2"),
        ("a\n1.5\n########\n3.5\n", "Line 3"),
        ("[1, 2, 3, 4]\n", "not a number"),
    ],
    ids=["late thousands", "thousands by points", "an error", "repeats", "too narrow", "a list"],
)
def test_what_would_shift_or_scale_the_samples_is_refused(save, content, cause):
    with pytest.raises(ValueError, match=cause):
        fs.load(save(content))


def test_a_decimal_mark_that_comes_late(save):
    for mark in ",.":
        assert fs.load(save("a;b\n" + "1;2\n" * 300 + f"1{mark}5;2\n")).data[0, -1] == 1.5


def test_a_temperature_is_no_clock(save):
    path = save("T,p\n20,1\n20,2\n20.5,3\n23,4\n")
    assert (fs.load(path).channels, fs.load(path, column="T").data[-1]) == (("T", "p"), 23)


def test_columns_that_start_empty(save):
    loaded = fs.load(save("a,b,c,remark\n" + "1.5,,,\n" * 300 + "1.5,2.5,,stopped\n"))
    assert (loaded.channels, loaded.data[1, -1]) == (("a", "b"), 2.5)


def test_a_series_on_one_line(save):
    assert_array_equal(fs.load(save(" ".join(map(str, range(30_000))))).data, np.arange(30_000))


def test_two_field_times_give_no_rate(save):
    assert fs.load(save("time,a\n00:00,1.5\n00:01,2.5\n00:02,1.5\n")).rate is None


@pytest.mark.parametrize(
    ("name", "rate"),
    [("Zeit (s)", 2), ("ZEIT", 2), ("Temps [ms]", 2000), ("时间", 2), ("Messdauer (ms)", 2000)],
)
def test_time_in_another_language(save, name, rate):
    recording = fs.load(save(f"{name};Wert\n0,0;3,5\n0,5;1,5\n1,0;2,5\n"))
    assert (recording.data.tolist(), recording.rate) == ([3.5, 1.5, 2.5], rate)


@pytest.mark.parametrize("name", ["Temps", "Latency (ms)"])
def test_an_uneven_column_with_such_a_name_is_a_signal(save, name):
    assert fs.load(save(f"{name},b\n1.0,3.5\n1.1,1.5\n9.0,2.5\n")).channels == (name, "b")


@pytest.mark.parametrize(
    ("times", "rate"),
    [
        ("59:59.0 59:59.5 00:00.0 00:00.5", 2),
        ("0:01,25 0:01,50 0:01,75 0:02,00", 4),
        ("2024-03-31T01:58+01:00 2024-03-31T01:59+01:00 2024-03-31T03:00+02:00", 1 / 60),
        ("2024-03-31T01:58Z 2024-03-31T01:59Z 2024-03-31T02:00Z", 1 / 60),
    ],
)
def test_times_without_hours_or_without_seconds(save, times, rate):
    rows = [f"{time};{value}\n" for value, time in enumerate(times.split(), 5)]
    recording = fs.load(save("when;level\n" + "".join(rows)))
    assert recording.data.tolist() == list(range(5, 5 + len(rows)))
    assert recording.rate == pytest.approx(rate)


@pytest.mark.parametrize(
    "text",
    [
        "0\n0.5377161291209432\n1.8338850145950865\n",
        "0\n2.5\n3.0\n",
        "0\n-0.145\n-0.12\n",
        "0\n" + "995\n997\n" * 20,
        "0,1\n995,1011\n997,1008\n",
    ],
)
def test_what_may_be_the_header_of_pandas_is_not_taken_for_a_sample(save, text):
    with pytest.raises(ValueError, match="pandas"):
        fs.load(save(text))


@pytest.mark.parametrize(
    "text",
    [
        "0\n0.5377161291209432\n1\n",
        "0\n7\n3\n",
        "0\n" + "2\n-3\n" * 20,
        "0.0\n0.099833417\n0.198669331\n",
        "0,1\n1,5\n2,7\n",
        "0,1\n0.1,0.995\n0.2,0.98\n",
    ],
)
def test_a_first_row_that_runs_on_into_the_rest_is_data(save, text):
    assert fs.load(save(text)).data.shape[-1] == text.count("\n")


@pytest.mark.parametrize("name", ["", "Unnamed: 0"])
@pytest.mark.parametrize("index", [(0, 0.01, 0.02, 0.03), (0, 1, 4, 5), (3, 0, 2, 1)])
def test_an_unnamed_index_is_no_signal(save, name, index):
    rows = "".join(f"{label},{value}\n" for label, value in zip(index, FLOW, strict=True))
    recording = fs.load(save(f"{name},flow\n{rows}"))
    assert (recording.data.tolist(), recording.channels) == (FLOW, ("flow",))


@pytest.mark.parametrize("name", ["Zeit (s)", "Messzeit", "Sekunden", "Year"])
def test_a_missing_row_does_not_make_a_signal_of_the_time(save, name):
    rows = "".join(f"{1900 + at};{at % 7}\n" for at in range(40) if at != 9)
    recording = fs.load(save(f"{name};A\n{rows}"))
    assert (recording.channels, recording.rate, recording.time[9]) == (("A",), None, 1910)


def test_pandas_defaults_above_whole_numbers(save):
    assert fs.load(save(",0\n0,995\n1,997\n2,990\n")).data.tolist() == [995, 997, 990]


def test_the_header_of_pandas_above_a_column_that_counts_from_one(save):
    assert fs.load(save("0,1\n1.0,5.5\n2.0,4.5\n3.0,6.5\n"), column=1).data.tolist() == [
        5.5,
        4.5,
        6.5,
    ]


@pytest.mark.parametrize("labels", [None, True])
@pytest.mark.parametrize("index", [("", "", ""), (",", "0,", "1,")], ids=["plain", "indexed"])
def test_a_label_in_the_last_column(save, labels, index):
    path = save("{}0,1,2,label\n{}0.5,1.5,2.5,7\n{}3.5,4.5,5.5,8\n".format(*index))
    cases = load_collection(path, by="rows", labels=labels)
    assert cases.data.tolist() == [[0.5, 1.5, 2.5], [3.5, 4.5, 5.5]]
    assert cases.labels.tolist() == [7, 8]


def test_a_truncated_ogg_is_refused(tmp_path):
    soundfile.write(path := tmp_path / "cut.ogg", np.random.default_rng(0).random(99_000), 8000)
    path.write_bytes(path.read_bytes()[:-9000])
    with pytest.raises(ValueError, match="truncated"):
        fs.load(path)


@pytest.mark.parametrize("name", ["cut.wav", "cut.aiff", "cut.rf64", "cut.w64"])
def test_truncated_audio_is_refused(tmp_path, name):
    soundfile.write(path := tmp_path / name, np.zeros(1000), 8000)
    path.write_bytes(path.read_bytes()[:-1000])
    with pytest.raises(ValueError, match="truncated: it ends at sample 500"):
        fs.load(path)


def test_a_wav_from_a_pipe_is_read_to_its_end(tmp_path):
    soundfile.write(path := tmp_path / "piped.wav", np.zeros(1000), 8000)
    content = path.read_bytes()
    path.write_bytes(content[:4] + 4 * b"\xff" + content[8:40] + 4 * b"\xff" + content[44:])
    assert fs.load(path).data.shape == (1000,)
