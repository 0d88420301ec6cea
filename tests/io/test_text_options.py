"""No sample is added or dropped in silence, and options settle what no rule can know."""

import gzip
from datetime import datetime, time, timedelta

import numpy as np
import pytest
import xlsxwriter
from numpy.testing import assert_array_equal

import fastsim as fs
from fastsim.data.time_names import named_time
from fastsim.io import load_collection

NAN = np.nan
WALK = "".join(f"{value}.5\n" for value in range(30))


@pytest.fixture
def load(tmp_path):
    def save_and_load(content, name="log.csv", loader=fs.load, **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return loader(path, **options)

    return save_and_load


@pytest.fixture
def book(tmp_path):
    def write(corner=(0, 0), **sheets):
        path = tmp_path / "log.xlsx"
        options = {"default_date_format": "yyyy-mm-dd hh:mm:ss", "nan_inf_to_errors": True}
        with xlsxwriter.Workbook(path, options) as workbook:
            for name, rows in sheets.items():
                sheet = workbook.add_worksheet(name)
                for at, row in enumerate(rows):
                    sheet.write_row(corner[0] + at, corner[1], row)
        return path

    return write


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("Report\n\n1.5\n2.5\n", {}, [1.5, 2.5]),
        ("Report,\n,\n1.5,1\n2.5,2\n", {}, [[1.5, 2.5], [1, 2]]),
        ("2024-03-01\n\n04-03-2024,1.5\n13-03-2024,2.5\n", {}, [1.5, 2.5]),
        ("Saved,2024-03-01\na,b\n1.5,1\n2.5,2\n", {"column": "b"}, [1, 2]),
        ("NA,north\n1.5,north\n", {}, [NAN, 1.5]),
        ("2024-03-01\n1.5\n2.5\n", {}, [1.5, 2.5]),
        ('a,"b\n(mV)"\n1.5,1\n2.5,2\n', {"column": "b"}, [1, 2]),
        ("level\n\n2\n3\n", {"header": True}, [NAN, 2, 3]),
        ("0\n1\n-2\n", {"header": True}, [1, -2]),
        ("5,flow\n1.5,2\n2.5,3\n", {"header": True, "column": "flow"}, [2, 3]),
        ("OL\n1.5\n2.5\n", {"header": True}, [1.5, 2.5]),
        ("90\n" + "0.5\n" * 30, {"header": False}, [90] + [0.5] * 30),
        ("0\n2.5\n3.5\n", {"header": False}, [0, 2.5, 3.5]),
        ("0,1\n2.5,3.5\n", {"header": False}, [[0, 2.5], [1, 3.5]]),
        ("Report\n\n50;60\n1;2\n3;4\n", {"header": True, "column": "60"}, [2, 4]),
        ("1495437325.0\n4.0\n0.5\n0.25\n", {"skip": 2}, [0.5, 0.25]),
        ("a\n1\n-9999.0\n3\n", {"missing": -9999}, [1, NAN, 3]),
        ("a;b\n1;2\n-99,9;OL\n", {"missing": ["-99,9", "OL"]}, [[1, NAN], [2, NAN]]),
        ("OL\nOL\n1.5\n", {"missing": "OL"}, [NAN, NAN, 1.5]),
        ("a b\n1 --\n2 3\n", {"missing": "--"}, [[1, 2], [NAN, 3]]),
        ("a\n" + "1\n" * 300 + "NA\n2\n", {}, [1] * 300 + [NAN, 2]),
        ("time,a\n0,5\n1,7\n", {"time": False}, [[0, 1], [5, 7]]),
        ("'MLII','V5'\n1,2\n3,4\n", {"column": "MLII"}, [1, 3]),
        ("'MLII','V5'\n1,2\n3,4\n", {"column": "'V5'"}, [2, 4]),
        ("1,\n" * 300 + "1,2\n", {}, [[1] * 301, [NAN] * 300 + [2]]),
        ("1,2\n" + "1,\n" * 300, {}, [[1] * 301, [2] + [NAN] * 300]),
    ],
)
def test_the_samples_are_those_of_the_file(load, text, options, expected):
    assert_array_equal(load(text, **options).data, expected)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("<0.1\n0.5\n0.7\n", "Line 1: '<0.1'.*--missing.*--skip"),
        ("1.5*,2.5\n1.6,2.6\n1.7,2.7\n", r"Line 1: '1.5\*'"),
        ("1.5,lost\n1.6,2.6\n1.7,2.7\n", "Line 1: 'lost'"),
        ("lost,2.5\n1.6,2.6\n1.7,2.7\n1.8,2.4\n", "Line 1: 'lost'"),
        ("a,b\n" + "1,OL\n" * 9 + "1,2\n", "Line 2: 'OL'"),
        ("a,b\n" + "1,2.5 V\n1,2.6 V\n", "Line 2: '2.5 V'"),
        ("a,b\n" + "1,\n" * 300 + "1,2\n1,3\n1,x\n", "Line 304: 'x'"),
        ("1495437325.0\n4.0\n" + WALK, "start time.*--skip N.*skip=N"),
        ("0\n2.5\n3.5\n", "--no-header.*header=True"),
        ("2023\n" + WALK, "2023, may be no sample.*--no-header"),
        ("5,flow\n1.5,2.5\n1.6,2.6\n", "Line 1: 'flow'.*--header"),
        ("OL\n1.5\n2.5\n", "Line 1: 'OL'.*--missing"),
        ("level\n--\n1.5\n2.5\n", "Line 2: '--'"),
        ("a,b\n-,-\n1.5,2\n2.5,3\n", "Line 2: '-'"),
        ("lost,9\n5,8\n4,7\n6,9\n5,8\n", "Line 1: 'lost'"),
        ("a,b\n" + "1,2\n1,3\n" + "1,high\n" * 9, "Line 4: 'high'"),
        ("a,b\n" + "1,OL\n" * 300 + "1,2\n", "Line 2: 'OL'"),
    ],
)
def test_a_doubtful_row_is_reported_with_the_option_that_settles_it(load, text, cause):
    with pytest.raises(ValueError, match=cause):
        load(text)


@pytest.mark.parametrize(
    "option",
    [{"skip": -1}, {"skip": "2"}, {"header": 0}, {"time": True}, {"missing": {}}, {"time": "x"}],
)
def test_a_bad_option_is_named(load, option):
    with pytest.raises((TypeError, ValueError), match=next(iter(option))):
        load("a,b\n1,2\n", **option)


def test_a_case_may_be_called_average(load):
    text = "up,1,2\ndown,2,1\naverage,3,3\n"
    cases = load(text, loader=load_collection, labels=True)
    assert cases.labels.tolist() == ["up", "down", "average"]
    with pytest.raises(ValueError, match=r"Line 3.*labels=True"):
        load(text, loader=load_collection)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("remark", ["", "# a remark\r\n"])
def test_gzip_and_utf16(load, encoding, pack, remark):
    text = f"time\tWärme\r\n0\t1,5\r\n{remark}0,5\t\r\n1\t2,5\r\n\r\n"
    content = ("\ufeff" * (encoding == "utf-16-be") + text).encode(encoding)
    recording = load(pack(content), "log.csv.gz" if pack is gzip.compress else "log.txt")
    assert_array_equal(recording.data, [1.5, NAN, 2.5])
    assert (recording.channels, recording.rate) == (("Wärme",), 2)


@pytest.mark.parametrize("cut", [4, 8, 2000])
def test_a_truncated_gzip_is_refused(load, cut):
    content = gzip.compress("".join(f"{n}.5\n" for n in range(20_000)).encode())
    with pytest.raises(ValueError, match="truncated"):
        load(content[:-cut], "log.csv.gz")


@pytest.mark.parametrize("start", [b"", b"\xff\xfe", b"%PDF-1.7\n" + b"1 0 obj\n" * 500, b'1,"'])
@pytest.mark.parametrize("seed", range(4))
def test_a_binary_file_is_called_no_format_that_can_be_read(load, start, seed):
    with pytest.raises(ValueError, match="format that can be read"):
        load(start + np.random.default_rng(seed).bytes(5000), "log.bin")


def stamped(times):
    return "when;v\n" + "".join(f"{each};7\n" for each in times)


def test_the_time_column_can_be_named(load):
    recording = load("a,uptime_ms\n5,0\n4,10\n", time="uptime_ms")
    assert (recording.channels, recording.rate, recording.time_unit) == (("a",), 100, 1e-3)
    text = "due,day,hour,v\n2020-01-01,2024-03-01,10:00:00,1\n2020-01-01,2024-03-01,10:00:02,2\n"
    assert load(text, time=("day", "hour")).time[1] == datetime(2024, 3, 1, 10, 0, 2)


def test_times_of_day_count_on_past_midnight(load):
    recording = load(stamped(["23:59:58", "", "00:00:00", "00:00:09"]))
    assert_array_equal(recording.ticks / np.timedelta64(1, "s"), [86398, NAN, 86400, 86409])
    assert (recording.time[0], recording.rate) == ("23:59:58", None)


@pytest.mark.parametrize("form", ["%d/%m/%Y %H:%M", "%m/%d/%Y %H:%M"])
def test_uneven_dates_are_certain_if_one_order_is_far_more_regular(load, form):
    dates = [datetime(2024, 3, 4) + timedelta(hours=n) for n in range(60) if n % 7]
    recording = load(stamped(f"{each:{form}}" for each in dates))
    assert (recording.ticks.tolist(), recording.rate) == (dates, None)


def test_doubtful_dates_within_one_day_are_on_a_clock(load):
    minutes = [0, 1, 2, 7]
    recording = load(stamped(f"05/03/2024 10:0{n}" for n in minutes))
    assert recording.ticks.tolist() == [datetime(2024, 3, 5, 10, n) for n in minutes]
    assert recording.time[0] == "05/03/2024 10:00"
    assert load(stamped(f"0{n}/03/2024" for n in (1, 2, 3, 5))).ticks is None


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ('"a" "b"\n"1" 0.5 2\n"2" 0.7 4\n"3" 0.1 3\n', ("a", "b")),
        ("a\tb\n1\t0.5\t2\n2\t0.7\t4\n3\t0.1\t3\n", ("a", "b")),
        ('"x"\n"1" 0.5\n"2" 0.7\n"3" 0.1\n', ("x",)),
        ("t,2.5\n0,2.4\n1,2.9\n2,2.1\n", ("2.5",)),
        ("PM 2.5\n2.4\n2.9\n2.1\n", ("PM 2.5",)),
        ("error\n2.4\n2.9\n2.1\n", ("error",)),
        ("x,1,2\n5,1,1\n3,0,3\n4,2,1\n", ("x", "1", "2")),
    ],
)
def test_odd_headers_name_their_columns(load, text, names):
    recording = load(text)
    assert (recording.channels, recording.data.shape[-1]) == (names, 3)


@pytest.mark.parametrize(
    ("offset", "zone", "hour"), [("", None, 10), ("Z", "UTC", 10), ("-0530", "-05:30", 15)]
)
def test_the_stated_offset_is_kept(load, offset, zone, hour):
    recording = load(stamped(f"2024-03-01T10:0{n}:00{offset}" for n in range(3)))
    assert (recording.zone, recording.time[0].item().hour) == (zone, hour)


@pytest.mark.parametrize(
    ("name", "head", "unit"),
    [
        ("Time [ms]", [0, 1, 5], 1e-3),
        ("t", [0, 1, 5], 1),
        ("time", [5, 1, 0], 1),
        ("unix_time", [1.7e12, 1.7e12 + 5, 1.7e12 + 10], 1e-3),
        ("sample_time", [0, 1, 2], None),
        ("Zeit in Minuten", [0, 1, 2], 60),
    ],
)
def test_names_of_time(name, head, unit):
    assert named_time(name, np.array(head)) == (unit,)


@pytest.mark.parametrize(
    "name", ["T", "t_out", "reaction time", "Temps", "timer", "days_open", "time to failure"]
)
def test_names_of_signals(name):
    head = np.array([1, 1.1, 9])
    assert named_time(name, head[::-1] if "failure" in name else head) is None


@pytest.mark.parametrize("corner", [(0, 0), (2, 1)])
def test_a_sheet_follows_the_rules_of_text(book, corner):
    dates = [datetime(2024, 3, 1) + timedelta(hours=12 * n) for n in range(4)]
    small = [1.234567890123e-12, None, "2.5", 1e22]
    rows = [["Pump 3"], [], ["when", "a", "b"], *zip(dates, small, [1, 2, 3, NAN], strict=True)]
    recording = fs.load(book(corner, Log=rows, Empty=[], Notes=[["Read me"]]))
    assert_array_equal(recording.data, [[small[0], NAN, 2.5, 1e22], [1, 2, 3, NAN]])
    assert (recording.channels, recording.time.tolist()) == (("a", "b"), dates)
    with pytest.raises(ValueError, match=f"Row {corner[0] + 8}: 'OL' in column 'a'"):
        fs.load(book(corner, Log=[*rows, [dates[0], "OL", 1]]))
    path = book(corner, Log=[[1.5e9], [4], [1], [None], ["OL"], [2]])
    assert_array_equal(fs.load(path, skip=corner[0] + 2, missing="OL").data, [1, NAN, NAN, 2])


def test_a_sheet_with_a_date_and_a_time_of_day(book):
    rows = [[datetime(2024, 3, 1), time(10, 0, n), n + 0.5] for n in range(3)]
    recording = fs.load(book(Log=[["day", "hour", "v"], *rows]))
    assert (recording.rate, recording.time[2]) == (1, datetime(2024, 3, 1, 10, 0, 2))


def test_column_names_a_sheet(book, load):
    path = book(North=[["a", "b"], [1, 2], [3, 4]], South=[["up", 1.5, 2], ["down", 3, 4]])
    with pytest.raises(ValueError, match=r"'North', 'South'.*--column"):
        fs.load(path)
    assert fs.load(path, column="north").channels == ("a", "b")
    assert fs.load(path, column=["North", "b"]).data.tolist() == [2, 4]
    assert load_collection(path, column="South").labels.tolist() == ["up", "down"]
    with pytest.raises(ValueError, match="no workbook"):
        load(path.read_bytes()[:900], "cut.xlsx")
