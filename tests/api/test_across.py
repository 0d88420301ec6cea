"""`search_across`, and `fastsim search` over many files."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from scipy.signal import resample_poly

import fastsim as fs

RNG = np.random.default_rng(0)
QUERY, WALK = RNG.standard_normal(30), RNG.standard_normal(3000).cumsum()


def rows(found):
    return [(match.distance, match.source, match.start) for match in found]


@pytest.mark.parametrize("seed", range(8))
def test_it_is_the_best_of_each_sources_own_search(path, seed):
    rng = np.random.default_rng(seed)
    # Few values make many ties.
    query, sources = rng.integers(0, 3, 6), [rng.integers(0, 3, n) for n in rng.integers(0, 400, 9)]
    k, limit = [(1, None), (7, None), (None, 1.5), (30, 1.0)][seed % 4]
    options = {"k": k, "max_distance": limit, "exclusion": int(rng.integers(1, 9))}
    expected = sorted(
        (match.distance, at, match.start)
        for at, series in enumerate(sources)
        if len(series) >= 6
        for match in fs.search(query, series, **options)
    )
    for workers in 1, 3:
        assert rows(fs.search_across(query, sources, workers=workers, **options)) == expected[:k]


def test_keys_paths_and_files_that_cannot_be_read(tmp_path):
    np.save(tmp_path / "a.npy", np.r_[WALK, QUERY])
    (tmp_path / "b.npy").write_bytes(b"\x93NUMPY\0")
    sources = {"bad": tmp_path / "b.npy", ("a", 1): tmp_path / "a.npy", "short": [1, 2], 4: QUERY}
    with pytest.warns(UserWarning, match="b.npy"):
        found = fs.search_across(QUERY, sources, k=2)
    assert rows(found) == [(0, ("a", 1), 3000), (0, 4, 0)]
    assert list(found.unread) == ["bad"]
    assert list(found[1:].to_frame()) == ["source", "start", "stop", "distance"]
    with pytest.raises(FileNotFoundError):
        fs.search_across(QUERY, [tmp_path / "lost.npy"])
    with pytest.raises(ValueError, match=r"sources\[1\] has 2 channel"):
        fs.search_across(QUERY, [WALK, WALK.reshape(2, -1)])
    with pytest.raises(ValueError, match="use search"):
        fs.search_across(QUERY, WALK)
    assert (
        len(fs.search_across(QUERY, []))
        == len(fs.search_across(QUERY, [[1]], max_distance="auto"))
        == 0
    )


def test_each_source_has_its_own_times_and_order_of_channels():
    frame = pd.DataFrame({"a": WALK[:500], "b": WALK[500:1000]})
    dated = frame[["b", "a"]].set_index(pd.date_range("2020", periods=500, freq="D"))
    found = fs.search_across(frame[31:60], [frame, dated], k=2)
    assert rows(found) == [(0, 0, 31), (0, 1, 31)]
    assert list(found.time) == [None, np.datetime64("2020-02-01")]


def test_a_measure_is_fitted_to_all_sources():
    parts = WALK[:1000], 5 * WALK[1000:]
    joined = fs.search(QUERY[:5], np.r_[parts[0], np.nan, parts[1]], "mahalanobis", k=9)
    found = fs.search_across(QUERY[:5], parts, "mahalanobis", k=9)
    assert (found.start + 1001 * found.source).tolist() == joined.start.tolist()
    assert found.distance == pytest.approx(joined.distance)


@pytest.mark.parametrize("exclusion", [None, 256])
def test_auto_cuts_once_for_all_sources(exclusion):
    query, series, planted = fs.datasets.planted_pattern(40_000, 8, seed=0)
    sources = [WALK, *series.reshape(4, -1)]
    found = fs.search_across(
        query, sources, max_distance="auto", normalize=True, exclusion=exclusion
    )
    assert sorted(found.start + 10_000 * (found.source - 1)) == list(planted)


def test_the_command_takes_folders_and_patterns(command):
    Path("logs/old").mkdir(parents=True)
    np.savetxt("logs/query.txt", QUERY)
    np.savetxt("logs/a.txt", np.r_[WALK[:50], QUERY + 0.1])
    np.savetxt("logs/old/b.txt", np.r_[WALK[:70], QUERY])
    np.savetxt("logs/short.txt", QUERY[:9])
    Path("logs/.hidden").write_text("junk")
    for where in "logs", "logs/**/*.txt", "logs/a.txt logs/old logs/a.txt":
        result = command(f"search logs/query.txt {where} -k 2")
        assert (result.code, result.err) == (0, "")
        expected = [["source", "start"], [str(Path("logs/old/b.txt")), "70"]]
        assert [row[:2] for row in result.rows] == [*expected, [str(Path("logs/a.txt")), "50"]]
    Path("logs/bad.npy").write_bytes(b"\x93NUMPY\0")
    result = command("search logs/query.txt lost.txt logs --json -o out.csv --plot out.png")
    assert (result.code, result.json["matches"][0]["start"]) == (2, 70)
    assert result.json["unread"] == ["lost.txt", str(Path("logs/bad.npy"))]
    assert "lost.txt" in result.err
    assert "bad.npy" in result.err
    assert "matches no file" in command("search logs/query.txt *.wav").err
    assert "number or auto" in command("search logs/query.txt logs --max-distance far").err


def test_the_command_cuts_by_itself_across_rates(command):
    query, series, planted = fs.datasets.planted_pattern(20_000, 3, seed=0)
    series /= 2 * np.abs(series).max()
    soundfile.write("query.wav", query / 2, 8000)
    soundfile.write("slow.wav", series, 8000, "FLOAT")
    soundfile.write("fast.wav", resample_poly(series, 2, 1), 16_000, "FLOAT")
    result = command("search query.wav slow.wav fast.wav --normalize --max-distance auto --json")
    seconds = sorted(match["seconds"] for match in result.json["matches"])
    assert seconds == pytest.approx(planted.repeat(2) / 8000, abs=2e-4)
    assert result.json["max_distance"] > result.json["matches"][-1]["distance"]
