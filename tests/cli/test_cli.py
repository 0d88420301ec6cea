"""The command line prints right answers, writes files safely, and tells failures apart."""

import csv
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
from numpy.testing import assert_allclose
from scipy.signal import resample_poly

from fastsim.cli import report

NOISE = np.random.default_rng(0).uniform(-0.5, 0.5, 8000)


@pytest.fixture
def run(command):
    """Runs a command in a folder that holds a query, a logger's table and some audio."""
    np.savetxt("query.txt", NOISE[300:340])
    table = np.c_[5 + np.arange(1000) / 100, NOISE[:1000], NOISE[7:1007], NOISE[5000:6000]]
    np.savetxt("log.csv", table, delimiter=",", header="time,flow,early,=1+1", comments="")
    soundfile.write("stereo.wav", np.c_[NOISE[12:], NOISE[:-12]], 8000)
    return command


def imported_by(*args):
    command = [sys.executable, "-X", "importtime", "-m", "fastsim", *args]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return {line.rpartition("|")[2].strip() for line in log.splitlines()}


@pytest.mark.parametrize("args", ["--help", "--version", "search --help"])
def test_help_imports_nothing_heavy(args):
    assert not imported_by(*args.split()) & {"numba", "numpy", "polars"}


def test_searching_a_table_imports_only_what_it_needs(run):
    modules = imported_by("search", "query.txt", "log.csv", "--column", "flow")
    assert not modules & {"pandas", "scipy.signal", "soundfile", "matplotlib"}


def test_search_gives_matches_in_samples_and_in_time(run):
    result = run("search query.txt log.csv --column FLOW")
    assert (result.code, result.err) == (0, "")
    assert result.rows == [
        ["start", "stop", "distance", "seconds", "time"],
        ["300", "340", "0.000000", "3.000000", "8"],
    ]


def test_search_takes_a_time_first_array_and_parameters(run):
    np.save("tall.npy", np.c_[NOISE[::-1], NOISE + 1])
    result = run("search query.txt tall.npy --column 1 --metric minkowski --param p=3 -k 99 --json")
    expected = np.linalg.norm(
        np.lib.stride_tricks.sliding_window_view(NOISE + 1, 40) - NOISE[300:340], 3, axis=1
    )
    best = result.json["matches"][0]
    assert best == {
        "start": expected.argmin(),
        "stop": expected.argmin() + 40,
        "distance": pytest.approx(expected.min()),
    }


def test_search_pairs_channels_by_name(run):
    np.savetxt("ab.txt", np.c_[NOISE[:500], NOISE[500:1000]], header="a b")
    np.savetxt("ba.txt", np.c_[NOISE[600:620], NOISE[100:120]], header="B A")
    assert run("search ba.txt ab.txt").rows[1] == ["100", "120", "0.000000"]


def test_nothing_found_is_code_1_with_valid_json(run):
    result = run("search query.txt log.csv --column 3 --max-distance 0.01 --json")
    assert (result.code, result.json) == (1, {"matches": []})
    np.save("flat.npy", np.zeros(500))
    result = run("delay flat.npy flat.npy --json")
    assert (result.code, result.json["lag"], result.json["found"]) == (1, None, False)
    assert run("motifs query.txt --window 40").code == 1


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("search query.txt lost.csv", "lost.csv: No such file"),
        ("search . query.txt", "folder"),
        ("search query.txt log.csv", "'flow', 'early', '=1+1'. Choose with --column"),
        ("search query.txt log.csv --column speed", "'flow', 'early'"),
        ("search query.txt query.txt --column speed", "'speed'"),
        ("search query.txt query.txt --metric euclid", "manhattan"),
        ("search query.txt query.txt --param p", "KEY=VALUE"),
        ("search query.txt query.txt --rate 0", "--rate"),
        ("search query.txt log.csv --output ./log.csv", "replace an input"),
        ("search query.txt query.txt --output a.xlsx", ".csv, .json, .npy"),
        ("search query.txt query.txt --plot lost/a.png", "no folder"),
        ("delay query.txt", "second file"),
        ("delay query.txt query.txt --band 1 2", "need --rate"),
        ("delay log.csv --track 100", "--column"),
        ("delay log.csv --peaks 2", "--peaks takes two signals"),
        ("delay stereo.wav --peaks 0", "--peaks must be at least 1"),
        ("delay stereo.wav --peaks 2 --track 100", "--track or --peaks"),
        ("delay stereo.wav --pairs", "two files"),
        ("delay stereo.wav log.csv --pairs", "2 columns and log.csv has 3"),
        ("delay stereo.wav --min-lag 0 --max-seconds 1", "not both"),
        ("delay stereo.wav --min-lag 5 --max-lag -5", "--min-lag 5 is above --max-lag -5"),
        ("delay stereo.wav --max-seconds -1", "needs --min-seconds"),
        ("delay stereo.wav --min-seconds nan", "--min-seconds must be finite"),
        ("delay stereo.wav --min-seconds 2", "no overlap"),
        ("delay query.txt query.txt --min-seconds 0", "need --rate"),
        ("pairwise query.txt", "no set"),
    ],
)
def test_bad_input_is_one_line_and_code_2(run, line, cause):
    result = run(line)
    assert (result.code, result.out, result.err.count("\n")) == (2, "", 1)
    assert cause in result.err


def test_delay_compares_a_stereo_files_channels(run):
    result = run("delay stereo.wav --json").json
    assert list(result) == ["lag", "seconds", "score", "found", "stderr", "method", "period"]
    assert result["period"] is None
    assert "period" not in run("delay stereo.wav").out
    assert (result["lag"], result["seconds"]) == pytest.approx((12, 0.0015), rel=1e-3)
    track = run("delay stereo.wav --track 2000 --max-seconds 0.01 --json").json
    assert_allclose([row["lag"] for row in track["track"]], [12] * 6, atol=0.01)


def test_delay_gives_a_matrix_for_more_channels(run):
    soundfile.write("array.flac", np.c_[NOISE[9:], NOISE[5:-4], NOISE[:-9]], 8000)
    assert_allclose(run("delay array.flac --json").json["lag"][0], [0, 4, 9], atol=0.01)
    flow = run("delay log.csv --max-lag 20").rows[1]
    assert (flow[0], round(float(flow[2])), flow[3][-1]) == ("flow", -7, "?")


def test_delay_takes_one_column_from_each_file(run):
    result = run("delay log.csv log.csv --column early --column flow --json")
    assert result.json["seconds"] == pytest.approx(0.07, abs=1e-4)


def test_delay_resamples_to_the_first_rate(run):
    soundfile.write("slow.wav", NOISE[80:], 8000)
    soundfile.write("fast.wav", resample_poly(NOISE, 2, 1), 16000)
    for files, lag in ("slow.wav fast.wav", 80), ("fast.wav slow.wav", -160):
        result = run(f"delay {files} --json")
        assert result.json["lag"] == pytest.approx(lag, abs=0.05)
        assert "Resampling" in result.err


@pytest.fixture
def echoes(run):
    """A file whose second channel holds the first at lags of -30, 10 and 200, ever weaker."""
    heard = sum(gain * np.roll(NOISE, lag) for lag, gain in [(-30, 1), (10, 0.6), (200, 0.35)])
    np.save("echoes.npy", [NOISE, heard])
    return "echoes.npy --rate 100"


@pytest.mark.parametrize(
    ("limits", "lag"),
    [
        ("--max-lag 40", -30),
        ("--max-seconds 0.2", 10),
        ("--min-lag -20", 10),
        ("--min-lag 50", 200),
        ("--min-seconds 0.5", 200),
        ("--min-lag 0 --max-lag 40", 10),
        ("--min-lag -40 --max-lag -20", -30),
        ("--min-seconds -0.2 --max-seconds 3", 10),
    ],
)
def test_delay_keeps_within_its_limits(run, echoes, limits, lag):
    assert run(f"delay {echoes} {limits} --json").json["lag"] == pytest.approx(lag, abs=0.2)


def test_delay_lists_peaks_strongest_first(run, echoes):
    result = run(f"delay {echoes} --peaks 5 --json --output peaks.npy")
    assert (result.code, result.err) == (0, "")
    assert_allclose([row["seconds"] for row in result.json["peaks"]], [-0.3, 0.1, 2], atol=0.002)
    assert np.load("peaks.npy").dtype.names == ("lag", "seconds", "score", "found", "stderr")
    assert len(run(f"delay {echoes} --peaks 2").rows) == 1 + 2
    result = run("delay log.csv --column 1 --column 3 --peaks 2 --json")
    assert (result.code, [row["found"] for row in result.json["peaks"]]) == (1, [False])


def pair_lags(result):
    return [(row["x"], row["y"], round(row["lag"])) for row in result.json["pairs"] if row["found"]]


def test_pairs_meet_by_name_or_else_by_position(run):
    np.savetxt("x.txt", np.c_[NOISE[10:510], NOISE[1010:1510]], header="a b")
    np.savetxt("named.txt", np.c_[NOISE[1005:1505], NOISE[7:507]], header="B A")
    np.savetxt("other.txt", np.c_[NOISE[7:507], NOISE[1005:1505]], header="p q")
    for files, expected in [
        ("x.txt named.txt", [("a", "A", 3), ("b", "B", 5)]),
        ("x.txt named.txt --column b --column a", [("b", "B", 5), ("a", "A", 3)]),
        ("x.txt other.txt", [("a", "p", 3), ("b", "q", 5)]),
    ]:
        assert pair_lags(run(f"delay {files} --pairs --json")) == expected
    assert run("delay x.txt other.txt --pairs --min-lag 50").code == 1


def test_one_channel_meets_every_channel_of_the_other_file(run):
    np.savetxt("one.txt", NOISE[10:900], header="source")
    result = run("delay one.txt log.csv --pairs --json --output pairs.csv")
    assert (result.code, pair_lags(result)) == (0, [("source", "flow", 10), ("source", "early", 3)])
    rows = list(csv.reader(Path("pairs.csv").read_text().splitlines()))
    assert (rows[0][:3], rows[3][:2]) == (["x", "y", "lag"], ["source", "'=1+1"])
    assert pair_lags(run("delay log.csv one.txt --pairs --json"))[0] == ("flow", "source", -10)


def test_pairs_are_resampled_to_the_first_rate(run):
    soundfile.write("fast.wav", resample_poly(NOISE[20:], 2, 1), 16000)
    result = run("delay fast.wav stereo.wav --pairs --min-seconds 0 --json")
    assert_allclose([row["lag"] for row in result.json["pairs"]], [16, 40], atol=0.1)


@pytest.mark.parametrize(
    ("form", "period_of"),
    [
        ("two.npy", lambda json: json["period"]),
        ("two.npy --peaks 2", lambda json: json["peaks"][0]["period"]),
        ("two.npy --track 2000", lambda json: json["track"][1]["period"]),
        ("two.npy two.npy --pairs", lambda json: json["pairs"][1]["period"]),
        ("three.npy", lambda json: json["period"][0][1]),
    ],
)
def test_every_form_of_delay_gives_the_period_of_signals_that_repeat(run, form, period_of):
    cycles = [np.roll(np.tile(NOISE[:100], 40), lag) for lag in (0, 7, 9)]
    np.save("two.npy", cycles[:2])
    np.save("three.npy", cycles)
    assert period_of(run(f"delay {form} --json").json) == pytest.approx(100, abs=0.1)
    result = run(f"delay {form}")
    assert (result.code, "period" in result.out) == (0, True)
    assert "repeat every 100 samples" in result.err


def test_similb_gives_three_measures_and_their_curves(run):
    Path("pair.csv").write_text("x,y\n1,2\n3,1\n2,4\n5,3\n4,5\n0,1\n")
    assert run("similb pair.csv").rows[1][:2] == ["0.370759", "0.699326"]
    wave = np.sin(np.arange(600) / 3)
    np.save("x.npy", wave)
    np.save("y.npy", np.where(abs(np.arange(600) - 400) <= 10, -wave, wave))
    result = run("similb x.npy y.npy --window 21 --output curves.npy")
    assert result.rows[3][2:] == ["-1.000000", "400"]
    assert np.load("curves.npy")["correlation"][[100, 400]] == pytest.approx([1, -1])


def test_similb_chooses_scheme_and_spacing_with_the_window(run):
    time = np.arange(4000)
    noise = 0.2 * np.random.default_rng(0).standard_normal((2, 4000))
    np.save("x.npy", np.sin(2 * np.pi * time / 80) + noise[0])
    np.save("y.npy", np.sin(2 * np.pi * time / 80 + np.pi * (abs(time - 2500) < 40)) + noise[1])
    result = run("similb x.npy y.npy --window auto")
    assert [int(row[3]) for row in result.rows[1:]] == pytest.approx([2500] * 3, abs=160)
    assert "spacing 20." in result.err
    given = run("similb x.npy y.npy --window auto --param spacing=1 --param scheme=discrete")
    window = run("similb x.npy y.npy --window auto --json").json["window"]
    assert given.out == run(f"similb x.npy y.npy --window {window}").out


def test_pairwise_skips_labels_and_padding(run):
    Path("Set_TRAIN.tsv").write_text("1\t0\t0\t0\n9\t3\t4\t0\n")
    assert run("pairwise Set_TRAIN.tsv --output d.npy").code == 0
    assert np.load("d.npy").tolist() == [[0, 5], [5, 0]]
    Path("Set_TEST.tsv").write_text("1\t0\t1\tNaN\n2\t0\t0\t1\n")
    assert run("pairwise Set_TEST.tsv --metric dtw --json").json["distances"] == [[0, 0], [0, 0]]


def test_motifs_finds_a_repeat(run):
    np.save("repeat.npy", np.r_[NOISE[:700], 3 * NOISE[100:150], NOISE[700:900]])
    [motif] = run("motifs repeat.npy --window 50 -k 1 --rate 10 --json").json["motifs"]
    assert (motif["start"], motif["neighbor"], motif["neighbor_seconds"]) == (100, 700, 70)


def test_names_stay_text_in_a_spreadsheet(run):
    run("pairwise log.csv --output d.csv")
    rows = list(csv.reader(Path("d.csv").read_text().splitlines()))
    assert rows[0][3] == rows[3][0] == "'=1+1"
    assert float(rows[1][2]) == pytest.approx(np.linalg.norm(NOISE[:1000] - NOISE[7:1007]))


def test_a_failed_write_leaves_the_old_file(run, monkeypatch):
    def fail(_, file):
        file.write(b"half")
        raise OSError("No space left")

    Path("out.json").write_text("old")
    before = set(Path().iterdir())
    monkeypatch.setitem(report.WRITERS, ".json", fail)
    result = run("search query.txt query.txt --output out.json")
    assert (result.code, Path("out.json").read_text(), set(Path().iterdir())) == (2, "old", before)


def test_progress_shows_on_a_terminal(run, monkeypatch):
    monkeypatch.setattr(type(sys.stderr), "isatty", lambda self: True, raising=False)
    assert "100%" in run("search query.txt log.csv --column flow").err


@pytest.mark.parametrize(
    "line",
    [
        "search query.txt stereo.wav --column 1",
        "delay stereo.wav",
        "delay stereo.wav --track 2000",
        "delay log.csv",
        "delay stereo.wav --peaks 2",
        "delay log.csv log.csv --pairs",
        "similb stereo.wav",
        "pairwise log.csv",
        "motifs query.txt --window 8",
    ],
)
def test_every_command_draws(run, line):
    pytest.importorskip("matplotlib")
    assert run(f"{line} --plot figure.PNG").code == 0
    assert Path("figure.PNG").read_bytes().startswith(b"\x89PNG")


def test_a_missing_extra_gives_the_install_command(run):
    script = "import sys; sys.modules['matplotlib'] = None; from fastsim.cli import main; main()"
    command = [sys.executable, "-c", script, "delay", "stereo.wav", "--plot", "a.png"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert "pip install" in result.stderr


def test_demo_finds_what_it_planted(run):
    rows = run("demo").rows
    assert {row[0] for row in rows[3:8]} == {word.strip(",.") for word in rows[0][-5:]}
    assert (round(float(rows[-1][0])), rows[-1][2]) == (300, "yes")


def test_bench_times_each_job_on_a_file(run):
    result = run("bench stereo.wav --column 0 --json")
    assert result.code == 0
    assert len(result.json["jobs"]) == 7
    first = result.json["jobs"][0]
    assert first["million_a_second"] * first["seconds"] == pytest.approx((len(NOISE) - 12) / 1e6)
    assert run("bench query.txt").code == 2


def test_similb_refuses_a_file_with_missing_rows(run):
    table = np.c_[np.arange(1000) / 100, NOISE[:1000]]
    for name, rows in ("a.csv", table), ("b.csv", np.delete(table, slice(100, 150), axis=0)):
        np.savetxt(name, rows, delimiter=",", header="time,level", comments="")
    result = run("similb a.csv b.csv")
    assert (result.code, "b.csv are uneven" in result.err) == (2, True)
    assert run("delay a.csv b.csv --json").json["lag"] == pytest.approx(0, abs=1e-3)
    assert run("delay a.csv b.csv --column level --column nope --rate 100").code == 2


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("pairwise log.csv --param condensed=true", "no parameter"),
        ("pairwise gap.csv", "Series 'b' of gap.csv has a gap (nan) at index 1"),
        ("bench --column flow", "FILE"),
        ("bench complex.npy", "complex.npy is complex"),
    ],
)
def test_refusals_name_their_cause(run, line, cause):
    Path("gap.csv").write_text("a,b\n1.5,2\n0.5,\n3.5,1\n")
    np.save("complex.npy", NOISE + 0j)
    result = run(line)
    assert (result.code, result.out, cause in result.err) == (2, "", True)
